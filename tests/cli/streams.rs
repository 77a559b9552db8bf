//! Signals, closed streams and the `-json` stream.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::workspace::{Run, Workspace, read_until, signal};

/// `slow` holds the run until the file `finish` appears or the directory goes.
const HELD: &str = r#"
resource "terraform_data" "quick" {}
resource "terraform_data" "slow" {
  input = terraform_data.quick.id
  provisioner "local-exec" {
    command = "trap '' INT TERM; touch started; while [ ! -e finish ] && [ -e started ]; do sleep 0.02; done; echo done"
  }
}
resource "terraform_data" "after" { input = terraform_data.slow.id }
"#;

#[test]
fn the_first_signal_starts_nothing_new_and_saves() {
    for stop in [Signal::SIGINT, Signal::SIGTERM] {
        let w = Workspace::with(HELD);
        let mut apply = w.start("apply -auto-approve");
        w.wait_for("started");
        w.fails("plan").says("lock");
        signal(&apply, stop);
        read_until(&mut apply, "Interrupt received");
        w.write("finish", "");
        Run::finish(apply).exits(1).says("Apply stopped early");
        assert_eq!(w.instances(), ["terraform_data.quick", "terraform_data.slow"]);
        assert!(!w.exists(".terraform.tfstate.lock.info"));
    }
}

#[test]
fn after_a_signal_no_provisioner_or_delete_follows_the_one_that_is_running() {
    let held = "touch started; while [ ! -e finish ] && [ -e started ]; do sleep 0.02; done";
    let provisioner = |when: &str, command: &str| {
        format!("provisioner \"local-exec\" {{\nwhen = {when}\non_failure = continue\ncommand = \"{command}\"\n}}\n")
    };
    for (command, provisioners, is_tainted) in [
        ("apply", provisioner("create", held), false),
        ("apply", provisioner("create", held) + &provisioner("create", "touch next"), true),
        ("apply", provisioner("create", &format!("{held}; exit 130")), true),
        ("destroy", provisioner("destroy", held), false),
    ] {
        let w = Workspace::with(&format!("resource \"terraform_data\" \"a\" {{\n{provisioners}}}"));
        if command == "destroy" {
            w.apply("");
        }
        let mut run = w.start(&format!("{command} -auto-approve"));
        w.wait_for("started");
        signal(&run, Signal::SIGTERM);
        read_until(&mut run, "Interrupt received");
        w.write("finish", "");
        Run::finish(run).exits(1).says("Interrupted");
        assert_eq!(w.instances(), ["terraform_data.a"], "{provisioners}");
        assert_eq!((w.exists("next"), w.read("terraform.tfstate").contains("tainted")), (false, is_tainted));
    }
}

#[test]
fn a_second_signal_exits_at_once_and_loses_nothing() {
    let w = Workspace::with(HELD);
    let mut apply = w.start("apply -auto-approve");
    w.wait_for("started");
    signal(&apply, Signal::SIGINT);
    read_until(&mut apply, "Interrupt received");
    signal(&apply, Signal::SIGINT);
    assert_eq!(apply.wait().unwrap().code(), Some(1));
    w.write("finish", "").apply("").never_says("terraform_data.quick: Creating");
    assert_eq!(w.instances().len(), 3);
}

#[cfg(target_os = "linux")]
#[test]
fn hangups_stop_in_order_except_under_nohup() {
    for (disposition, code, instances) in [("default", 1, 2), ("ignore", 0, 3)] {
        let w = Workspace::with(HELD);
        let settle = env!("CARGO_BIN_EXE_settle");
        let mut apply =
            w.with_program("env").start(&format!("--{disposition}-signal=HUP '{settle}' apply -auto-approve"));
        w.wait_for("started");
        signal(&apply, Signal::SIGHUP);
        if disposition == "default" {
            read_until(&mut apply, "Interrupt received");
        }
        signal(&apply, Signal::SIGHUP);
        w.write("finish", "");
        Run::finish(apply).exits(code);
        assert!(!w.exists(".terraform.tfstate.lock.info") && !w.exists("terraform.tfstate.journal"));
        assert_eq!(w.instances().len(), instances);
    }
}

#[test]
fn a_wait_for_the_lock_is_announced_and_a_signal_ends_it() {
    let w = Workspace::with(HELD);
    let apply = w.start("apply -auto-approve");
    w.wait_for("started");
    let mut plan = w.start("plan -lock-timeout=2m");
    read_until(&mut plan, "Waiting for up to 120s");
    signal(&plan, Signal::SIGINT);
    Run::finish(plan).exits(1).says("A signal ended the wait");
    w.write("finish", "");
    Run::finish(apply).exits(0);
}

#[test]
fn a_signal_ends_a_question_and_releases_the_lock() {
    let w = Workspace::with(HELD);
    let mut apply = w.start("apply");
    let _unanswered = apply.stdin.take();
    read_until(&mut apply, "Only 'yes'");
    signal(&apply, Signal::SIGINT);
    Run::finish(apply).exits(1).says("Interrupted");
    assert!(!w.exists(".terraform.tfstate.lock.info") && !w.exists("started"));
}

#[test]
fn closed_streams_do_not_end_an_apply() {
    let w = Workspace::with(HELD);
    let mut apply = w.env("TF_LOG", "debug").start("apply -auto-approve");
    drop((apply.stdout.take(), apply.stderr.take()));
    w.write("finish", "");
    assert_eq!(apply.wait().unwrap().code(), Some(0));
    w.expect_no_changes("");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let child = Workspace::new().command("version").current_dir("/").stdout(full).spawn().unwrap();
    Run::finish(child).exits(1).says("cannot write to standard output");
}

#[test]
fn a_provisioner_cannot_drive_the_terminal() {
    let w = Workspace::with(
        r#"resource "terraform_data" "a" {
          provisioner "local-exec" { command = "printf '\\033[2Jhello\\a'; exit 3" }
        }"#,
    );
    w.env("CLICOLOR_FORCE", "1")
        .fails("apply -auto-approve")
        .says("(local-exec): hello")
        .never_says("\x1b[2J")
        .never_says("\x07");
}

#[test]
fn the_json_stream_tells_of_parking_and_retrying() {
    let w = Workspace::with(
        r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "[ -e warm ] || { touch warm; echo warming up; exit 1; }" }
        }
        output "secret" {
          value     = "hunter2"
          sensitive = true
        }
        "#,
    );
    w.write("settle.hcl", "retry \"warm\" {\n  action = \"provision\"\n  error_message_regex = \"warming up\"\n}\n");
    let messages = w.ok("apply -auto-approve -json").never_says("hunter2").messages();
    let kinds = messages.iter().map(|each| each["type"].as_str().unwrap());
    assert_eq!(
        kinds.filter(|kind| !kind.starts_with("provision") && *kind != "log").collect::<Vec<_>>().join(" "),
        "version planned_change change_summary outputs apply_start parked retry_start apply_complete retry_summary \
         change_summary outputs"
    );
    let parked = &messages.iter().find(|each| each["type"] == "parked").unwrap()["hook"];
    assert_eq!((&parked["resource"]["addr"], &parked["reason"]), (&json!("terraform_data.a"), &json!("propagating")));

    let failed = w.write("main.tf", "output \"o\" { value = var.absent }").fails("plan -json");
    assert_eq!((failed.messages().last().unwrap()["@level"].as_str(), &*failed.stderr), (Some("error"), ""));
}
