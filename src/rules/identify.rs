//! Works out an object's global IDs and relations from its values.
//!
//! Invariant: equal IDs name one object. What is not known of a provider configuration is replaced by a stand-in that
//! no other configuration has, so its objects are compared only with each other.

use std::collections::BTreeSet;

use super::Rules;
use super::entry::{Fact, Lookup, ProviderEntry, Tie, TypeEntry};
use super::formula::{Formula, Texts};
use crate::Str;
use crate::address::{ProviderConfigAddr, ProviderInstanceAddr, ProviderSource};
use crate::diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use crate::schema::Block;
use crate::value::{Marks, Type, Value};

/// No stored or planned value has this mark, so it can tell what was made from a stand-in.
const STAND_IN: Marks = Marks::EPHEMERAL;

/// `<provider type>:`, then the location and a `/` if there is one, then the entry's text.
#[derive(Clone, Debug)]
pub struct GlobalId {
    /// For comparing: the realm, a line break, and the ID.
    pub text: Str,
    /// It holds a sensitive value or a stand-in.
    hidden: bool,
}

impl GlobalId {
    pub fn shown(&self) -> Option<&str> {
        self.text.rsplit('\n').next().filter(|_| !self.hidden)
    }
}

/// One object's relation to whichever object has the ID `other`.
#[derive(Clone, Debug)]
pub struct Link {
    pub tie: Tie,
    /// The other object is the dependent one.
    pub contains: bool,
    /// `None` if it is not known yet.
    pub other: Option<GlobalId>,
}

/// Where the objects of one provider configuration are.
pub struct Site<'a> {
    entry: Option<&'a ProviderEntry>,
    config: Value,
    prefix: GlobalId,
    stand_in: Value,
    /// One for each fact of the entry.
    facts: Vec<Option<Value>>,
}

impl Rules {
    /// `config` is the provider's configuration, if it is at hand. The facts are stand-ins until they are learnt.
    pub fn site(&self, provider: &ProviderInstanceAddr, config: Option<&Value>) -> Site<'_> {
        let entry = self.provider_entry(&provider.config.source);
        let config = config.cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        let stand_in = Str::from(format!("<{provider}>"));
        let over_config = |formula: &Formula| {
            let value = formula.value(&[("config".into(), config.clone())]);
            value
                .and_then(|value| Some((value.as_str()?.clone(), value.marks())))
                .unwrap_or((stand_in.clone(), STAND_IN))
        };
        let (location, marks) = match (self.named_location(provider), entry.and_then(|entry| entry.location.as_ref())) {
            (Some(name), _) => (name.clone(), Marks::NONE),
            (None, Some(formula)) => over_config(formula),
            (None, None) => (stand_in.clone(), STAND_IN),
        };
        let realm = entry.and_then(|entry| entry.realm.as_ref()).map(over_config).unwrap_or_default().0;
        let separator = if location.is_empty() { "" } else { "/" };
        let text = format!("{realm}\n{}:{location}{separator}", provider.config.source.name).into();
        Site {
            entry,
            prefix: GlobalId { text, hidden: !marks.is_empty() },
            config,
            stand_in: Value::from(stand_in).marked(STAND_IN),
            facts: vec![None; entry.map_or(0, |entry| entry.facts.len())],
        }
    }

    /// Whether an object of this type can have an ID or a relation, its resource identity aside.
    pub fn describes(&self, provider: &ProviderSource, type_name: &str) -> bool {
        self.type_entry(provider, type_name).is_some()
            || self.provider_entry(provider).is_some_and(|entry| entry.fallback_id.is_some())
    }

    fn named_location(&self, provider: &ProviderInstanceAddr) -> Option<&Str> {
        let name = format!("{}{}", short_name(&provider.config), provider.key);
        self.user.locations.get(name.as_str()).map(|(location, _)| location)
    }

    /// A warning for each `location` that names none of these provider configurations.
    pub fn unused_locations<'c>(&self, configurations: impl Iterator<Item = &'c ProviderConfigAddr>) -> Diagnostics {
        let known: BTreeSet<String> = configurations.map(short_name).collect();
        let unused = self
            .user
            .locations
            .iter()
            .filter(|(name, _)| !name.split('[').next().is_some_and(|name| known.contains(name)));
        let warn = |(name, (_, span)): (&Str, &(Str, _))| {
            let detail = format!("There is no provider configuration {name:?}.{}", did_you_mean(name, &known));
            Diagnostic::warning("Location is not used", detail).at(span)
        };
        unused.map(warn).collect()
    }
}

/// Such as `module.db.postgresql.admin`.
fn short_name(config: &ProviderConfigAddr) -> String {
    let module = if config.module.is_root() { String::new() } else { format!("{}.", config.module) };
    let alias = config.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
    format!("{module}{}{alias}", config.source.name)
}

impl<'a> Site<'a> {
    pub fn facts(&self) -> &'a [Fact] {
        self.entry.map_or(&[], |entry| &entry.facts)
    }

    /// The data source to read for a fact, unless the configuration rules that out.
    pub fn source_of(&self, fact: &'a Fact) -> Option<&'a Str> {
        let forbids = |unless: &Formula| unless.holds(&[("config".into(), self.config.clone())]);
        fact.data_source.as_ref().filter(|_| !fact.unless.as_ref().is_some_and(forbids))
    }

    /// Takes the facts from what their data sources gave, one result for each.
    pub fn learn(&mut self, results: &[Option<Value>]) {
        for ((fact, slot), result) in self.facts().iter().zip(&mut self.facts).zip(results) {
            let result = result.clone().unwrap_or_else(|| Value::null(Type::Dynamic));
            let symbols = [("config".into(), self.config.clone()), ("result".into(), result)];
            let told = fact.value.as_ref().and_then(|value| value.text(&symbols));
            *slot = told.map(|(text, marks)| Value::from(text).marked(marks));
        }
    }

    pub fn lacks_facts(&self) -> bool {
        self.facts.contains(&None)
    }

    /// Takes each fact that is still lacking from the stored objects, if all that tell of it agree.
    pub fn recall(&mut self, stored: &[Value]) {
        for (fact, slot) in self.facts().iter().zip(&mut self.facts).filter(|(_, slot)| slot.is_none()) {
            let tell = |object: &Value| fact.stored.as_ref()?.text(&[("self".into(), object.clone())]);
            let mut told = stored.iter().filter_map(tell);
            let agreed = told.next().filter(|(first, _)| told.all(|(other, _)| other == *first));
            *slot = agreed.map(|(text, marks)| Value::from(text).marked(marks));
        }
    }

    /// The IDs of an object whose type has none of its own: from its resource identity, or the provider's fallback.
    /// They hold the type's name, so an association is never taken for the object that it refers to.
    pub fn fallback_ids(&self, type_name: &str, object: &Value, identity: Option<&str>) -> Vec<GlobalId> {
        let own = || self.entry?.fallback_id.as_ref()?.text(&[("self".into(), object.clone())]);
        let told = identity.and_then(identity_text).map(|text| (text, object.marks_deep()));
        let id = |(text, marks): (Str, Marks)| self.id(&format!("{type_name}/{text}"), marks);
        own().into_iter().chain(told).map(id).collect()
    }

    fn id(&self, text: &str, marks: Marks) -> GlobalId {
        GlobalId { text: format!("{}{text}", self.prefix.text).into(), hidden: self.prefix.hidden || !marks.is_empty() }
    }

    /// Readies an object for the formulas of its type.
    pub fn view(&'a self, entry: &'a TypeEntry, object: &Value) -> View<'a> {
        // The older SDK stores "" for what is not set, and an ID with a gap in it could be anybody's.
        let attribute = |name: &str| {
            let set = object.get(name).filter(|value| value.as_str().is_none_or(|text| !text.is_empty()));
            set.cloned().unwrap_or_else(|| Value::null(Type::Dynamic)).marked(object.marks())
        };
        let own = Value::object(entry.attributes().map(|(name, _)| (name.clone(), attribute(name))));
        let facts = self.facts().iter().zip(&self.facts).map(|(fact, shared)| {
            let own = fact.attribute.as_deref().map(attribute).filter(|value| !value.is_null());
            (fact.name.clone(), own.or_else(|| shared.clone()).unwrap_or_else(|| self.stand_in.clone()))
        });
        View { site: self, entry, symbols: [("self".into(), own)].into_iter().chain(facts).collect() }
    }
}

/// A resource identity as text, unless a part of it is missing: the older SDK leaves all parts null at times.
fn identity_text(json: &str) -> Option<Str> {
    let parts: std::collections::BTreeMap<String, serde_json::Value> = serde_json::from_str(json).ok()?;
    let whole = !parts.is_empty() && parts.values().all(|part| !part.is_null() && part != "");
    whole.then(|| parts.iter().map(|(name, part)| format!("{name}={part}")).collect::<Vec<_>>().join(",").into())
}

/// One object, stored or planned, as its type's entry sees it.
pub struct View<'a> {
    site: &'a Site<'a>,
    entry: &'a TypeEntry,
    symbols: Vec<(Str, Value)>,
}

impl View<'_> {
    pub fn ids(&self) -> Vec<GlobalId> {
        let texts = self.entry.id.as_ref().map(|id| id.texts(&self.symbols)).unwrap_or_default();
        self.distinct(texts)
    }

    pub fn links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        for relation in &self.entry.relations {
            let texts = relation.id.texts(&self.symbols);
            let unknown = texts.partial.then_some(None);
            let others = self.distinct(texts).into_iter().map(Some).chain(unknown);
            links.extend(others.map(|other| Link { tie: relation.tie, contains: relation.contains, other }));
        }
        links
    }

    fn distinct(&self, texts: Texts) -> Vec<GlobalId> {
        let mut seen = BTreeSet::new();
        let fresh = texts.known.iter().filter(|(text, _)| seen.insert(text));
        fresh.map(|(text, marks)| self.site.id(text, *marks)).collect()
    }

    pub fn import_id(&self) -> Option<Str> {
        let (text, marks) = self.entry.import_id.as_ref()?.text(&self.symbols)?;
        (!marks.contains(STAND_IN)).then_some(text)
    }

    /// When the cloud says that the object was made.
    pub fn created_at(&self) -> Option<jiff::Timestamp> {
        let told = self.entry.created_at.as_ref()?.value(&self.symbols)?;
        match told.as_number() {
            Some(seconds) => jiff::Timestamp::from_second(seconds.floor().to_i64()?).ok(),
            None => told.as_str()?.parse().ok(),
        }
    }

    /// Whether its delete first removes whatever would block it.
    pub fn force_destroy(&self) -> bool {
        self.entry.force_destroy.as_ref().is_some_and(|formula| formula.holds(&self.symbols))
    }

    /// Whether the provider's delete leaves the object where it is.
    pub fn survives_delete(&self) -> bool {
        self.entry.survives_delete.as_ref().is_some_and(|formula| formula.holds(&self.symbols))
    }

    /// Whether the configuration says that another block may well own the same object.
    pub fn may_share(&self) -> bool {
        self.entry.may_share.as_ref().is_some_and(|formula| formula.holds(&self.symbols))
    }

    /// The configuration for a lookup's data source, whose schema is `block`.
    pub fn arguments(&self, lookup: &Lookup, block: &Block) -> Option<Value> {
        let Some(formula) = &lookup.arguments else { return Some(block.empty()) };
        let usable = |given: &Value| given.is_wholly_known() && !given.marks_deep().contains(STAND_IN);
        fill(block, &formula.value(&self.symbols).filter(usable)?.unmarked_deep())
    }

    /// The name and the IDs of each object that a lookup found.
    pub fn found(&self, lookup: &Lookup, result: &Value) -> Vec<(Str, Vec<GlobalId>)> {
        let with = |name: &str, value: Value| [&self.symbols[..], &[(name.into(), value)]].concat();
        let names = lookup.found.texts(&with("result", result.clone())).known;
        let identify =
            |(name, _): (Str, Marks)| (name.clone(), self.distinct(lookup.id.texts(&with("each", name.into()))));
        names.into_iter().map(identify).collect()
    }
}

/// A value of the block's type with what `given` says. What this version of the provider lacks is left out.
fn fill(block: &Block, given: &Value) -> Option<Value> {
    let mut fields = Vec::new();
    for (name, attribute) in &block.attributes {
        let value = given.get(name).map_or(Ok(Value::null(attribute.ty.clone())), |value| value.convert(&attribute.ty));
        fields.push((name.clone(), value.ok()?));
    }
    for (name, nested) in &block.blocks {
        let value = match given.get(name).and_then(Value::items) {
            Some(items) => {
                let filled: Option<Vec<Value>> = items.iter().map(|item| fill(&nested.block, item)).collect();
                Value::tuple(filled?).convert(&nested.ty()).ok()?
            }
            None => nested.empty(),
        };
        fields.push((name.clone(), value));
    }
    Some(Value::object(fields))
}

impl TypeEntry {
    /// Whether the entry speaks of IDs at all. If not, the fallback does.
    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// Whether a create may be known by its arguments alone.
    pub fn can_be_predicted(&self) -> bool {
        !self.named_by.is_empty() || self.import_id.is_some()
    }

    /// The attributes that a user's entry names but the type lacks.
    pub fn misspelt_attributes(&self, type_name: &str, object: &Value) -> Vec<Diagnostic> {
        let Some(fields) = object.fields() else { return Vec::new() };
        let missing = self.users_attributes.iter().filter(|(name, _)| fields.get(name).is_none());
        let explain = |(name, span): &(Str, _)| {
            let detail = format!("{type_name} has no attribute named {name:?}.{}", did_you_mean(name, fields.keys()));
            Diagnostic::error("Unsupported attribute", detail).at(span)
        };
        missing.map(explain).collect()
    }
}
