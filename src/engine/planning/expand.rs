//! Turns a resource block into one job for each instance that is wanted, and one for each that is only stored.

use super::context::PlanContext;
use super::import_blocks::{BlockInstances, import_ids};
use super::jobs::{Desired, Job, Orphan};
use crate::address::{InstanceAddr, InstanceKey, Mode, ModuleAddr};
use crate::config::Resource;
use crate::engine::error::Result;
use crate::engine::scope::RepetitionData;
use crate::eval::Expansion;
use crate::order::{NodeId, siblings};
use crate::plan::{PlanMode, Why};
use crate::state::CheckKind;

/// There are none if the block is deferred.
pub fn jobs<'e>(context: &PlanContext<'_, 'e>, id: NodeId) -> Result<Vec<Job<'e>>> {
    let (walk, block) = (context.walk, context.block(id));
    if block.name.mode == Mode::Action && !can_expand_action(context, id)? {
        return Ok(Vec::new());
    }
    // Outside a normal plan, managed objects come from the state alone.
    let is_expanded = context.mode() == PlanMode::Normal || block.name.mode != Mode::Managed;
    let mut instances = BlockInstances::new();
    let mut jobs = Vec::new();
    if let Some(resource) = walk.run.config().resource(block).filter(|_| is_expanded) {
        if !is_empty(context, id, resource)? && context.deferrals.defer_before_expanding(id)? {
            return Ok(jobs);
        }
        for module in &walk.names.instances_of(&block.module)?.known {
            instances.insert(module.address.clone(), (module.clone(), walk.names.expansion(module, resource)?));
        }
        if instances.values().any(|(_, expansion)| matches!(**expansion, Expansion::Unknown)) {
            context.deferrals.defer_unknown_instances(&context.draft, id, resource)?;
            return Ok(jobs);
        }
        add_desired(context, id, resource, &instances, &mut jobs)?;
        refuse_oversized(context, id, resource, &jobs)?;
    }
    add_orphans(context, id, &instances, &mut jobs);
    Ok(jobs)
}

/// Whether the block is known to have no instances, and has no objects. Then it need not wait for what it refers to.
fn is_empty(context: &PlanContext, id: NodeId, resource: &Resource) -> Result<bool> {
    let (names, block) = (&context.walk.names, context.block(id));
    let modules = names.instances_of(&block.module)?;
    if modules.unknown.is_some() || context.stored.contains_key(&id) {
        return Ok(false);
    }
    for module in &modules.known {
        let is_empty = match &*names.expansion(module, resource)? {
            Expansion::Single(is_enabled) => !is_enabled,
            Expansion::Count(count) => *count == 0,
            Expansion::Each(entries) => entries.is_empty(),
            Expansion::Unknown => false,
        };
        if !is_empty {
            return Ok(false);
        }
    }
    Ok(true)
}

/// An action is only checked here, so one that is not known yet need not be deferred: it may never be triggered.
fn can_expand_action(context: &PlanContext, id: NodeId) -> Result<bool> {
    let (walk, block) = (context.walk, context.block(id));
    let Some(action) = walk.run.config().resource(block).filter(|_| context.mode() == PlanMode::Normal) else {
        return Ok(false);
    };
    let modules = walk.names.instances_of(&block.module)?;
    for module in &modules.known {
        if matches!(*walk.names.expansion(module, action)?, Expansion::Unknown) {
            return Ok(false);
        }
    }
    Ok(modules.unknown.is_none() && context.deferrals.first_reached_from(id).is_none())
}

/// Nothing refers to a block that has left the configuration, so no order says when its deletes are known.
pub fn note_removed_blocks(context: &PlanContext) {
    if context.mode() != PlanMode::Normal {
        return;
    }
    for (&id, resources) in &context.stored {
        let block = context.block(id);
        if block.name.mode == Mode::Managed && context.walk.run.config().resource(block).is_none() {
            for resource in resources {
                context.draft.note_pending(id, &resource.module);
            }
        }
    }
}

/// Whether this round of this run looks at the instance.
pub fn is_covered(context: &PlanContext, id: NodeId, address: &InstanceAddr) -> bool {
    // Each round opens its ephemeral resources afresh.
    if address.mode() == Mode::Ephemeral {
        return true;
    }
    // A targeted destroy looks at all, for its providers' sake.
    let is_selected = context.mode() == PlanMode::Destroy || context.selection.includes(id, address);
    is_selected && context.inputs.earlier.has_left(address)
}

fn add_desired<'e>(
    context: &PlanContext<'_, 'e>,
    block: NodeId,
    resource: &'e Resource,
    instances: &BlockInstances<'e>,
    jobs: &mut Vec<Job<'e>>,
) -> Result<()> {
    let walk = context.walk;
    if !(resource.preconditions.is_empty() && resource.postconditions.is_empty()) {
        walk.checks.declare(CheckKind::Resource, context.block(block).to_string());
    }
    let mut import_ids = import_ids(&walk.names, walk.run, context.block(block), instances)?;
    for (module, expansion) in instances.values() {
        let resource_address = module.address.resource(&resource.name);
        siblings::refuse_cycle(resource, &resource_address, |key| expansion.contains(key), expansion.keys().len())?;
        let is_revisited = follows_a_late_change(context, block, &module.address);
        for key in expansion.keys() {
            let repetition = RepetitionData::of(expansion, &key);
            let address = resource_address.instance(key);
            if is_covered(context, block, &address) && (is_revisited || !context.inputs.earlier.has_planned(&address)) {
                let import_id = import_ids.remove(&address);
                let module = module.clone();
                jobs.push(Job::Desired(Desired { block, resource, module, address, repetition, import_id }));
            }
        }
    }
    Ok(())
}

/// Providers would work through a gigabyte before the limit on all values is met, so a block that looks likely to meet
/// it is added up first. An error in an instance is left for its own job to find.
fn refuse_oversized<'e>(
    context: &PlanContext<'_, 'e>,
    block: NodeId,
    resource: &Resource,
    jobs: &[Job<'e>],
) -> Result<()> {
    let (names, body) = (&context.walk.names, &context.walk.run.prepared.resources[context.block(block)].body);
    let size = |job: &Job<'e>| match job {
        Job::Desired(desired) => desired.scope(names).evaluate_body(body).map_or(0, |config| config.size()),
        _ => 0,
    };
    if jobs.len() < 2
        || resource.name.mode == Mode::Ephemeral
        || names.budget.has_room_for(size(&jobs[0]).saturating_mul(jobs.len()))
    {
        return Ok(());
    }
    names.budget.foresee(jobs.iter().map(size), &resource.span)
}

/// An instance is planned once, since `timestamp()` alone would have it changed again. But if something that it depends
/// on was out of date and changes in this round, it has to follow.
fn follows_a_late_change(context: &PlanContext, block: NodeId, module: &ModuleAddr) -> bool {
    let is_changing = |id| context.is_pending_for(id, module);
    context.inputs.earlier.is_left_over(context.block(block)) && context.walk.references.reached(block).any(is_changing)
}

fn add_orphans(context: &PlanContext, block: NodeId, instances: &BlockInstances, jobs: &mut Vec<Job>) {
    let mut state = context.walk.state.borrow_mut();
    for resource in context.stored.get(&block).into_iter().flatten() {
        let Some(stored) = state.resources.get(resource) else { continue };
        let addresses: Vec<InstanceAddr> = stored.instances.keys().map(|key| resource.instance(key.clone())).collect();
        let expansion = instances.get(&resource.module).map(|(_, expansion)| &**expansion);
        for address in addresses.into_iter().filter(|address| is_covered(context, block, address)) {
            let is_desired = expansion.is_some_and(|expansion| expansion.contains(&address.key));
            if address.mode() != Mode::Managed {
                // What a data source read is simply dropped. A destroy does that at its end.
                if !is_desired && context.mode() != PlanMode::Destroy {
                    state.take(&address);
                }
                continue;
            }
            let instance = state.instance(&address).expect("its key was just listed");
            if instance.current.is_some() && !is_desired {
                let why = why_gone(context, &address, expansion);
                jobs.push(Job::Orphan(Orphan { block, address: address.clone(), deposed: None, why }));
            }
            for key in instance.deposed.keys() {
                jobs.push(Job::Orphan(Orphan {
                    block,
                    address: address.clone(),
                    deposed: Some(key.clone()),
                    why: None,
                }));
            }
        }
    }
}

fn why_gone(context: &PlanContext, address: &InstanceAddr, expansion: Option<&Expansion>) -> Option<Why> {
    if context.mode() != PlanMode::Normal {
        return None;
    }
    let is_configured = context.walk.run.config().resource(&address.resource.block()).is_some();
    Some(match (expansion, &address.key) {
        (None, _) if is_configured => Why::NoModule,
        (None, _) if context.inputs.moves.origins.contains_key(address) => Why::NoMoveTarget,
        (None, _) => Why::NoResourceConfig,
        (Some(Expansion::Single(false)), InstanceKey::None) => Why::Disabled,
        (Some(Expansion::Count(_)), InstanceKey::Int(_)) => Why::CountIndex,
        (Some(Expansion::Each(_)), InstanceKey::Str(_)) => Why::EachKey,
        (Some(_), _) => Why::WrongRepetition,
    })
}
