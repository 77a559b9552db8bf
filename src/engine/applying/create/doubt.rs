//! Creates that were sent, and may or may not have made an object.
//!
//! One whose import id can be predicted has a name that only one object can hold, so it is looked for, and then
//! adopted or sent again. One with such a name but no import id is sent again, within the run. Any other is never
//! repeated: the next apply searches for its object, and unless that is plainly ours, the user must import or clear it.

use super::progress::CreateProgress;
use super::{half_made, searched};
use crate::diagnostic::Diagnostic;
use crate::engine::applying::write::Write;
use crate::engine::doubts::DoubtNotice;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::relations::{self, Naming};
use crate::lifecycle::FoundBy;
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::{Pacing, Reason};
use crate::state::{Doubt, State};

const CANNOT_TELL: &str = "settle cannot tell which object it would be, so it does not send the create again.";

/// Follows a create that has just ended in doubt. The doubt stays in the state, for the next attempt or the user.
pub async fn raise(
    write: &Write<'_, '_>,
    progress: &mut CreateProgress,
    doubt: &Doubt,
    mut error: Box<ClassifiedError>,
) -> Error {
    // The provider has dropped an object that it made. If that shows, this is as if it had been returned.
    if error.ruling.made_object
        && let Ok(Some(found)) = look_for(write, progress, doubt).await
    {
        return half_made::keep(write, progress, found, error);
    }

    let ruling = &mut error.ruling;
    let is_known_to_be_permanent = ruling.class == Class::Permanent && ruling.rule.is_some() && !ruling.already_exists;
    let can_be_settled = doubt.import_id.is_some() || progress.may_resend;
    if is_known_to_be_permanent || !can_be_settled {
        return leave_to_user(write, progress, doubt, &format!("The provider said:\n{}", error.quoted()));
    }
    // Whatever the error was, another attempt is worth making: it looks for the object.
    if !matches!(ruling.class, Class::Retry(_)) {
        ruling.class = Class::Retry(Reason::Propagating);
        ruling.pacing = Pacing::default();
    }
    error.follows_own_write = true;
    error.into()
}

/// Deals with a doubt that stands before a create. Gives the finished object, or `None` if the create may be sent.
pub async fn settle(
    write: &Write<'_, '_>,
    progress: &mut CreateProgress,
    doubt: &Doubt,
    naming: &Naming,
) -> Result<Option<Remote>> {
    let has_same_name = naming.import_id == doubt.import_id;
    // A create that takes over whatever has its name makes nothing twice, and takes all its steps again.
    let marks = write.marks();
    let takes_over = marks.takes_over && !marks.finish_in_place && has_same_name && doubt.import_id.is_some();
    if progress.may_resend || (takes_over && !progress.resend_met_taken_name) {
        return Ok(None);
    }

    if doubt.import_id.is_none() && doubt.provider == write.change.provider {
        let found = searched::own_object(write, doubt)
            .await?
            .map_err(|seen| leave_to_user(write, progress, doubt, format!("{CANNOT_TELL}\n\n{seen}").trim_end()))?;
        let evidence = "One object agrees with the configuration, lies in an object of this state and has no address";
        return adopt(write, progress, found, evidence).await;
    }

    let Some(found) = look_for(write, progress, doubt).await? else {
        // If it is only slow to show, the create is refused for its name, and we look again.
        if has_same_name {
            return Ok(None);
        }
        let cause = "The configuration now gives it another name. The first object cannot be found, but it may \
                     only be slow to show, and then nothing would keep it from being forgotten.";
        return Err(leave_to_user(write, progress, doubt, cause));
    };
    let evidence = "An object with its name is there now, agrees with the configuration and is not known to be older";
    adopt(write, progress, found, evidence).await
}

async fn adopt(
    write: &Write<'_, '_>,
    progress: &mut CreateProgress,
    found: Remote,
    evidence: &str,
) -> Result<Option<Remote>> {
    let address = &write.change.address;
    let detail =
        format!("A create was sent and got no clear answer. {evidence}, so it is taken to be the one that was made.");
    write.walk.reporter.report(Diagnostic::warning(format!("Adopted {address}"), detail).about(address));
    // Nothing says how far its create got.
    let half = half_made::adopt(write, progress, found)?;
    half_made::mend(write, progress, half).await
}

pub fn notice<'d>(
    write: &'d Write,
    state: &'d State,
    progress: &'d CreateProgress,
    doubt: &'d Doubt,
) -> DoubtNotice<'d> {
    DoubtNotice { state, address: &write.change.address, doubt, import_suffix: progress.import_suffix.as_deref() }
}

/// The object that the doubtful create made, or `None` if none shows. Fails if one shows that may not be ours.
async fn look_for(write: &Write<'_, '_>, progress: &CreateProgress, doubt: &Doubt) -> Result<Option<Remote>> {
    let client = &write.client;
    let Some(id) = doubt.import_id.as_ref().filter(|_| doubt.provider == write.change.provider) else {
        return Err(leave_to_user(write, progress, doubt, CANNOT_TELL));
    };
    let found = match client.import(id).await {
        Ok(found) if !found.value.is_null() => found,
        Ok(_) => return Ok(None),
        // Some providers answer a missing object with an error. If it is there after all, its name is refused.
        Err(Error::Provider(error)) if error.cause == Cause::Answer && !error.is_overload() => return Ok(None),
        Err(error) => return Err(error),
    };
    if let Some(why) = why_foreign(write, progress, doubt, &found).await? {
        let named = doubt.shown_id().map_or_else(|| "its id".into(), |id| format!("the id {id:?}"));
        let cause = format!("There is an object with {named}, but {why}, so it may be somebody else's.");
        return Err(leave_to_user(write, progress, doubt, &cause));
    }
    Ok(Some(Remote { value: client.calls.marked_like(&found.value, &write.config), ..found }))
}

async fn why_foreign(
    write: &Write<'_, '_>,
    progress: &CreateProgress,
    doubt: &Doubt,
    found: &Remote,
) -> Result<Option<String>> {
    let client = &write.client;
    if relations::predates(write.walk.run, client, &found.value, doubt.sent_at) {
        return Ok(Some("it is older than the request".into()));
    }
    if let Some(holder) = write.journal.holder_of(write.change, found) {
        return Ok(Some(format!("{holder} holds it")));
    }
    // An object that this run is known to have made lacks whatever its create did not get to.
    if progress.has_dropped_object {
        return Ok(None);
    }
    let mismatches =
        client.classify(Activity::Read, client.calls.mismatches(found, &write.config, FoundBy::Name).await)?;
    Ok((!mismatches.is_empty()).then(|| format!("it differs from the configuration in {}", mismatches.join(", "))))
}

fn leave_to_user(write: &Write, progress: &CreateProgress, doubt: &Doubt, cause: &str) -> Error {
    let state = write.walk.state.borrow();
    let notice = notice(write, &state, progress, doubt);
    write.client.error(notice.summary(), format!("{cause}\n\n{}", notice.remedy())).into()
}
