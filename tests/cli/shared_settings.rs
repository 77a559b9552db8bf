//! `include`, the organisation's file, and the patience that they can set.

use crate::retries::sim;
use crate::workspace::{Run, Workspace};

const VARIABLE: &str = "SETTLE_CONFIG_FILE";
const TYPO: &str = "resource \"sim_bucket_object\" \"o\" {\n bucket = \"nowhere\"\n key = \"k\"\n}\n";

fn rule(name: &str) -> String {
    format!("retry \"{name}\" {{ error_message_regex = \"{name}|any\" }}\n")
}

#[test]
fn the_nearest_file_counts_most() {
    let w = Workspace::new().env(VARIABLE, "../org.hcl");
    w.write("settle.hcl", rule("own") + "include = [\"shared/one.hcl\", \"shared/two.hcl\"]");
    w.write("shared/one.hcl", rule("one") + "include = \"two.hcl\"")
        .write("shared/two.hcl", rule("two") + "include = []");
    w.write("../org.hcl", rule("org"));
    for (message, expected) in [
        ("any", "own (settle.hcl:1)"),
        ("org two one", "one (shared/one.hcl:1)"),
        ("org two", "two (shared/two.hcl:1)"),
        ("org", "org (../org.hcl:1)"),
    ] {
        w.run_with_input("rules check", message).exits(0).says(expected);
    }
}

#[test]
fn a_mistake_in_any_file_has_its_line_and_changes_nothing() {
    for (own, other, words) in [
        ("\ninclude = [\"none.hcl\"]", "", "settle.hcl line 2"),
        ("include = [\"other.hcl\"]", "\n\ninclude = [\"./settle.hcl\"]", "other.hcl line 3"),
        ("include = [\"other.hcl\"]", "\nlimit \"a\" { at_once = 0 }", "other.hcl line 2"),
        ("include = [\"other.hcl\"]", "version = 3", "Upgrade settle"),
        ("include = [\".\"]", "", "settle.hcl line 1"),
        ("include = [\"other.hcl\"]", "dialect = \"teraform\"", "other.hcl line 1"),
        ("include = [1]", "", "must be a string"),
    ] {
        let w = Workspace::with("resource \"terraform_data\" \"a\" {}");
        w.write("settle.hcl", own).write("other.hcl", other).fails("apply -auto-approve -no-color").says(words);
        assert!(!w.exists("terraform.tfstate"));
    }
    Workspace::with("").env(VARIABLE, "none.hcl").fails("plan").says("none.hcl").says(VARIABLE);
}

/// The time that was left at a run's first refusal, to the nearest 1,000 seconds.
fn grace(run: Run) -> f64 {
    let parked = run.messages().into_iter().find(|it| it["type"] == "parked").unwrap();
    (parked["hook"]["gives_up_in_seconds"].as_f64().unwrap() / 1000.0).round() * 1000.0
}

#[test]
fn a_flag_beats_the_files_and_a_saved_plan_carries_them() {
    let w = sim("lag_seconds = 0", TYPO);
    let once = "retry \"once\" {\n error_message_regex = \"NotFound\"\n needs_suspect = true\n}";
    w.write("org.hcl", format!("grace_seconds = 3000\n{once}"));
    let first_refusal = |w: &Workspace, args: &str| {
        let mut apply = w.start(&format!("apply -json {args}"));
        let mut lines = std::io::BufRead::lines(std::io::BufReader::new(apply.stdout.take().unwrap()));
        let stdout = lines.find_map(|line| line.ok().filter(|line| line.contains("\"parked\""))).unwrap();
        crate::workspace::signal(&apply, nix::sys::signal::Signal::SIGINT);
        grace(Run { stdout, ..Run::finish(apply) })
    };
    let org = w.env(VARIABLE, "org.hcl");
    assert_eq!(first_refusal(&org, "-auto-approve"), 3000.0);
    w.write("settle.hcl", "include = \"team.hcl\"").write("team.hcl", "grace_seconds = 2000\npatience_seconds = 9000");
    assert_eq!(first_refusal(&org, "-auto-approve"), 2000.0);
    assert_eq!(first_refusal(&org, "-auto-approve -grace=1000s"), 1000.0);

    org.ok("plan -out=saved");
    w.write("team.hcl", "broken {");
    assert_eq!(first_refusal(&w.env(VARIABLE, "none.hcl"), "saved"), 2000.0);
}

#[test]
fn a_child_modules_file_gets_a_warning_unless_it_is_included() {
    let w = Workspace::with("module \"a\" { source = \"./app\" }\nmodule \"b\" { source = \"./app\" }");
    w.write("app/main.tf", "resource \"terraform_data\" \"a\" {}").write("app/settle.hcl", rule("app"));
    let said = w.ok("plan").says("include = [\"app/settle.hcl\"]").text();
    assert_eq!(said.matches("app/settle.hcl is ignored").count(), 1);
    w.ok("validate").says("is ignored");
    w.write("settle.hcl", "include = [\"app/settle.hcl\"]").ok("plan").never_says("ignored");
}
