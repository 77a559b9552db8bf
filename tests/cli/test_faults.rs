//! Tests that are killed, interrupted or refused, and tests as the lives of `chaos`.

use nix::sys::signal::Signal;

use crate::test_command::{SIM, log, run, tested};
use crate::workspace::{Run, Workspace, signal};
use crate::world::{calls, live};

const SECRET: &str = "hunter2-is-secret";
const CALM: &str = "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n}\n";
const NETWORK: &str = r#"
    resource "sim_network" "main" {
      name = "shop"
      cidr = "10.0.0.0/16"
    }
    output "id" { value = sim_network.main.id }"#;
const SUBNET: &str = r#"
    variable "network" {}
    resource "sim_subnet" "app" {
      name       = "app"
      network_id = var.network
      cidr       = "10.0.1.0/24"
    }"#;
/// Stops in the middle of the apply, until `go` is there.
const PAUSE: &str = r#"
    resource "terraform_data" "pause" {
      input = sim_subnet.app.id
      provisioner "local-exec" { command = "touch paused; timeout 100 sh -c 'until [ -e go ]; do sleep 0.01; done'" }
    }"#;
/// Its delete fails until `go` is there.
const LOGGED: &str = r#"
    variable "name" {}
    resource "terraform_data" "a" {
      input = var.name
      provisioner "local-exec" {
        when    = destroy
        command = "test -e go && echo ${self.input} >> log"
      }
    }"#;
const TWO_STATES: &str = r#"
    run "network" {
      module { source = "./network" }
    }
    run "subnet" {
      variables { network = run.network.id }
    }
"#;

fn two_states(provider: &str, more: &str) -> Workspace {
    let workspace = tested(&format!("{SIM}{SUBNET}{more}"), &format!("{provider}{TWO_STATES}"));
    workspace.write("network/main.tf", format!("{SIM}{NETWORK}"));
    workspace
}

#[test]
fn what_a_killed_test_leaves_is_reported_and_destroyed() {
    let workspace = two_states(CALM, &format!("{PAUSE}\nvariable \"token\" {{ sensitive = true }}"));
    let with_token = workspace.env("TF_VAR_token", SECRET);
    let mut child = with_token.start("test");
    workspace.wait_for("paused");
    workspace.ok("test -cleanup").says("No earlier test has left anything.");
    child.kill().unwrap();
    workspace.write("go", "");
    child.wait().unwrap();
    assert_eq!(live(&workspace).len(), 2);
    workspace.expect_nowhere(SECRET);

    let next = with_token.ok("test").says("An earlier test has left objects").says("2 passed");
    next.says("- sim_network.main").says("- sim_subnet.app").says("settle test -cleanup");
    assert_eq!(live(&workspace).len(), 2);
    workspace.fails("test -cleanup -grace=0s").says("No value for required variable");
    with_token.ok("test -cleanup");
    assert!(live(&workspace).is_empty());
    with_token.ok("test").never_says("earlier test");
}

#[test]
fn a_kill_at_any_call_leaks_nothing() {
    for count in 1.. {
        let workspace = two_states("provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0.02\n}\n", "");
        let mut child = workspace.start("test");
        while calls(&workspace).len() < count && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        child.kill().unwrap();
        let has_ended = child.wait().unwrap().code().is_some();
        let mut cleaned = workspace.run("test -cleanup -adopt-matches");
        // The object of a create that was in flight may not show yet. Until it does, the create must be named.
        for _ in 0..100 {
            if live(&workspace).is_empty() {
                break;
            }
            cleaned.exits(1).says("in doubt");
            std::thread::sleep(std::time::Duration::from_millis(50));
            cleaned = workspace.run("test -cleanup -adopt-matches");
        }
        assert!(live(&workspace).is_empty(), "after call {count}: {cleaned:?}");
        assert!(cleaned.code == Some(0) || cleaned.text().contains("in doubt"), "after call {count}: {cleaned:?}");
        if has_ended {
            return assert!(count > 3);
        }
    }
}

#[test]
fn a_lookalike_is_destroyed_only_when_asked() {
    let lossy =
        "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n lost_reply_rate = var.rate\n}\nrun \"a\" {}";
    let workspace = tested(&format!("{SIM}{NETWORK}"), &format!("variable \"rate\" {{ sensitive = true }}\n{lossy}"));
    workspace.fails("test -var rate=1 -patience=0s").says("sim_network.main (its create is in doubt)");
    workspace.fails("test -cleanup -var rate=0").says("it matches the configuration").says("-adopt-matches");
    assert_eq!(live(&workspace).len(), 1);
    workspace.ok("test -cleanup -adopt-matches -var rate=0");
    assert!(live(&workspace).is_empty());
}

#[test]
fn a_signal_skips_the_rest_and_cleans_up() {
    let workspace = two_states(CALM, PAUSE);
    workspace.write("tests/b.tftest.hcl", format!("{CALM}{TWO_STATES}"));
    let child = workspace.start("test");
    workspace.wait_for("paused");
    signal(&child, Signal::SIGINT);
    workspace.write("go", "");
    Run::finish(child).exits(1).says("Interrupted").says("2 skipped");
    assert!(live(&workspace).is_empty());
}

#[test]
fn a_clean_up_that_fails_keeps_its_state_and_variables() {
    let workspace = tested(LOGGED, "run \"a\" {}");
    let messages = workspace.fails("test -json -var name=first").messages();
    let left = messages.iter().find(|it| it["type"] == "test_cleanup").unwrap();
    assert_eq!(left["test_cleanup"]["failed_resources"][0]["instance"], "terraform_data.a");
    workspace.write("go", "").write("tests/a.tftest.hcl", "run \"renamed\" {}");
    workspace.fails("test -cleanup").says("The run that made them is not among these tests");
    workspace.write("tests/a.tftest.hcl", "run \"a\" {}").ok("test -cleanup");
    assert_eq!(log(&workspace), "first");
}

#[test]
fn a_kept_state_is_encrypted_like_any_other() {
    let main_tf = r#"
        terraform {
          encryption {
            key_provider "pbkdf2" "a" { passphrase = var.passphrase }
            method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
            state { method = method.aes_gcm.a }
          }
        }
        variable "passphrase" { sensitive = true }
        variable "name" {}
        resource "terraform_data" "a" {
          input = var.name
          lifecycle { prevent_destroy = true }
        }"#;
    let workspace = tested(main_tf, "run \"a\" {\nvariables { name = var.only_for_tests }\n}");
    let flags = format!("-var passphrase=a-long-passphrase -var only_for_tests={SECRET}");
    workspace.fails(&format!("test {flags}")).says("has left: - terraform_data.a");
    workspace.expect_nowhere(SECRET);
    workspace.env("SETTLE_DIALECT", "terraform").ok(&format!("test -cleanup {flags}")).says("Destroyed 1 object");
}

#[test]
fn a_state_that_a_released_version_left_can_be_destroyed() {
    let workspace = tested(LOGGED, "run \"a\" {}");
    let left = include_str!("../fixtures/test-state-v1.json");
    workspace.write(".terraform/settle/tests/0/terraform.tfstate", left).write("go", "").ok("test -cleanup");
    assert_eq!(log(&workspace), "first");
}

#[test]
fn lag_between_states_is_waited_out() {
    let lagging = "provider \"sim\" {\n lag_seconds = 0.5\n latency_seconds = 0\n seed = 1\n}\n";
    let workspace = two_states(lagging, "");
    workspace.ok("test");
    assert!(live(&workspace).is_empty());
    two_states(lagging, "").fails("test -strategy=strict");
}

#[test]
fn chaos_takes_tests_as_lives() {
    let workspace = two_states(CALM, "");
    let report = workspace.ok("chaos -tests -seeds=40 -json -junit=report.xml").json();
    assert!(report["runs"] == 40 && report["faults"].as_u64().unwrap() > 0, "{report}");
    assert!(workspace.read("report.xml").contains(r#"name="assertion""#));
    workspace.fails("chaos -filter=tests/a.tftest.hcl").says("need -tests");

    let leaky = two_states("provider \"sim\" { bugs = [\"delete_leaks\"] }\n", "");
    leaky.fails("chaos -tests -sweep -faults=throttle").says("in the destroy");
}

#[test]
fn an_assertion_that_a_fault_breaks_is_a_finding_that_replays() {
    // The list is right only while the subnet is made sooner than the database.
    let racy = r#"
        resource "sim_database" "slow" { name = "slow" }
        data "sim_subnets" "all" { depends_on = [sim_database.slow] }"#;
    let workspace = two_states("", racy);
    let network = "provider \"sim\" { lag_seconds = 0 }\nrun \"network\" {\nmodule { source = \"./network\" }\n}\n";
    let lists = run("lists", "variables { network = run.network.id }", "length(data.sim_subnets.all.ids) == 1");
    workspace.write("tests/a.tftest.hcl", format!("{network}{lists}"));
    let report = workspace.fails("chaos -tests -sweep -faults=delay -json").json();
    let finding = &report["findings"][0];
    assert_eq!(finding["faults"][0]["resource"], "sim_subnet.app");
    assert_eq!(
        (&finding["oracle"], &finding["resource"]),
        (&"assertion".into(), &"tests/a.tftest.hcl, run \"lists\"".into())
    );
    workspace.fails(&format!("chaos -replay={}", finding["replay"])).says("length(data.sim_subnets.all.ids) is 0");
}
