//! What `-target` and `-exclude` leave of a run.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::references::{Node, NodeId, References};
use crate::address::{InstanceAddr, ModuleAddr, Target, Targets};
use crate::plan::{PlanMode, Request};
use crate::state::State;

pub struct Selection {
    targets: Targets,
    excludes: Targets,
    /// The nodes to evaluate.
    nodes: FixedBitSet,
    /// The blocks that a named one takes along, with all their instances.
    swept: FixedBitSet,
    /// The same for a destroy: each block in one instance of its module, or under `None` in all of them.
    swept_objects: BTreeSet<(NodeId, Option<ModuleAddr>)>,
}

impl Selection {
    pub fn new(graph: &References, state: &State, request: &Request) -> Self {
        // `-invoke` looks at what the action refers to, and at nothing else.
        let invoked = request.invoke.clone().map(Target::Resource);
        let (targets, excludes) = (request.targets.iter().chain(&invoked).collect(), request.excludes.iter().collect());
        let (swept, swept_objects) = Default::default();
        let mut selection = Self { targets, excludes, nodes: graph.all().collect(), swept, swept_objects };
        if selection.is_everything() {
            return selection;
        }
        if request.mode == PlanMode::Destroy {
            selection.sweep_objects(graph, state);
            return selection;
        }
        let named: FixedBitSet = graph.all().filter(|&id| selection.names(graph.node(id))).collect();
        let targeting = !selection.targets.is_empty();
        // A targeted write needs what it depends on. An exclusion is the reverse.
        let edges = graph.all().flat_map(|id| graph.inputs(id).iter().map(move |&input| (id, input)));
        let mut edges: BTreeSet<_> =
            edges.map(|(id, input)| if targeting { (id, input) } else { (input, id) }).collect();
        if targeting && request.mode == PlanMode::Normal {
            edges.extend(graph.all().flat_map(|id| graph.actions(id).iter().map(move |&action| (id, action))));
        }
        selection.swept = sweep(&edges, &named);
        if targeting {
            selection.nodes = &selection.swept | &named;
            selection.add_outputs(graph);
            // Of a block that is named, only the named instances count, even if another target depends on it.
            selection.swept.difference_with(&named);
        } else {
            selection.nodes.difference_with(&selection.swept);
        }
        selection
    }

    /// A targeted delete takes along what depends on it, and an exclusion spares what it depends on. Neither
    /// crosses from one instance of a module to another.
    fn sweep_objects(&mut self, graph: &References, state: &State) {
        let targeting = !self.targets.is_empty();
        let mut edges: BTreeSet<(NodeId, NodeId)> = BTreeSet::new();
        let mut pending: Vec<(NodeId, Option<ModuleAddr>)> = Vec::new();
        for (address, instance) in state.instances() {
            let Some(id) = graph.block_id(address.resource.block()) else { continue };
            let stored =
                instance.current.iter().chain(instance.deposed.values()).flat_map(|object| &*object.dependencies);
            let used = stored.filter_map(|name| graph.named(name)).chain(graph.reached(id));
            edges.extend(used.map(|used| if targeting { (used, id) } else { (id, used) }));
            if covers(&self.targets, &address) || covers(&self.excludes, &address) {
                pending.push((id, Some(address.resource.module.clone())));
            }
        }
        pending.dedup();
        while let Some((from, scope)) = pending.pop() {
            for &(_, to) in edges.range((from, 0)..=(from, NodeId::MAX)) {
                let scope = scope.clone().filter(|_| graph.node(from).module() == graph.node(to).module());
                if self.swept_objects.insert((to, scope.clone())) {
                    pending.push((to, scope));
                }
            }
        }
    }

    fn names(&self, node: &Node) -> bool {
        node.block().is_some_and(|block| self.targets.touches(block) || self.excludes.touches(block))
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
        let is_swept_in = |scope: Option<ModuleAddr>| self.swept_objects.contains(&(id, scope));
        let swept = self.swept.contains(id) || is_swept_in(None) || is_swept_in(Some(address.resource.module.clone()));
        if self.targets.is_empty() {
            !swept && !covers(&self.excludes, address)
        } else {
            swept || covers(&self.targets, address)
        }
    }

    /// The same for any address, even one whose block is neither configured nor stored.
    pub fn includes_address(&self, graph: &References, address: &InstanceAddr) -> bool {
        self.includes(graph.block_id(address.resource.block()).unwrap_or(NodeId::MAX), address)
    }

    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }
}

/// A resource target whose modules have no keys names that resource in every instance of them.
fn covers(targets: &Targets, address: &InstanceAddr) -> bool {
    !targets.is_empty() && (targets.contains(address) || targets.has_whole(&address.resource.block()))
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
