//! The `moved` blocks of a configuration, and where they lead an address.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, Mode, ModuleAddr, ModulePath, ResourceName, Target};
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
    calls: HashSet<(&'c Steps, &'c Str)>,
    resources: HashSet<(&'c Steps, &'c ResourceName)>,
}

fn last_key(target: &Target) -> &InstanceKey {
    match target {
        Target::Module(module) => module.0.last().map_or(&InstanceKey::None, |(_, key)| key),
        Target::Resource(instance) => &instance.key,
    }
}

/// The module instance that holds the last call, and that call's name.
fn call_of(steps: &Steps) -> Option<(&Steps, &Str)> {
    steps.split_last().map(|((call, _), way)| (way, call))
}

impl Statement<'_> {
    /// An address that it would move, were that in the state.
    fn example(&self) -> InstanceAddr {
        let holder: Vec<_> = self.module.0.iter().map(|call| (call.clone(), InstanceKey::None)).collect();
        let within = |module: &ModuleAddr| ModuleAddr([&holder, &*module.0].concat().into());
        match &self.moved.from {
            Target::Resource(from) => {
                within(&from.resource.module).resource(&from.resource.name).instance(from.key.clone())
            }
            Target::Module(from) => {
                let any = ResourceName { mode: Mode::Managed, type_name: "*".into(), name: "*".into() };
                within(from).resource(&any).instance(InstanceKey::None)
            }
        }
    }

    /// With a key at either end it moves one instance, and otherwise all.
    pub fn is_whole(&self) -> bool {
        [&self.moved.from, &self.moved.to].into_iter().all(|end| *last_key(end) == InstanceKey::None)
    }

    /// How many module calls lead from the root to its source, and whether that is a resource.
    fn source_depth(&self) -> (usize, bool) {
        match &self.moved.from {
            Target::Module(from) => (self.module.0.len() + from.0.len(), false),
            Target::Resource(from) => (self.module.0.len() + from.resource.module.0.len(), true),
        }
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
        all.sort_by_key(|it| (Reverse(it.source_depth()), Reverse(it.module.0.len()), it.is_whole()));
        let mut by_module: HashMap<_, Index> = HashMap::new();
        for (position, &Statement { module, moved }) in all.iter().enumerate() {
            let index = by_module.entry(&*module.0).or_default();
            index.by_source.entry(&moved.from).or_default().push(position);
            for end in [&moved.from, &moved.to] {
                match end {
                    Target::Module(module) => index.calls.extend(call_of(&module.0)),
                    Target::Resource(it) => _ = index.resources.insert((&it.resource.module.0, &it.resource.name)),
                }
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
        self.above(called).any(|(index, rest)| call_of(rest).is_some_and(|call| index.calls.contains(&call)))
    }

    /// The same for a resource.
    pub fn name_resource(&self, module: &Steps, name: &ResourceName) -> bool {
        self.above(module).any(|(index, rest)| index.resources.contains(&(rest, name)))
    }

    /// Finds cycles and clashes, whatever the state holds.
    pub fn check(&self) -> Result<()> {
        let mut by_destination = BTreeMap::new();
        let mut diagnostics = Diagnostics::default();
        for (position, statement) in self.all.iter().enumerate() {
            let Moved { from, to, span } = statement.moved;
            let other_source = by_destination.insert((statement.module, statement.is_whole(), to), from);
            let clash = match (self.rival(position), other_source) {
                _ if from == to => format!("{from} is moved to itself."),
                (Some(other), _) => format!("{from} is moved both to {other} and to {to}."),
                (_, Some(other)) if other != from => format!("Both {other} and {from} are moved to {to}."),
                _ => continue,
            };
            diagnostics.push(Diagnostic::error("Ambiguous move statements", clash).at(span));
        }
        diagnostics.or(())?;
        self.all.iter().try_for_each(|statement| self.follow(&statement.example()).map(drop))
    }

    /// Where an earlier statement, of any module, moves the very same thing, if that is somewhere else.
    fn rival(&self, position: usize) -> Option<String> {
        let statement = &self.all[position];
        let example = statement.example();
        let mut earlier = self.candidates(&example).into_iter().filter(|&it| it < position).map(|it| &self.all[it]);
        let rival = earlier.find(|other| {
            other.is_whole() == statement.is_whole()
                && other.source_depth() == statement.source_depth()
                && last_key(&other.moved.from) == last_key(&statement.moved.from)
                && other.destination(&example) != statement.destination(&example)
        })?;
        let place = if rival.module == statement.module { String::new() } else { format!(" in {}", rival.module) };
        Some(format!("{}{place}", rival.moved.to))
    }
}
