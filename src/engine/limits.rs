//! Puts the `limit` blocks of `settle.hcl` on the operations of a plan.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::Diagnostic;
use crate::order::{Op, Operations};
use crate::plan::{Action, Change, Plan};
use crate::rules::{Activity, Rules};
use crate::scheduler::{Claim, OpId};

/// For each change that a limit can hold back, the positions of its limits.
pub type Limited = BTreeMap<usize, Vec<usize>>;

pub fn limited_changes(rules: &Rules, plan: &Plan) -> Limited {
    let mut limited = Limited::new();
    for (position, limit) in rules.limits().iter().enumerate() {
        let selects = |change: &Change| limit.selects(&change.provider.config.source, &change.address, steps(change));
        let selected: Vec<usize> = (0..plan.changes.len()).filter(|&index| selects(&plan.changes[index])).collect();
        // A limit with room for all must not change their order.
        if selected.len() > limit.at_once as usize {
            for index in selected {
                limited.entry(index).or_default().push(position);
            }
        }
    }
    limited
}

fn steps(change: &Change) -> &'static [Activity] {
    match change.action {
        Action::Create | Action::ForgetThenCreate => &[Activity::Create],
        Action::Update => &[Activity::Update],
        Action::Delete => &[Activity::Delete],
        Action::DeleteThenCreate | Action::CreateThenDelete => &[Activity::Create, Activity::Delete],
        Action::NoOp | Action::Read | Action::Forget => &[],
    }
}

/// Gives a warning for each block whose replacements cannot count as one change each.
pub fn impose(rules: &Rules, plan: &Plan, limited: &Limited, operations: &mut Operations) -> Vec<Diagnostic> {
    if limited.is_empty() {
        return Vec::new();
    }
    let replaced = limited.keys().map(|&index| &plan.changes[index]).filter(|change| change.action.is_replace());
    let replaced_types: BTreeSet<_> = replaced.map(|change| change.address.type_name()).collect();
    let mut claims = Vec::new();
    for (&index, limits) in limited {
        let change = &plan.changes[index];
        // A parked replacement may lack this change. Its peers must wait, or a second of them would be down.
        let may_borrow = change.action == Action::Create || !replaced_types.contains(change.address.type_name());
        let mut ops: Vec<OpId> =
            [Op::Delete(index), Op::Write(index)].into_iter().filter_map(|op| operations.table.id(op)).collect();
        if change.action == Action::CreateThenDelete {
            ops.reverse();
        }
        if let (Some(&first), Some(&last)) = (ops.first(), ops.last()) {
            claims.push((change, Claim { limits: limits.clone(), first, last, may_borrow }));
        }
    }
    fill_gaps_first(&claims, operations);

    let at_once: Vec<usize> = rules.limits().iter().map(|limit| limit.at_once as usize).collect();
    let mut warnings = Vec::new();
    for claim in operations.graph.limit(&at_once, claims.iter().map(|(_, claim)| claim.clone()).collect()) {
        let Some(Op::Write(index) | Op::Delete(index)) = operations.table.get(claim.first) else { continue };
        let (change, limit) = (&plan.changes[index], &rules.limits()[claim.limits[0]]);
        let outcome = match change.action {
            Action::CreateThenDelete => "all its new objects may be made before any old one is deleted",
            _ => "all its old objects may be deleted before any new one is made",
        };
        let detail = format!(
            "The order that must hold puts other changes under the limit {:?} between the two steps of replacing {}. \
             So each step counts by itself, and {outcome}. To replace them in turn, make the changes to what it \
             depends on, or to what depends on it, in an apply of their own.",
            limit.name,
            change.address.resource.block()
        );
        warnings.push(Diagnostic::warning("A replacement cannot count as one change", detail).at(&limit.span));
    }
    if plan.resumed.is_some() {
        finish_the_begun_first(plan, &claims, operations);
    }
    warnings.dedup();
    warnings
}

/// A change that an earlier apply left half done takes its place again before any other can.
fn finish_the_begun_first(plan: &Plan, claims: &[(&Change, Claim)], operations: &mut Operations) {
    let graph = &mut operations.graph;
    let seated = graph.barrier();
    for (change, claim) in claims {
        if plan.has_written(change) || (change.action.deletes() && plan.has_deleted(change)) {
            graph.hint(claim.first, seated);
        } else {
            graph.hint(seated, claim.first);
        }
    }
}

/// An instance that is missing, as after a rolling replacement that failed, is made before its siblings are taken away.
fn fill_gaps_first(claims: &[(&Change, Claim)], operations: &mut Operations) {
    let graph = &mut operations.graph;
    let replacements = |claims: &[(&Change, Claim)]| -> Vec<OpId> {
        claims.iter().filter(|(change, _)| change.action.is_replace()).map(|(_, claim)| claim.first).collect()
    };
    let follows_a_replacement = graph.at_or_after(replacements(claims));
    for siblings in claims.chunk_by(|(a, _), (b, _)| a.address.resource == b.address.resource) {
        let firsts = replacements(siblings);
        if firsts.is_empty() {
            continue;
        }
        let filled = graph.barrier();
        for (change, claim) in siblings {
            // The create may need the name of an object that is yet to go, so a refusal lets the others pass.
            if change.action == Action::Create && !follows_a_replacement[claim.first.index()] {
                graph.order_unless_blocked(claim.first, filled);
            }
        }
        for first in firsts {
            graph.order_unless_blocked(filled, first);
        }
    }
}
