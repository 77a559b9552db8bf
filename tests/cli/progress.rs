//! What a run says when something goes wrong, and what it must not hide or let through.

use crate::retries::sim;
use crate::workspace::Workspace;

const TYPO: &str = "resource \"sim_bucket_object\" \"o\" {\n bucket = \"nowhere\"\n key = \"k\"\n}\n";

#[test]
fn a_repeated_refusal_is_printed_once_with_its_code_and_its_end() {
    let w = sim("lag_seconds = 0", TYPO);
    w.write(
        "settle.hcl",
        "retry \"r\" {\n error_message_regex = \"NotFound\"\n max_attempts = 6\n interval_seconds = 0.001\n}",
    );
    let run = w.fails("apply -auto-approve -no-color").says("refused 6 attempts");
    let lines: Vec<&str> = run.stdout.lines().filter(|line| line.starts_with("sim_bucket_object.o: ")).collect();
    let first_refusal = "sim_bucket_object.o: Not ready yet (propagating): NotFound, gives up after 6 attempts";
    assert!(lines[1].starts_with(first_refusal), "{lines:?}");
    assert_eq!(run.stdout.matches("does not exist").count(), 1, "{lines:?}");
    run.never_says("(attempt");
}

#[test]
fn the_rule_for_an_unknown_error_works_as_it_is_printed() {
    let read = "data \"terraform_remote_state\" \"s\" {\n backend = \"local\"\n config = { path = \"broken\" }\n}";
    let w = Workspace::with(read);
    let said = w.write("broken", "{").fails("plan -no-color").says("No rule knows this error").stderr;
    w.write("settle.hcl", &said[said.find("retry \"").unwrap()..]);
    w.fails("plan -patience=0.2s").says("Not ready yet (transient)").never_says("No rule knows");
}

#[test]
fn what_the_plan_shows_in_clear_is_not_masked() {
    let stack = r#"
resource "sim_parameter" "stage" {
  name  = "/prod/stage"
  value = "prod"
}
resource "sim_parameter" "token" {
  name  = "/token"
  value = "hunter2"
}
resource "sim_bucket" "logs" {
  name       = "prod-logs"
  depends_on = [sim_parameter.stage, sim_parameter.token]
  provisioner "local-exec" { command = "echo made prod-logs for prod with hunter2" }
}"#;
    let w = sim("lag_seconds = 0", stack);
    let run = w.apply("").says("[id=prod-logs]").says("[id=/prod/stage]").never_says("hunter2");
    run.says("made prod-logs for (sensitive value) with (sensitive value)");
    w.ok("plan").says("[id=prod-logs]").says("[id=/prod/stage]");

    // Another state meets the same bucket.
    w.write("main.tf", w.read("main.tf").replace("\"/prod/stage\"", "\"/other\"").replace("/token", "/key"));
    w.fails("apply -auto-approve -state=other").says("settle import sim_bucket.logs prod-logs");
}

#[test]
fn an_id_that_is_made_from_a_secret_stays_masked() {
    let stack = "resource \"sim_bucket\" \"b\" { name = sensitive(\"hunter2\") }\n\
        resource \"sim_bucket_object\" \"o\" {\n bucket = sim_bucket.b.id\n key = \"k\"\n}";
    let w = sim("lag_seconds = 0", stack);
    w.apply("").says("[id=(sensitive value)/k]").never_says("hunter2");
    w.ok("plan").never_says("hunter2");
}

#[test]
fn text_that_reorders_a_line_is_spelt_out() {
    let w = Workspace::with(
        "resource \"terraform_data\" \"a\" {\n input = \"\u{202e}\"\n \
         provisioner \"local-exec\" { command = \"echo 'gpj.\u{202e}exe'; false\" }\n}",
    );
    w.fails("apply -auto-approve").says("gpj.\\u202eexe").never_says("\u{202e}");
    let stream = w.fails("apply -auto-approve -json").never_says("\u{202e}").messages();
    assert!(stream.iter().any(|it| it["hook"]["output"] == "gpj.\u{202e}exe"));
}

#[test]
fn a_job_of_github_actions_gets_the_plan_and_the_retries() {
    let stack =
        "resource \"sim_parameter\" \"p\" {\n name = \"p\"\n value = \"hunter2\"\n tags = { note = \"```\" }\n}";
    let w = sim("lag_seconds = 0\nfaults = { \"sim_parameter.create\" = \"throttle\" }", stack);
    w.write("summary.md", "Earlier\n").env("GITHUB_STEP_SUMMARY", "summary.md").apply("-show-sensitive");
    let summary = w.read("summary.md");
    for words in
        ["Earlier\n", "````text\n", "sim_parameter.p will be created", "Retried 1 operation", "Apply complete!"]
    {
        assert!(summary.contains(words), "{words} in {summary}");
    }
    assert!(!summary.contains("hunter2") && !summary.contains('\x1b'), "{summary}");
    w.env("GITHUB_STEP_SUMMARY", "none/summary.md").ok("plan").says("Cannot write the job's summary");
}
