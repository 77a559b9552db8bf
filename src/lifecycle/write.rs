//! Carries out a planned change, and holds the provider to its plan.

use super::diff::{Diff, Wanted, same};
use super::{Client, Trouble, broken, require_known, require_none, unmarked};
use crate::plan::Action;
use crate::provider::{Problem, Remote};
use crate::value::Value;

/// An error can come with an object, and then both matter.
pub struct Written {
    pub object: Option<Remote>,
    pub trouble: Option<Trouble>,
}

impl Client<'_> {
    /// Plans again now that the inputs are known. What the approved plan knew must still hold.
    pub async fn confirm(&self, prior: &Remote, wanted: &Wanted<'_>, approved: &Value) -> Result<Diff, Trouble> {
        let diff = self.diff(prior, wanted).await?;
        let mut breaches: Vec<String> = self
            .schema
            .block
            .check_holds(&approved.unmarked_deep(), &diff.planned.value.unmarked_deep())
            .iter()
            .map(ToString::to_string)
            .collect();
        if diff.action.is_replace() {
            breaches = vec!["The update in place has become a replacement.".into()];
        }
        if breaches.is_empty() {
            return Ok(diff);
        }
        let detail = format!(
            "With the values learned during apply, the plan is no longer the one that was approved:\n{}\n\n\
             Either a file that the configuration reads has changed since the plan, or this is a bug in the provider.",
            breaches.join("\n")
        );
        Err(Trouble::Broken(Problem::error("Provider produced inconsistent final plan", detail)))
    }

    /// Sends a create or an update. One that changes only marks is not sent.
    pub async fn write(&self, prior: &Remote, diff: &Diff) -> Written {
        if diff.action == Action::NoOp || same(&prior.value, &diff.planned.value) {
            return Written {
                object: Some(Remote { value: diff.planned.value.clone(), ..prior.clone() }),
                trouble: None,
            };
        }
        let planned = unmarked(&diff.planned);
        let reply = self.provider.apply(self.call(), &prior.value.unmarked_deep(), &planned, &diff.config).await;
        let (applied, trouble) = self.open_reply(reply);
        let Some(applied) = applied.filter(|applied| !applied.object.value.is_null()) else {
            let absent = "The object was absent after a write that reported no error.";
            return Written { object: None, trouble: trouble.or_else(|| Some(broken(INCONSISTENT, absent))) };
        };
        let block = &self.schema.block;
        let value = &applied.object.value;
        let trouble = trouble.or_else(|| require_known(value, "after apply").err()).or_else(|| {
            let breaches = if applied.legacy { Vec::new() } else { block.check_holds(&planned.value, value) };
            require_none(INCONSISTENT, breaches).err()
        });
        let value = self.marked_like(&block.without_write_only(&value.unknown_as_null()), &diff.planned.value);
        Written { object: Some(Remote { value, ..applied.object }), trouble }
    }

    /// After any error the object must be kept, whatever came back: SDKv2 returns null after a failed delete.
    pub async fn delete(&self, prior: &Remote) -> Result<(), Trouble> {
        let planned = Remote { value: self.nothing().value, ..prior.clone() };
        let reply = self.provider.apply(self.call(), &prior.value.unmarked_deep(), &planned, &planned.value).await;
        match self.open_reply(reply) {
            (_, Some(trouble)) => Err(trouble),
            (Some(applied), None) if !applied.object.value.is_null() => {
                Err(broken(INCONSISTENT, "The object was still there after a delete that reported no error."))
            }
            (_, None) => Ok(()),
        }
    }
}

const INCONSISTENT: &str = "Provider produced inconsistent result after apply";
