//! A retry leaves the cloud as a run without faults would, or the run says that it could not.

use serde_json::{Value as Json, json};

use crate::retries::sim;
use crate::workspace::Workspace;

const FIREWALL: &str = "resource \"sim_firewall\" \"it\" {\n name = \"it\"\n}\n";

/// A cloud without lag in which each of these calls meets its fault.
fn with_faults(faults: &[(&str, &str)], stack: &str) -> Workspace {
    let faults: String = faults.iter().map(|(call, fault)| format!("\"{call}\" = \"{fault}\"\n")).collect();
    let w = sim(&format!("lag_seconds = 0\nfaults = {{\n{faults}}}"), "");
    w.write("stack.tf", stack);
    w
}

/// What the cloud really holds of the object with this name, which a resource's own read does not show.
fn truth(w: &Workspace, type_name: &str, name: &str) -> Json {
    let probe = format!(
        "data \"{type_name}\" \"probe\" {{ name = \"{name}\" }}\n\
         output \"probe\" {{\n value = data.{type_name}.probe\n sensitive = true\n}}"
    );
    w.write("probe.tf", probe).apply("-refresh-only");
    let found = w.outputs()["probe"].take();
    w.write("probe.tf", "").apply("-refresh-only");
    found
}

fn stored(w: &Workspace) -> Json {
    let mut state = w.ok("state pull").json();
    let managed = state["resources"].as_array_mut().unwrap().iter_mut().find(|it| it["mode"] == "managed");
    managed.unwrap()["instances"][0].take()
}

fn database(size: &str, password: &str) -> String {
    format!("resource \"sim_database\" \"it\" {{\n name = \"it\"\n size = \"{size}\"\n password = \"{password}\"\n}}\n")
}

#[test]
fn a_half_made_object_is_made_again_so_that_no_step_of_its_create_is_missed() {
    let w = with_faults(&[("sim_firewall.restrict", "lag_error")], FIREWALL);
    w.apply("").says("1 added, 0 changed, 0 destroyed");
    assert_eq!(truth(&w, "sim_firewall", "it")["allows_all_egress"], false);

    let w = with_faults(&[("sim_database.configure", "lag_error")], &database("small", "first-secret"));
    w.apply("");
    assert_eq!(truth(&w, "sim_database", "it")["password"], "first-secret");
}

#[test]
fn a_half_made_object_is_left_tainted_where_a_delete_could_do_harm() {
    let protected = FIREWALL.replace("\n}", "\n lifecycle { prevent_destroy = true }\n}");
    for (stack, settings, why) in [
        (protected.as_str(), "", "It has prevent_destroy set"),
        (FIREWALL, "type \"sim_firewall\" { takes_over = true }", "can take over an object that was there before"),
    ] {
        let w = with_faults(&[("sim_firewall.restrict", "lag_error")], stack);
        w.write("settle.hcl", settings);
        w.fails("apply -no-color -auto-approve")
            .says(why)
            .says("settle untaint sim_firewall.it")
            .never_says("Not ready yet");
        assert_eq!(stored(&w)["status"], "tainted");
        assert_eq!(truth(&w, "sim_firewall", "it")["id"], stored(&w)["attributes"]["id"]);
    }
}

#[test]
fn the_users_marks_and_rules_decide_between_finishing_and_remaking() {
    let finish = "type \"sim_firewall\" { finish_in_place = self.name == \"it\" }\n";
    let recreate = "retry \"again\" {\n error_message_regex = \"NotFound\"\n recreate = true\n}\n";
    for (settings, is_finished_in_place) in [(finish.to_owned(), true), (format!("{finish}{recreate}"), false)] {
        let w = with_faults(&[("sim_firewall.restrict", "lag_error")], FIREWALL);
        w.write("settle.hcl", settings).apply("");
        assert_eq!(truth(&w, "sim_firewall", "it")["allows_all_egress"], is_finished_in_place);
    }
}

#[test]
fn an_object_that_is_adopted_after_a_doubt_is_made_again() {
    let w = with_faults(&[("sim_database.create", "lost_reply")], &database("small", "first-secret"));
    w.fails("apply -auto-approve -strategy=strict").says("in doubt");
    w.apply("").says("Adopted sim_database.it");
    assert_eq!(truth(&w, "sim_database", "it")["password"], "first-secret");
    w.expect_no_changes("");
}

#[test]
fn an_object_that_had_the_name_before_a_doubtful_create_is_neither_adopted_nor_deleted() {
    let w = with_faults(&[("sim_database.create#2", "lost_reply")], &database("small", "their-secret"));
    w.apply("");
    w.ok("state rm sim_database.it");
    std::fs::remove_file(w.path(".terraform/settle/recent.json")).unwrap();
    w.write("stack.tf", database("small", "our-secret"));
    for _ in 0..2 {
        w.fails("apply -auto-approve").says("It was there before this run").never_says("Adopted");
    }
    assert_eq!(w.instances(), [""; 0]);
    assert_eq!(truth(&w, "sim_database", "it")["password"], "their-secret");
}

#[test]
fn a_refused_change_that_no_read_shows_is_still_made() {
    for strategy in ["hybrid", "strict"] {
        let w = with_faults(&[("sim_database.set_password", "lag_error")], &database("small", "first-secret"));
        w.apply("");
        w.write("stack.tf", database("large", "second-secret"));
        if strategy == "strict" {
            w.fails("apply -auto-approve -strategy=strict");
            assert_eq!(stored(&w)["attributes"]["size"], "large");
            assert_eq!(stored(&w)["attributes"]["password"], "first-secret");
        }
        w.apply(&format!("-strategy={strategy}")).says("1 changed");
        assert_eq!(truth(&w, "sim_database", "it")["password"], "second-secret", "{strategy}");
    }
}

#[test]
fn the_state_follows_an_update_that_renames_and_is_then_refused() {
    let user =
        |name, policy| format!("resource \"sim_user\" \"it\" {{\n name = \"{name}\"\n policies = [\"{policy}\"]\n}}");
    for strategy in ["hybrid", "strict"] {
        let w = with_faults(&[("sim_user.update", "lag_error")], &user("old", "read"));
        w.apply("");
        w.write("stack.tf", user("new", "write"));
        if strategy == "strict" {
            w.fails("apply -auto-approve -strategy=strict");
        }
        w.apply(&format!("-strategy={strategy}")).says("0 added, 1 changed");
        assert_eq!(stored(&w)["attributes"]["id"], "new");
        assert_eq!(truth(&w, "sim_user", "new")["policies"], json!(["write"]));
    }
}

#[test]
fn a_retried_update_leaves_alone_what_the_approved_plan_did() {
    let w = with_faults(&[("sim_database.set_password", "lag_error")], &database("small", "first-secret"));
    w.apply("");
    // Somebody else resizes it, and this state never learns of that.
    let ours = w.read("terraform.tfstate");
    w.write("stack.tf", database("large", "first-secret")).apply("");
    w.write("terraform.tfstate", ours).write("stack.tf", database("small", "second-secret"));
    w.apply("-refresh=false").says("2 attempts");
    let found = truth(&w, "sim_database", "it");
    assert_eq!((&found["size"], &found["password"]), (&json!("large"), &json!("second-secret")));
}

#[test]
fn a_delete_that_failed_is_done_if_the_object_is_gone() {
    let w = with_faults(&[("sim_firewall.delete", "lost_reply")], FIREWALL);
    w.apply("");
    std::fs::remove_file(w.path(".terraform/settle/recent.json")).unwrap();
    w.destroy("-strategy=strict").says("1 destroyed");
}

#[test]
fn what_waited_for_a_failed_delete_runs_once_something_else_has_taken_the_object_along() {
    let stack = r#"
resource "terraform_data" "first" {}
resource "sim_bucket" "b" {
  name          = "b"
  force_destroy = true
  provisioner "local-exec" {
    when    = destroy
    command = "until test -e refused; do sleep 0.01; done"
  }
}
resource "sim_bucket_object" "o" {
  bucket     = "b"
  key        = "k"
  depends_on = [terraform_data.first]
}"#;
    let w = with_faults(&[("sim_bucket_object.delete", "unavailable")], stack);
    w.apply("");
    std::fs::remove_file(w.path(".terraform/settle/recent.json")).unwrap();
    let mut destroy = w.start("destroy -no-color -auto-approve -strategy=strict -relations=off");
    crate::workspace::read_until(&mut destroy, "sim_bucket_object.o: Destruction errored");
    w.write("refused", "");
    crate::workspace::Run::finish(destroy).exits(0).says("3 destroyed");
}

#[test]
fn a_run_that_leaves_a_create_in_doubt_fails_unless_targeting_leaves_it_out() {
    let stack = "resource \"sim_network\" \"n\" {\n name = \"n\"\n cidr = \"10.0.0.0/16\"\n}\n";
    let w = with_faults(&[("sim_network.create", "lost_reply")], stack);
    w.fails("apply -auto-approve");
    w.fails("destroy -auto-approve").says("A create is in doubt: sim_network.n");
    w.destroy("-target=sim_role.other");
    w.write("stack.tf", "").fails("apply -auto-approve").says("its object may be alive");
    w.ok("state rm sim_network.n");
    w.destroy("");
}

#[test]
fn a_deferred_provider_instance_does_not_have_its_siblings_replaced_twice() {
    let w = Workspace::with(
        r#"
terraform {
  required_providers {
    sim = { source = "settle/sim" }
  }
}
variable "revision" { default = 1 }
resource "terraform_data" "setting" {
  input            = 0
  triggers_replace = var.revision
}
provider "sim" {
  alias           = "by"
  for_each        = toset(["known", "unknown"])
  lag_seconds     = 0
  latency_seconds = each.key == "known" ? 0 : terraform_data.setting.output
}
resource "sim_role" "keyed" {
  for_each = toset(["known", "unknown"])
  provider = sim.by[each.key]
  name     = "keyed-${each.key}"
  lifecycle { replace_triggered_by = [terraform_data.setting] }
}
module "team" {
  source    = "./team"
  for_each  = toset(["known", "unknown"])
  providers = { sim = sim.by[each.key] }
  name      = each.key
}"#,
    );
    w.write(
        "team/main.tf",
        "terraform {\n required_providers {\n sim = { source = \"settle/sim\" }\n }\n}\n\
         variable \"name\" {}\nresource \"sim_role\" \"it\" { name = var.name }",
    );
    w.apply("");
    let run = w.apply(r#"-var=revision=2 '-replace=module.team["known"].sim_role.it'"#);
    for address in [r#"sim_role.keyed["known"]"#, r#"sim_role.keyed["unknown"]"#, r#"module.team["known"].sim_role.it"#]
    {
        assert_eq!(run.stdout.matches(&format!("{address}: Destruction complete")).count(), 1, "{address}");
    }
}

#[test]
fn an_object_whose_postcondition_fails_counts_as_added() {
    let stack = "resource \"terraform_data\" \"a\" {\n lifecycle {\n postcondition {\n condition = self.id == \"x\"\n \
                 error_message = \"not x\"\n }\n }\n}";
    let run = Workspace::with(stack).fails("apply -no-color -auto-approve");
    run.says("Creation complete").says("not x").says("1 added").never_says("errored");
}

#[test]
fn an_object_is_not_renamed_while_the_delete_of_its_user_is_blocked() {
    let user = |name| format!("resource \"sim_user\" \"it\" {{ name = \"{name}\" }}\n");
    let role = "resource \"sim_role\" \"member\" { name = \"of-${sim_user.it.name}\" }";
    let w = with_faults(&[("sim_role.delete", "unavailable")], &format!("{}{role}", user("old")));
    w.write("settle.hcl", "retry \"busy\" {\n error_message_regex = \"Unavailable\"\n class = \"blocked\"\n}")
        .apply("");
    let said = w.write("stack.tf", user("new")).apply("").says("Not ready yet (blocked)").stdout;
    assert!(said.find("sim_role.member: Destruction complete").unwrap() < said.find("sim_user.it: Modifying").unwrap());
}

#[test]
fn a_replacement_that_takes_another_name_does_not_adopt_its_holder() {
    let named = |name| database("small", "our-secret").replace("name = \"it\"", &format!("name = \"{name}\""));
    let w = with_faults(&[("sim_database.create#2", "lost_reply")], &named("theirs").replace("our-", "their-"));
    w.apply("");
    w.ok("state rm sim_database.it");
    w.write("stack.tf", named("ours")).apply("");
    w.write("stack.tf", named("theirs"))
        .fails("apply -auto-approve -patience=2s")
        .says("already exists")
        .never_says("Adopted");
    assert_eq!(truth(&w, "sim_database", "theirs")["password"], "their-secret");
}
