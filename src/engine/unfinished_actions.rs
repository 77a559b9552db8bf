//! What the state remembers of actions that did not run to a good end: what to say of them, and when to forget them.

use std::collections::HashSet;

use crate::address::{InstanceAddr, InvocationAddr, TriggerEvent};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::plan::Plan;
use crate::state::{State, Unfinished};

/// One for each action that failed or was cut short, and for each that has to wait behind such a one.
pub fn warnings(plan: &Plan) -> Vec<Diagnostic> {
    let remembered = &plan.prior_state.invocations;
    if remembered.is_empty() {
        return Vec::new();
    }
    let planned: HashSet<_> = plan.invocations.iter().map(|it| (&it.address.action, it.address.resource())).collect();
    let held = held_resources(&plan.prior_state);
    let mut warnings = Vec::new();
    for (address, status) in remembered {
        let action = &address.action;
        let is_planned = planned.contains(&(action, address.resource())) || planned.contains(&(action, None));
        let (summary, news) = match status {
            Unfinished::Failed => ("failed", "failed in an earlier run"),
            Unfinished::Sent => ("was cut short", "was started by an earlier run, and how far it got is not known"),
            Unfinished::Due if is_planned => continue,
            Unfinished::Due if address.resource().is_some_and(|resource| held.contains(resource)) => {
                ("has not run", "waits for an action before it that did not finish. The apply after that one runs it")
            }
            Unfinished::Due => ("has not run", "is still due, and this plan leaves it out"),
        };
        let remedy = if is_planned {
            "This plan invokes it again.".into()
        } else {
            let quoted = shell_words::quote(&action.to_string()).into_owned();
            format!("To run it now:\n  settle apply -invoke={quoted}\nTo do without it:\n  settle state rm {quoted}")
        };
        let detail = format!("{address} {news}.\n\n{remedy}");
        warnings.push(Diagnostic::warning(format!("The action {action} {summary}"), detail));
    }
    warnings
}

/// The instances whose further actions must not run yet, since those may count on the one that did not finish.
pub fn held_resources(state: &State) -> HashSet<&InstanceAddr> {
    let stopped = state.invocations.iter().filter(|(it, status)| it.follows_a_change() && **status != Unfinished::Due);
    stopped.filter_map(|(address, _)| address.resource()).collect()
}

/// Forgets those whose action, or whose triggering object, is no more.
pub fn forget_void(state: &mut State, config: &Config) {
    let mut remembered = std::mem::take(&mut state.invocations);
    remembered.retain(|address, _| {
        let has_trigger = address.trigger.as_ref().is_none_or(|trigger| match trigger.event {
            TriggerEvent::BeforeCreate => config.resource(&trigger.resource.resource.block()).is_some(),
            _ => state.instance(&trigger.resource).is_some() || state.doubts.contains_key(&trigger.resource),
        });
        has_trigger && config.resource(&address.action.resource.block()).is_some()
    });
    state.invocations = remembered;
}

/// Whether the success of `done` settles what is remembered of an `earlier` invocation of the same action.
pub fn settles(done: &InvocationAddr, earlier: &InvocationAddr, status: Unfinished) -> bool {
    let (Some(done), Some(earlier)) = (&done.trigger, &earlier.trigger) else { return true };
    let is_same_entry = (done.block_index, done.list_index) == (earlier.block_index, earlier.list_index);
    done.resource == earlier.resource && (is_same_entry || status != Unfinished::Due)
}
