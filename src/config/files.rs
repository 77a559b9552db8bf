//! Decides which files of a directory make up a module, and reads them from the disk or from a saved plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Dialect, read_source};
use crate::diagnostic::{Result, Source};

/// Where the files of a configuration are.
#[derive(Clone, Copy, Debug)]
pub enum Files<'a> {
    /// Under this root directory.
    Disk(&'a Path),
    /// As [`Config::files`](super::Config::files) kept them.
    Saved(&'a BTreeMap<PathBuf, String>),
}

pub struct ModuleFile {
    /// From the root directory.
    pub path: PathBuf,
    pub is_override: bool,
}

/// Each ending, and the one that takes its place if a file has the same stem.
const ENDINGS: [(&str, Option<&str>); 4] =
    [(".tf", Some(".tofu")), (".tf.json", Some(".tofu.json")), (".tofu", None), (".tofu.json", None)];

impl Files<'_> {
    /// The module's files in order of name.
    pub(super) fn list(self, dir: &Path, dialect: Dialect) -> std::io::Result<Vec<ModuleFile>> {
        let mut names = self.names(dir)?;
        if dialect == Dialect::Terraform {
            names.retain(|name| !is_opentofus(name));
        }
        let module_file = |name: &String| {
            let (stem, rival) = ENDINGS.iter().find_map(|(ending, rival)| Some((name.strip_suffix(ending)?, rival)))?;
            // Editors' other leavings, `main.tf~` and `#main.tf#`, do not have our endings.
            let is_ignored =
                name.starts_with('.') || rival.is_some_and(|rival| names.contains(&format!("{stem}{rival}")));
            (!is_ignored).then(|| ModuleFile { path: join(dir, name), is_override: is_override(stem) })
        };
        Ok(names.iter().filter_map(module_file).collect())
    }

    /// The query files of the root directory, in order of name.
    pub(super) fn list_queries(self) -> std::io::Result<Vec<PathBuf>> {
        let is_query = |name: &String| {
            !name.starts_with('.') && [".tfquery.hcl", ".tfquery.json"].iter().any(|ending| name.ends_with(ending))
        };
        Ok(self.names(Path::new("."))?.into_iter().filter(is_query).map(PathBuf::from).collect())
    }

    pub(super) fn names(self, dir: &Path) -> std::io::Result<BTreeSet<String>> {
        let paths = match self {
            Self::Disk(root) => {
                let paths = std::fs::read_dir(root.join(dir))?.map(|entry| Ok(entry?.path()));
                paths.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir())).collect::<std::io::Result<_>>()?
            }
            Self::Saved(files) => {
                let dir = dir.strip_prefix(".").unwrap_or(dir);
                let below =
                    files.range(dir.to_owned()..).map(|(path, _)| path).take_while(|path| path.starts_with(dir));
                below.filter(|path| path.parent() == Some(dir)).cloned().collect::<Vec<_>>()
            }
        };
        Ok(paths.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect())
    }

    /// Reads a file that [`Self::list`] gave.
    pub(super) fn read(self, path: &Path) -> Result<Arc<Source>> {
        let name = path.to_string_lossy();
        match self {
            Self::Disk(root) => read_source(&root.join(path), &name),
            Self::Saved(files) => Ok(Source::new(name, files[path].as_str())),
        }
    }
}

/// Whether a file of this name, without its ending, only overrides blocks.
pub fn is_override(stem: &str) -> bool {
    stem == "override" || stem.ends_with("_override")
}

/// Whether a file of this name is one that only OpenTofu reads.
pub fn is_opentofus(name: &str) -> bool {
    name.ends_with(".tofu") || name.ends_with(".tofu.json")
}

pub fn join(dir: &Path, relative: impl AsRef<Path>) -> PathBuf {
    cleaned(&dir.join(relative))
}

/// Resolves `.` and `..` without asking the disk, as `path.module` and the functions of paths do.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut kept = Vec::new();
    for part in path.components() {
        match (part, kept.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = kept.pop(),
            _ => kept.push(part),
        }
    }
    if kept.is_empty() { ".".into() } else { kept.into_iter().collect() }
}
