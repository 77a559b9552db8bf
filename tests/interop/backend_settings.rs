//! The settings that are particular to one backend, against its server.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertifiedKey, KeyPair, SigningKey};
use serde_json::json;
use x509_cert::der::asn1::BitString;
use x509_cert::der::{Decode, Encode};

use crate::backends::moto_with_bucket_and_table;
use crate::postgres::Postgres;
use crate::state_server::StateServer;
use crate::web_server::{CERTIFICATE, WebServer, header, json_reply, reply, self_signed};
use crate::workspace::{Run, Workspace, peers};

/// Sets the backend up and stores a state in it. Gives the first run that fails, or the last.
pub fn push(workspace: &Workspace, kind: &str, settings: &str) -> Run {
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

pub fn both_engines() -> [Workspace; 2] {
    [Workspace::new(), Workspace::new().tofu()]
}

#[test]
fn s3_keys_are_sent_as_they_are_written() {
    let moto = moto_with_bucket_and_table();
    moto.s3("PUT", "/states/env:/old//notes.txt");
    for key in ["./terraform.tfstate", "a//b/../c+d&e.tfstate"] {
        let settings = format!(r#"bucket = "states"; key = "{key}"; use_lockfile = true"#);
        let [ours, theirs] = both_engines().map(|engine| moto.serve(&engine));
        push(&theirs, "s3", &settings).exits(0);
        push(&ours, "s3", &settings).exits(0);
        assert_eq!(ours.outputs(), theirs.outputs());
        ours.ok("workspace new blue");
        ours.ok("state push -force pushed");
        assert_eq!(ours.ok("workspace list").text(), "default * blue");
        assert_eq!(ours.outputs(), theirs.env("TF_WORKSPACE", "blue").outputs());
    }
}

#[test]
fn an_aws_profile_without_keys_leaves_them_to_the_container() {
    let moto = moto_with_bucket_and_table();
    let container = WebServer::start(|_| {
        let keys = json!({ "AccessKeyId": "test", "SecretAccessKey": "test", "Token": "t", "Expiration": "2999-01-01T00:00:00Z" });
        json_reply(200, &keys)
    });
    for engine in both_engines() {
        let engine =
            moto.serve(&engine).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("http://{}/keys", container.host));
        let engine = engine.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "");
        engine.write("config", "[profile ops]\nregion = us-east-1\n");
        let settings = r#"bucket = "states"; key = "k"; shared_config_files = ["config"]"#;
        push(&engine, "s3", &format!(r#"{settings}; profile = "ops""#)).exits(0);
        push(&engine, "s3", &format!(r#"{settings}; profile = "typo""#)).exits(1).says("typo");
    }
}

#[test]
fn s3_takes_terraforms_source_identity_and_sso_endpoint() {
    let moto = moto_with_bucket_and_table();
    let aws = WebServer::start(|request| match request.uri().path() {
        "/federation/credentials" if header(&request, "x-amz-sso_bearer_token") == "signed-in" => {
            let keys = json!({ "accessKeyId": "by-sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32e12 as u64 });
            json_reply(200, &json!({ "roleCredentials": keys }))
        }
        _ => {
            let named = String::from_utf8_lossy(request.body()).contains("SourceIdentity=ada");
            let by_sso = header(&request, "authorization").contains("by-sso");
            reply(403, format!("<ErrorResponse><Error><Code>Seen-{named}-{by_sso}</Code></Error></ErrorResponse>"))
        }
    });
    let start = "https://start.cloud.test";
    let cache = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY, start.as_bytes()));
    let settings = format!(
        r#"bucket = "states"; key = "k"; profile = "sso"; shared_config_files = ["config"]
        endpoints = {{ sso = "http://{0}", sts = "http://{0}" }}
        assume_role = {{ role_arn = "arn:aws:iam::111111111111:role/deploy", source_identity = "ada" }}"#,
        aws.host
    );
    for engine in [Workspace::new(), Workspace::new().with_program(peers().join("env/bin/terraform"))] {
        let profile = format!("sso_start_url = {start}\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = r");
        let token = json!({ "accessToken": "signed-in", "expiresAt": "2999-01-01T00:00:00Z" });
        engine.write("config", format!("[profile sso]\n{profile}\n"));
        engine.write(&format!("../home/.aws/sso/cache/{cache}.json"), token.to_string());
        let engine = moto.serve(&engine).env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "");
        push(&engine, "s3", &settings).exits(1).says("Seen-true-true");
    }
}

#[test]
fn a_servers_own_certificate_can_be_the_trusted_root() {
    let server = WebServer::start(|request| match request.uri().path() {
        "/.well-known/terraform.json" => json_reply(200, &json!({ "modules.v1": "/modules/" })),
        "/modules/a/b/c/versions" => json_reply(200, &json!({ "modules": [{ "versions": [{ "version": "9.9.9" }] }] })),
        _ => reply(400, "<Error><Code>Reached</Code></Error>"),
    });
    let identity = self_signed(&["localhost"]);
    let postgres = Postgres::with_certificate(&identity.cert.pem(), &identity.signing_key.serialize_pem());
    let verified =
        postgres.url().replace("127.0.0.1", "localhost").replace("disable", "verify-full&sslrootcert=pg.pem");
    let s3 = format!(
        r#"bucket = "b"; key = "./k"; endpoints = {{ s3 = "https://{}" }}; custom_ca_bundle = "root.pem"; max_retries = 1
        skip_credentials_validation = true; skip_requesting_account_id = true"#,
        server.host
    );
    for engine in both_engines() {
        engine.write("root.pem", CERTIFICATE.cert.pem()).write("pg.pem", identity.cert.pem());
        let http = |root: String| {
            let settings =
                format!(r#"address = "https://{}"; retry_max = 0; client_ca_certificate_pem = {root:?}"#, server.host);
            push(&engine, "http", &settings).exits(1)
        };
        http(CERTIFICATE.cert.pem()).says("400").never_says("certificate");
        http(identity.cert.pem()).says("certificate");
        push(&engine, "pg", &format!("conn_str = {verified:?}")).exits(0);
        push(&engine, "s3", &s3).exits(1).says("Reached");

        engine.write("main.tf", format!("module \"m\" {{ source = \"{}/a/b/c\" }}", server.host));
        server.serve(&engine).fails("get -no-color").says("9.9.9").never_says("certificate");
    }
}

/// The same key in a certificate of X.509 version 1, which `issuer` signs. Both have rcgen's one subject.
fn version_1(of: &CertifiedKey<KeyPair>, issuer: &KeyPair) -> String {
    let mut certificate = x509_cert::Certificate::from_der(of.cert.der()).unwrap();
    certificate.tbs_certificate.version = x509_cert::Version::V1;
    certificate.tbs_certificate.extensions = None;
    let signature = issuer.sign(&certificate.tbs_certificate.to_der().unwrap()).unwrap();
    certificate.signature = BitString::from_bytes(&signature).unwrap();
    let text = BASE64_STANDARD.encode(certificate.to_der().unwrap());
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

#[test]
fn pg_takes_an_old_certificate_a_socket_and_settings_of_the_session() {
    let (identity, authority, stranger) = (self_signed(&["localhost"]), self_signed(&[]), self_signed(&[]));
    let mut server = Postgres::with_certificate(
        &version_1(&identity, &authority.signing_key),
        &identity.signing_key.serialize_pem(),
    );
    for newest_tls in ["TLSv1.3", "TLSv1.2"] {
        server.query(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{newest_tls}'"));
        server.stop();
        server.resume();
        let with = |parameters: &str| server.url().replace("sslmode=disable", parameters);
        let socket = format!("postgres://postgres:hunter2@/postgres?host={}&port={}", server.socket_dir(), server.port);
        for engine in both_engines() {
            engine.write("authority.pem", authority.cert.pem()).write("stranger.pem", stranger.cert.pem());
            for (conn_str, refusal) in [
                (with("sslmode=require"), None),
                (with("sslmode=verify-ca&sslrootcert=authority.pem"), None),
                (with("sslmode=verify-ca&sslrootcert=stranger.pem"), Some("certificate")),
                (with("sslmode=verify-full&sslrootcert=authority.pem"), Some("certificate")),
                (socket.clone(), None),
                (with("sslmode=disable&search_path=a,%20public&app.team=a%5Cb&binary_parameters=no"), None),
                (with("sslmode=disable&default_transaction_read_only=on"), Some("read-only")),
                (with("sslmode=disable&colour=red"), Some("colour")),
            ] {
                let run = push(&engine, "pg", &format!("conn_str = {conn_str:?}"));
                run.exits(refusal.is_some().into()).says(refusal.unwrap_or_default());
            }
        }
    }
}
