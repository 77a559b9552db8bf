//! Judges a provider's error in a write or a delete: is the operation parked, and behind what, or has it failed?

use super::attempt::ApplyContext;
use super::suspects::SuspectIndex;
use crate::engine::drive::after_grants;
use crate::engine::error::ClassifiedError;
use crate::engine::other_stacks;
use crate::rules::Class;
use crate::scheduler::{OpId, Outcome, Reason, Refusal};
use crate::value::Value;

pub fn outcome(context: &ApplyContext, op: OpId, error: &ClassifiedError) -> Outcome {
    if let Some(refusal) = error.wait() {
        return Outcome::NotReadyYet(refusal);
    }
    let outcome = by_class(context, op, error);
    let outcome = after_grants(context.walk.run, error, outcome, || context.suspects.grants(Some(op)));
    // What it lacks may be an object whose name is not known yet, and which is therefore no suspect.
    if matches!(&outcome, Outcome::NotReadyYet(_) | Outcome::Unexplained(_)) && !error.is_overload() {
        context.awaited.add(op, error);
    }
    outcome
}

fn by_class(context: &ApplyContext, op: OpId, error: &ClassifiedError) -> Outcome {
    let (run, suspects) = (context.walk.run, &context.suspects);
    let arguments = error.arguments.as_ref().unwrap_or(&suspects.change(op).before);
    if error.ruling.already_exists && !error.follows_own_write && !suspects.is_delete(op) {
        return name_is_taken(suspects, op, arguments, error);
    }
    if error.ruling.class == Class::Permanent {
        return Outcome::Failed;
    }
    // No rule knows the error. If it names something that is still to be written, it gets one more try after that.
    let Some(mut refusal) = error.refusal() else {
        return Outcome::Unexplained(suspects.named_by_error(op, arguments, &error.message).other_than(op));
    };
    // Without suspects it gets only the grace, whatever else is new among its inputs.
    if context.typos.is_likely(suspects, op, error) {
        return Outcome::NotReadyYet(refusal);
    }

    let found = suspects.of_refusal(op, arguments, &error.message);
    refusal.suspects = found.other_than(op);
    refusal.outside_suspect = error.follows_own_write || found.names_recent_write || suspects.follows_a_change(op);
    if refusal.needs_suspect && !refusal.outside_suspect {
        refusal.outside_suspect = if suspects.is_delete(op) {
            other_stacks::have_released(run, &suspects.names_of(suspects.change(op), arguments))
        } else {
            other_stacks::have_written(run, error)
        };
    }
    Outcome::NotReadyYet(refusal)
}

/// The holder of the name may be somebody else's, so waiting needs a reason.
fn name_is_taken(suspects: &SuspectIndex, op: OpId, arguments: &Value, error: &ClassifiedError) -> Outcome {
    // This run deletes the holder, unless a rule of the user's forbids a second attempt.
    let deletes = suspects.freeing_the_name(op, arguments);
    if !deletes.is_empty() && error.ruling.pacing.max_attempts != Some(1) {
        let mut refusal = error.refusal().unwrap_or_else(|| Refusal::new(Reason::Blocked));
        refusal.needs_suspect = true;
        refusal.suspects = deletes;
        return Outcome::NotReadyYet(refusal);
    }
    // Or a rule that needs no suspect says to wait anyway, as for a name that is still being freed.
    match error.refusal() {
        Some(refusal) if !refusal.needs_suspect => Outcome::NotReadyYet(refusal),
        _ => Outcome::Failed,
    }
}
