//! Finds an instance of an action, and evaluates its arguments, for a plan or for an apply.

use super::error::Result;
use super::scope::{EvalScope, RepetitionData};
use super::walk::Walk;
use crate::address::InstanceAddr;
use crate::config::Resource;
use crate::value::Value;

pub struct ActionInstance<'w, 'e> {
    pub block: &'e Resource,
    pub scope: EvalScope<'w, 'e>,
}

impl<'w, 'e> ActionInstance<'w, 'e> {
    /// `None` if the configuration has no such instance, or its instances are not known yet.
    pub fn find(walk: &'w Walk<'e>, address: &InstanceAddr) -> Result<Option<Self>> {
        let Some(block) = walk.run.config().resource(&address.resource.block()) else { return Ok(None) };
        let Some(module) = walk.names.module_instance(&address.resource.module)? else { return Ok(None) };
        let expansion = walk.names.expansion(&module, block)?;
        let scope = walk.names.scope(&module).with_repetition(RepetitionData::of(&expansion, &address.key));
        Ok(expansion.contains(&address.key).then_some(Self { block, scope }))
    }

    pub fn config(&self, walk: &Walk<'e>) -> Result<Value> {
        let prepared = &walk.run.prepared.resources[&self.scope.module.module.path.block(&self.block.name)];
        Ok(prepared.schema.block.mark_sensitive(&self.scope.evaluate_body(&prepared.body)?))
    }
}
