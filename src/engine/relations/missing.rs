//! Finds the dependencies that relations and names show, and that the configuration does not state.
//!
//! Invariant: only what the user wrote counts. A value that the cloud fills in may name an object that came later.

use std::collections::{BTreeMap, HashMap};

use super::graph::{MOST_OWNERS, ManagedObject, Profile, Relation, RelationGraph};
use super::locations::ProviderLocations;
use crate::Str;
use crate::address::{InstanceAddr, Mode};
use crate::config::syntax::Expr;
use crate::config::{Reference, Subject};
use crate::engine::walk::Walk;
use crate::order::{NodeId, Standing};
use crate::plan::{Action, Change, Evidence, MissingDependency, Plan};
use crate::rules::{RelationKind, Words, is_unique_name};
use crate::value::{Data, Type, Value};

/// A name that more objects than this share points at none of them.
const MOST_NAMESAKES: usize = 32;

/// Those between objects that the plan makes or deletes together or, for `settle fix`, between any that it keeps.
pub fn find(
    walk: &Walk<'_>,
    graph: &RelationGraph<'_>,
    plan: &Plan,
    locations: &ProviderLocations<'_>,
) -> Vec<MissingDependency> {
    let is_survey = plan.request.survey.is_some();
    if !is_survey && plan.changes.iter().all(|change| change.action == Action::NoOp) {
        return Vec::new();
    }
    let mut finder = Finder { walk, graph, changes: &plan.changes, locations, is_survey, found: BTreeMap::new() };
    for relation in graph.planned_relations() {
        let (dependent, target) = graph.ends(relation);
        if finder.is_written(dependent.action) && finder.is_made(target.action) {
            finder.add_relation(relation, |change| &change.after);
        }
    }
    if !is_survey && plan.changes.iter().any(|change| change.action.deletes()) {
        for relation in graph.stored_relations() {
            let (dependent, target) = graph.ends(relation);
            if dependent.goes() && target.goes() {
                finder.add_relation(relation, |change| &change.before);
            }
        }
    }
    finder.add_names();
    if is_survey {
        finder.add_neighbours();
    }
    finder.found.into_values().collect()
}

struct Finder<'a, 'e, 'r> {
    walk: &'a Walk<'e>,
    graph: &'a RelationGraph<'r>,
    changes: &'a [Change],
    locations: &'a ProviderLocations<'a>,
    is_survey: bool,
    found: BTreeMap<(NodeId, NodeId), MissingDependency>,
}

impl Finder<'_, '_, '_> {
    fn is_made(&self, action: Action) -> bool {
        action.creates() || (self.is_survey && matches!(action, Action::NoOp | Action::Update))
    }

    fn is_written(&self, action: Action) -> bool {
        self.is_made(action) || action == Action::Update
    }

    /// The two blocks, unless they are in order already or have been found before.
    fn new_pair(&self, dependent: &InstanceAddr, target: &InstanceAddr) -> Option<((NodeId, NodeId), Standing)> {
        let (references, config) = (&self.walk.references, self.walk.run.config());
        let standing = references.standing_of_instances(dependent, target);
        if !matches!(standing, Standing::Unordered | Standing::Reversed) {
            return None;
        }
        let (dependent, target) = (dependent.resource.block(), target.resource.block());
        config.resource(&dependent).and(config.resource(&target))?;
        let pair = (references.block_id(dependent)?, references.block_id(target)?);
        (!self.found.contains_key(&pair)).then_some((pair, standing))
    }

    fn add(&mut self, pair: (NodeId, NodeId), argument: Option<Str>, evidence: Evidence) {
        let block = |id| self.walk.references.node(id).block().expect("the pair is of blocks").clone();
        let missing = MissingDependency { dependent: block(pair.0), dependency: block(pair.1), argument, evidence };
        self.found.insert(pair, missing);
    }

    fn add_relation(&mut self, relation: Relation<'_>, side: impl Fn(&Change) -> &Value) {
        let (graph, (dependent, target)) = (self.graph, self.graph.ends(relation));
        // A container that names its contents has made them itself.
        let (Some(id), Some(change)) = (relation.id, dependent.change) else { return };
        let Some((pair, standing)) = self.new_pair(&dependent.address, &target.address) else { return };
        // Two objects may name each other, and then a literal is the usual way round the cycle.
        if standing == Standing::Reversed && (relation.kind == RelationKind::Needs || !self.is_survey) {
            return;
        }
        // Where blocks share an object, any one of them makes it.
        let is_enough = |&owner: &usize| {
            let standing =
                self.walk.references.standing_of_instances(&dependent.address, &graph.members[owner].address);
            standing == Standing::Ordered
        };
        if graph.planned.get(id).iter().take(MOST_OWNERS).any(is_enough) {
            return;
        }
        let change = &self.changes[change];
        let written = self.as_written(change, side(change));
        if !self.links_to(dependent, &written, id) {
            return;
        }
        let evidence = match relation.kind {
            RelationKind::Blocks | RelationKind::Cascades => Evidence::IsIn,
            RelationKind::Uses => Evidence::Uses,
            RelationKind::Needs => Evidence::Needs,
        };
        self.add(pair, self.argument_behind(dependent, &written, id), evidence);
    }

    /// `object` with null for all that may have come from the cloud.
    fn as_written(&self, change: &Change, object: &Value) -> Value {
        let block = change.address.resource.block();
        let run = self.walk.run;
        let (Some(resource), Some(prepared)) = (run.config().resource(&block), run.prepared.resources.get(&block))
        else {
            return Value::null(Type::Dynamic);
        };
        let is_written = |name: &str| {
            if change.action == Action::Create {
                return true;
            }
            // A module sets such an argument to null where its caller has given nothing.
            let may_be_filled_in = prepared.schema.block.attributes.get(name).is_some_and(|it| it.computed);
            let is_spelt_out = resource.body.attribute(name).is_some_and(|it| is_never_null(&it.value));
            !prepared.ignores(name) && (!may_be_filled_in || is_spelt_out)
        };
        keeping(object, |name| resource.body.sets(name) && is_written(name))
    }

    fn links_to(&self, member: &ManagedObject<'_>, object: &Value, id: &str) -> bool {
        let Some(location) = self.locations.get(&member.provider) else { return false };
        let profile = Profile::of(location, member.entry, member.address.type_name(), object, None);
        profile.links.iter().any(|link| link.other.as_ref().is_some_and(|other| *other.text == *id))
    }

    /// Of the arguments that the link cannot do without, the one that gives the end of the ID, and not its region.
    fn argument_behind(&self, member: &ManagedObject<'_>, written: &Value, id: &str) -> Option<Str> {
        let mut best = None;
        for (name, value) in written.fields()?.iter() {
            let mut end = None;
            value.each_string(&mut |text| {
                let place = id.rfind(text).filter(|_| !text.is_empty());
                end = end.max(place.map(|start| start + text.len()));
            });
            if end.is_some() && !self.links_to(member, &keeping(written, |other| other != &**name), id) {
                best = best.max(Some((end, name.clone())));
            }
        }
        best.map(|(_, name)| name)
    }

    /// What `needs_beside` asks for. The ids that tie the two are seldom known before an apply, so it orders no plan.
    fn add_neighbours(&mut self) {
        let graph = self.graph;
        let kept = || graph.members.iter().filter_map(|member| Some((member, &self.changes[member.change?])));
        let mut attached: HashMap<(&Str, &Str), Vec<(&ManagedObject<'_>, &Change)>> = HashMap::new();
        for (member, change) in kept() {
            for id in linked_ids(member) {
                attached.entry((id, member.address.type_name())).or_default().push((member, change));
            }
        }
        let mut pairs = Vec::new();
        for (member, change) in kept().filter(|(_, change)| self.is_made(change.action)) {
            let Some((location, entry)) = self.locations.get(&member.provider).zip(member.entry) else { continue };
            let types = location.view(entry, &change.after).needs_beside();
            if types.is_empty() {
                continue;
            }
            let holders = linked_ids(member).filter_map(|id| graph.planned.get(id).first());
            let outer = holders.flat_map(|&holder| linked_ids(&graph.members[holder]));
            let mut neighbours = Vec::new();
            for id in linked_ids(member).chain(outer) {
                let of_type = types.iter().filter_map(|type_name| attached.get(&(id, type_name)));
                for (other, change) in of_type.flat_map(|all| all.iter().take(MOST_OWNERS)) {
                    // A gateway shows its network even if another block attaches it.
                    if self.links_to(other, &self.as_written(change, &change.after), id) {
                        neighbours.push(&other.address);
                    }
                }
            }
            // Any one of them will do.
            let standing = |other: &&InstanceAddr| self.walk.references.standing_of_instances(&member.address, other);
            if neighbours.iter().all(|other| standing(other) == Standing::Unordered) {
                pairs.extend(neighbours.first().map(|&other| (&member.address, other)));
            }
        }
        for (dependent, target) in pairs {
            if let Some((pair, _)) = self.new_pair(dependent, target) {
                self.add(pair, None, Evidence::NeedsBeside);
            }
        }
    }

    /// An argument that is called after a type, and holds the name of just one object of that type.
    fn add_names(&mut self) {
        let (rules, changes) = (self.walk.run.rules(), self.changes);
        let is_in_a_cloud = |change: &Change| {
            let traits = rules.traits(&change.provider.config.source, change.address.type_name());
            change.address.mode() == Mode::Managed && change.deposed.is_none() && !traits.stateless
        };
        let mut named: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, change) in changes.iter().enumerate() {
            if self.is_made(change.action) && is_in_a_cloud(change) {
                for name in rules.name_texts(&change.provider.config.source, change.address.type_name(), &change.after)
                {
                    named.entry(name).or_default().push(index);
                }
            }
        }
        named.retain(|name, namesakes| !name.is_empty() && namesakes.len() <= MOST_NAMESAKES);
        if named.is_empty() {
            return;
        }
        let members: HashMap<usize, &Profile> =
            self.graph.members.iter().filter_map(|member| Some((member.change?, &*member.after))).collect();
        for (index, change) in changes.iter().enumerate() {
            if !self.is_written(change.action) || !is_in_a_cloud(change) {
                continue;
            }
            for (argument, value) in change.after.fields().into_iter().flat_map(|fields| fields.iter()) {
                each_named_string(value, ["", argument], &mut |path, text| {
                    let Some(namesakes) = named.get(text).filter(|namesakes| **namesakes != [index]) else { return };
                    let mut fitting = namesakes.iter().filter(|&&other| {
                        is_named_by(change, path, text, &changes[other])
                            && !is_elsewhere(members.get(&index).copied(), members.get(&other).copied(), text)
                    });
                    if let (Some(&target), None) = (fitting.next(), fitting.next()) {
                        self.add_name(change, argument, &changes[target]);
                    }
                });
            }
        }
    }

    fn add_name(&mut self, change: &Change, argument: &Str, target: &Change) {
        let Some((pair, Standing::Unordered)) = self.new_pair(&change.address, &target.address) else { return };
        let is_label = self.walk.run.rules().is_label(&change.provider.config.source, argument);
        if !is_label && self.as_written(change, &change.after).get(argument).is_some_and(|it| !it.is_null()) {
            self.add(pair, Some(argument.clone()), Evidence::Name);
        }
    }
}

/// The IDs of what it will be in, use or need.
fn linked_ids<'m>(member: &'m ManagedObject<'_>) -> impl Iterator<Item = &'m Str> {
    member.after.links.iter().filter(|link| !link.contains).filter_map(|link| Some(&link.other.as_ref()?.text))
}

/// A literal, or an attribute of another resource, is what the user meant whatever the variables are.
fn is_never_null(expr: &Expr) -> bool {
    let is_resource = |reference: &Reference| matches!(reference.subject, Subject::Resource(_));
    expr.as_text().is_some() || (expr.is_bare_reference() && expr.references().iter().all(is_resource))
}

fn keeping(object: &Value, is_kept: impl Fn(&str) -> bool) -> Value {
    let fields = object.fields().into_iter().flat_map(|fields| fields.iter());
    let kept = |name: &str, value: &Value| if is_kept(name) { value.clone() } else { Value::null(Type::Dynamic) };
    Value::object(fields.map(|(name, value)| (name.clone(), kept(name, value))))
}

/// Gives each string with the last two attribute names that lead to it. A map's entries are the user's own data.
fn each_named_string<'v>(value: &'v Value, path: [&'v str; 2], found: &mut impl FnMut([&str; 2], &str)) {
    match value.data() {
        Data::String(text) => found(path, text),
        Data::Object(fields) => fields.iter().for_each(|(name, part)| each_named_string(part, [path[1], name], found)),
        _ => value.items().into_iter().flatten().for_each(|item| each_named_string(item, path, found)),
    }
}

fn is_named_by(change: &Change, path: [&str; 2], text: &str, other: &Change) -> bool {
    let (own, kind) = (change.address.type_name(), other.address.type_name());
    // Another configuration of the provider may reach another account, where the same name means another object.
    let is_in_reach = change.provider == other.provider
        || (change.provider.config.source == other.provider.config.source && is_unique_name(text));
    own != kind
        && is_in_reach
        && Words::of(&path.join(" ")).take_name_of(&Words::of_type(kind), &Words::of_type(own), text)
}

/// Whether relations say that the name means some other object: one in another region, or in another container.
fn is_elsewhere(dependent: Option<&Profile>, target: Option<&Profile>, name: &str) -> bool {
    let (Some(dependent), Some(target)) = (dependent, target) else { return false };
    let mut linked = dependent.links.iter().filter_map(|link| link.other.as_ref());
    let is_named = |id: &str| id.strip_suffix(name).is_some_and(|start| start.ends_with(['/', ':']));
    if !target.ids.is_empty() && linked.any(|id| is_named(&id.text) && !target.has(&id.text)) {
        return true;
    }
    let containers = |profile: &Profile| -> Vec<Str> {
        let is_in = |kind| matches!(kind, RelationKind::Blocks | RelationKind::Cascades);
        let links = profile.links.iter().filter(|link| !link.contains && is_in(link.kind));
        links.filter_map(|link| Some(link.other.as_ref()?.text.clone())).collect()
    };
    let (own, others) = (containers(dependent), containers(target));
    !is_unique_name(name) && !own.is_empty() && !others.is_empty() && !own.iter().any(|id| others.contains(id))
}
