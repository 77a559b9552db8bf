//! Ends an apply: settles the outputs and the checks, and counts what was done.

use std::collections::{HashMap, HashSet};

use super::attempt::ApplyContext;
use super::findings;
use super::invoke;
use crate::address::{InstanceAddr, Mode, ModulePath};
use crate::diagnostic::Diagnostic;
use crate::engine::doubts::DoubtNotice;
use crate::engine::drive::{Driven, LastFailure, reason_of};
use crate::engine::event::{Finding, Report, Retried, Task, Verb};
use crate::order::{Node, NodeId, Op, Selection};
use crate::plan::{Action, Evidence, MissingDependency, PlanMode, keep_each_pair_once};
use crate::scheduler::{Fate, OpId};
use crate::state::State;

/// The state to save, and how the apply went. `remembered` are the dependencies from earlier runs that ordered it.
pub fn conclude(context: &ApplyContext, driven: &Driven, remembered: Vec<MissingDependency>) -> (State, Report) {
    let (walk, plan) = (context.walk, context.plan);
    let is_destroy = plan.request.mode == PlanMode::Destroy;
    settle_outputs(context, driven);
    invoke::tidy(context, driven);
    if driven.report.converged() {
        fail_for_standing_doubts(context);
        if is_destroy {
            drop_data(context);
        }
    }
    let findings = findings::find(context);
    let mut report = report(context, driven, findings.by_op);
    report.missing = missing_dependencies(context, &findings.missing, remembered);
    walk.run.learnt.remember(&walk.references, findings.missing);
    let mut state = walk.state.take();
    state.checks = if is_destroy { Vec::new() } else { walk.checks.results(&plan.checks) };
    if driven.report.converged() && !walk.reporter.has_errors() {
        state.unfinished = None;
    }
    state.vouch_for_contents();
    (state, report)
}

fn settle_outputs(context: &ApplyContext, driven: &Driven) {
    let (walk, plan) = (context.walk, context.plan);
    let mut evaluated: HashSet<NodeId> = HashSet::new();
    for (op, fate) in driven.report.fates() {
        if let (Some(Op::Evaluate(id)), Fate::Done) = (context.ops.get(op), fate) {
            evaluated.insert(id);
        }
    }
    for (name, change) in &plan.outputs {
        let value = match plan.request.mode {
            // What is left of the stack may still be needed by those who read its outputs.
            PlanMode::Destroy if !driven.report.converged() => None,
            PlanMode::Normal if change.action != Action::Delete => {
                let node = walk.references.id(&Node::Output(ModulePath::default(), name.clone()));
                node.filter(|id| evaluated.contains(id)).and_then(|_| walk.names.root_output(name).ok())
            }
            _ => Some(change.after.clone()),
        };
        // An output that could not be worked out keeps its stored value.
        let Some(value) = value.filter(|value| value.is_wholly_known()) else { continue };
        let mut state = walk.state.borrow_mut();
        state.deprecations.remove(name);
        if value.is_null() {
            state.outputs.remove(name);
            continue;
        }
        state.outputs.insert(name.clone(), value);
        if let Some(advice) = walk.run.config().root().outputs.get(name).and_then(|output| output.deprecated.clone()) {
            state.deprecations.insert(name.clone(), advice);
        }
    }
}

/// A run that ends with a doubt has not left the cloud as it should be, unless a later round may see to it.
fn fail_for_standing_doubts(context: &ApplyContext) {
    let (walk, plan) = (context.walk, context.plan);
    let state = walk.state.borrow();
    if state.doubts.is_empty() || plan.request.mode == PlanMode::RefreshOnly || !plan.deferred.is_empty() {
        return;
    }
    let selection = Selection::new(&walk.references, &plan.prior_state, &plan.request);
    for (address, doubt) in &state.doubts {
        if selection.includes_address(&walk.references, address) {
            let notice = DoubtNotice { state: &state, address, doubt, import_suffix: None };
            let detail = format!("This run does not create it, but its object may be alive. {}", notice.remedy());
            walk.reporter.report(Diagnostic::error(notice.summary(), detail).about(address));
        }
    }
}

fn drop_data(context: &ApplyContext) {
    let (walk, plan) = (context.walk, context.plan);
    let selection = Selection::new(&walk.references, &plan.prior_state, &plan.request);
    let mut state = walk.state.borrow_mut();
    let goes = |it: &InstanceAddr| it.mode() == Mode::Data && selection.includes_address(&walk.references, it);
    let going: Vec<InstanceAddr> = state.instances().map(|(address, _)| address).filter(goes).collect();
    for address in going {
        state.take(&address);
    }
}

fn report(context: &ApplyContext, driven: &Driven, mut findings: HashMap<OpId, Vec<Finding>>) -> Report {
    let mut report = Report::empty(driven.report.ending());
    report.imported = context.plan.changes.iter().filter(|change| change.importing.is_some()).count();
    report.forgotten = context.plan.changes.iter().filter(|change| change.action == Action::Forget).count();
    for (op, fate) in driven.report.fates() {
        let Some(task) = context.task(op) else { continue };
        let failure = driven.failures.get(&op);
        // What was made counts, even if its postcondition then failed.
        if context.completed.borrow().contains(&op) {
            match task.verb {
                Verb::Create => report.added += 1,
                Verb::Update => report.changed += 1,
                Verb::Delete => report.destroyed += 1,
                Verb::Invoke => report.invoked += 1,
                _ => {}
            }
            if let Some(Op::Write(index)) = context.ops.get(op) {
                report.forgotten += usize::from(context.plan.changes[index].action.forgets());
            }
            if let Some(failure) = failure.filter(|_| fate == Fate::Done) {
                report.retried.push(retried(context, task, failure, findings.remove(&op).unwrap_or_default()));
            } else if fate == Fate::Stuck {
                report.stuck.push(task);
            }
        } else if fate == Fate::Stuck && failure.is_some_and(LastFailure::was_refusal) {
            report.stuck.push(task);
        } else if matches!(fate, Fate::Failed | Fate::Stuck) && !context.departures.is_deferred(&task.address) {
            report.failed.push(task);
        } else {
            report.skipped.push(task);
        }
    }
    report
}

fn retried(context: &ApplyContext, task: Task, failure: &LastFailure, findings: Vec<Finding>) -> Retried {
    let (reason, message) = reason_of(context.walk.run, failure);
    Retried { task, attempts: failure.attempts, took: failure.took, reason, message, findings }
}

/// What this round's retries found, what its plan inferred, and what it `remembered`.
fn missing_dependencies(
    context: &ApplyContext,
    found: &[MissingDependency],
    remembered: Vec<MissingDependency>,
) -> Vec<MissingDependency> {
    let inferred = &context.plan.inferred.missing;
    let mut missing: Vec<_> = inferred.iter().chain(found).cloned().chain(remembered).collect();
    // A race has cost no retry that a dependency would have saved, so it is left to `settle fix`.
    missing.retain(|each| each.evidence != Evidence::Race);
    keep_each_pair_once(&mut missing);
    missing
}
