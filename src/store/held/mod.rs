//! One workspace's state while a run holds it: recording, saving and closing.
//!
//! Invariants: a snapshot's mark is synced to the journal before the snapshot is written, so recovery knows which
//! records it contains whether or not it arrived; a journal is removed only when a snapshot has all its records; a
//! snapshot is never written after a newer one.

mod open;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::Mutex;

use super::journal::segments::Leftovers;
use super::journal::{Counts, Entry, Journal, Mark, Setback};
use super::lock::Lock;
use super::mirror::{Mirror, is_vital};
use super::opening::{Surroundings, journal_error};
use super::slot::{Failure, LockKind, Slot};
use super::{Recorder, errored};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::{Record, State};

/// Without segments, how long creates that become ready together gather for one save.
const GATHER: Duration = Duration::from_millis(5);
/// Without segments, a result waits for the next save. Until then a crash would leave its create in doubt.
const SHORT_SAVE_INTERVAL: Duration = Duration::from_secs(3);
const TAKEN_OVER: Failure = Failure::Overtaken("has taken over its journal");

/// One workspace's state, held under its lock.
pub struct Store {
    around: Surroundings,
    slot: Mutex<Box<dyn Slot>>,
    lock: Option<Lock>,
    journal: Journal,
    /// `None` for the local backend.
    mirror: Option<Mirror>,
    stored: RefCell<Stored>,
    /// What was stored before this run recovered an interrupted one.
    before_recovery: Option<State>,
    /// The entries of interrupted runs, while no snapshot has taken them in.
    inherited: RefCell<Option<Counts>>,
    /// The last serial that the backend is known to have had.
    confirmed_serial: Cell<u64>,
    records: Progress,
    /// How many snapshots were taken, and the number of the last that was sent.
    snapshots: Cell<u64>,
    sent_snapshot: Cell<u64>,
    /// Held while the state is saved for a batch of creates. Has the last batch that failed: how many records it had,
    /// and why.
    batch: Mutex<Option<(u64, Diagnostic)>>,
    /// Where this run has put a state that the backend did not take.
    errored: RefCell<Option<PathBuf>>,
}

/// Each counts records from the start of the run.
#[derive(Default)]
struct Progress {
    appended: Cell<u64>,
    /// Up to the last one that must outlast this machine.
    vital: Cell<u64>,
    /// Those that a stored snapshot contains.
    saved: Cell<u64>,
}

#[allow(clippy::large_enum_variant, reason = "a store has one")]
enum Stored {
    /// `owed` says that an empty state has been saved, but writing it was put off.
    Nothing {
        owed: bool,
    },
    Known(State),
    /// The next save must be written, under this lineage and above this serial. A write may be under way, or may have
    /// failed and yet arrive.
    Unsure(String, u64),
}

/// A state on its way to the backend.
struct Pending {
    state: State,
    number: u64,
    /// How many records it contains.
    contains: u64,
    /// The segments that it makes needless.
    leftovers: Leftovers,
}

struct Unsaved {
    error: Diagnostic,
    /// The credentials may not write the state.
    not_allowed: bool,
}

impl From<Unsaved> for Diagnostics {
    fn from(unsaved: Unsaved) -> Self {
        unsaved.error.into()
    }
}

impl Store {
    /// Stores `state` under its own lineage and serial, as `state push` and migration do.
    pub async fn overwrite(&self, state: &State) -> Result<()> {
        Ok(self.write(state, state.lineage.clone(), state.serial).await?)
    }

    /// `state` as it would be stored, for a copy elsewhere.
    pub async fn encode(&self, state: &State) -> Result<Vec<u8>> {
        self.around.codec.encode(state).await.map_err(|failure| failure.report("encrypt the state", "Its backup"))
    }

    /// Removes the journal if all of it has been saved, and unlocks.
    pub async fn close(self) -> Result<()> {
        let mut problems = Diagnostics::default();
        let all_saved = self.has_saved_own_records() && self.inherited.borrow().is_none();
        if all_saved && matches!(*self.stored.borrow(), Stored::Nothing { owed: true }) {
            problems.keep(self.write(&State::default(), String::new(), 1).await);
        }
        if !all_saved {
            // If this fails, so did the sync or the save that the run has reported.
            let _ = self.journal.sync().await;
        }
        match &self.mirror {
            Some(mirror) if all_saved => mirror.remove_all().await,
            Some(mirror) => mirror.flush().await,
            None => {}
        }
        let closed = self.journal.close(all_saved).await;
        problems.keep(closed.map_err(|error| journal_error("remove", &self.around.journal, error)));
        problems.keep(release(&mut *self.slot.into_inner(), self.lock.as_ref()).await);
        problems.or(())
    }

    fn has_saved_own_records(&self) -> bool {
        self.records.saved.get() == self.records.appended.get()
    }

    fn note(&self, entry: Entry) {
        if let Some(mirror) = &self.mirror {
            if mirror.abandon_failed_segments() {
                self.journal.append(mirror.heading());
            }
            mirror.append(&entry);
        }
        self.journal.append(entry);
    }

    fn note_stored(&self, state: &State) {
        self.note(Entry::Mark(Mark { lineage: state.lineage.clone(), serial: state.serial, checksum: None }));
    }

    fn store(&self, state: &State) -> LocalBoxFuture<'_, Result<(), Unsaved>> {
        // A first local apply is spared the syncs of an empty snapshot. A remote one learns early if it cannot write.
        let can_wait = || self.mirror.is_none() && state.same_content(&State::default());
        let (lineage, serial) = match &mut *self.stored.borrow_mut() {
            Stored::Known(known) if known.same_content(state) => return self.keep(known),
            Stored::Nothing { owed } if can_wait() => {
                *owed = true;
                return self.keep(&State::default());
            }
            Stored::Nothing { .. } => (String::new(), 0),
            Stored::Known(State { lineage, serial, .. }) | Stored::Unsure(lineage, serial) => {
                (lineage.clone(), *serial)
            }
        };
        self.write(state, lineage, serial.saturating_add(1))
    }

    /// Notes that the stored snapshot needs none of the records so far.
    fn keep(&self, stored: &State) -> LocalBoxFuture<'_, Result<(), Unsaved>> {
        self.note_stored(stored);
        self.note_saved(self.records.appended.get());
        self.sync_file().map_err(|error| Unsaved { error, not_allowed: false }).boxed_local()
    }

    fn note_saved(&self, records: u64) {
        self.records.saved.set(records);
        if let Some(counts) = self.inherited.take().filter(|_| self.mirror.is_some()) {
            self.journal.append(Entry::Done(counts));
        }
    }

    /// Takes its place among the records at once, and writes when it is polled.
    fn write(&self, state: &State, mut lineage: String, serial: u64) -> LocalBoxFuture<'_, Result<(), Unsaved>> {
        if lineage.is_empty() {
            lineage = uuid::Uuid::new_v4().to_string();
        }
        self.stored.replace(Stored::Unsure(lineage.clone(), serial));
        let bytes = state.encode_as(&lineage, serial);
        self.note(Entry::Mark(Mark { lineage: lineage.clone(), serial, checksum: Some(crc32fast::hash(&bytes)) }));
        self.snapshots.set(self.snapshots.get() + 1);
        let pending = Pending {
            state: State { lineage, serial, ..state.clone() },
            number: self.snapshots.get(),
            contains: self.records.appended.get(),
            leftovers: self.mirror.as_ref().map(Mirror::take_leftovers).unwrap_or_default(),
        };
        self.send(pending, bytes).boxed_local()
    }

    async fn send(&self, pending: Pending, plain: Vec<u8>) -> Result<(), Unsaved> {
        // With a journal that cannot be written, the snapshot is needed all the more.
        let journalled = self.journal.sync().await.is_ok();
        if let Some(mirror) = &self.mirror {
            mirror.flush_if_begun().await;
        }
        let bytes = self.around.codec.wrap(&pending.state, plain).await;
        let mut slot = self.slot.lock().await;
        let is_outdated = pending.number < self.sent_snapshot.get();
        let written = if self.mirror.as_ref().is_some_and(Mirror::is_overtaken) {
            Err(TAKEN_OVER)
        } else if !is_outdated {
            self.sent_snapshot.set(pending.number);
            async { slot.write(bytes?.into()).await }.await
        } else if self.records.saved.get() < pending.contains {
            Err(Failure::Backend("a later save has failed".into()))
        } else {
            Ok(())
        };
        let name = slot.name();
        drop(slot);
        let Pending { state, number, contains, leftovers } = pending;
        if let Err(failure) = written {
            if let Some(mirror) = &self.mirror {
                mirror.return_leftovers(leftovers);
            }
            let error = self.rescue(state, &name, &failure, journalled).await;
            return Err(Unsaved { error, not_allowed: matches!(failure, Failure::NotAllowed(_)) });
        }
        if !is_outdated {
            self.confirm(state, number, contains);
        }
        if let Some(mirror) = &self.mirror {
            mirror.remove(leftovers).await;
        }
        Ok(())
    }

    fn confirm(&self, state: State, number: u64, contains: u64) {
        self.confirmed_serial.set(state.serial);
        if number == self.snapshots.get() {
            self.stored.replace(Stored::Known(state));
        }
        self.note_saved(contains);
        if let Some(outdated) = self.errored.take() {
            let _ = self.around.disk.remove(&outdated);
        }
    }

    /// Keeps a snapshot that the backend did not take, and says how to recover.
    async fn rescue(&self, state: State, name: &str, failure: &Failure, journalled: bool) -> Diagnostic {
        let advice = if !self.has_saved_own_records() {
            // Failed saves must not raise its serial, or `state push` would let it replace another run's later work.
            let state = State { serial: self.confirmed_serial.get().saturating_add(1), ..state };
            let mut copy = None;
            if let Ok(snapshot) = self.around.codec.encode(&state).await {
                let places = self.errored.take().into_iter().chain([self.around.errored.clone()]);
                copy = errored::write(&*self.around.disk, places, &snapshot);
                self.errored.replace(copy.clone());
            }
            match failure {
                Failure::Overtaken(_) => errored::advice_to_merge(&self.around.journal, copy.as_deref()),
                _ => errored::advice(&self.around.journal, journalled, copy.as_deref()),
            }
        } else if self.inherited.borrow().is_some() {
            "The interrupted run's journal has been kept. Mend the cause, then run the command again.".into()
        } else {
            "No applied change is missing from the stored state. Mend the cause, then run the command again.".into()
        };
        Diagnostic::error("Could not save the state", format!("{name}: {failure}.\n\n{advice}"))
    }

    async fn sync_file(&self) -> Result<(), Diagnostic> {
        self.journal.sync().await.map_err(|error| {
            let advice = "No change is sent without it. Mend the cause, then run settle again";
            journal_error("write", &self.around.journal, format!("{error}. {advice}"))
        })
    }

    /// Ends when the backend has the first `wanted` records, in segments or else in the state.
    async fn sync_backend(&self, wanted: u64) -> Result<()> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        if let Some(shipper) = mirror.shipper() {
            match shipper.sync().await {
                Ok(()) => return Ok(()),
                Err(Setback::Overtaken) => return Err(TAKEN_OVER.report("write the journal", &mirror.place())),
                Err(Setback::Failed) => {}
            }
        }
        if self.records.saved.get() >= wanted {
            return Ok(());
        }
        let mut failed = self.batch.lock().await;
        if self.records.saved.get() >= wanted {
            return Ok(());
        }
        if let Some((_, error)) = failed.as_ref().filter(|(records, _)| *records >= wanted) {
            return Err(error.clone().into());
        }
        tokio::time::sleep(GATHER).await;
        let (state, contains) = (mirror.state.borrow().clone(), self.records.appended.get());
        Ok(self.store(&state).await.inspect_err(|unsaved| *failed = Some((contains, unsaved.error.clone())))?)
    }
}

async fn release(slot: &mut dyn Slot, lock: Option<&Lock>) -> Result<()> {
    let Some(lock) = lock else { return Ok(()) };
    slot.unlock(lock).await.map_err(|failure| {
        let mut detail = format!("{}: {failure}.", slot.name());
        if slot.lock_kind() == LockKind::OutlivesHolder {
            detail += &format!("\n\nIf the lock is still held, release it:\n  settle force-unlock {}", lock.id);
        }
        Diagnostic::error("Could not release the state lock", detail).into()
    })
}

impl Recorder for Store {
    fn save(&self, state: &State) -> LocalBoxFuture<'_, Result<()>> {
        if let Some(mirror) = &self.mirror {
            mirror.state.replace(state.clone());
        }
        self.store(state).err_into().boxed_local()
    }

    fn append(&self, record: &Record) {
        let count = self.records.appended.get() + 1;
        self.records.appended.set(count);
        if is_vital(record) {
            self.records.vital.set(count);
        }
        self.note(Entry::Record(record.clone()));
    }

    fn sync(&self) -> LocalBoxFuture<'_, Result<()>> {
        let vital = self.records.vital.get();
        Box::pin(async move {
            let (file, backend) = tokio::join!(self.sync_file(), self.sync_backend(vital));
            backend.and(file.map_err(Into::into))
        })
    }

    fn save_interval(&self) -> Option<Duration> {
        let has_segments = self.mirror.as_ref()?.shipper().is_some();
        self.around.save_interval.map(|usual| if has_segments { usual } else { usual.min(SHORT_SAVE_INTERVAL) })
    }
}
