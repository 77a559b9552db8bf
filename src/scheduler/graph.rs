//! The operations of a run and the order among them, as the caller describes it.

use super::links::Edges;
use super::places::Places;

/// How many nodes that were added one after another make a batch.
const BATCH_SIZE: u32 = 4096;

/// Names an operation or a barrier. Ids count up from zero in the order of adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u32);

impl OpId {
    /// The position of this node among all that were added, barriers included.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn batch(self) -> u32 {
        self.0 / BATCH_SIZE
    }

    pub(super) fn at(index: usize) -> Self {
        Self(u32::try_from(index).expect("a graph has fewer than 2^32 nodes"))
    }
}

/// Operations that share a rate limit, such as those of one provider configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub u32);

/// Operations that tend to take equally long, such as the creates of one resource type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Family(pub u32);

/// How firmly an edge holds, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    Hint,
    Yielding,
    Hard,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub first: OpId,
    pub then: OpId,
    pub hold: Hold,
}

/// Operations and the order among them. Its methods panic on an id that it did not give out.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// A barrier has no lane.
    pub(super) lanes: Vec<Option<Lane>>,
    pub(super) families: Vec<Option<Family>>,
    pub(super) edges: Vec<Edge>,
    pub(super) places: Places,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an operation.
    pub fn add(&mut self, lane: Lane) -> OpId {
        self.push(Some(lane))
    }

    /// Puts `op` in a family. Of operations that are otherwise equal, those whose family has been slower start first.
    pub fn set_family(&mut self, op: OpId, family: Family) {
        self.families[op.index()] = Some(family);
    }

    /// Adds a node that is never started and is done when all before it are, so N-to-M order costs N + M edges.
    pub fn barrier(&mut self) -> OpId {
        self.push(None)
    }

    /// `first` must succeed before `then` starts.
    pub fn order(&mut self, first: OpId, then: OpId) {
        self.link(first, then, Hold::Hard);
    }

    /// Like `order`, but unless the strategy is strict, the edge gives way once `first`, or an operation that
    /// `first` waits for, is refused as blocked.
    pub fn order_unless_blocked(&mut self, first: OpId, then: OpId) {
        self.link(first, then, Hold::Yielding);
    }

    /// The hybrid holds `then` back while `first` can still finish unaided. A hint never deadlocks or skips anything.
    pub fn hint(&mut self, first: OpId, then: OpId) {
        self.link(first, then, Hold::Hint);
    }

    /// Some cycle of the order, each node before the next, if there is one. Hints do not count.
    pub fn cycle(&self) -> Option<Vec<OpId>> {
        let order = self.edges.iter().filter(|edge| edge.hold > Hold::Hint);
        let mut tangled = vec![true; self.lanes.len()];
        for op in Edges::forward(self.lanes.len(), order.clone()).sorted() {
            tangled[op.index()] = false;
        }

        // What a sort leaves over always has something left over before it, so walking back must come round.
        let mut op = OpId::at(tangled.iter().position(|&tangled| tangled)?);
        let before = Edges::backward(self.lanes.len(), order);
        let mut walk = Vec::new();
        let mut met_at = vec![None; self.lanes.len()];
        loop {
            if let Some(start) = met_at[op.index()] {
                return Some(walk.drain(start..).rev().collect());
            }
            met_at[op.index()] = Some(walk.len());
            walk.push(op);
            op = before.of(op).iter().find(|link| tangled[link.to.index()])?.to;
        }
    }

    pub(crate) fn node_count(&self) -> usize {
        self.lanes.len()
    }

    /// Each edge but the hints.
    pub(crate) fn ordered_pairs(&self) -> impl Iterator<Item = (OpId, OpId)> {
        self.edges.iter().filter(|edge| edge.hold > Hold::Hint).map(|edge| (edge.first, edge.then))
    }

    /// By [`OpId::index`], whether a node comes after any of `starts`, by any edges.
    pub(crate) fn after(&self, starts: impl IntoIterator<Item = OpId>) -> Vec<bool> {
        let edges = Edges::forward(self.lanes.len(), self.edges.iter());
        let mut is_after = vec![false; self.lanes.len()];
        let mut pending: Vec<OpId> = starts.into_iter().collect();
        while let Some(op) = pending.pop() {
            for link in edges.of(op) {
                if !std::mem::replace(&mut is_after[link.to.index()], true) {
                    pending.push(link.to);
                }
            }
        }
        is_after
    }

    fn push(&mut self, lane: Option<Lane>) -> OpId {
        self.lanes.push(lane);
        self.families.push(None);
        OpId::at(self.lanes.len() - 1)
    }

    fn link(&mut self, first: OpId, then: OpId, hold: Hold) {
        assert!(first.max(then).index() < self.lanes.len(), "{first:?} and {then:?} must both be of this graph");
        self.edges.push(Edge { first, then, hold });
    }
}
