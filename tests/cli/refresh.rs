//! Which objects a plan reads, and when.

use serde_json::json;

use crate::retries::sim;
use crate::workspace::Workspace;
use crate::world::calls;

const PARAMETERS: &str = r#"
variable "first" { default = "old" }
resource "sim_parameter" "p" {
  count = 5
  name  = "p${count.index}"
  value = count.index == 0 ? var.first : "same"
}
resource "sim_role" "r" { name = "reads-${sim_parameter.p[4].name}" }
"#;

/// The instances that the cloud was asked about while `work` ran, each once.
fn read_during(w: &Workspace, work: impl FnOnce()) -> Vec<String> {
    let before = calls(w).len();
    work();
    let mut read: Vec<_> =
        calls(w)[before..].iter().filter_map(|it| it["call"]["address"].as_str()).map(String::from).collect();
    read.sort();
    read.dedup();
    read
}

#[test]
fn a_minimal_refresh_reads_only_what_would_change_and_sees_its_drift() {
    let w = sim("lag_seconds = 0", PARAMETERS);
    w.apply("");
    let state = w.read("terraform.tfstate");
    w.apply("-var=first=drifted");
    w.write("terraform.tfstate", state);

    let unchanged = || drop(w.ok("plan -minimal-refresh -detailed-exitcode").says("did not look for other drift"));
    assert_eq!(read_during(&w, unchanged), [""; 0]);
    let changed = || {
        let plan = w.plan_json("-minimal-refresh -var=first=new");
        let change = &plan["resource_changes"][0]["change"];
        assert_eq!((&change["before"]["value"], &change["after"]["value"]), (&json!("drifted"), &json!("new")));
        assert_eq!(plan["minimal_refresh"], true);
    };
    assert_eq!(read_during(&w, changed), ["sim_parameter.p[0]"]);
    assert_eq!(read_during(&w, || drop(w.ok("plan -minimal-refresh -replace=sim_role.r"))), ["sim_role.r"]);
    assert_eq!(read_during(&w, || drop(w.ok("plan -minimal-refresh -destroy"))).len(), 6);

    // What only the state made look like a change is none.
    w.ok("plan -minimal-refresh -var=first=drifted -detailed-exitcode");
    w.fails("plan -minimal-refresh -refresh=false").says("cannot be used together");
    w.fails("plan -minimal-refresh -refresh-only").says("cannot be used together");
}

/// Whether the role's refresh began before any parameter's had ended.
fn role_is_read_at_once(w: &Workspace, args: &str) -> bool {
    let messages = w.ok(&format!("plan -json {args}")).messages();
    let first = |kind: &str, name: &str| {
        let is_it = |it: &serde_json::Value| it["type"] == kind && it["hook"]["resource"]["resource_type"] == name;
        messages.iter().position(is_it).unwrap()
    };
    first("refresh_start", "sim_role") < first("refresh_complete", "sim_parameter")
}

#[test]
fn a_refresh_waits_only_for_its_provider_and_for_what_may_open_the_way() {
    let w = Workspace::with(&format!("provider \"sim\" {{\nlag_seconds = 0\nlatency_seconds = 0.2\n}}\n{PARAMETERS}"));
    w.apply("");
    assert!(role_is_read_at_once(&w, ""));
    assert!(!role_is_read_at_once(&w, "-strategy=strict"));
    let targeted = || drop(w.ok("plan -target=sim_parameter.p[1]"));
    assert_eq!(read_during(&w, targeted), ["sim_parameter.p[1]"]);

    w.write(
        "login.tf",
        "provider \"sim\" { alias = \"other\" }\ndata \"sim_networks\" \"login\" { provider = sim.other }",
    );
    w.write(
        "main.tf",
        w.read("main.tf").replace("reads-$", "reads-${substr(length(data.sim_networks.login.ids), 0, 0)}$"),
    );
    assert!(!role_is_read_at_once(&w, ""));
}
