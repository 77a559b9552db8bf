//! When data sources are read, and rounds. The first test is the table in `docs/data-and-rounds.md`.

use serde_json::json;

use crate::strategies::{planned, under_each};
use crate::workspace::{Run, Workspace};

const CALM: &str = "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n}\n";

const THREE_READS: &str = r#"
variable "v" { default = "1" }
resource "terraform_data" "changing" { input = var.v }
data "sim_roles" "known" {}
data "sim_roles" "unknown" { tags = { v = terraform_data.changing.output } }
data "sim_roles" "behind" { depends_on = [terraform_data.changing] }
"#;

/// The names of the data sources that a command read.
fn reads(run: &Run) -> String {
    let mut names: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_suffix(": Reading...")?.rsplit('.').next()).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn each_command_reads_what_the_table_says() {
    for (options, while_planning, while_applying) in [
        ("", "known", "behind unknown"),
        ("-refresh=false", "known", "behind unknown"),
        ("-refresh-only", "behind known unknown", ""),
        ("-destroy", "behind known unknown", ""),
        ("-destroy -refresh=false", "", ""),
    ] {
        under_each(&[CALM, THREE_READS].concat(), |w| {
            w.apply("");
            assert_eq!(
                reads(&w.ok(&format!("plan -no-color -out=saved.plan -var=v=2 {options}"))),
                while_planning,
                "{options}"
            );
            assert_eq!(reads(&w.ok("apply -no-color saved.plan")), while_applying, "{options}");
        });
    }
}

#[test]
fn a_read_that_has_nothing_to_go_on_is_left_out_when_nothing_will_be_made() {
    for options in ["-refresh-only", "-destroy"] {
        assert_eq!(reads(&Workspace::with(&[CALM, THREE_READS].concat()).apply(options)), "known");
    }
}

#[test]
fn the_plan_says_why_a_read_is_postponed() {
    let plan = Workspace::with(&[CALM, THREE_READS].concat()).ok("plan -no-color");
    plan.says("<= data \"sim_roles\" \"unknown\"").says("values not yet known").says("changes pending");
}

#[test]
fn a_read_waits_for_deletes_across_modules_down_to_the_last_instance() {
    let root = r#"
variable "names" {
  type    = list(string)
  default = ["a", "b"]
}
module "makes" {
  source = "./makes"
  names  = var.names
}
module "lists" {
  source     = "./lists"
  depends_on = [module.makes]
}
output "ids" { value = module.lists.ids }
"#;
    under_each(&[CALM, root].concat(), |w| {
        w.write(
            "makes/main.tf",
            "variable \"names\" {}\nresource \"sim_role\" \"r\" {\n for_each = toset(var.names)\n name = each.key\n}\n",
        );
        w.write(
            "lists/main.tf",
            "data \"sim_roles\" \"all\" {}\noutput \"ids\" { value = sort(data.sim_roles.all.ids) }\n",
        );
        for names in [json!(["a", "b"]), json!(["b"]), json!([]), json!(["c"])] {
            w.write("terraform.tfvars", format!("names = {names}\n")).apply("");
            assert_eq!(w.outputs()["ids"], names);
        }
        w.write("makes/main.tf", "variable \"names\" {}\n").apply("");
        assert_eq!(w.outputs()["ids"], json!([]));
    });
}

#[test]
fn a_read_comes_after_a_late_delete_or_the_plan_says_that_it_cannot() {
    let stack = r#"
variable "names" {
  type    = list(string)
  default = ["a", "b"]
}
resource "sim_role" "r" {
  for_each = toset(var.names)
  name     = each.key
  lifecycle { create_before_destroy = true }
}
data "sim_roles" "all" { depends_on = [sim_role.r] }
output "ids" { value = data.sim_roles.all.ids }
"#;
    under_each(&[CALM, stack].concat(), |w| {
        w.apply("");
        w.apply(r#"'-var=names=["b"]'"#);
        assert_eq!(w.outputs()["ids"], json!(["b"]));
        w.write("user.tf", "resource \"terraform_data\" \"user\" { input = data.sim_roles.all.ids }");
        w.ok("plan '-var=names=[]'").says("A read cannot wait for a delete");
    });
}

#[test]
fn a_read_of_what_was_just_made_is_retried() {
    let stack = "provider \"sim\" {\n lag_seconds = 2\n latency_seconds = 0\n}\n\
        resource \"sim_role\" \"r\" {\n count = 8\n name = \"r${count.index}\"\n}\n\
        data \"sim_role\" \"r\" {\n count = 8\n id = sim_role.r[count.index].id\n}\n";
    let w = Workspace::with(stack);
    w.apply("").says("(read): propagating");
    assert_eq!(w.instances().len(), 16);
}

const THREE_ROUNDS: &str = r#"
variable "size" { default = 2 }
resource "terraform_data" "size" { input = var.size }
resource "terraform_data" "shard" {
  count = terraform_data.size.output
  lifecycle { replace_triggered_by = [terraform_data.size] }
}
module "home" {
  source   = "./home"
  for_each = toset(terraform_data.shard[*].id)
}
output "homes" { value = length(module.home) }
"#;

#[test]
fn one_apply_carries_on_round_by_round() {
    under_each(THREE_ROUNDS, |w| {
        w.write("home/main.tf", "resource \"terraform_data\" \"home\" {}");
        w.apply("").says("5 added");
        assert_eq!(w.outputs()["homes"], 2);
        w.expect_no_changes("");

        // The instances whose keys are now unknown are not orphans.
        assert_eq!(planned(w, "-var=size=1"), "size update");
        w.apply("-var=size=1").says("2 added, 1 changed, 4 destroyed");
        w.destroy("-var=size=1").says("3 destroyed");
    });
}

#[test]
fn a_saved_plan_is_one_round_and_each_later_round_is_asked_for() {
    let w = Workspace::with(THREE_ROUNDS);
    w.write("home/main.tf", "resource \"terraform_data\" \"home\" {}");
    assert_eq!(w.plan_json("")["deferred_changes"].as_array().unwrap().len(), 2);
    w.ok("apply saved.plan").says("deferred");
    w.run("plan -detailed-exitcode").exits(2);
    w.run_with_input("apply", "yes\nno\n").exits(1);
    assert_eq!(w.instances(), ["terraform_data.shard[0]", "terraform_data.shard[1]", "terraform_data.size"]);
}

#[test]
fn a_provider_is_configured_from_what_an_earlier_round_made() {
    let stack = "resource \"terraform_data\" \"lag\" { input = 0 }\n\
        provider \"sim\" {\n lag_seconds = terraform_data.lag.output\n latency_seconds = 0\n}\n\
        resource \"sim_role\" \"r\" { name = \"r\" }\n";
    under_each(stack, |w| {
        assert_eq!(planned(w, ""), "lag create");
        w.apply("").says("2 added");
        w.destroy("").says("2 destroyed");
    });
}

#[test]
fn a_data_source_that_is_not_offered_is_named_with_near_names() {
    for (config, words) in [
        ("data \"sim_subnt\" \"x\" {}", "Did you mean \"sim_subnet\"?"),
        ("data \"terraform_data\" \"x\" {}", "declare it with a \"resource\" block"),
        ("resource \"sim_subnets\" \"x\" {}", "declare it with a \"data\" block"),
        (
            "data \"sim_role\" \"d\" { name = sim_role.r.name }\nresource \"sim_role\" \"r\" { name = data.sim_role.d.name }",
            "Cycle: data.sim_role.d -> sim_role.r -> data.sim_role.d",
        ),
    ] {
        Workspace::with(config).fails("plan -no-color").says(words);
    }
}

#[test]
fn configuring_a_provider_for_an_early_delete_leaves_no_unknown_in_a_for_each() {
    const AFTER: &str = r#"
provider "sim" {
  lag_seconds     = 0
  latency_seconds = terraform_data.b["x"].triggers_replace
}
resource "terraform_data" "first" {}
resource "terraform_data" "a" { depends_on = [terraform_data.first] }
resource "terraform_data" "b" {
  for_each         = { x = terraform_data.a.id }
  input            = each.value
  triggers_replace = 0
}
"#;
    under_each(&[CALM, "resource \"sim_bucket\" \"old\" { name = \"old\" }\n"].concat(), |w| {
        w.apply("");
        w.write("main.tf", AFTER).apply("").says("3 added, 0 changed, 1 destroyed");
    });
}

#[test]
fn a_check_block_reads_after_every_write_even_if_it_could_not_read_while_planning() {
    const STACK: &str = r#"
resource "terraform_data" "quick" {}
resource "terraform_data" "maker" {
  depends_on = [terraform_data.quick]
  provisioner "local-exec" { command = "cp ready.tfstate made.tfstate" }
}
check "made" {
  data "terraform_remote_state" "made" {
    backend    = "local"
    config     = { path = "made.tfstate" }
    depends_on = [AWAITED]
  }
  assert {
    condition     = data.terraform_remote_state.made.outputs.n == 2
    error_message = "n is ${data.terraform_remote_state.made.outputs.n}"
  }
}
"#;
    let other = Workspace::with("output \"n\" { value = 1 }\n");
    other.apply("");
    for awaited in ["", "terraform_data.quick"] {
        under_each(&STACK.replace("AWAITED", awaited), |w| {
            w.write("ready.tfstate", other.read("terraform.tfstate")).apply("").says("n is 1");
        });
    }
}

#[test]
fn a_refresh_drops_a_data_source_that_has_left_the_configuration() {
    let w = Workspace::with(&[CALM, "data \"sim_roles\" \"all\" {}\n"].concat());
    w.apply("");
    w.write("main.tf", CALM).apply("-refresh-only");
    assert_eq!(w.instances(), Vec::<String>::new());
}
