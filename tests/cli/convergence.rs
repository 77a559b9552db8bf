//! What makes one apply enough: waking, planning again, other stacks, typos, and ending when told to.

use nix::sys::signal::Signal;

use crate::retries::sim;
use crate::workspace::{Run, Workspace, read_until, signal};

const NETWORK: &str = r#"
resource "sim_network" "n" {
  name = "n"
  cidr = "10.0.0.0/16"
}
resource "sim_subnet" "s" {
  name       = "s"
  network_id = sim_network.n.id
  cidr       = "10.0.1.0/24"
}
"#;

/// A `terraform_data` that is made once `file` exists.
fn gate(name: &str, file: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n input = \"{name}\"\n provisioner \"local-exec\" {{\n \
         command = \"until test -e {file}; do sleep 0.01; done\"\n }}\n}}\n"
    )
}

#[test]
fn an_object_whose_name_was_unknown_wakes_what_lacks_it_before_unrelated_work_has_ended() {
    let stack = r#"
resource "sim_bucket" "b" { name = terraform_data.late.output }
resource "sim_bucket_object" "o" {
  bucket = "late"
  key    = "k"
  provisioner "local-exec" { command = "touch made" }
}"#;
    // The unrelated step ends only after the object has been made, so a last pass would come too late.
    let w = sim("lag_seconds = 0", &format!("{}{}{stack}", gate("late", "refused"), gate("unrelated", "made")));
    let mut apply = w.start("apply -no-color -auto-approve -grace=0");
    read_until(&mut apply, "sim_bucket_object.o: Not ready yet");
    w.write("refused", "").wait_for("made");
    Run::finish(apply).exits(0);
}

#[test]
fn a_typo_beside_a_write_gets_only_the_grace_and_the_near_name() {
    let instance =
        "resource \"sim_instance\" \"i\" {\n name = \"i\"\n subnet_id = sim_subnet.s.id\n role = \"biling\"\n}";
    let stack = format!("{NETWORK}resource \"sim_role\" \"r\" {{ name = \"billing\" }}\n{instance}");
    sim("lag_seconds = 0", &stack)
        .fails("apply -no-color -auto-approve -grace=0 -patience=20s")
        .says("waited only for the grace")
        .says("allow more with -grace")
        .says("Nothing in this configuration is called \"biling\". Did you mean \"billing\"?");
}

/// Two stacks of one project on one simulated cloud. The second gets the network's id as `var.network`.
fn two_stacks(app_extra: &str, network_id: &str) -> Workspace {
    let w = Workspace::new();
    let provider = "provider \"sim\" {\n latency_seconds = 0\n lag_seconds = 0\n}\n";
    w.write("network/main.tf", format!("{provider}{NETWORK}output \"id\" {{ value = sim_network.n.id }}"));
    // Its own cloud lacks the network, which is how a lagging one looks.
    let subnet = format!(
        "resource \"sim_subnet\" \"app\" {{\n name = \"app\"\n network_id = {network_id}\n cidr = \"10.0.2.0/24\"\n}}"
    );
    w.write("app/main.tf", format!("{provider}{app_extra}\n{subnet}"));
    w.ok("-chdir=network apply -auto-approve");
    w
}

const WAITED_IN_FULL: &str = "allow more with -patience";
const WAITED_BRIEFLY: &str = "waited only for the grace";

#[test]
fn what_another_stack_on_this_machine_has_just_written_is_a_suspect() {
    let w = two_stacks("variable \"network\" {}", "var.network");
    let id = w.ok("-chdir=network output -raw id").stdout;
    let apply = |id: &str| format!("-chdir=app apply -no-color -auto-approve -patience=0 -var=network={id}");
    w.fails(&apply(&id)).says(WAITED_IN_FULL);
    w.fails(&apply("net-00000000")).says(WAITED_BRIEFLY);
    w.env("SETTLE_NO_CACHE", "1").fails(&apply(&id)).says(WAITED_BRIEFLY);
}

#[test]
fn a_remote_state_that_was_saved_moments_ago_is_a_suspect() {
    let read = "data \"terraform_remote_state\" \"n\" {\n backend = \"local\"\n config = { path = \"../network/terraform.tfstate\" }\n}";
    let w = two_stacks(read, "data.terraform_remote_state.n.outputs.id").env("SETTLE_NO_CACHE", "1");
    let apply = "-chdir=app apply -no-color -auto-approve -patience=0";
    w.fails(apply).says(WAITED_IN_FULL);
    let state = std::fs::File::options().write(true).open(w.path("network/terraform.tfstate")).unwrap();
    state.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    w.fails(apply).says(WAITED_BRIEFLY);
}

#[test]
fn a_denial_is_lag_only_beside_or_after_a_grant() {
    // The simulated cloud denies nothing, so one of its permanent errors stands in.
    let denied = NETWORK.replace("10.0.1.0/24", "10.9.9.0/24");
    let w = sim("lag_seconds = 0", "");
    w.write("settle.hcl", "denial \"range\" { error_message_regex = \"InvalidRange\" }");
    let apply = "apply -no-color -auto-approve -patience=0";
    w.write("denied.tf", denied).fails(apply).says("InvalidRange").never_says("Not ready yet");
    w.write("grant.tf", "resource \"sim_role\" \"r\" { name = \"r\" }")
        .fails(apply)
        .says("A new grant can take a while");
    w.fails(apply).says("A new grant can take a while");
    w.write("grant.tf", "").fails(apply);
    w.fails(apply).never_says("Not ready yet");
}

/// `reader` is planned with the file as it was before `writer` ran.
const FILE_WRITTEN_BY_THE_RUN: &str = r#"
variable "text" { default = "new" }
resource "terraform_data" "writer" {
  triggers_replace = var.text
  provisioner "local-exec" { command = "printf ${var.text} > text" }
}
resource "terraform_data" "reader" {
  input      = "${var.text}: ${file("text")}"
  depends_on = [terraform_data.writer]
}
resource "terraform_data" "behind" { input = terraform_data.reader.input }
output "read" { value = terraform_data.behind.output }
"#;

#[test]
fn an_input_that_turns_out_other_than_planned_is_planned_again_and_approved() {
    let w = Workspace::with(FILE_WRITTEN_BY_THE_RUN);
    w.write("text", "old");
    w.apply("")
        .says("terraform_data.reader: Deferred to the next round")
        .says("Round 2")
        .says("Apply complete! Resources: 3 added")
        .never_says("bug in the provider")
        .never_says("Skipped");
    assert_eq!(w.outputs()["read"], "new: new");
    w.expect_no_changes("");

    let declined = w.run_with_input("apply -no-color -var=text=newer", "yes\nno\n");
    declined.exits(1).says("This round was not approved").says("Skipped: terraform_data.behind");
    assert_eq!(w.outputs()["read"], "new: new");
}

#[test]
fn a_plan_that_can_have_no_next_round_stops_and_says_what_remains() {
    for apply in ["apply -no-color saved.plan", "apply -no-color -auto-approve -allow-deferral=false"] {
        let w = Workspace::with(FILE_WRITTEN_BY_THE_RUN);
        w.write("text", "old").ok("plan -out=saved.plan");
        w.fails(apply)
            .says("The plan for terraform_data.reader is out of date")
            .says("Plan and apply again")
            .says("Skipped: terraform_data.behind");
        assert_eq!(w.instances(), ["terraform_data.writer"]);
    }
}

#[test]
fn a_requested_replacement_that_is_planned_again_deletes_once() {
    let w = Workspace::with(FILE_WRITTEN_BY_THE_RUN);
    w.write("text", "new").apply("");
    w.apply("-var=text=newer -replace=terraform_data.reader -replace=terraform_data.writer")
        .says("Apply complete! Resources: 2 added, 1 changed, 2 destroyed");
    w.expect_no_changes("-var=text=newer");
}

#[test]
fn a_destroy_does_without_a_data_source_unless_a_provider_needs_it() {
    let read = "data \"terraform_remote_state\" \"other\" {\n backend = \"local\"\n config = { path = \"other/terraform.tfstate\" }\n}\n";
    for (lag, code) in [("0", 0), ("data.terraform_remote_state.other.outputs.zero", 1)] {
        let role = "resource \"sim_role\" \"r\" { name = \"r${data.terraform_remote_state.other.outputs.zero}\" }";
        let w = sim(&format!("lag_seconds = {lag}"), &format!("{read}{role}"));
        w.write("other/main.tf", "output \"zero\" { value = 0 }").ok("-chdir=other apply -auto-approve");
        w.apply("");
        std::fs::remove_file(w.path("other/terraform.tfstate")).unwrap();
        w.run("destroy -no-color -auto-approve").exits(code).says("Unable to find remote state");
    }
}

#[test]
fn the_first_signal_saves_the_state_while_a_step_is_still_running() {
    let slow = "resource \"terraform_data\" \"slow\" {\n input = terraform_data.quick.id\n provisioner \"local-exec\" {\n \
                command = \"touch started; until grep -q quick terraform.tfstate; do sleep 0.01; done; touch saved\"\n }\n}";
    let w = Workspace::with(&format!("resource \"terraform_data\" \"quick\" {{}}\n{slow}"));
    let apply = w.start("apply -auto-approve");
    w.wait_for("started");
    signal(&apply, Signal::SIGTERM);
    w.wait_for("saved");
    Run::finish(apply).exits(1);
}

#[test]
fn the_debug_log_shows_each_attempt_with_its_calls_its_rule_and_its_suspects() {
    let w = sim("lag_seconds = 0\nfaults = { \"sim_subnet.create\" = \"lag_error\" }", NETWORK);
    w.env("TF_LOG", "debug")
        .apply("")
        .says("attempt{of=sim_subnet.s (create) number=2}")
        .says("calling ApplyResourceChange")
        .says("(built-in sim pack)")
        .says("suspects=[sim_network.n (create)");
}

/// The simulated user's id follows its name, though the plan says that it stays.
const STALE_ID: &str = r#"
variable "name" { default = "old" }
resource "sim_user" "u" { name = var.name }
resource "terraform_data" "follows" { triggers_replace = sim_user.u.id }
resource "terraform_data" "behind" {
  input            = terraform_data.follows.id
  triggers_replace = var.name
}
output "is_current" { value = terraform_data.behind.output == terraform_data.follows.id }
"#;

#[test]
fn what_was_planned_to_stay_on_a_stale_value_is_planned_again_with_what_depends_on_it() {
    let w = sim("lag_seconds = 0", STALE_ID);
    w.apply("");
    let run = w.apply("-var=name=new -replace=terraform_data.behind").says("Round 2");
    assert_eq!(run.stdout.matches("terraform_data.behind: Destruction complete").count(), 1, "{}", run.stdout);
    assert_eq!(w.outputs()["is_current"], true);
    w.expect_no_changes("-var=name=new");
}

#[test]
fn a_retried_update_sends_what_was_approved_though_a_file_has_changed_since() {
    let stack = "resource \"sim_database\" \"d\" {\n name = \"d\"\n size = file(\"size\")\n}\noutput \"size\" { value = sim_database.d.size }";
    let w = sim("lag_seconds = 0\nfaults = { \"sim_database.update\" = \"unavailable\" }", stack);
    w.write("settle.hcl", "retry \"slow\" {\n error_message_regex = \"Unavailable\"\n interval_seconds = 2\n}");
    w.write("size", "small").apply("");
    let mut apply = w.write("size", "large").start("apply -no-color -auto-approve");
    read_until(&mut apply, "Not ready yet");
    w.write("size", "unapproved");
    Run::finish(apply).exits(0);
    assert_eq!(w.outputs()["size"], "large");
}
