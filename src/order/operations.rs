//! A plan as a graph of operations.
//!
//! Among related objects, plain deletes go first (dependents first), then writes (dependencies first), then
//! `create_before_destroy` deletes (dependents first). Where stored and configured dependencies disagree, the
//! weakest edge of each cycle gives way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::groups::{OpGroup, OpKind};
use super::references::{Node, NodeId, References};
use crate::Str;
use crate::address::{Mode, ModuleAddr, ProviderInstanceAddr};
use crate::config::Config;
use crate::plan::{Action, Change, ChangeHalf, Inferred, Plan, PlanMode};
use crate::scheduler::{Family, Graph, Lane, OpId};

/// The numbers are positions in the plan's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    /// A create, an update or a postponed read.
    Write(usize),
    Delete(usize),
    /// Checks the conditions of an object that does not change.
    Verify(usize),
    /// Opens an ephemeral resource, checks conditions, or settles a root output.
    Evaluate(NodeId),
}

impl From<ChangeHalf> for Op {
    fn from(step: ChangeHalf) -> Self {
        match step {
            ChangeHalf::Write(change) => Self::Write(change),
            ChangeHalf::Delete(change) => Self::Delete(change),
        }
    }
}

/// What the order depends on besides the plan and the references.
#[derive(Debug, Default)]
pub struct UpdateKinds {
    /// Updates that let go of something that is deleted, and so do not wait for the deletes of their dependencies.
    pub releases: BTreeSet<usize>,
    /// Updates that cannot be what a blocked delete waits for, because they change nothing but the state.
    pub inert: BTreeSet<usize>,
}

pub struct Operations {
    pub graph: Graph,
    pub table: OpTable,
    /// Postponed reads that must go before a delete in a block that they depend on, with that block.
    pub early_reads: Vec<(usize, NodeId)>,
}

/// What each node of the graph stands for, and back.
pub struct OpTable {
    /// By `OpId::index`. Barriers have none.
    ops: Vec<Option<Op>>,
    ids: HashMap<Op, OpId>,
}

impl OpTable {
    pub fn get(&self, id: OpId) -> Option<Op> {
        self.ops.get(id.index()).copied().flatten()
    }

    pub fn id(&self, op: Op) -> Option<OpId> {
        self.ids.get(&op).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = Op> {
        self.ops.iter().flatten().copied()
    }
}

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    ReadAfterLateDelete,
    /// Between deletes, from a reference that the old objects did not have.
    NewDependency,
    BetweenDeleteAndWrite,
    Release,
    Relation,
    StoredDependency,
}

struct Edge {
    first: OpId,
    then: OpId,
    strength: Strength,
    yields: bool,
}

/// The changes of one block in one module instance that have the same stored dependencies.
struct ChangeGroup<'p> {
    block: NodeId,
    module: &'p ModuleAddr,
    stored: &'p Arc<[Str]>,
    first_change: usize,
    ops: OpGroup,
}

struct Builder<'p> {
    references: &'p References,
    changes: &'p [Change],
    graph: Graph,
    ids: HashMap<Op, OpId>,
    lanes: HashMap<&'p ProviderInstanceAddr, Lane>,
    families: HashMap<(Lane, &'p Str, Action, OpKind), Family>,
    /// For each node, the barrier before and the barrier after its work.
    spans: Vec<(OpId, OpId)>,
    /// The same for a block within one module instance.
    local_spans: BTreeMap<(NodeId, &'p ModuleAddr), (OpId, OpId)>,
    change_groups: Vec<ChangeGroup<'p>>,
    /// A block's operations in one module instance, and under `None` in all of them.
    op_groups: BTreeMap<(NodeId, Option<&'p ModuleAddr>), OpGroup>,
    edges: Vec<Edge>,
    /// For each edge that puts a read after a late delete: the edge to add if it has to go, the read and the block.
    reversals: HashMap<(OpId, OpId), (Edge, usize, NodeId)>,
}

impl Operations {
    /// `evaluated` says which nodes other than managed and data resources have work to do.
    pub fn new(
        plan: &Plan,
        config: &Config,
        references: &References,
        evaluated: impl Fn(NodeId) -> bool,
        updates: &UpdateKinds,
    ) -> Self {
        let mut graph = Graph::new();
        let spans = references.all().map(|_| (graph.barrier(), graph.barrier())).collect();
        let mut builder = Builder {
            references,
            changes: &plan.changes,
            graph,
            spans,
            ids: HashMap::new(),
            lanes: HashMap::new(),
            families: HashMap::new(),
            local_spans: BTreeMap::new(),
            change_groups: Vec::new(),
            op_groups: BTreeMap::new(),
            edges: Vec::new(),
            reversals: HashMap::new(),
        };
        for id in references.all().filter(|&id| evaluated(id)) {
            let op = builder.add(Op::Evaluate(id), Lane::default());
            builder.between(builder.spans[id], op);
        }
        builder.add_changes(config, plan.request.mode, updates);
        builder.order_by_reference();
        if plan.changes.iter().any(|change| change.action.deletes()) {
            builder.order_deletes();
        }
        builder.add_inferred(&plan.inferred, updates);
        builder.finish()
    }
}

impl<'p> Builder<'p> {
    fn add(&mut self, op: Op, lane: Lane) -> OpId {
        let id = self.graph.add(lane);
        self.ids.insert(op, id);
        id
    }

    fn between(&mut self, (before, after): (OpId, OpId), op: OpId) {
        self.graph.order(before, op);
        self.graph.order(op, after);
    }

    fn add_changes(&mut self, config: &Config, mode: PlanMode, updates: &UpdateKinds) {
        let mut check_reads = Vec::new();
        let mut first = 0;
        for changes in self.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
            let resource = &changes[0].address.resource;
            let block = resource.block();
            let has_conditions = config
                .resource(&block)
                .is_some_and(|it| !(it.preconditions.is_empty() && it.postconditions.is_empty()));
            let in_check = config.resource(&block).is_some_and(|it| it.check.is_some());
            let block = self.references.block_id(block).expect("the graph has every block of the plan");
            let span = (self.graph.barrier(), self.graph.barrier());
            self.local_spans.insert((block, &resource.module), span);
            for (index, change) in (first..).zip(changes) {
                let write = self.add_change(block, index, updates);
                let verifies = has_conditions
                    && change.action == Action::NoOp
                    && mode == PlanMode::Normal
                    && !change.after.is_null();
                if let Some(op) = write.or_else(|| verifies.then(|| self.add(Op::Verify(index), Lane::default()))) {
                    self.between(span, op);
                    check_reads.extend(in_check.then_some(op));
                }
            }
            first += changes.len();
        }
        if !check_reads.is_empty() {
            let all_written = self.graph.barrier();
            for (index, _) in
                self.changes.iter().enumerate().filter(|(_, change)| change.address.mode() == Mode::Managed)
            {
                self.ids.get(&Op::Write(index)).into_iter().for_each(|&op| self.graph.order(op, all_written));
            }
            check_reads.into_iter().for_each(|op| self.graph.order(all_written, op));
        }
    }

    /// Adds the operations of one change, and gives its write.
    fn add_change(&mut self, block: NodeId, index: usize, updates: &UpdateKinds) -> Option<OpId> {
        let change = &self.changes[index];
        let next_lane = Lane(u32::try_from(self.lanes.len() + 1).unwrap_or(u32::MAX));
        let lane = *self.lanes.entry(&change.provider).or_insert(next_lane);
        let kind = match change.action {
            Action::Read => Some(OpKind::Read),
            Action::Update if updates.releases.contains(&index) => Some(OpKind::Release),
            Action::Update if !updates.inert.contains(&index) => Some(OpKind::Update),
            Action::NoOp | Action::Delete | Action::Forget => None,
            _ => Some(OpKind::Write),
        };
        let write = kind.map(|kind| self.join(block, index, kind, Op::Write(index), lane));
        if change.action.deletes() {
            let late = change.create_before_destroy || change.deposed.is_some();
            let kind = if late { OpKind::LateDelete } else { OpKind::EarlyDelete };
            let delete = self.join(block, index, kind, Op::Delete(index), lane);
            match write {
                Some(write) if late => self.graph.order(write, delete),
                Some(write) => self.graph.order(delete, write),
                None => {}
            }
            self.await_provider_secrets(change, delete);
        }
        write
    }

    /// A delete needs no write, but its provider cannot be configured until the ephemeral resources that it uses are open.
    fn await_provider_secrets(&mut self, change: &Change, delete: OpId) {
        let provider = self.references.id(&Node::Provider(change.provider.config.clone()));
        for id in provider.into_iter().flat_map(|provider| self.references.reached(provider)) {
            if let Some(&open) = self.ids.get(&Op::Evaluate(id)) {
                self.graph.order(open, delete);
            }
        }
    }

    fn join(&mut self, block: NodeId, index: usize, kind: OpKind, op: Op, lane: Lane) -> OpId {
        let op = self.add(op, lane);
        let change = &self.changes[index];
        let next_family = Family(u32::try_from(self.families.len()).unwrap_or(u32::MAX));
        let family =
            self.families.entry((lane, change.address.type_name(), change.action, kind)).or_insert(next_family);
        self.graph.set_family(op, *family);
        let (module, stored) = (&change.address.resource.module, &change.dependencies);
        let fits = |group: &ChangeGroup| group.block == block && group.module == module && group.stored == stored;
        if !self.change_groups.last().is_some_and(fits) {
            self.change_groups.push(ChangeGroup {
                block,
                module,
                stored,
                first_change: index,
                ops: OpGroup::default(),
            });
        }
        self.change_groups.last_mut().expect("a group was just added").ops.add(kind, op);
        for scope in [None, Some(module)] {
            self.op_groups.entry((block, scope)).or_default().add(kind, op);
        }
        op
    }

    /// Writes wait for the writes that their configuration reaches. A direct reference stays within its module instance.
    fn order_by_reference(&mut self) {
        let references = self.references;
        let is_direct = |id: NodeId, input: NodeId| {
            references.mode(input).is_some_and(|mode| mode != Mode::Ephemeral)
                && references.node(input).module() == references.node(id).module()
        };
        let with_changes: BTreeSet<NodeId> = self.local_spans.keys().map(|(block, _)| *block).collect();
        for id in references.all() {
            let (before, after) = self.spans[id];
            self.graph.order(before, after);
            for &input in references.inputs(id) {
                let waiter = if with_changes.contains(&id) && is_direct(id, input) { after } else { before };
                self.graph.order(self.spans[input].1, waiter);
            }
        }
        for (&(block, module), &(before, after)) in &self.local_spans {
            self.graph.order(self.spans[block].0, before);
            self.graph.order(before, after);
            self.graph.order(after, self.spans[block].1);
            for &input in references.inputs(block).iter().filter(|&&input| is_direct(block, input)) {
                self.graph.order(self.local_spans.get(&(input, module)).unwrap_or(&self.spans[input]).1, before);
            }
        }
    }

    fn order_deletes(&mut self) {
        for mut group in std::mem::take(&mut self.change_groups) {
            let configured = self.references.reached(group.block).map(|id| (id, Strength::NewDependency));
            let stored = group.stored.iter().filter_map(|name| self.references.named(name));
            let mut dependencies: Vec<_> =
                stored.map(|id| (id, Strength::StoredDependency)).chain(configured).collect();
            dependencies.sort_by_key(|(id, _)| *id);
            dependencies.dedup_by_key(|(id, _)| *id);
            for (dependency, strength) in dependencies {
                if dependency != group.block {
                    self.relate(&mut group, dependency, strength);
                }
            }
        }
    }

    fn relate(&mut self, group: &mut ChangeGroup<'p>, dependency: NodeId, strength: Strength) {
        let same_module = self.references.node(dependency).module() == self.references.node(group.block).module();
        let Some(used) = self.op_groups.get_mut(&(dependency, same_module.then_some(group.module))) else { return };
        let (user, graph) = (&mut group.ops, &mut self.graph);
        let mut edge = |first: &mut OpGroup, done: OpKind, then: &mut OpGroup, gate: OpKind, strength: Strength| {
            (first.has(done) && then.has(gate)).then(|| {
                let yields = done == OpKind::EarlyDelete && gate == OpKind::Update;
                Edge { first: first.done(done, graph), then: then.gate(gate, graph), strength, yields }
            })
        };
        let crossing = Strength::BetweenDeleteAndWrite;
        for first in OpKind::DELETES {
            self.edges.extend(OpKind::DELETES.into_iter().filter_map(|then| edge(user, first, used, then, strength)));
        }
        for write in [OpKind::Write, OpKind::Update, OpKind::Read] {
            self.edges.extend(edge(used, OpKind::EarlyDelete, user, write, crossing));
        }
        for write in OpKind::CHANGES {
            self.edges.extend(edge(user, write, used, OpKind::LateDelete, crossing));
            self.edges.extend(edge(user, OpKind::EarlyDelete, used, write, crossing));
            self.edges.extend(edge(used, write, user, OpKind::LateDelete, crossing));
        }
        let read_last = edge(used, OpKind::LateDelete, user, OpKind::Read, Strength::ReadAfterLateDelete);
        if let Some((last, first)) = read_last.zip(edge(user, OpKind::Read, used, OpKind::LateDelete, crossing)) {
            self.reversals.insert((last.first, last.then), (first, group.first_change, dependency));
            self.edges.push(last);
        }
    }

    fn add_inferred(&mut self, inferred: &Inferred, updates: &UpdateKinds) {
        let ids = |&(first, then): &(ChangeHalf, ChangeHalf)| {
            Some((*self.ids.get(&first.into())?, *self.ids.get(&then.into())?))
        };
        let edge = |strength| move |(first, then)| Edge { first, then, strength, yields: false };
        self.edges.extend(inferred.order.iter().filter_map(ids).map(edge(Strength::Relation)));
        let releases = inferred.releases.iter().filter(|(update, _)| updates.releases.contains(update));
        let releases =
            releases.filter_map(|&(update, delete)| ids(&(ChangeHalf::Write(update), ChangeHalf::Delete(delete))));
        self.edges.extend(releases.map(edge(Strength::Release)));
        inferred.hints.iter().filter_map(ids).for_each(|(first, then)| self.graph.hint(first, then));
    }

    fn finish(mut self) -> Operations {
        let mut early_reads = Vec::new();
        let graph = loop {
            let mut graph = self.graph.clone();
            for edge in &self.edges {
                let add = if edge.yields { Graph::order_unless_blocked } else { Graph::order };
                add(&mut graph, edge.first, edge.then);
            }
            if self.edges.is_empty() {
                break graph;
            }
            let Some(cycle) = graph.cycle() else { break graph };
            let next: HashMap<OpId, OpId> = cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1)).collect();
            let on_cycle = self.edges.iter().enumerate().filter(|(_, edge)| next.get(&edge.first) == Some(&edge.then));
            let (weakest, _) = on_cycle.min_by_key(|(_, edge)| edge.strength).expect("references alone make no cycle");
            let dropped = self.edges.swap_remove(weakest);
            if let Some((reversed, read, block)) = self.reversals.remove(&(dropped.first, dropped.then)) {
                self.edges.push(reversed);
                early_reads.push((read, block));
            }
        };
        let mut ops = vec![None; self.ids.values().map(|id| id.index() + 1).max().unwrap_or(0)];
        for (op, id) in &self.ids {
            ops[id.index()] = Some(*op);
        }
        Operations { graph, table: OpTable { ops, ids: self.ids }, early_reads }
    }
}
