//! Deletes an object. It leaves the state only once the provider, or a read, says that it is gone.

use super::attempt::Attempt;
use super::provision::{ProvisionProgress, provision};
use crate::config::Provisioner;
use crate::engine::destroy::removed_blocks;
use crate::engine::error::{Cause, Result};
use crate::engine::providers::{ResourceClient, Timing};
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::Reason;

/// What the attempts at one delete share.
#[derive(Default)]
pub struct DeleteProgress {
    provisioning: ProvisionProgress,
    /// The object that a delete was sent for, as it was last read. A failed delete may have removed parts of it.
    remains: Option<Remote>,
}

pub async fn delete(attempt: Attempt<'_, '_>, progress: &mut DeleteProgress) -> Result<()> {
    let (walk, change) = (attempt.context.walk, attempt.change);
    let client = client(attempt)?;
    attempt.started(&change.before);
    let provisioners = destroy_provisioners(attempt);
    if !provisioners.is_empty() {
        let scope = walk.names.scope_after_removal(&change.address);
        let scope = scope.with_self(change.before.clone()).with_impure(attempt.impure);
        provision(attempt, &client, &scope, &provisioners, &mut progress.provisioning).await?;
    }

    attempt.context.journal.begin_mutation(change).await?;
    let object = progress.remains.get_or_insert_with(|| attempt.prior(client.schema()));
    match client.delete(object).await {
        // Told to stop while it is being refused, a provider may report success.
        Ok(()) if walk.run.is_interrupted() && !client.traits().stateless => {
            if !client.refresh(object).await.is_ok_and(|found| found.value.is_null()) {
                let detail = "The provider was told to stop, and then reported success. A read does not confirm that, \
                              so the object stays in the state.";
                return Err(client.error("The delete was cut short", detail).into());
            }
        }
        Ok(()) => {}
        // The delete may have worked all the same. But a throttled cloud needs no more calls, and what is in use is there.
        Err(error) => {
            let is_there = matches!(error.ruling.class, Class::Retry(Reason::Throttled | Reason::Blocked));
            if error.cause != Cause::Answer || is_there || !is_gone(&client, object).await {
                return Err(error.into());
            }
        }
    }
    record(attempt);
    Ok(())
}

/// Reads the object of a failed delete once more, since something else may have taken it along. True if it is done.
pub async fn has_come_about(attempt: Attempt<'_, '_>, progress: &mut DeleteProgress) -> bool {
    let (Some(object), Ok(client)) = (&mut progress.remains, client(attempt)) else { return false };
    let is_gone = is_gone(&client, object).await;
    if is_gone {
        record(attempt);
    }
    is_gone
}

fn client<'a>(attempt: Attempt<'a, '_>) -> Result<ResourceClient<'a>> {
    let (providers, change) = (&attempt.context.walk.providers, attempt.change);
    let client = providers.client(&change.address, &change.provider, Timing::AsPlanned, Activity::Delete)?;
    client.is_about(&change.before);
    Ok(client)
}

/// If it is still there, `object` becomes what is left of it.
async fn is_gone(client: &ResourceClient<'_>, object: &mut Remote) -> bool {
    let read =
        if client.is_fresh(&object.value) { client.refresh_fresh(object).await } else { client.refresh(object).await };
    let Ok(found) = read else { return false };
    if found.value.is_null() {
        return true;
    }
    object.value = found.value;
    false
}

fn record(attempt: Attempt) {
    let (journal, change) = (&attempt.context.journal, attempt.change);
    journal.remove(&change.address, journal.key_of_doomed(change));
    attempt.done(&change.before);
}

fn destroy_provisioners<'e>(attempt: Attempt<'_, 'e>) -> Vec<&'e Provisioner> {
    let (context, address) = (attempt.context, &attempt.change.address);
    // A deposed object has none, as in OpenTofu. Nor has a tainted one: what they would undo may never have been done.
    let current = context.plan.prior_state.instance(address).and_then(|instance| instance.current.as_ref());
    if context.journal.key_of_doomed(attempt.change).is_some() || current.is_some_and(|object| object.tainted) {
        return Vec::new();
    }
    let config = context.walk.run.config();
    let all = match config.resource(&address.resource.block()) {
        Some(resource) => Some(&resource.provisioners),
        None => removed_blocks(config, address).into_iter().map(|it| &it.provisioners).find(|all| !all.is_empty()),
    };
    all.into_iter().flatten().filter(|provisioner| provisioner.on_destroy).collect()
}
