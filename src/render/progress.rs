//! The events of a run, in words.

use std::time::Duration;

use super::text::{counted, inert, one_line, seconds, tenths};
use crate::engine::{Event, GivingUp, Label, Task, Verb};
use crate::scheduler::Reason;

/// The whole message is in the final error, if it comes to that.
pub(super) const MESSAGE_WIDTH: usize = 300;

struct Words {
    verb: &'static str,
    starting: &'static str,
    ongoing: &'static str,
    noun: &'static str,
}

fn words(verb: Verb) -> Words {
    let (verb, starting, ongoing, noun) = match verb {
        Verb::Refresh => ("refresh", "Refreshing state", "refreshing", "Refresh"),
        Verb::Import => ("import", "Importing", "importing", "Import"),
        Verb::Read => ("read", "Reading", "reading", "Read"),
        Verb::Open => ("open", "Opening", "opening", "Open"),
        Verb::Close => ("close", "Closing", "closing", "Close"),
        Verb::Create => ("create", "Creating", "creating", "Creation"),
        Verb::Update => ("update", "Modifying", "modifying", "Modifications"),
        Verb::Delete => ("delete", "Destroying", "destroying", "Destruction"),
        Verb::Forget => ("forget", "Forgetting", "forgetting", "Forgetting"),
        Verb::Invoke => ("invoke", "Invoking", "invoking", "Invocation"),
    };
    Words { verb, starting, ongoing, noun }
}

pub(super) fn verb(task: &Task) -> &'static str {
    words(task.verb).verb
}

/// `creating`.
pub(super) fn ongoing(task: &Task) -> &'static str {
    words(task.verb).ongoing
}

pub(super) fn object(task: &Task) -> String {
    match &task.deposed {
        Some(key) => format!("{} (deposed object {key})", task.address),
        None if task.verb == Verb::Invoke => {
            let cause = task.trigger.as_ref().map_or("CLI".into(), |trigger| trigger.resource.to_string());
            format!("{} (triggered by {cause})", task.address)
        }
        None => task.address.to_string(),
    }
}

/// `sim_gateway.main (delete)`.
pub(super) fn named(task: &Task) -> String {
    format!("{} ({})", object(task), verb(task))
}

pub(super) fn reason_name(reason: Option<Reason>) -> String {
    reason.map_or_else(|| "unexplained".into(), |reason| reason.to_string())
}

pub(super) fn identified(label: Option<&Label>) -> Option<String> {
    label.map(|(name, value)| format!("{name}={}", inert(value)))
}

pub(super) fn next_attempt(now: Duration, retry_at: Option<Duration>, waits_for: Option<&Task>) -> String {
    match (retry_at.map(|at| tenths(at.saturating_sub(now))), waits_for.map(named)) {
        (Some(wait), Some(other)) => format!("next attempt in {wait}, or after {other}"),
        (Some(wait), None) => format!("next attempt in {wait}"),
        (None, Some(other)) => format!("next attempt after {other}"),
        (None, None) => "next attempt only if something else finishes".into(),
    }
}

/// `, gives up in 1m50s`.
pub(super) fn time_left(now: Duration, gives_up: Option<GivingUp>) -> String {
    match gives_up {
        Some(GivingUp::At { time, .. }) => format!(", gives up in {}", tenths(time.saturating_sub(now))),
        Some(GivingUp::AfterAttempts(most)) => format!(", gives up after {}", counted(most as usize, "attempt")),
        None => String::new(),
    }
}

/// The event in words, without styles.
pub fn line(now: Duration, event: &Event) -> Option<String> {
    let bracketed = |label: &Option<Label>| identified(label.as_ref()).map(|id| format!(" [{id}]")).unwrap_or_default();
    let (task, news) = match event {
        Event::Applying { .. } => return None,
        Event::Started { task, attempt: 1, .. } if task.verb == Verb::Invoke => {
            return Some(format!("Action started: {}", object(task)));
        }
        Event::ActionProgress { task, message } => {
            return Some(format!("Action {}: {}", object(task), inert(message.trim_end())));
        }
        Event::Done { task, .. } if task.verb == Verb::Invoke => {
            return Some(format!("Action complete: {}", object(task)));
        }
        Event::Failed { task, message, .. } if task.verb == Verb::Invoke => {
            let dash = if message.is_empty() { "" } else { " - " };
            return Some(format!("Action failed: {}{dash}{}", object(task), one_line(message, MESSAGE_WIDTH)));
        }
        Event::Started { task, attempt, label } => {
            let again = if *attempt > 1 { format!(" (attempt {attempt})") } else { String::new() };
            (task, format!("{}...{}{again}", words(task.verb).starting, bracketed(label)))
        }
        Event::Done { task, label, took } => {
            (task, format!("{} complete after {}{}", words(task.verb).noun, seconds(*took), bracketed(label)))
        }
        Event::Failed { task, took, .. } => {
            (task, format!("{} errored after {}", words(task.verb).noun, seconds(*took)))
        }
        Event::Parked { task, reason, code, message, retry_at, gives_up, waits_for } => {
            let code = code.as_ref().map(|code| format!(": {code}")).unwrap_or_default();
            let (left, next) = (time_left(now, *gives_up), next_attempt(now, *retry_at, waits_for.as_ref()));
            let message = one_line(message, MESSAGE_WIDTH);
            (task, format!("Not ready yet ({}){code}{left}, {next}: {message}", reason_name(*reason)))
        }
        Event::Deferred { task } => (task, "Deferred to the next round, since its plan is out of date".into()),
        Event::Provisioning { task, provisioner } => (task, format!("Provisioning with '{provisioner}'...")),
        Event::ProvisionerOutput { task, provisioner, line } => {
            return Some(format!("{} ({provisioner}): {}", object(task), inert(line)));
        }
        Event::Provisioned { task, provisioner, succeeded } => {
            (task, format!("({provisioner}) Provisioning {}", if *succeeded { "complete" } else { "errored" }))
        }
    };
    Some(format!("{}: {news}", object(task)))
}
