//! Carries out one plan.
//!
//! Invariant: everything that was recorded before a mutation is synced before it is sent, so a crash at any moment
//! leaves each object in the state or in doubt by name.

mod create;
mod delete;
mod doubt;
mod finish;
mod provision;
mod suspects;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::suspects::Suspects;
use super::connections::Timing;
use super::drive::{Setback, Work};
use super::event::{Event, Task, Verb};
use super::world::{Each, Hidden, Luck, Phase, Site, World};
use super::{Applied, Engine};
use crate::address::{DeposedKey, InstanceAddr, Mode, ProviderInstanceAddr};
use crate::config::Resource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Severity};
use crate::lifecycle::{self, Placement};
use crate::order::{Extra, Node, NodeId, Op, Operations, Selection};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::provider::Remote;
use crate::scheduler::{OpId, Scheduler, Strategy};
use crate::state::{Object, Record};
use crate::store::Recorder;
use crate::value::Value;

/// What the attempts at one operation share.
#[derive(Clone)]
struct Memory {
    luck: Luck,
    began: Instant,
    /// The object that an earlier attempt made or changed, and how far it got with it.
    progress: Option<(Remote, Stage)>,
    /// A create was left in doubt, but it names its object, so it may be sent again.
    may_resend: bool,
    /// How many provisioners have run.
    provisioned: usize,
    /// The inputs that were last sent, in which to look for suspects.
    sent: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    HalfMade,
    Provisioning,
}

/// One attempt at the write or the delete of one change.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    op: OpId,
    index: usize,
    change: &'a Change,
    number: u32,
}

struct Applier<'a, 'e> {
    world: &'a World<'e>,
    plan: &'a Plan,
    recorder: &'a dyn Recorder,
    scheduler: RefCell<Scheduler>,
    ops: Vec<Option<Op>>,
    ids: HashMap<Op, OpId>,
    /// The blocks that the plan changes.
    changing: BTreeSet<NodeId>,
    memories: RefCell<HashMap<OpId, Memory>>,
    /// For each replacement that has made its new object first, the key of the old one.
    deposed: RefCell<HashMap<usize, DeposedKey>>,
    suspects: Suspects,
}

pub async fn apply(engine: &Engine, plan: &Plan, recorder: &dyn Recorder) -> Applied {
    let world = match begin(engine, plan, recorder).await {
        Ok(world) => world,
        Err(diagnostics) => {
            return Applied {
                state: plan.prior_state.clone(),
                report: finish::nothing_done(),
                diagnostics,
                declined: false,
            };
        }
    };
    let applier = Applier::new(&world, plan, recorder);
    let tasks = applier.ops.iter().filter(|op| matches!(op, Some(Op::Write(_) | Op::Delete(_)))).count();
    engine.emit(Event::Applying { tasks });
    applier.forget();
    let driven = world.leasing(applier.saving(engine.drive(&applier.scheduler, &applier))).await;
    applier.finish(driven).await
}

async fn begin<'e>(engine: &'e Engine, plan: &Plan, recorder: &dyn Recorder) -> Result<World<'e>> {
    if plan.errored {
        return Err(
            Diagnostic::error("Cannot apply incomplete plan", "Planning failed, so this plan is only a part.").into()
        );
    }
    let planned_at = jiff::Timestamp::from_second(plan.planned_at).unwrap_or_default();
    let mut world = World::new(engine, Phase::Apply, plan.prior_state.clone(), planned_at)?;
    world.fixed_variables = plan.variables.clone();
    world.only_stored = plan.request.mode != PlanMode::Normal;
    for change in plan.changes.iter().filter(|change| change.deposed.is_none()) {
        engine.secrets.learn(&change.before);
        if !change.after.is_null() {
            world.set_instance(&change.address, change.after.clone());
        }
    }
    for block in world.references.all().filter_map(|id| world.references.node(id).block()) {
        if plan.deferred.iter().any(|deferral| deferral.hides(block)) {
            world.hide(block.clone(), Hidden::Deferred);
        }
    }
    // The journal's records build on what refreshing found.
    recorder.save(&plan.prior_state).await?;
    Ok(world)
}

/// What a plan should say of its own apply.
pub fn foresee(world: &World, plan: &Plan) -> Diagnostics {
    let mut warnings: Diagnostics =
        plan.prior_state.doubts.iter().map(|(address, doubt)| doubt::warning(plan, address, doubt)).collect();
    let any = |wanted: fn(&Change) -> bool| plan.changes.iter().any(wanted);
    if any(|it| it.action == Action::Read)
        && any(|it| it.action.deletes() && (it.create_before_destroy || it.deposed.is_some()))
    {
        for (read, block) in operations(world, plan, &changing(world, plan)).early_reads {
            let (read, block) = (&plan.changes[read].address, world.references.node(block));
            let detail = format!(
                "{block} is deleted only after the writes that depend on it (create_before_destroy), and some of those need \
                 {read}. So the read comes first and may still see what is deleted. Plan again after this apply."
            );
            warnings.push(Diagnostic::warning("A read cannot wait for a delete", detail).about(read));
        }
    }
    warnings
}

fn changing(world: &World, plan: &Plan) -> BTreeSet<NodeId> {
    let acting = plan
        .changes
        .chunk_by(|a, b| a.address.resource == b.address.resource)
        .filter(|all| all.iter().any(|it| it.action != Action::NoOp));
    acting.filter_map(|changes| world.references.block_id(changes[0].address.resource.block())).collect()
}

fn operations(world: &World, plan: &Plan, changing: &BTreeSet<NodeId>) -> Operations {
    let references = &world.references;
    let selection = Selection::new(references, &plan.prior_state, &plan.request);
    let is_normal = plan.request.mode == PlanMode::Normal;
    let checked = |id: NodeId| {
        let node = references.node(id);
        let is_root_output = matches!(node, Node::Output(module, _) if module.is_root());
        is_normal && selection.evaluates(id) && (is_root_output || world.conditions_of(node).is_some())
    };
    let mut opened = BTreeSet::new();
    if references.all().any(|id| references.mode(id) == Some(Mode::Ephemeral)) {
        let acting = plan.changes.iter().filter(|change| change.action != Action::NoOp);
        let providers: BTreeSet<NodeId> =
            acting.filter_map(|it| references.id(&Node::Provider(it.provider.config.clone()))).collect();
        let users = changing
            .iter()
            .copied()
            .filter(|_| is_normal)
            .chain(providers)
            .chain(references.all().filter(|&id| checked(id)));
        opened.extend(
            users.flat_map(|id| references.reached(id)).filter(|&id| references.mode(id) == Some(Mode::Ephemeral)),
        );
        opened.retain(|&id| {
            !plan.deferred.iter().any(|it| references.node(id).block().is_some_and(|block| it.hides(block)))
        });
    }
    let mut extra = Extra::default();
    // The strict strategy deletes first, as OpenTofu does.
    if world.engine.setup.policy.strategy != Strategy::Strict {
        extra.releases.extend(plan.inferred.releases.iter().map(|(update, _)| update));
    }
    let is_inert = |change: &Change| {
        change.action == Action::Update
            && world.engine.traits(&change.provider.config.source, &change.address).repeatable
    };
    extra.inert.extend(plan.changes.iter().enumerate().filter(|(_, change)| is_inert(change)).map(|(index, _)| index));
    Operations::new(plan, world.config, references, |id| checked(id) || opened.contains(&id), &extra)
}

impl<'a, 'e> Applier<'a, 'e> {
    fn new(world: &'a World<'e>, plan: &'a Plan, recorder: &'a dyn Recorder) -> Self {
        let changing = changing(world, plan);
        let Operations { graph, ops, ids, .. } = operations(world, plan, &changing);
        let (memories, deposed, suspects) = Default::default();
        Self {
            world,
            plan,
            recorder,
            scheduler: world.engine.scheduler(graph),
            ops,
            ids,
            changing,
            memories,
            deposed,
            suspects,
        }
    }

    /// Runs `walk`, saving the state now and then if the recorder wants that.
    async fn saving<T>(&self, walk: impl Future<Output = T>) -> T {
        let Some(interval) = self.recorder.save_interval() else { return walk.await };
        let ended = tokio::sync::Notify::new();
        let saver = async {
            while tokio::time::timeout(interval, ended.notified()).await.is_err() {
                let saved = self.recorder.save(&self.world.state.borrow());
                if self.world.reported(saved.await).is_err() {
                    return self.scheduler.borrow_mut().halt();
                }
            }
        };
        let walk = async {
            let result = walk.await;
            ended.notify_one();
            result
        };
        tokio::join!(walk, saver).0
    }

    fn record(&self, record: Record) {
        self.world.state.borrow_mut().apply(&record);
        self.recorder.append(&record);
    }

    /// If the journal cannot be written, nothing more is started.
    async fn sync(&self) -> Result<()> {
        self.world.reported(self.recorder.sync().await).inspect_err(|_| self.scheduler.borrow_mut().halt())
    }

    /// Says in the journal that a mutation is coming, unless it touches nothing outside the state.
    async fn announce_mutation(&self, change: &Change, begin: Record) -> Result<()> {
        if self.is_repeatable(change) {
            return Ok(());
        }
        let unsent = matches!(begin, Record::BeginCreate { .. })
            && !self.world.state.borrow().doubts.contains_key(&change.address);
        self.record(begin);
        self.sync().await.inspect_err(|_| {
            if unsent {
                self.record(Record::Refused { address: change.address.clone() });
            }
        })
    }

    fn is_repeatable(&self, change: &Change) -> bool {
        self.world.engine.traits(&change.provider.config.source, &change.address).repeatable
    }

    fn forget(&self) {
        for change in self.plan.changes.iter().filter(|change| change.action == Action::Forget) {
            self.record(Record::Remove { address: change.address.clone(), deposed: change.deposed.clone() });
            let task = Task { deposed: change.deposed.clone(), ..Task::new(&change.address, Verb::Forget) };
            self.world.engine.emit(Event::Done { task, label: None, took: Duration::ZERO });
        }
    }

    fn block_of(&self, change: &Change) -> NodeId {
        self.world.references.block_id(change.address.resource.block()).expect("the graph has every block of the plan")
    }

    fn remember<T>(&self, op: OpId, with: impl FnOnce(&mut Memory) -> T) -> T {
        let fresh = || Memory {
            luck: Luck::draw(),
            began: Instant::now(),
            progress: None,
            may_resend: false,
            provisioned: 0,
            sent: None,
        };
        with(self.memories.borrow_mut().entry(op).or_insert_with(fresh))
    }

    /// The block of an instance that the plan keeps, and the scope of its expressions.
    fn site(&self, op: OpId, address: &InstanceAddr) -> Result<(&'e Resource, Site<'a, 'e>)> {
        let changed = || {
            Diagnostic::error(
                "Configuration changed since the plan",
                format!("It no longer has {address}. Has a file that it reads changed?"),
            )
        };
        let resource = self.world.config.resource(&address.resource.block()).ok_or_else(changed)?;
        let frame = self.world.frame(&address.resource.module)?.ok_or_else(changed)?;
        let expansion =
            Some(self.world.expansion(&frame, resource)?).filter(|it| it.contains(&address.key)).ok_or_else(changed)?;
        let luck = self.remember(op, |memory| memory.luck);
        Ok((resource, self.world.site(&frame).with_each(Each::of(&expansion, &address.key)).with_luck(luck)))
    }

    fn timing(&self, provider: &ProviderInstanceAddr) -> Timing {
        let references = &self.world.references;
        let node = references
            .id(&Node::Provider(provider.config.clone()))
            .filter(|_| self.plan.request.mode == PlanMode::Normal);
        let follows_writes =
            node.is_some_and(|node| references.reached(node).any(|block| self.changing.contains(&block)));
        if follows_writes { Timing::AfterWrites } else { Timing::AsPlanned }
    }

    /// Records `object` as the instance's current one. The first record of a new object deposes the old.
    fn put(
        &self,
        attempt: Attempt,
        schema: &crate::schema::Schema,
        object: &Remote,
        tainted: bool,
    ) -> Result<(), lifecycle::Trouble> {
        let Attempt { change, index, .. } = attempt;
        let placement = match change.address.mode() {
            Mode::Managed => Placement {
                dependencies: self.world.references.dependencies(self.block_of(change)).clone(),
                create_before_destroy: change.create_before_destroy,
            },
            _ => Placement::default(),
        };
        let stored = Arc::new(Object { tainted, ..lifecycle::encode(schema, object, placement)? });
        let deposes = change.action == Action::CreateThenDelete && !self.deposed.borrow().contains_key(&index);
        let depose = deposes.then(|| DeposedKey::from(format!("{:08x}", rand::random::<u32>())));
        self.deposed.borrow_mut().extend(depose.clone().map(|key| (index, key)));
        self.record(Record::Put {
            address: change.address.clone(),
            provider: change.provider.clone(),
            object: stored,
            depose,
        });
        self.world.set_instance(&change.address, object.value.clone());
        Ok(())
    }

    fn started(&self, attempt: Attempt, object: &Value) {
        let task = self.task(attempt.op).expect("writes and deletes are tasks");
        self.world.engine.emit(Event::Started { task, attempt: attempt.number, label: self.world.label(object) });
    }

    fn done(&self, attempt: Attempt, object: &Value) {
        self.note_change(attempt, object);
        let task = self.task(attempt.op).expect("writes and deletes are tasks");
        let took = self.remember(attempt.op, |memory| memory.began.elapsed());
        self.world.engine.emit(Event::Done { task, label: self.world.label(object), took });
    }

    async fn evaluate(&self, id: NodeId) -> Result<(), Setback> {
        let world = self.world;
        let Some(resource) = world.references.node(id).block().and_then(|block| world.config.resource(block)) else {
            return Ok(world.evaluate_node(id, Severity::Error)?);
        };
        for frame in &world.instances_of(world.references.node(id).module())?.frames {
            let expansion = world.expansion(frame, resource)?;
            for key in expansion.keys() {
                let site = world.site(frame).with_each(Each::of(&expansion, &key));
                let timing = self.timing(&ProviderInstanceAddr {
                    config: resource.provider.config.clone(),
                    key: Default::default(),
                });
                world.open(site, resource, &frame.address.resource(&resource.name).instance(key), timing).await?;
            }
        }
        Ok(())
    }
}

impl Work for Applier<'_, '_> {
    async fn attempt(&self, op: OpId, number: u32) -> Result<(), Setback> {
        let attempt = |index| Attempt { op, index, change: &self.plan.changes[index], number };
        // Boxed, because the largest of these would otherwise set the size of every attempt in flight.
        match self.ops[op.index()].expect("barriers are never started") {
            Op::Write(index) => match self.plan.changes[index].action {
                Action::Read => Box::pin(self.read(attempt(index))).await,
                Action::Update => Box::pin(self.update(attempt(index))).await,
                _ => Box::pin(self.create(attempt(index))).await,
            },
            Op::Delete(index) => Box::pin(self.delete(attempt(index))).await,
            Op::Verify(index) => self.verify(attempt(index)),
            Op::Evaluate(id) => Box::pin(self.evaluate(id)).await,
        }?;
        self.memories.borrow_mut().remove(&op);
        Ok(())
    }

    fn task(&self, op: OpId) -> Option<Task> {
        match (*self.ops.get(op.index())?)? {
            Op::Write(index) => {
                let change = &self.plan.changes[index];
                let verb = match change.action {
                    Action::Read => Verb::Read,
                    Action::Update => Verb::Update,
                    _ => Verb::Create,
                };
                Some(Task::new(&change.address, verb))
            }
            Op::Delete(index) => {
                let change = &self.plan.changes[index];
                let deposed = change.deposed.clone().or_else(|| self.deposed.borrow().get(&index).cloned());
                Some(Task { deposed, ..Task::new(&change.address, Verb::Delete) })
            }
            Op::Verify(_) | Op::Evaluate(_) => None,
        }
    }
}
