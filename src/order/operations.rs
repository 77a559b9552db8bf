//! A plan as a graph of operations.
//!
//! Among related objects, plain deletes go first (dependents first), then writes (dependencies first), then
//! `create_before_destroy` deletes (dependents first). Where stored and configured dependencies disagree, the
//! weakest edge of each cycle gives way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::parties::{Kind, Party};
use super::references::{Node, NodeId, References};
use crate::Str;
use crate::address::{Mode, ModuleAddr, ProviderInstanceAddr};
use crate::config::Config;
use crate::plan::{Action, Change, Inferred, Plan, PlanMode, Step};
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

impl From<Step> for Op {
    fn from(step: Step) -> Self {
        match step {
            Step::Write(change) => Self::Write(change),
            Step::Delete(change) => Self::Delete(change),
        }
    }
}

/// What the order depends on besides the plan and the references.
#[derive(Debug, Default)]
pub struct Extra {
    /// Updates that let go of something that is deleted, and so do not wait for the deletes of their dependencies.
    pub releases: BTreeSet<usize>,
    /// Updates that cannot be what a blocked delete waits for, because they change nothing but the state.
    pub inert: BTreeSet<usize>,
}

pub struct Operations {
    pub graph: Graph,
    /// By `OpId::index`. Barriers have none.
    pub ops: Vec<Option<Op>>,
    pub ids: HashMap<Op, OpId>,
    /// Postponed reads that must go before a delete in a block that they depend on, with that block.
    pub early_reads: Vec<(usize, NodeId)>,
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
struct Cohort<'p> {
    block: NodeId,
    module: &'p ModuleAddr,
    stored: &'p Arc<[Str]>,
    first_change: usize,
    party: Party,
}

struct Builder<'p> {
    references: &'p References,
    changes: &'p [Change],
    graph: Graph,
    ids: HashMap<Op, OpId>,
    lanes: HashMap<&'p ProviderInstanceAddr, Lane>,
    families: HashMap<(Lane, &'p Str, Action, Kind), Family>,
    /// For each node, the barrier before and the barrier after its work.
    spans: Vec<(OpId, OpId)>,
    /// The same for a block within one module instance.
    local_spans: BTreeMap<(NodeId, &'p ModuleAddr), (OpId, OpId)>,
    cohorts: Vec<Cohort<'p>>,
    /// A block's operations in one module instance, and under `None` in all of them.
    parties: BTreeMap<(NodeId, Option<&'p ModuleAddr>), Party>,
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
        extra: &Extra,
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
            cohorts: Vec::new(),
            parties: BTreeMap::new(),
            edges: Vec::new(),
            reversals: HashMap::new(),
        };
        for id in references.all().filter(|&id| evaluated(id)) {
            let op = builder.add(Op::Evaluate(id), Lane::default());
            builder.between(builder.spans[id], op);
        }
        builder.add_changes(config, plan.request.mode, extra);
        builder.order_by_reference();
        if plan.changes.iter().any(|change| change.action.deletes()) {
            builder.order_deletes();
        }
        builder.add_inferred(&plan.inferred, extra);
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

    fn add_changes(&mut self, config: &Config, mode: PlanMode, extra: &Extra) {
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
                let write = self.add_change(block, index, extra);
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
    fn add_change(&mut self, block: NodeId, index: usize, extra: &Extra) -> Option<OpId> {
        let change = &self.changes[index];
        let next_lane = Lane(u32::try_from(self.lanes.len() + 1).unwrap_or(u32::MAX));
        let lane = *self.lanes.entry(&change.provider).or_insert(next_lane);
        let kind = match change.action {
            Action::Read => Some(Kind::Read),
            Action::Update if extra.releases.contains(&index) => Some(Kind::Release),
            Action::Update if !extra.inert.contains(&index) => Some(Kind::Update),
            Action::NoOp | Action::Delete | Action::Forget => None,
            _ => Some(Kind::Write),
        };
        let write = kind.map(|kind| self.join(block, index, kind, Op::Write(index), lane));
        if change.action.deletes() {
            let late = change.create_before_destroy || change.deposed.is_some();
            let kind = if late { Kind::LateDelete } else { Kind::EarlyDelete };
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

    fn join(&mut self, block: NodeId, index: usize, kind: Kind, op: Op, lane: Lane) -> OpId {
        let op = self.add(op, lane);
        let change = &self.changes[index];
        let next_family = Family(u32::try_from(self.families.len()).unwrap_or(u32::MAX));
        let family =
            self.families.entry((lane, change.address.type_name(), change.action, kind)).or_insert(next_family);
        self.graph.set_family(op, *family);
        let (module, stored) = (&change.address.resource.module, &change.dependencies);
        let fits = |cohort: &Cohort| cohort.block == block && cohort.module == module && cohort.stored == stored;
        if !self.cohorts.last().is_some_and(fits) {
            self.cohorts.push(Cohort { block, module, stored, first_change: index, party: Party::default() });
        }
        self.cohorts.last_mut().expect("a cohort was just added").party.add(kind, op);
        for scope in [None, Some(module)] {
            self.parties.entry((block, scope)).or_default().add(kind, op);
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
        for mut cohort in std::mem::take(&mut self.cohorts) {
            let configured = self.references.reached(cohort.block).map(|id| (id, Strength::NewDependency));
            let stored = cohort.stored.iter().filter_map(|name| self.references.named(name));
            let mut dependencies: Vec<_> =
                stored.map(|id| (id, Strength::StoredDependency)).chain(configured).collect();
            dependencies.sort_by_key(|(id, _)| *id);
            dependencies.dedup_by_key(|(id, _)| *id);
            for (dependency, strength) in dependencies {
                if dependency != cohort.block {
                    self.relate(&mut cohort, dependency, strength);
                }
            }
        }
    }

    fn relate(&mut self, cohort: &mut Cohort<'p>, dependency: NodeId, strength: Strength) {
        let same_module = self.references.node(dependency).module() == self.references.node(cohort.block).module();
        let Some(used) = self.parties.get_mut(&(dependency, same_module.then_some(cohort.module))) else { return };
        let (user, graph) = (&mut cohort.party, &mut self.graph);
        let mut edge = |first: &mut Party, done: Kind, then: &mut Party, gate: Kind, strength: Strength| {
            (first.has(done) && then.has(gate)).then(|| {
                let yields = done == Kind::EarlyDelete && gate == Kind::Update;
                Edge { first: first.done(done, graph), then: then.gate(gate, graph), strength, yields }
            })
        };
        let crossing = Strength::BetweenDeleteAndWrite;
        for first in Kind::DELETES {
            self.edges.extend(Kind::DELETES.into_iter().filter_map(|then| edge(user, first, used, then, strength)));
        }
        for write in [Kind::Write, Kind::Update, Kind::Read] {
            self.edges.extend(edge(used, Kind::EarlyDelete, user, write, crossing));
        }
        for write in Kind::CHANGES {
            self.edges.extend(edge(user, write, used, Kind::LateDelete, crossing));
            self.edges.extend(edge(user, Kind::EarlyDelete, used, write, crossing));
            self.edges.extend(edge(used, write, user, Kind::LateDelete, crossing));
        }
        let read_last = edge(used, Kind::LateDelete, user, Kind::Read, Strength::ReadAfterLateDelete);
        if let Some((last, first)) = read_last.zip(edge(user, Kind::Read, used, Kind::LateDelete, crossing)) {
            self.reversals.insert((last.first, last.then), (first, cohort.first_change, dependency));
            self.edges.push(last);
        }
    }

    fn add_inferred(&mut self, inferred: &Inferred, extra: &Extra) {
        let ids = |&(first, then): &(Step, Step)| Some((*self.ids.get(&first.into())?, *self.ids.get(&then.into())?));
        let edge = |strength| move |(first, then)| Edge { first, then, strength, yields: false };
        self.edges.extend(inferred.order.iter().filter_map(ids).map(edge(Strength::Relation)));
        let releases = inferred.releases.iter().filter(|(update, _)| extra.releases.contains(update));
        let releases = releases.filter_map(|&(update, delete)| ids(&(Step::Write(update), Step::Delete(delete))));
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
        Operations { graph, ops, ids: self.ids, early_reads }
    }
}
