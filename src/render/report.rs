//! The end of an apply: what was retried and why, what is left, and the totals.

use super::dependencies;
use super::progress::{MESSAGE_WIDTH, named, reason_name};
use super::text::{STRONG, counted, one_line, tenths};
use super::totals::Totals;
use crate::engine::{Report, Retried, Task};
use crate::scheduler::Ending;

/// Throttling can touch every task of a large run; the JSON stream lists them all.
const MAX_LISTED: usize = 20;

/// The command that was typed. As in OpenTofu, `apply` ends as an apply even if its plan was to destroy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Apply,
    Destroy,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "Apply",
            Self::Destroy => "Destroy",
        }
    }
}

fn section<T>(heading: &str, items: &[T], entry: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{STRONG}{heading}{STRONG:#}\n");
    text.extend(items.iter().take(MAX_LISTED).map(|item| format!("  {}\n", entry(item))));
    if items.len() > MAX_LISTED {
        text += &format!("  and {}\n", counted(items.len() - MAX_LISTED, "other"));
    }
    text
}

/// What succeeded only after being refused, with those that come with advice first, and then what is missing.
pub fn retries(report: &Report) -> String {
    let mut retried: Vec<&Retried> = report.retried.iter().collect();
    retried.sort_by_key(|each| each.advice().is_none());
    section(&format!("Retried {}:", counted(retried.len(), "operation")), &retried, |each| {
        let lines = each.findings.iter().flat_map(|finding| dependencies::finding_lines(finding, &each.message));
        let findings: String = lines.map(|line| format!("\n    {line}")).collect();
        format!(
            "{}: {}, {} attempts in {}\n    {}{findings}",
            named(&each.task),
            reason_name(each.reason),
            each.attempts,
            tenths(each.took),
            one_line(&each.message, MESSAGE_WIDTH)
        )
    }) + &dependencies::section(&report.missing)
}

/// What an apply that did not complete has left undone.
pub fn remains(report: &Report) -> String {
    let list = |heading, tasks: &[Task]| section(heading, tasks, named);
    list("Failed:", &report.failed) + &list("Stuck:", &report.stuck) + &list("Skipped:", &report.skipped)
}

/// The last line of a complete apply, in the words that tools look for.
pub fn complete(report: &Report, operation: Operation) -> String {
    if operation == Operation::Destroy && report.forgotten == 0 {
        return format!("Destroy complete! Resources: {} destroyed.", report.destroyed);
    }
    format!("{} complete! Resources: {}.", operation.name(), Totals::applied(report).done())
}

/// The last line after a saved plan that left so many parts for another round. It must not pass for [`complete`].
pub fn partial(report: &Report, operation: Operation, deferred: usize) -> String {
    let parts = counted(deferred, "part");
    format!("{} incomplete: {parts} deferred. Resources: {}.", operation.name(), Totals::applied(report).done())
}

pub fn incomplete(report: &Report, operation: Operation) -> String {
    let why = match report.ending {
        Ending::NoProgress => "stopped: a full pass made no progress",
        Ending::Deadline => "stopped at its deadline",
        Ending::Halted => "stopped early",
        Ending::Finished => "incomplete",
    };
    format!("{} {why}. Resources: {}.", operation.name(), Totals::applied(report).done())
}
