//! The objects of resources as expressions see them: planned or just written, and otherwise as stored.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::phase::Phase;
use crate::address::{BlockAddr, InstanceAddr, InstanceKey, Mode, ResourceAddr};
use crate::config::Repetition;
use crate::engine::error::{Error, Result};
use crate::engine::run::Run;
use crate::eval::Expansion;
use crate::lifecycle;
use crate::schema::Schema;
use crate::state::State;
use crate::value::{Marks, Type, Value};

/// Why expressions cannot see a block's instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    Deferred,
    Failed,
}

pub struct Objects<'e> {
    run: &'e Run,
    /// Only read here.
    state: Rc<RefCell<State>>,
    /// What is seen in place of the stored objects.
    newer: RefCell<HashMap<InstanceAddr, Value>>,
    hidden: RefCell<HashMap<BlockAddr, Hidden>>,
    /// Each resource with all its instances, kept until one of them changes.
    whole: RefCell<HashMap<ResourceAddr, Value>>,
}

impl<'e> Objects<'e> {
    pub fn new(run: &'e Run, state: Rc<RefCell<State>>) -> Self {
        Self { run, state, newer: RefCell::default(), hidden: RefCell::default(), whole: RefCell::default() }
    }

    pub fn set(&self, address: &InstanceAddr, value: Value) {
        self.run.secrets.learn(&value);
        self.whole.borrow_mut().remove(&address.resource);
        self.newer.borrow_mut().insert(address.clone(), value);
    }

    /// A failure is never taken back.
    pub fn hide(&self, block: BlockAddr, why: Hidden) {
        let mut hidden = self.hidden.borrow_mut();
        let entry = hidden.entry(block).or_insert(why);
        if why == Hidden::Failed {
            *entry = why;
        }
    }

    /// All instances of a resource, in the shape that its repetition gives. `expand` is called only if they show.
    pub(super) fn resource(
        &self,
        address: ResourceAddr,
        repetition: &Repetition,
        phase: &Phase,
        expand: impl FnOnce() -> Result<Rc<Expansion>>,
    ) -> Result<Value> {
        if let Some(value) = self.whole.borrow().get(&address) {
            return Ok(value.clone());
        }
        let block = address.block();
        let hidden = self.hidden.borrow().get(&block).copied();
        if hidden == Some(Hidden::Failed) {
            return Err(Error::Reported);
        }
        let schema = &self.run.prepared.resources[&block].schema;
        let marks = if block.name.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        let unknown = || Value::unknown(schema.block.ty().clone()).marked(marks);
        let is_stored = || block.name.mode == Mode::Managed && self.state.borrow().resources.contains_key(&address);

        let value = if hidden.is_some() || phase.is_validating() {
            match repetition {
                Repetition::Single => unknown(),
                _ => Value::unknown(Type::Dynamic).marked(marks),
            }
        } else if phase.sees_only_stored() && is_stored() {
            self.stored_instances(&address, repetition, schema)
        } else {
            let expansion = expand()?;
            let instance = |key| self.instance(&address.instance(key), schema).unwrap_or_else(unknown);
            in_shape_of(&expansion, expansion.keys().into_iter().map(instance).collect())
        };
        self.whole.borrow_mut().insert(address, value.clone());
        Ok(value)
    }

    fn instance(&self, address: &InstanceAddr, schema: &Schema) -> Option<Value> {
        if let Some(value) = self.newer.borrow().get(address) {
            return Some(value.clone());
        }
        let state = self.state.borrow();
        let value = lifecycle::decode(schema, state.instance(address)?.current.as_ref()?)?.value;
        self.run.secrets.learn(&value);
        Some(value)
    }

    /// Unknown if their keys do not fit the repetition.
    fn stored_instances(&self, address: &ResourceAddr, repetition: &Repetition, schema: &Schema) -> Value {
        let unknown = || Value::unknown(Type::Dynamic);
        let value = |key: &InstanceKey| self.instance(&address.instance(key.clone()), schema).unwrap_or_else(unknown);
        let state = self.state.borrow();
        let keys = state.resources.get(address).into_iter().flat_map(|resource| resource.instances.keys());
        match repetition {
            Repetition::Count(_) => {
                let indexes: Vec<_> = keys.filter(|key| matches!(key, InstanceKey::Int(_))).collect();
                let is_unbroken = indexes.last() == Some(&&InstanceKey::Int((indexes.len() as u64).saturating_sub(1)));
                if is_unbroken { Value::tuple(indexes.into_iter().map(value)) } else { unknown() }
            }
            Repetition::ForEach(_) => {
                let named: Vec<_> =
                    keys.filter_map(|key| Some((Value::from(key).as_str()?.clone(), value(key)))).collect();
                if named.is_empty() { unknown() } else { Value::object(named) }
            }
            Repetition::Single | Repetition::Enabled(_) => value(&InstanceKey::None),
        }
    }
}

/// Puts one value for each key into the shape that the repetition gives.
pub fn in_shape_of(expansion: &Expansion, mut values: Vec<Value>) -> Value {
    match expansion {
        Expansion::Single(_) => values.pop().unwrap_or_else(|| Value::null(Type::Dynamic)),
        Expansion::Count(_) => Value::tuple(values),
        Expansion::Each(entries) => Value::object(entries.keys().cloned().zip(values)),
        Expansion::Unknown => Value::unknown(Type::Dynamic),
    }
}
