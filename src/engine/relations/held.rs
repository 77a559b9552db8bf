//! Replacements whose delete would never end: a holder cannot let go of the old object until the new one exists.

use std::collections::{BTreeMap, HashSet};

use super::collisions::naming_arguments;
use super::findings::{Findings, listed};
use super::graph::{ManagedObject, Relation, RelationGraph};
use crate::diagnostic::Diagnostic;
use crate::engine::walk::Walk;
use crate::order::NodeId;
use crate::plan::{Action, Change};
use crate::rules::{Check, Link};
use crate::scheduler::Strategy;

/// The changes that have to create first, and can. Those that cannot are reported.
pub fn turn_around(
    walk: &Walk<'_>,
    graph: &RelationGraph<'_>,
    changes: &[Change],
    findings: &mut Findings<'_>,
) -> Vec<usize> {
    // The strict strategy deletes first, as OpenTofu does.
    let is_strict = walk.run.setup.policy.strategy == Strategy::Strict;
    if is_strict || graph.members.iter().all(|member| member.action != Action::DeleteThenCreate) {
        return Vec::new();
    }
    let mut held: BTreeMap<usize, Vec<&ManagedObject<'_>>> = BTreeMap::new();
    for relation in graph.stored_relations() {
        let (holder, target) = graph.ends(relation);
        if waits_for_successor(walk, graph, relation) && findings.is_on(Check::Attachment, &[holder, target]) {
            held.entry(relation.target).or_default().push(holder);
        }
    }
    if held.is_empty() {
        return Vec::new();
    }

    let deleted_first = blocks_deleted_first(walk, changes);
    let mut turned = Vec::new();
    for (target, holders) in held {
        let target = &graph.members[target];
        let cause = format!(
            "{}. The old object cannot be deleted while these use it, and they cannot let go until the new one \
             exists:\n{}",
            target.removal(),
            listed(holders.iter())
        );
        let keeps_name = target.after.ids.iter().any(|id| target.before.has(&id.text));
        let remedy = if keeps_name {
            let arguments = naming_arguments(target).unwrap_or_else(|| "its name".into());
            format!("The two would have one name. Change {arguments} too, and settle will make the new one first.")
        } else if reached(walk, target).any(|block| deleted_first.contains(&block)) {
            format!(
                "Set create_before_destroy on {target}. It spreads to what that depends on, of which some goes too."
            )
        } else {
            let detail = format!("{cause}\nSo the new one is made first, as if it had create_before_destroy.");
            findings.push(Diagnostic::warning("Replacement creates first", detail), &[target]);
            turned.extend(target.change);
            continue;
        };
        let concerned = [&holders[..], &[target]].concat();
        findings.report(Check::Attachment, &concerned, "Object is still in use", format!("{cause}\n{remedy}"));
    }
    turned
}

/// Whether the dependent keeps the target from being deleted, and its update waits for the target's successor.
fn waits_for_successor(walk: &Walk<'_>, graph: &RelationGraph<'_>, relation: Relation<'_>) -> bool {
    let (holder, target) = graph.ends(relation);
    if holder.action != Action::Update || target.action != Action::DeleteThenCreate || !target.goes() {
        return false;
    }
    let holding = |links: &[Link]| {
        links.iter().any(|link| link.blocks_delete && link.other.as_ref().is_some_and(|id| target.before.has(&id.text)))
    };
    // An argument that stays as it is may only mirror what another block sets, so it shows nothing.
    if !holding(&holder.before.links) || holding(&holder.after.links) {
        return false;
    }
    let mut links = holder.after.links.iter().filter(|link| link.blocks_delete);
    let may_name_successor = links.any(|link| link.other.as_ref().is_none_or(|id| target.after.has(&id.text)));
    let target_block = walk.references.block_id(target.address.resource.block());
    may_name_successor && reached(walk, holder).any(|block| Some(block) == target_block)
}

/// The blocks that a member's configuration refers to, at any distance.
fn reached<'w>(walk: &'w Walk<'_>, member: &ManagedObject<'_>) -> impl Iterator<Item = NodeId> + 'w {
    let references = &*walk.references;
    references.block_id(member.address.resource.block()).into_iter().flat_map(move |block| references.reached(block))
}

/// The blocks that lose an object in some cloud before anything that depends on them is written.
fn blocks_deleted_first(walk: &Walk<'_>, changes: &[Change]) -> HashSet<NodeId> {
    let is_early = |change: &&Change| {
        let traits = walk.run.rules().traits(&change.provider.config.source, change.address.type_name());
        change.action.deletes() && !change.create_before_destroy && change.deposed.is_none() && !traits.stateless
    };
    changes.iter().filter(is_early).filter_map(|it| walk.references.block_id(it.address.resource.block())).collect()
}
