//! Parts of the language that need stock providers: each gives OpenTofu's plan and outputs, and a state that it accepts.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::moto::Moto;
use crate::workspace::Workspace;

#[track_caller]
fn agrees_with_opentofu(files: &[(&str, &str)]) {
    let [ours, theirs] = [Workspace::new(), Workspace::new().tofu()].map(|engine| {
        for (name, text) in files {
            engine.write(name, text);
        }
        engine.init_from_mirror("");
        let changes = engine.plan_json("")["resource_changes"].take();
        engine.ok("apply -no-color saved.plan");
        (changes, engine.outputs(), engine.instances(), engine)
    });
    assert_eq!((&ours.0, &ours.1, &ours.2), (&theirs.0, &theirs.1, &theirs.2));
    ours.3.tofu().expect_no_changes("");
    ours.3.expect_no_changes("");
    ours.3.destroy("");
    assert_eq!(ours.3.instances(), [""; 0]);
}

#[test]
fn provider_instances_aliases_and_functions() {
    let root = r#"
terraform {
  required_providers {
    time = { source = "hashicorp/time" }
  }
}
locals { zones = toset(["a", "b"]) }
provider "null" {
  alias    = "zone"
  for_each = setunion(local.zones, ["spare"])
}
provider "null" { alias = "other" }
resource "null_resource" "direct" {
  for_each = local.zones
  provider = null.zone[each.key]
}
module "m" {
  source    = "./m"
  for_each  = local.zones
  providers = { null = null.zone[each.key], null.second = null.other }
}
output "year" { value = provider::time::rfc3339_parse("2020-03-04T05:06:07Z").year }
"#;
    let module = r#"
terraform {
  required_providers {
    null = { source = "hashicorp/null", configuration_aliases = [null.second] }
  }
}
resource "null_resource" "first" {}
resource "null_resource" "second" { provider = null.second }
"#;
    agrees_with_opentofu(&[("main.tf", root), ("m/main.tf", module)]);
}

#[test]
fn imports_for_each_of_a_collection() {
    let root = r#"
locals { ids = { a = "AAAA", b = "BBBB" } }
import {
  for_each = local.ids
  to       = random_id.known[each.key]
  id       = each.value
}
resource "random_id" "known" {
  for_each    = local.ids
  byte_length = 3
}
output "hex" { value = random_id.known["b"].hex }
"#;
    agrees_with_opentofu(&[("main.tf", root)]);
}

#[test]
fn the_stock_data_sources_work() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("url = \"http://{}/\"", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            if client.read(&mut [0; 4096]).is_ok() {
                client.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi").ok();
            }
        }
    });
    let root = r#"
variable "url" {}
data "http" "h" { url = var.url }
data "local_file" "l" { filename = "terraform.tfvars" }
data "external" "e" {
  program = ["cat"]
  query   = { said = data.http.h.response_body }
}
data "archive_file" "a" {
  type                    = "zip"
  output_path             = "a.zip"
  source_content          = data.local_file.l.content
  source_content_filename = "a.txt"
}
resource "tls_private_key" "k" { algorithm = "ED25519" }
data "tls_public_key" "t" { private_key_pem = tls_private_key.k.private_key_pem }
output "all" { value = [data.external.e.result, data.archive_file.a.output_sha, data.tls_public_key.t.algorithm] }
"#;
    agrees_with_opentofu(&[("main.tf", root), ("terraform.tfvars", &url)]);
}

#[test]
fn an_ephemeral_value_reaches_a_write_only_argument_and_is_never_stored() {
    let root = r#"
ephemeral "tls_private_key" "k" { algorithm = "ED25519" }
resource "aws_ssm_parameter" "key" {
  name             = "key"
  type             = "SecureString"
  value_wo         = ephemeral.tls_private_key.k.private_key_pem
  value_wo_version = 1
}
"#;
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(root));
    w.init_from_mirror("");
    w.ok("plan -no-color -out=saved.plan").never_says("PRIVATE KEY");
    w.ok("apply -no-color saved.plan").says("ephemeral.tls_private_key.k: Clos").never_says("PRIVATE KEY");
    assert!(!(w.read("terraform.tfstate") + &w.read("saved.plan")).contains("PRIVATE KEY"));
    let headers = [("x-amz-target", "AmazonSSM.GetParameter"), ("content-type", "application/x-amz-json-1.1")];
    assert!(moto.request("ssm", "POST", "/", &headers, r#"{"Name":"key"}"#).body.contains("PRIVATE KEY"));
    w.expect_no_changes("");
}
