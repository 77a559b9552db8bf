//! Spaces out the starts of a throttled lane: each throttle cuts the rate, and starts that meet none raise it again.
//!
//! Invariant: attempts that were in flight together cut the rate once, however many of them are throttled. Beyond that
//! they lower it only to what the cloud was seen to accept.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Time;

/// The share of the rate that is kept after a throttle.
const CUT: f64 = 0.8;
/// Starts a second. Below this, the operations' own backoff does the slowing.
const LOWEST_RATE: f64 = 1.0;
/// Starts a second that a cloud is taken to accept, at least: a throttle among few calls says little about the limit.
const FIRST_GUESS: f64 = 10.0;
/// Clouds count calls over about this long, so starts this soon after a cut are still throttled for those before it.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// A provider may retry for minutes before it reports a throttle, and the rate should not take as long to recover.
const LONGEST_ROUND: Duration = Duration::from_secs(10);
/// The share of the cut rate that each quiet round adds.
const GAIN: f64 = 0.1;
/// After this many quiet rounds the limit has probably moved, and the rate doubles with each further one.
const RECOVERY_ROUNDS: f64 = 5.0;
/// How many busy seconds a meter remembers. A throttle that comes later than that is taken to meet the first guess.
const METERED_SECONDS: usize = 600;
/// A late poll may make up this much lost time, so that a coarse timer does not cap the rate.
pub const SLACK: Duration = Duration::from_millis(10);

/// For each recent second, how many of one lane's starts have not turned out to be throttled.
#[derive(Debug, Default)]
pub struct Meter(BTreeMap<u64, u32>);

impl Meter {
    pub fn started(&mut self, now: Time) {
        let count = self.0.entry(now.as_secs()).or_default();
        *count = count.saturating_add(1);
        if self.0.len() > METERED_SECONDS {
            self.0.pop_first();
        }
    }

    /// Takes back a start at `began`, and gives the starts a second that were accepted around then.
    pub fn throttled(&mut self, began: Time) -> f64 {
        let second = began.as_secs();
        self.0.entry(second).and_modify(|count| *count = count.saturating_sub(1));
        let counts = self.0.range(second.saturating_sub(1)..=second).map(|(_, &count)| count);
        f64::from(counts.max().unwrap_or(0))
    }
}

#[derive(Debug)]
pub struct Pace {
    cut_at: Time,
    rate_after_cut: f64,
    /// How long it takes to learn that a start was one too many.
    round: Duration,
    /// The rounds that the starts since the cut took at this pace. Idle time says nothing of the limit, so is left out.
    quiet_rounds: f64,
    next_start: Time,
}

impl Pace {
    /// The pace after a lane's first throttle. The arguments are as for `throttled`.
    pub fn new(now: Time, began: Time, accepted: f64) -> Self {
        Self::cut(now, began, accepted.max(FIRST_GUESS), now)
    }

    fn cut(now: Time, began: Time, rate: f64, next_start: Time) -> Self {
        Self {
            cut_at: now,
            rate_after_cut: (rate * CUT).max(LOWEST_RATE),
            round: now.saturating_sub(began).clamp(SHORTEST_ROUND, LONGEST_ROUND),
            quiet_rounds: 0.0,
            next_start,
        }
    }

    /// An attempt that started at `began` was throttled, when `accepted` starts a second were getting through.
    pub fn throttled(&mut self, now: Time, began: Time, accepted: f64) {
        if began > self.cut_at.saturating_add(SHORTEST_ROUND) {
            *self = Self::cut(now, began, self.rate().min(accepted.max(self.rate_after_cut)), self.next_start);
        }
        self.rate_after_cut = self.rate_after_cut.min(accepted.max(FIRST_GUESS) * CUT);
    }

    pub fn next_start(&self) -> Time {
        self.next_start
    }

    pub fn started(&mut self, now: Time) {
        let gap = Duration::from_secs_f64(1.0 / self.rate());
        self.quiet_rounds += gap.div_duration_f64(self.round);
        self.next_start = self.next_start.max(now.saturating_sub(SLACK)).saturating_add(gap);
    }

    fn rate(&self) -> f64 {
        let doublings = (self.quiet_rounds - RECOVERY_ROUNDS).max(0.0).floor();
        self.rate_after_cut * (1.0 + GAIN * self.quiet_rounds) * doublings.exp2()
    }
}
