//! `destroy = false`: an object that would be deleted only leaves the state.

use serde_json::{Value as Json, json};

use crate::workspace::Workspace;
use crate::world;

fn role(name: &str, lifecycle: &str) -> String {
    format!("resource \"sim_role\" \"a\" {{\n name = \"{name}\"\n lifecycle {{\n {lifecycle}\n }}\n}}\n")
}

fn kept_role() -> Workspace {
    let w = Workspace::with(&role("first", "destroy = false"));
    w.apply("");
    w
}

fn only_change(w: &Workspace, args: &str) -> Json {
    let change = w.plan_json(args)["resource_changes"][0].take();
    json!([change["change"]["actions"], change["action_reason"]])
}

#[track_caller]
fn expect_in_cloud(w: &Workspace, name: &str) {
    assert!(world::live(w).contains_key(name), "{name} has been deleted");
}

#[test]
fn a_replacement_forgets_the_old_object() {
    for also in ["", "create_before_destroy = true", "prevent_destroy = true"] {
        let w = kept_role();
        w.write("main.tf", role("second", &format!("destroy = false\n{also}")));
        assert_eq!(only_change(&w, ""), json!([["forget", "create"], "replace_because_cannot_update"]));
        w.ok("show -no-color saved.plan").says("./+ resource").says("1 to add, 0 to change, 0 to destroy, 1 to forget");
        w.ok("apply -no-color saved.plan").says("1 added, 0 changed, 0 destroyed, 1 forgotten");
        w.expect_no_changes("");
        expect_in_cloud(&w, "first");
    }
}

#[test]
fn a_replacement_that_fails_keeps_the_old_object_in_the_state() {
    let w = kept_role();
    w.fails("apply -no-color -auto-approve -replace=sim_role.a").says("AlreadyExists");
    w.expect_no_changes("");
}

#[test]
fn a_replacement_that_would_take_the_object_along_is_refused() {
    let w = Workspace::with(
        r#"
resource "sim_bucket" "a" {
  name          = "a"
  force_destroy = true
}
resource "sim_bucket_object" "kept" {
  bucket = sim_bucket.a.name
  key    = "k"
  lifecycle { destroy = false }
}"#,
    );
    w.apply("");
    w.fails("plan -no-color -replace=sim_bucket.a").says("destroy = false, but it cannot outlast sim_bucket.a");
}

#[test]
fn the_state_remembers_it_when_the_block_has_gone() {
    let w = kept_role();
    assert!(w.read("terraform.tfstate").contains("\"skip_destroy\""));
    w.write("main.tf", "removed {\n from = sim_role.a\n lifecycle { destroy = true }\n}");
    assert_eq!(only_change(&w, "")[0], json!(["delete"]));

    w.write("main.tf", "");
    assert_eq!(only_change(&w, ""), json!([["forget"], "forgot_because_lifecycle_destroy_in_state"]));
    w.apply("").says("1 forgotten");
    expect_in_cloud(&w, "first");
}

#[test]
fn taking_it_out_of_the_block_allows_the_delete_again() {
    let w = kept_role();
    w.write("main.tf", role("first", ""));
    assert_eq!(only_change(&w, "-destroy")[0], json!(["delete"]));
    w.apply("").says("0 added, 0 changed, 0 destroyed");
    assert_eq!(only_change(w.write("main.tf", ""), "")[0], json!(["delete"]));
}

#[test]
fn a_destroy_that_leaves_objects_behind_fails_unless_that_is_expected() {
    let w = kept_role();
    assert_eq!(only_change(&w, "-destroy"), json!([["forget"], "forgot_because_lifecycle_destroy_in_config"]));
    w.fails("destroy -no-color -auto-approve").says("has left objects behind");
    assert_eq!(w.instances(), [""; 0]);
    expect_in_cloud(&w, "first");

    kept_role().destroy("-suppress-forget-errors");
}

#[test]
fn terraforms_dialect_takes_it_from_the_configuration_alone() {
    let w = Workspace::with(&role("first", "destroy = false")).env("SETTLE_DIALECT", "terraform");
    w.apply("");
    assert_eq!(only_change(&w, "-destroy")[0], json!(["forget"]));
    assert_eq!(only_change(w.write("main.tf", ""), "")[0], json!(["delete"]));
}
