//! What happens while a call runs.

use std::fmt;
use std::time::Duration;

use super::error::Diagnostic;
use crate::render::progress;
use crate::{diagnostic, engine};

/// One piece of news. It displays as a line for people, whose words may change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The instance that it happened to.
    pub address: Option<String>,
    /// What was being done to that, such as `refresh`, `read`, `create`, `update` or `delete`.
    pub operation: Option<&'static str>,
    text: String,
}

/// What an [`Event`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// An attempt begins.
    Started,
    /// The cloud refused the attempt, and another will follow if anything can help.
    Parked,
    /// The operation succeeded.
    Done,
    /// The operation was given up. The call's error says why.
    Failed,
    /// Something that does not fail the call, but deserves a look.
    Warning,
    /// Anything else, such as a line from a provisioner.
    Notice,
}

impl Event {
    /// `None` for what has no line.
    pub(super) fn of_progress(now: Duration, event: &engine::Event) -> Option<Self> {
        let (kind, task) = match event {
            engine::Event::Started { task, .. } => (EventKind::Started, Some(task)),
            engine::Event::Parked { task, .. } => (EventKind::Parked, Some(task)),
            engine::Event::Done { task, .. } => (EventKind::Done, Some(task)),
            engine::Event::Failed { task, .. } => (EventKind::Failed, Some(task)),
            engine::Event::ProvisionerOutput { task, .. } | engine::Event::ActionProgress { task, .. } => {
                (EventKind::Notice, Some(task))
            }
            _ => (EventKind::Notice, None),
        };
        Some(Self {
            kind,
            address: task.map(|task| task.address.to_string()),
            operation: task.map(|task| task.verb.word()),
            text: anstream::adapter::strip_str(&progress::line(now, event)?).to_string(),
        })
    }

    pub(super) fn of_warning(warning: &diagnostic::Diagnostic) -> Self {
        let text = Diagnostic::new(warning).to_string();
        Self { kind: EventKind::Warning, address: warning.subject.clone(), operation: None, text }
    }

    pub(super) fn of_notice(line: &str) -> Self {
        Self { kind: EventKind::Notice, address: None, operation: None, text: line.into() }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
