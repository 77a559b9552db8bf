//! One attempt at starting and configuring a provider. The scheduler decides whether there is another.

use std::time::Duration;

use super::configs::provider_block;
use super::problems::{describe_all, message_of};
use crate::engine::error::{Cause, ClassifiedError, Result};
use crate::engine::pool::Connection;
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::rules::{Activity, Class, Failure};
use crate::scheduler::Reason;

/// Each attempt starts a process, so they come no closer together than this unless a rule says.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

pub async fn configure(run: &Run, reporter: &Reporter, connection: &Connection) -> Result<()> {
    // It may have come up while the operation that asked for it was on its way back.
    if connection.provider().is_ok() {
        return Ok(());
    }
    let address = &connection.address;
    let provider = run.setup.providers.start_for(&address.config).await?;
    let validated = provider.validate_config(&connection.config).await;
    let is_valid = !validated.has_errors();
    let mut problems = validated.problems;
    let mut crashed = validated.crashed;
    if is_valid {
        let configured = provider.configure(&connection.config).await;
        problems.extend(configured.problems);
        crashed = configured.crashed;
    }

    let is_written = provider_block(run.config(), &address.config).is_some_and(|block| !block.implied);
    let body = run.prepared.providers.get(&address.config).filter(|_| is_written);
    let diagnostics = describe_all(&problems, body, address);
    if !diagnostics.has_errors() {
        reporter.report(diagnostics);
        connection.set_up(provider);
        return Ok(());
    }

    // A provider that has failed to configure itself is not fit for a second try.
    provider.close().await;
    let message = message_of(&problems);
    let mut ruling = run.rules().classify(&Failure {
        provider: &address.config.source,
        type_name: "",
        address: None,
        activity: Activity::Read,
        message: &message,
        arguments: None,
    });
    if crashed {
        ruling.class = Class::Retry(Reason::Transient);
    }
    // A wrong address looks just like a server that is not up yet, so only a write by this run earns the full patience.
    ruling.needs_suspect = true;
    if ruling.pacing.interval.is_none() && ruling.pacing.max_interval.is_none() {
        ruling.pacing.interval = Some(SHORTEST_WAIT);
    }
    let cause = if crashed { Cause::Crash } else { Cause::Answer };
    Err(ClassifiedError::new(cause, ruling, message, diagnostics).into())
}
