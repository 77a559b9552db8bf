//! A module for AWS, and a test file whose runs all use a mock of its provider.

use crate::workspace::Workspace;

const MODULE: &str = r#"
variable "name" {}
variable "zones" {}

data "aws_caller_identity" "me" {}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name }
}

resource "aws_subnet" "zone" {
  count      = var.zones
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

resource "aws_security_group" "web" {
  name   = var.name
  vpc_id = aws_vpc.main.id
}

resource "aws_s3_bucket" "logs" {
  bucket = "${var.name}-${data.aws_caller_identity.me.account_id}"
}

resource "aws_sqs_queue" "jobs" {
  name = var.name
}
"#;

const MOCK: &str = r#"
mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
}
"#;

/// Every second run applies. Each has its own name, so that its arguments are new to the provider.
pub fn write(workspace: &Workspace, runs: usize) {
    let run = |at: usize| {
        let (command, zones) = (["plan", "apply"][at % 2], 1 + at % 3);
        format!(
            r#"run "r{at}" {{
              command = {command}
              variables {{
                name  = "shop-{at}"
                zones = {zones}
              }}
              assert {{
                condition     = aws_s3_bucket.logs.bucket == "shop-{at}-111122223333" && length(aws_subnet.zone) == {zones}
                error_message = "The variables reach the resources."
              }}
            }}
            "#
        )
    };
    workspace.write("main.tf", MODULE);
    workspace.write("tests/main.tftest.hcl", MOCK.to_owned() + &(0..runs).map(run).collect::<String>());
}
