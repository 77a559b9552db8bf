//! One attempt at a create: picks up where the last one ended, and goes on as far as it can.

use super::progress::{CreateProgress, Made};
use super::{doubt, half_made, send};
use crate::diagnostic::Severity;
use crate::engine::applying::attempt::Attempt;
use crate::engine::applying::journal::Status;
use crate::engine::applying::provision::provision;
use crate::engine::applying::write::Write;
use crate::engine::error::{Error, Result};
use crate::engine::relations::{self, Naming};
use crate::lifecycle::Wanted;
use crate::provider::Remote;
use crate::rules::Activity;

pub async fn create(attempt: Attempt<'_, '_>, progress: &mut CreateProgress) -> Result<()> {
    let mut result = create_and_provision(attempt, progress).await;
    // The object that this create has made may itself be what the cloud has not caught up with.
    if let Err(Error::Provider(error)) = &mut result {
        error.follows_own_write |= progress.has_object();
    }
    result
}

async fn create_and_provision(attempt: Attempt<'_, '_>, progress: &mut CreateProgress) -> Result<()> {
    let mut write = Write::prepare(attempt, Activity::Create).await?;
    if let Some(config) = &progress.config {
        write.config = config.clone();
    }
    if !std::mem::replace(&mut progress.has_begun, true) {
        half_made::take_up(&write, progress)?;
    }
    let object = match progress.made.clone() {
        Made::Nothing => create_anew(&write, progress, true).await?,
        Made::Half(half) => {
            attempt.started(&half.object.value);
            match Box::pin(half_made::mend(&write, progress, half)).await? {
                Some(finished) => finished,
                None => Box::pin(create_anew(&write, progress, false)).await?,
            }
        }
        Made::Whole(object) => {
            attempt.started(&object.value);
            object
        }
    };

    let provisioners: Vec<_> = write.resource.provisioners.iter().filter(|it| !it.on_destroy).collect();
    if !provisioners.is_empty() {
        // Until its provisioners have run, a crash must leave the object tainted.
        write.put(&object, Status::Tainted)?;
        progress.made = Made::Whole(object.clone());
        let scope = attempt.scope()?.1.with_self(object.value.clone());
        provision(attempt, &write.client, &scope, &provisioners, &mut progress.provisioning).await?;
    }
    write.put(&object, Status::Ready)?;
    write.finish(&object, Severity::Error)
}

async fn create_anew(write: &Write<'_, '_>, progress: &mut CreateProgress, announce: bool) -> Result<Remote> {
    let client = &write.client;
    let nothing = client.calls.nothing();
    let diff = client.confirm(&nothing, &Wanted::exactly(&write.config), &write.change.after).await?;
    let context = write.attempt.context;
    context.late_checks.before_create(client, &diff.planned.value, |change| context.has_deleted(change)).await?;
    progress.config = Some(write.config.clone());
    if announce {
        write.attempt.started(&nothing.value);
    }

    // A create that is harmless to repeat is never in doubt, so its name does not matter.
    let mut naming = Naming::default();
    if !client.traits().repeatable {
        naming = relations::naming(write.walk.run, client, &diff.planned.value).await;
        progress.import_suffix.clone_from(&naming.import_suffix);
    }
    // An earlier create, of this run or another, may have made the object already.
    if let Some(standing) = write.journal.doubt(&write.change.address)
        && let Some(finished) = Box::pin(doubt::settle(write, progress, &standing, &naming)).await?
    {
        return Ok(finished);
    }
    send::send(write, progress, &diff, &naming).await
}
