//! Which refusals get a line: each error of a task once, and then a reminder at growing intervals.

use std::collections::HashMap;
use std::time::Duration;

use super::progress::{self, object, reason_name, time_left};
use super::text::seconds;
use crate::engine::{Event, Task};

/// The first reminder comes after this long. The intervals then double.
const FIRST_INTERVAL: Duration = Duration::from_secs(10);
/// Often enough that CI does not take the job for dead.
const LONGEST_INTERVAL: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct Refusals(HashMap<Task, Refused>);

struct Refused {
    since: Duration,
    count: u32,
    /// What [`gist`] gave for each error that has been printed.
    told: Vec<String>,
    next_reminder: Duration,
    interval: Duration,
}

pub enum Mention {
    /// An error that this task has not had before.
    New(String),
    Reminder(String),
}

impl Refusals {
    /// The line for `event`, if it is a refusal that deserves one.
    pub fn note(&mut self, now: Duration, event: &Event) -> Option<Mention> {
        let Event::Parked { task, reason, code, message, gives_up, .. } = event else { return None };
        let refused = self.0.entry(task.clone()).or_insert_with(|| Refused {
            since: now,
            count: 0,
            told: Vec::new(),
            next_reminder: now + FIRST_INTERVAL,
            interval: FIRST_INTERVAL,
        });
        refused.count += 1;
        let gist = code.clone().unwrap_or_else(|| gist(message));
        if !refused.told.contains(&gist) {
            refused.told.push(gist);
            return progress::line(now, event).map(Mention::New);
        }
        if now < refused.next_reminder {
            return None;
        }
        refused.interval = (refused.interval * 2).min(LONGEST_INTERVAL);
        refused.next_reminder = now + refused.interval;
        Some(Mention::Reminder(format!(
            "{}: Still not ready ({}) after {} attempts in {}{}",
            object(task),
            code.clone().unwrap_or_else(|| reason_name(*reason)),
            refused.count,
            seconds(now.saturating_sub(refused.since)),
            time_left(now, *gives_up)
        )))
    }

    pub fn has_met(&self, task: &Task) -> bool {
        !self.0.is_empty() && self.0.contains_key(task)
    }
}

/// A message without its request ids, times and counts, which differ each time.
fn gist(message: &str) -> String {
    message.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Verb;

    #[test]
    fn an_error_is_told_once_and_then_at_growing_intervals() {
        let mut refusals = Refusals::default();
        let (mut told, mut reminded) = (Vec::new(), Vec::new());
        for second in 0..1000 {
            let event = Event::Parked {
                task: Task { address: "a.b".parse().unwrap(), deposed: None, verb: Verb::Create, trigger: None },
                reason: None,
                code: None,
                message: if second == 5 { "slow down".into() } else { format!("no such role, request r-{second}") },
                retry_at: None,
                gives_up: None,
                waits_for: None,
            };
            match refusals.note(Duration::from_secs(second), &event) {
                Some(Mention::New(_)) => told.push(second),
                Some(Mention::Reminder(_)) => reminded.push(second),
                None => {}
            }
        }
        assert_eq!((told, reminded), (vec![0, 5], vec![10, 30, 70, 150, 310, 610, 910]));
    }
}
