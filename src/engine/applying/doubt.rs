//! Creates that were sent, and may or may not have made an object.
//!
//! One whose import id can be predicted has a name that only one object can hold, so it is looked for, and then
//! adopted or sent again. One with such a name but no import id is sent again, within the run. Any other is never
//! repeated until the user has imported or cleared it.

use super::half_made::{HalfMade, left_tainted};
use super::write::Ready;
use super::{Applier, Attempt, Stage};
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::drive::{Driven, Setback, Work};
use crate::engine::event::Verb;
use crate::engine::relations;
use crate::engine::visit::{Judged, Visit};
use crate::lifecycle::{self, Trouble};
use crate::order::Selection;
use crate::plan::{Plan, PlanMode};
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::{Outcome, Reason, Refusal};
use crate::state::{Doubt, State};

const SUMMARY: &str = "A create is in doubt";

/// The commands that put the object of a create into the state, each on an indented line.
/// `suffix` is what an id needs at its end where the object is not where its provider is.
fn import_commands(state: &State, address: &InstanceAddr, doubt: &Doubt, suffix: &str) -> String {
    let text = address.to_string();
    let import = shell_words::join(["settle", "import", &text, doubt.shown_id().unwrap_or(&format!("ID{suffix}"))]);
    if state.instance(address).is_none_or(|instance| instance.current.is_none()) {
        return format!("\n  {import}");
    }
    let make_room = shell_words::join(["settle", "state", "mv", &text, &Doubt::aside(address).to_string()]);
    format!("\n  {make_room}  # the old object, which the next apply deletes\n  {import}")
}

fn remedy(state: &State, address: &InstanceAddr, doubt: &Doubt, suffix: &str) -> String {
    let sent = jiff::Timestamp::from_second(doubt.sent_at).unwrap_or_default();
    format!(
        "A request to create {address} was sent at {sent}, and may have made an object that the state does not have.\n\n\
         If the object is there, import it:{}\n\
         If it is not, clear the doubt:\n  settle state rm {}",
        import_commands(state, address, doubt, suffix),
        shell_words::quote(&address.to_string())
    )
}

fn reminder(state: &State, address: &InstanceAddr, doubt: &Doubt, suffix: &str) -> Diagnostic {
    Diagnostic::warning(format!("{SUMMARY}: {address}"), remedy(state, address, doubt, suffix)).about(address)
}

/// What every plan says of a doubt that stands.
pub fn warning(plan: &Plan, address: &InstanceAddr, doubt: &Doubt, suffix: &str) -> Diagnostic {
    let is_created = plan.changes.iter().any(|change| change.address == *address && change.action.creates());
    let next = match (is_created, &doubt.import_id) {
        (true, Some(_)) => "\n\nThe apply will look for the object, and then adopt it or create it.",
        (true, None) => "\n\nUntil then, no apply will send it again.",
        (false, _) => "",
    };
    let mut warning = reminder(&plan.prior_state, address, doubt, suffix);
    warning.detail += next;
    warning
}

impl<'a, 'e> Applier<'a, 'e> {
    /// Whether an object has the name already. Only then can a later doubt be mistaken for ours, and deleted.
    pub(super) async fn name_is_taken(&self, attempt: Attempt<'a>, ready: &Ready<'a, 'e>, id: Option<&str>) -> bool {
        let (marks, visit) = (ready.marks(), &ready.visit);
        let is_ours = attempt.change.action == crate::plan::Action::DeleteThenCreate
            || self.remember(attempt.op, |memory| memory.progress.is_some() || memory.remakes > 0);
        let Some(id) = id.filter(|_| !is_ours && !marks.finish_in_place && !marks.takes_over) else { return false };
        let found = visit.import(id).await.ok().filter(|found| !found.value.is_null());
        // What was deleted moments ago may still show.
        let is_taken = found.is_some_and(|found| !self.world.engine.is_recent(visit, &found.value));
        self.remember(attempt.op, |memory| memory.name_was_taken = is_taken);
        is_taken
    }

    /// Deals with a doubt that stands before a create. Gives the finished object, or `None` if the create may be sent.
    pub(super) async fn settle_doubt(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        doubt: &Doubt,
        import_id: Option<&str>,
    ) -> Result<Option<Remote>, Setback> {
        let (visit, marks) = (&ready.visit, ready.marks());
        let (may_resend, met_taken_name) = self.remember(attempt.op, |it| (it.may_resend, it.met_taken_name));
        let same_name = import_id == doubt.import_id.as_deref();
        // A create that takes over whatever has its name makes nothing twice, and takes all its steps again.
        let takes_over = marks.takes_over && !marks.finish_in_place && import_id.is_some() && same_name;
        if may_resend || (takes_over && !met_taken_name) {
            return Ok(None);
        }
        let Some(found) = self.look_for(attempt, ready, doubt).await? else {
            if same_name {
                return Ok(None);
            }
            let cause = "The configuration now gives it another name. The first object cannot be found, but it may \
                         only be slow to show, and then nothing would keep it from being forgotten.";
            return Err(self.unresolved(attempt, visit, doubt, cause));
        };

        let remedy = self.remedy(attempt, ready, &found, false, false);
        let stored = self.put(attempt, &visit.schema, &found, true);
        stored.map_err(|trouble| self.setback(attempt, visit.judge(Activity::Create, trouble)))?;
        let detail = "A create was sent and got no clear answer. An object with its name is there now, agrees with the \
                      configuration and is not known to be older, so it is taken to be the one that was made.";
        self.world.report(Diagnostic::warning(format!("Adopted {}", visit.address), detail).about(visit.address));
        let half = HalfMade::new(found, remedy.map_err(|why| left_tainted(ready, &why))?);
        self.remember(attempt.op, |memory| memory.progress = Some(Stage::HalfMade(half.clone())));
        self.mend(attempt, ready, half).await
    }

    /// The doubt stays in the state. The next attempt, if there can be one, looks for the object first.
    pub(super) async fn in_doubt(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        doubt: &Doubt,
        judged: Judged,
    ) -> Setback {
        // The provider has dropped an object that it made. If it shows, this is as if it had been returned.
        if judged.ruling.made_object
            && doubt.import_id.is_some()
            && let Ok(Some(found)) = self.look_for(attempt, ready, doubt).await
        {
            return self.half_made(attempt, ready, found, judged);
        }
        let may_retry =
            judged.ruling.class != Class::Permanent || judged.ruling.already_exists || judged.ruling.rule.is_none();
        if may_retry && (doubt.import_id.is_some() || self.remember(attempt.op, |memory| memory.may_resend)) {
            let mut refusal = judged.refusal().unwrap_or_else(|| Refusal::new(Reason::Propagating));
            refusal.outside_suspect = true;
            return judged.setback(Outcome::NotReadyYet(refusal));
        }
        let cause = format!("The provider said:\n  {}", judged.message.replace('\n', "\n  "));
        self.unresolved(attempt, &ready.visit, doubt, &cause)
    }

    fn import_suffix(&self, op: crate::scheduler::OpId) -> crate::Str {
        self.remember(op, |memory| memory.import_suffix.clone()).unwrap_or_default()
    }

    /// Leaves the doubt to the user.
    fn unresolved(&self, attempt: Attempt, visit: &Visit, doubt: &Doubt, cause: &str) -> Setback {
        let remedy = remedy(&self.world.state.borrow(), visit.address, doubt, &self.import_suffix(attempt.op));
        visit.error(format!("{SUMMARY}: {}", visit.address), format!("{cause}\n\n{remedy}")).into()
    }

    /// Reports the doubts that a further attempt would have settled, had the run gone on.
    pub(super) fn report_unsettled_doubts(&self, driven: &Driven) {
        let state = self.world.state.borrow();
        let waiting = driven.struggles.iter().filter(|(_, it)| matches!(it.last.outcome, Outcome::NotReadyYet(_)));
        for &op in waiting.map(|(op, _)| op) {
            let Some(task) = self.task(op).filter(|task| task.verb == Verb::Create) else { continue };
            if let Some(doubt) = state.doubts.get(&task.address) {
                self.world.report(reminder(&state, &task.address, doubt, &self.import_suffix(op)));
            }
        }
    }

    /// A run that ends with a doubt has not left the cloud as it should be, unless a later round may see to it.
    pub(super) fn fail_for_standing_doubts(&self) {
        let (plan, references, state) = (self.plan, &self.world.references, self.world.state.borrow());
        if state.doubts.is_empty() || plan.request.mode == PlanMode::RefreshOnly || !plan.deferred.is_empty() {
            return;
        }
        let selection = Selection::new(references, &plan.prior_state, &plan.request);
        for (address, doubt) in &state.doubts {
            if selection.includes_address(references, address) {
                let detail = format!(
                    "This run does not create it, but its object may be alive. {}",
                    remedy(&state, address, doubt, "")
                );
                self.world.report(Diagnostic::error(format!("{SUMMARY}: {address}"), detail).about(address));
            }
        }
    }

    /// A cloud's SDK sends a request again when the reply is lost, and then reports only the second answer. Nothing
    /// tells that from a name that somebody else took, so no doubt is recorded: it would have the object adopted.
    pub(super) fn explain_taken_name(&self, attempt: Attempt, request: &Doubt, was_taken: bool, judged: &mut Judged) {
        let Some(error) = judged.diagnostics.iter_mut().rfind(|it| it.severity == Severity::Error) else { return };
        let sent = jiff::Timestamp::from_second(request.sent_at).unwrap_or_default();
        let origin = if was_taken {
            "It was there before this run sent its create.".to_owned()
        } else {
            format!(
                "It may be somebody else's. But this run may also have made it, at about {sent}, if the provider lost \
                 a reply and sent its request again."
            )
        };
        let suffix = self.import_suffix(attempt.op);
        let detail = format!(
            "{}\n\nThe object with that name is not in the state, and settle has left it alone. {origin} If it is \
             yours, import it:{}",
            error.detail,
            import_commands(&self.world.state.borrow(), &attempt.change.address, request, &suffix)
        );
        error.detail = detail.trim_start().into();
    }

    /// The object that the doubtful create made, or `None` if none shows.
    async fn look_for(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        doubt: &Doubt,
    ) -> Result<Option<Remote>, Setback> {
        let visit = &ready.visit;
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Read, trouble));
        let Some(id) = doubt.import_id.as_ref().filter(|_| doubt.provider == attempt.change.provider) else {
            let cause = "settle cannot tell which object it would be, so it does not send the create again.";
            return Err(self.unresolved(attempt, visit, doubt, cause));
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
            let cause = format!("There is an object with {named}, but {why}, so it may be somebody else's.");
            self.unresolved(attempt, visit, doubt, &cause)
        };
        if relations::predates(self.world, visit, &found.value, doubt.sent_at) {
            return Err(foreign("it is older than the request".into()));
        }
        if let Some(holder) = self.holder_of(visit, &found) {
            return Err(foreign(format!("{holder} holds it")));
        }
        // An object that this run is known to have made lacks whatever its create did not get to.
        if !self.remember(attempt.op, |memory| memory.made_object) {
            let mismatches = visit.mismatches(&found, &ready.config).await.map_err(setback)?;
            if !mismatches.is_empty() {
                return Err(foreign(format!("it differs from the configuration in {}", mismatches.join(", "))));
            }
        }
        Ok(Some(Remote { value: visit.marked_like(&found.value, &ready.config), ..found }))
    }

    /// The instance that has an object with the same id. The half-made object of this very create does not count.
    pub(super) fn holder_of(&self, visit: &Visit, found: &Remote) -> Option<InstanceAddr> {
        let id = found.value.get("id").filter(|id| !id.is_null())?;
        let state = self.world.state.borrow();
        let mut alike = state.instances().filter(|(address, instance)| {
            address.mode() == visit.address.mode()
                && address.type_name() == visit.address.type_name()
                && instance.provider == *visit.provider_address
        });
        let holder = alike.find(|(address, instance)| {
            let current = instance.current.iter().filter(|it| !(it.tainted && address == visit.address));
            let mut objects = current.chain(instance.deposed.values());
            objects.any(|it| lifecycle::decode(&visit.schema, it).is_some_and(|it| it.value.get("id") == Some(id)))
        });
        holder.map(|(address, _)| address)
    }
}
