//! Creates an object, over as many attempts as it takes, without ever knowingly making it twice.
//!
//! | The reply | What follows |
//! |---|---|
//! | A clear refusal | The create is sent again |
//! | An error with an object | It is stored as tainted and, if the error is passing, finished in place |
//! | The name is taken | It fails, since the holder may be somebody else's |
//! | Neither an object nor a clear refusal | It is in doubt: see `doubt` |

use super::write::Ready;
use super::{Applier, Attempt, Stage};
use crate::diagnostic::Severity;
use crate::engine::drive::Setback;
use crate::engine::relations::{self, Clues};
use crate::engine::visit::{Judged, Visit};
use crate::lifecycle::{Trouble, Wanted, Written};
use crate::provider::{Problem, Remote};
use crate::rules::Activity;
use crate::scheduler::{Outcome, Reason, Refusal};
use crate::state::{Doubt, Record};

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn create(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let ready = self.prepare(attempt, Activity::Create).await?;
        let visit = &ready.visit;
        let progress = self.remember(attempt.op, |memory| memory.progress.clone());
        let provisioners: Vec<_> = ready.resource.provisioners.iter().filter(|it| !it.on_destroy).collect();
        let object = match progress {
            Some((object, Stage::Provisioning)) => {
                self.started(attempt, &object.value);
                object
            }
            Some((object, Stage::HalfMade)) => {
                self.started(attempt, &object.value);
                self.resume(attempt, &ready, object).await?
            }
            None => self.send(attempt, &ready).await?,
        };
        let unstorable = |trouble| self.setback(attempt, visit.judge(Activity::Create, trouble));
        if !provisioners.is_empty() {
            // Until its provisioners have run, a crash must leave the object tainted.
            self.put(attempt, &visit.schema, &object, true).map_err(unstorable)?;
            self.remember(attempt.op, |memory| memory.progress = Some((object.clone(), Stage::Provisioning)));
            let site = self.site(attempt.op, &attempt.change.address)?.1.with_self(object.value.clone());
            self.provision(attempt, visit, &site, &provisioners).await?;
        }
        self.put(attempt, &visit.schema, &object, false).map_err(unstorable)?;
        self.done(attempt, &object.value);
        self.check_result(attempt, ready, &object.value, Severity::Error)
    }

    async fn send(&self, attempt: Attempt<'a>, ready: &Ready<'a, 'e>) -> Result<Remote, Setback> {
        let (change, visit) = (attempt.change, &ready.visit);
        let judge = |trouble| visit.judge(Activity::Create, trouble);
        let nothing = visit.nothing();
        let confirmed = visit.confirm(&nothing, &Wanted::exactly(&ready.config), &change.after).await;
        let diff = confirmed.map_err(|trouble| self.setback(attempt, judge(trouble)))?;
        self.started(attempt, &nothing.value);

        let standing = self.world.state.borrow().doubts.get(&change.address).cloned();
        let repeatable = self.is_repeatable(change);
        let Clues { import_id, is_unique } =
            if repeatable { Clues::default() } else { relations::clues(self.world, visit, &diff.planned.value).await };
        if let Some(doubt) = standing.as_ref().filter(|_| !self.remember(attempt.op, |memory| memory.may_resend)) {
            if let Some(found) = self.look_for(attempt, ready, doubt).await? {
                return self.resume(attempt, ready, found).await;
            }
            if import_id != doubt.import_id {
                let cause = "The configuration now gives it another name. The first object cannot be found, but it may \
                             only be slow to show, and then nothing would keep it from being forgotten.";
                return Err(self.unresolved(visit, doubt, cause));
            }
        }
        let sent_at = standing.as_ref().map_or_else(|| jiff::Timestamp::now().as_second(), |doubt| doubt.sent_at);
        let sensitive = import_id.as_ref().is_some_and(|id| self.world.engine.redact(id) != *id);
        let doubt = Doubt { provider: change.provider.clone(), sent_at, import_id, sensitive };
        self.announce_mutation(change, Record::BeginCreate { address: change.address.clone(), doubt: doubt.clone() })
            .await?;

        match visit.write(&nothing, &diff).await {
            Written { object: Some(object), trouble: None } => Ok(object),
            Written { object: Some(object), trouble: Some(trouble) } => {
                Err(self.half_made(attempt, visit, object, judge(trouble)).await)
            }
            Written { object: None, trouble } => {
                let trouble = trouble.expect("a write without an object has trouble");
                let said_nothing = matches!(trouble, Trouble::Broken(_));
                let mut judged = judge(trouble);
                // An earlier, doubtful attempt may be what holds the name.
                let explained = standing.is_some() && judged.ruling.already_exists;
                if !repeatable && (judged.ruling.leaves_doubt || said_nothing || explained) {
                    let may_resend = is_unique && doubt.import_id.is_none() && !judged.ruling.already_exists;
                    self.remember(attempt.op, |memory| memory.may_resend = may_resend);
                    return Err(self.in_doubt(attempt, visit, &doubt, judged));
                }
                if standing.is_none() {
                    self.record(Record::Refused { address: change.address.clone() });
                }
                if judged.ruling.already_exists && !repeatable {
                    self.explain_taken_name(&change.address, &doubt, &mut judged);
                }
                Err(self.setback(attempt, judged))
            }
        }
    }

    /// Stores an object that came with an error, so that the next attempt can go on from it.
    async fn half_made(&self, attempt: Attempt<'a>, visit: &Visit<'a, 'e>, object: Remote, judged: Judged) -> Setback {
        if let Err(trouble) = self.adopt(attempt, visit, &object) {
            return self.setback(attempt, visit.judge(Activity::Create, trouble));
        }
        if judged.ruling.recreate && judged.refusal().is_some() {
            self.unmake(attempt, visit, &object).await;
        }
        self.setback(attempt, judged)
    }

    pub(super) fn adopt(&self, attempt: Attempt<'a>, visit: &Visit, object: &Remote) -> Result<(), Trouble> {
        self.put(attempt, &visit.schema, object, true)?;
        self.remember(attempt.op, |memory| memory.progress = Some((object.clone(), Stage::HalfMade)));
        Ok(())
    }

    /// Deletes a half-made object, where a rule allows that. If this fails it stays, and is resumed.
    async fn unmake(&self, attempt: Attempt<'a>, visit: &Visit<'a, 'e>, object: &Remote) {
        let address = attempt.change.address.clone();
        if self.sync().await.is_ok() && self.unless_interrupted().is_ok() && visit.delete(object).await.is_ok() {
            self.record(Record::Remove { address, deposed: None });
            self.remember(attempt.op, |memory| memory.progress = None);
        }
    }

    /// Reads a half-made object until it shows, and updates it to what the configuration says.
    async fn resume(&self, attempt: Attempt<'a>, ready: &Ready<'a, 'e>, object: Remote) -> Result<Remote, Setback> {
        let visit = &ready.visit;
        let setback = |activity, trouble| self.setback(attempt, visit.judge(activity, trouble));
        let found = visit.refresh(&object).await.map_err(|trouble| setback(Activity::Read, trouble))?;
        if found.value.is_null() {
            let message = "the object that an earlier attempt made cannot be read yet";
            let mut refusal = Refusal::new(Reason::Propagating);
            refusal.outside_suspect = true;
            let diagnostics = visit.error("Object is not visible", message).into();
            return Err(Setback { outcome: Outcome::NotReadyYet(refusal), message: message.into(), diagnostics });
        }
        let diff = visit
            .diff(&found, &Wanted::exactly(&ready.config))
            .await
            .map_err(|trouble| setback(Activity::Update, trouble))?;
        if diff.action.is_replace() {
            let paths: Vec<String> = diff.replace_paths.iter().map(ToString::to_string).collect();
            let detail = format!(
                "It exists, but finishing it would change {}, which forces replacement. It stays tainted, so the next apply replaces it.",
                paths.join(", ")
            );
            return Err(setback(
                Activity::Update,
                Trouble::Broken(Problem::error("Cannot finish a half-made object in place", detail)),
            ));
        }
        self.announce_mutation(attempt.change, Record::Begin { address: attempt.change.address.clone() }).await?;
        match visit.write(&found, &diff).await {
            Written { object: Some(object), trouble: None } => Ok(object),
            Written { trouble, .. } => {
                Err(setback(Activity::Update, trouble.expect("a write without an object has trouble")))
            }
        }
    }
}
