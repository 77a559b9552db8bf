//! `wait` blocks: a failed postcondition, or a read that finds nothing, is read again.

use crate::retries::sim;
use crate::strategies::take_log;
use crate::workspace::{Run, Workspace, read_until};

const READY: &str = r#"
  lifecycle {
    postcondition {
      condition     = self.tags["ready"] == "yes"
      error_message = "It is not ready."
    }
  }"#;

fn wait_for(address: &str, more: &str) -> String {
    format!(
        "wait \"w\" {{\n address = \"{address}\"\n interval_seconds = 0.02\n max_interval_seconds = 0.05\n{more}\n}}"
    )
}

/// Another stack on the same cloud gives the bucket `b` this tag, and makes it if need be.
pub fn tag_bucket(w: &Workspace, ready: &str, exists: bool) {
    let import = if exists { "import {\n to = sim_bucket.b\n id = \"b\"\n}" } else { "" };
    let bucket = format!("resource \"sim_bucket\" \"b\" {{\n name = \"b\"\n tags = {{ ready = \"{ready}\" }}\n}}");
    w.write(
        "other/main.tf",
        format!("provider \"sim\" {{\n latency_seconds = 0\n lag_seconds = 0\n}}\n{bucket}\n{import}"),
    );
    w.env("TF_DATA_DIR", w.path(".terraform")).ok("-chdir=other apply -auto-approve");
}

/// Runs a command that waits, and does `meanwhile` once it has said so.
fn waiting(w: &Workspace, args: &str, meanwhile: impl FnOnce()) -> Run {
    let mut command = w.start(args);
    read_until(&mut command, "Not ready yet");
    meanwhile();
    Run::finish(command).exits(0)
}

fn bucket_with_user() -> Workspace {
    // The plan knows the tags, so only the id keeps it from judging the condition.
    let lifecycle = READY
        .replace("lifecycle {", "lifecycle {\n ignore_changes = [tags]")
        .replace("self.tags[\"ready\"] == \"yes\"", "\"${self.id} ${try(self.tags.ready, \"no\")}\" == \"b yes\"");
    sim(
        "lag_seconds = 0",
        &format!(
            r#"resource "sim_bucket" "b" {{
  name = "b"
  provisioner "local-exec" {{ command = "echo made >> log" }}
{lifecycle}
}}
resource "terraform_data" "user" {{
  depends_on = [sim_bucket.b]
  provisioner "local-exec" {{ command = "echo used >> log" }}
}}"#
        ),
    )
}

#[test]
fn a_new_object_is_read_until_its_postcondition_holds_and_is_written_once() {
    let w = bucket_with_user();
    w.write("settle.hcl", wait_for("sim_bucket.b", ""));
    waiting(&w, "apply -auto-approve -no-color", || tag_bucket(&w, "yes", true)).says("2 added");
    assert_eq!(take_log(&w), "made, used");
    w.ok("state show sim_bucket.b").says("yes");

    // A plan waits too, for an object that it leaves alone.
    tag_bucket(&w, "no", true);
    waiting(&w, "plan -detailed-exitcode", || tag_bucket(&w, "yes", true));
}

#[test]
fn a_wait_that_ends_keeps_the_object_and_a_resumed_plan_waits_again() {
    let w = bucket_with_user();
    w.write("settle.hcl", wait_for("sim_bucket.b", "")).ok("plan -out=saved");
    let run = w.fails("apply -no-color -patience=0 saved").says("Under wait \"w\" (settle.hcl:1)").says("1 added");
    run.says("Skipped behind it: terraform_data.user (create)").says("Stuck: sim_bucket.b");
    assert!(!w.read("terraform.tfstate").contains("tainted"));

    waiting(&w, "apply -no-color -resume saved", || tag_bucket(&w, "yes", true)).says("1 added");
    assert_eq!(take_log(&w), "made, used");
}

#[test]
fn a_data_source_waits_for_its_object_and_its_postcondition_in_a_plan_and_in_an_apply() {
    for depends_on in ["", "depends_on = [terraform_data.first]"] {
        let data = format!("data \"sim_bucket\" \"b\" {{\n name = \"b\"\n {depends_on}\n{READY}\n}}");
        let rest = "resource \"terraform_data\" \"first\" {}\noutput \"tags\" { value = data.sim_bucket.b.tags }";
        let w = sim("lag_seconds = 0", &format!("{data}\n{rest}"));
        w.write("settle.hcl", wait_for("data.sim_bucket.b", ""));
        let mut apply = w.start("apply -auto-approve -grace=0");
        read_until(&mut apply, "Not ready yet");
        tag_bucket(&w, "no", false);
        read_until(&mut apply, "It is not ready.");
        tag_bucket(&w, "yes", true);
        Run::finish(apply).exits(0);
        assert_eq!(w.outputs()["tags"]["ready"], "yes");
    }
}

#[test]
fn a_wait_is_bounded_and_covers_only_what_it_selects() {
    let w = sim("lag_seconds = 0", "data \"sim_bucket\" \"b\" { name = \"b\" }");
    w.write("settle.hcl", wait_for("data.sim_bucket.b", "max_attempts = 3")).fails("plan").says("looked 3 times");
    w.fails("plan -strategy=strict").says("never retries");
    let never = "retry \"no\" {\n type = \"sim_bucket\"\n never = true\n}";
    w.write("settle.hcl", wait_for("data.sim_bucket.b", "") + "\n" + never).fails("plan").never_says("Not ready yet");
    let misspelt = w.write("settle.hcl", wait_for("data.sim_bucket.bb", "")).fails("plan").never_says("Not ready yet");
    misspelt.says("may be wrong").says("Did you mean \"data.sim_bucket.b\"?");
}

#[test]
fn a_condition_that_the_plan_finds_false_is_waited_for_after_the_create() {
    let lifecycle = READY.replace("self.tags[\"ready\"] == \"yes\"", "fileexists(\"${path.module}/ready\")");
    let made = "provisioner \"local-exec\" { command = \"echo made >> log\" }";
    let w = Workspace::with(&format!("resource \"terraform_data\" \"a\" {{\n{made}\n{lifecycle}\n}}"));
    w.fails("plan").says("It is not ready");
    w.write("settle.hcl", wait_for("terraform_data.a", "")).fails("plan -strategy=strict");
    assert_eq!(w.plan_json("")["checks"][0]["status"], "unknown");
    waiting(&w, "apply -auto-approve", || _ = w.write("ready", "")).says("1 added");
    assert_eq!(take_log(&w), "made");
}

#[test]
fn a_resumed_plan_reads_the_object_whose_postcondition_stopped_it() {
    let w = bucket_with_user();
    w.ok("plan -out=saved");
    w.fails("apply saved").says("It is not ready");
    w.fails("apply -resume saved").says("It is not ready");
    tag_bucket(&w, "yes", true);
    w.ok("apply -resume saved").says("1 added");
    assert_eq!(take_log(&w), "made, used");
}

#[test]
fn a_throttled_read_has_the_patience_of_the_wait_and_only_the_last_read_is_announced() {
    let w = bucket_with_user();
    let faults = "lag_seconds = 0\nfaults = { \"sim_bucket.read#3\" = \"unavailable\" }";
    w.write("main.tf", w.read("main.tf").replace("lag_seconds = 0", faults));
    w.write("settle.hcl", wait_for("sim_bucket.b", "patience_seconds = 600"));
    let mut apply = w.start("apply -auto-approve -patience=0");
    read_until(&mut apply, "ServiceUnavailable");
    tag_bucket(&w, "yes", true);
    Run::finish(apply).exits(0);

    let w = sim("lag_seconds = 0", &format!("data \"sim_bucket\" \"b\" {{\n name = \"b\"\n{READY}\n}}"));
    tag_bucket(&w, "no", false);
    w.write("settle.hcl", wait_for("data.sim_bucket.b", "max_attempts = 3")).fails("plan").never_says("Read complete");
    tag_bucket(&w, "yes", true);
    w.ok("plan").says("Read complete");
}
