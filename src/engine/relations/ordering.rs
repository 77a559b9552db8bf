//! The order that follows from relations and names.
//!
//! It is hard where the wrong order would succeed with the wrong result or hang, and a hint where it would only cost
//! a retry. None of it reaches the state.

use std::collections::{BTreeSet, HashMap};

use super::containment::{Consequence, check_of, comes_back, consequence, is_checked};
use super::findings::Findings;
use super::graph::{MOST_OWNERS, ManagedObject, Relation, RelationGraph};
use crate::plan::{Action, Change, ChangeHalf, Inferred};
use crate::rules::{RelationKind, Rules};
use crate::value::Value;

pub fn infer(graph: &RelationGraph<'_>, changes: &[Change], findings: &Findings<'_>) -> Inferred {
    let mut inferred = Inferred::default();
    order_deletes(graph, findings, &mut inferred);
    order_writes(graph, &mut inferred);
    order_refills(graph, findings, &mut inferred);
    order_handovers(graph, &mut inferred);
    hint_from_names(findings.rules, graph, changes, &mut inferred);
    inferred
}

fn order_deletes(graph: &RelationGraph<'_>, findings: &Findings<'_>, inferred: &mut Inferred) {
    for relation in graph.stored_relations() {
        let (dependent, target) = graph.ends(relation);
        let Some((first, then)) = dependent.change.zip(target.change).filter(|_| target.goes()) else { continue };
        let check = check_of(relation.kind);
        if check.is_some_and(|check| !findings.is_on(check, &[dependent, target])) {
            continue;
        }
        match consequence(graph, relation) {
            Consequence::Goes if check.is_some() => {
                inferred.order.push((ChangeHalf::Delete(first), ChangeHalf::Delete(then)))
            }
            Consequence::Goes => inferred.hints.push((ChangeHalf::Delete(first), ChangeHalf::Delete(then))),
            Consequence::LetsGo => inferred.releases.push((first, then)),
            Consequence::Replaced | Consequence::Stranded | Consequence::Untold => {}
        }
    }
}

fn order_writes(graph: &RelationGraph<'_>, inferred: &mut Inferred) {
    for relation in graph.planned_relations() {
        let (dependent, target) = graph.ends(relation);
        let Some((first, then)) = target.change.zip(dependent.change) else { continue };
        if target.action.creates() && dependent.action != Action::NoOp {
            // Written too early, it would land in the old container of that name, and go with it.
            let reuses_name =
                relation.kind != RelationKind::Needs && relation.id.is_some_and(|id| !graph.stored.get(id).is_empty());
            let edges = if reuses_name { &mut inferred.order } else { &mut inferred.hints };
            edges.push((ChangeHalf::Write(first), ChangeHalf::Write(then)));
        }
    }
}

/// What is made in a container that is replaced waits for the new one, even while one end lacks the ID that ties them.
fn order_refills(graph: &RelationGraph<'_>, findings: &Findings<'_>, inferred: &mut Inferred) {
    let is_untied = |relation: &Relation<'_>| {
        let mut links = graph.members[relation.dependent].after.links.iter();
        links.any(|link| link.kind == relation.kind && !link.contains && link.other.is_none())
    };
    for relation in graph.stored_relations().into_iter().filter(is_untied).chain(graph.lasting_relations()) {
        let (dependent, target) = graph.ends(relation);
        let is_refill = relation.kind == RelationKind::Cascades
            && target.action == Action::DeleteThenCreate
            && matches!(dependent.action, Action::Create | Action::DeleteThenCreate | Action::ForgetThenCreate);
        if is_refill
            && relation.id.is_some()
            && comes_back(graph, relation)
            && is_checked(graph, relation, findings)
            && let Some((first, then)) = target.change.zip(dependent.change)
        {
            let first = relation.id.and_then(|id| graph.members[graph.maker_of(id)?].change).unwrap_or(first);
            inferred.order.push((ChangeHalf::Write(first), ChangeHalf::Write(then)));
        }
    }
}

/// Many creates succeed on a name that is taken, and the delete after them would then remove the new object.
fn order_handovers(graph: &RelationGraph<'_>, inferred: &mut Inferred) {
    for taker in graph.members.iter().filter(|member| member.action != Action::NoOp) {
        for id in &taker.after.ids {
            for giver in graph.stored.get(&id.text).iter().take(MOST_OWNERS).map(|&giver| &graph.members[giver]) {
                let Some((first, then)) = giver.change.zip(taker.change).filter(|(a, b)| a != b) else { continue };
                if giver.action.deletes() {
                    inferred.order.push((ChangeHalf::Delete(first), ChangeHalf::Write(then)));
                } else if giver.action == Action::Update && !giver.after.has(&id.text) {
                    inferred.hints.push((ChangeHalf::Write(first), ChangeHalf::Write(then)));
                }
            }
        }
    }
}

/// An argument that is exactly the name or the ID of one new object waits for that object.
fn hint_from_names(rules: &Rules, graph: &RelationGraph<'_>, changes: &[Change], inferred: &mut Inferred) {
    // `None` for a name that several new objects have.
    let mut makers: HashMap<&str, Option<usize>> = HashMap::new();
    for member in graph.members.iter().filter(|member| member.action.creates()) {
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
        inferred.hints.extend(mentioned.into_iter().map(|maker| (ChangeHalf::Write(maker), ChangeHalf::Write(index))));
    }
}

/// The name of a part, such as a bucket's policy, is its container's.
fn own_name<'v>(member: &ManagedObject<'_>, planned: &'v Value) -> Option<&'v str> {
    let [argument] = &member.entry?.named_by[..] else { return None };
    let is_part = member
        .after
        .links
        .iter()
        .any(|link| !link.contains && matches!(link.kind, RelationKind::Blocks | RelationKind::Cascades));
    planned.get(argument).filter(|_| !is_part || &**argument == "name")?.as_str().map(|name| &**name)
}
