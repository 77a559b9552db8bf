//! The user's own settings for installing: the CLI configuration files, and the variables that go with them.

mod helper;
mod locations;
mod method;
mod oci_logins;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

pub use self::helper::Helper;
pub use self::method::{Method, Origin};
pub use self::oci_logins::OciLogin;
use self::oci_logins::OciLogins;
use self::syntax::{Entry, Mistake};
pub use self::template::RepositoryTemplate;
use self::tokens::Tokens;
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, did_you_mean};
use crate::install::error::Error;
use crate::plugin::Location;

pub const TERRAFORM_REGISTRY_VARIABLE: &str = "SETTLE_TERRAFORM_REGISTRY";
const KNOWN: [&str; 8] = [
    "provider_installation",
    "credentials",
    "credentials_helper",
    "oci_credentials",
    "oci_default_credentials",
    "host",
    "plugin_cache_dir",
    "registry_protocols",
];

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
    pub hosts: BTreeMap<String, serde_json::Value>,
    /// Whether Terraform's registry may be asked for a provider whose source names no host.
    pub terraform_registry: bool,
    /// For a provider's package, where its method gives no count.
    pub download_retries: Option<u32>,
    pub registry_retries: Option<u32>,
    pub registry_timeout: Option<Duration>,
    pub tokens: Tokens,
    pub warnings: Diagnostics,
    oci_logins: OciLogins,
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

    pub fn oci_login(&self, registry: &str, repository: &str) -> Result<Option<OciLogin>, Error> {
        self.oci_logins.find(registry, repository, &self.environment)
    }

    /// Where `login` keeps tokens.
    pub fn credentials_file(&self) -> Option<PathBuf> {
        Some(locations::config_dir(&self.environment)?.join("credentials.tfrc.json"))
    }

    /// The only file that is read, if a variable names one.
    pub fn named_file(&self) -> Option<&Path> {
        locations::named_file(&self.environment).map(Path::new)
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
            if !self.read_entry(&entry, Path::new(&file.name)).map_err(invalid)? {
                let detail = place(entry.mistake("has no effect in settle")) + &did_you_mean(&entry.key, KNOWN);
                self.warnings.push(Diagnostic::warning("Unsupported CLI setting", detail));
            }
        }
        Ok(())
    }

    /// Whether it is a setting that we have.
    fn read_entry(&mut self, entry: &Entry, file: &Path) -> Result<bool, Mistake> {
        match &*entry.key {
            "plugin_cache_dir" => {
                // Terragrunt turns the cache off by writing an empty one.
                let dir = locations::expand(entry.text()?, &self.environment);
                self.plugin_cache = Some(dir).filter(|dir| !dir.as_os_str().is_empty());
            }
            "plugin_cache_may_break_dependency_lock_file" => self.trust_plugin_cache = entry.text()? == "true",
            "credentials" => {
                for host in entry.entries()? {
                    let token = host.get("token")?.ok_or_else(|| host.mistake("has no token"))?;
                    self.tokens.in_files.insert(host_name(&host.key), (token.text()?.into(), file.into()));
                }
            }
            "host" => {
                for host in entry.entries()? {
                    let listed = host.get("services")?.map(Entry::entries).transpose()?.unwrap_or_default();
                    let services = listed.iter().map(|each| (&*each.key, each.value.to_json()));
                    self.hosts.insert(host_name(&host.key), services.collect());
                }
            }
            "credentials_helper" => entry.entries()?.into_iter().try_for_each(|helper| self.read_helper(helper))?,
            "oci_credentials" => {
                entry.entries()?.into_iter().try_for_each(|block| self.oci_logins.read_block(block))?
            }
            "oci_default_credentials" => self.oci_logins.read_defaults(entry, file.parent().unwrap_or(file))?,
            "registry_protocols" => {
                entry.allow_only(&["retry_count", "request_timeout_seconds"])?;
                let count = |name| entry.get(name)?.map(Entry::count).transpose();
                self.registry_retries = count("retry_count")?;
                self.registry_timeout = timeout(count("request_timeout_seconds")?);
            }
            "provider_installation" if self.methods.is_some() => return Err(entry.mistake("may be given only once")),
            "provider_installation" => self.read_methods(entry)?,
            // settle never looks for a newer release of itself, which is all that these ask.
            "disable_checkpoint" | "disable_checkpoint_signature" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `block` has the helper's name.
    fn read_helper(&mut self, block: &Entry) -> Result<(), Mistake> {
        if self.tokens.helper.is_some() {
            return Err(block.mistake("is a second credentials_helper, and there may be only one"));
        }
        block.allow_only(&["args"])?;
        let arguments = block.get("args")?.map(Entry::texts).transpose()?.unwrap_or_default();
        let arguments = arguments.into_iter().map(String::from).collect();
        let helper =
            locations::credentials_helper(&self.environment, &block.key).map(|program| Helper { program, arguments });
        if helper.is_none() {
            let detail =
                format!("~/.terraform.d/plugins has no terraform-credentials-{}, so it gives no tokens.", block.key);
            self.warnings.push(Diagnostic::warning("The credentials helper is not installed", detail));
        }
        self.tokens.helper = Some((block.key.clone(), helper));
        Ok(())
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
        self.terraform_registry = match variable(TERRAFORM_REGISTRY_VARIABLE) {
            None | Some("0" | "false") => false,
            Some("1" | "true") => true,
            Some(_) => {
                return Err(
                    Diagnostic::error(format!("Invalid {TERRAFORM_REGISTRY_VARIABLE}"), "It must be 1 or 0.").into()
                );
            }
        };
        // As in OpenTofu, what is not a count is passed over.
        let count = |name| variable(name).and_then(|text| text.parse().ok());
        self.download_retries = count("TF_PROVIDER_DOWNLOAD_RETRY");
        self.registry_retries = count("TF_REGISTRY_DISCOVERY_RETRY").or(self.registry_retries);
        self.registry_timeout = timeout(count("TF_REGISTRY_CLIENT_TIMEOUT")).or(self.registry_timeout);
        for (name, token) in &self.environment {
            if let Some(host) = name.strip_prefix("TF_TOKEN_") {
                self.tokens.in_variables.insert(host_name(&host.replace("__", "-").replace('_', ".")), token.clone());
            }
        }
        if let Some(json) = variable("TF_REATTACH_PROVIDERS") {
            self.running = read_running(json)
                .map_err(|cause| Diagnostic::error("Invalid TF_REATTACH_PROVIDERS", format!("Cause: {cause}.")))?;
        }
        Ok(())
    }
}

/// No time at all leaves the default.
fn timeout(seconds: Option<u32>) -> Option<Duration> {
    seconds.filter(|&seconds| seconds > 0).map(|seconds| Duration::from_secs(seconds.into()))
}

pub fn host_name(written: &str) -> String {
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
