//! What an apply says of missing dependencies and of lag, and what the next run makes of that.

use serde_json::{Value as Json, json};

use crate::workspace::{Run, Workspace};

const MEMORY: &str = ".terraform/settle/dependencies.json";

/// A `settle.hcl` under which `fix` can know of a gateway only from a refusal.
pub const NO_RULE_FOR_GATEWAYS: &str = "type \"sim_instance\" { needs_beside = [] }";

/// The gateway comes only once the cloud has refused the instance, however slow the machine is.
const LATE_GATEWAY: &str = r#"
provider "sim" {
  lag_seconds     = 0
  latency_seconds = 0.01
}
variable "gate" { default = "until grep -q GatewayNotAttached .terraform/settle/sim.json; do sleep 0.05; done" }
resource "terraform_data" "gate" {
  provisioner "local-exec" { command = var.gate }
}
resource "sim_network" "main" {
  name = "shop"
  cidr = "10.0.0.0/16"
}
resource "sim_subnet" "main" {
  name       = "shop"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}
resource "sim_gateway" "main" {
  name       = "shop"
  network_id = sim_network.main.id
  depends_on = [terraform_data.gate]
}
# As late as the gateway, and its name is among the instance's arguments, but the error is not about it.
resource "sim_role" "small" {
  name       = "small"
  depends_on = [terraform_data.gate]
}
resource "sim_instance" "web" {
  name      = "web"
  subnet_id = sim_subnet.main.id
  size      = "small"
  public    = true
}
"#;

const LITERAL_BUCKET: &str = r#"
provider "sim" {
  lag_seconds     = 0
  latency_seconds = 0
}
resource "sim_bucket" "assets" { name = "assets" }
resource "sim_bucket_object" "page" {
  bucket = "assets"
  key    = "index.html"
}
"#;

fn of_type(run: &Run, kind: &str) -> Vec<Json> {
    run.messages().into_iter().filter(|message| message["type"] == kind).collect()
}

fn missing(run: &Run) -> Vec<Json> {
    of_type(run, "missing_dependency").iter().map(|message| message["missing_dependency"].clone()).collect()
}

fn gateway_by(evidence: &str) -> Json {
    json!({"dependent": "sim_instance.web", "dependency": "sim_gateway.main", "argument": null, "evidence": evidence})
}

#[test]
fn a_refusal_before_the_other_had_finished_is_a_missing_dependency() {
    let run = Workspace::with(LATE_GATEWAY).apply("-json -grace=1m");
    let retried = &of_type(&run, "retry_summary")[0]["retried"][0];
    assert_eq!(retried["cause"], "missing_dependency");
    assert!(retried["advice"].as_str().unwrap().contains("depends_on = [sim_gateway.main]"));
    let [finding] = &retried["findings"].as_array().unwrap()[..] else { panic!("{retried}") };
    assert_eq!(finding["other"]["resource"]["addr"], "sim_gateway.main");
    assert_eq!(finding["clue"], "attached_to_named");
    assert!(finding["error"].as_str().unwrap().contains("GatewayNotAttached"));
    assert_eq!(missing(&run), [gateway_by("refused_write")]);
}

#[test]
fn a_refusal_after_the_other_had_finished_is_lag() {
    let faulty = "latency_seconds = 0\nfaults = { \"sim_bucket_object.create\" = \"lag_error\" }";
    let main_tf = LITERAL_BUCKET.replace("latency_seconds = 0", faulty);
    let w = Workspace::with(&main_tf.replace("bucket = \"assets\"", "bucket = sim_bucket.assets.name"));
    w.apply("")
        .says("Lag: tried")
        .says("after sim_bucket.assets (create) had finished")
        .never_says("Missing")
        .never_says("depends_on");
    assert!(!w.exists(MEMORY));
    w.ok("fix -check").says("No missing dependency");
}

#[test]
fn what_relations_order_is_said_by_the_plan_the_apply_and_the_destroy() {
    let w = Workspace::with(LITERAL_BUCKET);
    let line = "sim_bucket_object.page needs sim_bucket.assets: it is in that object, by its bucket";
    w.ok("plan -out=saved").says(line).says("settle fix");
    assert_eq!(missing(&w.ok("plan -json"))[0]["evidence"], "is_in");
    w.ok("apply saved").says(line).never_says("Retried");
    w.ok("plan").never_says("Missing");
    w.destroy("").says(line);
    w.ok("plan -relations=off").never_says("Missing");
}

#[test]
fn what_one_run_found_orders_the_destroy_and_the_next_run_but_no_plan() {
    let w = Workspace::with(LATE_GATEWAY);
    let first_plan = w.plan_json("")["resource_changes"].clone();
    w.apply("-grace=1m").says("Missing dependency: tried").says("sim_instance.web needs sim_gateway.main");
    let stored: Json = serde_json::from_str(&w.read(MEMORY)).unwrap();
    assert_eq!(stored, serde_json::from_str::<Json>(include_str!("../fixtures/dependencies-v1.json")).unwrap());
    let state = w.ok("state pull").json();
    let web = state["resources"].as_array().unwrap().iter().find(|it| it["name"] == "web").unwrap();
    assert_eq!(web["instances"][0]["dependencies"], json!(["sim_network.main", "sim_subnet.main"]));

    w.destroy("").never_says("Not ready yet");
    assert_eq!(w.plan_json("")["resource_changes"], first_plan);
    w.apply("-var 'gate=sleep 0.3'").never_says("Not ready yet").says("sim_instance.web needs sim_gateway.main");

    w.write("settle.hcl", NO_RULE_FOR_GATEWAYS).ok("fix").says("sim_gateway.main in depends_on");
    w.ok("fix -check");
    w.destroy("-strategy=strict").never_says("Missing");
}

#[test]
fn a_refused_delete_shows_a_dependency_too_and_a_damaged_memory_costs_only_retries() {
    let w = Workspace::with(LATE_GATEWAY);
    w.apply("-grace=1m");
    w.write(MEMORY, "{\"version\": 1, \"depend");
    let hold = "provisioner \"local-exec\" {\nwhen = destroy\n\
                command = \"until grep -q DependencyViolation .terraform/settle/sim.json; do sleep 0.05; done\"\n}";
    w.write("main.tf", LATE_GATEWAY.replace("public    = true", &format!("public = true\n{hold}")));
    assert_eq!(missing(&w.destroy("-json")), [gateway_by("refused_delete")]);
    w.run("fix -check").exits(3).says("that could not be deleted while it was there");
}

#[test]
fn a_rule_shows_a_gateway_that_came_in_time_by_luck() {
    let w = Workspace::with(LATE_GATEWAY);
    w.apply("-var gate=true -target=sim_gateway.main");
    w.apply("").never_says("Missing");
    w.run("fix -check").exits(3).says("sim_instance.web needs sim_gateway.main: it cannot be made without");
    w.write("main.tf", LATE_GATEWAY.replace("public    = true", "")).apply("");
    w.ok("fix -check");
}

#[test]
fn a_memory_that_the_configuration_has_outgrown_is_not_written_down() {
    let w = Workspace::with(&format!("{LITERAL_BUCKET}resource \"sim_role\" \"old\" {{ name = \"old\" }}"));
    let entry = |dependent: &str, dependency: &str, argument: Json| json!({"dependent": dependent, "dependency": dependency, "argument": argument, "evidence": "refused_write"});
    let entries = [
        entry("sim_bucket_object.page", "sim_role.old", json!("key")),
        entry("sim_bucket_object.page", "sim_role.gone", Json::Null),
    ];
    w.write(MEMORY, json!({"version": 1, "dependencies": entries}).to_string());
    w.ok("fix").never_says("sim_role");
}
