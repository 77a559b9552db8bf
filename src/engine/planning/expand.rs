//! Turns a resource block into one job for each instance that is wanted, and one for each that is only stored.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Desired, Job, Planner, Stored};
use crate::address::{InstanceAddr, InstanceKey, Mode, ModuleAddr};
use crate::config::Resource;
use crate::diagnostic::Result;
use crate::engine::world::{Each, Frame};
use crate::eval::Expansion;
use crate::order::NodeId;
use crate::plan::{PlanMode, Why};
use crate::state::CheckKind;

/// A block's instances in each instance of its module.
pub type Expansions<'e> = BTreeMap<ModuleAddr, (Rc<Frame<'e>>, Rc<Expansion>)>;

impl<'e> Planner<'_, 'e> {
    pub(super) fn expand(&self, id: NodeId) -> Result<()> {
        let block = self.block(id);
        let resource = self.world.config.resource(block);
        // Outside a normal plan, managed objects come from the state alone.
        let resource = resource.filter(|_| self.mode() == PlanMode::Normal || block.name.mode != Mode::Managed);
        let mut expansions = Expansions::new();
        if let Some(resource) = resource {
            if self.defer_before_expanding(id)? {
                return Ok(());
            }
            for frame in &self.world.instances_of(&block.module)?.frames {
                expansions.insert(frame.address.clone(), (frame.clone(), self.world.expansion(frame, resource)?));
            }
            if expansions.values().any(|(_, expansion)| matches!(**expansion, Expansion::Unknown)) {
                return self.defer_unknown_instances(id, resource);
            }
            self.spawn_desired(id, resource, &expansions)?;
        }
        self.spawn_stored(id, &expansions);
        Ok(())
    }

    /// Whether this round of this run looks at the instance. A targeted destroy looks at all, for its providers' sake.
    pub(super) fn covers(&self, id: NodeId, address: &InstanceAddr) -> bool {
        address.mode() == Mode::Ephemeral
            || (self.brief.earlier.leaves(address)
                && (self.mode() == PlanMode::Destroy || self.selection.includes(id, address)))
    }

    fn spawn_desired(&self, id: NodeId, resource: &'e Resource, expansions: &Expansions<'e>) -> Result<()> {
        if !(resource.preconditions.is_empty() && resource.postconditions.is_empty()) {
            self.world.ledger.declare(CheckKind::Resource, self.block(id).to_string());
        }
        let mut imports = self.imports_into(id, expansions)?;
        for (frame, expansion) in expansions.values() {
            let resource_address = frame.address.resource(&resource.name);
            for key in expansion.keys() {
                let (each, address) = (Each::of(expansion, &key), resource_address.instance(key));
                if self.covers(id, &address) && !self.brief.earlier.has_planned(&address) {
                    let import_id = imports.remove(&address);
                    self.spawn(
                        id,
                        Job::Desired(Desired { block: id, resource, frame: frame.clone(), address, each, import_id }),
                    );
                }
            }
        }
        Ok(())
    }

    fn spawn_stored(&self, id: NodeId, expansions: &Expansions<'e>) {
        let mut state = self.world.state.borrow_mut();
        for resource in self.stored.get(&id).into_iter().flatten() {
            let expansion = expansions.get(&resource.module).map(|(_, expansion)| &**expansion);
            let keys: Vec<InstanceKey> =
                state.resources.get(resource).into_iter().flat_map(|it| it.instances.keys().cloned()).collect();
            for address in keys.into_iter().map(|key| resource.instance(key)).filter(|address| self.covers(id, address))
            {
                let is_desired = expansion.is_some_and(|expansion| expansion.contains(&address.key));
                if address.mode() != Mode::Managed {
                    if !is_desired && self.mode() != PlanMode::Destroy {
                        state.take(&address);
                    }
                    continue;
                }
                let instance = state.instance(&address).expect("its key was just listed");
                let current =
                    (instance.current.is_some() && !is_desired).then(|| (None, self.why_gone(&address, expansion)));
                for (deposed, why) in
                    current.into_iter().chain(instance.deposed.keys().map(|key| (Some(key.clone()), None)))
                {
                    self.spawn(id, Job::Stored(Stored { block: id, address: address.clone(), deposed, why }));
                }
            }
        }
    }

    fn why_gone(&self, address: &InstanceAddr, expansion: Option<&Expansion>) -> Option<Why> {
        if self.mode() != PlanMode::Normal {
            return None;
        }
        let is_configured = self.world.config.resource(&address.resource.block()).is_some();
        Some(match (expansion, &address.key) {
            (None, _) if is_configured => Why::NoModule,
            (None, _) if self.moves.origins.contains_key(address) => Why::NoMoveTarget,
            (None, _) => Why::NoResourceConfig,
            (Some(Expansion::Single(false)), InstanceKey::None) => Why::Disabled,
            (Some(Expansion::Count(_)), InstanceKey::Int(_)) => Why::CountIndex,
            (Some(Expansion::Each(_)), InstanceKey::Str(_)) => Why::EachKey,
            (Some(_), _) => Why::WrongRepetition,
        })
    }

    /// Nothing refers to a block that has left the configuration, so no walk order says when its deletes are known.
    pub(super) fn note_removed_blocks(&self) {
        for (&id, resources) in &self.stored {
            let block = self.block(id);
            if self.mode() == PlanMode::Normal
                && block.name.mode == Mode::Managed
                && self.world.config.resource(block).is_none()
            {
                resources.iter().for_each(|resource| self.note_pending(id, &resource.module));
            }
        }
    }
}
