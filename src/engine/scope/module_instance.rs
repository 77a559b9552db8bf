//! One instance of a module, and what sets one instance of a repeated block apart from the next.

use std::rc::Rc;

use crate::address::{InstanceKey, ModuleAddr};
use crate::config::Module;
use crate::eval::Expansion;
use crate::value::{Type, Value};

pub struct ModuleInstance<'e> {
    /// Unique within a walk, and cheaper to hash than the address.
    pub id: usize,
    pub address: ModuleAddr,
    pub module: &'e Module,
    pub parent: Option<Rc<ModuleInstance<'e>>>,
    /// What the call's arguments see.
    pub repetition: RepetitionData,
}

impl ModuleInstance<'_> {
    /// This instance, its caller, and so on up to the root.
    pub fn ancestry(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |instance| instance.parent.as_ref())
    }
}

/// What `count.index` or `each.key`, and `each.value`, stand for.
#[derive(Clone, Debug)]
pub struct RepetitionData {
    pub key: Value,
    pub value: Value,
}

impl RepetitionData {
    pub fn of(expansion: &Expansion, key: &InstanceKey) -> Self {
        let value = match (expansion, key) {
            (Expansion::Each(entries), InstanceKey::Str(name)) => entries.get(name).cloned(),
            _ => None,
        };
        Self { key: key.into(), value: value.unwrap_or_else(|| Value::unknown(Type::Dynamic)) }
    }

    /// For an instance that the configuration may no longer have.
    pub fn of_key(key: &InstanceKey) -> Self {
        Self { key: key.into(), ..Self::unknown() }
    }

    pub fn unknown() -> Self {
        Self { key: Value::unknown(Type::Dynamic), value: Value::unknown(Type::Dynamic) }
    }
}
