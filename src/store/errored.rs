//! `errored.tfstate`, which keeps a state that the backend did not take, and the advice that goes with it.

use std::path::{Path, PathBuf};

use super::disk::Disk;

/// Gives the first of `places` that takes the snapshot, or else one in the temporary directory.
pub fn write(disk: &dyn Disk, places: impl Iterator<Item = PathBuf>, snapshot: &[u8]) -> Option<PathBuf> {
    let spare = std::env::temp_dir().join(format!("errored-{}.tfstate", uuid::Uuid::new_v4()));
    places.chain([spare]).find(|path| {
        let written = disk.write(path, snapshot).and_then(|mut file| file.sync()).and_then(|()| disk.sync_name(path));
        written.inspect_err(|_| drop(disk.remove(path))).is_ok()
    })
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
         them, or names the objects of this run that the state lacks.",
        journal.display()
    );
    advice.extend(copy.map(|path| {
        format!("\n\nThis run's state is in {}. Do not push it: it lacks what the other run did.", path.display())
    }));
    advice
}
