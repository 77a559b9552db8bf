//! Brings a snapshot up to date from the journal of an interrupted run, and says what a run has left.
//!
//! Invariant: records are applied only to the very snapshot that they were written on top of.

use std::collections::BTreeMap;
use std::path::Path;

use super::codec::Snapshot;
use super::journal::{Entry, Mark};
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::state::{Object, Record, State};
use crate::value::Step;

/// Applies what the journal adds to `stored`. The error says that the state has moved on without objects that the
/// journal holds.
pub fn replay(
    entries: &[Entry],
    stored: Option<&Snapshot>,
    journal: &Path,
    warnings: &mut Diagnostics,
) -> Result<State, Diagnostic> {
    let mut state = stored.map(|snapshot| snapshot.state.clone()).unwrap_or_default();
    let from_mark = entries.iter().rposition(|entry| matches!(entry, Entry::Mark(mark) if is_marked(stored, mark)));
    match from_mark.map(|at| &entries[at..]) {
        Some(later) => {
            records(later).for_each(|record| state.apply(record));
            warnings.extend(summary(records(later), records(entries), journal));
        }
        None if records(entries).next().is_none() => {}
        None => warnings.push(compare(entries, &state, journal)?),
    }
    Ok(state)
}

/// What to do about changes that the backend did not take. `copy` is where the whole state could be put, if anywhere.
pub fn advice(journal: &Path, is_complete: bool, copy: Option<&Path>) -> String {
    let journal = journal.display();
    let of_journal = if is_complete {
        format!(
            "The journal, {journal}, has every change. Mend the cause, then run settle here again: it recovers by itself."
        )
    } else {
        format!(
            "The journal, {journal}, could not be written either. It names each create that was sent, but may lack the last results."
        )
    };
    let copy = copy.map(|path| path.display().to_string());
    let (when, force) = if is_complete { ("If this directory will not last, keep", "") } else { ("Keep", "-force ") };
    match copy {
        Some(path) => format!(
            "{of_journal}\n\nThe whole state is in {path}. {when} that file, and store it before anything else is \
             applied:\n  settle state push {force}{}",
            shell_words::quote(&path)
        ),
        None if is_complete => of_journal,
        None => format!(
            "{of_journal} No copy of the state could be written anywhere.\n\nMend the cause, then run settle here \
             again: it recovers what the journal has, and reports the other creates as in doubt."
        ),
    }
}

/// The same, where another run may have written the state.
pub fn advice_to_merge(journal: &Path, copy: Option<&Path>) -> String {
    let mut advice = format!(
        "The journal, {}, has this run's changes. When the other run has ended, run \"settle plan\" here: it recovers \
         them, or gives the commands that import this run's objects.",
        journal.display()
    );
    advice.extend(copy.map(|path| {
        format!("\n\nThis run's state is in {}. Do not push it: it lacks what the other run did.", path.display())
    }));
    advice
}

fn records(entries: &[Entry]) -> impl Iterator<Item = &Record> {
    entries.iter().filter_map(|entry| if let Entry::Record(record) = entry { Some(record) } else { None })
}

fn is_marked(stored: Option<&Snapshot>, mark: &Mark) -> bool {
    let Some(Snapshot { state, checksum }) = stored else { return *mark == Mark::default() };
    // A server or another engine may have stored the same content in another layout.
    let same_content = |marked| marked == *checksum || marked == crc32fast::hash(&state.encode());
    (&state.lineage, state.serial) == (&mark.lineage, mark.serial) && mark.checksum.is_none_or(same_content)
}

fn summary<'a>(
    replayed: impl Iterator<Item = &'a Record>,
    all: impl Iterator<Item = &'a Record>,
    journal: &Path,
) -> Option<Diagnostic> {
    let is_change = |record: &&Record| {
        matches!(record, Record::Put { .. } | Record::Updated { object: Some(_), .. } | Record::Remove { .. })
    };
    let changes = replayed.filter(is_change).count();
    let mut in_flight = BTreeMap::new();
    for record in all {
        match record {
            Record::BeginCreate { address, .. } => in_flight.insert(address, "create, which is now in doubt"),
            Record::Begin { address } => in_flight.insert(address, "update or delete, which the next refresh checks"),
            finished => in_flight.remove(finished.address()),
        };
    }
    if changes == 0 && in_flight.is_empty() {
        return None;
    }
    let plural = if changes == 1 { "" } else { "s" };
    let mut detail = format!(
        "An earlier run ended before it had saved the state. Its journal, {}, adds {changes} finished change{plural}.",
        journal.display()
    );
    if !in_flight.is_empty() {
        detail += "\n\nIn flight when it ended:";
        detail.extend(in_flight.iter().map(|(address, what)| format!("\n  {address}: {what}")));
    }
    Some(Diagnostic::warning("Recovered the work of an interrupted run", detail))
}

/// For a journal that belongs to another snapshot than `state`: a warning if nothing in it is missing from `state`.
/// Its updates and deletes do not count, because refreshing finds those.
fn compare(entries: &[Entry], state: &State, journal: &Path) -> Result<Diagnostic, Diagnostic> {
    let mut held = State::default();
    for record in records(entries) {
        if !matches!(record, Record::Updated { address, .. } if held.instance(address).is_none()) {
            held.apply(record);
        }
    }
    let mut imports = String::new();
    for (address, instance) in held.instances() {
        let stored = state
            .instance(&address)
            .into_iter()
            .flat_map(|stored| stored.current.iter().chain(stored.deposed.values()));
        for object in instance.current.iter().chain(instance.deposed.values()) {
            let id = id_of(object);
            if !stored
                .clone()
                .any(|stored| stored.attributes == object.attributes || (id.is_some() && id_of(stored) == id))
            {
                imports += &import_line(&address, id.as_deref(), "");
            }
        }
    }
    for (address, doubt) in held.doubts.iter().filter(|(address, _)| !state.doubts.contains_key(address)) {
        imports += &import_line(address, doubt.shown_id(), "  # in flight: it may not exist");
    }

    let describe = |lineage: &str, serial| match lineage {
        "" => "no state".to_owned(),
        _ => format!("serial {serial} of lineage {lineage}"),
    };
    let start = match entries.first() {
        Some(Entry::Mark(mark)) => describe(&mark.lineage, mark.serial),
        _ => "an unknown state".into(),
    };
    let path = journal.display().to_string();
    let story = format!(
        "An interrupted run, which started from {start}, left the journal {path}. Something else has changed the state \
         since: the backend now has {}.",
        describe(&state.lineage, state.serial)
    );
    if imports.is_empty() {
        let detail =
            format!("{story} The state has every object that the journal holds, so the journal is not needed.");
        return Ok(Diagnostic::warning("Passed over the journal of an interrupted run", detail));
    }
    let move_aside = shell_words::join(["mv", &path, &format!("{path}.old")]);
    Err(Diagnostic::error(
        "The journal does not belong to the stored state",
        format!(
            "{story} Both have been left as they are.\n\nThe journal holds objects that the state lacks. To merge them, \
             move it aside and import each one. Where the state has another object at the address, one of the two is a \
             duplicate to delete by hand.\n  {move_aside}{imports}\n\nThe journal is text, with every attribute of each object."
        ),
    ))
}

/// `None` if the object has none, or a sensitive one.
fn id_of(object: &Object) -> Option<String> {
    let secret = object
        .sensitive_paths
        .iter()
        .any(|path| path.0.first().is_none_or(|step| *step == Step::Attribute("id".into())));
    object.id().filter(|_| !secret)
}

fn import_line(address: &InstanceAddr, id: Option<&str>, remark: &str) -> String {
    format!("\n  {}{remark}", shell_words::join(["settle", "import", &address.to_string(), id.unwrap_or("ID")]))
}
