//! The working directory of a command, with its workspace and what the command may say and ask.
//!
//! The process has changed into this directory, so relative paths in flags start here too.

mod project;
mod questions;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use project::Project;

use super::args::{InputFlag, VariableFlags};
use super::interrupt::Interrupt;
use super::providers::ProviderSet;
use super::view::{Format, View};
use super::{environment, files};
use crate::DEFAULT_WORKSPACE;
use crate::Str;
use crate::config::Config;
use crate::diagnostic::Result;
use crate::engine::{Observer, Setup};
use crate::install::Installation;
use crate::provider::Providers;
use crate::scheduler::Policy;
use crate::store::Backend;

/// Under the data directory.
pub const OWN_DIR: &str = "settle";
/// Under the data directory, with the name of the selected workspace.
const WORKSPACE_FILE: &str = "environment";

pub struct Workdir {
    /// Absolute, as are the next two.
    pub dir: PathBuf,
    /// Where the command was started, before `-chdir`.
    pub cwd: PathBuf,
    pub data_dir: PathBuf,
    installation: OnceCell<Installation>,
    pub view: Arc<View>,
    pub interrupt: Interrupt,
    pub variables: VariableFlags,
    /// Whether questions may be asked.
    pub input: bool,
}

impl Workdir {
    pub fn enter(chdir: Option<&Path>, view: Arc<View>, interrupt: Interrupt) -> Result<Self> {
        let current = || std::env::current_dir().map_err(|error| files::failure("find", Path::new("."), error));
        let cwd = current()?;
        if let Some(dir) = chdir {
            std::env::set_current_dir(dir).map_err(|error| files::failure("change into", dir, error))?;
        }
        let dir = current()?;
        let data_dir = dir.join(environment::data_dir());
        let input = environment::allows_input() && view.format != Format::Stream;
        let installation = OnceCell::new();
        Ok(Self { dir, cwd, data_dir, installation, view, interrupt, variables: VariableFlags::default(), input })
    }

    pub fn with_variables(self, flags: &VariableFlags) -> Self {
        Self { variables: flags.clone(), ..self }
    }

    pub fn with_input(self, flag: &InputFlag) -> Self {
        Self { input: self.input && flag.input, ..self }
    }

    /// Takes the configuration from `dir`. What `init` installed, and its lock file, are still those from here.
    pub fn with_configuration_in(self, dir: &Path) -> Result<Self> {
        dir.read_dir().map_err(|error| files::failure("list", dir, error))?;
        let installation = Installation::new(self.dir.clone(), self.data_dir.clone()).into();
        Ok(Self { dir: self.dir.join(dir), installation, ..self })
    }

    /// Made on first use, so that a run with only built-in providers and local modules reads none of its files.
    pub fn installation(&self) -> &Installation {
        self.installation.get_or_init(|| Installation::new(self.dir.clone(), self.data_dir.clone()))
    }

    /// Where a file of our own goes.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.data_dir.join(OWN_DIR).join(name)
    }

    pub fn workspace(&self) -> Result<Str> {
        let file = self.data_dir.join(WORKSPACE_FILE);
        let (name, origin) = match crate::os::variable("TF_WORKSPACE") {
            Some(name) => (name, "TF_WORKSPACE".into()),
            None => {
                let selected = files::read_if_present(&file)?.unwrap_or_default();
                (String::from_utf8_lossy(&selected).trim().to_owned(), file.display().to_string())
            }
        };
        if name.is_empty() {
            return Ok(DEFAULT_WORKSPACE.into());
        }
        Backend::check_workspace_name(&name).map_err(|mut error| {
            error.detail += &format!("\nThe name comes from {origin}. Correct or remove that.");
            error
        })?;
        Ok(name.into())
    }

    pub fn select_workspace(&self, name: &str) -> Result<()> {
        files::create_dir(&self.data_dir)?;
        files::write(&self.data_dir.join(WORKSPACE_FILE), name)
    }

    /// The providers that `config` needs, already starting in the background.
    pub fn providers(&self, config: &Config) -> Result<ProviderSet> {
        let mut providers = ProviderSet::new(self);
        providers.add(self, config.provider_requirements())?;
        providers.warm_up();
        Ok(providers)
    }

    pub fn setup(
        &self,
        project: &Project,
        providers: Arc<dyn Providers>,
        policy: Policy,
        observer: Box<Observer>,
    ) -> Setup {
        Setup {
            config: project.config.clone(),
            inputs: project.inputs.clone(),
            providers,
            rules: project.rules.clone(),
            policy,
            dir: self.dir.clone(),
            cwd: self.cwd.clone(),
            workspace: project.workspace.clone(),
            recent_file: Some(self.own_file("recent.json")),
            observer,
            interrupt: self.interrupt.subscribe(),
        }
    }
}
