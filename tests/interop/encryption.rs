//! settle and OpenTofu take turns on one encrypted state, with each key provider that OpenTofu can be pointed at.

use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::backends::moto_with_bucket_and_table;
use crate::key_services::{self, GOOGLE_KEY};
use crate::moto::Moto;
use crate::vault_server;
use crate::workspace::{Run, Workspace, peers, signal};

/// Is in the state, and in no file that a test writes.
const SECRET: &str = "TOPSECRET";

const STACK: &str = r#"
variable "revision" { default = "0" }
resource "terraform_data" "vault" { input = "${upper("topsecret")} ${var.revision}" }
output "secret" { value = terraform_data.vault.output }
"#;

fn stack() -> Workspace {
    let w = Workspace::with(STACK);
    w.write("keys.sh", include_str!("../fixtures/keys.sh"));
    w
}

/// `blocks` has the method `main` of this type. A `;` stands for a new line.
fn configure(w: &Workspace, method: &str, blocks: &str) {
    let text = format!("terraform {{;encryption {{;{blocks};state {{ method = method.{method}.main }};}};}}");
    w.write("encryption.tf", text.replace(';', "\n"));
}

fn use_key(w: &Workspace, kind: &str, arguments: &str) {
    let method = format!(r#"method "aes_gcm" "main" {{ keys = key_provider.{kind}.main }}"#);
    configure(w, "aes_gcm", &format!(r#"key_provider "{kind}" "main" {{;{arguments};}};{method}"#));
}

/// Each engine reads what the one before has written.
#[track_caller]
fn take_turns(engines: &[&Workspace]) {
    for (turn, engine) in engines.iter().enumerate() {
        engine.apply(&format!("-var revision={turn}")).says(&format!("{SECRET} {turn}"));
    }
    engines[0].expect_nowhere(SECRET);
}

#[track_caller]
fn take_turns_with_tofu(w: &Workspace) {
    take_turns(&[w, &w.tofu(), w]);
}

#[track_caller]
fn expect_refusal(w: &Workspace, words: &str) {
    let before = w.read("terraform.tfstate");
    w.env("TF_LOG", "trace").fails("apply -auto-approve -var revision=9").says(words).never_says("hunter2");
    assert_eq!(w.read("terraform.tfstate"), before);
}

#[test]
fn pbkdf2_with_a_chain_an_alias_and_additional_data() {
    let w = stack();
    let blocks = r#"
        key_provider "external" "first" { command = ["sh", "keys.sh", "hunter2"] }
        key_provider "pbkdf2" "NAME" {
          chain = key_provider.external.first; encrypted_metadata_alias = "shop"
          iterations = 200000; hash_function = "sha256"; key_length = 24; salt_length = 8
        }
        method "aes_gcm" "main" {; keys = key_provider.pbkdf2.NAME; aad = [1, 2, 255]; }"#;
    configure(&w, "aes_gcm", blocks);
    take_turns_with_tofu(&w);
    configure(&w, "aes_gcm", &blocks.replace("NAME", "renamed"));
    w.expect_no_changes("-var revision=2");
    configure(&w, "aes_gcm", &blocks.replace("255", "254"));
    expect_refusal(&w, "decryption failed");
}

#[test]
fn pbkdf2_with_its_defaults_and_the_passphrase_from_the_variable() {
    let w = stack();
    use_key(&w, "pbkdf2", "");
    // The alias has no effect, since the block already has this provider.
    let provider = json!({ "passphrase": "hunter2 and some more", "encrypted_metadata_alias": "other" });
    let w = w.env("TF_ENCRYPTION", json!({ "key_provider": { "pbkdf2": { "main": provider } } }).to_string());
    take_turns(&[&w.tofu(), &w]);
    assert_eq!(w.tofu().outputs()["secret"], format!("{SECRET} 1"));
}

#[test]
fn an_external_method_with_an_external_key() {
    const CIPHER: &str = r#"
import base64, itertools, json, sys
print(json.dumps({"magic": "OpenTofu-External-Encryption-Method", "version": 1}), flush=True)
asked = {name: base64.b64decode(text) for name, text in json.load(sys.stdin).items()}
mixed = bytes(a ^ b for a, b in zip(asked["payload"], itertools.cycle(asked["key"])))
print(json.dumps({"payload": base64.b64encode(mixed).decode()}))
"#;
    let w = stack();
    let blocks = r#"
        key_provider "external" "main" { command = ["sh", "keys.sh", "hunter2"] }
        method "external" "main" {
          keys = key_provider.external.main
          encrypt_command = ["python3", "cipher.py"]; decrypt_command = ["python3", "cipher.py"]
        }"#;
    configure(w.write("cipher.py", CIPHER), "external", blocks);
    take_turns_with_tofu(&w);
    expect_refusal(w.write("cipher.py", "print('hunter2')"), "must first print the line");
}

fn new_kms_key(moto: &Moto) -> String {
    let headers = [("x-amz-target", "TrentService.CreateKey"), ("content-type", "application/x-amz-json-1.1")];
    let created: Json = serde_json::from_str(&moto.request("kms", "POST", "/", &headers, "{}").body).unwrap();
    format!("kms_key_id = {}; key_spec = \"AES_256\"; max_retries = 1", created["KeyMetadata"]["KeyId"])
}

#[test]
fn aws_kms_and_a_run_on_s3_that_is_killed() {
    let moto = moto_with_bucket_and_table();
    let (w, key) = (moto.serve(&stack()), new_kms_key(&moto));
    use_key(&w, "aws_kms", &format!("{key}; assume_role = {{ role_arn = \"arn:aws:iam::123456789012:role/keys\" }}"));
    take_turns_with_tofu(&w);
    use_key(&w, "aws_kms", r#"kms_key_id = "alias/absent"; key_spec = "AES_256""#);
    expect_refusal(&w, "GenerateDataKey in AWS KMS failed: NotFoundException");
    use_key(&w, "aws_kms", &key);
    moto.set_down(true);
    expect_refusal(&w, "GenerateDataKey in AWS KMS failed: 503");
    moto.set_down(false);

    let checkout = |command: &str| {
        let backend = r#"bucket = "states"; key = "shop"; use_path_style = true; dynamodb_table = "locks""#;
        let last =
            format!("depends_on = [terraform_data.vault]\nprovisioner \"local-exec\" {{ command = {command:?} }}");
        let w = moto.serve(&stack());
        w.write("backend.tf", format!("terraform {{;backend \"s3\" {{;{backend};}};}}").replace(';', "\n"));
        w.write("last.tf", format!("resource \"terraform_data\" \"last\" {{\n{last}\n}}"));
        use_key(&w, "aws_kms", &format!("{key}; encryption_context = {{ stack = \"shop\" }}"));
        w.ok("init");
        w
    };
    let dying = checkout("touch waiting; until [ -e go ]; do sleep 0.05; done");
    let apply = dying.start("apply -auto-approve");
    dying.wait_for("waiting");
    signal(&apply, Signal::SIGKILL);
    dying.write("go", "").expect_nowhere(SECRET);
    Run::finish(apply);
    let listing = moto.s3("GET", "/states?list-type=2").body;
    let objects: Vec<_> = listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect();
    assert!(objects.len() > 2, "there are no segments among {objects:?}");
    for name in objects {
        let content = moto.s3("GET", &format!("/states/{name}")).body;
        assert!(content.contains("encrypted_data") && !content.contains("vault"), "{name}: {content}");
    }

    let fresh = checkout("true");
    let refusal = fresh.fails("plan").text();
    let id = refusal.split("force-unlock ").nth(1).unwrap().split([' ', '"']).next().unwrap();
    fresh.ok(&format!("force-unlock -force {id}")).says("has left a journal");
    fresh.ok("plan").says("Recovered the work of an interrupted run");
    fresh.ok("state show terraform_data.vault").says(SECRET);
}

#[test]
fn openbao_on_the_transit_engine_of_vault() {
    let w = vault_server::serve_with_tls(&stack());
    let vault = w.with_program(peers().join("servers/bin/vault"));
    vault.ok("secrets enable -path=keys/states transit");
    vault.ok("write -f keys/states/keys/shop");
    let key = r#"key_name = "shop"; transit_engine_path = "/keys/states"; key_length = 16"#;
    use_key(&w, "openbao", key);
    take_turns_with_tofu(&w);
    vault.ok("write -f keys/states/keys/shop/rotate");
    assert_eq!(vault_server::read("keys/states/keys/shop")["latest_version"], 2);
    take_turns(&[&w]);
    expect_refusal(&w.env("BAO_TOKEN", "hunter2-expired"), "permission denied");
    use_key(&w, "openbao", &key.replace("shop", "absent"));
    expect_refusal(&w, "key not found");
}

/// OpenTofu takes no turn: it speaks gRPC to this service.
#[test]
fn gcp_kms_on_a_mock() {
    let service = key_services::cloud_kms();
    let w = service.serve(&stack()).env("GOOGLE_CLOUD_UNIVERSE_DOMAIN", "cloud.test");
    let key = format!(
        r#"kms_encryption_key = "{GOOGLE_KEY}"; key_length = 32; access_token = "hunter2"
        additional_authenticated_data = "c2hvcA==""#
    );
    use_key(&w, "gcp_kms", &key);
    take_turns(&[&w, &w]);
    for (right, wrong, words) in [
        ("c2hvcA==", "c2hvcQ==", "the ciphertext is invalid"),
        ("hunter2", "hunter2-expired", "invalid authentication credentials"),
        ("cryptoKeys/main", "cryptoKeys/main/cryptoKeyVersions/1", "must be projects/P"),
    ] {
        use_key(&w, "gcp_kms", &key.replace(right, wrong));
        expect_refusal(&w, words);
    }
}

#[test]
fn azure_vault_on_a_mock_with_a_key_that_changes_its_type() {
    let service = key_services::key_vault();
    // OpenTofu 1.11 takes these two from the environment only.
    let w = service.serve(&stack()).env("ARM_METADATA_HOST", "manager.cloud.test").env("ARM_TENANT_ID", "adfs");
    let key = r#"vault_uri = "https://shop.cloud.test/"; vault_key_name = "main"; key_length = 32
        client_id = "app"; client_secret = "hunter2""#;
    for kind in ["", "symmetric = true; symmetric_key_size = 192"] {
        use_key(&w, "azure_vault", &format!("{key}; {kind}"));
        take_turns_with_tofu(&w);
    }
    for (right, wrong, words) in [
        ("\"main\"", "\"absent\"", "KeyNotFound"),
        ("\"main\"", "\"greedy\"", "a token for another domain"),
        ("hunter2", "hunter2-expired", "invalid_client"),
    ] {
        use_key(&w, "azure_vault", &key.replace(right, wrong));
        expect_refusal(&w, words);
    }
}
