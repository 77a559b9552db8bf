//! What the attempts in a stretch of time have shown of the pool's limit.

use std::collections::VecDeque;
use std::time::Duration;

use super::Time;

/// The first round's limit: OpenTofu's default, which providers and their rate limits are used to.
pub const INITIAL_LIMIT: usize = 10;

#[derive(Debug, Default)]
pub struct Round {
    pub began: Time,
    pub successes: usize,
    /// The time that attempts held slots, and how much of that they usually need.
    pub occupied: Duration,
    pub useful: Duration,
    /// The usual time of the attempts that ended. Those still in flight may have been throttled without showing it yet.
    pub finished: Duration,
    /// The most of that in any one second.
    pub busiest_second: Duration,
    pub had_a_backlog: bool,
    pub saw_a_straggler: bool,
    pub saw_a_long_call: bool,
}

impl Round {
    pub fn beginning(now: Time) -> Self {
        Self { began: now, ..Self::default() }
    }

    pub fn useful_share(&self) -> f64 {
        self.useful.div_duration_f64(self.occupied).min(1.0)
    }
}

/// The usual time of the attempts that have succeeded in the last second, by twentieths of it.
#[derive(Debug, Default)]
pub struct LastSecond(VecDeque<(u128, Duration)>);

impl LastSecond {
    /// Gives the total.
    pub fn add(&mut self, now: Time, usual: Duration) -> Duration {
        let tick = now.as_millis() / 50;
        self.0.retain(|&(earlier, _)| earlier + 20 > tick);
        match self.0.back_mut() {
            Some((last, sum)) if *last == tick => *sum += usual,
            _ => self.0.push_back((tick, usual)),
        }
        self.0.iter().map(|(_, sum)| *sum).sum()
    }
}
