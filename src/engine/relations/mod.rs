//! What global IDs and relations mean for a plan and for its order.
//!
//! [`review`] runs after each walk of a plan, while providers are still up. If it names more instances to replace, the
//! configuration is walked again with those, reusing all reads. The order that it finds is kept in the plan.
//!
//! Invariant: a false alarm is worse than a miss, so nothing is claimed from what is unknown.

mod collisions;
mod containment;
mod doubtful;
mod findings;
mod foreign;
mod ordering;
mod sites;
mod web;

use std::collections::{BTreeMap, BTreeSet};

pub use doubtful::{Clues, clues, import_suffix, predates};

use self::findings::Findings;
use self::sites::Sites;
use self::web::Web;
use super::world::World;
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr};
use crate::plan::{Action, Change, Plan, PlanMode, Why};
use crate::rules::{Rules, Tie};
use crate::state::State;
use crate::value::Value;

/// Checks and completes the plan, or else gives the instances that it must also replace.
pub async fn review(world: &World<'_>, plan: &mut Plan) -> BTreeMap<InstanceAddr, Why> {
    let configurations = world.config.modules.values().flat_map(|module| module.providers.keys());
    world.report(world.engine.setup.rules.unused_locations(configurations));
    let sites = Sites::of_plan(world, plan).await;
    if sites.is_empty() {
        return BTreeMap::new();
    }
    let mut findings = Findings::new(sites.rules, world.config);
    let mut web = Web::of_plan(plan, &world.state.borrow(), &sites);
    findings.diagnostics.extend(web.misspelt_attributes());

    if plan.request.mode != PlanMode::RefreshOnly {
        let shared = collisions::shared_deletes(&web, &findings);
        for &(leaver, keeper) in &shared {
            let change = web.members[leaver].change.expect("only a planned change deletes");
            leave_to(&mut plan.changes[change], &web.members[keeper].address);
        }
        if !shared.is_empty() {
            web = Web::of_plan(plan, &world.state.borrow(), &sites);
        }
        let replacements = containment::replacements(&web, &findings);
        if !replacements.is_empty() {
            return replacements.into_iter().map(|(member, why)| (web.members[member].address.clone(), why)).collect();
        }
        collisions::check(&web, &plan.changes, &mut findings);
        containment::check(&web, &mut findings);
        if !findings.diagnostics.has_errors() {
            foreign::check(world, &web, &plan.changes, &sites, &mut findings).await;
        }
        plan.inferred = ordering::infer(&web, &plan.changes, &findings);
    }

    // Providers are configured without marks, so a secret may have got into a location unmarked.
    let is_public = |id: &Str| *world.engine.secrets.redact(id) == **id;
    for member in &web.members {
        let profile =
            if member.after.ids.is_empty() && !member.action.creates() { &member.before } else { &member.after };
        if let Some(change) = member.change {
            plan.changes[change].global_ids = profile.shown_ids().filter(is_public).collect();
        }
    }
    world.report(findings.diagnostics);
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
    let web = Web::of_state(state, &Sites::of_state(rules, state));
    let current = web.members.iter().find(|member| member.address == *address && member.deposed.is_none());
    current.into_iter().flat_map(|member| member.before.shown_ids()).collect()
}

/// The relations among the stored objects, by block: the dependent, how it is tied, and to what.
pub fn stored_relations(rules: &Rules, state: &State) -> BTreeSet<(BlockAddr, Tie, BlockAddr)> {
    let web = Web::of_state(state, &Sites::of_state(rules, state));
    let block = |member: usize| web.members[member].address.resource.block();
    web.stored_bonds().into_iter().map(|bond| (block(bond.dependent), bond.tie, block(bond.target))).collect()
}
