//! Opens an ephemeral resource, for a plan or for an apply. Its value is never stored.

use tokio::time::Instant;

use super::checks::Conditions;
use super::error::Result;
use super::event::{Event, Task, Verb};
use super::providers::Timing;
use super::scope::EvalScope;
use super::walk::Walk;
use crate::address::InstanceAddr;
use crate::config::Resource;
use crate::diagnostic::Severity;
use crate::rules::Activity;

/// Leaves the instance unknown if its configuration is.
pub async fn open<'e>(
    walk: &Walk<'e>,
    scope: EvalScope<'_, 'e>,
    resource: &Resource,
    address: &InstanceAddr,
    timing: Timing,
) -> Result<()> {
    // An apply opens all instances of a block in one operation, so its retry meets those that are open already.
    if walk.leases.holds(address) {
        return Ok(());
    }
    walk.checks.require(&scope, Conditions::before(resource), address, Severity::Error)?;
    let config = scope.evaluate_body(&walk.run.prepared.resources[&address.resource.block()].body)?;
    let provider = walk.providers.instance_for(&scope, &resource.provider)?;
    let Some(provider) = provider.filter(|_| config.is_wholly_known()) else { return Ok(()) };
    let client = walk.providers.client(address, &provider, timing, Activity::Read)?;

    let task = Task::new(address, Verb::Open);
    let began = Instant::now();
    walk.run.emit(Event::Started { task: task.clone(), attempt: 1, label: None });
    client.validate(&config).await?;
    // Its result is secret as a whole, and repeats its inputs.
    walk.run.secrets.learn_plain(client.schema().block.mark_sensitive(&config));
    let (value, lease) = client.classify(Activity::Read, client.calls.open(&config).await)?;
    walk.leases.hold(address, client.calls.provider.clone(), lease);
    walk.names.objects.set(address, value.clone());
    walk.run.emit(Event::Done { task, label: None, took: began.elapsed() });
    walk.checks.require(&scope.with_self(value), Conditions::after(resource), address, Severity::Error)
}
