//! The logins and other settings of `gcs`, `azurerm` and `kubernetes`. OpenTofu goes through the same mocks wherever it
//! can, which shows that they ask for what the real services do. Every address is under `.test` or on loopback.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value as Json, json};

use crate::azure_server::{self, Azure};
use crate::backend_settings::{both_engines, push};
use crate::google_server::{self, Google};
use crate::kubernetes_server::{self, ADMIN_TOKEN, DEPLOYER_TOKEN, Namespace, kubeconfig};
use crate::web_server::CERTIFICATE;
use crate::workspace::{Workspace, peers};

fn service_account(google: &Google, key: &KeyPair) -> Json {
    json!({
        "type": "service_account", "client_email": "ci@cloud.test", "private_key_id": "1", "private_key": key.serialize_pem(),
        "token_uri": format!("http://{}/token", google.front.host),
    })
}

#[test]
fn gcs_takes_each_kind_of_credentials() {
    let google = Google::start();
    let mock = format!("http://{}", google.front.host);
    let impersonation = format!("{mock}/v1/projects/-/serviceAccounts/deploy@cloud.test:generateAccessToken");
    let federated = |audience: &str, source: Json| {
        json!({
            "type": "external_account", "audience": audience, "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{mock}/v1/token"), "credential_source": source,
            "service_account_impersonation_url": (audience != "trusted").then_some(&impersonation),
        })
    };
    let from_github = json!({
        "url": format!("{mock}/github"), "headers": { "Authorization": "Bearer job" },
        "format": { "type": "json", "subject_token_field_name": "value" },
    });
    let printed = json!({ "version": 1, "success": true, "token_type": "urn:ietf:params:oauth:token-type:jwt", "id_token": "hunter2" });
    let settings = format!(r#"{}; credentials = "google.json""#, google.place());
    for engine in both_engines() {
        let engine = google.serve(&engine).with_script("prove", &format!("echo '{printed}'"));
        let engine = engine.write("proof", "hunter2\n").env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1");
        push(&engine, "gcs", &google.place()).exits(0);
        for credentials in [
            service_account(&google, &google_server::KEY),
            federated("trusted", json!({ "file": "proof" })),
            federated("trusted", json!({ "executable": { "command": "prove it" } })),
            federated("other", from_github.clone()),
            json!({
                "type": "external_account_authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "hunter2",
                "token_url": format!("{mock}/token"),
            }),
        ] {
            push(engine.write("google.json", credentials.to_string()), "gcs", &settings).exits(0);
        }
        engine
            .write("proof", "hunter2-stale")
            .write("google.json", federated("trusted", json!({ "file": "proof" })).to_string());
        push(&engine, "gcs", &settings).exits(1).says("invalid_grant").never_says("hunter2");
    }

    // OpenTofu cannot be kept from Google's own addresses with these.
    let ours = google.serve(&Workspace::new());
    for (refresh_token, code) in [("hunter2", 0), ("hunter2-revoked", 1)] {
        let person = json!({
            "type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": refresh_token,
            "token_uri": format!("{mock}/token"),
        });
        ours.write("../home/.config/gcloud/application_default_credentials.json", person.to_string());
        push(&ours, "gcs", &google.place()).exits(code).never_says("hunter2");
    }
    let in_universe = r#"bucket = "states"; universe_domain = "cloud.test""#;
    let mut account = service_account(&google, &google_server::KEY);
    account["universe_domain"] = "cloud.test".into();
    push(&ours.env("GOOGLE_CREDENTIALS", account.to_string()), "gcs", in_universe).exits(0);
    let caller = ours.env("GOOGLE_OAUTH_ACCESS_TOKEN", "caller");
    push(&caller, "gcs", in_universe).exits(1).says("Invalid Credentials");
    let through =
        r#"impersonate_service_account = "deploy@cloud.test"; impersonate_service_account_delegates = ["via"]"#;
    push(&caller, "gcs", &format!("{in_universe}; {through}")).exits(0);
    let from_aws = federated("trusted", json!({ "environment_id": "aws1", "url": format!("{mock}/aws") }));
    push(ours.write("google.json", from_aws.to_string()), "gcs", &settings).exits(1).says("environment_id");
}

#[test]
fn gcs_encrypts_as_it_is_told_and_tells_a_missing_bucket() {
    let google = Google::start();
    let [ours, theirs] = both_engines().map(|engine| google.serve(&engine));
    let with_key = |byte| format!(r#"{}; encryption_key = "{}""#, google.place(), BASE64_STANDARD.encode([byte; 32]));
    push(&theirs, "gcs", &with_key(1)).exits(0);
    push(&ours, "gcs", &with_key(2)).exits(1).says("The encryption key is incorrect");
    push(&ours, "gcs", &with_key(1)).exits(0);
    assert_eq!(theirs.outputs(), ours.outputs());
    assert!(!google.objects()["default.tfstate"].key_hash.is_empty());

    push(&ours, "gcs", &format!(r#"{}; prefix = "p"; kms_encryption_key = "projects/p/k""#, google.place())).exits(0);
    assert_eq!(google.objects()["p/default.tfstate"].kms_key.as_deref(), Some("projects/p/k"));
    push(&ours, "gcs", &google.place().replace("states", "absent")).exits(1).says("bucket does not exist");
}

#[test]
fn azurerm_takes_each_kind_of_login() {
    let azure = Azure::start();
    let mock = format!("http://{}", azure.front.host);
    let place = format!(r#"{}; key = "k""#, azure.place());
    let application = r#"tenant_id = "adfs"; client_id = "app"; use_azuread_auth = true"#;
    let by_key = r#"resource_group_name = "states"; subscription_id = "s-1""#;
    let with_token = |resource| json!({ "accessToken": azure_server::token(resource), "expires_on": 4e9 as u64 });
    let az = format!(
        r#"case "$*" in
        "account show"*) echo '{{"id": "s-1"}}';;
        *storage.azure.com*) echo '{}';;
        *manager.cloud.test*) echo '{}';;
        esac"#,
        with_token(azure_server::STORAGE),
        with_token(azure_server::MANAGER)
    );
    let (github, app_service, cloud_shell) =
        (format!("{mock}/github?a=b"), format!("{mock}/app-service"), format!("{mock}/cloud-shell"));
    let aks = [("AZURE_TENANT_ID", "adfs"), ("AZURE_CLIENT_ID", "app"), ("AZURE_FEDERATED_TOKEN_FILE", "proof")];
    let logins: [(String, &[(&str, &str)]); 10] = [
        (format!(r#"sas_token = "{}""#, Azure::sas("rwdlc")), &[]),
        (application.into(), &[("ARM_CLIENT_SECRET", "hunter2")]),
        (format!(r#"tenant_id = "adfs"; client_id = "app"; client_secret_file_path = "proof"; {by_key}"#), &[]),
        (format!(r#"{application}; use_oidc = true; oidc_token_file_path = "proof""#), &[]),
        (
            format!("{application}; use_oidc = true"),
            &[("ACTIONS_ID_TOKEN_REQUEST_URL", &github), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")],
        ),
        ("use_aks_workload_identity = true; use_azuread_auth = true".into(), &aks),
        (
            format!("{application}; use_msi = true"),
            &[("IDENTITY_ENDPOINT", &app_service), ("IDENTITY_HEADER", "hunter2")],
        ),
        (format!("{by_key}; use_msi = true"), &[("MSI_ENDPOINT", &cloud_shell)]),
        ("use_azuread_auth = true".into(), &[]),
        (r#"resource_group_name = "states""#.into(), &[]),
    ];
    for engine in both_engines() {
        let engine = azure.front.serve(engine.write("proof", "hunter2"));
        for (login, variables) in &logins {
            let mut engine = variables.iter().fold(engine.clone(), |engine, (name, value)| engine.env(name, value));
            // Only the logins that name no other may fall back on `az`.
            engine = engine.with_script("az", if login.contains(';') { "exit 1" } else { &az });
            push(&engine, "azurerm", &format!("{place}; {login}")).exits(0);
        }
    }

    // OpenTofu 1.11 does not have these, or says more.
    let ours = azure.front.serve(&Workspace::new()).with_script("az", "echo Please run az login >&2; exit 1");
    let ours = ours.env("SYSTEM_OIDCREQUESTURI", format!("{mock}/pipelines")).env("SYSTEM_ACCESSTOKEN", "job");
    for (login, refusal) in [
        (format!(r#"{application}; use_oidc = true; ado_pipeline_service_connection_id = "c-1""#), None),
        (format!(r#"{application}; {by_key}; client_secret = "hunter2"; lookup_blob_endpoint = true"#), None),
        (format!(r#"{by_key}; use_msi = true; msi_endpoint = "{mock}/metadata/identity/oauth2/token""#), None),
        (format!(r#"{application}; client_secret = "hunter2x""#), Some("invalid_client: Not recognised")),
        (format!(r#"{application}; client_certificate = "hunter2""#), Some(r#""client_certificate" is not supported"#)),
        (
            r#"client_secret = "hunter2"; use_azuread_auth = true"#.into(),
            Some("az login. A client secret or OIDC also needs"),
        ),
        ("use_cli = true".into(), Some(r#""resource_group_name" is required to look up the access key"#)),
        (r#"access_key = "hunter2x""#.into(), Some("Authorization")),
        (r#"sas_token = "sv=2019-12-12&sig=hunter2""#.into(), Some("Authorization")),
    ] {
        let run = push(&ours, "azurerm", &format!("{place}; {login}")).never_says("hunter2");
        run.exits(refusal.is_some().into()).says(refusal.unwrap_or_default());
    }
}

#[test]
fn azurerm_keeps_a_blobs_metadata_and_takes_snapshots() {
    let azure = Azure::start();
    let ours = azure.front.serve(&Workspace::new()).env("ARM_ACCESS_KEY", Azure::KEY);
    let settings = format!(r#"{}; key = "k""#, azure.place());
    push(&ours, "azurerm", &settings).exits(0);
    azure.blobs("PUT", "/k?comp=metadata", &[("x-ms-meta-a_b", "shop"), ("x-ms-meta-a1", "too")]);
    push(&ours, "azurerm", &format!("{settings}; snapshot = true")).exits(0);
    let blob = azure.blobs("HEAD", "/k", &[]);
    assert_eq!(blob.headers()["x-ms-meta-a_b"], "shop");
    assert!(!blob.headers().contains_key("x-ms-meta-terraformlockid"));
    let listed = azure.blobs("GET", "?restype=container&comp=list&include=snapshots", &[]);
    assert_eq!(listed.body().matches("<Snapshot>").count(), 1);

    let elsewhere =
        r#"metadata_host = "manager.cloud.test"; storage_account_name = "shop"; container_name = "absent"; key = "k""#;
    push(&ours, "azurerm", elsewhere).exits(1).says("ContainerNotFound");
}

#[test]
fn kubernetes_takes_each_kind_of_login() {
    let namespace = Namespace::create();
    namespace.allow(&["get", "list", "create", "update", "delete"], &[]);
    let key = KeyPair::generate().unwrap();
    let mut deployer = CertificateParams::default();
    deployer.distinguished_name.push(DnType::CommonName, "deployer");
    let issuer = Issuer::new(CertificateParams::default(), &CERTIFICATE.signing_key);
    let (certificate, key) = (deployer.signed_by(&key, &issuer).unwrap().pem(), key.serialize_pem());

    let version = "client.authentication.k8s.io/v1beta1";
    let credential = |status| json!({ "apiVersion": version, "kind": "ExecCredential", "status": status }).to_string();
    let plugin =
        |file| json!({ "exec": { "apiVersion": version, "command": "bin/print", "args": [file], "env": null } });
    let direct = format!(
        r#"host = "https://127.0.0.1:{}"; cluster_ca_certificate = {:?}"#,
        *kubernetes_server::PORT,
        CERTIFICATE.cert.pem()
    );
    let from_file = format!(r#"{}; config_paths = ["absent", "kubeconfig"]"#, namespace.place());
    for engine in both_engines() {
        let engine = namespace.serve(&engine).with_script("print", r#"cat "$1$FILE""#);
        engine.write("token", DEPLOYER_TOKEN).write("user.crt", &certificate);
        engine.write("token.json", credential(json!({ "token": DEPLOYER_TOKEN })));
        engine.write(
            "certificate.json",
            credential(json!({ "clientCertificateData": certificate, "clientKeyData": key })),
        );
        for (user, refusal) in [
            (json!({ "tokenFile": "token" }), None),
            (json!({ "client-certificate": "user.crt", "client-key-data": BASE64_STANDARD.encode(&key) }), None),
            (plugin("token.json"), None),
            (plugin("certificate.json"), None),
            (plugin("absent.json"), Some("print")),
            (json!({ "token": ADMIN_TOKEN, "as": "stranger" }), Some("stranger")),
            (json!({ "token": "hunter2x" }), Some("Unauthorized")),
        ] {
            let run =
                push(engine.write("kubeconfig", kubeconfig(&user)), "kubernetes", &from_file).never_says("hunter2");
            run.exits(refusal.is_some().into()).says(refusal.unwrap_or_default());
        }
    }

    // OpenTofu 1.11 refuses its own `exec` block, and has no `proxy_url`.
    let ours = Workspace::new().with_script("print", r#"cat "$FILE""#);
    ours.write("token.json", credential(json!({ "token": DEPLOYER_TOKEN })));
    let exec = format!(r#"exec {{; api_version = "{version}"; command = "print"; env = {{ FILE = "token.json" }}; }}"#);
    push(&ours, "kubernetes", &format!("{}; {direct}; {exec}", namespace.place())).exits(0);
    ours.write("kubeconfig", kubeconfig(&json!({ "token": DEPLOYER_TOKEN })))
        .write("server.pem", CERTIFICATE.cert.pem());
    push(&ours, "kubernetes", &format!(r#"{from_file}; proxy_url = "http://{}""#, namespace.front.host)).exits(0);

    let ours = Workspace::new().env("KUBE_TOKEN", DEPLOYER_TOKEN);
    push(&ours, "kubernetes", &format!("{}; {direct}", namespace.place())).exits(0);
    ours.fails("workspace new Blue").says("cannot name a secret");
    push(
        &ours.env("KUBE_TOKEN", ADMIN_TOKEN),
        "kubernetes",
        &format!(r#"secret_suffix = "s"; namespace = "absent"; {direct}"#),
    )
    .exits(1)
    .says(r#"namespaces "absent" not found"#);
    assert_eq!(namespace.secrets().len(), 1);
}

#[test]
fn a_state_that_terraform_split_over_secrets_is_read_and_left_alone() {
    let namespace = Namespace::create();
    let ours = namespace.serve(&Workspace::new());
    let terraform = ours.with_program(peers().join("env/bin/terraform"));
    push(&terraform, "kubernetes", &format!(r#"{}; config_path = "kubeconfig""#, namespace.place())).exits(0);
    let noise: String = (0..80_000).map(|_| uuid::Uuid::new_v4().simple().to_string()).collect();
    let state = json!({ "version": 4, "serial": 9, "lineage": "l", "outputs": { "noise": { "value": noise, "type": "string" } } });
    terraform.write("large", state.to_string()).ok("state push -force large");
    assert_eq!(namespace.secrets().len(), 2);
    assert!(ours.outputs()["noise"] == noise);
    ours.fails("apply -no-color -auto-approve").says("split the state");

    push(
        &ours,
        "kubernetes",
        &format!(r#"{}; config_path = "kubeconfig""#, namespace.place().replace("shop", "other")),
    )
    .exits(0);
    ours.fails("state push -force large").says("a secret holds 1 MiB");
}
