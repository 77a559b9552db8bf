//! Collisions, containment and attachments, on the simulated cloud.

use serde_json::{Value as Json, json};

use crate::workspace::Workspace;

fn stack(resources: &str) -> Workspace {
    let workspace = Workspace::with(resources);
    workspace.write("provider.tf", "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n}");
    workspace
}

fn applied(resources: &str) -> Workspace {
    let workspace = stack(resources);
    workspace.apply("");
    workspace
}

fn change<'a>(plan: &'a Json, address: &str) -> &'a Json {
    plan["resource_changes"].as_array().unwrap().iter().find(|it| it["address"] == address).unwrap()
}

fn role(label: &str, name: &str) -> String {
    format!("resource \"sim_role\" \"{label}\" {{ name = \"{name}\" }}\n")
}

const BUCKET: &str = "resource \"sim_bucket\" \"site\" { name = \"site\" }\n";

/// It names its bucket without a reference.
fn page(more: &str) -> String {
    format!("resource \"sim_bucket_object\" \"page\" {{\n bucket = \"site\"\n key = \"index\"\n {more}\n}}\n")
}

const BALANCER: &str = r#"
variable "port" { default = 80 }
variable "colours" {
  type    = list(string)
  default = ["blue", "green"]
}

resource "sim_network" "main" {
  name = "main"
  cidr = "10.0.0.0/16"
}
resource "sim_subnet" "a" {
  name       = "a"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}
resource "sim_load_balancer" "web" {
  name       = "web"
  subnet_ids = [sim_subnet.a.id]
}
resource "sim_target_group" "web" {
  for_each   = toset(var.colours)
  name       = each.key
  network_id = sim_network.main.id
  port       = var.port
}
resource "sim_listener" "http" {
  load_balancer_id = sim_load_balancer.web.id
  port             = 80
  target_group_id  = sim_target_group.web[var.colours[0]].id
}
resource "sim_listener_rule" "api" {
  listener_id     = sim_listener.http.id
  priority        = 1
  path            = "/api"
  target_group_id = sim_target_group.web[var.colours[0]].id
}
"#;

#[test]
fn a_collision_names_both_blocks_and_can_be_lowered() {
    let workspace = stack(&(role("one", "app") + &role("two", "app") + &role("other", "batch")));
    let refusal = workspace.fails("plan -no-color").says("sim_role.one sim_role.two").says("Change \"name\"");
    assert!(!refusal.stderr.contains("sim_role.other"), "{refusal:?}");
    workspace.ok("plan -relations=off").never_says("own one object");
    workspace.write("settle.hcl", "checks {\n address = \"sim_role.two\"\n collision = \"warn\"\n}");
    workspace.ok("plan -no-color").says("Warning: Two resources own one object");
    workspace.write("settle.hcl", "checks { all = \"off\" }");
    workspace.ok("plan").never_says("own one object");
}

#[test]
fn a_sensitive_name_collides_without_being_shown() {
    let workspace = stack("resource \"sim_role\" \"all\" {\n count = 2\n name = sensitive(\"hunter2\")\n}");
    workspace.fails("plan -no-color").says("sim_role.all[0] sim_role.all[1]").never_says("hunter2");
}

#[test]
fn a_shared_object_outlives_the_block_that_is_removed_or_renamed() {
    for later in [String::new(), role("two", "batch")] {
        let workspace = applied(&role("one", "app"));
        workspace.write("two.tf", role("two", "app")).ok("import sim_role.two app");
        workspace.fails("plan -no-color").says("hold the same object");
        workspace.write("two.tf", &later).apply("").says("0 destroyed");
        workspace.expect_no_changes("");
        assert_eq!(workspace.instances().len(), if later.is_empty() { 1 } else { 2 });
    }
}

#[test]
fn creating_first_needs_a_new_name() {
    let text = |name: &str| {
        format!(
            "resource \"sim_role\" \"app\" {{\n name = \"{name}\"\n lifecycle {{ create_before_destroy = true }}\n}}"
        )
    };
    let workspace = applied(&text("app"));
    workspace.fails("plan -no-color -replace=sim_role.app").says("create_before_destroy").says("Change \"name\"");
    workspace.write("main.tf", text("app-2")).apply("").says("1 added, 0 changed, 1 destroyed");
}

#[test]
fn a_tainted_object_that_cannot_be_created_first_has_two_ways_out() {
    for way_out in ["untaint sim_role.app", "destroy -target=sim_role.app"] {
        let workspace =
            applied("resource \"sim_role\" \"app\" {\n name = \"app\"\n lifecycle { create_before_destroy = true }\n}");
        workspace.ok("taint sim_role.app");
        workspace.fails("plan -no-color").says(&format!("settle {way_out}"));
        workspace.run_with_input(way_out, "yes\n").exits(0);
        workspace.apply("");
        workspace.expect_no_changes("");
    }
}

#[test]
fn a_name_is_given_up_before_it_is_taken() {
    for seed in 0..4 {
        let workspace = applied(&role("old", "app"));
        workspace.write("main.tf", role("new", "app")).apply(&format!("-strategy=strict -parallelism=1 -seed={seed}"));
        workspace.expect_no_changes("");
    }
}

#[test]
fn a_replaced_container_replaces_its_contents() {
    let workspace = applied(&(page("") + BUCKET));
    let plan = workspace.plan_json("-replace=sim_bucket.site");
    assert_eq!(change(&plan, "sim_bucket_object.page")["change"]["actions"], json!(["delete", "create"]));
    workspace.ok("show -no-color saved.plan").says("sim_bucket.site");
    workspace.ok("apply -strategy=strict saved.plan");
    workspace.expect_no_changes("");
    workspace.destroy("-strategy=strict");
}

#[test]
fn a_container_cannot_go_while_its_contents_are_kept() {
    let workspace = applied(&(page("") + BUCKET));
    workspace.fails("plan -no-color -replace=sim_bucket.site -target=sim_bucket.site").says("leaves them out");
    workspace.write("main.tf", page("lifecycle { prevent_destroy = true }") + BUCKET);
    workspace.fails("plan -no-color -replace=sim_bucket.site").says("prevent_destroy").says("sim_bucket.site");
    workspace.write("main.tf", page(""));
    workspace.fails("apply -no-color -auto-approve").says("deletes sim_bucket.site").says("sim_bucket_object.page");
    assert_eq!(workspace.instances().len(), 2);
}

#[test]
fn foreign_contents_stop_the_plan_unless_they_are_forced_out() {
    let workspace = applied(BUCKET);
    workspace.ok("workspace new theirs");
    workspace.write("main.tf", page("")).apply("");
    workspace.ok("workspace select default");

    workspace
        .write("main.tf", BUCKET)
        .fails("destroy -no-color -auto-approve")
        .says("sim_bucket.site")
        .says("site/index");
    let script = "resource \"terraform_data\" \"empty\" {\n depends_on = [sim_bucket.site]\n provisioner \"local-exec\" {\n when = destroy\n command = \"true\"\n }\n}";
    workspace.write("script.tf", script).apply("");
    workspace.ok("plan -no-color -destroy").says("Warning: Container holds foreign objects");
    workspace.write("main.tf", BUCKET.replace("{ name = \"site\" }", "{\n name = \"site\"\n force_destroy = true\n}"));
    workspace.apply("");
    workspace.destroy("");
}

#[test]
fn a_replaced_attachment_replaces_its_holders() {
    let workspace = applied(BALANCER);
    let plan = workspace.plan_json("-var=port=81");
    for holder in ["sim_listener.http", "sim_listener_rule.api"] {
        assert_eq!(change(&plan, holder)["change"]["actions"], json!(["delete", "create"]));
    }
    assert_eq!(change(&plan, "sim_load_balancer.web")["change"]["actions"], json!(["no-op"]));
    workspace.ok("apply -strategy=strict saved.plan");
    workspace.expect_no_changes("-var=port=81");
}

#[test]
fn a_holder_lets_go_before_the_delete() {
    for colours in [r#"'-var=colours=["green"]'"#, r#"'-var=colours=["red"]'"#] {
        let workspace = applied(BALANCER);
        workspace.apply(colours).says("2 changed").never_says("DependencyViolation");
        workspace.expect_no_changes(colours);
    }
}

#[test]
fn a_name_in_an_argument_orders_the_creates_but_stays_out_of_the_state() {
    for seed in 0..4 {
        let workspace = stack(&(page("") + BUCKET));
        workspace.apply(&format!("-seed={seed}")).never_says("NotFound");
        assert!(!workspace.read("terraform.tfstate").contains("sim_bucket.site"));
    }
}

#[test]
fn ids_are_shown_in_the_plan_and_the_state() {
    let workspace = stack(BUCKET);
    assert_eq!(workspace.plan_json("")["global_ids"]["sim_bucket.site"], json!(["sim:bucket/site"]));
    workspace.apply("");
    workspace.ok("state show -no-color sim_bucket.site").says("sim:bucket/site");
}

#[test]
fn the_graph_draws_order_and_relations() {
    let workspace = applied(&(page("content = sim_role.app.name") + BUCKET + &role("app", "app")));
    let dot = workspace.ok("graph").says(r#""sim_bucket_object.page" -> "sim_role.app";"#);
    dot.says(r#""sim_bucket_object.page" -> "sim_bucket.site" [style = dashed, label = "is in"];"#);
    workspace.ok("graph -format=mermaid").says("flowchart RL").says("-. is in .->");
}

#[test]
fn a_misspelt_attribute_in_the_users_entry_is_refused() {
    let workspace = stack(BUCKET);
    workspace.write("settle.hcl", "type \"sim_bucket\" { id = self.nmae }");
    workspace.fails("plan -no-color").says("settle.hcl").says("Did you mean \"name\"?");
}

#[test]
fn a_logical_location_is_part_of_the_id() {
    let workspace = applied(BUCKET);
    workspace.write("settle.hcl", r#"location "lab" { provider = ["sim", "sin"] }"#);
    workspace.ok("state show sim_bucket.site").says("sim:lab/bucket/site");
    workspace.ok("plan -no-color").says(r#"no provider configuration "sin". Did you mean "sim"?"#);
}

/// Its `output` is "app", which no plan can know before it is made.
const LATE: &str = "resource \"terraform_data\" \"late\" { input = \"app\" }\n";

fn late_role(label: &str, more: &str) -> String {
    format!("resource \"sim_role\" \"{label}\" {{\n name = terraform_data.late.output\n {more}\n}}\n")
}

#[test]
fn a_collision_that_shows_during_the_apply_stops_the_second_create() {
    for rival in [late_role("one", ""), role("one", "app")] {
        let workspace = stack(&format!("{LATE}{rival}{}", late_role("two", "")));
        let refusal = workspace.fails("apply -no-color -auto-approve").says("own one object");
        refusal.says("sim_role.one sim_role.two").says("has not been created").never_says("AlreadyExists");
        assert_eq!(workspace.instances().len(), 2);
    }
}

#[test]
fn a_create_whose_name_shows_late_waits_for_the_delete_of_that_name() {
    let slow = "resource \"terraform_data\" \"slow\" {\n input = sim_role.old.name\n provisioner \"local-exec\" {\n when = destroy\n command = \"sleep 1\"\n }\n}";
    let workspace = applied(&(role("old", "app") + slow));
    workspace.write("main.tf", LATE.to_owned() + &late_role("new", ""));
    workspace.apply("").says("2 added, 0 changed, 2 destroyed").never_says("AlreadyExists");
    workspace.expect_no_changes("");
}

#[test]
fn a_successor_whose_name_shows_late_is_not_made_beside_the_old_object() {
    let workspace = applied(&(LATE.to_owned() + &late_role("one", "lifecycle { create_before_destroy = true }")));
    workspace.fails("apply -no-color -auto-approve -replace=terraform_data.late").says("Replacement has the same name");
    workspace.ok("state show sim_role.one");
}

#[test]
fn a_collision_that_only_the_new_objects_show_is_told_by_the_apply() {
    let workspace = stack(&(role("one", "a") + &role("two", "b")));
    workspace.write("settle.hcl", r#"type "sim_role" { id = self.id == "" ? null : "the-only-one" }"#);
    workspace.ok("plan -no-color").never_says("own one object");
    workspace.apply("").says("Warning: sim_role.one and sim_role.two own one object");
}

#[test]
fn a_held_object_is_replaced_new_one_first_or_the_plan_says_why_not() {
    let workspace = applied(
        r#"
        variable "name" { default = "edge" }
        resource "sim_firewall" "main" { name = var.name }
        resource "sim_parameter" "holder" {
          name  = "holder"
          value = sim_firewall.main.id
        }"#,
    );
    let actions = |args: &str| change(&workspace.plan_json(args), "sim_firewall.main")["change"]["actions"].clone();
    assert_eq!(actions("-var=name=front"), json!(["delete", "create"]));

    let rule = "type \"sim_parameter\" {\n needs {\n id = \"firewall/${self.value}\"\n blocks_delete = true\n }\n}";
    workspace.write("settle.hcl", rule);
    workspace
        .fails("plan -no-color -replace=sim_firewall.main")
        .says("sim_parameter.holder")
        .says("Change \"name\" too");
    assert_eq!(actions("-var=name=front -strategy=strict"), json!(["delete", "create"]));
    assert_eq!(actions("-var=name=front"), json!(["create", "delete"]));
    workspace.ok("apply -no-color saved.plan").says("1 added, 1 changed, 1 destroyed");
    workspace.expect_no_changes("-var=name=front");
}

#[test]
fn a_container_cannot_take_along_what_is_not_to_be_destroyed() {
    let stack = "resource \"sim_bucket\" \"b\" {\n name = \"b\"\n force_destroy = true\n}\n\
        resource \"sim_bucket_object\" \"o\" {\n bucket = sim_bucket.b.name\n key = \"k\"\n lifecycle { destroy = false }\n}";
    let workspace = crate::retries::sim("lag_seconds = 0", stack);
    workspace.apply("");
    workspace.fails("plan -destroy").says("They have destroy = false");
    workspace.fails("plan -replace=sim_bucket.b").says("destroy = false");
    workspace.ok("plan -replace=sim_bucket_object.o").says("Replacement has the same name");
}
