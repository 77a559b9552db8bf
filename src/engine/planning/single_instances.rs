//! What the commands share that work on a few instances without planning them, as `import` does.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::context::{PlanContext, PlanInputs};
use super::earlier::EarlierRounds;
use super::planner;
use super::refresher::{Observations, Refresher};
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr, Target};
use crate::diagnostic::Diagnostic;
use crate::engine::drive::{Driver, Work, explain};
use crate::engine::error::{ClassifiedError, Result};
use crate::engine::event::Task;
use crate::engine::moves::Moves;
use crate::engine::scope::{EvalScope, RepetitionData};
use crate::engine::walk::Walk;
use crate::eval::Expansion;
use crate::plan::{PlanMode, Request};
use crate::scheduler::{Graph, Lane, OpId, Outcome};

pub struct Configured<'a, 'e> {
    pub scope: EvalScope<'a, 'e>,
    pub provider: ProviderInstanceAddr,
}

/// Plans just enough to evaluate these instances and their providers, and then runs `work` unless that has failed.
pub async fn after_planning(walk: &Walk<'_>, addresses: &[InstanceAddr], work: impl AsyncFnOnce(&Refresher<'_>)) {
    let targets = addresses.iter().cloned().map(Target::Resource).collect();
    let request = Request { mode: PlanMode::RefreshOnly, skip_refresh: true, targets, ..Request::default() };
    after_pass(walk, &request, &Moves::default(), async |context| work(&context.refresher).await).await;
}

/// Makes one pass of planning, and then runs `work` unless that has failed. Ephemeral resources are still open.
pub async fn after_pass(
    walk: &Walk<'_>,
    request: &Request,
    moves: &Moves,
    work: impl AsyncFnOnce(&PlanContext<'_, '_>),
) {
    let inputs = PlanInputs {
        request,
        earlier: &EarlierRounds::default(),
        moves,
        observations: &Observations::default(),
        forced: &BTreeMap::new(),
    };
    let context = PlanContext::new(walk, inputs);
    let both = async {
        planner::plan_all(&context).await;
        if !walk.reporter.has_errors() {
            work(&context).await;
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

/// What `read` gives for each item, or `None` where it has failed, which is reported. Only overload is waited out.
pub async fn read_each<I, T>(walk: &Walk<'_>, items: &[I], read: impl AsyncFn(&I) -> Result<T>) -> Vec<Option<T>> {
    let results: Vec<_> = items.iter().map(|_| OnceCell::new()).collect();
    let attempt = async |at: usize| {
        let result = read(&items[at]).await?;
        results[at].get_or_init(|| result);
        Ok(())
    };
    drive(walk, items.len(), &Reads(attempt)).await;
    results.into_iter().map(OnceCell::into_inner).collect()
}

struct Reads<F>(F);

impl<F: AsyncFn(usize) -> Result<()>> Work for Reads<F> {
    async fn attempt(&self, op: OpId, _: u32) -> Result<()> {
        self.0(op.index()).await
    }

    fn outcome(&self, _: OpId, error: &ClassifiedError) -> Outcome {
        error.refusal().filter(|_| error.is_overload()).map_or(Outcome::Failed, Outcome::NotReadyYet)
    }

    fn task(&self, _: OpId) -> Option<Task> {
        None
    }

    fn only_reads(&self) -> bool {
        true
    }
}

/// `None` if the configuration has no such managed instance.
pub fn locate<'a, 'e>(walk: &'a Walk<'e>, address: &InstanceAddr) -> Result<Option<Configured<'a, 'e>>> {
    let resource = walk.run.config().resource(&address.resource.block());
    let is_written = !walk.run.config().is_unwritten(&address.resource.block());
    let Some(resource) = resource.filter(|_| address.mode() == Mode::Managed && is_written) else { return Ok(None) };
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
