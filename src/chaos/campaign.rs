//! Runs many lives, and turns what they violate into findings.
//!
//! Invariant: on the virtual clock the report depends only on the subject and the search, not on the number of threads.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;

use super::faults::{Call, Conditions, Fault, Faults, Injection, Layer, LifeStep};
use super::life::Life;
use super::oracles::{Oracle, Violation};
use super::schedule::Seen;
use super::shrink::shrink;
use super::subject::{Clock, Subject};
use super::twins::Twins;
use crate::diagnostic::{Diagnostic, Result};

/// A new difference from the twins is believed only if this many more, run after it, do not explain it.
const CONFIRMING_TWINS: usize = 2;

/// Which lives to run.
pub enum Search {
    /// One for each seed, in which each fault strikes each call with a chance of `rate`.
    Sample {
        seeds: Range<u64>,
        rate: f64,
    },
    /// One for each fault at each call of a life without faults.
    Sweep {
        seed: u64,
    },
    Replay {
        seed: u64,
        faults: Vec<Injection>,
    },
}

pub struct Campaign<'a> {
    pub subject: &'a Subject,
    pub search: Search,
    /// The faults to sample or sweep.
    pub kinds: BTreeSet<(Layer, Fault)>,
    /// The most lives to spend on shrinking one finding.
    pub shrink_runs: usize,
    /// Returns whether to go on.
    pub progress: &'a dyn Fn(Progress) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub findings: usize,
    pub shrinking: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The lives that were searched. Those spent on shrinking do not count.
    pub runs: u64,
    /// The faults that struck in them.
    pub faults: usize,
    /// How many of them ended early, at a create in doubt that was reported by name.
    pub doubtful_runs: u64,
    pub findings: Vec<Finding>,
    /// The kinds of API object that the oracles passed over.
    pub untracked: BTreeSet<String>,
    pub stopped: Option<Stopped>,
}

/// Why a campaign did not run all its lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stopped {
    Interrupted,
    /// A life left objects in the API, and there is no way to empty it.
    ObjectsLeft,
    FailsWithoutFaults,
}

/// One oracle's complaint about one resource, as the first life to earn it showed it.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub oracle: Oracle,
    pub resource: Option<String>,
    /// The call that is most to blame.
    pub call: Option<String>,
    pub step: LifeStep,
    pub message: String,
    pub seed: u64,
    pub faults: Vec<Injection>,
    /// How many faults struck before shrinking.
    pub shrunk_from: usize,
    /// Whether just these faults were seen to cause it again.
    pub reproduced: bool,
    /// How many of the lives met it.
    pub runs: u64,
    /// Where it has been saved.
    pub replay: Option<PathBuf>,
}

fn scripted(seed: u64, faults: Vec<Injection>) -> Conditions {
    Conditions { seed, faults: Faults::Scripted(faults), lag: true }
}

impl Report {
    fn stop_if_littered(&mut self, life: &Life) {
        if life.littered {
            self.stopped.get_or_insert(Stopped::ObjectsLeft);
        }
    }
}

impl Finding {
    /// What ended the life.
    fn of(life: &Life, seed: u64) -> Option<Self> {
        life.violation.clone().map(|violation| Self::new(life, seed, violation))
    }

    /// How the life differs from its twins.
    fn beside(twins: &Twins, life: &Life, seed: u64) -> Option<Self> {
        twins.difference(life).map(|violation| Self::new(life, seed, violation))
    }

    fn new(life: &Life, seed: u64, (step, violation): (LifeStep, Violation)) -> Self {
        let Violation { oracle, resource, message } = violation;
        let faults = life.faults();
        let struck = faults.iter().rfind(|it| it.resource == resource).or(faults.last()).map(|it| &it.call);
        let last = || life.seen.iter().rfind(|it| resource.is_some() && it.resource == resource).map(|it| &it.call);
        let (call, shrunk_from) = (struck.or_else(last).map(ToString::to_string), faults.len());
        let (reproduced, runs, replay) = (false, 1, None);
        Self { oracle, resource, call, step, message, seed, faults, shrunk_from, reproduced, runs, replay }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.oracle == other.oracle && self.resource == other.resource
    }
}

impl Campaign<'_> {
    pub fn run(&self) -> Result<Report> {
        let (mut report, clock) = (Report::default(), self.subject.clock());
        let seed = match &self.search {
            Search::Sample { seeds, .. } => seeds.start,
            Search::Sweep { seed } | Search::Replay { seed, .. } => *seed,
        };
        // A life without faults gives a sweep its calls, and shows which of an API's objects can be followed.
        let clean = self.live(scripted(seed, Vec::new()))?;
        match Finding::of(&clean, seed) {
            Some(finding) if clock == Clock::Wall || matches!(self.search, Search::Sweep { .. }) => {
                let stopped = Some(Stopped::FailsWithoutFaults);
                return Ok(Report { runs: 1, findings: vec![finding], stopped, ..report });
            }
            None if !matches!(self.search, Search::Replay { .. }) && self.injections(&clean.seen).is_empty() => {
                let detail = "This configuration makes no call that the chosen faults can strike at the chosen layers, \
                              so the search would test nothing.";
                return Err(Diagnostic::error("No fault can strike", detail).into());
            }
            _ => report.untracked = clean.untracked.clone(),
        }
        let mut twins = Twins::default();
        match clock {
            Clock::Wall => twins.add(&clean),
            // The simulated cloud's own lag may have misled that life.
            Clock::Virtual => self.add_twin(&mut twins, seed, &mut report)?,
        }

        let (total, mut jobs) = self.lives(&clean.seen);
        while let Some(batch) = clock.batch(&mut jobs) {
            if !self.goes_on(&mut report, total, false) {
                return Ok(report);
            }
            let lives = clock.run(&batch, async |conditions| Life::live(self.subject, conditions).await)?;
            for (conditions, life) in batch.iter().zip(lives) {
                self.judge(&life, conditions.seed, &mut twins, &mut report, total)?;
            }
        }
        Ok(report)
    }

    /// Each chosen fault at each of `calls` that it can strike.
    fn injections(&self, calls: &[Seen]) -> Vec<Injection> {
        let possible = calls.iter().flat_map(|seen| seen.possible.iter().map(|&fault| seen.injection(fault)));
        possible.filter(|it| self.kinds.contains(&(it.call.layer, it.fault))).collect()
    }

    /// How many lives the search has, and the conditions of each. `calls` are those of a life without faults.
    fn lives(&self, calls: &[Seen]) -> (u64, Box<dyn Iterator<Item = Conditions>>) {
        match self.search {
            Search::Sample { ref seeds, rate } => {
                let faults = Faults::Sampled { kinds: self.kinds.clone(), rate };
                let sampled = move |seed| Conditions { seed, faults: faults.clone(), lag: true };
                (seeds.end.saturating_sub(seeds.start), Box::new(seeds.clone().map(sampled)))
            }
            Search::Sweep { seed } => {
                let each = self.injections(calls);
                (each.len() as u64, Box::new(each.into_iter().map(move |it| scripted(seed, vec![it]))))
            }
            Search::Replay { seed, ref faults } => (1, Box::new([scripted(seed, faults.clone())].into_iter())),
        }
    }

    fn goes_on(&self, report: &mut Report, total: u64, shrinking: bool) -> bool {
        if !(self.progress)(Progress { done: report.runs, total, findings: report.findings.len(), shrinking }) {
            report.stopped.get_or_insert(Stopped::Interrupted);
        }
        report.stopped.is_none()
    }

    fn live(&self, conditions: Conditions) -> Result<Life> {
        let mut lives = self.subject.clock().run(&[conditions], async |it| Life::live(self.subject, it).await)?;
        Ok(lives.pop().expect("one job gives one result"))
    }

    fn add_twin(&self, twins: &mut Twins, seed: u64, report: &mut Report) -> Result<()> {
        let subject = self.subject;
        for twin in subject.clock().run(&[twins.count()], async |it| Life::live_as_twin(subject, seed, *it).await)? {
            report.stop_if_littered(&twin);
            twins.add(&twin);
        }
        Ok(())
    }

    fn judge(&self, life: &Life, seed: u64, twins: &mut Twins, report: &mut Report, total: u64) -> Result<()> {
        report.runs += 1;
        report.faults += life.faults().len();
        report.doubtful_runs += u64::from(life.doubtful);
        report.stop_if_littered(life);
        let difference = self.confirmed_difference(life, seed, twins, report, total)?;
        for finding in Finding::of(life, seed).into_iter().chain(difference) {
            if let Some(known) = report.findings.iter_mut().find(|known| known.is_like(&finding)) {
                known.runs += 1;
                continue;
            }
            let finding = match self.search {
                Search::Replay { .. } => Finding { reproduced: true, ..finding },
                _ => self.shrunk(finding, twins, report, total)?,
            };
            report.findings.push(finding);
        }
        Ok(())
    }

    /// Times, random values and generated names differ in any two lives. Only more twins can show which those are.
    fn confirmed_difference(
        &self,
        life: &Life,
        seed: u64,
        twins: &mut Twins,
        report: &mut Report,
        total: u64,
    ) -> Result<Option<Finding>> {
        for _ in 0..CONFIRMING_TWINS {
            let Some(finding) = Finding::beside(twins, life, seed) else { return Ok(None) };
            if report.findings.iter().any(|known| known.is_like(&finding)) {
                return Ok(Some(finding));
            }
            if !self.goes_on(report, total, false) {
                return Ok(None);
            }
            self.add_twin(twins, seed, report)?;
        }
        Ok(Finding::beside(twins, life, seed))
    }

    fn shrunk(&self, found: Finding, twins: &Twins, report: &mut Report, total: u64) -> Result<Finding> {
        let mut best = found.clone();
        let mut tried: BTreeSet<Vec<Injection>> = BTreeSet::new();
        if self.subject.clock() == Clock::Wall {
            // A life without faults has passed already.
            tried.insert(Vec::new());
        }
        let mut runs_left = self.shrink_runs;
        let mut fails = |faults: &[Injection]| -> Result<bool> {
            if runs_left == 0 || !tried.insert(faults.to_vec()) || !self.goes_on(report, total, true) {
                return Ok(false);
            }
            runs_left -= 1;
            let life = self.live(scripted(found.seed, faults.to_vec()))?;
            report.stop_if_littered(&life);
            let again = match found.oracle {
                Oracle::SameAsClean => Finding::beside(twins, &life, found.seed),
                _ => Finding::of(&life, found.seed),
            };
            let Some(again) = again.filter(|again| again.is_like(&found)) else {
                return Ok(false);
            };
            best = Finding { reproduced: true, shrunk_from: found.shrunk_from, ..again };
            Ok(true)
        };

        // The resource's own faults are the likeliest cause, so trying those first saves many lives.
        let own: Vec<Injection> = found.faults.iter().filter(|it| it.resource == found.resource).cloned().collect();
        let start = if fails(&own)? { Some(own) } else { fails(&found.faults)?.then(|| found.faults.clone()) };
        let fewest = start.map(|start| shrink(start, &mut fails)).transpose()?.unwrap_or_default();
        if fewest.len() > 1 {
            // Some faults may only be there to bring about the retry that another strikes.
            let sooner =
                |it: &Injection, attempt| Injection { call: Call { attempt, ..it.call.clone() }, ..it.clone() };
            for alone in fewest.iter().flat_map(|it| (1..it.call.attempt).map(move |attempt| sooner(it, attempt))) {
                if fails(&[alone])? {
                    break;
                }
            }
        }
        Ok(best)
    }
}
