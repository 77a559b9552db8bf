//! The state in format 4, and the one way to change it while applying: [`State::apply`].

mod decode;
mod document;
mod encode;
#[cfg(test)]
mod tests;
mod unfinished_plan;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use decode::DecodeError;
pub use unfinished_plan::UnfinishedPlan;

use crate::Str;
use crate::address::{DeposedKey, InstanceAddr, InstanceKey, InvocationAddr, ProviderInstanceAddr, ResourceAddr};
use crate::value::{Path, Value};

/// The only version of the state's format that is read and written.
const FORMAT: u64 = 4;

/// Keys that we do not know, with their JSON, carried over unchanged.
pub type Extra = BTreeMap<String, String>;

/// Invariant: no resource is without instances, and no instance without an object. Serde gives format 4.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Empty until the state is first stored.
    pub lineage: String,
    pub serial: u64,
    /// Root outputs. A sensitive one has the mark on its value as a whole.
    pub outputs: BTreeMap<Str, Value>,
    /// What to use instead of each deprecated output.
    pub deprecations: BTreeMap<Str, Str>,
    /// It was read with the version of a Terraform release that OpenTofu has no namesake of. This is never written.
    pub is_from_terraform: bool,
    /// Copies of a state share each resource until one of them changes it.
    pub resources: BTreeMap<ResourceAddr, Arc<Resource>>,
    pub checks: Vec<CheckResult>,
    /// Creates that may have taken effect. Stored under a key of our own, which OpenTofu passes over.
    pub doubts: BTreeMap<InstanceAddr, Doubt>,
    /// Stored under the same key, while a saved plan can be resumed.
    pub unfinished: Option<UnfinishedPlan>,
    /// Actions that have not run to a good end. Stored under the same key.
    pub invocations: BTreeMap<InvocationAddr, Unfinished>,
    pub extra: Extra,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub instances: BTreeMap<InstanceKey, Instance>,
    pub extra: Extra,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub provider: ProviderInstanceAddr,
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

/// Serde gives the form in the journal, which leaves out what is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub schema_version: u64,
    /// Compact JSON. Only the provider's schema can give it a type.
    pub attributes: String,
    #[serde(skip_serializing_if = "is_default")]
    pub sensitive_paths: Vec<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub private: Vec<u8>,
    /// The identity's schema version and its JSON.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<(u64, String)>,
    /// Block addresses, sorted. Instances of one block share the list.
    #[serde(skip_serializing_if = "is_default")]
    pub dependencies: Arc<[Str]>,
    #[serde(skip_serializing_if = "is_default")]
    pub create_before_destroy: bool,
    /// Its block had `destroy = false`.
    #[serde(skip_serializing_if = "is_default")]
    pub skip_destroy: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub tainted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Extra,
}

impl Object {
    pub fn id(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Attributes {
            id: String,
        }
        serde_json::from_str(&self.attributes).ok().map(|Attributes { id }| id)
    }
}

fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

/// A create that was sent, and of which we do not know whether it made an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub provider: ProviderInstanceAddr,
    /// Seconds since the Unix epoch.
    pub sent_at: i64,
    /// The import id that the object would have, where that can be predicted.
    pub import_id: Option<String>,
    /// The import id is made from a secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sensitive: bool,
}

impl Doubt {
    /// The import id, unless it must not be shown.
    pub fn shown_id(&self) -> Option<&str> {
        self.import_id.as_deref().filter(|_| !self.sensitive)
    }

    /// Where the object that a doubtful create was to replace is moved, so that its successor can be imported.
    pub fn aside(address: &InstanceAddr) -> InstanceAddr {
        let mut aside = address.clone();
        aside.resource.name.name = format!("{}_replaced", address.resource.name.name).into();
        aside
    }
}

/// How far the invocation of an action got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unfinished {
    /// The change that it follows has been sent, and it has not.
    Due,
    /// It was sent, and no answer was recorded.
    Sent,
    Failed,
}

/// The conditions of one resource block, output, variable or `check` block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub kind: CheckKind,
    /// Without keys, such as `module.a.output.id`.
    pub config_address: String,
    pub status: CheckStatus,
    pub objects: Vec<CheckedObject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedObject {
    pub address: String,
    pub status: CheckStatus,
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Resource,
    Output,
    Check,
    Var,
}

/// Ordered so that the greatest of several is their joint status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}

/// One step of an apply. The live run and recovery go through the same records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// A create is about to be sent. It is in doubt until `Put` or `Refused`.
    BeginCreate {
        address: InstanceAddr,
        doubt: Doubt,
    },
    /// An update or a delete is about to be sent. It changes nothing, but recovery can say what was in flight.
    Begin {
        address: InstanceAddr,
    },
    /// Clears the address's doubt.
    #[serde(rename = "Refused")]
    CreateHadNoEffect {
        address: InstanceAddr,
    },
    /// An update ended, with the object if it changed. That says nothing of a successor, so the address's doubt stays.
    Updated {
        address: InstanceAddr,
        provider: ProviderInstanceAddr,
        object: Option<Arc<Object>>,
    },
    /// Sets the current object and clears the address's doubt. With `depose`, the old one is kept under that key.
    Put {
        address: InstanceAddr,
        provider: ProviderInstanceAddr,
        object: Arc<Object>,
        depose: Option<DeposedKey>,
    },
    Remove {
        address: InstanceAddr,
        deposed: Option<DeposedKey>,
    },
    /// An update got to its end. Like the next two, it is written only while the state has [`UnfinishedPlan`].
    UpdateFinished {
        address: InstanceAddr,
    },
    /// A step of an update was refused or skipped, which a read may not show.
    UpdateFellShort {
        address: InstanceAddr,
    },
    /// The name that a create asks for is taken.
    NameTaken {
        address: InstanceAddr,
    },
    /// An action has got this far. Without a status, nothing is left to remember of it.
    Invocation {
        address: InvocationAddr,
        status: Option<Unfinished>,
    },
}

impl State {
    pub fn apply(&mut self, record: &Record) {
        match self.unfinished.take() {
            Some(unfinished) => self.apply_and_note(record, unfinished),
            None => self.change(record),
        }
    }

    fn change(&mut self, record: &Record) {
        match record {
            Record::BeginCreate { address, doubt } => drop(self.doubts.insert(address.clone(), doubt.clone())),
            Record::Begin { .. } | Record::Updated { object: None, .. } => {}
            Record::UpdateFinished { .. } | Record::UpdateFellShort { .. } | Record::NameTaken { .. } => {}
            Record::CreateHadNoEffect { address } => drop(self.doubts.remove(address)),
            Record::Put { address, provider, object, depose } => {
                self.doubts.remove(address);
                self.set_current(address, provider, object, depose.clone());
            }
            Record::Updated { address, provider, object: Some(object) } => {
                self.set_current(address, provider, object, None);
            }
            Record::Invocation { address, status: Some(status) } => {
                self.invocations.insert(address.clone(), *status);
            }
            Record::Invocation { address, status: None } => _ = self.invocations.remove(address),
            Record::Remove { address, deposed } => {
                let Some(instance) = self.instance_mut(address) else { return };
                match deposed {
                    Some(key) => instance.deposed.remove(key),
                    None => instance.current.take(),
                };
                if instance.is_empty() {
                    self.take(address);
                }
            }
        }
    }

    fn set_current(
        &mut self,
        address: &InstanceAddr,
        provider: &ProviderInstanceAddr,
        object: &Arc<Object>,
        depose: Option<DeposedKey>,
    ) {
        let resource = self.resource_entry(&address.resource);
        let instance = resource.instances.entry(address.key.clone()).or_insert_with(|| Instance {
            provider: provider.clone(),
            current: None,
            deposed: BTreeMap::new(),
        });
        instance.provider = provider.clone();
        let old = instance.current.replace(object.clone());
        instance.deposed.extend(depose.zip(old));
    }

    pub fn instance(&self, address: &InstanceAddr) -> Option<&Instance> {
        self.resources.get(&address.resource)?.instances.get(&address.key)
    }

    pub fn instance_mut(&mut self, address: &InstanceAddr) -> Option<&mut Instance> {
        Arc::make_mut(self.resources.get_mut(&address.resource)?).instances.get_mut(&address.key)
    }

    pub fn instances_mut(&mut self) -> impl Iterator<Item = (&ResourceAddr, &mut Instance)> {
        self.resources.iter_mut().flat_map(|(address, resource)| {
            Arc::make_mut(resource).instances.values_mut().map(move |instance| (address, instance))
        })
    }

    fn resource_entry(&mut self, address: &ResourceAddr) -> &mut Resource {
        Arc::make_mut(self.resources.entry(address.clone()).or_default())
    }

    pub fn instances(&self) -> impl Iterator<Item = (InstanceAddr, &Instance)> {
        self.resources.iter().flat_map(|(resource, stored)| {
            stored.instances.iter().map(|(key, instance)| (resource.instance(key.clone()), instance))
        })
    }

    /// Removes an instance with all its objects.
    pub fn take(&mut self, address: &InstanceAddr) -> Option<Instance> {
        let resource = Arc::make_mut(self.resources.get_mut(&address.resource)?);
        let instance = resource.instances.remove(&address.key);
        if resource.instances.is_empty() {
            self.resources.remove(&address.resource);
        }
        instance
    }

    /// Sets an instance, or removes it if it has no object.
    pub fn put(&mut self, address: &InstanceAddr, instance: Instance) {
        if instance.is_empty() {
            self.take(address);
        } else if !self.instance(address).is_some_and(|old| *old == instance && old.host() == instance.host()) {
            self.resource_entry(&address.resource).instances.insert(address.key.clone(), instance);
        }
    }

    /// Lets what is remembered of actions follow the instances that triggered them. `moves` are from old to new.
    pub fn move_invocations<'a>(&mut self, moves: impl Iterator<Item = (&'a InstanceAddr, &'a InstanceAddr)>) {
        if self.invocations.is_empty() {
            return;
        }
        let destinations: BTreeMap<_, _> = moves.collect();
        for (mut address, status) in std::mem::take(&mut self.invocations) {
            if let Some(trigger) = &mut address.trigger
                && let Some(&to) = destinations.get(&trigger.resource)
            {
                trigger.resource = to.clone();
                address.action.resource.module = to.resource.module.clone();
            }
            self.invocations.insert(address, status);
        }
    }

    /// Whether the two would be written alike, but for lineage and serial.
    pub fn same_content(&self, other: &Self) -> bool {
        fn hosts(state: &State) -> impl Iterator<Item = &Str> {
            let instances = state.resources.values().flat_map(|resource| resource.instances.values());
            instances.map(Instance::host)
        }
        self.resources == other.resources
            && self.doubts == other.doubts
            && self.unfinished == other.unfinished
            && self.invocations == other.invocations
            && self.extra == other.extra
            && hosts(self).eq(hosts(other))
            && encode::results(self) == encode::results(other)
    }
}

impl Instance {
    /// Sources on the two public registries compare equal, but are written differently.
    fn host(&self) -> &Str {
        &self.provider.config.source.host
    }

    fn is_empty(&self) -> bool {
        self.current.is_none() && self.deposed.is_empty()
    }
}

impl Record {
    pub fn address(&self) -> &InstanceAddr {
        match self {
            Self::BeginCreate { address, .. }
            | Self::Begin { address }
            | Self::CreateHadNoEffect { address }
            | Self::UpdateFinished { address }
            | Self::UpdateFellShort { address }
            | Self::NameTaken { address }
            | Self::Updated { address, .. }
            | Self::Put { address, .. }
            | Self::Remove { address, .. } => address,
            Self::Invocation { address, .. } => &address.action,
        }
    }
}
