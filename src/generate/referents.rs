//! Finds the object that a text in another object names, so that a reference can be written in its place.
//!
//! Invariant: a reference has the very value that it replaces, and closes no cycle.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::Str;
use crate::address::{InstanceAddr, ProviderInstanceAddr};
use crate::schema::Schema;
use crate::value::Value;

/// The attributes by which clouds name their objects, best first.
const NAMING: [&str; 6] = ["arn", "self_link", "id", "url", "name", "key_name"];
/// A shorter id may be equal to another text by chance.
const SHORTEST_ASSIGNED: usize = 5;

/// An object that the root module has, or is about to.
pub struct Known {
    pub address: InstanceAddr,
    pub provider: ProviderInstanceAddr,
    pub schema: Arc<Schema>,
    /// With its marks.
    pub value: Value,
    /// The blocks that its own depends on, at any distance.
    pub dependencies: Arc<[Str]>,
}

pub struct Referents<'k> {
    by_text: HashMap<&'k str, Vec<&'k Known>>,
    /// The parts of those texts, such as the account and the region in an ARN.
    parts: HashSet<&'k str>,
    /// By block, with the references that have been handed out.
    dependencies: HashMap<Str, BTreeSet<Str>>,
}

impl<'k> Referents<'k> {
    pub fn new(objects: impl IntoIterator<Item = &'k Known>) -> Self {
        let mut referents = Self { by_text: HashMap::new(), parts: HashSet::new(), dependencies: HashMap::new() };
        for known in objects {
            let texts: BTreeSet<&str> = NAMING.iter().filter_map(|name| known.text(name)).collect();
            for text in texts {
                referents.by_text.entry(text).or_default().push(known);
                referents.parts.extend(text.split([':', '/']));
            }
            referents.dependencies.entry(known.block()).or_insert_with(|| known.dependencies.iter().cloned().collect());
        }
        referents
    }

    /// Whether an object has the text in clear in one of its names.
    pub fn shows(&self, text: &str) -> bool {
        self.by_text.contains_key(text) || self.parts.contains(text)
    }

    /// The expression for `text`, which `from` has in `argument`. `None` unless it names exactly one other object.
    pub fn reference(&mut self, from: &Known, argument: &str, text: &str) -> Option<String> {
        let others = self.by_text.get(text)?.iter().filter(|other| other.address != from.address);
        let mut named = others.filter(|other| other.is_assigned(text) || other.is_meant(from, argument));
        let target = *named.next().filter(|_| named.next().is_none())?;
        if self.depends(target.block(), &from.block()) {
            return None;
        }
        self.dependencies.entry(from.block()).or_default().insert(target.block());

        // `queue_url` reads best as `.url`, and `role` as `.name`.
        let singular = argument.strip_suffix('s').unwrap_or(argument);
        let spelt = [singular, singular.rsplit('_').next().unwrap_or_default()];
        let fallback = if target.is_assigned(text) { "" } else { "name" };
        let attribute = spelt.into_iter().chain([fallback]).chain(NAMING).find(|it| target.text(it) == Some(text))?;
        Some(format!("{}.{attribute}", target.address))
    }

    fn depends(&self, block: Str, on: &Str) -> bool {
        let (mut pending, mut seen) = (vec![&block], BTreeSet::new());
        while let Some(next) = pending.pop() {
            if next == on {
                return true;
            }
            if seen.insert(next) {
                pending.extend(self.dependencies.get(next).into_iter().flatten());
            }
        }
        false
    }
}

impl Known {
    fn block(&self) -> Str {
        self.address.resource.block().to_string().into()
    }

    fn text(&self, attribute: &str) -> Option<&str> {
        let value = self.value.get(attribute).filter(|value| (value.marks() | self.value.marks()).is_empty())?;
        value.as_str().map(|text| &**text).filter(|text| !text.is_empty())
    }

    /// Whether the cloud made the text up for this object. A bucket's policy has an id too, but that is its `bucket`.
    fn is_assigned(&self, text: &str) -> bool {
        let mut arguments =
            self.schema.block.attributes.iter().filter(|(name, it)| !it.is_read_only() && &***name != "id");
        // A Kubernetes object has its name in a block.
        let mut is_in_a_block = false;
        for block in self.schema.block.blocks.keys().filter_map(|name| self.value.get(name)) {
            block.each_string(&mut |inner| is_in_a_block |= inner == text);
        }
        text.len() >= SHORTEST_ASSIGNED
            && !is_in_a_block
            && !text.bytes().all(|byte| byte.is_ascii_digit())
            && !arguments.any(|(name, _)| self.text(name) == Some(text))
    }

    /// Anything may be called `web`, so a name that a user chose counts only in an argument that is named after this
    /// type, as `role` or `log_group_name` are, and only in the same account and region.
    fn is_meant(&self, from: &Self, argument: &str) -> bool {
        let singular = argument.strip_suffix('s').unwrap_or(argument);
        let noun = singular.strip_suffix("_name").or(singular.strip_suffix("_id")).unwrap_or(singular);
        let is_elsewhere = self.text("region").zip(from.text("region")).is_some_and(|(own, other)| own != other);
        !noun.is_empty()
            && self.address.type_name().ends_with(&format!("_{noun}"))
            && self.address.type_name() != from.address.type_name()
            && self.provider == from.provider
            && !is_elsewhere
    }
}
