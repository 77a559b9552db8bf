//! Bringing in objects that exist, with the stock AWS provider against moto: generated blocks, identities and lists.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::moto::Moto;
use crate::workspace::Workspace;

/// With an account id, the provider puts it in front of the endpoint's host to read a bucket's tags.
const WITHOUT_ACCOUNT: &str = r#"
provider "aws" {
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
"#;

/// Runs a script against the workspace's moto, and gives what it prints.
fn boto(w: &Workspace, script: &str) -> String {
    let python = w.with_program("python3").env("AWS_DEFAULT_REGION", "us-east-1");
    python.run_with_input("-", &format!("import boto3\n{script}")).exits(0).stdout
}

#[track_caller]
fn expect_only_imports(plan: &Json, count: usize) {
    let changes = plan["resource_changes"].as_array().unwrap();
    for change in changes {
        assert_eq!(change["change"]["actions"], json!(["no-op"]), "{change:#}");
    }
    assert_eq!(changes.iter().filter(|change| change["change"]["importing"].is_object()).count(), count);
}

#[test]
fn the_blocks_that_are_generated_for_common_types_plan_no_change() {
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(WITHOUT_ACCOUNT));
    let ids: BTreeMap<String, String> = serde_json::from_str(&boto(&w, include_str!("objects.py"))).unwrap();
    let import = |(address, id)| format!("import {{\n  to = {address}\n  id = \"{id}\"\n}}\n");
    w.write("imports.tf", ids.iter().map(import).collect::<String>());
    w.init_from_mirror("");

    expect_only_imports(&w.plan_json("-generate-config-out=generated.tf"), ids.len());
    w.ok("fmt -check generated.tf");
    let text = w.read("generated.tf");
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for wanted in [
        "vpc_id = aws_vpc.main.id",
        "role = aws_iam_role.app.arn",
        "role = aws_iam_role.app.name",
        "bucket = aws_s3_bucket.logs.bucket",
        "resource \"aws_cloudwatch_log_group\" \"app\" { name = \"app\" retention_in_days = 14 }",
        "security_groups = [aws_security_group.web.id] to_port = 443",
        "subnets = [aws_subnet.",
        "assume_role_policy = jsonencode({",
    ] {
        assert!(words.contains(wanted), "{wanted} is missing from\n{text}");
    }
    for unwanted in
        ["hunter2", "= null", "encryption_configuration", "tags_all", "name_prefix", " region ", "availability_zone_id"]
    {
        assert!(!text.contains(unwanted), "{unwanted} is in\n{text}");
    }
    // Ignoring is the last resort, and no way to make a plan quiet.
    let ignoring = text.split("\nresource \"").filter(|block| block.contains("ignore_changes"));
    let ignoring: Vec<_> = ignoring.filter_map(|block| block.split('"').next()).collect();
    assert_eq!(
        ignoring,
        [
            "aws_kms_key",
            "aws_lambda_function",
            "aws_lb",
            "aws_nat_gateway",
            "aws_secretsmanager_secret",
            "aws_ssm_parameter"
        ],
        "{text}"
    );
}

const QUERY: &str = r#"
variable "most" { default = 1 }

provider "aws" {
  alias  = "eu"
  region = "eu-west-1"
}

list "aws_cloudwatch_log_group" "all" {
  provider         = aws
  include_resource = true
}

locals {
  names = toset(list.aws_cloudwatch_log_group.all.data[*].identity.name)
}

list "aws_cloudwatch_log_group" "again" {
  provider = aws
  for_each = local.names
  limit    = var.most
}

list "aws_ssm_parameter" "abroad" {
  provider         = aws.eu
  include_resource = true
}
"#;

#[test]
fn a_query_lists_and_generates_and_passes_over_what_the_state_has() {
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with("provider \"aws\" {}"));
    boto(
        &w,
        "for name in 'audit', 'web': boto3.client('logs').create_log_group(logGroupName=name)\n\
         boto3.client('ssm', 'eu-west-1').put_parameter(Name='token', Type='SecureString', Value='hunter2')",
    );
    w.write("all.tfquery.hcl", QUERY).init_from_mirror("");

    let messages = w.ok("query -json -generate-config-out=found.tf").never_says("hunter2").messages();
    let found = messages.iter().filter_map(|message| message.get("list_resource_found"));
    let summary = |it: &Json| {
        json!([it["address"], it["identity"]["name"], it["resource_object"].is_object(), it["config"].is_string()])
    };
    let expected = json!([
        ["list.aws_cloudwatch_log_group.all", "audit", true, true],
        ["list.aws_cloudwatch_log_group.all", "web", true, true],
        ["list.aws_ssm_parameter.abroad", "token", true, true],
        ["list.aws_cloudwatch_log_group.again[\"audit\"]", "audit", false, false],
        ["list.aws_cloudwatch_log_group.again[\"web\"]", "audit", false, false],
    ]);
    assert_eq!(Json::from_iter(found.map(summary)), expected);
    assert!(!w.exists("terraform.tfstate"));
    w.expect_nowhere("hunter2");

    // The blocks use a provider that so far only the query file configures.
    let provider = "provider \"aws\" {\n  alias  = \"eu\"\n  region = \"eu-west-1\"\n}\n";
    w.write("all.tfquery.hcl", QUERY.replace(provider, "")).write("eu.tf", provider);
    w.ok("query -no-color -generate-config-out=twice.tf").says("nothing to import");
    let plan = w.plan_json("");
    expect_only_imports(&plan, 3);
    let identity = json!({"account_id": "123456789012", "name": "audit", "region": "us-east-1"});
    assert_eq!(plan["resource_changes"][0]["change"]["importing"], json!({ "identity": identity }));
    w.ok("apply saved.plan");
    w.ok("query -no-color -generate-config-out=more.tf")
        .says("nothing to import")
        .says("name=web,region=us-east-1 web");
    assert!(!w.exists("more.tf"));

    let mut wrong = String::new();
    for (name, identity) in
        [("a", "{ region = \"us-east-1\" }"), ("b", "{ nme = \"web\" }"), ("c", "{ name = sensitive(\"web\") }")]
    {
        let kind = "aws_cloudwatch_log_group";
        wrong +=
            &format!("import {{\nto = {kind}.{name}\nidentity = {identity}\n}}\nresource \"{kind}\" \"{name}\" {{}}\n");
    }
    w.write("wrong.tf", wrong)
        .fails("plan -no-color")
        .says("needs \"name\"")
        .says("Did you mean \"name\"")
        .says("not sensitive");
}

const UNANSWERED: &str = r#"
ec2, balancers, kms = map(boto3.client, ("ec2", "elbv2", "kms"))
subnets = [subnet["SubnetId"] for subnet in ec2.describe_subnets()["Subnets"][:2]]
arn = balancers.create_load_balancer(Name="web", Subnets=subnets)["LoadBalancers"][0]["LoadBalancerArn"]
action = {"Type": "fixed-response", "FixedResponseConfig": {"ContentType": "text/plain", "StatusCode": "200"}}
for port in 80, 81:
    balancers.create_listener(LoadBalancerArn=arn, Protocol="HTTP", Port=port, DefaultActions=[action])
keys = [kms.create_key(Description=text, KeyUsage="ENCRYPT_DECRYPT")["KeyMetadata"]["KeyId"] for text in ("ours", "theirs", "twin", "twin", "")]
print(arn, keys[0], *subnets)
"#;

const IN_DOUBT: &str = r#"
resource "aws_lb_listener" "lost" {
  load_balancer_arn = aws_lb.web.arn
  port              = 80
  protocol          = "HTTP"
  default_action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "200"
    }
  }
}
resource "aws_kms_key" "lost" { description = "ours" }
resource "aws_kms_key" "twin" { description = "twin" }
"#;

#[test]
fn a_list_finds_the_object_of_a_doubt_and_only_a_sole_match_in_our_own_container_is_adopted() {
    let moto = Moto::start();
    let w = moto.serve(&Workspace::new());
    let printed = boto(&w, UNANSWERED);
    let [arn, key, a, b] = printed.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{printed}") };
    w.write(
        "main.tf",
        format!("resource \"aws_lb\" \"web\" {{\nsubnets = [{a:?}, {b:?}]\nlifecycle {{ ignore_changes = all }}\n}}"),
    );
    w.init_from_mirror("");
    w.ok(&format!("import aws_lb.web {arn}"));

    let mut state = w.ok("state pull").json();
    let doubt = json!({ "provider": state["resources"][0]["provider"], "sent_at": 0, "import_id": null });
    state["settle"] =
        json!({ "doubts": { "aws_lb_listener.lost": doubt, "aws_kms_key.lost": doubt, "aws_kms_key.twin": doubt } });
    w.write("terraform.tfstate", state.to_string()).write("doubted.tf", IN_DOUBT);
    w.fails("apply -no-color -auto-approve")
        .says("Adopted aws_lb_listener.lost")
        .never_says("Adopted aws_kms_key")
        .says(&format!("{key}: it matches the configuration"));

    let outcome = w.ok("doubts import -all -auto-approve -json").json();
    assert_eq!(outcome["imported"], json!([{ "address": "aws_kms_key.lost", "id": key }]));
    assert_eq!(outcome["remaining"], json!(["aws_kms_key.twin"]));
}
