//! The Kubernetes provider, and the part of Helm's settings that is the same.
//!
//! The provider keeps its kubeconfig and sends its own tokens. Only the server and its certificate are overridden, which
//! beats every file and variable, so a call cannot go anywhere but to the proxy.

use std::path::PathBuf;

use super::settings::{Changes, Settings, text_of};
use crate::chaos::loopback::http_url;
use crate::chaos::proxy::{Access, Api, Dialect, FRONT_HOST, Fronts, front_certificate};
use crate::diagnostic::Diagnostic;
use crate::kubeconfig::{self, Choice, Cluster, User};

/// The kubeconfig files of the Kubernetes provider: those of the first setting that gives any.
pub fn paths(settings: &Settings<'_>) -> Vec<PathBuf> {
    [single_path(settings), listed_paths(settings), paths_in_environment(settings)]
        .into_iter()
        .find(|paths| !paths.is_empty())
        .unwrap_or_default()
}

pub fn single_path(settings: &Settings<'_>) -> Vec<PathBuf> {
    Vec::from_iter(settings.text_or_env("config_path", "KUBE_CONFIG_PATH").map(|path| settings.path(path)))
}

pub fn listed_paths(settings: &Settings<'_>) -> Vec<PathBuf> {
    settings.each("config_paths").iter().filter_map(text_of).map(|path| settings.path(path)).collect()
}

pub fn paths_in_environment(settings: &Settings<'_>) -> Vec<PathBuf> {
    let paths = settings.variable("KUBE_CONFIG_PATHS").into_iter().flat_map(|list| list.split(':'));
    paths.map(|path| settings.path(path)).collect()
}

pub fn route(settings: &Settings<'_>, paths: &[PathBuf], fronts: &dyn Fronts) -> Result<Changes<'static>, Diagnostic> {
    let (cluster, user) = read_kubeconfig(settings, paths)?;
    let host = settings.text_or_env("host", "KUBE_HOST");
    let Some(server) = host.or(cluster.server.as_deref()) else {
        let reason = match paths.iter().find(|path| !path.exists()) {
            Some(path) => format!("its kubeconfig {} does not exist", path.display()),
            None => "it has neither a host nor a kubeconfig that names one".into(),
        };
        return settings.unrouted(&reason);
    };
    settings.require_loopback(if host.is_some() { "host" } else { "kubeconfig's server" }, server)?;
    let has_plugin = user.exec.is_some() || !settings.each("exec").is_empty();
    settings.refuse_if(has_plugin, "it logs in by running a program")?;
    if settings.text_or_env("proxy_url", "KUBE_PROXY_URL").is_some() || cluster.proxy_url.is_some() {
        return settings.unrouted("it has a proxy of its own");
    }

    let access = access(settings, &cluster, &user);
    let scheme = if access == Access::default() { "http" } else { "https" };
    let url = http_url(server).or_else(|| http_url(&format!("{scheme}://{server}")));
    let url = url.ok_or_else(|| settings.invalid("Its server is not a URL"))?;
    let front = fronts.front(&Api { access, ..settings.api(url, Dialect::Kubernetes) })?;
    Ok(vec![
        ("host", front.into()),
        ("cluster_ca_certificate", front_certificate().into()),
        ("tls_server_name", FRONT_HOST.into()),
        ("insecure", false.into()),
    ])
}

fn read_kubeconfig(settings: &Settings<'_>, paths: &[PathBuf]) -> Result<(Cluster, User), Diagnostic> {
    if !paths.iter().any(|path| path.exists()) {
        return Ok(Default::default());
    }
    let given = |name, variable| settings.text_or_env(name, variable).map(String::from);
    let choice = Choice {
        context: given("config_context", "KUBE_CTX"),
        cluster: given("config_context_cluster", "KUBE_CTX_CLUSTER"),
        user: given("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
    };
    kubeconfig::read(paths, choice).map_err(|why| settings.invalid(format!("Its kubeconfig cannot be used: {why}")))
}

/// The provider's own settings come before the kubeconfig.
fn access(settings: &Settings<'_>, cluster: &Cluster, user: &User) -> Access {
    let given = |name, variable| settings.text_or_env(name, variable).map(String::from);
    let roots = given("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA");
    let certificate = given("client_certificate", "KUBE_CLIENT_CERT_DATA").or(user.client_certificate_data.clone());
    let key = given("client_key", "KUBE_CLIENT_KEY_DATA").or(user.client_key_data.clone());
    Access {
        insecure: settings.flag_or_env("insecure", "KUBE_INSECURE")
            || (cluster.insecure_skip_tls_verify && roots.is_none()),
        roots: roots.or(cluster.certificate_authority_data.clone()),
        server_name: given("tls_server_name", "KUBE_TLS_SERVER_NAME").or(cluster.tls_server_name.clone()),
        identity: certificate.zip(key),
    }
}
