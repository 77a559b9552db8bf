//! Reads a state file that an argument names.

use std::io::Read;
use std::path::Path;

use crate::diagnostic::Result;
use crate::state::State;
use crate::workdir::files;

/// The path `-` is standard input.
pub fn read(path: &Path) -> Result<State> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes).map_err(|error| files::failure("read", path, error))?;
    } else {
        bytes = files::read(path)?;
    }
    State::decode(&bytes).map_err(|error| files::failure("read the state in", path, error))
}
