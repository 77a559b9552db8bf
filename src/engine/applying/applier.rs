//! Runs the operations of a plan through the scheduler, and keeps what each has got done between its attempts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::attempt::{ApplyContext, Attempt};
use super::awaited::AwaitedNames;
use super::create::{self, CreateProgress};
use super::delete::{self, DeleteProgress};
use super::history::History;
use super::invoke::{self, Invoking};
use super::journal::Journal;
use super::outcome::outcome;
use super::outdated::{Departures, NextRound};
use super::suspects::SuspectIndex;
use super::twins::Twins;
use super::typo::Typos;
use super::update::{self, UpdateProgress};
use super::{evaluate, read, resuming, summary, waiting};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::doubts::DoubtNotice;
use crate::engine::drive::{self, Driven, Driver, Work};
use crate::engine::error::{ClassifiedError, Error, Result};
use crate::engine::event::{Event, Report, Task, Verb};
use crate::engine::leftovers::Leftovers;
use crate::engine::operations::{changing_blocks, operations};
use crate::engine::relations::LateChecks;
use crate::engine::run::Run;
use crate::engine::scope::{Hidden, ImpureInputs, Phase};
use crate::engine::walk::Walk;
use crate::order::{Op, Operations};
use crate::plan::{Action, Plan};
use crate::scheduler::{Ending, Fate, OpId, Outcome};
use crate::state::State;
use crate::store::Recorder;

/// The end of an apply, good or bad. The state has been saved unless the diagnostics say otherwise.
pub struct Applied {
    pub state: State,
    /// Summed over the rounds.
    pub report: Report,
    pub diagnostics: Diagnostics,
    /// A later round was not approved.
    pub declined: bool,
}

pub async fn apply(run: &Run, plan: &Plan, recorder: &dyn Recorder, next_round: NextRound<'_>) -> (Applied, Leftovers) {
    let walk = match begin(run, plan, recorder).await {
        Ok(walk) => walk,
        Err(diagnostics) => {
            let (state, report) = (plan.starting_state().clone(), Report::empty(Ending::Halted));
            return (Applied { state, report, diagnostics, declined: false }, Leftovers::default());
        }
    };
    let mut ordered = operations(run, &walk.references, plan);
    let remembered = run.learnt.add_hints(&walk.references, plan, &mut ordered);
    let Operations { graph, table, .. } = ordered;
    let changing = changing_blocks(&walk.references, plan);
    let driver = Driver::new(run, &walk.reporter, graph);
    let finished_earlier = resuming::finished_operations(&walk, plan, &table);
    let tasks = table.all().filter(|op| matches!(op, Op::Write(_) | Op::Delete(_) | Op::Invoke(_))).count()
        - finished_earlier.len();
    let context = ApplyContext {
        walk: &walk,
        plan,
        ops: &table,
        changing: &changing,
        driver: &driver,
        journal: Journal::new(&walk, plan, recorder, &driver),
        suspects: SuspectIndex::new(run, &walk.references, plan, &table, &changing),
        twins: Twins::new(plan),
        typos: Typos::new(run, plan),
        awaited: AwaitedNames::default(),
        history: History::default(),
        departures: Departures::new(next_round),
        late_checks: LateChecks::new(&walk, plan),
        completed: RefCell::new(finished_earlier.clone()),
        finished_earlier,
        waiting: RefCell::default(),
    };
    let applier = Applier { context: &context, memories: RefCell::default() };

    run.emit(Event::Applying { tasks });
    applier.forget();
    let driven = walk.leases.during(context.journal.saving_during(applier.run(&driver))).await;

    walk.reporter.report(drive::explain(run, &driven, &applier));
    applier.report_unsettled_doubts(&driven);
    context.late_checks.after_apply(|change| context.has_deleted(change)).await;
    let (state, report) = summary::conclude(&context, &driven, remembered);
    walk.reporter.keep(recorder.save(&state).await).ok();
    run.recent.save();
    let leftovers = context.departures.leftovers(&walk.references, plan, &table, &driven.report);
    (Applied { state, report, diagnostics: walk.take_diagnostics(), declined: false }, leftovers)
}

async fn begin<'e>(run: &'e Run, plan: &Plan, recorder: &dyn Recorder) -> Result<Walk<'e>, Diagnostics> {
    if plan.errored {
        let detail = "Planning failed, so this plan is only a part.";
        return Err(Diagnostic::error("Cannot apply incomplete plan", detail).into());
    }
    run.pool.close_if_stale().await;
    let phase = Phase::Apply { mode: plan.request.mode, variables: plan.variables.clone() };
    let planned_at = jiff::Timestamp::from_second(plan.planned_at).unwrap_or_default();
    let walk = Walk::new(run, phase, plan.starting_state().clone(), planned_at)?;
    // A saved plan was made by another run.
    if !run.secrets.has_seen_a_plan() {
        run.secrets.learn_what_is_shown(plan);
    }
    run.learn_secret_variables(|name| plan.variables.get(name));

    // Until an instance is written, expressions see it as the plan left it.
    for change in plan.changes.iter().filter(|change| change.deposed.is_none()) {
        run.secrets.learn(&change.before);
        if !change.after.is_null() {
            walk.names.objects.set(&change.address, change.after.clone());
        }
    }
    let hidden = plan.hidden();
    for block in walk.references.all().filter_map(|id| walk.references.node(id).block()) {
        if hidden.touches(block) {
            walk.names.objects.hide(block.clone(), Hidden::Deferred);
        }
    }
    // The journal's records build on what refreshing found.
    recorder.save(plan.starting_state()).await?;
    Ok(walk)
}

struct Applier<'a, 'e> {
    context: &'a ApplyContext<'a, 'e>,
    /// Of the operations that have been tried and are not done. An attempt takes its own out while it runs.
    memories: RefCell<HashMap<OpId, Box<Memory>>>,
}

/// What the attempts at one operation share. It uses only the progress of its own kind.
struct Memory {
    began: Instant,
    impure: ImpureInputs,
    create: CreateProgress,
    update: Option<UpdateProgress>,
    delete: DeleteProgress,
}

impl<'a, 'e> Applier<'a, 'e> {
    /// Forgetting reaches no cloud, so it needs no order.
    fn forget(&self) {
        for change in self.context.plan.changes.iter().filter(|change| change.action == Action::Forget) {
            self.context.journal.remove(&change.address, change.deposed.clone());
            let task = Task { deposed: change.deposed.clone(), ..Task::new(&change.address, Verb::Forget) };
            self.context.walk.run.emit(Event::Done { task, label: None, took: Duration::ZERO });
        }
    }

    /// Runs the operations. If a delete that failed turns out to be done, what waited for it runs after all.
    async fn run(&self, driver: &Driver<'_>) -> Driven {
        let walk = self.context.walk;
        let mut driven = driver.run(self).await;
        while !walk.run.is_interrupted() && matches!(driven.report.ending(), Ending::Finished | Ending::NoProgress) {
            let come_about = self.deletes_that_came_about(&driven).await;
            if come_about.is_empty() {
                break;
            }
            let mut ordered = operations(walk.run, &walk.references, self.context.plan);
            walk.run.learnt.add_hints(&walk.references, self.context.plan, &mut ordered);
            driven = driver.run_again(self, ordered.graph, driven, &come_about).await;
        }
        driven
    }

    async fn deletes_that_came_about(&self, driven: &Driven) -> Vec<OpId> {
        let check = async |op: OpId| {
            let Some(Op::Delete(index)) = self.context.ops.get(op) else { return None };
            let mut memory = self.take_memory(op);
            let attempt = self.attempt_at(op, index, driven.report.attempts(op), &memory);
            if delete::has_come_about(attempt, &mut memory.delete).await {
                return Some(op);
            }
            self.memories.borrow_mut().insert(op, memory);
            None
        };
        let failed = driven.report.fates().filter(|(_, fate)| matches!(fate, Fate::Failed | Fate::Stuck));
        let checks = stream::iter(failed).map(|(op, _)| check(op)).buffered(self.context.walk.run.reads_at_once());
        checks.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    /// Reports the doubts that a further attempt would have settled, had the run gone on.
    fn report_unsettled_doubts(&self, driven: &Driven) {
        let (walk, memories) = (self.context.walk, self.memories.borrow());
        let state = walk.state.borrow();
        for (op, _) in driven.failures.iter().filter(|(_, failure)| failure.was_refusal()) {
            let Some(Task { address, verb: Verb::Create, .. }) = &self.context.task(*op) else { continue };
            let Some(doubt) = state.doubts.get(address) else { continue };
            let import_suffix = memories.get(op).and_then(|memory| memory.create.import_suffix.as_deref());
            walk.reporter.report(DoubtNotice { state: &state, address, doubt, import_suffix }.warning());
        }
    }

    async fn invoke(&self, op: OpId, index: usize, number: u32) -> Result<()> {
        let (context, memory) = (self.context, self.take_memory(op));
        let (invocation, began, impure) = (&context.plan.invocations[index], memory.began, memory.impure);
        let result = Invoking { context, op, invocation, number, began, impure }.run().await;
        result.inspect_err(|_| drop(self.memories.borrow_mut().insert(op, memory)))
    }

    fn take_memory(&self, op: OpId) -> Box<Memory> {
        self.memories.borrow_mut().remove(&op).unwrap_or_else(|| {
            Box::new(Memory {
                began: Instant::now(),
                impure: ImpureInputs::draw(),
                create: CreateProgress::default(),
                update: None,
                delete: DeleteProgress::default(),
            })
        })
    }

    fn attempt_at(&self, op: OpId, index: usize, number: u32, memory: &Memory) -> Attempt<'a, 'e> {
        let (context, began, impure) = (self.context, memory.began, memory.impure);
        Attempt { context, op, change: &context.plan.changes[index], number, began, impure }
    }
}

impl Work for Applier<'_, '_> {
    async fn attempt(&self, op: OpId, number: u32) -> Result<()> {
        // Each is boxed, because the largest would otherwise set the size of every attempt in flight.
        let kind = self.context.ops.get(op).expect("barriers are never started");
        let index = match kind {
            Op::Write(index) | Op::Delete(index) | Op::Verify(index) => index,
            Op::Evaluate(id) => return Box::pin(evaluate::evaluate(self.context, id)).await,
            Op::Invoke(index) => return Box::pin(self.invoke(op, index, number)).await,
        };
        let is_first = !self.memories.borrow().contains_key(&op);
        let mut memory = self.take_memory(op);
        let attempt = self.attempt_at(op, index, number, &memory);
        if is_first && matches!(kind, Op::Write(_)) {
            invoke::mark_due(self.context, &attempt.change.address);
        }
        let tried = self.context.history.now();
        let awaited = self.context.waiting.borrow().get(&op).cloned();
        let is_finished = self.context.finished_earlier.contains(&op);
        let result = match (kind, attempt.change.action) {
            _ if let Some(object) = awaited => Box::pin(waiting::read_again(attempt, object)).await,
            (Op::Delete(_), _) if is_finished => Ok(()),
            _ if is_finished => Box::pin(resuming::pass_write(attempt)).await,
            (Op::Delete(_), _) => Box::pin(delete::delete(attempt, &mut memory.delete)).await,
            (Op::Verify(_), _) => evaluate::verify(attempt),
            (_, Action::Read) => Box::pin(read::read(attempt)).await,
            (_, Action::Update) => Box::pin(update::update(attempt, &mut memory.update)).await,
            _ => Box::pin(create::create(attempt, &mut memory.create)).await,
        };
        if let Err(Error::Provider(error)) = &result {
            self.context.history.note_error(op, tried, error);
        }
        let result = result.map_err(|error| match error {
            Error::Outdated(departure) => self.context.departures.defer(self.context.walk, attempt.change, *departure),
            error => error,
        });
        match result {
            Ok(()) => {}
            // It has not begun, and all that wait for one provider would otherwise be remembered at once.
            Err(Error::ProviderDown(_)) if is_first => {}
            Err(_) => drop(self.memories.borrow_mut().insert(op, memory)),
        }
        result
    }

    fn outcome(&self, op: OpId, error: &ClassifiedError) -> Outcome {
        match self.context.ops.get(op) {
            Some(Op::Write(_) | Op::Delete(_)) => outcome(self.context, op, error),
            _ => drive::refusal_outside_the_plan(self.context.walk.run, error, || self.grants()),
        }
    }

    fn grants(&self) -> Vec<OpId> {
        self.context.suspects.grants(None)
    }

    fn diagnosis(&self, op: OpId, error: &ClassifiedError) -> Option<String> {
        let Some(Op::Write(index)) = self.context.ops.get(op) else { return None };
        self.context.typos.suggestion(&self.context.plan.changes[index], error)
    }

    fn task(&self, op: OpId) -> Option<Task> {
        self.context.task(op)
    }

    fn has_completed(&self, op: OpId) -> bool {
        self.context.completed.borrow().contains(&op) && !self.context.waiting.borrow().contains_key(&op)
    }
}
