//! Puts the results of a pass together as a plan, and adds what can be said only of the whole.

use std::collections::{BTreeMap, BTreeSet};

use super::context::PlanContext;
use super::relevant::relevant_attributes;
use crate::Str;
use crate::address::{InstanceKey, ModulePath};
use crate::diagnostic::Diagnostic;
use crate::engine::moves;
use crate::engine::run::Run;
use crate::lifecycle::same;
use crate::order::{Node, NodeId};
use crate::plan::{Action, OutputChange, Plan, PlanMode};
use crate::value::{Marks, Type, Value};

/// The plan lacks its prior state, which relations still read from the walk.
pub fn assemble(context: PlanContext, planned_at: jiff::Timestamp) -> Plan {
    let (walk, last_round) = (context.walk, context.inputs.earlier.last());
    if context.mode() == PlanMode::Normal && context.selection.is_everything() && !walk.reporter.has_errors() {
        walk.reporter.report(moves::check_vacated(walk.run.config(), &walk.names));
    }
    if last_round.is_none() {
        walk.reporter.report(walk.run.prepared.deprecations.warnings.clone());
        check_targeting(&context);
        check_replace_flags(&context);
    }
    context.deferrals.defer_deletes_in_use(&context.draft, &context.stored);

    // A later round looks at only some blocks, so it keeps what the earlier ones found of the others.
    let earlier_checks = if last_round.is_some() { walk.state.borrow().checks.clone() } else { Vec::new() };
    let outputs = outputs(&context);
    Plan {
        request: context.inputs.request.clone(),
        round: last_round.map_or(1, |last| last.round + 1),
        planned_at: planned_at.as_second(),
        variables: variables(walk.run),
        relevant: relevant_attributes(&context, &outputs),
        outputs,
        deferred: context.deferrals.all(),
        checks: walk.checks.results(&earlier_checks),
        changes: context.draft.into_changes(),
        drift: context.refresher.into_drift(),
        ..Plan::default()
    }
}

fn check_targeting(context: &PlanContext) {
    if context.selection.is_everything() {
        return;
    }
    let walk = context.walk;
    if context.inputs.request.invoke.is_none() {
        let detail = "With -target or -exclude, the plan may leave out changes that the configuration asks for.";
        walk.reporter.report(Diagnostic::warning("Resource targeting is in effect", detail));
    }
    for (to, from) in &context.inputs.moves.origins {
        if !context.selection.includes_address(&walk.references, to) {
            let detail = format!(
                "{from} has moved to {to}, which this run leaves out. Include it, or first apply without targeting."
            );
            walk.reporter.report(Diagnostic::error("Moved resource instances excluded by targeting", detail));
        }
    }
}

fn check_replace_flags(context: &PlanContext) {
    for address in context.inputs.request.replace.iter().filter(|address| address.key == InstanceKey::None) {
        let Some(first) = context.draft.first_from(address) else { continue };
        if first.resource == address.resource && first != *address {
            let detail =
                format!("-replace={address} names no instance, so it replaces nothing. Name one, such as {first}.");
            let warning = Diagnostic::warning("Incompletely-matched force-replace resource instance", detail);
            context.walk.reporter.report(warning);
        }
    }
}

fn variables(run: &Run) -> BTreeMap<Str, Value> {
    let mut values = BTreeMap::new();
    for variable in run.config().root().variables.values().filter(|variable| !variable.ephemeral) {
        let given = run.setup.inputs.get(&variable.name).map(|(given, _)| given.clone());
        if let Some(value) = given.or_else(|| crate::eval::variable(variable, None, None).ok()) {
            values.insert(variable.name.clone(), value.unmarked_deep());
        }
    }
    values
}

enum PlannedOutput {
    LeftAlone,
    Removed,
    Set(Value),
}

fn outputs(context: &PlanContext) -> BTreeMap<Str, OutputChange> {
    let stored = context.walk.state.borrow().outputs.clone();
    let names: BTreeSet<&Str> = stored.keys().chain(context.walk.run.config().root().outputs.keys()).collect();
    let null = || Value::null(Type::Dynamic);
    let mut changes = BTreeMap::new();
    for name in names {
        let before = stored.get(name);
        let (action, after) = match (before, planned_output(context, name)) {
            (_, PlannedOutput::LeftAlone) | (None, PlannedOutput::Removed) => continue,
            (Some(_), PlannedOutput::Removed) => (Action::Delete, null()),
            (None, PlannedOutput::Set(after)) => (if after.is_null() { Action::NoOp } else { Action::Create }, after),
            (Some(before), PlannedOutput::Set(after)) => {
                let is_same = same(before, &after) && before.marks() == after.marks();
                (if is_same { Action::NoOp } else { Action::Update }, after)
            }
        };
        changes.insert(name.clone(), OutputChange { action, before: before.cloned().unwrap_or_else(null), after });
    }
    changes
}

fn planned_output(context: &PlanContext, name: &Str) -> PlannedOutput {
    let walk = context.walk;
    let removed_if = |goes: bool| if goes { PlannedOutput::Removed } else { PlannedOutput::LeftAlone };
    let Some(id) = output_node(context, name) else { return removed_if(context.selection.is_everything()) };
    if context.mode() == PlanMode::Destroy {
        let loses_an_input = || walk.references.reached(id).any(|block| context.draft.is_pending(block));
        return removed_if(context.selection.is_everything() || loses_an_input());
    }
    if !context.selection.evaluates(id) {
        return PlannedOutput::LeftAlone;
    }
    let Ok(value) = walk.names.root_output(name) else { return PlannedOutput::LeftAlone };
    // Only the apply of a normal plan makes known what is unknown now.
    let can_settle = context.mode() == PlanMode::Normal || value.is_wholly_known();
    if can_settle && !value.marks().contains(Marks::EPHEMERAL) {
        PlannedOutput::Set(value)
    } else {
        PlannedOutput::LeftAlone
    }
}

fn output_node(context: &PlanContext, name: &Str) -> Option<NodeId> {
    context.walk.references.id(&Node::Output(ModulePath::default(), name.clone()))
}
