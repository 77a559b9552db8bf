//! Why a call failed.

use std::fmt;

use crate::diagnostic::{self, Diagnostics, Span};

/// One or more errors in the configuration, the state or the cloud.
#[derive(Clone, Debug)]
pub struct Error(Vec<Diagnostic>);

/// One error, in the words of the command line, but without source lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// One line.
    pub summary: String,
    /// May be empty.
    pub detail: String,
    /// The instance that it concerns.
    pub address: Option<String>,
    /// The file and line that caused it, such as `main.tf:12`.
    pub place: Option<String>,
}

impl Error {
    /// Warnings are left out, since they have been events.
    pub(super) fn new(all: Diagnostics) -> Self {
        Self(all.iter().filter(|each| each.is_error()).map(Diagnostic::new).collect())
    }

    /// Each of the errors.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl Diagnostic {
    pub(super) fn new(inner: &diagnostic::Diagnostic) -> Self {
        Self {
            summary: inner.summary.clone(),
            detail: inner.detail.clone(),
            address: inner.subject.clone(),
            place: inner.span.as_ref().map(Span::to_string),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.place.iter().chain(&self.address).chain([&self.summary, &self.detail]);
        let parts: Vec<&str> = parts.map(String::as_str).filter(|part| !part.is_empty()).collect();
        f.write_str(&crate::render::text::inert(&parts.join(": ")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}
