//! The order that follows from relations and names.
//!
//! It is hard where the wrong order would succeed with the wrong result or hang, and a hint where it would only cost
//! a retry. None of it reaches the state.

use std::collections::{BTreeSet, HashMap};

use super::containment::{Fate, check_of, fate};
use super::findings::Findings;
use super::web::{MOST_OWNERS, Member, Web};
use crate::plan::{Action, Change, Inferred, Step};
use crate::rules::{Rules, Tie};
use crate::value::Value;

pub fn infer(web: &Web<'_>, changes: &[Change], findings: &Findings<'_>) -> Inferred {
    let mut inferred = Inferred::default();
    order_deletes(web, findings, &mut inferred);
    order_writes(web, &mut inferred);
    order_handovers(web, &mut inferred);
    hint_from_names(findings.rules, web, changes, &mut inferred);
    inferred
}

fn order_deletes(web: &Web<'_>, findings: &Findings<'_>, inferred: &mut Inferred) {
    for bond in web.stored_bonds() {
        let (dependent, target) = web.ends(bond);
        let Some((first, then)) = dependent.change.zip(target.change).filter(|_| target.goes()) else { continue };
        let check = check_of(bond.tie);
        if check.is_some_and(|check| !findings.is_on(check, &[dependent, target])) {
            continue;
        }
        match fate(web, bond) {
            Fate::Goes if check.is_some() => inferred.order.push((Step::Delete(first), Step::Delete(then))),
            Fate::Goes => inferred.hints.push((Step::Delete(first), Step::Delete(then))),
            Fate::LetsGo => inferred.releases.push((first, then)),
            Fate::Replaced | Fate::Stranded | Fate::Untold => {}
        }
    }
}

fn order_writes(web: &Web<'_>, inferred: &mut Inferred) {
    for bond in web.planned_bonds() {
        let (dependent, target) = web.ends(bond);
        let Some((first, then)) = target.change.zip(dependent.change) else { continue };
        if target.action.creates() && dependent.action != Action::NoOp {
            // Written too early, it would land in the old container of that name, and go with it.
            let reuses_name = bond.tie != Tie::Needs && bond.id.is_some_and(|id| !web.stored.get(id).is_empty());
            let edges = if reuses_name { &mut inferred.order } else { &mut inferred.hints };
            edges.push((Step::Write(first), Step::Write(then)));
        }
    }
}

/// Many creates succeed on a name that is taken, and the delete after them would then remove the new object.
fn order_handovers(web: &Web<'_>, inferred: &mut Inferred) {
    for taker in web.members.iter().filter(|member| member.action != Action::NoOp) {
        for id in &taker.after.ids {
            for giver in web.stored.get(&id.text).iter().take(MOST_OWNERS).map(|&giver| &web.members[giver]) {
                let Some((first, then)) = giver.change.zip(taker.change).filter(|(a, b)| a != b) else { continue };
                if giver.action.deletes() {
                    inferred.order.push((Step::Delete(first), Step::Write(then)));
                } else if giver.action == Action::Update && !giver.after.has(&id.text) {
                    inferred.hints.push((Step::Write(first), Step::Write(then)));
                }
            }
        }
    }
}

/// An argument that is exactly the name or the ID of one new object waits for that object.
fn hint_from_names(rules: &Rules, web: &Web<'_>, changes: &[Change], inferred: &mut Inferred) {
    // `None` for a name that several new objects have.
    let mut makers: HashMap<&str, Option<usize>> = HashMap::new();
    for member in web.members.iter().filter(|member| member.action.creates()) {
        let Some(index) = member.change else { continue };
        let ids = member.after.ids.iter().filter_map(|id| Some(id.shown()?.split_once(':')?.1));
        for name in own_name(member, &changes[index].after).into_iter().chain(ids) {
            makers.entry(name).and_modify(|maker| *maker = maker.filter(|&it| it == index)).or_insert(Some(index));
        }
    }
    if makers.is_empty() {
        return;
    }
    let is_written = |change: &Change| change.action.creates() || change.action == Action::Update;
    for (index, change) in changes.iter().enumerate().filter(|(_, change)| is_written(change)) {
        let mut mentioned = BTreeSet::new();
        let arguments = change.after.fields().into_iter().flat_map(|fields| fields.iter());
        for (_, argument) in arguments.filter(|(name, _)| !rules.is_label(&change.provider.config.source, name)) {
            argument.each_string(&mut |text| mentioned.extend(makers.get(text).copied().flatten()));
        }
        let source = &change.provider.config.source;
        mentioned.retain(|&maker| maker != index && changes[maker].provider.config.source == *source);
        inferred.hints.extend(mentioned.into_iter().map(|maker| (Step::Write(maker), Step::Write(index))));
    }
}

/// The name of a part, such as a bucket's policy, is its container's.
fn own_name<'v>(member: &Member<'_>, planned: &'v Value) -> Option<&'v str> {
    let [argument] = &member.entry?.named_by[..] else { return None };
    let is_part =
        member.after.links.iter().any(|link| !link.contains && matches!(link.tie, Tie::Blocks | Tie::Cascades));
    planned.get(argument).filter(|_| !is_part || &**argument == "name")?.as_str().map(|name| &**name)
}
