//! The language of recent releases, and the mistakes that `validate` must find.

use serde_json::{Value as Json, json};

use crate::workspace::Workspace;

/// A directory whose files are separated by `-- NAME` lines. A semicolon stands for a line break.
fn directory(text: &str) -> Workspace {
    let w = Workspace::new();
    for (position, file) in text.split("\n-- ").enumerate() {
        let (name, text) = if position == 0 { ("main.tf", file) } else { file.split_once('\n').unwrap() };
        w.write(name, text.replace(';', "\n"));
    }
    w
}

fn typed_outputs(w: &Workspace) -> Json {
    let listed = w.ok("output -json").json();
    let typed = |(name, output): (&String, &Json)| (name.clone(), json!([output["type"], output["value"]]));
    listed.as_object().unwrap().iter().map(typed).collect()
}

#[test]
fn validate_refuses_mistakes_by_name() {
    for (text, words) in [
        (r#"variable "a" {; type = list(number); default = "eighty"; }"#, "does not fit the type of variable \"a\""),
        (r#"variable "a" { type = object({ b = optional(number, "x") }) }"#, "type of attribute \"b\""),
        (r#"variable "a" { default = upper("x") }"#, "Function calls not allowed"),
        (r#"output "a" {; ephemeral = true; value = 1; }"#, "\"a\" cannot be ephemeral"),
        (r#"variable "a" {; const = true; sensitive = true; default = 1; }"#, "Invalid const variable"),
        (r#"variable "a" { const = true }"#, "No value for required variable"),
        (r#"output "a" {; type = list; value = []; }"#, "Give the type of the elements"),
        (r#"output "a" {; type = number; value = "many"; }"#, "does not fit the type of output \"a\""),
        (r#"locals { a = convert("many", number) }"#, "Argument 1 of convert is unsuitable"),
        (r#"locals { a = convert("1", "number") }"#, "Write a type without quotes"),
        (r#"locals { a = convert("1") }"#, "takes a value and a type"),
        (r#"locals { a = convert({}, object({ b = optional(number, local.a) })) }"#, "cannot refer to anything"),
        (r#"resource "terraform_data" "a" {}; locals { b = try(terraform_data.a.id.x, 1) }"#, "no attribute \"x\""),
        (r#"resource "terraform_data" "a" {}; locals { b = true ? 1 : terraform_data.a.id[0] }"#, "Invalid index"),
        (r#"terraform {; required_providers { a = { source = "x/terraform-provider-a" } }; }"#, "Write x/a."),
        (r#"terraform { required_version = "" }"#, "Invalid version constraint"),
        (r#"terraform {; provider_meta "a_b" {}; }"#, "Invalid provider local name"),
        (r#"terraform {; provider_meta "a" { b = local.c }; }; locals { c = 1 }"#, "only literal values"),
    ] {
        directory(text).fails("validate -no-color").says(words).says("main.tf line");
    }
}

#[test]
fn what_only_later_releases_have_is_refused_with_the_release() {
    for (text, release) in [
        (r#"resource "terraform_data" "a" {; store { input = 1 }; }"#, "Terraform 1.16"),
        (r#"locals { a = assumenotnull(1) }"#, "OpenTofu 1.13"),
        (r#"terraform {; required_providers { a = { version = var.v } }; }; variable "v" {}"#, "Terraform 1.17"),
    ] {
        directory(text).fails("validate -no-color").says(release);
    }
}

#[test]
fn an_error_in_one_block_hides_none_in_another() {
    let w = directory(
        r#"resource "terraform_data" "a" { inptu = 1 }
        resource "sim_role" "b" { name = [] }
        resource "terraform_data" "c" { input = terraform_data.a.id }
        locals { d = sim_role.b.nmae }"#,
    );
    let found = w.fails("validate -json").json();
    let lines: Vec<_> =
        found["diagnostics"].as_array().unwrap().iter().map(|it| &it["range"]["start"]["line"]).collect();
    assert_eq!(lines, [1, 2, 4], "{found:#}");
}

#[test]
fn likely_slips_are_warned_of() {
    let w = directory(
        r#"variable "size" {; type = list(object({ width = number })); default = [{ width = 1, widht = 2 }]; }
        variable "zones" { default = { a = 1 } }
        variable "old" {; default = 1; deprecated = "use size"; }
        provider "sim" {; alias = "zone"; for_each = var.zones; }
        resource "sim_role" "each" {; for_each = (var.zones); provider = sim.zone[each.key]; name = each.key; }"#,
    );
    w.ok("validate -no-color").says("no attribute \"widht\"").says("has the same for_each");
    w.ok("plan -no-color").never_says("use size");
    w.ok("plan -no-color -var=old=2").says("old: use size");
}

#[test]
fn a_const_variable_is_known_and_valid_while_modules_are_loaded() {
    let root = r#"
        variable "size" {; const = true; validation {; condition = var.size != "huge"; error_message = "Too big."; }; }
        resource "terraform_data" "late" {}
        module "m" {; source = "./${var.size}"; zone = ZONE; }
        output "zone" { value = module.m.zone }
-- small/main.tf
        variable "zone" { const = true }
        output "zone" { value = var.zone }"#;
    let w = directory(&root.replace("ZONE", "upper(var.size)"));
    w.fails("init -no-color -var=size=huge").says("Too big.").never_says("Cannot read module directory");
    w.apply("-var=size=small");
    assert_eq!(w.outputs(), json!({"zone": "SMALL"}));

    for (zone, words) in [("terraform_data.late.id", "static context"), ("timestamp()", "must be known")] {
        directory(&root.replace("ZONE", zone)).fails("init -no-color -var=size=small").says(words);
    }
    let not_const = root.replace("ZONE", "1").replacen("const = true", "const = false", 1);
    directory(&not_const).fails("init -no-color -var=size=small").says("has const = false");
}

#[test]
fn outputs_and_convert_take_types() {
    let w = directory(
        r#"variable "port" { default = "80" }
        variable "secret" {; default = "1"; sensitive = true; }
        resource "terraform_data" "port" { input = var.port }
        output "late" {; type = number; value = terraform_data.port.output; }
        output "filled" {; type = object({ a = optional(number, 3) }); value = { dropped = var.secret }; }
        output "set" { value = convert(["b", 1, "b"], set(string)) }
        output "tried" { value = try(convert("many", number), "no") }
        output "symbol" { value = one([for string in [1] : core::convert(string, string)]) }
        output "present" { value = { a = var.secret } != null }
-- json.tf.json
        {"output": {"json": {"type": "list(bool)", "value": "${convert([\"true\"], list(any))}"}}}"#,
    );
    w.apply("");
    let wanted = json!({
        "late": ["number", 80],
        "filled": [["object", {"a": "number"}], {"a": 3}],
        "set": [["set", "string"], ["1", "b"]],
        "tried": ["string", "no"],
        "symbol": ["string", "1"],
        "present": ["bool", true],
        "json": [["list", "bool"], [true]],
    });
    assert_eq!(typed_outputs(&w), wanted);
    w.expect_no_changes("");
    w.fails("apply -no-color -auto-approve -var=port=eighty").says("type of output \"late\"");
}

#[test]
fn deprecations_within_a_module_can_be_ignored() {
    let text = r#"module "outer" {; source = "./outer"; ignore_nested_deprecations = IGNORE; }
-- outer/main.tf
        module "inner" { source = "../inner" }
        locals { used = module.inner.old }
-- inner/main.tf
        output "old" {; value = 1; deprecated = "use new"; }"#;
    directory(&text.replace("IGNORE", "false")).ok("validate -no-color").says("use new");
    directory(&text.replace("IGNORE", "true")).ok("validate -no-color").never_says("use new");
}

#[test]
fn the_reader_of_a_deprecated_output_is_warned() {
    let w = directory(r#"output "old" {; value = 1; deprecated = "use new"; }; output "new" { value = 1 }"#);
    w.apply("");
    assert_eq!(w.ok("output -json").json()["old"]["deprecated"], "use new");
    let reader = |output: &str| {
        let read = "data \"terraform_remote_state\" \"up\" {\n backend = \"local\"\n config = { path = \"../terraform.tfstate\" }\n}";
        w.write("reader/main.tf", format!("{read}\nlocals {{ a = data.terraform_remote_state.up.outputs.{output} }}"));
        w.ok("-chdir=reader plan -no-color")
    };
    reader("old").says("use new").says("main.tf line 5");
    reader("new").never_says("Warning");

    w.write("main.tf", "output \"old\" { value = 1 }").apply("");
    reader("old").never_says("Warning");
}

#[test]
fn a_block_without_instances_is_not_deferred() {
    let w = directory(
        r#"resource "terraform_data" "size" { input = 2 }
        resource "terraform_data" "many" { count = terraform_data.size.output }
        resource "terraform_data" "off" {; count = 0; input = terraform_data.many[0].id; }"#,
    );
    w.ok("plan -no-color").says("terraform_data.many").never_says("terraform_data.off");
    w.apply("").says("3 added");
}

#[test]
fn provisioners_may_read_one_sibling_but_not_each_other() {
    let block = |ids: &str| {
        let provisioner = format!(r#"provisioner "local-exec" {{ command = "echo {ids} >> log" }}"#);
        directory(&format!(r#"resource "terraform_data" "a" {{; count = 3; {provisioner}; }}"#))
    };
    for ids in ["${terraform_data.a[0].id} ${terraform_data.a[1].id}", "${join(\"\", terraform_data.a[*].id)}"] {
        let w = block(ids);
        w.fails("apply -no-color -auto-approve").says("Cycle among the instances of terraform_data.a");
        assert!(!w.exists("log"));
    }
    let w = block("${terraform_data.a[2].id}");
    w.apply("");
    let log = w.read("log");
    assert_eq!(log.lines().collect::<Vec<_>>(), [log.lines().next().unwrap(); 3]);
    block("${terraform_data.a[count.index].id}").apply("").says("3 added");
}

#[test]
fn json_into_writes_to_a_file_what_json_would_print() {
    let w = directory(r#"resource "terraform_data" "a" {}; output "b" { value = 1 }"#);
    let kinds = |stream: &str| -> Vec<Json> {
        stream.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()["type"].take()).collect()
    };
    w.apply("-json-into=out.json").says("Apply complete!");
    let wanted = Workspace::with(&w.read("main.tf")).ok("apply -auto-approve -json");
    assert_eq!(kinds(&w.read("out.json")), kinds(&wanted.stdout));

    for command in ["validate", "output", "show"] {
        w.ok(&format!("{command} -json-into=out.json")).never_says("\":");
        assert_eq!(w.read("out.json"), w.ok(&format!("{command} -json")).stdout);
    }
    w.fails("plan -json -json-into=out.json").says("either -json or -json-into");
    w.fails("plan -json-into=terraform.tfstate").says("It holds a state");
}

#[test]
fn the_plans_json_follows_values_through_resources() {
    let w = directory(
        r#"variable "none" {; type = string; default = null; }
        resource "terraform_data" "a" {}
        resource "terraform_data" "other" {}
        resource "terraform_data" "b" {; input = terraform_data.a.id; triggers_replace = terraform_data.other.id; }"#,
    );
    w.apply("");
    w.write("outputs.tf", "output \"b\" { value = terraform_data.b.input }\noutput \"none\" { value = var.none }");
    let plan = w.plan_json("");
    let relevant = json!([
        {"resource": "terraform_data.a", "attribute": ["id"]},
        {"resource": "terraform_data.b", "attribute": ["input"]},
    ]);
    assert_eq!(plan["relevant_attributes"], relevant);
    assert_eq!(plan["planned_values"]["outputs"]["none"]["type"], "dynamic");
}
