//! Plans one instance of a managed resource that the configuration asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Desired, Planner};
use crate::Str;
use crate::address::InstanceAddr;
use crate::config::Resource;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::conditions::Stage;
use crate::engine::connections::Timing;
use crate::engine::drive::Setback;
use crate::engine::visit::Visit;
use crate::engine::world::Site;
use crate::lifecycle::{Placement, Trouble, Wanted};
use crate::order::NodeId;
use crate::plan::{Action, Change, Postponed, Why};
use crate::state::Object;
use crate::value::{Data, Type, Value};

/// What can stop the planning of an instance once its provider is up.
pub enum Stop {
    Provider(Trouble),
    Invalid(crate::diagnostic::Diagnostics),
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        Self::Provider(trouble)
    }
}

impl From<crate::diagnostic::Diagnostics> for Stop {
    fn from(diagnostics: crate::diagnostic::Diagnostics) -> Self {
        Self::Invalid(diagnostics)
    }
}

impl<'e> Planner<'_, 'e> {
    /// Records a change, or turns what stopped it into a deferral or a setback.
    pub(super) fn conclude(
        &self,
        block: NodeId,
        visit: &Visit,
        planned: Result<Option<Change>, Stop>,
    ) -> Result<(), Setback> {
        match planned {
            Ok(change) => change.into_iter().for_each(|change| self.record(block, change)),
            Err(Stop::Provider(Trouble::Deferred(reason))) => self.defer_instance(block, visit.address, reason.into()),
            Err(Stop::Provider(trouble)) => return Err(self.setback(visit, trouble)),
            Err(Stop::Invalid(diagnostics)) => return Err(diagnostics.into()),
        }
        Ok(())
    }

    /// The provider of an instance, unless the instance has had to be deferred for it.
    pub(super) fn provider_for(
        &self,
        desired: &Desired<'e>,
        site: &Site,
    ) -> Result<Option<crate::address::ProviderInstanceAddr>> {
        let Some(provider) = site.provider(&desired.resource.provider)? else {
            self.defer_instance(desired.block, &desired.address, Postponed::ProviderConfigUnknown);
            return Ok(None);
        };
        Ok((!self.defer_for_provider(desired.block, &desired.address, &provider)?).then_some(provider))
    }

    pub(super) async fn plan_managed(&self, desired: &Desired<'e>, attempt: u32) -> Result<(), Setback> {
        let site = self.world.site(&desired.frame).with_each(desired.each.clone());
        let Some(provider) = self.provider_for(desired, &site)? else { return Ok(()) };
        site.require(Stage::Precondition, &desired.resource.preconditions, &desired.address, self.severity())?;
        let visit = self.world.visit(&desired.address, &provider, Timing::AsPlanned).await?;
        let planned = self.diff_managed(desired, &site, &visit, attempt).await;
        let after = planned.as_ref().ok().map(|change| change.after.clone());
        self.conclude(desired.block, &visit, planned.map(Some))?;
        let Some(after) = after else { return Ok(()) };
        self.world.set_instance(&desired.address, after.clone());
        Ok(site.with_self(after).require(
            Stage::Postcondition,
            &desired.resource.postconditions,
            &desired.address,
            self.severity(),
        )?)
    }

    async fn diff_managed(
        &self,
        desired: &Desired<'e>,
        site: &Site<'_, 'e>,
        visit: &Visit<'_, 'e>,
        attempt: u32,
    ) -> Result<Change, Stop> {
        let Desired { block, resource, address, .. } = desired;
        let prepared = &self.world.engine.prepared.resources[self.block(*block)];
        let config = site.fill(&prepared.form)?;
        visit.refuse_ephemeral(&config)?;
        visit.validate_once(&config).await?;

        let stored = self.stored_object(address, None);
        let importing = desired.import_id.clone().filter(|_| stored.is_none());
        let prior = match (&stored, &importing) {
            (Some(stored), _) => self.refresh(visit, None, stored, attempt).await?,
            (None, Some(id)) => self.import(visit, id, attempt).await?,
            (None, None) => visit.nothing(),
        };
        if importing.is_some() {
            self.world.state.borrow_mut().doubts.remove(address);
        }
        let old = stored.as_ref().map(|(object, _)| &**object);
        let exists = !prior.value.is_null();
        let is_triggered = self.is_triggered(desired, site)?;
        let forced = self.forced_replacement(address, old, is_triggered).filter(|_| exists);

        let create_before_destroy = self.world.references.creates_before_destroy(*block);
        let ignore = prepared.ignore.as_deref();
        let wanted = Wanted { config: &config, ignore, force_replace: forced.is_some(), create_before_destroy };
        let diff = match forced {
            // A tainted object is no guide to what its successor will be.
            Some(Why::Tainted) => visit.diff(&visit.nothing(), &wanted).await?,
            _ => visit.diff(&prior, &wanted).await?,
        };
        let action = match diff.action {
            Action::Create if exists && create_before_destroy => Action::CreateThenDelete,
            Action::Create if exists => Action::DeleteThenCreate,
            action => action,
        };
        if action.is_replace()
            && let Err(mut refusal) = allow_destroy(site, resource, address)
        {
            if let Some(Why::ContainerReplaced(other) | Why::AttachmentReplaced(other)) = &forced {
                let cause = format!("\n\nIt cannot outlast {other}, which this plan replaces.");
                refusal.iter_mut().for_each(|diagnostic| diagnostic.detail += &cause);
            }
            // The plan fails, but keeps the change, whose diff shows what asks for the replacement.
            self.world.report(refusal);
        }

        let configured = self.world.references.dependencies(*block);
        let dependencies = old.filter(|_| exists).map(|old| old.dependencies.clone()).unwrap_or_default();
        if stored.is_some() || exists {
            let kept = if action == Action::NoOp { configured.clone() } else { union(&dependencies, configured) };
            self.keep(visit, None, &prior, Placement { dependencies: kept, create_before_destroy }, old)?;
        }
        let cannot_update = (!diff.replace_paths.is_empty()).then_some(Why::CannotUpdate);
        let why = match forced {
            // OpenTofu gives this reason before any other, and also for a create.
            _ if is_triggered => Some(Why::Triggered),
            Some(Why::ContainerReplaced(_) | Why::AttachmentReplaced(_)) if cannot_update.is_some() => cannot_update,
            forced => forced.or(cannot_update),
        };
        let after = if action == Action::NoOp { prior.value.clone() } else { diff.planned.value };
        let base = self.no_change(visit, None, &prior.value);
        let replace_paths = diff.replace_paths;
        Ok(Change {
            action,
            why,
            after,
            replace_paths,
            private: prior.private,
            importing,
            dependencies,
            create_before_destroy,
            ..base
        })
    }

    fn forced_replacement(&self, address: &InstanceAddr, old: Option<&Object>, is_triggered: bool) -> Option<Why> {
        if old.is_some_and(|old| old.tainted) {
            Some(Why::Tainted)
        } else if is_triggered {
            Some(Why::Triggered)
        } else if self.brief.request.replace.contains(address) {
            Some(Why::Requested)
        } else {
            self.brief.forced.get(address).cloned()
        }
    }
}

fn union(a: &Arc<[Str]>, b: &Arc<[Str]>) -> Arc<[Str]> {
    if a.is_empty() || a == b {
        return b.clone();
    }
    a.iter().chain(b.iter()).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn allow_destroy(site: &Site, resource: &Resource, address: &InstanceAddr) -> Result<()> {
    let Some(expr) = &resource.prevent_destroy else { return Ok(()) };
    let value: Option<Value> = site.evaluate(expr)?.convert(&Type::Bool).ok();
    let refusal = match value.as_ref().map(Value::data) {
        Some(Data::Bool(false)) => return Ok(()),
        Some(Data::Bool(true)) => {
            let detail = format!(
                "{address} has lifecycle.prevent_destroy set, but the plan calls for it to be destroyed. \
                 Either turn that off, or leave it out of the plan with -target or -exclude."
            );
            Diagnostic::error("Instance cannot be destroyed", detail)
        }
        _ => Diagnostic::error(
            "Invalid value for prevent_destroy",
            "It must be true or false, and known while planning.",
        ),
    };
    Err(refusal.at(&expr.span).about(address).into())
}
