//! Reads a state file that an argument names.

use std::io::Read;
use std::path::Path;

use crate::diagnostic::Result;
use crate::state::State;
use crate::store::{Codec, Failure};
use crate::workdir::{Workdir, files};

/// The path `-` is standard input. The file may be plain, as from `state pull`, or encrypted.
pub async fn read(workdir: &Workdir, path: &Path) -> Result<State> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes).map_err(|error| files::failure("read", path, error))?;
    } else {
        bytes = files::read(path)?;
    }
    let codec = Codec { plain_fallback: true, ..workdir.encryption_for(&bytes)?.state()? };
    match codec.decode(&bytes).await {
        Ok(snapshot) => Ok(snapshot.state),
        Err(Failure::Unreadable(error)) => Err(files::failure("read the state in", path, error)),
        Err(failure) => Err(files::failure("read the state in", path, failure)),
    }
}
