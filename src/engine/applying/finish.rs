//! Ends an apply: settles the outputs, saves the state, and says how it went.

use super::Applier;
use crate::address::{InstanceAddr, Mode, ModulePath};
use crate::engine::Applied;
use crate::engine::drive::{Driven, Struggle, Work};
use crate::engine::event::{Report, Retried, Verb};
use crate::order::{Node, Op, Selection};
use crate::plan::{Action, PlanMode};
use crate::scheduler::{Ending, Fate, OpId, Outcome};

pub fn nothing_done() -> Report {
    let (retried, failed, stuck, skipped) = Default::default();
    Report {
        ending: Ending::Halted,
        added: 0,
        changed: 0,
        destroyed: 0,
        imported: 0,
        forgotten: 0,
        retried,
        failed,
        stuck,
        skipped,
    }
}

impl Applier<'_, '_> {
    pub(super) async fn finish(self, driven: Driven) -> Applied {
        let (world, engine) = (self.world, self.world.engine);
        world.report(engine.explain(&driven, &self));
        self.report_unsettled_doubts(&driven);
        if driven.report.converged() {
            self.fail_for_standing_doubts();
        }
        let mut fates = vec![None; self.ops.len()];
        driven.report.fates().for_each(|(op, fate)| fates[op.index()] = Some(fate));
        let is_done = |op: Op| self.ids.get(&op).is_some_and(|id| fates[id.index()] == Some(Fate::Done));
        self.settle_outputs(&is_done, driven.report.converged());
        if self.plan.request.mode == PlanMode::Destroy && driven.report.converged() {
            self.drop_data();
        }
        let report = self.report(&driven);

        let mut state = world.state.take();
        state.checks = if self.plan.request.mode == PlanMode::Destroy {
            Vec::new()
        } else {
            world.ledger.results(&self.plan.checks)
        };
        world.reported(self.recorder.save(&state).await).ok();
        engine.recent.save();
        Applied { state, report, diagnostics: world.take_diagnostics(), declined: false }
    }

    /// An output that could not be worked out keeps its stored value.
    fn settle_outputs(&self, is_done: &impl Fn(Op) -> bool, converged: bool) {
        let world = self.world;
        for (name, change) in &self.plan.outputs {
            let node = world.references.id(&Node::Output(ModulePath::default(), name.clone()));
            let value = match self.plan.request.mode {
                PlanMode::Destroy if !converged => None,
                PlanMode::Normal if change.action != Action::Delete => {
                    node.filter(|&id| is_done(Op::Evaluate(id))).and_then(|_| world.output(&world.root(), name).ok())
                }
                _ => Some(change.after.clone()),
            };
            let outputs = &mut world.state.borrow_mut().outputs;
            match value.filter(|value| value.is_wholly_known()) {
                Some(value) if value.is_null() => drop(outputs.remove(name)),
                Some(value) => drop(outputs.insert(name.clone(), value)),
                None => {}
            }
        }
    }

    fn drop_data(&self) {
        let references = &self.world.references;
        let selection = Selection::new(references, &self.plan.prior_state, &self.plan.request);
        let goes = |address: &InstanceAddr| {
            address.mode() == Mode::Data
                && references.block_id(address.resource.block()).is_some_and(|id| selection.includes(id, address))
        };
        let mut state = self.world.state.borrow_mut();
        for address in state.instances().map(|(address, _)| address).filter(goes).collect::<Vec<_>>() {
            state.take(&address);
        }
    }

    fn report(&self, driven: &Driven) -> Report {
        let count = |wanted: fn(&crate::plan::Change) -> bool| self.plan.changes.iter().filter(|it| wanted(it)).count();
        let (imported, forgotten) = (count(|it| it.importing.is_some()), count(|it| it.action == Action::Forget));
        let mut report = Report { ending: driven.report.ending(), imported, forgotten, ..nothing_done() };
        for (op, fate) in driven.report.fates() {
            let Some(task) = self.task(op) else { continue };
            let struggle = driven.struggles.get(&op);
            let was_refused = struggle.is_some_and(|it| matches!(it.last.outcome, Outcome::NotReadyYet(_)));
            // What was made counts, even if its postcondition then failed.
            match if self.has_completed(op) { Fate::Done } else { fate } {
                Fate::Done => {
                    match task.verb {
                        Verb::Create => report.added += 1,
                        Verb::Update => report.changed += 1,
                        Verb::Delete => report.destroyed += 1,
                        _ => {}
                    }
                    report.retried.extend(struggle.filter(|_| fate == Fate::Done).map(|struggle| {
                        let (reason, message) = self.world.engine.reason_of(&struggle.last);
                        Retried {
                            attempts: struggle.attempts,
                            took: struggle.took,
                            reason,
                            message,
                            advice: self.advice(op, struggle),
                            task,
                        }
                    }));
                }
                Fate::Stuck if was_refused => report.stuck.push(task),
                Fate::Failed | Fate::Stuck => report.failed.push(task),
                _ => report.skipped.push(task),
            }
        }
        report
    }

    /// The dependency that would have put a suspect first, if the configuration lacks it.
    fn advice(&self, op: OpId, struggle: &Struggle) -> Option<String> {
        let references = &self.world.references;
        let refused = self.task(op)?;
        let suspects = match &struggle.last.outcome {
            Outcome::NotReadyYet(refusal) => &refusal.suspects,
            Outcome::Unexplained(suspects) => suspects,
            _ => return None,
        };
        suspects.iter().filter_map(|&op| self.task(op)).find_map(|suspect| {
            let (user, used) = match (refused.verb, suspect.verb) {
                (Verb::Delete, Verb::Delete) => (&suspect, &refused),
                (Verb::Delete, _) | (_, Verb::Delete) => return None,
                _ => (&refused, &suspect),
            };
            let (user, used) = (user.address.resource.block(), used.address.resource.block());
            let (user_id, used_id) = references.block_id(user.clone()).zip(references.block_id(used.clone()))?;
            let reaches = |from, to| from == to || references.reached(from).any(|id| id == to);
            if reaches(user_id, used_id) || reaches(used_id, user_id) {
                return None;
            }
            Some(if user.module == used.module {
                format!("To avoid this retry, refer to {0} in {user}, or give it depends_on = [{0}].", used.name)
            } else {
                format!(
                    "To avoid this retry, make {user} depend on {used}, through a module's inputs or its depends_on."
                )
            })
        })
    }
}
