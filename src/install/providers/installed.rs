//! The providers that `init` installed, checked before every use.

use std::collections::BTreeMap;
use std::path::Path;

use super::hosts::under;
use super::lock_file::{self, LockFile, Locked};
use super::package::{contents_hash, executable, platform, short_name};
use super::{Requirements, external};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::Installation;
use crate::install::cache::Cache;
use crate::install::settings::Settings;
use crate::plugin::{Location, Plugin};

/// A provider that is ready to start.
pub struct InstalledProvider {
    /// Under the host name that the lock file gives it: Terraform's, if it has both, so that Terraform can read the state.
    pub source: ProviderSource,
    /// `None` for a development override or a running process.
    pub version: Option<String>,
    pub plugin: Plugin,
}

impl Installation {
    /// The installed providers, checked against the lock file, and warnings. Errors say to run `init`.
    pub fn providers(&self, required: &Requirements) -> Result<(Vec<InstalledProvider>, Diagnostics)> {
        if external(required).next().is_none() {
            return Ok(Default::default());
        }
        let (settings, lock, cache) = (self.settings()?, LockFile::read(&self.dir)?, Cache::of_user());
        let mut errors = Diagnostics::default();
        let find = |(source, constraints)| {
            errors.keep(
                supplied(settings, source, &self.dir)
                    .unwrap_or_else(|| self.verified(source, constraints, &lock, &cache)),
            )
        };
        let providers = external(required).filter_map(find).collect();
        errors.or((providers, override_warning(settings, required).into_iter().collect()))
    }

    /// The lock file's version of each provider.
    pub fn locked_versions(&self) -> Result<BTreeMap<ProviderSource, String>> {
        let mut versions = BTreeMap::new();
        // OpenTofu's entry comes first, and is the one in use.
        for locked in LockFile::read(&self.dir)?.entries() {
            versions.entry(locked.source.clone()).or_insert_with(|| locked.version.to_string());
        }
        Ok(versions)
    }

    fn verified(
        &self,
        source: &ProviderSource,
        constraints: &Constraints,
        lock: &LockFile,
        cache: &Cache,
    ) -> Result<InstalledProvider, Diagnostic> {
        let (name, file) = (short_name(source), lock_file::NAME);
        let inconsistent = |detail| Diagnostic::error("Inconsistent dependency lock file", detail);
        let unusable = |cause| {
            Diagnostic::error(
                "Required plugins are not installed",
                format!("{cause}. Run `settle init` to install it."),
            )
        };
        let Some(locked) = lock.get(source) else {
            return Err(inconsistent(format!("Provider {name} is required, but is not in {file}. Run `settle init`.")));
        };
        // The same version may be locked for both engines, and either's `init` may have been the last.
        let is_installed =
            |it: &Locked| !it.hashes.is_empty() && it.build(&platform()).unpacked_in(&self.providers_dir()).is_dir();
        let twin = lock.twin_of(locked);
        let locked = twin.filter(|twin| !is_installed(locked) && is_installed(twin)).unwrap_or(locked);
        let build = locked.build(&platform());
        if !constraints.allows(&build.version) {
            let advice = "Run `settle init -upgrade`.";
            return Err(inconsistent(format!("{file} has {build}, which does not match \"{constraints}\". {advice}")));
        }
        let dir = build.unpacked_in(&self.providers_dir());
        if !dir.is_dir() {
            return Err(unusable(format!("Provider {build} is not in {}", self.providers_dir().display())));
        }
        let unreadable = |error| unusable(format!("Provider {build} cannot be read: {error}"));
        let hash = contents_hash(&dir, cache).map_err(unreadable)?;
        if !locked.accepts(&[&hash]) {
            return Err(unusable(format!("The installed package of {build} matches no checksum in {file}")));
        }
        let location = Location::Executable(executable(&dir, source).map_err(unreadable)?);
        let plugin =
            Plugin::new(build.source.clone(), location, self.dir.clone(), cache.schema_file(&source.name, &hash));
        let source = lock
            .exactly(&under(ProviderSource::TERRAFORM_HOST, source))
            .filter(|it| it.source == *source)
            .map_or(build.source, |it| it.source.clone());
        Ok(InstalledProvider { source, version: Some(build.version.to_string()), plugin })
    }
}

/// The provider, if the user runs it or has a build of their own.
fn supplied(settings: &Settings, source: &ProviderSource, dir: &Path) -> Option<Result<InstalledProvider, Diagnostic>> {
    let location = match settings.running.get(source) {
        Some(running) => Ok(running.clone()),
        None => executable(&dir.join(settings.dev_overrides.get(source)?), source)
            .map(Location::Executable)
            .map_err(|error| error.report(format!("Invalid dev_overrides entry for {}", short_name(source)))),
    };
    let plugin = location.map(|location| Plugin::new(source.clone(), location, dir.into(), None));
    Some(plugin.map(|plugin| InstalledProvider { source: source.clone(), version: None, plugin }))
}

pub fn override_warning(settings: &Settings, required: &Requirements) -> Option<Diagnostic> {
    let used =
        settings.dev_overrides.iter().filter(|(source, _)| required.contains_key(source) && !source.is_built_in());
    let lines: Vec<_> = used.map(|(source, dir)| format!("\n - {} in {}", short_name(source), dir.display())).collect();
    let detail = format!(
        "These providers come from dev_overrides, and are not checked against the lock file:{}",
        lines.concat()
    );
    (!lines.is_empty()).then(|| Diagnostic::warning("Provider development overrides are in effect", detail))
}
