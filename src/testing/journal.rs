//! A test's state on disk, with a note of what it takes to destroy it after the test has been killed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stand_ins::is_real;
use crate::Str;
use crate::address::Mode;
use crate::diagnostic::{Diagnostic, Result};
use crate::state::State;
use crate::store::Store;
use crate::value::Value;

/// The note is part of the state, so that it is saved, and encrypted, with it.
const KEY: &str = "settle_test";
const VERSION: u32 = 1;

/// A locked state in a directory of its own.
pub struct Journal {
    pub store: Store,
    pub path: PathBuf,
}

/// Which run last applied to a state, and what it saw.
#[derive(Serialize, Deserialize)]
pub struct Note {
    version: u32,
    pub file: String,
    pub run: Str,
    pub(super) workspace: Str,
    /// Microseconds since the Unix epoch. States are destroyed from the latest to the earliest.
    pub applied_at: i64,
    /// Without those that may be secret, which have to be given again.
    pub(super) variables: BTreeMap<Str, Value>,
    /// By run.
    pub(super) outputs: BTreeMap<Str, Value>,
}

impl Note {
    pub(super) fn new(
        file: &str,
        run: &Str,
        workspace: Str,
        variables: BTreeMap<Str, Value>,
        outputs: BTreeMap<Str, Value>,
    ) -> Self {
        let applied_at = jiff::Timestamp::now().as_microsecond();
        Self { version: VERSION, file: file.into(), run: run.clone(), workspace, applied_at, variables, outputs }
    }

    pub(super) fn add_to(&self, state: &mut State) -> Result<()> {
        let unsaved = |error| Diagnostic::error("Cannot save the test's variables", format!("{error}."));
        state.extra.insert(KEY.into(), serde_json::to_string(self).map_err(unsaved)?);
        Ok(())
    }

    /// `None` if there is none that this release can read.
    pub fn of(state: &State) -> Option<Self> {
        serde_json::from_str(state.extra.get(KEY)?).ok().filter(|note: &Self| note.version == VERSION)
    }
}

impl Journal {
    /// The instances in `state` that exist, or may.
    pub fn remains(state: &State) -> Vec<String> {
        let mut all = Vec::new();
        for (address, instance) in state.instances().filter(|(address, _)| address.mode() == Mode::Managed) {
            if instance.current.iter().chain(instance.deposed.values()).any(|object| is_real(object)) {
                all.push(address.to_string());
            }
        }
        all.extend(state.doubts.keys().map(|address| format!("{address} (its create is in doubt)")));
        all
    }

    /// Unlocks the state, and removes its directory if nothing remains in `state`.
    pub async fn close(self, state: &State) -> Result<()> {
        self.store.close().await?;
        if !Self::remains(state).is_empty() {
            return Ok(());
        }
        let dir = self.path.parent().unwrap_or(Path::new(""));
        match std::fs::remove_dir_all(dir) {
            // Once it is unlocked, another test may tidy it away.
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Diagnostic::error(format!("Cannot remove {}", dir.display()), format!("{error}.")).into())
            }
            _ => Ok(()),
        }
    }
}
