//! The values of variables, locals, outputs, module calls and resources, and the scopes that see them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::budget::Budget;
use super::eval_scope::{EvalScope, Names};
use super::expansions::{Expansions, ModuleInstances};
use super::module_instance::{ModuleInstance, RepetitionData};
use super::objects::{Objects, in_shape_of};
use super::phase::Phase;
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, ModulePath, ResourceName};
use crate::config::{Resource, Variable};
use crate::diagnostic::{Diagnostic, Span};
use crate::engine::error::{Error, Result};
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::eval::{self, Environment, Expansion};
use crate::state::State;
use crate::value::{Marks, Type, Value};

/// A chain of locals recurses once for each link, so the stack grows when less than this is left.
const STACK_RESERVE_BYTES: usize = 256 * 1024;
const STACK_GROWTH_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Variable(Str),
    Local(Str),
    Output(Str),
    /// With one output, or with all.
    Call(Str, Option<Str>),
}

pub struct Namespace<'e> {
    run: &'e Run,
    phase: Phase,
    environment: Environment,
    reporter: Rc<Reporter>,
    expansions: Expansions<'e>,
    pub objects: Objects<'e>,
    pub budget: Budget,
    /// By module instance. `None` stands for a failure, which has been reported.
    values: RefCell<HashMap<(usize, Name), Option<Value>>>,
    last_variables: eval::LastVariables,
    /// The places where a deprecated attribute has been read, by file and offset.
    deprecated_reads: RefCell<HashSet<(String, u32)>>,
}

impl<'e> Namespace<'e> {
    pub fn new(
        run: &'e Run,
        phase: Phase,
        planned_at: jiff::Timestamp,
        state: Rc<RefCell<State>>,
        reporter: Rc<Reporter>,
    ) -> Self {
        let environment = Environment {
            dir: run.setup.dir.clone(),
            planned_at: (!phase.is_validating()).then_some(planned_at),
            console: matches!(phase, Phase::Console),
        };
        Self {
            run,
            budget: Budget::new(&phase, reporter.clone()),
            phase,
            environment,
            expansions: Expansions::new(run.config(), reporter.clone()),
            reporter,
            objects: Objects::new(run, state),
            values: RefCell::default(),
            last_variables: Default::default(),
            deprecated_reads: RefCell::default(),
        }
    }

    pub fn scope(&self, within: &Rc<ModuleInstance<'e>>) -> EvalScope<'_, 'e> {
        EvalScope::new(self, within)
    }

    pub fn root_scope(&self) -> EvalScope<'_, 'e> {
        self.scope(&self.expansions.root)
    }

    /// The scope of the arguments of the call that made `called`. The root has none.
    pub fn call_scope(&self, called: &ModuleInstance<'e>) -> Option<EvalScope<'_, 'e>> {
        EvalScope::of_call(self, called)
    }

    /// The scope of an instance that is being deleted, whose module instance may be gone too.
    pub fn scope_after_removal(&self, address: &InstanceAddr) -> EvalScope<'_, 'e> {
        let within = self.expansions.after_removal(&address.resource.module);
        self.scope(&within).with_repetition(RepetitionData::of_key(&address.key))
    }

    pub fn instances_of(&self, module: &ModulePath) -> Result<Rc<ModuleInstances<'e>>> {
        self.expansions.of_module(self, module)
    }

    /// The module instance at `address`, if the configuration has it.
    pub fn module_instance(&self, address: &ModuleAddr) -> Result<Option<Rc<ModuleInstance<'e>>>> {
        self.expansions.find(self, address)
    }

    pub fn expansion(&self, within: &Rc<ModuleInstance<'e>>, resource: &Resource) -> Result<Rc<Expansion>> {
        self.expansions.of_resource(self, within, resource)
    }

    pub fn is_past_a_limit(&self) -> bool {
        self.expansions.are_too_many() || self.budget.is_spent()
    }

    pub fn root_output(&self, name: &Str) -> Result<Value> {
        self.output(&self.expansions.root, name)
    }

    pub fn output(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<Value> {
        if let Some(outputs) = self.run.config().override_of(&within.address) {
            return Ok(outputs.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic)));
        }
        self.remember(within, Name::Output(name.clone()), || {
            let output = &within.module.outputs[name];
            let mut value = self.scope(within).evaluate(&output.value)?;
            if let Some(constraint) = &output.constraint {
                value = eval::constrain(&value, constraint, |reason| {
                    // The reason may name the keys of a map.
                    let reason = if output.sensitive || output.ephemeral { String::new() } else { format!(": {reason}") };
                    let detail = format!("The value does not fit the type of output {name:?}{reason}.");
                    Diagnostic::error("Invalid output value", detail).at(&output.value.span)
                })?;
            }
            let refuse = |summary: &str, detail: &str| Err(Diagnostic::error(summary, detail).at(&output.span).into());
            if value.marks_deep().contains(Marks::EPHEMERAL) && !output.ephemeral {
                let detail = "The value is ephemeral, so only an output of a child module with `ephemeral = true` can pass it on.";
                return refuse("Output does not allow ephemeral value", detail);
            }
            if within.parent.is_none() {
                if value.marks_deep().contains(Marks::SENSITIVE) && !output.sensitive {
                    let detail = "If you mean to export sensitive data, say so by adding `sensitive = true` to this output.";
                    return refuse("Output refers to sensitive values", detail);
                }
                self.budget.store(&value, &output.span)?;
                // The state knows a root output as sensitive or not only as a whole.
                value = value.unmarked_deep();
            } else {
                self.budget.keep(&value, &output.span)?;
            }
            if output.sensitive {
                value = value.marked(Marks::SENSITIVE);
            }
            if output.ephemeral {
                value = value.marked(Marks::EPHEMERAL);
            }
            Ok(value)
        })
    }

    /// Works out a local now, so that an error in one that nothing reads is found too.
    pub fn check_local(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<()> {
        self.local(within, name).map(drop)
    }

    /// The same for a variable that has passed its validations.
    pub fn accept_variable(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<()> {
        self.variable(within, name)?;
        if self.phase.is_validating() {
            // Validation looks into blocks that the given value would leave without instances, so they must not see it.
            let unknown = eval::variable(&within.module.variables[name], Some(Value::unknown(Type::Dynamic)), None)?;
            self.values.borrow_mut().insert((within.id, Name::Variable(name.clone())), Some(unknown));
        }
        Ok(())
    }

    /// Makes whatever reads the variable from now on fail.
    pub fn reject_variable(&self, within: &ModuleInstance, name: &Str) {
        self.values.borrow_mut().insert((within.id, Name::Variable(name.clone())), None);
    }

    /// While applying, forgets what is not wholly known, after an evaluation that did not wait for its inputs.
    pub fn forget_early_results(&self) {
        if self.phase.is_applying() {
            self.values.borrow_mut().retain(|_, value| value.as_ref().is_none_or(Value::is_wholly_known));
            self.expansions.forget_unknowns();
        }
    }

    fn remember(&self, within: &ModuleInstance, name: Name, find: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let key = (within.id, name);
        if let Some(found) = self.values.borrow().get(&key) {
            return found.clone().ok_or(Error::Reported);
        }
        if self.budget.is_spent() {
            return Err(Error::Reported);
        }
        let found = self.reporter.keep(stacker::maybe_grow(STACK_RESERVE_BYTES, STACK_GROWTH_BYTES, find));
        self.values.borrow_mut().insert(key, found.as_ref().ok().cloned());
        found
    }

    /// What a variable was given, if anything, and where.
    fn given(&self, within: &ModuleInstance<'e>, variable: &Variable) -> Result<(Option<Value>, Option<&'e Span>)> {
        let name = &variable.name;
        if let (Some(scope), Some((call, _))) = (self.call_scope(within), within.address.0.last()) {
            let Some(argument) = scope.module.module.calls[call].arguments.get(name) else { return Ok((None, None)) };
            let (value, span) = (scope.evaluate(&argument.value)?, &argument.value.span);
            return self.budget.keep(&value, span).map(|()| (Some(value), Some(span)));
        }
        let unknown = (Some(Value::unknown(Type::Dynamic)), None);
        Ok(match (&self.phase, self.run.setup.inputs.get(name)) {
            (Phase::Validate, _) => unknown,
            (Phase::Apply { variables, .. }, _) if variables.contains_key(name) => (variables.get(name).cloned(), None),
            (_, Some((given, span))) => (Some(given.clone()), span.as_ref()),
            (Phase::Console, None) if variable.default.is_none() => unknown,
            (_, None) => (None, None),
        })
    }
}

impl<'e> Names<'e> for Namespace<'e> {
    fn run(&self) -> &'e Run {
        self.run
    }

    fn phase(&self) -> &Phase {
        &self.phase
    }

    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn note_read(&self, object: &Value, attribute: &Str, span: &Span) {
        let deprecations = &self.run.prepared.deprecations;
        if !self.phase.is_applying()
            && let Some(block) = deprecations.owner(object, attribute)
            && self.deprecated_reads.borrow_mut().insert((span.source.name.to_string(), span.start))
        {
            self.reporter.report(deprecations.of_read(block, attribute, span));
        }
    }

    fn variable(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<Value> {
        self.remember(within, Name::Variable(name.clone()), || {
            let declared = within.module.variables.get(name).ok_or_else(|| undeclared("variable", name))?;
            let (given, span) = self.given(within, declared)?;
            let convert = |given| eval::variable(declared, given, span).inspect(|value| self.run.secrets.learn(value));
            Ok(self.last_variables.remember((&within.module.path, name), given, convert)?)
        })
    }

    fn local(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<Value> {
        self.remember(within, Name::Local(name.clone()), || {
            let local = within.module.locals.get(name).ok_or_else(|| undeclared("local value", name))?;
            let value = self.scope(within).evaluate(&local.value)?;
            self.budget.keep(&value, &local.value.span).map(|()| value)
        })
    }

    fn resource(&self, within: &Rc<ModuleInstance<'e>>, name: &ResourceName) -> Result<Value> {
        let resource = within.module.resources.get(name).ok_or_else(|| undeclared("resource", &name.to_string()))?;
        let expand = || self.expansion(within, resource);
        self.objects.resource(within.address.resource(name), &resource.repetition, &self.phase, expand)
    }

    fn call(
        &self,
        within: &Rc<ModuleInstance<'e>>,
        call: &Str,
        key: &InstanceKey,
        output: Option<&Str>,
    ) -> Result<Value> {
        let repetition = &within.module.calls.get(call).ok_or_else(|| undeclared("module call", call))?.repetition;
        let called = within.module.path.child(call);
        let only = crate::order::named_output(self.run.config(), &called, repetition, key, output);
        self.remember(within, Name::Call(call.clone(), only.cloned()), || {
            let call = self.expansions.of_call(self, within, call)?;
            if matches!(call.expansion, Expansion::Unknown) {
                return Ok(Value::unknown(Type::Dynamic));
            }
            let mut instances = Vec::new();
            for child in &call.instances {
                let mut outputs = Vec::new();
                for name in child.module.outputs.keys().filter(|name| only.is_none_or(|only| only == *name)) {
                    outputs.push((name.clone(), self.output(child, name)?));
                }
                instances.push(Value::object(outputs));
            }
            Ok(in_shape_of(&call.expansion, instances))
        })
    }
}

/// Loading rules this out for the configuration, but not for what is typed into the console.
fn undeclared(kind: &str, name: &str) -> Diagnostic {
    Diagnostic::error(format!("Reference to undeclared {kind}"), format!("No {kind} named {name:?} is declared."))
}
