//! The IDs, relations and import ids of Kubernetes, Helm, Vault, Google Cloud and Azure.

use super::*;
use crate::address::{InstanceKey, ModulePath, ProviderConfigAddr, ProviderInstanceAddr};

/// Settings that leave nothing to the environment.
fn settings(provider: &str) -> &'static str {
    match provider {
        "kubernetes" | "kubectl" => r#"{ host = "https://k:443/" }"#,
        "helm" => r#"{ kubernetes = { host = "k" } }"#,
        "vault" => r#"{ address = "https://v/", namespace = "ns", token = null }"#,
        "azurerm" => r#"{ subscription_id = "s", metadata_host = null, environment = "public" }"#,
        _ => r#"{ project = "p", region = "r", zone = null }"#,
    }
}

fn location<'a>(rules: &'a Rules, provider: &str, alias: &str, settings: Option<&str>) -> ProviderLocation<'a> {
    let (module, source) = (ModulePath::default(), ProviderSource::implied(provider));
    let config = ProviderConfigAddr { module, source, alias: Some(alias.into()) };
    let mut location =
        rules.location(&ProviderInstanceAddr { config, key: InstanceKey::None }, settings.map(value).as_ref());
    location.learn(&vec![None; location.facts().len()]);
    location
}

fn entry_of<'a>(rules: &'a Rules, type_name: &str) -> (ProviderLocation<'a>, &'a TypeEntry) {
    let source = provider_of(type_name);
    let entry = rules.type_entry(&source, type_name).unwrap_or_else(|| panic!("{type_name} has no entry"));
    (location(rules, &source.name, "a", Some(settings(&source.name))), entry)
}

/// The IDs, `in` each container that is known, and `import` the import id, without what all IDs start with.
fn describe(type_name: &str, object: &str) -> String {
    let rules = Rules::default();
    let (location, entry) = entry_of(&rules, type_name);
    let view = location.view(entry, &value(object));
    let prefix = location.id("", crate::value::Marks::NONE).text;
    let short = |id: &GlobalId| id.text.strip_prefix(&*prefix).unwrap().to_owned();
    let mut words: Vec<String> = view.ids().iter().map(short).collect();
    for link in view.links().iter().filter(|link| link.kind != RelationKind::Needs) {
        words.extend(link.other.as_ref().map(|id| format!("in {}", short(id))));
    }
    words.extend(view.import_id().map(|id| format!("import {id}")));
    if words.is_empty() { "nothing".into() } else { words.join(" ") }
}

fn check(cases: &str) {
    let mut wrong = Vec::new();
    for [type_name, object, expected] in table(cases) {
        let found = describe(type_name, object);
        if found != expected {
            wrong.push(format!("{type_name} {object}\n  gives {found}\n  not   {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn kubernetes_types_name_the_same_objects() {
    check(
        r#"
kubernetes_namespace | { metadata = [{ name = "shop" }] } | namespace/shop import shop
kubernetes_namespace_v1 | { metadata = [{ name = "shop", uid = unknown }] } | namespace/shop import shop
kubernetes_manifest | { manifest = { apiVersion = "v1", kind = "Namespace", metadata = { name = "shop" } }, object = unknown } | namespace/shop in kind/namespace import apiVersion=v1,kind=Namespace,name=shop
kubectl_manifest | { api_version = "v1", kind = "Namespace", name = "shop", id = unknown, yaml_body_parsed = "metadata: {namespace: x}" } | namespace/shop in kind/namespace import v1//Namespace//shop
kubernetes_daemonset | { metadata = [{ name = "d", namespace = "shop" }] } | namespace/shop/daemonset.apps/d in namespace/shop import shop/d
kubernetes_daemon_set_v1 | { metadata = [{ name = "d", namespace = "shop" }] } | namespace/shop/daemonset.apps/d in namespace/shop import shop/d
kubernetes_manifest | { manifest = { apiVersion = "apps/v1", kind = "DaemonSet", metadata = { name = "d", namespace = "shop" }, spec = unknown } } | namespace/shop/daemonset.apps/d in namespace/shop in kind/daemonset.apps import apiVersion=apps/v1,kind=DaemonSet,namespace=shop,name=d
kubectl_manifest | { api_version = "apps/v1", kind = "DaemonSet", name = "d", id = unknown, yaml_body_parsed = "metadata: {name: d}" } | namespace/default/daemonset.apps/d in namespace/default in kind/daemonset.apps import apps/v1//DaemonSet//d//default
kubernetes_horizontal_pod_autoscaler_v2beta2 | { metadata = [{ name = "h", namespace = "shop" }] } | namespace/shop/horizontalpodautoscaler.autoscaling/h in namespace/shop import shop/h
kubernetes_default_service_account_v1 | { metadata = [{ name = "default", namespace = "shop" }] } | namespace/shop/serviceaccount/default in namespace/shop import shop/default
kubernetes_cluster_role_v1 | { metadata = [{ name = "a:b" }] } | clusterrole.rbac.authorization.k8s.io/a:b import a:b
kubernetes_job_v1 | { metadata = [{ name = unknown, namespace = "shop" }] } | in namespace/shop
kubernetes_job_v1 | { metadata = [{ name = "", namespace = "shop" }] } | in namespace/shop
kubernetes_secret_v1 | { metadata = [{ name = "s", namespace = unknown }] } | nothing
kubernetes_config_map_v1_data | { metadata = [{ name = "c", namespace = "shop" }] } | in namespace/shop/configmap/c in namespace/shop
kubernetes_labels | { api_version = "v1", kind = "Namespace", metadata = [{ name = "shop", namespace = "" }] } | in namespace/shop in namespace/default/namespace/shop
kubernetes_manifest | { manifest = unknown, object = unknown } | nothing
kubernetes_manifest | { manifest = null, object = { apiVersion = "v1", kind = "Pod", metadata = { name = "p", namespace = "shop" } } } | namespace/shop/pod/p in namespace/shop in kind/pod import apiVersion=v1,kind=Pod,namespace=shop,name=p
kubernetes_manifest | { manifest = { type = [], value = { apiVersion = "v1", kind = "Pod", metadata = { name = "a,b", namespace = "shop" } } } } | namespace/shop/pod/a,b in namespace/shop in kind/pod
helm_release | { name = "app", namespace = "shop" } | namespace/shop/helm-release/app in namespace/shop import shop/app
"#,
    );
}

#[test]
fn a_definition_holds_the_objects_of_its_kind() {
    check(
        r#"
kubernetes_manifest | { manifest = { apiVersion = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition", metadata = { name = "ws.a.test" }, spec = { group = "a.test", names = { kind = "W" } } } } | customresourcedefinition.apiextensions.k8s.io/ws.a.test kind/w.a.test in kind/customresourcedefinition.apiextensions.k8s.io import apiVersion=apiextensions.k8s.io/v1,kind=CustomResourceDefinition,name=ws.a.test
kubectl_manifest | { api_version = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition", name = "ws.a.test", id = unknown, yaml_body_parsed = "spec: {group: a.test, names: {kind: W}}" } | customresourcedefinition.apiextensions.k8s.io/ws.a.test kind/w.a.test in kind/customresourcedefinition.apiextensions.k8s.io import apiextensions.k8s.io/v1//CustomResourceDefinition//ws.a.test
kubernetes_manifest | { manifest = { apiVersion = "a.test/v2", kind = "W", metadata = { name = "w" } } } | w.a.test/w in kind/w.a.test import apiVersion=a.test/v2,kind=W,name=w
kubectl_manifest | { api_version = "a.test/v1", kind = "W", name = "w", id = unknown, yaml_body_parsed = "metadata: {namespace: shop}" } | namespace/shop/w.a.test/w in kind/w.a.test import a.test/v1//W//w//shop
kubectl_manifest | { api_version = "a.test/v1", kind = "W", name = "w", id = "/apis/a.test/v1/namespaces/shop/ws/w", yaml_body_parsed = "metadata: {namespace: shop}" } | namespace/shop/w.a.test/w in namespace/shop in kind/w.a.test import a.test/v1//W//w//shop
kubectl_manifest | { api_version = "a.test/v1", kind = "W", name = "w", id = "/apis/a.test/v1/ws/w", yaml_body_parsed = "metadata: {namespace: shop}" } | namespace/shop/w.a.test/w w.a.test/w in kind/w.a.test import a.test/v1//W//w//shop
"#,
    );
}

#[test]
fn a_vault_mount_holds_the_paths_below_it() {
    check(
        r#"
vault_mount | { path = "team/kv/" } | team/kv/ in team/ import team/kv
vault_mount | { path = "kv", namespace = "team" } | team/kv/ in team/
vault_kv_secret_v2 | { mount = "kv", name = "a/b" } | kv/a/b in kv/ in kv/a/ import kv/data/a/b
vault_generic_secret | { path = "kv/a/b" } | kv/a/b in kv/ in kv/a/ import kv/a/b
vault_generic_secret | { path = "pki/issue", disable_read = true } | in pki/
vault_generic_endpoint | { path = "auth/people/users" } | in auth/ in auth/people/
vault_kv_secret_backend_v2 | { mount = "kv" } | kv//config in kv/ in kv// import kv/config
vault_auth_backend | { type = "approle", path = null } | auth/approle/ in auth/ import approle
vault_auth_backend | { type = "approle", path = unknown } | nothing
vault_approle_auth_backend_role | { backend = "apps", role_name = "web" } | auth/apps/role/web in auth/ in auth/apps/ in auth/apps/role/ import auth/apps/role/web
vault_policy | { name = "Read" } | sys/policies/acl/read in sys/ in sys/policies/ in sys/policies/acl/ import Read
"#,
    );
}

#[test]
fn google_objects_are_known_however_they_are_referred_to() {
    check(
        r#"
google_compute_network | { name = "n" } | projects/p/global/networks/n in projects/p import projects/p/global/networks/n
google_compute_network | { name = "n", project = unknown } | nothing
google_compute_subnetwork | { name = "s", network = "n", region = "far" } | projects/p/regions/far/subnetworks/s in projects/p in projects/p/global/networks/n import projects/p/regions/far/subnetworks/s
google_compute_subnetwork | { name = "s", network = "https://g.test/compute/v1/projects/host/global/networks/n" } | projects/p/regions/r/subnetworks/s in projects/p in projects/host/global/networks/n import projects/p/regions/r/subnetworks/s
google_container_node_pool | { name = "n", cluster = "projects/q/locations/l/clusters/c", location = unknown } | projects/q/locations/l/clusters/c/nodePools/n in projects/q/locations/l/clusters/c import q/l/c/n
google_sql_user | { name = "u", instance = "db", host = "%" } | projects/p/sql/db/users/u@% in projects/p/sql/db
google_storage_bucket_object | { name = "a/b", bucket = "b" } | buckets/b/objects/a/b in buckets/b
google_service_account | { account_id = "ci" } | serviceAccounts/ci@p.iam.gserviceaccount.com in projects/p import projects/p/serviceAccounts/ci@p.iam.gserviceaccount.com
google_service_account | { account_id = "ci", project = "a.test:p" } | in projects/a.test:p
google_storage_bucket_iam_member | { bucket = "b/b", role = "roles/x", member = "serviceAccount:ci@p", condition = [] } | buckets/b#iam/roles/x/serviceaccount:ci@p in buckets/b in serviceAccounts/ci@p
google_pubsub_topic_iam_binding | { topic = "t", role = "roles/x", condition = [{ title = "a", expression = "b" }] } | projects/p/topics/t#iam/roles/x?a&b in projects/p/topics/t
google_project_iam_policy | { project = "q" } | projects/q#iam in projects/q
"#,
    );
}

#[test]
fn azure_ids_ignore_case_and_import_ids_keep_it() {
    check(
        r#"
azurerm_resource_group | { name = "Shop" } | /subscriptions/s/resourcegroups/shop import /subscriptions/s/resourceGroups/Shop
azurerm_lb | { name = "L", resource_group_name = "G" } | /subscriptions/s/resourcegroups/g/providers/microsoft.network/loadbalancers/l in /subscriptions/s/resourcegroups/g import /subscriptions/s/resourceGroups/G/providers/Microsoft.Network/loadBalancers/L
azurerm_mssql_database | { name = "d", server_id = "/S" } | /s/databases/d in /s import /S/databases/d
azurerm_storage_container | { name = "c", storage_account_name = "a" } | storage/a/containers/c in storage/a
azurerm_storage_container | { name = "c", storage_account_id = "/x/a" } | storage/a/containers/c in storage/a import /x/a/blobServices/default/containers/c
azurerm_key_vault_secret | { name = "s", key_vault_id = "/v" } | /v/secrets/s in /v
azurerm_role_assignment | { scope = "/x", principal_id = "u", role_definition_name = "Reader", role_definition_id = unknown, id = unknown } | /x/roles/reader/u in /x
azurerm_management_lock | { name = "l", scope = "/x" } | /x/providers/microsoft.authorization/locks/l import /x/providers/Microsoft.Authorization/locks/l
"#,
    );
}

/// Each line has a type and the form of its import id in the provider's manual. An attribute's value is its own name.
#[test]
fn import_ids_have_the_documented_form() {
    let rules = Rules::default();
    let mut wrong = Vec::new();
    for line in include_str!("import-ids.txt").lines() {
        let (type_name, expected) = line.split_once(' ').unwrap();
        let (location, entry) = entry_of(&rules, type_name);
        let names = entry.attributes().map(|(name, _)| &**name).chain(["project", "region", "zone"]);
        let object =
            Value::object(names.collect::<std::collections::BTreeSet<_>>().into_iter().map(|name| match name {
                "network" => (name, Value::from("projects/p/global/networks/n")),
                "key_ring" => (name, Value::from("projects/p/locations/l/keyRings/r")),
                _ => (name, Value::from(name)),
            }));
        let found = location.view(entry, &object).import_id();
        if found.as_deref() != Some(expected) {
            wrong.push(format!("{type_name} gives {found:?}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_request_leaves_what_is_unknown_to_the_providers_defaults() {
    let rules = Rules::default();
    for (type_name, object, expected) in [
        ("google_compute_router", r#"{ name = "n", region = unknown }"#, Some("projects/p/regions/r/routers/n")),
        ("google_compute_router", r#"{ name = unknown }"#, None),
        ("vault_auth_backend", r#"{ type = "approle", path = unknown }"#, Some("approle")),
    ] {
        let (location, entry) = entry_of(&rules, type_name);
        let request = location.as_requested(entry, &value(object));
        assert_eq!(location.view(entry, &request).import_id().as_deref(), expected, "{type_name} {object}");
    }
}

#[test]
fn a_policy_lists_the_bindings_and_members_that_it_keeps() {
    let rules = Rules::default();
    let view = |type_name: &str, object: &str| {
        let (location, entry) = entry_of(&rules, type_name);
        let view = location.view(entry, &value(object));
        let texts = |ids: Vec<GlobalId>| ids.into_iter().map(|id| id.text).collect::<Vec<_>>();
        (texts(view.ids()), view.lists().map(texts), texts(view.listed_in()))
    };
    let data = r#"jsonencode({ bindings = [{ role = "r", members = ["user:A"] }] })"#;
    let (policy, in_policy, _) =
        view("google_project_iam_policy", &format!("{{ project = \"p\", policy_data = {data} }}"));
    let (binding, in_binding, _) =
        view("google_project_iam_binding", r#"{ project = "p", role = "r", members = ["user:a"], condition = [] }"#);
    let (member, _, lists) =
        view("google_project_iam_member", r#"{ project = "p", role = "r", member = "user:a", condition = [] }"#);
    assert_eq!(lists, [policy, binding.clone()].concat());
    assert_eq!(in_policy, Some([binding, member.clone()].concat()));
    assert_eq!(in_binding, Some(member));
    assert_eq!(view("google_project_iam_policy", r#"{ project = "p", policy_data = unknown }"#).1, None);
}

#[test]
fn configurations_share_ids_only_where_they_surely_reach_one_system() {
    let dir = tempfile::tempdir().unwrap();
    let kubeconfig = dir.path().join("config");
    let text = "current-context: here
contexts: [{name: here, context: {cluster: k}}, {name: there, context: {cluster: other}}]
clusters: [{name: k, cluster: {server: 'https://k'}}, {name: other, cluster: {server: 'https://other'}}]";
    std::fs::write(&kubeconfig, text).unwrap();

    let rules = Rules::default();
    let prefix = |alias: &str, configuration: &str| {
        let (provider, settings) = configuration.split_once(' ').unwrap();
        let settings = settings.replace("FILE", &format!("{:?}", kubeconfig.to_str().unwrap()));
        let settings = Some(settings.as_str()).filter(|&settings| settings != "unread");
        location(&rules, provider, alias, settings).id("", crate::value::Marks::NONE).text
    };
    for [one, other, expected] in table(
        r#"
kubernetes { host = "https://k:443/" } | helm { kubernetes = { host = "k" } } | same
kubernetes { host = "k" } | helm { kubernetes = [{ host = null, config_path = FILE, config_context = "here" }] } | same
kubernetes { config_paths = [FILE], config_path = FILE } | kubectl { config_path = FILE, load_config_file = null } | same
kubernetes { host = "other" } | kubernetes { config_path = FILE, config_context = "there" } | same
kubernetes { config_path = FILE, config_context = "here" } | kubernetes { config_path = FILE, config_context = "there" } | apart
kubernetes { config_path = "/no/such/file" } | kubernetes { config_path = "/no/such/file" } | apart
kubernetes { host = "k", proxy_url = "a" } | kubernetes { host = "k", proxy_url = "b" } | apart
kubernetes { host = "k", tls_server_name = "gate" } | kubernetes { host = "k", tls_server_name = "gate" } | apart
kubernetes { host = unknown } | kubernetes { host = unknown } | apart
kubernetes unread | kubernetes unread | apart
vault { address = "v", namespace = "n", token = "a" } | vault { address = "https://v/", namespace = "n", token = "b" } | same
vault { address = "v", namespace = "/", token = "a" } | vault { address = "v", namespace = "/", token = "b" } | apart
vault { address = "v", namespace = "/", token = "a" } | vault { address = "v", namespace = "/", token = "a" } | same
google { project = "a" } | google-beta { project = "b", dns_custom_endpoint = null } | same
google { project = "a" } | google { project = "a", dns_custom_endpoint = "http://localhost" } | apart
"#,
    ) {
        let found = if prefix("a", one) == prefix("b", other) { "same" } else { "apart" };
        assert_eq!(found, expected, "{one} and {other}");
    }
}

#[test]
fn locals_are_checked_where_they_are_used() {
    let read = |text: &str| Rules::new(Some(&Source::new("settle.hcl", text)));
    let rules =
        read("locals {\n a = \"x/${self.name}\"\n b = \"${local.a}/${type}\"\n}\ntype \"acme_a\" { id = local.b }")
            .unwrap();
    let (location, entry) = entry_of(&rules, "acme_a");
    assert!(location.view(entry, &value(r#"{ name = "n" }"#)).ids()[0].text.ends_with("/x/n/acme_a"));
    assert!(location.view(entry, &value("{ name = null }")).ids().is_empty());

    for (text, summary) in [
        ("type \"acme_a\" { id = local.a }", "Unknown local"),
        ("locals { a = local.a }", "Unknown local"),
        ("locals { a = 1 }\nlocals { a = 2 }", "Duplicate local"),
        ("locals { a = config.x }\ntype \"acme_a\" { id = local.a }", "Unknown name \"config\""),
        ("type \"acme_a\" { id = id }", "Unknown name \"id\""),
    ] {
        assert_eq!(read(text).err().unwrap()[0].summary, summary, "{text}");
    }
}
