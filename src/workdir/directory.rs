//! A working directory: where its files are, its workspace, and who hears what happens in it.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files;
use super::interrupt::Interrupt;
use super::reporter::Reporter;
use super::variables::Sources;
use crate::diagnostic::Result;
use crate::encryption::Encryption;
use crate::install::Installation;
use crate::store::Backend;
use crate::{DEFAULT_WORKSPACE, Str};

pub const DEFAULT_DATA_DIR: &str = ".terraform";
/// Under the data directory.
pub const OWN_DIR: &str = "settle";
/// Under the data directory, with the name of the selected workspace.
const WORKSPACE_FILE: &str = "environment";

/// A workspace that holds in place of the selected one.
pub struct FixedWorkspace {
    pub name: String,
    /// What named it, for an error to point to.
    pub origin: &'static str,
}

pub struct Workdir {
    /// Absolute, as are the next two.
    pub dir: PathBuf,
    /// What `path.cwd` gives.
    pub cwd: PathBuf,
    pub data_dir: PathBuf,
    pub fixed_workspace: Option<FixedWorkspace>,
    /// The name of a dialect, which holds in place of that of `settle.hcl`.
    pub fixed_dialect: Option<String>,
    pub variables: Sources,
    /// Whether the configuration includes its `.tfquery.hcl` files.
    pub reads_queries: bool,
    pub reporter: Arc<dyn Reporter>,
    pub interrupt: Interrupt,
    /// Kept once it is loaded, and with it the keys.
    pub(super) encryption: RefCell<Option<Arc<Encryption>>>,
    installation: OnceCell<Installation>,
}

impl Workdir {
    /// `dir` is absolute, and a relative `data_dir` is under it.
    pub fn new(dir: PathBuf, data_dir: &Path, reporter: Arc<dyn Reporter>, interrupt: Interrupt) -> Self {
        Self {
            cwd: dir.clone(),
            data_dir: dir.join(data_dir),
            fixed_workspace: None,
            fixed_dialect: None,
            variables: Sources { dir: dir.clone(), environment: false, assignments: Vec::new() },
            reads_queries: false,
            reporter,
            interrupt,
            encryption: RefCell::default(),
            installation: OnceCell::new(),
            dir,
        }
    }

    /// Takes the configuration from `dir`. What `init` installed, and its lock file, are still those from here.
    pub fn with_configuration_in(self, dir: &Path) -> Result<Self> {
        self.dir.join(dir).read_dir().map_err(|error| files::failure("list", dir, error))?;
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
        let (name, origin) = match &self.fixed_workspace {
            Some(fixed) => (fixed.name.clone(), fixed.origin.into()),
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
}
