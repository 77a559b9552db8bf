//! Reads kubeconfig files: which cluster to reach, and as whom.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::eval;

/// As in a kubeconfig. Once loaded, what a path named is in its `_data` field, decoded.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Cluster {
    pub server: Option<String>,
    pub certificate_authority: Option<PathBuf>,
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
    pub client_certificate: Option<PathBuf>,
    pub client_certificate_data: Option<String>,
    pub client_key: Option<PathBuf>,
    pub client_key_data: Option<String>,
    pub exec: Option<Plugin>,
    #[serde(rename = "as")]
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    pub as_user_extra: Option<Json>,
    pub auth_provider: Option<Json>,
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

/// The names that take the place of the current context, and of its parts.
pub struct Choice {
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
}

/// Why a kubeconfig cannot be used. It quotes no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

type Result<T> = std::result::Result<T, Unusable>;

fn unusable(problem: impl Into<String>) -> Unusable {
    Unusable(problem.into())
}

/// Files that do not exist are passed over, since teams list a file that only some machines have.
pub fn read(paths: &[PathBuf], choice: Choice) -> Result<(Cluster, User)> {
    let mut kubeconfig = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        kubeconfig.add(path)?;
    }
    kubeconfig.choose(choice)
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

    fn choose(&self, choice: Choice) -> Result<(Cluster, User)> {
        #[derive(Default, Deserialize)]
        struct Context {
            cluster: Option<String>,
            user: Option<String>,
        }
        let name = choice.context.or(self.current_context.clone());
        let (context, _): (Context, _) = self.find("context", name)?;

        let name = choice.cluster.or(context.cluster);
        let (mut cluster, dir): (Cluster, _) = self.find("cluster", name)?;
        load_pem(&mut cluster.certificate_authority_data, cluster.certificate_authority.as_deref(), dir)?;

        let name = choice.user.or(context.user);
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
