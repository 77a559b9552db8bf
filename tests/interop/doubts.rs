//! The built-in searches for the objects of doubtful creates, on the stock AWS provider against moto.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::moto::Moto;
use crate::workspace::Workspace;

/// A NAT gateway is left out: read back from moto, it differs from its own configuration in `subnet_id`.
const NETWORK: &str = r#"
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "main" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.0.0/24"
}

resource "aws_vpc" "lost" {
  cidr_block = "10.1.0.0/16"
  region     = "eu-west-1"
}
resource "aws_subnet" "lost" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_internet_gateway" "lost" { vpc_id = aws_vpc.main.id }
resource "aws_route_table" "lost" {
  vpc_id = aws_vpc.main.id
  tags   = { Name = "private" }
}
resource "aws_security_group" "lost" {
  vpc_id = aws_vpc.main.id
  name   = "web"
}
resource "aws_eip" "lost" { tags = { Name = "web" } }
resource "aws_ebs_volume" "lost" {
  availability_zone = "us-east-1a"
  size              = 1
  tags              = { Name = "data" }
}
resource "aws_instance" "lost" {
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.main.id
}
"#;

/// Turns each object called `lost` into a doubt, as if the answer to its create had never come. Gives their ids.
fn lose_answers(workspace: &Workspace) -> BTreeMap<String, String> {
    let mut state = workspace.ok("state pull").json();
    let (lost, kept): (Vec<Json>, Vec<Json>) =
        state["resources"].as_array().unwrap().iter().cloned().partition(|resource| resource["name"] == "lost");
    let address = |resource: &Json| format!("{}.lost", resource["type"].as_str().unwrap());
    let doubt = |it: &Json| (address(it), json!({ "provider": it["provider"], "sent_at": 0, "import_id": null }));
    state["resources"] = kept.into();
    state["settle"] = json!({ "doubts": Json::from_iter(lost.iter().map(doubt)) });
    workspace.write("terraform.tfstate", state.to_string());
    lost.iter().map(|it| (address(it), it["instances"][0]["attributes"]["id"].as_str().unwrap().into())).collect()
}

#[test]
fn each_search_finds_its_object_and_an_apply_adopts_only_those_in_its_own_vpc() {
    let moto = Moto::start();
    let w = moto.serve(&Workspace::with(NETWORK));
    w.init_from_mirror("");
    w.apply("");
    let ids = lose_answers(&w);

    let mut run = w.fails("apply -no-color -auto-approve -consolidate-warnings=false");
    for (address, id) in &ids {
        let is_adopted = ["aws_subnet.lost", "aws_internet_gateway.lost", "aws_route_table.lost"].contains(&&**address);
        run = run.says(&if is_adopted { format!("Adopted {address}") } else { id.clone() });
    }
    let outcome = w.ok("doubts import -all -auto-approve -json").json();
    assert_eq!(outcome["remaining"], json!([]), "{run:?}");
    w.expect_no_changes("");
    assert_eq!(lose_answers(&w), ids);
}
