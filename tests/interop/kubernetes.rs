//! The stock Kubernetes and Helm providers, which speak protocol 6, on a real API server.

use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value as Json, json};

use crate::kubernetes_server::{ADMIN_TOKEN, Namespace, PORT, api};
use crate::web_server::CERTIFICATE;
use crate::workspace::{Workspace, peers};

/// Nested attributes, a sensitive and a write-only value in the release, and a dynamic type in the manifest.
const RELEASE: &str = r#"
variable "namespace" {}
variable "replicas" { type = number }

resource "helm_release" "shop" {
  name            = "shop"
  namespace       = var.namespace
  chart           = "./chart"
  set             = [{ name = "replicas", value = var.replicas }]
  set_sensitive   = [{ name = "key", value = "sensitive-key-${var.replicas}" }]
  set_wo          = [{ name = "password", value = "write-only-password" }]
  set_wo_revision = var.replicas
}
resource "kubernetes_manifest" "ports" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "ports", namespace = var.namespace }
    data       = { for n in range(var.replicas) : "replica-${n}" => tostring(8000 + n) }
  }
}
"#;

const SETTINGS_TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {replicas: '{{ .Values.replicas }}', password: '{{ .Values.password }}'}
";

/// With this user's kubeconfig in `KUBE_CONFIG_PATH`.
fn served(main_tf: &str, user: &Json) -> Workspace {
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
        "clusters": [{ "name": "test", "cluster": { "server": server(), "certificate-authority": "ca.pem" } }],
        "users": [{ "name": "test", "user": user }],
    });
    let workspace = Workspace::with(main_tf);
    workspace.write("kube/config", kubeconfig.to_string()).write("kube/ca.pem", CERTIFICATE.cert.pem());
    workspace.init_from_mirror("");
    workspace.env("KUBE_CONFIG_PATH", "kube/config")
}

fn server() -> String {
    format!("https://127.0.0.1:{}", *PORT)
}

fn with_chart<'a>(workspace: &'a Workspace, template: &str) -> &'a Workspace {
    workspace.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    workspace.write("chart/templates/all.yaml", template)
}

fn config_maps(namespace: &Namespace) -> Json {
    let list = api("GET", &format!("/api/v1/namespaces/{}/configmaps", namespace.name), &Json::Null);
    let items = list["items"].as_array().unwrap().iter();
    items.map(|it| (it["metadata"]["name"].as_str().unwrap().to_owned(), it["data"].clone())).collect()
}

#[test]
fn the_example_makes_a_definition_and_its_object_in_one_apply() {
    let ours = served(include_str!("../../examples/kubernetes/main.tf"), &json!({ "token": ADMIN_TOKEN }));
    ours.apply("").says("3 added");
    let nightly = api("GET", "/apis/backups.example/v1/namespaces/default/schedules/nightly", &Json::Null);
    assert_eq!(nightly["spec"], json!({ "cron": "0 3 * * *", "keepDays": 14, "target": "backup-target" }));
    ours.tofu().expect_no_changes("");
    ours.destroy("").says("3 destroyed");
    assert_eq!(ours.instances(), [""; 0]);
}

#[test]
fn the_engines_take_turns_with_nested_dynamic_and_write_only_values() {
    let namespace = Namespace::create();
    let ours = served(RELEASE, &json!({ "token": ADMIN_TOKEN })).env("TF_VAR_namespace", &namespace.name);
    with_chart(&ours, SETTINGS_TEMPLATE);
    ours.apply("-var=replicas=1").says("2 added").never_says("sensitive-key").never_says("write-only-password");
    assert!(!ours.read("terraform.tfstate").contains("write-only-password"));

    // The manifest's type changes with the number of its keys.
    let changes = |engine: &Workspace| engine.plan_json("-var=replicas=2")["resource_changes"].take();
    let (planned, expected) = (changes(&ours), changes(&ours.tofu()));
    for (planned, expected) in planned.as_array().unwrap().iter().zip(expected.as_array().unwrap()) {
        assert_eq!(planned["change"]["actions"], json!(["update"]));
        for part in ["actions", "before", "after", "after_unknown"] {
            assert_eq!(planned["change"][part], expected["change"][part], "{part} of {}", planned["address"]);
        }
    }
    ours.tofu().ok("apply -no-color saved.plan").says("0 added, 2 changed");

    ours.apply("-var=replicas=3").says("0 added, 2 changed").never_says("sensitive-key");
    let stored = config_maps(&namespace);
    assert_eq!(stored["settings"], json!({ "replicas": "3", "password": "write-only-password" }));
    assert_eq!(stored["ports"], json!({ "replica-0": "8000", "replica-1": "8001", "replica-2": "8002" }));
    ours.tofu().expect_no_changes("-var=replicas=3");
    ours.destroy("-var=replicas=3").says("2 destroyed");
    assert_eq!(config_maps(&namespace), json!({}));
}

#[test]
fn identities_are_shown_as_terraform_shows_them() {
    let text = r#"
variable "namespace" {}
variable "size" {}
resource "kubernetes_config_map_v1" "a" {
  metadata {
    name      = "identified"
    namespace = var.namespace
  }
  data = { size = var.size }
}"#;
    let namespace = Namespace::create();
    let ours = served(text, &json!({ "token": ADMIN_TOKEN })).env("TF_VAR_namespace", &namespace.name);
    ours.apply("-var=size=1");
    assert!(ours.plan_json("-var=size=1")["resource_changes"][0]["change"].get("before_identity").is_none());
    let ours = ours.env("SETTLE_DIALECT", "terraform");
    let theirs = Workspace::new().terraform().env("TF_VAR_namespace", &namespace.name);
    for file in ["main.tf", "kube/config", "kube/ca.pem"] {
        theirs.write(file, ours.read(file));
    }
    let theirs = theirs.env("KUBE_CONFIG_PATH", "kube/config");
    theirs.write("terraform.tfstate", ours.read("terraform.tfstate").replace("opentofu.org", "terraform.io"));
    theirs.init_from_mirror("");
    for args in ["-var=size=1", "-var=size=2", "-var=size=1 -destroy"] {
        let [shown, wanted] = [&ours, &theirs].map(|engine| {
            let plan = engine.plan_json(args);
            let change = &plan["resource_changes"][0]["change"];
            let objects = [&plan["prior_state"]["values"], &plan["planned_values"]];
            let objects = objects.map(|values| &values["root_module"]["resources"][0]);
            let identities = objects.map(|object| json!([object["identity"], object["identity_schema_version"]]));
            json!([change["before_identity"], change["after_identity"], identities])
        });
        assert_eq!(shown[0]["name"], "identified");
        assert_eq!(shown, wanted, "{args}");
    }
}

#[test]
fn chaos_logs_in_by_certificate_and_a_lost_reply_loses_no_object_in_silence() {
    let key = KeyPair::generate().unwrap();
    let mut admin = CertificateParams::default();
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let issuer = Issuer::new(CertificateParams::default(), &CERTIFICATE.signing_key);
    let namespace = Namespace::create();
    let main_tf = format!(
        "resource \"kubernetes_config_map_v1\" \"app\" {{\n metadata {{\n name = \"app\"\n namespace = {:?}\n }}\n}}",
        namespace.name
    );
    let ours = served(&main_tf, &json!({ "client-certificate": "admin.crt", "client-key": "admin.key" }));
    ours.write("kube/admin.crt", admin.signed_by(&key, &issuer).unwrap().pem());
    ours.write("kube/admin.key", key.serialize_pem());

    let report = ours.ok("chaos -json -seeds=1 -faults=throttle -rate=0.4 -reset-command='echo >>resets'").json();
    assert!(report["faults"].as_u64().unwrap() > 0 && report["untracked"] == json!([]), "{report}");
    assert!(ours.read("resets").lines().count() >= 2);
    assert_eq!(config_maps(&namespace), json!({}));

    // No client sends a POST twice, so the create ends in doubt or its object is adopted. It is never lost in silence.
    let report = ours.run("chaos -json -sweep -layers=api -faults=lost-reply -patience=0").json();
    assert_eq!(report["findings"], json!([]));
    let is_left = config_maps(&namespace) != json!({});
    assert_eq!((report["doubtful_runs"] == 1, report["stopped"] == "objects-left"), (is_left, is_left), "{report}");
}

#[test]
fn helm_is_compared_with_opentofu_through_the_proxy() {
    let namespace = Namespace::create();
    let main_tf = format!(
        r#"provider "helm" {{
          kubernetes = {{ host = "{}", token = "{ADMIN_TOKEN}", cluster_ca_certificate = file("kube/ca.pem") }}
        }}
        resource "helm_release" "shop" {{
          name      = "shop"
          namespace = "{}"
          chart     = "./chart"
        }}"#,
        server(),
        namespace.name
    );
    let ours = served(&main_tf, &json!({})).env("KUBE_CONFIG_PATH", "");
    // Helm watches a hook's object until it is ready.
    let hook = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: hook\n  annotations: {helm.sh/hook: pre-install}";
    with_chart(&ours, hook);
    let tofu = peers().join("env/bin/tofu");
    let report = ours.ok(&format!("compare -json -seeds=1 -faults=none -strategies=hybrid -with={tofu:?}")).json();
    for name in ["hybrid", "tofu"] {
        let standing = &report["strategies"][name];
        assert!(standing["destroyed"] == 1 && standing["calls"].as_f64().unwrap() > 0.0, "{name} in {report}");
    }
}

#[test]
fn a_manifest_and_a_typed_resource_name_one_object_and_a_namespace_holds_both_with_a_release() {
    let namespace = Namespace::create();
    let name = &namespace.name;
    let ours =
        served(RELEASE, &json!({ "token": ADMIN_TOKEN })).env("TF_VAR_namespace", name).env("TF_VAR_replicas", "1");
    let owned = format!(
        "import {{\n to = kubernetes_namespace.shop\n id = {name:?}\n}}\n\
         resource \"kubernetes_namespace\" \"shop\" {{\n metadata {{ name = {name:?} }}\n}}"
    );
    with_chart(&ours, SETTINGS_TEMPLATE).write("namespace.tf", owned).apply("");
    ours.ok("plan -no-color -replace=kubernetes_namespace.shop").says("3 to add, 0 to change, 3 to destroy");

    let typed = "resource \"kubernetes_config_map_v1\" \"ports\" {\n metadata {\n name = \"ports\"\n namespace = var.namespace\n }\n}";
    ours.write("typed.tf", typed)
        .fails("plan -no-color")
        .says("kubernetes_config_map_v1.ports kubernetes_manifest.ports");
}
