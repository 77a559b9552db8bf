//! Whether something that another stack has just done may explain a refusal.
//!
//! An id counts wherever it is mentioned, and from any stack. A plain name such as `app` is often equal by chance, so
//! it counts only if the error has it, and only from a stack of the same project or one whose state this run has read.

use std::collections::BTreeSet;

use super::error::ClassifiedError;
use super::recent::{Note, Notes, REMEMBERED_FOR};
use super::run::Run;
use crate::rules::{Token, mentioned_in_value};
use crate::value::Value;

/// Whether the refused call names an object that another stack has written.
pub fn have_written(run: &Run, error: &ClassifiedError) -> bool {
    let (in_error, in_arguments) = if error.missing.is_empty() {
        (mentions_in_text(&error.message), error.arguments.as_ref().map(mentions).unwrap_or_default())
    } else {
        // It says what is missing, so nothing else that it mentions matters.
        (error.missing.iter().flat_map(|name| mentions_in_text(name)).collect(), BTreeSet::new())
    };
    let outputs = Notes::of_outputs(&run.setup.providers.remote_outputs_saved_within(REMEMBERED_FOR));
    let explains = |notes: &Notes, is_related: bool| {
        let is_written = |&name: &Token| notes.has(Note::Touched, name) && !notes.has(Note::Deleted, name);
        in_error.iter().chain(&in_arguments).any(|&name| notes.has(Note::WrittenId, name))
            || (is_related && in_error.iter().any(is_written))
    };
    explains(&outputs, true) || run.recent.of_other_stacks().any(|(notes, is_related)| explains(notes, is_related))
}

/// Whether another stack has deleted something that used the object with these names.
pub fn have_released(run: &Run, names: &[Token]) -> bool {
    run.recent.of_other_stacks().any(|(notes, _)| names.iter().any(|&name| notes.has(Note::Released, name)))
}

/// Whether a stack of the same project has granted access to somebody whom the denial names.
pub fn have_granted(run: &Run, denial: &ClassifiedError) -> bool {
    let named = mentions_in_text(&denial.message);
    let mut related = run.recent.of_other_stacks().filter(|(_, is_related)| *is_related);
    related.any(|(notes, _)| named.iter().any(|&name| notes.has(Note::Grantee, name)))
}

pub fn mentions(value: &Value) -> BTreeSet<Token> {
    let mut found = BTreeSet::new();
    mentioned_in_value(value, &mut |name| {
        found.insert(name);
    });
    found
}

pub fn mentions_in_text(text: &str) -> BTreeSet<Token> {
    mentions(&Value::string(text))
}
