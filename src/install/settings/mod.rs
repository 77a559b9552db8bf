//! The user's own settings for installing: the CLI configuration files, and the variables that go with them.

mod locations;
mod method;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use self::method::{Method, Origin};
use self::syntax::{Entry, Mistake};
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, did_you_mean};
use crate::plugin::Location;

/// The process's variables, without the empty ones.
pub type Environment = BTreeMap<String, String>;

/// Has no `Debug`, because it holds tokens.
#[derive(Default)]
pub struct Settings {
    /// From `provider_installation`. Without that block, see [`Settings::implied_mirrors`].
    pub methods: Option<Vec<Method>>,
    pub dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    pub running: BTreeMap<ProviderSource, Location>,
    pub plugin_cache: Option<PathBuf>,
    /// Whether a package in the plugin cache is used although the lock file has no checksum for it.
    pub trust_plugin_cache: bool,
    /// Whether even OpenTofu's registry must sign every package.
    pub require_signatures: bool,
    /// The services of each host that has a `host` block.
    pub hosts: BTreeMap<String, BTreeMap<String, String>>,
    pub warnings: Diagnostics,
    tokens: BTreeMap<String, String>,
    environment: Environment,
}

impl Settings {
    pub fn of_user() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok()).filter(|(_, value)| !value.is_empty())
        };
        Self::load(std::env::vars_os().filter_map(text).collect())
    }

    fn load(environment: Environment) -> Result<Self> {
        let mut settings = Self { environment, ..Self::default() };
        for file in locations::files(&settings.environment) {
            let name = file.display().to_string();
            if file.exists() {
                settings.read(&*crate::config::read_source(&file, &name)?)?;
            } else {
                let detail = format!("TF_CLI_CONFIG_FILE names {name}, which does not exist.");
                settings.warnings.push(Diagnostic::warning("No CLI configuration file", detail));
            }
        }
        settings.read_environment()?;
        Ok(settings)
    }

    pub fn token(&self, host: &str) -> Option<String> {
        self.tokens.get(host).cloned()
    }

    /// The directories that are searched when there is no `provider_installation` block.
    pub fn implied_mirrors(&self, root: &Path) -> Vec<PathBuf> {
        locations::implied_mirrors(&self.environment, root)
    }

    /// Whether the user supplies this provider, so that it is neither installed nor locked.
    pub fn supplies(&self, source: &ProviderSource) -> bool {
        self.dev_overrides.contains_key(source) || self.running.contains_key(source)
    }

    fn read(&mut self, file: &Source) -> Result<()> {
        let place = |Mistake(cause, offset)| {
            let line = file.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            format!("{} line {line}: {cause}.", file.name)
        };
        let invalid = |mistake| Diagnostic::error("Invalid CLI configuration", place(mistake));
        for entry in syntax::parse(&file.text).map_err(invalid)? {
            if !self.read_entry(&entry).map_err(invalid)? {
                let known = ["provider_installation", "credentials", "host", "plugin_cache_dir"];
                let detail = place(entry.mistake("has no effect in settle")) + &did_you_mean(&entry.key, known);
                self.warnings.push(Diagnostic::warning("Unsupported CLI setting", detail));
            }
        }
        Ok(())
    }

    /// Whether it is a setting that we have.
    fn read_entry(&mut self, entry: &Entry) -> Result<bool, Mistake> {
        match &*entry.key {
            "plugin_cache_dir" => self.plugin_cache = Some(locations::expand(entry.text()?, &self.environment)),
            "plugin_cache_may_break_dependency_lock_file" => self.trust_plugin_cache = entry.text()? == "true",
            "credentials" => {
                for host in entry.entries()? {
                    let token = host.get("token")?.ok_or_else(|| host.mistake("has no token"))?;
                    self.tokens.insert(host_name(&host.key), token.text()?.into());
                }
            }
            "host" => {
                for host in entry.entries()? {
                    let listed = host.get("services")?.map(Entry::entries).transpose()?.unwrap_or_default();
                    // Services that we do not use, such as `login.v1`, may be objects.
                    let services = listed.iter().filter_map(|each| Some((each.key.clone(), each.text().ok()?.into())));
                    self.hosts.insert(host_name(&host.key), services.collect());
                }
            }
            "provider_installation" if self.methods.is_some() => return Err(entry.mistake("may be given only once")),
            "provider_installation" => self.read_methods(entry)?,
            // settle never looks for a newer release of itself, which is all that these ask.
            "disable_checkpoint" | "disable_checkpoint_signature" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_methods(&mut self, block: &Entry) -> Result<(), Mistake> {
        let mut methods = Vec::new();
        for entry in block.entries()? {
            if entry.key != "dev_overrides" {
                methods.push(method::read(entry)?);
                continue;
            }
            for each in entry.entries()? {
                let source = each.key.parse().map_err(|_| each.mistake("is not a provider's address"))?;
                self.dev_overrides.insert(source, each.text()?.into());
            }
        }
        self.methods = Some(methods);
        Ok(())
    }

    fn read_environment(&mut self) -> Result<()> {
        let variable = |name: &str| self.environment.get(name).map(String::as_str);
        self.plugin_cache = variable("TF_PLUGIN_CACHE_DIR").map(PathBuf::from).or(self.plugin_cache.take());
        self.trust_plugin_cache |=
            variable("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE").is_some_and(|on| on != "0");
        self.require_signatures = variable("OPENTOFU_ENFORCE_GPG_VALIDATION") == Some("true");
        for (name, token) in &self.environment {
            if let Some(host) = name.strip_prefix("TF_TOKEN_") {
                self.tokens.insert(host_name(&host.replace("__", "-").replace('_', ".")), token.clone());
            }
        }
        if let Some(json) = variable("TF_REATTACH_PROVIDERS") {
            self.running = read_running(json)
                .map_err(|cause| Diagnostic::error("Invalid TF_REATTACH_PROVIDERS", format!("Cause: {cause}.")))?;
        }
        Ok(())
    }
}

fn host_name(written: &str) -> String {
    written.strip_suffix(":443").unwrap_or(written).to_lowercase()
}

fn read_running(json: &str) -> Result<BTreeMap<ProviderSource, Location>, serde_json::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Running {
        #[serde(default)]
        protocol_version: u32,
        addr: Address,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Address {
        network: String,
        string: String,
    }

    let location = |Running { protocol_version, addr }| Location::Running {
        // Providers from before protocol 6 do not say.
        protocol: if protocol_version == 0 { 5 } else { protocol_version },
        network: addr.network,
        address: addr.string,
    };
    let running: BTreeMap<ProviderSource, Running> = serde_json::from_str(json)?;
    Ok(running.into_iter().map(|(source, running)| (source, location(running))).collect())
}
