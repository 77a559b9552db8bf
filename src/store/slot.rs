//! What each kind of backend provides: workspaces, and for each a place that holds one snapshot under a lock,
//! and the segments of its journal.
//!
//! Invariant: a backend carries bytes. Only `codec` knows what is in them.

use std::error::Error;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::lock::Lock;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::state::DecodeError;

pub type BackendResult<T> = Result<T, Failure>;

/// No variant holds a secret from the backend's settings.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Another holds the lock. Not every backend can say who.
    #[error("another run holds the lock")]
    Locked(Option<Box<Lock>>),
    /// What the other run has done.
    #[error("this run's lock was forced open, and another run {0}")]
    Overtaken(&'static str),
    /// The credentials are good, but lack the right to do this. Holds the service's words.
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}. It has been left as it is")]
    Unreadable(#[from] DecodeError),
    /// A key is wrong, missing or out of reach.
    #[error("{0}")]
    Encryption(String),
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

#[async_trait]
pub trait Storage: Send + Sync {
    /// In any order, with or without the default one.
    async fn workspaces(&self) -> BackendResult<Vec<String>>;
    /// Its segments have been removed by then.
    async fn delete_workspace(&self, name: &str) -> BackendResult<()>;
    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>>;
}

/// What becomes of a slot's lock when its holder dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// None is configured, so nothing tells a live run from a dead one.
    Absent,
    EndsWithHolder,
    /// It stays until `force-unlock`.
    OutlivesHolder,
}

#[async_trait]
pub trait Slot: Send + Sync {
    /// Says where the state is, and tells it from every other state. Holds no secret.
    fn name(&self) -> String;
    fn lock_kind(&self) -> LockKind;
    /// Tries once. Succeeds at once where the backend has no locks.
    async fn lock(&mut self, lock: &Lock) -> BackendResult<()>;
    /// Releases the lock that this slot took.
    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()>;
    /// Releases another's lock, if it has this id.
    async fn force_unlock(&mut self, id: &str) -> BackendResult<()>;
    /// The stored snapshot, which is empty if there is none. Under the lock, also mends what an interrupted write left.
    async fn read(&mut self, warnings: &mut Diagnostics) -> BackendResult<Bytes>;
    /// When the snapshot that was last read had been stored, if the backend tells.
    fn saved_at(&self) -> Option<jiff::Timestamp> {
        None
    }
    /// Stores a snapshot: a JSON object, which may be encrypted. After a failure or a crash, `read` gives either the
    /// old snapshot or the new one.
    ///
    /// A request may arrive after its run has died, or has lost the lock. Where the service can, make it conditional on
    /// the lock, or on the version that this slot last read or wrote, and fail with [`Failure::Overtaken`]. A version
    /// left by this slot's own write, whose reply was lost, is not another run's.
    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()>;
    /// Where the slot keeps a backup of the snapshot that it has read, it is to keep this in its place.
    fn back_up_as(&mut self, _snapshot: Bytes) {}
    /// The place for this state's journal. It sends no request. Without one, each batch of creates saves the state.
    fn segments(&self) -> Option<Arc<dyn Segments>> {
        None
    }
}

/// The pieces of one state's journal, kept beside it where OpenTofu and Terraform neither list them as workspaces nor
/// trip over them. No other state's are among them, not even if its key starts with this one's.
///
/// - A name is 1 to 48 of `a-z`, `0-9` and `-`, with no `-` at either end. It is never used for other content, so a
///   `put` needs no condition, and may be sent twice.
/// - The content is UTF-8 text without zero bytes, and never empty. It holds secrets: protect it as the state is.
/// - Calls overlap with each other and with the slot's, and may come with or without the lock.
/// - Each call retries what is passing, as the slot's do. A refusal for lack of rights is [`Failure::NotAllowed`], at
///   once. The run then keeps its intent in the state, so that no role needs more rights than OpenTofu does.
#[async_trait]
pub trait Segments: Send + Sync {
    /// Says where they are, well enough for a person to find and delete them. Holds no secret.
    fn place(&self) -> String;
    /// Whole or not at all. Once it has succeeded the segment is durable, and every `list` and `get` sees it.
    /// A create waits for this, so it should take one round trip. Only this may create a table or the like.
    async fn put(&self, name: &str, content: Bytes) -> BackendResult<()>;
    /// All names, in any order. Nearly every command calls this, and nearly always there are none.
    async fn list(&self) -> BackendResult<Vec<String>>;
    async fn get(&self, name: &str) -> BackendResult<Option<Bytes>>;
    /// In any order, and in few round trips: there may be thousands. A name that is absent is no error, but is refused
    /// as any other would be, which is how a run learns that it could not clean up.
    async fn remove(&self, names: &[String]) -> BackendResult<()>;
}
