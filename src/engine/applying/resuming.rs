//! Passes over what earlier applies of a saved plan have finished.
//!
//! The operations and their order are those of the whole plan, so what remains runs as it would have the first time.

use std::collections::HashSet;

use super::attempt::Attempt;
use super::waiting;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::error::{Error, Result};
use crate::engine::walk::Walk;
use crate::lifecycle;
use crate::order::{Op, OpTable};
use crate::plan::{Action, Plan};
use crate::provider::Remote;
use crate::scheduler::OpId;

pub fn finished_operations(walk: &Walk, plan: &Plan, ops: &OpTable) -> HashSet<OpId> {
    if plan.resumed.is_none() {
        return HashSet::new();
    }
    let is_finished = |op: &Op| match *op {
        Op::Delete(index) => plan.has_deleted(&plan.changes[index]),
        Op::Write(index) => {
            let change = &plan.changes[index];
            // What was read may be just what failed a condition.
            let block = walk.run.config().resource(&change.address.resource.block());
            let is_judged = block.is_some_and(|it| it.check.is_some() || !it.postconditions.is_empty());
            plan.has_written(change) && !(change.action == Action::Read && is_judged)
        }
        Op::Verify(_) | Op::Evaluate(_) | Op::Invoke(_) => false,
    };
    ops.all().filter(is_finished).filter_map(|op| ops.id(op)).collect()
}

/// The object as an earlier apply of the plan has left it. `None` unless this apply resumes one.
pub fn stored(attempt: Attempt) -> Option<Remote> {
    let (context, address) = (attempt.context, &attempt.change.address);
    let object = context.plan.resumed.as_ref()?.instance(address)?.current.as_ref()?;
    lifecycle::decode(&context.walk.run.prepared.resources.get(&address.resource.block())?.schema, object)
}

/// Lets expressions see the object of a finished write. Its postconditions may be what stopped the earlier apply.
pub async fn pass_write(attempt: Attempt<'_, '_>) -> Result<()> {
    let (resource, scope) = attempt.scope()?;
    let address = &attempt.change.address;
    let Some(object) = stored(attempt) else {
        let detail = "The stored object does not fit its provider's schema. Make a new plan.";
        return Err(Diagnostic::error(format!("Cannot resume {address}"), detail).into());
    };
    attempt.context.walk.names.objects.set(address, object.value.clone());
    match waiting::check(attempt, resource, scope, &object, Severity::Error) {
        // The cause may have been mended in the cloud since.
        Err(Error::Failed(_)) => {
            attempt.context.waiting.borrow_mut().insert(attempt.op, object.clone());
            waiting::read_again(attempt, object).await
        }
        checked => checked,
    }
}
