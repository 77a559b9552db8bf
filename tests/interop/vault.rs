//! The stock Vault provider on a real Vault.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use crate::vault_server::{self, ROOT_TOKEN};
use crate::web_server::{WebServer, json_reply, self_signed};
use crate::workspace::{Run, Workspace, peers, read_until};

/// A store with a secret in it, and a policy, all called `var.name`.
const STORE: &str = r#"
variable "name" {}
variable "password" {
  default   = "first-password"
  ephemeral = true
}
variable "revision" { default = 1 }

resource "vault_mount" "store" {
  path    = var.name
  type    = "kv"
  options = { version = "2" }
}
resource "vault_kv_secret_v2" "database" {
  mount                = vault_mount.store.path
  name                 = "database"
  data_json_wo         = jsonencode({ password = var.password })
  data_json_wo_version = var.revision
}
resource "vault_policy" "reader" {
  name   = var.name
  policy = "path \"${var.name}/*\" { capabilities = [\"read\"] }"
}
"#;

#[test]
fn a_write_only_secret_reaches_vault_and_no_state_while_the_engines_take_turns() {
    let ours = vault_server::serve(&Workspace::with(STORE)).env("TF_VAR_name", "turns");
    let password = || vault_server::read("turns/data/database")["data"]["password"].clone();
    ours.init_from_mirror("");
    ours.apply("").says("3 added").never_says("first-password");
    assert_eq!(password(), "first-password");
    assert!(!ours.read("terraform.tfstate").contains("first-password"));

    ours.tofu().apply("-var=revision=2 -var=password=second-password").says("0 added, 1 changed, 0 destroyed");
    assert_eq!(password(), "second-password");
    ours.expect_no_changes("-var=revision=2");
    ours.destroy("-var=revision=2").says("3 destroyed");
    assert!(vault_server::read("sys/mounts")["turns/"].is_null());
}

#[test]
fn an_apply_that_is_approved_late_gets_a_new_token() {
    let provider = "provider \"vault\" {\n max_lease_ttl_seconds = 4\n max_retries = 1\n}";
    let policy = "resource \"vault_policy\" \"late\" {\n name = \"late\"\n policy = \"# Nothing.\"\n}";
    // Reading makes the provider take its token while planning.
    let read = "data \"vault_auth_backends\" \"all\" {}";
    let ours = vault_server::serve(&Workspace::with(&format!("{provider}\n{policy}\n{read}")));
    ours.init_from_mirror("");
    let mut apply = ours.start("apply -no-color");
    read_until(&mut apply, "Only 'yes' will be accepted");
    std::thread::sleep(Duration::from_secs(6));
    apply.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    Run::finish(apply).exits(0).says("1 added");
}

#[test]
fn chaos_finds_the_token_that_a_lost_reply_leaves_alive() {
    let token = "resource \"vault_token\" \"ci\" {\n policies = [\"reader\"]\n ttl = \"1h\"\n}";
    let ours = vault_server::serve(&Workspace::with(token));
    ours.init_from_mirror("");
    let found =
        ours.fails("chaos -json -sweep -layers=api -faults=lost-reply").never_says("hvs.").never_says(ROOT_TOKEN);
    let report = found.json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&finding["oracle"], &finding["resource"]), (&"no-duplicate".into(), &"vault_token.ci".into()));
    let accessor = finding["message"].as_str().unwrap().split(' ').nth(1).unwrap();
    let alive = vault_server::read("auth/token/accessors?list=true");
    assert!(alive["keys"].as_array().unwrap().contains(&accessor.into()), "{accessor} is not in {alive}");
}

#[test]
fn opentofu_is_compared_over_https_and_an_untrusted_server_is_an_error() {
    let policy = "resource \"vault_policy\" \"all\" {\n name = \"compared\"\n policy = \"# Nothing.\"\n}";
    let provider = "provider \"vault\" {\n max_retries = 1\n}";
    let ours = vault_server::serve_with_tls(&Workspace::with(&format!("{provider}\n{policy}")));
    ours.init_from_mirror("");
    let tofu = peers().join("env/bin/tofu");
    let report = ours.ok(&format!("compare -json -seeds=1 -faults=none -strategies=hybrid -with={tofu:?}")).json();
    for name in ["hybrid", "tofu"] {
        let standing = &report["strategies"][name];
        assert!(standing["destroyed"] == 1 && standing["calls"].as_f64().unwrap() > 0.0, "{name} in {report}");
    }

    ours.write("vault.pem", self_signed(&["127.0.0.1"]).cert.pem());
    ours.fails("chaos -seeds=1 -patience=0").says("Cannot reach https://127.0.0.1").says("certificate");
}

#[test]
fn a_life_that_ends_in_doubt_without_faults_is_an_error() {
    let gateway = WebServer::start(|request| match request.method().as_str() {
        "GET" => json_reply(200, &json!({ "data": {} })),
        _ => json_reply(504, &json!({ "errors": ["Gateway Timeout"] })),
    });
    let provider =
        "provider \"vault\" {\n skip_child_token = true\n skip_get_vault_version = true\n max_retries = 1\n}";
    let ours = Workspace::with(&format!("{provider}\nresource \"vault_token\" \"ci\" {{}}"));
    let ours = ours.env("VAULT_ADDR", format!("http://{}", gateway.host)).env("VAULT_TOKEN", ROOT_TOKEN);
    ours.init_from_mirror("");
    ours.fails("chaos -seeds=1 -patience=0").says("fails without faults").says("vault_token.ci");
}

#[test]
fn a_mount_brings_its_secrets_back_when_it_is_replaced_or_its_block_is_renamed() {
    let mount = |label: &str| format!("resource \"vault_mount\" \"{label}\" {{\n path = \"held\"\n type = \"kv\"\n}}");
    let secret =
        "resource \"vault_kv_secret\" \"db\" {\n path = \"held/db\"\n data_json = jsonencode({ user = \"shop\" })\n}";
    let ours = vault_server::serve(&Workspace::with(secret));
    ours.write("mount.tf", mount("old")).init_from_mirror("");
    ours.apply("");
    ours.apply("-replace=vault_mount.old").says("2 added, 0 changed, 2 destroyed");
    ours.write("mount.tf", mount("new")).apply("").says("2 added, 0 changed, 2 destroyed");
    assert_eq!(vault_server::read("held/db")["user"], "shop");
    ours.write("mount.tf", "").fails("plan -no-color").says("which would delete: vault_kv_secret.db");
}
