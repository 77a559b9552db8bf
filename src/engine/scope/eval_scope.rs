//! The scope of one expression: a module instance, and perhaps a resource instance in it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rand::SeedableRng;

use super::module_instance::{ModuleInstance, RepetitionData};
use super::phase::Phase;
use crate::Str;
use crate::address::{InstanceKey, ResourceName};
use crate::config::syntax::Expr;
use crate::config::{Repetition, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::engine::error::{Error, Result};
use crate::engine::run::Run;
use crate::eval::{self, Chance, CheckedBody, Environment, Expansion, ProviderFunction, Scope};
use crate::value::{Marks, Type, Value};

/// Where a scope looks up the names that a module declares. Their values come from further scopes.
pub trait Names<'e> {
    fn run(&self) -> &'e Run;
    fn phase(&self) -> &Phase;
    fn environment(&self) -> &Environment;
    /// Warns if the attribute is one that a provider has deprecated.
    fn note_read(&self, object: &Value, attribute: &Str, span: &Span);
    fn variable(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<Value>;
    fn local(&self, within: &Rc<ModuleInstance<'e>>, name: &Str) -> Result<Value>;
    /// The value of `TYPE.NAME`: an object, a tuple of them, or an object of them.
    fn resource(&self, within: &Rc<ModuleInstance<'e>>, name: &ResourceName) -> Result<Value>;
    /// The value of `module.NAME`. Where one output is named, the others, which may not be ready, are left out.
    fn call(
        &self,
        within: &Rc<ModuleInstance<'e>>,
        call: &Str,
        key: &InstanceKey,
        output: Option<&Str>,
    ) -> Result<Value>;
}

/// What `timestamp()` and `uuid()` draw on. It does not come from the run's seed, which is printed.
#[derive(Clone, Copy)]
pub struct ImpureInputs {
    now: jiff::Timestamp,
    seed: [u8; 32],
}

impl ImpureInputs {
    pub fn draw() -> Self {
        Self { now: jiff::Timestamp::now(), seed: rand::random() }
    }
}

pub struct EvalScope<'w, 'e> {
    names: &'w dyn Names<'e>,
    pub module: Rc<ModuleInstance<'e>>,
    repetition: Option<RepetitionData>,
    self_object: Option<Value>,
    impure: Option<ImpureInputs>,
    chance: OnceCell<Chance>,
    met_failure: Cell<bool>,
}

impl<'w, 'e> EvalScope<'w, 'e> {
    pub fn new(names: &'w dyn Names<'e>, module: &Rc<ModuleInstance<'e>>) -> Self {
        Self {
            names,
            module: module.clone(),
            repetition: None,
            self_object: None,
            impure: None,
            chance: OnceCell::new(),
            met_failure: Cell::new(false),
        }
    }

    /// The scope of the arguments of the call that made `called`.
    pub fn of_call(names: &'w dyn Names<'e>, called: &ModuleInstance<'e>) -> Option<Self> {
        Some(Self::new(names, called.parent.as_ref()?).with_repetition(called.repetition.clone()))
    }

    pub fn with_repetition(self, repetition: RepetitionData) -> Self {
        Self { repetition: Some(repetition), ..self }
    }

    pub fn with_self(self, object: Value) -> Self {
        Self { self_object: Some(object), ..self }
    }

    pub fn with_impure(self, impure: ImpureInputs) -> Self {
        Self { impure: Some(impure), ..self }
    }

    pub fn phase(&self) -> &Phase {
        self.names.phase()
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        self.conclude(eval::evaluate(expr, self))
    }

    pub fn evaluate_body(&self, body: &CheckedBody) -> Result<Value> {
        let value = self.conclude(body.evaluate(self))?;
        self.names.run().learn_declared_secret(&value);
        Ok(value)
    }

    pub fn expand(&self, repetition: &Repetition) -> Result<Expansion> {
        self.conclude(Expansion::of(repetition, self))
    }

    fn conclude<T>(&self, result: Result<T, Diagnostics>) -> Result<T> {
        let met_failure = self.met_failure.take();
        match result {
            Err(own) if !own.is_empty() => Err(Error::Failed(own)),
            Ok(value) if !met_failure => Ok(value),
            // Something that it read has failed, and `try` must not hide that.
            _ => Err(Error::Reported),
        }
    }

    fn look_up(&self, subject: &Subject, span: &Span) -> Result<Value> {
        let (names, module, setup) = (self.names, &self.module, &self.names.run().setup);
        if let Some(error) = module.module.latent_errors.iter().find(|error| error.span.as_ref() == Some(span)) {
            return Err(error.clone().into());
        }
        let out_of_place =
            || Diagnostic::error("Invalid reference", format!("{} has no meaning here.", span.text())).at(span);
        let repetition = || self.repetition.as_ref().ok_or_else(out_of_place);
        let key = |ty| repetition().map(|it| if it.key.is_known() { it.key.clone() } else { Value::unknown(ty) });
        Ok(match subject {
            Subject::Variable(name) => names.variable(module, name)?,
            Subject::Local(name) => names.local(module, name)?,
            Subject::Resource(name) => names.resource(module, name)?,
            Subject::Module { call, key, output } => names.call(module, call, key, output.as_ref())?,
            Subject::CountIndex => key(Type::Number)?,
            Subject::EachKey => key(Type::String)?,
            Subject::EachValue => repetition()?.value.clone(),
            Subject::SelfObject => self.self_object.clone().ok_or_else(out_of_place)?,
            Subject::PathModule => path_text(&module.module.dir),
            Subject::PathRoot => path_text(&setup.config.root().dir),
            Subject::PathCwd => path_text(&setup.cwd),
            Subject::Workspace => setup.workspace.clone().into(),
            Subject::Applying => Value::from(self.phase().is_applying()).marked(Marks::EPHEMERAL),
            Subject::ProviderFunction { .. } => return Err(out_of_place().into()),
        })
    }
}

fn path_text(path: &std::path::Path) -> Value {
    Value::string(if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() })
}

impl Scope for EvalScope<'_, '_> {
    fn environment(&self) -> &Environment {
        self.names.environment()
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value, Diagnostics> {
        self.look_up(subject, span).map_err(|error| {
            self.met_failure.set(true);
            error.into_diagnostics()
        })
    }

    fn note_read(&self, object: &Value, attribute: &Str, span: &Span) {
        if !self.module.module.ignores_deprecations {
            self.names.note_read(object, attribute, span);
        }
    }

    fn chance(&self) -> Option<&Chance> {
        if !matches!(self.phase(), Phase::Apply { .. } | Phase::Console) {
            return None;
        }
        Some(self.chance.get_or_init(|| {
            let ImpureInputs { now, seed } = self.impure.unwrap_or_else(ImpureInputs::draw);
            Chance { now, rng: RefCell::new(SeedableRng::from_seed(seed)) }
        }))
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction, Diagnostics> {
        let prepared = &self.names.run().prepared;
        let unknown = |detail: String| Err(Diagnostic::error("Call to unknown function", detail).at(span).into());
        let binding = self.module.module.provider_bindings.get(&(provider.clone(), alias.cloned()));
        let source = binding.map(|binding| &binding.config.source);
        let Some((schemas, host)) = source.and_then(|it| prepared.schemas.get(it).zip(prepared.function_hosts.get(it)))
        else {
            return unknown(format!(
                "The configuration calls no functions of a provider named {provider:?} in this module."
            ));
        };
        let Some(signature) = schemas.functions().get(name).cloned() else {
            let near = did_you_mean(name, schemas.functions().keys());
            return unknown(format!("The provider {provider:?} has no function {name:?}.{near}"));
        };
        let (host, name) = (host.clone(), name.to_owned());
        let call = move |arguments: &[Value]| {
            host.call_function(&name, arguments).map_err(|error| (error.message, error.argument))
        };
        Ok(ProviderFunction { signature, call: Box::new(call) })
    }
}
