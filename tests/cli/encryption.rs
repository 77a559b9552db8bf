//! State and plan encryption, through every command that handles a state. Keys come from a script, which is quick.

use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::workspace::{Run, Workspace, signal};

/// Is in the state, and in no file that a test writes.
const SECRET: &str = "HUNTER2";

const STACK: &str = r#"
variable "key" { default = "first" }
variable "revision" { default = 1 }
variable "command" { default = "true" }
resource "terraform_data" "vault" { input = [upper("hunter2"), var.revision] }
resource "terraform_data" "last" {
  depends_on = [terraform_data.vault]
  provisioner "local-exec" { command = var.command }
}
output "secret" { value = terraform_data.vault.output[0] }
"#;

const METHODS: &str = r#"
key_provider "external" "main" { command = ["sh", "keys.sh", var.key] }
key_provider "external" "old" { command = ["sh", "keys.sh", "old"] }
method "aes_gcm" "main" { keys = key_provider.external.main }
method "aes_gcm" "old" { keys = key_provider.external.old }
"#;
const MAIN: &str = "state { method = method.aes_gcm.main }";
const WRONG: &str = "-var key=second";

fn plain() -> Workspace {
    let w = Workspace::with(STACK);
    w.write("keys.sh", include_str!("../fixtures/keys.sh"));
    w
}

fn configure(w: &Workspace, targets: &str) {
    w.write("encryption.tf", format!("terraform {{\nencryption {{\n{METHODS}\n{targets}\n}}\n}}\n"));
}

fn encrypted() -> Workspace {
    let w = plain();
    configure(&w, MAIN);
    w
}

fn migrate(w: &Workspace, method: &str, fallback: &str) {
    let state = format!("state {{\nmethod = method.{method}\nfallback {{ method = method.{fallback} }}\n}}");
    configure(w, &format!("method \"unencrypted\" \"plain\" {{}}\n{state}"));
}

/// The names under which an encrypted file keeps its keys.
#[track_caller]
fn keys_of(w: &Workspace, file: &str) -> Vec<String> {
    let envelope: Json = serde_json::from_str(&w.read(file)).unwrap();
    envelope["meta"].as_object().expect("it is encrypted").keys().cloned().collect()
}

/// Kills an apply once the first object is in the journal.
fn kill_apply(w: &Workspace) {
    let apply = w.start("apply -auto-approve -var 'command=touch waiting; until [ -e go ]; do sleep 0.05; done'");
    w.wait_for("waiting");
    signal(&apply, Signal::SIGKILL);
    w.write("go", "");
    Run::finish(apply);
}

#[test]
fn every_command_works_and_no_file_is_plain() {
    let w = encrypted();
    w.ok("plan -out=saved.plan");
    w.ok("apply saved.plan");
    for command in ["output", "show", "show terraform.tfstate", "state pull", "output -state=terraform.tfstate"] {
        w.ok(command).says(SECRET);
    }
    assert_eq!(w.plan_json("-var revision=2")["variables"]["revision"]["value"], "2");
    w.run_with_input("console", "terraform_data.vault.output").exits(0).says(SECRET);
    w.fails("plan -out=terraform.tfstate").says("It holds a state");
    let pulled = w.ok("state pull").stdout;
    for command in [
        "taint terraform_data.last",
        "untaint terraform_data.last",
        "state rm -backup=copy.tfstate terraform_data.last",
        "import terraform_data.last some-id",
        "state mv -state-out=other.tfstate terraform_data.vault terraform_data.moved",
        "state show -state=other.tfstate terraform_data.moved",
        "workspace new -state=copy.tfstate second",
    ] {
        w.ok(command);
    }
    w.expect_no_changes("");
    w.ok("workspace select default");
    w.run_with_input("state push -force -", &pulled).exits(0);

    w.write("backend.tf", "terraform {\nbackend \"local\" { path = \"moved.tfstate\" }\n}").ok("init -force-copy");
    assert_eq!(keys_of(&w, "moved.tfstate"), ["key_provider.external.main"]);
    w.expect_no_changes("");
    w.expect_nowhere(SECRET);
    w.ok("workspace delete -force second");
    w.destroy("");
}

#[test]
fn a_key_is_asked_for_once_to_write_and_once_to_read() {
    let w = encrypted();
    w.apply("");
    w.write("asked.log", "").ok("plan -out=saved.plan -var revision=2");
    assert_eq!(w.read("asked.log"), "{\"external_data\":null}\n{\"external_data\":{\"id\":7}}\n");
    w.write("asked.log", "").ok("apply saved.plan");
    assert_eq!(w.read("asked.log").lines().count(), 2);
    w.write("asked.log", "").ok("output");
    assert_eq!(w.read("asked.log").lines().count(), 1);
}

#[test]
fn a_wrong_missing_or_unreachable_key_and_a_changed_state_change_nothing() {
    let w = encrypted();
    w.apply("");
    w.ok("plan -out=saved.plan -var revision=2");
    let before = w.read("terraform.tfstate");
    let refuse_all = |flags: &str, words: &str| {
        for command in ["apply -auto-approve", "destroy -auto-approve", "output", "init"] {
            w.fails(&format!("{command} {flags}")).says(words);
        }
        w.fails(&format!("state rm {flags} terraform_data.vault")).says(words);
        w.fails(&format!("apply {flags} saved.plan")).says(words);
        assert_eq!(w.read("terraform.tfstate"), before);
    };
    refuse_all(WRONG, "the key from key_provider.external.main is the wrong one");
    w.write("down", "");
    refuse_all("", "the key service is down");
    std::fs::remove_file(w.path("down")).unwrap();
    encrypted().write("down", "").fails("init").says("the key service is down");
    w.write("encryption.tf", "");
    refuse_all("", "neither an encryption block nor TF_ENCRYPTION");

    configure(&w, MAIN);
    for (field, value, words) in [
        ("serial", json!(99), "the serial or the lineage differs"),
        ("encryption_version", json!("v1"), "encryption version \"v1\""),
        ("encrypted_data", json!("AAAA"), "or the data is damaged"),
        ("encrypted_data", json!("?"), "it is encrypted, and damaged"),
        ("meta", json!({ "key_provider.external.main": "AAAA" }), "what is stored for it is damaged"),
    ] {
        let mut changed: Json = serde_json::from_str(&before).unwrap();
        changed[field] = value;
        w.write("terraform.tfstate", changed.to_string()).fails("apply -auto-approve").says(words);
        assert_eq!(w.read("terraform.tfstate"), changed.to_string());
    }
}

#[test]
fn a_fallback_moves_the_state_and_its_backup_on_although_nothing_changes() {
    let w = plain();
    w.apply("");
    configure(&w, MAIN);
    w.fails("plan").says("it is unencrypted");
    for (method, fallback) in [("old", "unencrypted.plain"), ("main", "aes_gcm.old")] {
        migrate(&w, &format!("aes_gcm.{method}"), fallback);
        let before = w.read("terraform.tfstate");
        w.expect_no_changes("");
        assert_eq!(w.read("terraform.tfstate"), before);
        w.apply("").says("Unencrypted method configured");
        for file in ["terraform.tfstate", "terraform.tfstate.backup"] {
            assert_eq!(keys_of(&w, file), [format!("key_provider.external.{method}")]);
        }
        w.expect_nowhere(SECRET);
    }
    migrate(&w, "unencrypted.plain", "aes_gcm.main");
    w.apply("");
    assert_eq!(w.write("encryption.tf", "").outputs()["secret"], SECRET);
}

#[test]
fn a_plan_follows_its_own_block_or_else_the_state() {
    let w = plain();
    w.ok("plan -out=plain.plan");
    configure(&w, &format!("{MAIN}\nplan {{ method = method.aes_gcm.old }}"));
    w.fails("apply plain.plan").says("it is unencrypted");
    w.ok("plan -out=saved.plan");
    assert_eq!(keys_of(&w, "saved.plan"), ["key_provider.external.old"]);

    configure(&w, MAIN);
    w.ok("plan -out=saved.plan");
    assert_eq!(keys_of(&w, "saved.plan"), ["key_provider.external.main"]);
    w.write("broken.tf", "output \"x\" { value = file(\"absent\") }").fails("plan -out=saved.plan");
    assert!(!w.exists("saved.plan"));
    w.write("broken.tf", "").ok("apply plain.plan");
    assert_eq!(keys_of(&w, "terraform.tfstate"), ["key_provider.external.main"]);
}

#[test]
fn the_journal_of_a_killed_run_is_encrypted_and_recovered_only_with_its_key() {
    let w = encrypted();
    kill_apply(&w);
    w.expect_nowhere(SECRET);
    let journal = w.read("terraform.tfstate.journal");
    w.fails(&format!("apply -auto-approve {WRONG}")).says("Could not read the journal").says("the wrong one");
    w.write("encryption.tf", "").fails("apply -auto-approve").says("it is encrypted");
    assert_eq!(w.read("terraform.tfstate.journal"), journal);

    configure(&w, MAIN);
    let mut lines: Vec<_> = journal.split_inclusive('\n').collect();
    lines.remove(3);
    w.write("terraform.tfstate.journal", lines.concat()).fails("plan").says("its encrypted content is damaged");
    w.write("terraform.tfstate.journal", journal).ok("plan").says("Recovered the work of an interrupted run");
    w.ok("state show terraform_data.vault").says(SECRET);
    assert!(!w.exists("terraform.tfstate.journal"));
    w.expect_nowhere(SECRET);
}

#[test]
fn a_plain_journal_needs_the_fallback_that_a_plain_state_does() {
    let w = plain();
    kill_apply(&w);
    configure(&w, MAIN);
    w.fails("plan").says("it is unencrypted");
    migrate(&w, "aes_gcm.main", "unencrypted.plain");
    w.ok("plan").says("Recovered the work of an interrupted run");
    w.expect_nowhere(SECRET);
}

#[test]
fn a_stored_journal_still_opens() {
    let w = encrypted();
    w.write("terraform.tfstate.journal", include_bytes!("../fixtures/journal-v2-encrypted"));
    w.ok("state show terraform_data.vault").says(SECRET);
}

#[test]
fn a_state_that_cannot_be_saved_is_kept_encrypted_with_the_key_service_down() {
    let w = encrypted();
    w.fails("apply -auto-approve -var 'command=mkdir terraform.tfstate.new; touch down'").says("errored.tfstate");
    w.expect_nowhere(SECRET);
    let elsewhere = encrypted();
    elsewhere.write("errored.tfstate", w.read("errored.tfstate")).ok("state push errored.tfstate");
    elsewhere.expect_no_changes("");

    std::fs::remove_dir(w.path("terraform.tfstate.new")).unwrap();
    std::fs::remove_file(w.path("down")).unwrap();
    w.ok("plan").says("Removed errored.tfstate");
}

#[test]
fn the_variable_and_override_files_are_merged_into_the_block() {
    let w = plain();
    w.write("encryption.tf", "terraform {\nencryption {\nstate { enforced = true }\n}\n}");
    w.ok("validate");
    w.fails("apply -auto-approve").says("has no method");
    w.env("TF_ENCRYPTION", format!("{METHODS}{MAIN}")).apply("");
    let in_json = json!({
        "key_provider": { "external": { "main": { "command": ["sh", "keys.sh", "${var.key}"] } } },
        "method": { "aes_gcm": { "main": { "keys": "${key_provider.external.main}" } } },
        "state": { "method": "method.aes_gcm.main" },
    });
    w.env("TF_ENCRYPTION", format!(" {in_json}")).expect_no_changes("");
    let to_plain = "method \"unencrypted\" \"plain\" {}\nstate { method = method.unencrypted.plain }";
    w.env("TF_ENCRYPTION", to_plain).fails("plan").says("is enforced");

    configure(&w, MAIN);
    let first_key = r#"key_provider "external" "main" { command = ["sh", "keys.sh", "first"] }"#;
    w.env("TF_ENCRYPTION", first_key).expect_no_changes(WRONG);
    w.write("override.tf", format!("terraform {{\nencryption {{\n{first_key}\n}}\n}}")).expect_no_changes(WRONG);
}

#[test]
fn a_mistake_is_named_without_the_passphrase() {
    let w = Workspace::with(r#"variable "unset" {}"#);
    let uses = "method \"aes_gcm\" \"a\" { keys = key_provider.pbkdf2.a }\nstate { method = method.aes_gcm.a }";
    let good = "passphrase = \"hunter2-hunter2-hunter2\"";
    for (arguments, words) in [
        ("passphrase = \"hunter2\"".into(), "the passphrase is too short"),
        ("passphrase = hunter2-without-quotes".into(), "Invalid reference"),
        ("passphrase = tonumber(\"hunter2\")".into(), "cannot be evaluated"),
        ("passphrase = [\"hunter2\"]".into(), "must be of the type string"),
        ("passphrase = var.unset".into(), "Variable \"unset\" has no default"),
        ("pasphrase = \"hunter2\"".into(), "Did you mean \"passphrase\""),
        ("chain = \"hunter2\"".into(), "must be key_provider.TYPE.NAME"),
        ("chain = key_provider.pbkdf2.a".into(), "its chain is circular"),
        ("chain = key_provider.pbkdf2.b".into(), "key_provider.pbkdf2.b, which is not declared"),
        (format!("{good}\niterations = 1000"), "from 200000"),
        (format!("{good}\nhash_function = \"sha1\""), "sha256 or sha512"),
    ] {
        let block = format!("key_provider \"pbkdf2\" \"a\" {{\n{arguments}\n}}\n{uses}");
        w.write("encryption.tf", "").env("TF_ENCRYPTION", &block).fails("output").says(words).never_says("hunter2");
        w.write("encryption.tf", format!("terraform {{\nencryption {{\n{block}\n}}\n}}"));
        w.fails("output -json").says(words).says("encryption.tf:3").never_says("hunter2");
    }
    w.write("encryption.tf", "");
    for (text, words) in [
        ("hunter2", "Invalid TF_ENCRYPTION"),
        ("{\"state\": hunter2}", "Invalid TF_ENCRYPTION"),
        ("passphrase = \"hunter2\"", "Line 1: Unsupported argument"),
        ("state { method = method.aes_gcm.a }", "method.aes_gcm.a, which is not declared"),
        ("method \"rot13\" \"a\" {}\nstate { method = method.rot13.a }", "no such type of method"),
        (&format!("key_provider \"pbkdf2\" \"a\" {{}}\n{uses}").replace("pbkdf2", "hsm"), "no such type of key"),
    ] {
        w.env("TF_ENCRYPTION", text).fails("output").says(words).never_says("hunter2");
    }
}

#[test]
fn each_workspace_may_have_its_own_key() {
    let w = encrypted();
    w.write("encryption.tf", w.read("encryption.tf").replace("var.key", "terraform.workspace")).apply("");
    w.ok("workspace new -state=terraform.tfstate second");
    w.expect_no_changes("");
    w.fails("show terraform.tfstate").says("the wrong one");
}

#[test]
fn a_remote_state_is_read_with_the_method_for_its_name_or_the_default() {
    let source = encrypted();
    source.apply("");
    let reader = format!(
        r#"variable "key" {{ default = "first" }}
        data "terraform_remote_state" "net" {{
          backend = "local"
          config  = {{ path = {:?} }}
        }}
        output "seen" {{ value = data.terraform_remote_state.net.outputs.secret }}"#,
        source.path("terraform.tfstate")
    );
    let w = plain();
    w.write("main.tf", "variable \"key\" { default = \"first\" }\nmodule \"inner\" { source = \"./inner\" }");
    w.write("inner/main.tf", &reader).fails("plan").says("it is encrypted");
    let remote = |blocks: &str| configure(&w, &format!("remote_state_data_sources {{\n{blocks}\n}}"));
    let wrong_default = "default { method = method.aes_gcm.old }";
    remote(wrong_default);
    w.fails("plan").says("the wrong one");
    remote(&format!("{wrong_default}\nremote_state_data_source \"inner.net\" {{ method = method.aes_gcm.main }}"));
    w.ok("plan");
    remote("default { method = method.aes_gcm.main }");
    w.write("main.tf", reader).apply("").says(SECRET);
}

#[test]
fn the_library_encrypts_with_a_passphrase() {
    let w = encrypted();
    let derived = "\"pbkdf2\" \"main\" {\npassphrase = \"${var.key} of sixteen characters\"\niterations = 200000\n}";
    let block =
        w.read("encryption.tf").replace(r#""external" "main" { command = ["sh", "keys.sh", var.key] }"#, derived);
    w.write("encryption.tf", block.replace("external.main", "pbkdf2.main"));
    let directory = settle::Directory::open(w.path("")).unwrap();
    directory.apply(&directory.plan(|_| {}).unwrap(), |_| {}).unwrap();
    assert_eq!(keys_of(&w, "terraform.tfstate"), ["key_provider.pbkdf2.main"]);
    assert_eq!(w.outputs()["secret"], SECRET);
    w.expect_nowhere(SECRET);
}
