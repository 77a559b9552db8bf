//! Where the values of root variables come from.

use serde_json::json;

use crate::workspace::Workspace;

#[test]
fn each_source_overrides_the_one_before() {
    let w = Workspace::with("variable \"v\" { default = \"default\" }");
    let value = |w: &Workspace, args: &str| w.plan_json(args)["variables"]["v"]["value"].clone();
    assert_eq!(value(&w, ""), "default");
    let w = w.env("TF_VAR_v", "environment").env("TF_VAR_undeclared", "{");
    assert_eq!(value(&w, ""), "environment");
    for name in ["terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "b.auto.tfvars"] {
        w.write(name, if name.ends_with("json") { json!({"v": name}).to_string() } else { format!("v = {name:?}") });
        assert_eq!(value(&w, ""), name);
    }
    w.write("named", "\u{feff}v = \"file\"\r\n");
    assert_eq!(value(&w, "-var v=flag -var-file=named"), "file");
    assert_eq!(value(&w, "-var-file named -var=v=a=b"), "a=b");
}

#[test]
fn text_is_an_expression_only_where_the_type_needs_one() {
    let w = Workspace::with(
        r#"
        variable "untyped" {}
        variable "number" { type = number }
        variable "any" { type = any }
        variable "map" { type = map(list(string)) }
        output "all" { value = [var.untyped, var.number, var.any, var.map] }
        "#,
    );
    w.env("TF_VAR_map", r#"{"a": ["b"]}"#).apply("-var untyped=[1] -var number=2.5 -var any=[1]");
    assert_eq!(w.outputs()["all"], json!(["[1]", 2.5, [1], {"a": ["b"]}]));
    w.fails("plan -var untyped= -var number=1 -var any=1 -var map={").says("<value for var.map>");
}

#[test]
fn an_undeclared_variable_is_an_error_in_a_flag_and_a_warning_in_a_file() {
    let w = Workspace::with("variable \"region\" { default = \"eu\" }");
    w.fails("plan -var regoin=us").says("Did you mean \"region\"?");
    w.fails("plan -var region").says("equals sign");
    w.fails("plan -var-file=absent.tfvars").says("absent.tfvars");
    w.write("terraform.tfvars", "other = \"hunter2\"")
        .ok("plan")
        .says("terraform.tfvars:1 sets \"other\"")
        .never_says("hunter2");
}

#[test]
fn a_comment_cannot_hide_lines_that_end_in_a_carriage_return_alone() {
    let w = Workspace::with("variable \"region\" { default = \"eu\" }");
    w.write("terraform.tfvars", "# notes\rregion = \"us\"\r").fails("plan").says("carriage return");
}

#[test]
fn a_missing_value_is_asked_for_unless_input_is_off() {
    let w =
        Workspace::with("variable \"name\" { description = \"Whom to greet.\" }\noutput \"name\" { value = var.name }");
    w.fails("plan -input=false").says("No value for required variable").says("main.tf line 1");
    w.fails("plan").says("No value for required variable");
    w.run_with_input("apply", "world\nyes\n").exits(0).says("var.name Whom to greet.");
    assert_eq!(w.outputs()["name"], "world");
}

#[test]
fn a_mistake_near_a_secret_does_not_show_it() {
    let w = Workspace::with("variable \"keys\" {\n  type = list(number)\n  sensitive = true\n}");
    for values in ["keys = [\"hunter2\"]", "keys = [\"hunter2\"", "keys = [hunter2]", "keys = \"hunter2\" x"] {
        w.write("given.tfvars", values);
        for args in ["plan -var-file=given.tfvars", "plan -json -var-file=given.tfvars"] {
            w.fails(args).says("given.tfvars").never_says("hunter2");
        }
    }
    w.fails("plan -var keys=[hunter2").says("keys").never_says("hunter2");
    w.run("fmt -check").says("given.tfvars line 1").never_says("hunter2");
    w.fails("init -backend-config=postgres://u:hunter2@127.0.0.1:1/x?a=b").says("KEY=VALUE").never_says("hunter2");
}

#[test]
fn a_secret_is_masked_though_the_run_does_not_evaluate_it() {
    let w = Workspace::with(
        r#"
        variable "password" { sensitive = true }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo is $LEAK" }
        }"#,
    )
    .env("LEAK", "hunter2");
    w.ok("plan -out=saved -var password=hunter2");
    w.ok("apply saved").says("is (sensitive value)").never_says("hunter2");
    w.apply("-var password=hunter2 -target=terraform_data.a -replace=terraform_data.a").says("is (sensitive value)");
}

#[test]
fn progress_masks_a_secret_within_an_id() {
    let stack = r#"
        resource "sim_bucket" "b" { name = "b" }
        resource "sim_bucket_object" "o" {
          bucket  = sim_bucket.b.name
          key     = sensitive("hunter2")
          content = "x"
        }"#;
    crate::retries::sim("lag_seconds = 0", stack).apply("").says("[id=b/(sensitive value)]").never_says("hunter2");
}
