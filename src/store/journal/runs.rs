//! Puts each run's entries together, from the file on this machine and the segments in the backend.

use std::collections::BTreeMap;

use super::{Counts, Entry, Heading, Mark};
use crate::state::Record;

/// What is left of one run's journal.
#[derive(Default)]
pub struct Run {
    /// Its marks and records, by their number in the run.
    entries: BTreeMap<u64, Entry>,
    /// The file has entries of it. The file was not locked, so the run is over.
    pub is_local: bool,
    /// The first of its entries that the backend holds.
    pub first_remote: Option<u64>,
    /// It sent no create before the backend had the record.
    pub shipped: bool,
    /// How many of its entries a recovery or the run itself has finished with.
    pub done: u64,
}

/// By the run's id, which is empty for entries without a heading.
#[derive(Default)]
pub struct Runs(pub BTreeMap<String, Run>);

impl Runs {
    pub fn gather(local: Vec<Entry>, remote: Vec<Entry>) -> Self {
        let mut runs = Self::default();
        for entry in local.iter().chain(&remote) {
            let Entry::Done(counts) = entry else { continue };
            for (id, &count) in counts {
                let run = runs.0.entry(id.clone()).or_default();
                run.done = run.done.max(count);
            }
        }
        runs.add(local, true);
        runs.add(remote, false);
        runs
    }

    fn add(&mut self, entries: Vec<Entry>, is_local: bool) {
        let (mut id, mut number) = (String::new(), 0);
        for entry in entries {
            if let Entry::Run(Heading { run, first, .. }) = &entry {
                id.clone_from(run);
                number = *first;
            }
            let run = self.0.entry(id.clone()).or_default();
            match entry {
                Entry::Run(heading) if is_local => run.shipped = heading.shipped,
                Entry::Run(_) | Entry::Done(_) => {}
                entry => {
                    run.add(number, entry, is_local);
                    number = number.saturating_add(1);
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Run> {
        self.0.values().filter(|run| !run.entries.is_empty())
    }

    /// Whether the backend has entries of a run that may still be going.
    pub fn may_be_live(&self) -> bool {
        self.iter().any(|run| !run.is_local)
    }

    pub fn has_remote_entries(&self) -> bool {
        self.iter().any(|run| run.first_remote.is_some())
    }

    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.iter().flat_map(Run::marks).map(|(_, mark)| mark)
    }

    /// What a state that has taken in all of them accounts for.
    pub fn counts(&self) -> Counts {
        self.0.iter().map(|(id, run)| (id.clone(), run.end().max(run.done))).filter(|(_, count)| *count > 0).collect()
    }
}

impl Run {
    fn add(&mut self, number: u64, entry: Entry, is_local: bool) {
        if is_local {
            self.is_local = true;
        } else if number < self.done {
            // Its segment has outlived a tombstone, and those around it may not have.
            return;
        } else {
            self.first_remote = Some(self.first_remote.map_or(number, |first| first.min(number)));
        }
        self.entries.insert(number, entry);
    }

    fn end(&self) -> u64 {
        self.entries.last_key_value().map_or(0, |(last, _)| last.saturating_add(1))
    }

    pub fn marks(&self) -> impl DoubleEndedIterator<Item = (u64, &Mark)> {
        self.entries.iter().filter_map(|(&number, entry)| match entry {
            Entry::Mark(mark) => Some((number, mark)),
            _ => None,
        })
    }

    pub fn records(&self, from: u64) -> impl Iterator<Item = &Record> {
        self.entries.range(from..).filter_map(|(_, entry)| match entry {
            Entry::Record(record) => Some(record),
            _ => None,
        })
    }

    /// The first number from `from` on that has no entry, although a later one has.
    pub fn gap(&self, from: u64) -> Option<u64> {
        (from..self.end()).find(|number| !self.entries.contains_key(number))
    }
}
