//! `chaos`, `compare` and `apply -html`.

use crate::workspace::Workspace;

const QUICKSTART: &str = include_str!("../../examples/quickstart/main.tf");
const SECRET: &str = "hunter2-is-secret";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn quickstart() -> Workspace {
    let workspace = Workspace::with(QUICKSTART);
    workspace.write("change.tfvars", include_str!("../../examples/quickstart/change.tfvars"));
    workspace
}

fn on_sim(provider: &str, rest: &str) -> Workspace {
    let requirement = "terraform {\n required_providers {\n sim = { source = \"settle/sim\" }\n }\n}";
    Workspace::with(&format!("{requirement}\nprovider \"sim\" {{\n{provider}\n}}\n{rest}"))
}

#[test]
fn the_quickstart_survives_chaos_and_its_directory_is_left_alone() {
    let workspace = quickstart();
    workspace.write("terraform.tfstate", "not a state");
    let report = workspace.ok("chaos -seeds=10..40 -json -junit=report.xml").json();
    assert_eq!((&report["runs"], &report["findings"]), (&30.into(), &serde_json::json!([])));
    assert!(report["faults"].as_u64().unwrap() > 30, "{report}");
    assert!(workspace.read("report.xml").contains(r#"tests="9" failures="0""#));
    assert_eq!(workspace.read("terraform.tfstate"), "not a state");
    assert!(!workspace.exists(".terraform"));
}

#[test]
fn a_finding_is_saved_and_replayed_and_shows_no_secret() {
    let main_tf = format!(
        r#"variable "name" {{ sensitive = true }}
        resource "sim_bucket" "logs" {{
          for_each = toset(["{MARKUP}"])
          name     = var.name
        }}"#
    );
    let workspace = on_sim("bugs = [\"delete_leaks\"]", &main_tf).env("TF_VAR_name", SECRET);
    let found = workspace.fails("chaos -sweep -faults=throttle -out=found -junit=report.xml");
    found.says("Finding: no-leak at sim_bucket.logs[").says("throttle: sim call delete #1").never_says(SECRET);

    let report = workspace.fails("chaos -sweep -faults=throttle -out=found -json").never_says(SECRET).json();
    let file = report["findings"][0]["replay"].as_str().unwrap();
    let junit = workspace.read("report.xml");
    assert!(junit.contains("<failure") && !junit.contains(MARKUP), "{junit}");
    assert!(!junit.contains(SECRET) && !workspace.read(file).contains(SECRET));
    workspace.fails(&format!("chaos -replay={file}")).says("is left after the destroy").says("1 finding in 1 run");

    workspace.write("main.tf", workspace.read("main.tf").replace("\"delete_leaks\"", ""));
    workspace.ok(&format!("chaos -replay={file}")).says("No findings");
}

#[test]
fn mistakes_are_errors_and_not_findings() {
    let workspace = on_sim("", "resource \"sim_network\" \"main\" {\n name = \"a\"\n cidr = \"wide\"\n}");
    for (args, complaint) in [
        ("chaos -seeds=2", "cidr must be an IPv4 range"),
        ("compare -seeds=2", "cidr must be an IPv4 range"),
        ("chaos -seeds=0", "expected a count above 0"),
        ("chaos -seeds=9..3", "expected a count above 0"),
        ("chaos -rate=2", "from 0 to 1"),
        ("chaos -faults=gremlins", "gremlins"),
        ("compare -faults=none,lag", "cannot be listed with other faults"),
        ("chaos -change=absent.tfvars", "absent.tfvars"),
        ("chaos -replay=main.tf", "not a replay file"),
        ("chaos -reset-command=true", "no API to reset"),
        ("compare -reset-command=true -reset=http://127.0.0.1:1", "cannot be used with"),
        ("compare -rerun-limit=0", "rerun-limit"),
    ] {
        workspace.fails(args).says(complaint).never_says("Finding");
    }
}

#[test]
fn a_search_in_which_no_fault_can_strike_is_refused() {
    let workspace = on_sim("", "resource \"sim_role\" \"main\" { name = \"a\" }");
    for args in ["-layers=sim -faults=crash", "-faults=not-found", "-sweep -layers=api"] {
        workspace.fails(&format!("chaos -seeds=2 {args}")).says("No fault can strike");
    }
    workspace.ok("chaos -seeds=2 -layers=sim -faults=stale");
}

#[test]
fn a_provisioner_needs_leave_and_runs_in_a_scratch_copy() {
    let workspace = Workspace::with(
        r#"resource "terraform_data" "note" {
          provisioner "local-exec" { command = "cat given >made" }
        }"#,
    );
    workspace.write("given", "text");
    workspace.fails("chaos -seeds=1").says("provisioners of terraform_data.note").says("-allow-remote");
    workspace.ok("chaos -seeds=1 -allow-remote").says("No findings in 1 run");
    assert!(!workspace.exists("made"));
    let reset = workspace.fails("chaos -allow-remote -reset-command='cat given >&2; exit 3'");
    reset.says("-reset-command failed: exit status: 3. text");
}

#[test]
fn hybrid_converges_on_every_seed_and_sooner_than_the_rerun() {
    let report = quickstart().ok("compare -seeds=10 -json").json();
    let number = |case: &str, strategy: &str, field: &str| report[case][strategy][field].as_f64().unwrap();
    for (strategy, converged) in [("strict", 0.0), ("strict-rerun", 10.0), ("hybrid", 10.0), ("random", 10.0)] {
        assert_eq!(number("strategies", strategy, "converged"), converged, "{strategy}");
        assert_eq!(number("strategies", strategy, "leaks"), 0.0, "{strategy}");
        assert_eq!(number("without_faults", strategy, "runs"), 10.0, "{strategy}");
    }
    assert!(number("strategies", "hybrid", "median_seconds") < number("strategies", "strict-rerun", "median_seconds"));
}

#[test]
fn in_a_page_names_and_messages_stay_text_and_secrets_stay_out() {
    let main_tf = format!(
        r#"variable "network" {{ sensitive = true }}
        resource "sim_gateway" "main" {{
          for_each   = toset(["{MARKUP}\"'"])
          name       = "main"
          network_id = "</li><script>${{each.key}}"
        }}
        resource "sim_gateway" "hidden" {{
          name       = "hidden"
          network_id = var.network
        }}"#
    );
    let workspace = on_sim("", &main_tf).env("TF_VAR_network", SECRET);
    workspace.ok("compare -seeds=1 -html=compare.html").says("Gave up");
    workspace.fails("apply -auto-approve -patience=0 -html=apply.html");
    for page in ["compare.html", "apply.html"].map(|name| workspace.read(name)) {
        assert!(page.contains("img src=x") && page.contains("(sensitive value) does not exist"), "{page}");
        for banned in ["<img", "<script", "alert(1)>", "\"'", SECRET, "http://", "https://"] {
            assert!(!page.contains(banned), "{banned} is in {page}");
        }
    }
}
