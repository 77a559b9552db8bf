//! Makes a refusal of a failed postcondition, or of a read that finds nothing, where a `wait` block asks for that.

use super::error::{Cause, ClassifiedError, Error, Result};
use super::run::Run;
use crate::address::{InstanceAddr, ProviderSource};
use crate::rules::{Activity, Failure};
use crate::value::Value;

/// `checked` is how the postconditions came out. One that cannot be worked out, as over a list that is still empty, is
/// waited for too.
pub fn for_conditions(run: &Run, provider: &ProviderSource, address: &InstanceAddr, checked: Result<()>) -> Result<()> {
    let Err(Error::Failed(diagnostics)) = checked else { return checked };
    let Some(wait) = run.rules().wait_for(provider, address) else { return Err(diagnostics.into()) };
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let message = errors.map(|error| error.detail.as_str()).collect::<Vec<_>>().join("\n");
    Err(ClassifiedError::new(Cause::Unmet, wait.ruling(), message, diagnostics).into())
}

/// `read` is what a data source gave.
pub fn for_presence(
    run: &Run,
    provider: &ProviderSource,
    address: &InstanceAddr,
    read: Result<Value>,
) -> Result<Value> {
    let Err(Error::Provider(mut error)) = read else { return read };
    let failure = Failure {
        provider,
        type_name: address.type_name(),
        address: Some(address),
        activity: Activity::Read,
        message: &error.message,
        arguments: error.arguments.as_ref(),
    };
    let Some(wait) = run.rules().wait_for(provider, address) else { return Err(error.into()) };
    if error.cause == Cause::Answer && run.rules().is_absence(&failure) {
        error.cause = Cause::Unmet;
        error.ruling = wait.ruling();
        error.rule_to_paste = None;
    }
    with_its_patience(run, provider, address, Err(error.into()))
}

/// A read that is throttled, or a service that is not up yet, must not end a long wait early.
pub fn with_its_patience<T>(
    run: &Run,
    provider: &ProviderSource,
    address: &InstanceAddr,
    read: Result<T>,
) -> Result<T> {
    let Err(Error::Provider(mut error)) = read else { return read };
    let patience = run.rules().wait_for(provider, address).and_then(|wait| wait.ruling().pacing.patience);
    error.ruling.pacing.patience = error.ruling.pacing.patience.or(patience);
    Err(error.into())
}

pub fn is_unmet<T>(result: &Result<T>) -> bool {
    matches!(result, Err(Error::Provider(error)) if error.cause == Cause::Unmet)
}
