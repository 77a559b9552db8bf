//! What the configuration says about deleting an object: `prevent_destroy`, `destroy = false`, and `removed` blocks.

use super::error::Result;
use super::scope::EvalScope;
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr, InstanceKey, ModuleAddr, ModulePath, Target};
use crate::config::{Config, Dialect, Removed, Resource};
use crate::diagnostic::Diagnostic;
use crate::value::{Data, Type, Value};

/// Fails if `prevent_destroy` is set, or cannot be worked out.
pub fn allow_destroy(scope: &EvalScope, resource: &Resource, address: &InstanceAddr) -> Result<()> {
    let Some(expr) = &resource.prevent_destroy else { return Ok(()) };
    let value = scope.evaluate(expr)?.convert(&Type::Bool).ok();
    let refusal = match value.as_ref().map(Value::data) {
        Some(Data::Bool(false)) => return Ok(()),
        Some(Data::Bool(true)) => {
            let detail = format!(
                "{address} has lifecycle.prevent_destroy set, but the plan calls for it to be destroyed. \
                 Either turn that off, or leave it out of the plan with -target or -exclude."
            );
            Diagnostic::error("Instance cannot be destroyed", detail)
        }
        _ => Diagnostic::error(
            "Invalid value for prevent_destroy",
            "It must be true or false, and known while planning.",
        ),
    };
    Err(refusal.at(&expr.span).about(address).into())
}

/// Whether the state is to remember `destroy = false` for the objects of a block, so that it outlasts the block.
pub fn stores_skip_destroy(config: &Config, block: &BlockAddr) -> bool {
    config.dialect == Dialect::OpenTofu && config.resource(block).is_some_and(|resource| resource.skip_destroy)
}

/// The `removed` blocks that cover an instance whose own block has gone. As in OpenTofu, the innermost module's last
/// block decides, so that comes first.
pub fn removed_blocks<'c>(config: &'c Config, address: &InstanceAddr) -> Vec<&'c Removed> {
    let block = address.resource.block();
    if config.resource(&block).is_some() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for depth in 0..=block.module.0.len() {
        let (above, below) = block.module.0.split_at(depth);
        let Some(module) = config.modules.get(&ModulePath(above.into())) else { break };
        // From this module it can be named by itself, or by any module on the way down to it.
        let resource = Target::Resource(without_keys(below).resource(&block.name).instance(InstanceKey::None));
        let modules = (1..=below.len()).map(|length| Target::Module(without_keys(&below[..length])));
        let outer = found.len();
        found.extend(modules.chain([resource]).filter_map(|target| module.removed.get(&target)).flatten());
        found[outer..].sort_by_key(|&Removed { span, .. }| (&span.source.name, span.start));
    }
    found.reverse();
    found
}

/// The address that stands for all instances of the module at the end of these calls.
pub fn without_keys(calls: &[Str]) -> ModuleAddr {
    ModuleAddr(calls.iter().map(|call| (call.clone(), InstanceKey::None)).collect())
}
