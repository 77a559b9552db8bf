//! How long each kind of operation has taken so far in this run.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::limit::LONG;
use super::{Family, Lane};

/// How many attempts a median is taken over.
const SAMPLES: usize = 15;
const SHORTEST_BACKOFF: Duration = Duration::from_millis(600);

/// Operations that are expected to behave alike. Those of a lane that have no family are one kind.
pub type Kind = (Lane, Option<Family>);

/// For each family, the total time of its successful attempts, and their number.
#[derive(Debug, Default)]
pub struct Timings(BTreeMap<Family, (Duration, u32)>);

impl Timings {
    pub fn record(&mut self, family: Family, took: Duration) {
        let (total, count) = self.0.entry(family).or_default();
        (*total, *count) = (total.saturating_add(took), *count + 1);
    }

    /// In whole seconds, so that noise does not reorder quick operations. What has not been timed counts as the
    /// slowest: it may be, and starting it is the way to find out.
    pub fn expected_seconds(&self, family: Option<Family>) -> u32 {
        let mean = family.and_then(|family| self.0.get(&family)).map(|&(total, count)| total / count);
        mean.and_then(|mean| mean.as_secs().try_into().ok()).unwrap_or(u32::MAX)
    }
}

/// What a successful attempt of each kind takes when nothing holds it up: the median of its quickest cluster.
#[derive(Debug, Default)]
pub struct UsualTimes(BTreeMap<Kind, Samples>);

#[derive(Debug, Default)]
struct Samples {
    times: VecDeque<Duration>,
    median: Duration,
}

impl UsualTimes {
    /// Gives the usual time.
    pub fn record(&mut self, kind: Kind, took: Duration, had_little_company: bool) -> Duration {
        let Samples { times, median } = self.0.entry(kind).or_default();
        // The first attempts also open connections and fill caches, and may all have been throttled.
        // Long calls vary more by nature, so one of them has to be quicker still to prove that.
        if straggles(*median, if took < LONG { took } else { took.saturating_mul(2) }) {
            times.clear();
        }
        // Under load times creep up, which is what they are to be compared for.
        let is_typical = !straggles(took, *median) && (had_little_company || times.len() < SAMPLES);
        if !times.is_empty() && !is_typical {
            return *median;
        }
        if times.len() == SAMPLES {
            times.pop_front();
        }
        times.push_back(took);
        *median = *Vec::from(times.clone()).select_nth_unstable((times.len() - 1) / 2).1;
        *median
    }

    pub fn of(&self, kind: Kind) -> Option<Duration> {
        self.0.get(&kind).map(|samples| samples.median)
    }
}

/// Whether an attempt took so much longer than is usual that it has probably been told to back off.
pub fn straggles(took: Duration, usual: Duration) -> bool {
    took > usual.saturating_mul(2).saturating_add(SHORTEST_BACKOFF)
}
