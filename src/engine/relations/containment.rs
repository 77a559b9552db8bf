//! What becomes of the contents of a container that goes, and of the holders of an attachment.

use std::collections::BTreeMap;

use super::findings::{Findings, listed};
use super::graph::{ManagedObject, Relation, RelationGraph};
use crate::plan::{Action, Change, Why};
use crate::rules::{Check, RelationKind};

/// What must happen to a dependent when the object that it is tied to goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consequence {
    /// The plan deletes it anyway, so it only has to go first.
    Goes,
    /// Its update ties it to something else, so that has to go first.
    LetsGo,
    /// It stays configured, and the target is made again.
    Replaced,
    /// It stays configured, and the target does not come back.
    Stranded,
    /// It is no longer ours, or a later round will say.
    Untold,
}

pub fn check_of(kind: RelationKind) -> Option<Check> {
    match kind {
        RelationKind::Blocks | RelationKind::Cascades => Some(Check::Containment),
        RelationKind::Uses => Some(Check::Attachment),
        RelationKind::Needs => None,
    }
}

/// Whether a check covers the relation, and `settle.hcl` leaves that check on.
pub fn is_checked(graph: &RelationGraph<'_>, relation: Relation<'_>, findings: &Findings<'_>) -> bool {
    let (dependent, target) = graph.ends(relation);
    check_of(relation.kind).is_some_and(|check| findings.is_on(check, &[dependent, target]))
}

/// `relation` is a stored one, and its target goes.
pub fn consequence(graph: &RelationGraph<'_>, relation: Relation<'_>) -> Consequence {
    let (dependent, target) = graph.ends(relation);
    if dependent.action.deletes() {
        return Consequence::Goes;
    }
    if !dependent.stays() || dependent.deferred || dependent.deposed.is_some() {
        return Consequence::Untold;
    }
    let links = || dependent.after.links.iter().filter(|link| link.kind == relation.kind && !link.contains);
    let holds_on =
        relation.id.is_none() || links().any(|link| link.other.as_ref().is_some_and(|id| target.before.has(&id.text)));
    if holds_on {
        return if comes_back(graph, relation) { Consequence::Replaced } else { Consequence::Stranded };
    }
    // A successor that cannot be made until the target has gone cannot be moved to before that either.
    let is_succeeded = target.action == Action::DeleteThenCreate
        || target.before.ids.iter().any(|id| graph.maker_of(&id.text).is_some());
    let may_name_successor = links().any(|link| link.other.as_ref().is_none_or(|id| target.after.has(&id.text)));
    if is_succeeded && may_name_successor { Consequence::Replaced } else { Consequence::LetsGo }
}

/// Whether, after the plan, some object may have the ID by which the dependent knows its target.
pub fn comes_back(graph: &RelationGraph<'_>, relation: Relation<'_>) -> bool {
    let target = &graph.members[relation.target];
    let Some(id) = relation.id else { return target.action.is_replace() };
    let is_named = target.entry.is_some_and(|entry| !entry.named_by.is_empty());
    graph.maker_of(id).is_some() || (target.action.is_replace() && is_named && target.after.ids.is_empty())
}

/// The members that the plan keeps but has to replace, with the reason.
pub fn replacements(graph: &RelationGraph<'_>, findings: &Findings<'_>) -> BTreeMap<usize, Why> {
    let mut replaced = BTreeMap::new();
    for relation in graph.stored_relations() {
        let (dependent, target) = graph.ends(relation);
        let must_be_replaced =
            target.goes() && dependent.change.is_some() && consequence(graph, relation) == Consequence::Replaced;
        if must_be_replaced && is_checked(graph, relation, findings) {
            let why =
                if relation.kind == RelationKind::Uses { Why::AttachmentReplaced } else { Why::ContainerReplaced };
            replaced.entry(relation.dependent).or_insert_with(|| why(target.address.clone()));
        }
    }
    replaced
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    StaysConfigured,
    OutsideThePlan,
    NotToBeDestroyed,
}

/// Refuses each delete that would take along, or be blocked by, something that the plan keeps.
pub fn check(graph: &RelationGraph<'_>, changes: &[Change], findings: &mut Findings<'_>) {
    let is_spared = |dependent: &ManagedObject<'_>| {
        let why = dependent.change.and_then(|change| changes[change].why.as_ref());
        dependent.action == Action::ForgetThenCreate || matches!(why, Some(Why::DestroyIsOff | Why::DestroyWasOff))
    };
    let is_left_behind = |&relation: &Relation<'_>| match consequence(graph, relation) {
        Consequence::Untold if check_of(relation.kind) == Some(Check::Containment) => {
            is_spared(&graph.members[relation.dependent])
        }
        Consequence::Stranded => true,
        Consequence::Replaced => graph.members[relation.dependent].change.is_none(),
        Consequence::Goes | Consequence::LetsGo | Consequence::Untold => false,
    };
    let is_made_in_vain = |&relation: &Relation<'_>| {
        relation.id.is_some() && graph.members[relation.dependent].action.creates() && !comes_back(graph, relation)
    };
    let target_goes = |relation: &Relation<'_>| graph.members[relation.target].goes();
    let kept = graph.stored_relations().into_iter().filter(target_goes).filter(is_left_behind);
    let made = graph.lasting_relations().into_iter().filter(target_goes).filter(is_made_in_vain);

    let mut obstacles: BTreeMap<(usize, RelationKind, Obstacle), Vec<&ManagedObject<'_>>> = BTreeMap::new();
    for relation in kept.chain(made).filter(|&relation| is_checked(graph, relation, findings)) {
        let dependent = &graph.members[relation.dependent];
        let obstacle = match dependent.change {
            Some(_) if is_spared(dependent) => Obstacle::NotToBeDestroyed,
            Some(_) => Obstacle::StaysConfigured,
            None => Obstacle::OutsideThePlan,
        };
        obstacles.entry((relation.target, relation.kind, obstacle)).or_default().push(dependent);
    }
    for ((target, kind, obstacle), dependents) in obstacles {
        report(&graph.members[target], kind, obstacle, &dependents, findings);
    }
}

fn report(
    target: &ManagedObject<'_>,
    kind: RelationKind,
    obstacle: Obstacle,
    dependents: &[&ManagedObject<'_>],
    findings: &mut Findings<'_>,
) {
    let (check, summary, consequence) = match kind {
        RelationKind::Cascades => (Check::Containment, "Delete would take other objects along", "which would delete"),
        RelationKind::Blocks => (Check::Containment, "Container still holds objects", "but it holds"),
        RelationKind::Uses | RelationKind::Needs => (Check::Attachment, "Object is still in use", "but it is used by"),
    };
    let mut detail = format!("{}, {consequence}:\n{}", target.removal(), listed(dependents.iter()));
    detail += match obstacle {
        Obstacle::StaysConfigured => "\nThe configuration keeps them there. Remove them too, or point them elsewhere.",
        Obstacle::NotToBeDestroyed => "\nThey have destroy = false, which cannot keep them. Keep the container too.",
        Obstacle::OutsideThePlan => "\n-target or -exclude leaves them out of this plan. Include them.",
    };
    findings.report(check, &[dependents, &[target]].concat(), summary, detail);
}
