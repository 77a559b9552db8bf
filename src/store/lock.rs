//! The record of who holds a lock, in the form that OpenTofu writes, and waiting for a lock.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::slot::{BackendResult, Failure, LockKind, Slot};
use super::{Locking, Wait, waits};
use crate::diagnostic::{Diagnostic, Result};

/// The pause between tries, which doubles up to the longest. Most runs are short, but each try may be a request.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Lock {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    pub created: String,
    pub path: String,
}

impl Lock {
    pub fn new(operation: &str) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: concat!("settle ", env!("CARGO_PKG_VERSION")).into(),
            who: crate::os::lock::holder_name(),
            version: crate::COMPATIBLE_VERSION.into(),
            created: jiff::Timestamp::now().to_string(),
            path: String::new(),
        }
    }

    pub fn parse(json: &[u8]) -> Option<Box<Self>> {
        serde_json::from_slice(json).ok()
    }

    pub fn to_json(&self, path: &str) -> String {
        serde_json::to_string(&Self { path: path.into(), ..self.clone() }).expect("a lock has only strings")
    }

    /// For a try that found `holder`. That is this lock itself if a request was sent again after a lost reply.
    pub fn unless_own(&self, holder: Option<Box<Self>>) -> BackendResult<()> {
        if holder.as_ref().is_some_and(|holder| holder.id == self.id) { Ok(()) } else { Err(Failure::Locked(holder)) }
    }

    fn describe(&self) -> String {
        let Self { id, operation, info, who, version, created, path } = self;
        let fields = [
            ("ID", id),
            ("Path", path),
            ("Operation", operation),
            ("Who", who),
            ("Version", version),
            ("Created", created),
            ("Info", info),
        ];
        let lines = fields.into_iter().filter(|(_, value)| !value.is_empty());
        lines
            .map(|(name, value)| format!("\n  {:<11}{}", format!("{name}:"), value.replace(char::is_control, " ")))
            .collect()
    }
}

pub async fn acquire(slot: &mut dyn Slot, locking: &Locking) -> Result<Lock> {
    let started = Instant::now();
    let mut lock = Lock::new(locking.operation);
    let mut pauses = waits::doubling(FIRST_PAUSE, LONGEST_PAUSE);
    let mut announced = false;
    let holder = loop {
        lock.created = jiff::Timestamp::now().to_string();
        let holder = match slot.lock(&lock).await {
            Ok(()) => return Ok(lock),
            Err(Failure::Locked(holder)) => holder,
            Err(failure) => return Err(failure.report("lock the state", &slot.name())),
        };
        let wait = locking.wait.as_ref().filter(|wait| started.elapsed() < wait.timeout);
        let Some(Wait { timeout, announce, interrupt }) = wait else { break holder };
        if !announced {
            announced = true;
            announce(&format!("Another run holds the lock on {}. Waiting for up to {timeout:?}...", slot.name()));
        }
        let pause = pauses.next().unwrap_or(LONGEST_PAUSE);
        let mut interrupt = interrupt.clone();
        tokio::select! {
            Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => {
                return Err(Diagnostic::error("Interrupted", "A signal ended the wait for the state lock.").into());
            }
            () = tokio::time::sleep(pause.min(timeout.saturating_sub(started.elapsed()))) => {}
        }
    };
    let mut detail = format!("Another run holds the lock on {}.", slot.name());
    detail.extend(holder.iter().map(|holder| format!("\n\nLock Info:{}", holder.describe())));
    detail += "\n\nWait for it to end, or pass -lock-timeout=5m to have settle wait.";
    if let Some(holder) = holder.filter(|_| slot.lock_kind() == LockKind::OutlivesHolder) {
        let id = holder.id.replace(char::is_control, " ");
        detail +=
            &format!(" If that run has died, release its lock:\n  settle force-unlock {}", shell_words::quote(&id));
    }
    Err(Diagnostic::error("Error acquiring the state lock", detail).into())
}
