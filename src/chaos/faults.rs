//! The faults, the calls that they strike, and the conditions of a run.
//!
//! Invariant: no call's key holds a value from the configuration, so keys can be saved and shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::sim::{self, Weather};

/// Long enough for other work to overtake the call.
pub const DELAY: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Stale,
    NotFound,
    StillListed,
    Throttle,
    ServerError,
    Delay,
    Reset,
    LostReply,
    Refusal,
    Crash,
    LagError,
}

/// Where a call is struck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    /// Between the engine and any provider.
    Provider,
    /// Between a provider and its HTTP API.
    Api,
    /// Inside the simulated cloud.
    Sim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LifeStep {
    #[default]
    Apply,
    Change,
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    pub step: LifeStep,
    pub layer: Layer,
    pub action: String,
    /// An address, or a digest of the names that the call gives.
    pub subject: String,
    /// From 1. The simulated cloud counts over the whole life, the others within the step.
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Injection {
    pub fault: Fault,
    pub call: Call,
    /// The instance that made the call. It is for the reader, and no part of the key.
    pub resource: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Faults {
    /// Each of these strikes each call that it can with a chance of `rate`.
    Sampled {
        kinds: BTreeSet<(Layer, Fault)>,
        rate: f64,
    },
    Scripted(Vec<Injection>),
}

/// All that decides what one run meets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conditions {
    pub seed: u64,
    pub faults: Faults,
    /// Whether the simulated cloud lags and limits calls as its provider block says, or not at all.
    pub lag: bool,
}

/// The faults that the simulated cloud has, by our name and by its own.
pub const IN_SIM: [(Fault, sim::Fault); 5] = [
    (Fault::Stale, sim::Fault::Stale),
    (Fault::Throttle, sim::Fault::Throttle),
    (Fault::ServerError, sim::Fault::Unavailable),
    (Fault::LostReply, sim::Fault::LostReply),
    (Fault::LagError, sim::Fault::LagError),
];

/// The name that a variant without fields has in JSON.
pub(super) fn name_of(variant: &impl Serialize) -> String {
    serde_json::json!(variant).as_str().expect("the variant has no fields").to_owned()
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::Stale,
        Self::NotFound,
        Self::StillListed,
        Self::Throttle,
        Self::ServerError,
        Self::Delay,
        Self::Reset,
        Self::LostReply,
        Self::Refusal,
        Self::Crash,
        Self::LagError,
    ];
    /// What a replica that is behind does.
    pub const LAG: [Self; 3] = [Self::Stale, Self::NotFound, Self::StillListed];

    fn in_sim(self) -> Option<sim::Fault> {
        IN_SIM.iter().find(|(ours, _)| *ours == self).map(|(_, theirs)| *theirs)
    }
}

impl Layer {
    pub const ALL: [Self; 3] = [Self::Provider, Self::Api, Self::Sim];
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

impl fmt::Display for LifeStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} call {} #{} in the {}", name_of(&self.layer), self.action, self.attempt, self.step)
    }
}

impl Faults {
    pub const NONE: Self = Self::Scripted(Vec::new());

    pub fn is_none(&self) -> bool {
        matches!(self, Self::Scripted(script) if script.is_empty())
    }
}

impl Conditions {
    /// The same, in the simulated cloud's terms.
    pub fn weather(&self) -> Weather {
        let mut weather = Weather { seed: Some(self.seed), ..Weather::default() };
        if !self.lag {
            (weather.lag, weather.rate_limit) = (Some(Duration::ZERO), Some(0));
        }
        match &self.faults {
            Faults::Sampled { kinds, rate } => {
                let kinds = kinds.iter().filter(|(layer, _)| *layer == Layer::Sim);
                weather.fault_rates = kinds.filter_map(|(_, fault)| Some((fault.in_sim()?, *rate))).collect();
            }
            Faults::Scripted(script) => {
                let entry = |Injection { fault, call, .. }: &Injection| {
                    let action: Result<_, serde::de::value::Error> =
                        sim::Action::deserialize(call.action.as_str().into_deserializer());
                    let key =
                        sim::CallKey { identity: call.subject.clone(), action: action.ok()?, attempt: call.attempt };
                    Some((key, fault.in_sim()?))
                };
                let ours = script.iter().filter(|it| it.call.layer == Layer::Sim);
                weather.script = Some(ours.filter_map(entry).collect::<BTreeMap<_, _>>().into());
            }
        }
        weather
    }
}
