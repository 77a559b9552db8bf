//! What becomes of a refusal, on the simulated cloud and with provisioners.

use crate::strategies::take_log;
use crate::workspace::Workspace;

pub fn sim(weather: &str, stack: &str) -> Workspace {
    Workspace::with(&format!(
        "variable \"rate\" {{ default = 0 }}\nprovider \"sim\" {{\n latency_seconds = 0\n{weather}\n}}\n{stack}"
    ))
}

#[test]
fn the_quickstart_converges_where_a_strict_graph_fails() {
    let quickstart = || Workspace::with(include_str!("../../examples/quickstart/main.tf"));
    quickstart().fails("apply -auto-approve -strategy=strict").says("never retries");
    let w = quickstart();
    w.apply("").says("10 added");
    w.expect_no_changes("");
    w.destroy("").says("10 destroyed");
}

#[test]
fn a_typo_is_given_up_on_with_what_was_skipped_behind_it() {
    let stack = "resource \"sim_bucket_object\" \"o\" {\n bucket = \"nowhere\"\n key = \"k\"\n}\n\
        resource \"terraform_data\" \"after\" { input = sim_bucket_object.o.id }\n";
    let run = sim("lag_seconds = 0", stack).fails("apply -no-color -auto-approve -patience=0");
    run.says("could not create sim_bucket_object.o")
        .says("misspelt name")
        .says("Skipped behind it: terraform_data.after (create)");
}

#[test]
fn a_half_made_object_is_finished_in_place() {
    let w = sim(
        "lag_seconds = 2",
        "resource \"sim_bucket\" \"b\" {\n count = 6\n name = \"b${count.index}\"\n versioning = true\n}\n",
    );
    w.apply("").says("configuring new bucket").says("6 added, 0 changed, 0 destroyed");
    w.expect_no_changes("");
}

#[test]
fn a_secret_that_an_error_quotes_is_masked() {
    let stack = "resource \"sim_bucket_object\" \"o\" {\n bucket = sensitive(\"hunter2-bucket\")\n key = \"k\"\n}\n";
    sim("lag_seconds = 0", stack)
        .fails("apply -auto-approve -patience=0")
        .says("bucket (sensitive value) does not")
        .never_says("hunter2");
}

#[test]
fn a_provisioner_runs_again_only_under_a_rule_of_the_users() {
    let stack = r#"resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo once >> log" }
  provisioner "local-exec" { command = "echo try >> log; test -e tried || { touch tried; echo 'NotReadyYet(blocked): busy'; false; }" }
}"#;
    let w = Workspace::with(stack);
    w.fails("apply -auto-approve");
    assert_eq!(take_log(&w), "once, try");

    let w = Workspace::with(stack);
    w.write(
        "settle.hcl",
        "retry \"busy\" {\n error_message_regex = \"busy\"\n action = [\"provision\"]\n interval_seconds = 0.01\n}\n",
    )
    .apply("");
    assert_eq!(take_log(&w), "once, try, try");
}
