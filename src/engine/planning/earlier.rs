//! What the rounds so far mean for the next.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::address::{BlockAddr, InstanceAddr, InstanceKey, InvocationAddr, ResourceAddr, Target, Targets};
use crate::engine::leftovers::Leftovers;
use crate::plan::{Action, Change, Plan};

#[derive(Default)]
pub struct EarlierRounds {
    last: Option<Arc<Plan>>,
    /// What the last round deferred: single instances, and whole blocks or modules.
    deferred_instances: HashSet<InstanceAddr>,
    deferred_wholes: Targets,
    /// What its apply left to be planned again.
    left_over: HashSet<BlockAddr>,
    planned: HashSet<InstanceAddr>,
    carried_out: HashSet<InstanceAddr>,
    outdated: HashSet<InstanceAddr>,
    invoked: HashSet<InvocationAddr>,
    /// What they updated or replaced, which may trigger the replacement of something deferred.
    altered: BTreeMap<InstanceAddr, Change>,
}

impl EarlierRounds {
    /// Takes note of a round that has been applied.
    pub fn add(&mut self, plan: Arc<Plan>, leftovers: Leftovers) {
        for change in plan.changes.iter().filter(|change| change.deposed.is_none()) {
            let address = &change.address;
            let is_left_over = leftovers.instances.contains(address);
            if is_left_over {
                self.planned.remove(address);
            } else {
                self.planned.insert(address.clone());
                self.carried_out.insert(address.clone());
            }
            // The next round sees only a create where the old object has gone, and a create triggers nothing.
            let has_begun = !is_left_over || leftovers.half_replaced.contains(address);
            if has_begun && (change.action == Action::Update || change.action.is_replace()) {
                self.altered.insert(address.clone(), change.clone());
            }
        }
        self.deferred_instances.clear();
        let mut wholes = Vec::new();
        for deferral in &plan.deferred {
            match &deferral.target {
                Target::Resource(instance) if instance.key != InstanceKey::None => {
                    self.deferred_instances.insert(instance.clone());
                }
                whole => wholes.push(whole),
            }
        }
        self.deferred_wholes = wholes.into_iter().collect();
        self.left_over = leftovers.blocks;
        self.outdated.extend(leftovers.outdated);
        self.invoked.extend(leftovers.invoked);
        self.last = Some(plan);
    }

    pub fn last(&self) -> Option<&Plan> {
        self.last.as_deref()
    }

    /// Whether the last round left this instance to the next. All others stay as they are.
    pub fn has_left(&self, address: &InstanceAddr) -> bool {
        self.last.is_none()
            || self.deferred_instances.contains(address)
            || self.left_over.contains(&address.resource.block())
            || self.deferred_wholes.touches(&address.resource.block())
    }

    /// A deferral may cover siblings that were planned. Planned again, they would be replaced again.
    pub fn has_planned(&self, address: &InstanceAddr) -> bool {
        self.planned.contains(address)
    }

    /// Whether the last round's apply left something that this block depends on to be planned again.
    pub fn is_left_over(&self, block: &BlockAddr) -> bool {
        self.left_over.contains(block)
    }

    /// Whether a round has done what `-replace` and the earlier triggers ask of this instance.
    pub fn has_carried_out(&self, address: &InstanceAddr) -> bool {
        self.carried_out.contains(address)
    }

    /// Whether a round has run this action for something that it then left to the next.
    pub fn has_invoked(&self, address: &InvocationAddr) -> bool {
        self.invoked.contains(address)
    }

    /// The instances whose plans have turned out to be out of date.
    pub fn outdated(&self) -> &HashSet<InstanceAddr> {
        &self.outdated
    }

    pub fn alteration_of(&self, address: &InstanceAddr) -> Option<&Change> {
        self.altered.get(address)
    }

    pub fn has_altered(&self, resource: &ResourceAddr) -> bool {
        let first = self.altered.range(resource.instance(InstanceKey::None)..).next();
        first.is_some_and(|(address, _)| address.resource == *resource)
    }
}
