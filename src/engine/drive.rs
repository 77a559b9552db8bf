//! The loop that planning and applying share: ask the scheduler, make attempts, tell it how they ended.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;

use super::Engine;
use super::event::{Event, Task};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::scheduler::{self, Fate, Graph, OpId, Outcome, Reason, Scheduler, Step, Strategy, Verdict};

/// The longest that a provider's error may be in a line of progress.
const LONGEST_REASON: usize = 240;

/// How many skipped operations an error names.
const MOST_NAMED: usize = 5;

/// Any end of an attempt but success.
pub struct Setback {
    pub outcome: Outcome,
    /// The provider's words, which may hold secrets.
    pub message: String,
    /// What to tell the user if this attempt is the last.
    pub diagnostics: Diagnostics,
}

impl<D: Into<Diagnostics>> From<D> for Setback {
    fn from(diagnostics: D) -> Self {
        Self { outcome: Outcome::Failed, message: String::new(), diagnostics: diagnostics.into() }
    }
}

pub trait Work {
    /// `number` counts the attempts at this operation, from 1.
    async fn attempt(&self, op: OpId, number: u32) -> Result<(), Setback>;
    /// What users know the operation as. Evaluations have no task.
    fn task(&self, op: OpId) -> Option<Task>;
    /// Whether the task itself was carried out, so that only a check after it can have failed.
    fn has_completed(&self, _op: OpId) -> bool {
        false
    }
}

/// An operation that did not succeed at once.
pub struct Struggle {
    pub last: Setback,
    pub attempts: u32,
    /// From the start of the first attempt to the end of the last.
    pub took: Duration,
    began: Instant,
}

pub struct Driven {
    pub report: scheduler::Report,
    pub struggles: BTreeMap<OpId, Struggle>,
}

impl Engine {
    pub(super) fn scheduler(&self, graph: Graph) -> RefCell<Scheduler> {
        let mut policy = self.setup.policy.clone();
        policy.deadline = policy.deadline.map(|deadline| deadline.saturating_sub(self.began.elapsed()));
        RefCell::new(Scheduler::new(graph, policy))
    }

    pub(super) async fn drive(&self, scheduler: &RefCell<Scheduler>, work: &impl Work) -> Driven {
        self.drive_from(scheduler, work, BTreeMap::new(), &BTreeMap::new()).await
    }

    /// Runs the same graph again, for what was skipped behind the operations that have `come_about` since.
    pub(super) async fn drive_on(
        &self,
        scheduler: &RefCell<Scheduler>,
        work: &impl Work,
        earlier: Driven,
        come_about: &[OpId],
    ) -> Driven {
        let mut settled = BTreeMap::new();
        for (op, fate) in earlier.report.fates() {
            match fate {
                Fate::Done => settled.insert(op, Outcome::Done),
                Fate::Failed | Fate::Stuck => settled.insert(op, Outcome::Failed),
                _ => None,
            };
        }
        settled.extend(come_about.iter().map(|&op| (op, Outcome::Done)));
        self.drive_from(scheduler, work, earlier.struggles, &settled).await
    }

    /// An operation that is `settled` ends that way without an attempt.
    async fn drive_from(
        &self,
        scheduler: &RefCell<Scheduler>,
        work: &impl Work,
        mut struggles: BTreeMap<OpId, Struggle>,
        settled: &BTreeMap<OpId, Outcome>,
    ) -> Driven {
        let began = Instant::now();
        let mut interrupt = self.setup.interrupt.clone();
        let mut stopping = std::pin::pin!(async {
            if interrupt.wait_for(|interrupted| *interrupted).await.is_ok() {
                scheduler.borrow_mut().halt();
                self.connections.stop().await;
            } else {
                std::future::pending::<()>().await;
            }
        });
        let mut stopped = false;
        let mut running = FuturesUnordered::new();
        loop {
            if self.is_interrupted() {
                scheduler.borrow_mut().halt();
            }
            let step = scheduler.borrow_mut().poll(began.elapsed());
            let until = match step {
                Step::Start(op) if settled.contains_key(&op) => {
                    scheduler.borrow_mut().handle(began.elapsed(), op, settled[&op].clone());
                    continue;
                }
                Step::Start(op) => {
                    let number = struggles.get(&op).map_or(1, |struggle| struggle.attempts + 1);
                    let started = Instant::now();
                    running.push(async move { (op, started, work.attempt(op, number).await) });
                    continue;
                }
                Step::Wait { until } => until.and_then(|until| began.checked_add(until)),
                Step::Stop(report) => return Driven { report, struggles },
            };
            // Attempts that never wait would otherwise keep signals and progress from being seen.
            tokio::task::coop::consume_budget().await;
            let (op, started, result) = tokio::select! {
                biased;
                () = &mut stopping, if !stopped => {
                    stopped = true;
                    continue;
                }
                Some(ended) = running.next() => ended,
                () = sleep_until(until) => continue,
            };
            let outcome = result.as_ref().map_or_else(|setback| setback.outcome.clone(), |()| Outcome::Done);
            let verdict = scheduler.borrow_mut().handle(began.elapsed(), op, outcome);
            let earlier = struggles.remove(&op);
            let (attempts, first_began) = earlier.as_ref().map_or((1, started), |it| (it.attempts + 1, it.began));
            if let Some(last) = result.err().or(earlier.map(|it| it.last)) {
                let struggle = Struggle { last, attempts, took: first_began.elapsed(), began: first_began };
                self.announce(work, op, &struggle, verdict, began - self.began);
                struggles.insert(op, struggle);
            }
        }
    }

    fn announce(&self, work: &impl Work, op: OpId, struggle: &Struggle, verdict: Verdict, offset: Duration) {
        let Some(task) = work.task(op).filter(|_| !work.has_completed(op)) else { return };
        let (until, on) = match verdict {
            Verdict::Failed => return self.emit(Event::Failed { task, took: struggle.took }),
            Verdict::Parked { until, on } => (until, on),
            Verdict::Spent => (None, None),
            _ => return,
        };
        let (reason, message) = self.reason_of(&struggle.last);
        let retry_at = until.map(|until| until.saturating_add(offset));
        self.emit(Event::Parked { task, reason, message, retry_at, waits_for: on.and_then(|op| work.task(op)) });
    }

    /// Why an attempt was refused, in one line that is safe to show.
    pub(super) fn reason_of(&self, setback: &Setback) -> (Option<Reason>, String) {
        let mut line = self.secrets.redact(&setback.message).split_whitespace().collect::<Vec<_>>().join(" ");
        if line.len() > LONGEST_REASON {
            // Providers wrap the cloud's words in their own, so the end says the most.
            let (head, tail) = (
                line.floor_char_boundary(LONGEST_REASON / 3),
                line.floor_char_boundary(line.len() - LONGEST_REASON * 2 / 3),
            );
            line.replace_range(head..tail, " ... ");
        }
        (if let Outcome::NotReadyYet(refusal) = &setback.outcome { Some(refusal.reason) } else { None }, line)
    }

    /// The errors of all that failed or is stuck, and of a run that was cut short.
    pub(super) fn explain(&self, driven: &Driven, work: &impl Work) -> Diagnostics {
        let mut behind: BTreeMap<OpId, Vec<Task>> = BTreeMap::new();
        let fates: BTreeMap<OpId, Fate> =
            if driven.report.converged() { BTreeMap::new() } else { driven.report.fates().collect() };
        for (&op, fate) in &fates {
            if let Fate::Skipped { behind: cause } = fate {
                behind.entry(*cause).or_default().extend(work.task(op));
            }
        }
        let mut diagnostics = Diagnostics::default();
        for (op, struggle) in
            driven.struggles.iter().filter(|(op, _)| fates.get(op).is_some_and(|fate| *fate != Fate::Done))
        {
            match (&struggle.last.outcome, work.task(*op)) {
                (Outcome::NotReadyYet(refusal), Some(task)) => {
                    let unfinished = refusal.suspects.iter().filter(|op| fates.get(op) != Some(&Fate::Done));
                    let unfinished: Vec<Task> = unfinished.filter_map(|&op| work.task(op)).collect();
                    let skipped = behind.remove(op).unwrap_or_default();
                    diagnostics.push(self.stuck(&task, struggle, refusal, &unfinished, &skipped));
                    diagnostics.extend(struggle.last.diagnostics.iter().filter(|it| !it.is_error()).cloned());
                }
                _ => diagnostics.extend(struggle.last.diagnostics.clone()),
            }
        }
        match driven.report.ending() {
            _ if self.is_interrupted() => diagnostics.push(Diagnostic::error(
                "Interrupted",
                "Nothing more was started, and the calls in flight were waited for.",
            )),
            _ if driven.report.converged() => {}
            scheduler::Ending::Deadline => diagnostics.push(Diagnostic::error(
                "Deadline passed",
                "The time that -deadline allows has run out, so nothing more was started.",
            )),
            _ => {}
        }
        diagnostics
    }

    fn stuck(
        &self,
        task: &Task,
        struggle: &Struggle,
        refusal: &scheduler::Refusal,
        unfinished: &[Task],
        skipped: &[Task],
    ) -> Diagnostic {
        let Struggle { last, attempts, took, .. } = struggle;
        let said = last.message.replace('\n', "\n  ");
        let plural = if *attempts == 1 { "" } else { "s" };
        let mut detail = format!(
            "The provider refused {attempts} attempt{plural} in {}s ({}). It last said:\n  {said}\n\n",
            took.as_secs(),
            refusal.reason
        );
        detail += &if self.setup.policy.strategy == Strategy::Strict {
            "-strategy=strict never retries. The default strategy would have tried again.".to_owned()
        } else if self.is_interrupted() {
            "The run was interrupted before it could try again.".to_owned()
        } else if !unfinished.is_empty() {
            format!("It may be waiting for {}, which did not finish.", name_some(unfinished))
        } else if refusal.needs_suspect && refusal.suspects.is_empty() && !refusal.outside_suspect {
            "Nothing that this run changes can explain that, so settle stopped waiting. Look for a misspelt name, \
             or for an object outside this configuration."
                .to_owned()
        } else {
            "settle has stopped waiting. If the cloud is only slow, run it again, or allow more with -patience."
                .to_owned()
        };
        if !skipped.is_empty() {
            detail += &format!("\nSkipped behind it: {}", name_some(skipped));
        }
        let span = last.diagnostics.iter().find_map(|diagnostic| diagnostic.span.clone());
        let summary = format!("could not {} {}", task.verb.word(), task.address);
        Diagnostic { span, ..Diagnostic::error(summary, detail).about(&task.address) }
    }
}

async fn sleep_until(until: Option<Instant>) {
    match until {
        Some(until) => tokio::time::sleep_until(until).await,
        None => std::future::pending().await,
    }
}

fn name_some(tasks: &[Task]) -> String {
    let named: Vec<String> = tasks.iter().take(MOST_NAMED).map(Task::describe).collect();
    match tasks.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
