//! Plans the actions to invoke, once all changes are known. Each action is planned once, however many trigger it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::context::PlanContext;
use super::earlier::EarlierRounds;
use super::invocations_wanted::wanted;
use super::jobs::Desired;
use crate::address::{InstanceAddr, InvocationAddr, ProviderInstanceAddr, Target};
use crate::config::Repetition;
use crate::diagnostic::Diagnostic;
use crate::engine::action::ActionInstance;
use crate::engine::drive::{self, Driver, Work};
use crate::engine::error::{ClassifiedError, Result};
use crate::engine::event::{Task, Verb};
use crate::engine::providers::{Timing, misplaced_ephemeral};
use crate::engine::unfinished_actions;
use crate::engine::walk::Walk;
use crate::plan::{Deferral, Invocation, Plan, Postponed};
use crate::rules::Activity;
use crate::scheduler::{Graph, Lane, OpId, Outcome};
use crate::value::Value;

/// Finds the mistakes in an action's arguments, whether or not anything triggers it. That needs no provider.
pub fn check_arguments<'e>(context: &PlanContext<'_, 'e>, desired: &Desired<'e>) -> Result<()> {
    let prepared = &context.walk.run.prepared.resources[context.block(desired.block)];
    let config = desired.scope(&context.walk.names).evaluate_body(&prepared.body)?;
    Ok(misplaced_ephemeral(&prepared.schema.block, Some(&prepared.body), &config, &desired.address)?)
}

/// Errors go to the walk's reporter.
pub async fn plan(walk: &Walk<'_>, earlier: &EarlierRounds, plan: &mut Plan) {
    unfinished_actions::forget_void(&mut walk.state.borrow_mut(), walk.run.config());
    let mut wanted = wanted(walk, plan);
    wanted.retain(|address| !earlier.has_invoked(address));
    if wanted.is_empty() || walk.reporter.has_errors() {
        return;
    }

    let actions: BTreeSet<&InstanceAddr> = wanted.iter().map(|address| &address.action).collect();
    let mut graph = Graph::new();
    let actions = actions.into_iter().map(|action| (graph.add(Lane::default()), action)).collect();
    let planner = ActionPlanner { walk, plan, actions, results: RefCell::default() };
    let driven = Driver::new(walk.run, &walk.reporter, graph).run(&planner).await;
    walk.reporter.report(drive::explain(walk.run, &driven, &planner));

    let results = planner.results.into_inner();
    let mut postponed = HashSet::new();
    for address in wanted {
        // One that has to wait holds up those after it.
        let is_behind = address.resource().is_some_and(|resource| postponed.contains(resource));
        match results.get(&address.action) {
            Some(Planned::Now(provider, config)) if !is_behind => {
                plan.invocations.push(Invocation { address, provider: provider.clone(), config: config.clone() });
            }
            Some(Planned::Later(why)) if !address.follows_a_change() => {
                walk.reporter.report(too_early(walk, &address, why))
            }
            Some(planned) => {
                if let Planned::Later(why) = planned {
                    plan.deferred.push(Deferral { target: Target::Resource(address.action.clone()), why: why.clone() });
                }
                postponed.extend(address.resource().cloned());
                plan.deferred_invocations.push(address);
            }
            None => {}
        }
    }
    plan.deferred.sort_by(|a, b| a.target.cmp(&b.target));
    plan.deferred.dedup();
}

enum Planned {
    Now(ProviderInstanceAddr, Value),
    Later(Postponed),
}

struct ActionPlanner<'p, 'e> {
    walk: &'p Walk<'e>,
    plan: &'p Plan,
    actions: BTreeMap<OpId, &'p InstanceAddr>,
    results: RefCell<BTreeMap<InstanceAddr, Planned>>,
}

impl ActionPlanner<'_, '_> {
    async fn plan_one(&self, address: &InstanceAddr) -> Result<Planned> {
        let (walk, references) = (self.walk, &self.walk.references);
        let node = references.block_id(address.resource.block()).expect("the graph has every action");
        let mut reached = references.reached(node).filter_map(|id| references.node(id).block());
        let hiding = |block| self.plan.deferred.iter().find(|it| it.hides_values() && it.target.touches(block));
        if let Some(ahead) = reached.find_map(hiding) {
            return Ok(Planned::Later(Postponed::Behind(ahead.target.clone())));
        }
        let Some(action) = ActionInstance::find(walk, address)? else {
            let block = walk.run.config().resource(&address.resource.block());
            let has_count = block.is_some_and(|block| matches!(block.repetition, Repetition::Count(_)));
            return Ok(Planned::Later(Postponed::InstancesUnknown(
                if has_count { "count" } else { "for_each" }.into(),
            )));
        };
        let Some(provider) = walk.providers.instance_for(&action.scope, &action.block.provider)? else {
            return Ok(Planned::Later(Postponed::ProviderConfigUnknown));
        };
        let config = action.config(walk)?;
        if self.plan.request.invoke.is_some() && !config.is_wholly_known() {
            let detail = format!(
                "The arguments of {address} are not all known, and -invoke changes nothing that could make them so. \
                 First apply what they refer to."
            );
            return Err(Diagnostic::error("Partially applied configuration", detail).at(&action.block.span).into());
        }

        // A provider that is still to be set up by this plan has its say during the apply.
        if walk.providers.is_known(&provider)? {
            let client = walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;
            client.calls.may_defer.set(false);
            client.validate(&config).await?;
            client.classify(Activity::Read, client.calls.plan_action(&config).await)?;
        }
        let schema = &walk.run.prepared.resources[&address.resource.block()].schema;
        Ok(Planned::Now(provider, schema.block.without_write_only(&config)))
    }
}

impl Work for ActionPlanner<'_, '_> {
    async fn attempt(&self, op: OpId, _number: u32) -> Result<()> {
        let address = self.actions[&op];
        let planned = self.plan_one(address).await?;
        self.results.borrow_mut().insert(address.clone(), planned);
        Ok(())
    }

    fn outcome(&self, _op: OpId, error: &ClassifiedError) -> Outcome {
        error.refusal().filter(|_| error.is_overload()).map_or(Outcome::Failed, Outcome::NotReadyYet)
    }

    fn task(&self, op: OpId) -> Option<Task> {
        self.actions.get(&op).map(|address| Task::new(address, Verb::Refresh))
    }

    fn only_reads(&self) -> bool {
        true
    }
}

fn too_early(walk: &Walk, address: &InvocationAddr, why: &Postponed) -> Diagnostic {
    let cause = match why {
        Postponed::InstancesUnknown(argument) => format!("its {argument} is not known yet"),
        Postponed::Behind(target) => format!("it refers to {target}, which is deferred"),
        _ => "the key of its provider is not known yet".into(),
    };
    let detail = format!("{address} has to run in this round, but {cause}. First apply what it needs, with -target.");
    let span = walk.run.config().resource(&address.action.resource.block()).map(|block| block.span.clone());
    Diagnostic { span, ..Diagnostic::error("Cannot plan the action yet", detail) }
}
