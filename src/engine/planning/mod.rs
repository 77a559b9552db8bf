//! Walks the configuration, asks providers, and puts a plan together.
//!
//! Invariant: a node is planned only after all of its inputs, and results are kept by address, so the plan does not
//! depend on timing, the seed or the strategy.

mod assemble;
mod data;
mod deferral;
mod expand;
mod imports;
mod managed;
mod orphans;
mod refresh;
mod triggers;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

pub use imports::import;
pub use managed::allow_destroy;
pub use orphans::removals;
pub use refresh::LOOK_AGAIN;

use self::refresh::Observed;
use super::connections::Timing;
use super::drive::{Setback, Work};
use super::event::{Task, Verb};
use super::moves::Moves;
use super::rounds::Earlier;
use super::visit::Visit;
use super::world::{Each, Frame, Hidden, Phase, World};
use super::{Engine, relations};
use crate::Str;
use crate::address::{BlockAddr, DeposedKey, InstanceAddr, Mode, ModuleAddr, ResourceAddr};
use crate::config::Resource;
use crate::diagnostic::{Diagnostics, Result, Severity};
use crate::lifecycle::Trouble;
use crate::order::{Node, NodeId, Selection};
use crate::plan::{Action, Change, Deferral, Plan, PlanMode, Request, Why};
use crate::rules::Activity;
use crate::scheduler::{Graph, Lane, OpId, Outcome, Reason, Scheduler};
use crate::state::State;

type ObjectAddr = (InstanceAddr, Option<DeposedKey>);

/// An instance that the configuration asks for.
struct Desired<'e> {
    block: NodeId,
    resource: &'e Resource,
    frame: Rc<Frame<'e>>,
    address: InstanceAddr,
    each: Each,
    import_id: Option<Str>,
}

/// A stored object that the configuration does not ask for, or of which only a refresh is wanted.
struct Stored {
    block: NodeId,
    address: InstanceAddr,
    deposed: Option<DeposedKey>,
    why: Option<Why>,
}

enum Job<'e> {
    Node(NodeId),
    Desired(Desired<'e>),
    Stored(Stored),
}

/// What one walk is given.
#[derive(Clone, Copy)]
struct Brief<'p> {
    request: &'p Request,
    earlier: &'p Earlier,
    observed: &'p Observed,
    /// Replacements that relations call for.
    forced: &'p BTreeMap<InstanceAddr, Why>,
}

struct Planner<'p, 'e> {
    world: &'p World<'e>,
    brief: Brief<'p>,
    selection: Selection,
    moves: Moves,
    scheduler: RefCell<Scheduler>,
    jobs: RefCell<HashMap<OpId, Rc<Job<'e>>>>,
    /// By node: the barrier that its instances hold up.
    finished: Vec<OpId>,
    /// The resources that the state had, after moves, by block.
    stored: HashMap<NodeId, Vec<ResourceAddr>>,
    changes: RefCell<BTreeMap<ObjectAddr, Change>>,
    drift: RefCell<BTreeMap<ObjectAddr, Change>>,
    /// The blocks that will change, and in which module instances.
    pending: RefCell<HashMap<NodeId, BTreeSet<ModuleAddr>>>,
    /// The resources of which an instance will be updated or replaced.
    altered: RefCell<BTreeSet<ResourceAddr>>,
    deferred: RefCell<BTreeMap<NodeId, Vec<Deferral>>>,
}

pub async fn plan(engine: &Engine, state: State, request: &Request, earlier: &Earlier) -> (Plan, Diagnostics) {
    let planned_at = earlier.last.as_ref().and_then(|last| jiff::Timestamp::from_second(last.planned_at).ok());
    let planned_at = planned_at
        .unwrap_or_else(|| jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).expect("now is in range"));
    let (observed, mut forced) = (Observed::default(), BTreeMap::new());
    loop {
        let brief = Brief { request, earlier, observed: &observed, forced: &forced };
        let (world, moves) = match begin(engine, state.clone(), request.mode, planned_at) {
            Ok(begun) => begun,
            Err(errors) => return (Plan { request: request.clone(), errored: true, ..Plan::default() }, errors),
        };
        let (mut plan, mut more) = world
            .leasing(async {
                let mut plan = Planner::new(&world, brief, moves).walk().await.assemble(planned_at);
                let reviews = !world.has_errors() && !request.skip_relations;
                let more = if reviews { relations::review(&world, &mut plan).await } else { BTreeMap::new() };
                (plan, more)
            })
            .await;
        more.retain(|address, _| !forced.contains_key(address));
        if more.is_empty() || world.has_errors() {
            assemble::finish(&world, &mut plan);
            return (plan, world.take_diagnostics());
        }
        forced.extend(more);
    }
}

fn begin(engine: &Engine, mut state: State, mode: PlanMode, planned_at: jiff::Timestamp) -> Result<(World<'_>, Moves)> {
    let mut moves = Moves::apply(&engine.setup.config, &mut state)?;
    let mut world = World::new(engine, Phase::Plan, state, planned_at)?;
    world.only_stored = mode != PlanMode::Normal;
    world.report(std::mem::take(&mut moves.warnings));
    Ok((world, moves))
}

impl<'p, 'e> Planner<'p, 'e> {
    fn new(world: &'p World<'e>, brief: Brief<'p>, moves: Moves) -> Self {
        let (references, state) = (&*world.references, world.state.borrow());
        let selection = Selection::new(references, &state, brief.request);
        let mut stored: HashMap<NodeId, Vec<ResourceAddr>> = HashMap::new();
        let mut stored_providers = BTreeSet::new();
        for (address, resource) in &state.resources {
            let block = references.block_id(address.block()).expect("the graph has every stored block");
            stored.entry(block).or_default().push(address.clone());
            stored_providers
                .extend(resource.instances.values().next().map(|instance| (block, &instance.provider.config)));
        }

        let (mut graph, mut jobs, mut starts, mut finished) = (Graph::new(), HashMap::new(), Vec::new(), Vec::new());
        for id in references.all() {
            let works = selection.evaluates(id)
                && !matches!(references.node(id), Node::Module(_) | Node::Argument(..) | Node::Provider(_));
            let start = if works { graph.add(Lane::default()) } else { graph.barrier() };
            jobs.extend(works.then(|| (start, Rc::new(Job::Node(id)))));
            references.inputs(id).iter().for_each(|&input| graph.order(finished[input], start));
            let finish = references.node(id).block().map_or(start, |_| graph.barrier());
            if finish != start {
                graph.order(start, finish);
            }
            starts.push(start);
            finished.push(finish);
        }
        // An object is refreshed and deleted by the provider that made it, which its block may no longer name.
        for (block, provider) in stored_providers {
            let provider = references.id(&Node::Provider(provider.clone()));
            if let Some(provider) = provider.filter(|&provider| references.reached(provider).all(|id| id != block)) {
                graph.order(finished[provider], starts[block]);
            }
        }

        let (changes, drift, pending, altered, deferred) = Default::default();
        let (scheduler, jobs) = (world.engine.scheduler(graph), RefCell::new(jobs));
        let planner = Self {
            world,
            brief,
            selection,
            moves,
            scheduler,
            jobs,
            finished,
            stored,
            changes,
            drift,
            pending,
            altered,
            deferred,
        };
        planner.note_removed_blocks();
        planner
    }

    async fn walk(self) -> Self {
        let driven = self.world.engine.drive(&self.scheduler, &self).await;
        self.world.report(self.world.engine.explain(&driven, &self));
        self
    }

    fn mode(&self) -> PlanMode {
        self.brief.request.mode
    }

    /// A run that changes nothing in the cloud, or only deletes, has no reason to stop for a false condition.
    fn severity(&self) -> Severity {
        if self.mode() == PlanMode::Normal { Severity::Error } else { Severity::Warning }
    }

    fn block(&self, id: NodeId) -> &'p BlockAddr {
        self.world.references.node(id).block().expect("only resources have instances")
    }

    fn spawn(&self, block: NodeId, job: Job<'e>) {
        // One lane for each provider, so that one cloud's throttling does not slow another's reads.
        let is_provider = |&&input: &&NodeId| matches!(self.world.references.node(input), Node::Provider(_));
        let provider = self.world.references.inputs(block).iter().find(is_provider);
        let lane = Lane(provider.and_then(|id| u32::try_from(id + 1).ok()).unwrap_or(0));
        let op = self.scheduler.borrow_mut().add_before(lane, self.finished[block]);
        self.jobs.borrow_mut().insert(op, Rc::new(job));
    }

    fn note_pending(&self, block: NodeId, module: &ModuleAddr) {
        self.pending.borrow_mut().entry(block).or_default().insert(module.clone());
    }

    fn record(&self, block: NodeId, change: Change) {
        if change.action != Action::NoOp {
            self.note_pending(block, &change.address.resource.module);
        }
        if change.action == Action::Update || change.action.is_replace() {
            self.altered.borrow_mut().insert(change.address.resource.clone());
        }
        self.changes.borrow_mut().insert((change.address.clone(), change.deposed.clone()), change);
    }

    /// While planning only an overloaded cloud is waited for, unless an earlier round has just changed it.
    fn setback(&self, visit: &Visit, trouble: Trouble) -> Setback {
        let judged = visit.judge(Activity::Read, trouble);
        let just_written = self.world.engine.recent.has_written();
        let refusal =
            judged.refusal().filter(|it| just_written || matches!(it.reason, Reason::Throttled | Reason::Transient));
        judged.setback(refusal.map_or(Outcome::Failed, |mut refusal| {
            refusal.outside_suspect = just_written;
            Outcome::NotReadyYet(refusal)
        }))
    }

    async fn run(&self, job: &Job<'e>, number: u32) -> Result<(), Setback> {
        match job {
            Job::Node(id) => Ok(self.evaluate(*id)?),
            Job::Stored(stored) => self.plan_stored(stored, number).await,
            Job::Desired(desired) => match desired.address.mode() {
                Mode::Managed => self.plan_managed(desired, number).await,
                Mode::Data => self.plan_data(desired, number).await,
                Mode::Ephemeral if self.awaited(desired).is_empty() => {
                    let site = self.world.site(&desired.frame).with_each(desired.each.clone());
                    self.world.open(site, desired.resource, &desired.address, Timing::AsPlanned).await
                }
                Mode::Ephemeral => Ok(()),
            },
        }
    }

    fn evaluate(&self, id: NodeId) -> Result<()> {
        match self.world.references.node(id) {
            Node::Resource(_) => self.expand(id),
            Node::Call(path) => self.check_module_instances(id, path),
            // A destroy evaluates only what its providers and data sources ask for.
            Node::Local(..) | Node::Output(..) | Node::Check(..) if self.mode() == PlanMode::Destroy => Ok(()),
            _ => self.world.evaluate_node(id, self.severity()),
        }
    }
}

impl Work for Planner<'_, '_> {
    /// A failure counts as done, so that what depends on it is still looked at for errors of its own.
    async fn attempt(&self, op: OpId, number: u32) -> Result<(), Setback> {
        let job = self.jobs.borrow()[&op].clone();
        match self.run(&job, number).await {
            Err(Setback { outcome: Outcome::Failed, diagnostics, .. }) => {
                self.world.report(diagnostics);
                if self.world.has_too_many_instances() {
                    self.scheduler.borrow_mut().halt();
                }
                let (Job::Node(id) | Job::Desired(Desired { block: id, .. }) | Job::Stored(Stored { block: id, .. })) =
                    *job;
                if let Some(block) = self.world.references.node(id).block() {
                    self.world.hide(block.clone(), Hidden::Failed);
                    self.note_pending(id, &ModuleAddr::default());
                }
            }
            Err(refused) => return Err(refused),
            Ok(()) => {}
        }
        self.jobs.borrow_mut().remove(&op);
        Ok(())
    }

    fn task(&self, op: OpId) -> Option<Task> {
        match &**self.jobs.borrow().get(&op)? {
            Job::Node(_) => None,
            Job::Stored(stored) => {
                Some(Task { deposed: stored.deposed.clone(), ..Task::new(&stored.address, Verb::Refresh) })
            }
            Job::Desired(Desired { address, .. }) => {
                let verb = match address.mode() {
                    Mode::Managed => Verb::Refresh,
                    Mode::Data => Verb::Read,
                    Mode::Ephemeral => Verb::Open,
                };
                Some(Task::new(address, verb))
            }
        }
    }
}
