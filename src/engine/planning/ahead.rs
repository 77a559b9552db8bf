//! Reads that need only their provider, and so are made before their turn: refreshes, and where the provider's objects are.
//!
//! Invariant: a read ahead only fills a cache. If it fails for good, or is never used, the plan is as it would be without it.

use std::collections::HashSet;

use super::context::PlanContext;
use super::expand::is_covered;
use super::jobs::{Ahead, Job};
use crate::address::{InstanceAddr, InstanceKey, Mode, ProviderInstanceAddr};
use crate::engine::error::Result;
use crate::engine::providers::{ResourceClient, Timing};
use crate::engine::relations;
use crate::order::{Node, NodeId};
use crate::rules::Activity;
use crate::scheduler::Strategy;

/// The providers that the plan starts whatever it defers, since each has a stored block that waits for no other.
pub fn surely_needed(context: &PlanContext) -> HashSet<NodeId> {
    let references = &context.walk.references;
    let provider_if_first = |block: NodeId| {
        let (provider, _) = provider_of(context, block)?;
        let may_defer_it =
            |other| references.mode(other) == Some(Mode::Managed) && !references.reaches(provider, other);
        (context.selection.evaluates(block) && !references.reached(block).any(may_defer_it)).then_some(provider)
    };
    context.stored.keys().copied().filter_map(provider_if_first).collect()
}

/// The refreshes of a block that would otherwise wait for other blocks, and the node of the provider that they wait for.
pub fn refreshes<'e>(
    context: &PlanContext<'_, 'e>,
    block: NodeId,
    needed: &HashSet<NodeId>,
) -> Option<(NodeId, Vec<Job<'e>>)> {
    let (walk, request, references) = (context.walk, context.inputs.request, &context.walk.references);
    let resources = context.stored.get(&block)?;
    let (node, provider) = provider_of(context, block).filter(|(node, _)| needed.contains(node))?;
    let is_refreshed = !request.skip_refresh && !request.minimal_refresh && context.selection.evaluates(block);
    let traits = walk.run.rules().traits(&provider.config.source, &context.block(block).name.type_name);
    if !is_refreshed || traits.stateless || context.inputs.earlier.last().is_some() {
        return None;
    }

    // A tunnel or a login that the block depends on, and its provider does not, may be what makes the read right.
    let mut others = references.reached(block).filter(|&other| !references.reaches(node, other)).peekable();
    others.peek()?;
    let may_open_the_way = |other: NodeId| match references.mode(other) {
        Some(Mode::Data) => {
            walk.run.config().resource(context.block(other)).is_none_or(|it| it.provider.config != provider.config)
        }
        mode => mode == Some(Mode::Ephemeral),
    };
    if others.any(may_open_the_way) {
        return None;
    }

    let state = walk.state.borrow();
    let mut jobs = Vec::new();
    for resource in resources {
        for (key, instance) in state.resources.get(resource).into_iter().flat_map(|stored| &stored.instances) {
            let address = resource.instance(key.clone());
            if instance.current.is_some() && instance.provider == provider && is_covered(context, block, &address) {
                jobs.push(Job::Refresh(Ahead { block, address, provider: provider.clone() }));
            }
        }
    }
    Some((node, jobs))
}

/// The job that asks where the objects of this block's provider are, if relations will want to know.
pub fn location(context: &PlanContext, block: NodeId, address: &InstanceAddr) -> Option<Ahead> {
    let (run, (_, provider)) = (context.walk.run, provider_of(context, block)?);
    // It makes several calls at once, which a cap would not allow for.
    let is_wanted = !context.inputs.request.skip_relations && run.setup.policy.parallelism.is_none();
    let is_described = run.rules().describes(&provider.config.source, address.type_name());
    (is_wanted && is_described).then(|| Ahead { block, address: address.clone(), provider })
}

pub async fn refresh(context: &PlanContext<'_, '_>, ahead: &Ahead, attempt: u32) -> Result<()> {
    let Some((client, stored)) = client(context, ahead)?.zip(context.refresher.stored(&ahead.address, None)) else {
        return Ok(());
    };
    context.refresher.read_ahead(&client, &stored, attempt).await
}

pub async fn locate(context: &PlanContext<'_, '_>, ahead: &Ahead) -> Result<()> {
    if let Some(client) = client(context, ahead)? {
        relations::ask_location(context.walk.run, &client.connection).await;
    }
    Ok(())
}

/// `None` while the provider's configuration is unknown: whether to use it so is decided in the block's own turn.
fn client<'c>(context: &'c PlanContext<'_, '_>, ahead: &'c Ahead) -> Result<Option<ResourceClient<'c>>> {
    let providers = &context.walk.providers;
    if !providers.is_known(&ahead.provider)? {
        return Ok(None);
    }
    providers.client(&ahead.address, &ahead.provider, Timing::AsPlanned, Activity::Read).map(Some)
}

/// The provider of a managed block, if all its instances have the same one.
fn provider_of(context: &PlanContext, block: NodeId) -> Option<(NodeId, ProviderInstanceAddr)> {
    let (run, address) = (context.walk.run, context.block(block));
    // The strict strategy keeps OpenTofu's order.
    if address.name.mode != Mode::Managed || run.setup.policy.strategy == Strategy::Strict {
        return None;
    }
    let binding = Some(&run.config().resource(address)?.provider).filter(|binding| binding.key.is_none())?;
    let node = context.walk.references.id(&Node::Provider(binding.config.clone()))?;
    Some((node, run.prepared.spelt(ProviderInstanceAddr { config: binding.config.clone(), key: InstanceKey::None })))
}
