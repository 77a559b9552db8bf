//! Carries out one plan.
//!
//! Invariant: everything that was recorded before a mutation is synced before it is sent, so a crash at any moment
//! leaves each object in the state or in doubt by name.

mod create;
mod delete;
mod doubt;
mod evaluate;
mod finish;
mod half_made;
mod operations;
mod provision;
mod record;
mod suspects;
mod update;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

pub use self::operations::foresee;
use self::operations::{changing, operations};
use self::suspects::Suspects;
use super::connections::Timing;
use super::drive::{Driven, Setback, Work};
use super::event::{Event, Task, Verb};
use super::world::{Each, Hidden, Luck, Phase, Site, World};
use super::{Applied, Engine};
use crate::address::{DeposedKey, InstanceAddr, ProviderInstanceAddr};
use crate::config::Resource;
use crate::diagnostic::{Diagnostic, Result};
use crate::order::{Node, NodeId, Op, Operations};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::provider::Remote;
use crate::scheduler::{Ending, OpId, Scheduler};
use crate::store::Recorder;
use crate::value::Value;

/// What the attempts at one operation share.
#[derive(Clone)]
struct Memory {
    luck: Luck,
    began: Instant,
    /// The object that an earlier attempt made or changed, and how far it got with it.
    progress: Option<Stage>,
    /// How often a half-made object has been deleted, to be made again.
    remakes: u32,
    /// How long the last failed create took.
    create_took: Duration,
    /// An object had the name before the create was sent.
    name_was_taken: bool,
    /// A create that returned no object is known to have made one.
    made_object: bool,
    /// A create that was sent again after a doubt found its name taken.
    met_taken_name: bool,
    import_suffix: Option<crate::Str>,
    unfinished: Option<update::Unfinished>,
    /// The object as it was read after a delete failed.
    undeleted: Option<Remote>,
    /// A create was left in doubt, but it names its object, so it may be sent again.
    may_resend: bool,
    /// How many provisioners have run.
    provisioned: usize,
    /// The inputs that were last sent, in which to look for suspects.
    sent: Option<Value>,
}

#[derive(Clone)]
enum Stage {
    HalfMade(half_made::HalfMade),
    Provisioning(Remote),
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
    /// The writes and deletes that have been made, even if a postcondition then failed.
    completed: RefCell<HashSet<OpId>>,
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
    let driven = world.leasing(applier.saving(applier.drive())).await;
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
    engine.learn_variables(|name| plan.variables.get(name));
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

impl<'a, 'e> Applier<'a, 'e> {
    fn new(world: &'a World<'e>, plan: &'a Plan, recorder: &'a dyn Recorder) -> Self {
        let changing = changing(world, plan);
        let Operations { graph, ops, ids, .. } = operations(world, plan, &changing);
        let (memories, deposed, suspects, completed) = Default::default();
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
            completed,
        }
    }

    /// Runs the operations. If a delete that failed turns out to be done, what waited for it runs after all.
    async fn drive(&self) -> Driven {
        let engine = self.world.engine;
        let mut driven = engine.drive(&self.scheduler, self).await;
        while !engine.is_interrupted() && matches!(driven.report.ending(), Ending::Finished | Ending::NoProgress) {
            let gone = self.deletes_that_came_about(&driven).await;
            if gone.is_empty() {
                break;
            }
            let Operations { graph, .. } = operations(self.world, self.plan, &self.changing);
            self.scheduler.replace(engine.scheduler(graph).into_inner());
            driven = engine.drive_on(&self.scheduler, self, driven, &gone).await;
        }
        driven
    }

    fn is_repeatable(&self, change: &Change) -> bool {
        self.world.engine.traits(&change.provider.config.source, &change.address).repeatable
    }

    fn block_of(&self, change: &Change) -> NodeId {
        self.world.references.block_id(change.address.resource.block()).expect("the graph has every block of the plan")
    }

    fn remember<T>(&self, op: OpId, with: impl FnOnce(&mut Memory) -> T) -> T {
        let fresh = || Memory {
            luck: Luck::draw(),
            began: Instant::now(),
            progress: None,
            remakes: 0,
            create_took: Duration::ZERO,
            name_was_taken: false,
            made_object: false,
            met_taken_name: false,
            import_suffix: None,
            unfinished: None,
            undeleted: None,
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

    fn started(&self, attempt: Attempt, object: &Value) {
        let task = self.task(attempt.op).expect("writes and deletes are tasks");
        self.world.engine.emit(Event::Started { task, attempt: attempt.number, label: self.world.label(object) });
    }

    fn done(&self, attempt: Attempt, object: &Value) {
        self.note_change(attempt, object);
        self.completed.borrow_mut().insert(attempt.op);
        let task = self.task(attempt.op).expect("writes and deletes are tasks");
        let took = self.remember(attempt.op, |memory| memory.began.elapsed());
        self.world.engine.emit(Event::Done { task, label: self.world.label(object), took });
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

    fn has_completed(&self, op: OpId) -> bool {
        self.completed.borrow().contains(&op)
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
