//! Reads and writes the files that a command names, with errors that say which.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::os::lock;
use crate::state::State;
use crate::store::Envelope;

pub fn failure(doing: &str, path: &Path, error: impl std::fmt::Display) -> Diagnostics {
    Diagnostic::error(format!("Cannot {doing} {}", path.display()), format!("{error}.")).into()
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| failure("read", path, error))
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| failure("read", path, error)),
    }
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| failure("create", path, error))
}

/// Keeps a slip in a flag such as `-out` from destroying a state.
pub fn refuse_state(path: &Path) -> Result<()> {
    let is_state = |bytes: Vec<u8>| {
        Envelope::parse(&bytes).map_or_else(|| State::decode(&bytes).is_ok(), |envelope| envelope.holds_state())
    };
    if path.is_file() && fs::read(path).is_ok_and(is_state) {
        return Err(failure("write", path, "It holds a state. Choose another name"));
    }
    Ok(())
}

/// For a file that holds no secrets.
pub fn write(path: &Path, text: &str) -> Result<()> {
    refuse_state(path)?;
    fs::write(path, text).map_err(|error| failure("write", path, error))
}

/// Replaces the file whole or not at all, with one that only its owner can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        // A device or a pipe, such as /dev/null, must not be replaced.
        if fs::metadata(&target).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(target, bytes);
        }
        // Its holder would go on saving to a file that has lost its name.
        if File::open(&target).and_then(|file| lock::is_locked(&file)).unwrap_or(false) {
            return Err(io::Error::other("It is a state or a journal that is in use. Choose another name"));
        }
        let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.persist(target).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(|error| failure("write", path, error))
}

/// Opens a file to add to. If it is new, only its owner can read it.
pub fn append_private(path: &Path) -> Result<File> {
    if !path.exists() {
        write_private(path, &[])?;
    }
    File::options().append(true).open(path).map_err(|error| failure("write", path, error))
}
