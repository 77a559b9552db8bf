//! Reads a data source while planning, or postpones the read to the apply.

use std::collections::BTreeSet;

use super::context::PlanContext;
use super::draft::no_change;
use super::jobs::Desired;
use crate::address::{Mode, ProviderInstanceAddr};
use crate::config::{Module, Reference};
use crate::diagnostic::Severity;
use crate::engine::checks::Conditions;
use crate::engine::error::{Cause, Error, Result};
use crate::engine::providers::{ResourceClient, Timing};
use crate::engine::scope::EvalScope;
use crate::engine::waits;
use crate::lifecycle::Placement;
use crate::order::{Node, NodeId};
use crate::plan::{Action, Change, PlanMode, Why};
use crate::rules::Activity;
use crate::value::Value;

pub async fn plan<'e>(context: &PlanContext<'_, 'e>, desired: &Desired<'e>, attempt: u32) -> Result<()> {
    let (walk, Desired { resource, address, block, .. }) = (context.walk, desired);
    let scope = desired.scope(&walk.names);
    let Some(provider) = context.deferrals.provider_of(&context.draft, desired, &scope)? else { return Ok(()) };
    walk.checks.require(&scope, Conditions::before(resource), address, context.severity())?;
    let config = scope.evaluate_body(&walk.run.prepared.resources[context.block(*block)].body)?;
    if context.mode() != PlanMode::Normal && !can_read_now(context, desired, &config, &provider)? {
        return Ok(());
    }
    let client = walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;

    match read_or_postpone(context, desired, scope, &client, &config, attempt).await {
        Err(Error::Provider(error)) if matches!(error.cause, Cause::Deferral(_)) => {
            Err(Box::pin(client.explain_deferral(error.into())).await)
        }
        // What a check block reads may fail without stopping anything.
        Err(error) if resource.check.is_some() => {
            walk.reporter.report_as_warnings(error);
            Ok(())
        }
        result => result,
    }
}

/// Outside a normal plan nothing can be postponed, so a read that is not ready keeps its stored value.
fn can_read_now(
    context: &PlanContext,
    desired: &Desired,
    config: &Value,
    provider: &ProviderInstanceAddr,
) -> Result<bool> {
    let walk = context.walk;
    let is_needless = context.inputs.request.skip_refresh || desired.resource.check.is_some();
    if context.mode() == PlanMode::Destroy && is_needless {
        return Ok(false);
    }
    // It has never been read, and what it would look for has never been made.
    let was_never_made = |id: &NodeId| is_managed(context, *id) && !context.stored.contains_key(id);
    let was_never_read = walk.state.borrow().instance(&desired.address).is_none();
    if was_never_read && watched_blocks(context, desired).iter().any(was_never_made) {
        return Ok(false);
    }
    Ok(config.is_wholly_known() && walk.providers.is_known(provider)?)
}

async fn read_or_postpone<'e>(
    context: &PlanContext<'_, 'e>,
    desired: &Desired<'e>,
    scope: EvalScope<'_, 'e>,
    client: &ResourceClient<'_>,
    config: &Value,
    attempt: u32,
) -> Result<()> {
    let (walk, Desired { resource, address, .. }) = (context.walk, desired);
    if attempt == 1 {
        walk.names.budget.store(config, &resource.span)?;
    }
    client.validate(config).await?;
    let awaited = awaited_blocks(context, desired);
    let why_later = if !config.is_wholly_known() {
        Some(Why::ConfigUnknown)
    } else if !awaited.is_empty() {
        Some(Why::DependencyPending)
    } else if resource.check.is_some() && context.mode() == PlanMode::Normal {
        Some(Why::InCheckBlock)
    } else {
        None
    };

    // A check block reads now, and again after the apply.
    let may_wait = why_later.is_none() && context.mode() == PlanMode::Normal;
    let mut found = None;
    if matches!(why_later, None | Some(Why::InCheckBlock)) {
        match context.refresher.read_data(client, config, attempt).await {
            // What it looks for may be there once the plan has been applied.
            Err(Error::Provider(error)) if error.cause == Cause::Answer && why_later.is_some() => {
                walk.reporter.report_as_warnings(error.into());
            }
            read if may_wait => found = Some(waits::for_presence(walk.run, client.source(), address, read)?),
            read => found = Some(read?),
        }
    }
    let value = if let Some(value) = found {
        context.refresher.keep(client, &value.clone().into(), Placement::default(), None)?;
        value
    } else {
        walk.state.borrow_mut().take(address);
        client.calls.marked_like(&client.schema().block.propose_read(&config.unmarked_deep()), config)
    };
    walk.names.objects.set(address, value.clone());
    let severity = if resource.check.is_some() { Severity::Warning } else { context.severity() };
    let checked = walk.checks.require(&scope.with_self(value.clone()), Conditions::after(resource), address, severity);
    if may_wait && checked.is_err() {
        context.refresher.forget_read(address);
        return waits::for_conditions(walk.run, client.source(), address, checked);
    }
    context.refresher.announce_end_of_wait(address);
    checked?;

    if why_later.is_some() {
        let read = Change {
            action: Action::Read,
            why: why_later,
            after: value,
            dependencies: awaited.iter().map(|&id| context.block(id).to_string().into()).collect(),
            ..no_change(client, context.inputs.moves, None, &client.calls.nothing().value)
        };
        context.draft.add(desired.block, read);
    }
    Ok(())
}

/// The watched blocks that have changes pending.
pub fn awaited_blocks(context: &PlanContext, desired: &Desired) -> Vec<NodeId> {
    if context.mode() != PlanMode::Normal || !context.draft.has_pending() {
        return Vec::new();
    }
    let is_pending = |&id: &NodeId| context.is_pending_for(id, &desired.module.address);
    watched_blocks(context, desired).into_iter().filter(is_pending).collect()
}

/// The blocks whose changes postpone a read.
fn watched_blocks(context: &PlanContext, desired: &Desired) -> BTreeSet<NodeId> {
    let (references, resource) = (&context.walk.references, desired.resource);
    // Those that it names itself.
    let mut watched: BTreeSet<NodeId> =
        references.inputs(desired.block).iter().copied().filter(|&id| is_managed(context, id)).collect();
    // With conditions, all that it reaches, since they must not be checked against a world that is about to change.
    if !(resource.preconditions.is_empty() && resource.postconditions.is_empty()) {
        watched.extend(references.reached(desired.block).filter(|&id| is_managed(context, id)));
    }
    // All that is behind its own `depends_on`, or that of any module call over it.
    add_depends_on(context, desired.module.module, &resource.depends_on, &mut watched);
    for called in desired.module.ancestry() {
        if let (Some(caller), Some((call, _))) = (&called.parent, called.address.0.last()) {
            add_depends_on(context, caller.module, &caller.module.calls[call].depends_on, &mut watched);
        }
    }
    watched
}

fn add_depends_on(context: &PlanContext, module: &Module, depends_on: &[Reference], watched: &mut BTreeSet<NodeId>) {
    let references = &context.walk.references;
    for reference in depends_on {
        let Some(id) = references.referent(context.walk.run.config(), module, &reference.subject) else { continue };
        let node = references.node(id);
        if let Node::Resource(_) = node {
            watched.insert(id);
            continue;
        }
        watched.extend(references.reached(id).filter(|&id| is_managed(context, id)));
        if let Node::Module(path) = node {
            watched.extend(references.within(path).filter(|&id| is_managed(context, id)));
        }
    }
}

fn is_managed(context: &PlanContext, id: NodeId) -> bool {
    context.walk.references.mode(id) == Some(Mode::Managed)
}
