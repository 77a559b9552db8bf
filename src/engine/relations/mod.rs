//! What global IDs and relations mean for a plan and for its order.
//!
//! [`review`] runs after each walk of a plan, while providers are still up. If it names more instances to replace, the
//! configuration is walked again with those, reusing all reads. The order that it finds is kept in the plan.
//!
//! Invariant: a false alarm is worse than a miss, so nothing is claimed from what is unknown.

mod collisions;
mod containment;
mod findings;
mod foreign;
mod graph;
mod held;
mod late;
mod locations;
mod missing;
mod naming;
mod ordering;

use std::collections::{BTreeMap, BTreeSet};

pub use late::LateChecks;
pub use locations::{ask_location, read as read_for_rules};
pub use naming::{Naming, containers, import_suffix, naming, predates};

use self::findings::Findings;
use self::graph::RelationGraph;
use self::locations::ProviderLocations;
use super::walk::Walk;
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr};
use crate::plan::{Action, Change, Plan, PlanMode, Why};
use crate::rules::{RelationKind, Rules};
use crate::state::State;
use crate::value::Value;

/// Checks and completes the plan, or else gives the instances that it must also replace.
pub async fn review(walk: &Walk<'_>, plan: &mut Plan) -> BTreeMap<InstanceAddr, Why> {
    let configurations = walk.run.config().modules.values().flat_map(|module| module.providers.keys());
    walk.reporter.report(walk.run.rules().unused_locations(configurations));
    let locations = ProviderLocations::of_plan(walk, plan).await;
    if locations.is_empty() {
        return BTreeMap::new();
    }
    let mut findings = Findings::new(locations.rules, walk.run.config());
    let mut graph = RelationGraph::of_plan(plan, &walk.state.borrow(), &locations);
    findings.diagnostics.extend(graph.misspelt_attributes());

    if plan.request.mode != PlanMode::RefreshOnly {
        let shared = collisions::shared_deletes(&graph, &findings);
        for &(leaver, keeper) in &shared {
            let change = graph.members[leaver].change.expect("only a planned change deletes");
            leave_to(&mut plan.changes[change], &graph.members[keeper].address);
        }
        if !shared.is_empty() {
            graph = RelationGraph::of_plan(plan, &walk.state.borrow(), &locations);
        }
        let replacements = containment::replacements(&graph, &findings);
        if !replacements.is_empty() {
            return replacements
                .into_iter()
                .map(|(member, why)| (graph.members[member].address.clone(), why))
                .collect();
        }
        let turned = held::turn_around(walk, &graph, &plan.changes, &mut findings);
        for &change in &turned {
            plan.changes[change].action = Action::CreateThenDelete;
            plan.changes[change].create_before_destroy = true;
        }
        if !turned.is_empty() {
            graph = RelationGraph::of_plan(plan, &walk.state.borrow(), &locations);
        }
        collisions::check(&graph, &plan.changes, &mut findings);
        containment::check(&graph, &plan.changes, &mut findings);
        if !findings.diagnostics.has_errors() {
            foreign::check(walk, &graph, &plan.changes, &locations, &mut findings).await;
        }
        plan.inferred = ordering::infer(&graph, &plan.changes, &findings);
        plan.inferred.missing = missing::find(walk, &graph, plan, &locations);
    }

    // Providers are configured without marks, so a secret may have got into a location unmarked.
    let is_public = |id: &Str| *walk.run.secrets.redact(id) == **id;
    for member in &graph.members {
        let profile =
            if member.after.ids.is_empty() && !member.action.creates() { &member.before } else { &member.after };
        if let Some(change) = member.change {
            plan.changes[change].global_ids = profile.shown_ids().filter(is_public).collect();
        }
    }
    walk.reporter.report(findings.diagnostics);
    BTreeMap::new()
}

/// Takes the delete out of a change, because `keeper` holds the same object.
fn leave_to(change: &mut Change, keeper: &InstanceAddr) {
    change.why = Some(Why::SharedWith(keeper.clone()));
    if change.action.is_replace() {
        change.action = Action::Create;
        change.before = Value::null(change.before.ty());
        change.replace_paths.clear();
    } else {
        change.action = Action::Forget;
    }
}

/// The IDs of an instance's current object, as far as the state alone can tell.
pub fn stored_ids(rules: &Rules, state: &State, address: &InstanceAddr) -> Vec<Str> {
    let graph = RelationGraph::of_state(state, &ProviderLocations::of_state(rules, state));
    let current = graph.members.iter().find(|member| member.address == *address && member.deposed.is_none());
    current.into_iter().flat_map(|member| member.before.shown_ids()).collect()
}

/// The relations among the stored objects, by block: the dependent, how it is tied, and to what.
pub fn stored_relations(rules: &Rules, state: &State) -> BTreeSet<(BlockAddr, RelationKind, BlockAddr)> {
    let graph = RelationGraph::of_state(state, &ProviderLocations::of_state(rules, state));
    let block = |member: usize| graph.members[member].address.resource.block();
    graph
        .stored_relations()
        .into_iter()
        .map(|relation| (block(relation.dependent), relation.kind, block(relation.target)))
        .collect()
}
