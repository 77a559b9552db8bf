//! Work that an operation finds it needs only once it has been started, such as bringing up a connection.

use super::{Node, OpId, Scheduler, State};

impl Scheduler {
    /// Adds an operation in the lane of `op`. It is ready at once, and goes before all others.
    pub(crate) fn add_prerequisite(&mut self, op: OpId) -> OpId {
        let first = self.links.add_urgent(self.lane(op));
        self.nodes.push(Node::new(0));
        self.admit_if_free(first);
        first
    }

    /// Ends the running attempt at `op` as if it had never been made. The next comes when `first` has succeeded.
    pub(crate) fn put_behind(&mut self, op: OpId, first: OpId) {
        self.pool.end(self.now, op, self.kind(op), false).expect("only a running operation is put behind another");
        self.nodes[op.index()].attempts -= 1;
        self.transition(op, State::Waiting);
        self.nodes[op.index()].held_by += 1;
        self.behind.entry(first).or_default().push(op);
        match self.state(first) {
            State::Done { .. } => self.release_behind(first, true),
            State::Failed | State::Stuck => self.release_behind(first, false),
            _ => {}
        }
        self.spread_endings();
    }

    /// `first` is over: what was put behind it goes on, or is skipped.
    pub(super) fn release_behind(&mut self, first: OpId, succeeded: bool) {
        for op in self.behind.remove(&first).unwrap_or_default() {
            if succeeded {
                self.nodes[op.index()].held_by -= 1;
                self.admit_if_free(op);
            } else if self.state(op) == State::Waiting {
                self.transition(op, State::Skipped { behind: first });
            }
        }
    }
}
