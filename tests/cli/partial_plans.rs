//! A plan that leaves something out never passes for a whole one.

use serde_json::json;

use crate::workspace::Workspace;

const IN_TWO_ROUNDS: &str = r#"
resource "terraform_data" "first" {}
module "each" {
  source   = "./each"
  for_each = toset([terraform_data.first.id])
}
"#;

fn in_two_rounds() -> Workspace {
    let w = Workspace::with(IN_TWO_ROUNDS);
    w.write("each/main.tf", "resource \"terraform_data\" \"second\" {}");
    w
}

/// The values are those that Terraform 1.15 gives. It has no `-exclude`, which leaves out as `-target` does.
#[test]
fn the_json_says_whether_a_plan_is_complete_and_applyable() {
    let w = Workspace::with(
        r#"
        variable "out" { default = 1 }
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" {}
        output "out" { value = var.out }
        "#,
    );
    let check = |cases: &[(&str, bool, bool)]| {
        for &(args, complete, applyable) in cases {
            let plan = w.plan_json(args);
            assert_eq!((&plan["complete"], &plan["applyable"]), (&json!(complete), &json!(applyable)), "{args}");
        }
    };
    check(&[
        ("", true, true),
        ("-target=terraform_data.a", false, true),
        ("-exclude=terraform_data.a", false, true),
        ("-refresh-only", true, true),
        ("-destroy", true, false),
    ]);
    w.apply("");
    check(&[
        ("", true, false),
        ("-target=terraform_data.a", false, false),
        ("-var out=2", true, true),
        ("-refresh-only", true, false),
        ("-refresh-only -var out=2", true, true),
        ("-destroy", true, true),
        ("-destroy -target=terraform_data.a", false, true),
    ]);
}

#[test]
fn a_policy_check_can_see_what_kinds_of_object_are_deferred() {
    let w = in_two_rounds();
    w.write("more.tf", "resource \"terraform_data\" \"third\" { count = length(terraform_data.first.id) }");
    let plan = w.plan_json("");
    assert_eq!((&plan["complete"], &plan["applyable"]), (&json!(false), &json!(true)));
    let deferred = plan["deferred_changes"].as_array().unwrap().iter().map(|each| &each["resource_change"]);
    let at = |address: &str| deferred.clone().find(|each| each["address"] == address).unwrap();
    assert_eq!(at("terraform_data.third")["type"], "terraform_data");
    let inside = json!([{
        "address": "module.each.terraform_data.second",
        "module_address": "module.each",
        "mode": "managed",
        "type": "terraform_data",
        "name": "second",
        "provider_name": "terraform.io/builtin/terraform",
    }]);
    assert_eq!(at("module.each")["resources"], inside);
}

#[test]
fn applying_a_part_says_that_more_remains() {
    let w = in_two_rounds();
    w.ok("plan -out=saved");
    let messages = w.ok("apply -json saved").never_says("Apply complete").messages();
    let last = messages.iter().rfind(|each| each["type"] == "change_summary").unwrap();
    assert_eq!(last["@message"], "Apply incomplete: 1 part deferred. Resources: 1 added, 0 changed, 0 destroyed.");
    assert_eq!(last["changes"]["deferred"], 1);

    let w = in_two_rounds();
    for (code, words) in [(2, "Apply incomplete"), (0, "Apply complete!")] {
        w.ok("plan -out=saved");
        w.run("apply -detailed-exitcode saved").exits(code).says(words);
    }
    in_two_rounds().apply("-detailed-exitcode").says("Apply complete! Resources: 2 added");
}

#[test]
fn a_deferral_can_be_made_an_error_before_anything_changes() {
    let w = in_two_rounds();
    w.ok("plan -out=saved");
    for (command, rest) in [("apply", "saved"), ("apply", "-auto-approve"), ("plan", "-out=saved")] {
        let refused = w.fails(&format!("{command} -allow-deferral=false {rest}"));
        refused.says("Cannot plan module.each yet").says("main.tf line 3");
        w.fails("state list").says("No state");
    }
    assert!(!w.exists("saved"));
    w.apply("-allow-deferral=false -target=terraform_data.first").says("1 added");
    w.apply("-allow-deferral=false").says("1 added");
}
