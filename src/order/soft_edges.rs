//! Edges that may contradict each other or the references, and which of them gives way on a cycle.

use std::collections::HashMap;

use super::references::NodeId;
use crate::scheduler::{Graph, OpId};

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Between an action and the delete of the replacement that triggers it.
    AroundReplacement,
    ReadAfterLateDelete,
    /// Between deletes, from a reference that the old objects did not have.
    NewDependency,
    BetweenDeleteAndWrite,
    Release,
    Relation,
    StoredDependency,
}

pub struct Edge {
    pub first: OpId,
    pub then: OpId,
    pub strength: Strength,
    /// It gives way during the apply if `first` is refused as blocked.
    pub yields: bool,
}

/// A postponed read, by its position in the plan, and the block whose delete it cannot wait for.
pub type EarlyRead = (usize, NodeId);

#[derive(Default)]
pub struct SoftEdges {
    edges: Vec<Edge>,
    /// For each edge that puts a read after a late delete: the edge to add if it has to go.
    reversals: HashMap<(OpId, OpId), (Edge, EarlyRead)>,
}

impl SoftEdges {
    pub fn add(&mut self, edge: Option<Edge>) {
        self.edges.extend(edge);
    }

    /// Adds `wanted`, and `otherwise` in its place if it turns out to lie on a cycle.
    pub fn add_reversible(&mut self, wanted: Edge, otherwise: Edge, read: EarlyRead) {
        self.reversals.insert((wanted.first, wanted.then), (otherwise, read));
        self.edges.push(wanted);
    }

    /// `firm`, which has no cycle, with as many of these edges as fit, and the reads that had to go first.
    pub fn add_to(mut self, mut firm: Graph) -> (Graph, Vec<EarlyRead>) {
        let mut early_reads = Vec::new();
        // A reversed edge may close a cycle of its own, so the search is repeated until it adds none.
        let mut has_new_edges = !self.edges.is_empty();
        while has_new_edges {
            let mut dropped = weakest_on_cycles(&firm, &self.edges).into_iter();
            let gone: Vec<Edge> = self.edges.extract_if(.., |_| dropped.next() == Some(true)).collect();
            has_new_edges = false;
            for (reversed, read) in gone.iter().filter_map(|edge| self.reversals.remove(&(edge.first, edge.then))) {
                self.edges.push(reversed);
                early_reads.push(read);
                has_new_edges = true;
            }
        }
        for edge in &self.edges {
            if edge.yields {
                firm.order_unless_blocked(edge.first, edge.then);
            } else {
                firm.order(edge.first, edge.then);
            }
        }
        (firm, early_reads)
    }
}

#[derive(Clone, Copy)]
enum Mark {
    Unseen,
    /// At this place on the search's path.
    OnPath(usize),
    /// No cycle can be reached from it.
    Clear,
}

/// For each of `soft`, whether it has to go. One depth-first search finds every cycle: after dropping the weakest
/// edge of one, it backs up only as far as that edge, and what it has cleared stays clear.
fn weakest_on_cycles(firm: &Graph, soft: &[Edge]) -> Vec<bool> {
    // For each node, the edges out of it that are still to be followed: where each leads, and its place in `soft`.
    let mut untried: Vec<Vec<(usize, Option<usize>)>> = vec![Vec::new(); firm.node_count()];
    for (at, edge) in soft.iter().enumerate() {
        untried[edge.first.index()].push((edge.then.index(), Some(at)));
    }
    for (first, then) in firm.ordered_pairs() {
        untried[first.index()].push((then.index(), None));
    }

    let mut dropped = vec![false; soft.len()];
    let mut marks = vec![Mark::Unseen; untried.len()];
    let mut path = Vec::new();
    for root in 0..untried.len() {
        marks[root] = Mark::OnPath(0);
        path.push(root);
        while let Some(&node) = path.last() {
            match untried[node].last().map(|&(next, _)| (next, marks[next])) {
                None => {
                    marks[node] = Mark::Clear;
                    path.pop();
                }
                Some((_, Mark::Clear)) => _ = untried[node].pop(),
                Some((next, Mark::Unseen)) => {
                    marks[next] = Mark::OnPath(path.len());
                    path.push(next);
                }
                Some((_, Mark::OnPath(start))) => {
                    let on_cycle =
                        (start..path.len()).filter_map(|place| Some((place, untried[path[place]].last()?.1?)));
                    let weakest = on_cycle.min_by_key(|&(_, edge)| (soft[edge].strength, edge));
                    let (place, edge) = weakest.expect("references alone make no cycle");
                    dropped[edge] = true;
                    untried[path[place]].pop();
                    path.drain(place + 1..).for_each(|node| marks[node] = Mark::Unseen);
                }
            }
        }
    }
    dropped
}
