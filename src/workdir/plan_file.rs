//! Writes and reads the file that `plan -out` names.

use std::path::Path;

use super::directory::Workdir;
use super::files;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::saved::{ReadError, SavedPlan, Stale};
use crate::store::{Codec, Envelope};

/// A file that a plan will be saved in, with the key for it.
pub struct Destination<'a> {
    pub path: &'a Path,
    codec: Codec,
}

impl<'a> Destination<'a> {
    /// Gets the key, so that a plan is not made in vain.
    pub async fn new(workdir: &Workdir, path: &'a Path) -> Result<Self> {
        let codec = workdir.encryption()?.plan()?;
        codec.prepare().await.map_err(|failure| files::failure("write", path, failure))?;
        Ok(Self { path, codec })
    }

    pub async fn write(&self, saved: &SavedPlan) -> Result<()> {
        let Self { path, codec } = self;
        files::refuse_state(path)?;
        let plain = saved.encode().map_err(|error| files::failure("write", path, error))?;
        let envelope = codec.encrypt(&plain).await.map_err(|failure| files::failure("write", path, failure))?;
        files::write_private(path, &envelope.map_or(plain, |envelope| envelope.to_bytes()))
    }
}

pub async fn read(workdir: &Workdir, path: &Path) -> Result<SavedPlan> {
    if path.is_dir() {
        let why = "It is a directory, not a saved plan. To run there, give -chdir=DIR before the command";
        return Err(files::failure("read", path, why));
    }
    let saved = decode(workdir, path, &files::read(path)?).await?;
    saved.ok_or_else(|| unreadable(path, &ReadError::NotAPlan).into())
}

/// `None` if the file holds something else. As in OpenTofu, the keys come from the directory as it is now.
pub async fn decode(workdir: &Workdir, path: &Path, content: &[u8]) -> Result<Option<SavedPlan>> {
    let codec = workdir.encryption_for(content)?.plan()?;
    let place = path.display().to_string();
    let decoded = match Envelope::parse(content) {
        Some(envelope) if envelope.holds_state() => return Ok(None),
        Some(envelope) => codec.decrypt(&envelope).await.map(|(plain, _)| SavedPlan::decode(&plain)),
        None => match SavedPlan::decode(content) {
            Ok(saved) => codec.admit_plain().map(|()| Ok(saved)),
            Err(error) => Ok(Err(error)),
        },
    };
    match decoded.map_err(|failure| failure.report("read the saved plan", &place))? {
        Ok(saved) => Ok(Some(saved)),
        Err(ReadError::NotAPlan) => Ok(None),
        Err(error) => Err(unreadable(path, &error).into()),
    }
}

fn unreadable(path: &Path, error: &ReadError) -> Diagnostic {
    let detail = format!("{} cannot be used: {error}. Make a new one with \"settle plan -out=FILE\".", path.display());
    Diagnostic::error("Cannot read the saved plan", detail)
}

pub fn stale(why: Stale) -> Diagnostic {
    let next = if why == Stale::Begun { "To do what remains, give -resume. Or make" } else { "Make" };
    Diagnostic::error("Saved plan is stale", format!("{why} {next} a new plan."))
}

/// After a failed plan, an older one at the same path must not be applied in its place. Any other file is left alone.
pub fn discard(path: &Path) {
    let is_plan = |content: Vec<u8>| {
        Envelope::parse(&content).map_or_else(|| SavedPlan::decode(&content).is_ok(), |it| !it.holds_state())
    };
    if path.is_file() && std::fs::read(path).is_ok_and(is_plan) {
        std::fs::remove_file(path).ok();
    }
}
