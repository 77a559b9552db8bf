//! What the driver asks of a plan or an apply, and what it gives back.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::address::ProviderInstanceAddr;
use crate::engine::error::{ClassifiedError, Error, Result};
use crate::engine::event::Task;
use crate::engine::other_stacks;
use crate::engine::run::Run;
use crate::scheduler::{OpId, Outcome, Reason, Refusal, Report};

pub trait Work {
    /// `number` counts the attempts at this operation, from 1.
    async fn attempt(&self, op: OpId, number: u32) -> Result<()>;
    /// Whether a provider's error parks the operation, and behind which suspects, or fails it.
    fn outcome(&self, op: OpId, error: &ClassifiedError) -> Outcome;
    /// What users know the operation as. Evaluations have no task.
    fn task(&self, op: OpId) -> Option<Task>;
    /// The operations that grant access, which may explain a denial that a provider gets while it is configured.
    fn grants(&self) -> Vec<OpId> {
        Vec::new()
    }
    /// A sentence on what may be wrong, for the error of an operation that was given up.
    fn diagnosis(&self, _op: OpId, _error: &ClassifiedError) -> Option<String> {
        None
    }
    /// Whether nothing is lost if the calls in flight are cut short at the deadline.
    fn only_reads(&self) -> bool {
        false
    }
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
    /// How operations ended in earlier runs of the same graph. This run may have skipped them, so `report` does not tell.
    pub(super) settled: BTreeMap<OpId, Outcome>,
}

/// The outcome for a call that changes nothing, and so has no suspects of its own: any write by this run may explain a
/// refusal, and any of `grants` a denial.
pub fn refusal_outside_the_plan(run: &Run, error: &ClassifiedError, grants: impl FnOnce() -> Vec<OpId>) -> Outcome {
    if let Some(refusal) = error.wait() {
        return Outcome::NotReadyYet(refusal);
    }
    let outcome = error.refusal().map_or(Outcome::Failed, |mut refusal| {
        refusal.outside_suspect = run.recent.has_written() || other_stacks::have_written(run, error);
        Outcome::NotReadyYet(refusal)
    });
    after_grants(run, error, outcome, grants)
}

/// Makes lag of a denial, if this run has `grants` to write or access has just been granted. Any other outcome stands.
pub fn after_grants(
    run: &Run,
    error: &ClassifiedError,
    outcome: Outcome,
    grants: impl FnOnce() -> Vec<OpId>,
) -> Outcome {
    if !error.ruling.is_denial {
        return outcome;
    }
    let grants = grants();
    let has_granted = run.recent.has_granted() || other_stacks::have_granted(run, error);
    if grants.is_empty() && !has_granted {
        return outcome;
    }
    let mut refusal = if let Outcome::NotReadyYet(refusal) = outcome {
        refusal
    } else {
        // The scheduler passes over a grant that comes after this operation, and that leaves only the grace.
        let mut refusal = Refusal::new(Reason::Propagating);
        refusal.needs_suspect = true;
        refusal.pacing = error.ruling.pacing.clone();
        refusal
    };
    refusal.suspects.extend(grants);
    refusal.outside_suspect |= has_granted;
    Outcome::NotReadyYet(refusal)
}
