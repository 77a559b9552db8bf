//! Makes the attempts that the scheduler asks for, and tells it and the observer how each ended.
//!
//! Configuring a provider is an operation too. It is added when an attempt first finds its provider down, and that
//! attempt, which does not count, waits behind it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;
use tracing::Instrument;

use super::explain::{code_of, reason_of};
use super::work::{Driven, LastFailure, Work, refusal_outside_the_plan};
use crate::diagnostic::Diagnostic;
use crate::engine::error::{ConnectionId, Error, Result};
use crate::engine::event::{Event, GivingUp, Task};
use crate::engine::providers::configure;
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::engine::watchdog::{signalled, sleep_until};
use crate::scheduler::{Family, Fate, Graph, Lane, OpId, Outcome, Report, Scheduler, Step, Verdict};

pub struct Driver<'d> {
    run: &'d Run,
    reporter: &'d Reporter,
    scheduler: RefCell<Scheduler>,
}

/// What the driver keeps while it runs one graph.
#[derive(Default)]
struct Books {
    failures: BTreeMap<OpId, LastFailure>,
    /// Operations of an earlier run of the same graph, which end that way again without an attempt.
    settled: BTreeMap<OpId, Outcome>,
    configuring: BTreeMap<OpId, Configuring>,
    /// For each provider that is down, the operation that configures it.
    awaited: BTreeMap<ConnectionId, OpId>,
}

struct Configuring {
    connection: ConnectionId,
    /// The first task that needed it, under whose name its waits are shown.
    for_task: Option<Task>,
}

impl<'d> Driver<'d> {
    pub fn new(run: &'d Run, reporter: &'d Reporter, graph: Graph) -> Self {
        Self { run, reporter, scheduler: RefCell::new(scheduler(run, graph)) }
    }

    /// Adds work found on the way, which `then` waits for too.
    pub fn add_before(&self, lane: Lane, family: Family, then: OpId) -> OpId {
        self.scheduler.borrow_mut().add_in_family_before((lane, Some(family)), then)
    }

    /// Brings a parked operation back now.
    pub fn wake(&self, op: OpId) {
        self.scheduler.borrow_mut().wake_for_new_suspect(op);
    }

    /// Starts nothing more.
    pub fn halt(&self) {
        self.scheduler.borrow_mut().halt();
    }

    pub async fn run(&self, work: &impl Work) -> Driven {
        self.run_with(work, Books::default()).await
    }

    /// Runs `graph` a second time, for what was skipped behind the failed operations that have `come_about` since.
    pub async fn run_again(
        &self,
        work: &impl Work,
        mut graph: Graph,
        mut earlier: Driven,
        come_about: &[OpId],
    ) -> Driven {
        let mut books = Books { settled: earlier.settled, ..Books::default() };
        for (op, fate) in earlier.report.fates() {
            if earlier.configuring.contains_key(&op) {
                // The new scheduler does not know this operation, so its error cannot wait for the end.
                if let Some(failure) = earlier.failures.remove(&op).filter(|_| fate != Fate::Done) {
                    self.reporter.report(failure.error.into_diagnostics());
                }
            } else if fate == Fate::Done {
                books.settled.insert(op, Outcome::Done);
            } else if matches!(fate, Fate::Failed | Fate::Stuck) {
                books.settled.insert(op, Outcome::Failed);
            }
        }
        books.settled.extend(come_about.iter().map(|&op| (op, Outcome::Done)));
        books.failures = earlier.failures;
        self.scheduler.borrow_mut().hand_places_to(&mut graph);
        self.scheduler.replace(scheduler(self.run, graph));
        self.run_with(work, books).await
    }

    async fn run_with(&self, work: &impl Work, mut books: Books) -> Driven {
        let began = Instant::now();
        if work.only_reads() {
            self.scheduler.borrow_mut().expect_only_reads();
        }
        let mut stopping = std::pin::pin!(self.stop_when_told(work));
        let mut has_stopped = false;
        let mut running = FuturesUnordered::new();
        loop {
            if self.run.is_interrupted() {
                self.halt();
            }
            let step = self.scheduler.borrow_mut().poll(began.elapsed());
            let until = match step {
                Step::Start(op) => {
                    if let Some(outcome) = books.settled.get(&op).cloned() {
                        self.scheduler.borrow_mut().handle(began.elapsed(), op, outcome);
                    } else {
                        let number = books.failures.get(&op).map_or(1, |failure| failure.attempts + 1);
                        let connection = books.configuring.get(&op).map(|it| it.connection);
                        running.push(self.attempt(work, op, number, connection));
                    }
                    continue;
                }
                Step::Wait { until } => until.and_then(|until| began.checked_add(until)),
                Step::Stop(report) => return self.finish(report, books),
            };
            // Attempts that never wait would otherwise keep signals and progress from being seen.
            tokio::task::coop::consume_budget().await;
            let (op, started, result) = tokio::select! {
                biased;
                () = &mut stopping, if !has_stopped => {
                    has_stopped = true;
                    continue;
                }
                Some(ended) = running.next() => ended,
                () = sleep_until(until) => continue,
            };
            match result {
                Err(Error::ProviderDown(connection)) => self.wait_for_provider(work, &mut books, op, connection),
                result => self.conclude(work, &mut books, op, (began, started), result),
            }
        }
    }

    async fn attempt(
        &self,
        work: &impl Work,
        op: OpId,
        number: u32,
        connection: Option<ConnectionId>,
    ) -> (OpId, Instant, Result<()>) {
        let started = Instant::now();
        let result = if let Some(id) = connection {
            let connection = self.run.pool.get(id);
            let span = tracing::debug_span!("configure", provider = %connection.address, attempt = number);
            Box::pin(configure(self.run, self.reporter, &connection)).instrument(span).await
        } else {
            let span = tracing::debug_span!("attempt", of = %name_of(work, op), number);
            work.attempt(op, number).instrument(span).await
        };
        (op, started, result)
    }

    fn wait_for_provider(&self, work: &impl Work, books: &mut Books, op: OpId, connection: ConnectionId) {
        let mut scheduler = self.scheduler.borrow_mut();
        let first = *books.awaited.entry(connection).or_insert_with(|| scheduler.add_prerequisite(op));
        let configuring = books.configuring.entry(first).or_insert(Configuring { connection, for_task: None });
        configuring.for_task = configuring.for_task.take().or_else(|| work.task(op));
        scheduler.put_behind(op, first);
    }

    /// `began` is when this run of the graph began, and `started` when the attempt did.
    fn conclude(
        &self,
        work: &impl Work,
        books: &mut Books,
        op: OpId,
        (began, started): (Instant, Instant),
        result: Result<()>,
    ) {
        let configuring = books.configuring.get(&op);
        let outcome = match &result {
            Ok(()) => Outcome::Done,
            Err(Error::Provider(error)) if configuring.is_some() => {
                refusal_outside_the_plan(self.run, error, || work.grants())
            }
            Err(Error::Provider(error)) => work.outcome(op, error),
            Err(_) => Outcome::Failed,
        };
        if result.is_err() && work.has_completed(op) {
            self.scheduler.borrow_mut().keep_place(op);
        }
        let verdict = self.scheduler.borrow_mut().handle(began.elapsed(), op, outcome.clone());

        let error = match result {
            Err(error) => error,
            Ok(()) => {
                if let Some(failure) = books.failures.get_mut(&op) {
                    failure.attempts += 1;
                    failure.took = failure.began.elapsed();
                }
                // If the provider crashes, that takes another operation.
                if let Some(configuring) = configuring {
                    books.awaited.remove(&configuring.connection);
                }
                return;
            }
        };
        let earlier = books.failures.remove(&op);
        let (attempts, first_began) = earlier.map_or((1, started), |it| (it.attempts + 1, it.began));
        let failure = LastFailure { error, outcome, attempts, took: first_began.elapsed(), began: first_began };
        tracing::debug!(of = %name_of(work, op), attempts, suspects = %suspects_of(work, &failure), ?verdict, "did not succeed");
        self.announce(work, op, configuring, &failure, verdict, began - self.run.began);
        books.failures.insert(op, failure);
    }

    /// `offset` turns the scheduler's times into the run's.
    fn announce(
        &self,
        work: &impl Work,
        op: OpId,
        configuring: Option<&Configuring>,
        failure: &LastFailure,
        verdict: Verdict,
        offset: Duration,
    ) {
        let task = match configuring {
            Some(configuring) => configuring.for_task.clone(),
            None => work.task(op).filter(|_| !work.has_completed(op)),
        };
        let Some(task) = task else { return };
        let (until, on) = match verdict {
            Verdict::Failed if matches!(failure.error, Error::Deferred) => {
                return self.run.emit(Event::Deferred { task });
            }
            Verdict::Failed => {
                let message = self.run.secrets.redact(failure.error.message());
                return self.run.emit(Event::Failed { task, message, took: failure.took });
            }
            Verdict::Parked { until, on } => (until, on),
            _ => (None, None),
        };
        let (reason, mut message) = reason_of(self.run, failure);
        if let Some(configuring) = configuring {
            message = format!("configuring {}: {message}", self.run.pool.get(configuring.connection).address);
        }
        let retry_at = until.map(|until| until.saturating_add(offset));
        let (code, gives_up) = (code_of(self.run, failure), until.and_then(|_| self.giving_up(op, failure, offset)));
        let waits_for = on.and_then(|op| work.task(op));
        self.run.emit(Event::Parked { task, reason, code, message, retry_at, gives_up, waits_for });
    }

    fn giving_up(&self, op: OpId, failure: &LastFailure, offset: Duration) -> Option<GivingUp> {
        if let Outcome::NotReadyYet(refusal) = &failure.outcome
            && let Some(most) = refusal.pacing.max_attempts
        {
            return Some(GivingUp::AfterAttempts(most));
        }
        let (ends, patience) = self.scheduler.borrow().patience_of(op)?;
        let time = ends.saturating_add(offset);
        Some(match self.run.setup.policy.deadline.filter(|&deadline| deadline < time) {
            Some(deadline) => GivingUp::At { time: deadline, after_progress: Duration::ZERO },
            None => GivingUp::At { time, after_progress: patience },
        })
    }

    /// Asks the calls in flight to end: at a signal, and at the deadline if they only read.
    async fn stop_when_told(&self, work: &impl Work) {
        tokio::select! {
            () = signalled(&self.run.setup.interrupt) => self.halt(),
            () = sleep_until(self.run.deadline().filter(|_| work.only_reads())) => {}
        }
        self.run.pool.stop().await;
    }

    fn finish(&self, report: Report, books: Books) -> Driven {
        if self.scheduler.borrow().held_back() > 0 {
            let detail = "A change under a limit of settle.hcl was begun and did not finish, so it has kept its place. \
                          The changes that were waiting for that place were skipped.";
            self.reporter.report(Diagnostic::warning("A limit held changes back", detail));
        }
        let pool = &self.run.pool;
        for (&connection, op) in &books.awaited {
            if books.failures.contains_key(op) {
                pool.get(connection).give_up();
            }
        }
        let configuring = books.configuring.into_iter().map(|(op, it)| (op, pool.get(it.connection).address.clone()));
        Driven { report, failures: books.failures, configuring: configuring.collect(), settled: books.settled }
    }
}

fn scheduler(run: &Run, graph: Graph) -> Scheduler {
    // The deadline counts from the start of the command, and a scheduler from its own.
    let mut policy = run.setup.policy.clone();
    policy.deadline = policy.deadline.map(|deadline| deadline.saturating_sub(run.began.elapsed()));
    Scheduler::new(graph, policy)
}

/// For the log.
fn name_of(work: &impl Work, op: OpId) -> String {
    work.task(op).map_or_else(|| format!("operation {}", op.index()), |task| task.describe())
}

/// For the log.
fn suspects_of(work: &impl Work, failure: &LastFailure) -> String {
    let (suspects, outside) = match &failure.outcome {
        Outcome::NotReadyYet(refusal) => (refusal.suspects.as_slice(), refusal.outside_suspect),
        Outcome::Unexplained(suspects) => (suspects.as_slice(), false),
        _ => (&[][..], false),
    };
    let mut names: Vec<String> = suspects.iter().map(|&op| name_of(work, op)).collect();
    if outside {
        names.push("an earlier write".into());
    }
    format!("[{}]", names.join(", "))
}
