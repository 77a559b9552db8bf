//! Reads a state together with the journals that runs have left, on this machine and in the backend.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::codec::{Codec, Snapshot};
use super::disk::Disk;
use super::journal::{self, Entry, Pace, Runs, segments};
use super::recovery::{Occasion, Recovery, unreadable_segments};
use super::sealing::JournalKeys;
use super::slot::{Failure, Segments, Slot};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::State;

/// How often the segments are read again if some vanish meanwhile, as they do when a live run ends.
const READS: usize = 4;

/// What a store needs besides its slot.
pub struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub pace: Pace,
    pub journal: PathBuf,
    /// Where a state goes that the backend did not take.
    pub errored: PathBuf,
    /// `None` for the local backend, whose journal lasts as long as its state.
    pub save_interval: Option<Duration>,
    pub codec: Codec,
}

/// A state and its journals, as they were read.
pub struct Found {
    pub stored: Option<Snapshot>,
    pub runs: Runs,
    /// `None` if the backend has no place for a journal, or does not let it be read.
    pub segments: Option<Arc<dyn Segments>>,
    pub segment_names: Vec<String>,
}

impl Found {
    /// `local` has the entries of the journal on this machine, which must be read first: a run that ends in between
    /// then leaves a state that its marks account for.
    pub async fn read(
        slot: &mut dyn Slot,
        around: &Surroundings,
        keys: &Arc<JournalKeys>,
        local: Vec<Entry>,
        warnings: &mut Diagnostics,
    ) -> Result<Self> {
        // It is decrypted after the state, which is the one to speak of where a key is wrong for both.
        let local = async {
            let opened = keys.open_file(local).await;
            opened.map_err(|failure| unopened(&around.journal.display().to_string(), &failure))
        };
        let Some(segments) = slot.segments().map(|segments| keys.over(segments)) else {
            let stored = load(slot, &around.codec, warnings).await?;
            let runs = Runs::gather(local.await?, Vec::new());
            return Ok(Self { stored, runs, segments: None, segment_names: Vec::new() });
        };
        // Nearly always there are none, and finding that out need not take a round trip of its own.
        let (stored, listed) = tokio::join!(load(slot, &around.codec, warnings), segments.list());
        let (stored, local) = (stored?, local.await?);
        let remote = match listed {
            Ok(names) if names.is_empty() => Some(Default::default()),
            Ok(_) => read_segments(&*segments, warnings).await?,
            Err(Failure::NotAllowed(_)) => None,
            Err(failure) => return Err(failure.report("look for a journal", &segments.place())),
        };
        let segments = remote.is_some().then_some(segments);
        let (segment_names, entries) = remote.unwrap_or_default();
        Ok(Self { stored, runs: Runs::gather(local, entries), segments, segment_names })
    }

    pub fn replay(
        &self,
        around: &Surroundings,
        occasion: Occasion,
        warnings: &mut Diagnostics,
    ) -> Result<State, Diagnostic> {
        let file = around.journal.display().to_string();
        let place = self.segments.as_ref().map(|segments| segments.place()).unwrap_or_default();
        let mut recovery = Recovery { occasion, file, place, saw_backend: self.segments.is_some(), warnings };
        recovery.replay(&self.runs, self.stored.as_ref())
    }
}

/// The segments' names and entries, or `None` if the credentials may not read them.
async fn read_segments(
    segments: &dyn Segments,
    warnings: &mut Diagnostics,
) -> Result<Option<(Vec<String>, Vec<Entry>)>> {
    let place = segments.place();
    for _ in 0..READS {
        let names = segments.list().await.map_err(|failure| failure.report("look for a journal", &place))?;
        match segments::read(segments, &names).await {
            Ok(Some(entries)) => return Ok(Some((names, entries))),
            Ok(None) => {}
            Err(Failure::NotAllowed(cause)) => {
                let detail = format!(
                    "{place}: {cause}.\n\nAnother run has left it, and it may name objects that the state lacks. Before \
                     anything is applied, run \"settle plan\" with the credentials of that run."
                );
                warnings.push(Diagnostic::warning("These credentials may not read the journal", detail));
                return Ok(None);
            }
            Err(failure) => return Err(unopened(&place, &failure).into()),
        }
    }
    Err(unreadable_segments(&place, "its segments vanish while they are read").into())
}

/// A journal that only lacks its key is not one to move away.
fn unopened(place: &str, failure: &Failure) -> Diagnostic {
    let Failure::Encryption(cause) = failure else { return unreadable_segments(place, failure) };
    let detail = format!(
        "{place}: {cause}.\n\nIt may name objects that the state lacks, so nothing has been changed. Run settle with \
         the encryption of the run that left it, or with that as a fallback."
    );
    Diagnostic::error("Could not read the journal", detail)
}

pub async fn load(slot: &mut dyn Slot, codec: &Codec, warnings: &mut Diagnostics) -> Result<Option<Snapshot>> {
    let snapshot = match slot.read(warnings).await {
        // Like OpenTofu, take an empty file for no state.
        Ok(bytes) if bytes.is_empty() => Ok(None),
        Ok(bytes) => codec.decode(&bytes).await.map(Some),
        Err(failure) => Err(failure),
    };
    snapshot.map_err(|failure| failure.report("read the state", &slot.name()))
}

pub fn read_journal(around: &Surroundings) -> Result<journal::Contents> {
    let path = &around.journal;
    let bytes = around.disk.read(path).map_err(|error| journal_error("read", path, error))?;
    journal::parse(&bytes.unwrap_or_default()).map_err(|error| {
        let advice =
            "It may name objects that the state lacks, so it has been left as it is. To go on without it, move it away";
        journal_error("read", path, format!("{error}. {advice}")).into()
    })
}

pub fn journal_error(verb: &str, path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::error(format!("Could not {verb} the journal"), format!("{}: {cause}.", path.display()))
}

/// The recovered view of a state, taken without a lock and without writing.
pub async fn view(slot: &mut dyn Slot, around: &Surroundings) -> Result<(Option<State>, Diagnostics)> {
    look(slot, around, Occasion::Unlocked).await
}

async fn look(slot: &mut dyn Slot, around: &Surroundings, occasion: Occasion) -> Result<(Option<State>, Diagnostics)> {
    let Surroundings { disk, journal: path, .. } = around;
    let mut warnings = Diagnostics::default();
    let local = if disk.is_locked(path) { Vec::new() } else { read_journal(around)?.entries };
    let mut found = Found::read(slot, around, &JournalKeys::to_read(&around.codec), local, &mut warnings).await?;
    // The file's run is alive, or another has recovered it meanwhile.
    if disk.is_locked(path) || !disk.exists(path) {
        found.runs.0.retain(|_, run| !run.is_local);
    }
    let state = match found.replay(around, occasion, &mut warnings) {
        Ok(state) => Some(state).filter(|state| found.stored.is_some() || *state != State::default()),
        Err(conflict) => {
            warnings.push(conflict.into_warning());
            found.stored.map(|snapshot| snapshot.state)
        }
    };
    Ok((state, warnings))
}

/// Says what the holder of a lock that was forced open has left. The lock is gone, so nothing here is an error.
pub async fn describe_remains(slot: &mut dyn Slot, around: &Surroundings) -> Diagnostics {
    let (state, mut warnings) = match look(slot, around, Occasion::ForcedOpen).await {
        Ok(seen) => seen,
        Err(errors) => return errors.into_iter().map(Diagnostic::into_warning).collect(),
    };
    // Where there is no journal, the state holds what was in flight.
    let doubts = state.unwrap_or_default().doubts;
    if warnings.is_empty() && !doubts.is_empty() {
        let mut detail = "These were sent, and no answer was recorded. \"settle plan\" says what to do:".to_owned();
        detail.extend(doubts.keys().map(|address| format!("\n  {address}")));
        warnings.push(Diagnostic::warning("The state has creates in doubt", detail));
    }
    warnings
}
