//! Writes and reads the file that `plan -out` names.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::files;
use super::workdir::Project;
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::Plan;
use crate::plan::saved::{BackendChoice, ReadError, SavedPlan};

/// `providers` gives the version of each one that made the plan, and `objects` is the checksum of the stored ones.
pub fn write(
    path: &Path,
    plan: Arc<Plan>,
    project: &Project,
    backend: &BackendChoice,
    providers: BTreeMap<ProviderSource, String>,
    objects: u32,
) -> Result<()> {
    files::refuse_state(path)?;
    let modules = project.config.modules.iter();
    let saved = SavedPlan {
        workspace: project.workspace.clone(),
        backend: backend.clone(),
        providers,
        files: project.config.files.clone(),
        module_dirs: modules.map(|(path, module)| (path.to_string(), module.dir.clone())).collect(),
        settle_hcl: project.settle_hcl.as_ref().map(|source| source.text.clone()),
        objects: Some(objects),
        plan,
    };
    files::write_private(path, &saved.encode().map_err(|error| files::failure("write", path, error))?)
}

pub fn read(path: &Path) -> Result<SavedPlan> {
    if path.is_dir() {
        let why = "It is a directory, not a saved plan. To run there, give -chdir=DIR before the command";
        return Err(files::failure("read", path, why));
    }
    SavedPlan::decode(&files::read(path)?).map_err(|error| unreadable(path, &error).into())
}

pub fn unreadable(path: &Path, error: &ReadError) -> Diagnostic {
    let detail = format!("{} cannot be used: {error}. Make a new one with \"settle plan -out=FILE\".", path.display());
    Diagnostic::error("Cannot read the saved plan", detail)
}

/// After a failed plan, an older one at the same path must not be applied in its place. Any other file is left alone.
pub fn discard(path: &Path) {
    if path.is_file() && read(path).is_ok() {
        std::fs::remove_file(path).ok();
    }
}
