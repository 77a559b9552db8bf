//! Names one run of an action: which instance of it, and what set it off.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::InstanceAddr;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InvocationAddr {
    pub action: InstanceAddr,
    /// `None` under `-invoke`.
    pub trigger: Option<Trigger>,
}

/// One entry in the `actions` of one `action_trigger` block, for one resource instance. Sorts as they are written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Trigger {
    pub resource: InstanceAddr,
    pub block_index: usize,
    pub list_index: usize,
    pub event: TriggerEvent,
}

/// Its `Debug` form is its name in Terraform's JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TriggerEvent {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
}

impl TriggerEvent {
    pub const ALL: [Self; 4] = [Self::BeforeCreate, Self::AfterCreate, Self::BeforeUpdate, Self::AfterUpdate];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::BeforeCreate => "before_create",
            Self::AfterCreate => "after_create",
            Self::BeforeUpdate => "before_update",
            Self::AfterUpdate => "after_update",
        }
    }

    pub fn is_before(self) -> bool {
        matches!(self, Self::BeforeCreate | Self::BeforeUpdate)
    }
}

impl InvocationAddr {
    pub fn resource(&self) -> Option<&InstanceAddr> {
        self.trigger.as_ref().map(|trigger| &trigger.resource)
    }

    pub fn precedes_a_change(&self) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| trigger.event.is_before())
    }

    pub fn follows_a_change(&self) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| !trigger.event.is_before())
    }
}

impl fmt::Display for InvocationAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.trigger {
            Some(trigger) => write!(f, "{} ({} of {})", self.action, trigger.event.keyword(), trigger.resource),
            None => self.action.fmt(f),
        }
    }
}
