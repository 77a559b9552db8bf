//! Actions, with the `local` provider's `local_command`. Terraform is the reference for what it has too.

use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::workspace::{Run, Workspace, peers, signal};

const APPLY: &str = "apply -no-color -auto-approve";

/// It adds `word` to the log, and fails while a file has its name and `.fails`.
fn action(name: &str, word: &str, more: &str) -> String {
    script(name, word, more, &format!("echo $0 >> log; test ! -e {name}.fails"))
}

fn script(name: &str, word: &str, more: &str, script: &str) -> String {
    format!(
        r#"action "local_command" "{name}" {{
          {more}
          config {{
            command   = "sh"
            arguments = ["-c", "{script}", {word}]
          }}
        }}
        "#
    )
}

fn named(name: &str) -> String {
    action(name, &format!("{name:?}"), "")
}

fn trigger(events: &str, actions: &[&str], more: &str) -> String {
    let actions: Vec<_> = actions.iter().map(|name| format!("action.local_command.{name}")).collect();
    format!("action_trigger {{\nevents = [{events}]\nactions = [{}]\n{more}\n}}\n", actions.join(", "))
}

/// It adds `+NAME` to the log when it is created, and `-NAME` when it is deleted.
fn resource(name: &str, body: &str, lifecycle: &str) -> String {
    format!(
        r#"resource "terraform_data" "{name}" {{
          {body}
          provisioner "local-exec" {{ command = "echo +{name} >> log" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo -{name} >> log"
          }}
          lifecycle {{
            {lifecycle}
          }}
        }}
        "#
    )
}

fn workspace(blocks: &[String]) -> Workspace {
    ready(Workspace::new(), blocks)
}

fn ready(w: Workspace, blocks: &[String]) -> Workspace {
    w.write("main.tf", format!("variable \"v\" {{ default = \"1\" }}\n{}", blocks.concat())).write("log", "");
    w.init_from_mirror("");
    w
}

fn take_log(w: &Workspace) -> String {
    let log = w.read("log").split_whitespace().collect::<Vec<_>>().join(" ");
    w.write("log", "");
    log
}

/// What the two engines must agree on when they plan and apply with these flags.
fn observe(w: &Workspace, flags: &str) -> Json {
    let text = w.ok(&format!("plan -no-color -out=saved.plan {flags}")).stdout;
    let from = text.find("    # Actions to be").or(text.find("  # action.")).unwrap_or(text.len());
    let layout: Vec<_> = text[from..].lines().take_while(|line| line.is_empty() || line.starts_with(' ')).collect();
    let mut plan = w.ok("show -json saved.plan").json();
    let invocations = plan["action_invocations"].to_string().replace("registry.terraform.io", "registry.opentofu.org");
    let is_of_actions = |message: &Json| {
        message["type"].as_str().is_some_and(|kind| kind.starts_with("action_") || kind == "planned_action_invocation")
    };
    let mut messages = w.ok(&format!("plan -json {flags}")).messages();
    // Terraform repeats the changes of a saved plan when it applies that, but not the invocations.
    let applied = w.ok("apply -json saved.plan").messages();
    messages.extend(applied.into_iter().filter(|message| message["type"] != "planned_action_invocation"));
    let summary = messages.iter().rfind(|message| message["type"] == "change_summary").unwrap();
    let told = messages.iter().filter(|message| is_of_actions(message));
    let mut told: Vec<_> = told.map(|it| json!([it["type"], it["@message"], it["hook"], it["invocation"]])).collect();
    told.sort_by_key(|message| message[1].to_string());
    json!({
        "layout": layout.join("\n").trim_end(),
        "totals": text.lines().find(|line| line.starts_with("Plan:")),
        "invocations": serde_json::from_str::<Json>(&invocations).unwrap(),
        "blocks": plan["configuration"]["root_module"]["actions"].take(),
        "messages": told,
        "summary": [&summary["@message"], &summary["changes"]["action_invocation"]],
        "log": take_log(w),
    })
}

#[test]
fn plans_messages_and_the_order_of_running_are_terraforms() {
    let triggers = [
        trigger("after_create, after_update", &["own", r#"note["b"]"#], ""),
        trigger("before_create, before_update", &[r#"note["a"]"#], ""),
        trigger("after_update", &["secret"], r#"condition = var.v == "2""#),
    ];
    let blocks = [
        action("note", "each.key", r#"for_each = toset(["a", "b"])"#),
        action("own", "terraform_data.r.output", ""),
        action("secret", r#"sensitive("s")"#, ""),
        resource("r", "input = var.v", &triggers.concat()),
    ];
    let terraform = Workspace::new().with_program(peers().join("env/bin/terraform"));
    let (ours, theirs) = (workspace(&blocks), ready(terraform, &blocks));
    for (flags, log) in [
        ("", "a +r 1 b"),
        ("-var=v=2", "a 2 b s"),
        ("-var=v=3 -replace=terraform_data.r", "a -r +r 3 b"),
        ("-var=v=4 -invoke=action.local_command.own", "3"),
    ] {
        let (ours, theirs) = (observe(&ours, flags), observe(&theirs, flags));
        for (part, theirs) in theirs.as_object().unwrap() {
            assert_eq!(&ours[part], theirs, "{part} with {flags:?}");
        }
        assert_eq!(ours["log"], log);
    }
    let schema = |w: &Workspace| {
        let mut all = w.ok("providers schema -json").json();
        all["provider_schemas"].as_object_mut().unwrap().values_mut().find_map(|it| it.get("action_schemas").cloned())
    };
    assert_eq!(schema(&ours).unwrap(), schema(&theirs).unwrap());
    ours.expect_no_changes("-var=v=3");
    ours.destroy("");
    assert_eq!(take_log(&ours), "-r");
}

#[test]
fn an_action_waits_for_what_it_refers_to_and_a_target_takes_that_along() {
    let triggers = trigger("before_create", &["first"], "") + &trigger("after_create", &["last"], "");
    let w = workspace(&[
        action("first", "terraform_data.source.output", ""),
        action("last", "terraform_data.user.output", ""),
        resource("source", r#"input = "first""#, ""),
        resource("r", r#"input = "last""#, &triggers),
        resource("user", "input = terraform_data.r.output", ""),
        resource("other", "", ""),
    ]);
    w.apply("-target=terraform_data.r");
    assert_eq!(take_log(&w), "+source first +r +user last");
    assert!(!w.read("terraform.tfstate").contains("action."));
}

#[test]
fn a_module_runs_its_own_actions_before_what_depends_on_it() {
    let w = Workspace::new();
    let slow = script("a", r#""m${var.n}""#, "", "sleep 0.2; echo $0 >> log");
    w.write(
        "m/main.tf",
        format!("variable \"n\" {{}}\n{slow}{}", resource("r", "", &trigger("after_create", &["a"], ""))),
    );
    let call = "module \"m\" {\nsource = \"./m\"\ncount = 1\nn = count.index\n}\n";
    let w = ready(w, &[call.into(), resource("last", "depends_on = [module.m]", "")]);
    w.apply("");
    w.apply("-invoke=module.m[0].action.local_command.a");
    assert_eq!(take_log(&w), "+r m0 +last m0");
    w.fails("plan -no-color -invoke=module.m.action.local_command.a").says("give its key");
}

#[test]
fn a_failed_action_is_remembered_and_not_repeated_and_holds_up_those_after_it() {
    let w = workspace(&[named("a"), named("b"), resource("r", "", &trigger("after_create", &["a", "b"], ""))]);
    w.write("a.fails", "");
    w.fails(APPLY).says("Action failed: action.local_command.a (triggered by terraform_data.r)");
    assert_eq!(take_log(&w), "+r a");

    w.write("moved.tf", "moved {\nfrom = terraform_data.r\nto = terraform_data.s\n}");
    w.write("main.tf", w.read("main.tf").replace(r#""terraform_data" "r""#, r#""terraform_data" "s""#));
    w.apply("").says("action.local_command.a (after_create of terraform_data.s) failed in an earlier run");
    w.ok("plan -no-color -detailed-exitcode")
        .says("settle apply -invoke=action.local_command.a")
        .says("The action action.local_command.b has not run");
    assert_eq!(take_log(&w), "");

    std::fs::remove_file(w.path("a.fails")).unwrap();
    w.apply("-invoke=action.local_command.a");
    w.apply("").says("because it is still due: after_create of terraform_data.s").never_says("Warning");
    assert_eq!(take_log(&w), "a b");
    assert!(!w.read("terraform.tfstate").contains("\"settle\""));
}

#[test]
fn what_is_remembered_ends_with_state_rm_a_success_or_the_object() {
    let triggers = trigger("before_update", &["before"], "") + &trigger("after_update", &["after"], "");
    let w = workspace(&[named("before"), named("after"), resource("r", "input = var.v", &triggers)]);
    w.apply("");
    w.write("before.fails", "").write("after.fails", "");
    w.fails(&format!("{APPLY} -var=v=2"));
    std::fs::remove_file(w.path("before.fails")).unwrap();
    w.fails(&format!("{APPLY} -var=v=2")).says("This plan invokes it again");
    assert_eq!(take_log(&w), "+r before before after");

    w.ok("plan -no-color -var=v=2").says("local_command.after failed").never_says("local_command.before");
    w.ok("state rm action.local_command.after");
    w.ok("plan -no-color -var=v=2").never_says("Warning");
    w.fails(&format!("{APPLY} -var=v=3"));
    w.destroy("");
    assert!(!w.read("terraform.tfstate").contains("\"settle\""));
}

#[test]
fn an_action_that_was_cut_short_is_remembered_and_not_repeated() {
    for how in [Signal::SIGKILL, Signal::SIGINT] {
        let stalls = script("a", r#""a""#, "", "echo $0 >> log; touch begun; exec sleep 20");
        let w = workspace(&[stalls, resource("r", "", &trigger("after_create", &["a"], ""))]);
        let apply = w.start(APPLY);
        w.wait_for("begun");
        signal(&apply, how);
        assert_ne!(Run::finish(apply).code, Some(0));
        w.apply("").says("The action action.local_command.a was cut short");
        assert_eq!(take_log(&w), "+r a", "{how}");
    }
}

#[test]
fn an_action_that_a_crash_kept_from_starting_is_still_run() {
    let gate = r#"input = terraform_data.r.input
      provisioner "local-exec" { command = "test -e begun || { touch begun; exec sleep 20; }" }"#;
    let w = workspace(&[
        action("a", r#"terraform_data.gate.id == "" ? "" : "a""#, ""),
        resource("r", "", &trigger("after_create", &["a"], "")),
        resource("gate", gate, ""),
    ]);
    let apply = w.start(APPLY);
    w.wait_for("begun");
    signal(&apply, Signal::SIGKILL);
    Run::finish(apply);
    w.apply("").says("Actions: 1 invoked");
    w.expect_no_changes("");
    assert_eq!(take_log(&w), "+r +gate a");
}

#[test]
fn only_a_rule_that_asks_for_it_repeats_an_action() {
    let flaky = "echo $0 >> log; test $(wc -l < log) = 3 || { echo '429 Too Many Requests NotReadyYet(throttled)' >&2; exit 1; }";
    let w = workspace(&[script("a", r#""a""#, "", flaky)]);
    let invoke = format!("{APPLY} -invoke=action.local_command.a");
    w.write("settle.hcl", "retry \"again\" {\n error_message_regex = \"Too Many\"\n}").fails(&invoke);
    assert_eq!(take_log(&w), "a");
    w.write("settle.hcl", "retry \"again\" {\n action = \"invoke\"\n error_message_regex = \"Too Many\"\n}");
    w.ok(&invoke).says("3 attempts");
    assert_eq!(take_log(&w), "a a a");
    w.ok("plan -no-color").never_says("Warning");
}

#[test]
fn an_action_that_reads_something_deferred_runs_in_the_next_round() {
    let w = workspace(&[
        action("a", r#""a${length(terraform_data.late)}""#, ""),
        action("b", r#""b""#, "count = terraform_data.r.id == \"\" ? 0 : 1"),
        resource("r", "", &trigger("after_create", &["a", "b[0]"], "")),
        resource("late", "count = terraform_data.r.id == \"\" ? 0 : 1", ""),
    ]);
    w.apply("").says("action.local_command.a is deferred").says("Actions: 2 invoked");
    assert_eq!(take_log(&w), "+r +late a1 b");

    // So does one that has failed before, and is triggered anew.
    let again = format!("{APPLY} -replace=terraform_data.r");
    w.write("a.fails", "").fails(&again);
    std::fs::remove_file(w.path("a.fails")).unwrap();
    take_log(&w);
    w.ok(&again).says("Actions: 2 invoked");
    assert!(take_log(&w).ends_with("a1 b"));
}

#[test]
fn a_target_takes_along_what_a_condition_reads() {
    let flag = r#"data "local_file" "flag" { filename = "flag" }"#;
    let when = trigger("after_create", &["a"], r#"condition = data.local_file.flag.content == "yes""#);
    let w = workspace(&[named("a"), resource("r", "", &when), flag.into()]);
    w.write("flag", "yes").apply("-target=terraform_data.r");
    assert_eq!(take_log(&w), "+r a");
}

#[test]
fn an_action_stays_due_while_its_failed_change_may_stand_and_its_trigger_does() {
    let after = trigger("after_create", &["a"], "");
    let w = workspace(&[named("a"), resource("r", r#"provisioner "local-exec" { command = "false" }"#, &after)]);
    w.fails(APPLY);
    w.ok("untaint terraform_data.r");
    let config = w.read("main.tf");
    w.write("main.tf", config.replace(&after, "")).apply("").says("is still due, and this plan leaves it out");
    assert_eq!(take_log(&w), "");
    w.write("main.tf", config).apply("");
    assert_eq!(take_log(&w), "a");
}

#[test]
fn arguments_that_differ_from_the_plan_are_planned_again_before_anything_runs() {
    let rewrites = r#"provisioner "local-exec" { command = "printf new > word" }"#;
    let w =
        workspace(&[action("a", r#"file("word")"#, ""), resource("r", rewrites, &trigger("after_create", &["a"], ""))]);
    w.write("word", "old");
    w.apply("").says("The plan for action.local_command.a is out of date");
    assert_eq!(take_log(&w), "+r new");
}

#[test]
fn a_saved_plan_with_actions_is_neither_resumed_nor_applied_twice() {
    let w = workspace(&[named("a"), named("b"), resource("r", "", &trigger("before_create", &["a", "b"], ""))]);
    w.write("b.fails", "").ok("plan -out=saved.plan");
    w.fails("apply -no-color saved.plan").never_says("-resume");
    w.fails("apply -no-color -resume saved.plan").says("A plan with actions cannot be resumed");
    w.fails("apply -no-color saved.plan");
    assert_eq!(take_log(&w), "a b");
}

#[test]
fn a_test_runs_actions_unless_their_provider_is_a_mock() {
    let w = workspace(&[named("a"), resource("r", "", &trigger("after_create", &["a"], ""))]);
    for (mock, log) in [("", "+r a -r"), ("mock_provider \"local\" {}", "+r -r")] {
        w.write("a.tftest.hcl", format!("{mock}\nrun \"apply\" {{}}")).ok("test -no-color");
        assert_eq!(take_log(&w), log);
    }
}

#[test]
fn mistakes_are_named_before_anything_changes() {
    let blocks = [named("one"), action("many", r#""x""#, "count = 1"), action("own", "terraform_data.r.id", "")];
    let w = Workspace::new();
    w.write("wrong.tf", resource("r", "", ""));
    let w = ready(w, &blocks);
    let on = |events: &str, action: &str, more: &str| resource("r", "", &trigger(events, &[action], more));
    let beside = |block: &str| format!("{}{block}", resource("r", "", ""));
    for (text, words) in [
        (on("after_lunch", "one", ""), "Invalid event"),
        (on("after_create, after_create", "one", ""), "Duplicate event"),
        (on("", "one", ""), "No events specified"),
        (on("before_destroy", "one", ""), "The event before_destroy came with Terraform 1.16"),
        (
            on("after_create", "one", "on_failure = continue"),
            "on_failure in an action_trigger came with Terraform 1.16",
        ),
        (on("after_update", "once", ""), "Did you mean \"action.local_command.one\""),
        (on("after_update", "many", ""), "choose one instance"),
        (on("after_update", "many[1]", ""), "There is no action.local_command.many[1]"),
        (on("after_update", "one[0]", ""), "takes no key"),
        (on("before_create", "own", ""), "Cycle"),
        (on("after_create", "one", "condition = terraform_data.r.id == \"x\""), "Condition must be known"),
        (on("before_create", "one", "condition = terraform_data.r.input == null"), "cannot use count, each or its own"),
        (on("after_create", "one", "condition = \"maybe\""), "must be true or false"),
        (resource("r", "depends_on = [action.local_command.one]", ""), "Invalid"),
        (beside("output \"o\" { value = action.local_command.one }"), "An action has no value"),
        (beside("action \"local_command\" \"x\" {}"), "\"command\""),
        (beside("action \"local_comand\" \"x\" {}"), "Did you mean \"local_command\""),
        (beside(&action("x", r#""x""#, "depends_on = []")), "Unsupported argument"),
        (beside(&action("x", r#"["x"][var.v]"#, "")), "Invalid index"),
        (beside(&action("x", r#"tostring(terraform.applying)"#, "")), "Ephemeral value"),
    ] {
        w.write("wrong.tf", text).fails(APPLY).says(words).says("wrong.tf");
    }
    w.write("wrong.tf", on("before_update", "own", ""));
    for (flags, words) in [
        ("-invoke=action.local_command.own", "First apply what they refer to"),
        ("-invoke=action.local_command.many[1]", "no instance with that key"),
        ("-invoke=action.local_command.once", "No action block declares it"),
        ("-invoke=terraform_data.r", "can only name an action"),
        ("-invoke=action.local_command.one -invoke=action.local_command.many", "one action"),
        ("-invoke=action.local_command.one -destroy", "cannot be used with"),
        ("-target=action.local_command.one", "Use -invoke"),
    ] {
        w.fails(&format!("{APPLY} {flags}")).says(words);
    }
    assert_eq!(take_log(&w), "");
    // The cycle is there only in a plan that triggers the action.
    w.apply("");
}
