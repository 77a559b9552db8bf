//! Actions and their order, under every strategy.

use serde_json::json;

use crate::strategies::{planned, take_log, under_each};
use crate::workspace::Workspace;

/// A resource that logs `+name` when it has been created and `-name` when it is about to be deleted.
fn logged(name: &str, body: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n{body}\n\
         provisioner \"local-exec\" {{ command = \"echo +{name} >> log\" }}\n\
         provisioner \"local-exec\" {{\n when = destroy\n command = \"echo -{name} >> log\"\n}}\n}}\n"
    )
}

fn plain(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

const V: &str = "variable \"v\" { default = \"1\" }\n";
const CREATE_FIRST: &str = "lifecycle { create_before_destroy = true }";

#[test]
fn creates_follow_references_and_deletes_go_the_other_way() {
    let chain = [
        V,
        &logged("a", "triggers_replace = var.v"),
        "locals { via = terraform_data.a.id }\n",
        &plain("unchanged", "depends_on = [local.via]"),
        &logged("b", "triggers_replace = var.v\ndepends_on = [terraform_data.unchanged]"),
    ];
    under_each(&chain.concat(), |w| {
        w.apply("");
        assert_eq!(take_log(w), "+a, +b");
        w.apply("-var=v=2");
        assert_eq!(take_log(w), "-b, -a, +a, +b");
        w.destroy("-var=v=2");
        assert_eq!(take_log(w), "-b, -a");
    });
}

#[test]
fn create_before_destroy_spreads_to_dependencies_and_the_old_objects_go_last() {
    let stack = [
        V,
        &plain("a", "triggers_replace = var.v"),
        &plain("b", &format!("triggers_replace = terraform_data.a.id\n{CREATE_FIRST}")),
    ];
    under_each(&stack.concat(), |w| {
        w.apply("");
        assert_eq!(planned(w, "-var=v=2"), "a create+delete, b create+delete");
        let events = w.ok("apply -json saved.plan").messages();
        let done = events.iter().filter(|event| event["type"] == "apply_complete").map(|event| &event["hook"]);
        let done: Vec<_> = done.map(|hook| json!([hook["action"], hook["resource"]["resource_name"]])).collect();
        assert_eq!(json!(done), json!([["create", "a"], ["create", "b"], ["delete", "b"], ["delete", "a"]]));
        w.expect_no_changes("-var=v=2");
    });
}

#[test]
fn a_failed_successor_is_tainted_and_the_old_object_stays_deposed_until_the_next_apply() {
    let body = format!(
        "triggers_replace = var.v\n{CREATE_FIRST}\nprovisioner \"local-exec\" {{ command = \"test ${{var.v}} != 2\" }}"
    );
    under_each(&[V, &plain("a", &body)].concat(), |w| {
        w.apply("");
        w.fails("apply -auto-approve -var=v=2").says("exit status 1");
        assert_eq!(planned(w, "-var=v=3"), "a create+delete, a delete");
        w.ok("apply saved.plan").says("1 added, 0 changed, 2 destroyed");
    });
}

#[test]
fn provisioners_run_in_order_and_a_failure_skips_only_what_is_downstream() {
    let step =
        |command: &str, more: &str| format!("provisioner \"local-exec\" {{\n command = \"{command}\"\n{more}\n}}\n");
    let steps = [
        step("echo 1 >> log", ""),
        step("false", "on_failure = continue"),
        step("echo 2 >> log; false", ""),
        step("echo 3 >> log", ""),
    ];
    let stack = [plain("a", &steps.concat()), plain("after", "input = terraform_data.a.id"), plain("apart", "")];
    under_each(&stack.concat(), |w| {
        w.fails("apply -auto-approve");
        assert_eq!(take_log(w), "1, 2");
        assert_eq!(planned(w, ""), "a delete+create, after create");
    });
}

#[test]
fn a_dropped_dependency_is_deleted_before_its_user_is_written() {
    under_each(&[logged("a", ""), logged("b", "triggers_replace = terraform_data.a.id")].concat(), |w| {
        w.apply("");
        take_log(w);
        w.write("main.tf", [logged("a", "count = 0"), logged("b", "")].concat()).apply("");
        assert_eq!(take_log(w), "-b, -a, +b");
    });
}

#[test]
fn a_dependency_that_is_reversed_while_both_ends_are_replaced_is_no_cycle() {
    under_each(&[logged("a", ""), logged("b", "triggers_replace = terraform_data.a.id")].concat(), |w| {
        w.apply("");
        take_log(w);
        w.write("main.tf", [logged("a", "triggers_replace = terraform_data.b.id"), logged("b", "")].concat()).apply("");
        assert_eq!(take_log(w), "-b, -a, +b, +a");
    });
}

#[test]
fn replace_triggered_by_is_exact() {
    let follows = "count = 100\nlifecycle { replace_triggered_by = [terraform_data.t[count.index]] }";
    under_each(&[V, &plain("t", "count = 100\ninput = var.v"), &plain("r", follows)].concat(), |w| {
        w.apply("");
        let naming = |name: &str| (0..3).map(|at| format!(" -replace=terraform_data.{name}[{at}]")).collect::<String>();
        w.ok(&format!("plan -var=v=2 {}{}", naming("r"), naming("none")))
            .says("100 to add, 100 to change, 100 to destroy");
        w.ok(&format!("plan -var=v=2 {}", naming("t"))).says("103 to add, 97 to change, 103 to destroy");
    });
}

#[test]
fn refreshing_finds_drift_and_the_options_say_what_to_do_with_it() {
    let stack = "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n}\nresource \"sim_parameter\" \"p\" {\n name = \"p\"\n value = var.v\n}\n";
    under_each(&[V, stack].concat(), |w| {
        w.apply("");
        let before_drift = w.read("terraform.tfstate");
        w.apply("-var=v=2");
        w.write("terraform.tfstate", before_drift);
        assert_eq!(planned(w, "-refresh=false"), "");
        assert_eq!(planned(w, ""), "sim_parameter.p update");
        w.apply("-refresh-only").says("has changed");
        assert_eq!(planned(w, "-refresh=false"), "sim_parameter.p update");
    });
}

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n from = {from}\n to = {to}\n}}\n")
}

#[test]
fn edits_give_the_plans_that_opentofu_gives() {
    let call = |name: &str, more: &str| format!("module \"{name}\" {{\n source = \"./m\"\n{more}\n}}\n");
    let (a, pair) = (plain("a", ""), plain("a", "") + &plain("b", "input = terraform_data.a.id"));
    let removed = "removed {\n from = terraform_data.a\n lifecycle { destroy = false }\n}\n";
    let ignoring =
        |value| plain("a", &format!("input = {{ k = {value}, l = 1 }}\nlifecycle {{ ignore_changes = [input.k] }}"));
    for (before, after, args, expected) in [
        (a.clone(), plain("a", "count = 2"), "", "a[1] create"),
        (plain("a", "count = 2"), a.clone(), "", "a[1] delete"),
        (a.clone(), plain("a", "for_each = { k = 1 }"), "", "a delete, a[\"k\"] create"),
        (a.clone(), plain("a", "lifecycle { enabled = false }"), "", "a delete"),
        (
            a.clone(),
            plain("c", "")
                + &moved("terraform_data.a", "terraform_data.b")
                + &moved("terraform_data.b", "terraform_data.c"),
            "",
            "",
        ),
        (a.clone(), call("m", "") + &moved("terraform_data.a", "module.m.terraform_data.x"), "", ""),
        (call("m", ""), call("m", "count = 1"), "", ""),
        (
            call("m", "count = 2"),
            call("n", "for_each = { k = 1 }") + &moved("module.m[1]", "module.n[\"k\"]"),
            "",
            "module.m[0].x delete",
        ),
        (
            plain("a", "count = 2"),
            plain("b", "count = 1")
                + &plain("c", "")
                + &moved("terraform_data.a", "terraform_data.b")
                + &moved("terraform_data.a[1]", "terraform_data.c"),
            "",
            "",
        ),
        (a.clone(), plain("a", "count = 2") + &moved("terraform_data.a", "terraform_data.a[1]"), "", "a[0] create"),
        (call("m", ""), call("m", "count = 2") + &moved("module.m", "module.m[1]"), "", "module.m[0].x create"),
        (a.clone(), removed.into(), "", "a forget"),
        (call("m", "count = 1"), removed.replace("terraform_data.a", "module.m"), "", "module.m[0].x forget"),
        (call("m", ""), removed.replace("terraform_data.a", "module.m.terraform_data.x"), "", "module.m.x forget"),
        (a.clone(), removed.replace("false", "true") + removed, "", "a forget"),
        (a.clone(), removed.to_owned() + &removed.replace("false", "true"), "", "a delete"),
        (
            call("m", ""),
            removed.replace("terraform_data.a", "module.m.terraform_data.x").replace("false", "true")
                + &removed.replace("terraform_data.a", "module.m"),
            "",
            "module.m.x forget",
        ),
        (ignoring(1), ignoring(2), "", ""),
        (plain("a", "input = 1"), plain("a", "input = sensitive(1)"), "", "a update"),
        (pair.clone(), pair.clone(), "-replace=terraform_data.a", "a delete+create, b update"),
        (String::new(), pair.clone() + &plain("c", ""), "-target=terraform_data.b", "a create, b create"),
        (String::new(), pair.clone() + &plain("c", ""), "-exclude=terraform_data.a", "c create"),
        (String::new(), plain("a", "count = 3"), "-target=terraform_data.a[1]", "a[1] create"),
        (pair.clone(), pair.clone(), "-destroy -target=terraform_data.a", "a delete, b delete"),
        (
            pair.clone() + &plain("c", ""),
            pair.clone() + &plain("c", ""),
            "-destroy -exclude=terraform_data.b",
            "c delete",
        ),
        (String::new(), a.clone() + "import {\n to = terraform_data.a\n id = \"x\"\n}\n", "", ""),
    ] {
        let w = Workspace::with(&before);
        w.write("m/main.tf", plain("x", "")).apply("");
        assert_eq!(planned(w.write("main.tf", &after), args), expected, "{before}\nto\n{after}");
        w.ok("apply saved.plan");
        w.expect_no_changes(if args.contains("-replace") { "" } else { args });
    }
}

#[test]
fn a_move_within_one_module_instance_concerns_no_other_and_may_not_contradict_the_module() {
    let call = |name: &str, count: &str| format!("module \"{name}\" {{\n source = \"./{name}\"\n{count}\n}}\n");
    let w = Workspace::with(&call("a", "count = 2"));
    w.write("a/main.tf", call("n", "")).write("a/n/main.tf", plain("x", "")).apply("");
    let renamed = "module \"b\" {\n source = \"./a\"\n count = 2\n}\nmodule \"c\" { source = \"./a/n\" }\n".to_owned();
    w.write("main.tf", renamed + &moved("module.a", "module.b") + &moved("module.a[0].module.n", "module.c"));
    assert_eq!(planned(w.write("a/main.tf", ""), ""), "module.b[1].module.n.x delete");
    w.write("main.tf", call("a", "count = 2") + &moved("module.a[0].module.n", "module.a[0].module.n[1]"));
    w.write("a/main.tf", call("n", "count = 2"));
    assert_eq!(planned(&w, ""), "module.a[0].module.n[0].x create, module.a[1].module.n[1].x create");
    w.write("a/main.tf", call("n", "count = 2") + &moved("module.n", "module.n[0]"));
    w.fails("plan").says("both to module.n[0] in module.a and to module.a[0].module.n[1]");
}

#[test]
fn each_instance_of_a_module_gets_its_own_large_value() {
    let w = Workspace::with(
        r#"
        locals { lists = [range(1000), range(1000), range(1, 1001), null, range(1000)] }
        module "m" {
          source = "./m"
          count  = 5
          list   = local.lists[count.index]
        }
        output "first" { value = module.m[*].first }"#,
    );
    let module = "variable \"list\" {\n type = list(string)\n nullable = false\n default = [7]\n}\n\
                  output \"first\" { value = var.list[0] }";
    w.write("m/main.tf", module).apply("");
    assert_eq!(w.outputs()["first"], serde_json::json!(["0", "0", "1", "7", "0"]));
}

#[test]
fn a_bad_configuration_names_its_cause_and_changes_nothing() {
    let condition = |kind: &str| {
        format!("lifecycle {{\n {kind} {{\n condition = var.v == \"0\"\n error_message = \"v is ${{var.v}}\"\n }}\n}}")
    };
    let cycle = "locals { l = terraform_data.a.id }\n".to_owned() + &plain("a", "input = local.l");
    for (config, words) in [
        (plain("a", "triggers_replace = 1\nlifecycle { prevent_destroy = true }"), "prevent_destroy"),
        (plain("a", &condition("precondition")), "v is 1"),
        (plain("a", &condition("postcondition")), "postcondition failed"),
        (cycle, "Cycle: terraform_data.a -> local.l -> terraform_data.a"),
        (plain("a", "") + &plain("b", "count = 0\ninput = terraform_data.a.outptu"), "Did you mean \"output\"?"),
        (plain("a", "") + &moved("terraform_data.a", "terraform_data.b"), "still declared"),
        (plain("a", "") + &moved("t.x", "t.y") + &moved("t.y", "t.x"), "back to itself"),
        (plain("a", "") + &moved("t.x", "t.y") + &moved("t.x", "t.z"), "both to t.y and to t.z"),
        (plain("a", "count = length(uuid())"), "nothing that this plan changes will make it known"),
        (plain("a", "count = 1e12"), "250000"),
        (["a", "b", "c"].map(|name| plain(name, "count = 200000")).concat(), "more than 500000 instances"),
        (plain("a", "input = terraform.applying"), "write-only"),
        ("output \"o\" { value = sensitive(1) }".into(), "sensitive = true"),
        ("locals { l = {}.x }\n".to_owned() + &plain("b", "input = try(local.l, 1)"), "main.tf"),
    ] {
        let w = Workspace::with(&plain("a", ""));
        w.apply("");
        let state = w.read("terraform.tfstate");
        let run = w.write("main.tf", [V, &config].concat()).fails("apply -no-color -auto-approve");
        assert!(run.text().replace(',', "").contains(words), "{config}\n{}", run.stderr);
        assert_eq!(w.read("terraform.tfstate"), state);
    }
}

#[test]
fn errors_that_do_not_follow_from_each_other_come_in_one_run() {
    let stack = [
        plain("a", "input = 1 + \"x\""),
        plain("b", "input = [terraform_data.a.id, [][0]]"),
        plain("c", "input = terraform_data.a.id"),
    ];
    let run = Workspace::with(&stack.concat()).fails("plan -no-color");
    assert_eq!(run.stderr.matches("Error").count(), 2, "{}", run.stderr);
}

#[test]
fn a_failed_check_block_only_warns_and_is_stored() {
    let w = Workspace::with(
        &(plain("a", "")
            + "check \"c\" {\n assert {\n condition = terraform_data.a.id == \"\"\n error_message = \"it has an id\"\n }\n}\n"),
    );
    w.apply("").says("it has an id");
    assert_eq!(w.ok("state pull").json()["check_results"][0]["status"], "fail");
}

#[test]
fn a_long_chain_of_locals_overflows_no_stack() {
    let links: String = (1..5000).map(|at| format!("l{at} = local.l{}\n", at - 1)).collect();
    let w = Workspace::with(&format!(
        "{}locals {{\nl0 = terraform_data.a.output\n{links}}}\noutput \"o\" {{ value = local.l4999 }}",
        plain("a", "input = 7")
    ));
    w.apply("");
    assert_eq!(w.outputs()["o"], 7);
}

#[test]
fn a_long_chain_of_resources_overflows_no_stack() {
    let link = |at: usize| plain(&format!("r{at}"), &format!("input = terraform_data.r{}.id", at - 1));
    let links: String = (1..5000).map(link).collect();
    Workspace::with(&(plain("r0", "") + &links)).ok("plan").says("5000 to add");
}

#[test]
fn provider_functions_work_wherever_an_expression_may_stand() {
    let w = Workspace::with(&format!(
        "terraform {{\nrequired_providers {{\nterraform = {{ source = \"terraform.io/builtin/terraform\" }}\n}}\n}}\n{}",
        plain("a", "lifecycle {\nprevent_destroy = provider::terraform::encode_expr(1) == \"1\"\n}")
    ));
    w.apply("");
    w.fails("destroy -auto-approve").says("Instance cannot be destroyed");
}

/// Two instances of a module in which `b` uses `a`.
fn twin_modules() -> Workspace {
    let w = Workspace::with("module \"m\" {\n source = \"./m\"\n count = 2\n}\n");
    w.write("m/main.tf", plain("a", "") + &plain("b", "input = terraform_data.a.id"));
    w
}

#[test]
fn a_targeted_destroy_stays_within_its_module_instance() {
    let w = twin_modules();
    w.apply("");
    for args in ["-target=module.m[0]", "-target=module.m[0].terraform_data.a", "-exclude=module.m[1].terraform_data.b"]
    {
        assert_eq!(planned(&w, &format!("-destroy {args}")), "module.m[0].a delete, module.m[0].b delete", "{args}");
    }
}

#[test]
fn a_target_takes_along_no_other_instance_of_a_block_that_it_names() {
    assert_eq!(planned(&twin_modules(), "-target=module.m[0]"), "module.m[0].a create, module.m[0].b create");
}

#[test]
fn an_ignored_value_keeps_its_sensitivity() {
    for (before, after) in [("sensitive(1)", "2"), ("1", "sensitive(2)")] {
        let w = Workspace::with(&plain("a", &format!("input = {before}")));
        w.apply("");
        for ignored in ["[input]", "all"] {
            let body = format!("input = {after}\nlifecycle {{ ignore_changes = {ignored} }}");
            w.write("main.tf", plain("a", &body)).expect_no_changes("");
        }
    }
}

#[test]
fn validate_accepts_a_block_that_a_null_variable_turns_off() {
    let optional = plain("a", "count = var.settings == null ? 0 : 1\ninput = var.settings.name");
    let w = Workspace::with("module \"m\" { source = \"./m\" }\n");
    w.write("m/main.tf", ["variable \"settings\" { default = null }\n", &optional].concat()).ok("validate");
}

#[test]
fn a_refresh_only_run_counts_the_instances_that_exist() {
    let w = Workspace::with(
        &[V, &plain("a", "count = var.v"), "output \"n\" { value = length(terraform_data.a) }"].concat(),
    );
    w.apply("");
    w.apply("-refresh-only -var=v=2");
    assert_eq!(w.outputs()["n"], 1);
}
