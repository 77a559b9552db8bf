//! Gives up on a kind of operation as a whole, when the cloud has throttled everything for the whole patience.
//!
//! A throttled lane starts one attempt a second, so a last try for each of a thousand would take far longer than the
//! patience itself, and keep the cloud above its limit meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use super::timings::Kind;
use super::{Lane, OpId};

/// With fewer throttles in a row, each operation can have its last try.
const STREAK: u32 = 10;

/// Everything here ends with the next progress.
#[derive(Debug, Default)]
pub struct Outage {
    streaks: BTreeMap<Lane, u32>,
    given_up: BTreeSet<Kind>,
    /// Ready, but in no queue.
    set_aside: Vec<OpId>,
}

impl Outage {
    /// True if that makes it give up on the kind.
    pub fn throttled(&mut self, kind: Kind, is_spent: bool) -> bool {
        let streak = self.streaks.entry(kind.0).or_default();
        *streak = streak.saturating_add(1);
        is_spent && *streak >= STREAK && self.given_up.insert(kind)
    }

    pub fn covers(&self, kind: Kind) -> bool {
        self.given_up.contains(&kind)
    }

    pub fn set_aside(&mut self, op: OpId) {
        self.set_aside.push(op);
    }

    /// Gives the operations that deserve their turn again.
    pub fn end(&mut self) -> Vec<OpId> {
        std::mem::take(self).set_aside
    }
}
