//! Finds the parts of resources from which the changing blocks and outputs take their values, at any distance.

use std::collections::{BTreeMap, BTreeSet};

use super::context::PlanContext;
use crate::Str;
use crate::address::{ModulePath, ResourceAddr, ResourceName};
use crate::config::syntax::{Block, Body, Expr};
use crate::config::{Config, Module, Reference, Subject};
use crate::order::named_output;
use crate::plan::{Action, OutputChange, PlanMode};
use crate::value::{Path, Step};

/// Something in a module that has expressions.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// One argument or type of block, or else all of them.
    Resource(ResourceName, Option<Str>),
    /// Its `count` or `for_each`.
    Repetition(ResourceName),
    Local(Str),
    Output(Str),
    /// A call, and the name of one of its arguments.
    Argument(Str, Str),
}

pub fn relevant_attributes(context: &PlanContext, outputs: &BTreeMap<Str, OutputChange>) -> Vec<(ResourceAddr, Path)> {
    let (walk, config) = (context.walk, context.walk.run.config());
    if context.mode() == PlanMode::RefreshOnly || walk.reporter.has_errors() {
        return Vec::new();
    }
    let mut queue = Vec::new();
    for block in context.draft.pending_blocks().into_iter().map(|id| context.block(id)) {
        queue.push((block.module.clone(), Origin::Resource(block.name.clone(), None)));
    }
    for (name, _) in outputs.iter().filter(|(_, change)| change.action != Action::NoOp) {
        queue.push((ModulePath::default(), Origin::Output(name.clone())));
    }

    let mut seen = BTreeSet::new();
    let mut reads = BTreeSet::new();
    while let Some((path, origin)) = queue.pop() {
        let Some(module) = config.modules.get(&path) else { continue };
        if !seen.insert((path, origin.clone())) {
            continue;
        }
        for reference in references(module, &origin).unwrap_or_default() {
            follow(config, module, &origin, &reference, &mut queue);
            if let Subject::Resource(name) = reference.subject
                && module.resources.contains_key(&name)
            {
                reads.insert((module.path.block(&name), reference.rest));
            }
        }
    }

    let mut relevant = Vec::new();
    for (block, path) in reads {
        let Ok(modules) = walk.names.instances_of(&block.module) else { continue };
        relevant.extend(modules.known.iter().map(|module| (module.address.resource(&block.name), path.clone())));
    }
    relevant.sort();
    relevant
}

/// `None` where nothing is written.
fn references(module: &Module, origin: &Origin) -> Option<Vec<Reference>> {
    Some(match origin {
        Origin::Resource(name, None) => module.resources.get(name)?.body.references(),
        Origin::Resource(name, Some(argument)) => only(&module.resources.get(name)?.body, argument).references(),
        Origin::Repetition(name) => module.resources.get(name)?.repetition.expr().map(Expr::references)?,
        Origin::Local(name) => module.locals.get(name)?.value.references(),
        Origin::Output(name) => module.outputs.get(name)?.value.references(),
        Origin::Argument(call, name) => module.calls.get(call)?.arguments.get(name)?.value.references(),
    })
}

/// What a body says of one argument or type of block.
fn only(body: &Body, name: &Str) -> Body {
    let makes_it = |block: &&Block| block.kind == *name || (&*block.kind == "dynamic" && block.labels.contains(name));
    Body {
        attributes: body.attribute(name).into_iter().cloned().collect(),
        blocks: body.blocks.iter().filter(makes_it).cloned().collect(),
        span: body.span.clone(),
    }
}

/// Queues whatever gives a reference its value.
fn follow(
    config: &Config,
    module: &Module,
    from: &Origin,
    reference: &Reference,
    queue: &mut Vec<(ModulePath, Origin)>,
) {
    let here = module.path.clone();
    match (&reference.subject, from) {
        (Subject::Resource(name), _) => {
            let argument = reference.rest.0.iter().find_map(|step| match step {
                Step::Attribute(argument) => Some(argument.clone()),
                Step::Key(_) | Step::Index(_) => None,
            });
            queue.push((here, Origin::Resource(name.clone(), argument)));
        }
        (Subject::CountIndex | Subject::EachKey | Subject::EachValue, Origin::Resource(name, _)) => {
            queue.push((here, Origin::Repetition(name.clone())));
        }
        (Subject::Local(name), _) => queue.push((here, Origin::Local(name.clone()))),
        (Subject::Variable(name), _) => {
            if let Some((caller, call)) = here.parent() {
                queue.push((caller, Origin::Argument(call.clone(), name.clone())));
            }
        }
        (Subject::Module { call, key, output }, _) => {
            let called = here.child(call);
            let (Some(call), Some(child)) = (module.calls.get(call), config.modules.get(&called)) else { return };
            let named = named_output(config, &called, &call.repetition, key, output.as_ref());
            for name in child.outputs.keys().filter(|name| named.is_none_or(|named| named == *name)) {
                queue.push((called.clone(), Origin::Output(name.clone())));
            }
        }
        _ => {}
    }
}
