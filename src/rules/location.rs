//! Where a provider configuration's objects are, which is the part that all their global IDs share.
//!
//! Invariant: equal IDs name one object. What is not known of a provider configuration is replaced by a stand-in that
//! no other configuration has, so its objects are compared only with each other.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Fact, ProviderEntry};
use super::formula::Formula;
use super::{Rules, file_id};
use crate::Str;
use crate::address::{ProviderConfigAddr, ProviderInstanceAddr, ProviderSource};
use crate::diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use crate::value::{Marks, Type, Value};

/// `<provider type>:`, then the location and a `/` if there is one, then the entry's text.
#[derive(Clone, Debug)]
pub struct GlobalId {
    /// For comparing: the realm, a line break, and the ID.
    pub text: Str,
    /// It holds a sensitive value or a stand-in.
    hidden: bool,
}

impl GlobalId {
    /// A file is the same file whichever provider writes it, so its ID has no provider in it.
    pub(super) fn of_file(path: &str, marks: Marks) -> Self {
        Self { text: format!("\nfile:{}", file_id::canonical(path)).into(), hidden: !marks.is_empty() }
    }

    pub fn shown(&self) -> Option<&str> {
        self.text.rsplit('\n').next().filter(|_| !self.hidden)
    }
}

/// Where the objects of one provider configuration are.
pub struct ProviderLocation<'a> {
    entry: Option<&'a ProviderEntry>,
    config: Value,
    prefix: GlobalId,
    stand_in: Value,
    /// One for each fact of the entry.
    facts: Vec<Option<Value>>,
}

impl Rules {
    /// `config` is the provider's configuration, if it is at hand. The facts are stand-ins until they are learnt.
    pub fn location(&self, provider: &ProviderInstanceAddr, config: Option<&Value>) -> ProviderLocation<'_> {
        let entry = self.provider_entry(&provider.config.source);
        let is_at_hand = config.is_some();
        let config = config.cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        let stand_in = Str::from(format!("<{provider}>"));
        let over_config = |formula: &Formula| {
            // A formula may have defaults for what is not set, but a configuration that is not at hand may set anything.
            let can_tell = is_at_hand || !formula.uses("config");
            let value = can_tell.then(|| formula.value(&[("config".into(), config.clone())])).flatten();
            value
                .and_then(|value| Some((value.as_str()?.clone(), value.marks())))
                .unwrap_or((stand_in.clone(), Marks::STAND_IN))
        };
        let (location, marks) = match (self.named_location(provider), entry.and_then(|entry| entry.location.as_ref())) {
            (Some(name), _) => (name.clone(), Marks::NONE),
            (None, Some(formula)) => over_config(formula),
            (None, None) => (stand_in.clone(), Marks::STAND_IN),
        };
        let realm = entry.and_then(|entry| entry.realm.as_ref()).map(over_config).unwrap_or_default().0;
        let separator = if location.is_empty() { "" } else { "/" };
        let system = entry.and_then(|entry| entry.id_prefix.as_deref());
        let system = system.unwrap_or_else(|| self.family(&provider.config.source));
        let text = format!("{realm}\n{system}:{location}{separator}").into();
        ProviderLocation {
            entry,
            prefix: GlobalId { text, hidden: !marks.is_empty() },
            config,
            stand_in: Value::from(stand_in).marked(Marks::STAND_IN),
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
        let is_known = |name: &str| known.contains(name.split_once('[').map_or(name, |(unkeyed, _)| unkeyed));
        let unused = self.user.locations.iter().filter(|(name, _)| !is_known(name));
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

impl<'a> ProviderLocation<'a> {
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

    /// Each fact with its value, or with the stand-in.
    pub(super) fn fact_values(&self) -> impl Iterator<Item = (&'a Fact, &Value)> {
        self.facts().iter().zip(self.facts.iter().map(|value| value.as_ref().unwrap_or(&self.stand_in)))
    }

    /// Whether a fact is missing that stored objects could tell.
    pub fn lacks_facts(&self) -> bool {
        self.facts().iter().zip(&self.facts).any(|(fact, value)| value.is_none() && fact.stored.is_some())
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

    pub(super) fn id(&self, text: &str, marks: Marks) -> GlobalId {
        let ignores_case = self.entry.is_some_and(|entry| entry.ignore_case == Some(true));
        let text = if ignores_case { Cow::Owned(text.to_lowercase()) } else { Cow::Borrowed(text) };
        GlobalId { text: format!("{}{text}", self.prefix.text).into(), hidden: self.prefix.hidden || !marks.is_empty() }
    }
}

/// A resource identity as text, unless a part of it is missing: the older SDK leaves all parts null at times.
fn identity_text(json: &str) -> Option<Str> {
    let parts: BTreeMap<String, serde_json::Value> = serde_json::from_str(json).ok()?;
    let whole = !parts.is_empty() && parts.values().all(|part| !part.is_null() && part != "");
    whole.then(|| parts.iter().map(|(name, part)| format!("{name}={part}")).collect::<Vec<_>>().join(",").into())
}
