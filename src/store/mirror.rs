//! Where a run's records are kept besides its own disk, which on a remote backend may not outlast it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::journal::segments::{self, Leftovers};
use super::journal::{Entry, Heading, Setback, Shipper};
use super::slot::Segments;
use crate::address::Mode;
use crate::state::{Record, State};

/// They go to the backend's segments. Where there are none, or once those have failed, the state is saved instead.
pub struct Mirror {
    run: String,
    segments: Option<Arc<dyn Segments>>,
    shipper: RefCell<Option<Rc<Shipper>>>,
    /// How many marks and records the run has made.
    entries: Cell<u64>,
    /// The last state that was given to be saved, with the records since.
    pub state: RefCell<State>,
    /// Segments that are needless once the next snapshot to be taken is stored.
    leftovers: RefCell<Leftovers>,
    /// Needless ones that could not be removed. Trying again before the end would slow every save.
    stubborn: RefCell<Leftovers>,
}

/// Whether a run that loses this record may lose an object, doubt a create, or forget or repeat an action. A refresh
/// finds out about the others.
pub fn is_vital(record: &Record) -> bool {
    match record {
        Record::BeginCreate { .. } | Record::Put { .. } | Record::CreateHadNoEffect { .. } => {
            record.address().mode() == Mode::Managed
        }
        Record::Invocation { .. } => true,
        _ => false,
    }
}

impl Mirror {
    /// `inherited` are the segments of earlier runs, which `state` has taken in.
    pub fn start(segments: Option<Arc<dyn Segments>>, state: State, inherited: Leftovers) -> Self {
        let run = segments::new_run_id();
        let shipper = segments.clone().map(|segments| Rc::new(Shipper::start(segments, run.clone())));
        let (shipper, state, leftovers) = (shipper.into(), state.into(), inherited.into());
        Self { run, segments, shipper, entries: Cell::new(0), state, leftovers, stubborn: RefCell::default() }
    }

    /// For the journal on this machine.
    pub fn heading(&self) -> Entry {
        Entry::Run(Heading { run: self.run.clone(), first: self.entries.get(), shipped: self.shipper().is_some() })
    }

    pub fn shipper(&self) -> Option<Rc<Shipper>> {
        self.shipper.borrow().clone()
    }

    pub fn append(&self, entry: &Entry) {
        self.entries.set(self.entries.get() + 1);
        if let Entry::Record(record) = entry {
            self.state.borrow_mut().apply(record);
        }
        if let Some(shipper) = self.shipper() {
            shipper.append(entry, matches!(entry, Entry::Record(record) if is_vital(record)));
        }
    }

    /// Gives up on the segments if they have failed, and says whether it has just done so.
    pub fn abandon_failed_segments(&self) -> bool {
        let failed = self.shipper.borrow_mut().take_if(|shipper| shipper.setback() == Some(Setback::Failed));
        let Some(shipper) = failed else { return false };
        self.leftovers.borrow_mut().absorb(shipper.leftovers());
        true
    }

    pub fn is_overtaken(&self) -> bool {
        self.shipper().is_some_and(|shipper| shipper.setback() == Some(Setback::Overtaken))
    }

    /// Waits until the backend has every entry so far, if it can be made to take them.
    pub async fn flush(&self) {
        if let Some(shipper) = self.shipper() {
            shipper.hurry();
            let _ = shipper.sync().await;
        }
    }

    /// The same, unless nothing has been sent. The first segment will then hold them all.
    pub async fn flush_if_begun(&self) {
        if self.shipper().is_some_and(|shipper| shipper.has_sent()) {
            self.flush().await;
        }
    }

    pub fn take_leftovers(&self) -> Leftovers {
        self.leftovers.take()
    }

    pub fn return_leftovers(&self, leftovers: Leftovers) {
        self.leftovers.borrow_mut().absorb(leftovers);
    }

    /// For segments that a stored snapshot has made needless.
    pub async fn remove(&self, leftovers: Leftovers) {
        let Some(segments) = &self.segments else { return };
        if let Err(failure) = leftovers.remove(&**segments).await {
            // The state is safe, and the next run tries again.
            tracing::warn!("The journal could not be removed from {}: {failure}", segments.place());
            self.stubborn.borrow_mut().absorb(leftovers);
        }
    }

    /// For the end of a run that has saved all its records.
    pub async fn remove_all(&self) {
        let mut leftovers = self.leftovers.take();
        leftovers.absorb(self.stubborn.take());
        if let Some(shipper) = self.shipper.take() {
            shipper.stop().await;
            leftovers.absorb(shipper.leftovers());
        }
        self.remove(leftovers).await;
    }

    pub fn place(&self) -> String {
        self.segments.as_ref().map(|segments| segments.place()).unwrap_or_default()
    }
}
