//! What every attempt of an apply can reach, and one attempt at one change.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use tokio::time::Instant;

use super::awaited::AwaitedNames;
use super::history::History;
use super::journal::Journal;
use super::outdated::Departures;
use super::suspects::SuspectIndex;
use super::twins::Twins;
use super::typo::Typos;
use crate::address::ProviderInstanceAddr;
use crate::config::Resource;
use crate::diagnostic::Diagnostic;
use crate::engine::drive::Driver;
use crate::engine::error::{Error, Result};
use crate::engine::event::{Event, Task, Verb};
use crate::engine::providers::Timing;
use crate::engine::relations::LateChecks;
use crate::engine::scope::{EvalScope, ImpureInputs, RepetitionData};
use crate::engine::walk::Walk;
use crate::lifecycle;
use crate::order::{Node, NodeId, Op, OpTable};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::provider::Remote;
use crate::scheduler::OpId;
use crate::schema::Schema;
use crate::value::Value;

pub struct ApplyContext<'a, 'e> {
    pub walk: &'a Walk<'e>,
    pub plan: &'a Plan,
    pub ops: &'a OpTable,
    /// The blocks that the plan changes.
    pub changing: &'a BTreeSet<NodeId>,
    pub driver: &'a Driver<'a>,
    pub journal: Journal<'a>,
    pub suspects: SuspectIndex<'a>,
    pub twins: Twins<'a>,
    pub typos: Typos<'a>,
    pub awaited: AwaitedNames,
    pub history: History,
    pub departures: Departures<'a>,
    pub late_checks: LateChecks<'a, 'e>,
    /// The writes and deletes that have been made, even if a postcondition then failed.
    pub completed: RefCell<HashSet<OpId>>,
    /// The operations that an earlier apply of the same plan has finished.
    pub finished_earlier: HashSet<OpId>,
    /// The objects whose postconditions are being waited for, as they were last read.
    pub waiting: RefCell<HashMap<OpId, Remote>>,
}

impl ApplyContext<'_, '_> {
    pub fn task(&self, op: OpId) -> Option<Task> {
        let is_passed_over = self.finished_earlier.contains(&op);
        match self.ops.get(op)? {
            Op::Write(index) if is_passed_over => self.task_of_waiting(op, index),
            Op::Verify(index) => self.task_of_waiting(op, index),
            Op::Delete(_) if is_passed_over => None,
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
                Some(Task { deposed: self.journal.key_of_doomed(change), ..Task::new(&change.address, Verb::Delete) })
            }
            Op::Invoke(index) => Some(Task::invoking(&self.plan.invocations[index].address)),
            Op::Evaluate(_) => None,
        }
    }

    /// An operation that writes nothing shows only while it waits.
    fn task_of_waiting(&self, op: OpId, change: usize) -> Option<Task> {
        self.waiting.borrow().contains_key(&op).then(|| Task::new(&self.plan.changes[change].address, Verb::Refresh))
    }

    /// Whether the delete of the change at this position has been made.
    pub fn has_deleted(&self, change: usize) -> bool {
        self.ops.id(Op::Delete(change)).is_none_or(|op| self.completed.borrow().contains(&op))
    }

    /// A provider is configured anew for writes if this plan changes something that its configuration refers to.
    pub fn timing(&self, provider: &ProviderInstanceAddr) -> Timing {
        let references = &self.walk.references;
        let node = references.id(&Node::Provider(provider.config.clone()));
        let follows_writes = self.plan.request.mode == PlanMode::Normal
            && node.is_some_and(|node| references.reached(node).any(|block| self.changing.contains(&block)));
        if follows_writes { Timing::AfterWrites } else { Timing::AsPlanned }
    }
}

/// One attempt at the write or the delete of one change.
#[derive(Clone, Copy)]
pub struct Attempt<'a, 'e> {
    pub context: &'a ApplyContext<'a, 'e>,
    pub op: OpId,
    pub change: &'a Change,
    pub number: u32,
    /// When the first attempt began.
    pub began: Instant,
    /// The same for all attempts, so that a retry sends the same `timestamp()` and `uuid()`.
    pub impure: ImpureInputs,
}

impl<'a, 'e> Attempt<'a, 'e> {
    /// The block of an instance that the plan keeps, and the scope of its expressions.
    pub fn scope(&self) -> Result<(&'e Resource, EvalScope<'a, 'e>)> {
        let (walk, address) = (self.context.walk, &self.change.address);
        let changed = || {
            let detail =
                "Its block no longer has this instance. A value or a file that count or for_each reads has changed.";
            Error::Outdated(Diagnostic::error(format!("The plan for {address} is out of date"), detail).into())
        };
        let resource = walk.run.config().resource(&address.resource.block()).ok_or_else(changed)?;
        let module = walk.names.module_instance(&address.resource.module)?.ok_or_else(changed)?;
        let expansion = walk.names.expansion(&module, resource)?;
        if !expansion.contains(&address.key) {
            return Err(changed());
        }
        let repetition = RepetitionData::of(&expansion, &address.key);
        Ok((resource, walk.names.scope(&module).with_repetition(repetition).with_impure(self.impure)))
    }

    /// The object that the plan started from, with what only the state keeps of it.
    pub fn prior(&self, schema: &Schema) -> Remote {
        let change = self.change;
        let instance = self.context.plan.prior_state.instance(&change.address);
        let object =
            instance.and_then(|it| change.deposed.as_ref().map_or(it.current.as_ref(), |key| it.deposed.get(key)));
        let has_identity = object.filter(|object| object.identity.is_some());
        let identity = has_identity.and_then(|object| lifecycle::decode(schema, object)?.identity);
        Remote { value: change.before.clone(), private: change.private.clone(), identity }
    }

    pub fn task(&self) -> Task {
        self.context.task(self.op).expect("writes and deletes are tasks")
    }

    pub fn started(&self, object: &Value) {
        let run = self.context.walk.run;
        run.emit(Event::Started { task: self.task(), attempt: self.number, label: run.label(object) });
    }

    /// The write has been made, but the task goes on while its postconditions are waited for.
    pub fn written(&self, object: &Value) {
        self.context.suspects.note_done(self.op, object);
        self.context.completed.borrow_mut().insert(self.op);
    }

    pub fn done(&self, object: &Value) {
        let (context, run) = (self.context, self.context.walk.run);
        self.written(object);
        let known_by = if context.suspects.is_delete(self.op) { &self.change.before } else { object };
        context.history.note_finished(self.op, self.began, known_by);
        if !context.suspects.is_delete(self.op) {
            context.departures.note_written(&context.walk.references, self.change, object);
            let names =
                || run.rules().name_texts(&self.change.provider.config.source, self.change.address.type_name(), object);
            context.awaited.take_waiters(names).into_iter().for_each(|op| context.driver.wake(op));
        }
        run.emit(Event::Done { task: self.task(), label: run.label(object), took: self.began.elapsed() });
    }
}
