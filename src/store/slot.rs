//! What each kind of backend provides: workspaces, and for each a place that holds one snapshot under a lock.

use std::error::Error;
use std::io;

use async_trait::async_trait;
use bytes::Bytes;

use super::lock::Lock;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::state::{DecodeError, State};

pub type Attempt<T> = Result<T, Failure>;

/// No variant holds a secret from the backend's settings.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Another holds the lock. Not every backend can say who.
    #[error("another run holds the lock")]
    Locked(Option<Box<Lock>>),
    /// What the other run has done.
    #[error("this run's lock was forced open, and another run {0}")]
    Overtaken(&'static str),
    #[error("{0}. It has been left as it is")]
    Unreadable(#[from] DecodeError),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error("{0}")]
    Backend(String),
}

impl Failure {
    /// Keeps the causes, where client libraries put what is of use.
    pub fn with_causes(error: &(dyn Error + 'static)) -> Self {
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        Self::Backend(text)
    }

    /// `action` completes "Could not".
    pub fn report(&self, action: &str, place: &str) -> Diagnostics {
        Diagnostic::error(format!("Could not {action}"), format!("{place}: {self}.")).into()
    }
}

pub struct Snapshot {
    pub state: State,
    /// The CRC-32 of the bytes that it was read from.
    pub checksum: u32,
}

impl Snapshot {
    /// Like OpenTofu, takes an empty file for no state.
    pub fn decode(bytes: &[u8]) -> Attempt<Option<Self>> {
        if bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { state: State::decode(bytes)?, checksum: crc32fast::hash(bytes) }))
    }
}

#[async_trait]
pub trait Storage: Send + Sync {
    /// In any order, with or without the default one.
    async fn workspaces(&self) -> Attempt<Vec<String>>;
    async fn delete_workspace(&self, name: &str) -> Attempt<()>;
    async fn slot(&self, workspace: &str) -> Attempt<Box<dyn Slot>>;
}

#[async_trait]
pub trait Slot: Send + Sync {
    /// Says where the state is, and tells it from every other state. Holds no secret.
    fn name(&self) -> String;
    /// Tries once. Succeeds at once where the backend has no locks.
    async fn lock(&mut self, lock: &Lock) -> Attempt<()>;
    /// Releases the lock that this slot took.
    async fn unlock(&mut self, lock: &Lock) -> Attempt<()>;
    /// Releases another's lock, if it has this id.
    async fn force_unlock(&mut self, id: &str) -> Attempt<()>;
    /// Under the lock, also mends what an interrupted write left.
    async fn load(&mut self, warnings: &mut Diagnostics) -> Attempt<Option<Snapshot>>;
    /// After a failure or a crash, `load` gives either the old snapshot or the new one.
    async fn write(&mut self, snapshot: Bytes) -> Attempt<()>;
}
