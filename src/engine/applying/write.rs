//! The steps that every create, update and postponed read begins and ends with.

use super::attempt::Attempt;
use super::journal::{Journal, Status};
use super::waiting;
use crate::address::Mode;
use crate::config::Resource;
use crate::diagnostic::Severity;
use crate::engine::checks::Conditions;
use crate::engine::error::Result;
use crate::engine::providers::ResourceClient;
use crate::engine::scope::EvalScope;
use crate::engine::waits;
use crate::engine::walk::Walk;
use crate::plan::Change;
use crate::provider::Remote;
use crate::rules::{Activity, RetryMarks};
use crate::value::Value;

/// An attempt whose inputs are known and valid, and whose provider is up.
pub struct Write<'a, 'e> {
    pub attempt: Attempt<'a, 'e>,
    pub walk: &'a Walk<'e>,
    pub journal: &'a Journal<'a>,
    pub change: &'a Change,
    pub resource: &'e Resource,
    pub scope: EvalScope<'a, 'e>,
    pub client: ResourceClient<'a>,
    pub config: Value,
}

impl<'a, 'e> Write<'a, 'e> {
    pub async fn prepare(attempt: Attempt<'a, 'e>, activity: Activity) -> Result<Self> {
        let Attempt { context, change, .. } = attempt;
        let (walk, address) = (context.walk, &change.address);
        let (resource, scope) = attempt.scope()?;
        walk.checks.require(&scope, Conditions::before(resource), address, Severity::Error)?;
        let config = scope.evaluate_body(&walk.run.prepared.resources[&address.resource.block()].body)?;
        let client = walk.providers.client(address, &change.provider, context.timing(&change.provider), activity)?;
        if !config.is_wholly_known() {
            let detail = "It refers to something that this run leaves out, and that has never been applied.";
            return Err(client.error("Configuration is still unknown", detail).into());
        }
        client.validate(&config).await?;
        Ok(Self { attempt, walk, journal: &context.journal, change, resource, scope, client, config })
    }

    /// What the packs and `settle.hcl` say is safe for this type with these arguments.
    pub fn marks(&self) -> RetryMarks {
        self.walk.run.rules().retry_marks(self.client.source(), self.change.address.type_name(), &self.config)
    }

    /// Records a new object, and lets expressions see it.
    pub fn put(&self, object: &Remote, status: Status) -> Result<()> {
        self.journal.put(self.change, &self.client, object, status)?;
        self.walk.names.objects.set(&self.change.address, object.value.clone());
        Ok(())
    }

    /// The write has been made, whatever its postconditions then say.
    pub fn finish(self, object: &Remote, severity: Severity) -> Result<()> {
        let checked = waiting::check(self.attempt, self.resource, self.scope, object, severity);
        if !waits::is_unmet(&checked) {
            self.attempt.done(&object.value);
        } else if self.change.address.mode() == Mode::Managed {
            self.attempt.written(&object.value);
        }
        checked
    }
}
