//! The instances of modules and of resources: what `count`, `for_each` and `enabled` came to.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use super::eval_scope::{EvalScope, Names};
use super::module_instance::{ModuleInstance, RepetitionData};
use crate::Str;
use crate::address::{InstanceKey, ModuleAddr, ModulePath, ResourceName};
use crate::config::{Config, Module, Repetition, Resource};
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Error, Result};
use crate::engine::reporter::Reporter;
use crate::eval::Expansion;
use crate::value::Value;

/// All instances of all blocks together. Nested repetition multiplies, so a limit on each block is not enough.
const MOST_INSTANCES: usize = 500_000;

/// The instances that one call makes in one instance of its caller.
pub struct CallInstances<'e> {
    pub expansion: Expansion,
    pub instances: Vec<Rc<ModuleInstance<'e>>>,
}

/// All instances of a module.
pub struct ModuleInstances<'e> {
    pub known: Vec<Rc<ModuleInstance<'e>>>,
    /// The outermost call on the way whose instances are unknown, if there may be more than these.
    pub unknown: Option<ModulePath>,
}

/// `None` stands for a failure, which has been reported.
type Remembered<K, V> = RefCell<HashMap<K, Option<Rc<V>>>>;

pub struct Expansions<'e> {
    config: &'e Config,
    reporter: Rc<Reporter>,
    pub root: Rc<ModuleInstance<'e>>,
    next_id: Cell<usize>,
    instance_count: Cell<usize>,
    calls: Remembered<(usize, Str), CallInstances<'e>>,
    modules: Remembered<ModulePath, ModuleInstances<'e>>,
    resources: Remembered<(usize, ResourceName), Expansion>,
}

impl<'e> Expansions<'e> {
    pub fn new(config: &'e Config, reporter: Rc<Reporter>) -> Self {
        let root = ModuleInstance {
            id: 0,
            address: ModuleAddr::default(),
            module: config.root(),
            parent: None,
            repetition: RepetitionData::unknown(),
        };
        Self {
            config,
            reporter,
            root: Rc::new(root),
            next_id: Cell::new(1),
            instance_count: Cell::new(0),
            calls: RefCell::default(),
            modules: RefCell::default(),
            resources: RefCell::default(),
        }
    }

    pub fn of_resource(
        &self,
        names: &dyn Names<'e>,
        within: &Rc<ModuleInstance<'e>>,
        resource: &Resource,
    ) -> Result<Rc<Expansion>> {
        let key = (within.id, resource.name.clone());
        self.remember(&self.resources, key, || self.expand(names, within, &resource.repetition))
    }

    pub fn of_call(
        &self,
        names: &dyn Names<'e>,
        caller: &Rc<ModuleInstance<'e>>,
        name: &Str,
    ) -> Result<Rc<CallInstances<'e>>> {
        self.remember(&self.calls, (caller.id, name.clone()), || {
            let repetition = &caller.module.calls[name].repetition;
            let module = &self.config.modules[&caller.module.path.child(name)];
            let mut expansion = self.expand(names, caller, repetition)?;
            let mut instances = Vec::new();
            if names.phase().is_validating() {
                // One instance stands for all, so that a module which gets none is checked too.
                instances.push(self.child(caller, module, InstanceKey::None, RepetitionData::unknown()));
                if repetition.expr().is_some() {
                    expansion = Expansion::Unknown;
                }
            } else {
                for key in expansion.keys() {
                    let data = RepetitionData::of(&expansion, &key);
                    instances.push(self.child(caller, module, key, data));
                }
            }
            Ok(CallInstances { expansion, instances })
        })
    }

    pub fn of_module(&self, names: &dyn Names<'e>, path: &ModulePath) -> Result<Rc<ModuleInstances<'e>>> {
        self.remember(&self.modules, path.clone(), || {
            let Some((parent, name)) = path.parent() else {
                return Ok(ModuleInstances { known: vec![self.root.clone()], unknown: None });
            };
            let callers = self.of_module(names, &parent)?;
            let mut all = ModuleInstances { known: Vec::new(), unknown: callers.unknown.clone() };
            for caller in &callers.known {
                let call = self.of_call(names, caller, name)?;
                all.known
                    .extend(call.instances.iter().filter(|it| self.config.override_of(&it.address).is_none()).cloned());
                if all.unknown.is_none() && matches!(call.expansion, Expansion::Unknown) {
                    all.unknown = Some(path.clone());
                }
            }
            Ok(all)
        })
    }

    /// The module instance at `address`, if the configuration has it.
    pub fn find(&self, names: &dyn Names<'e>, address: &ModuleAddr) -> Result<Option<Rc<ModuleInstance<'e>>>> {
        let mut instance = self.root.clone();
        for step in address.0.iter() {
            if !instance.module.calls.contains_key(&step.0) {
                return Ok(None);
            }
            let call = self.of_call(names, &instance, &step.0)?;
            match call.instances.binary_search_by(|child| child.address.0.last().cmp(&Some(step))) {
                Ok(at) if self.config.override_of(&call.instances[at].address).is_none() => {
                    instance = call.instances[at].clone();
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(instance))
    }

    /// Stands for the module instance at `address`, as deep as its modules are still configured. It evaluates no
    /// repetition, since a delete waits for nothing that one could refer to.
    pub fn after_removal(&self, address: &ModuleAddr) -> Rc<ModuleInstance<'e>> {
        let mut instance = self.root.clone();
        for (call, key) in address.0.iter() {
            let Some(module) = self.config.modules.get(&instance.module.path.child(call)) else { break };
            instance = self.child(&instance, module, key.clone(), RepetitionData::of_key(key));
        }
        instance
    }

    pub fn are_too_many(&self) -> bool {
        self.instance_count.get() > MOST_INSTANCES
    }

    /// Forgets the repetitions that have an unknown in them, and the module instances made from those.
    pub fn forget_unknowns(&self) {
        self.resources.borrow_mut().retain(|_, expansion| expansion.as_deref().is_none_or(is_wholly_known));
        let mut calls = self.calls.borrow_mut();
        let before = calls.len();
        calls.retain(|_, call| call.as_ref().is_none_or(|call| is_wholly_known(&call.expansion)));
        if calls.len() < before {
            self.modules.borrow_mut().clear();
        }
    }

    fn child(
        &self,
        caller: &Rc<ModuleInstance<'e>>,
        module: &'e Module,
        key: InstanceKey,
        repetition: RepetitionData,
    ) -> Rc<ModuleInstance<'e>> {
        let id = self.next_id.replace(self.next_id.get() + 1);
        let address = caller.address.child(module.path.0.last().expect("a child has a name"), key);
        Rc::new(ModuleInstance { id, address, module, parent: Some(caller.clone()), repetition })
    }

    fn remember<K: Hash + Eq, V>(
        &self,
        known: &Remembered<K, V>,
        key: K,
        find: impl FnOnce() -> Result<V>,
    ) -> Result<Rc<V>> {
        if let Some(found) = known.borrow().get(&key) {
            return found.clone().ok_or(Error::Reported);
        }
        let found = self.reporter.keep(find()).map(Rc::new);
        known.borrow_mut().insert(key, found.as_ref().ok().cloned());
        found
    }

    fn expand(
        &self,
        names: &dyn Names<'e>,
        within: &Rc<ModuleInstance<'e>>,
        repetition: &Repetition,
    ) -> Result<Expansion> {
        let expansion = EvalScope::new(names, within).expand(repetition)?;
        // Only the block that crosses the limit is blamed for it.
        if self.are_too_many() {
            return Err(Error::Reported);
        }
        let count = match &expansion {
            Expansion::Count(count) => usize::try_from(*count).unwrap_or(usize::MAX),
            Expansion::Each(entries) => entries.len(),
            Expansion::Single(_) | Expansion::Unknown => 1,
        };
        self.instance_count.set(self.instance_count.get().saturating_add(count));
        if self.are_too_many() {
            let detail = format!(
                "With this block the configuration has more than {MOST_INSTANCES} instances, which is the limit."
            );
            let span = repetition.expr().map(|expr| expr.span.clone());
            return Err(Diagnostic { span, ..Diagnostic::error("Too many instances", detail) }.into());
        }
        Ok(expansion)
    }
}

fn is_wholly_known(expansion: &Expansion) -> bool {
    match expansion {
        Expansion::Each(entries) => entries.values().all(Value::is_wholly_known),
        Expansion::Single(_) | Expansion::Count(_) => true,
        Expansion::Unknown => false,
    }
}
