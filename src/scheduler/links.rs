//! The graph in the form that a run walks: each node's edges side by side, and the longest path behind it.
//!
//! Invariant: no hint lies on a cycle. Every walk here is linear and keeps its own stack.

use super::Strategy;
use super::graph::{Edge, Family, Graph, Hold, Lane, OpId};
use super::timings::Kind;

/// Urgent operations do other work than the rest of their lane, so their times say nothing of it.
const URGENT: Family = Family(u32::MAX);

/// An edge as seen from one of its ends.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub to: OpId,
    pub hold: Hold,
}

/// Every node's links in one direction.
#[derive(Debug)]
pub struct Edges {
    /// Node `n` has `links[starts[n]..starts[n + 1]]`.
    starts: Vec<usize>,
    links: Vec<Link>,
}

impl Edges {
    pub fn forward<'a>(nodes: usize, edges: impl Iterator<Item = &'a Edge> + Clone) -> Self {
        Self::group(nodes, edges.map(|edge| (edge.first, Link { to: edge.then, hold: edge.hold })))
    }

    pub fn backward<'a>(nodes: usize, edges: impl Iterator<Item = &'a Edge> + Clone) -> Self {
        Self::group(nodes, edges.map(|edge| (edge.then, Link { to: edge.first, hold: edge.hold })))
    }

    fn group(nodes: usize, edges: impl Iterator<Item = (OpId, Link)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 1];
        for (from, _) in edges.clone() {
            starts[from.index() + 1] += 1;
        }
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut free = starts.clone();
        let mut links = vec![Link { to: OpId::at(0), hold: Hold::Hint }; starts[nodes]];
        for (from, link) in edges {
            links[free[from.index()]] = link;
            free[from.index()] += 1;
        }
        Self { starts, links }
    }

    pub fn of(&self, op: OpId) -> &[Link] {
        &self.links[self.starts[op.index()]..self.starts[op.index() + 1]]
    }

    fn nodes(&self) -> impl Iterator<Item = OpId> + use<> {
        (0..self.len()).map(OpId::at)
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn push_node(&mut self, link: Option<Link>) {
        self.links.extend(link);
        self.starts.push(self.links.len());
    }

    /// The nodes, each before those that it links to. Nodes on or behind a cycle are left out.
    pub fn sorted(&self) -> Vec<OpId> {
        let mut unsorted_before = vec![0_usize; self.len()];
        for link in &self.links {
            unsorted_before[link.to.index()] += 1;
        }
        let mut sorted: Vec<OpId> = self.nodes().filter(|op| unsorted_before[op.index()] == 0).collect();
        let mut next = 0;
        while let Some(&op) = sorted.get(next) {
            next += 1;
            for link in self.of(op) {
                unsorted_before[link.to.index()] -= 1;
                if unsorted_before[link.to.index()] == 0 {
                    sorted.push(link.to);
                }
            }
        }
        sorted
    }

    /// The nodes in the order that a depth-first walk leaves them.
    fn postorder(&self) -> Vec<OpId> {
        let mut left = Vec::with_capacity(self.len());
        let mut seen = vec![false; self.len()];
        let mut path = Vec::new();
        for root in self.nodes() {
            if !std::mem::replace(&mut seen[root.index()], true) {
                path.push((root, self.of(root).iter()));
            }
            while let Some((op, links)) = path.last_mut() {
                if let Some(link) = links.find(|link| !seen[link.to.index()]) {
                    seen[link.to.index()] = true;
                    path.push((link.to, self.of(link.to).iter()));
                } else {
                    left.push(*op);
                    path.pop();
                }
            }
        }
        left
    }
}

#[derive(Debug)]
pub struct Links {
    pub after: Edges,
    /// Lacks the edges of operations added during the run.
    pub before: Edges,
    pub has_hints: bool,
    lanes: Vec<Option<Lane>>,
    families: Vec<Option<Family>>,
    heights: Vec<u32>,
}

impl Links {
    pub fn new(graph: Graph, strategy: Strategy) -> Self {
        let Graph { lanes, families, mut edges, .. } = graph;
        if strategy != Strategy::Hybrid {
            edges.retain(|edge| edge.hold > Hold::Hint);
        }
        let has_hints = edges.iter().any(|edge| edge.hold == Hold::Hint);
        if has_hints {
            let knots = knots(lanes.len(), &edges);
            edges.retain(|edge| edge.hold > Hold::Hint || knots[edge.first.index()] != knots[edge.then.index()]);
        }

        let after = Edges::forward(lanes.len(), edges.iter());
        let mut heights = vec![0; lanes.len()];
        for op in after.sorted().into_iter().rev() {
            let behind = after.of(op).iter().map(|link| heights[link.to.index()]).max().unwrap_or(0);
            heights[op.index()] = behind + u32::from(lanes[op.index()].is_some());
        }
        Self { after, before: Edges::backward(lanes.len(), edges.iter()), has_hints, lanes, families, heights }
    }

    pub fn nodes(&self) -> impl Iterator<Item = OpId> + use<> {
        self.after.nodes()
    }

    /// Nodes and edges together.
    pub fn size(&self) -> usize {
        self.lanes.len() + self.after.links.len()
    }

    /// `None` for a barrier.
    pub fn lane(&self, op: OpId) -> Option<Lane> {
        self.lanes[op.index()]
    }

    pub fn family(&self, op: OpId) -> Option<Family> {
        self.families[op.index()]
    }

    /// The number of operations on the longest path that starts at `op`.
    pub fn height(&self, op: OpId) -> u32 {
        self.heights[op.index()]
    }

    pub fn add_before(&mut self, kind: Kind, then: OpId) -> OpId {
        self.add(kind, self.height(then) + 1, Some(Link { to: then, hold: Hold::Hard }))
    }

    /// Adds an operation without edges that starts before any other.
    pub fn add_urgent(&mut self, lane: Lane) -> OpId {
        self.add((lane, Some(URGENT)), u32::MAX, None)
    }

    fn add(&mut self, (lane, family): Kind, height: u32, after: Option<Link>) -> OpId {
        let op = OpId::at(self.lanes.len());
        self.heights.push(height);
        self.lanes.push(Some(lane));
        self.families.push(family);
        self.after.push_node(after);
        self.before.push_node(None);
        op
    }
}

/// Labels the strongly connected components (Kosaraju): an edge lies on a cycle if its ends have the same label.
fn knots(nodes: usize, edges: &[Edge]) -> Vec<Option<OpId>> {
    let before = Edges::backward(nodes, edges.iter());
    let mut labels = vec![None; nodes];
    let mut stack = Vec::new();
    for root in Edges::forward(nodes, edges.iter()).postorder().into_iter().rev() {
        stack.push(root);
        while let Some(op) = stack.pop() {
            if labels[op.index()].is_none() {
                labels[op.index()] = Some(root);
                stack.extend(before.of(op).iter().map(|link| link.to));
            }
        }
    }
    labels
}
