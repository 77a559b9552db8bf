//! Rebinds the addresses in the state before planning, as `moved` blocks say and as adding or removing `count` implies.

mod statements;

use std::collections::BTreeMap;

use self::statements::{Statement, Statements, Steps};
use super::scope::Namespace;
use crate::address::{InstanceAddr, InstanceKey, Mode, ModuleAddr, Target};
use crate::config::{Config, Moved, Repetition};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::State;

#[derive(Default)]
pub struct Moves {
    /// The old address of each instance that moved, by its new one.
    pub origins: BTreeMap<InstanceAddr, InstanceAddr>,
    pub warnings: Diagnostics,
}

impl Moves {
    pub fn apply(config: &Config, state: &mut State) -> Result<Self> {
        let statements = Statements::of(config);
        statements.check()?;
        let mut wanted = Vec::new();
        let only_in_doubt = state.doubts.keys().filter(|address| state.instance(address).is_none()).cloned();
        for address in state.instances().map(|(address, _)| address).chain(only_in_doubt) {
            let stops = statements.follow(&address)?;
            let destination = implied(config, &statements, stops.last().unwrap_or(&address));
            if destination != address {
                wanted.push((stops.len(), address, destination));
            }
        }
        // Along a chain, what is nearest to the end goes first.
        wanted.sort();
        let mut moves = Self::default();
        wanted.into_iter().for_each(|(_, from, to)| moves.rebind(state, from, to));
        state.move_invocations(moves.origins.iter().map(|(to, from)| (from, to)));
        Ok(moves)
    }

    /// A doubt moves too, or its create would be sent again under the new address.
    fn rebind(&mut self, state: &mut State, from: InstanceAddr, to: InstanceAddr) {
        if state.instance(&to).is_some() || (state.doubts.contains_key(&from) && state.doubts.contains_key(&to)) {
            let detail = format!(
                "{from} cannot move to {to}, where there is an object already. It stays, and so may be destroyed."
            );
            return self.warnings.push(Diagnostic::warning("Unresolved resource instance address changes", detail));
        }
        if let Some(mut doubt) = state.doubts.remove(&from) {
            doubt.import_id.take_if(|_| from.type_name() != to.type_name());
            state.doubts.insert(to.clone(), doubt);
            let detail = format!(
                "It moves from {from} to {to}. Before you import it or clear the doubt, record the move:\n  \
                 settle apply -refresh-only"
            );
            self.warnings.push(Diagnostic::warning("A create in doubt has a new address", detail));
        }
        if let Some(instance) = state.take(&from) {
            state.put(&to, instance);
            self.origins.insert(to, from);
        }
    }
}

/// A block that gains `count` keeps its object as the first instance, and the reverse.
fn implied(config: &Config, statements: &Statements, address: &InstanceAddr) -> InstanceAddr {
    let rekeyed = |repetition: &Repetition, key: &InstanceKey| match (repetition, key) {
        (Repetition::Count(_), InstanceKey::None) => Some(InstanceKey::Int(0)),
        (Repetition::Single | Repetition::Enabled(_), InstanceKey::Int(0)) => Some(InstanceKey::None),
        _ => None,
    };
    let mut moved = address.clone();
    let mut module = config.root();
    for (depth, (name, key)) in address.resource.module.0.iter().enumerate() {
        let Some((call, child)) = module.calls.get(name).zip(config.modules.get(&module.path.child(name))) else {
            return moved;
        };
        if let Some(key) = rekeyed(&call.repetition, key)
            && !statements.name_call(&address.resource.module.0[..=depth])
        {
            let mut steps = moved.resource.module.0.to_vec();
            steps[depth].1 = key;
            moved.resource.module = ModuleAddr(steps.into());
        }
        module = child;
    }
    let resource = module.resources.get(&address.resource.name).filter(|_| address.mode() == Mode::Managed);
    if let Some(key) = resource.and_then(|resource| rekeyed(&resource.repetition, &address.key))
        && !statements.name_resource(&address.resource.module.0, &address.resource.name)
    {
        moved.key = key;
    }
    moved
}

/// Nothing may move away from an address that the configuration still has. Needs the instances, so it comes last.
pub fn check_vacated(config: &Config, names: &Namespace) -> Diagnostics {
    let mut errors = Diagnostics::default();
    for statement in &Statements::of(config).all {
        // Whatever cannot be expanded has been reported already.
        let Ok(holders) = names.instances_of(statement.module) else { continue };
        if holders.known.iter().any(|holder| is_declared(names, statement, &holder.address) == Some(true)) {
            let Moved { from, to, span } = statement.moved;
            let detail = format!("{from} is moved to {to}, but is still declared. Remove or rename its block.");
            errors.push(Diagnostic::error("Moved object still exists", detail).at(span));
        }
    }
    errors
}

/// Whether the configuration has what `statement` moves away, within one instance of the statement's module.
fn is_declared(names: &Namespace, statement: &Statement, holder: &ModuleAddr) -> Option<bool> {
    let inside = |steps: &Steps| names.module_instance(&ModuleAddr([&holder.0, steps].concat().into())).ok().flatten();
    match &statement.moved.from {
        Target::Module(from) => match from.0.split_last().filter(|_| statement.is_whole()) {
            Some(((call, _), way)) => Some(inside(way)?.module.calls.contains_key(call)),
            None => Some(inside(&from.0).is_some()),
        },
        Target::Resource(from) => {
            let within = inside(&from.resource.module.0)?;
            let resource = within.module.resources.get(&from.resource.name)?;
            Some(statement.is_whole() || names.expansion(&within, resource).ok()?.contains(&from.key))
        }
    }
}
