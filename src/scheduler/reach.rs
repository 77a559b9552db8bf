//! Answers whether one node is ordered after another, at a cost that stays linear over a whole run.
//!
//! Invariant: a yes is always right. A search that has used up its steps says no, which at worst makes an operation
//! watch a suspect that cannot finish.

use std::collections::{HashSet, VecDeque};

use super::graph::{Hold, OpId};
use super::links::{Edges, Link, Links};

/// Steps that every search may take: enough to cross the few barriers between an object and one that refers to it.
const OWN_STEPS: usize = 256;
/// Further steps, shared by all the searches of a run, for each node and edge.
const SHARED_STEPS_PER_ITEM: usize = 64;

#[derive(Debug)]
pub struct Reach {
    shared_steps: usize,
}

impl Reach {
    pub fn new(links: &Links) -> Self {
        Self { shared_steps: links.size().saturating_mul(SHARED_STEPS_PER_ITEM) }
    }

    /// Whether `then` waits for the operation `first`, by edges for which `holds(source, hold)`.
    ///
    /// It searches from both ends in turn, so that a wide barrier between them is met and never fanned out.
    pub fn is_after(&mut self, links: &Links, first: OpId, then: OpId, holds: impl Fn(OpId, Hold) -> bool) -> bool {
        let heights = links.height(then)..=links.height(first);
        if links.height(then) >= links.height(first) {
            return false;
        }
        let mut down = Search::new(&links.after, first);
        let mut up = Search::new(&links.before, then);
        for step in 0..OWN_STEPS.saturating_add(self.shared_steps) {
            self.shared_steps -= usize::from(step >= OWN_STEPS);
            // Down goes first: only it can see the edge of an operation that was added during the run.
            let downwards = step % 2 == 0;
            let (this, other) = if downwards { (&mut down, &up) } else { (&mut up, &down) };
            let Some((from, link)) = this.next_link() else { break };
            let source = if downwards { from } else { link.to };
            if holds(source, link.hold) && heights.contains(&links.height(link.to)) {
                if other.seen.contains(&link.to) {
                    return true;
                }
                this.visit(link.to);
            }
        }
        false
    }
}

/// A breadth-first walk that moves one link at a time.
struct Search<'a> {
    edges: &'a Edges,
    seen: HashSet<OpId>,
    open: VecDeque<(OpId, std::slice::Iter<'a, Link>)>,
}

impl<'a> Search<'a> {
    fn new(edges: &'a Edges, start: OpId) -> Self {
        let mut search = Self { edges, seen: HashSet::new(), open: VecDeque::new() };
        search.visit(start);
        search
    }

    fn visit(&mut self, op: OpId) {
        if self.seen.insert(op) {
            self.open.push_back((op, self.edges.of(op).iter()));
        }
    }

    fn next_link(&mut self) -> Option<(OpId, Link)> {
        loop {
            let (from, links) = self.open.front_mut()?;
            if let Some(&link) = links.next() {
                return Some((*from, link));
            }
            self.open.pop_front();
        }
    }
}
