//! Passes on what happens to a node: edges let go, followers become ready or are skipped, watchers wake.
//!
//! Invariant: an edge lets go at most once and never holds again, so a whole run spends linear time here.

use super::{Hold, OpId, Scheduler, State};

impl Scheduler {
    /// Lets a waiting node go if no edge holds it any more.
    pub(super) fn admit_if_free(&mut self, op: OpId) {
        let node = &self.nodes[op.index()];
        if node.state == State::Waiting && node.held_by == 0 {
            let is_barrier = self.links.lane(op).is_none();
            self.transition(op, if is_barrier { State::Done { progress: self.progress } } else { State::Ready });
        }
    }

    /// Lets go the edges out of `op` that are no firmer than `up_to`.
    pub(super) fn release(&mut self, op: OpId, up_to: Hold) {
        let released = self.nodes[op.index()].released;
        if released >= Some(up_to) {
            return;
        }
        self.nodes[op.index()].released = Some(up_to);
        for index in 0..self.links.after.of(op).len() {
            let link = self.links.after.of(op)[index];
            if released < Some(link.hold) && link.hold <= up_to {
                self.nodes[link.to.index()].held_by -= 1;
                self.admit_if_free(link.to);
            }
        }
    }

    /// `op` may not finish unaided, and so neither may what waits for it: releases the weak edges of them all.
    pub(super) fn give_way(&mut self, op: OpId, up_to: Hold) {
        let mut troubled = vec![op];
        while let Some(op) = troubled.pop() {
            if self.nodes[op.index()].passed_on < Some(up_to) {
                self.nodes[op.index()].passed_on = Some(up_to);
                self.release(op, up_to);
                troubled.extend(self.still_held_by(op));
            }
        }
    }

    /// Tells followers and watchers of each node that is over, and of each that this ends in turn.
    pub(super) fn spread_endings(&mut self) {
        while let Some(op) = self.over.pop() {
            let state = self.state(op);
            let succeeded = matches!(state, State::Done { .. });
            self.release(op, if succeeded { Hold::Hard } else { Hold::Hint });
            if !succeeded {
                let behind = if let State::Skipped { behind } = state { behind } else { op };
                for follower in self.still_held_by(op).collect::<Vec<_>>() {
                    if self.state(follower) == State::Waiting {
                        self.transition(follower, State::Skipped { behind });
                    }
                }
            }
            self.release_behind(op, succeeded);
            for (watcher, news) in self.watches.ended(op, succeeded, self.progress) {
                self.wake(watcher, news);
            }
        }
    }

    fn still_held_by(&self, op: OpId) -> impl Iterator<Item = OpId> + '_ {
        let released = self.nodes[op.index()].released;
        self.links.after.of(op).iter().filter(move |link| Some(link.hold) > released).map(|link| link.to)
    }
}
