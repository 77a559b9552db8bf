//! Plans one instance of a managed resource that the configuration asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::PlanContext;
use super::draft::no_change;
use super::jobs::Desired;
use super::refresher::StoredObject;
use super::triggers::is_triggered;
use crate::Str;
use crate::diagnostic::Diagnostic;
use crate::engine::checks::Conditions;
use crate::engine::destroy::{allow_destroy, stores_skip_destroy};
use crate::engine::error::{Error, Result};
use crate::engine::providers::{ResourceClient, Timing};
use crate::engine::scope::EvalScope;
use crate::engine::waits;
use crate::lifecycle::{Diff, Placement, Wanted};
use crate::plan::{Action, Change, PlanMode, Why};
use crate::provider::{ImportKey, Remote};
use crate::rules::Activity;
use crate::scheduler::Strategy;

pub async fn plan<'e>(context: &PlanContext<'_, 'e>, desired: &Desired<'e>, attempt: u32) -> Result<()> {
    let (walk, Desired { resource, address, .. }) = (context.walk, desired);
    let scope = desired.scope(&walk.names);
    let Some(provider) = context.deferrals.provider_of(&context.draft, desired, &scope)? else { return Ok(()) };
    walk.checks.require(&scope, Conditions::before(resource), address, context.severity())?;
    let client = walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;

    let has_wait = walk.run.rules().wait_for(client.source(), address).is_some() && context.mode() == PlanMode::Normal;
    let may_wait = has_wait && !context.inputs.request.skip_refresh;
    if may_wait && attempt > 1 {
        let read = Box::pin(context.refresher.refresh_again(&client, attempt)).await;
        waits::with_its_patience(walk.run, client.source(), address, read)?;
    }
    let change = match plan_change(context, desired, &scope, &client, attempt).await {
        Ok(change) => change,
        Err(error) => return Err(Box::pin(client.explain_deferral(error)).await),
    };
    let after = change.after.clone();
    walk.names.objects.set(address, after.clone());
    let mut checked =
        walk.checks.require(&scope.with_self(after), Conditions::after(resource), address, context.severity());
    // Reading again can help only an object that the state has, and that stays.
    if may_wait && matches!(change.action, Action::NoOp | Action::Update) && change.importing.is_none() {
        checked = waits::for_conditions(walk.run, client.source(), address, checked);
    }
    // Of an object that is yet to be made, the condition may come to hold afterwards.
    let retries = walk.run.setup.policy.strategy != Strategy::Strict;
    if has_wait && retries && change.action.creates() && matches!(checked, Err(Error::Failed(_))) {
        walk.checks.leave_to_the_apply(Conditions::after(resource), address);
        checked = Ok(());
    }
    if !waits::is_unmet(&checked) {
        context.refresher.announce_end_of_wait(address);
        context.draft.add(desired.block, change);
    }
    checked
}

async fn plan_change<'e>(
    context: &PlanContext<'_, 'e>,
    desired: &Desired<'e>,
    scope: &EvalScope<'_, 'e>,
    client: &ResourceClient<'_>,
    attempt: u32,
) -> Result<Change> {
    let (walk, refresher, Desired { block, address, .. }) = (context.walk, &context.refresher, desired);
    // Only the walk that generates its block gets here with one that has none. It takes the object as it is.
    if let Some(key) = desired.import_id.as_ref().filter(|_| walk.run.config().is_unwritten(context.block(*block))) {
        let found = refresher.import(client, key, attempt).await?;
        return Ok(Change {
            importing: Some(key.clone()),
            ..no_change(client, context.inputs.moves, None, &found.value)
        });
    }
    let prepared = &walk.run.prepared.resources[context.block(*block)];
    let config = scope.evaluate_body(&prepared.body)?;
    if attempt == 1 {
        walk.names.budget.store(&config, &desired.resource.span)?;
    }
    client.validate(&config).await?;

    let stored = refresher.stored(address, None);
    let is_triggered = is_triggered(context, desired, scope)?;
    let forced = forced_replacement(context, desired, stored.as_ref(), is_triggered);
    let create_before_destroy = walk.references.creates_before_destroy(*block);
    let wanted =
        Wanted { config: &config, ignore: prepared.ignore.as_deref(), force_replace: false, create_before_destroy };
    let mut unread = None;
    if let Some(stored) = stored.as_ref().filter(|_| context.inputs.request.minimal_refresh && forced.is_none()) {
        unread = Box::pin(agrees_as_stored(context, client, stored, &wanted)).await?;
    }

    // Find the object. An `import` block counts only while the state has none.
    let mut importing = desired.import_id.clone().filter(|_| stored.is_none());
    let prior = match (&stored, &importing) {
        _ if let Some((object, _)) = &unread => object.clone(),
        (Some(stored), _) => refresher.refresh(client, stored, attempt).await?,
        (None, Some(id)) => refresher.import(client, id, attempt).await?,
        (None, None) => client.calls.nothing(),
    };
    if importing.is_some() {
        walk.state.borrow_mut().doubts.remove(address);
    }
    // The plan shows the whole identity, with the parts that the provider has filled in.
    if let (Some(ImportKey::Identity(given)), Some(whole)) = (&mut importing, &prior.identity) {
        *given = whole.clone();
    }
    let exists = !prior.value.is_null();

    // Ask the provider what the configuration means for it.
    let forced = forced.filter(|_| exists);
    let wanted = Wanted { force_replace: forced.is_some(), ..wanted };
    let diff = match forced {
        _ if let Some((_, diff)) = unread => diff,
        // A tainted object is no guide to what its successor will be.
        Some(Why::Tainted) => client.diff(&client.calls.nothing(), &wanted).await?,
        _ => client.diff(&prior, &wanted).await?,
    };
    let action = match diff.action {
        Action::Create if exists && create_before_destroy => Action::CreateThenDelete,
        Action::Create if exists => Action::DeleteThenCreate,
        action => action,
    };
    let action = if action.is_replace() && desired.resource.skip_destroy { Action::ForgetThenCreate } else { action };
    if action.deletes() {
        check_prevent_destroy(context, desired, scope, forced.as_ref());
    }

    if let (Action::ForgetThenCreate, Some(Why::ContainerReplaced(other) | Why::AttachmentReplaced(other))) =
        (action, &forced)
    {
        let detail = format!("{address} has destroy = false, but it cannot outlast {other}, which this plan replaces.");
        walk.reporter
            .report(Diagnostic::error("Instance cannot be kept", detail).at(&desired.resource.span).about(address));
    }

    // Until it is written, the object may need its old dependencies as well as its new ones.
    let configured = walk.references.dependencies(*block);
    let dependencies = stored.as_ref().filter(|_| exists).map(|it| it.object.dependencies.clone()).unwrap_or_default();
    if stored.is_some() || exists {
        let kept = if action == Action::NoOp { configured.clone() } else { union(&dependencies, configured) };
        let skip_destroy = stores_skip_destroy(walk.run.config(), context.block(*block));
        let placement = Placement { dependencies: kept, create_before_destroy, skip_destroy };
        refresher.keep(client, &prior, placement, stored.as_ref())?;
    }

    let unchanged = no_change(client, context.inputs.moves, None, &prior.value);
    Ok(Change {
        action,
        why: reason(forced, is_triggered, !diff.replace_paths.is_empty()),
        after: if action == Action::NoOp { prior.value } else { diff.planned.value },
        replace_paths: diff.replace_paths,
        private: prior.private,
        importing,
        dependencies,
        create_before_destroy,
        ..unchanged
    })
}

/// The stored object and its diff, if they call for no change, so that `-minimal-refresh` need not read it.
async fn agrees_as_stored(
    context: &PlanContext<'_, '_>,
    client: &ResourceClient<'_>,
    stored: &StoredObject,
    wanted: &Wanted<'_>,
) -> Result<Option<(Remote, Diff)>> {
    let Some(object) = context.refresher.unread(client, stored).await? else { return Ok(None) };
    // An error may come from what is out of date in the state. If it does not, it comes again after the refresh.
    let diff = client.diff(&object, wanted).await.ok();
    Ok(diff.filter(|diff| diff.action == Action::NoOp).map(|diff| (object, diff)))
}

fn forced_replacement(
    context: &PlanContext,
    desired: &Desired,
    stored: Option<&StoredObject>,
    is_triggered: bool,
) -> Option<Why> {
    if stored.is_some_and(|stored| stored.object.tainted) {
        Some(Why::Tainted)
    } else if is_triggered {
        Some(Why::Triggered)
    } else if context.replaced.contains(&desired.address) && !context.inputs.earlier.has_carried_out(&desired.address) {
        Some(Why::Requested)
    } else {
        context.inputs.forced.get(&desired.address).cloned()
    }
}

/// The one reason that the plan shows.
fn reason(forced: Option<Why>, is_triggered: bool, cannot_update: bool) -> Option<Why> {
    match forced {
        // OpenTofu gives this reason before any other, and also for a create.
        _ if is_triggered => Some(Why::Triggered),
        // A relation is the reason only where the object's own arguments give none.
        None | Some(Why::ContainerReplaced(_) | Why::AttachmentReplaced(_)) if cannot_update => Some(Why::CannotUpdate),
        forced => forced,
    }
}

/// The plan fails, but keeps the change, whose diff shows what asks for the replacement.
fn check_prevent_destroy(context: &PlanContext, desired: &Desired, scope: &EvalScope, forced: Option<&Why>) {
    let Err(refusal) = allow_destroy(scope, desired.resource, &desired.address) else { return };
    let mut diagnostics = refusal.into_diagnostics();
    if let Some(Why::ContainerReplaced(other) | Why::AttachmentReplaced(other)) = forced {
        for diagnostic in diagnostics.iter_mut() {
            diagnostic.detail += &format!("\n\nIt cannot outlast {other}, which this plan replaces.");
        }
    }
    context.walk.reporter.report(diagnostics);
}

fn union(a: &Arc<[Str]>, b: &Arc<[Str]>) -> Arc<[Str]> {
    if a.is_empty() || a == b {
        return b.clone();
    }
    a.iter().chain(b.iter()).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
