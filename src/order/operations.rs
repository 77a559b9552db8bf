//! A plan as a graph of operations.
//!
//! Among related objects, plain deletes go first (dependents first), then writes (dependencies first), then
//! `create_before_destroy` deletes (dependents first). Where stored and configured dependencies disagree, the
//! weakest edge of each cycle gives way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::deletes::order_pair;
use super::groups::{OpGroup, OpKind};
use super::references::{Node, NodeId, References};
use super::revocations::{self, PlainDelete};
use super::siblings;
use super::soft_edges::{EarlyRead, Edge, SoftEdges, Strength};
use crate::Str;
use crate::address::{InstanceKey, InvocationAddr, Mode, ModuleAddr, ProviderInstanceAddr};
use crate::config::Config;
use crate::plan::{Action, Change, ChangeHalf, Inferred, Invocation, Plan, PlanMode};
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
    /// Runs the action at this position in the plan's invocations.
    Invoke(usize),
}

impl From<ChangeHalf> for Op {
    fn from(half: ChangeHalf) -> Self {
        match half {
            ChangeHalf::Write(change) => Self::Write(change),
            ChangeHalf::Delete(change) => Self::Delete(change),
        }
    }
}

/// What the order depends on besides the plan and the references.
#[derive(Debug, Default)]
pub struct ChangeKinds {
    /// Updates that let go of something that is deleted, and so do not wait for the deletes of their dependencies.
    pub releases: BTreeSet<usize>,
    /// Updates that cannot be what a blocked delete waits for, because they change nothing but the state.
    pub inert: BTreeSet<usize>,
    /// Deletes of objects that grant access.
    pub revocations: BTreeSet<usize>,
    /// Replacements under a limit, which are to be made one after another.
    pub rolling: BTreeSet<usize>,
}

pub struct Operations {
    pub graph: Graph,
    pub table: OpTable,
    /// Postponed reads that must go before a delete in a block that they depend on, with that block.
    pub early_reads: Vec<EarlyRead>,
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
    edges: SoftEdges,
}

impl Operations {
    /// `evaluated` says which nodes other than managed and data resources have work to do.
    pub fn new(
        plan: &Plan,
        config: &Config,
        references: &References,
        evaluated: impl Fn(NodeId) -> bool,
        kinds: &ChangeKinds,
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
            edges: SoftEdges::default(),
        };
        for id in references.all().filter(|&id| evaluated(id)) {
            let op = builder.add(Op::Evaluate(id), Lane::default());
            builder.between(builder.spans[id], op);
        }
        builder.add_changes(config, plan.request.mode, kinds);
        builder.order_by_reference();
        builder.add_invocations(plan);
        if plan.changes.iter().any(|change| change.action.deletes()) {
            builder.order_deletes(kinds);
        }
        builder.add_inferred(&plan.inferred, kinds);
        builder.finish(kinds)
    }
}

impl<'p> Builder<'p> {
    fn add(&mut self, op: Op, lane: Lane) -> OpId {
        let id = self.graph.add(lane);
        self.ids.insert(op, id);
        id
    }

    fn lane(&mut self, provider: &'p ProviderInstanceAddr) -> Lane {
        let next = Lane(u32::try_from(self.lanes.len() + 1).unwrap_or(u32::MAX));
        *self.lanes.entry(provider).or_insert(next)
    }

    fn between(&mut self, (before, after): (OpId, OpId), op: OpId) {
        self.graph.order(before, op);
        self.graph.order(op, after);
    }

    fn add_changes(&mut self, config: &Config, mode: PlanMode, kinds: &ChangeKinds) {
        let mut check_reads = Vec::new();
        let mut first = 0;
        for changes in self.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
            let address = &changes[0].address.resource;
            let resource = config.resource(&address.block());
            let has_conditions =
                resource.is_some_and(|it| !(it.preconditions.is_empty() && it.postconditions.is_empty()));
            let is_in_check = resource.is_some_and(|it| it.check.is_some());
            let block = self.references.block_id(address.block()).expect("the graph has every block of the plan");
            let span = (self.graph.barrier(), self.graph.barrier());
            self.local_spans.insert((block, &address.module), span);

            for (index, change) in (first..).zip(changes) {
                let mut op = self.add_change(block, index, kinds);
                // The conditions of an unchanged object may refer to something that does change.
                let stays = change.action == Action::NoOp && !change.after.is_null();
                if stays && has_conditions && mode == PlanMode::Normal {
                    op = Some(self.add(Op::Verify(index), Lane::default()));
                }
                let Some(op) = op else { continue };
                self.between(span, op);
                if is_in_check {
                    check_reads.push(op);
                }
            }
            for key in resource.map(siblings::named).unwrap_or_default() {
                self.put_before_siblings(&key, first..first + changes.len());
            }
            first += changes.len();
        }
        self.put_after_all_writes(&check_reads);
    }

    /// Makes the other writes among these changes wait for that of the instance with this key.
    fn put_before_siblings(&mut self, key: &InstanceKey, changes: std::ops::Range<usize>) {
        let writes = changes.filter_map(|index| Some((index, *self.ids.get(&Op::Write(index))?)));
        let (named, others): (Vec<_>, Vec<_>) = writes.partition(|(index, _)| self.changes[*index].address.key == *key);
        for (_, first) in named {
            others.iter().for_each(|(_, then)| self.graph.order(first, *then));
        }
    }

    /// A check block judges the end of the apply, whatever it refers to.
    fn put_after_all_writes(&mut self, reads: &[OpId]) {
        if reads.is_empty() {
            return;
        }
        let all_written = self.graph.barrier();
        for (index, change) in self.changes.iter().enumerate() {
            if let Some(&write) = self.ids.get(&Op::Write(index))
                && change.address.mode() == Mode::Managed
            {
                self.graph.order(write, all_written);
            }
        }
        for &read in reads {
            self.graph.order(all_written, read);
        }
    }

    /// Adds the operations of one change, and gives its write.
    fn add_change(&mut self, block: NodeId, index: usize, kinds: &ChangeKinds) -> Option<OpId> {
        let change = &self.changes[index];
        let lane = self.lane(&change.provider);
        let kind = match change.action {
            Action::Read => Some(OpKind::Read),
            Action::Update if kinds.releases.contains(&index) => Some(OpKind::Release),
            Action::Update if !kinds.inert.contains(&index) => Some(OpKind::Update),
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

    /// Adds an operation, with its family and to its groups.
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
        // Between whole nodes. A direct reference holds up only what comes after the block, since the block's own
        // instances are ordered more finely below.
        for id in references.all() {
            let (before, after) = self.spans[id];
            self.graph.order(before, after);
            for &input in references.inputs(id) {
                let waiter = if with_changes.contains(&id) && is_direct(id, input) { after } else { before };
                self.graph.order(self.spans[input].1, waiter);
            }
        }
        // Within each module instance.
        for (&(block, module), &(before, after)) in &self.local_spans {
            self.graph.order(self.spans[block].0, before);
            self.graph.order(before, after);
            self.graph.order(after, self.spans[block].1);
            for &input in references.inputs(block).iter().filter(|&&input| is_direct(block, input)) {
                self.graph.order(self.local_spans.get(&(input, module)).unwrap_or(&self.spans[input]).1, before);
            }
        }
    }

    /// Each waits for what its action refers to, and for the one before it on the same side of the same change.
    fn add_invocations(&mut self, plan: &'p Plan) {
        let mut last: Option<(&InvocationAddr, OpId)> = None;
        for (index, Invocation { address, provider, .. }) in plan.invocations.iter().enumerate() {
            let lane = self.lane(provider);
            let op = self.add(Op::Invoke(index), lane);
            let action = self.references.block_id(address.action.resource.block()).expect("the graph has every action");
            self.graph.order(self.spans[action].1, op);
            let Some(resource) = address.resource() else { continue };
            if let Some((earlier, earlier_op)) = last.replace((address, op))
                && earlier.resource() == Some(resource)
            {
                self.graph.order(earlier_op, op);
            }
            if let Some(change) = plan.position_of(resource) {
                self.order_around(change, op, address.precedes_a_change());
            }
            // What depends on the resource does not wait for this, but what depends on its whole module does.
            if let Some(module) = self.references.id(&Node::Module(resource.resource.module.path())) {
                self.graph.order(op, self.spans[module].1);
            }
        }
    }

    /// A replacement's delete lies between its actions too, unless what they refer to must be written on its other side.
    fn order_around(&mut self, index: usize, invocation: OpId, is_before: bool) {
        let change = &self.changes[index];
        let edge = |other| if is_before { (invocation, other) } else { (other, invocation) };
        let Some(&write) = self.ids.get(&Op::Write(index)) else { return };
        let (first, then) = edge(write);
        self.graph.order(first, then);
        if let Some((first, then)) = self.ids.get(&Op::Delete(index)).map(|&delete| edge(delete)) {
            self.edges.add(Some(Edge { first, then, strength: Strength::AroundReplacement, yields: false }));
        }
        let block = self.references.block_id(change.address.resource.block()).expect("it has an operation");
        let (may_begin, all_written) = self.local_spans[&(block, &change.address.resource.module)];
        if !is_before {
            // As in Terraform, it waits for the other instances of the block too.
            self.graph.order(all_written, invocation);
        } else if change.action != Action::DeleteThenCreate {
            // It prepares for the change, so it waits until that could begin.
            self.graph.order(may_begin, invocation);
        }
    }

    fn order_deletes(&mut self, kinds: &ChangeKinds) {
        // A create, or an update that reaches no cloud, cannot make a delete miss its object. So those may go before a
        // rolling replacement, which would otherwise have to delete all its objects first.
        let block_of = |index: usize| self.references.block_id(self.changes[index].address.resource.block());
        let rolling: BTreeSet<NodeId> = kinds.rolling.iter().filter_map(|&index| block_of(index)).collect();
        let alters_an_object = |&index: &usize| {
            !matches!(self.changes[index].action, Action::NoOp | Action::Create) && !kinds.inert.contains(&index)
        };
        let mut active = BTreeSet::new();
        if !rolling.is_empty() {
            active.extend((0..self.changes.len()).filter(alters_an_object).filter_map(block_of));
        }
        for mut user in std::mem::take(&mut self.change_groups) {
            for (dependency, strength) in self.dependencies_of(&user) {
                // Within one module, only the objects of the same module instance are related.
                let is_local = self.references.node(dependency).module() == self.references.node(user.block).module();
                let Some(used) = self.op_groups.get_mut(&(dependency, is_local.then_some(user.module))) else {
                    continue;
                };
                let read = (user.first_change, dependency);
                let is_rolling = rolling.contains(&user.block) && !active.contains(&dependency);
                order_pair(&mut self.graph, &mut self.edges, (&mut user.ops, used), strength, read, is_rolling);
            }
        }
    }

    /// What the group depends on, as it is stored or as it is configured now.
    fn dependencies_of(&self, group: &ChangeGroup) -> BTreeMap<NodeId, Strength> {
        let mut dependencies = BTreeMap::new();
        for configured in self.references.reached(group.block) {
            dependencies.insert(configured, Strength::NewDependency);
        }
        for stored in group.stored.iter().filter_map(|name| self.references.named(name)) {
            dependencies.insert(stored, Strength::StoredDependency);
        }
        dependencies.remove(&group.block);
        dependencies
    }

    fn add_inferred(&mut self, inferred: &Inferred, kinds: &ChangeKinds) {
        let ids =
            |first: ChangeHalf, then: ChangeHalf| Some((*self.ids.get(&first.into())?, *self.ids.get(&then.into())?));
        let edge =
            |first, then, strength| ids(first, then).map(|(first, then)| Edge { first, then, strength, yields: false });
        for &(first, then) in &inferred.order {
            self.edges.add(edge(first, then, Strength::Relation));
        }
        for &(update, delete) in inferred.releases.iter().filter(|(update, _)| kinds.releases.contains(update)) {
            self.edges.add(edge(ChangeHalf::Write(update), ChangeHalf::Delete(delete), Strength::Release));
        }
        for (first, then) in inferred.hints.iter().filter_map(|&(first, then)| ids(first, then)) {
            self.graph.hint(first, then);
        }
    }

    fn finish(self, kinds: &ChangeKinds) -> Operations {
        let (mut graph, early_reads) = self.edges.add_to(self.graph);
        if !kinds.revocations.is_empty() {
            let mut deletes = Vec::new();
            for (index, change) in self.changes.iter().enumerate().filter(|(_, change)| change.action == Action::Delete)
            {
                let (op, revokes_access) = (self.ids[&Op::Delete(index)], kinds.revocations.contains(&index));
                deletes.push(PlainDelete { op, revokes_access, through_alias: change.provider.config.alias.is_some() });
            }
            revocations::hold_back(&mut graph, &deletes);
        }

        let mut ops = vec![None; self.ids.values().map(|id| id.index() + 1).max().unwrap_or(0)];
        for (op, id) in &self.ids {
            ops[id.index()] = Some(*op);
        }
        Operations { graph, table: OpTable { ops, ids: self.ids }, early_reads }
    }
}
