//! `chaos` on the stock AWS and PostgreSQL providers, and `compare` with the real OpenTofu.

use crate::moto::Moto;
use crate::postgres::Postgres;
use crate::workspace::{Workspace, peers};

/// A type for each of the query, JSON and REST protocols.
const STACK: &str = r#"
provider "aws" {
  region = "us-east-1"
}
resource "aws_iam_instance_profile" "web" {
  name = "web-profile"
}
resource "aws_cloudwatch_log_group" "app" {
  name = "shop-app"
}
resource "aws_apigatewayv2_api" "shop" {
  name          = "shop"
  protocol_type = "HTTP"
}
"#;

#[test]
fn the_aws_provider_rides_out_throttling_and_loses_an_object_when_a_reply_is_lost() {
    let moto = Moto::start();
    let ours = moto.serve(&Workspace::with(STACK));
    ours.init_from_mirror("");
    let chaos = format!("chaos -json -reset={}/moto-api/reset", moto.url);
    let report = ours.ok(&format!("{chaos} -seeds=1 -faults=throttle,server-error -rate=0.1")).json();
    assert!(report["faults"].as_u64().unwrap() > 0, "{report}");

    ours.write("found.json", include_str!("../../examples/chaos-aws/findings/instance-profile-lost.json"));
    ours.write("change.tfvars", "");
    let finding = &ours.fails(&format!("{chaos} -replay=found.json")).json()["findings"][0];
    assert_eq!(
        (&finding["oracle"], &finding["resource"]),
        (&"no-lost-object".into(), &"aws_iam_instance_profile.web".into())
    );
}

#[test]
fn a_provider_that_may_call_out_is_not_configured() {
    let ours = Workspace::with("data \"http\" \"page\" {\n url = \"http://127.0.0.1:1\"\n}");
    ours.init_from_mirror("");
    ours.fails("chaos -seeds=1").says("cannot tell where provider http would send").says("-allow-remote");
}

#[test]
fn opentofu_meets_the_same_simulated_cloud_and_never_sees_the_users_state() {
    let quickstart = include_str!("../../examples/quickstart/main.tf").replace("lag_seconds = 0.8", "lag_seconds = 0");
    let ours = Workspace::with(&quickstart);
    let elsewhere = ours.path("users.tfstate");
    ours.write("backend.tf", format!("terraform {{\n backend \"local\" {{ path = {elsewhere:?} }}\n}}"));
    let tofu = peers().join("env/bin/tofu");
    let report = ours.ok(&format!("compare -json -seeds=1 -faults=none -with={tofu:?}")).json();
    for (strategy, converged) in [("strict", 0), ("tofu", 0), ("tofu-rerun", 1), ("hybrid", 1)] {
        assert_eq!(report["strategies"][strategy]["converged"], converged, "{strategy} in {report}");
        assert_eq!(report["strategies"][strategy]["leaks"], 0, "{strategy} in {report}");
    }
    assert!(!elsewhere.exists());
}

#[test]
fn postgresql_is_found_by_the_environment_and_left_as_it_was() {
    let server = Postgres::start();
    let requirement = "terraform {\n required_providers {\n postgresql = { source = \"cyrilgdn/postgresql\" }\n }\n}";
    let ours = Workspace::with(&format!("{requirement}\nresource \"postgresql_role\" \"app\" {{ name = \"app\" }}"));
    let ours = ours.env("PGHOST", "127.0.0.1").env("PGPORT", server.port.to_string()).env("PGSSLMODE", "disable");
    let ours = ours.env("PGUSER", "postgres").env("PGPASSWORD", Postgres::PASSWORD);
    ours.init_from_mirror("");
    let report = ours.ok("chaos -json -sweep -faults=refusal").json();
    assert!(report["faults"].as_u64().unwrap() >= 2, "{report}");

    let tofu = peers().join("env/bin/tofu");
    let report = ours.ok(&format!("compare -json -seeds=1 -faults=none -strategies=hybrid -with={tofu:?}")).json();
    assert_eq!(report["strategies"]["tofu"]["destroyed"], 1, "{report}");
    assert_eq!(server.query("select count(*) from pg_roles where rolname = 'app'"), "0");
}
