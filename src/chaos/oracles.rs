//! What must hold of a life, and the comparison of a state with what really exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::faults::name_of;
use crate::address::{Mode, ProviderSource};
use crate::sim;
use crate::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Oracle {
    Converges,
    EmptyPlan,
    NoDuplicate,
    NoLeak,
    NoGhost,
    NoLostObject,
    NoCrash,
    PlanContract,
    SameAsClean,
    Assertion,
}

impl Oracle {
    /// Those that judge a life made of tests.
    pub const OF_TESTS: [Self; 8] = [
        Self::Assertion,
        Self::Converges,
        Self::NoDuplicate,
        Self::NoLeak,
        Self::NoGhost,
        Self::NoLostObject,
        Self::NoCrash,
        Self::PlanContract,
    ];
    /// Those that judge any other.
    pub const ALL: [Self; 9] = [
        Self::Converges,
        Self::EmptyPlan,
        Self::NoDuplicate,
        Self::NoLeak,
        Self::NoGhost,
        Self::NoLostObject,
        Self::NoCrash,
        Self::PlanContract,
        Self::SameAsClean,
    ];
}

impl fmt::Display for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub oracle: Oracle,
    pub resource: Option<String>,
    pub message: String,
}

/// An object that exists, or once did.
#[derive(Clone, Debug)]
pub struct Thing {
    pub kind: String,
    /// Never empty. A state that has any of these holds it.
    pub ids: Vec<String>,
    /// The same for two that were asked for alike.
    pub identity: String,
    pub resource: Option<String>,
    pub live: bool,
}

/// How a state differs from the truth.
#[derive(Debug, Default)]
pub struct Audit {
    /// Live and not in the state, while one just like it is.
    pub duplicates: Vec<Thing>,
    /// Any other that is live and not in the state.
    pub lost: Vec<Thing>,
    /// In the state and not live.
    pub ghosts: Vec<Thing>,
}

/// A managed object in a state.
struct Held {
    address: String,
    type_name: String,
    in_sim: bool,
    attributes: Json,
}

impl Held {
    fn all(state: &State) -> Vec<Self> {
        let managed = state.instances().filter(|(address, _)| address.mode() == Mode::Managed);
        let objects = managed.flat_map(|(address, instance)| {
            instance.current.iter().chain(instance.deposed.values()).map(move |object| Self {
                address: address.to_string(),
                type_name: address.type_name().to_string(),
                in_sim: instance.provider.config.source == ProviderSource::sim(),
                attributes: serde_json::from_str(&object.attributes).unwrap_or_default(),
            })
        });
        objects.collect()
    }

    fn id(&self) -> &str {
        self.attributes["id"].as_str().unwrap_or_default()
    }
}

fn collect_texts(value: &Json, texts: &mut BTreeSet<String>) {
    match value {
        Json::String(text) => drop(texts.insert(text.clone())),
        Json::Number(number) => drop(texts.insert(number.to_string())),
        Json::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Json::Object(fields) => fields.values().for_each(|field| collect_texts(field, texts)),
        Json::Null | Json::Bool(_) => {}
    }
}

impl Audit {
    /// By the simulated cloud's ledger, which is exact.
    pub fn of_ledger(state: &State, live: &[sim::Object]) -> Self {
        let stored = Held::all(state);
        let mut held: BTreeMap<_, _> =
            stored.iter().filter(|it| it.in_sim).map(|it| ((&*it.type_name, it.id()), &it.address)).collect();
        let thing = |kind: &str, id: &str, identity: &str, resource, live| Thing {
            kind: kind.into(),
            ids: vec![id.into()],
            identity: identity.into(),
            resource,
            live,
        };
        let things = live.iter().map(|it| {
            let is_held = held.remove(&(&*it.type_name, &*it.id)).is_some();
            (thing(&it.type_name, &it.id, &it.identity, it.address.clone(), true), is_held)
        });
        let mut audit = Self::sort(things.collect());
        audit.ghosts = held.iter().map(|((kind, id), &at)| thing(kind, id, "", Some(at.clone()), false)).collect();
        audit
    }

    /// By an API's traffic. Its kinds are not the provider's types, so any mention in the state counts as holding.
    pub fn of_traffic(state: &State, things: Vec<Thing>) -> Self {
        let (stored, mut texts) = (Held::all(state), BTreeSet::new());
        stored.iter().for_each(|held| collect_texts(&held.attributes, &mut texts));
        let (live, gone): (Vec<_>, Vec<_>) = things.into_iter().partition(|thing| thing.live);
        let live_ids: BTreeSet<&str> = live.iter().flat_map(|thing| &thing.ids).map(String::as_str).collect();
        let suspects: BTreeMap<_, _> =
            stored.iter().filter(|it| !live_ids.contains(it.id())).map(|it| (it.id(), &it.address)).collect();
        let haunting = |thing: Thing| {
            let address = thing.ids.iter().find_map(|id| suspects.get(id.as_str()))?;
            Some(Thing { resource: Some((*address).clone()), ..thing })
        };
        let ghosts = gone.into_iter().filter_map(haunting).collect();
        let is_held = |thing: &Thing| thing.ids.iter().any(|id| texts.contains(id));
        Self { ghosts, ..Self::sort(live.iter().map(|thing| (thing.clone(), is_held(thing))).collect()) }
    }

    /// Each live thing comes with whether the state holds it.
    fn sort(things: Vec<(Thing, bool)>) -> Self {
        let (held, unheld): (Vec<_>, Vec<_>) = things.into_iter().partition(|(_, is_held)| *is_held);
        let held: BTreeSet<_> = held.iter().map(|(thing, _)| (&thing.identity, &thing.resource)).collect();
        let unheld = unheld.into_iter().map(|(thing, _)| thing);
        let (duplicates, lost) = unheld.partition(|thing| held.contains(&(&thing.identity, &thing.resource)));
        Self { duplicates, lost, ghosts: Vec::new() }
    }

    pub fn things(&self) -> impl Iterator<Item = &Thing> {
        self.duplicates.iter().chain(&self.lost).chain(&self.ghosts)
    }

    pub fn add(&mut self, other: Self) {
        self.duplicates.extend(other.duplicates);
        self.lost.extend(other.lost);
        self.ghosts.extend(other.ghosts);
    }

    /// Passes over the objects that these doubtful creates may have made.
    pub fn excuse(&mut self, doubts: &BTreeSet<String>) {
        let stands = |thing: &Thing| thing.resource.as_ref().map_or(doubts.is_empty(), |it| !doubts.contains(it));
        self.duplicates.retain(stands);
        self.lost.retain(stands);
    }

    /// The first thing that is wrong. Until a run has converged, the state may still hold what a failed delete removed.
    pub fn violation(&self, converged: bool, destroyed: bool) -> Option<Violation> {
        let lost = match destroyed && converged {
            true => (Oracle::NoLeak, self.lost.first(), "is left after the destroy"),
            false => (Oracle::NoLostObject, self.lost.first(), "exists, but is not in the state"),
        };
        let checks = [
            (Oracle::NoDuplicate, self.duplicates.first(), "was made a second time, and the state holds only one"),
            lost,
            (Oracle::NoGhost, self.ghosts.first().filter(|_| converged), "is in the state, but does not exist"),
        ];
        checks.into_iter().find_map(|(oracle, thing, what)| {
            let Thing { kind, ids, resource, .. } = thing?;
            Some(Violation { oracle, resource: resource.clone(), message: format!("{kind} {} {what}.", ids.first()?) })
        })
    }
}
