//! Mends an object whose create did not get to its end.
//!
//! Some steps happen only in a create, and no read shows them missing. So unless its type is known to be safe to
//! finish, the object is deleted and made again, as a second apply would.

use std::time::Duration;

use super::progress::{CreateProgress, HalfMade, Made, Remedy};
use crate::diagnostic::Diagnostic;
use crate::engine::applying::journal::Status;
use crate::engine::applying::resuming;
use crate::engine::applying::write::Write;
use crate::engine::destroy::allow_destroy;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::providers::Written;
use crate::engine::relations;
use crate::lifecycle::Wanted;
use crate::provider::Remote;
use crate::rules::Class;

/// The waits before this many remakes add up to twice the default patience.
const MOST_REMAKES: u32 = 8;
/// The wait before the first remake. It doubles with each.
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// A create that takes this long is made again only once, since each round costs minutes and perhaps money.
const SLOW_CREATE: Duration = Duration::from_secs(60);
/// A replica that has not seen the object takes its delete for done, so one that still shows is deleted this often.
const MOST_DELETES: u32 = 2;

pub const NOT_VISIBLE: &str = "the object that an earlier attempt made cannot be read yet";

/// Stores an object that came with `error` as tainted, and decides what the next attempt, if any, does with it.
pub fn keep(write: &Write, progress: &mut CreateProgress, object: Remote, mut error: Box<ClassifiedError>) -> Error {
    let remedy = if error.ruling.already_exists {
        write.journal.protect(write.change);
        Err("The provider says that its name was taken, so it may be somebody else's.".into())
    } else {
        choose_remedy(write, progress, &object, error.ruling.recreate)
    };
    if let Err(unstorable) = write.put(&object, Status::Tainted) {
        return unstorable;
    }
    match remedy {
        Ok(remedy) => {
            if remedy == Remedy::Remake {
                // The new object would meet the same lag, so the waits must grow faster than they do for lag alone.
                error.ruling.pacing.interval.get_or_insert(FIRST_WAIT * 2u32.pow(progress.remakes));
            }
            progress.made = Made::Half(HalfMade::new(object, remedy));
            error.into()
        }
        Err(why) => {
            // After a permanent error nobody expects another attempt.
            if error.ruling.class != Class::Permanent {
                error.diagnostics.push(left_tainted(write, &why));
            }
            Error::Failed(error.diagnostics)
        }
    }
}

/// The same for an object that was found after a doubt. Fails if it has to stay as it is.
pub fn adopt(write: &Write, progress: &mut CreateProgress, object: Remote) -> Result<HalfMade> {
    let remedy = choose_remedy(write, progress, &object, false);
    write.put(&object, Status::Tainted)?;
    let half = HalfMade::new(object, remedy.map_err(|why| left_tainted(write, &why))?);
    progress.made = Made::Half(half.clone());
    Ok(half)
}

/// Goes on with the object that an earlier apply of this plan has left tainted, if there is one.
pub fn take_up(write: &Write, progress: &mut CreateProgress) -> Result<()> {
    let plan = write.attempt.context.plan;
    if !plan.has_left_tainted(write.change) {
        return Ok(());
    }
    let object = resuming::stored(write.attempt).ok_or_else(|| left_tainted(write, "It cannot be read."))?;
    let remedy = match choose_remedy(write, progress, &object, false) {
        _ if plan.must_not_remake(write.change) => Err("Its name was taken, so it may be somebody else's.".into()),
        // Some of its provisioners may have run, and none runs twice for one object.
        Ok(Remedy::FinishInPlace) if write.resource.provisioners.iter().any(|it| !it.on_destroy) => {
            if write.marks().takes_over {
                Err("Its provisioners may have begun, and a create of this type can take over an object.".into())
            } else {
                choose_remedy(write, progress, &object, true)
            }
        }
        remedy => remedy,
    };
    progress.made = Made::Half(HalfMade::new(object, remedy.map_err(|why| left_tainted(write, &why))?));
    Ok(())
}

/// The finished object, or `None` if the way is clear for another create.
pub async fn mend(write: &Write<'_, '_>, progress: &mut CreateProgress, half: HalfMade) -> Result<Option<Remote>> {
    let (run, client) = (write.walk.run, &write.client);
    if half.remedy == Remedy::CreateAgain {
        return Ok(None);
    }
    // Until it shows, an update would be refused, and a delete would report success without doing anything.
    let found = client.refresh(&half.object).await?;
    if !found.value.is_null() {
        if half.remedy == Remedy::FinishInPlace {
            return finish_in_place(write, &found).await.map(Some);
        }
        unmake(write, progress, half, &found).await?;
        return Ok(None);
    }
    if half.deletes > 0 {
        forget_unmade(write, progress);
        return Ok(None);
    }
    // Some providers return an object although they made none. Where its name is unique, trying again is safe.
    if half.since.elapsed() >= run.setup.policy.grace && relations::naming(run, client, &write.config).await.is_unique {
        return Ok(None);
    }
    Err(client.not_visible(NOT_VISIBLE))
}

/// What to do with a half-made object that is not in the state yet, or why it has to stay as it is.
fn choose_remedy(
    write: &Write,
    progress: &CreateProgress,
    object: &Remote,
    rule_says_recreate: bool,
) -> Result<Remedy, String> {
    // What is known of the type, unless the user knows better.
    if !rule_says_recreate {
        let marks = write.marks();
        if marks.finish_in_place {
            return Ok(Remedy::FinishInPlace);
        }
        if write.client.traits().repeatable {
            return Ok(Remedy::CreateAgain);
        }
        if marks.takes_over {
            return Err("A create of this type can take over an object that was there before, or its delete cannot \
                        be taken back."
                .into());
        }
    }
    // Only an object that is this run's own, and that the user has not protected, is deleted.
    if progress.name_was_taken {
        return Err("An object with its name was there before the create was sent.".into());
    }
    if let Some(holder) = write.journal.holder_of(write.change, object) {
        return Err(format!("{holder} has the same id, so the create may have taken that object over."));
    }
    if allow_destroy(&write.scope, write.resource, &write.change.address).is_err() {
        return Err("It has prevent_destroy set.".into());
    }
    if write.resource.skip_destroy {
        return Err("It has destroy = false.".into());
    }
    let most_remakes = if progress.last_create_took >= SLOW_CREATE { 1 } else { MOST_REMAKES };
    if progress.remakes >= most_remakes {
        return Err(format!("It has been made {} times in this run, which is the limit.", progress.remakes + 1));
    }
    Ok(Remedy::Remake)
}

async fn unmake(
    write: &Write<'_, '_>,
    progress: &mut CreateProgress,
    mut half: HalfMade,
    found: &Remote,
) -> Result<()> {
    let client = &write.client;
    let doomed = Remote { private: client.plan_delete(found).await?, ..found.clone() };
    write.journal.begin_mutation(write.change).await?;

    // A delete may work and fail, or report success and leave the object: only a read can tell.
    if let Err(error) = client.delete(&doomed).await {
        if error.cause != Cause::Answer || !client.refresh_fresh(found).await.is_ok_and(|read| read.value.is_null()) {
            return Err(error.into());
        }
        forget_unmade(write, progress);
        return Ok(());
    }
    match client.refresh(found).await {
        Ok(read) if read.value.is_null() => {}
        // Told to stop, a provider may report success for a delete that was still being refused.
        _ if write.walk.run.is_interrupted() => return Err(Error::Interrupted),
        // The object showed before the delete, so a read that fails is no reason to doubt the provider's word.
        Err(_) => {}
        Ok(_) => {
            // Settings of another object still read as something once they are deleted, so this cannot go on for ever.
            half.deletes += 1;
            if half.deletes < MOST_DELETES {
                progress.made = Made::Half(half);
                return Err(client.not_visible("the half-made object still shows after its delete"));
            }
        }
    }
    forget_unmade(write, progress);
    Ok(())
}

fn forget_unmade(write: &Write, progress: &mut CreateProgress) {
    write.journal.remove(&write.change.address, None);
    progress.made = Made::Nothing;
    progress.has_dropped_object = false;
    progress.remakes += 1;
}

async fn finish_in_place(write: &Write<'_, '_>, found: &Remote) -> Result<Remote> {
    let client = &write.client;
    let diff = client.diff(found, &Wanted::exactly(&write.config)).await?;
    if diff.action.is_replace() {
        let paths: Vec<String> = diff.replace_paths.iter().map(ToString::to_string).collect();
        let detail = format!(
            "It exists, but finishing it would change {}, which forces replacement. It stays tainted, so the next \
             apply replaces it.",
            paths.join(", ")
        );
        return Err(client.error("Cannot finish a half-made object in place", detail).into());
    }
    write.journal.begin_mutation(write.change).await?;
    match client.write(found, &diff).await {
        Written::Done(object) => Ok(object),
        // The state keeps the tainted object, and the next attempt reads it again.
        Written::Failed { error, .. } => Err(error.into()),
    }
}

fn left_tainted(write: &Write, why: &str) -> Diagnostic {
    let address = write.change.address.to_string();
    let detail = format!(
        "Its create did not get to its end, so some steps may be missing. settle has not deleted it to start again. \
         {why}\n\n\
         It is in the state as tainted, so the next apply replaces it. To keep it, check it and then run:\n  \
         settle untaint {}",
        shell_words::quote(&address)
    );
    write.client.error(format!("{address} is half made"), detail)
}
