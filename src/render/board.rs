//! What is running and what is parked now: drawn live on a terminal, and as reminders of long calls elsewhere.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::time::Duration;

use super::progress::{identified, named, next_attempt, object, ongoing, reason_name, time_left};
use super::text::{CAUTION, FAINT, STRONG, counted, one_line, seconds};
use crate::engine::{Event, GivingUp, Label, Task};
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
    since: Duration,
    reminders: u32,
}

struct Parked {
    reason: Option<Reason>,
    code: Option<String>,
    message: String,
    retry_at: Option<Duration>,
    gives_up: Option<GivingUp>,
    waits_for: Option<Task>,
}

impl Parked {
    /// The most telling comes first, since the row is cut at `width`.
    fn row(&self, task: &Task, now: Duration, last_progress: Duration, width: usize) -> String {
        let mut gives_up = self.gives_up;
        if let Some(GivingUp::At { time, after_progress }) = &mut gives_up {
            *time = (*time).max(last_progress.saturating_add(*after_progress));
        }
        let (reason, left) = (reason_name(self.reason), time_left(now, gives_up));
        let status = match &self.code {
            Some(code) => format!("{code}{left}, {reason}"),
            None => format!("{reason}{left}"),
        };
        // A long address loses its modules rather than push the status off the row.
        let mut name = named(task);
        let room = width.saturating_sub(status.len() + 8).max(width / 3);
        if name.len() > room {
            name.replace_range(..name.ceil_char_boundary(name.len() - room.saturating_sub(3)), "...");
        }
        // The provider's words before the code say only what the row does.
        let from_code = self.code.as_ref().and_then(|code| self.message.split_once(&format!("{code}: ")));
        let message = from_code.map_or(&*self.message, |(_, rest)| rest);
        format!("{name}: {status}, {}: {message}", next_attempt(now, self.retry_at, self.waits_for.as_ref()))
    }
}

/// What is going on now.
#[derive(Default)]
pub struct Board {
    /// Known only while applying.
    total: Option<usize>,
    done: usize,
    failed: usize,
    last_progress: Duration,
    running: HashMap<Task, Running>,
    parked: BTreeMap<Task, Parked>,
}

impl Board {
    pub fn note(&mut self, now: Duration, event: Event) {
        match event {
            Event::Applying { tasks } => *self = Self { total: Some(tasks), ..Self::default() },
            Event::Started { task, label, .. } => {
                self.parked.remove(&task);
                self.running.insert(task.clone(), Running { task, label, since: now, reminders: 0 });
            }
            Event::Done { task, .. } => {
                self.remove(&task);
                self.done += 1;
                self.last_progress = now;
            }
            Event::Failed { task, .. } => {
                self.remove(&task);
                self.failed += 1;
            }
            Event::Parked { task, reason, code, message, retry_at, gives_up, waits_for } => {
                self.running.remove(&task);
                self.parked.insert(task, Parked { reason, code, message, retry_at, gives_up, waits_for });
            }
            Event::Deferred { task } => self.remove(&task),
            Event::ActionProgress { .. } => {}
            Event::Provisioning { .. } | Event::ProvisionerOutput { .. } | Event::Provisioned { .. } => {}
        }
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
            row(CAUTION, "parked", each.row(task, now, self.last_progress, width.saturating_sub(12)));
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
        Task { address: address.parse().unwrap(), deposed: None, verb: Verb::Create, trigger: None }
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
        board.note(at(1), parked("a.early", None, "no such\nrole"));
        assert_eq!(
            anstream::adapter::strip_str(&board.text(at(3), 100)).to_string(),
            "1 of 3 done, 1 running, 1 parked\n  running a.slow (create): 3s\n  \
             parked  a.early (create): propagating, gives up in 1m58s, next attempt in 2.0s: no such role"
        );
    }

    #[test]
    fn a_narrow_row_keeps_the_code_and_the_time_left_which_progress_renews() {
        let mut board = Board::default();
        let address = "module.platform.module.network.module.private_subnets.aws_route_table_association.private";
        board.note(at(1), parked(address, Some("InvalidRouteTableID.NotFound"), &"wrapping words ".repeat(20)));
        board.note(at(30), Event::Done { task: task("a.done"), label: None, took: at(1) });
        let text = board.text(at(31), 120);
        assert!(
            text.contains("association.private (create): InvalidRouteTableID.NotFound, gives up in 1m59s"),
            "{text}"
        );
    }

    fn parked(address: &str, code: Option<&str>, message: &str) -> Event {
        Event::Parked {
            task: task(address),
            reason: Some(Reason::Propagating),
            code: code.map(String::from),
            message: message.into(),
            retry_at: Some(at(5)),
            gives_up: Some(GivingUp::At { time: at(121), after_progress: at(120) }),
            waits_for: None,
        }
    }
}
