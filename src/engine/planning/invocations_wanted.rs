//! Decides which actions a plan invokes: those that its changes trigger, those still due, or those of `-invoke`.

use std::collections::HashSet;

use crate::address::{InstanceAddr, InstanceKey, InvocationAddr, Trigger, TriggerEvent};
use crate::config::syntax::Expr;
use crate::config::{ActionTrigger, Resource, Subject, TriggeredAction};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::engine::action::ActionInstance;
use crate::engine::error::Result;
use crate::engine::scope::{EvalScope, RepetitionData};
use crate::engine::unfinished_actions::held_resources;
use crate::engine::walk::Walk;
use crate::eval::Expansion;
use crate::order::Selection;
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::state::Unfinished;
use crate::value::Type;

/// In the order of the plan's invocations. Errors go to the walk's reporter.
pub fn wanted(walk: &Walk, plan: &Plan) -> Vec<InvocationAddr> {
    if let Some(action) = &plan.request.invoke {
        return walk.reporter.keep(asked_for(walk, action)).unwrap_or_default();
    }
    let mut wanted = Vec::new();
    if plan.request.mode != PlanMode::Normal {
        return wanted;
    }
    for changes in plan.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
        let block = walk.run.config().resource(&changes[0].address.resource.block());
        let Some(block) = block.filter(|block| !block.action_triggers.is_empty()) else { continue };
        let mut kept = changes.iter().filter(|change| change.deposed.is_none() && !change.after.is_null());
        // The other instances would only repeat an error.
        walk.reporter.keep(kept.try_for_each(|change| add_triggered(walk, block, change, &mut wanted))).ok();
    }
    walk.reporter.keep(add_due(walk, plan, &mut wanted)).ok();
    wanted.sort_by(|a, b| {
        (a.resource(), a.follows_a_change(), &a.trigger).cmp(&(b.resource(), b.follows_a_change(), &b.trigger))
    });
    wanted
}

fn asked_for(walk: &Walk, named: &InstanceAddr) -> Result<Vec<InvocationAddr>> {
    let (config, address) = (walk.run.config(), named.resource.block());
    let absent = |detail: String| Diagnostic::error(format!("There is no action {named}"), detail);
    let Some(block) = config.resource(&address) else {
        let blocks = config.modules.values().flat_map(|it| it.resources.keys().map(|name| it.path.block(name)));
        let known = blocks.filter(|block| block.name.mode == address.name.mode).map(|block| block.to_string());
        return Err(absent(format!("No action block declares it.{}", did_you_mean(&address.to_string(), known))).into());
    };
    let Some(module) = walk.names.module_instance(&named.resource.module)? else {
        let detail = "Its module has no such instance. If a call on the way has count or for_each, give its key.";
        return Err(absent(detail.into()).into());
    };
    let expansion = walk.names.expansion(&module, block)?;
    let keys = match &named.key {
        _ if matches!(*expansion, Expansion::Unknown) => {
            let detail = "Its count or for_each depends on something that has not been applied yet.";
            return Err(absent(detail.into()).at(&block.span).into());
        }
        InstanceKey::None => expansion.keys(),
        key if expansion.contains(key) => vec![key.clone()],
        _ => return Err(absent("Its block has no instance with that key.".into()).at(&block.span).into()),
    };
    Ok(keys.into_iter().map(|key| InvocationAddr { action: named.resource.instance(key), trigger: None }).collect())
}

fn add_triggered(walk: &Walk, block: &Resource, change: &Change, wanted: &mut Vec<InvocationAddr>) -> Result<()> {
    let resource = &change.address;
    let Some(module) = walk.names.module_instance(&resource.resource.module)? else { return Ok(()) };
    let repetition = RepetitionData::of(&*walk.names.expansion(&module, block)?, &resource.key);
    let scope = walk.names.scope(&module).with_repetition(repetition);
    let happening: &[TriggerEvent] = match change.action {
        action if action.creates() => &[TriggerEvent::BeforeCreate, TriggerEvent::AfterCreate],
        Action::Update => &[TriggerEvent::BeforeUpdate, TriggerEvent::AfterUpdate],
        _ => &[],
    };
    for (block_index, trigger) in block.action_triggers.iter().enumerate() {
        let events: Vec<_> = trigger.events.iter().filter(|event| happening.contains(event)).collect();
        if events.iter().any(|event| event.is_before()) {
            refuse_own_instance(block, trigger)?;
        }
        let fires = !events.is_empty() && holds(&scope, trigger)?;
        for (list_index, action) in trigger.actions.iter().enumerate() {
            // As in Terraform, a wrong key is an error before the day on which the trigger fires.
            let (span, action) = (&action.span, instance_named(walk, &scope, action)?);
            for &event in events.iter().copied().filter(|_| fires) {
                if event.is_before() && !can_go_first(walk, &action, resource) {
                    let detail = format!(
                        "{action} is to run before {resource} changes, but refers to it or to something that depends \
                         on it. Run it after the change, or give it the values from elsewhere."
                    );
                    return Err(Diagnostic::error(format!("Cycle: {resource} -> {action} -> {resource}"), detail)
                        .at(span)
                        .into());
                }
                let trigger = Trigger { resource: resource.clone(), block_index, list_index, event };
                wanted.push(InvocationAddr { action: action.clone(), trigger: Some(trigger) });
            }
        }
    }
    Ok(())
}

/// The graph leaves out the edge if it would close a cycle.
fn can_go_first(walk: &Walk, action: &InstanceAddr, resource: &InstanceAddr) -> bool {
    let id = |address: &InstanceAddr| walk.references.block_id(address.resource.block());
    id(action).zip(id(resource)).is_some_and(|(action, resource)| walk.references.inputs(resource).contains(&action))
}

/// Terraform refuses this, and it is the only other engine that has actions.
fn refuse_own_instance(block: &Resource, trigger: &ActionTrigger) -> Result<()> {
    for reference in trigger.condition.iter().flat_map(|condition| condition.references()) {
        let is_own = match &reference.subject {
            Subject::Resource(name) => *name == block.name,
            other => matches!(other, Subject::CountIndex | Subject::EachKey | Subject::EachValue),
        };
        if is_own {
            let detail =
                "The condition of an action that runs before a change cannot use count, each or its own resource.";
            return Err(Diagnostic::error("Reference not allowed here", detail).at(&reference.span).into());
        }
    }
    Ok(())
}

fn holds(scope: &EvalScope, trigger: &ActionTrigger) -> Result<bool> {
    let Some(condition) = &trigger.condition else { return Ok(true) };
    let value = scope.evaluate(condition)?.convert(&Type::Bool).map_err(|error| {
        Diagnostic::error("Invalid condition result", format!("A condition must be true or false: {error}."))
            .at(&condition.span)
    })?;
    if !value.is_known() {
        let detail = "The plan must show which actions will run, but this depends on values known only after apply.";
        return Err(Diagnostic::error("Condition must be known", detail).at(&condition.span).into());
    }
    Ok(value.as_bool() == Some(true))
}

fn instance_named<'e>(walk: &Walk<'e>, scope: &EvalScope<'_, 'e>, action: &TriggeredAction) -> Result<InstanceAddr> {
    let expansion = walk.names.expansion(&scope.module, &scope.module.module.resources[&action.name])?;
    let key = match &action.key {
        Some(key) => evaluate_key(scope, key, &expansion)?,
        None => InstanceKey::None,
    };
    let address = scope.module.address.resource(&action.name).instance(key);
    let advice = match (&*expansion, &action.key) {
        _ if matches!(*expansion, Expansion::Unknown) || expansion.contains(&address.key) => return Ok(address),
        (Expansion::Single(_), _) => "The action has neither count nor for_each, so it takes no key.",
        (_, None) => "The action has count or for_each, so choose one instance with a key.",
        (_, Some(_)) => "Its count or for_each gives no such key.",
    };
    let detail = format!("There is no {address}. {advice}");
    Err(Diagnostic::error("Reference to non-existent action instance", detail).at(&action.span).into())
}

fn evaluate_key(scope: &EvalScope, key: &Expr, expansion: &Expansion) -> Result<InstanceKey> {
    let value = scope.evaluate(key)?;
    let value = match expansion {
        Expansion::Count(_) => value.convert(&Type::Number).ok(),
        Expansion::Each(_) => value.convert(&Type::String).ok(),
        _ => Some(value),
    };
    let found = value.filter(|value| value.marks().is_empty()).and_then(|value| match value.as_str() {
        Some(text) => Some(InstanceKey::Str(text.clone())),
        None => value.as_number()?.to_i64()?.try_into().ok().map(InstanceKey::Int),
    });
    let detail = "A key must be a string or a whole number that is known while planning, and is not sensitive.";
    Ok(found.ok_or_else(|| Diagnostic::error("Invalid action key", detail).at(&key.span))?)
}

/// Adds those that follow a change of an earlier run or round, and that it never started.
fn add_due(walk: &Walk, plan: &Plan, wanted: &mut Vec<InvocationAddr>) -> Result<()> {
    let state = walk.state.borrow();
    if state.invocations.is_empty() {
        return Ok(());
    }
    let entry =
        |it: &InvocationAddr| it.trigger.as_ref().map(|it| (it.resource.clone(), it.block_index, it.list_index));
    let mut triggered: HashSet<_> = wanted.iter().filter(|it| it.follows_a_change()).filter_map(entry).collect();
    let (held, selection) = (held_resources(&state), Selection::new(&walk.references, &state, &plan.request));
    for (address, _) in state.invocations.iter().filter(|(_, status)| **status == Unfinished::Due) {
        let Some(resource) = address.resource() else { continue };
        // A new object gets the actions of a create, and none of its predecessor's.
        let object_goes = plan.position_of(resource).is_some_and(|at| {
            let change = &plan.changes[at];
            change.action.creates() || change.after.is_null()
        });
        let is_in_doubt = state.instance(resource).is_none();
        let waits = held.contains(resource) || is_in_doubt || !selection.includes_address(&walk.references, resource);
        let is_triggered = entry(address).is_some_and(|entry| triggered.contains(&entry));
        let is_wanted = !object_goes && !waits && !is_triggered && still_names(walk, resource, &address.action);
        if is_wanted && ActionInstance::find(walk, &address.action)?.is_some() {
            wanted.push(address.clone());
            triggered.extend(entry(address));
        }
    }
    Ok(())
}

fn still_names(walk: &Walk, resource: &InstanceAddr, action: &InstanceAddr) -> bool {
    let triggers =
        walk.run.config().resource(&resource.resource.block()).into_iter().flat_map(|it| &it.action_triggers);
    triggers.flat_map(|trigger| &trigger.actions).any(|named| named.name == action.resource.name)
}
