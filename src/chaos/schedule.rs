//! Numbers one run's calls, gives each its fault, and remembers them.
//!
//! Invariants: a fault depends only on the seed and on the call's key, never on the order in which calls arrive. A seed
//! draws the same in every release: each fault has a roll of its own, and a new one is offered after all the others.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::faults::{Call, Conditions, Fault, Faults, IN_SIM, Injection, Layer, LifeStep, name_of};
use crate::sim;

/// Only the few reads that follow a write can lag, so those are struck this many times as often.
const LAG_WEIGHT: f64 = 10.0;

/// A call that was made, with the faults that could have struck it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub call: Call,
    pub resource: Option<String>,
    pub possible: Vec<Fault>,
    pub fault: Option<Fault>,
}

impl Seen {
    pub fn injection(&self, fault: Fault) -> Injection {
        Injection { fault, call: self.call.clone(), resource: self.resource.clone() }
    }
}

pub struct FaultSchedule {
    conditions: Conditions,
    script: BTreeMap<Call, Fault>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    step: LifeStep,
    calm: bool,
    /// The calls so far, by the key of the first.
    attempts: BTreeMap<Call, u32>,
    seen: Vec<Seen>,
}

impl FaultSchedule {
    pub fn new(conditions: Conditions) -> Self {
        let script = match &conditions.faults {
            Faults::Scripted(script) => script.iter().map(|it| (it.call.clone(), it.fault)).collect(),
            Faults::Sampled { .. } => BTreeMap::new(),
        };
        Self { conditions, script, table: Mutex::default() }
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    pub fn begin(&self, step: LifeStep) {
        let mut table = self.table();
        (table.step, table.calm) = (step, false);
    }

    /// No more faults until the next step.
    pub fn calm(&self) {
        self.table().calm = true;
    }

    pub fn step(&self) -> LifeStep {
        self.table().step
    }

    /// The first of `possible` that strikes this call.
    pub fn deal(
        &self,
        layer: Layer,
        action: &str,
        subject: &str,
        resource: Option<String>,
        possible: &[Fault],
    ) -> Option<Fault> {
        let mut table = self.table();
        let first = Call { step: table.step, layer, action: action.into(), subject: subject.into(), attempt: 1 };
        let attempt = *table.attempts.entry(first.clone()).and_modify(|made| *made += 1).or_insert(1);
        let call = Call { attempt, ..first };
        let possible = if table.calm { Vec::new() } else { possible.to_vec() };
        let fault = possible.iter().copied().find(|&fault| self.strikes(fault, &call));
        table.seen.push(Seen { call, resource, possible, fault });
        fault
    }

    fn strikes(&self, fault: Fault, call: &Call) -> bool {
        let Faults::Sampled { kinds, rate } = &self.conditions.faults else {
            return self.script.get(call) == Some(&fault);
        };
        let weight = if Fault::LAG.contains(&fault) { LAG_WEIGHT } else { 1.0 };
        kinds.contains(&(call.layer, fault)) && roll(self.conditions.seed, call, fault) < rate * weight
    }

    /// Adds a call to the simulated cloud, which deals its own faults.
    pub fn note(&self, made: &sim::ApiCall) {
        let mut table = self.table();
        let sim::CallKey { identity, action, attempt } = made.key.anonymous();
        let call = Call { step: table.step, layer: Layer::Sim, action: name_of(&action), subject: identity, attempt };
        let possible = IN_SIM.iter().filter(|(_, it)| !table.calm && it.can_strike(action)).map(|it| it.0).collect();
        let fault = IN_SIM.iter().find(|(_, it)| Some(*it) == made.fault).map(|it| it.0);
        table.seen.push(Seen { call, resource: made.address.clone(), possible, fault });
    }

    /// How many calls the APIs have had, simulated or not.
    pub fn api_calls(&self) -> usize {
        self.table().seen.iter().filter(|it| it.call.layer != Layer::Provider).count()
    }

    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.table().seen)
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A number from 0 up to 1. Every character of the text that is hashed is part of what a seed means.
fn roll(seed: u64, call: &Call, fault: Fault) -> f64 {
    let Call { step, layer, action, subject, attempt } = call;
    let step = match step {
        LifeStep::Apply => "Apply",
        LifeStep::Change => "Change",
        LifeStep::Destroy => "Destroy",
    };
    let layer = match layer {
        Layer::Provider => "Provider",
        Layer::Api => "Api",
        Layer::Sim => "Sim",
    };
    let fault = match fault {
        Fault::Stale => "Stale",
        Fault::NotFound => "NotFound",
        Fault::StillListed => "StillListed",
        Fault::Throttle => "Throttle",
        Fault::ServerError => "ServerError",
        Fault::Delay => "Delay",
        Fault::Reset => "Reset",
        Fault::LostReply => "LostReply",
        Fault::Refusal => "Refusal",
        Fault::Crash => "Crash",
        Fault::LagError => "LagError",
    };
    sim::chance(format_args!(
        "{seed} Call {{ step: {step}, layer: {layer}, action: {action:?}, subject: {subject:?}, attempt: {attempt} }} \
         {fault}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chaos::Oracle;

    /// The faults of the first release.
    fn first_faults() -> &'static [Fault] {
        &Fault::ALL[..10]
    }

    #[test]
    fn each_fault_rolls_what_it_always_has() {
        let call =
            Call { step: LifeStep::Apply, layer: Layer::Sim, action: "a".into(), subject: "b".into(), attempt: 2 };
        let rolls: Vec<u32> = first_faults().iter().map(|&it| (roll(1, &call, it) * 2_f64.powi(32)) as u32).collect();
        assert_eq!(
            rolls,
            [
                0x33e420cd, 0x51bbe22d, 0x4f386f8d, 0x596aa264, 0x8be068d7, 0x93c384ec, 0x9b1330c4, 0xf7d8d72e,
                0x2b3450ef, 0x0625aea7
            ]
        );
    }

    #[test]
    fn a_seed_draws_what_it_always_has_whatever_faults_are_added() {
        for (seed, step, layer, action, subject, expected) in [
            (0, LifeStep::Apply, Layer::Api, "iam:CreateGroup", "4408e185", "42 crash, 169 stale"),
            (
                7,
                LifeStep::Change,
                Layer::Provider,
                "update",
                "a.b[\"c\"]",
                "51 not-found, 120 still-listed, 136 still-listed, 186 stale, 247 not-found, 256 not-found, 296 stale",
            ),
            (
                12345,
                LifeStep::Destroy,
                Layer::Api,
                "s3:PUT?tagging",
                "0",
                "14 still-listed, 51 still-listed, 86 stale, 94 lost-reply, 103 stale, 134 throttle, 169 still-listed, 194 stale, 202 not-found, 229 not-found, 262 server-error",
            ),
        ] {
            let faults = Faults::Sampled { kinds: Fault::ALL.map(|it| (layer, it)).into(), rate: 0.0005 };
            let schedule = FaultSchedule::new(Conditions { seed, faults, lag: true });
            schedule.begin(step);
            let mut drawn = Vec::new();
            for attempt in 1..=300 {
                let fault = schedule.deal(layer, action, subject, None, &Fault::ALL);
                if let Some(fault) = fault.filter(|it| first_faults().contains(it)) {
                    drawn.push(format!("{attempt} {fault}"));
                }
            }
            assert_eq!(drawn.join(", "), expected);
        }
    }

    #[test]
    fn the_names_in_replay_files_and_reports_stay() {
        fn names<T: serde::Serialize>(all: &[T]) -> String {
            all.iter().map(name_of).collect::<Vec<_>>().join(" ")
        }
        assert_eq!(
            names(&Fault::ALL),
            "stale not-found still-listed throttle server-error delay reset lost-reply refusal crash lag-error"
        );
        assert_eq!(
            names(&Oracle::ALL),
            "converges empty-plan no-duplicate no-leak no-ghost no-lost-object no-crash plan-contract same-as-clean"
        );
        assert_eq!(names(&Layer::ALL), "provider api sim");
        assert_eq!(names(&[LifeStep::Apply, LifeStep::Change, LifeStep::Destroy]), "apply change destroy");
    }
}
