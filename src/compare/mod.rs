//! Runs one configuration under the same seeds and faults with several strategies, and sums up how each did.
//!
//! Invariant: every contender starts from an empty cloud, and the same call meets the same fault under each.

mod peer;
mod timeline;
mod trial;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

pub use peer::{Peer, cloud_for_plugin};
use serde::{Serialize, Serializer};
pub use timeline::{AttemptSpan, Ended, Row, Timeline};

use self::trial::Trial;
use crate::chaos::{Clock, Conditions, Fault, Faults, Layer, Subject};
use crate::diagnostic::{Diagnostic, Result};
use crate::scheduler::Strategy;

#[derive(Clone, Copy)]
pub enum Runner<'a> {
    Own(Strategy),
    Peer(&'a Peer),
}

#[derive(Clone)]
pub struct Contender<'a> {
    pub name: String,
    pub runner: Runner<'a>,
    /// With this, a command that fails is run again.
    pub reruns: Option<Reruns>,
}

#[derive(Clone, Copy)]
pub struct Reruns {
    pub pause: Duration,
    /// The first command counts too.
    pub most_commands: usize,
}

pub struct Contest<'a> {
    pub subject: &'a Subject,
    pub contenders: Vec<Contender<'a>>,
    pub seeds: Range<u64>,
    pub lag: bool,
    /// What strikes calls to an API, besides lag.
    pub faults: BTreeSet<Fault>,
    pub rate: f64,
    /// Is told who is running, and how many of its runs are done. Returns whether to go on.
    pub progress: &'a dyn Fn(&str, usize) -> bool,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub faults: Vec<String>,
    pub rate: f64,
    /// The seed of the timelines.
    pub first_seed: u64,
    #[serde(serialize_with = "by_name")]
    pub strategies: Vec<Standing>,
    /// The same contenders on a cloud with no lag and no faults. Empty if that is what `strategies` had.
    #[serde(serialize_with = "by_name")]
    pub without_faults: Vec<Standing>,
}

/// How one contender did. Whatever does not say `destroy` is about the apply.
#[derive(Debug, Serialize)]
pub struct Standing {
    #[serde(skip)]
    pub name: String,
    pub clock: Clock,
    pub runs: usize,
    pub converged: usize,
    /// Over the runs that converged, as is the next.
    pub median_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    /// The median over the runs that did not.
    pub give_up_seconds: Option<f64>,
    /// The mean for a run, as are the next two.
    pub commands: f64,
    pub calls: f64,
    pub wasted_attempts: f64,
    /// Over all runs, as are the next two.
    pub duplicates: usize,
    pub leaks: usize,
    pub doubts: usize,
    pub destroyed: usize,
    pub destroy_median_seconds: Option<f64>,
    /// When each run that converged did, in order.
    #[serde(skip)]
    pub times: Vec<Duration>,
    #[serde(skip)]
    pub timeline: Timeline,
}

fn by_name<S: Serializer>(standings: &[Standing], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(standings.iter().map(|standing| (&standing.name, standing)))
}

/// By nearest rank.
fn percentile(sorted: &[Duration], percent: usize) -> Option<f64> {
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).map(|it| it.as_millis() as f64 / 1000.0)
}

impl Standing {
    fn of(name: &str, clock: Clock, mut trials: Vec<Trial>) -> Self {
        let sorted = |time: fn(&Trial) -> Option<Duration>| {
            let mut times: Vec<_> = trials.iter().filter_map(time).collect();
            times.sort();
            times
        };
        let times = sorted(|it| it.apply.converged.then_some(it.apply.took));
        let given_up = sorted(|it| (!it.apply.converged).then_some(it.apply.took));
        let destroyed = sorted(|it| (it.apply.converged && it.destroy.converged).then_some(it.destroy.took));
        let total = |count: fn(&Trial) -> usize| trials.iter().map(count).sum::<usize>();
        let mean = |count| (total(count) as f64 * 10.0 / trials.len() as f64).round() / 10.0;
        Self {
            name: name.into(),
            clock,
            runs: trials.len(),
            converged: times.len(),
            median_seconds: percentile(&times, 50),
            p95_seconds: percentile(&times, 95),
            give_up_seconds: percentile(&given_up, 50),
            commands: mean(|it| it.apply.commands),
            calls: mean(|it| it.calls),
            wasted_attempts: mean(|it| it.wasted),
            duplicates: total(|it| it.duplicates),
            leaks: total(|it| it.leaks),
            doubts: total(|it| it.doubts),
            destroyed: destroyed.len(),
            destroy_median_seconds: percentile(&destroyed, 50),
            times,
            timeline: trials.first_mut().map(|first| std::mem::take(&mut first.timeline)).unwrap_or_default(),
        }
    }
}

impl Contest<'_> {
    pub fn run(&self) -> Result<Comparison> {
        let lag = Fault::LAG.into_iter().filter(|_| self.lag).map(|fault| (Layer::Api, fault));
        let others = self.faults.iter().flat_map(|&fault| [(Layer::Api, fault), (Layer::Sim, fault)]);
        let kinds: BTreeSet<_> = lag.chain(others).collect();

        // The calm comes first, because it shows which of an API's objects can be followed.
        let calm = |seed| Conditions { seed, faults: Faults::NONE, lag: false };
        let (strategies, without_faults) = if kinds.is_empty() {
            (self.standings(&calm, usize::MAX)?, Vec::new())
        } else {
            let without_faults = self.standings(&calm, 1)?;
            let faults = Faults::Sampled { kinds, rate: self.rate };
            let stormy = |seed| Conditions { seed, faults: faults.clone(), lag: self.lag };
            (self.standings(&stormy, usize::MAX)?, without_faults)
        };
        let faults = self.lag.then(|| "lag".to_owned()).into_iter().chain(self.faults.iter().map(Fault::to_string));
        Ok(Comparison {
            faults: faults.collect(),
            rate: self.rate,
            first_seed: self.seeds.start,
            strategies,
            without_faults,
        })
    }

    fn standings(&self, conditions: &dyn Fn(u64) -> Conditions, most_on_wall_clock: usize) -> Result<Vec<Standing>> {
        let standing = |contender: &Contender| {
            let subject = self.subject;
            let clock = if let Runner::Own(_) = contender.runner { subject.clock() } else { Clock::Wall };
            let most = if clock == Clock::Wall { most_on_wall_clock } else { usize::MAX };
            let (mut jobs, mut trials) = (self.seeds.clone().take(most).map(conditions), Vec::new());
            while let Some(batch) = clock.batch(&mut jobs) {
                if !(self.progress)(&contender.name, trials.len()) {
                    return Err(Diagnostic::error("Interrupted", "A signal stopped the comparison.").into());
                }
                for trial in clock.run(&batch, async |conditions| Trial::run(subject, contender, conditions).await)? {
                    // Only the first timeline is shown.
                    let timeline = if trials.is_empty() { trial.timeline } else { Timeline::default() };
                    trials.push(Trial { timeline, ..trial });
                }
            }
            Ok(Standing::of(&contender.name, clock, trials))
        };
        self.contenders.iter().map(standing).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_values_that_occurred() {
        for (count, percent, expected) in [(0, 50, None), (1, 95, Some(1.0)), (4, 50, Some(2.0)), (100, 95, Some(95.0))]
        {
            let times: Vec<_> = (1..=count).map(Duration::from_secs).collect();
            assert_eq!(percentile(&times, percent), expected);
        }
    }
}
