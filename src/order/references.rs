//! The graph of references among the parts of a configuration, before any instance is known.
//!
//! Invariant: it has no cycle, and each node's id is greater than those of its inputs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::inputs::{Input, Inputs, referent};
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr, Mode, ModulePath, ProviderConfigAddr};
use crate::config::{Config, Module, Subject};
use crate::diagnostic::{Diagnostic, Result};
use crate::value::Path;

pub type NodeId = usize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    /// The instances of a module, and what its call depends on.
    Call(ModulePath),
    /// Everything in a module.
    Module(ModulePath),
    /// A variable as it was given.
    Argument(ModulePath, Str),
    /// A variable that has passed its validations.
    Variable(ModulePath, Str),
    Local(ModulePath, Str),
    Output(ModulePath, Str),
    Check(ModulePath, Str),
    Provider(ProviderConfigAddr),
    /// A block of the configuration, or one that is left only in the state.
    Resource(BlockAddr),
}

/// What the configuration says of the order of one block after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ordered,
    /// It has the opposite order, so this one would make a cycle.
    Reversed,
    Unordered,
    /// No dependency could say it: the two are of one block, or in different instances of one module, or one is gone.
    Inexpressible,
}

struct Entry {
    node: Node,
    /// Sorted, each once.
    inputs: Vec<NodeId>,
    reads: Vec<(NodeId, Path)>,
    /// The actions that a resource triggers, and what its triggers refer to. These may refer to it, and so are no inputs.
    actions: Vec<NodeId>,
    /// The configured resources that this reaches, by their place in `References::blocks`.
    reaches: FixedBitSet,
    dependencies: OnceCell<Arc<[Str]>>,
    create_before_destroy: bool,
}

pub struct References {
    entries: Vec<Entry>,
    ids: HashMap<Node, NodeId>,
    /// Resources, sorted by their addresses as text, which is the order that the state wants.
    blocks: Vec<(Str, NodeId)>,
    /// The place of each among those.
    places: HashMap<NodeId, usize>,
}

impl References {
    /// `stored` are the blocks that the state has objects of.
    pub fn new(config: &Config, stored: impl IntoIterator<Item = BlockAddr>) -> Result<Self> {
        let mut nodes: BTreeSet<Node> = config.modules.values().flat_map(nodes_of).collect();
        nodes.extend(stored.into_iter().map(Node::Resource));
        let mut finder = Inputs::new(config);
        let mut inputs = nodes.iter().map(|node| (node, finder.of(node))).collect();
        drop_circular_actions(&mut inputs);
        let sorted = sort(&inputs)?;

        let ids: HashMap<Node, NodeId> = sorted.iter().enumerate().map(|(id, &node)| (node.clone(), id)).collect();
        let named = |(id, node): (NodeId, &&Node)| node.block().map(|block| (Str::from(block.to_string()), id));
        // An action only passes on what it refers to. The state must not list it as a dependency.
        let is_resource = |(_, node): &(NodeId, &&Node)| node.block().is_some_and(|it| it.name.mode != Mode::Action);
        let mut blocks: Vec<_> = sorted.iter().enumerate().filter(is_resource).filter_map(named).collect();
        blocks.sort();
        let places = blocks.iter().enumerate().map(|(at, (_, id))| (*id, at)).collect();
        let mut graph = Self { entries: Vec::with_capacity(sorted.len()), ids, blocks, places };
        for node in sorted {
            graph.push(config, node, &inputs[node]);
        }
        graph.spread_create_before_destroy();
        Ok(graph)
    }

    fn push(&mut self, config: &Config, node: &Node, inputs: &[Input]) {
        let known = || inputs.iter().filter_map(|input| Some((self.id(&input.node)?, input)));
        let reads = known().filter_map(|(id, input)| Some((id, input.read.clone()?))).collect();
        let inputs: Vec<NodeId> = known().map(|(id, _)| id).collect::<BTreeSet<_>>().into_iter().collect();
        let mut reaches = FixedBitSet::new();
        for input in &inputs {
            reaches.union_with(&self.entries[*input].reaches);
            if let Some(&place) = self.places.get(input) {
                reaches.grow_and_insert(place);
            }
        }
        let resource = node.block().and_then(|block| config.resource(block));
        let create_before_destroy = resource.is_some_and(|resource| resource.create_before_destroy);
        let mut actions = Vec::new();
        for trigger in resource.into_iter().flat_map(|it| &it.action_triggers) {
            actions.extend(trigger.actions.iter().filter_map(|it| self.block_id(node.module().block(&it.name))));
            let keys = trigger.actions.iter().filter_map(|action| action.key.as_ref());
            for reference in keys.chain(trigger.condition.as_deref()).flat_map(|expr| expr.references()) {
                actions.extend(self.referent(config, &config.modules[node.module()], &reference.subject));
            }
        }
        let (node, dependencies) = (node.clone(), OnceCell::new());
        self.entries.push(Entry { node, inputs, reads, actions, reaches, dependencies, create_before_destroy });
    }

    fn spread_create_before_destroy(&mut self) {
        for id in self.all().rev() {
            if self.entries[id].create_before_destroy {
                for input in self.entries[id].inputs.clone() {
                    self.entries[input].create_before_destroy = true;
                }
            }
        }
    }

    /// Every node, inputs first.
    pub fn all(&self) -> std::ops::Range<NodeId> {
        0..self.entries.len()
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.entries[id].node
    }

    pub fn id(&self, node: &Node) -> Option<NodeId> {
        self.ids.get(node).copied()
    }

    pub fn block_id(&self, block: BlockAddr) -> Option<NodeId> {
        self.id(&Node::Resource(block))
    }

    /// The resource that an entry in a state's `dependencies` names.
    pub fn named(&self, dependency: &str) -> Option<NodeId> {
        let place = self.blocks.binary_search_by_key(&dependency, |(name, _)| name).ok()?;
        Some(self.blocks[place].1)
    }

    pub fn referent(&self, config: &Config, module: &Module, subject: &Subject) -> Option<NodeId> {
        self.id(&referent(config, module, subject)?)
    }

    pub fn inputs(&self, id: NodeId) -> &[NodeId] {
        &self.entries[id].inputs
    }

    pub fn actions(&self, id: NodeId) -> &[NodeId] {
        &self.entries[id].actions
    }

    /// The inputs that expressions read, each with the part that is read.
    pub fn reads(&self, id: NodeId) -> &[(NodeId, Path)] {
        &self.entries[id].reads
    }

    /// The resources that a node reaches, at any distance.
    pub fn reached(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.entries[id].reaches.ones().map(|place| self.blocks[place].1)
    }

    pub fn standing(&self, dependent: &BlockAddr, dependency: &BlockAddr) -> Standing {
        let place = |block: &BlockAddr| {
            let name = block.to_string();
            self.blocks.binary_search_by_key(&name.as_str(), |(name, _)| name).ok()
        };
        let reaches = |from: usize, to: usize| self.entries[self.blocks[from].1].reaches.contains(to);
        match (place(dependent), place(dependency)) {
            (Some(from), Some(to)) if reaches(from, to) => Standing::Ordered,
            (Some(from), Some(to)) if reaches(to, from) => Standing::Reversed,
            (Some(from), Some(to)) if from != to => Standing::Unordered,
            _ => Standing::Inexpressible,
        }
    }

    pub fn standing_of_instances(&self, dependent: &InstanceAddr, dependency: &InstanceAddr) -> Standing {
        let (dependent, dependency) = (&dependent.resource, &dependency.resource);
        let mut shared_calls = dependent.module.0.iter().zip(&*dependency.module.0).take_while(|(a, b)| a.0 == b.0);
        if shared_calls.any(|(a, b)| a.1 != b.1) {
            return Standing::Inexpressible;
        }
        self.standing(&dependent.block(), &dependency.block())
    }

    /// Whether `block` is among the resources that a node reaches.
    pub fn reaches(&self, id: NodeId, block: NodeId) -> bool {
        self.places.get(&block).is_some_and(|&place| self.entries[id].reaches.contains(place))
    }

    /// The resources that a node reaches, as the state's `dependencies` lists them.
    pub fn dependencies(&self, id: NodeId) -> &Arc<[Str]> {
        let entry = &self.entries[id];
        entry.dependencies.get_or_init(|| entry.reaches.ones().map(|place| self.blocks[place].0.clone()).collect())
    }

    /// Whether the block, or any that depends on it, asks for `create_before_destroy`.
    pub fn creates_before_destroy(&self, id: NodeId) -> bool {
        self.entries[id].create_before_destroy
    }

    /// The resources of a module and of the modules in it, those that are left only in the state included.
    pub fn within<'g>(&'g self, module: &ModulePath) -> impl Iterator<Item = NodeId> + 'g {
        let prefix = format!("{module}.");
        let first = self.blocks.partition_point(|(name, _)| **name < *prefix);
        self.blocks[first..].iter().take_while(move |(name, _)| name.starts_with(&prefix)).map(|(_, id)| *id)
    }

    pub fn mode(&self, id: NodeId) -> Option<Mode> {
        self.node(id).block().map(|block| block.name.mode)
    }
}

impl Node {
    pub fn module(&self) -> &ModulePath {
        match self {
            Self::Call(path) | Self::Module(path) => path,
            Self::Argument(path, _) | Self::Variable(path, _) | Self::Local(path, _) => path,
            Self::Output(path, _) | Self::Check(path, _) => path,
            Self::Provider(address) => &address.module,
            Self::Resource(block) => &block.module,
        }
    }

    pub fn block(&self) -> Option<&BlockAddr> {
        match self {
            Self::Resource(block) => Some(block),
            _ => None,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match self {
            Self::Call(path) | Self::Module(path) => return path.fmt(f),
            Self::Provider(address) => return address.fmt(f),
            Self::Resource(block) => return block.fmt(f),
            Self::Argument(_, name) | Self::Variable(_, name) => ("var", name),
            Self::Local(_, name) => ("local", name),
            Self::Output(_, name) => ("output", name),
            Self::Check(_, name) => ("check", name),
        };
        let module = self.module();
        write!(f, "{module}{}{kind}.{name}", if module.is_root() { "" } else { "." })
    }
}

fn nodes_of(module: &Module) -> Vec<Node> {
    let path = &module.path;
    let mut nodes = vec![Node::Call(path.clone()), Node::Module(path.clone())];
    for name in module.variables.keys() {
        nodes.extend([Node::Argument(path.clone(), name.clone()), Node::Variable(path.clone(), name.clone())]);
    }
    nodes.extend(module.locals.keys().map(|name| Node::Local(path.clone(), name.clone())));
    nodes.extend(module.outputs.keys().map(|name| Node::Output(path.clone(), name.clone())));
    nodes.extend(module.checks.keys().map(|name| Node::Check(path.clone(), name.clone())));
    nodes.extend(module.providers.keys().cloned().map(Node::Provider));
    nodes.extend(module.resources.keys().map(|name| Node::Resource(path.block(name))));
    nodes
}

/// An action cannot run before a resource that it refers to. That is an error only in a plan that triggers it.
fn drop_circular_actions(inputs: &mut BTreeMap<&Node, Vec<Input>>) {
    let is_action = |node: &Node| node.block().is_some_and(|block| block.name.mode == Mode::Action);
    let mut triggers = Vec::new();
    for (&node, edges) in inputs.iter().filter(|(node, _)| node.block().is_some()) {
        triggers.extend(edges.iter().filter(|edge| is_action(&edge.node)).map(|edge| (node, edge.node.clone())));
    }
    for (resource, action) in triggers {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![&action]);
        while let Some(node) = pending.pop() {
            let edges = inputs.get(node).into_iter().flatten();
            pending.extend(edges.map(|edge| &edge.node).filter(|&next| seen.insert(next)));
        }
        if seen.contains(resource) {
            inputs.entry(resource).or_default().retain(|edge| edge.node != action);
        }
    }
}

/// Inputs first, by a search that keeps its own stack so that a long chain overflows nothing.
fn sort<'n>(inputs: &BTreeMap<&'n Node, Vec<Input>>) -> Result<Vec<&'n Node>> {
    let mut sorted = Vec::with_capacity(inputs.len());
    let mut finished: HashMap<&Node, bool> = HashMap::new();
    let mut cycles = Vec::new();
    for (&start, edges) in inputs {
        if finished.contains_key(start) {
            continue;
        }
        finished.insert(start, false);
        let mut trail = vec![(start, edges.as_slice(), 0)];
        while let Some((node, edges, taken)) = trail.last_mut() {
            let Some(edge) = edges.get(*taken) else {
                finished.insert(*node, true);
                sorted.push(*node);
                trail.pop();
                continue;
            };
            *taken += 1;
            let Some((&next, edges)) = inputs.get_key_value(&edge.node) else { continue };
            match finished.get(next) {
                None => {
                    finished.insert(next, false);
                    trail.push((next, edges, 0));
                }
                Some(false) if cycles.len() < MOST_CYCLES_SHOWN => {
                    let on_cycle = trail.iter().skip_while(|(node, ..)| *node != next);
                    cycles.push(cycle(on_cycle.map(|(node, edges, taken)| (*node, &edges[taken - 1])).collect()));
                }
                Some(_) => {}
            }
        }
    }
    if cycles.is_empty() { Ok(sorted) } else { Err(cycles.into_iter().collect()) }
}

/// One wrong reference can close a great many cycles.
const MOST_CYCLES_SHOWN: usize = 3;

fn cycle(steps: Vec<(&Node, &Input)>) -> Diagnostic {
    let steps: Vec<_> = steps
        .into_iter()
        .filter(|(node, input)| node.to_string() != input.node.to_string() || input.span.is_some())
        .collect();
    let mut path: Vec<String> = steps.iter().map(|(node, _)| node.to_string()).collect();
    path.extend(path.first().cloned());
    let line = |(node, input): &(&Node, &Input)| match &input.span {
        Some(span) => format!("\n  {node} refers to {} at {span}", input.node),
        None => format!("\n  {node} needs {}", input.node),
    };
    let lines: String = steps.iter().map(line).collect();
    let detail = format!("Each of these needs the next, so none can come first:{lines}");
    let span = steps.iter().find_map(|(_, input)| input.span.clone());
    Diagnostic { span, ..Diagnostic::error(format!("Cycle: {}", path.join(" -> ")), detail) }
}
