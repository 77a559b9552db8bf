//! Collects what loading finds, so that one run gives every error.

use std::collections::HashSet;

use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};

/// A suggestion or a line number costs time in proportion to the module, so only this many messages get one.
const MAX_ENRICHED: usize = 200;

#[derive(Default)]
pub struct Report {
    pub found: Diagnostics,
    enriched: usize,
}

impl Report {
    pub fn error(&mut self, span: &Span, summary: impl Into<String>, detail: impl Into<String>) {
        self.found.push(Diagnostic::error(summary, detail).at(span));
    }

    pub fn warn(&mut self, span: &Span, summary: impl Into<String>, detail: impl Into<String>) {
        self.found.push(Diagnostic::warning(summary, detail).at(span));
    }

    /// Refuses what only a release after those that settle follows has. `what` starts a sentence.
    pub fn too_new(&mut self, span: &Span, what: &str, release: &str) {
        let detail = format!("{what} came with {release}, and settle does not support that yet.");
        self.error(span, format!("Unsupported feature of {release}"), detail);
    }

    /// An error about a name, with the nearest of the names that would have been right.
    pub fn misspelt(
        &mut self,
        span: &Span,
        summary: impl Into<String>,
        detail: String,
        given: &str,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let hint = if self.may_enrich() { did_you_mean(given, candidates) } else { String::new() };
        self.error(span, summary, detail + &hint);
    }

    /// `what` is a noun, such as "variable", and `name` tells which.
    pub fn duplicate(&mut self, span: &Span, what: &str, name: &str, earlier: &Span) {
        let place = if self.may_enrich() { format!(" at {earlier}") } else { String::new() };
        self.error(span, format!("Duplicate {what}"), format!("{name} is already given{place}."));
    }

    fn may_enrich(&mut self) -> bool {
        self.enriched += 1;
        self.enriched <= MAX_ENRICHED
    }

    /// In source order, and each once, however often its module is called.
    pub fn finish(mut self) -> Diagnostics {
        let place = |each: &Diagnostic| each.span.as_ref().map(|span| (span.source.name.clone(), span.start));
        let mut seen = HashSet::new();
        self.found.retain(|each| seen.insert((place(each), each.summary.clone(), each.detail.clone())));
        self.found.sort_by_cached_key(place);
        self.found
    }
}
