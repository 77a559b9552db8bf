//! What the commands share that work on a few instances without planning them, as `import` does.

use std::collections::BTreeMap;

use super::context::{PlanContext, PlanInputs};
use super::earlier::EarlierRounds;
use super::planner;
use super::refresher::{Observations, Refresher};
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr, Target};
use crate::diagnostic::Diagnostic;
use crate::engine::drive::{Driver, Work, explain};
use crate::engine::error::Result;
use crate::engine::moves::Moves;
use crate::engine::scope::{EvalScope, RepetitionData};
use crate::engine::walk::Walk;
use crate::eval::Expansion;
use crate::plan::{PlanMode, Request};
use crate::scheduler::{Graph, Lane};

pub struct Configured<'a, 'e> {
    pub scope: EvalScope<'a, 'e>,
    pub provider: ProviderInstanceAddr,
}

/// Plans just enough to evaluate these instances and their providers, and then runs `work` unless that has failed.
pub async fn after_planning(walk: &Walk<'_>, addresses: &[InstanceAddr], work: impl AsyncFnOnce(&Refresher<'_>)) {
    let targets = addresses.iter().cloned().map(Target::Resource).collect();
    let inputs = PlanInputs {
        request: &Request { mode: PlanMode::RefreshOnly, skip_refresh: true, targets, ..Request::default() },
        earlier: &EarlierRounds::default(),
        moves: &Moves::default(),
        observations: &Observations::default(),
        forced: &BTreeMap::new(),
    };
    let context = PlanContext::new(walk, inputs);
    let both = async {
        planner::plan_all(&context).await;
        if !walk.reporter.has_errors() {
            work(&context.refresher).await;
        }
    };
    walk.leases.during(both).await;
}

/// Runs `count` operations as a graph, so that their providers are configured as any other is.
pub async fn drive(walk: &Walk<'_>, count: usize, work: &impl Work) {
    let mut graph = Graph::new();
    for _ in 0..count {
        graph.add(Lane::default());
    }
    let driven = Driver::new(walk.run, &walk.reporter, graph).run(work).await;
    walk.reporter.report(explain(walk.run, &driven, work));
}

/// `None` if the configuration has no such managed instance.
pub fn locate<'a, 'e>(walk: &'a Walk<'e>, address: &InstanceAddr) -> Result<Option<Configured<'a, 'e>>> {
    let resource = walk.run.config().resource(&address.resource.block());
    let Some(resource) = resource.filter(|_| address.mode() == Mode::Managed) else { return Ok(None) };
    let Some(module) = walk.names.module_instance(&address.resource.module)? else { return Ok(None) };
    let expansion = walk.names.expansion(&module, resource)?;
    if !matches!(*expansion, Expansion::Unknown) && !expansion.contains(&address.key) {
        return Ok(None);
    }
    let scope = walk.names.scope(&module).with_repetition(RepetitionData::of(&expansion, &address.key));
    match walk.providers.instance_for(&scope, &resource.provider)? {
        Some(provider) if walk.providers.is_known(&provider)? => Ok(Some(Configured { scope, provider })),
        _ => {
            let detail = "It depends on values that are not known until apply.";
            Err(Diagnostic::error("Invalid provider configuration", detail).about(address).into())
        }
    }
}
