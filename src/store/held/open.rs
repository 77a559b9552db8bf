//! Takes a state: locks it, reads it, and saves what interrupted runs have left.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{Progress, Store, Stored, release};
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::{Object, State};
use crate::store::codec::Snapshot;
use crate::store::journal::segments::Leftovers;
use crate::store::journal::{Journal, Runs, Version, Writer};
use crate::store::mirror::Mirror;
use crate::store::opening::{Found, Surroundings, journal_error, read_journal};
use crate::store::recovery::Occasion;
use crate::store::sealing::JournalKeys;
use crate::store::slot::{LockKind, Slot};
use crate::store::strays::{self, Holdings};
use crate::store::{Locking, lock};

/// What is found, the state with the work of interrupted runs, and the journal that this run goes on in.
async fn find(
    slot: &mut dyn Slot,
    around: &Surroundings,
    keys: &Arc<JournalKeys>,
    occasion: Occasion,
    warnings: &mut Diagnostics,
) -> Result<(Found, State, Journal)> {
    let Surroundings { disk, journal: path, .. } = around;
    let failed = |error| journal_error("open", path, error);
    // Without the state's lock, the journal may be that of a live run, which holds the journal's own.
    let file = if disk.exists(path) { disk.lock(path).map_err(failed)? } else { None };
    let contents = if file.is_some() { read_journal(around)? } else { Default::default() };
    let is_empty = contents.entries.is_empty();
    let found = Found::read(slot, around, keys, contents.entries, warnings).await?;
    let state = found.replay(around, occasion, warnings)?;
    if let Some(outdated) = found.stored.as_ref().filter(|snapshot| snapshot.needs_rewrite) {
        // Its own bytes would stay behind in plain text, or under a key that is being retired.
        let backup = around.codec.encode(&outdated.state).await;
        let backup = backup.map_err(|failure| failure.report("encrypt the state", &slot.name()))?;
        slot.back_up_as(backup.into());
    }

    let version = if around.save_interval.is_some() || keys.encrypts() { Version::Two } else { Version::One };
    let mut writer = Writer::new(disk.clone(), path.clone(), version);
    match file {
        Some(_locked) if is_empty => disk.remove(path).map_err(failed)?,
        Some(file) => writer.resume(file, contents.length).map_err(failed)?,
        None => {}
    }
    keys.seal_file(&mut writer);
    Ok((found, state, Journal::start(writer, around.pace).map_err(failed)?))
}

impl Store {
    /// Locks, reads and recovers.
    pub(in crate::store) async fn open(
        mut slot: Box<dyn Slot>,
        around: Surroundings,
        locking: &Locking,
    ) -> Result<(Self, State, Diagnostics)> {
        // From here on, writing needs no key service.
        let keys = JournalKeys::to_write(&around.codec).await;
        let keys = keys.map_err(|failure| failure.report("encrypt the state", &slot.name()))?;
        let mut lock = None;
        if locking.enabled {
            lock = Some(lock::acquire(&mut *slot, locking).await?);
        }
        let is_locked = lock.is_some() && slot.lock_kind() != LockKind::Absent;
        let occasion = if is_locked { Occasion::Locked } else { Occasion::Unlocked };
        let mut warnings = Diagnostics::default();
        let (found, mut state, journal) = match find(&mut *slot, &around, &keys, occasion, &mut warnings).await {
            Ok(found) => found,
            Err(errors) => {
                warnings.extend(errors);
                warnings.keep(release(&mut *slot, lock.as_ref()).await);
                return Err(warnings);
            }
        };
        let Found { stored, runs, segments, segment_names } = found;
        let has_inherited = runs.iter().next().is_some();
        let mut leftovers = Leftovers { names: segment_names, counts: runs.counts(), may_grow: false };
        // Entries without a heading are this machine's alone.
        leftovers.counts.remove("");
        if !is_locked && !has_inherited {
            // They may be the first of a live run, or the last.
            leftovers = Leftovers::default();
        }
        let store = Self {
            mirror: around.save_interval.map(|_| Mirror::start(segments, state.clone(), leftovers)),
            around,
            slot: Mutex::new(slot),
            lock,
            journal,
            confirmed_serial: Cell::new(state.serial),
            before_recovery: has_inherited.then(|| stored.as_ref().map(|it| it.state.clone()).unwrap_or_default()),
            stored: RefCell::new(starting_point(stored, &runs)),
            inherited: RefCell::new(has_inherited.then(|| runs.counts())),
            records: Progress::default(),
            snapshots: Cell::new(0),
            sent_snapshot: Cell::new(0),
            batch: Mutex::default(),
            errored: RefCell::default(),
        };
        if let Some(mirror) = &store.mirror {
            store.journal.append(mirror.heading());
        }
        if !has_inherited {
            store.note_stored(&state);
        } else if is_locked || !runs.may_be_live() {
            match store.store(&state).await {
                Ok(()) => {
                    state = store.known_state();
                    warnings.extend(store.remove_needless_copy(&state, &runs).await);
                }
                // A role that may only plan still can.
                Err(unsaved) if unsaved.not_allowed => {}
                Err(unsaved) => {
                    warnings.push(unsaved.error);
                    warnings.keep(store.close().await);
                    return Err(warnings);
                }
            }
        }
        Ok((store, state, warnings))
    }

    fn known_state(&self) -> State {
        if let Stored::Known(state) = &*self.stored.borrow() { state.clone() } else { State::default() }
    }

    /// Removes the `errored.tfstate` of a run that has been recovered, if `state` has all that it holds.
    async fn remove_needless_copy(&self, state: &State, runs: &Runs) -> Option<Diagnostic> {
        let Surroundings { disk, errored: path, codec, .. } = &self.around;
        let copy = codec.decode(&disk.read(path).ok()??).await.ok()?.state;
        let is_of_these_runs = runs.marks().any(|mark| mark.lineage == copy.lineage);
        let is_held = |(address, _, object): (InstanceAddr, _, &Arc<Object>)| {
            let mut held =
                state.instance(&address).into_iter().flat_map(|it| it.current.iter().chain(it.deposed.values()));
            held.any(|held| (&held.attributes, held.tainted) == (&object.attributes, object.tainted))
        };
        let has_doubts = copy.doubts.keys().all(|address| state.doubts.contains_key(address));
        if !(is_of_these_runs && has_doubts && strays::objects(&copy).all(is_held)) {
            return None;
        }
        disk.remove(path).ok()?;
        let detail = "The recovered state has every object that it held.";
        Some(Diagnostic::warning(format!("Removed {}", path.file_name()?.display()), detail))
    }

    /// The serial that `pushed` must exceed to be the stored state's successor. The save of a recovery does not count
    /// against a state that has all which was recovered, as the interrupted run's `errored.tfstate` does.
    pub fn serial_to_exceed(&self, pushed: &State) -> u64 {
        match &self.before_recovery {
            Some(before) if adds_nothing(&self.current_state(), pushed, before) => before.serial,
            _ => self.confirmed_serial.get(),
        }
    }

    fn current_state(&self) -> State {
        self.mirror.as_ref().map_or_else(|| self.known_state(), |mirror| mirror.state.borrow().clone())
    }
}

/// Whether `other` accounts for each object and doubt that `state` has and `base` has not.
fn adds_nothing(state: &State, other: &State, base: &State) -> bool {
    let (in_other, in_base) = (Holdings::of(other), Holdings::of(base));
    let has_objects = strays::objects(state).all(|(address, provider, object)| {
        in_other.has(&address, provider, object) || in_base.has(&address, provider, object)
    });
    let has_new_object = |address| {
        let instance = other.instance(address);
        instance.is_some_and(|it| it.current.as_ref().is_some_and(|new| !in_base.has(address, &it.provider, new)))
    };
    let has_doubts = state.doubts.keys().all(|address| other.doubts.contains_key(address) || has_new_object(address));
    has_objects && has_doubts
}

/// A snapshot that an interrupted run was writing may still be on its way to a remote backend. So recovery writes in
/// any case, which lets the backend refuse the late one, and under a serial that the late one does not have.
fn starting_point(stored: Option<Snapshot>, runs: &Runs) -> Stored {
    match stored {
        None => Stored::Nothing { owed: false },
        Some(Snapshot { state: State { lineage, serial, .. }, needs_rewrite, .. })
            if needs_rewrite || runs.has_remote_entries() =>
        {
            let marked = runs.marks().filter(|mark| mark.lineage == lineage).map(|mark| mark.serial);
            let highest = marked.fold(serial, u64::max);
            Stored::Unsure(lineage, highest)
        }
        Some(snapshot) => Stored::Known(snapshot.state),
    }
}
