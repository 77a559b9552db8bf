//! When each attempt of a run began and how it ended. It holds only text from which the engine has removed secrets.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::engine::{Event, Task, Verb};

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// In the order of their first attempts.
    pub rows: Vec<Row>,
    /// When each command ended.
    pub ends: Vec<Duration>,
    /// Positions in `rows`, by address and verb.
    positions: BTreeMap<(String, String), usize>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub address: String,
    pub verb: String,
    pub attempts: Vec<AttemptSpan>,
}

#[derive(Clone, Debug)]
pub struct AttemptSpan {
    pub began: Duration,
    pub until: Duration,
    /// `None` while it runs.
    pub ended: Option<Ended>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Done,
    Refused,
    Failed,
}

impl Row {
    pub fn wasted(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.ended != Some(Ended::Done)).count()
    }

    /// A refresh that met no trouble is not worth a line.
    pub fn is_routine(&self) -> bool {
        self.verb == Verb::Refresh.word() && self.wasted() == 0
    }
}

impl Timeline {
    pub fn note(&mut self, now: Duration, event: &Event) {
        let (task, ended, message): (&Task, _, _) = match event {
            Event::Started { task, .. } => (task, None, String::new()),
            Event::Done { task, .. } => (task, Some(Ended::Done), String::new()),
            Event::Failed { task, .. } => (task, Some(Ended::Failed), String::new()),
            Event::Parked { task, reason, message, .. } => {
                let reason = reason.map(|reason| format!("({reason}) ")).unwrap_or_default();
                (task, Some(Ended::Refused), reason + message)
            }
            _ => return,
        };
        let deposed = task.deposed.as_ref().map(|key| format!(" deposed {key}")).unwrap_or_default();
        let trigger = task.trigger.as_ref().map(|trigger| format!(" for {}", trigger.resource)).unwrap_or_default();
        let verb = format!("{}{deposed}{trigger}", task.verb.word());
        self.mark(now, task.address.to_string(), verb, ended, message);
    }

    /// Begins an attempt or, given `ended`, ends one. An attempt can be refused before it is said to have begun.
    pub fn mark(&mut self, now: Duration, address: String, verb: String, ended: Option<Ended>, message: String) {
        let position = *self.positions.entry((address, verb)).or_insert_with_key(|(address, verb)| {
            self.rows.push(Row { address: address.clone(), verb: verb.clone(), attempts: Vec::new() });
            self.rows.len() - 1
        });
        let attempts = &mut self.rows[position].attempts;
        let began = attempts.pop_if(|last| last.ended.is_none()).map_or(now, |running| running.began);
        attempts.push(AttemptSpan { began, until: now, ended, message });
    }

    /// Gives each failure of the command the words of its error.
    pub fn end_command(&mut self, now: Duration, diagnostics: &[Diagnostic]) {
        let errors = diagnostics.iter().filter(|it| it.is_error());
        let errors: BTreeMap<_, _> = errors.filter_map(|it| Some((it.subject.as_ref()?, it))).collect();
        for row in &mut self.rows {
            let Some(last) = row.attempts.last_mut() else { continue };
            if last.ended.is_none() {
                (last.until, last.ended) = (now, Some(Ended::Failed));
            }
            if let Some(error) = errors.get(&row.address)
                && last.ended == Some(Ended::Failed)
                && last.message.is_empty()
            {
                last.message = format!("{} {}", error.summary, error.detail);
            }
        }
        self.ends.push(now);
    }

    /// The attempts that were refused or failed.
    pub fn wasted(&self) -> usize {
        self.rows.iter().map(Row::wasted).sum()
    }

    pub fn length(&self) -> Duration {
        self.ends.last().copied().unwrap_or_default()
    }
}
