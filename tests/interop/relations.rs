//! The rule packs against the real providers: their schemas, and moto.

use std::collections::BTreeSet;
use std::path::Path;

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

/// The names that follow `root.` anywhere in a text.
fn names_after(root: &str, text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter));
    let names = words.filter_map(|word| word.strip_prefix(root)?.strip_prefix('.')?.split('.').next());
    names.map(String::from).collect()
}

fn argument<'a>(block: &'a hcl::Block, name: &str) -> Option<&'a hcl::Expression> {
    block.body.attributes().find(|it| it.key() == name).map(hcl::Attribute::expr)
}

/// The attributes of `self` that a text uses through the locals of its file.
fn through_locals(pack: &hcl::Body, text: &str) -> BTreeSet<String> {
    let mut attributes = BTreeSet::new();
    for name in names_after("local", text) {
        let mut locals = pack.blocks().filter(|block| block.identifier() == "locals");
        let text = locals.find_map(|block| argument(block, &name)).unwrap().to_string();
        attributes.extend(names_after("self", &text).into_iter().chain(through_locals(pack, &text)));
    }
    attributes
}

/// What an entry names that this type, or the data source of one of its lookups, lacks.
fn lacking(entry: &hcl::Block, own: &Json, provider: &Json) -> Vec<String> {
    let text = |block: &hcl::Block| hcl::format::to_string(block).unwrap();
    let named_by = argument(entry, "named_by").map(ToString::to_string).unwrap_or_default();
    let naming = named_by.split('"').skip(1).step_by(2).map(|path| path.split('.').next().unwrap().to_owned());
    let mut names: Vec<String> = naming.chain(names_after("self", &text(entry))).collect();
    names.retain(|name| !has(own, name));
    for lookup in entry.body.blocks().filter(|block| block.identifier() == "lookup") {
        let source = &provider["data_source_schemas"][lookup.labels[0].as_str()]["block"];
        let mut asked = names_after("result", &text(lookup));
        if let Some(hcl::Expression::Object(arguments)) = argument(lookup, "arguments") {
            asked.extend(arguments.keys().map(ToString::to_string));
        }
        names.extend(asked.into_iter().filter(|name| !has(source, name)));
    }
    names
}

/// Checks the providers that the peers have, or those in `$SETTLE_SCHEMAS`, a file of `tofu providers schema -json`.
#[test]
fn the_packs_name_only_what_the_providers_have() {
    const MARKS: [&str; 4] = ["finish_in_place", "takes_over", "repeat_update", "grants_access"];
    let schemas: Json = if let Some(file) = std::env::var_os("SETTLE_SCHEMAS") {
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    } else {
        let providers = ["aws", "postgresql", "kubernetes", "helm", "vault"];
        let workspace = Workspace::with(&providers.map(|name| format!("provider {name:?} {{}}\n")).concat());
        workspace.init_from_mirror("");
        workspace.tofu().ok("providers schema -json").json()
    };
    let (mut checked, mut wrong) = (0, Vec::new());
    for pack in pack_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules/packs")) {
        // A local may serve types that differ, so one of them is enough to have each attribute.
        let (mut used, mut met) = (BTreeSet::new(), BTreeSet::new());
        for entry in pack.blocks().filter(|block| block.identifier() == "type") {
            let indirect = through_locals(&pack, &hcl::format::to_string(entry).unwrap());
            // A mark may speak of other versions of its provider.
            let is_mark =
                entry.body.blocks().count() == 0 && entry.body.attributes().all(|it| MARKS.contains(&it.key()));
            for type_name in entry.labels.iter().map(hcl::BlockLabel::as_str).filter(|_| !is_mark) {
                let provider = type_name.split('_').next().unwrap();
                let provider = &schemas["provider_schemas"][format!("registry.opentofu.org/hashicorp/{provider}")];
                if provider.is_null() {
                    continue;
                }
                let own = &provider["resource_schemas"][type_name]["block"];
                assert!(!own.is_null(), "there is no {type_name}");
                wrong.extend(lacking(entry, own, provider).iter().map(|name| format!("{type_name}: {name}")));
                met.extend(indirect.iter().filter(|name| has(own, name)).cloned());
                used.extend(indirect.clone());
                checked += 1;
            }
        }
        wrong.extend(used.difference(&met).map(|name| format!("a local: {name}")));
    }
    assert_eq!(wrong, [""; 0]);
    assert!(checked > 150, "only {checked} types were found");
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
fn a_group_in_use_is_replaced_around_its_interface_and_a_gateways_own_is_no_alarm() {
    let moto = Moto::start();
    let workspace = on_moto(
        &moto,
        r#"
        variable "name" { default = "edge" }
        resource "aws_vpc" "main" { cidr_block = "10.1.0.0/16" }
        resource "aws_subnet" "a" {
          vpc_id     = aws_vpc.main.id
          cidr_block = "10.1.1.0/24"
        }
        resource "aws_security_group" "web" {
          name   = var.name
          vpc_id = aws_vpc.main.id
        }
        resource "aws_network_interface" "web" {
          subnet_id       = aws_subnet.a.id
          security_groups = [aws_security_group.web.id]
        }
        resource "aws_nat_gateway" "out" {
          subnet_id         = aws_subnet.a.id
          connectivity_type = "private"
        }
        output "interface" { value = aws_network_interface.web.id }"#,
    );
    workspace.apply("");
    let outputs = workspace.outputs();
    workspace.fails("plan -no-color -replace=aws_security_group.web").says("Change \"name\" too");

    // Moto would delete a group that is in use, so the order is what shows.
    let said = workspace.apply("-var=name=front").says("1 added, 1 changed, 1 destroyed").stdout;
    let place = |words: &str| said.find(words).unwrap_or_else(|| panic!("{said}"));
    assert!(place("aws_network_interface.web: Modifications complete") < place(": Destroying"), "{said}");
    assert_eq!(workspace.outputs(), outputs);

    workspace.ok("plan -no-color -destroy").never_says("foreign");
    workspace.ok("state rm aws_network_interface.web");
    workspace.fails("plan -no-color -destroy").says("deletes aws_subnet.a").says("eni-");
}

#[test]
fn attachments_that_undo_each_other_are_reported() {
    const POLICY: &str = r#"
        resource "aws_iam_user" "all" {
          count = 2
          name  = "user${count.index}"
        }
        resource "aws_iam_policy" "list" {
          name   = "list"
          policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:*", Resource = "*" }] })
        }"#;
    let whole = |count: usize| {
        format!(
            "resource \"aws_iam_policy_attachment\" \"whole\" {{\n count = {count}\n name = \"a\"\n \
             users = [aws_iam_user.all[count.index].name]\n policy_arn = aws_iam_policy.list.arn\n}}\n"
        )
    };
    let moto = Moto::start();
    let workspace = on_moto(&moto, POLICY);
    workspace.write("whole.tf", whole(2));
    workspace.fails("apply -no-color -auto-approve").says("whole[1] own one object").says("list everything in one");

    let single = "resource \"aws_iam_user_policy_attachment\" \"single\" {\n user = \"user1\"\n \
                  policy_arn = aws_iam_policy.list.arn\n}";
    workspace.write("whole.tf", whole(1) + single);
    workspace.ok("plan -no-color").says("undo each other").says("aws_iam_user_policy_attachment.single");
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
