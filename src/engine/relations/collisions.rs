//! Blocks that own, or would own, one object.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::findings::{Findings, listed};
use super::graph::{ManagedObject, Profile, RelationGraph};
use crate::diagnostic::Diagnostic;
use crate::plan::{Action, Change, Why};
use crate::rules::{Check, TypeEntry};

/// The members whose delete would take an object that another member keeps, each with that other member.
pub fn shared_deletes(graph: &RelationGraph<'_>, findings: &Findings<'_>) -> Vec<(usize, usize)> {
    let mut keepers: HashMap<&str, usize> = HashMap::new();
    for (index, member) in graph.members.iter().enumerate().rev() {
        if member.deposed.is_none() && !member.action.deletes() {
            keepers.extend(member.before.ids.iter().map(|id| (&*id.text, index)));
        }
    }
    let going = graph.members.iter().enumerate().filter(|(_, member)| member.goes());
    let keeper_of = |(index, member): (usize, &ManagedObject<'_>)| {
        let mut keepers = member.before.ids.iter().filter_map(|id| keepers.get(&*id.text).copied());
        let keeper = keepers.find(|&keeper| graph.members[keeper].before.is_same_as(&member.before))?;
        findings.is_on(Check::Collision, &[member]).then_some((index, keeper))
    };
    going.filter_map(keeper_of).collect()
}

pub fn check(graph: &RelationGraph<'_>, changes: &[Change], findings: &mut Findings<'_>) {
    for owners in rivals(graph, findings) {
        findings.report(Check::Collision, &owners, "Two resources own one object", explain(&owners));
    }
    for member in graph.members.iter().filter(|member| member.action == Action::CreateThenDelete) {
        let is_tainted = member.change.is_some_and(|change| changes[change].why == Some(Why::Tainted));
        check_successor(member, &member.after, is_tainted, findings);
    }
    for member in graph.members.iter().filter(|member| member.action == Action::ForgetThenCreate) {
        if member.after.ids.iter().any(|id| member.before.has(&id.text)) && findings.is_on(Check::Collision, &[member])
        {
            let detail = format!(
                "{member} must be replaced, and destroy = false keeps the old object. The new one has its name, so the \
                 create will fail, or overwrite the old one."
            );
            findings.push(Diagnostic::warning("Replacement has the same name", detail), &[member]);
        }
    }
    check_lists(graph, findings);
}

/// Each group of members that own one object.
pub fn rivals<'g, 'r>(graph: &'g RelationGraph<'r>, findings: &Findings<'_>) -> Vec<Vec<&'g ManagedObject<'r>>> {
    let mut first_owners: HashMap<&str, usize> = HashMap::new();
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, member) in graph.members.iter().enumerate() {
        if member.deferred || member.after.may_share || !findings.is_on(Check::Collision, &[member]) {
            continue;
        }
        let mut rival = None;
        for id in &member.after.ids {
            let first = *first_owners.entry(&id.text).or_insert(index);
            if first != index && collide(&graph.members[first], member, &id.text) {
                rival.get_or_insert(first);
            }
        }
        if let Some(first) = rival {
            groups.entry(first).or_insert_with(|| vec![first]).push(index);
        }
    }
    groups.values().map(|group| group.iter().map(|&index| &graph.members[index]).collect()).collect()
}

fn collide(one: &ManagedObject<'_>, other: &ManagedObject<'_>, id: &str) -> bool {
    let has_already = |member: &ManagedObject<'_>| member.stays() && member.before.has(id);
    let is_planned = one.change.is_some() || other.change.is_some();
    is_planned && (!(has_already(one) && has_already(other)) || one.before.is_same_as(&other.before))
}

pub fn explain(owners: &[&ManagedObject<'_>]) -> String {
    let [.., last] = owners else { return String::new() };
    let verb = if owners.iter().all(|owner| owner.stays()) { "hold" } else { "would own" };
    let name = owners.iter().find(|owner| owner.action != Action::Update && !owner.action.is_replace());
    let name = name.and_then(|owner| owner.friendly_name()).map(|name| format!(", {name}")).unwrap_or_default();
    let mut detail = format!("These {verb} the same object{name}:\n{}", listed(owners.iter()));
    detail += "\nEach would undo the other's changes, and deleting one would delete both. ";
    detail += &match naming_arguments(last) {
        Some(arguments) => format!("Change {arguments} in one of them, or remove one."),
        None if last.entry.is_some_and(TypeEntry::is_whole_list) => {
            "Each removes whatever it does not list, so list everything in one of them.".into()
        }
        None => "Remove one of them.".into(),
    };
    if verb == "hold" {
        detail += " The object is kept for the block that remains.";
    }
    detail
}

/// Warns of each block that adds an entry to a list which another block owns whole, and which leaves that entry out.
pub fn check_lists(graph: &RelationGraph<'_>, findings: &mut Findings<'_>) {
    let mut kept: HashMap<usize, HashSet<&str>> = HashMap::new();
    let mut left_out: BTreeMap<usize, Vec<&ManagedObject<'_>>> = BTreeMap::new();
    for member in graph.members.iter().filter(|member| !member.deferred && !member.after.ids.is_empty()) {
        let lists = member.after.listed_in.iter().filter_map(|list| graph.planned.get(&list.text).first());
        for &index in lists {
            let owner = &graph.members[index];
            let Some(entries) = owner.after.lists.as_ref().filter(|_| !owner.deferred) else { continue };
            let kept = kept.entry(index).or_insert_with(|| entries.iter().map(|id| &*id.text).collect());
            let is_kept = member.after.ids.iter().any(|id| kept.contains(&*id.text));
            let is_planned = owner.change.is_some() || member.change.is_some();
            if !is_kept && is_planned && findings.is_on(Check::Collision, &[owner, member]) {
                left_out.entry(index).or_default().push(member);
            }
        }
    }
    for (owner, members) in left_out {
        let owner = &graph.members[owner];
        let detail = format!(
            "{owner} removes whatever it does not list, and it does not list what these add:\n{}\n\
             Each apply would undo a part of the last. List them there too, or remove one side.",
            listed(members.iter())
        );
        findings.push(Diagnostic::warning("Two resources undo each other", detail), &[owner]);
    }
}

/// Refuses a `successor` that is made before the object which it replaces has gone, under the same name.
pub fn check_successor(member: &ManagedObject<'_>, successor: &Profile, is_tainted: bool, findings: &mut Findings<'_>) {
    if !member.goes() || !successor.ids.iter().any(|id| member.before.has(&id.text)) {
        return;
    }
    let name = member.friendly_name().map(|name| format!(", {name}")).unwrap_or_default();
    let rename = naming_arguments(member).map(|arguments| format!("Change {arguments}, or let"));
    let mut detail = format!(
        "{member} must be replaced, and create_before_destroy makes the new object first. It would have the name of \
         the old one{name}, so either the create would fail or the delete would remove the new object.\n\n\
         {} the old object go first: remove create_before_destroy here, and from the resources that depend on this \
         one, since it spreads from them.",
        rename.as_deref().unwrap_or("Let"),
    );
    if is_tainted {
        let address = member.address.to_string();
        detail += &format!(
            "\n\nIt is replaced because it is tainted, as a create that was cut short leaves its object. To keep it, \
             and have the next apply finish it in place without running its provisioners:\n  settle untaint {0}\n\
             To start afresh, delete it and what depends on it, and then apply:\n  settle destroy -target={0}",
            shell_words::quote(&address)
        );
    }
    findings.report(Check::CreateBeforeDestroy, &[member], "Replacement has the same name", detail);
}

/// Such as `"role" or "policy_arn"`.
pub fn naming_arguments(member: &ManagedObject<'_>) -> Option<String> {
    let is_set = |name: &&crate::Str| member.argument(name).is_some_and(|value| !value.is_null());
    let names: Vec<String> = member.entry?.named_by.iter().filter(is_set).map(|name| format!("{name:?}")).collect();
    (!names.is_empty()).then(|| names.join(" or "))
}
