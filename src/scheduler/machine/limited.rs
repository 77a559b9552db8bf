//! Holds a ready operation back while a limit that it falls under is full.

use super::{Graph, Hold, OpId, Scheduler, State};

impl Scheduler {
    pub(super) fn enqueue_within_limits(&mut self, op: OpId) {
        if self.places.take(op) {
            self.enqueue(op);
        }
    }

    /// Passes the place of `op` on, unless its change is half done.
    pub(super) fn leave_place(&mut self, op: OpId, is_done: bool) {
        let freed = self.places.leave(op, is_done);
        self.fill_places(freed);
    }

    pub(super) fn lend_place(&mut self, op: OpId) {
        let lent = self.places.lend(op);
        self.fill_places(lent);
    }

    /// Says that the running `op` has made its change, so that a failure from here on stops the rollout.
    pub(crate) fn keep_place(&mut self, op: OpId) {
        self.places.keep(op);
    }

    fn fill_places(&mut self, limits: Vec<usize>) {
        for limit in limits {
            while let Some(next) = self.places.next_for(limit) {
                if self.state(next) == State::Ready {
                    self.enqueue_within_limits(next);
                }
            }
        }
    }

    /// A change that has a place may be behind a hint from one that has none. Says whether this lets anything start.
    pub(super) fn drop_hints_of_held_back(&mut self) -> bool {
        let held_back = self.places.queued();
        if held_back.is_empty() {
            return false;
        }
        for op in held_back {
            self.give_way(op, Hold::Hint);
        }
        self.spread_endings();
        self.queues.next_start().is_some()
    }

    /// At the end of a run, what still has no place is skipped behind the change that did not finish.
    pub(super) fn skip_held_back(&mut self) {
        for (op, keeper) in self.places.take_queued() {
            if self.state(op) == State::Ready {
                let behind = if let State::Skipped { behind } = self.state(keeper) { behind } else { keeper };
                self.transition(op, State::Skipped { behind });
                self.held_back += 1;
            }
        }
        self.spread_endings();
    }

    /// How many operations were skipped for lack of a place.
    pub(crate) fn held_back(&self) -> usize {
        self.held_back
    }

    /// Lets a second run of the same graph begin with the places that this one has left taken.
    pub(crate) fn hand_places_to(&mut self, graph: &mut Graph) {
        graph.places = std::mem::take(&mut self.places);
    }
}
