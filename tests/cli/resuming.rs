//! `apply -resume FILE` does what remains of a saved plan, and nothing else.

use crate::retries::sim;
use crate::strategies::take_log;
use crate::waits::tag_bucket;
use crate::workspace::{Run, Workspace};
use crate::world::{calls, unheld};

/// `gate` fails unless the file `open` exists. `first` is before it, and `last` after it.
const STACK: &str = r#"
variable "v" { default = 1 }
resource "terraform_data" "first" {
  triggers_replace = var.v
  provisioner "local-exec" { command = "echo first >> log" }
}
resource "terraform_data" "gate" {
  triggers_replace = terraform_data.first.id
  provisioner "local-exec" { command = "test -e open && echo gate >> log" }
}
resource "terraform_data" "last" {
  input = [terraform_data.first.id, terraform_data.gate.id]
  provisioner "local-exec" { command = "echo last >> log" }
}
output "agree" { value = terraform_data.last.output[0] == terraform_data.first.id }
"#;

fn stopped() -> Workspace {
    let w = Workspace::with(STACK);
    w.ok("plan -out=saved");
    w.fails("apply saved").says("settle apply -resume saved");
    assert_eq!(take_log(&w), "first");
    w
}

#[test]
fn it_goes_on_as_often_as_it_takes_and_repeats_nothing() {
    let w = stopped();
    w.fails("apply saved").says("stale").says("give -resume");
    w.fails("apply -resume saved").says("2 changes left");
    w.ok("plan");
    w.write("open", "").write("main.tf", "broken {").ok("apply -resume saved").says("2 added, 0 changed, 0 destroyed");
    w.write("main.tf", STACK);
    assert_eq!((take_log(&w), &w.outputs()["agree"]), ("gate, last".into(), &true.into()));
    assert!(!w.read("terraform.tfstate").contains("unfinished"));
    w.fails("apply -resume saved").says("stale");
    w.expect_no_changes("");
    w.fails("apply -resume -auto-approve").says("needs that file");
}

#[test]
fn it_needs_only_the_file_and_the_state_and_also_starts_a_plan() {
    let (w, other) = (stopped(), Workspace::new());
    other.write("saved", w.read("saved")).write("terraform.tfstate", w.read("terraform.tfstate")).write("open", "");
    let planned = other.ok("apply -json -resume saved").messages();
    assert_eq!(planned.iter().filter(|it| it["type"] == "planned_change").count(), 2);
    assert_eq!(take_log(&other), "gate, last");

    other.write("main.tf", STACK).ok("plan -out=next -var v=2");
    other.ok("apply -resume next").says("2 added, 1 changed, 2 destroyed");
}

#[test]
fn it_is_refused_after_any_other_change_to_the_state() {
    let meddlers: [fn(&Workspace) -> Run; 7] = [
        |w| w.ok("state rm terraform_data.first"),
        |w| w.ok("untaint terraform_data.gate"),
        |w| w.ok("state mv terraform_data.first terraform_data.other"),
        |w| w.ok("import terraform_data.last some-id"),
        |w| w.apply("-refresh-only"),
        |w| w.fails("apply -auto-approve"),
        |w| {
            w.write("terraform.tfstate", w.read("terraform.tfstate").replace("\"id\":\"", "\"id\":\"0"))
                .ok("state list")
        },
    ];
    for meddle in meddlers {
        let w = stopped();
        let meddled = meddle(&w);
        let state = w.read("terraform.tfstate");
        take_log(&w);
        w.write("open", "").fails("apply -resume saved").says("stale");
        assert_eq!((w.read("terraform.tfstate"), take_log(&w)), (state, String::new()), "{}", meddled.args);
    }
}

#[test]
fn the_state_of_another_plans_run_is_refused() {
    let w = Workspace::with(STACK);
    w.ok("plan -out=one");
    w.ok("plan -out=two -var v=2");
    w.fails("apply one");
    w.write("open", "").fails("apply -resume two").says("stale");
}

#[test]
fn a_replacement_goes_on_from_either_of_its_steps() {
    for lifecycle in ["", "lifecycle { create_before_destroy = true }"] {
        let stack = STACK.replace("triggers_replace =", &format!("{lifecycle}\n triggers_replace ="));
        let w = Workspace::with(&stack);
        w.write("open", "").apply("");
        take_log(&w);
        std::fs::remove_file(w.path("open")).unwrap();
        w.ok("plan -out=saved -var v=2");
        w.fails("apply saved");
        w.write("open", "").ok("apply -resume saved").says("1 added, 1 changed");
        assert_eq!(take_log(&w), "first, gate");
        assert!(!w.read("terraform.tfstate").contains("deposed"));
        w.expect_no_changes("-var v=2");
    }
}

#[test]
fn a_half_made_object_is_made_again_and_an_update_is_finished_and_a_destroy_too() {
    let faults = r#"lag_seconds = 0
faults = {
  "sim_firewall.restrict"     = "lag_error"
  "sim_database.set_password" = "throttle"
  "sim_role.delete"           = "throttle"
}"#;
    let stack = r#"
variable "size" { default = "small" }
resource "sim_role" "r" {
  name = "r"
  tags = { size = var.size }
}
resource "sim_firewall" "f" {
  name       = "f"
  depends_on = [sim_role.r]
}
resource "sim_database" "d" {
  name       = "d"
  size       = var.size
  password   = "${var.size}-secret"
  depends_on = [sim_firewall.f]
}"#;
    let w = sim(faults, stack);
    for (flags, summary) in [("", "2 added"), ("-var size=large", "0 added, 1 changed"), ("-destroy", "1 destroyed")] {
        w.ok(&format!("plan -out=saved {flags}"));
        w.fails("apply -strategy=strict saved");
        w.ok("apply -resume saved").says(summary);
        assert_eq!(unheld(&w, &w.ok("state pull").json()), [].into());
        if flags.starts_with("-var") {
            let truth = "data \"sim_firewall\" \"f\" { name = \"f\" }\ndata \"sim_database\" \"d\" { name = \"d\" }\n\
                output \"truth\" { value = \"${data.sim_firewall.f.allows_all_egress} ${nonsensitive(data.sim_database.d.password)}\" }";
            w.write("truth.tf", truth).ok("plan -var size=large").says("false large-secret").never_says("to change");
            w.write("truth.tf", "");
        }
    }
}

#[test]
fn a_half_made_object_that_must_not_be_deleted_stays() {
    let stack = "resource \"sim_firewall\" \"f\" {\n name = \"f\"\n lifecycle { prevent_destroy = true }\n}";
    let w = sim("lag_seconds = 0\nfaults = { \"sim_firewall.restrict\" = \"lag_error\" }", stack);
    w.ok("plan -out=saved");
    w.fails("apply saved");
    let made = calls(&w).len();
    w.fails("apply -resume saved").says("is half made").says("prevent_destroy");
    assert_eq!(calls(&w).len(), made);
}

#[test]
fn a_killed_apply_is_resumed_from_its_journal() {
    let hang = "test -e open || { touch hung; until test -e open; do sleep 0.01; done; exit 1; }; echo gate >> log";
    let w = Workspace::with(&STACK.replace("test -e open && echo gate >> log", hang));
    w.ok("plan -out=saved");
    let mut apply = w.start("apply saved");
    w.wait_for("hung");
    apply.kill().unwrap();
    apply.wait().unwrap();
    w.write("open", "").ok("apply -resume saved").says("Recovered the work");
    assert_eq!(take_log(&w), "first, gate, last");
}

#[test]
fn a_plan_that_failed_before_any_change_can_simply_be_applied_again() {
    let stack = "resource \"sim_role\" \"r\" { name = \"r\" }";
    let w = sim("lag_seconds = 0\nfaults = { \"sim_role.create\" = \"throttle\" }", stack);
    w.ok("plan -out=saved");
    w.fails("apply -strategy=strict saved");
    w.ok("apply saved").says("1 added");
}

#[test]
fn a_stored_plan_and_state_are_still_resumed() {
    let w = Workspace::new();
    w.write("saved", include_bytes!("fixtures/unfinished.plan"));
    w.write("terraform.tfstate", include_bytes!("fixtures/unfinished-state.json"));
    w.write("open", "").ok("apply -resume saved");
    assert_eq!(take_log(&w), "gate");
}

#[test]
fn a_refused_update_is_not_taken_for_done_because_its_arguments_look_right() {
    let bucket = "variable \"v\" { default = \"no\" }\n\
        resource \"sim_bucket\" \"b\" {\n name = \"b\"\n tags = { ready = var.v }\n}";
    let w = sim("lag_seconds = 0\nfaults = { \"sim_bucket.update\" = \"throttle\" }", bucket);
    w.apply("");
    w.ok("plan -out=saved -var v=yes");
    w.fails("apply -strategy=strict saved");
    tag_bucket(&w, "yes", true);
    w.fails("apply -resume saved").says("The update may be incomplete");
}
