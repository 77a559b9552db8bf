//! Spaces out the starts of a throttled lane: each throttle cuts the rate, and quiet time raises it again.
//!
//! Invariant: attempts that were in flight together cut the rate once, however many of them are throttled.

use std::time::Duration;

use super::Time;

/// The share of the rate that is kept after a throttle.
const CUT: f64 = 0.8;
/// Starts a second. Below this, the operations' own backoff does the slowing.
const LOWEST_RATE: f64 = 1.0;
/// Starts a second assumed before a first cut, at least: one early throttle says little about the limit.
const FIRST_GUESS: f64 = 10.0;
/// The share of the cut rate that each quiet second adds.
const GAIN: f64 = 0.1;
/// After this long with no throttle the limit has probably moved, and the rate doubles each second.
const RECOVERY: Duration = Duration::from_secs(5);
/// A late poll may make up this much lost time, so that a coarse timer does not cap the rate.
const SLACK: Duration = Duration::from_millis(10);

/// Counts one lane's starts in this second and the one before.
#[derive(Debug, Default)]
pub struct Meter {
    second: u64,
    this: u32,
    previous: u32,
}

impl Meter {
    pub fn count(&mut self, now: Time) {
        if now.as_secs() != self.second {
            self.previous = if now.as_secs().checked_sub(self.second) == Some(1) { self.this } else { 0 };
            (self.second, self.this) = (now.as_secs(), 0);
        }
        self.this = self.this.saturating_add(1);
    }

    /// Starts a second, when the lane was last busy.
    fn rate(&self) -> f64 {
        f64::from(self.this.max(self.previous))
    }
}

#[derive(Debug)]
pub struct Pace {
    cut_at: Time,
    rate_after_cut: f64,
    next_start: Time,
}

impl Pace {
    /// The pace after a lane's first throttle.
    pub fn new(now: Time, meter: &Meter) -> Self {
        Self { cut_at: now, rate_after_cut: meter.rate().max(FIRST_GUESS) * CUT, next_start: now }
    }

    /// An attempt that started at `began` was throttled.
    pub fn throttled(&mut self, now: Time, began: Time, meter: &Meter) {
        if began > self.cut_at {
            let rate = self.rate(now).min(meter.rate().max(self.rate_after_cut));
            (self.cut_at, self.rate_after_cut) = (now, (rate * CUT).max(LOWEST_RATE));
        }
    }

    pub fn next_start(&self) -> Time {
        self.next_start
    }

    pub fn started(&mut self, now: Time) {
        let gap = Duration::from_secs_f64(1.0 / self.rate(now));
        self.next_start = self.next_start.max(now.saturating_sub(SLACK)).saturating_add(gap);
    }

    fn rate(&self, now: Time) -> f64 {
        let quiet = now.saturating_sub(self.cut_at);
        let doublings = u32::try_from(quiet.saturating_sub(RECOVERY).as_secs()).unwrap_or(u32::MAX);
        self.rate_after_cut * (1.0 + GAIN * quiet.as_secs_f64()) * f64::from(2_u32.saturating_pow(doublings))
    }
}
