//! Journals a create, sends it, and sorts out what the reply says of its effect.

use tokio::time::Instant;

use super::progress::CreateProgress;
use super::{doubt, half_made};
use crate::engine::applying::write::Write;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::providers::Written;
use crate::engine::relations::{self, Naming};
use crate::lifecycle::Diff;
use crate::plan::Action;
use crate::provider::Remote;
use crate::state::Doubt;

pub async fn send(
    write: &Write<'_, '_>,
    progress: &mut CreateProgress,
    diff: &Diff,
    naming: &Naming,
) -> Result<Remote> {
    let Write { journal, change, client, .. } = write;
    let standing = journal.doubt(&change.address);
    let request = Doubt {
        provider: change.provider.clone(),
        // A standing doubt keeps its time: its object may date from the first request.
        sent_at: standing.as_ref().map_or_else(|| jiff::Timestamp::now().as_second(), |doubt| doubt.sent_at),
        import_id: naming.import_id.clone(),
        sensitive: naming.import_id.as_ref().is_some_and(|id| write.walk.run.secrets.redact(id) != *id),
    };
    let mut journalled = request.clone();
    progress.name_was_taken = standing.is_none() && look_for_namesake(write, progress, naming).await?;
    if progress.name_was_taken {
        // Without an id, no later run can take the holder of the name for ours.
        journalled.import_id = None;
        journal.protect(change);
    }
    journal.begin_create(change, &journalled).await?;

    let began = Instant::now();
    let (object, mut error) = match client.write(&client.calls.nothing(), diff).await {
        Written::Done(object) => return Ok(object),
        Written::Failed { object, error } => (object, error),
    };
    progress.last_create_took = began.elapsed();
    if let Some(object) = object {
        return Err(half_made::keep(write, progress, object, error));
    }

    // An earlier, doubtful attempt may be what holds the name.
    let met_own_name = standing.is_some() && error.ruling.already_exists;
    let may_have_worked = error.ruling.leaves_doubt || error.cause == Cause::Breach || met_own_name;
    let is_repeatable = client.traits().repeatable;
    // While another object holds the name, no create can have made one.
    if may_have_worked && !is_repeatable && !progress.name_was_taken {
        progress.may_resend = naming.is_unique && naming.import_id.is_none() && !error.ruling.already_exists;
        progress.has_dropped_object |= error.ruling.made_object;
        progress.resend_met_taken_name |= met_own_name;
        return Err(Box::pin(doubt::raise(write, progress, &request, error)).await);
    }

    // This request had no effect. That says nothing of an earlier one, so a standing doubt stays.
    if standing.is_none() {
        journal.create_had_no_effect(change);
    }
    if error.ruling.already_exists && !is_repeatable {
        if progress.has_object() {
            return Err(client.not_visible(half_made::NOT_VISIBLE));
        }
        explain_taken_name(write, progress, &request, &mut error);
    }
    Err(error.into())
}

/// Looks whether an object has the name already. If one does, a failed create must never lead to its delete.
async fn look_for_namesake(write: &Write<'_, '_>, progress: &CreateProgress, naming: &Naming) -> Result<bool> {
    let (run, client, change) = (write.walk.run, &write.client, write.change);
    let Some(id) = &naming.import_id else { return Ok(false) };
    // The read is spared where no half-made object would be deleted, and where the name was ours a moment ago.
    let marks = write.marks();
    if marks.finish_in_place || marks.takes_over || progress.has_object() || progress.remakes > 0 {
        return Ok(false);
    }
    if change.action == Action::DeleteThenCreate
        && relations::naming(run, client, &change.before).await.import_id == naming.import_id
    {
        return Ok(false);
    }
    match client.import(id).await {
        Ok(found) if found.value.is_null() => Ok(false),
        Ok(found) => {
            // Asked for a name that nothing has, some imports give another object.
            let its_id = relations::naming(run, client, &found.value).await.import_id;
            if its_id.is_some_and(|its_id| !its_id.eq_ignore_ascii_case(id)) {
                return Ok(false);
            }
            // What was deleted moments ago may still show. Objects of other types may share some of its names, but not all.
            let names = run.rules().name_texts(client.source(), change.address.type_name(), &found.value);
            Ok(names.is_empty() || !names.iter().all(|name| run.recent.has_deleted(name)))
        }
        Err(Error::Provider(error)) if error.cause == Cause::Crash || error.is_overload() => Err(error.into()),
        // Some providers answer a missing object with an error, and a role may be allowed to create but not to import.
        Err(_) => Ok(false),
    }
}

/// A cloud's SDK sends a request again when the reply is lost, and then reports only the second answer. Nothing
/// tells that from a name that somebody else took, so no doubt is recorded: it would have the object adopted.
fn explain_taken_name(write: &Write, progress: &CreateProgress, request: &Doubt, error: &mut ClassifiedError) {
    let Some(last) = error.diagnostics.iter_mut().rfind(|it| it.is_error()) else { return };
    let state = write.walk.state.borrow();
    let notice = doubt::notice(write, &state, progress, request);
    let origin = if progress.name_was_taken {
        "It was there before this run sent its create.".to_owned()
    } else {
        format!(
            "It may be somebody else's. But this run may also have made it, at about {}, if the provider lost a reply \
             and sent its request again.",
            notice.sent_at()
        )
    };
    let detail = format!(
        "{}\n\nThe object with that name is not in the state, and settle has left it alone. {origin} If it is yours, \
         import it:{}",
        last.detail,
        notice.import_commands()
    );
    last.detail = detail.trim_start().into();
}
