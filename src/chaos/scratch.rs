//! A copy of a configuration's directories, for providers, provisioners and other engines to write in.
//!
//! Invariant: it holds no state and no link, so nothing that is done in it reaches the original.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};

/// Removed when dropped.
pub struct Scratch {
    top: tempfile::TempDir,
    /// The root module's directory.
    pub dir: PathBuf,
}

fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let in_data_dir = entry.path().parent().and_then(Path::file_name) == Some(OsStr::new(".terraform"));
    entry.depth() == 0 || !(name == ".git" || name.contains(".tfstate") || (in_data_dir && name != "modules"))
}

impl Scratch {
    /// `dir` is absolute. Each directory keeps its whole path below the top, so that `../modules` still leads there.
    pub fn of(dir: &Path, configs: &[&Arc<Config>]) -> Result<Self> {
        let copy = || -> io::Result<Self> {
            let top = tempfile::Builder::new().prefix("settle-scratch").tempdir()?;
            let place = |path: &Path| {
                top.path().join(path.components().filter(|it| matches!(it, Component::Normal(_))).collect::<PathBuf>())
            };
            let modules = configs.iter().flat_map(|config| config.modules.values()).map(|module| &*module.dir);
            let modules: BTreeSet<&Path> = modules.chain([Path::new(".")]).collect();
            for module in modules {
                let module = fs::canonicalize(dir.join(module))?;
                let entries = WalkDir::new(&module).follow_links(true).into_iter();
                for entry in entries.filter_entry(|it| is_wanted(it) && it.path() != top.path()) {
                    let entry = entry?;
                    let target = place(entry.path());
                    if entry.file_type().is_dir() {
                        fs::create_dir_all(target)?;
                    } else if entry.file_type().is_file() && !target.exists() {
                        fs::copy(entry.path(), target)?;
                    }
                }
            }
            Ok(Self { dir: place(&fs::canonicalize(dir)?), top })
        };
        copy().map_err(|error| Diagnostic::error("Cannot make a scratch copy", format!("{error}.")).into())
    }

    /// A place for files that are no part of the configuration.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.top.path().join(format!(".{name}"))
    }
}
