//! Either engine can use what the other has initialised.

use serde_json::json;

use crate::server::{OTHER_PLATFORM, PLATFORM, Server, zip};
use crate::workspace::{Workspace, peers};

const LOCK: &str = ".terraform.lock.hcl";
const MANIFEST: &str = ".terraform/modules/modules.json";

const STOCK: &str = r#"
terraform {
  required_providers {
    random = { source = "hashicorp/random", version = ">= 3, != 3.0.1, < 9" }
  }
}
resource "null_resource" "a" {}
"#;

pub fn start_afresh(workspace: &Workspace) {
    std::fs::remove_dir_all(workspace.path(".terraform")).unwrap();
    std::fs::remove_file(workspace.path(LOCK)).unwrap();
}

#[test]
fn three_engines_take_turns_in_one_directory() {
    let settle = Workspace::with(STOCK);
    let (tofu, terraform) = (settle.tofu(), settle.with_program(peers().join("env/bin/terraform")));
    settle.init_from_mirror("");
    let ours = settle.read(LOCK);
    tofu.ok("validate");
    start_afresh(&settle);
    tofu.init_from_mirror("");
    assert_eq!(settle.read(LOCK), ours);

    for peer in [&terraform, &tofu, &terraform] {
        peer.init_from_mirror("");
        let theirs = settle.read(LOCK);
        settle.ok("providers schema -json").says("null_resource");
        settle.init_from_mirror("").says("previously-installed");
        assert_eq!(settle.read(LOCK), theirs);
        peer.ok("validate");
    }
}

#[test]
fn a_registry_gives_both_engines_the_same_lock_file_and_mirror() {
    let server = Server::start();
    server.publish(&["1.0.0", "1.2.0"]);
    let settle = Server::trusted_by(&Workspace::with(&server.requiring("~> 1.0")));
    let written = |engine: &Workspace| {
        engine.ok("init");
        let installed = engine.read(LOCK);
        engine.ok(&format!("providers lock -platform={OTHER_PLATFORM} -platform={}", *PLATFORM));
        engine.ok("providers mirror mirror");
        let index = engine.read(&format!("mirror/{}/acme/tool/1.2.0.json", server.host));
        let written = [installed, engine.read(LOCK), index];
        std::fs::remove_dir_all(engine.path("mirror")).unwrap();
        start_afresh(engine);
        written
    };
    assert_eq!(written(&settle), written(&settle.tofu()));
}

#[test]
fn both_engines_write_the_same_manifest_of_modules() {
    let server = Server::start();
    server.json("/modules/acme/net/sim/versions", &json!({"modules": [{"versions": [{"version": "1.0.0"}]}]}));
    server.json("/modules/acme/net/sim/1.0.0/download", &json!({"location": server.url("/net.zip")}));
    server.file("/net.zip", &zip(&[("inner/main.tf", "module \"b\" { source = \"../b/\" }"), ("b/main.tf", "")]));
    let settle = Server::trusted_by(&Workspace::new());
    let git = settle.write("repo/inner/main.tf", "").with_program("git");
    for command in ["init", "add .", "-c user.name=test -c user.email=test@example.com commit -m first", "tag v1"] {
        git.ok(&format!("-C repo {command}"));
    }
    let sources = [
        format!("{}/acme/net/sim//inner", server.host),
        server.url("/net.zip//b"),
        format!("git::file://{}//inner?ref=v1", settle.path("repo").display()),
        settle.path("repo/inner").display().to_string(),
        "./repo/../repo/inner/".into(),
    ];
    let calls = sources.iter().enumerate().map(|(at, source)| format!("module \"m{at}\" {{ source = {source:?} }}\n"));
    settle.write("main.tf", calls.collect::<String>());

    settle.ok("init");
    let ours = settle.read(MANIFEST);
    settle.tofu().ok("validate");
    std::fs::remove_dir_all(settle.path(".terraform")).unwrap();
    settle.tofu().ok("init");
    assert_eq!(ours, settle.read(MANIFEST));
    settle.ok("init").never_says("Downloading");
}
