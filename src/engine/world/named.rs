//! The values of variables, locals, outputs, module calls and whole resources.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Frame, Hidden, Phase, World};
use crate::Str;
use crate::address::{InstanceKey, Mode, ResourceAddr, ResourceName};
use crate::config::Repetition;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval::{self, Expansion};
use crate::schema::Schema;
use crate::value::{Marks, Type, Value};

/// A chain of locals recurses once for each link, so the stack is grown by the second size when less than the first is left.
const STACK: (usize, usize) = (256 * 1024, 4 * 1024 * 1024);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Variable(Str),
    Local(Str),
    Output(Str),
    /// With one output, or with all.
    Call(Str, Option<Str>),
}

#[derive(Default)]
pub struct Memo {
    /// `None` stands for a failure.
    named: RefCell<HashMap<(usize, Name), Option<Value>>>,
    resources: RefCell<HashMap<ResourceAddr, Value>>,
    variables: eval::LastVariables,
}

impl Memo {
    pub fn forget(&self, resource: &ResourceAddr) {
        self.resources.borrow_mut().remove(resource);
    }
}

impl<'e> World<'e> {
    fn named(&self, frame: &Frame, name: Name, find: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let key = (frame.id, name);
        if let Some(found) = self.memo.named.borrow().get(&key) {
            return found.clone().ok_or_else(Diagnostics::default);
        }
        let found = self.reported(stacker::maybe_grow(STACK.0, STACK.1, find));
        self.memo.named.borrow_mut().insert(key, found.as_ref().ok().cloned());
        found
    }

    /// Forgets what is not wholly known, after an evaluation that did not wait for its inputs.
    pub fn forget_unknowns(&self) {
        self.memo.named.borrow_mut().retain(|_, value| value.as_ref().is_none_or(Value::is_wholly_known));
        self.frames.forget_unknowns();
    }

    /// Makes whatever reads the variable from now on fail.
    pub fn reject_variable(&self, frame: &Frame, name: &Str) {
        self.memo.named.borrow_mut().insert((frame.id, Name::Variable(name.clone())), None);
    }

    /// Makes the variable unknown to whatever reads it from now on.
    pub fn blur_variable(&self, frame: &Frame, name: &Str) -> Result<()> {
        let unknown = eval::variable(&frame.module.variables[name], Some(Value::unknown(Type::Dynamic)), None)?;
        self.memo.named.borrow_mut().insert((frame.id, Name::Variable(name.clone())), Some(unknown));
        Ok(())
    }

    pub fn variable(&self, frame: &Rc<Frame<'e>>, name: &Str) -> Result<Value> {
        self.named(frame, Name::Variable(name.clone()), || {
            let declared = frame.module.variables.get(name).ok_or_else(|| undeclared("variable", name))?;
            let (given, span) = match (&frame.parent, frame.address.0.last()) {
                (Some(parent), Some((call, _))) => match parent.module.calls[call].arguments.get(name) {
                    Some(argument) => {
                        let given = self.site(parent).with_each(frame.each.clone()).evaluate(&argument.value)?;
                        (Some(given), Some(&argument.value.span))
                    }
                    None => (None, None),
                },
                _ if self.phase == Phase::Validate => (Some(Value::unknown(Type::Dynamic)), None),
                _ => match (self.fixed_variables.get(name), self.engine.setup.inputs.get(name)) {
                    (Some(fixed), _) => (Some(fixed.clone()), None),
                    (None, Some((given, span))) => (Some(given.clone()), span.as_ref()),
                    (None, None) if self.phase == Phase::Console && declared.default.is_none() => {
                        (Some(Value::unknown(Type::Dynamic)), None)
                    }
                    (None, None) => (None, None),
                },
            };
            self.memo.variables.remember((&frame.module.path, name), given, |given| {
                eval::variable(declared, given, span).inspect(|value| self.engine.secrets.learn(value))
            })
        })
    }

    pub fn local(&self, frame: &Rc<Frame<'e>>, name: &Str) -> Result<Value> {
        self.named(frame, Name::Local(name.clone()), || {
            self.site(frame)
                .evaluate(&frame.module.locals.get(name).ok_or_else(|| undeclared("local value", name))?.value)
        })
    }

    pub fn output(&self, frame: &Rc<Frame<'e>>, name: &Str) -> Result<Value> {
        self.named(frame, Name::Output(name.clone()), || {
            let output = &frame.module.outputs[name];
            let value = self.site(frame).evaluate(&output.value)?;
            let refuse = |summary: &str, detail: &str| Err(Diagnostic::error(summary, detail).at(&output.span).into());
            let is_root = frame.parent.is_none();
            if value.marks_deep().contains(Marks::EPHEMERAL) && !output.ephemeral {
                let detail = "The value is ephemeral, so only an output of a child module with `ephemeral = true` can pass it on.";
                return refuse("Output does not allow ephemeral value", detail);
            }
            if is_root && value.marks_deep().contains(Marks::SENSITIVE) && !output.sensitive {
                let detail = "If you mean to export sensitive data, say so by adding `sensitive = true` to this output.";
                return refuse("Output refers to sensitive values", detail);
            }
            let flag = |set: bool, mark: Marks| if set { mark } else { Marks::NONE };
            let value = if is_root { value.unmarked_deep() } else { value };
            Ok(value.marked(flag(output.sensitive, Marks::SENSITIVE) | flag(output.ephemeral, Marks::EPHEMERAL)))
        })
    }

    /// The value of `module.NAME`. Where one output is named, the others, which may not be ready, are left out.
    pub fn module(&self, frame: &Rc<Frame<'e>>, call: &Str, key: &InstanceKey, output: Option<&Str>) -> Result<Value> {
        let repetition = &frame.module.calls.get(call).ok_or_else(|| undeclared("module call", call))?.repetition;
        let only = crate::order::named_output(self.config, &frame.module.path.child(call), repetition, key, output);
        self.named(frame, Name::Call(call.clone(), only.cloned()), || {
            let call = self.call(frame, call)?;
            let outputs = |child: &Rc<Frame<'e>>| {
                let names = child.module.outputs.keys().filter(|name| only.is_none_or(|only| only == *name));
                names
                    .map(|name| Ok((name.clone(), self.output(child, name)?)))
                    .collect::<Result<Vec<_>>>()
                    .map(Value::object)
            };
            if matches!(call.expansion, Expansion::Unknown) {
                return Ok(Value::unknown(Type::Dynamic));
            }
            Ok(gather(&call.expansion, call.frames.iter().map(outputs).collect::<Result<_>>()?))
        })
    }

    /// The value of `TYPE.NAME`: an object, a tuple of them, or an object of them.
    pub fn resource(&self, frame: &Rc<Frame<'e>>, name: &ResourceName) -> Result<Value> {
        let address = frame.address.resource(name);
        if let Some(value) = self.memo.resources.borrow().get(&address) {
            return Ok(value.clone());
        }
        let block = frame.module.path.block(name);
        let resource = frame.module.resources.get(name).ok_or_else(|| undeclared("resource", &name.to_string()))?;
        let schema = &self.engine.prepared.resources[&block].schema;
        let marks = if name.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        let unknown = || Value::unknown(schema.block.ty().clone()).marked(marks);
        let hidden = self.hidden.borrow().get(&block).copied();
        let value = match hidden {
            Some(Hidden::Failed) => return Err(Diagnostics::default()),
            _ if hidden.is_some() || self.phase == Phase::Validate => match resource.repetition {
                Repetition::Single => unknown(),
                _ => Value::unknown(Type::Dynamic).marked(marks),
            },
            _ if self.only_stored
                && name.mode == Mode::Managed
                && self.state.borrow().resources.contains_key(&address) =>
            {
                self.stored_instances(&address, &resource.repetition, schema)
            }
            _ => {
                let expansion = self.expansion(frame, resource)?;
                let instance = |key| self.instance(&address.instance(key), schema).unwrap_or_else(unknown);
                gather(&expansion, expansion.keys().into_iter().map(instance).collect())
            }
        };
        self.memo.resources.borrow_mut().insert(address, value.clone());
        Ok(value)
    }

    /// Unknown if their keys do not fit the repetition.
    fn stored_instances(&self, address: &ResourceAddr, repetition: &Repetition, schema: &Schema) -> Value {
        let unknown = || Value::unknown(Type::Dynamic);
        let value = |key: &InstanceKey| self.instance(&address.instance(key.clone()), schema).unwrap_or_else(unknown);
        let state = self.state.borrow();
        let keys = state.resources.get(address).into_iter().flat_map(|resource| resource.instances.keys());
        let found = match repetition {
            Repetition::Count(_) => {
                let indexes: Vec<_> = keys.filter(|key| matches!(key, InstanceKey::Int(_))).collect();
                let is_unbroken = indexes.last() == Some(&&InstanceKey::Int((indexes.len() as u64).saturating_sub(1)));
                is_unbroken.then(|| Value::tuple(indexes.into_iter().map(value)))
            }
            Repetition::ForEach(_) => {
                let named = keys.filter_map(|key| Some((Value::from(key).as_str()?.clone(), value(key))));
                Some(named.collect::<Vec<_>>()).filter(|named| !named.is_empty()).map(Value::object)
            }
            Repetition::Single | Repetition::Enabled(_) => Some(value(&InstanceKey::None)),
        };
        found.unwrap_or_else(unknown)
    }
}

/// Puts one value for each key into the shape that the repetition gives.
fn gather(expansion: &Expansion, mut values: Vec<Value>) -> Value {
    match expansion {
        Expansion::Single(_) => values.pop().unwrap_or_else(|| Value::null(Type::Dynamic)),
        Expansion::Count(_) => Value::tuple(values),
        Expansion::Each(entries) => Value::object(entries.keys().cloned().zip(values)),
        Expansion::Unknown => Value::unknown(Type::Dynamic),
    }
}

/// Loading rules this out for the configuration, but not for what is typed into the console.
fn undeclared(kind: &str, name: &str) -> Diagnostics {
    Diagnostic::error(format!("Reference to undeclared {kind}"), format!("No {kind} named {name:?} is declared."))
        .into()
}
