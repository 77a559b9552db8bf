//! Works out one object's global IDs and relations from its values, by the formulas of its type.

use std::collections::BTreeSet;

use super::entry::{Lookup, RelationKind, RelationRule, TypeEntry};
use super::formula::{Formula, Texts};
use super::location::{GlobalId, ProviderLocation};
use crate::Str;
use crate::schema::Block;
use crate::value::{Marks, Type, Value};

/// One object's relation to whichever object has the ID `other`.
#[derive(Clone, Debug)]
pub struct Link {
    pub kind: RelationKind,
    /// The other object is the dependent one.
    pub contains: bool,
    /// What it needs cannot be deleted until it lets go.
    pub blocks_delete: bool,
    /// `None` if it is not known yet.
    pub other: Option<GlobalId>,
}

/// One object, stored or planned, as its type's entry sees it.
pub struct View<'a> {
    location: &'a ProviderLocation<'a>,
    entry: &'a TypeEntry,
    symbols: Vec<(Str, Value)>,
}

impl<'a> ProviderLocation<'a> {
    /// Readies an object for the formulas of its type.
    pub fn view(&'a self, entry: &'a TypeEntry, object: &Value) -> View<'a> {
        // The older SDK stores "" for what is not set, and an ID with a gap in it could be anybody's.
        let attribute = |name: &str| {
            let set = object.get(name).filter(|value| value.as_str().is_none_or(|text| !text.is_empty()));
            set.cloned().unwrap_or_else(|| Value::null(Type::Dynamic)).marked(object.marks())
        };
        let own = Value::object(entry.attributes().map(|(name, _)| (name.clone(), attribute(name))));
        let facts = self.fact_values().map(|(fact, shared)| {
            let own = fact.attribute.as_deref().map(attribute).filter(|value| !value.is_null());
            (fact.name.clone(), own.unwrap_or_else(|| shared.clone()))
        });
        let mut view =
            View { location: self, entry, symbols: [("self".into(), own)].into_iter().chain(facts).collect() };
        if view.lacks("type") {
            view.symbols.push(("type".into(), entry.name.clone().into()));
        }
        if view.lacks("id") {
            view.symbols.push(("id".into(), view.first_id()));
        }
        view
    }

    /// A planned object whose configuration is wholly known, without the names and places that are unknown all the
    /// same. Those are left to the provider, so the formulas' defaults hold for them.
    pub fn as_requested(&self, entry: &TypeEntry, planned: &Value) -> Value {
        let Some(fields) = planned.fields() else { return planned.clone() };
        let has_default = |name: &Str| {
            entry.named_by.contains(name) || self.facts().iter().any(|fact| fact.attribute.as_ref() == Some(name))
        };
        let fields = fields.iter().map(|(name, value)| {
            let is_unset = !value.is_known() && has_default(name);
            (name.clone(), if is_unset { Value::null(value.ty()) } else { value.clone() })
        });
        Value::object(fields).marked(planned.marks())
    }
}

impl View<'_> {
    /// Whether some formula uses this name, and no fact has it.
    fn lacks(&self, name: &str) -> bool {
        self.entry.uses(name) && self.symbols.iter().all(|(each, _)| **each != *name)
    }

    /// The first ID as the entry words it, without prefix or location.
    fn first_id(&self) -> Value {
        let texts = self.entry.id.as_ref().map(|id| id.texts(&self.symbols)).unwrap_or_default();
        match texts.known.into_iter().next() {
            _ if texts.partial => Value::unknown(Type::String),
            Some((text, marks)) => Value::from(text).marked(marks),
            None => Value::null(Type::String),
        }
    }

    pub fn ids(&self) -> Vec<GlobalId> {
        let texts = self.entry.id.as_ref().map(|id| id.texts(&self.symbols)).unwrap_or_default();
        let files = self.entry.file.iter().flat_map(|file| file.texts(&self.symbols).known);
        self.distinct(texts).into_iter().chain(files.map(|(path, marks)| GlobalId::of_file(&path, marks))).collect()
    }

    pub fn links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        for relation in &self.entry.relations {
            let texts = relation.id.texts(&self.symbols);
            let unknown = texts.partial.then_some(None);
            let others = self.distinct(texts).into_iter().map(Some).chain(unknown);
            let RelationRule { kind, contains, blocks_delete, .. } = *relation;
            links.extend(others.map(|other| Link { kind, contains, blocks_delete, other }));
        }
        links
    }

    /// The entries that it keeps, if it is a whole list and all of them are known.
    pub fn lists(&self) -> Option<Vec<GlobalId>> {
        let texts = self.entry.lists.as_ref()?.texts(&self.symbols);
        (!texts.partial).then(|| self.distinct(texts))
    }

    pub fn listed_in(&self) -> Vec<GlobalId> {
        self.entry.listed_in.as_ref().map(|lists| self.distinct(lists.texts(&self.symbols))).unwrap_or_default()
    }

    /// The data source of a lookup that will find one object of this one's making, under an ID that nobody knows.
    pub fn unnamed_part(&self) -> Option<Str> {
        Some(self.entry.unnamed_part.as_ref()?.text(&self.symbols)?.0)
    }

    /// The types of which one object must be in its container.
    pub fn needs_beside(&self) -> Vec<Str> {
        let texts = self.entry.needs_beside.as_ref().map(|types| types.texts(&self.symbols)).unwrap_or_default();
        texts.known.into_iter().map(|(type_name, _)| type_name).collect()
    }

    fn distinct(&self, texts: Texts) -> Vec<GlobalId> {
        let mut seen = BTreeSet::new();
        let fresh = texts.known.iter().filter(|(text, _)| seen.insert(text));
        fresh.map(|(text, marks)| self.location.id(text, *marks)).collect()
    }

    pub fn import_id(&self) -> Option<Str> {
        let (text, marks) = self.entry.import_id.as_ref()?.text(&self.symbols)?;
        let suffix = self.import_suffix().unwrap_or_default();
        (!marks.contains(Marks::STAND_IN)).then(|| format!("{text}{suffix}").into())
    }

    /// What an import id needs at its end, because the object is not where its provider is.
    pub fn import_suffix(&self) -> Option<Str> {
        self.location.fact_values().find_map(|(fact, shared)| {
            let (_, own) = self.symbols.iter().find(|(name, _)| *name == fact.name)?;
            if own.as_str() == shared.as_str() {
                return None;
            }
            Some(fact.import_suffix.as_ref()?.text(&self.symbols)?.0)
        })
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
        self.holds(self.entry.force_destroy.as_ref())
    }

    /// Whether the provider's delete leaves the object where it is.
    pub fn survives_delete(&self) -> bool {
        self.holds(self.entry.survives_delete.as_ref())
    }

    /// Whether the configuration says that another block may well own the same object.
    pub fn may_share(&self) -> bool {
        self.holds(self.entry.may_share.as_ref())
    }

    fn holds(&self, formula: Option<&Formula>) -> bool {
        formula.is_some_and(|formula| formula.holds(&self.symbols))
    }

    /// The configuration for a lookup's data source, whose schema is `block`.
    pub fn arguments(&self, lookup: &Lookup, block: &Block) -> Option<Value> {
        let Some(formula) = &lookup.arguments else { return Some(block.empty()) };
        let usable = |given: &Value| given.is_wholly_known() && !given.marks_deep().contains(Marks::STAND_IN);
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
pub(super) fn fill(block: &Block, given: &Value) -> Option<Value> {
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
