//! What becomes of the contents of a container that goes, and of the holders of an attachment.

use std::collections::BTreeMap;

use super::findings::{Findings, listed};
use super::web::{Bond, Member, Web};
use crate::plan::{Action, Why};
use crate::rules::{Check, Tie};

/// What must happen to a dependent when the object that it is tied to goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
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

pub fn check_of(tie: Tie) -> Option<Check> {
    match tie {
        Tie::Blocks | Tie::Cascades => Some(Check::Containment),
        Tie::Uses => Some(Check::Attachment),
        Tie::Needs => None,
    }
}

/// Whether a check covers the bond, and `settle.hcl` leaves that check on.
fn is_checked(web: &Web<'_>, bond: Bond<'_>, findings: &Findings<'_>) -> bool {
    let (dependent, target) = web.ends(bond);
    check_of(bond.tie).is_some_and(|check| findings.is_on(check, &[dependent, target]))
}

/// `bond` is a stored one, and its target goes.
pub fn fate(web: &Web<'_>, bond: Bond<'_>) -> Fate {
    let (dependent, target) = web.ends(bond);
    if dependent.action.deletes() {
        return Fate::Goes;
    }
    if !dependent.stays() || dependent.deferred || dependent.deposed.is_some() {
        return Fate::Untold;
    }
    let links = || dependent.after.links.iter().filter(|link| link.tie == bond.tie && !link.contains);
    let holds_on =
        bond.id.is_none() || links().any(|link| link.other.as_ref().is_some_and(|id| target.before.has(&id.text)));
    if holds_on {
        return if comes_back(web, bond) { Fate::Replaced } else { Fate::Stranded };
    }
    // A successor that cannot be made until the target has gone cannot be moved to before that either.
    let is_succeeded = target.action == Action::DeleteThenCreate
        || target.before.ids.iter().any(|id| web.maker_of(&id.text).is_some());
    let may_name_successor = links().any(|link| link.other.as_ref().is_none_or(|id| target.after.has(&id.text)));
    if is_succeeded && may_name_successor { Fate::Replaced } else { Fate::LetsGo }
}

/// Whether, after the plan, some object may have the ID by which the dependent knows its target.
fn comes_back(web: &Web<'_>, bond: Bond<'_>) -> bool {
    let target = &web.members[bond.target];
    let Some(id) = bond.id else { return target.action.is_replace() };
    let is_named = target.entry.is_some_and(|entry| !entry.named_by.is_empty());
    web.maker_of(id).is_some() || (target.action.is_replace() && is_named && target.after.ids.is_empty())
}

/// The members that the plan keeps but has to replace, with the reason.
pub fn replacements(web: &Web<'_>, findings: &Findings<'_>) -> BTreeMap<usize, Why> {
    let mut replaced = BTreeMap::new();
    for bond in web.stored_bonds() {
        let (dependent, target) = web.ends(bond);
        let must_be_replaced = target.goes() && dependent.change.is_some() && fate(web, bond) == Fate::Replaced;
        if must_be_replaced && is_checked(web, bond, findings) {
            let why = if bond.tie == Tie::Uses { Why::AttachmentReplaced } else { Why::ContainerReplaced };
            replaced.entry(bond.dependent).or_insert_with(|| why(target.address.clone()));
        }
    }
    replaced
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    StaysConfigured,
    OutsideThePlan,
}

/// Refuses each delete that would take along, or be blocked by, something that the plan keeps.
pub fn check(web: &Web<'_>, findings: &mut Findings<'_>) {
    let is_left_behind = |&bond: &Bond<'_>| match fate(web, bond) {
        Fate::Stranded => true,
        Fate::Replaced => web.members[bond.dependent].change.is_none(),
        Fate::Goes | Fate::LetsGo | Fate::Untold => false,
    };
    let is_made_in_vain =
        |&bond: &Bond<'_>| bond.id.is_some() && web.members[bond.dependent].action.creates() && !comes_back(web, bond);
    let target_goes = |bond: &Bond<'_>| web.members[bond.target].goes();
    let kept = web.stored_bonds().into_iter().filter(target_goes).filter(is_left_behind);
    let made = web.lasting_bonds().into_iter().filter(target_goes).filter(is_made_in_vain);

    let mut obstacles: BTreeMap<(usize, Tie, Obstacle), Vec<&Member<'_>>> = BTreeMap::new();
    for bond in kept.chain(made).filter(|&bond| is_checked(web, bond, findings)) {
        let dependent = &web.members[bond.dependent];
        let obstacle = if dependent.change.is_some() { Obstacle::StaysConfigured } else { Obstacle::OutsideThePlan };
        obstacles.entry((bond.target, bond.tie, obstacle)).or_default().push(dependent);
    }
    for ((target, tie, obstacle), dependents) in obstacles {
        report(&web.members[target], tie, obstacle, &dependents, findings);
    }
}

fn report(target: &Member<'_>, tie: Tie, obstacle: Obstacle, dependents: &[&Member<'_>], findings: &mut Findings<'_>) {
    let (check, summary, consequence) = match tie {
        Tie::Cascades => (Check::Containment, "Delete would take other objects along", "which would delete"),
        Tie::Blocks => (Check::Containment, "Container still holds objects", "but it holds"),
        Tie::Uses | Tie::Needs => (Check::Attachment, "Object is still in use", "but it is used by"),
    };
    let mut detail = format!("{}, {consequence}:\n{}", target.removal(), listed(dependents.iter()));
    detail += match obstacle {
        Obstacle::StaysConfigured => "\nThe configuration keeps them there. Remove them too, or point them elsewhere.",
        Obstacle::OutsideThePlan => "\n-target or -exclude leaves them out of this plan. Include them.",
    };
    findings.report(check, &[dependents, &[target]].concat(), summary, detail);
}
