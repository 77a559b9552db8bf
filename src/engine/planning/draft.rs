//! The changes that have been planned so far, indexed for the blocks that come after them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::address::{DeposedKey, InstanceAddr, ModuleAddr, ResourceAddr};
use crate::engine::moves::Moves;
use crate::engine::providers::ResourceClient;
use crate::order::NodeId;
use crate::plan::{Action, Change};
use crate::value::Value;

/// An instance's current object, or one of its deposed ones.
pub type ObjectAddr = (InstanceAddr, Option<DeposedKey>);

#[derive(Default)]
pub struct Draft {
    changes: RefCell<BTreeMap<ObjectAddr, Change>>,
    /// The blocks that will change, and in which module instances. The root stands for all of them.
    pending: RefCell<HashMap<NodeId, BTreeSet<ModuleAddr>>>,
    /// The resources of which an instance will be updated or replaced.
    altered: RefCell<BTreeSet<ResourceAddr>>,
}

impl Draft {
    pub fn add(&self, block: NodeId, change: Change) {
        if change.action != Action::NoOp {
            self.note_pending(block, &change.address.resource.module);
        }
        if change.action == Action::Update || change.action.is_replace() {
            self.altered.borrow_mut().insert(change.address.resource.clone());
        }
        self.changes.borrow_mut().insert((change.address.clone(), change.deposed.clone()), change);
    }

    pub fn note_pending(&self, block: NodeId, module: &ModuleAddr) {
        self.pending.borrow_mut().entry(block).or_default().insert(module.clone());
    }

    pub fn is_pending(&self, block: NodeId) -> bool {
        self.pending.borrow().contains_key(&block)
    }

    pub fn is_pending_in(&self, block: NodeId, module: &ModuleAddr) -> bool {
        let pending = self.pending.borrow();
        pending.get(&block).is_some_and(|modules| modules.contains(module) || modules.contains(&ModuleAddr::default()))
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.borrow().is_empty()
    }

    pub fn pending_blocks(&self) -> Vec<NodeId> {
        self.pending.borrow().keys().copied().collect()
    }

    pub fn alters(&self, resource: &ResourceAddr) -> bool {
        self.altered.borrow().contains(resource)
    }

    /// Whether the current object has a change for which `holds`.
    pub fn has_change(&self, address: InstanceAddr, holds: impl FnOnce(&Change) -> bool) -> bool {
        self.changes.borrow().get(&(address, None)).is_some_and(holds)
    }

    /// The first planned instance at or after `address`.
    pub fn first_from(&self, address: &InstanceAddr) -> Option<InstanceAddr> {
        self.changes.borrow().range((address.clone(), None)..).next().map(|((first, _), _)| first.clone())
    }

    /// Takes out the plain deletes for which `goes`.
    pub fn withdraw_deletes(&self, goes: impl Fn(&InstanceAddr) -> bool) -> Vec<InstanceAddr> {
        let mut changes = self.changes.borrow_mut();
        let withdrawn = changes.extract_if(.., |(address, _), change| change.action == Action::Delete && goes(address));
        withdrawn.map(|((address, _), _)| address).collect()
    }

    /// Calls `visit` with each change, by address.
    pub fn each_change(&self, visit: impl FnMut(&Change)) {
        self.changes.borrow().values().for_each(visit);
    }

    /// By address, then deposed key.
    pub fn into_changes(self) -> Vec<Change> {
        self.changes.into_inner().into_values().collect()
    }
}

/// A change that does nothing, to build others from.
pub fn no_change(client: &ResourceClient, moves: &Moves, deposed: Option<&DeposedKey>, value: &Value) -> Change {
    Change {
        address: client.address().clone(),
        moved_from: moves.origins.get(client.address()).cloned(),
        deposed: deposed.cloned(),
        provider: client.provider.clone(),
        action: Action::NoOp,
        why: None,
        before: value.clone(),
        after: value.clone(),
        replace_paths: Vec::new(),
        private: Vec::new(),
        importing: None,
        dependencies: Default::default(),
        create_before_destroy: false,
        global_ids: Vec::new(),
    }
}
