//! Collects the errors and warnings of one walk.

use std::cell::{Cell, RefCell};

use super::error::{Error, Result};
use super::secrets::Secrets;
use crate::diagnostic::{Diagnostic, Diagnostics};

#[derive(Default)]
pub struct Reporter {
    diagnostics: RefCell<Diagnostics>,
    has_errors: Cell<bool>,
}

impl Reporter {
    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        let diagnostics = diagnostics.into();
        self.has_errors.set(self.has_errors.get() || diagnostics.has_errors());
        self.diagnostics.borrow_mut().extend(diagnostics);
    }

    pub fn report_as_warnings(&self, error: Error) {
        // What may fail without stopping anything needs no rule.
        let diagnostics = if let Error::Provider(error) = error { error.diagnostics } else { error.into_diagnostics() };
        self.report(diagnostics.into_iter().map(Diagnostic::into_warning).collect::<Diagnostics>());
    }

    /// Reports a failure now, so that the many who may meet it later need not.
    pub fn keep<T>(&self, result: Result<T, impl Into<Error>>) -> Result<T> {
        result.map_err(|error| {
            self.report(error.into().into_diagnostics());
            Error::Reported
        })
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors.get()
    }

    /// In source order whatever the order of the walk, each once, and without secrets.
    pub fn take(&self, secrets: &Secrets) -> Diagnostics {
        let mut all = self.diagnostics.take();
        all.sort_by_cached_key(|it| {
            let place = it.span.as_ref().map(|span| (span.source.name.clone(), span.start));
            (it.severity, place, it.summary.clone(), it.subject.clone(), it.detail.clone())
        });
        all.dedup();
        for diagnostic in all.iter_mut() {
            diagnostic.summary = secrets.redact(&diagnostic.summary);
            diagnostic.detail = secrets.redact(&diagnostic.detail);
        }
        all
    }
}
