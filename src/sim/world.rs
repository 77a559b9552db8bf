//! Everything that the cloud holds, and the past versions that its replicas may still show.
//!
//! Invariant: a world is nothing but its entries applied in order, so any process that reads them has the same one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::kinds::{Field, Kind, Usage, noun};
use super::weather::REPLICAS;
use super::{Action, ApiCall, CallKey, Ledger, Object};

/// The period over which the rate limit counts.
const RATE_WINDOW: Duration = Duration::from_secs(1);
pub const THROTTLING: &str = "Throttling";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub type_name: String,
    pub id: String,
}

impl Key {
    pub fn new(type_name: &str, id: &str) -> Self {
        Self { type_name: type_name.to_owned(), id: id.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", noun(&self.type_name), self.id)
    }
}

impl Object {
    pub(super) fn key(&self) -> Key {
        Key::new(&self.type_name, &self.id)
    }

    /// The objects that it refers to, each with the field that does.
    pub(super) fn references(&self) -> impl Iterator<Item = (&'static Field, Key)> {
        let fields = Kind::named(&self.type_name).into_iter().flat_map(Kind::fields);
        fields
            .filter_map(|field| Some((field, field.refers?.0)))
            .flat_map(|(field, target)| self.settings.texts(field.name).map(move |id| (field, Key::new(target, id))))
    }

    /// Each setting that the cloud did not pick itself, as JSON.
    pub fn written_settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        let fields = Kind::named(&self.type_name).into_iter().flat_map(|kind| kind.fields().chain(kind.presets()));
        let written = fields.filter(|field| field.usage != Usage::Assigned);
        written.map(|field| (field.name, serde_json::json!(self.settings.get(field.name)).to_string()))
    }

    fn unique_name(&self) -> Option<Key> {
        Some(Key::new(&self.type_name, &self.settings.unique_name(Kind::named(&self.type_name)?)?))
    }
}

/// What an object becomes: `None` if it is deleted.
pub type Write = (Key, Option<Object>);

/// One call and all that it did.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub call: ApiCall,
    pub writes: Vec<Write>,
    /// When each replica shows the writes.
    pub shows_at: [Duration; REPLICAS],
}

#[derive(Debug)]
struct Version {
    object: Option<Object>,
    shows_at: [Duration; REPLICAS],
}

/// Where the world is seen from.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Primary,
    Replica {
        number: usize,
        now: Duration,
    },
    /// Lacks each object's latest write.
    Stale,
}

#[derive(Debug, Default)]
pub struct World {
    /// Oldest first.
    versions: BTreeMap<Key, Vec<Version>>,
    /// For each object, all that have ever referred to it.
    referrers: BTreeMap<Key, BTreeSet<Key>>,
    names_taken: BTreeSet<Key>,
    attempts: BTreeMap<(String, Action), u32>,
    /// How many objects of each identity were ever made.
    creates: BTreeMap<String, u32>,
    /// When the latest calls that were not throttled arrived.
    admitted: VecDeque<Duration>,
    calls: Vec<ApiCall>,
    /// When the last replica shows the last write.
    pub settled_at: Duration,
    /// How many of each object's possible ids are passed over.
    pub skipped_ids: u32,
}

impl World {
    pub fn apply(&mut self, Entry { call, writes, shows_at }: Entry) {
        for (key, object) in writes {
            if let Some(name) = self.get(View::Primary, &key).and_then(Object::unique_name) {
                self.names_taken.remove(&name);
            }
            self.names_taken.extend(object.as_ref().and_then(Object::unique_name));
            for (_, target) in object.iter().flat_map(Object::references) {
                self.referrers.entry(target).or_default().insert(key.clone());
            }
            self.versions.entry(key).or_default().push(Version { object, shows_at });
        }
        self.attempts.insert((call.key.identity.clone(), call.key.action), call.key.attempt);
        if call.key.action == Action::Create && call.took_effect {
            *self.creates.entry(call.key.identity.clone()).or_default() += 1;
        }
        if call.error.as_deref() != Some(THROTTLING) {
            self.admitted.drain(..self.admitted.len() - self.recent_calls(call.at));
            self.admitted.push_back(call.at);
        }
        self.settled_at = shows_at.into_iter().fold(self.settled_at, Duration::max);
        self.calls.push(call);
    }

    pub fn get(&self, view: View, key: &Key) -> Option<&Object> {
        let mut newest_first = self.versions.get(key)?.iter().rev();
        let version = match view {
            View::Primary => newest_first.next(),
            View::Stale => newest_first.nth(1),
            View::Replica { number, now } => newest_first.find(|version| version.shows_at[number] <= now),
        };
        version?.object.as_ref()
    }

    pub fn all<'a>(&'a self, view: View, type_name: &'a str) -> impl Iterator<Item = &'a Object> {
        let keys = self.versions.range(Key::new(type_name, "")..).map(|(key, _)| key);
        keys.take_while(move |key| key.type_name == type_name).filter_map(move |key| self.get(view, key))
    }

    /// The objects that refer to `target`, each with the field that does.
    pub fn referrers(&self, view: View, target: Key) -> impl Iterator<Item = (&'static Field, &Object)> {
        let objects = self.referrers.get(&target).into_iter().flatten().filter_map(move |key| self.get(view, key));
        objects.filter_map(move |object| Some((object.references().find(|(_, key)| *key == target)?.0, object)))
    }

    /// The identity of the object that has, or last had, this key.
    pub fn identity(&self, key: &Key) -> Option<&str> {
        self.versions.get(key)?.iter().rev().find_map(|version| Some(&*version.object.as_ref()?.identity))
    }

    pub fn creates(&self, identity: &str) -> u32 {
        self.creates.get(identity).copied().unwrap_or(0)
    }

    pub fn is_name_taken(&self, type_name: &str, name: &str) -> bool {
        self.names_taken.contains(&Key::new(type_name, name))
    }

    pub fn next_call(&self, identity: String, action: Action) -> CallKey {
        let subject = (identity, action);
        let attempt = self.attempts.get(&subject).map_or(1, |made| made.saturating_add(1));
        CallKey { identity: subject.0, action, attempt }
    }

    /// The calls that count against the rate limit at `now`.
    pub fn recent_calls(&self, now: Duration) -> usize {
        let expired = self.admitted.iter().take_while(|&&at| at.abs_diff(now) >= RATE_WINDOW).count();
        self.admitted.len() - expired
    }

    pub fn ledger(&self) -> Ledger {
        let live = self.versions.keys().filter_map(|key| self.get(View::Primary, key)).cloned().collect();
        Ledger { live, creates: self.creates.clone(), calls: self.calls.clone() }
    }
}
