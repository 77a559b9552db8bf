//! Creates that were sent, and may or may not have made an object.
//!
//! One whose import id can be predicted has a name that only one object can hold, so it is looked for, and then
//! adopted or sent again. One with such a name but no import id is sent again, within the run. Any other is never
//! repeated until the user has imported or cleared it.

use super::write::Ready;
use super::{Applier, Attempt};
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::drive::{Driven, Setback, Work};
use crate::engine::event::Verb;
use crate::engine::relations;
use crate::engine::visit::{Judged, Visit};
use crate::lifecycle::{self, Trouble};
use crate::plan::Plan;
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::{Outcome, Reason, Refusal};
use crate::state::{Doubt, State};

const SUMMARY: &str = "A create is in doubt";

/// The commands that put the object of a create into the state, each on an indented line.
fn import_commands(state: &State, address: &InstanceAddr, doubt: &Doubt) -> String {
    let text = address.to_string();
    let import = shell_words::join(["settle", "import", &text, doubt.shown_id().unwrap_or("ID")]);
    if state.instance(address).is_none_or(|instance| instance.current.is_none()) {
        return format!("\n  {import}");
    }
    let make_room = shell_words::join(["settle", "state", "mv", &text, &Doubt::aside(address).to_string()]);
    format!("\n  {make_room}  # the old object, which the next apply deletes\n  {import}")
}

fn remedy(state: &State, address: &InstanceAddr, doubt: &Doubt) -> String {
    let sent = jiff::Timestamp::from_second(doubt.sent_at).unwrap_or_default();
    format!(
        "A request to create {address} was sent at {sent}, and may have made an object that the state does not have.\n\n\
         If the object is there, import it:{}\n\
         If it is not, clear the doubt:\n  settle state rm {}",
        import_commands(state, address, doubt),
        shell_words::quote(&address.to_string())
    )
}

fn reminder(state: &State, address: &InstanceAddr, doubt: &Doubt) -> Diagnostic {
    Diagnostic::warning(format!("{SUMMARY}: {address}"), remedy(state, address, doubt)).about(address)
}

/// What every plan says of a doubt that stands.
pub fn warning(plan: &Plan, address: &InstanceAddr, doubt: &Doubt) -> Diagnostic {
    let is_created = plan.changes.iter().any(|change| change.address == *address && change.action.creates());
    let next = match (is_created, &doubt.import_id) {
        (true, Some(_)) => "\n\nThe apply will look for the object, and then adopt it or create it.",
        (true, None) => "\n\nUntil then, no apply will send it again.",
        (false, _) => "",
    };
    let mut warning = reminder(&plan.prior_state, address, doubt);
    warning.detail += next;
    warning
}

impl<'a, 'e> Applier<'a, 'e> {
    /// The doubt stays in the state. The next attempt, if there can be one, looks for the object first.
    pub(super) fn in_doubt(&self, attempt: Attempt<'a>, visit: &Visit, doubt: &Doubt, judged: Judged) -> Setback {
        let may_retry =
            judged.ruling.class != Class::Permanent || judged.ruling.already_exists || judged.ruling.rule.is_none();
        if may_retry && (doubt.import_id.is_some() || self.remember(attempt.op, |memory| memory.may_resend)) {
            let mut refusal = judged.refusal().unwrap_or_else(|| Refusal::new(Reason::Propagating));
            refusal.outside_suspect = true;
            return judged.setback(Outcome::NotReadyYet(refusal));
        }
        self.unresolved(visit, doubt, &format!("The provider said:\n  {}", judged.message.replace('\n', "\n  ")))
    }

    /// Leaves the doubt to the user.
    pub(super) fn unresolved(&self, visit: &Visit, doubt: &Doubt, cause: &str) -> Setback {
        let remedy = remedy(&self.world.state.borrow(), visit.address, doubt);
        visit.error(format!("{SUMMARY}: {}", visit.address), format!("{cause}\n\n{remedy}")).into()
    }

    /// Reports the doubts that a further attempt would have settled, had the run gone on.
    pub(super) fn report_unsettled_doubts(&self, driven: &Driven) {
        let state = self.world.state.borrow();
        let waiting = driven.struggles.iter().filter(|(_, it)| matches!(it.last.outcome, Outcome::NotReadyYet(_)));
        for task in waiting.filter_map(|(&op, _)| self.task(op)).filter(|task| task.verb == Verb::Create) {
            if let Some(doubt) = state.doubts.get(&task.address) {
                self.world.report(reminder(&state, &task.address, doubt));
            }
        }
    }

    /// A cloud's SDK sends a request again when the reply is lost, and then reports only the second answer. Nothing
    /// tells that from a name that was taken all along, so no doubt is recorded: it would have the object adopted.
    pub(super) fn explain_taken_name(&self, address: &InstanceAddr, request: &Doubt, judged: &mut Judged) {
        let Some(error) = judged.diagnostics.iter_mut().rfind(|it| it.severity == Severity::Error) else { return };
        let sent = jiff::Timestamp::from_second(request.sent_at).unwrap_or_default();
        let detail = format!(
            "{}\n\nThe object with that name is not in the state, and settle has left it alone. It may be somebody \
             else's. But this run may also have made it, at about {sent}, if the provider lost a reply and sent its \
             request again. If it is yours, import it:{}",
            error.detail,
            import_commands(&self.world.state.borrow(), address, request)
        );
        error.detail = detail.trim_start().into();
    }

    /// The object that the doubtful create made, now adopted as half made, or `None` if none shows.
    pub(super) async fn look_for(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        doubt: &Doubt,
    ) -> Result<Option<Remote>, Setback> {
        let visit = &ready.visit;
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Read, trouble));
        let Some(id) = doubt.import_id.as_ref().filter(|_| doubt.provider == attempt.change.provider) else {
            let cause = "settle cannot tell which object it would be, so it does not send the create again.";
            return Err(self.unresolved(visit, doubt, cause));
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
            let named = doubt.shown_id().map_or_else(|| "its id".into(), |id| format!("the id {id:?}"));
            self.unresolved(
                visit,
                doubt,
                &format!("There is an object with {named}, but {why}, so it may be somebody else's."),
            )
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
        let detail = "A create was sent and got no clear answer. An object with its name is there now, agrees with the \
                      configuration and is not known to be older, so it is taken to be the one that was made.";
        self.world.report(Diagnostic::warning(format!("Adopted {}", visit.address), detail).about(visit.address));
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
