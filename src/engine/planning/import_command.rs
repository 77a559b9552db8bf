//! Takes one existing object into the state, as `settle import` does, and changes nothing else.

use std::collections::BTreeMap;

use super::context::{PlanContext, PlanInputs};
use super::earlier::EarlierRounds;
use super::planner;
use super::refresher::{Observations, Refresher};
use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr, Target};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::drive::{self, Driver, Work};
use crate::engine::error::{ClassifiedError, Result};
use crate::engine::event::Task;
use crate::engine::moves::Moves;
use crate::engine::providers::Timing;
use crate::engine::run::Run;
use crate::engine::scope::{Phase, RepetitionData};
use crate::engine::walk::Walk;
use crate::eval::Expansion;
use crate::lifecycle::Placement;
use crate::plan::{PlanMode, Request};
use crate::rules::Activity;
use crate::scheduler::{Graph, Lane, OpId, Outcome};
use crate::state::State;

pub async fn import(
    run: &Run,
    mut state: State,
    address: &InstanceAddr,
    id: &str,
) -> Result<(State, Diagnostics), Diagnostics> {
    if state.instance(address).is_some_and(|instance| instance.current.is_some()) {
        let detail = format!("The state has an object at {address}. To import another, first run `settle state rm`.");
        return Err(Diagnostic::error("Resource already managed", detail).into());
    }
    // Expressions see the configured instances, as in a normal plan, although nothing is planned for them.
    let walk = Walk::new(run, Phase::Plan(PlanMode::Normal), state.clone(), jiff::Timestamp::now())?;
    walk.leases.during(import_into(&walk, address, id.into())).await;

    let diagnostics = walk.take_diagnostics();
    let Some(instance) = walk.state.take().take(address).filter(|_| !diagnostics.has_errors()) else {
        return Err(diagnostics);
    };
    state.put(address, instance);
    state.doubts.remove(address);
    Ok((state, diagnostics))
}

async fn import_into(walk: &Walk<'_>, address: &InstanceAddr, id: Str) {
    // First plan just enough to know the configuration of the instance's provider.
    let targets = vec![Target::Resource(address.clone())];
    let inputs = PlanInputs {
        request: &Request { mode: PlanMode::RefreshOnly, skip_refresh: true, targets, ..Request::default() },
        earlier: &EarlierRounds::default(),
        moves: &Moves::default(),
        observations: &Observations::default(),
        forced: &BTreeMap::new(),
    };
    let context = PlanContext::new(walk, inputs);
    planner::plan_all(&context).await;
    if walk.reporter.has_errors() {
        return;
    }

    // The import is the one operation of a graph, so that its provider is configured as any other is.
    let mut graph = Graph::new();
    graph.add(Lane::default());
    let importer = Importer { walk, refresher: &context.refresher, address, id };
    let driven = Driver::new(walk.run, &walk.reporter, graph).run(&importer).await;
    walk.reporter.report(drive::explain(walk.run, &driven, &importer));
}

struct Importer<'i, 'e> {
    walk: &'i Walk<'e>,
    refresher: &'i Refresher<'i>,
    address: &'i InstanceAddr,
    id: Str,
}

impl Importer<'_, '_> {
    fn provider(&self) -> Result<ProviderInstanceAddr> {
        let (walk, address) = (self.walk, self.address);
        let absent = || {
            let detail = format!("The configuration has no managed instance {address}. Add it first.");
            Diagnostic::error("Import target does not exist", detail)
        };
        let resource = walk.run.config().resource(&address.resource.block());
        let resource = resource.filter(|_| address.mode() == Mode::Managed).ok_or_else(absent)?;
        let module = walk.names.module_instance(&address.resource.module)?.ok_or_else(absent)?;
        let expansion = walk.names.expansion(&module, resource)?;
        if !matches!(*expansion, Expansion::Unknown) && !expansion.contains(&address.key) {
            return Err(absent().into());
        }
        let scope = walk.names.scope(&module).with_repetition(RepetitionData::of(&expansion, &address.key));
        match walk.providers.instance_for(&scope, &resource.provider)? {
            Some(provider) if walk.providers.is_known(&provider)? => Ok(provider),
            _ => {
                let detail = "It depends on values that are not known until apply.";
                Err(Diagnostic::error("Invalid provider configuration", detail).about(address).into())
            }
        }
    }
}

impl Work for Importer<'_, '_> {
    async fn attempt(&self, _: OpId, number: u32) -> Result<()> {
        let provider = self.provider()?;
        let client = self.walk.providers.client(self.address, &provider, Timing::AsPlanned, Activity::Read)?;
        let found = self.refresher.import(&client, &self.id, number).await?;
        self.refresher.keep(&client, &found, Placement::default(), None)
    }

    fn outcome(&self, _: OpId, _: &ClassifiedError) -> Outcome {
        Outcome::Failed
    }

    fn task(&self, _: OpId) -> Option<Task> {
        None
    }
}
