//! The rule packs against the real providers: their schemas, and moto.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use serde_json::Value as Json;

use crate::moto::Moto;
use crate::postgres::Postgres;
use crate::workspace::Workspace;

fn pack_files(dir: &Path) -> Vec<hcl::Body> {
    let files = walkdir::WalkDir::new(dir).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| hcl::parse(&std::fs::read_to_string(file.path()).unwrap()).unwrap()).collect()
}

fn has(block: &Json, name: &str) -> bool {
    !block["attributes"][name].is_null() || !block["block_types"][name].is_null()
}

/// The names that follow `root.` anywhere in a block.
fn names_after(root: &str, block: &hcl::Block) -> BTreeSet<String> {
    let pattern = Regex::new(&format!(r"\b{root}\.(\w+)")).unwrap();
    pattern.captures_iter(&hcl::format::to_string(block).unwrap()).map(|found| found[1].to_owned()).collect()
}

fn argument<'a>(block: &'a hcl::Block, name: &str) -> Option<&'a hcl::Expression> {
    block.body.attributes().find(|it| it.key() == name).map(hcl::Attribute::expr)
}

#[test]
fn the_packs_name_only_what_the_providers_have() {
    let workspace = Workspace::with("provider \"aws\" {}\nprovider \"postgresql\" {}");
    workspace.init_from_mirror("");
    let schemas = workspace.tofu().ok("providers schema -json").json();
    let packs = pack_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules/packs"));
    let (mut checked, mut wrong) = (0, Vec::new());
    for entry in packs.iter().flat_map(hcl::Body::blocks).filter(|block| block.identifier() == "type") {
        let (attributes, named_by) = (names_after("self", entry), argument(entry, "named_by"));
        let named_by = named_by.map(ToString::to_string).unwrap_or_default();
        for type_name in entry.labels.iter().map(hcl::BlockLabel::as_str).filter(|name| !name.starts_with("sim_")) {
            let provider = type_name.split('_').next().unwrap();
            let provider = &schemas["provider_schemas"][format!("registry.opentofu.org/hashicorp/{provider}")];
            let mut require = |block: &Json, name: &str| {
                wrong.extend((!has(block, name)).then(|| format!("{type_name}: {name}")));
            };
            let own = &provider["resource_schemas"][type_name]["block"];
            assert!(!own.is_null(), "there is no {type_name}");
            let naming = named_by.split('"').skip(1).step_by(2);
            attributes.iter().map(String::as_str).chain(naming).for_each(|name| require(own, name));
            for lookup in entry.body.blocks().filter(|block| block.identifier() == "lookup") {
                let source = &provider["data_source_schemas"][lookup.labels[0].as_str()]["block"];
                names_after("result", lookup).iter().for_each(|name| require(source, name));
                let Some(hcl::Expression::Object(arguments)) = argument(lookup, "arguments") else { continue };
                arguments.keys().for_each(|name| require(source, &name.to_string()));
            }
            checked += 1;
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert!(checked > 200, "only {checked} types were found");
}

fn on_moto(moto: &Moto, main_tf: &str) -> Workspace {
    let workspace = moto.serve(&Workspace::with(main_tf));
    workspace.init_from_mirror("");
    workspace
}

#[test]
fn names_collide_across_configurations_of_one_account_and_region() {
    let moto = Moto::start();
    let workspace = on_moto(
        &moto,
        r#"
        provider "aws" { alias = "same" }
        provider "aws" {
          alias  = "far"
          region = "eu-west-1"
        }
        resource "aws_sns_topic" "one" { name = "alerts" }
        resource "aws_sns_topic" "again" {
          provider = aws.same
          name     = "alerts"
        }
        resource "aws_sns_topic" "elsewhere" {
          provider = aws.far
          name     = "alerts"
        }
        resource "aws_iam_user" "one" { name = "Deploy" }
        resource "aws_iam_user" "again" {
          provider = aws.far
          name     = "deploy"
        }"#,
    );
    let refusal = workspace.fails("plan -no-color").says("aws_sns_topic.again aws_sns_topic.one");
    assert!(!refusal.stderr.contains("elsewhere"), "{refusal:?}");
    refusal.says("aws_iam_user.again aws_iam_user.one");
}

const CONTAINERS: &str = r#"
resource "aws_iam_group" "staff" { name = "staff" }
resource "aws_iam_group_policy" "read" {
  name   = "read"
  group  = "staff"
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:*", Resource = "*" }] })
}
resource "aws_ecr_repository" "app" { name = "app" }
resource "aws_ecr_lifecycle_policy" "app" {
  repository = aws_ecr_repository.app.name
  policy = jsonencode({ rules = [{
    rulePriority = 1
    selection    = { tagStatus = "any", countType = "imageCountMoreThan", countNumber = 9 }
    action       = { type = "expire" }
  }] })
}
resource "aws_route53_zone" "main" { name = "shop.test" }
resource "aws_route53_record" "www" {
  zone_id = aws_route53_zone.main.zone_id
  name    = "www"
  type    = "A"
  ttl     = 60
  records = ["192.0.2.1"]
}
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
}
"#;

#[test]
fn containers_replace_our_contents_and_refuse_those_of_others() {
    let moto = Moto::start();
    let workspace = on_moto(&moto, CONTAINERS);
    workspace.apply("");
    workspace.ok("state show aws_iam_group.staff").says("aws:iam:123456789012:group/staff");
    workspace
        .apply("-replace=aws_iam_group.staff -replace=aws_ecr_repository.app")
        .says("4 added, 0 changed, 4 destroyed");
    workspace.expect_no_changes("");
    workspace.ok("plan -no-color -destroy").never_says("foreign");

    workspace.ok("state rm aws_route53_record.www aws_security_group.web");
    let refusal = workspace.fails("plan -no-color -destroy").says("aws_route53_zone.main").says("www.shop.test/A");
    let errors = refusal.says("deletes aws_vpc.main").stderr;
    assert!(errors.contains("sg-") && !errors.contains("subnet-") && !errors.contains("/SOA"), "{errors}");
}

#[test]
fn a_postgresql_database_takes_its_schemas_along() {
    let server = Postgres::start();
    let provider = |alias: &str, host: &str| {
        let (port, password) = (server.port, Postgres::PASSWORD);
        format!(
            "provider \"postgresql\" {{\n {alias}\n host = {host:?}\n port = {port}\n username = \"postgres\"\n \
             password = {password:?}\n sslmode = \"disable\"\n}}\n"
        )
    };
    let workspace = Workspace::with(
        r#"
        resource "postgresql_role" "app" { name = "app" }
        resource "postgresql_database" "shop" { name = "shop" }
        resource "postgresql_schema" "orders" {
          name     = "orders"
          database = postgresql_database.shop.name
        }"#,
    );
    workspace.write("providers.tf", provider("", "127.0.0.1") + &provider("alias = \"other\"", "localhost"));
    workspace.init_from_mirror("");
    workspace.apply("");
    workspace.apply("-replace=postgresql_database.shop").says("2 added, 0 changed, 2 destroyed");
    workspace.expect_no_changes("");

    workspace.write(
        "again.tf",
        "resource \"postgresql_role\" \"again\" {\n provider = postgresql.other\n name = \"app\"\n}",
    );
    workspace.ok("plan");
    workspace.write("settle.hcl", r#"location "main" { provider = ["postgresql", "postgresql.other"] }"#);
    workspace.fails("plan -no-color").says("postgresql_role.again postgresql_role.app");

    workspace.ok("state rm postgresql_schema.orders");
    workspace.fails("plan -no-color -destroy").says("postgresql_database.shop").says("orders");
}
