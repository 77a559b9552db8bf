//! What is running and what is parked now: drawn live on a terminal, and as reminders of long calls elsewhere.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::time::Duration;

use super::progress::{identified, named, next_attempt, object, ongoing, reason_name};
use super::text::{CAUTION, FAINT, STRONG, counted, one_line, seconds};
use crate::engine::{Event, Label, Task};
use crate::scheduler::Reason;

/// How often a long call says that it is still going, as in OpenTofu.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);
/// Rows for running and for parked tasks, which together fit a terminal of 24 lines.
const BOARD_ROWS: usize = 7;

/// A call that has been in flight for a while.
pub struct Reminder {
    pub task: Task,
    pub elapsed: Duration,
    pub line: String,
}

struct Running {
    task: Task,
    label: Option<Label>,
    attempt: u32,
    since: Duration,
    reminders: u32,
}

struct Parked {
    reason: Option<Reason>,
    message: String,
    retry_at: Option<Duration>,
    waits_for: Option<Task>,
}

/// What is going on now.
#[derive(Default)]
pub struct Board {
    /// Known only while applying.
    total: Option<usize>,
    done: usize,
    failed: usize,
    running: HashMap<Task, Running>,
    parked: BTreeMap<Task, Parked>,
}

impl Board {
    pub fn note(&mut self, now: Duration, event: Event) {
        match event {
            Event::Applying { tasks } => *self = Self { total: Some(tasks), ..Self::default() },
            Event::Started { task, label, attempt } => {
                self.parked.remove(&task);
                self.running.insert(task.clone(), Running { task, label, attempt, since: now, reminders: 0 });
            }
            Event::Done { task, .. } => {
                self.remove(&task);
                self.done += 1;
            }
            Event::Failed { task, .. } => {
                self.remove(&task);
                self.failed += 1;
            }
            Event::Parked { task, reason, message, retry_at, waits_for } => {
                self.running.remove(&task);
                self.parked.insert(task, Parked { reason, message, retry_at, waits_for });
            }
            Event::Deferred { task } => self.remove(&task),
            Event::Provisioning { .. } | Event::ProvisionerOutput { .. } | Event::Provisioned { .. } => {}
        }
    }

    pub fn is_retrying(&self, task: &Task) -> bool {
        self.running.get(task).is_some_and(|running| running.attempt > 1)
    }

    fn remove(&mut self, task: &Task) {
        self.running.remove(task);
        self.parked.remove(task);
    }

    /// The reminders that have come due since the last call.
    pub fn reminders(&mut self, now: Duration) -> Vec<Reminder> {
        let mut due = Vec::new();
        for running in self.running.values_mut() {
            let elapsed = REMINDER_INTERVAL * (running.reminders + 1);
            if now.saturating_sub(running.since) >= elapsed {
                running.reminders += 1;
                let task = running.task.clone();
                let id = identified(running.label.as_ref()).map(|id| id + ", ").unwrap_or_default();
                let line = format!("{}: Still {}... [{id}{} elapsed]", object(&task), ongoing(&task), seconds(elapsed));
                due.push(Reminder { task, elapsed, line });
            }
        }
        due.sort_by(|a, b| a.task.cmp(&b.task));
        due
    }

    /// The board for a terminal of `width` columns. Empty while nothing is running or parked.
    pub fn text(&self, now: Duration, width: usize) -> String {
        if self.running.is_empty() && self.parked.is_empty() {
            return String::new();
        }
        let total = self.total.map(|total| format!(" of {}", total.max(self.done))).unwrap_or_default();
        let failed = if self.failed > 0 { format!(", {} failed", self.failed) } else { String::new() };
        let (running, parked) = (self.running.len(), self.parked.len());
        let mut text =
            format!("{STRONG}{}{total} done, {running} running, {parked} parked{failed}{STRONG:#}", self.done);

        let mut row = |style: anstyle::Style, status: &str, rest: String| {
            let rest = one_line(&rest, width.saturating_sub(12));
            write!(text, "\n  {style}{status:<8}{style:#}{rest}").expect("a string takes any text");
        };
        let mut oldest: Vec<_> = self.running.values().collect();
        oldest.sort_by_key(|each| (each.since, &each.task));
        for each in oldest.into_iter().take(BOARD_ROWS) {
            row(FAINT, "running", format!("{}: {}", named(&each.task), seconds(now.saturating_sub(each.since))));
        }
        for (task, each) in self.parked.iter().take(BOARD_ROWS) {
            let next = next_attempt(now, each.retry_at, each.waits_for.as_ref());
            row(CAUTION, "parked", format!("{}: {}, {next}: {}", named(task), reason_name(each.reason), each.message));
        }
        let unlisted = running.saturating_sub(BOARD_ROWS) + parked.saturating_sub(BOARD_ROWS);
        if unlisted > 0 {
            row(FAINT, "", format!("and {}", counted(unlisted, "other")));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Verb;

    fn task(address: &str) -> Task {
        Task { address: address.parse().unwrap(), deposed: None, verb: Verb::Create }
    }

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn a_long_call_is_mentioned_once_each_interval() {
        let mut board = Board::default();
        board.note(at(1), Event::Started { task: task("a.b"), attempt: 1, label: None });
        let mut lines = |now| board.reminders(at(now)).into_iter().map(|each| each.line).collect::<String>();
        assert_eq!(
            [10, 11, 12, 21].map(&mut lines),
            ["", "a.b: Still creating... [10s elapsed]", "", "a.b: Still creating... [20s elapsed]"]
        );
    }

    #[test]
    fn the_board_says_why_a_task_is_parked_and_until_when() {
        let mut board = Board::default();
        board.note(at(0), Event::Applying { tasks: 3 });
        for address in ["a.done", "a.slow", "a.early"] {
            board.note(at(0), Event::Started { task: task(address), attempt: 1, label: None });
        }
        board.note(at(1), Event::Done { task: task("a.done"), label: None, took: at(1) });
        let (reason, message) = (Some(Reason::Propagating), "no such\nrole".into());
        board.note(
            at(1),
            Event::Parked { task: task("a.early"), reason, message, retry_at: Some(at(5)), waits_for: None },
        );
        assert_eq!(
            anstream::adapter::strip_str(&board.text(at(3), 100)).to_string(),
            "1 of 3 done, 1 running, 1 parked\n  running a.slow (create): 3s\n  \
             parked  a.early (create): propagating, next attempt in 2.0s: no such role"
        );
    }
}
