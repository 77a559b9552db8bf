//! The attempts in flight, and how many there may be.
//!
//! A fixed pool counts them all. An adaptive one stops counting those that have stalled, since the call that would
//! free them may be in the queue, and raises its limit for as long as more calls at once do not make each one slower.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{OpId, Policy, Strategy, Time};

/// OpenTofu's default, which providers and their rate limits are used to.
const INITIAL_LIMIT: usize = 10;
/// The most attempts in flight, stalled ones included: 20 calls a second that take most of a minute each.
const CEILING: usize = 1024;
/// A call that has run this long is waiting for the cloud, not for a processor.
const STALL: Duration = Duration::from_secs(3);
/// Calls quicker than this gain little from a wider pool.
const SLOW: Duration = Duration::from_millis(500);
/// Calls that end less than this far apart are not waiting for a cloud. More at once then share each system call and
/// each switch between processes, which saves about a sixth of the time.
const BRISK: Duration = Duration::from_micros(2500);
const BRISK_LIMIT: usize = 40;
/// After a round of slow calls the limit grows by itself divided by this.
const GROWTH_DIVISOR: usize = 4;
/// Calls this much slower than in the best round are competing for something, so a wider pool would not help.
const CONTENTION: f64 = 1.15;
/// How long a throttle keeps the limit from growing.
const CALM: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    /// One for an operation's first.
    pub number: u32,
    pub began: Time,
    /// How many operations were done when it began.
    pub progress: u32,
}

#[derive(Debug)]
pub struct Pool {
    in_flight: BTreeMap<OpId, InFlight>,
    limit: usize,
    /// `None` if the limit is fixed.
    tuning: Option<Tuning>,
}

#[derive(Debug, Default)]
struct Tuning {
    /// The attempts that have not stalled, oldest first.
    counted: BTreeSet<(Time, OpId)>,
    calm_from: Time,
    round: Round,
    /// The least mean time of a call in any slow round.
    best: Option<Duration>,
}

/// As many calls as the limit, all begun under that limit.
#[derive(Debug, Default)]
struct Round {
    began: Time,
    calls: u32,
    total: Duration,
    saw_a_stall: bool,
    had_a_backlog: bool,
}

impl Pool {
    pub fn new(policy: &Policy) -> Self {
        let adapts = policy.parallelism.is_none() && policy.strategy != Strategy::Strict;
        Self {
            in_flight: BTreeMap::new(),
            limit: policy.parallelism.map_or(INITIAL_LIMIT, usize::from),
            tuning: adapts.then(Tuning::default),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Whether work that could start now may. Ask only when there is some: asking is what makes the pool grow.
    pub fn admits(&mut self, now: Time) -> bool {
        let Some(tuning) = &mut self.tuning else { return self.in_flight.len() < self.limit };
        let was_full = tuning.counted.len() >= self.limit;
        tuning.round.had_a_backlog |= was_full;
        while tuning.next_stall().is_some_and(|at| at <= now) {
            tuning.counted.pop_first();
            tuning.round.saw_a_stall = true;
            if was_full && now >= tuning.calm_from {
                self.limit = (self.limit + 1).min(CEILING);
            }
        }
        tuning.counted.len() < self.limit && self.in_flight.len() < CEILING
    }

    /// When a full pool may admit more although nothing has ended.
    pub fn next_stall(&self) -> Option<Time> {
        self.tuning.as_ref()?.next_stall()
    }

    pub fn start(&mut self, op: OpId, attempt: InFlight) {
        self.in_flight.insert(op, attempt);
        if let Some(tuning) = &mut self.tuning {
            tuning.counted.insert((attempt.began, op));
        }
    }

    /// Gives `None` if `op` is not in flight. Only a success says how long calls take: a refusal comes early.
    pub fn end(&mut self, now: Time, op: OpId, succeeded: bool) -> Option<InFlight> {
        let attempt = self.in_flight.remove(&op)?;
        if let Some(tuning) = &mut self.tuning
            && tuning.counted.remove(&(attempt.began, op))
            && succeeded
            && attempt.began >= tuning.round.began
        {
            tuning.round.calls += 1;
            tuning.round.total += now.saturating_sub(attempt.began).min(STALL);
            if tuning.round.calls as usize >= self.limit {
                self.limit = tuning.next_limit(now, self.limit).clamp(INITIAL_LIMIT, CEILING);
            }
        }
        Some(attempt)
    }

    pub fn throttled(&mut self, now: Time) {
        if let Some(tuning) = &mut self.tuning {
            tuning.calm_from = now.saturating_add(CALM);
        }
    }
}

impl Tuning {
    fn next_stall(&self) -> Option<Time> {
        self.counted.first().map(|(began, _)| began.saturating_add(STALL))
    }

    /// Closes the round.
    fn next_limit(&mut self, now: Time, limit: usize) -> usize {
        let round = std::mem::replace(&mut self.round, Round { began: now, ..Round::default() });
        let mean = round.total / round.calls;
        if mean < SLOW {
            self.best = None;
            let is_brisk = round.had_a_backlog && now >= self.calm_from && mean < BRISK.mul_f64(limit as f64);
            let least = if is_brisk { BRISK_LIMIT } else { INITIAL_LIMIT };
            return if round.saw_a_stall { limit } else { least.max(limit / 2) };
        }
        let best = *self.best.insert(self.best.map_or(mean, |best| best.min(mean)));
        let would_help = round.had_a_backlog && now >= self.calm_from && mean <= best.mul_f64(CONTENTION);
        if would_help { limit + limit / GROWTH_DIVISOR } else { limit }
    }
}
