//! How slow, stale and unreliable the cloud is, and what that means for each call.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Action, CallKey};

pub const REPLICAS: usize = 3;
const DEFAULT_LAG: Duration = Duration::from_secs(1);
const DEFAULT_LATENCY: Duration = Duration::from_millis(80);
/// Calls a second. Of the order that public clouds allow one account.
const DEFAULT_RATE_LIMIT: u32 = 100;

/// Of two that would strike one call, the earlier does. So a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Refused as one call too many.
    Throttle,
    /// Refused with a server error, and no effect.
    Unavailable,
    /// Served by a replica that lacks each object's latest write, however old.
    Stale,
    /// Carried out, but the reply never comes.
    LostReply,
    /// A write in a create or an update is refused as by a replica that has not heard of the object.
    LagError,
}

impl Fault {
    /// What the weather hashes, and so part of what a seed means.
    fn seed_name(self) -> &'static str {
        match self {
            Self::Throttle => "Throttle",
            Self::Unavailable => "Unavailable",
            Self::Stale => "Stale",
            Self::LostReply => "LostReply",
            Self::LagError => "LagError",
        }
    }

    pub fn can_strike(self, action: Action) -> bool {
        match self {
            // A provider could do nothing about a search that is wrong for no reason.
            Self::Stale => !matches!(action, Action::ConsistentRead | Action::Search),
            // To a delete, "not found" means that it is done.
            Self::LagError => action.mutates() && action != Action::Delete,
            Self::Throttle | Self::Unavailable | Self::LostReply => true,
        }
    }
}

/// A mistake that can be planted in the provider, to show that an oracle finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bug {
    /// Sends a create again when its reply is lost.
    DuplicateOnRetry,
    /// Returns no object when the second call of a create fails.
    DropsHalfMade,
    /// Believes a replica that says that an object is gone.
    ForgetsOnStaleRead,
    /// Reports a refused delete as done.
    DeleteLeaks,
    /// Reads back a tag that nobody set.
    PerpetualDiff,
    /// Returns a tag that was not planned.
    BreaksPlanContract,
    /// Reports a create that met a server error as done.
    Ghost,
    /// Dies when a change meets a server error.
    Crash,
}

/// What is not set is taken from the `provider "sim"` block, and failing that from the defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weather {
    pub seed: Option<u64>,
    /// One replica has a write at once. The others take from half of this to all of it.
    pub lag: Option<Duration>,
    /// The mean time of a plain call.
    pub latency: Option<Duration>,
    /// Calls a second, or zero for no limit.
    pub rate_limit: Option<u32>,
    /// The chance, from 0 to 1, that a call meets each fault.
    pub fault_rates: BTreeMap<Fault, f64>,
    /// What each object of a type meets at one attempt of one call.
    pub chosen: BTreeMap<(&'static str, Action, u32), Fault>,
    /// Exactly these faults, in place of `fault_rates` and `chosen`.
    pub script: Option<Arc<BTreeMap<CallKey, Fault>>>,
    pub bugs: BTreeSet<Bug>,
}

impl Weather {
    /// This weather, with `base` for what it leaves open.
    pub(super) fn over(&self, base: &Self) -> Self {
        Self {
            seed: self.seed.or(base.seed),
            lag: self.lag.or(base.lag),
            latency: self.latency.or(base.latency),
            rate_limit: self.rate_limit.or(base.rate_limit),
            fault_rates: base.fault_rates.clone().into_iter().chain(self.fault_rates.clone()).collect(),
            chosen: base.chosen.clone().into_iter().chain(self.chosen.clone()).collect(),
            script: self.script.as_ref().or(base.script.as_ref()).cloned(),
            bugs: &self.bugs | &base.bugs,
        }
    }

    /// Whether a call is one too many after `recent` others within a second.
    pub(super) fn is_over_limit(&self, recent: usize) -> bool {
        let limit = self.rate_limit.unwrap_or(DEFAULT_RATE_LIMIT);
        limit > 0 && recent >= limit as usize
    }

    pub(super) fn fault(&self, type_name: &'static str, call: &CallKey) -> Option<Fault> {
        let strikes = |fault: &Fault| fault.can_strike(call.action);
        if let Some(script) = &self.script {
            return script.get(call).or_else(|| script.get(&call.anonymous())).copied().filter(strikes);
        }
        let chosen = self.chosen.get(&(type_name, call.action, call.attempt));
        let drawn = self.fault_rates.iter().filter(|&(fault, &rate)| self.roll(call, fault.seed_name()) < rate);
        chosen.into_iter().chain(drawn.map(|(fault, _)| fault)).copied().find(strikes)
    }

    pub(super) fn latency(&self, call: &CallKey) -> Duration {
        self.latency.unwrap_or(DEFAULT_LATENCY).mul_f64(0.5 + self.roll(call, "latency"))
    }

    /// The replica that serves the call.
    pub(super) fn replica(&self, call: &CallKey) -> usize {
        (self.roll(call, "replica") * REPLICAS as f64) as usize
    }

    /// How long each replica takes to show what the call wrote.
    pub(super) fn lags(&self, call: &CallKey) -> [Duration; REPLICAS] {
        let (lag, served_by) = (self.lag.unwrap_or(DEFAULT_LAG), self.replica(call));
        let share = |replica| if replica == served_by { 0.0 } else { 0.5 + self.roll(call, replica) / 2.0 };
        std::array::from_fn(|replica| lag.mul_f64(share(replica)))
    }

    fn roll(&self, call: &CallKey, purpose: impl Display) -> f64 {
        chance(format_args!("{} {call} {purpose}", self.seed.unwrap_or(0)))
    }
}

/// The same on every platform and in every release, so that a seed can be shared.
pub fn hash(text: impl Display) -> u32 {
    let digest = digest(&SHA256, text.to_string().as_bytes());
    u32::from_be_bytes(*digest.as_ref().first_chunk().expect("SHA-256 gives 32 bytes"))
}

/// The hash as a number from 0 up to 1.
pub fn chance(text: impl Display) -> f64 {
    f64::from(hash(text)) / 2_f64.powi(32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_deals_what_it_always_has_under_the_names_that_files_hold() {
        let faults = [Fault::Throttle, Fault::Unavailable, Fault::Stale, Fault::LostReply];
        let weather = Weather { seed: Some(3), fault_rates: faults.map(|it| (it, 0.25)).into(), ..Weather::default() };
        for (name, expected) in [
            ("create", "lost_reply lost_reply throttle unavailable unavailable throttle"),
            ("configure", "- stale stale - throttle throttle"),
            ("update", "- - lost_reply throttle - -"),
            ("delete", "unavailable stale unavailable throttle lost_reply lost_reply"),
            ("read", "throttle lost_reply stale - stale -"),
            ("consistent_read", "- - unavailable lost_reply lost_reply throttle"),
            ("search", "unavailable throttle unavailable - throttle -"),
        ] {
            let action = serde_json::from_value(name.into()).unwrap();
            let dealt = (1..=6).map(|attempt| {
                let fault = weather.fault("sim_role", &CallKey { identity: "sim_role web".into(), action, attempt });
                serde_json::json!(fault).as_str().unwrap_or("-").to_owned()
            });
            assert_eq!(dealt.collect::<Vec<_>>().join(" "), expected, "{name}");
        }
    }
}
