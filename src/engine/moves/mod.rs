//! Rebinds the addresses in the state before planning, as `moved` blocks say and as adding or removing `count` implies.

use std::collections::{BTreeMap, BTreeSet};

use super::world::World;
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, Mode, ModuleAddr, ModulePath, ResourceAddr, Target};
use crate::config::{Config, Moved, Repetition};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::State;

type Steps = [(Str, InstanceKey)];

/// A `moved` block, with the module that holds it.
struct Statement<'c> {
    module: &'c ModulePath,
    moved: &'c Moved,
}

#[derive(Default)]
pub struct Moves {
    /// The old address of each instance that moved, by its new one.
    pub origins: BTreeMap<InstanceAddr, InstanceAddr>,
    pub warnings: Diagnostics,
}

fn last_key(target: &Target) -> &InstanceKey {
    match target {
        Target::Module(module) => module.0.last().map_or(&InstanceKey::None, |(_, key)| key),
        Target::Resource(instance) => &instance.key,
    }
}

impl Statement<'_> {
    /// With a key at either end it moves one instance, and otherwise all.
    fn is_whole(&self) -> bool {
        [&self.moved.from, &self.moved.to].into_iter().all(|end| *last_key(end) == InstanceKey::None)
    }

    /// Splits a module address into the instance that holds this statement and the rest.
    fn split<'a>(&self, module: &'a ModuleAddr) -> Option<(&'a Steps, &'a Steps)> {
        let (holder, rest) = module.0.split_at_checked(self.module.0.len())?;
        holder.iter().map(|(call, _)| call).eq(self.module.0.iter()).then_some((holder, rest))
    }

    fn destination(&self, address: &InstanceAddr) -> Option<InstanceAddr> {
        let (holder, rest) = self.split(&address.resource.module)?;
        let carry = |found: &InstanceKey, from: &InstanceKey, to: &InstanceKey| match self.is_whole() {
            true => Some(found.clone()),
            false => (found == from).then(|| to.clone()),
        };
        match (&self.moved.from, &self.moved.to) {
            (Target::Resource(from), Target::Resource(to)) => {
                if from.resource.name != address.resource.name || *from.resource.module.0 != *rest {
                    return None;
                }
                let module = ModuleAddr([holder, &to.resource.module.0].concat().into());
                Some(module.resource(&to.resource.name).instance(carry(&address.key, &from.key, &to.key)?))
            }
            (Target::Module(from), Target::Module(to)) => {
                let (((from_call, from_key), from_way), ((to_call, to_key), to_way)) =
                    from.0.split_last().zip(to.0.split_last())?;
                let ((_, key), inside) =
                    rest.strip_prefix(from_way)?.split_first().filter(|((call, _), _)| call == from_call)?;
                let step = [(to_call.clone(), carry(key, from_key, to_key)?)];
                let module = ModuleAddr([holder, to_way, &step, inside].concat().into());
                Some(module.resource(&address.resource.name).instance(address.key.clone()))
            }
            _ => None,
        }
    }

    /// Whether either end is this resource or this module call, which rules out an implied move of it.
    fn concerns(&self, module: &ModuleAddr, resource: Option<&ResourceAddr>) -> bool {
        let Some((_, rest)) = self.split(module) else { return false };
        [&self.moved.from, &self.moved.to].into_iter().any(|end| match (end, resource) {
            (Target::Resource(end), Some(resource)) => {
                end.resource.name == resource.name && *end.resource.module.0 == *rest
            }
            (Target::Module(end), None) => end.path() == ModuleAddr(rest.into()).path(),
            _ => false,
        })
    }
}

fn statements(config: &Config) -> Vec<Statement<'_>> {
    let mut all: Vec<_> = config
        .modules
        .values()
        .flat_map(|it| it.moved.iter().map(|moved| Statement { module: &it.path, moved }))
        .collect();
    // The narrowest statement that fits an address is the one meant for it.
    all.sort_by_key(|it| {
        (matches!(it.moved.from, Target::Module(_)), std::cmp::Reverse(it.module.0.len()), it.is_whole())
    });
    all
}

impl Moves {
    pub fn apply(config: &Config, state: &mut State) -> Result<Self> {
        let statements = statements(config);
        check_unambiguous(&statements)?;
        let mut wanted = Vec::new();
        let only_in_doubt = state.doubts.keys().filter(|address| state.instance(address).is_none()).cloned();
        for address in state.instances().map(|(address, _)| address).chain(only_in_doubt) {
            let stops = follow(&statements, &address)?;
            let destination = implied(config, &statements, stops.last().unwrap_or(&address));
            if destination != address {
                wanted.push((stops.len(), address, destination));
            }
        }
        // Along a chain, what is nearest to the end goes first.
        wanted.sort();
        let mut moves = Self::default();
        wanted.into_iter().for_each(|(_, from, to)| moves.rebind(state, from, to));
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
        if let Some(doubt) = state.doubts.remove(&from) {
            state.doubts.insert(to.clone(), doubt);
            let detail = format!("Until an apply has moved it to {to}, \"settle state rm\" knows it as {from}.");
            self.warnings.push(Diagnostic::warning("A create in doubt has a new address", detail));
        }
        if let Some(instance) = state.take(&from) {
            state.put(&to, instance);
            self.origins.insert(to, from);
        }
    }
}

/// The addresses that the statements lead through.
fn follow(statements: &[Statement], start: &InstanceAddr) -> Result<Vec<InstanceAddr>> {
    let (mut stops, mut used) = (Vec::new(), BTreeSet::new());
    loop {
        let at = stops.last().unwrap_or(start);
        let mut unused = statements.iter().enumerate().filter(|(index, _)| !used.contains(index));
        let Some((index, next)) = unused.find_map(|(index, it)| Some((index, it.destination(at)?))) else {
            return Ok(stops);
        };
        if next == *start || stops.contains(&next) {
            let detail = format!("The moved blocks lead from {next} back to itself, so it has no final address.");
            return Err(Diagnostic::error("Cyclic dependency in move statements", detail)
                .at(&statements[index].moved.span)
                .into());
        }
        used.insert(index);
        stops.push(next);
    }
}

/// A block that gains `count` keeps its object as the first instance, and the reverse.
fn implied(config: &Config, statements: &[Statement], address: &InstanceAddr) -> InstanceAddr {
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
        if let Some(key) = rekeyed(&call.repetition, key) {
            let called = ModuleAddr(address.resource.module.0[..=depth].into());
            if !statements.iter().any(|it| it.concerns(&called, None)) {
                let mut steps = moved.resource.module.0.to_vec();
                steps[depth].1 = key;
                moved.resource.module = ModuleAddr(steps.into());
            }
        }
        module = child;
    }
    let resource = module.resources.get(&address.resource.name).filter(|_| address.mode() == Mode::Managed);
    if let Some(key) = resource.and_then(|resource| rekeyed(&resource.repetition, &address.key))
        && !statements.iter().any(|it| it.concerns(&address.resource.module, Some(&address.resource)))
    {
        moved.key = key;
    }
    moved
}

fn check_unambiguous(statements: &[Statement]) -> Result<()> {
    let (mut by_source, mut by_destination) = (BTreeMap::new(), BTreeMap::new());
    let mut diagnostics = Diagnostics::default();
    for statement in statements {
        let Moved { from, to, span } = statement.moved;
        let key = |end| (statement.module, statement.is_whole(), end);
        let clash = match (by_source.insert(key(from), to), by_destination.insert(key(to), from)) {
            _ if from == to => format!("{from} is moved to itself."),
            (Some(other), _) if other != to => format!("{from} is moved both to {other} and to {to}."),
            (_, Some(other)) if other != from => format!("Both {other} and {from} are moved to {to}."),
            _ => continue,
        };
        diagnostics.push(Diagnostic::error("Ambiguous move statements", clash).at(span));
    }
    diagnostics.or(())
}

/// Nothing may move away from an address that the configuration still has. Needs the instances, so it comes last.
pub fn check_vacated(world: &World) -> Diagnostics {
    let declared = |statement: &Statement, holder: &ModuleAddr| -> Result<bool> {
        let inside = |steps: &Steps| world.frame(&ModuleAddr([&holder.0, steps].concat().into()));
        Ok(match &statement.moved.from {
            Target::Module(from) => match from.0.split_last().filter(|_| statement.is_whole()) {
                Some(((call, _), way)) => inside(way)?.is_some_and(|frame| frame.module.calls.contains_key(call)),
                None => inside(&from.0)?.is_some(),
            },
            Target::Resource(from) => {
                let Some(frame) = inside(&from.resource.module.0)? else { return Ok(false) };
                let Some(resource) = frame.module.resources.get(&from.resource.name) else { return Ok(false) };
                statement.is_whole() || world.expansion(&frame, resource)?.contains(&from.key)
            }
        })
    };
    let offends = |statement: &&Statement| {
        let holders = world.instances_of(statement.module);
        holders.is_ok_and(|it| it.frames.iter().any(|frame| declared(statement, &frame.address).unwrap_or(false)))
    };
    let refuse = |statement: &Statement| {
        let Moved { from, to, span } = statement.moved;
        let detail = format!("{from} is moved to {to}, but is still declared. Remove or rename its block.");
        Diagnostic::error("Moved object still exists", detail).at(span)
    };
    statements(world.config).iter().filter(offends).map(refuse).collect()
}
