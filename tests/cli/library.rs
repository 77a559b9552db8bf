//! The library's face, in this process, with the binary as a witness.

use settle::{Action, Directory, Event, EventKind, Value};

use crate::workspace::Workspace;

fn open(w: &Workspace) -> Directory {
    Directory::open(w.path("")).unwrap()
}

fn summary(error: &settle::Error) -> &str {
    &error.diagnostics()[0].summary
}

fn text(value: &str) -> Value {
    Value::String(value.into())
}

#[test]
fn the_quickstart_is_planned_applied_and_destroyed() {
    let w = Workspace::with(include_str!("../../examples/quickstart/main.tf"));
    let directory = open(&w);
    let plan = directory.plan(|_| {}).unwrap();
    assert!(plan.is_complete() && plan.changes().iter().all(|change| change.action == Action::Create));

    let mut created = Vec::new();
    let note = |event: &Event| {
        if (event.kind, event.operation) == (EventKind::Done, Some("create")) {
            created.extend(event.address.clone());
        }
    };
    assert_eq!(directory.apply(&plan, note).unwrap().added, plan.changes().len());
    created.sort();
    assert!(plan.changes().iter().all(|change| created.contains(&change.address)));
    // The binary finds the same state and the same simulated cloud.
    w.expect_no_changes("");
    assert_eq!(summary(&directory.apply(&plan, |_| {}).unwrap_err()), "Saved plan is stale");

    let plan = directory.plan_destroy(|_| {}).unwrap();
    assert_eq!(directory.apply(&plan, |_| {}).unwrap().destroyed, created.len());
}

#[test]
fn two_directories_run_at_once_and_each_keeps_to_its_own_files() {
    const STACK: &str = r#"
        variable "automatic" {}
        variable "named" {}
        variable "other" {}
        resource "terraform_data" "a" {
          input = "${var.automatic} ${var.named} ${file("note")}"
          # Neither ends until both have begun.
          provisioner "local-exec" {
            command = "touch begun; for _ in $(seq 1200); do test -e '${var.other}/begun' && exit; sleep 0.1; done; false"
          }
        }
        output "read" { value = terraform_data.a.output }
        output "cwd" { value = path.cwd }
    "#;
    let [left, right] = ["left", "right"].map(|name| {
        let w = Workspace::with(STACK);
        w.write("note", name).write("terraform.tfvars", format!("automatic = {name:?}"));
        w.write("more/named.tfvars", format!("named = {name:?}"));
        w
    });
    std::thread::scope(|scope| {
        for (w, other, read) in [(&left, &right, "left left left"), (&right, &left, "right right right")] {
            scope.spawn(move || {
                let directory = open(w).var_file("more/named.tfvars").var("other", other.path("").to_str().unwrap());
                let outputs = directory.apply(&directory.plan(|_| {}).unwrap(), |_| {}).unwrap().outputs;
                assert_eq!(outputs["read"], text(read));
                assert_eq!(outputs["cwd"], text(w.path("").canonicalize().unwrap().to_str().unwrap()));
                assert_eq!(w.outputs()["read"], read);
            });
        }
    });
}

#[test]
fn no_secret_is_given_out() {
    let w = Workspace::with(
        r#"
        variable "password" { sensitive = true }
        resource "terraform_data" "a" {
          triggers_replace = { password = var.password, port = 5432 }
          provisioner "local-exec" { command = "echo hunter2" }
        }
        output "password" {
          value     = var.password
          sensitive = true
        }
        "#,
    );
    let directory = open(&w).var("password", "hunter2");
    let plan = directory.plan(|_| {}).unwrap();
    let after = &plan.changes()[0].after;
    let triggers = after.get("triggers_replace").unwrap();
    assert_eq!(triggers.get("password"), Some(&Value::Sensitive));
    assert_eq!(triggers.get("port"), Some(&Value::Number("5432".into())));
    assert_eq!(after.get("id"), Some(&Value::Unknown));

    let mut events = String::new();
    let applied = directory.apply(&plan, |event| events += &format!("{event:?}")).unwrap();
    assert_eq!(applied.outputs["password"], Value::Sensitive);
    assert!(events.contains("(sensitive value)"), "{events}");
    let next = open(&w).var("password", "hunter3").plan(|_| {}).unwrap();
    assert_eq!(next.changes()[0].action, Action::Replace);
    let all = format!("{directory:?} {plan:?} {events} {applied:?} {next:?}");
    assert!(!all.contains("hunter"), "{all}");
}

#[test]
fn a_deferred_block_takes_another_plan() {
    let w = Workspace::with(
        r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "second" { for_each = toset([terraform_data.first.id]) }
        "#,
    );
    let directory = open(&w).workspace("blue");
    for deferred in [&["terraform_data.second"][..], &[]] {
        let plan = directory.plan(|_| {}).unwrap();
        assert_eq!(plan.deferred(), deferred);
        assert_eq!(plan.is_complete(), deferred.is_empty());
        assert_eq!(directory.apply(&plan, |_| {}).unwrap().added, 1);
    }
    assert!(!directory.plan(|_| {}).unwrap().is_applyable());
    assert_eq!(w.env("TF_WORKSPACE", "blue").instances().len(), 2);
}

#[test]
fn errors_name_their_cause_and_warnings_are_events() {
    const STACK: &str = "\nvariable \"size\" {}\nresource \"terraform_data\" \"a\" {}";
    let w = Workspace::with(STACK);
    assert!(Directory::open(w.path("main.tf")).unwrap_err().to_string().starts_with("Cannot open"));
    let unset = open(&w).plan(|_| {}).unwrap_err().to_string();
    assert!(unset.starts_with("main.tf:2: No value for required variable"), "{unset}");
    assert_eq!(summary(&open(&w).var("size=1", "").plan(|_| {}).unwrap_err()), "Value for undeclared variable");

    w.write("terraform.tfvars", "size = 1\nspare = 2");
    let mut kinds = Vec::new();
    let plan = open(&w).plan(|event| kinds.push(event.kind)).unwrap();
    assert_eq!(kinds, [EventKind::Warning]);
    let twin = Workspace::with(STACK);
    assert_eq!(summary(&open(&twin).apply(&plan, |_| {}).unwrap_err()), "The plan is for another directory");
    let changed = open(&w).var("size", "2").apply(&plan, |_| {});
    assert_eq!(summary(&changed.unwrap_err()), "A saved plan cannot be changed");
}

#[test]
fn a_stop_starts_nothing_new_and_saves_what_was_done() {
    let w = Workspace::with(
        r#"
        resource "terraform_data" "first" {
          provisioner "local-exec" { command = "echo waiting; for _ in $(seq 1200); do test -e go && break; sleep 0.1; done" }
        }
        resource "terraform_data" "second" { depends_on = [terraform_data.first] }
        "#,
    );
    let directory = open(&w);
    let stop = |event: &Event| {
        if event.to_string().ends_with(": waiting") {
            directory.stop();
            w.write("go", "");
        }
    };
    let stopped = directory.apply(&directory.plan(|_| {}).unwrap(), stop).unwrap_err();
    assert!(!stopped.diagnostics().is_empty());
    assert_eq!(w.instances(), ["terraform_data.first"]);
    assert_eq!(summary(&directory.plan(|_| {}).unwrap_err()), "Interrupted");
    w.apply("").says("1 added");
}
