//! Errors and warnings that are the user's to mend, with the place in the source that caused them.

use std::fmt;
use std::sync::{Arc, OnceLock};

/// The text of one file, under the name that messages use for it.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Found when first asked for, which a file without errors never is.
    line_starts: OnceLock<Vec<usize>>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.text == other.text
    }
}

impl Eq for Source {}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    /// The number of the line that has this byte, from 1, and the text before the byte on that line.
    pub fn position(&self, byte: usize) -> (usize, &str) {
        let after_breaks = || self.text.match_indices('\n').map(|(at, _)| at + 1);
        let starts = self.line_starts.get_or_init(|| std::iter::once(0).chain(after_breaks()).collect());
        let line = starts.partition_point(|&start| start <= byte);
        (line, self.text.get(starts[line - 1]..byte).unwrap_or_default())
    }
}

/// A range of bytes in a source.
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    pub source: Arc<Source>,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(source: &Arc<Source>, range: std::ops::Range<usize>) -> Self {
        let offset = |at: usize| u32::try_from(at).unwrap_or(u32::MAX);
        Self { source: source.clone(), start: offset(range.start), end: offset(range.end) }
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        self.source.text.get(self.range()).unwrap_or_default()
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end && self.source.name == other.source.name
    }

    /// The line on which the span starts, from 1.
    pub fn line(&self) -> usize {
        self.source.position(self.start as usize).0
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// Who has to mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    User,
    /// A provider has broken the protocol's contract.
    Provider,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    pub span: Option<Span>,
    /// The address of the instance that this concerns.
    pub subject: Option<String>,
    pub blame: Blame,
}

impl Diagnostic {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: detail.into(),
            span: None,
            subject: None,
            blame: Blame::User,
        }
    }

    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::error(summary, detail).into_warning()
    }

    pub fn at(mut self, span: &Span) -> Self {
        self.span = Some(span.clone());
        self
    }

    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.subject = Some(subject.to_string());
        self
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Any number of diagnostics. As an `Err` it may be empty, when the cause has been reported already.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

pub type Result<T, E = Diagnostics> = std::result::Result<T, E>;

impl Diagnostics {
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    /// Keeps the diagnostics of a failure, so that the caller can go on and find more.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|failure| self.0.extend(failure.into())).ok()
    }

    /// `value`, unless there are errors.
    pub fn or<T>(self, value: T) -> Result<T> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = Vec<Diagnostic>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// ` Did you mean "x"?` if one of the candidates is close to `given`, or else nothing.
pub fn did_you_mean(given: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    /// A comparison costs the product of the two lengths, and nobody types a longer name.
    const MAX_LENGTH: usize = 128;
    let length = given.chars().count();
    if length > MAX_LENGTH {
        return String::new();
    }
    let tolerated = (length / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().chars().count().abs_diff(length) <= tolerated)
        .map(|candidate| (strsim::damerau_levenshtein(given, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=tolerated).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, nearest)| format!(" Did you mean {:?}?", nearest.as_ref()))
        .unwrap_or_default()
}
