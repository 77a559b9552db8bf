//! Carries out a planned change, and holds the provider to its plan.

use super::diff::{Diff, same};
use super::{CallError, Client, breach, require_known, require_none, unmarked};
use crate::plan::Action;
use crate::provider::{Applied, Remote};
use crate::value::Value;

/// An error can come with an object, and then both matter.
pub struct FailedWrite {
    pub object: Option<Remote>,
    pub error: CallError,
}

impl Client<'_> {
    /// Sends a create or an update. One that changes only marks is not sent.
    pub async fn write(&self, prior: &Remote, diff: &Diff) -> Result<Remote, Box<FailedWrite>> {
        if diff.action == Action::NoOp || same(&prior.value, &diff.planned.value) {
            return Ok(Remote { value: diff.planned.value.clone(), ..prior.clone() });
        }
        let (before, planned) = (prior.value.unmarked_deep(), unmarked(&diff.planned));
        let (applied, error) =
            self.exchange(APPLY, self.provider.apply(self.call(), &before, &planned, &diff.config)).await;
        let Some(applied) = applied.filter(|applied| !applied.object.value.is_null()) else {
            let absent = || breach(INCONSISTENT, "The object was absent after a write that reported no error.");
            return Err(Box::new(FailedWrite { object: None, error: error.unwrap_or_else(absent) }));
        };
        let error = error.or_else(|| self.check_result(&planned.value, &applied).err());
        let value = self.schema.block.without_write_only(&applied.object.value.unknown_as_null());
        let object = Remote { value: self.marked_like(&value, &diff.planned.value), ..applied.object };
        match error {
            None => Ok(object),
            Some(error) => Err(Box::new(FailedWrite { object: Some(object), error })),
        }
    }

    fn check_result(&self, planned: &Value, applied: &Applied) -> Result<(), CallError> {
        require_known(&applied.object.value, "after apply")?;
        // The legacy SDK cannot keep to a plan exactly, and is allowed not to.
        if applied.legacy {
            return Ok(());
        }
        require_none(INCONSISTENT, self.schema.block.check_holds(planned, &applied.object.value))
    }

    /// After any error the object must be kept, whatever came back: SDKv2 returns null after a failed delete.
    pub async fn delete(&self, prior: &Remote) -> Result<(), CallError> {
        let planned = Remote { value: self.nothing().value, ..prior.clone() };
        let before = prior.value.unmarked_deep();
        match self.exchange(APPLY, self.provider.apply(self.call(), &before, &planned, &planned.value)).await {
            (_, Some(error)) => Err(error),
            (Some(applied), None) if !applied.object.value.is_null() => {
                Err(breach(INCONSISTENT, "The object was still there after a delete that reported no error."))
            }
            (_, None) => Ok(()),
        }
    }
}

const APPLY: &str = "ApplyResourceChange";
const INCONSISTENT: &str = "Provider produced inconsistent result after apply";
