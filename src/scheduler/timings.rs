//! How long each family's operations have taken so far in this run.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Family;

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
