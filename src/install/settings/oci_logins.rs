//! Credentials for OCI registries: from `oci_credentials` blocks, and from the files that `docker login` and its like write.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::helper::Helper;
use super::syntax::{Entry, Mistake};
use super::{Environment, locations};
use crate::install::error::{AtPath, Error, Result};

/// The name under which Docker's tools file Docker Hub.
const DOCKER_HUB: &str = "index.docker.io";

/// Has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub enum OciLogin {
    Password { user: String, password: String },
    Tokens { access: Option<String>, refresh: Option<String> },
}

#[derive(Clone)]
enum Origin {
    Given(OciLogin),
    /// The end of the name of a `docker-credential-` program.
    DockerHelper(String),
}

#[derive(Default)]
pub struct OciLogins {
    /// Each with the registry or the start of the repositories that it is for. An empty one is for all.
    blocks: Vec<(String, Origin)>,
    ignores_files: bool,
    /// In place of the usual ones.
    files: Option<Vec<PathBuf>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerFile {
    auths: Option<BTreeMap<String, Option<DockerAuth>>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerAuth {
    auth: String,
    identitytoken: String,
}

impl OciLogins {
    /// `block` is named for the repositories that it is for.
    pub fn read_block(&mut self, block: &Entry) -> Result<(), Mistake> {
        const NAMES: [&str; 5] = ["username", "password", "access_token", "refresh_token", "docker_credentials_helper"];
        block.allow_only(&NAMES)?;
        let [user, password, access, refresh, helper] =
            NAMES.map(|name| block.get(name)?.map(|entry| entry.text().map(String::from)).transpose());
        let origin = match (user?, password?, access?, refresh?, helper?) {
            (Some(user), Some(password), None, None, None) => Origin::Given(OciLogin::Password { user, password }),
            (None, None, access @ Some(_), refresh @ Some(_), None) => {
                Origin::Given(OciLogin::Tokens { access, refresh })
            }
            (None, None, None, None, Some(helper)) => Origin::DockerHelper(helper),
            _ => {
                return Err(block.mistake(
                    "needs either username and password, or access_token and refresh_token, or docker_credentials_helper",
                ));
            }
        };
        if self.blocks.iter().any(|(prefix, _)| *prefix == block.key) {
            return Err(block.mistake("has more than one oci_credentials block"));
        }
        self.blocks.push((block.key.clone(), origin));
        Ok(())
    }

    /// Relative paths start at `dir`.
    pub fn read_defaults(&mut self, block: &Entry, dir: &Path) -> Result<(), Mistake> {
        for entry in block.entries()? {
            match &*entry.key {
                "discover_ambient_credentials" => self.ignores_files = !entry.flag()?,
                "docker_style_config_files" => {
                    self.files = Some(entry.texts()?.into_iter().map(|file| dir.join(file)).collect());
                }
                "docker_credentials_helper" => {
                    self.blocks.push((String::new(), Origin::DockerHelper(entry.text()?.into())));
                }
                _ => return Err(entry.mistake(&format!("is not supported in {}", block.key))),
            }
        }
        Ok(())
    }

    /// The login whose prefix has most of the repository's address. Among equals, blocks come before files.
    pub fn find(&self, registry: &str, name: &str, environment: &Environment) -> Result<Option<OciLogin>> {
        let mut all = self.blocks.clone();
        if !self.ignores_files {
            for file in self.files.clone().unwrap_or_else(|| locations::docker_files(environment)) {
                match std::fs::read_to_string(&file) {
                    Err(error) if error.kind() == ErrorKind::NotFound && self.files.is_none() => {}
                    read => all.extend(read_docker_file(&read.at(&file)?, &file)?),
                }
            }
        }
        let address = format!("{registry}/{name}/");
        let fitting =
            all.into_iter().filter(|(prefix, _)| prefix.is_empty() || address.starts_with(&format!("{prefix}/")));
        match fitting.min_by_key(|(prefix, _)| Reverse(prefix.len())) {
            None => Ok(None),
            Some((_, Origin::Given(login))) => Ok(Some(login)),
            Some((_, Origin::DockerHelper(helper))) => ask_docker_helper(&helper, registry),
        }
    }
}

fn read_docker_file(text: &str, path: &Path) -> Result<Vec<(String, Origin)>> {
    // The parser's own words could quote a secret.
    let file: DockerFile = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        Error::Invalid(format!("{} line {} is not as a file of Docker's should be", path.display(), cause.line()))
    })?;
    let mut found = Vec::new();
    for (key, auth) in file.auths.into_iter().flatten() {
        let DockerAuth { auth, identitytoken } = auth.unwrap_or_default();
        let pair = BASE64_STANDARD.decode(auth).ok().and_then(|pair| String::from_utf8(pair).ok()).unwrap_or_default();
        // An entry with neither only notes that a helper has the credentials.
        let login = match pair.split_once(':') {
            _ if !identitytoken.is_empty() => OciLogin::Tokens { access: None, refresh: Some(identitytoken) },
            Some((user, password)) => OciLogin::Password { user: user.into(), password: password.into() },
            None => continue,
        };
        found.push((docker_prefix(&key), Origin::Given(login)));
    }
    let helpers = file.cred_helpers.into_iter().flatten().map(|(key, helper)| (docker_prefix(&key), helper));
    let helpers = helpers.chain(file.creds_store.map(|helper| (String::new(), helper)));
    let named = helpers.filter(|(_, helper)| !helper.is_empty());
    found.extend(named.map(|(prefix, helper)| (prefix, Origin::DockerHelper(helper))));
    Ok(found)
}

/// Older files have a URL, of which only the host counts.
fn docker_prefix(key: &str) -> String {
    let prefix = key.split_once("://").map_or(key, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    if prefix == DOCKER_HUB { "docker.io" } else { prefix }.into()
}

fn ask_docker_helper(name: &str, registry: &str) -> Result<Option<OciLogin>> {
    if name.contains('/') {
        return Err(Error::Invalid(format!("{name:?} is not the name of a Docker credentials helper")));
    }
    let helper = Helper { program: format!("docker-credential-{name}").into(), arguments: Vec::new() };
    let server =
        if registry == "docker.io" { format!("https://{DOCKER_HUB}/v1/") } else { format!("https://{registry}") };
    let output = helper.run(&["get"], &server)?;
    if !output.status.success() && String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        return Ok(None);
    }
    let answer = helper.answer(&output)?;
    let [user, secret] = ["Username", "Secret"].map(|name| answer[name].as_str().unwrap_or_default().to_owned());
    Ok(match &*user {
        _ if secret.is_empty() => None,
        "<token>" => Some(OciLogin::Tokens { access: None, refresh: Some(secret) }),
        _ => Some(OciLogin::Password { user, password: secret }),
    })
}
