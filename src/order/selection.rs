//! What `-target` and `-exclude` leave of a run.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::references::{Node, NodeId, References};
use crate::address::{InstanceAddr, InstanceKey, Target};
use crate::plan::{PlanMode, Request};
use crate::state::State;

pub struct Selection {
    targets: Vec<Target>,
    excludes: Vec<Target>,
    /// The nodes to evaluate.
    nodes: FixedBitSet,
    /// The blocks that a named one takes along, with all their instances.
    swept: FixedBitSet,
}

impl Selection {
    pub fn new(graph: &References, state: &State, request: &Request) -> Self {
        let (targets, excludes) = (request.targets.clone(), request.excludes.clone());
        let mut selection = Self { targets, excludes, nodes: graph.all().collect(), swept: FixedBitSet::new() };
        if selection.targets.is_empty() && selection.excludes.is_empty() {
            return selection;
        }
        let named: FixedBitSet = graph.all().filter(|&id| selection.names(graph.node(id))).collect();
        let destroying = request.mode == PlanMode::Destroy;
        let targeting = !selection.targets.is_empty();
        // A targeted write needs what it depends on, and a targeted delete what depends on it. An exclusion is the reverse.
        let mut edges = dependency_edges(graph, state, destroying);
        if targeting == destroying {
            edges = edges.into_iter().map(|(from, to)| (to, from)).collect();
        }
        selection.swept = sweep(&edges, &named);
        if destroying {
            return selection;
        }
        if targeting {
            selection.nodes = &selection.swept | &named;
            selection.add_outputs(graph);
        } else {
            selection.nodes.difference_with(&selection.swept);
        }
        selection
    }

    fn names(&self, node: &Node) -> bool {
        node.block().is_some_and(|block| self.targets.iter().chain(&self.excludes).any(|target| target.touches(block)))
    }

    /// Adds each output that depends on some targeted resource and on no other.
    fn add_outputs(&mut self, graph: &References) {
        self.nodes.grow(graph.all().len());
        for id in graph.all().rev() {
            let follows = matches!(graph.node(id), Node::Output(..))
                && graph.reached(id).next().is_some()
                && graph.reached(id).all(|block| self.nodes.contains(block));
            if follows || self.nodes.contains(id) {
                self.nodes.insert(id);
                self.nodes.extend(graph.inputs(id).iter().copied());
            }
        }
    }

    pub fn evaluates(&self, id: NodeId) -> bool {
        self.nodes.contains(id)
    }

    /// Whether the run may act on an instance of the block `id`.
    pub fn includes(&self, id: NodeId, address: &InstanceAddr) -> bool {
        let swept = self.swept.contains(id);
        if self.targets.is_empty() {
            !swept && !self.excludes.iter().any(|target| covers(target, address))
        } else {
            swept || self.targets.iter().any(|target| covers(target, address))
        }
    }

    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }
}

/// A resource target whose modules have no keys names that resource in every instance of them.
fn covers(target: &Target, address: &InstanceAddr) -> bool {
    let keyless = |named: &InstanceAddr| {
        named.key == InstanceKey::None && named.resource.module.0.iter().all(|(_, key)| *key == InstanceKey::None)
    };
    target.contains(address)
        || matches!(target, Target::Resource(named) if keyless(named) && target.touches(&address.resource.block()))
}

/// Pairs of a node and one that it needs.
fn dependency_edges(graph: &References, state: &State, with_stored: bool) -> BTreeSet<(NodeId, NodeId)> {
    let mut edges: BTreeSet<_> =
        graph.all().flat_map(|id| graph.inputs(id).iter().map(move |&input| (id, input))).collect();
    for (address, instance) in state.instances().filter(|_| with_stored) {
        let Some(id) = graph.block_id(address.resource.block()) else { continue };
        let stored = instance.current.iter().chain(instance.deposed.values()).flat_map(|object| &*object.dependencies);
        edges.extend(stored.filter_map(|name| Some((id, graph.named(name)?))));
    }
    edges
}

/// All that one or more edges lead to from `start`.
fn sweep(edges: &BTreeSet<(NodeId, NodeId)>, start: &FixedBitSet) -> FixedBitSet {
    let mut swept = FixedBitSet::new();
    let mut pending: Vec<NodeId> = start.ones().collect();
    while let Some(from) = pending.pop() {
        for &(_, to) in edges.range((from, 0)..=(from, NodeId::MAX)) {
            if !swept.contains(to) {
                swept.grow_and_insert(to);
                pending.push(to);
            }
        }
    }
    swept
}
