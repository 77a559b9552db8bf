//! `plan -generate-config-out` on the simulated cloud, and what is wrong with import blocks and query files.

use crate::workspace::Workspace;
use crate::world;

const EXISTING: &str = r#"
resource "sim_network" "main" {
  name = "main"
  cidr = "10.0.0.0/16"
  tags = { "for" = "$${team}", "cost:centre" = "a \"b\"\n" }
}
resource "sim_subnet" "a" {
  name       = "web"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}
resource "sim_role" "web" { name = "web" }
resource "sim_parameter" "token" {
  name  = "token"
  value = "a-long-secret-value"
}
resource "sim_instance" "web" {
  name       = "web"
  subnet_id  = sim_subnet.a.id
  size       = "large"
  role       = sim_role.web.name
  parameters = [sim_parameter.token.name]
}
resource "sim_bucket" "logs" { name = "logs" }
resource "sim_bucket_object" "copy" {
  bucket  = sim_bucket.logs.name
  key     = "copy"
  content = "token=a-long-secret-value"
}
"#;

/// The cloud has the objects of `EXISTING`, the state none, and the configuration an import block for each.
fn unmanaged() -> Workspace {
    let w = Workspace::with(EXISTING);
    w.apply("");
    let import = |(id, address)| format!("import {{\n  to = {address}\n  id = \"{id}\"\n}}\n");
    let state = w.ok("state pull").json();
    let imports = state["resources"].as_array().unwrap().iter().map(|resource| {
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let address = format!("{}.{}", text(&resource["type"]), text(&resource["name"]));
        import((text(&resource["instances"][0]["attributes"]["id"]), address))
    });
    w.write("main.tf", imports.collect::<String>());
    std::fs::remove_file(w.path("terraform.tfstate")).unwrap();
    let _ = std::fs::remove_file(w.path("terraform.tfstate.backup"));
    w
}

#[test]
fn generated_blocks_have_references_and_neither_defaults_nor_secrets() {
    let w = unmanaged();
    let before = world::live(&w);
    w.fails("plan").says("Import target not declared").says("-generate-config-out");
    w.ok("plan -no-color -generate-config-out=generated.tf -out=saved")
        .says("7 to import, 0 to add, 0 to change, 0 to destroy")
        .says("(config will be generated)")
        .says("The block for sim_parameter.token ignores some arguments")
        .never_says("a-long-secret-value\" }");
    assert_eq!(w.read("generated.tf"), include_str!("fixtures/generated.tf"));
    w.ok("fmt -check generated.tf");

    let shown = w.ok("show -json saved").json();
    let block = shown["resource_changes"][0]["change"]["generated_config"].as_str().unwrap();
    assert_eq!(block, "resource \"sim_bucket\" \"logs\" {\n  name = \"logs\"\n}");
    w.ok("apply -no-color saved").says("7 imported, 0 added, 0 changed");
    w.expect_no_changes("");
    assert_eq!(world::live(&w), before);

    w.ok("plan -generate-config-out=more.tf");
    assert!(!w.exists("more.tf"));
}

#[test]
fn written_blocks_are_referred_to_unless_that_would_close_a_cycle() {
    let w = unmanaged();
    let network = EXISTING.split("resource \"sim_subnet\"").next().unwrap();
    w.write("network.tf", network);
    w.write("role.tf", "resource \"sim_role\" \"web\" {\n name = \"web\"\n depends_on = [sim_instance.web]\n}");
    w.ok("plan -no-color -generate-config-out=generated.tf").says("7 to import, 0 to add, 0 to change");
    let text = w.read("generated.tf");
    assert!(text.contains("= sim_network.main.id") && text.contains("role       = \"web\""), "{text}");
    assert!(!text.contains("resource \"sim_network\""), "{text}");
}

#[test]
fn a_sensitive_variable_is_not_written_wherever_it_turns_up() {
    let w = unmanaged();
    w.write("variables.tf", "variable \"size\" { sensitive = true }");
    w.ok("plan -no-color -var size=large -generate-config-out=generated.tf").says("0 to change");
    assert!(!w.read("generated.tf").contains("large"));
}

#[test]
fn nor_is_a_secret_that_a_data_source_has_read() {
    let w = unmanaged();
    let import = "import {\n to = sim_bucket_object.copy\n id = \"logs/copy\"\n}";
    w.write("main.tf", format!("{import}\ndata \"sim_parameter\" \"t\" {{ name = \"token\" }}"));
    w.ok("plan -no-color -generate-config-out=generated.tf").says("0 to change");
    assert!(!w.read("generated.tf").contains("a-long-secret-value"));
}

#[test]
fn a_file_that_settle_would_not_read_is_still_planned() {
    let w = unmanaged();
    w.write("drafts/main.tf", "");
    w.ok("plan -no-color -generate-config-out=drafts/new.tf").says("7 to import").says("Move them");
    w.fails("plan").says("Import target not declared");
}

#[test]
fn nothing_is_written_unless_all_can_be() {
    let w = unmanaged();
    w.write("taken.tf", "# mine\n");
    for (args, words) in [
        ("-generate-config-out=taken.tf", "exists already"),
        ("-generate-config-out=absent/new.tf", "directory does not exist"),
        ("-generate-config-out=new.tf.json", "native syntax"),
        ("-generate-config-out=main.tofu", "Only one of main.tf and main.tofu"),
        ("-generate-config-out=new_override.tf", "can only override"),
        ("-generate-config-out=new.tf -exclude=sim_role.web", "with -exclude"),
        ("-generate-config-out=new.tf -destroy", "cannot be used to destroy"),
    ] {
        w.fails(&format!("plan {args}")).says(words);
    }
    assert_eq!(w.read("taken.tf"), "# mine\n");

    for (arguments, words) in [
        ("to = sim_role.gone\nid = \"gone\"", "non-existent remote object"),
        ("to = sim_role.many[0]\nid = \"web\"", "without keys"),
        ("to = module.m.sim_role.x\nid = \"web\"", "only for the root module"),
        ("to = sim_rol.x\nid = \"web\"", "Did you mean \"sim_role\""),
        ("to = sim_role.x", "either the argument"),
        ("to = sim_role.x\nid = \"web\"\nidentity = {}", "either the argument"),
        ("to = sim_role.x\nidentity = { name = \"web\" }", "no identity for sim_role"),
    ] {
        w.write("wrong.tf", format!("import {{\n{arguments}\n}}\n"));
        w.fails("plan -no-color -generate-config-out=new.tf").says(words).says("wrong.tf");
        assert!(!w.exists("new.tf"), "{arguments}");
    }
}

#[test]
fn only_query_and_validate_query_read_query_files() {
    let w = Workspace::with("variable \"most\" { default = 1 }");
    w.fails("query").says("No resources to query");
    let list = |name: &str, more: &str| format!("list \"sim_role\" \"{name}\" {{\nprovider = sim\n{more}\n}}\n");
    for (text, words) in [
        ("list \"sim_role\" \"a\" {}".into(), "needs the argument \"provider\""),
        ("list \"sim_role\" {}".into(), "Wrong number of labels"),
        ("output \"a\" { value = 1 }".into(), "Unsupported block type"),
        ("variable \"most\" {}".into(), "Duplicate variable"),
        (list("a", "") + &list("a", ""), "Duplicate list block"),
        (list("a", "limt = 1"), "Did you mean \"limit\""),
        (list("a", "limit = var.least"), "undeclared input variable"),
        (list("a", "limit = count.index"), "count.index is only"),
        (list("a", "count = length(list.sim_role.b.data)"), "No list block declares list.sim_role.b"),
        (list("a", "count = local.n") + "locals { n = length(list.sim_role.a.data) }", "Cycle in a query"),
        (list("a", "").replace("= sim", "= sim.other"), "Provider configuration not present"),
        (list("a", "limit = var.most"), "cannot list objects of the type \"sim_role\""),
    ] {
        w.write("all.tfquery.hcl", text);
        w.fails("query -no-color").says(words).says("all.tfquery.hcl");
        w.fails("validate -no-color -query").says(words);
    }
    w.ok("validate");
    w.run("fmt -check").exits(3).says("all.tfquery.hcl");
}
