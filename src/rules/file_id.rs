//! One spelling for each file on this machine.

use std::path::{Component, Path, PathBuf};

/// The path with its directories resolved, from the working directory if it is under that. The file need not exist.
pub fn canonical(path: &str) -> String {
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let mut resolved = PathBuf::new();
    let whole = here.join(path);
    for component in whole.components() {
        // Only a directory is followed: deleting a link to a file leaves that file alone.
        if resolved.is_symlink()
            && let Ok(target) = resolved.canonicalize()
        {
            resolved = target;
        }
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
    }
    resolved.strip_prefix(&here).unwrap_or(&resolved).to_string_lossy().into_owned()
}
