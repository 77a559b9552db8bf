//! One workspace's state while a run holds it: opening, saving and closing.
//!
//! Invariants: a snapshot's mark is synced to the journal before the snapshot is written, so recovery knows which
//! records it contains whether or not it arrived; the journal is removed only when a snapshot has all its records.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use tokio::sync::Mutex;

use super::codec::Snapshot;
use super::disk::Disk;
use super::journal::{self, Entry, Journal, Mark, Pace, Writer};
use super::lock::{self, Lock};
use super::slot::{Failure, LockKind, Slot};
use super::{Locking, Recorder, recovery};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::{Record, State};

/// What a store needs besides its slot.
pub struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub pace: Pace,
    pub journal: PathBuf,
    /// Where a state goes that the backend did not take.
    pub errored: PathBuf,
    /// `None` for the local backend, whose journal lasts as long as its state.
    pub save_interval: Option<Duration>,
}

/// One workspace's state, held under its lock.
pub struct Store {
    around: Surroundings,
    slot: Mutex<Box<dyn Slot>>,
    lock: Option<Lock>,
    journal: Journal,
    stored: RefCell<Stored>,
    /// The last serial that the backend is known to have had.
    confirmed_serial: Cell<u64>,
    /// How many records were appended, and how many of them a snapshot contains.
    appended: Cell<u64>,
    saved: Cell<u64>,
    /// Where this run has put a state that the backend did not take.
    errored: RefCell<Option<PathBuf>>,
}

enum Stored {
    /// `owed` says that an empty state has been saved, but writing it was put off.
    Nothing {
        owed: bool,
    },
    Known(State),
    /// A write of this lineage and serial is under way, or failed and may yet have arrived.
    Unsure(String, u64),
}

/// The recovered view of a state, taken without a lock and without writing.
pub async fn view(slot: &mut dyn Slot, around: &Surroundings) -> Result<(Option<State>, Diagnostics)> {
    let Surroundings { disk, journal: path, .. } = around;
    let mut warnings = Diagnostics::default();
    // The journal comes first: a run that ends in between leaves a state that its journal's marks account for.
    let mut contents = journal::Contents::default();
    if !disk.is_locked(path) {
        contents = read_journal(around)?;
    }
    let stored = load(slot, &mut warnings).await?;
    if contents.entries.is_empty() || disk.is_locked(path) || !disk.exists(path) {
        return Ok((stored.map(|snapshot| snapshot.state), warnings));
    }
    let state = match recovery::replay(&contents.entries, stored.as_ref(), path, &mut warnings) {
        Ok(state) => Some(state).filter(|state| stored.is_some() || *state != State::default()),
        Err(conflict) => {
            warnings.push(Diagnostic::warning(conflict.summary, conflict.detail));
            stored.map(|snapshot| snapshot.state)
        }
    };
    Ok((state, warnings))
}

async fn load(slot: &mut dyn Slot, warnings: &mut Diagnostics) -> Result<Option<Snapshot>> {
    let snapshot = slot.read(warnings).await.and_then(|bytes| Snapshot::decode(&bytes));
    snapshot.map_err(|failure| failure.report("read the state", &slot.name()))
}

fn read_journal(around: &Surroundings) -> Result<journal::Contents> {
    let path = &around.journal;
    let bytes = around.disk.read(path).map_err(|error| journal_error("read", path, error))?;
    journal::parse(&bytes.unwrap_or_default()).map_err(|error| {
        let advice =
            "It may name objects that the state lacks, so it has been left as it is. To go on without it, move it away";
        journal_error("read", path, format!("{error}. {advice}"))
    })
}

fn journal_error(verb: &str, path: &Path, cause: impl Display) -> Diagnostics {
    Diagnostic::error(format!("Could not {verb} the journal"), format!("{}: {cause}.", path.display())).into()
}

/// What is found under the lock.
struct Found {
    stored: Option<State>,
    /// The state with the records of an interrupted run.
    recovered: Option<State>,
    journal: Journal,
}

async fn find(slot: &mut dyn Slot, around: &Surroundings, warnings: &mut Diagnostics) -> Result<Found> {
    let Surroundings { disk, journal: path, .. } = around;
    let failed = |error| journal_error("open", path, error);
    let stored = load(slot, warnings).await?;
    let mut writer = Writer::new(disk.clone(), path.clone());
    let mut recovered = None;
    // Without the state's lock, the journal may be that of a live run, which holds the journal's own.
    if disk.exists(path)
        && let Some(file) = disk.lock(path).map_err(failed)?
    {
        let contents = read_journal(around)?;
        if contents.entries.is_empty() {
            disk.remove(path).map_err(failed)?;
        } else {
            recovered = Some(recovery::replay(&contents.entries, stored.as_ref(), path, warnings)?);
            writer.resume(file, contents.length).map_err(failed)?;
        }
    }
    let journal = Journal::start(writer, around.pace).map_err(failed)?;
    Ok(Found { stored: stored.map(|snapshot| snapshot.state), recovered, journal })
}

fn mark_of(state: &State) -> Entry {
    Entry::Mark(Mark { lineage: state.lineage.clone(), serial: state.serial, checksum: None })
}

impl Store {
    /// Locks, reads and recovers.
    pub(super) async fn open(
        mut slot: Box<dyn Slot>,
        around: Surroundings,
        locking: &Locking,
    ) -> Result<(Self, State, Diagnostics)> {
        let mut lock = None;
        if locking.enabled {
            lock = Some(lock::acquire(&mut *slot, locking).await?);
        }
        let mut warnings = Diagnostics::default();
        let Found { stored, recovered, journal } = match find(&mut *slot, &around, &mut warnings).await {
            Ok(found) => found,
            Err(errors) => {
                warnings.extend(errors);
                warnings.keep(release(&mut *slot, lock.as_ref()).await);
                return Err(warnings);
            }
        };
        let store = Self {
            around,
            slot: Mutex::new(slot),
            lock,
            journal,
            confirmed_serial: Cell::new(stored.as_ref().map_or(0, |stored| stored.serial)),
            stored: RefCell::new(stored.map_or(Stored::Nothing { owed: false }, Stored::Known)),
            appended: Cell::new(u64::from(recovered.is_some())),
            saved: Cell::new(0),
            errored: RefCell::default(),
        };
        match recovered {
            None => store.journal.append(mark_of(&store.state())),
            Some(recovered) => {
                if warnings.keep(store.save(&recovered).await).is_none() {
                    warnings.keep(store.close().await);
                    return Err(warnings);
                }
            }
        }
        let state = store.state();
        Ok((store, state, warnings))
    }

    fn state(&self) -> State {
        if let Stored::Known(state) = &*self.stored.borrow() { state.clone() } else { State::default() }
    }

    /// Stores `state` under its own lineage and serial, as `state push` and migration do.
    pub async fn overwrite(&self, state: &State) -> Result<()> {
        self.write(state, state.lineage.clone(), state.serial).await
    }

    /// Removes the journal if all of it has been saved, and unlocks.
    pub async fn close(self) -> Result<()> {
        let mut problems = Diagnostics::default();
        let all_saved = self.saved.get() == self.appended.get();
        if all_saved && matches!(*self.stored.borrow(), Stored::Nothing { owed: true }) {
            problems.keep(self.write(&State::default(), String::new(), 1).await);
        }
        if !all_saved {
            // If this fails, so did the sync or the save that the run has reported.
            let _ = self.journal.sync().await;
        }
        let closed = self.journal.close(all_saved).await;
        problems.keep(closed.map_err(|error| journal_error("remove", &self.around.journal, error)));
        problems.keep(release(&mut *self.slot.into_inner(), self.lock.as_ref()).await);
        problems.or(())
    }

    /// Notes that the stored snapshot needs none of the records so far.
    fn keep(&self, stored: &State) -> LocalBoxFuture<'_, Result<()>> {
        self.journal.append(mark_of(stored));
        self.saved.set(self.appended.get());
        self.sync()
    }

    /// Takes its place among the records at once, and writes when it is polled.
    fn write(&self, state: &State, mut lineage: String, serial: u64) -> LocalBoxFuture<'_, Result<()>> {
        if lineage.is_empty() {
            lineage = uuid::Uuid::new_v4().to_string();
        }
        self.stored.replace(Stored::Unsure(lineage.clone(), serial));
        let bytes = Bytes::from(state.encode_as(&lineage, serial));
        self.journal.append(Entry::Mark(Mark {
            lineage: lineage.clone(),
            serial,
            checksum: Some(crc32fast::hash(&bytes)),
        }));
        let state = State { lineage, serial, ..state.clone() };
        let contains = self.appended.get();
        Box::pin(async move {
            // With a journal that cannot be written, the snapshot is needed all the more.
            let journalled = self.journal.sync().await.is_ok();
            let mut slot = self.slot.lock().await;
            if let Err(failure) = slot.write(bytes).await {
                return Err(self.rescue(&state, &slot.name(), &failure, journalled).into());
            }
            self.confirmed_serial.set(serial);
            self.stored.replace(Stored::Known(state));
            self.saved.set(contains);
            if let Some(outdated) = self.errored.take() {
                let _ = self.around.disk.remove(&outdated);
            }
            Ok(())
        })
    }

    /// Keeps a snapshot that the backend did not take, and says how to recover.
    fn rescue(&self, state: &State, name: &str, failure: &Failure, journalled: bool) -> Diagnostic {
        let advice = if self.saved.get() == self.appended.get() {
            "No applied change is missing from the stored state. Mend the cause, then run the command again.".into()
        } else {
            // Failed saves must not raise its serial, or `state push` would let it replace another run's later work.
            let copy =
                self.write_errored(&state.encode_as(&state.lineage, self.confirmed_serial.get().saturating_add(1)));
            self.errored.replace(copy.clone());
            match failure {
                Failure::Overtaken(_) => recovery::advice_to_merge(&self.around.journal, copy.as_deref()),
                _ => recovery::advice(&self.around.journal, journalled, copy.as_deref()),
            }
        };
        Diagnostic::error("Could not save the state", format!("{name}: {failure}.\n\n{advice}"))
    }

    /// Gives the first place that takes the snapshot.
    fn write_errored(&self, snapshot: &[u8]) -> Option<PathBuf> {
        let disk = &self.around.disk;
        let spare = std::env::temp_dir().join(format!("errored-{}.tfstate", uuid::Uuid::new_v4()));
        [self.errored.take(), Some(self.around.errored.clone()), Some(spare)].into_iter().flatten().find(|path| {
            let written =
                disk.write(path, snapshot).and_then(|mut file| file.sync()).and_then(|()| disk.sync_name(path));
            written.inspect_err(|_| drop(disk.remove(path))).is_ok()
        })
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
        // A first local apply is spared the syncs of an empty snapshot. A remote one learns early if it cannot write.
        let can_wait = || self.around.save_interval.is_none() && state.same_content(&State::default());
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

    fn append(&self, record: &Record) {
        self.appended.set(self.appended.get() + 1);
        self.journal.append(Entry::Record(record.clone()));
    }

    fn sync(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.journal.sync().await.map_err(|error| {
                let advice = "No change is sent without it. Mend the cause, then run settle again";
                journal_error("write", &self.around.journal, format!("{error}. {advice}"))
            })
        })
    }

    fn save_interval(&self) -> Option<Duration> {
        self.around.save_interval
    }
}
