//! What the state says of a saved plan whose apply has not got to its end.
//!
//! Invariant: the checksum follows the records of that apply, live or recovered, and no other change to the state.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Record, State, encode};
use crate::address::InstanceAddr;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnfinishedPlan {
    /// The SHA-256 of the saved plan.
    pub plan: String,
    /// Of the outputs, objects and doubts as the apply has left them. It is a sum, so that a record can update it.
    checksum: u32,
    /// The instances that have got a new object, or whose update is finished.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub written: BTreeSet<InstanceAddr>,
    /// Those whose create found its name taken.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub names_taken: BTreeSet<InstanceAddr>,
    /// Those whose last attempt at an update had a step refused or skipped.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub fell_short: BTreeSet<InstanceAddr>,
}

impl State {
    /// Notes that the apply of this saved plan begins here.
    pub fn begin_plan(&mut self, plan: String) {
        self.unfinished = Some(UnfinishedPlan { plan, checksum: self.checksum(), ..UnfinishedPlan::default() });
    }

    /// For the end of an apply, which changes the outputs without a record.
    pub fn vouch_for_contents(&mut self) {
        if let Some(unfinished) = self.unfinished.take() {
            self.unfinished = Some(UnfinishedPlan { checksum: self.checksum(), ..unfinished });
        }
    }

    /// Whether the state is as the unfinished apply has left it.
    pub fn is_as_left(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|unfinished| unfinished.checksum == self.checksum())
    }

    /// Whether the unfinished apply, which began with `start`, has done nothing.
    pub fn is_still_at(&self, start: &Self) -> bool {
        self.unfinished.as_ref().is_some_and(|it| it.written.is_empty() && it.checksum == start.checksum())
    }

    pub(super) fn apply_and_note(&mut self, record: &Record, mut unfinished: UnfinishedPlan) {
        let address = record.address();
        let before = self.checksum_at(address);
        self.change(record);
        unfinished.checksum = unfinished.checksum.wrapping_sub(before).wrapping_add(self.checksum_at(address));
        match record {
            Record::Put { .. } | Record::UpdateFinished { .. } => drop(unfinished.written.insert(address.clone())),
            Record::NameTaken { .. } => drop(unfinished.names_taken.insert(address.clone())),
            Record::UpdateFellShort { .. } => drop(unfinished.fell_short.insert(address.clone())),
            Record::Begin { .. } => drop(unfinished.fell_short.remove(address)),
            _ => {}
        }
        self.unfinished = Some(unfinished);
    }

    fn checksum(&self) -> u32 {
        let only_in_doubt = self.doubts.keys().filter(|address| self.instance(address).is_none()).cloned();
        let addresses = self.instances().map(|(address, _)| address).chain(only_in_doubt);
        let outputs = crc32fast::hash(encode::outputs(self).as_bytes());
        addresses.fold(outputs, |sum, address| sum.wrapping_add(self.checksum_at(&address)))
    }

    /// Zero where the state has nothing.
    fn checksum_at(&self, address: &InstanceAddr) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        if let Some(instance) = self.instance(address) {
            sum.update(format!("{address} {}", instance.provider.config.source).as_bytes());
            let deposed = instance.deposed.iter().map(|(key, object)| (&**key, object));
            for (key, object) in instance.current.iter().map(|object| ("", object)).chain(deposed) {
                sum.update(format!("\n{key} {} ", object.tainted).as_bytes());
                sum.update(object.attributes.as_bytes());
            }
        }
        if self.doubts.contains_key(address) {
            sum.update(format!("\n{address} is in doubt").as_bytes());
        }
        sum.finalize()
    }
}
