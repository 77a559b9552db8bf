//! The operations that change nothing: they check conditions, settle outputs and open ephemeral resources.

use super::attempt::{ApplyContext, Attempt};
use super::waiting;
use crate::address::{InstanceKey, ProviderInstanceAddr};
use crate::diagnostic::Severity;
use crate::engine::checks::Conditions;
use crate::engine::ephemeral;
use crate::engine::error::Result;
use crate::engine::scope::RepetitionData;
use crate::order::NodeId;
use crate::provider::Remote;

pub async fn evaluate(context: &ApplyContext<'_, '_>, id: NodeId) -> Result<()> {
    let walk = context.walk;
    let (config, node) = (walk.run.config(), walk.references.node(id));
    // The only resources that are evaluated as a whole are ephemeral ones.
    let Some(resource) = node.block().and_then(|block| config.resource(block)) else {
        return walk.checks.evaluate_node(&walk.names, config, node, Severity::Error);
    };
    let provider = ProviderInstanceAddr { config: resource.provider.config.clone(), key: InstanceKey::None };
    let timing = context.timing(&provider);
    for module in &walk.names.instances_of(node.module())?.known {
        let expansion = walk.names.expansion(module, resource)?;
        for key in expansion.keys() {
            let scope = walk.names.scope(module).with_repetition(RepetitionData::of(&expansion, &key));
            let address = module.address.resource(&resource.name).instance(key);
            ephemeral::open(walk, scope, resource, &address, timing).await?;
        }
    }
    Ok(())
}

/// What a condition of an unchanged object refers to may have changed.
pub fn verify(attempt: Attempt) -> Result<()> {
    let (checks, change) = (&attempt.context.walk.checks, attempt.change);
    let (resource, scope) = attempt.scope()?;
    checks.require(&scope, Conditions::before(resource), &change.address, Severity::Error)?;
    let schema = &attempt.context.walk.run.prepared.resources[&change.address.resource.block()].schema;
    let object = Remote { value: change.after.clone(), ..attempt.prior(schema) };
    waiting::check(attempt, resource, scope, &object, Severity::Error)
}
