//! Finds, fetches and verifies providers and modules.
//!
//! Invariant: what is on disk is laid out as OpenTofu lays it out, so either engine can use the other's `init`.

mod archive;
mod cache;
mod error;
mod files;
mod login;
mod modules;
mod network;
mod oci;
mod openpgp;
mod providers;
mod settings;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use self::cache::Cache;
pub use self::login::Grant;
pub use self::modules::{Helper, Modules};
pub use self::providers::{Hosts, InitOptions, InstalledProvider, Requirements, platform};
pub use self::settings::Origin;
use self::settings::Settings;
use crate::diagnostic::Result;

/// A root directory and its data directory, with the CLI configuration file. Built-in providers are passed over.
pub struct Installation {
    dir: PathBuf,
    data_dir: PathBuf,
    /// Read on first use, so that a configuration that installs nothing never reads them.
    settings: OnceLock<Result<Settings>>,
}

/// Is told each line of progress.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

impl Installation {
    /// A relative `data_dir` is under `dir`.
    pub fn new(dir: PathBuf, data_dir: PathBuf) -> Self {
        Self { data_dir: dir.join(data_dir), dir, settings: OnceLock::new() }
    }

    fn settings(&self) -> Result<&Settings> {
        self.settings.get_or_init(Settings::of_user).as_ref().map_err(Clone::clone)
    }

    fn providers_dir(&self) -> PathBuf {
        self.data_dir.join("providers")
    }

    fn modules_dir(&self) -> PathBuf {
        self.data_dir.join("modules")
    }
}
