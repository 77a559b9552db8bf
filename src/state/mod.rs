//! The state in format 4, and the one way to change it while applying: [`State::apply`].

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Str;
use crate::address::{DeposedKey, InstanceAddr, InstanceKey, ProviderInstanceAddr, ResourceAddr};
use crate::value::{Path, Value};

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
    pub resources: BTreeMap<ResourceAddr, Resource>,
    pub checks: Vec<CheckResult>,
    /// Creates that may have taken effect. Stored under a key of our own, which OpenTofu passes over.
    pub doubts: BTreeMap<InstanceAddr, Doubt>,
    pub extra: Extra,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    pub instances: BTreeMap<InstanceKey, Instance>,
    pub extra: Extra,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub provider: ProviderInstanceAddr,
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub schema_version: u64,
    /// Compact JSON. Only the provider's schema can give it a type.
    pub attributes: String,
    pub sensitive_paths: Vec<Path>,
    pub private: Vec<u8>,
    /// The identity's schema version and its JSON.
    pub identity: Option<(u64, String)>,
    /// Block addresses, sorted. Instances of one block share the list.
    pub dependencies: Arc<[Str]>,
    pub create_before_destroy: bool,
    pub tainted: bool,
    pub extra: Extra,
}

/// A create that was sent, and of which we do not know whether it made an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub provider: ProviderInstanceAddr,
    /// Seconds since the Unix epoch.
    pub sent_at: i64,
    /// The import id that the object would have, where that can be predicted.
    pub import_id: Option<String>,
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
    /// The attempt had no effect that needs recording. Clears the address's doubt.
    Refused {
        address: InstanceAddr,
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
}

impl State {
    pub fn apply(&mut self, record: &Record) {
        todo!()
    }
    pub fn instance(&self, address: &InstanceAddr) -> Option<&Instance> {
        self.resources.get(&address.resource)?.instances.get(&address.key)
    }
    pub fn instances(&self) -> impl Iterator<Item = (InstanceAddr, &Instance)> {
        self.resources.iter().flat_map(|(resource, stored)| {
            stored.instances.iter().map(|(key, instance)| (resource.instance(key.clone()), instance))
        })
    }
    /// Removes an instance with all its objects.
    pub fn take(&mut self, address: &InstanceAddr) -> Option<Instance> {
        todo!()
    }
    /// Sets an instance, or removes it if it has no object.
    pub fn put(&mut self, address: &InstanceAddr, instance: Instance) {
        todo!()
    }
    /// Refuses a cut, damaged or newer state, saying why and where.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        todo!()
    }
    pub fn encode(&self) -> Vec<u8> {
        todo!()
    }
}
impl Serialize for State {
    fn serialize<S: serde::Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        todo!()
    }
}
impl<'de> Deserialize<'de> for State {
    fn deserialize<D: serde::Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        todo!()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {}
