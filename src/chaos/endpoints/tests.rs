//! The guard and the routes. Nothing here listens or connects.

use std::cell::RefCell;

use serde_json::{Value as Json, json};

use super::*;
use crate::chaos::proxy::{Access, Api};
use crate::schema::{Attribute, NestedBlock, Nesting};

const KUBECONFIG: &str = "
current-context: local
contexts:
- {name: local, context: {cluster: local, user: admin}}
- {name: production, context: {cluster: production, user: admin}}
- {name: plugin, context: {cluster: local, user: plugin}}
- {name: detour, context: {cluster: detour, user: admin}}
clusters:
- {name: local, cluster: {server: 'https://127.0.0.1:6443', certificate-authority: ca.pem}}
- {name: production, cluster: {server: 'https://cluster.example'}}
- {name: detour, cluster: {server: 'https://127.0.0.1:6443', proxy-url: 'http://proxy.example'}}
users:
- {name: admin, user: {client-certificate-data: Y2VydA==, client-key-data: a2V5}}
- {name: plugin, user: {exec: {command: log-in}}}
";

/// Only notes the APIs that it is asked for.
#[derive(Default)]
struct Noted(RefCell<Vec<Api>>);

impl Fronts for Noted {
    fn front(&self, api: &Api) -> Result<String, Diagnostic> {
        self.0.borrow_mut().push(api.clone());
        Ok(format!("proxy:{}", api.url.port_or_known_default().unwrap()))
    }

    fn certificate_file(&self) -> Result<String, Diagnostic> {
        Ok("proxy.pem".into())
    }
}

fn strings(names: &[&'static str]) -> Block {
    Block::of(names.iter().map(|&name| (name, Attribute::optional(Type::String))))
}

fn value(json: &Json) -> Value {
    match json {
        Json::Object(fields) => Value::object(fields.iter().map(|(name, it)| (&**name, value(it)))),
        Json::Array(items) => Value::tuple(items.iter().map(value)),
        Json::Bool(flag) => (*flag).into(),
        other => other.as_str().map_or(Value::null(Type::String), Value::string),
    }
}

/// In a directory with a kubeconfig. `environment` is as `NAME=value NAME=value`.
fn endpoints(environment: &str) -> (Endpoints, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let remote = KUBECONFIG.replace("current-context: local", "current-context: production");
    for (name, text) in [("config", KUBECONFIG), ("remote", &remote), ("ca.pem", "roots")] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    let pairs = environment.split_whitespace().filter_map(|pair| pair.split_once('='));
    let environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    (Endpoints::new(Surroundings { allow_remote: false, environment, dir: dir.path().into() }), dir)
}

/// The new configuration as JSON, or the refusal.
fn reroute(
    provider: &str,
    schema: &Block,
    config: &Value,
    environment: &str,
    fronts: &Noted,
) -> Result<String, String> {
    let (endpoints, _dir) = endpoints(environment);
    let routed = endpoints.reroute(&ProviderSource::implied(provider), schema, config, fronts);
    routed.map(|config| config.to_plain_json().unwrap()).map_err(|refusal| refusal.detail)
}

#[track_caller]
fn check(actual: Result<String, String>, expected: Result<&str, &str>, case: &dyn std::fmt::Debug) {
    match (actual, expected) {
        (Ok(text), Ok(part)) | (Err(text), Err(part)) => assert!(text.contains(part), "{case:?}: {text}"),
        (actual, _) => panic!("{case:?}: {actual:?}"),
    }
}

#[test]
fn a_provider_runs_only_if_all_its_endpoints_are_on_loopback() {
    let (local, remote) = ("http://127.0.0.1:9", "https://api.example");
    for (settings, given, expected) in [
        (&["base_url"][..], &[("base_url", local)][..], Ok("proxy:9")),
        (&["host"], &[("host", "localhost")], Ok("localhost")),
        (&["base_url"], &[("base_url", remote)], Err("base_url of provider shop is not on loopback")),
        (&["a_endpoint", "b_endpoint"], &[("a_endpoint", local)], Err("b_endpoint is not set")),
        (&["token"], &[], Err("no setting for an endpoint")),
        (&["url", "mirror"], &[("url", local), ("mirror", remote)], Err("a URL in its settings")),
    ] {
        let schema = strings(settings);
        let config = settings::with(&schema.empty(), given.iter().map(|&(name, text)| (name, text.into())).collect());
        check(reroute("shop", &schema, &config, "", &Noted::default()), expected, &given);
    }
}

#[test]
fn every_aws_service_goes_through_the_proxy_or_none_runs() {
    let services = strings(&["ec2", "iam"]);
    let mut schema = strings(&["skip_metadata_api_check"]);
    let nested = NestedBlock { nesting: Nesting::Set, block: services.clone(), min_items: 0, max_items: 0 };
    schema.blocks.insert("endpoints".into(), nested);
    let with_iam = |url: &str| {
        let block = settings::with(&services.empty(), vec![("iam", url.into())]);
        settings::with(&schema.empty(), vec![("endpoints", Value::set(block.ty(), [block]))])
    };
    let aws = |config: &Value, environment| reroute("aws", &schema, config, environment, &Noted::default());
    let local = "AWS_ENDPOINT_URL=http://127.0.0.1:1";
    let routed = aws(&with_iam("http://localhost:2"), local).unwrap();
    assert_eq!(routed, r#"{"endpoints":[{"ec2":"proxy:1","iam":"proxy:2"}],"skip_metadata_api_check":"true"}"#);
    assert!(aws(&schema.empty(), "").is_err());
    assert!(aws(&with_iam("https://iam.example"), local).is_err());
}

#[test]
fn the_guard_follows_each_server_through_settings_files_and_variables() {
    let mut helm = Block::default();
    let cluster = NestedBlock { nesting: Nesting::Single, block: strings(&["host"]), min_items: 0, max_items: 0 };
    helm.blocks.insert("kubernetes".into(), cluster);
    let (local, vault) = ("KUBE_CONFIG_PATH=config", "VAULT_ADDR=http://127.0.0.1:8200");
    let remote = Err("is not on loopback");
    for (provider, config, environment, expected) in [
        ("kubernetes", json!({"host": "https://localhost:6443"}), "", Ok(r#""host":"proxy:6443""#)),
        ("kubernetes", json!({"host": null}), local, Ok(r#""host":"proxy:6443""#)),
        ("kubernetes", json!({"host": null, "config_paths": ["absent", "config"]}), "", Ok("proxy:6443")),
        ("kubernetes", json!({"host": null, "config_path": "config"}), "KUBE_CONFIG_PATHS=remote", Ok("proxy:6443")),
        ("kubernetes", json!({"host": "https://cluster.example"}), local, remote),
        ("kubernetes", json!({"config_path": "config"}), "KUBE_HOST=https://cluster.example", remote),
        ("kubernetes", json!({"config_path": "remote"}), local, remote),
        ("kubernetes", json!({"config_context": "production"}), local, remote),
        ("kubernetes", json!({"config_path": "config"}), "KUBE_CTX_CLUSTER=production", remote),
        ("kubernetes", json!({"config_context": "plugin"}), local, Err("running a program")),
        ("kubernetes", json!({"exec": [{"command": "log-in"}]}), local, Err("running a program")),
        ("kubernetes", json!({"config_context": "detour"}), local, Err("a proxy of its own")),
        ("kubernetes", json!({"config_path": "config"}), "KUBE_PROXY_URL=http://proxy.example", Err("a proxy of")),
        ("kubernetes", json!({"config_context": "typo"}), local, Err(r#"no context "typo""#)),
        ("kubernetes", json!({"config_path": "absent"}), "", Err("absent does not exist")),
        ("kubernetes", json!({}), "KUBECONFIG=config", Err("neither a host nor a kubeconfig")),
        ("helm", json!({"kubernetes": null}), local, Ok(r#"{"kubernetes":{"host":"proxy:6443"}}"#)),
        ("helm", json!({"kubernetes": {"config_path": "config"}}), "KUBE_CONFIG_PATHS=remote", remote),
        ("helm", json!({"registries": [{"url": "oci://registry.example"}]}), local, remote),
        ("helm", json!({"helm_driver": "sql"}), local, Err("in a database")),
        ("vault", json!({"address": null}), vault, Ok(r#""address":"proxy:8200""#)),
        ("vault", json!({"address": "https://localhost", "ca_cert_file": "ca.pem"}), "", Ok("proxy.pem")),
        ("vault", json!({"address": null, "auth_login_userpass": [{}], "auth_login_aws": []}), vault, Ok("proxy")),
        ("vault", json!({"address": "https://vault.example"}), vault, remote),
        ("vault", json!({}), "VAULT_ADDR=https://vault.example", remote),
        ("vault", json!({}), "", Err("nor VAULT_ADDR")),
        ("vault", json!({"address": "http://localhost"}), "VAULT_AGENT_ADDR=http://agent.example", Err("AGENT_ADDR")),
        ("vault", json!({"auth_login_gcp": [{}]}), vault, Err("another service")),
        ("vault", json!({"auth_login": [{"method": "aws"}]}), vault, Err("another service")),
        ("postgresql", json!({"host": null}), "PGHOST=127.0.0.1", Ok(r#"{"host":null}"#)),
        ("postgresql", json!({"host": "db.example"}), "PGHOST=127.0.0.1", remote),
        ("postgresql", json!({}), "PGHOST=127.0.0.1,db.example", remote),
        ("postgresql", json!({"host": "localhost"}), "PGHOSTADDR=192.0.2.1", Err("PGHOSTADDR is set")),
        ("postgresql", json!({"host": "localhost", "aws_rds_iam_auth": true}), "", Err("through a cloud")),
    ] {
        let fronts = Noted::default();
        check(reroute(provider, &helm, &value(&config), environment, &fronts), expected, &(&config, environment));
        assert!(expected.is_ok() || fronts.0.borrow().is_empty(), "{config} got a proxy");
    }
}

#[test]
fn the_proxy_gets_the_certificates_that_the_provider_would_have_used() {
    let access = |provider, config: Json, environment| {
        let fronts = Noted::default();
        reroute(provider, &Block::default(), &value(&config), environment, &fronts).unwrap();
        fronts.0.take().remove(0).access
    };
    let identity = Some(("cert".into(), "key".into()));
    let from_file = Access { roots: Some("roots".into()), identity, ..Access::default() };
    assert!(access("kubernetes", json!({"config_path": "config"}), "") == from_file);
    let overridden = access("kubernetes", json!({"cluster_ca_certificate": "own"}), "KUBE_CONFIG_PATH=config");
    assert!(overridden == Access { roots: Some("own".into()), ..from_file });

    let environment = "VAULT_ADDR=https://localhost VAULT_CACERT=ca.pem VAULT_TLS_SERVER_NAME=vault.test";
    let expected = Access { roots: Some("roots".into()), server_name: Some("vault.test".into()), ..Access::default() };
    assert!(access("vault", json!({}), environment) == expected);
}

#[test]
fn a_chart_must_be_at_hand() {
    let (endpoints, _dir) = endpoints("");
    for (release, accepted) in [
        (json!({"chart": "./config"}), true),
        (json!({"chart": "app", "repository": "http://127.0.0.1:8879"}), true),
        (json!({"chart": "app", "repository": "https://charts.example"}), false),
        (json!({"chart": "oci://registry.example/app"}), false),
        (json!({"chart": "stable/app"}), false),
        (json!({"chart": "app", "repository": "stable"}), false),
        (json!({"chart": "./config", "dependency_update": true}), false),
        (json!({"chart": "./config", "postrender": {"binary_path": "render"}}), false),
    ] {
        let checked = endpoints.check_block(&ProviderSource::implied("helm"), &value(&release));
        assert_eq!(checked.is_ok(), accepted, "{release}");
    }
}
