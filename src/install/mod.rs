//! Finds, fetches and verifies providers and modules.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::address::{ModulePath, ProviderSource};
use crate::config::{Constraints, ModuleCall};
use crate::diagnostic::{Diagnostics, Result};
use crate::plugin::Plugin;

pub type Requirements = BTreeMap<ProviderSource, Constraints>;

/// A root directory and its data directory, with the CLI configuration file. Built-in providers are passed over.
pub struct Installation {}

#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    pub plugin_dirs: Vec<PathBuf>,
    pub upgrade: bool,
    pub readonly_lock: bool,
}

/// A provider that is ready to start.
pub struct InstalledProvider {
    /// Under the host name that the lock file gives it.
    pub source: ProviderSource,
    /// `None` for a development override or a running process.
    pub version: Option<String>,
    pub plugin: Plugin,
}

/// Is told each line of progress.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

impl Installation {
    pub fn new(dir: PathBuf, data_dir: PathBuf) -> Self {
        todo!()
    }
    /// Installs providers and writes the lock file. Gives warnings.
    pub async fn install_providers(
        &self,
        required: &Requirements,
        options: &InitOptions,
        progress: Progress<'_>,
    ) -> Result<Diagnostics> {
        todo!()
    }
    /// The installed providers, checked against the lock file, and warnings. Errors say to run `init`.
    pub fn providers(&self, required: &Requirements) -> Result<(Vec<InstalledProvider>, Diagnostics)> {
        todo!()
    }
    /// The lock file's version of each provider.
    pub fn locked_versions(&self) -> Result<BTreeMap<ProviderSource, String>> {
        todo!()
    }
    /// Adds checksums for `platforms` to the lock file, from the registries or from the given mirror.
    pub async fn lock_providers(
        &self,
        required: &Requirements,
        platforms: &[String],
        fs_mirror: Option<&std::path::Path>,
        net_mirror: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<()> {
        todo!()
    }
    pub async fn mirror_providers(
        &self,
        required: &Requirements,
        platforms: &[String],
        target: &std::path::Path,
        progress: Progress<'_>,
    ) -> Result<()> {
        todo!()
    }
    /// Reads the manifest of installed modules.
    pub fn modules(&self) -> Result<Modules<'_>> {
        todo!()
    }
}

/// The modules under the data directory. Directories are relative to the root directory.
pub struct Modules<'a> {
    installation: &'a Installation,
}

impl Modules<'_> {
    /// Where `init` put a module whose source is not a local path.
    pub fn find(&self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf> {
        todo!()
    }
    /// Fetches the module unless it is there already. Blocks, also when called on a runtime's thread.
    pub fn fetch(
        &mut self,
        path: &ModulePath,
        call: &ModuleCall,
        upgrade: bool,
        progress: Progress<'_>,
    ) -> Result<PathBuf> {
        todo!()
    }
    /// Writes the manifest for the loaded configuration, local modules included.
    pub fn save(self, config: &crate::config::Config) -> Result<()> {
        todo!()
    }
}
