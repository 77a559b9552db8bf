//! What the traffic says: which objects exist, which reads could lag, and which instance is asking.
//!
//! Invariant: only what the API really answered is noted, so an injected fault never changes the truth.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::fields::Fields;
use super::request::{Effect, Made, Name, Protocol, Request};
use super::{Answer, kubernetes, vault};
use crate::chaos::faults::{Fault, LifeStep};
use crate::chaos::footprint::{Footprint, Trace};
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
    /// The writes since the last footprint, each with the positions of the objects that it was about.
    accepted: Vec<(Trace, Vec<usize>)>,
    /// The latest answer to each read, while reads are watched.
    watched: Option<BTreeMap<String, Trace>>,
    workers: BTreeMap<u64, Worker>,
    tickets: u64,
}

struct Object {
    thing: Thing,
    step: LifeStep,
    service: String,
    /// The names that the API chose.
    assigned: Vec<String>,
}

impl Object {
    /// Whether `name`, which is one of its names, means this object. Users give one name to objects of many kinds.
    fn is_meant(&self, name: &Name, request: &Request) -> bool {
        let kind = &self.thing.kind;
        let fits = match &*name.stem {
            "" => request.is_about(kind) || (!request.protocol.is_modelled() && request.noun.contains(kind)),
            "other" => true,
            _ => name.is_of(kind),
        };
        self.thing.live && (self.assigned.contains(&name.value) || (fits && self.service == request.service))
    }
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
    /// It creates or updates.
    builds: bool,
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
    /// It is a write, and part of a create or an update.
    pub is_building: bool,
    /// Of its names, the one that a replica is least likely to know.
    pub newest_name: Option<Name>,
}

impl Traffic {
    pub fn enter(&mut self, action: &str, address: &str, type_name: &str, about: &[&Value]) -> u64 {
        let mut texts = BTreeSet::new();
        about.iter().for_each(|value| value.each_string(&mut |text| _ = texts.insert(text.to_owned())));
        self.tickets += 1;
        let builds = matches!(action, "create" | "update");
        let worker = Worker { address: address.into(), kind: type_name.replace('_', ""), texts, builds };
        self.workers.insert(self.tickets, worker);
        self.tickets
    }

    pub fn leave(&mut self, ticket: u64) {
        self.workers.remove(&ticket);
    }

    pub fn things(&self) -> Vec<Thing> {
        self.objects.iter().map(|object| object.thing.clone()).collect()
    }

    pub fn watch_reads(&mut self) {
        self.watched = Some(BTreeMap::new());
    }

    pub fn take_footprint(&mut self) -> Footprint {
        let mut accepted = std::mem::take(&mut self.accepted);
        // What was written to a half-made object that was then deleted says nothing about the one that took its place.
        accepted.retain(|(_, about)| about.iter().all(|&at| self.objects[at].thing.live));
        // Sending the very same again counts once.
        let mut distinct = BTreeSet::new();
        accepted.retain(|(write, _)| distinct.insert((write.kind.clone(), write.fields.clone())));
        Footprint {
            held: self.watched.take().unwrap_or_default().into_values().collect(),
            writes: accepted.into_iter().map(|(write, _)| write).collect(),
            ids: self.objects.iter().flat_map(|object| object.assigned.clone()).collect(),
        }
    }

    /// The position of the live object that one of a request's names means, if only one can be meant.
    fn meant_by(&self, name: &Name, request: &Request) -> Option<usize> {
        let named = self.named.get(&name.value)?.iter().copied();
        let meant: BTreeSet<usize> = named.filter(|&at| self.objects[at].is_meant(name, request)).collect();
        meant.first().copied().filter(|_| meant.len() == 1)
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
        let asker = self.asker(request);
        // To a delete, "not found" means that it is done, so a write that may be a delete's must not be told so.
        let all_build = || !self.workers.is_empty() && self.workers.values().all(|worker| worker.builds);
        let mut sight = Sight {
            subject,
            resource: asker.map(|worker| worker.address.clone()),
            earlier: None,
            fresh_name: None,
            is_building: request.effect != Effect::Read && asker.map_or_else(all_build, |worker| worker.builds),
            newest_name: request.names.iter().rev().max_by_key(|name| self.meant_by(name, request)).cloned(),
        };
        if request.effect == Effect::Read && !request.is_incidental && !request.is_endless {
            // Where the API is modelled, the other names are only those of the path.
            let names = request.names.iter().filter(|name| !request.protocol.is_modelled() || name.stem.is_empty());
            let mut values = names.map(|name| &name.value);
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
    fn asker(&self, request: &Request) -> Option<&Worker> {
        let fit = |worker: &Worker| {
            let made =
                |name: &&Name| self.called(&name.value).any(|it| it.thing.resource.as_ref() == Some(&worker.address));
            let known = request.names.iter().filter(|name| worker.texts.contains(&name.value)).count();
            let is_its_kind = worker.kind.ends_with(&request.noun);
            known + 2 * request.names.iter().filter(made).count() + 2 * usize::from(is_its_kind)
        };
        let fits = self.workers.values().map(|worker| (fit(worker), worker));
        let (fit, best) = fits.max_by_key(|(fit, worker)| (*fit, &worker.address))?;
        (fit > 0 || self.workers.len() == 1).then_some(best)
    }

    pub fn note(&mut self, request: &Request, sight: Sight, step: LifeStep, answer: &Answer) {
        if request.is_incidental {
            return;
        }
        let resource = sight.resource.clone();
        if request.effect == Effect::Read {
            if let Some(watched) = &mut self.watched {
                let mut fields = Fields::default();
                fields.add(["status"], answer.status().as_str().as_bytes());
                fields.add_body(answer.body());
                let noise: &[&str] = match request.protocol {
                    Protocol::Kubernetes => &kubernetes::NOISE,
                    Protocol::Vault => &vault::NOISE,
                    _ => &[],
                };
                fields.0.retain(|field| {
                    let path = field.path.strip_prefix("items.").unwrap_or(&field.path);
                    !noise.iter().any(|start| path.starts_with(start))
                });
                watched
                    .insert(request.text.clone(), Trace { kind: request.action.clone(), resource, fields: fields.0 });
            }
            self.answers.insert(request.text.clone(), (self.writes, answer.clone()));
            return;
        }
        if !answer.status().is_success() {
            return;
        }
        self.writes += 1;
        let write = Write { number: self.writes, step, deletes: request.effect == Effect::Delete };
        self.written.extend(request.names.iter().map(|name| (name.value.clone(), write)));
        let mut about: Vec<usize> = request.names.iter().filter_map(|name| self.meant_by(name, request)).collect();
        let known = self.objects.len();
        match request.effect {
            Effect::Create => self.add(request, sight, step, answer),
            Effect::Delete => {
                for name in request.names.iter().filter(|name| name.is_of(&request.noun)) {
                    for &at in self.named.get(&name.value).into_iter().flatten() {
                        let thing = &mut self.objects[at].thing;
                        thing.live &= !request.is_about(&thing.kind);
                    }
                }
            }
            Effect::Read | Effect::Update => {}
        }
        about.extend(known..self.objects.len());
        self.accepted.push((Trace { kind: request.action.clone(), resource, fields: request.fields.clone() }, about));
    }

    fn add(&mut self, request: &Request, sight: Sight, step: LifeStep, answer: &Answer) {
        let made = match request.protocol {
            Protocol::Kubernetes => kubernetes::made(request, answer),
            Protocol::Vault => vault::made(request, answer),
            _ => request.made(answer),
        };
        let Some(Made { kind, ids, assigned, chosen }) = made else { return };
        let is_known = |id: &String| self.called(id).any(|known| known.thing.live && known.thing.kind == kind);
        if ids.first().is_none_or(is_known) {
            return;
        }
        for name in assigned.iter().chain(&chosen) {
            self.named.entry(name.clone()).or_default().push(self.objects.len());
        }
        let identity = format!("{} {}", request.action, sight.subject);
        let thing = Thing { kind, ids, identity, resource: sight.resource, live: true };
        self.objects.push(Object { thing, step, service: request.service.clone(), assigned });
    }
}
