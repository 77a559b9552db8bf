//! What the traffic says: which objects exist, which reads could lag, and which instance is asking.
//!
//! Invariant: only what the API really answered is noted, so an injected fault never changes the truth.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Answer;
use super::request::{Effect, Name, Request, names_in};
use crate::chaos::faults::{Fault, LifeStep};
use crate::chaos::oracles::Thing;
use crate::sim::hash;
use crate::value::Value;

/// The parts of names that differ from run to run: the SDK's unique suffixes, UUIDs, EC2's ids and our own port.
static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d{18}[0-9a-f]{8}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|-[0-9a-f]{8,17}\b|127\.0\.0\.1:\d+")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub struct Traffic {
    objects: Vec<Object>,
    /// Positions in `objects`, by each of their names.
    named: HashMap<String, Vec<usize>>,
    writes: u64,
    /// The latest write that gave each name.
    written: HashMap<String, Write>,
    /// The latest answer to each read, with the number of writes before it.
    answers: HashMap<String, (u64, Answer)>,
    workers: BTreeMap<u64, Worker>,
    tickets: u64,
}

struct Object {
    thing: Thing,
    step: LifeStep,
    /// The names that the API chose.
    assigned: Vec<String>,
}

#[derive(Clone, Copy)]
struct Write {
    number: u64,
    step: LifeStep,
    deletes: bool,
}

/// A call to a provider that is under way.
struct Worker {
    address: String,
    /// Its type, spelt as nouns are.
    kind: String,
    texts: BTreeSet<String>,
}

/// What is known of a request before it is sent.
pub struct Sight {
    /// A digest of its names that is the same in every run.
    pub subject: String,
    pub resource: Option<String>,
    /// What it was answered before a write of this step.
    pub earlier: Option<(Fault, Answer)>,
    /// A name in it of an object that this step made.
    pub fresh_name: Option<String>,
}

impl Traffic {
    pub fn enter(&mut self, address: &str, type_name: &str, about: &[&Value]) -> u64 {
        let mut texts = BTreeSet::new();
        about.iter().for_each(|value| value.each_string(&mut |text| _ = texts.insert(text.to_owned())));
        self.tickets += 1;
        self.workers.insert(self.tickets, Worker { address: address.into(), kind: type_name.replace('_', ""), texts });
        self.tickets
    }

    pub fn leave(&mut self, ticket: u64) {
        self.workers.remove(&ticket);
    }

    pub fn things(&self) -> Vec<Thing> {
        self.objects.iter().map(|object| object.thing.clone()).collect()
    }

    fn called<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a Object> + use<'a> {
        self.named.get(name).into_iter().flatten().map(|&at| &self.objects[at])
    }

    pub fn look(&self, request: &Request, step: LifeStep) -> Sight {
        let lasting = |name: &Name| match self.called(&name.value).rfind(|it| it.assigned.contains(&name.value)) {
            Some(object) => object.thing.identity.clone(),
            None => RANDOM.replace_all(&name.value, "*").into_owned(),
        };
        let names: BTreeSet<String> = request.names.iter().map(lasting).collect();
        let subject = format!("{:08x}", hash(serde_json::json!(names)));
        let mut sight = Sight { subject, resource: self.asker(request), earlier: None, fresh_name: None };
        if request.effect == Effect::Read {
            let mut values = request.names.iter().map(|name| &name.value);
            let writes = values.clone().filter_map(|value| self.written.get(value));
            let write = writes.filter(|write| write.step == step).max_by_key(|write| write.number);
            let missed = write.zip(self.answers.get(&request.text)).filter(|(write, (seen, _))| *seen < write.number);
            let fault = |write: &Write| if write.deletes { Fault::StillListed } else { Fault::Stale };
            sight.earlier = missed.map(|(write, (_, answer))| (fault(write), answer.clone()));
            sight.fresh_name = values.find(|it| self.called(it).any(|it| it.step == step && it.thing.live)).cloned();
        }
        sight
    }

    /// The instance whose type and values fit the request best. The protocol does not say, so this is a guess.
    fn asker(&self, request: &Request) -> Option<String> {
        let fit = |worker: &Worker| {
            let made =
                |name: &&Name| self.called(&name.value).any(|it| it.thing.resource.as_ref() == Some(&worker.address));
            let known = request.names.iter().filter(|name| worker.texts.contains(&name.value)).count();
            let is_its_kind = worker.kind.ends_with(&request.noun);
            known + 2 * request.names.iter().filter(made).count() + 2 * usize::from(is_its_kind)
        };
        let fits = self.workers.values().map(|worker| (fit(worker), &worker.address));
        fits.max().filter(|(fit, _)| *fit > 0 || self.workers.len() == 1).map(|(_, address)| address.clone())
    }

    pub fn note(&mut self, request: &Request, sight: Sight, step: LifeStep, answer: &Answer) {
        if request.effect == Effect::Read {
            self.answers.insert(request.text.clone(), (self.writes, answer.clone()));
            return;
        }
        if !answer.status().is_success() {
            return;
        }
        self.writes += 1;
        let write = Write { number: self.writes, step, deletes: request.effect == Effect::Delete };
        self.written.extend(request.names.iter().map(|name| (name.value.clone(), write)));
        match request.effect {
            Effect::Create => self.add(request, sight, step, answer),
            Effect::Delete => {
                for name in request.names.iter().filter(|name| name.is_of(&request.noun)) {
                    for &at in self.named.get(&name.value).into_iter().flatten() {
                        let thing = &mut self.objects[at].thing;
                        thing.live &= thing.kind != request.noun;
                    }
                }
            }
            Effect::Read | Effect::Update => {}
        }
    }

    fn add(&mut self, request: &Request, sight: Sight, step: LifeStep, answer: &Answer) {
        let first = |names: &[Name], ending: &str| {
            names.iter().find(|name| name.ending == ending && name.is_of(&request.noun)).map(|name| name.value.clone())
        };
        let replied = names_in(answer.body());
        let mut assigned: Vec<String> = ["id", "arn", "url"].iter().filter_map(|it| first(&replied, it)).collect();
        // An id such as `/hostedzone/Z1` is used without its path.
        let bare = assigned.first().filter(|id| id.starts_with('/')).and_then(|id| id.rsplit('/').next());
        assigned.extend(bare.map(str::to_owned));
        let chosen: Vec<String> = ["name", "identifier"].iter().filter_map(|it| first(&request.names, it)).collect();
        let ids = if assigned.is_empty() { chosen.clone() } else { assigned.clone() };
        let Some(id) = ids.first() else { return };
        if self.called(id).any(|known| known.thing.live && known.thing.kind == request.noun) {
            return;
        }
        for name in assigned.iter().chain(&chosen) {
            self.named.entry(name.clone()).or_default().push(self.objects.len());
        }
        let identity = format!("{} {}", request.action, sight.subject);
        let thing = Thing { kind: request.noun.clone(), ids, identity, resource: sight.resource, live: true };
        self.objects.push(Object { thing, step, assigned });
    }
}
