//! The instances of modules and of resources.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::{Phase, World};
use crate::Str;
use crate::address::{InstanceKey, ModuleAddr, ModulePath, ResourceName};
use crate::config::{Module, Repetition, Resource};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval::Expansion;
use crate::value::{Type, Value};

/// All instances of all blocks together. Nested repetition multiplies, so a limit on each block is not enough.
const MOST_INSTANCES: usize = 500_000;

/// One instance of a module.
pub struct Frame<'e> {
    pub id: usize,
    pub address: ModuleAddr,
    pub module: &'e Module,
    pub parent: Option<Rc<Frame<'e>>>,
    /// What the call's arguments see.
    pub each: Each,
}

/// What `count.index` or `each.key`, and `each.value`, stand for.
#[derive(Clone, Debug)]
pub struct Each {
    pub key: Value,
    pub value: Value,
}

impl Each {
    pub fn of(expansion: &Expansion, key: &InstanceKey) -> Self {
        let value = match (expansion, key) {
            (Expansion::Each(entries), InstanceKey::Str(name)) => entries.get(name).cloned(),
            _ => None,
        };
        Self { key: key.into(), value: value.unwrap_or_else(|| Value::unknown(Type::Dynamic)) }
    }

    pub fn unknown() -> Self {
        Self { key: Value::unknown(Type::Dynamic), value: Value::unknown(Type::Dynamic) }
    }
}

/// The instances that one call makes in one instance of its caller.
pub struct Call<'e> {
    pub expansion: Expansion,
    pub frames: Vec<Rc<Frame<'e>>>,
}

/// All instances of a module.
pub struct Instances<'e> {
    pub frames: Vec<Rc<Frame<'e>>>,
    /// The outermost call on the way whose instances are unknown, if there may be more than these.
    pub unknown: Option<ModulePath>,
}

type Remembered<K, V> = RefCell<HashMap<K, Option<Rc<V>>>>;

pub struct Frames<'e> {
    root: Rc<Frame<'e>>,
    made: Cell<usize>,
    instances: Cell<usize>,
    calls: Remembered<(usize, Str), Call<'e>>,
    modules: Remembered<ModulePath, Instances<'e>>,
    resources: Remembered<(usize, ResourceName), Expansion>,
}

impl<'e> Frames<'e> {
    pub fn new(module: &'e Module) -> Self {
        let root =
            Rc::new(Frame { id: 0, address: ModuleAddr::default(), module, parent: None, each: Each::unknown() });
        let (calls, modules, resources) = Default::default();
        Self { root, made: Cell::new(1), instances: Cell::new(0), calls, modules, resources }
    }

    /// Forgets the repetitions that have an unknown in them, and the module instances made from those.
    pub fn forget_unknowns(&self) {
        let is_known = |expansion: &Expansion| match expansion {
            Expansion::Each(entries) => entries.values().all(Value::is_wholly_known),
            Expansion::Single(_) | Expansion::Count(_) => true,
            Expansion::Unknown => false,
        };
        self.resources.borrow_mut().retain(|_, expansion| expansion.as_deref().is_none_or(is_known));
        let mut calls = self.calls.borrow_mut();
        let before = calls.len();
        calls.retain(|_, call| call.as_ref().is_none_or(|call| is_known(&call.expansion)));
        if calls.len() < before {
            self.modules.borrow_mut().clear();
        }
    }

    fn child(&self, parent: &Rc<Frame<'e>>, module: &'e Module, key: InstanceKey, each: Each) -> Rc<Frame<'e>> {
        let id = self.made.replace(self.made.get() + 1);
        let address = parent.address.child(module.path.0.last().expect("a child has a name"), key);
        Rc::new(Frame { id, address, module, parent: Some(parent.clone()), each })
    }
}

impl<'e> World<'e> {
    pub fn root(&self) -> Rc<Frame<'e>> {
        self.frames.root.clone()
    }

    fn remember<K: std::hash::Hash + Eq, V>(
        &self,
        known: &Remembered<K, V>,
        key: K,
        find: impl FnOnce() -> Result<V>,
    ) -> Result<Rc<V>> {
        if let Some(found) = known.borrow().get(&key) {
            return found.clone().ok_or_else(Diagnostics::default);
        }
        let found = self.reported(find()).map(Rc::new);
        known.borrow_mut().insert(key, found.as_ref().ok().cloned());
        found
    }

    fn expand(&self, frame: &Rc<Frame<'e>>, repetition: &Repetition) -> Result<Expansion> {
        let site = self.site(frame);
        let expansion = site.guarded(Expansion::of(repetition, &site))?;
        let count = match &expansion {
            Expansion::Count(count) => usize::try_from(*count).unwrap_or(usize::MAX),
            Expansion::Each(entries) => entries.len(),
            Expansion::Single(_) | Expansion::Unknown => 1,
        };
        let before = self.frames.instances.replace(self.frames.instances.get().saturating_add(count));
        if before > MOST_INSTANCES {
            return Err(Diagnostics::default());
        }
        if self.has_too_many_instances() {
            let detail = format!(
                "With this block the configuration has more than {MOST_INSTANCES} instances, which is the limit."
            );
            let span = repetition.expr().map(|expr| expr.span.clone());
            return Err(Diagnostic { span, ..Diagnostic::error("Too many instances", detail) }.into());
        }
        Ok(expansion)
    }

    pub fn has_too_many_instances(&self) -> bool {
        self.frames.instances.get() > MOST_INSTANCES
    }

    pub fn expansion(&self, frame: &Rc<Frame<'e>>, resource: &Resource) -> Result<Rc<Expansion>> {
        self.remember(&self.frames.resources, (frame.id, resource.name.clone()), || {
            self.expand(frame, &resource.repetition)
        })
    }

    pub fn call(&self, parent: &Rc<Frame<'e>>, name: &Str) -> Result<Rc<Call<'e>>> {
        self.remember(&self.frames.calls, (parent.id, name.clone()), || {
            let repetition = &parent.module.calls[name].repetition;
            let module = &self.config.modules[&parent.module.path.child(name)];
            let frame = |key, each| self.frames.child(parent, module, key, each);
            let expansion = self.expand(parent, repetition)?;
            if self.phase == Phase::Validate {
                let expansion = if repetition.expr().is_some() { Expansion::Unknown } else { expansion };
                return Ok(Call { expansion, frames: vec![frame(InstanceKey::None, Each::unknown())] });
            }
            let frames =
                expansion.keys().into_iter().map(|key| frame(key.clone(), Each::of(&expansion, &key))).collect();
            Ok(Call { expansion, frames })
        })
    }

    pub fn instances_of(&self, path: &ModulePath) -> Result<Rc<Instances<'e>>> {
        self.remember(&self.frames.modules, path.clone(), || {
            let Some((parent, name)) = path.parent() else {
                return Ok(Instances { frames: vec![self.root()], unknown: None });
            };
            let parents = self.instances_of(&parent)?;
            let mut all = Instances { frames: Vec::new(), unknown: parents.unknown.clone() };
            for parent in &parents.frames {
                let call = self.call(parent, name)?;
                all.frames.extend(call.frames.iter().cloned());
                if matches!(call.expansion, Expansion::Unknown) {
                    all.unknown.get_or_insert_with(|| path.clone());
                }
            }
            Ok(all)
        })
    }

    /// A stand-in for the module instance at `address`, as deep as its modules are still configured. It evaluates no
    /// repetition, since a delete waits for nothing that one could refer to.
    pub fn frame_after_removal(&self, address: &ModuleAddr) -> Rc<Frame<'e>> {
        let mut frame = self.root();
        for (call, key) in address.0.iter() {
            let Some(module) = self.config.modules.get(&frame.module.path.child(call)) else { break };
            frame = self.frames.child(&frame, module, key.clone(), Each { key: key.into(), ..Each::unknown() });
        }
        frame
    }

    /// The module instance at `address`, if the configuration has it.
    pub fn frame(&self, address: &ModuleAddr) -> Result<Option<Rc<Frame<'e>>>> {
        let mut frame = self.root();
        for step in address.0.iter() {
            if !frame.module.calls.contains_key(&step.0) {
                return Ok(None);
            }
            let call = self.call(&frame, &step.0)?;
            match call.frames.binary_search_by(|child| child.address.0.last().cmp(&Some(step))) {
                Ok(at) => frame = call.frames[at].clone(),
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(frame))
    }
}
