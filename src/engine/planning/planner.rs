//! Orders the jobs of one pass, and runs them through the scheduler.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::context::PlanContext;
use super::jobs::{Desired, Job};
use super::{ahead, data, expand, invocations, managed, orphans};
use crate::Str;
use crate::address::{Mode, ModuleAddr, ProviderInstanceAddr};
use crate::engine::drive::{self, Driver, Work};
use crate::engine::ephemeral;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::event::Task;
use crate::engine::providers::Timing;
use crate::engine::scope::Hidden;
use crate::order::{Node, NodeId};
use crate::plan::PlanMode;
use crate::scheduler::{Family, Graph, Lane, OpId, Outcome};

struct Planner<'c, 'p, 'e> {
    context: &'c PlanContext<'p, 'e>,
    driver: Driver<'p>,
    /// Those that have not ended.
    jobs: RefCell<HashMap<OpId, Rc<Job<'e>>>>,
    /// By node: the barrier that its instances hold up.
    finished: Vec<OpId>,
    stored_providers: BTreeSet<(NodeId, NodeId)>,
    families: RefCell<Families>,
    /// The blocks whose objects are refreshed before their turn.
    read_ahead: HashSet<NodeId>,
    /// The providers that are being asked where their objects are.
    located: RefCell<HashSet<ProviderInstanceAddr>>,
}

/// Jobs take about as long as others of their mode and type, unless only one of the two reads the cloud.
#[derive(Default)]
struct Families(HashMap<(Mode, Str, bool), Family>);

impl Families {
    const LOCATING: Family = Family(0);

    fn of(&mut self, context: &PlanContext, block: NodeId, reads: bool) -> Family {
        let (name, next) = (&context.block(block).name, Family(u32::try_from(self.0.len() + 1).unwrap_or(0)));
        *self.0.entry((name.mode, name.type_name.clone(), reads)).or_insert(next)
    }
}

/// Fills the context's draft and deferrals. Errors go to the walk's reporter.
pub async fn plan_all(context: &PlanContext<'_, '_>) {
    let walk = context.walk;
    expand::note_removed_blocks(context);
    let planner = Planner::new(context);
    let driven = planner.driver.run(&planner).await;
    walk.reporter.report(drive::explain(walk.run, &driven, &planner));
}

impl<'c, 'p, 'e> Planner<'c, 'p, 'e> {
    /// One operation for each node that has work. A block's instances are added once it has been expanded.
    fn new(context: &'c PlanContext<'p, 'e>) -> Self {
        let (walk, references) = (context.walk, &context.walk.references);
        let mut graph = Graph::new();
        let mut jobs = HashMap::new();
        let mut starts = Vec::new();
        let mut finished: Vec<OpId> = Vec::new();
        for id in references.all() {
            let node = references.node(id);
            let only_orders = matches!(node, Node::Module(_) | Node::Argument(..) | Node::Provider(_));
            let start = if context.selection.evaluates(id) && !only_orders {
                let op = graph.add(Lane::default());
                jobs.insert(op, Rc::new(Job::Node(id)));
                op
            } else {
                graph.barrier()
            };
            for &input in references.inputs(id) {
                graph.order(finished[input], start);
            }
            starts.push(start);
            if node.block().is_some() {
                let finish = graph.barrier();
                graph.order(start, finish);
                finished.push(finish);
            } else {
                finished.push(start);
            }
        }
        let stored_providers = stored_providers(context);
        for &(block, provider) in &stored_providers {
            graph.order(finished[provider], starts[block]);
        }
        let needed = ahead::surely_needed(context);
        let (mut families, mut read_ahead) = (Families::default(), HashSet::new());
        for block in references.all() {
            let Some((provider, refreshes)) = ahead::refreshes(context, block, &needed) else { continue };
            read_ahead.insert(block);
            let (lane, family) = (lane_of(context, block), families.of(context, block, true));
            for job in refreshes {
                let op = graph.add(lane);
                graph.set_family(op, family);
                graph.order(finished[provider], op);
                graph.order(op, starts[block]);
                jobs.insert(op, Rc::new(job));
            }
        }
        Self {
            context,
            driver: Driver::new(walk.run, &walk.reporter, graph),
            jobs: RefCell::new(jobs),
            finished,
            stored_providers,
            families: RefCell::new(families),
            read_ahead,
            located: RefCell::default(),
        }
    }

    async fn run(&self, job: &Job<'e>, attempt: u32) -> Result<()> {
        let context = self.context;
        match job {
            Job::Node(id) => self.evaluate(*id),
            Job::Refresh(job) => Box::pin(ahead::refresh(context, job, attempt)).await,
            Job::Locate(job) => Box::pin(ahead::locate(context, job)).await,
            Job::Orphan(orphan) => orphans::plan(context, orphan, attempt).await,
            Job::Desired(desired) => match desired.address.mode() {
                Mode::Managed => managed::plan(context, desired, attempt).await,
                Mode::Data => data::plan(context, desired, attempt).await,
                Mode::Ephemeral => self.open(desired).await,
                Mode::Action => invocations::check_arguments(context, desired),
            },
        }
    }

    fn evaluate(&self, id: NodeId) -> Result<()> {
        let (context, walk) = (self.context, self.context.walk);
        match walk.references.node(id) {
            Node::Resource(_) => {
                self.spawn(id, expand::jobs(context, id)?);
                Ok(())
            }
            Node::Call(path) => context.deferrals.check_module_instances(&context.draft, id, path),
            // A destroy evaluates only what its providers and data sources ask for.
            Node::Local(..) | Node::Output(..) | Node::Check(..) if context.mode() == PlanMode::Destroy => Ok(()),
            node => walk.checks.evaluate_node(&walk.names, walk.run.config(), node, context.severity()),
        }
    }

    async fn open(&self, desired: &Desired<'e>) -> Result<()> {
        // Like a data source, it waits for the apply if something that it depends on will change.
        if !data::awaited_blocks(self.context, desired).is_empty() {
            return Ok(());
        }
        let walk = self.context.walk;
        ephemeral::open(walk, desired.scope(&walk.names), desired.resource, &desired.address, Timing::AsPlanned).await
    }

    fn spawn(&self, block: NodeId, jobs: Vec<Job<'e>>) {
        let (context, lane) = (self.context, lane_of(self.context, block));
        let add = |job, family| {
            let op = self.driver.add_before(lane, family, self.finished[block]);
            self.jobs.borrow_mut().insert(op, Rc::new(job));
        };
        if let Some(first) = jobs.first().and_then(Job::task)
            && let Some(location) = ahead::location(context, block, &first.address)
            && self.located.borrow_mut().insert(location.provider.clone())
        {
            add(Job::Locate(location), Families::LOCATING);
        }
        for job in jobs {
            let reads = match &job {
                Job::Desired(desired) => context.walk.state.borrow().instance(&desired.address).is_some(),
                _ => true,
            };
            add(job, self.families.borrow_mut().of(context, block, reads && !self.read_ahead.contains(&block)));
        }
    }

    /// A delete needs only the stored object and its provider, so a destroy can do without any other data source.
    fn is_needed(&self, job: &Job) -> bool {
        let (context, references) = (self.context, &self.context.walk.references);
        if context.mode() != PlanMode::Destroy || references.mode(job.node()) != Some(Mode::Data) {
            return true;
        }
        self.stored_providers.iter().any(|&(block, provider)| {
            references.mode(block) == Some(Mode::Managed) && references.reaches(provider, job.node())
        })
    }

    /// Deals with an error that no further attempt would change.
    fn accept(&self, job: &Job, error: Error) {
        let (context, walk) = (self.context, self.context.walk);
        // The block's own turn meets the same error, unless it turns out not to need the object.
        if matches!(job, Job::Refresh(_) | Job::Locate(_)) {
            return;
        }
        if let (Error::Provider(error), Some(task)) = (&error, job.task())
            && let Cause::Deferral(reason) = error.cause
            && task.address.mode() != Mode::Ephemeral
        {
            return context.deferrals.defer_as_provider_asks(job.node(), &task.address, reason);
        }
        if !self.is_needed(job) {
            return walk.reporter.report_as_warnings(error);
        }
        walk.reporter.report(error.into_diagnostics());
        if walk.names.is_past_a_limit() {
            self.driver.halt();
        }
        if let Some(block) = walk.references.node(job.node()).block() {
            walk.names.objects.hide(block.clone(), Hidden::Failed);
            context.draft.note_pending(job.node(), &ModuleAddr::default());
        }
    }
}

impl Work for Planner<'_, '_, '_> {
    /// A failure counts as done, so that what depends on it is still looked at for errors of its own.
    async fn attempt(&self, op: OpId, number: u32) -> Result<()> {
        let job = self.jobs.borrow()[&op].clone();
        match self.run(&job, number).await {
            Ok(()) => {}
            Err(Error::Provider(error)) if self.outcome(op, &error) != Outcome::Failed && self.is_needed(&job) => {
                return Err(error.into());
            }
            Err(down @ Error::ProviderDown(_)) => return Err(down),
            Err(error) => self.accept(&job, error),
        }
        self.jobs.borrow_mut().remove(&op);
        Ok(())
    }

    /// While planning, only an overloaded cloud is waited for, or a refusal that a write just before may explain.
    fn outcome(&self, op: OpId, error: &ClassifiedError) -> Outcome {
        let is_opening = self.task(op).is_some_and(|task| task.address.mode() == Mode::Ephemeral);
        match drive::refusal_outside_the_plan(self.context.walk.run, error, Vec::new) {
            Outcome::NotReadyYet(refusal) if refusal.outside_suspect || is_opening || error.is_overload() => {
                Outcome::NotReadyYet(refusal)
            }
            _ => Outcome::Failed,
        }
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn task(&self, op: OpId) -> Option<Task> {
        self.jobs.borrow().get(&op)?.task()
    }
}

/// One lane for each provider, so that one cloud's throttling does not slow another's reads.
fn lane_of(context: &PlanContext, block: NodeId) -> Lane {
    let references = &context.walk.references;
    let provider = references.inputs(block).iter().find(|&&id| matches!(references.node(id), Node::Provider(_)));
    Lane(provider.and_then(|id| u32::try_from(id + 1).ok()).unwrap_or(0))
}

/// Each stored block with the provider that made its objects. That one refreshes and deletes them, although the block
/// may no longer name it.
fn stored_providers(context: &PlanContext) -> BTreeSet<(NodeId, NodeId)> {
    let (references, state) = (&context.walk.references, context.walk.state.borrow());
    let mut pairs = BTreeSet::new();
    for (&block, resources) in &context.stored {
        let firsts = resources.iter().filter_map(|it| state.resources.get(it)?.instances.values().next());
        let providers: BTreeSet<_> = firsts.map(|instance| &instance.provider.config).collect();
        for provider in providers.into_iter().filter_map(|it| references.id(&Node::Provider(it.clone()))) {
            // A provider that now depends on the block cannot also come before it.
            if !references.reaches(provider, block) {
                pairs.insert((block, provider));
            }
        }
    }
    pairs
}
