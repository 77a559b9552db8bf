//! `settle fix` and the advice behind it, with stock providers on moto.

use crate::moto::Moto;
use crate::workspace::{Run, Workspace, read_until};

const STACK: &str = r#"
resource "aws_cloudwatch_log_group" "app" {
  name = "app"
}

# Only happens to have the log group's name.
resource "aws_iam_group" "app" {
  name = "app"
}

resource "time_sleep" "spread" {
  create_duration = "1s"
  depends_on      = [aws_iam_group.app]
}

resource "aws_iam_user" "ci" {
  name       = "ci"
  depends_on = [time_sleep.spread]
}

resource "time_sleep" "before_script" {
  create_duration = "1s"
  depends_on      = [aws_iam_group.app]
}

resource "terraform_data" "script" {
  depends_on = [time_sleep.before_script]
}

resource "aws_cloudwatch_log_stream" "web" {
  name           = "web"
  log_group_name = "app"
}

resource "aws_iam_user_group_membership" "ci" {
  user   = "ci"
  groups = [aws_iam_group.app.name]
}
"#;

#[test]
fn after_fix_opentofu_applies_in_one_go() {
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(STACK));
    w.init_from_mirror("");
    let fixed = w.ok("fix").says("time_sleep.spread looks needless").never_says("time_sleep.before_script");
    fixed.never_says("web needs aws_iam_group.app");
    let expected = STACK
        .replace("log_group_name = \"app\"", "log_group_name = aws_cloudwatch_log_group.app.name")
        .replace("user   = \"ci\"", "user   = aws_iam_user.ci.name");
    assert_eq!(w.read("main.tf"), expected);
    w.tofu().init_from_mirror("");
    w.tofu().apply("");
}

#[test]
fn an_error_that_names_no_object_is_traced_by_its_kind() {
    let stack = r#"
        resource "terraform_data" "gate" {
          provisioner "local-exec" { command = "until [ -e open ]; do sleep 0.05; done" }
        }
        resource "aws_cloudwatch_log_group" "app" {
          name       = "app"
          depends_on = [terraform_data.gate]
        }
        resource "aws_iam_group" "app" {
          name       = "app"
          depends_on = [terraform_data.gate]
        }
        resource "aws_cloudwatch_log_stream" "web" {
          name           = "web"
          log_group_name = "app"
        }
    "#;
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(stack));
    w.init_from_mirror("");
    let mut apply = w.start("apply -no-color -auto-approve -relations=off");
    read_until(&mut apply, "Not ready yet");
    w.write("open", "");
    let run = Run::finish(apply).exits(0);
    run.says("depends_on = [aws_cloudwatch_log_group.app]").never_says("needs aws_iam_group.app");
}

#[test]
fn what_is_public_needs_the_internet_gateway_and_what_the_cloud_fills_in_shows_nothing() {
    let stack = r#"
        resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
        resource "aws_internet_gateway" "main" { vpc_id = aws_vpc.main.id }
        resource "aws_subnet" "main" {
          count             = 2
          vpc_id            = aws_vpc.main.id
          cidr_block        = "10.0.${count.index}.0/24"
          availability_zone = ["us-east-1a", "us-east-1b"][count.index]
        }
        resource "aws_default_network_acl" "main" {
          default_network_acl_id = aws_vpc.main.default_network_acl_id
          subnet_ids             = null
          lifecycle { ignore_changes = [subnet_ids] }
        }
        resource "aws_eip" "nat" {}
        resource "aws_nat_gateway" "public" {
          subnet_id     = aws_subnet.main[0].id
          allocation_id = aws_eip.nat.id
        }
        resource "aws_nat_gateway" "private" {
          subnet_id         = aws_subnet.main[1].id
          connectivity_type = "private"
        }
        resource "aws_route_table" "main" { vpc_id = aws_vpc.main.id }
        resource "aws_route" "out" {
          route_table_id         = aws_route_table.main.id
          destination_cidr_block = "0.0.0.0/0"
          nat_gateway_id         = aws_nat_gateway.public.id
        }
    "#;
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(stack));
    w.init_from_mirror("");
    w.apply("").never_says("Missing");
    let fixed = w.ok("fix -json").json();
    let [fix] = &fixed["fixes"].as_array().unwrap()[..] else { panic!("{fixed}") };
    assert_eq!(fix["dependent"], "aws_nat_gateway.public");
    assert_eq!(fix["edit"]["depends_on"], "aws_internet_gateway.main");
}
