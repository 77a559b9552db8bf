//! Reads a data source that the plan had to postpone.

use super::attempt::Attempt;
use super::journal::Status;
use super::write::Write;
use crate::diagnostic::Severity;
use crate::engine::error::{Error, Result};
use crate::engine::waits;
use crate::provider::Remote;
use crate::rules::Activity;
use crate::value::Value;

pub async fn read(attempt: Attempt<'_, '_>) -> Result<()> {
    let (walk, change) = (attempt.context.walk, attempt.change);
    let resource = walk.run.config().resource(&change.address.resource.block());
    if resource.is_none_or(|resource| resource.check.is_none()) {
        return read_and_store(attempt, Severity::Error).await;
    }
    // What a check block reads may fail without stopping anything.
    match read_and_store(attempt, Severity::Warning).await {
        result @ (Ok(()) | Err(Error::ProviderDown(_))) => result,
        Err(error) => {
            walk.reporter.report_as_warnings(error);
            walk.names.objects.set(&change.address, Value::unknown(change.after.ty()));
            attempt.done(&change.before);
            Ok(())
        }
    }
}

async fn read_and_store(attempt: Attempt<'_, '_>, severity: Severity) -> Result<()> {
    let write = Write::prepare(attempt, Activity::Read).await?;
    attempt.started(&attempt.change.before);
    let mut read = write.client.read_data(&write.config).await;
    if write.resource.check.is_none() {
        read = waits::for_presence(write.walk.run, write.client.source(), write.client.address(), read);
    }
    let found = Remote::from(read?);
    write.put(&found, Status::Ready)?;
    write.finish(&found, severity)
}
