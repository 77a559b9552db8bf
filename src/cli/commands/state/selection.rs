//! What an address on the command line selects in a state.

use crate::address::{InstanceAddr, InstanceKey, Target};
use crate::diagnostic::Diagnostic;
use crate::state::State;

/// The stored instances that `target` covers. Only a module takes a search, so a script may name every instance.
pub fn covered(target: &Target, state: &State) -> Vec<InstanceAddr> {
    match target {
        Target::Module(_) => {
            state.instances().map(|(address, _)| address).filter(|each| target.contains(each)).collect()
        }
        Target::Resource(InstanceAddr { resource, key: InstanceKey::None }) => {
            let keys = state.resources.get(resource).into_iter().flat_map(|stored| stored.instances.keys());
            keys.map(|key| resource.instance(key.clone())).collect()
        }
        Target::Resource(address) => state.instance(address).map(|_| address.clone()).into_iter().collect(),
    }
}

/// The creates in doubt that `target` covers.
pub fn in_doubt<'a>(target: &'a Target, state: &'a State) -> impl Iterator<Item = &'a InstanceAddr> {
    state.doubts.keys().filter(|address| target.contains(address))
}

pub fn no_match(target: &Target) -> Diagnostic {
    Diagnostic::error(format!("The state has nothing at {target}"), "\"settle state list\" shows what it has.")
}
