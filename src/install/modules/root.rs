//! `init -from-module`: fills an empty root directory with a copy of a module.
//!
//! Invariant: no file of the user's is replaced, and the directory stays empty if the module cannot be fetched.

use std::fs;
use std::path::Path;

use super::fetch::{self, on_own_thread};
use super::source::ModuleSource;
use crate::config::cleaned;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::error::{AtPath, Error};
use crate::install::files::{self, Stage};
use crate::install::network::Network;
use crate::install::settings::Settings;
use crate::install::{Installation, Progress};

impl Installation {
    /// `source` is that of a module call, or a path from the root directory. Gives warnings.
    pub fn copy_module_here(&self, source: &str, progress: Progress<'_>) -> Result<Diagnostics> {
        let failed = |error: Error| error.report("Could not copy the module");
        let is_ours = |name: &String| name == ".terraform" || self.data_dir.starts_with(self.dir.join(name));
        if let Some(name) = files::names(&self.dir).map_err(failed)?.into_iter().find(|name| !is_ours(name)) {
            let detail = format!(
                "-from-module needs an empty directory, and this one has {name}. To initialize what is here, leave \
                 the flag out."
            );
            return Err(Diagnostic::error("The directory is not empty", detail).into());
        }
        Ok(self.fill(source, self.settings()?, progress).map_err(failed)?)
    }

    fn fill(&self, source: &str, settings: &Settings, progress: Progress<'_>) -> Result<Diagnostics, Error> {
        let stage = Stage::beside(&self.data_dir.join("from-module"))?;
        let is_path = matches!(source.split('/').next(), Some("." | ".."));
        let (dir, warnings) = if is_path && !source.contains("//") && self.dir.join(source).is_dir() {
            progress(&format!("Copying configuration from {source}..."));
            (self.dir.join(source), Diagnostics::default())
        } else {
            let source = ModuleSource::parse(&if is_path { self.absolute(source) } else { source.into() })?;
            progress(&format!("Copying configuration from {}...", source.package.shown()));
            let fetched = on_own_thread(async || {
                fetch::fetch(&source.package, &Default::default(), &stage, &Network::new(settings), progress).await
            })?;
            let subdir = fetch::find_subdir(&stage.draft(), &fetched.subdir.join(&source.subdir))?;
            (stage.draft().join(subdir), fetched.warnings)
        };

        // A local module may hold this very directory. As in OpenTofu, names that start with a dot stay behind.
        let (dir, here) = (dir.canonicalize().at(&dir)?, self.dir.canonicalize().at(&self.dir)?);
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let copy = tempfile::Builder::new().prefix(".from-module").tempdir_in(&here).at(&here)?;
        fetch::copy_tree(&dir, copy.path(), |path| path != here && !is_hidden(path))?;
        for entry in fs::read_dir(copy.path()).at(copy.path())? {
            let entry = entry.at(copy.path())?;
            fs::rename(entry.path(), here.join(entry.file_name())).at(&entry.path())?;
        }
        Ok(warnings)
    }

    /// Keeps a `//` and what follows it.
    fn absolute(&self, source: &str) -> String {
        let (path, rest) = source.split_at(source.find("//").unwrap_or(source.len()));
        format!("{}{rest}", cleaned(&self.dir.join(path)).display())
    }
}
