//! Updates an object. After a failure it reads the object, and goes on from what is really there.

use super::write::Ready;
use super::{Applier, Attempt};
use crate::Str;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::drive::Setback;
use crate::engine::visit::{Judged, Visit};
use crate::lifecycle::remainder::{self, Remainder, Update};
use crate::lifecycle::{Diff, Trouble, Wanted, Written};
use crate::provider::Remote;
use crate::rules::Activity;
use crate::state::Record;

/// An update of which an attempt has failed.
#[derive(Clone)]
pub struct Unfinished {
    update: Update,
    /// The object as the state has it now.
    latest: Remote,
    /// The provider's words, if the last failure was a write that the cloud clearly turned away.
    refused_write: Option<String>,
}

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn update(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let ready = self.prepare(attempt, Activity::Update).await?;
        let ignore = self.world.engine.prepared.resources[&attempt.change.address.resource.block()].ignore.as_deref();
        let wanted = Wanted { ignore, ..Wanted::exactly(&ready.config) };
        let object = match self.remember(attempt.op, |memory| memory.unfinished.clone()) {
            None => self.begin_update(attempt, &ready.visit, &wanted).await?,
            Some(unfinished) => self.finish_update(attempt, &ready, &wanted, unfinished).await?,
        };
        self.done(attempt, &object.value);
        self.check_result(attempt, ready, &object.value, Severity::Error)
    }

    async fn begin_update(
        &self,
        attempt: Attempt<'a>,
        visit: &Visit<'a, 'e>,
        wanted: &Wanted<'_>,
    ) -> Result<Remote, Setback> {
        let before = self.prior(attempt, visit);
        let confirmed = visit.confirm(&before, wanted, &attempt.change.after).await;
        let diff = confirmed.map_err(|trouble| self.setback(attempt, visit.judge(Activity::Update, trouble)))?;
        self.started(attempt, &before.value);
        let update = Update { before, planned: diff.planned.value.clone(), legacy: diff.legacy };
        self.send_update(attempt, visit, &update, &update.before, &diff).await
    }

    async fn finish_update(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        wanted: &Wanted<'_>,
        Unfinished { update, latest, refused_write }: Unfinished,
    ) -> Result<Remote, Setback> {
        let visit = &ready.visit;
        let setback = |activity, trouble| self.setback(attempt, visit.judge(activity, trouble));
        self.started(attempt, &latest.value);

        // Read again after the wait: the read that followed the failure may have been behind.
        let found = remainder::observe(visit, &update, &latest).await.map_err(|it| setback(Activity::Read, it))?;
        if found.value.is_null() {
            return Err(visit.not_visible("the object that an earlier attempt was updating cannot be read"));
        }
        self.keep_unfinished(attempt, visit, &found).map_err(|it| setback(Activity::Update, it))?;

        let planned = if ready.marks().repeat_update {
            remainder::plan_repeat(visit, &update, &found, wanted).await
        } else {
            remainder::plan_remainder(visit, &update, &found, wanted).await
        };
        let rest = planned.map_err(|it| setback(Activity::Update, it))?;
        if let Some(said) = refused_write.filter(|_| rest.is_empty()) {
            let cause = format!("The cloud refused one of its calls, yet every argument is as planned:\n  {said}");
            return Err(incomplete(visit, &cause));
        }
        let Remainder { prior, diff, overdue } = rest;
        let object = self.send_update(attempt, visit, &update, &prior, &diff).await?;

        // Some steps are taken only together with another. If that one was accepted earlier, they are now skipped.
        let skipped = update.unmoved(&overdue, &object.value);
        if !skipped.is_empty() {
            return Err(incomplete(visit, &format!("It was to change {}, and has not.", skipped.join(", "))));
        }
        // Others put back what an earlier step had to change for a while.
        if update.has_begun(&found.value) {
            let next = visit.diff(&object, wanted).await.map_err(|it| setback(Activity::Update, it))?;
            let disturbed = update.exceeded_by(&visit.schema.block, &object.value, &next);
            if !disturbed.is_empty() {
                let names = disturbed.join(", ");
                let cause = format!("The plan leaves {names} alone, but that now differs from the configuration.");
                return Err(incomplete(visit, &cause));
            }
        }
        Ok(object)
    }

    async fn send_update(
        &self,
        attempt: Attempt<'a>,
        visit: &Visit<'a, 'e>,
        update: &Update,
        prior: &Remote,
        diff: &Diff,
    ) -> Result<Remote, Setback> {
        let change = attempt.change;
        let judge = |trouble| visit.judge(Activity::Update, trouble);
        self.announce_mutation(change, Record::Begin { address: change.address.clone() }).await?;
        let Written { object, trouble } = visit.write(prior, diff).await;

        // The reply is stored first, whatever it is worth: after a rename, only it has the new id.
        self.updated(change, &visit.schema, object.as_ref()).map_err(|it| self.setback(attempt, judge(it)))?;
        let Some(trouble) = trouble else { return Ok(object.expect("a write without trouble has an object")) };

        let provider_answers = matches!(trouble, Trouble::Refused(_));
        let judged = judge(trouble);
        let latest = object.unwrap_or_else(|| prior.clone());
        let refused_write = is_refused_write(&judged).then(|| judged.message.replace('\n', "\n  "));
        let unfinished = Unfinished { update: update.clone(), latest: latest.clone(), refused_write };
        self.remember(attempt.op, |memory| memory.unfinished = Some(unfinished));

        // This attempt may be the last, so the state is put right now, for the next apply to go on from.
        if provider_answers {
            match remainder::observe(visit, update, &latest).await {
                Ok(found) if !found.value.is_null() => {
                    self.keep_unfinished(attempt, visit, &found).map_err(|it| self.setback(attempt, judge(it)))?;
                }
                _ => return Err(self.unread(attempt, visit, &update.changed(), judged)),
            }
        }
        Err(self.setback(attempt, judged))
    }

    fn keep_unfinished(&self, attempt: Attempt, visit: &Visit, found: &Remote) -> Result<(), Trouble> {
        self.remember(attempt.op, |memory| {
            if let Some(unfinished) = &mut memory.unfinished {
                unfinished.latest = found.clone();
            }
        });
        self.updated(attempt.change, &visit.schema, Some(found))
    }

    /// The state is left with the provider's reply, which may claim more than was done.
    fn unread(&self, attempt: Attempt, visit: &Visit, changed: &[Str], mut judged: Judged) -> Setback {
        let detail = format!(
            "The object could not be read after the update failed, so the state may have the new {} although the \
             cloud does not. The next plan corrects what a read can see, but not a value such as a password.",
            changed.join(", ")
        );
        judged
            .diagnostics
            .push(Diagnostic::warning("The state may be ahead of the cloud", detail).about(visit.address));
        self.setback(attempt, judged)
    }
}

fn is_refused_write(judged: &Judged) -> bool {
    !judged.ruling.in_read && !judged.ruling.leaves_doubt
}

fn incomplete(visit: &Visit, cause: &str) -> Setback {
    let detail = format!(
        "An attempt at this update failed partway, and settle cannot show that the provider has made up for it. \
         {cause}\n\n\
         Check the object: the next plan may not show what is missing. If it is harmless to send a whole update of \
         this type twice, say so in settle.hcl, and settle will do that the next time:\n  \
         type {:?} {{\n    repeat_update = true\n  }}",
        visit.address.type_name()
    );
    visit.error("The update may be incomplete", detail).into()
}
