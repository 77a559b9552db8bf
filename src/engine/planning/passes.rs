//! Makes a plan: walks the configuration, and walks it again while relations call for further replacements.

use std::collections::BTreeMap;

use super::assemble::assemble;
use super::context::{PlanContext, PlanInputs};
use super::earlier::EarlierRounds;
use super::foresee::foresee;
use super::refresher::Observations;
use super::{connections, invocations, planner};
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::moves::Moves;
use crate::engine::relations;
use crate::engine::run::Run;
use crate::engine::scope::Phase;
use crate::engine::walk::Walk;
use crate::plan::{Plan, PlanMode, Request, Why};
use crate::state::State;

pub async fn plan(run: &Run, state: State, request: &Request, earlier: &EarlierRounds) -> (Plan, Diagnostics) {
    // All rounds share one `plantimestamp()`, in whole seconds as a saved plan keeps it.
    let seconds = earlier.last().map(|last| last.planned_at).or(request.survey);
    let seconds = seconds.unwrap_or_else(|| jiff::Timestamp::now().as_second());
    let planned_at = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    let began = tokio::time::Instant::now();
    let observations = Observations::default();
    let mut forced = BTreeMap::new();
    loop {
        let (walk, moves) = match begin(run, state.clone(), request.mode, planned_at) {
            Ok(begun) => begun,
            Err(errors) => return (Plan { request: request.clone(), errored: true, ..Plan::default() }, errors),
        };
        let inputs = PlanInputs { request, earlier, moves: &moves, observations: &observations, forced: &forced };
        let (mut plan, mut more) = walk.leases.during(one_pass(&walk, inputs, planned_at)).await;

        // Each further pass forces at least one more replacement, so the passes end.
        more.retain(|address, _| !forced.contains_key(address));
        if !more.is_empty() && !walk.reporter.has_errors() {
            forced.extend(more);
            continue;
        }
        plan.prior_state = walk.state.take();
        plan.errored = walk.reporter.has_errors();
        if !plan.errored {
            walk.reporter.report(foresee(&walk, &plan));
        }
        run.pool.plan_ended(began);
        return (plan, walk.take_diagnostics());
    }
}

fn begin(run: &Run, mut state: State, mode: PlanMode, planned_at: jiff::Timestamp) -> Result<(Walk<'_>, Moves)> {
    if mode == PlanMode::Normal {
        run.config().unwritten_errors().or(())?;
    }
    // This plan takes the place of any that was left unfinished.
    state.unfinished = None;
    let mut moves = Moves::apply(run.config(), &mut state)?;
    let walk = Walk::new(run, Phase::Plan(mode), state, planned_at)?;
    walk.reporter.report(std::mem::take(&mut moves.warnings));
    Ok((walk, moves))
}

/// The plan, and the instances that its relations say must be replaced too.
async fn one_pass(
    walk: &Walk<'_>,
    inputs: PlanInputs<'_>,
    planned_at: jiff::Timestamp,
) -> (Plan, BTreeMap<InstanceAddr, Why>) {
    let context = PlanContext::new(walk, inputs);
    planner::plan_all(&context).await;
    let mut plan = assemble(context, planned_at);
    walk.run.secrets.learn_what_is_shown(&plan);
    let mut more = BTreeMap::new();
    if !walk.reporter.has_errors() && !inputs.request.skip_relations {
        more = relations::review(walk, &mut plan).await;
    }
    if !walk.reporter.has_errors() && more.keys().all(|address| inputs.forced.contains_key(address)) {
        connections::refuse_unsupported(walk, &plan);
        Box::pin(invocations::plan(walk, inputs.earlier, &mut plan)).await;
    }
    (plan, more)
}
