//! Creates that were sent, and may or may not have made an object.
//!
//! One whose import id can be predicted has a name that only one object can hold, so it is looked for, and then
//! adopted or sent again. One with such a name but no import id is sent again, within the run. Any other is never
//! repeated until the user has imported or cleared it.

use super::write::Ready;
use super::{Applier, Attempt};
use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostic;
use crate::engine::drive::Setback;
use crate::engine::relations;
use crate::engine::visit::{Judged, Visit};
use crate::lifecycle::{self, Trouble};
use crate::plan::Plan;
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::{Outcome, Reason, Refusal};
use crate::state::Doubt;

const SUMMARY: &str = "A create is in doubt";

fn remedy(address: &InstanceAddr, doubt: &Doubt) -> String {
    let sent = jiff::Timestamp::from_second(doubt.sent_at).unwrap_or_default();
    let (text, id) = (address.to_string(), doubt.import_id.as_deref().unwrap_or("ID"));
    let (quoted, id) = (shell_words::quote(&text), shell_words::quote(id));
    format!(
        "A request to create {address} was sent at {sent}, and may have made an object that the state does not have.\n\n\
         If the object is there, import it:\n  settle import {quoted} {id}\n\
         If it is not, clear the doubt:\n  settle state rm {quoted}"
    )
}

/// What every plan says of a doubt that stands.
pub fn warning(plan: &Plan, address: &InstanceAddr, doubt: &Doubt) -> Diagnostic {
    let is_created = plan.changes.iter().any(|change| change.address == *address && change.action.creates());
    let next = match (is_created, &doubt.import_id) {
        (true, Some(_)) => "\n\nThe apply will look for the object, and then adopt it or create it.",
        (true, None) => "\n\nUntil then, no apply will send it again.",
        (false, _) => "",
    };
    Diagnostic::warning(format!("{SUMMARY}: {address}"), remedy(address, doubt) + next).about(address)
}

impl<'a, 'e> Applier<'a, 'e> {
    /// The doubt stays in the state. The next attempt, if there can be one, looks for the object first.
    pub(super) fn in_doubt(&self, attempt: Attempt<'a>, visit: &Visit, doubt: &Doubt, judged: Judged) -> Setback {
        let address = &attempt.change.address;
        let may_retry =
            judged.ruling.class != Class::Permanent || judged.ruling.already_exists || judged.ruling.rule.is_none();
        if may_retry && (doubt.import_id.is_some() || self.remember(attempt.op, |memory| memory.may_resend)) {
            let mut refusal = judged.refusal().unwrap_or_else(|| Refusal::new(Reason::Propagating));
            refusal.outside_suspect = true;
            return judged.setback(Outcome::NotReadyYet(refusal));
        }
        let detail =
            format!("The provider said:\n  {}\n\n{}", judged.message.replace('\n', "\n  "), remedy(address, doubt));
        visit.error(format!("{SUMMARY}: {address}"), detail).into()
    }

    /// The object that the doubtful create made, now adopted as half made, or `None` if it is safe to send again.
    pub(super) async fn look_for(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        doubt: &Doubt,
    ) -> Result<Option<Remote>, Setback> {
        let (address, visit) = (&attempt.change.address, &ready.visit);
        let refuse = |cause: String| {
            Setback::from(
                visit.error(format!("{SUMMARY}: {address}"), format!("{cause}\n\n{}", remedy(address, doubt))),
            )
        };
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Read, trouble));
        let Some(id) = doubt.import_id.as_ref().filter(|_| doubt.provider == attempt.change.provider) else {
            return Err(refuse(
                "settle cannot tell which object it would be, so it does not send the create again.".into(),
            ));
        };
        let found = match visit.import(id).await {
            Ok(found) if found.value.is_null() => return Ok(None),
            Ok(found) => found,
            // Some providers answer a missing object with an error. If it is there after all, its name is refused.
            Err(Trouble::Refused(problems)) => {
                let judged = visit.judge(Activity::Read, Trouble::Refused(problems));
                let is_overloaded = matches!(judged.ruling.class, Class::Retry(Reason::Throttled | Reason::Transient));
                return if is_overloaded { Err(self.setback(attempt, judged)) } else { Ok(None) };
            }
            Err(trouble) => return Err(setback(trouble)),
        };

        let foreign = |why: String| {
            refuse(format!("There is an object with the id {id:?}, but {why}, so it may be somebody else's."))
        };
        if relations::predates(self.world, visit, &found.value, doubt.sent_at) {
            return Err(foreign("it is older than the request".into()));
        }
        if let Some(holder) = self.holder_of(visit, &found) {
            return Err(foreign(format!("{holder} holds it")));
        }
        let mismatches = visit.mismatches(&found, &ready.config).await.map_err(setback)?;
        if !mismatches.is_empty() {
            return Err(foreign(format!("it differs from the configuration in {}", mismatches.join(", "))));
        }
        let found = Remote { value: visit.marked_like(&found.value, &ready.config), ..found };
        self.adopt(attempt, visit, &found).map_err(setback)?;
        Ok(Some(found))
    }

    fn holder_of(&self, visit: &Visit, found: &Remote) -> Option<InstanceAddr> {
        let id = found.value.get("id").filter(|id| !id.is_null())?;
        let state = self.world.state.borrow();
        let mut alike = state.instances().filter(|(address, instance)| {
            address.mode() == visit.address.mode()
                && address.type_name() == visit.address.type_name()
                && instance.provider == *visit.provider_address
        });
        let is_it = |object: &std::sync::Arc<_>| {
            lifecycle::decode(&visit.schema, object).is_some_and(|it| it.value.get("id") == Some(id))
        };
        alike
            .find(|(_, instance)| instance.current.iter().chain(instance.deposed.values()).any(is_it))
            .map(|(address, _)| address)
    }
}
