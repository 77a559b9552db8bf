//! Postponed reads, and the steps that every write begins and ends with.

use super::{Applier, Attempt};
use crate::config::Resource;
use crate::diagnostic::{Result, Severity};
use crate::engine::conditions::Stage;
use crate::engine::drive::Setback;
use crate::engine::visit::Visit;
use crate::engine::world::Site;
use crate::lifecycle;
use crate::provider::Remote;
use crate::rules::{Activity, RetryMarks};
use crate::value::Value;

/// A write whose inputs are known and whose provider is up.
pub struct Ready<'a, 'e> {
    pub resource: &'e Resource,
    pub site: Site<'a, 'e>,
    pub visit: Visit<'a, 'e>,
    pub config: Value,
}

impl Ready<'_, '_> {
    pub fn marks(&self) -> RetryMarks {
        let (rules, visit) = (&self.site.world.engine.setup.rules, &self.visit);
        rules.retry_marks(&visit.provider_address.config.source, visit.address.type_name(), &self.config)
    }
}

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn prepare(&self, attempt: Attempt<'a>, activity: Activity) -> Result<Ready<'a, 'e>, Setback> {
        let (world, address) = (self.world, &attempt.change.address);
        let (resource, site) = self.site(attempt.op, address)?;
        site.require(Stage::Precondition, &resource.preconditions, address, Severity::Error)?;
        let config = site.fill(&world.engine.prepared.resources[&address.resource.block()].form)?;
        self.remember(attempt.op, |memory| memory.sent = Some(config.clone()));
        let visit = world.visit(address, &attempt.change.provider, self.timing(&attempt.change.provider)).await?;
        if !config.is_wholly_known() {
            let detail = "It refers to something that this run leaves out, and that has never been applied.";
            return Err(visit.error("Configuration is still unknown", detail).into());
        }
        visit.refuse_ephemeral(&config)?;
        visit.validate_once(&config).await.map_err(|trouble| self.setback(attempt, visit.judge(activity, trouble)))?;
        Ok(Ready { resource, site, visit, config })
    }

    pub(super) fn check_result(
        &self,
        attempt: Attempt,
        ready: Ready,
        object: &Value,
        severity: Severity,
    ) -> Result<(), Setback> {
        let site = ready.site.with_self(object.clone());
        Ok(site.require(Stage::Postcondition, &ready.resource.postconditions, &attempt.change.address, severity)?)
    }

    /// The object that the plan started from, with what only the state keeps of it.
    pub(super) fn prior(&self, attempt: Attempt, visit: &Visit) -> Remote {
        let change = attempt.change;
        let instance = self.plan.prior_state.instance(&change.address);
        let object =
            instance.and_then(|it| change.deposed.as_ref().map_or(it.current.as_ref(), |key| it.deposed.get(key)));
        let has_identity = object.filter(|object| object.identity.is_some());
        let identity = has_identity.and_then(|object| lifecycle::decode(&visit.schema, object)?.identity);
        Remote { value: change.before.clone(), private: change.private.clone(), identity }
    }

    pub(super) async fn read(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let in_check =
            self.world.config.resource(&attempt.change.address.resource.block()).is_some_and(|it| it.check.is_some());
        match self.read_data(attempt, if in_check { Severity::Warning } else { Severity::Error }).await {
            // What a check block reads may fail without stopping anything.
            Err(setback) if in_check => {
                self.world.report_as_warnings(setback.diagnostics);
                self.world.set_instance(&attempt.change.address, Value::unknown(attempt.change.after.ty()));
                self.done(attempt, &attempt.change.before);
                Ok(())
            }
            result => result,
        }
    }

    async fn read_data(&self, attempt: Attempt<'a>, severity: Severity) -> Result<(), Setback> {
        let ready = self.prepare(attempt, Activity::Read).await?;
        let visit = &ready.visit;
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Read, trouble));
        self.started(attempt, &attempt.change.before);
        let value = visit.read_data(&ready.config).await.map_err(setback)?;
        self.put(attempt, &visit.schema, &value.clone().into(), false).map_err(setback)?;
        self.done(attempt, &value);
        self.check_result(attempt, ready, &value, severity)
    }
}
