//! The operations that change nothing: they check conditions, settle outputs and open ephemeral resources.

use super::{Applier, Attempt};
use crate::address::{InstanceKey, ProviderInstanceAddr};
use crate::diagnostic::Severity;
use crate::engine::conditions::Stage;
use crate::engine::drive::Setback;
use crate::engine::world::Each;
use crate::order::NodeId;

impl<'a> Applier<'a, '_> {
    pub(super) async fn evaluate(&self, id: NodeId) -> Result<(), Setback> {
        let world = self.world;
        let Some(resource) = world.references.node(id).block().and_then(|block| world.config.resource(block)) else {
            return Ok(world.evaluate_node(id, Severity::Error)?);
        };
        for frame in &world.instances_of(world.references.node(id).module())?.frames {
            let expansion = world.expansion(frame, resource)?;
            for key in expansion.keys() {
                let site = world.site(frame).with_each(Each::of(&expansion, &key));
                let timing = self
                    .timing(&ProviderInstanceAddr { config: resource.provider.config.clone(), key: InstanceKey::None });
                world.open(site, resource, &frame.address.resource(&resource.name).instance(key), timing).await?;
            }
        }
        Ok(())
    }

    /// What a condition of an unchanged object refers to may have changed.
    pub(super) fn verify(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let address = &attempt.change.address;
        let (resource, site) = self.site(attempt.op, address)?;
        site.require(Stage::Precondition, &resource.preconditions, address, Severity::Error)?;
        let site = site.with_self(attempt.change.after.clone());
        Ok(site.require(Stage::Postcondition, &resource.postconditions, address, Severity::Error)?)
    }
}
