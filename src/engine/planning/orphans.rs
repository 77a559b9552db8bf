//! Plans for stored objects that the configuration does not ask for: a delete, a forget, or only a refresh.

use super::managed::{Stop, allow_destroy};
use super::{Planner, Stored};
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, ModulePath, ProviderInstanceAddr, Target};
use crate::config::{Config, Removed};
use crate::diagnostic::Result;
use crate::engine::connections::Timing;
use crate::engine::drive::Setback;
use crate::engine::visit::Visit;
use crate::lifecycle::Placement;
use crate::plan::{Action, Change, PlanMode};
use crate::state::Object;

/// The `removed` blocks that cover an instance whose own block has gone. As in OpenTofu, the innermost module's last
/// block decides, so that comes first.
pub fn removals<'c>(config: &'c Config, address: &InstanceAddr) -> Vec<&'c Removed> {
    let block = address.resource.block();
    if config.resource(&block).is_some() {
        return Vec::new();
    }
    let keyless = |calls: &[Str]| ModuleAddr(calls.iter().map(|call| (call.clone(), InstanceKey::None)).collect());
    let mut found = Vec::new();
    for depth in 0..=block.module.0.len() {
        let (above, below) = block.module.0.split_at(depth);
        let Some(module) = config.modules.get(&ModulePath(above.into())) else { break };
        let resource = Target::Resource(keyless(below).resource(&block.name).instance(InstanceKey::None));
        let targets = (1..=below.len()).map(|length| Target::Module(keyless(&below[..length]))).chain([resource]);
        let outer = found.len();
        found.extend(targets.filter_map(|target| module.removed.get(&target)).flatten());
        found[outer..].sort_by_key(|&Removed { span, .. }| (&span.source.name, span.start));
    }
    found.reverse();
    found
}

impl Planner<'_, '_> {
    pub(super) async fn plan_stored(&self, stored: &Stored, attempt: u32) -> Result<(), Setback> {
        let Some(object) = self.stored_object(&stored.address, stored.deposed.as_ref()) else { return Ok(()) };
        let provider = self.provider_of_stored(stored, &object.1);
        if self.defer_for_provider(stored.block, &stored.address, &provider)? {
            return Ok(());
        }
        let visit = self.world.visit(&stored.address, &provider, Timing::AsPlanned).await?;
        let planned = self.diff_stored(stored, &object, &visit, attempt).await;
        self.conclude(stored.block, &visit, planned)
    }

    /// The provider that made the object or, if that one is gone and the block names another, the block's.
    fn provider_of_stored(&self, stored: &Stored, maker: &ProviderInstanceAddr) -> ProviderInstanceAddr {
        let binding = self.world.config.resource(self.block(stored.block)).map(|resource| &resource.provider);
        let is_gone = self.world.provider_block(&maker.config).is_none();
        let changed_type = self
            .moves
            .origins
            .get(&stored.address)
            .is_some_and(|origin| origin.type_name() != stored.address.type_name());
        match binding.filter(|binding| binding.key.is_none() && (changed_type || (is_gone && stored.why.is_none()))) {
            Some(binding) => self
                .world
                .engine
                .prepared
                .spelt(ProviderInstanceAddr { config: binding.config.clone(), key: Default::default() }),
            None => maker.clone(),
        }
    }

    async fn diff_stored(
        &self,
        stored: &Stored,
        object: &(std::sync::Arc<Object>, ProviderInstanceAddr),
        visit: &Visit<'_, '_>,
        attempt: u32,
    ) -> Result<Option<Change>, Stop> {
        let (world, address, deposed) = (self.world, &stored.address, stored.deposed.as_ref());
        let found = self.refresh(visit, deposed, object, attempt).await?;
        let placement = Placement::of(&object.0);
        self.keep(visit, deposed, &found, placement.clone(), Some(&object.0))?;
        if found.value.is_null() {
            return Ok(None);
        }
        if self.mode() != PlanMode::Normal && deposed.is_none() {
            world.set_instance(address, found.value.clone());
        }
        if self.mode() == PlanMode::RefreshOnly || !self.selection.includes(stored.block, address) {
            return Ok(None);
        }

        let forgets = removals(world.config, address).first().is_some_and(|removed| !removed.destroy);
        let mut private = found.private.clone();
        if !forgets {
            if deposed.is_none()
                && let Err(refusal) = self.allow_stored_destroy(stored)
            {
                world.report(refusal);
            }
            if world.engine.schemas()[&visit.provider_address.config.source].plans_destroy() {
                private = visit.plan_delete(&found).await?;
            }
        }
        Ok(Some(Change {
            action: if forgets { Action::Forget } else { Action::Delete },
            why: stored.why.clone(),
            after: visit.nothing().value,
            private,
            dependencies: placement.dependencies,
            create_before_destroy: placement.create_before_destroy,
            ..self.no_change(visit, deposed, &found.value)
        }))
    }

    fn allow_stored_destroy(&self, stored: &Stored) -> Result<()> {
        let resource = self.world.config.resource(self.block(stored.block));
        let Some(resource) = resource.filter(|resource| resource.prevent_destroy.is_some()) else { return Ok(()) };
        let frame = self.world.frame(&stored.address.resource.module)?;
        let site =
            frame.map_or_else(|| self.world.site_after_removal(&stored.address), |frame| self.world.site(&frame));
        allow_destroy(&site, resource, &stored.address)
    }
}
