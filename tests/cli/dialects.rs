//! Whose versions a module may ask for, and whose meaning holds where OpenTofu and Terraform conflict.

use serde_json::json;

use crate::workspace::Workspace;

const TERRAFORM: &str = "dialect = \"terraform\"\n";

#[test]
fn a_required_version_stops_a_run_only_where_it_names_opentofu() {
    let required = |version: &str| format!("terraform {{\n  required_version = \"{version}\"\n}}\n");
    let language = |inside: &str| format!("language {{\n  compatible_with {{\n    {inside}\n  }}\n}}\n");
    for (file, text, code, words) in [
        ("main.tf", required(">= 1.14"), 0, ""),
        ("main.tf", required("~> 1.12.0"), 0, ""),
        ("main.tf", required("1.11.5"), 0, ""),
        ("main.tf", required("= 1.5.7"), 0, "Required version not met"),
        ("main.tf", required(">= 2"), 0, "Required version not met"),
        ("main.tf", required("newest"), 1, "not a version constraint"),
        ("main.tofu", required(">= 1.12"), 0, ""),
        ("main.tofu", required(">= 1.14"), 1, "Unsupported OpenTofu version"),
        ("main.tf", language("opentofu = \">= 1.12\""), 0, ""),
        ("main.tf", language("other = anything(1)"), 0, ""),
        ("main.tf", language("opentofu = \">= 1.13\""), 1, "Unsupported OpenTofu version"),
        ("main.tf", "language {\n  edition = tofu2024\n  experiments = []\n}\n".into(), 0, ""),
        ("main.tf", "language {\n  edition = TF2021\n}\n".into(), 1, "The only edition is tofu2024"),
        ("override.tf", "language {}\n".into(), 1, "belong in ordinary files"),
        ("main.tf.json", json!({"language": {"compatible_with": {"opentofu": "< 1"}}}).to_string(), 1, "< 1.0.0"),
    ] {
        let run = Workspace::new().write(file, &text).run("validate -no-color").exits(code).says(words);
        if words.is_empty() {
            run.never_says("Warning");
        }
    }
}

fn with_a_removed_block() -> Workspace {
    let w = Workspace::with("resource \"terraform_data\" \"a\" {}\n");
    w.apply("");
    w.write("main.tf", "removed {\n  from = terraform_data.a\n}\n");
    w
}

#[test]
fn a_removed_block_without_lifecycle_follows_the_dialect() {
    let w = with_a_removed_block();
    let actions = |w: &Workspace| w.plan_json("")["resource_changes"][0]["change"]["actions"].clone();
    w.ok("plan -no-color").says("Terraform would destroy them");
    assert_eq!(actions(&w), json!(["forget"]));
    assert_eq!(actions(&w.env("SETTLE_DIALECT", "terraform")), json!(["delete"]));

    w.write("settle.hcl", TERRAFORM).ok("plan -no-color").never_says("Warning");
    assert_eq!(actions(&w), json!(["delete"]));
    assert_eq!(actions(&w.env("SETTLE_DIALECT", "opentofu")), json!(["forget"]));
}

#[test]
fn a_saved_plan_keeps_its_dialect() {
    let w = with_a_removed_block();
    w.env("SETTLE_DIALECT", "terraform").ok("plan -out=saved.plan");
    w.ok("apply -no-color saved.plan").says("1 destroyed");
}

#[test]
fn terraforms_dialect_reads_no_tofu_files() {
    let w = Workspace::with("output \"from\" { value = \"tf\" }\n");
    w.write("main.tofu", "output \"from\" { value = \"tofu\" }\n").apply("");
    assert_eq!(w.outputs(), json!({"from": "tofu"}));
    w.write("settle.hcl", TERRAFORM).apply("");
    assert_eq!(w.outputs(), json!({"from": "tf"}));
}

#[test]
fn a_directory_that_was_terraforms_is_told_of_tofu_files() {
    const WARNING: &str = "Terraform, which ignores main.tofu";
    let w = Workspace::with("");
    w.write("main.tofu", "resource \"terraform_data\" \"a\" {}\n").apply("").never_says(WARNING);
    w.write("terraform.tfstate", w.read("terraform.tfstate").replace("1.11.5", "1.15.5"));
    w.ok("plan -no-color").says(WARNING);
    w.write("settle.hcl", "dialect = \"opentofu\"\n").ok("plan -no-color").never_says(WARNING);
}

#[test]
fn an_unknown_dialect_is_refused() {
    let w = Workspace::with("");
    w.env("SETTLE_DIALECT", "teraform").fails("plan -no-color").says("Did you mean \"terraform\"?");
    w.write("settle.hcl", "dialect = 1\n").fails("validate -no-color").says("settle.hcl line 1");
}
