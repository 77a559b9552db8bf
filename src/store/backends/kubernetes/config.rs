//! Which cluster to reach and as whom: from kubeconfig files or the pod's service account, under the backend's settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::diagnostic::{Diagnostics, Result};
use crate::store::backends::settings::{Settings, expand_home, invalid};
use crate::{eval, os};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// As in a kubeconfig. Once loaded, what a path named is in its `_data` field, decoded.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Cluster {
    pub server: Option<String>,
    certificate_authority: Option<PathBuf>,
    pub certificate_authority_data: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub proxy_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct User {
    pub token: Option<String>,
    #[serde(rename = "tokenFile")]
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<String>,
    client_certificate: Option<PathBuf>,
    pub client_certificate_data: Option<String>,
    client_key: Option<PathBuf>,
    pub client_key_data: Option<String>,
    pub exec: Option<Plugin>,
    #[serde(rename = "as")]
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    as_user_extra: Option<Json>,
    auth_provider: Option<Json>,
}

/// A program that prints credentials.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Plugin {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub provide_cluster_info: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

/// Several kubeconfig files as one. The first to give something wins.
#[derive(Default)]
struct Kubeconfig {
    current_context: Option<String>,
    /// By kind and name, each with the directory of its file.
    entries: BTreeMap<(&'static str, String), (Json, PathBuf)>,
}

fn unusable(problem: impl std::fmt::Display) -> Diagnostics {
    invalid("config_path", format!("names a kubeconfig that cannot be used: {problem}"))
}

/// `kubectl` writes these for what is not set.
fn drop_blanks(json: &mut Json) {
    if let Json::Object(fields) = json {
        fields.retain(|_, value| !value.is_null() && *value != "");
        fields.values_mut().for_each(drop_blanks);
    }
}

impl Kubeconfig {
    fn add(&mut self, path: &Path) -> Result<()> {
        let text = std::fs::read_to_string(path).map_err(|error| unusable(format!("{}: {error}", path.display())))?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let json = eval::functions::decode_yaml(&text).and_then(|value| value.to_plain_json().ok());
        let mut file: Json = json
            .and_then(|json| serde_json::from_str(&json).ok())
            .ok_or_else(|| unusable(format!("{} is not YAML", path.display())))?;
        drop_blanks(&mut file);
        if self.current_context.is_none() {
            self.current_context = file["current-context"].as_str().map(String::from);
        }
        for kind in ["context", "cluster", "user"] {
            for entry in file[format!("{kind}s")].as_array().into_iter().flatten() {
                let name = entry["name"].as_str().unwrap_or_default().to_owned();
                let dir = path.parent().unwrap_or(Path::new("")).to_owned();
                self.entries.entry((kind, name)).or_insert((entry[kind].clone(), dir));
            }
        }
        Ok(())
    }

    fn find<T: DeserializeOwned + Default>(&self, kind: &'static str, name: Option<String>) -> Result<(T, &Path)> {
        let Some(name) = name else { return Ok((T::default(), Path::new(""))) };
        let found = self.entries.get(&(kind, name.clone()));
        let (json, dir) = found.ok_or_else(|| unusable(format!("it has no {kind} {name:?}")))?;
        let mut json = json.clone();
        drop_blanks(&mut json);
        // The parser's message may quote a secret.
        let entry: Option<T> = serde_json::from_value(json)
            .map_err(|_| unusable(format!("the {kind} {name:?} has a field of the wrong type")))?;
        Ok((entry.unwrap_or_default(), dir))
    }

    fn choose(&self, settings: &Settings) -> Result<(Cluster, User)> {
        #[derive(Default, Deserialize)]
        struct Context {
            cluster: Option<String>,
            user: Option<String>,
        }
        let name = settings.text_or_env("config_context", "KUBE_CTX").or(self.current_context.clone());
        let (context, _): (Context, _) = self.find("context", name)?;

        let name = settings.text_or_env("config_context_cluster", "KUBE_CTX_CLUSTER").or(context.cluster);
        let (mut cluster, dir): (Cluster, _) = self.find("cluster", name)?;
        load_pem(&mut cluster.certificate_authority_data, cluster.certificate_authority.as_deref(), dir)?;

        let name = settings.text_or_env("config_context_auth_info", "KUBE_CTX_AUTH_INFO").or(context.user);
        let (mut user, dir): (User, _) = self.find("user", name)?;
        for (name, given) in [("auth-provider", &user.auth_provider), ("as-user-extra", &user.as_user_extra)] {
            if given.is_some() {
                return Err(unusable(format!("{name:?} is not supported")));
            }
        }
        load_pem(&mut user.client_certificate_data, user.client_certificate.as_deref(), dir)?;
        load_pem(&mut user.client_key_data, user.client_key.as_deref(), dir)?;
        user.token_file = user.token_file.map(|path| dir.join(path));
        // A bare name is looked up on the PATH.
        if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.command.components().count() > 1) {
            plugin.command = dir.join(&plugin.command);
        }
        Ok((cluster, user))
    }
}

fn load_pem(data: &mut Option<String>, path: Option<&Path>, dir: &Path) -> Result<()> {
    let pem = match (&data, path.map(|path| dir.join(path))) {
        (Some(base64), _) => {
            let base64: String = base64.split_whitespace().collect();
            BASE64_STANDARD.decode(base64).map_err(|_| unusable("a certificate or a key is not in base64"))?
        }
        (_, Some(path)) => std::fs::read(&path).map_err(|error| unusable(format!("{}: {error}", path.display())))?,
        _ => return Ok(()),
    };
    *data = Some(String::from_utf8_lossy(&pem).into());
    Ok(())
}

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
        // Teams list a file that only some machines have.
        let mut kubeconfig = Kubeconfig::default();
        for path in paths.iter().filter(|path| path.exists()) {
            kubeconfig.add(path)?;
        }
        kubeconfig.choose(settings)?
    };

    for (field, name, variable) in [
        (&mut cluster.server, "host", "KUBE_HOST"),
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
