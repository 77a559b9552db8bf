//! The order of a plan's operations, and what targeting selects, as tables.
//!
//! A stack such as `a; b(a)` has two resources, of which `b` refers to `a`. `+a` is the write of `a` and `-a` its delete.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;
use crate::address::{InstanceAddr, InstanceKey, ModulePath, ProviderConfigAddr, ProviderInstanceAddr, ProviderSource};
use crate::config::syntax::Expr;
use crate::config::{self, Config, Files, Host, Module, ModuleCall};
use crate::diagnostic::Result;
use crate::plan::{Action, Change, Plan, PlanMode, Request};
use crate::scheduler::OpId;
use crate::state::State;
use crate::value::{Type, Value};

struct NoModules;

impl Host for NoModules {
    fn locate(&mut self, _: &ModulePath, _: &ModuleCall) -> Result<PathBuf> {
        unreachable!("these stacks call no module")
    }

    fn evaluate(&mut self, _: &[&Module], _: &Expr) -> Result<Value> {
        unreachable!("these stacks call no module")
    }
}

/// `b(a c)` gives `b`, and `a` and `c`.
fn name_and_list(text: &str) -> (&str, Vec<String>) {
    let (name, list) = text.trim().trim_end_matches(')').split_once('(').unwrap_or((text.trim(), ""));
    (name, list.split_whitespace().map(|name| format!("terraform_data.{name}")).collect())
}

fn load(stack: &str) -> Config {
    let mut text = String::new();
    for (name, inputs) in stack.split_terminator(';').map(name_and_list) {
        text += &format!("resource \"terraform_data\" \"{name}\" {{ input = [{}] }}\n", inputs.join(", "));
    }
    config::load(Files::Saved(&BTreeMap::from([("main.tf".into(), text)])), &mut NoModules).unwrap().0
}

fn address(name: &str) -> InstanceAddr {
    format!("terraform_data.{name}").parse().unwrap()
}

/// `replace b(a)` replaces an object that was stored as depending on `a`.
fn change(text: &str) -> Change {
    let (verb, rest) = text.trim().split_once(' ').unwrap();
    let (name, stored) = name_and_list(rest);
    let action = match verb {
        "create" => Action::Create,
        "update" | "release" => Action::Update,
        "replace" => Action::DeleteThenCreate,
        "swap" => Action::CreateThenDelete,
        "delete" | "revoke" | "delete-aliased" | "revoke-aliased" => Action::Delete,
        _ => panic!("unknown verb {verb}"),
    };
    let alias = verb.ends_with("-aliased").then(|| "other".into());
    let config = ProviderConfigAddr { module: ModulePath::default(), source: ProviderSource::terraform(), alias };
    Change {
        address: address(name),
        moved_from: None,
        deposed: None,
        provider: ProviderInstanceAddr { config, key: InstanceKey::None },
        action,
        why: None,
        before: Value::null(Type::Dynamic),
        after: Value::null(Type::Dynamic),
        replace_paths: Vec::new(),
        private: Vec::new(),
        importing: None,
        dependencies: stored.into_iter().map(Into::into).collect(),
        create_before_destroy: action == Action::CreateThenDelete,
        global_ids: Vec::new(),
    }
}

/// Each pair of operations of which the first must go first, unless that follows from two others.
fn order_of(stack: &str, changes: &str) -> String {
    let config = load(stack);
    let plan = Plan { changes: changes.split(';').map(change).collect(), ..Plan::default() };
    let references = References::new(&config, plan.changes.iter().map(|it| it.address.resource.block())).unwrap();
    let positions_of = |verb| changes.split(';').enumerate().filter(move |(_, it)| it.trim().starts_with(verb));
    let kinds = ChangeKinds {
        releases: positions_of("release").map(|(index, _)| index).collect(),
        revocations: positions_of("revoke").map(|(index, _)| index).collect(),
        ..ChangeKinds::default()
    };
    let Operations { graph, table, .. } = Operations::new(&plan, &config, &references, |_| false, &kinds);
    assert_eq!(graph.cycle(), None, "{stack} | {changes}");

    let label = |op| match op {
        Op::Write(index) => format!("+{}", plan.changes[index].address.resource.name.name),
        Op::Delete(index) => format!("-{}", plan.changes[index].address.resource.name.name),
        _ => unreachable!("nothing is evaluated"),
    };
    let ops: Vec<(OpId, String)> = table.all().map(|op| (table.id(op).unwrap(), label(op))).collect();
    let precedes = |first: OpId, then: OpId| graph.after([first])[then.index()];
    let mut pairs = Vec::new();
    for (first, first_label) in &ops {
        for (then, then_label) in ops.iter().filter(|(then, _)| precedes(*first, *then)) {
            if !ops.iter().any(|(between, _)| precedes(*first, *between) && precedes(*between, *then)) {
                pairs.push(format!("{first_label}<{then_label}"));
            }
        }
    }
    pairs.sort();
    pairs.join(" ")
}

#[test]
fn plain_deletes_go_first_then_writes_then_the_deletes_of_what_was_swapped() {
    for (stack, changes, expected) in [
        ("a; b", "create a; create b", ""),
        ("a; b(a)", "create a; create b", "+a<+b"),
        ("a; b(a); c(b)", "create a; create c", "+a<+c"),
        ("", "delete a; delete b(a)", "-b<-a"),
        ("a; b(a)", "replace a; replace b(a)", "+a<+b -a<+a -b<-a"),
        ("a; b(a)", "replace a; update b(a)", "+a<+b -a<+a"),
        ("a; b(a)", "swap a; update b(a)", "+a<+b +b<-a"),
        ("a; b(a)", "swap a; swap b(a)", "+a<+b +b<-b -b<-a"),
        ("a", "update a; delete b(a)", "-b<+a"),
        // An update waits for the delete of what it used, unless it is known to be what lets go of that.
        ("b", "delete a; update b(a)", "-a<+b"),
        ("b", "delete a; release b(a)", ""),
        // The dependency is reversed while both ends are replaced, where OpenTofu reports a cycle.
        ("a(b); b", "replace a; replace b(a)", "+b<+a -a<+b -b<-a"),
    ] {
        assert_eq!(order_of(stack, changes), expected, "{stack} | {changes}");
    }
}

#[test]
fn a_grant_is_removed_after_what_may_have_been_made_through_it() {
    for (changes, expected) in [
        ("delete a; revoke g", "-a<-g"),
        // What the grant itself depends on still goes after it.
        ("delete a; revoke g(n); delete n", "-a<-g -g<-n"),
        ("delete-aliased a; revoke g; revoke-aliased p(a)", "-a<-g -p<-a"),
        ("revoke g; revoke h", ""),
    ] {
        assert_eq!(order_of("", changes), expected, "{changes}");
    }
}

#[test]
fn a_target_takes_its_dependencies_along_and_an_exclusion_its_dependents() {
    let config = load("a; b(a); c(b); d");
    let references = References::new(&config, []).unwrap();
    for (target, exclude, expected) in
        [("", "", "abcd"), ("b", "", "ab"), ("d", "", "d"), ("", "b", "ad"), ("", "d", "abc")]
    {
        let named =
            |name: &str| name.split_whitespace().map(|name| address(name).to_string().parse().unwrap()).collect();
        let request =
            Request { mode: PlanMode::Normal, targets: named(target), excludes: named(exclude), ..Request::default() };
        let selection = Selection::new(&references, &State::default(), &request);
        let is_selected = |name: &&str| selection.includes_address(&references, &address(name));
        let selected: String = ["a", "b", "c", "d"].into_iter().filter(is_selected).collect();
        assert_eq!(selected, expected, "-target={target} -exclude={exclude}");
    }
}
