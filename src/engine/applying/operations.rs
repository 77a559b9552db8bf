//! Tells `order` what it needs to know of this run, to turn a plan into operations.

use std::collections::BTreeSet;

use super::doubt;
use crate::address::Mode;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::world::World;
use crate::order::{Extra, Node, NodeId, Operations, Selection};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::scheduler::Strategy;

/// What a plan should say of its own apply.
pub fn foresee(world: &World, plan: &Plan) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    for (address, doubt) in &plan.prior_state.doubts {
        let change = plan.changes.binary_search_by(|it| it.address.cmp(address)).ok().map(|at| &plan.changes[at]);
        let suffix = change.and_then(|change| crate::engine::relations::import_suffix(world, change));
        warnings.push(doubt::warning(plan, address, doubt, &suffix.unwrap_or_default()));
    }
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

/// The blocks that the plan changes.
pub fn changing(world: &World, plan: &Plan) -> BTreeSet<NodeId> {
    let acting = plan
        .changes
        .chunk_by(|a, b| a.address.resource == b.address.resource)
        .filter(|all| all.iter().any(|it| it.action != Action::NoOp));
    acting.filter_map(|changes| world.references.block_id(changes[0].address.resource.block())).collect()
}

pub fn operations(world: &World, plan: &Plan, changing: &BTreeSet<NodeId>) -> Operations {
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
