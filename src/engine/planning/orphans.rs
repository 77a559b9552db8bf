//! Plans for stored objects that the configuration does not ask for: a delete, a forget, or only a refresh.

use super::context::PlanContext;
use super::draft::no_change;
use super::jobs::Orphan;
use crate::address::{InstanceKey, ProviderInstanceAddr};
use crate::engine::destroy::{allow_destroy, removed_blocks};
use crate::engine::error::Result;
use crate::engine::providers::{Timing, provider_block};
use crate::lifecycle::Placement;
use crate::plan::{Action, Change, PlanMode, Why};
use crate::rules::Activity;

pub async fn plan(context: &PlanContext<'_, '_>, orphan: &Orphan, attempt: u32) -> Result<()> {
    let (walk, address, deposed) = (context.walk, &orphan.address, orphan.deposed.as_ref());
    let Some(stored) = context.refresher.stored(address, deposed) else { return Ok(()) };
    let provider = provider_of(context, orphan, &stored.provider);
    if context.deferrals.defer_for_provider(&context.draft, orphan.block, address, &provider)? {
        return Ok(());
    }
    let client = walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;

    let found = context.refresher.refresh(&client, &stored, attempt).await?;
    let placement = Placement::of(&stored.object);
    context.refresher.keep(&client, &found, placement.clone(), Some(&stored))?;
    if found.value.is_null() {
        return Ok(());
    }
    // Outside a normal plan every object comes this way, and providers and outputs may refer to it.
    if context.mode() != PlanMode::Normal && deposed.is_none() {
        walk.names.objects.set(address, found.value.clone());
    }
    if context.mode() == PlanMode::RefreshOnly || !context.selection.includes(orphan.block, address) {
        return Ok(());
    }

    // A `removed` block is a later word than the `destroy = false` that the state remembers.
    let (is_forgotten, why_kept) = match removed_blocks(walk.run.config(), address).first() {
        Some(removed) => (!removed.destroy, None),
        None => {
            let why = why_kept(context, orphan, stored.object.skip_destroy)?;
            (why.is_some(), why)
        }
    };
    let (action, private) = if is_forgotten {
        (Action::Forget, found.private.clone())
    } else {
        if deposed.is_none() {
            walk.reporter.keep(check_prevent_destroy(context, orphan)).ok();
        }
        (Action::Delete, client.plan_delete(&found).await?)
    };
    let change = Change {
        action,
        why: why_kept.or_else(|| orphan.why.clone()),
        after: client.calls.nothing().value,
        private,
        dependencies: placement.dependencies,
        create_before_destroy: placement.create_before_destroy,
        ..no_change(&client, context.inputs.moves, deposed, &found.value)
    };
    context.draft.add(orphan.block, change);
    Ok(())
}

/// The `destroy = false` that keeps the object from being deleted, if one does.
fn why_kept(context: &PlanContext, orphan: &Orphan, was_off: bool) -> Result<Option<Why>> {
    let (names, address) = (&context.walk.names, &orphan.address);
    let resource = context.walk.run.config().resource(context.block(orphan.block));
    if resource.is_some_and(|resource| resource.skip_destroy) {
        return Ok(Some(Why::DestroyIsOff));
    }
    // A block that no longer says it speaks for the instances that it still has, which only a destroy brings here.
    if was_off
        && orphan.deposed.is_none()
        && let Some(resource) = resource
        && let Some(module) = names.module_instance(&address.resource.module)?
        && names.expansion(&module, resource)?.contains(&address.key)
    {
        return Ok(None);
    }
    Ok(was_off.then_some(Why::DestroyWasOff))
}

/// The provider that made the object, unless only the one that its block now names can deal with it.
fn provider_of(context: &PlanContext, orphan: &Orphan, maker: &ProviderInstanceAddr) -> ProviderInstanceAddr {
    let run = context.walk.run;
    let binding = run.config().resource(context.block(orphan.block)).map(|resource| &resource.provider);
    let Some(binding) = binding.filter(|binding| binding.key.is_none()) else { return maker.clone() };
    let origin = context.inputs.moves.origins.get(&orphan.address);
    let has_changed_type = origin.is_some_and(|origin| origin.type_name() != orphan.address.type_name());
    let maker_is_gone = provider_block(run.config(), &maker.config).is_none();
    if has_changed_type || (maker_is_gone && orphan.why.is_none()) {
        run.prepared.spelt(ProviderInstanceAddr { config: binding.config.clone(), key: InstanceKey::None })
    } else {
        maker.clone()
    }
}

fn check_prevent_destroy(context: &PlanContext, orphan: &Orphan) -> Result<()> {
    let names = &context.walk.names;
    let resource = context.walk.run.config().resource(context.block(orphan.block));
    let Some(resource) = resource.filter(|resource| resource.prevent_destroy.is_some()) else { return Ok(()) };
    let scope = match names.module_instance(&orphan.address.resource.module)? {
        Some(module) => names.scope(&module),
        None => names.scope_after_removal(&orphan.address),
    };
    allow_destroy(&scope, resource, &orphan.address)
}
