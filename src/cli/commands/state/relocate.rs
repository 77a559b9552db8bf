//! What `state mv` does to a state.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::selection::{covered, in_doubt, no_match};
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, Target};
use crate::diagnostic::Diagnostic;
use crate::state::{Doubt, Instance, State};

/// Instances that have left a state, each with its new address.
pub struct Relocation {
    instances: Vec<(InstanceAddr, Instance)>,
    /// What must be empty before they arrive, besides those addresses.
    vacant: Option<Target>,
}

impl Relocation {
    pub fn take(state: &mut State, from: &Target, to: &Target) -> Result<Self, Diagnostic> {
        let refusal = |detail: &str| Diagnostic::error(format!("Cannot move {from} to {to}"), detail);
        if from == to {
            return Err(refusal("The two addresses are the same."));
        }
        // Left behind, a doubt would not keep the create from being sent again at the new address.
        let makes_room = |address: &InstanceAddr| {
            *from == Target::Resource(address.clone()) && *to == Target::Resource(Doubt::aside(address))
        };
        if let Some(doubtful) = in_doubt(from, state).find(|address| !makes_room(address)) {
            return Err(refusal(&format!("{doubtful} is in doubt. \"settle plan\" says what to do about that first.")));
        }
        let leaving = covered(from, state);
        if leaving.is_empty() {
            return Err(no_match(from));
        }
        let (arriving, vacant) = match (from, to) {
            (Target::Module(_), Target::Resource(_)) => return Err(refusal("A module can only move to a module.")),
            (Target::Module(old), Target::Module(new)) => {
                let rehomed = leaving.iter().map(|address| in_module(address, old, new)).collect::<Option<Vec<_>>>();
                let rehomed =
                    rehomed.ok_or_else(|| refusal("The source has several instances. Name one by its key."))?;
                (rehomed, None)
            }
            (Target::Resource(old), _) => {
                let new = match to {
                    Target::Resource(new) => new.clone(),
                    Target::Module(module) => module.resource(&old.resource.name).instance(old.key.clone()),
                };
                if (old.mode(), old.type_name()) != (new.mode(), new.type_name()) {
                    return Err(refusal("Both must be the same type of resource."));
                }
                if old.key == InstanceKey::None && new.key == InstanceKey::None {
                    let renamed = leaving.iter().map(|each| new.resource.instance(each.key.clone())).collect();
                    (renamed, Some(Target::Resource(new)))
                } else if leaving == [old.clone()] {
                    (vec![new], None)
                } else {
                    return Err(refusal("The source has instances with keys. Name one by its key."));
                }
            }
        };
        state.move_invocations(leaving.iter().zip(&arriving));
        let instances = leaving.iter().filter_map(|address| state.take(address));
        let relocation = Self { instances: arriving.into_iter().zip(instances).collect(), vacant };
        drop_dependencies_on(&leaving, state);
        Ok(relocation)
    }

    pub fn put_into(self, state: &mut State) -> Result<(), Diagnostic> {
        let same = self.instances.iter().map(|(address, _)| address).find(|address| state.instance(address).is_some());
        if let Some(taken) = same.cloned().or_else(|| covered(self.vacant.as_ref()?, state).into_iter().next()) {
            return Err(Diagnostic::error("The destination is taken", format!("The state already has {taken}.")));
        }
        self.instances.into_iter().for_each(|(address, instance)| state.put(&address, instance));
        Ok(())
    }
}

/// `address` with `old` at its start replaced by `new`. A call without a key on both sides keeps the keys that it has.
fn in_module(address: &InstanceAddr, old: &ModuleAddr, new: &ModuleAddr) -> Option<InstanceAddr> {
    let (outer, inner) = address.resource.module.0.split_at_checked(old.0.len())?;
    let mut steps = new.0.to_vec();
    if *outer != *old.0 {
        let (_, key) = steps.last_mut().filter(|(_, key)| *key == InstanceKey::None)?;
        *key = outer.last()?.1.clone();
    }
    steps.extend_from_slice(inner);
    Some(ModuleAddr(steps.into()).resource(&address.resource.name).instance(address.key.clone()))
}

/// Another object may come to have an old address, and an edge to that one could close a cycle. The next apply
/// records the true dependencies again.
fn drop_dependencies_on(moved: &[InstanceAddr], state: &mut State) {
    let mut gone: BTreeSet<_> = moved.iter().map(|each| each.resource.block().to_string()).collect();
    state.resources.keys().for_each(|resource| _ = gone.remove(&resource.block().to_string()));
    for object in state.instances_mut().filter_map(|(_, instance)| instance.current.as_mut()) {
        if object.dependencies.iter().any(|block| gone.contains(&**block)) {
            let kept = object.dependencies.iter().filter(|block| !gone.contains(&***block)).cloned().collect();
            Arc::make_mut(object).dependencies = kept;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `before`, an address that starts with `?` is in doubt.
    fn moved(before: &str, from: &str, to: &str) -> String {
        let provider = "provider[\"terraform.io/builtin/terraform\"]".parse().unwrap();
        let instance = Instance { provider, current: Some(Arc::default()), deposed: Default::default() };
        let mut state = State::default();
        let doubt =
            Doubt { provider: instance.provider.clone(), sent_at: 0, import_id: None, sensitive: Default::default() };
        for address in before.split(' ') {
            match address.strip_prefix('?') {
                Some(address) => _ = state.doubts.insert(address.parse().unwrap(), doubt.clone()),
                None => state.put(&address.parse().unwrap(), instance.clone()),
            }
        }
        match Relocation::take(&mut state, &from.parse().unwrap(), &to.parse().unwrap())
            .and_then(|each| each.put_into(&mut state))
        {
            Ok(()) => state.instances().map(|(address, _)| address.to_string()).collect::<Vec<_>>().join(" "),
            Err(refusal) => refusal.detail,
        }
    }

    #[test]
    fn objects_move_or_the_move_is_refused() {
        for (before, from, to, after) in [
            ("t.a", "t.a", "t.b", "t.b"),
            ("t.a", "t.a", "t.a[0]", "t.a[0]"),
            ("t.a[0] t.a[1]", "t.a", "t.b", "t.b[0] t.b[1]"),
            ("t.a[0] t.a[1]", "t.a[1]", "t.b", "t.a[0] t.b"),
            ("t.a[0]", "t.a", "module.m", "module.m.t.a[0]"),
            (
                "module.m.t.a module.m.module.n.t.b",
                "module.m",
                "module.x[0]",
                "module.x[0].t.a module.x[0].module.n.t.b",
            ),
            ("module.m[0].t.a module.m[1].t.a", "module.m", "module.x", "module.x[0].t.a module.x[1].t.a"),
            ("module.m[0].t.a", "module.m", "module.x[1]", "The source has several instances. Name one by its key."),
            ("t.a[0] t.a[1]", "t.a", "t.b[0]", "The source has instances with keys. Name one by its key."),
            ("t.a t.b[0]", "t.a", "t.b", "The state already has t.b[0]."),
            ("t.a[0] t.a[1]", "t.a[0]", "t.a[1]", "The state already has t.a[1]."),
            ("t.a[0] ?t.a[1]", "t.a[0]", "t.b", "t.b"),
            ("t.a ?t.a", "t.a", "t.a_replaced", "t.a_replaced"),
            ("t.a ?t.a", "t.a", "t.b", "t.a is in doubt. \"settle plan\" says what to do about that first."),
            ("t.a[0] ?t.a[1]", "t.a", "t.b", "t.a[1] is in doubt. \"settle plan\" says what to do about that first."),
            ("t.a", "t.a", "u.a", "Both must be the same type of resource."),
            ("t.a", "t.a", "data.t.a", "Both must be the same type of resource."),
        ] {
            assert_eq!(moved(before, from, to), after, "{from} to {to}");
        }
    }
}
