//! Holds a run just under a rate limit that shows only as stragglers, by spacing out its starts.
//!
//! A narrow pool alone would not do: its calls come in bursts, are throttled together and sleep together. Load is
//! counted in busy slots, so that an attempt of many calls weighs more than an attempt of one.

use std::time::Duration;

use super::Time;
use super::round::{INITIAL_LIMIT, Round};

/// A round in which less than this share of the time was useful has been over the limit.
const CLEAN: f64 = 0.85;
const CUT: f64 = 0.94;
/// Each clean round adds this much more than the one before.
const GAIN: f64 = 0.02;
/// After this many in a row the limit has moved, or there never was one, and the load doubles each round.
const RECOVERY_ROUNDS: u32 = 7;
const SLIGHT_LOAD: f64 = 0.5;
const LOWEST_LOAD: f64 = 0.1;
/// Slowing down may cost this share of the work done, at most.
const TOLERABLE_LOSS: f64 = 0.35;
/// No start holds the next back for longer.
const LONGEST_GAP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Wary {
    /// The slots to keep busy.
    load: f64,
    pub cut_at: Time,
    clean_rounds: u32,
    /// The most slots that any round has kept busy.
    most_busy: f64,
    /// The useful share of a round that nothing holds up. It is below one where some attempts are slow by nature.
    natural_share: f64,
}

impl Wary {
    /// The cloud allows no more than it got done in its busiest second, so the search begins there.
    pub fn new(now: Time, busiest_second: Duration) -> Self {
        let load = (busiest_second.as_secs_f64() * CUT).max(LOWEST_LOAD);
        Self { load, cut_at: now, clean_rounds: 0, most_busy: 0.0, natural_share: 1.0 }
    }

    /// How long the next start waits after one that usually takes this long.
    pub fn gap_after(&self, usual: Duration) -> Duration {
        usual.div_f64(self.load).min(LONGEST_GAP)
    }

    /// What the load needs, with a few for stragglers.
    pub fn slots(&self) -> usize {
        let needed = (self.load / self.natural_share + 2.0).round() as usize;
        // Where the usual times have proved a poor guide, the spacing of starts alone holds the load down.
        if self.natural_share < 1.0 || self.load < SLIGHT_LOAD { needed.max(INITIAL_LIMIT) } else { needed }
    }

    pub fn follow(&mut self, round: &Round, now: Time) -> &Self {
        let busy = round.finished.div_duration_f64(now - round.began);
        self.most_busy = self.most_busy.max(busy);
        if round.useful_share() >= CLEAN * self.natural_share {
            let growth =
                if self.clean_rounds < RECOVERY_ROUNDS { 1.0 + GAIN * f64::from(self.clean_rounds) } else { 2.0 };
            self.load = (self.load * growth).min(self.load.max(busy * 2.0));
            self.clean_rounds += 1;
        } else if self.load < self.most_busy * (1.0 - TOLERABLE_LOSS) {
            // Well under a rate limit nothing straggles, so these attempts are slow by nature.
            (self.load, self.natural_share) = (self.most_busy, round.useful_share().max(0.05));
        } else {
            self.load = (self.load * CUT).min(round.busiest_second.as_secs_f64()).max(LOWEST_LOAD);
            (self.cut_at, self.clean_rounds) = (now, 0);
        }
        self
    }
}
