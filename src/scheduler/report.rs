//! How a run ended, and what became of each operation.

use super::OpId;

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Everything that could run has finished or failed.
    Finished,
    /// A full pass over what was left made no progress.
    NoProgress,
    /// Nothing more could start before the deadline.
    Deadline,
    /// The caller halted it.
    Halted,
}

/// How one operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It succeeded.
    Done,
    /// Its last attempt failed.
    Failed,
    /// Refused to the last.
    Stuck,
    /// Never started, because `behind` failed or is stuck.
    Skipped {
        /// The operation at the root of the trouble.
        behind: OpId,
    },
    /// Never started, because the run was halted or met its deadline, or because of a cycle.
    Unstarted,
}

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    ending: Ending,
    /// By node. A barrier has no fate.
    fates: Vec<Option<Fate>>,
    attempts: Vec<u32>,
}

impl Report {
    /// `cut_short` is the ending if any work is left.
    pub(super) fn new(cut_short: Ending, fates: Vec<Option<Fate>>, attempts: Vec<u32>) -> Self {
        let work_left = fates.iter().any(|fate| matches!(fate, Some(Fate::Stuck | Fate::Unstarted)));
        Self { ending: if work_left { cut_short } else { Ending::Finished }, fates, attempts }
    }

    /// Why the run stopped.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// Whether every operation is done.
    pub fn converged(&self) -> bool {
        self.fates().all(|(_, fate)| fate == Fate::Done)
    }

    /// Every operation, barriers left out, in the order of adding.
    pub fn fates(&self) -> impl Iterator<Item = (OpId, Fate)> + '_ {
        self.fates.iter().enumerate().filter_map(|(index, fate)| Some((OpId::at(index), (*fate)?)))
    }

    /// How many times `op` was started.
    pub fn attempts(&self, op: OpId) -> u32 {
        self.attempts.get(op.index()).copied().unwrap_or(0)
    }
}
