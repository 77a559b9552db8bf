//! What the caller says of an attempt, and what the scheduler answers.

use std::fmt;
use std::time::Duration;

use super::{OpId, Time};

/// Why an operation is not ready yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A write is not visible everywhere yet.
    Propagating,
    /// Another operation must finish first.
    Blocked,
    /// Too many calls. The operation's whole lane slows down.
    Throttled,
    /// A server error, a reset or a timeout.
    Transient,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Propagating => "propagating",
            Self::Blocked => "blocked",
            Self::Throttled => "throttled",
            Self::Transient => "transient",
        })
    }
}

/// Overrides for one refusal. No single wait is longer than a day.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    /// The next attempt comes no sooner than this, and one is made however little patience is left.
    pub retry_after: Option<Duration>,
    /// The attempts to make in all, the first included. It takes the place of patience.
    pub max_attempts: Option<u32>,
    /// The first wait, and the shortest.
    pub interval: Option<Duration>,
    /// The longest that backing off makes a wait.
    pub max_interval: Option<Duration>,
    /// Replaces [`Policy::patience`](super::Policy::patience).
    pub patience: Option<Duration>,
    /// Replaces [`Policy::grace`](super::Policy::grace).
    pub grace: Option<Duration>,
}

/// An attempt that was turned away and may safely be repeated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// What it waits for.
    pub reason: Reason,
    /// A mistake gets the same error, so with no suspect only the grace is given.
    pub needs_suspect: bool,
    /// Operations, finished or not, that may explain this. Those ordered after the refused one are ignored, as are
    /// those that failed or were skipped.
    pub suspects: Vec<OpId>,
    /// Something outside the graph may explain this, such as a write by an earlier run.
    pub outside_suspect: bool,
    /// Overrides of the backoff and the patience.
    pub pacing: Pacing,
    /// The attempt did a part of the work. Patience counts from now, and the operation keeps its place under a limit.
    pub(crate) got_further: bool,
}

impl Refusal {
    /// A refusal with no suspects, the full patience and the default backoff.
    pub fn new(reason: Reason) -> Self {
        Self {
            reason,
            needs_suspect: false,
            suspects: Vec::new(),
            outside_suspect: false,
            pacing: Pacing::default(),
            got_further: false,
        }
    }
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It succeeded.
    Done,
    /// It failed for good. What is ordered after it is skipped.
    Failed,
    /// It was refused, and a later attempt may succeed.
    NotReadyYet(Refusal),
    /// Failed for no known reason. It is tried once more after any of these suspects that had not finished when the
    /// attempt began; with none, it has failed.
    Unexplained(Vec<OpId>),
}

/// What became of an operation after an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is done.
    Done,
    /// It will not be tried again.
    Failed,
    /// It will be tried again: by `until` if that is set, and when `on` finishes if that is.
    /// If only `on` is set and never finishes, the [`Report`](super::Report) has the last word.
    Parked {
        /// When its backoff ends.
        until: Option<Time>,
        /// An unfinished suspect.
        on: Option<OpId>,
    },
    /// Its patience ran out, and only progress elsewhere brings another attempt; or it used its last allowed attempt.
    Spent,
}
