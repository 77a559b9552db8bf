//! The managed objects of a plan, before and after it, indexed by global ID.
//!
//! Invariant: only objects with an ID or a relation are members, so a provider without entries costs a glance.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::locations::{ProviderLocations, stored_value};
use crate::Str;
use crate::address::{DeposedKey, InstanceAddr, Mode, ProviderInstanceAddr, Targets};
use crate::diagnostic::Diagnostic;
use crate::plan::{Action, Plan};
use crate::rules::{GlobalId, Link, ProviderLocation, RelationKind, TypeEntry};
use crate::state::{Object, State};
use crate::value::Value;

/// What one value of an object says of it.
#[derive(Default)]
pub struct Profile {
    pub ids: Vec<GlobalId>,
    pub links: Vec<Link>,
    pub survives_delete: bool,
    pub may_share: bool,
    /// The entries that it keeps, if it is a whole list and all of them are known.
    pub lists: Option<Vec<GlobalId>>,
    pub listed_in: Vec<GlobalId>,
    pub unnamed_part: Option<Str>,
}

pub struct ManagedObject<'r> {
    pub address: InstanceAddr,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderInstanceAddr,
    pub entry: Option<&'r TypeEntry>,
    /// Its position in the plan's changes. An object that the plan leaves out has none, and is a no-op.
    pub change: Option<usize>,
    /// A later round will plan it, so nothing is known of its future.
    pub deferred: bool,
    pub action: Action,
    /// The stored value or, if there is none, the planned one.
    pub value: Value,
    pub before: Rc<Profile>,
    pub after: Rc<Profile>,
}

/// Positions in [`RelationGraph::members`], by ID.
#[derive(Default)]
pub struct Index(HashMap<Str, Vec<usize>>);

/// `dependent` is in, uses or needs `target`, which it knows as `id`.
#[derive(Clone, Copy)]
pub struct Relation<'w> {
    pub dependent: usize,
    pub target: usize,
    pub kind: RelationKind,
    /// `None` if it is the container that names its contents.
    pub id: Option<&'w Str>,
}

#[derive(Default)]
pub struct RelationGraph<'r> {
    pub members: Vec<ManagedObject<'r>>,
    pub stored: Index,
    pub planned: Index,
}

impl Profile {
    pub fn of(
        location: &ProviderLocation<'_>,
        entry: Option<&TypeEntry>,
        type_name: &str,
        value: &Value,
        identity: Option<&str>,
    ) -> Self {
        if value.is_null() {
            return Self::default();
        }
        let mut profile = entry.map_or_else(Self::default, |entry| {
            let view = location.view(entry, value);
            Self {
                ids: view.ids(),
                links: view.links(),
                survives_delete: view.survives_delete(),
                may_share: view.may_share(),
                lists: view.lists(),
                listed_in: view.listed_in(),
                unnamed_part: view.unnamed_part(),
            }
        });
        if !entry.is_some_and(TypeEntry::has_id) {
            profile.ids = location.fallback_ids(type_name, value, identity);
        }
        profile
    }

    pub fn has(&self, id: &str) -> bool {
        self.ids.iter().any(|own| *own.text == *id)
    }

    /// Whether two stored objects are one. Objects that share a name but differ in another ID are evidently two.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let within = |a: &Self, b: &Self| !a.ids.is_empty() && a.ids.iter().all(|id| b.has(&id.text));
        within(self, other) || within(other, self)
    }

    /// The IDs that may be shown.
    pub fn shown_ids(&self) -> impl Iterator<Item = Str> {
        self.ids.iter().filter_map(GlobalId::shown).map(Str::from)
    }
}

impl ManagedObject<'_> {
    /// Whether the plan removes the stored object from the cloud.
    pub fn goes(&self) -> bool {
        self.action.deletes() && !self.before.survives_delete
    }

    /// Whether the stored object is still ours after the plan.
    pub fn stays(&self) -> bool {
        matches!(self.action, Action::NoOp | Action::Update)
    }

    /// The stored object's own name, quoted, unless it is sensitive. An id may be made of sensitive arguments.
    pub fn friendly_name(&self) -> Option<String> {
        let naming = self.entry.into_iter().flat_map(|entry| &entry.named_by).map(|name| &**name);
        let id = self.before.ids.iter().all(|id| id.shown().is_some()).then_some("id");
        let named = naming.chain(id).filter_map(|name| self.argument(name));
        let mut shown = named.filter(|value| value.marks().is_empty()).filter_map(|value| value.as_str().cloned());
        shown.find(|text| !text.is_empty()).map(|text| format!("{text:?}"))
    }

    /// An argument such as `name` or `metadata.name`, with the marks of all that holds it.
    pub fn argument(&self, path: &str) -> Option<Value> {
        let mut value = self.value.clone();
        for name in path.split('.') {
            let block = value.items().and_then(<[_]>::first).unwrap_or(&value);
            value = block.get(name)?.clone().marked(block.marks() | value.marks());
        }
        Some(value)
    }

    /// Such as `This plan deletes aws_sqs_queue.main ("orders")`.
    pub fn removal(&self) -> String {
        let verb = if self.action.is_replace() { "replaces" } else { "deletes" };
        let name = self.friendly_name().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("This plan {verb} {self}{name}")
    }

    /// Whether the rules know how to list what it holds.
    pub fn has_lookups(&self) -> bool {
        self.entry.is_some_and(|entry| !entry.lookups.is_empty())
    }
}

impl std::fmt::Display for ManagedObject<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.address.fmt(f)?;
        self.deposed.iter().try_for_each(|key| write!(f, " (deposed object {key})"))
    }
}

impl Index {
    pub fn get(&self, id: &str) -> &[usize] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, profile: &Profile, member: usize) {
        profile.ids.iter().for_each(|id| self.0.entry(id.text.clone()).or_default().push(member));
    }
}

fn identity(object: Option<&Object>) -> Option<&str> {
    object?.identity.as_ref().map(|(_, json)| json.as_str())
}

impl<'r> RelationGraph<'r> {
    pub fn of_plan(plan: &Plan, state: &State, locations: &ProviderLocations<'r>) -> Self {
        let mut graph = Self::default();
        let mut seen = BTreeSet::new();
        for (index, change) in plan.changes.iter().enumerate().filter(|(_, it)| it.address.mode() == Mode::Managed) {
            let Some(location) = locations.get(&change.provider) else { continue };
            seen.insert((change.address.clone(), change.deposed.clone()));
            let (type_name, stored) = (change.address.type_name(), state.instance(&change.address));
            let entry = locations.rules.type_entry(&change.provider.config.source, type_name);
            let identity = identity(stored.and_then(|stored| match &change.deposed {
                Some(key) => stored.deposed.get(key).map(|object| &**object),
                None => stored.current.as_deref(),
            }));
            let before = Rc::new(Profile::of(location, entry, type_name, &change.before, identity));
            let after = match change.action {
                Action::NoOp if change.deposed.is_none() => before.clone(),
                Action::NoOp | Action::Delete | Action::Forget => Rc::default(),
                Action::Update => Rc::new(Profile::of(location, entry, type_name, &change.after, identity)),
                _ => Rc::new(Profile::of(location, entry, type_name, &change.after, None)),
            };
            graph.add(ManagedObject {
                address: change.address.clone(),
                deposed: change.deposed.clone(),
                provider: change.provider.clone(),
                entry,
                change: Some(index),
                deferred: false,
                action: change.action,
                value: if change.before.is_null() { &change.after } else { &change.before }.clone(),
                before,
                after,
            });
        }
        graph.add_stored(state, locations, &seen);
        let deferred: Targets = plan.deferred.iter().map(|deferral| &deferral.target).collect();
        for member in graph.members.iter_mut().filter(|member| member.change.is_none()) {
            member.deferred = deferred.touches(&member.address.resource.block());
        }
        graph
    }

    pub fn of_state(state: &State, locations: &ProviderLocations<'r>) -> Self {
        let mut graph = Self::default();
        graph.add_stored(state, locations, &BTreeSet::new());
        graph
    }

    fn add_stored(
        &mut self,
        state: &State,
        locations: &ProviderLocations<'r>,
        seen: &BTreeSet<(InstanceAddr, Option<DeposedKey>)>,
    ) {
        for (address, instance) in state.instances().filter(|(address, _)| address.mode() == Mode::Managed) {
            let Some(location) = locations.get(&instance.provider) else { continue };
            let deposed = instance.deposed.iter().map(|(key, object)| (Some(key.clone()), object));
            for (deposed, object) in instance.current.iter().map(|object| (None, object)).chain(deposed) {
                if seen.contains(&(address.clone(), deposed.clone())) {
                    continue;
                }
                let Some(value) = stored_value(object) else { continue };
                let entry = locations.rules.type_entry(&instance.provider.config.source, address.type_name());
                let before = Rc::new(Profile::of(location, entry, address.type_name(), &value, identity(Some(object))));
                self.add(ManagedObject {
                    address: address.clone(),
                    provider: instance.provider.clone(),
                    entry,
                    change: None,
                    deferred: false,
                    action: Action::NoOp,
                    value,
                    after: if deposed.is_some() { Rc::default() } else { before.clone() },
                    before,
                    deposed,
                });
            }
        }
    }

    fn add(&mut self, member: ManagedObject<'r>) {
        if member.entry.is_some() || !member.before.ids.is_empty() {
            self.stored.add(&member.before, self.members.len());
            self.planned.add(&member.after, self.members.len());
            self.members.push(member);
        }
    }

    /// What the user's entries name but their types lack.
    pub fn misspelt_attributes(&self) -> Vec<Diagnostic> {
        let mut types = BTreeSet::new();
        let planned = self.members.iter().filter(|member| member.change.is_some());
        let firsts = planned.filter(|member| types.insert(member.address.type_name()));
        firsts
            .filter_map(|it| Some(it.entry?.misspelt_attributes(it.address.type_name(), &it.value)))
            .flatten()
            .collect()
    }

    /// The relations among the objects as they are stored, each pair and kind once.
    pub fn stored_relations(&self) -> Vec<Relation<'_>> {
        self.relations(|member| &member.before, &self.stored)
    }

    /// The relations among the objects as they will be, as far as that is known.
    pub fn planned_relations(&self) -> Vec<Relation<'_>> {
        self.relations(|member| &member.after, &self.planned)
    }

    /// What the plan leaves tied to objects as they are stored.
    pub fn lasting_relations(&self) -> Vec<Relation<'_>> {
        self.relations(|member| &member.after, &self.stored)
    }

    fn relations<'w>(
        &'w self,
        side: impl Fn(&'w ManagedObject<'r>) -> &'w Profile,
        others: &Index,
    ) -> Vec<Relation<'w>> {
        let mut relations = BTreeMap::new();
        for (own, member) in self.members.iter().enumerate() {
            for link in &side(member).links {
                let Some(id) = &link.other else { continue };
                for &other in others.get(&id.text).iter().take(MOST_OWNERS).filter(|&&other| other != own) {
                    let (dependent, target, id) =
                        if link.contains { (other, own, None) } else { (own, other, Some(&id.text)) };
                    relations.entry((dependent, target, link.kind)).or_insert(Relation {
                        dependent,
                        target,
                        kind: link.kind,
                        id,
                    });
                }
            }
        }
        relations.into_values().collect()
    }

    /// The dependent and the target.
    pub fn ends(&self, relation: Relation<'_>) -> (&ManagedObject<'r>, &ManagedObject<'r>) {
        (&self.members[relation.dependent], &self.members[relation.target])
    }

    /// The member that the plan creates with this ID.
    pub fn maker_of(&self, id: &str) -> Option<usize> {
        self.planned.get(id).iter().take(MOST_OWNERS).copied().find(|&member| self.members[member].action.creates())
    }
}

/// An ID has one owner unless blocks collide. Looking at no more than this keeps a mass collision linear.
pub const MOST_OWNERS: usize = 8;
