//! The truth about a cloud, for oracles: what exists, and every call that was ever made.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Fault;
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub type_name: String,
    pub id: String,
    /// Its type, its name and a digest of what cannot be changed. Making it again gives a new id but the same identity.
    pub identity: String,
    /// The resource instance that asked for it. A provider served as a plugin is not told.
    pub address: Option<String>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    /// The last call of a create, with what the first does not take.
    Configure,
    Update,
    Delete,
    /// Asks a replica.
    Read,
    /// Asks the primary, which never lags.
    ConsistentRead,
    /// Asks a replica, for a data source.
    Search,
    /// Switches off what a new object comes with. Only a create sends it.
    Restrict,
    SetPassword,
    Rename,
}

impl Action {
    pub fn mutates(self) -> bool {
        !matches!(self, Self::Read | Self::ConsistentRead | Self::Search)
    }
}

/// Names a call in a way that does not depend on the calls about other objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallKey {
    pub identity: String,
    pub action: Action,
    /// From 1, over the cloud's whole life.
    pub attempt: u32,
}

impl CallKey {
    /// With a digest in place of the identity, whose name may be a secret. A script takes either form.
    pub fn anonymous(&self) -> Self {
        Self { identity: format!("{:08x}", super::hash(&self.identity)), ..*self }
    }
}

/// The weather hashes this text, so every character of it is part of what a seed means.
impl fmt::Display for CallKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            Action::Create => "Create",
            Action::Configure => "Configure",
            Action::Update => "Update",
            Action::Delete => "Delete",
            Action::Read => "Read",
            Action::ConsistentRead => "ConsistentRead",
            Action::Search => "Search",
            Action::Restrict => "Restrict",
            Action::SetPassword => "SetPassword",
            Action::Rename => "Rename",
        };
        write!(f, "{action} {} of {}", self.attempt, self.identity)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiCall {
    pub key: CallKey,
    pub address: Option<String>,
    /// Since the cloud was made or, for one on disk, since 1970.
    pub at: Duration,
    pub takes: Duration,
    /// The fault that the weather dealt it.
    pub fault: Option<Fault>,
    /// The code of the error that the provider was given.
    pub error: Option<String>,
    /// Whether it changed anything. It may have, although its reply was lost.
    pub took_effect: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ledger {
    /// What exists, by type and id.
    pub live: Vec<Object>,
    /// How many objects of each identity were ever made.
    pub creates: BTreeMap<String, u32>,
    /// In the order of arrival.
    pub calls: Vec<ApiCall>,
}

#[cfg(test)]
impl Ledger {
    /// The calls that asked for a change, whether or not they got it.
    pub fn mutating_calls(&self) -> impl Iterator<Item = &ApiCall> {
        self.calls.iter().filter(|call| call.key.action.mutates())
    }

    /// The faults that were dealt. As a [`Weather::script`](super::Weather::script), they or any part can be met again.
    pub fn faults(&self) -> BTreeMap<CallKey, Fault> {
        self.calls.iter().filter_map(|call| Some((call.key.clone(), call.fault?))).collect()
    }
}
