//! Updates an object. After a failure it reads the object, and goes on from what is really there.

use super::attempt::Attempt;
use super::resuming;
use super::write::Write;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::error::{Cause, Error, Result};
use crate::engine::providers::Written;
use crate::lifecycle::remainder::{self, Update};
use crate::lifecycle::{Diff, Wanted};
use crate::provider::Remote;
use crate::rules::Activity;
use crate::value::Value;

/// What the attempts at one update share, from the moment that the first is sent.
pub struct UpdateProgress {
    update: Update,
    /// As it was checked against the plan. A file that it reads may change between attempts.
    config: Value,
    /// The object as the state has it now.
    latest: Remote,
    /// The provider's words, if the last failure was a write that the cloud clearly turned away.
    refused_write: Option<String>,
}

pub async fn update(attempt: Attempt<'_, '_>, progress: &mut Option<UpdateProgress>) -> Result<()> {
    let mut write = Write::prepare(attempt, Activity::Update).await?;
    if let Some(progress) = progress {
        write.config = progress.config.clone();
    }
    let ignore = write.walk.run.prepared.resources[&write.change.address.resource.block()].ignore.as_deref();
    let wanted = Wanted { ignore, ..Wanted::exactly(&write.config) };
    let object = if let Some(progress) = progress {
        go_on(&write, &wanted, progress).await?
    } else {
        let before = attempt.prior(write.client.schema());
        let diff = write.client.confirm(&before, &wanted, &write.change.after).await?;
        let update = Update { before: before.clone(), planned: diff.planned.value.clone(), legacy: diff.legacy };
        let progress = progress.insert(UpdateProgress {
            update,
            config: write.config.clone(),
            latest: before.clone(),
            refused_write: None,
        });
        // An earlier apply of this plan may have sent a part of the update.
        if let Some(stored) = resuming::stored(attempt) {
            progress.latest = stored;
            let fell_short = attempt.context.plan.has_fallen_short(write.change);
            progress.refused_write = fell_short.then(|| "  (see the output of the earlier apply)".into());
            Box::pin(go_on(&write, &wanted, progress)).await?
        } else {
            attempt.started(&before.value);
            send(&write, &before, &diff, progress).await?
        }
    };
    write.journal.finish_update(write.change);
    write.walk.names.objects.set(&write.change.address, object.value.clone());
    write.finish(&object, Severity::Error)
}

async fn go_on(write: &Write<'_, '_>, wanted: &Wanted<'_>, progress: &mut UpdateProgress) -> Result<Remote> {
    let client = &write.client;
    write.attempt.started(&progress.latest.value);

    // Read again after the wait: the read that followed the failure may have been behind.
    if !observe(write, progress).await? {
        return Err(client.not_visible("the object that an earlier attempt was updating cannot be read"));
    }
    let (update, found) = (progress.update.clone(), progress.latest.clone());
    let rest = if write.marks().repeat_update {
        remainder::plan_repeat(&client.calls, &update, &found, wanted).await
    } else {
        remainder::plan_remainder(&client.calls, &update, &found, wanted).await
    };
    let rest = client.classify(Activity::Update, rest)?;

    // Some steps are taken only together with another. If that one was accepted earlier, the provider now skips them.
    if let Some(said) = progress.refused_write.as_ref().filter(|_| rest.is_empty()) {
        let evidence = format!("The cloud refused one of its calls, yet every argument is as planned:\n{said}");
        return Err(incomplete(write, &evidence));
    }
    let object = send(write, &rest.prior, &rest.diff, progress).await?;
    let skipped = update.unmoved(&rest.overdue, &object.value);
    if !skipped.is_empty() {
        return Err(incomplete(write, &format!("It was to change {}, and has not.", skipped.join(", "))));
    }

    // Others put back what an earlier step had to change for a while.
    if update.has_begun(&found.value) {
        let next = client.diff(&object, wanted).await?;
        let disturbed = update.exceeded_by(&client.schema().block, &object.value, &next).join(", ");
        if !disturbed.is_empty() {
            let evidence = format!("The plan leaves {disturbed} alone, but that now differs from the configuration.");
            return Err(incomplete(write, &evidence));
        }
    }
    Ok(object)
}

async fn send(write: &Write<'_, '_>, prior: &Remote, diff: &Diff, progress: &mut UpdateProgress) -> Result<Remote> {
    let Write { journal, change, client, .. } = write;
    journal.begin_mutation(change).await?;
    let (reply, mut error) = match client.write(prior, diff).await {
        Written::Done(object) => {
            journal.updated(change, client, Some(&object))?;
            return Ok(object);
        }
        Written::Failed { object, error } => (object, error),
    };

    // The reply is stored first, whatever it is worth: after a rename, only it has the new id.
    journal.updated(change, client, reply.as_ref())?;
    if let Some(reply) = reply {
        progress.latest = reply;
    }
    let is_refused_write = !error.ruling.in_read && !error.ruling.leaves_doubt;
    progress.refused_write = is_refused_write.then(|| error.quoted());
    if is_refused_write {
        journal.update_fell_short(change);
    }

    // This attempt may be the last, so the state is put right now, for the next apply to go on from.
    if error.cause == Cause::Answer && !observe(write, progress).await.unwrap_or(false) {
        let detail = format!(
            "The object could not be read after the update failed, so the state may have the new {} although the \
             cloud does not. The next plan corrects what a read can see, but not a value such as a password.",
            progress.update.changed().join(", ")
        );
        let warning = Diagnostic::warning("The state may be ahead of the cloud", detail);
        error.diagnostics.push(warning.about(&change.address));
    }
    Err(error.into())
}

/// Reads the object, and stores it as it really is. False if it does not show.
async fn observe(write: &Write<'_, '_>, progress: &mut UpdateProgress) -> Result<bool> {
    let client = &write.client;
    let found = remainder::observe(&client.calls, &progress.update, &progress.latest).await;
    let found = client.classify(Activity::Read, found)?;
    if found.value.is_null() {
        return Ok(false);
    }
    write.journal.updated(write.change, client, Some(&found))?;
    progress.latest = found;
    Ok(true)
}

fn incomplete(write: &Write, evidence: &str) -> Error {
    write.journal.update_fell_short(write.change);
    let detail = format!(
        "An attempt at this update failed partway, and settle cannot show that the provider has made up for it. \
         {evidence}\n\n\
         Check the object: the next plan may not show what is missing. If it is harmless to send a whole update of \
         this type twice, say so in settle.hcl, and settle will do that the next time:\n  \
         type {:?} {{\n    repeat_update = true\n  }}",
        write.change.address.type_name()
    );
    write.client.error("The update may be incomplete", detail).into()
}
