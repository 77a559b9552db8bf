//! How long a refused operation waits.
//!
//! The `backoff` crate serves here only to work out intervals: its jitter cannot be seeded and its time limit
//! reads the wall clock, so both are off.

use std::time::Duration;

use ::backoff::ExponentialBackoff;
use ::backoff::backoff::Backoff as _;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::Pacing;

/// Keeps an interval of zero from spinning.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
/// Keeps absurd settings from overflowing a clock.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// Each wait is this share of its interval, so that operations refused together do not return together.
const JITTER: std::ops::Range<f64> = 0.7..1.0;

/// The shape of a series of waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    /// Lag ends unannounced, so each wait is only about a fifth of the time waited so far.
    Lag,
    /// A server in trouble needs room.
    Overload,
    /// A suspect will wake the operation. These attempts only cover the chance that it is the wrong one.
    Fallback,
}

impl Curve {
    /// The first interval, the multiplier and the longest interval.
    fn shape(self) -> (Duration, f64, Duration) {
        match self {
            Self::Lag => (Duration::from_millis(500), 1.2, Duration::from_secs(60)),
            Self::Overload => (Duration::from_millis(500), 2.0, Duration::from_secs(30)),
            Self::Fallback => (Duration::from_secs(3), 2.0, Duration::from_secs(300)),
        }
    }
}

/// One operation's place on its curve. A change of curve starts again.
#[derive(Debug, Default)]
pub struct Backoff {
    next: Option<(Curve, Duration)>,
}

impl Backoff {
    pub fn reset(&mut self) {
        self.next = None;
    }

    pub fn next_wait(&mut self, curve: Curve, pacing: &Pacing, rng: &mut ChaCha8Rng) -> Duration {
        let (first, multiplier, longest) = curve.shape();
        let first = bounded(pacing.interval.unwrap_or(first));
        let longest = bounded(pacing.max_interval.unwrap_or(longest.max(first)));
        let current = self.next.filter(|&(was, _)| was == curve).map_or(first, |(_, interval)| interval);
        let mut intervals = ExponentialBackoff {
            current_interval: current.min(longest),
            multiplier,
            max_interval: longest,
            randomization_factor: 0.0,
            max_elapsed_time: None,
            ..ExponentialBackoff::default()
        };
        let interval = intervals.next_backoff().unwrap_or(longest);
        self.next = Some((curve, intervals.current_interval));
        interval.mul_f64(rng.random_range(JITTER)).max(shortest_wait(pacing))
    }
}

/// The wait that nothing may cut short, because the server or the user asked for it.
pub fn shortest_wait(pacing: &Pacing) -> Duration {
    let interval = pacing.interval.map(|interval| interval.min(pacing.max_interval.unwrap_or(interval)));
    interval.max(pacing.retry_after).map_or(Duration::ZERO, bounded)
}

fn bounded(wait: Duration) -> Duration {
    wait.clamp(SHORTEST_WAIT, LONGEST_WAIT)
}
