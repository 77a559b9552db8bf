//! What the rounds so far mean for the next.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::address::{BlockAddr, InstanceAddr, InstanceKey, ResourceAddr, Target};
use crate::engine::leftovers::Leftovers;
use crate::plan::{Action, Change, Plan};

#[derive(Default)]
pub struct EarlierRounds {
    last: Option<Arc<Plan>>,
    /// What the last round deferred: single instances, and whole blocks or modules.
    deferred_instances: HashSet<InstanceAddr>,
    deferred_wholes: Vec<Target>,
    /// What its apply left to be planned again.
    left_over: HashSet<BlockAddr>,
    planned: HashSet<InstanceAddr>,
    outdated: HashSet<InstanceAddr>,
    /// What they updated or replaced, which may trigger the replacement of something deferred.
    altered: BTreeMap<InstanceAddr, Change>,
}

impl EarlierRounds {
    /// Takes note of a round that has been applied.
    pub fn add(&mut self, plan: Arc<Plan>, leftovers: Leftovers) {
        let is_carried_out =
            |change: &&Change| change.deposed.is_none() && !leftovers.instances.contains(&change.address);
        for change in plan.changes.iter().filter(is_carried_out) {
            self.planned.insert(change.address.clone());
            if change.action == Action::Update || change.action.is_replace() {
                self.altered.insert(change.address.clone(), change.clone());
            }
        }
        self.deferred_instances.clear();
        self.deferred_wholes.clear();
        for deferral in &plan.deferred {
            match &deferral.target {
                Target::Resource(instance) if instance.key != InstanceKey::None => {
                    self.deferred_instances.insert(instance.clone());
                }
                whole => self.deferred_wholes.push(whole.clone()),
            }
        }
        self.left_over = leftovers.blocks;
        self.outdated.extend(leftovers.outdated);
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
            || self.deferred_wholes.iter().any(|whole| whole.touches(&address.resource.block()))
    }

    /// A deferral may cover siblings that were planned. Planned again, they would be replaced again.
    pub fn has_planned(&self, address: &InstanceAddr) -> bool {
        self.planned.contains(address)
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
