//! Which calls, or which instances, a block of `settle.hcl` speaks of.

use super::reader::Reader;
use super::{Activity, Failure};
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, Target};
use crate::diagnostic::Span;

const ACTIONS: [(&str, Activity); 6] = [
    ("create", Activity::Create),
    ("read", Activity::Read),
    ("update", Activity::Update),
    ("delete", Activity::Delete),
    ("provision", Activity::Provision),
    ("invoke", Activity::Invoke),
];

/// Each list that is not empty must have a match.
pub struct Selector {
    providers: Vec<Str>,
    /// A name, or a prefix and `*`.
    types: Vec<Str>,
    addresses: Vec<(Target, Span)>,
}

impl Selector {
    pub fn read(reader: &mut Reader<'_>) -> Self {
        let providers = reader.names("provider");
        let mut types = Vec::new();
        for (pattern, span) in reader.texts("type") {
            if pattern.strip_suffix('*').unwrap_or(&pattern).contains('*') {
                reader.refuse(span, "Invalid type pattern", "A * may stand only at the end, as in \"aws_iam_*\".");
            }
            types.push(pattern);
        }
        let mut addresses = Vec::new();
        for (text, span) in reader.texts("address") {
            match text.parse::<Target>() {
                Ok(target) => addresses.push((target, span.clone())),
                Err(error) => reader.refuse(span, "Invalid address", format!("{error}.")),
            }
        }
        Self { providers, types, addresses }
    }

    pub fn addresses(&self) -> impl Iterator<Item = (&Target, &Span)> {
        self.addresses.iter().map(|(target, span)| (target, span))
    }

    /// Those of its addresses that are not of modules.
    pub fn resources(&self) -> impl Iterator<Item = (&InstanceAddr, &Span)> {
        self.addresses().filter_map(|(target, span)| match target {
            Target::Resource(address) => Some((address, span)),
            Target::Module(_) => None,
        })
    }

    pub fn selects(&self, provider: &str, type_name: &str, address: Option<&InstanceAddr>) -> bool {
        let fits = |pattern: &Str| match pattern.strip_suffix('*') {
            Some(prefix) => type_name.starts_with(prefix),
            None => **pattern == *type_name,
        };
        any_or_none(&self.providers, |name| **name == *provider)
            && any_or_none(&self.types, fits)
            && any_or_none(&self.addresses, |(target, _)| address.is_some_and(|address| covers(target, address)))
    }
}

/// A [`Selector`] and the actions that it is limited to.
pub struct CallSelector {
    instances: Selector,
    actions: Vec<Activity>,
}

impl CallSelector {
    pub fn read(reader: &mut Reader<'_>) -> Self {
        let instances = Selector::read(reader);
        let actions = reader.texts("action").into_iter();
        Self { instances, actions: actions.filter_map(|(word, span)| reader.choose(&word, span, &ACTIONS)).collect() }
    }

    /// Provisioners and actions are selected only by name, since running one twice is rarely safe.
    pub fn selects(&self, failure: &Failure<'_>) -> bool {
        let implied = self.actions.is_empty() && !failure.activity.runs_once();
        (implied || self.actions.contains(&failure.activity))
            && self.instances.selects(&failure.provider.name, failure.type_name, failure.address)
    }
}

fn any_or_none<T>(choices: &[T], matches: impl Fn(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(matches)
}

/// Unlike in `-target`, any step without a key stands for all keys.
fn covers(target: &Target, address: &InstanceAddr) -> bool {
    let key_fits = |wanted: &InstanceKey, key: &InstanceKey| *wanted == InstanceKey::None || wanted == key;
    let module = &address.resource.module.0;
    let within = |outer: &ModuleAddr| {
        let mut steps = outer.0.iter().zip(module.iter());
        outer.0.len() <= module.len() && steps.all(|(wanted, step)| wanted.0 == step.0 && key_fits(&wanted.1, &step.1))
    };
    match target {
        Target::Module(outer) => within(outer),
        Target::Resource(wanted) => {
            wanted.resource.name == address.resource.name
                && wanted.resource.module.0.len() == module.len()
                && within(&wanted.resource.module)
                && key_fits(&wanted.key, &address.key)
        }
    }
}
