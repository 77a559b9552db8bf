//! Where the state lives: locks, the journal, snapshots and recovery, on every backend.

mod aes_gcm;
mod backends;
mod codec;
mod disk;
mod envelope;
mod errored;
mod held;
pub mod journal;
mod lock;
mod mirror;
mod opening;
mod recovery;
mod sealing;
#[cfg(test)]
mod simulated;
mod slot;
mod strays;
#[cfg(test)]
mod tests;
mod unrecorded;
mod waits;

use std::time::Duration;

pub use aes_gcm::{AesGcm, random_bytes};
pub use backends::{AwsService, Backend, BucketReader, gcs_reader, login, s3_reader, settings, web};
pub use codec::{Cipher, Codec};
pub use envelope::{Base64, Envelope, Metadata};
use futures_util::future::LocalBoxFuture;
pub use held::Store;
#[cfg(test)]
pub use simulated::Simulated;
pub use slot::Failure;
#[cfg(test)]
pub use tests::server::Server as SimulatedServer;
pub use unrecorded::Unrecorded;

use crate::diagnostic::Result;
use crate::state::{Record, State};

/// What an apply needs to make its work last. Errors say how to recover.
pub trait Recorder {
    /// Stores `state` as it is now, if it differs from what is stored, under the stored lineage and the next serial.
    /// Records appended later are kept on top of it, also while this is under way. One save at a time.
    /// If `state` has changes that no record gives, such as moves, let the save end before appending.
    fn save(&self, state: &State) -> LocalBoxFuture<'_, Result<()>>;
    /// Never blocks. The record is written and synced soon, many to one sync.
    fn append(&self, record: &Record);
    /// Ends when everything appended so far would survive a power cut. On a remote backend, each create so far and its
    /// result would also survive the loss of this machine.
    fn sync(&self) -> LocalBoxFuture<'_, Result<()>>;
    /// How often to save while applying, where the journal's disk may not outlast the run.
    fn save_interval(&self) -> Option<Duration>;
}

/// How to take the lock.
pub struct Locking {
    /// As OpenTofu names it in a lock, such as `OperationTypeApply`.
    pub operation: &'static str,
    pub enabled: bool,
    /// Without this, a lock that another holds is an error at once.
    pub wait: Option<Wait>,
}

/// How to wait for a lock that another holds.
pub struct Wait {
    pub timeout: Duration,
    /// Is given one line for the user when the wait begins.
    pub announce: Box<dyn Fn(&str)>,
    /// Once true, ends the wait. A request that is on its way is not abandoned, or it might leave the lock taken.
    pub interrupt: tokio::sync::watch::Receiver<bool>,
}
