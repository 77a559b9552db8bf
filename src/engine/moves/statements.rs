//! The `moved` blocks of a configuration, and where they lead an address.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, ModulePath, ResourceName, Target};
use crate::config::{Config, Moved};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

pub type Steps = [(Str, InstanceKey)];

/// A `moved` block, with the module that holds it.
pub struct Statement<'c> {
    pub module: &'c ModulePath,
    pub moved: &'c Moved,
}

/// Indexed, because a script may write a `moved` block for every instance.
pub struct Statements<'c> {
    /// The narrowest come first: of those that fit an address, that is the one meant for it.
    pub all: Vec<Statement<'c>>,
    by_module: HashMap<&'c [Str], Index<'c>>,
}

/// The statements of one module.
#[derive(Default)]
struct Index<'c> {
    /// Their positions among all.
    by_source: HashMap<&'c Target, Vec<usize>>,
    /// The module calls and the resources at either end.
    calls: HashSet<ModulePath>,
    resources: HashSet<(&'c Steps, &'c ResourceName)>,
}

fn last_key(target: &Target) -> &InstanceKey {
    match target {
        Target::Module(module) => module.0.last().map_or(&InstanceKey::None, |(_, key)| key),
        Target::Resource(instance) => &instance.key,
    }
}

impl Statement<'_> {
    /// With a key at either end it moves one instance, and otherwise all.
    pub fn is_whole(&self) -> bool {
        [&self.moved.from, &self.moved.to].into_iter().all(|end| *last_key(end) == InstanceKey::None)
    }

    /// `address` must be within the module that holds the statement.
    fn destination(&self, address: &InstanceAddr) -> Option<InstanceAddr> {
        let (holder, rest) = address.resource.module.0.split_at(self.module.0.len());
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
}

impl<'c> Statements<'c> {
    pub fn of(config: &'c Config) -> Self {
        let modules = config.modules.values();
        let mut all: Vec<_> =
            modules.flat_map(|it| it.moved.iter().map(|moved| Statement { module: &it.path, moved })).collect();
        all.sort_by_key(|it| (matches!(it.moved.from, Target::Module(_)), Reverse(it.module.0.len()), it.is_whole()));
        let mut by_module: HashMap<_, Index> = HashMap::new();
        for (position, &Statement { module, moved }) in all.iter().enumerate() {
            let index = by_module.entry(&*module.0).or_default();
            index.by_source.entry(&moved.from).or_default().push(position);
            for end in [&moved.from, &moved.to] {
                match end {
                    Target::Module(module) => index.calls.insert(module.path()),
                    Target::Resource(it) => index.resources.insert((&it.resource.module.0, &it.resource.name)),
                };
            }
        }
        Self { all, by_module }
    }

    /// The statements of each module on the way to `module`, with the rest of the way from there.
    fn above<'a>(&'a self, module: &'a Steps) -> impl Iterator<Item = (&'a Index<'c>, &'a Steps)> {
        let path: Vec<_> = module.iter().map(|(call, _)| call.clone()).collect();
        (0..=module.len()).filter_map(move |depth| Some((self.by_module.get(&path[..depth])?, &module[depth..])))
    }

    /// The positions of the statements whose source is the address, its resource, or a module that it is in.
    fn candidates(&self, address: &InstanceAddr) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        for (index, rest) in self.above(&address.resource.module.0) {
            let mut look_up = |source| found.extend(index.by_source.get(&source).into_iter().flatten());
            for key in [&address.key, &InstanceKey::None] {
                look_up(Target::Resource(
                    ModuleAddr(rest.into()).resource(&address.resource.name).instance(key.clone()),
                ));
            }
            for (depth, (call, key)) in rest.iter().enumerate() {
                for key in [key, &InstanceKey::None] {
                    look_up(Target::Module(ModuleAddr(rest[..depth].into()).child(call, key.clone())));
                }
            }
        }
        found
    }

    /// The addresses that the statements lead through.
    pub fn follow(&self, start: &InstanceAddr) -> Result<Vec<InstanceAddr>> {
        let (mut stops, mut used) = (Vec::new(), BTreeSet::new());
        loop {
            let at = stops.last().unwrap_or(start);
            let mut unused = self.candidates(at).into_iter().filter(|index| !used.contains(index));
            let Some((index, next)) = unused.find_map(|index| Some((index, self.all[index].destination(at)?))) else {
                return Ok(stops);
            };
            if next == *start || stops.contains(&next) {
                let detail = format!("The moved blocks lead from {next} back to itself, so it has no final address.");
                let error = Diagnostic::error("Cyclic dependency in move statements", detail);
                return Err(error.at(&self.all[index].moved.span).into());
            }
            used.insert(index);
            stops.push(next);
        }
    }

    /// Whether either end of a statement is this module call, which rules out an implied move of it.
    pub fn name_call(&self, called: &Steps) -> bool {
        self.above(called).any(|(index, rest)| index.calls.contains(&ModuleAddr(rest.into()).path()))
    }

    /// The same for a resource.
    pub fn name_resource(&self, module: &Steps, name: &ResourceName) -> bool {
        self.above(module).any(|(index, rest)| index.resources.contains(&(rest, name)))
    }

    pub fn check_unambiguous(&self) -> Result<()> {
        let (mut by_source, mut by_destination) = (BTreeMap::new(), BTreeMap::new());
        let mut diagnostics = Diagnostics::default();
        for statement in &self.all {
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
}
