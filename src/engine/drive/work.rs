//! What the driver asks of a plan or an apply, and what it gives back.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::address::ProviderInstanceAddr;
use crate::engine::error::{ClassifiedError, Error, Result};
use crate::engine::event::Task;
use crate::engine::run::Run;
use crate::scheduler::{OpId, Outcome, Report};

pub trait Work {
    /// `number` counts the attempts at this operation, from 1.
    async fn attempt(&self, op: OpId, number: u32) -> Result<()>;
    /// Whether a provider's error parks the operation, and behind which suspects, or fails it.
    fn outcome(&self, op: OpId, error: &ClassifiedError) -> Outcome;
    /// What users know the operation as. Evaluations have no task.
    fn task(&self, op: OpId) -> Option<Task>;
    /// Whether the task itself was carried out, so that only a check after it can have failed.
    fn has_completed(&self, _op: OpId) -> bool {
        false
    }
}

/// The last attempt at an operation that did not succeed, even if a later one did.
pub struct LastFailure {
    pub error: Error,
    pub outcome: Outcome,
    /// All attempts so far, a successful one included.
    pub attempts: u32,
    /// From the start of the first attempt to the end of the last.
    pub took: Duration,
    pub began: Instant,
}

impl LastFailure {
    pub fn was_refusal(&self) -> bool {
        matches!(self.outcome, Outcome::NotReadyYet(_))
    }
}

pub struct Driven {
    pub report: Report,
    pub failures: BTreeMap<OpId, LastFailure>,
    /// The operations that the driver added, each to configure this provider.
    pub configuring: BTreeMap<OpId, ProviderInstanceAddr>,
}

/// The outcome for a call that changes nothing, and so has no suspects: any write by this run may explain a refusal.
pub fn refusal_outside_the_plan(run: &Run, error: &ClassifiedError) -> Outcome {
    let Some(mut refusal) = error.refusal() else { return Outcome::Failed };
    refusal.outside_suspect = run.recent.has_written();
    Outcome::NotReadyYet(refusal)
}
