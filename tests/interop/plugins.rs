//! OpenTofu drives our plugin, and we drive stock ones as OpenTofu does.

use crate::moto::Moto;
use crate::server::PLATFORM;
use crate::workspace::Workspace;

#[test]
fn opentofu_manages_the_simulated_cloud_as_an_ordinary_plugin() {
    let settle = Workspace::with(include_str!("../../examples/quickstart/main.tf"));
    let calm = "provider \"sim\" {\n lag_seconds = 0\n latency_seconds = 0\n}\n";
    let ordered = "resource \"sim_instance\" \"web\" {\n subnet_id = sim_gateway.main.id == \"\" ? \"\" : sim_subnet.app.id\n \
                   parameters = [sim_parameter.database_host.name]\n}\n";
    let dir = format!("mirror/registry.opentofu.org/settle/sim/0.1.0/{}", *PLATFORM);
    settle.write("override.tf", format!("{calm}{ordered}")).write(&format!("{dir}/.keep"), "");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_settle"), settle.path(dir).join("terraform-provider-sim")).unwrap();

    let tofu = settle.tofu();
    tofu.ok("init -plugin-dir=mirror");
    tofu.apply("").says("10 added");
    tofu.expect_no_changes("");
    settle.expect_no_changes("");
    tofu.apply("-var web_size=large").says("2 changed");
    tofu.destroy("").says("10 destroyed");
}

#[test]
fn functions_ephemeral_resources_and_the_built_in_provider_give_what_opentofu_gives() {
    let settle = Workspace::with(
        r#"
terraform {
  required_providers {
    time      = { source = "hashicorp/time" }
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}
ephemeral "random_password" "a" {
  length = 12
  lifecycle {
    postcondition {
      condition     = length(self.result) == 12
      error_message = "Wrong length."
    }
  }
}
locals {
  value = { a = 1.5, long_name = { "a b" = "$${x}\n\u00a0", q = { r = null }, x = [1, { b = 2 }, { cc = {} }] }, z = toset(["a"]) }
}
output "time" { value = provider::time::rfc3339_parse("2020-02-29T01:02:03Z") }
output "expr" { value = provider::terraform::encode_expr(local.value) }
output "tfvars" { value = provider::terraform::encode_tfvars(local.value) }
output "back" { value = provider::terraform::decode_tfvars(provider::terraform::encode_tfvars(local.value)) }
"#,
    );
    settle.init_from_mirror("");
    settle.apply("");
    let ours = settle.outputs();
    settle.tofu().apply("");
    assert_eq!(ours, settle.outputs());
}

/// The seed decides whether a read that is only for relations is the first to need the provider.
#[test]
fn a_provider_that_is_refused_is_seen_to_wait_under_every_seed() {
    let main_tf = r#"provider "aws" {
  assume_role { role_arn = "arn:aws:iam::123456789012:role/deployer" }
}
resource "aws_cloudwatch_log_group" "inside" { name = "inside" }"#;
    let rule = "retry \"role\" {\n error_message_regex = \"cannot be assumed\"\n interval_seconds = 0.01\n}";
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(main_tf));
    w.write("settle.hcl", rule).init_from_mirror("");
    for seed in 0..6 {
        moto.refuse_once("AssumeRole", "AccessDenied");
        w.ok(&format!("plan -no-color -seed={seed}")).says("Not ready yet");
    }
}
