//! What `validate` and `plan` say of references into stock providers' schemas, beside what Terraform says.

use std::collections::BTreeSet;

use crate::workspace::Workspace;

/// The severity and the line of each diagnostic.
fn findings(engine: &Workspace) -> BTreeSet<(String, u64)> {
    let found = engine.run("validate -json").json();
    let place = |it: &serde_json::Value| (it["severity"].to_string(), it["range"]["start"]["line"].as_u64().unwrap());
    found["diagnostics"].as_array().unwrap().iter().map(place).collect()
}

/// Gives our directory, in which both have found the same.
#[track_caller]
fn agrees_with_terraform(text: &str, count: usize) -> Workspace {
    let [ours, theirs] = [Workspace::with(text), Workspace::with(text).terraform()];
    for engine in [&ours, &theirs] {
        engine.init_from_mirror("");
    }
    let wanted = findings(&theirs);
    assert_eq!((findings(&ours), count), (wanted.clone(), wanted.len()));
    ours
}

#[test]
fn references_are_held_against_the_schema_where_nothing_evaluates_them() {
    let mut text = "resource \"tls_cert_request\" \"a\" { private_key_pem = \"x\" }\n".to_owned();
    let wrong = ["subject[0].nope", "subject.country", "subject[0][\"country\"]", "dns_names.x", "id[0]"];
    let right = ["subject[0].country", "dns_names[\"0\"]", "subject[*].nope"];
    for (position, steps) in wrong.iter().chain(&right).enumerate() {
        text += &format!("output \"o{position}\" {{ value = try(tls_cert_request.a.{steps}, null) }}\n");
    }
    agrees_with_terraform(&text, wrong.len());
}

#[test]
fn content_that_is_never_produced_may_refer_to_anything() {
    let text = r#"
variable "subjects" { default = [] }
resource "tls_cert_request" "a" {
  private_key_pem = "x"
  dynamic "subject" {
    for_each = var.subjects
    content {
      common_name    = try(local.never_declared, "x")
      country        = no_such_function(each.key)
      street_address = [bare, module.none.x, tls_private_key.k.nope]
    }
  }
}
resource "tls_private_key" "k" { algorithm = "ED25519" }
"#;
    let ours = agrees_with_terraform(text, 0);
    ours.ok("plan");
    ours.write("terraform.tfvars", "subjects = [1]").fails("plan -no-color").says("never_declared");
}

#[test]
fn reading_a_deprecated_attribute_is_warned_of() {
    let text = r#"
resource "random_string" "a" { length = 4 }
output "old" { value = random_string.a.number }
output "new" { value = random_string.a.numeric }
"#;
    let ours = agrees_with_terraform(text, 1);
    let many = "resource \"random_string\" \"b\" {\n count = 1\n length = 4\n}\nlocals { b = random_string.b[*].number }\nlocals { c = [for each in random_string.b : each.number] }";
    let planned = ours.write("many.tf", many).ok("plan -no-color -consolidate-warnings=false");
    planned.says("use `numeric` instead").says("main.tf line 3").says("many.tf line 5").says("many.tf line 6");
}

#[test]
fn a_plan_names_each_provider_on_one_host() {
    let w = Workspace::with("resource \"null_resource\" \"a\" {}");
    w.terraform().init_from_mirror("");
    let plan = w.plan_json("");
    let provider = &plan["resource_changes"][0]["provider_name"];
    assert_eq!(provider, &plan["configuration"]["provider_config"]["null"]["full_name"]);
}
