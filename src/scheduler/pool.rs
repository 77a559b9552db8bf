//! The attempts in flight, and whether there is room for another: under a fixed limit, or one that a [`Tuner`] finds.

use std::collections::BTreeMap;

use super::round::INITIAL_LIMIT;
use super::timings::Kind;
use super::tuner::Tuner;
use super::{OpId, Policy, Strategy, Time};

/// The most attempts in flight, stalled ones included: 20 calls a second that take most of a minute each.
const CEILING: usize = 1024;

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
    most: usize,
    /// `None` if the limit is fixed.
    tuner: Option<Tuner>,
}

impl Pool {
    pub fn new(policy: &Policy) -> Self {
        let (most, tuner) = match policy.parallelism {
            Some(cap) => (cap.get(), None),
            None if policy.strategy == Strategy::Strict => (INITIAL_LIMIT, None),
            None => (CEILING, Some(Tuner::default())),
        };
        Self { in_flight: BTreeMap::new(), most, tuner }
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Whether work that could start now may. Ask only when there is some: asking is what makes the pool grow.
    pub fn admits(&mut self, now: Time) -> bool {
        self.tuner.as_mut().is_none_or(|tuner| tuner.admits(now)) && self.in_flight.len() < self.most
    }

    /// When a full pool may admit more although nothing has ended.
    pub fn next_opening(&self) -> Option<Time> {
        self.tuner.as_ref().filter(|_| self.in_flight.len() < self.most)?.next_opening()
    }

    pub fn start(&mut self, op: OpId, kind: Kind, attempt: InFlight) {
        self.in_flight.insert(op, attempt);
        if let Some(tuner) = &mut self.tuner {
            tuner.start(attempt.began, op, kind);
        }
    }

    /// Gives `None` if `op` is not in flight.
    pub fn end(&mut self, now: Time, op: OpId, kind: Kind, succeeded: bool) -> Option<InFlight> {
        let attempt = self.in_flight.remove(&op)?;
        if let Some(tuner) = &mut self.tuner {
            tuner.end(now, (attempt.began, op), kind, succeeded);
        }
        Some(attempt)
    }

    pub fn expect_only_reads(&mut self) {
        if let Some(tuner) = &mut self.tuner {
            tuner.expect_only_reads();
        }
    }

    pub fn throttled(&mut self, now: Time) {
        if let Some(tuner) = &mut self.tuner {
            tuner.throttled(now);
        }
    }
}
