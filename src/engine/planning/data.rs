//! Reads a data source while planning, or postpones the read to the apply.

use std::collections::BTreeSet;

use super::managed::Stop;
use super::{Desired, Planner};
use crate::address::{Mode, ProviderInstanceAddr};
use crate::config::Reference;
use crate::diagnostic::{Result, Severity};
use crate::engine::conditions::Stage;
use crate::engine::connections::Timing;
use crate::engine::drive::Setback;
use crate::engine::event::{Event, Task, Verb};
use crate::engine::visit::Visit;
use crate::engine::world::Site;
use crate::lifecycle::{Placement, Trouble};
use crate::order::{Node, NodeId};
use crate::plan::{Action, Change, PlanMode, Why};
use crate::value::Value;

impl<'e> Planner<'_, 'e> {
    pub(super) async fn plan_data(&self, desired: &Desired<'e>, attempt: u32) -> Result<(), Setback> {
        let Desired { resource, address, block, .. } = desired;
        let site = self.world.site(&desired.frame).with_each(desired.each.clone());
        let Some(provider) = self.provider_for(desired, &site)? else { return Ok(()) };
        site.require(Stage::Precondition, &resource.preconditions, address, self.severity())?;
        let config = site.fill(&self.world.engine.prepared.resources[self.block(*block)].form)?;
        if self.mode() != PlanMode::Normal && !self.can_observe(desired, &config, &provider)? {
            return Ok(());
        }
        let visit = self.world.visit(address, &provider, Timing::AsPlanned).await?;
        let planned = self.read_or_postpone(desired, site, &visit, &config, attempt).await;
        match self.conclude(*block, &visit, planned) {
            // What a check block reads may fail without stopping anything.
            Err(setback) if resource.check.is_some() => {
                self.world.report_as_warnings(setback.diagnostics);
                Ok(())
            }
            concluded => concluded,
        }
    }

    /// Outside a normal plan nothing can be postponed, so a read that is not ready keeps its stored value.
    fn can_observe(&self, desired: &Desired<'e>, config: &Value, provider: &ProviderInstanceAddr) -> Result<bool> {
        let destroying = self.mode() == PlanMode::Destroy;
        if destroying && (self.brief.request.skip_refresh || desired.resource.check.is_some()) {
            return Ok(false);
        }
        let never_made =
            |&id: &NodeId| self.world.references.mode(id) == Some(Mode::Managed) && !self.stored.contains_key(&id);
        let was_never_read = self.world.state.borrow().instance(&desired.address).is_none();
        let premature = was_never_read && self.watched(desired).iter().any(never_made);
        Ok(config.is_wholly_known() && !premature && self.world.is_provider_known(provider)?)
    }

    async fn read_or_postpone(
        &self,
        desired: &Desired<'e>,
        site: Site<'_, 'e>,
        visit: &Visit<'_, 'e>,
        config: &Value,
        attempt: u32,
    ) -> Result<Option<Change>, Stop> {
        let Desired { resource, address, .. } = desired;
        visit.refuse_ephemeral(config)?;
        visit.validate_once(config).await?;
        let awaited = self.awaited(desired);
        let reads_again = resource.check.is_some() && self.mode() == PlanMode::Normal;
        let (why, found) = match () {
            () if !config.is_wholly_known() => (Some(Why::ConfigUnknown), None),
            () if !awaited.is_empty() => (Some(Why::DependencyPending), None),
            () => match self.read(visit, config, attempt).await {
                // What a check block looks for may be there once the plan has been applied.
                Err(Stop::Provider(trouble @ Trouble::Refused(_))) if reads_again => {
                    self.world.report_as_warnings(self.setback(visit, trouble).diagnostics);
                    (Some(Why::InCheckBlock), None)
                }
                read => (reads_again.then_some(Why::InCheckBlock), Some(read?)),
            },
        };
        let value = if let Some(value) = found {
            self.keep(visit, None, &value.clone().into(), Placement::default(), None)?;
            value
        } else {
            self.world.state.borrow_mut().take(address);
            visit.marked_like(&visit.schema.block.propose_read(&config.unmarked_deep()), config)
        };
        self.world.set_instance(address, value.clone());
        let severity = if resource.check.is_some() { Severity::Warning } else { self.severity() };
        site.with_self(value.clone()).require(Stage::Postcondition, &resource.postconditions, address, severity)?;
        Ok(why.map(|why| {
            let dependencies = awaited.iter().map(|&id| self.block(id).to_string().into()).collect();
            Change {
                action: Action::Read,
                why: Some(why),
                after: value,
                dependencies,
                ..self.no_change(visit, None, &visit.nothing().value)
            }
        }))
    }

    async fn read(&self, visit: &Visit<'_, 'e>, config: &Value, attempt: u32) -> Result<Value, Stop> {
        let observed = &self.brief.observed.data;
        if let Some((_, value)) = observed.borrow().get(visit.address).filter(|(asked, _)| asked == config) {
            return Ok(value.clone());
        }
        let (task, began) = (Task::new(visit.address, Verb::Read), tokio::time::Instant::now());
        self.world.engine.emit(Event::Started { task: task.clone(), attempt, label: None });
        let value = visit.read_data(config).await?;
        self.world.engine.emit(Event::Done { task, label: self.world.label(&value), took: began.elapsed() });
        observed.borrow_mut().insert(visit.address.clone(), (config.clone(), value.clone()));
        Ok(value)
    }

    /// The watched blocks that have changes pending. Other instances of the reader's own module do not count.
    pub(super) fn awaited(&self, desired: &Desired<'e>) -> Vec<NodeId> {
        let pending = self.pending.borrow();
        if pending.is_empty() || self.mode() != PlanMode::Normal {
            return Vec::new();
        }
        let is_pending = |id: &NodeId| {
            pending.get(id).is_some_and(|modules| {
                self.block(*id).module != desired.frame.module.path
                    || modules.contains(&desired.frame.address)
                    || modules.contains(&Default::default())
            })
        };
        self.watched(desired).into_iter().filter(is_pending).collect()
    }

    /// The blocks whose changes postpone a read: those that it names, and all behind any `depends_on` over it.
    fn watched(&self, desired: &Desired<'e>) -> BTreeSet<NodeId> {
        let (references, config, resource) = (&self.world.references, self.world.config, desired.resource);
        let is_managed = |id: &NodeId| references.mode(*id) == Some(Mode::Managed);
        let mut watched: BTreeSet<NodeId> =
            references.inputs(desired.block).iter().copied().filter(is_managed).collect();
        if !(resource.preconditions.is_empty() && resource.postconditions.is_empty()) {
            watched.extend(references.reached(desired.block).filter(is_managed));
        }
        let mut add = |module, depends_on: &[Reference]| {
            for id in depends_on.iter().filter_map(|reference| references.referent(config, module, &reference.subject))
            {
                match references.node(id) {
                    Node::Resource(_) => watched.extend([id]),
                    Node::Module(path) => {
                        watched.extend(references.within(path).chain(references.reached(id)).filter(is_managed))
                    }
                    _ => watched.extend(references.reached(id).filter(is_managed)),
                }
            }
        };
        add(desired.frame.module, &resource.depends_on);
        for frame in std::iter::successors(Some(&desired.frame), |frame| frame.parent.as_ref()) {
            if let Some((caller, (call, _))) = frame.parent.as_ref().zip(frame.address.0.last()) {
                add(caller.module, &caller.module.calls[call].depends_on);
            }
        }
        watched
    }
}
