//! The small commands that tools call, each beside the peer that has it.

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::workspace::{Workspace, peers};

fn terraform(settle: &Workspace) -> Workspace {
    settle.with_program(peers().join("env/bin/terraform"))
}

fn without_descriptions(json: &mut Json) {
    if let Some(object) = json.as_object_mut() {
        object.remove("description");
        object.values_mut().for_each(without_descriptions);
    }
    json.as_array_mut().into_iter().flatten().for_each(without_descriptions);
}

#[test]
fn the_functions_have_the_signatures_that_the_peers_give() {
    let settle = Workspace::new();
    let [ours, of_terraform, of_tofu] = [settle.clone(), terraform(&settle), settle.tofu()].map(|engine| {
        let mut document = engine.ok("metadata functions -json").json();
        without_descriptions(&mut document);
        assert_eq!(document["format_version"], "1.0");
        document["function_signatures"].as_object().unwrap().clone()
    });
    let either: serde_json::Map<_, _> = of_terraform.into_iter().chain(of_tofu).collect();
    assert_eq!(ours, either);
}

#[test]
fn modules_are_listed_as_terraform_lists_them() {
    let server = Server::start();
    server.publish_module("acme/net/sim", &["1.0.0", "1.1.0"]);
    let registry = format!("source = \"{}/acme/net/sim\"", server.host);
    let settle = Server::trusted_by(&Workspace::new());
    let check = || {
        terraform(&settle).ok("get");
        // Terraform's order differs from run to run.
        let [ours, theirs] = [&settle, &terraform(&settle)].map(|engine| {
            let mut listed = engine.ok("modules -json").json();
            if let Some(modules) = listed["modules"].as_array_mut() {
                modules.sort_by_key(|module| module["key"].to_string());
            }
            listed
        });
        assert_eq!(ours, theirs);
        assert_eq!(settle.ok("modules -no-color").text(), terraform(&settle).ok("modules -no-color").text());
    };
    settle.write("main.tf", "locals {}");
    check();
    settle.write("outer/main.tf", format!("module \"z\" {{\n{registry}\n}}"));
    settle.write(
        "main.tf",
        format!(
            "module \"y\" {{\n{registry}\nversion = \"~> 1.0, != 1.0.1\"\n}}\nmodule \"b\" {{ source = \"./outer\" }}\n\
             module \"c\" {{ source = {:?} }}",
            server.url("/acme/net/sim/1.0.0.zip")
        ),
    );
    check();
}

#[test]
fn identities_are_listed_as_terraform_lists_them() {
    let object = |key: Json, id: &str| {
        let identity = json!({ "name": id, "region": null, "zones": [1, 2] });
        json!({ "index_key": key, "schema_version": 0, "attributes": { "id": id }, "identity_schema_version": 1, "identity": identity })
    };
    let resource = |module: &str, name: &str, instances: Json| json!({ "module": module, "mode": "managed", "type": "a_b", "name": name, "provider": "provider[\"example.test/a/a\"]", "instances": instances });
    let resources = [
        resource("", "keyed", json!([object(json!("k"), "x"), object(json!("l"), "y")])),
        resource("", "plain", json!([{ "schema_version": 0, "attributes": { "id": "z" } }])),
        resource("module.m[0]", "counted", json!([object(json!(10), "x"), object(json!(2), "w")])),
    ];
    let state =
        json!({ "version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "a", "resources": resources });
    let settle = Workspace::new();
    settle.write("terraform.tfstate", state.to_string()).write("other.tfstate", state.to_string());
    for args in ["", "a_b.keyed", "a_b.plain", "'module.m[0]'", "module.m", "-id=x", "-state=other.tfstate"] {
        let args = format!("state identities -json {args}");
        assert_eq!(settle.ok(&args).json(), terraform(&settle).ok(&args).json(), "{args}");
    }
}

#[test]
fn the_configuration_is_shown_as_opentofu_shows_it() {
    let server = Server::start();
    server.publish_module("acme/net/sim", &["1.0.0"]);
    let settle = Server::trusted_by(&Workspace::with(&format!(
        r#"
        terraform {{
          required_providers {{
            random = {{ source = "hashicorp/random", version = ">= 3" }}
          }}
        }}
        variable "size" {{ type = number }}
        provider "random" {{ alias = "other" }}
        resource "random_id" "a" {{
          count       = 2
          provider    = random.other
          byte_length = var.size
        }}
        module "near" {{
          source = "./near/"
          text   = random_id.a[0].hex
        }}
        module "far" {{
          source  = "{}/acme/net/sim"
          version = "~>1, != 2"
        }}
        output "id" {{ value = module.near.id }}"#,
        server.host
    )));
    let near = "variable \"text\" {}\nresource \"null_resource\" \"a\" { triggers = { a = var.text } }\noutput \"id\" { value = null_resource.a.id }";
    settle.write("near/main.tf", near).init_from_mirror("");
    settle.tofu().init_from_mirror("");
    assert_eq!(settle.ok("show -config -json").json(), settle.tofu().ok("show -config -json").json());
}
