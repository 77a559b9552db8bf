//! Our plugin client against our plugin server: the simulated cloud, installed as `acme/sim`.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::server::PLATFORM;
use crate::workspace::{Run, Workspace, read_until, signal};

const STACK: &str = r#"
terraform {
  required_providers {
    sim = { source = "acme/sim" }
  }
}
provider "sim" {
  lag_seconds     = 0
  latency_seconds = 0
}
variable "cidr" { default = "10.0.0.0/16" }
resource "sim_network" "main" {
  name = "main"
  cidr = var.cidr
}
data "sim_network" "main" { id = sim_network.main.id }
output "cidr" { value = data.sim_network.main.cidr }
"#;

const SERVE: &str = concat!("exec '", env!("CARGO_BIN_EXE_settle"), "'");

/// The plugin is a script that notes its process id in `started`, then runs `script`.
fn with_plugin(main_tf: &str, script: &str) -> Workspace {
    let workspace = Workspace::with(main_tf);
    let program = format!("mirror/registry.opentofu.org/acme/sim/1.0.0/{}/terraform-provider-sim", *PLATFORM);
    // Written by another process: a descriptor of ours could leak into a concurrent test's child, and keep it busy.
    workspace.write("script", format!("#!/bin/sh\necho $$ >> started\n{script}\n"));
    std::fs::create_dir_all(workspace.path(&program).parent().unwrap()).unwrap();
    workspace.with_program("cp").ok(&format!("script {program}"));
    std::fs::set_permissions(workspace.path(&program), PermissionsExt::from_mode(0o755)).unwrap();
    workspace.ok("init -plugin-dir=mirror");
    workspace.write("tmp/.keep", "").env("TMPDIR", workspace.path("tmp"))
}

fn take_started(workspace: &Workspace) -> Vec<String> {
    let started = workspace.read("started").lines().map(String::from).collect();
    workspace.write("started", "");
    started
}

#[test]
fn a_whole_life_cycle_runs_over_protocol_6_with_one_process_for_each_command() {
    let workspace = with_plugin(STACK, SERVE);
    workspace.ok("plan");
    assert_eq!(take_started(&workspace).len(), 1);
    workspace.apply("");
    assert_eq!(workspace.outputs()["cidr"], "10.0.0.0/16");
    workspace.env("TF_DISABLE_PLUGIN_TLS", "1").expect_no_changes("");

    let id = workspace.ok("state pull").json()["resources"][0]["instances"][0]["attributes"]["id"].clone();
    workspace.ok("state rm sim_network.main");
    workspace.ok(&format!("import sim_network.main {id}"));
    workspace.apply("-var cidr=10.1.0.0/16").says("forces replacement");
    workspace.destroy("");
    assert_eq!(std::fs::read_dir(workspace.path("tmp")).unwrap().count(), 1, "a socket's directory was left");
}

#[test]
fn an_apply_validates_again_only_what_it_has_learned_more_of() {
    let follower = "resource \"sim_network\" \"next\" {\nname = sim_network.main.id\ncidr = \"10.1.0.0/16\"\n}";
    let log = with_plugin(&format!("{STACK}{follower}"), SERVE).env("TF_LOG", "trace").apply("").text();
    let calls = |method: &str| log.matches(&format!("sending {method}")).count();
    assert_eq!((calls("ValidateResourceConfig"), calls("PlanResourceChange")), (3, 4));
}

#[test]
fn cached_schemas_need_no_process_and_no_cache_is_no_error() {
    let workspace = with_plugin(STACK, SERVE);
    let fetched = workspace.ok("providers schema -json").stdout;
    assert!(fetched.contains("sim_load_balancer"));
    take_started(&workspace);
    assert_eq!(workspace.ok("providers schema -json").stdout, fetched);
    assert!(take_started(&workspace).is_empty());
    for (name, value) in [("SETTLE_NO_CACHE", "1"), ("XDG_CACHE_HOME", "/dev/null")] {
        assert_eq!(workspace.env(name, value).ok("providers schema -json").stdout, fetched);
        assert_eq!(take_started(&workspace).len(), 1, "{name}");
    }
}

#[test]
fn a_plugin_that_does_not_start_is_reported_in_its_own_words() {
    for (script, cause) in [
        ("echo 'libfoo.so is missing' >&2; exit 3", "exit status: 3. Its last output was: libfoo.so is missing"),
        ("echo 'Usage: tool'", "\"Usage: tool\", which is not a plugin's handshake"),
        ("echo '1|4|unix|socket|grpc|'", "plugin protocol 4"),
        ("echo '1|6|unix|socket|grpc|'", "offered no certificate"),
    ] {
        with_plugin(STACK, script).fails("providers schema -json").says("did not start").says(cause);
    }
}

#[test]
fn a_providers_log_is_passed_on_without_secrets() {
    // The plugin logs a record when the provisioner tells it to.
    let script = format!("(while [ ! -e speak ]; do sleep 0.02; done; cat record >&2) &\n{SERVE}");
    let speak = r#"
variable "password" {
  default   = "hunter<2>"
  sensitive = true
}
resource "terraform_data" "speak" {
  input = [var.password, sim_network.main.id]
  provisioner "local-exec" { command = "touch speak; for _ in $(seq 3000); do grep -qs '[t]he body' log && break; sleep 0.02; done" }
}"#;
    for variable in ["TF_LOG", "TF_LOG_PROVIDER"] {
        let workspace = with_plugin(&(STACK.to_owned() + speak), &script);
        workspace.write("record", "{\"@level\":\"debug\",\"@message\":\"the body p=hunter\\u003c2\\u003e\"}\n");
        workspace.env(variable, "debug").env("TF_LOG_PATH", "log").apply("");
        let log = workspace.read("log");
        assert!(log.contains("the body p=(sensitive value)") && !log.contains("hunter"), "{log}");
    }
}

#[test]
fn a_provider_that_dies_is_reported_as_crashed() {
    let dies = r#"
resource "terraform_data" "kill" {
  provisioner "local-exec" { command = "kill -9 $(tail -n 1 started)" }
}"#;
    let main_tf = STACK.replace("cidr = var.cidr", "cidr = var.cidr\n  depends_on = [terraform_data.kill]") + dies;
    with_plugin(&main_tf, SERVE).fails("apply -auto-approve -strategy=strict").says("crashed").says("SIGKILL");
}

#[cfg(target_os = "linux")]
#[test]
fn a_provider_does_not_outlive_a_killed_engine() {
    // The plugin holds a pipe open, which therefore ends only when the plugin does.
    let workspace = with_plugin(STACK, "exec 3> pipe; touch waiting; exec sleep 100");
    workspace.with_program("mkfifo").ok("pipe");
    let reader = workspace.with_program("timeout").start("60 cat pipe");
    let mut engine = workspace.start("providers schema -json");
    workspace.wait_for("waiting");
    engine.kill().unwrap();
    engine.wait().unwrap();
    Run::finish(reader).exits(0);
}

#[test]
fn a_development_build_or_a_running_provider_needs_no_init() {
    let workspace = Workspace::with(STACK);
    let settle = env!("CARGO_BIN_EXE_settle");
    workspace.write("settings.tfrc", "provider_installation {\n dev_overrides { \"acme/sim\" = \"build\" }\n}");
    let overridden = workspace.env("TF_CLI_CONFIG_FILE", "settings.tfrc");
    overridden.fails("plan").says("Invalid dev_overrides entry");
    workspace.write("build/.keep", "");
    std::os::unix::fs::symlink(settle, workspace.path("build/terraform-provider-sim")).unwrap();
    overridden.ok("plan").says("development overrides are in effect").says("1 to add");

    let cookie = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
    let mut provider = workspace.env("TF_PLUGIN_MAGIC_COOKIE", cookie).start("");
    let handshake =
        std::io::BufRead::lines(std::io::BufReader::new(provider.stdout.take().unwrap())).next().unwrap().unwrap();
    let address = serde_json::json!({"Network": "unix", "String": handshake.split('|').nth(3).unwrap()});
    let running = serde_json::json!({"acme/sim": {"Protocol": "grpc", "ProtocolVersion": 6, "Addr": address}});
    let plan = workspace.env("TF_REATTACH_PROVIDERS", running.to_string()).run("plan");
    provider.kill().unwrap();
    provider.wait().unwrap();
    plan.exits(0).says("1 to add");
}

#[test]
fn an_error_that_the_provider_remembers_is_retried_in_a_new_process() {
    let stack = STACK.replace("lag_seconds ", "faults = { \"sim_network.create\" = \"throttle\" }\nlag_seconds ");
    let started = ["", "provider \"sim\" { remembered_errors = \"rate exceeded\" }"].map(|settings| {
        let workspace = with_plugin(&stack, SERVE);
        workspace.write("settle.hcl", settings).apply("").says("Not ready yet");
        take_started(&workspace).len()
    });
    assert_eq!(started[1], started[0] + 1);
}

#[test]
fn a_signal_and_the_deadline_get_past_a_provider_that_has_frozen() {
    let slow =
        STACK.replace("latency_seconds = 0", "latency_seconds = 600").replace("data \"", "# ").replace("output", "#");
    std::thread::scope(|threads| {
        for (flag, says) in [("", "Interrupted"), ("-deadline=4s", "gave no sign of life")] {
            let workspace = with_plugin(&slow, SERVE);
            threads.spawn(move || {
                let mut apply = workspace.start(&format!("apply -no-color -auto-approve {flag}"));
                read_until(&mut apply, "Creating...");
                let plugin = take_started(&workspace).pop().unwrap();
                kill(Pid::from_raw(plugin.parse().unwrap()), Signal::SIGSTOP).unwrap();
                if flag.is_empty() {
                    signal(&apply, Signal::SIGINT);
                }
                Run::finish(apply).exits(1).says(says);
            });
        }
    });
}
