//! A saved plan is applied exactly as it was shown, or refused.

use std::os::unix::fs::PermissionsExt;

use crate::workspace::Workspace;

const STACK: &str = r#"
variable "name" { default = "default" }
module "app" {
  source = "./app"
  name   = var.name
}
output "name" { value = module.app.name }
"#;

const APP: &str = r#"
variable "name" {}
resource "terraform_data" "a" { input = var.name }
output "name" { value = terraform_data.a.output }
"#;

fn planned(args: &str) -> Workspace {
    let w = Workspace::with(STACK);
    w.write("app/main.tf", APP).ok(&format!("plan -out=saved {args}"));
    w
}

#[test]
fn no_flag_writes_over_a_state() {
    let w = planned("");
    w.ok("apply saved");
    let state = w.read("terraform.tfstate");
    for args in ["plan -out=terraform.tfstate", "apply -auto-approve -html=terraform.tfstate"] {
        w.fails(args).says("It holds a state");
        assert_eq!(w.read("terraform.tfstate"), state);
    }
}

#[test]
fn later_edits_do_not_change_it() {
    let w = planned("-var name=planned");
    assert_eq!(w.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    w.write("app/main.tf", "broken {").write("terraform.tfvars", "name = \"later\"").write("settle.hcl", "broken {");
    w.ok("show saved").says("1 to add");
    w.fails("apply -var name=other saved").says("cannot be changed");
    w.fails("apply -destroy saved").says("cannot be changed");
    w.ok("apply -var name=planned saved").says("1 added");
    assert_eq!(w.outputs()["name"], "planned");
}

#[test]
fn a_stale_one_is_refused() {
    let w = planned("");
    w.ok("workspace new other");
    w.fails("apply saved").says("stale").says("workspace \"default\"");
    w.ok("workspace select default");
    w.ok("apply saved");
    w.fails("apply saved").says("stale").says("serial");

    w.ok("plan -out=saved -var name=next");
    std::fs::remove_file(w.path("terraform.tfstate")).unwrap();
    let _ = std::fs::remove_file(w.path("terraform.tfstate.backup"));
    w.apply("");
    w.fails("apply saved").says("stale").says("lineage");
}

#[test]
fn it_is_refused_for_other_objects_under_the_same_serial_and_after_a_migration() {
    let w = planned("");
    w.ok("apply saved");
    w.ok("plan -out=saved -var name=next");
    let state = w.read("terraform.tfstate");
    w.write("terraform.tfstate", state.replace("\"a\"", "\"b\""));
    w.fails("apply saved").says("other objects");

    let backend = |path| format!("terraform {{\nbackend \"local\" {{ path = \"{path}\" }}\n}}");
    w.write("terraform.tfstate", state).write("backend.tf", backend("terraform.tfstate")).ok("init");
    w.write("backend.tf", backend("moved.tfstate")).ok("init -force-copy");
    w.fails("apply saved").says("now kept in").says("moved.tfstate");
    w.write("backend.tf", backend("terraform.tfstate")).ok("init -reconfigure");
    w.ok("apply saved").says("1 changed");

    w.write("backend.tf", backend("moved.tfstate")).ok("init -force-copy");
    w.ok("plan -out=saved");
    w.write("backend.tf", "").ok("init -reconfigure");
    w.fails("apply saved").says("now kept in");
}

#[test]
fn a_file_that_is_not_a_whole_plan_of_ours_is_refused() {
    let w = planned("");
    let whole = w.read("saved");
    for (contents, words) in [
        (&whole[..whole.len() - 1], "cut short"),
        (&whole[..13], "cut short"),
        (&whole.replace("default", "changed"), "changed after it was saved"),
        (&whole.replace("settle-plan 2", "settle-plan 3"), "newer settle"),
        ("PK\x03\x04", "saved by OpenTofu or Terraform"),
        ("", "not a saved plan"),
    ] {
        w.write("saved", contents).fails("apply saved").says(words);
    }
    w.fails("state list").says("No state");
}

#[test]
fn an_ephemeral_variable_is_left_out_and_given_again() {
    let w = Workspace::with(
        r#"
        variable "token" { ephemeral = true }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo ${var.token} > seen" }
        }
        "#,
    );
    w.ok("plan -out=saved -var token=hunter2");
    w.ok("show -json saved").never_says("hunter2");
    w.fails("apply -input=false saved").says("\"token\"");
    w.env("TF_VAR_token", "fresh").ok("apply saved");
    assert_eq!(w.read("seen"), "fresh\n");
}

#[test]
fn a_file_in_format_1_is_still_applied() {
    let w = Workspace::new();
    w.write("saved", include_bytes!("fixtures/format-1.plan")).ok("apply saved").says("1 added");
    assert_eq!(w.instances(), ["module.app.terraform_data.a"]);
    assert_eq!(w.outputs()["name"], "planned");
}

#[test]
fn a_failed_plan_leaves_no_older_one_to_apply() {
    let w = Workspace::with("resource \"terraform_data\" \"a\" {}");
    w.ok("plan -out=next.plan");
    w.write("main.tf", "resource \"terraform_data\" \"a\" { input = [][0] }").fails("plan -out=next.plan");
    assert!(!w.exists("next.plan"));
}
