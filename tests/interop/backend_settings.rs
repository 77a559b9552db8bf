//! The settings that are particular to one backend, against its server.

use serde_json::json;

use crate::backends::moto_with_bucket_and_table;
use crate::postgres::Postgres;
use crate::state_server::StateServer;
use crate::workspace::{Run, Workspace};

/// Sets the backend up and stores a state in it. Gives the first run that fails, or the last.
fn push(workspace: &Workspace, kind: &str, settings: &str) -> Run {
    let block = format!("terraform {{\nbackend {kind:?} {{\n{}\n}}\n}}\n", settings.replace(';', "\n"));
    // Pushing the state that is stored already would write nothing.
    let outputs = json!({ "unique": { "value": uuid::Uuid::new_v4().to_string(), "type": "string" } });
    let state = json!({ "version": 4, "serial": 1, "lineage": "l", "outputs": outputs }).to_string();
    let init = workspace.write("main.tf", block).write("pushed", state).run("init -no-color -reconfigure");
    if init.code == Some(0) { workspace.run("state push -force pushed") } else { init }
}

#[test]
fn s3_writes_with_encryption_an_acl_and_tags_and_checks_the_digest() {
    let moto = moto_with_bucket_and_table();
    let workspace = moto.serve(&Workspace::new());
    let settings = r#"bucket = "states"; key = "k"; dynamodb_table = "locks"; use_lockfile = true; encrypt = true
        acl = "public-read"; state_tags = { team = "a b" }"#;
    push(&workspace, "s3", settings).exits(0);
    assert_eq!(moto.s3("GET", "/states/k").headers["x-amz-server-side-encryption"], "AES256");
    assert!(moto.s3("GET", "/states/k?acl").body.contains("AllUsers"));
    assert!(moto.s3("GET", "/states/k?tagging").body.contains("<Value>a b</Value>"));
    push(&workspace, "s3", &format!(r#"{settings}; kms_key_id = "alias/state""#)).exits(0);
    assert_eq!(moto.s3("GET", "/states/k").headers["x-amz-server-side-encryption-aws-kms-key-id"], "alias/state");

    let items = moto.dynamodb("Scan", &json!({ "TableName": "locks" }));
    assert_eq!((&items["Count"], &items["Items"][0]["LockID"]["S"]), (&json!(1), &json!("states/k-md5")));
    moto.s3("DELETE", "/states/k");
    workspace.fails("state list").says("does not match its digest");

    push(&workspace, "s3", r#"bucket = "absent"; key = "k""#).exits(1).says("NoSuchBucket");
    push(&workspace, "s3", r#"bucket = "states"; key = "j"; use_lockfile = true; dynamodb_table = "absent""#)
        .exits(1)
        .says("DynamoDB table absent: ResourceNotFoundException");
    assert_eq!(moto.request("s3", "GET", "/states/j.tflock", &[], "").status, 404);
}

/// Moto gives a role's session the account of the role, which `allowed_account_ids` then shows.
#[test]
fn s3_credentials_come_from_profiles_and_assumed_roles() {
    let moto = moto_with_bucket_and_table();
    let workspace = moto.serve(&Workspace::new());
    let role = |account: &str| format!("arn:aws:iam::{}:role/deploy", account.repeat(12));
    workspace
        .write("keys", "[base]\naws_access_key_id = test\naws_secret_access_key = hunter2\n")
        .write("token", "jwt\n");
    workspace.write("config", format!("[profile ops]\nsource_profile = base\nrole_arn = {}\n", role("1")));
    let files = r#"shared_credentials_files = ["keys"]; shared_config_files = ["config", "absent"]"#;
    for (settings, expected) in [
        (format!(r#"profile = "base"; {files}"#), "account 123456789012"),
        (format!(r#"profile = "ops"; {files}"#), "account 111111111111"),
        (format!(r#"profile = "typo"; {files}"#), "typo"),
        (
            format!(r#"assume_role = {{ role_arn = "{}", duration = "1h30m", tags = {{ a = "b" }} }}"#, role("2")),
            "account 222222222222",
        ),
        (format!(r#"role_arn = "{}"; assume_role_duration_seconds = 900"#, role("3")), "account 333333333333"),
        (
            format!(
                r#"assume_role_with_web_identity = {{ role_arn = "{}", web_identity_token_file = "token" }}"#,
                role("4")
            ),
            "account 444444444444",
        ),
        (r#"access_key = "hunter2""#.into(), "must be given together"),
    ] {
        let settings = format!(r#"bucket = "states"; key = "k"; allowed_account_ids = ["0"]; {settings}"#);
        push(&workspace, "s3", &settings).exits(1).says(expected).never_says("hunter2");
    }
    let by_endpoint = format!(
        r#"bucket = "states"; key = "k"; allowed_account_ids = ["123456789012"]; endpoints = {{ s3 = "{0}", sts = "{0}" }}"#,
        moto.url
    );
    push(&Workspace::new(), "s3", &by_endpoint).exits(0);
    push(&Workspace::new().env("AWS_ENDPOINT_URL_S3", &moto.url), "s3", r#"bucket = "states"; key = "k""#).exits(0);
}

#[test]
fn pg_follows_sslmode_and_the_environment() {
    let server = Postgres::start();
    let workspace = Workspace::new()
        .env("PGPORT", server.port.to_string())
        .env("PGUSER", "postgres")
        .env("PGPASSWORD", Postgres::PASSWORD);
    let other = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    workspace.write("other.crt", other.cert.pem()).write("server.crt", std::fs::read(server.certificate()).unwrap());
    for (conn_str, refusal) in [
        ("host=127.0.0.1", None),
        ("host=127.0.0.1 sslmode=verify-ca sslrootcert=server.crt", None),
        ("host=localhost sslmode=verify-full sslrootcert=server.crt", None),
        ("host=127.0.0.1 sslmode=verify-full sslrootcert=server.crt", Some("not valid for name")),
        ("host=localhost sslmode=verify-ca sslrootcert=other.crt", Some("invalid peer certificate")),
        ("host=localhost sslmode=verify-full", Some("invalid peer certificate")),
        ("postgres://postgres:hunter2x@127.0.0.1", Some("password authentication failed")),
    ] {
        let run = push(&workspace, "pg", &format!("conn_str = {conn_str:?}")).never_says("hunter2");
        run.exits(refusal.is_some().into()).says(refusal.unwrap_or_default());
    }
    assert_eq!(server.query("SELECT name, data::json->>'lineage' FROM terraform_remote_state.states"), "default|l");
}

#[test]
fn http_reads_the_environment_and_does_not_take_a_redirect_for_a_write() {
    let server = StateServer::start();
    let at = |path, password| {
        let address = format!("{}/{path}", server.url);
        let workspace = Workspace::new()
            .env("TF_HTTP_ADDRESS", address)
            .env("TF_HTTP_USERNAME", "ci")
            .env("TF_HTTP_PASSWORD", password);
        push(&workspace, "http", r#"headers = { X-Team = "shop" }"#).never_says("hunter2")
    };
    at("state", "hunter2").exits(0);
    at("state?token=hunter2", "wrong").exits(1).says("401 Unauthorized");
    at("moved", "hunter2").exits(1).says("302 Found");
}
