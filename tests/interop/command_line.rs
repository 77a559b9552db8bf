//! Our command line beside OpenTofu's.

use serde_json::Value as Json;

use crate::workspace::Workspace;

const COMMANDS: &str = "init,validate,plan,apply,destroy,refresh,show,output,import,taint,untaint,console,fmt,get,\
    graph,version,force-unlock,providers,providers schema,providers lock,providers mirror,state list,state show,\
    state mv,state rm,state pull,state push,state replace-provider,workspace list,workspace show,\
    workspace new,workspace select,workspace delete";

const STACK: &str = r#"
variable "size" { default = 2 }
resource "terraform_data" "node" {
  count = var.size
  input = { index = count.index }
}
output "nodes" { value = terraform_data.node[*].output }
output "token" {
  value     = "hunter2"
  sensitive = true
}
"#;

#[test]
fn every_flag_in_its_help_is_taken_or_refused_by_name() {
    let w = Workspace::new();
    let listed = regex::Regex::new(r"(?m)(?:^ {2,4}|^  -state, |^  -state, -?state-out, and )(-[a-z][a-z-]*)").unwrap();
    let mut checked = 0;
    for command in COMMANDS.split(',') {
        let help = w.tofu().run(&format!("{command} -help"));
        for flag in listed.captures_iter(&(help.stdout + &help.stderr)).map(|found| found[1].to_owned()) {
            // Flags are read before -help takes effect, so nothing runs.
            let answer = w.run(&format!("{command} {flag}=x -help"));
            let verdict = if answer.code == Some(0) { format!(" {flag} ") } else { format!("{flag} is not supported") };
            answer.says(&verdict);
            checked += 1;
        }
    }
    assert!(checked > 150, "only {checked} flags were found in OpenTofu's help");
}

#[test]
fn every_command_in_its_help_is_taken_or_refused_by_name() {
    let w = Workspace::new();
    let help = w.tofu().run("-help").stdout;
    let listed = regex::Regex::new(r"(?m)^  ([a-z][a-z-]+)  ").unwrap();
    let commands: Vec<_> = listed.captures_iter(&help).map(|found| found[1].to_owned()).collect();
    assert!(commands.len() > 20, "{help}");
    for command in commands {
        let answer = w.run(&format!("{command} -help"));
        if answer.code != Some(0) {
            answer.says(&format!("{command:?} is not supported"));
        }
    }
}

#[test]
fn what_scripts_read_is_the_same() {
    let w = Workspace::with(STACK);
    w.apply("");
    for args in [
        "output",
        "output -json",
        "output nodes",
        "output -json nodes",
        "output -raw token",
        "state list",
        "providers",
        "workspace list",
        "workspace show",
        "validate -json",
    ] {
        let args = format!("{args} -no-color");
        assert_eq!(w.ok(&args).stdout, w.tofu().ok(&args).stdout, "{args}");
    }
}

#[test]
fn the_json_stream_has_its_messages() {
    /// Without what differs from run to run, and in a fixed order.
    fn comparable(mut messages: Vec<Json>) -> Vec<String> {
        messages.retain(|each| each["type"] != "version" && each["type"] != "log");
        for each in &mut messages {
            let each = each.as_object_mut().unwrap();
            each.retain(|key, _| key != "@timestamp" && key != "@message");
            if let Some(Json::Object(hook)) = each.get_mut("hook") {
                hook.retain(|key, _| key != "id_value" && key != "elapsed_seconds");
            }
        }
        messages.iter_mut().for_each(Json::sort_all_objects);
        let mut lines: Vec<_> = messages.iter().map(Json::to_string).collect();
        lines.sort();
        lines
    }
    let (ours, theirs) = (Workspace::with(STACK), Workspace::with(STACK).tofu());
    for args in [
        "apply -auto-approve",
        "apply -auto-approve -var size=1 -replace=terraform_data.node[0]",
        "apply -auto-approve -destroy",
        "apply -auto-approve",
        "destroy -auto-approve",
    ] {
        let stream = |w: &Workspace| comparable(w.ok(&format!("{args} -json")).messages());
        let (ours, theirs) = (stream(&ours), stream(&theirs));
        assert_eq!(ours.iter().zip(&theirs).find(|(a, b)| a != b), None, "{args}");
        assert_eq!(ours.len(), theirs.len(), "{args}");
    }
}

#[test]
fn either_engine_follows_the_others_init_and_workspace() {
    for settle_first in [true, false] {
        let w = Workspace::with(STACK);
        let (first, second) = if settle_first { (w.clone(), w.tofu()) } else { (w.tofu(), w.clone()) };
        w.write("backend.tf", "terraform {\n  backend \"local\" { path = \"kept.tfstate\" }\n}\n");
        first.ok("init -backend-config=workspace_dir=spaces");
        first.ok("workspace new staging");
        first.apply("");
        second.expect_no_changes("");
        assert!(w.exists("spaces/staging/terraform.tfstate"));
    }
}

#[test]
fn its_saved_plan_is_refused() {
    let w = Workspace::with(STACK);
    w.tofu().ok("plan -out=theirs");
    w.fails("apply theirs").says("saved by OpenTofu");
}
