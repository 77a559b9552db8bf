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
    pub fn add_to(mut self, firm: Graph) -> (Graph, Vec<EarlyRead>) {
        let mut early_reads = Vec::new();
        if self.edges.is_empty() {
            return (firm, early_reads);
        }
        loop {
            let mut graph = firm.clone();
            for edge in &self.edges {
                if edge.yields {
                    graph.order_unless_blocked(edge.first, edge.then);
                } else {
                    graph.order(edge.first, edge.then);
                }
            }
            let Some(cycle) = graph.cycle() else { return (graph, early_reads) };

            // One edge goes at a time, since it may be on other cycles too.
            let dropped = self.edges.swap_remove(self.weakest_on(&cycle));
            if let Some((reversed, read)) = self.reversals.remove(&(dropped.first, dropped.then)) {
                self.edges.push(reversed);
                early_reads.push(read);
            }
        }
    }

    fn weakest_on(&self, cycle: &[OpId]) -> usize {
        let next: HashMap<OpId, OpId> = cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1)).collect();
        let on_cycle = self.edges.iter().enumerate().filter(|(_, edge)| next.get(&edge.first) == Some(&edge.then));
        on_cycle.min_by_key(|(_, edge)| edge.strength).expect("references alone make no cycle").0
    }
}
