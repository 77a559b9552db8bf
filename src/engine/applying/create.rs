//! Creates an object, over as many attempts as it takes, without ever knowingly making it twice.
//!
//! | The reply | What follows |
//! |---|---|
//! | A clear refusal | The create is sent again |
//! | An error with an object | It is stored as tainted and, if the error is passing, mended: see `half_made` |
//! | The name is taken | It fails, since the holder may be somebody else's |
//! | Neither an object nor a clear refusal | It is in doubt: see `doubt` |

use tokio::time::Instant;

use super::write::Ready;
use super::{Applier, Attempt, Stage};
use crate::diagnostic::Severity;
use crate::engine::drive::Setback;
use crate::engine::relations::{self, Clues};
use crate::lifecycle::{Trouble, Wanted, Written};
use crate::provider::Remote;
use crate::rules::Activity;
use crate::state::{Doubt, Record};

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn create(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let ready = self.prepare(attempt, Activity::Create).await?;
        let visit = &ready.visit;
        let progress = self.remember(attempt.op, |memory| memory.progress.clone());
        let provisioners: Vec<_> = ready.resource.provisioners.iter().filter(|it| !it.on_destroy).collect();
        let object = match progress {
            Some(Stage::Provisioning(object)) => {
                self.started(attempt, &object.value);
                object
            }
            Some(Stage::HalfMade(half)) => {
                self.started(attempt, &half.object().value);
                match self.mend(attempt, &ready, half).await? {
                    Some(finished) => finished,
                    None => self.send(attempt, &ready, false).await?,
                }
            }
            None => self.send(attempt, &ready, true).await?,
        };
        let unstorable = |trouble| self.setback(attempt, visit.judge(Activity::Create, trouble));
        if !provisioners.is_empty() {
            // Until its provisioners have run, a crash must leave the object tainted.
            self.put(attempt, &visit.schema, &object, true).map_err(unstorable)?;
            self.remember(attempt.op, |memory| memory.progress = Some(Stage::Provisioning(object.clone())));
            let site = self.site(attempt.op, &attempt.change.address)?.1.with_self(object.value.clone());
            self.provision(attempt, visit, &site, &provisioners).await?;
        }
        self.put(attempt, &visit.schema, &object, false).map_err(unstorable)?;
        self.done(attempt, &object.value);
        self.check_result(attempt, ready, &object.value, Severity::Error)
    }

    async fn send(&self, attempt: Attempt<'a>, ready: &Ready<'a, 'e>, announce: bool) -> Result<Remote, Setback> {
        let (change, visit) = (attempt.change, &ready.visit);
        let judge = |trouble| visit.judge(Activity::Create, trouble);
        let nothing = visit.nothing();
        let confirmed = visit.confirm(&nothing, &Wanted::exactly(&ready.config), &change.after).await;
        let diff = confirmed.map_err(|trouble| self.setback(attempt, judge(trouble)))?;
        if announce {
            self.started(attempt, &nothing.value);
        }

        let repeatable = self.is_repeatable(change);
        let Clues { mut import_id, is_unique, import_suffix } =
            if repeatable { Clues::default() } else { relations::clues(self.world, visit, &diff.planned.value).await };
        self.remember(attempt.op, |memory| memory.import_suffix = import_suffix);
        let standing = || self.world.state.borrow().doubts.get(&change.address).cloned();
        if let Some(doubt) = standing()
            && let Some(finished) = self.settle_doubt(attempt, ready, &doubt, import_id.as_deref()).await?
        {
            return Ok(finished);
        }
        let standing = standing();

        let sensitive = import_id.as_ref().is_some_and(|id| self.world.engine.redact(id) != *id);
        let sent_at = standing.as_ref().map_or_else(|| jiff::Timestamp::now().as_second(), |doubt| doubt.sent_at);
        let request = Doubt { provider: change.provider.clone(), sent_at, import_id: import_id.clone(), sensitive };
        let name_was_taken = standing.is_none() && self.name_is_taken(attempt, ready, import_id.as_deref()).await;
        if name_was_taken {
            // Without an id, no later run can take the holder of the name for ours.
            import_id = None;
        }
        let doubt = Doubt { import_id, ..request.clone() };
        self.announce_mutation(change, Record::BeginCreate { address: change.address.clone(), doubt: doubt.clone() })
            .await?;

        let began = Instant::now();
        let Written { object, trouble } = visit.write(&nothing, &diff).await;
        let Some(trouble) = trouble else { return Ok(object.expect("a write without trouble has an object")) };
        self.remember(attempt.op, |memory| memory.create_took = began.elapsed());
        let said_nothing = matches!(trouble, Trouble::Broken(_));
        let mut judged = judge(trouble);
        if let Some(object) = object {
            return Err(self.half_made(attempt, ready, object, judged));
        }

        // An earlier, doubtful attempt may be what holds the name.
        let explained = standing.is_some() && judged.ruling.already_exists;
        if !repeatable && !name_was_taken && (judged.ruling.leaves_doubt || said_nothing || explained) {
            let may_resend = is_unique && doubt.import_id.is_none() && !judged.ruling.already_exists;
            self.remember(attempt.op, |memory| {
                memory.may_resend = may_resend;
                memory.made_object |= judged.ruling.made_object;
                memory.met_taken_name |= explained;
            });
            return Err(self.in_doubt(attempt, ready, &doubt, judged).await);
        }
        if standing.is_none() {
            self.record(Record::Refused { address: change.address.clone() });
        }
        if judged.ruling.already_exists && !repeatable {
            if self.remember(attempt.op, |memory| memory.progress.is_some()) {
                return Err(visit.not_visible("the object that an earlier attempt made cannot be read yet"));
            }
            self.explain_taken_name(attempt, &request, name_was_taken, &mut judged);
        }
        Err(self.setback(attempt, judged))
    }
}
