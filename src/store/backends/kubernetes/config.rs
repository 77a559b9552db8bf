//! Which cluster to reach and as whom: from kubeconfig files or the pod's service account, under the backend's settings.

use std::path::{Path, PathBuf};

use crate::diagnostic::Result;
use crate::kubeconfig::{self, Choice, Cluster, Plugin, User, Variable};
use crate::os;
use crate::store::backends::settings::{Settings, expand_home, invalid};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn in_cluster() -> Option<(Cluster, User)> {
    let (host, port) = (os::variable("KUBERNETES_SERVICE_HOST")?, os::variable("KUBERNETES_SERVICE_PORT")?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let dir = Path::new(SERVICE_ACCOUNT);
    let token_file = Some(dir.join("token")).filter(|path| path.exists())?;
    let cluster = Cluster {
        server: Some(format!("https://{host}:{port}")),
        certificate_authority_data: std::fs::read_to_string(dir.join("ca.crt")).ok(),
        ..Cluster::default()
    };
    Some((cluster, User { token_file: Some(token_file), ..User::default() }))
}

fn paths(settings: &Settings) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(settings.text_or_env("config_path", "KUBE_CONFIG_PATH"));
    if paths.is_empty() {
        paths = settings.list("config_paths");
    }
    if let Some(list) = os::variable("KUBE_CONFIG_PATHS").filter(|_| paths.is_empty()) {
        paths = list.split(':').map(String::from).collect();
    }
    paths.iter().map(|path| expand_home(path)).collect()
}

/// The cluster has a server.
pub fn load(settings: &Settings) -> Result<(Cluster, User)> {
    let paths = paths(settings);
    let (mut cluster, mut user) = if settings.flag_or_env("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG")? {
        in_cluster()
            .ok_or_else(|| invalid("in_cluster_config", "is set, but this is not a pod with a service account"))?
    } else if paths.is_empty() {
        in_cluster().unwrap_or_default()
    } else {
        let choice = Choice {
            context: settings.text_or_env("config_context", "KUBE_CTX"),
            cluster: settings.text_or_env("config_context_cluster", "KUBE_CTX_CLUSTER"),
            user: settings.text_or_env("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
        };
        kubeconfig::read(&paths, choice)
            .map_err(|problem| invalid("config_path", format!("names a kubeconfig that cannot be used: {problem}")))?
    };

    for (field, name, variable) in [
        (&mut cluster.server, "host", "KUBE_HOST"),
        (&mut cluster.proxy_url, "proxy_url", "KUBE_PROXY_URL"),
        (&mut cluster.certificate_authority_data, "cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
        (&mut user.client_certificate_data, "client_certificate", "KUBE_CLIENT_CERT_DATA"),
        (&mut user.client_key_data, "client_key", "KUBE_CLIENT_KEY_DATA"),
        (&mut user.username, "username", "KUBE_USER"),
        (&mut user.password, "password", "KUBE_PASSWORD"),
    ] {
        *field = settings.text_or_env(name, variable).or(field.take());
    }
    cluster.insecure_skip_tls_verify |= settings.flag_or_env("insecure", "KUBE_INSECURE")?;
    if settings.get("exec").and_then(|blocks| blocks.items()).is_some_and(|blocks| !blocks.is_empty()) {
        user.token_file = None;
        user.exec = Some(Plugin {
            api_version: settings.required("exec.api_version")?,
            command: settings.required("exec.command")?.into(),
            args: settings.list("exec.args"),
            env: settings.map("exec.env").into_iter().map(|(name, value)| Variable { name, value }).collect(),
            provide_cluster_info: false,
        });
    }
    if let Some(token) = settings.text_or_env("token", "KUBE_TOKEN") {
        (user.token, user.token_file) = (Some(token), None);
    }

    match (&cluster.server, paths.iter().find(|path| !path.exists())) {
        (Some(_), _) => Ok((cluster, user)),
        (None, Some(path)) => Err(invalid("config_path", format!("names {}, which does not exist", path.display()))),
        (None, None) => {
            Err(invalid("host", "is required, unless \"config_path\" or \"in_cluster_config\" gives a server"))
        }
    }
}
