//! The settings of a run.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::Time;

/// Longer than the lag that clouds usually show, and far shorter than a provider's timeout.
const PATIENCE: Duration = Duration::from_secs(120);
/// Long enough to ride out a blip, short enough that a typo fails while its author is watching.
const GRACE: Duration = Duration::from_secs(5);

/// How operations are ordered, and what a refusal means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Follows the order and the hints, longest path first, and retries what is refused.
    #[default]
    Hybrid,
    /// Follows the order alone, with a fixed pool. A refusal is a failure.
    Strict,
    /// Picks operations at random, and retries what is refused. One whose prerequisites are not done is set aside
    /// until they are, without an attempt.
    Random,
}

/// The settings of a run. Start from `Policy::default()` and set the fields that differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// The hybrid by default.
    pub strategy: Strategy,
    /// Decides ties and jitter.
    pub seed: u64,
    /// How long after the last progress a refused operation is still retried. Two minutes by default.
    pub patience: Duration,
    /// The patience for a refusal that needs a suspect and has none, if it is shorter. Five seconds by default.
    pub grace: Duration,
    /// Nothing starts at or after this time.
    pub deadline: Option<Time>,
    /// A hard cap on attempts in flight. Without one the pool adapts.
    pub parallelism: Option<NonZeroUsize>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            seed: 0,
            patience: PATIENCE,
            grace: GRACE,
            deadline: None,
            parallelism: None,
        }
    }
}
