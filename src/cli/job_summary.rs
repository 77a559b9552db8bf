//! Adds to the summary of a job of GitHub Actions.

use std::io::Write;
use std::path::Path;

use super::view::View;
use crate::diagnostic::Diagnostic;
use crate::os::variable;
use crate::render::markdown;

/// `text` is called only in such a job. A summary that cannot be written fails nothing.
pub fn add(view: &View, heading: &str, text: impl FnOnce() -> String) {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else { return };
    let section = markdown::section(heading, &text());
    let file = std::fs::File::options().append(true).create(true).open(Path::new(&path));
    if let Err(error) = file.and_then(|mut file| file.write_all(section.as_bytes())) {
        let detail = format!("{path}: {error}. The name comes from GITHUB_STEP_SUMMARY.");
        view.report(&Diagnostic::warning("Cannot write the job's summary", detail).into());
    }
}
