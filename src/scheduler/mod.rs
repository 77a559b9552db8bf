//! Decides which operation runs next, and when the run stops.
//!
//! Invariant: an operation has at most one attempt in flight.
//! Time is an argument, so the same seed and calls give the same steps.

use std::time::Duration;

/// Time since the run began.
pub type Time = Duration;

/// Names an operation or a barrier. Ids count up from zero in the order of adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u32);

impl OpId {
    /// The position of this node among all that were added, barriers included.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Operations that share a rate limit, such as those of one provider configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub u32);

/// Operations and the order among them.
#[derive(Clone, Debug, Default)]
pub struct Graph {}

impl Graph {
    pub fn new() -> Self {
        todo!()
    }
    /// Adds an operation.
    pub fn add(&mut self, lane: Lane) -> OpId {
        todo!()
    }
    /// Adds a node that is never started and is done when all before it are, so N-to-M order costs N + M edges.
    pub fn barrier(&mut self) -> OpId {
        todo!()
    }
    /// `first` must succeed before `then` starts.
    pub fn order(&mut self, first: OpId, then: OpId) {
        todo!()
    }
    /// Like `order`, but unless the strategy is strict, the edge gives way once `first`, or an operation that
    /// `first` waits for, is refused as blocked.
    pub fn order_unless_blocked(&mut self, first: OpId, then: OpId) {
        todo!()
    }
    /// The hybrid holds `then` back while `first` can still finish unaided. A hint never deadlocks or skips anything.
    pub fn hint(&mut self, first: OpId, then: OpId) {
        todo!()
    }
    /// Some cycle of the order, each node before the next, if there is one. Hints do not count.
    pub fn cycle(&self) -> Option<Vec<OpId>> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    #[default]
    Hybrid,
    Strict,
    Random,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    pub strategy: Strategy,
    pub seed: u64,
    pub patience: Duration,
    pub grace: Duration,
    pub deadline: Option<Time>,
    /// A hard cap on attempts in flight. Without one the pool adapts.
    pub parallelism: Option<std::num::NonZeroUsize>,
}

impl Default for Policy {
    fn default() -> Self {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    Propagating,
    Blocked,
    Throttled,
    Transient,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// Overrides for one refusal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    pub retry_after: Option<Duration>,
    pub max_attempts: Option<u32>,
    pub interval: Option<Duration>,
    pub max_interval: Option<Duration>,
    pub patience: Option<Duration>,
    pub grace: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    pub reason: Reason,
    /// A mistake gets the same error, so with no suspect only the grace is given.
    pub needs_suspect: bool,
    /// Operations, finished or not, that may explain this. Those ordered after the refused one are ignored.
    pub suspects: Vec<OpId>,
    /// Something outside the graph may explain this, such as a write by an earlier run.
    pub outside_suspect: bool,
    pub pacing: Pacing,
}

impl Refusal {
    pub fn new(reason: Reason) -> Self {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    Done,
    Failed,
    NotReadyYet(Refusal),
    /// Failed for no known reason. It is tried once more after any of these suspects that had not finished when the
    /// attempt began; with none, it has failed.
    Unexplained(Vec<OpId>),
}

/// What became of an operation after an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    Done,
    Failed,
    /// It will be tried again: by `until` if that is set, and when `on` finishes if that is.
    Parked {
        until: Option<Time>,
        on: Option<OpId>,
    },
    /// Its patience ran out. Only progress elsewhere brings another attempt.
    Spent,
}

#[derive(Debug)]
pub enum Step {
    Start(OpId),
    /// Poll again after the next outcome, or at `until` if that is sooner.
    Wait {
        until: Option<Time>,
    },
    /// Nothing is running and nothing more will start.
    Stop(Report),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Everything that could run has finished or failed.
    Finished,
    NoProgress,
    Deadline,
    Halted,
}

/// How one operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    Done,
    Failed,
    /// Refused to the last.
    Stuck,
    /// Never started, because `behind` failed or is stuck.
    Skipped {
        behind: OpId,
    },
    /// Never started, because the run was halted or met its deadline.
    Unstarted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {}

impl Report {
    pub fn ending(&self) -> Ending {
        todo!()
    }
    /// Whether every operation is done.
    pub fn converged(&self) -> bool {
        todo!()
    }
    /// Every operation, barriers left out, in the order of adding.
    pub fn fates(&self) -> impl Iterator<Item = (OpId, Fate)> + '_ {
        std::iter::empty()
    }
    pub fn attempts(&self, op: OpId) -> u32 {
        todo!()
    }
}

pub struct Scheduler {}

impl Scheduler {
    /// Operations on a cycle never start, so check [`Graph::cycle`] first if there may be one.
    pub fn new(graph: Graph, policy: Policy) -> Self {
        todo!()
    }
    pub fn poll(&mut self, now: Time) -> Step {
        todo!()
    }
    /// Panics if `op` is not running: that is a bug in the caller.
    pub fn handle(&mut self, now: Time, op: OpId, outcome: Outcome) -> Verdict {
        todo!()
    }
    /// Adds work found on the way: it is ready at once, and `then`, which must still be waiting, waits for it too.
    pub fn add_before(&mut self, lane: Lane, then: OpId) -> OpId {
        todo!()
    }
    /// Starts nothing more. The run stops when the attempts in flight have been handled.
    pub fn halt(&mut self) {
        todo!()
    }
}
