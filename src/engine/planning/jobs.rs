//! The units of work that planning hands to the scheduler.

use std::rc::Rc;

use crate::address::{DeposedKey, InstanceAddr, Mode, ProviderInstanceAddr};
use crate::config::Resource;
use crate::engine::event::{Task, Verb};
use crate::engine::scope::{EvalScope, ModuleInstance, Namespace, RepetitionData};
use crate::order::NodeId;
use crate::plan::Why;
use crate::provider::ImportKey;

pub enum Job<'e> {
    /// Evaluates a named value, or expands a block into further jobs.
    Node(NodeId),
    Desired(Desired<'e>),
    Orphan(Orphan),
    /// Refreshes a stored object before its block's turn.
    Refresh(Ahead),
    /// Asks where a provider's objects are.
    Locate(Ahead),
}

pub struct Ahead {
    pub block: NodeId,
    pub address: InstanceAddr,
    pub provider: ProviderInstanceAddr,
}

/// An instance that the configuration asks for.
pub struct Desired<'e> {
    pub block: NodeId,
    pub resource: &'e Resource,
    pub module: Rc<ModuleInstance<'e>>,
    pub address: InstanceAddr,
    pub repetition: RepetitionData,
    pub import_id: Option<ImportKey>,
}

/// A stored object that the configuration does not ask for, or of which only a refresh is wanted.
pub struct Orphan {
    pub block: NodeId,
    pub address: InstanceAddr,
    pub deposed: Option<DeposedKey>,
    pub why: Option<Why>,
}

impl Job<'_> {
    pub fn node(&self) -> NodeId {
        match self {
            Self::Node(id) | Self::Desired(Desired { block: id, .. }) | Self::Orphan(Orphan { block: id, .. }) => *id,
            Self::Refresh(ahead) | Self::Locate(ahead) => ahead.block,
        }
    }

    pub fn task(&self) -> Option<Task> {
        match self {
            Self::Node(_) | Self::Locate(_) => None,
            Self::Refresh(ahead) => Some(Task::new(&ahead.address, Verb::Refresh)),
            Self::Orphan(Orphan { address, deposed, .. }) => {
                Some(Task { deposed: deposed.clone(), ..Task::new(address, Verb::Refresh) })
            }
            Self::Desired(Desired { address, .. }) => {
                let verb = match address.mode() {
                    Mode::Managed => Verb::Refresh,
                    Mode::Data => Verb::Read,
                    Mode::Ephemeral => Verb::Open,
                    Mode::Action => Verb::Invoke,
                };
                Some(Task::new(address, verb))
            }
        }
    }
}

impl<'e> Desired<'e> {
    pub fn scope<'w>(&self, names: &'w Namespace<'e>) -> EvalScope<'w, 'e> {
        names.scope(&self.module).with_repetition(self.repetition.clone())
    }
}
