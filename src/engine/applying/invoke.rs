//! Runs actions. None runs twice, unless a rule of the user's retries its failure.
//!
//! Invariant: from before its change is sent until it has succeeded, an action that follows a change is in the state.

use std::collections::HashSet;

use tokio::time::Instant;

use super::attempt::ApplyContext;
use crate::address::{InstanceAddr, InvocationAddr};
use crate::diagnostic::Diagnostic;
use crate::engine::action::ActionInstance;
use crate::engine::drive::Driven;
use crate::engine::error::{Cause, Error, Result};
use crate::engine::event::{Event, Task};
use crate::engine::scope::ImpureInputs;
use crate::engine::unfinished_actions;
use crate::order::Op;
use crate::plan::{Invocation, Plan, PlanMode};
use crate::rules::{Activity, Class};
use crate::scheduler::OpId;
use crate::state::{State, Unfinished};

/// One attempt at one invocation.
pub struct Invoking<'a, 'e> {
    pub context: &'a ApplyContext<'a, 'e>,
    pub op: OpId,
    pub invocation: &'a Invocation,
    pub number: u32,
    /// When the first attempt began.
    pub began: Instant,
    pub impure: ImpureInputs,
}

impl Invoking<'_, '_> {
    pub async fn run(&self) -> Result<()> {
        let Self { context, invocation: Invocation { address, provider, config: planned }, .. } = *self;
        let (walk, run, journal) = (context.walk, context.walk.run, &context.journal);
        let Some(mut action) = ActionInstance::find(walk, &address.action)? else {
            return Err(self.outdated("Its block no longer has this instance.".into()));
        };
        action.scope = action.scope.with_impure(self.impure);
        let config = action.config(walk)?;
        let client = walk.providers.client(&address.action, provider, context.timing(provider), Activity::Read)?;
        client.calls.may_defer.set(false);
        if !config.is_wholly_known() {
            let detail = "It refers to something that this run leaves out, and that has never been applied.";
            return Err(client.error("Configuration is still unknown", detail).into());
        }
        let block = &client.schema().block;
        let departures =
            block.check_holds(&planned.unmarked_deep(), &block.without_write_only(&config).unmarked_deep());
        if !departures.is_empty() {
            let departures: Vec<_> = departures.iter().map(ToString::to_string).collect();
            return Err(self.outdated(format!("Its arguments differ from those approved:\n{}", departures.join("\n"))));
        }
        client.validate(&config).await?;
        client.classify(Activity::Read, client.calls.plan_action(&config).await)?;

        journal.begin_invocation(address).await?;
        let task = Task::invoking(address);
        run.emit(Event::Started { task: task.clone(), attempt: self.number, label: None });
        let show = |message: String| {
            run.emit(Event::ActionProgress { task: task.clone(), message: run.secrets.redact(&message) });
        };
        match client.classify(Activity::Invoke, client.calls.invoke(&config, &show).await) {
            Ok(()) => {}
            Err(Error::Provider(mut error)) => {
                // Without an answer, or told to stop, it may have done anything: it stays as sent.
                if error.cause == Cause::Answer && !run.is_interrupted() {
                    journal.note_invocation(address, Some(Unfinished::Failed));
                } else {
                    error.ruling.class = Class::Permanent;
                }
                // Unlike a write's error, one that no rule knows gets no second try.
                error.ruling.is_denial = false;
                return Err(error.into());
            }
            Err(error) => return Err(error),
        }
        self.record_success();
        run.emit(Event::Done { task, label: None, took: self.began.elapsed() });
        Ok(())
    }

    fn record_success(&self) {
        let (context, done) = (self.context, &self.invocation.address);
        context.journal.note_invocation(done, None);
        let first = InvocationAddr { action: done.action.clone(), trigger: None };
        let remembered = context.plan.prior_state.invocations.range(first..);
        for (earlier, &status) in remembered.take_while(|(earlier, _)| earlier.action == done.action) {
            if unfinished_actions::settles(done, earlier, status) {
                context.journal.note_invocation(earlier, None);
            }
        }
        context.completed.borrow_mut().insert(self.op);
    }

    fn outdated(&self, detail: String) -> Error {
        let action = &self.invocation.address.action;
        let departure = Diagnostic::error(format!("The plan for {action} is out of date"), detail);
        self.context.departures.defer_address(self.context.walk, action, "It has not been invoked.", departure)
    }
}

/// To be called before a change is first sent: after a crash, no plan could tell that its actions are still to run.
pub fn mark_due(context: &ApplyContext, resource: &InstanceAddr) {
    for address in following(context.plan, resource) {
        context.journal.note_invocation(address, Some(Unfinished::Due));
    }
}

/// Forgets what the end of the apply has made pointless.
pub fn tidy(context: &ApplyContext, driven: &Driven) {
    let (plan, mut state) = (context.plan, context.walk.state.borrow_mut());
    if state.invocations.is_empty() {
        return;
    }
    let write_of = |resource: &InstanceAddr| context.ops.id(Op::Write(plan.position_of(resource)?));
    let is_written =
        |resource: &InstanceAddr| write_of(resource).is_some_and(|op| context.completed.borrow().contains(&op));
    let is_made_anew = |resource: &InstanceAddr| {
        is_written(resource) && plan.position_of(resource).is_some_and(|at| plan.changes[at].action.creates())
    };
    // A change that failed may still have had its effect, and then no plan has it again.
    let has_changed = |resource: &InstanceAddr| {
        let (now, before) = (attributes(&state, resource), attributes(&plan.prior_state, resource));
        let failure = write_of(resource).and_then(|op| driven.failures.get(&op));
        let is_in_doubt = match failure.map(|it| &it.error) {
            _ if state.doubts.contains_key(resource) => now.is_none(),
            Some(Error::Provider(error)) => error.ruling.leaves_doubt || error.cause == Cause::Crash,
            _ => false,
        };
        is_written(resource) || is_in_doubt || now != before
    };
    let due = state.invocations.iter().filter(|(_, status)| **status == Unfinished::Due).map(|(address, _)| address);
    let needless: Vec<_> = due.filter(|it| it.resource().is_some_and(|it| !has_changed(it))).cloned().collect();
    for address in needless {
        match plan.prior_state.invocations.get(&address) {
            Some(&earlier) => state.invocations.insert(address, earlier),
            None => state.invocations.remove(&address),
        };
    }

    let planned: HashSet<_> = plan.invocations.iter().map(|it| &it.address).chain(&plan.deferred_invocations).collect();
    let is_whole = driven.report.converged() && plan.is_complete();
    state.invocations.retain(|address, _| match address.resource() {
        _ if is_whole && plan.request.mode == PlanMode::Destroy => false,
        None => true,
        // Its change has been made, or is no longer wanted.
        Some(_) if address.precedes_a_change() => !(is_whole && plan.request.mode == PlanMode::Normal),
        Some(resource) => planned.contains(address) || !is_made_anew(resource),
    });
    unfinished_actions::forget_void(&mut state, context.walk.run.config());
}

fn attributes<'s>(state: &'s State, resource: &InstanceAddr) -> Option<&'s str> {
    Some(&state.instance(resource)?.current.as_ref()?.attributes)
}

fn following<'p>(plan: &'p Plan, resource: &InstanceAddr) -> impl Iterator<Item = &'p InvocationAddr> {
    let deferred = &plan.deferred_invocations;
    let first = deferred.partition_point(|it| it.resource() < Some(resource));
    let end = deferred.partition_point(|it| it.resource() <= Some(resource));
    let planned = plan.invocations_of(resource).iter().map(|invocation| &invocation.address);
    planned.chain(&deferred[first..end]).filter(|address| address.follows_a_change())
}
