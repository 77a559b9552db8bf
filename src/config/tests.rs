//! Loading: the messages for the configurations in `cases.txt`, and the model for good ones.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::syntax::Expr;
use super::*;
use crate::address::ModulePath;
use crate::diagnostic::{Diagnostics, Result, Source};
use crate::value::Value;

/// Finds each remote module in a directory named after its source, and takes every expression for `./m`.
struct Vendored;

impl Host for Vendored {
    fn locate(&mut self, _: &ModulePath, call: &ModuleCall) -> Result<PathBuf> {
        Ok(PathBuf::from(&*call.source))
    }

    fn evaluate(&mut self, _: &[&Module], _: &Expr) -> Result<Value> {
        Ok(Value::string("./m"))
    }
}

fn files(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("\n-- ").enumerate().map(|(position, file)| {
        let (name, text) = file.split_once('\n').unwrap_or((file, ""));
        (if position == 0 { "main.tf" } else { name }, text)
    })
}

/// The first line of the text is a title.
fn try_load(text: &str) -> Result<(Config, Diagnostics)> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files(text) {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let lines = text.lines().map(|line| line.split(" #!").next().unwrap());
        std::fs::write(path, lines.collect::<Vec<_>>().join("\n")).unwrap();
    }
    load(Files::Disk(dir.path()), &mut Vendored)
}

fn loaded(text: &str) -> Config {
    try_load(text).unwrap().0
}

#[test]
fn each_fault_is_reported_on_its_line() {
    let mut failures = Vec::new();
    for case in include_str!("cases.txt").split("\n== ").skip(1) {
        let mut found = try_load(case).map_or_else(|errors| errors, |(_, warnings)| warnings);
        for (name, text) in files(case) {
            for (line, text) in (1..).zip(text.lines()) {
                let Some((_, words)) = text.split_once(" #! ").or(text.split_once(" #? ")) else { continue };
                let position = found.iter().position(|each| {
                    let is_here = each.span.as_ref().is_some_and(|span| span.to_string() == format!("{name}:{line}"));
                    is_here && each.detail.contains(words) && each.is_error() == text.contains(" #! ")
                });
                match position {
                    Some(position) => _ = found.remove(position),
                    None => failures.push(format!("missing: {text}")),
                }
            }
        }
        failures.extend(found.iter().map(|extra| format!("in {:?}: {extra:?}", case.lines().next())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn resources_get_the_nearest_provider_configuration() {
    let config = loaded(
        r#"
provider "aws" { region = "a" }
provider "aws" {
  alias = "many"
  for_each = {}
}
resource "aws_x" "keyed" { provider = aws.many["k"] }
module "plain" { source = "./m" }
module "passed" {
  source = "./m"
  providers = { amazon = aws.many["k"] }
}
module "legacy" { source = "./legacy" }
-- m/main.tf
terraform {
  required_providers { amazon = { source = "hashicorp/aws" } }
}
module "inner" { source = "../inner" }
-- inner/main.tf
resource "aws_x" "r" {}
resource "null_resource" "implied" {}
-- legacy/main.tf
provider "aws" { region = "b" }
module "inner" { source = "../inner" }
"#,
    );
    let aws = r#"provider["registry.opentofu.org/hashicorp/aws"]"#;
    for (block, provider, key) in [
        ("aws_x.keyed", format!("{aws}.many"), "resource"),
        ("module.plain.module.inner.aws_x.r", aws.into(), ""),
        ("module.passed.module.inner.aws_x.r", format!("{aws}.many"), "module.passed"),
        ("module.legacy.module.inner.aws_x.r", format!("module.legacy.{aws}"), ""),
        ("module.legacy.module.inner.null_resource.implied", aws.replace("aws", "null"), ""),
    ] {
        let binding = &config.resource(&block.parse().unwrap()).unwrap().provider;
        let keyed_by = match &binding.key {
            Some(ProviderKey::Call(path, _)) => path.to_string(),
            Some(ProviderKey::Resource(_)) => "resource".into(),
            None => String::new(),
        };
        assert_eq!((binding.config.to_string(), &*keyed_by), (provider, key), "{block}");
        assert!(config.modules[&binding.config.module].providers.contains_key(&binding.config), "{block}");
    }
    assert_eq!(config.provider_requirements().keys().map(|source| &*source.name).collect::<Vec<_>>(), ["aws", "null"]);
}

#[test]
fn overrides_replace_arguments_and_blocks_but_merge_lifecycle() {
    let config = loaded(
        r#"
terraform {
  required_version = "0.1"
  cloud {}
}
variable "v" {
  type = string
  default = "old"
}
resource "a_b" "c" {
  kept = 1
  changed = 1
  rule { n = 1 }
  other {}
  lifecycle { create_before_destroy = true }
}
-- a_override.tf
terraform {
  required_version = ">= 1"
  backend "local" {}
}
resource "a_b" "c" {
  changed = 2
  lifecycle { ignore_changes = all }
}
-- override.tf.json
{"variable": {"v": {"default": "new"}},
 "resource": {"a_b": {"c": {"changed": 3, "dynamic": {"rule": {"for_each": "${var.v}", "content": {"n": "${rule.key}"}}}}}}}
"#,
    );
    let (root, resource) = (config.root(), config.resource(&"a_b.c".parse().unwrap()).unwrap());
    let arguments: Vec<_> = resource.body.attributes.iter().map(|each| (&*each.name, each.value.span.text())).collect();
    assert_eq!(arguments, [("kept", "1"), ("changed", "3")]);
    assert_eq!(resource.body.blocks.iter().map(|block| &*block.kind).collect::<Vec<_>>(), ["other", "dynamic"]);
    assert_eq!(resource.body.references().iter().map(|each| each.span.text()).collect::<Vec<_>>(), ["var.v"]);
    assert!(resource.create_before_destroy && matches!(resource.ignore_changes, IgnoreChanges::All));
    assert_eq!(root.variables["v"].default.as_ref().unwrap().span.text(), "\"new\"");
    assert_eq!(root.variables["v"].ty, Some(crate::value::Type::String));
    assert_eq!(&*root.backend.as_ref().unwrap().kind, "local");
}

#[test]
fn saved_files_load_as_the_disk_did() {
    let config = loaded(
        "\nmodule \"a\" { source = \"./${local.x}\" }\nmodule \"b\" { source = \"vendor/b\" }\n\
         -- m/main.tf\nmodule \"c\" { source = \"../vendor/b\" }\n-- vendor/b/x.tofu\nlocals { l = 1 }",
    );
    let outline = |config: &Config| -> Vec<_> {
        let line = |module: &Module| format!("{} {} {}", module.path, module.dir.display(), module.locals.len());
        config.modules.values().map(line).collect()
    };
    assert_eq!(outline(&config), [" . 0", "module.a m 0", "module.a.module.c vendor/b 1", "module.b vendor/b 1"]);
    assert_eq!(outline(&load(Files::Saved(&config.files), &mut Vendored).unwrap().0), outline(&config));
}

#[test]
fn references_leave_out_bound_names() {
    let text = r#"
        a = [for k, v in var.a : "${k}%{ for x in v }${x.y}${local.b[k]}%{ endfor }"]
        b = provider::p::west::f(module.m["k"].out, data.t.n[0].id)
        dynamic "rule" {
          for_each = rule.outer
          content {
            dynamic "inner" {
              for_each = rule.value
              iterator = it
              content { c = [it.value, inner.resource] }
            }
          }
        }"#;
    let references = parse_body(&Source::new("a.tf", text)).unwrap().references();
    let texts: Vec<_> = references.iter().map(|each| each.span.text().split('(').next().unwrap()).collect();
    let module = r#"module.m["k"].out"#;
    assert_eq!(
        texts,
        ["var.a", "local.b[k]", "provider::p::west::f", module, "data.t.n[0].id", "rule.outer", "inner.resource"]
    );
    assert_eq!(references[2].subject, Subject::ProviderFunction { provider: "p".into(), alias: Some("west".into()) });
    assert!(matches!(&references[3].subject, Subject::Module { output: Some(output), .. } if &**output == "out"));
    assert_eq!(references[4].rest.0.len(), 2);
}

#[test]
fn a_large_module_loads() {
    let block =
        |n: usize| format!("locals {{ l{n} = local.l{} }}\nresource \"a_b\" \"r{n}\" {{ x = local.l{n} }}\n", n / 2);
    let files = BTreeMap::from([("main.tf".into(), (0..10_000).map(block).collect())]);
    assert_eq!(load(Files::Saved(&files), &mut Vendored).unwrap().0.root().resources.len(), 10_000);
}

#[test]
fn files_in_other_encodings_are_named() {
    let dir = tempfile::tempdir().unwrap();
    for bytes in [&b"\xff\xfea\0=\x001\0"[..], b"# K\xf6ln\n"] {
        std::fs::write(dir.path().join("main.tf"), bytes).unwrap();
        assert!(
            load_root(Files::Disk(dir.path()), Dialect::default()).unwrap_err()[0]
                .detail
                .contains("main.tf is not UTF-8")
        );
    }
}

#[test]
fn json_values_are_plain_and_bounded() {
    let parse = |text: &str| parse_values(&Source::new("a.tfvars.json", text));
    let values = parse("\u{feff}{\r\n\"a\": \"${b}\\u00e9\"\r\n}").unwrap();
    assert_eq!(values[0].value.as_text().map(|text| &**text), Some("${b}é"));
    for bad in
        ["", "[1]", "{\"a\": 01}", "{\"a\": 1, \"a\": 2}", "{'a': 1}", "{} {}", "{\"a\": \"\n\"}", &"[".repeat(100_000)]
    {
        assert!(parse(bad).is_err(), "{bad}");
    }
}
