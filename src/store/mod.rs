//! Where the state lives: locks, the journal, snapshots and recovery, on every backend.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;

use crate::Str;
use crate::diagnostic::{Diagnostics, Result};
use crate::state::{Record, State};
use crate::value::Value;

/// What an apply needs to make its work last. Errors say how to recover.
pub trait Recorder {
    /// Stores `state` as it is now, if it differs from what is stored, under the stored lineage and the next serial.
    /// Records appended later are kept on top of it, also while this is under way. One save at a time.
    fn save(&self, state: &State) -> LocalBoxFuture<'_, Result<()>>;
    /// Never blocks. The record is written and synced soon, many to one sync.
    fn append(&self, record: &Record);
    /// Ends when everything appended so far would survive a power cut.
    fn sync(&self) -> LocalBoxFuture<'_, Result<()>>;
    /// How often to save while applying, where the journal's disk may not outlast the run.
    fn save_interval(&self) -> Option<Duration>;
}

/// A configured `local`, `s3`, `pg` or `http` backend.
pub struct Backend {}

/// How to take the lock.
#[derive(Clone, Debug)]
pub struct Locking {
    /// As OpenTofu names it in a lock, such as `OperationTypeApply`.
    pub operation: &'static str,
    pub enabled: bool,
    pub timeout: Duration,
}

impl Backend {
    /// Refuses unknown and unbuilt settings by name. Values may be strings, as `-backend-config` gives them, and
    /// nested blocks are objects. Relative paths start at `dir`; our own files go under `data_dir`.
    pub async fn new(kind: &str, settings: &BTreeMap<Str, Value>, dir: &Path, data_dir: &Path) -> Result<Self> {
        todo!()
    }
    /// The settings as OpenTofu records them in `.terraform/terraform.tfstate`, and the hash that it keeps beside them.
    /// `in_block` are those written in the configuration; `all` has `-backend-config` merged in.
    pub fn recorded(kind: &str, in_block: &BTreeMap<Str, Value>, all: &BTreeMap<Str, Value>) -> Result<(String, u64)> {
        todo!()
    }
    pub async fn workspaces(&self) -> Result<Vec<String>> {
        todo!()
    }
    pub async fn create_workspace(&self, name: &str) -> Result<()> {
        todo!()
    }
    pub async fn delete_workspace(&self, name: &str) -> Result<()> {
        todo!()
    }
    /// The recovered view, without a lock and without writing. `None` if nothing is stored. Warnings say what was recovered.
    pub async fn read(&self, workspace: &str) -> Result<(Option<State>, Diagnostics)> {
        todo!()
    }
    /// Locks, reads and recovers. Warnings say what was recovered.
    pub async fn open(&self, workspace: &str, locking: &Locking) -> Result<(Store, State, Diagnostics)> {
        todo!()
    }
    pub async fn force_unlock(&self, workspace: &str, lock_id: &str) -> Result<()> {
        todo!()
    }
}

/// One workspace's state, held under its lock.
pub struct Store {}

impl Store {
    /// Stores `state` under its own lineage and serial, as `state push` and migration do.
    pub async fn overwrite(&self, state: &State) -> Result<()> {
        todo!()
    }
    /// Removes the journal if all of it has been saved, and unlocks.
    pub async fn close(self) -> Result<()> {
        todo!()
    }
}

impl Recorder for Store {
    fn save(&self, state: &State) -> LocalBoxFuture<'_, Result<()>> {
        todo!()
    }
    fn append(&self, record: &Record) {
        todo!()
    }
    fn sync(&self) -> LocalBoxFuture<'_, Result<()>> {
        todo!()
    }
    fn save_interval(&self) -> Option<Duration> {
        todo!()
    }
}
