//! Writes and reads the file that `plan -out` names.

use std::path::Path;

use super::files;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::saved::{ReadError, SavedPlan, Stale};

pub fn write(path: &Path, saved: &SavedPlan) -> Result<()> {
    files::refuse_state(path)?;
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

pub fn stale(why: Stale) -> Diagnostic {
    Diagnostic::error("Saved plan is stale", format!("{why} Make a new plan."))
}

pub fn unchangeable(detail: String) -> Diagnostic {
    Diagnostic::error("A saved plan cannot be changed", detail)
}

/// After a failed plan, an older one at the same path must not be applied in its place. Any other file is left alone.
pub fn discard(path: &Path) {
    if path.is_file() && read(path).is_ok() {
        std::fs::remove_file(path).ok();
    }
}
