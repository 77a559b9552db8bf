//! Tells `order` what it needs to know of this run, to turn a plan into operations.

use std::collections::BTreeSet;

use super::checks::Conditions;
use super::limits;
use super::run::Run;
use crate::address::Mode;
use crate::diagnostic::Diagnostic;
use crate::order::{ChangeKinds, Node, NodeId, Operations, References, Selection};
use crate::plan::{Action, Plan, PlanMode};
use crate::scheduler::Strategy;

pub fn operations(run: &Run, references: &References, plan: &Plan) -> Operations {
    with_warnings(run, references, plan).0
}

/// Says where the order keeps a limit from counting a replacement as one change.
pub fn limit_warnings(run: &Run, references: &References, plan: &Plan) -> Vec<Diagnostic> {
    // Working out the order is dear.
    if run.rules().limits().is_empty() || !plan.changes.iter().any(|change| change.action.is_replace()) {
        return Vec::new();
    }
    with_warnings(run, references, plan).1
}

fn with_warnings(run: &Run, references: &References, plan: &Plan) -> (Operations, Vec<Diagnostic>) {
    let checked = checked_nodes(run, references, plan);
    let opened = ephemeral_blocks(references, plan, &checked);
    let evaluated = |id| checked.contains(&id) || opened.contains(&id);
    let limited = limits::limited_changes(run.rules(), plan);
    let mut kinds = change_kinds(run, plan);
    kinds.rolling.extend(limited.keys().filter(|&&index| plan.changes[index].action.is_replace()));
    let mut operations = Operations::new(plan, run.config(), references, evaluated, &kinds);
    let warnings = limits::impose(run.rules(), plan, &limited, &mut operations);
    (operations, warnings)
}

/// The blocks that the plan changes.
pub fn changing_blocks(references: &References, plan: &Plan) -> BTreeSet<NodeId> {
    let mut blocks = BTreeSet::new();
    for changes in plan.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
        if changes.iter().any(|change| change.action != Action::NoOp)
            && let Some(block) = references.block_id(changes[0].address.resource.block())
        {
            blocks.insert(block);
        }
    }
    blocks
}

/// The root outputs, and whatever else has conditions that new values may break.
fn checked_nodes(run: &Run, references: &References, plan: &Plan) -> BTreeSet<NodeId> {
    if plan.request.mode != PlanMode::Normal {
        return BTreeSet::new();
    }
    let selection = Selection::new(references, &plan.prior_state, &plan.request);
    let is_checked = |&id: &NodeId| {
        let node = references.node(id);
        let is_root_output = matches!(node, Node::Output(module, _) if module.is_root());
        selection.evaluates(id) && (is_root_output || Conditions::of_node(run.config(), node).is_some())
    };
    references.all().filter(is_checked).collect()
}

/// The ephemeral resources that the apply has a use for. Opening one may cost a credential, so no others are.
fn ephemeral_blocks(references: &References, plan: &Plan, checked: &BTreeSet<NodeId>) -> BTreeSet<NodeId> {
    let is_ephemeral = |&id: &NodeId| references.mode(id) == Some(Mode::Ephemeral);
    if !references.all().any(|id| is_ephemeral(&id)) {
        return BTreeSet::new();
    }
    let mut users = checked.clone();
    let acting = plan.changes.iter().filter(|change| change.action != Action::NoOp);
    users.extend(acting.filter_map(|change| references.id(&Node::Provider(change.provider.config.clone()))));
    users.extend(plan.invocations.iter().filter_map(|it| references.block_id(it.address.action.resource.block())));
    // A destroy evaluates no resource's arguments.
    if plan.request.mode == PlanMode::Normal {
        users.extend(changing_blocks(references, plan));
    }
    let mut opened: BTreeSet<NodeId> =
        users.into_iter().flat_map(|id| references.reached(id)).filter(is_ephemeral).collect();
    let hidden = plan.hidden();
    opened.retain(|&id| references.node(id).block().is_some_and(|it| !hidden.touches(it)));
    opened
}

fn change_kinds(run: &Run, plan: &Plan) -> ChangeKinds {
    let mut kinds = ChangeKinds::default();
    // The strict strategy deletes first, as OpenTofu does.
    if run.setup.policy.strategy != Strategy::Strict {
        kinds.releases.extend(plan.inferred.releases.iter().map(|(update, _)| update));
    }
    for (index, change) in plan.changes.iter().enumerate() {
        let (source, type_name) = (&change.provider.config.source, change.address.type_name());
        if change.action == Action::Update && run.rules().traits(source, type_name).repeatable {
            kinds.inert.insert(index);
        }
        if change.action == Action::Delete && run.rules().grants_access(source, type_name, &change.before) {
            kinds.revocations.insert(index);
        }
    }
    kinds
}
