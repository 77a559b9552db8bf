//! Brings a snapshot up to date from the journals of interrupted runs, and says what they had left.
//!
//! Invariant: records are applied only to the very snapshot that they were written on top of. Of any other records,
//! each object that the state lacks is reported by name.

use std::collections::BTreeMap;

use super::codec::Snapshot;
use super::journal::{Mark, Run, Runs};
use super::strays::{self, Stray};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::state::{Record, State, Unfinished};

/// What the reader of a journal is about to do, which decides how it is spoken of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// It holds the lock, so the journal's run is over.
    Locked,
    Unlocked,
    /// It has forced the lock open, and only looks.
    ForcedOpen,
}

pub struct Recovery<'a> {
    pub occasion: Occasion,
    /// Where the journal is on this machine, and in the backend.
    pub file: String,
    pub place: String,
    /// Whether the backend let its segments be read.
    pub saw_backend: bool,
    pub warnings: &'a mut Diagnostics,
}

impl Recovery<'_> {
    /// Applies what the runs add to `stored`. The error says that a journal is damaged, or that the state has moved on
    /// without objects which only this machine knows of.
    pub fn replay(&mut self, runs: &Runs, stored: Option<&Snapshot>) -> Result<State, Diagnostic> {
        let mut state = stored.map(|snapshot| snapshot.state.clone()).unwrap_or_default();
        let last_mark = |run: &Run| run.marks().rfind(|(_, mark)| is_marked(stored, mark)).map(|(number, _)| number);
        let mut ordered: Vec<_> = runs.iter().map(|run| (run, last_mark(run))).collect();
        // Several runs may have started from this snapshot. It can go on in only one of their ways.
        ordered.sort_by_key(|(run, mark)| std::cmp::Reverse(mark.map(|mark| run.records(mark).count())));
        for (position, (run, mark)) in ordered.into_iter().enumerate() {
            match mark {
                Some(mark) if position == 0 => self.apply(run, mark, &mut state)?,
                _ => self.merge(run, mark.unwrap_or(run.done), &mut state)?,
            }
        }
        Ok(state)
    }

    fn location(&self, run: &Run) -> &str {
        if run.is_local { &self.file } else { &self.place }
    }

    fn apply(&mut self, run: &Run, mark: u64, state: &mut State) -> Result<(), Diagnostic> {
        if let Some(missing) = run.gap(mark) {
            return Err(unreadable_segments(&self.place, format!("the segment with entry {missing} is missing")));
        }
        for record in run.records(mark) {
            state.apply(record);
        }
        let Some(work) = describe_work(run, mark) else { return Ok(()) };
        let (summary, story) = match self.occasion {
            Occasion::ForcedOpen => (
                "The run that held the lock has left a journal",
                "The next command that takes the lock recovers its work, in any checkout.",
            ),
            Occasion::Unlocked if !run.is_local => (
                "Read the journal of an unfinished run",
                "Another run is applying, or ended before it had saved the state.",
            ),
            _ => ("Recovered the work of an interrupted run", "An earlier run was cut short."),
        };
        let detail = format!("{story} Its journal, {}, adds {work}", self.location(run));
        self.warnings.push(Diagnostic::warning(summary, detail));
        Ok(())
    }

    /// For records that belong to another snapshot than `state`.
    fn merge(&mut self, run: &Run, from: u64, state: &mut State) -> Result<(), Diagnostic> {
        if run.records(from).next().is_none() {
            return Ok(());
        }
        let story = self.story(run, state);
        let mut settled = String::new();
        for stray in strays::find(run.records(0), state) {
            if stray.settle_doubt(state) {
                settled += &format!("\n  {}", stray.address);
            }
        }
        if !settled.is_empty() {
            let detail = format!("{story} The journal has the results of creates that were in doubt:{settled}");
            self.warnings.push(Diagnostic::warning("Recovered the work of an interrupted run", detail));
        }

        // What has gone from the backend was recovered in another checkout, which may have deleted it since.
        let is_shipped = run.shipped && self.saw_backend;
        let unrecovered = run.first_remote.filter(|_| is_shipped).unwrap_or(from);
        let strays = strays::find(run.records(from.max(unrecovered)), state);
        let imports: String = strays.iter().map(|stray| stray.import_command(&stray.address)).collect();
        let passed_over =
            |why: &str| Diagnostic::warning("Passed over the journal of an interrupted run", format!("{story} {why}"));
        if strays.is_empty() {
            if settled.is_empty() {
                let why = "The state has every object that the journal holds, so the journal is not needed.";
                self.warnings.push(passed_over(why));
            }
        } else if run.first_remote.is_some() {
            self.warnings.push(add_doubts(&strays, &story, state));
        } else if is_shipped {
            self.warnings.push(passed_over(&format!(
                "Another checkout has recovered the run from the backend. The state lacks these objects, which is \
                 right unless they still exist:{imports}"
            )));
        } else {
            return Err(self.conflict(&story, &imports));
        }
        Ok(())
    }

    fn story(&self, run: &Run, state: &State) -> String {
        let describe = |lineage: &str, serial| match lineage {
            "" => "no state".to_owned(),
            _ => format!("serial {serial} of lineage {lineage}"),
        };
        let start = match run.marks().next() {
            Some((0, mark)) => describe(&mark.lineage, mark.serial),
            _ => "an unknown state".into(),
        };
        format!(
            "An interrupted run, which started from {start}, left the journal {}. Something else has changed the state \
             since: the backend now has {}.",
            self.location(run),
            describe(&state.lineage, state.serial)
        )
    }

    fn conflict(&self, story: &str, imports: &str) -> Diagnostic {
        let move_aside = shell_words::join(["mv", &self.file, &format!("{}.old", self.file)]);
        Diagnostic::error(
            "The journal does not belong to the stored state",
            format!(
                "{story} Both have been left as they are.\n\nThe journal holds objects that the state lacks. To merge \
                 them, move it aside and import each one. Where the state has another object at the address, one of \
                 the two is a duplicate to delete by hand.\n  {move_aside}{imports}\n\nUnless it is encrypted, the \
                 journal is text, with every attribute of each object."
            ),
        )
    }
}

/// The checkout that finds them may not last, so they are kept in the state until somebody has dealt with them.
fn add_doubts(strays: &[Stray], story: &str, state: &mut State) -> Diagnostic {
    let mut detail = format!(
        "{story}\n\nThe journal holds objects that the state lacks, and each is now a create in doubt. One whose address \
         was taken has got a name with \"_stray\". It may be a duplicate, which the next apply deletes once it is imported."
    );
    for stray in strays {
        detail += &stray.import_command(&stray.add_doubt(state));
    }
    Diagnostic::warning("An interrupted run made objects that the state lacks", detail)
}

pub fn unreadable_segments(place: &str, cause: impl std::fmt::Display) -> Diagnostic {
    let detail = format!(
        "{place}: {cause}.\n\nIt may name objects that the state lacks, so nothing has been changed. To go on without \
         it, keep a copy of what is there, and delete it."
    );
    Diagnostic::error("Could not read the journal", detail)
}

fn is_marked(stored: Option<&Snapshot>, mark: &Mark) -> bool {
    let Some(Snapshot { state, checksum, .. }) = stored else { return *mark == Mark::default() };
    // A server or another engine may have stored the same content in another layout.
    let same_content = |marked| marked == *checksum || marked == crc32fast::hash(&state.encode());
    (&state.lineage, state.serial) == (&mark.lineage, mark.serial) && mark.checksum.is_none_or(same_content)
}

/// Completes "The journal adds". `None` if the run did nothing.
fn describe_work(run: &Run, mark: u64) -> Option<String> {
    let is_change = |record: &&Record| {
        matches!(record, Record::Put { .. } | Record::Updated { object: Some(_), .. } | Record::Remove { .. })
    };
    let changes = run.records(mark).filter(is_change).count();
    let mut in_flight = BTreeMap::new();
    for record in run.records(0) {
        match record {
            Record::BeginCreate { address, .. } => in_flight.insert(address, "create, which is now in doubt"),
            Record::Begin { address } => in_flight.insert(address, "update or delete, which the next refresh checks"),
            Record::Invocation { address, status: Some(Unfinished::Sent) } => {
                in_flight.insert(&address.action, "action, which may have run in part")
            }
            finished => in_flight.remove(finished.address()),
        };
    }
    if changes == 0 && in_flight.is_empty() {
        let had_changes = run.records(run.done).any(|record| is_change(&record));
        return had_changes.then(|| "nothing, since the last save has all its changes.".into());
    }
    let plural = if changes == 1 { "" } else { "s" };
    let mut work = format!("{changes} finished change{plural}.");
    if !in_flight.is_empty() {
        work += "\n\nIn flight when it ended:";
        work.extend(in_flight.iter().map(|(address, what)| format!("\n  {address}: {what}")));
    }
    Some(work)
}
