//! Checks the postconditions of an object, and reads it again while a `wait` block says to.
//!
//! Invariant: once an operation waits, its attempts only read.

use super::attempt::Attempt;
use crate::address::Mode;
use crate::config::Resource;
use crate::diagnostic::Severity;
use crate::engine::checks::Conditions;
use crate::engine::error::{Error, Result};
use crate::engine::event::{Event, Verb};
use crate::engine::scope::EvalScope;
use crate::engine::waits;
use crate::provider::Remote;
use crate::rules::Activity;

pub fn check(
    attempt: Attempt,
    resource: &Resource,
    scope: EvalScope,
    object: &Remote,
    severity: Severity,
) -> Result<()> {
    let Attempt { context, change, op, .. } = attempt;
    let (walk, address) = (context.walk, &change.address);
    let scope = scope.with_self(object.value.clone());
    let checked = walk.checks.require(&scope, Conditions::after(resource), address, severity);
    if resource.check.is_some() {
        return checked;
    }
    let mut checked = waits::for_conditions(walk.run, &change.provider.config.source, address, checked);
    // A data source simply has its whole attempt made again.
    if let Err(Error::Provider(error)) = &mut checked
        && address.mode() == Mode::Managed
    {
        error.got_further = context.waiting.borrow_mut().insert(op, object.clone()).is_none();
    }
    checked
}

/// `known` is the object as the last attempt left it.
pub async fn read_again(attempt: Attempt<'_, '_>, known: Remote) -> Result<()> {
    let Attempt { context, change, op, .. } = attempt;
    let (walk, address) = (context.walk, &change.address);
    let (resource, scope) = attempt.scope()?;
    let client = walk.providers.client(address, &change.provider, context.timing(&change.provider), Activity::Read)?;
    client.is_about(&known.value);
    attempt.started(&known.value);
    let found = match client.refresh(&known).await {
        Ok(found) if found.value.is_null() => {
            Err(client.not_visible("the object whose postcondition is waited for cannot be read"))
        }
        read => read,
    };
    let found = waits::with_its_patience(walk.run, client.source(), address, found)?;
    context.journal.updated(change, &client, Some(&found))?;
    walk.names.objects.set(address, found.value.clone());
    let checked = check(attempt, resource, scope, &found, Severity::Error);
    if matches!(checked, Err(Error::Failed(_))) {
        context.waiting.borrow_mut().remove(&op);
    }
    checked?;

    let task = attempt.task();
    if task.verb == Verb::Refresh {
        walk.run.emit(Event::Done { task, label: walk.run.label(&found.value), took: attempt.began.elapsed() });
    } else {
        attempt.done(&found.value);
    }
    context.waiting.borrow_mut().remove(&op);
    Ok(())
}
