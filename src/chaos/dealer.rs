//! Numbers one run's calls, gives each its fault, and remembers them.
//!
//! Invariant: a fault depends only on the seed and on the call's key, never on the order in which calls arrive.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::faults::{Call, Conditions, Fault, Faults, IN_SIM, Injection, Layer, Step, name_of};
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

pub struct Dealer {
    conditions: Conditions,
    script: BTreeMap<Call, Fault>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    step: Step,
    calm: bool,
    /// The calls so far, by the key of the first.
    attempts: BTreeMap<Call, u32>,
    seen: Vec<Seen>,
}

impl Dealer {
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

    pub fn begin(&self, step: Step) {
        let mut table = self.table();
        (table.step, table.calm) = (step, false);
    }

    /// No more faults until the next step.
    pub fn calm(&self) {
        self.table().calm = true;
    }

    pub fn step(&self) -> Step {
        self.table().step
    }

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
        let roll = || sim::chance(format_args!("{} {call:?} {fault:?}", self.conditions.seed));
        kinds.contains(&(call.layer, fault)) && roll() < rate * weight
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
