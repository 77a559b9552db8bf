//! The scope of one expression: a module instance, and perhaps a resource instance in it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rand::SeedableRng;

use super::{Each, Frame, Phase, World};
use crate::Str;
use crate::address::InstanceAddr;
use crate::config::Subject;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span, did_you_mean};
use crate::eval::{self, Chance, Environment, Form, ProviderFunction, Scope};
use crate::value::{Marks, Type, Value};

/// What `timestamp()` and `uuid()` draw on. It does not come from the run's seed, which is printed.
#[derive(Clone, Copy)]
pub struct Luck(jiff::Timestamp, [u8; 32]);

impl Luck {
    pub fn draw() -> Self {
        Self(jiff::Timestamp::now(), rand::random())
    }
}

pub struct Site<'w, 'e> {
    pub world: &'w World<'e>,
    pub frame: Rc<Frame<'e>>,
    each: Option<Each>,
    own: Option<Value>,
    luck: Option<Luck>,
    chance: OnceCell<Chance>,
    met_failure: Cell<bool>,
}

impl<'e> World<'e> {
    pub fn site<'w>(&'w self, frame: &Rc<Frame<'e>>) -> Site<'w, 'e> {
        let (chance, met_failure) = Default::default();
        Site { world: self, frame: frame.clone(), each: None, own: None, luck: None, chance, met_failure }
    }

    /// The site of an instance that is being deleted, whose module instance may be gone too.
    pub fn site_after_removal<'w>(&'w self, address: &InstanceAddr) -> Site<'w, 'e> {
        let each = Each { key: (&address.key).into(), ..Each::unknown() };
        self.site(&self.frame_after_removal(&address.resource.module)).with_each(each)
    }
}

impl Site<'_, '_> {
    pub fn with_each(self, each: Each) -> Self {
        Self { each: Some(each), ..self }
    }

    pub fn with_self(self, own: Value) -> Self {
        Self { own: Some(own), ..self }
    }

    pub fn with_luck(self, luck: Luck) -> Self {
        Self { luck: Some(luck), ..self }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        self.guarded(eval::evaluate(expr, self))
    }

    pub fn fill(&self, form: &Form) -> Result<Value> {
        let value = self.guarded(form.evaluate(self))?;
        self.world.engine.secrets.learn(&value);
        Ok(value)
    }

    /// `try` must not hide that something it read has failed.
    pub fn guarded<T>(&self, result: Result<T>) -> Result<T> {
        if self.met_failure.take() { Err(result.err().unwrap_or_default()) } else { result }
    }

    fn lookup(&self, subject: &Subject, span: &Span) -> Result<Value> {
        let (world, frame) = (self.world, &self.frame);
        let out_of_place =
            || Diagnostic::error("Invalid reference", format!("{} has no meaning here.", span.text())).at(span);
        let each = || self.each.as_ref().ok_or_else(out_of_place);
        let key = |ty: Type| each().map(|each| if each.key.is_known() { each.key.clone() } else { Value::unknown(ty) });
        Ok(match subject {
            Subject::Variable(name) => world.variable(frame, name)?,
            Subject::Local(name) => world.local(frame, name)?,
            Subject::Resource(name) => world.resource(frame, name)?,
            Subject::Module { call, key, output } => world.module(frame, call, key, output.as_ref())?,
            Subject::CountIndex => key(Type::Number)?,
            Subject::EachKey => key(Type::String)?,
            Subject::EachValue => each()?.value.clone(),
            Subject::SelfObject => self.own.clone().ok_or_else(out_of_place)?,
            Subject::PathModule => path_text(&frame.module.dir),
            Subject::PathRoot => path_text(&world.config.root().dir),
            Subject::PathCwd => path_text(&world.engine.setup.cwd),
            Subject::Workspace => world.engine.setup.workspace.clone().into(),
            Subject::Applying => Value::from(world.phase == Phase::Apply).marked(Marks::EPHEMERAL),
            Subject::ProviderFunction { .. } => return Err(out_of_place().into()),
        })
    }
}

fn path_text(path: &std::path::Path) -> Value {
    Value::string(if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() })
}

impl Scope for Site<'_, '_> {
    fn environment(&self) -> &Environment {
        &self.world.environment
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        self.lookup(subject, span).inspect_err(|_| self.met_failure.set(true))
    }

    fn chance(&self) -> Option<&Chance> {
        matches!(self.world.phase, Phase::Apply | Phase::Console).then(|| {
            self.chance.get_or_init(|| {
                let Luck(now, seed) = self.luck.unwrap_or_else(Luck::draw);
                Chance { now, rng: RefCell::new(SeedableRng::from_seed(seed)) }
            })
        })
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction> {
        let prepared = &self.world.engine.prepared;
        let unknown =
            |detail: String| Diagnostics::from(Diagnostic::error("Call to unknown function", detail).at(span));
        let binding = self.frame.module.provider_bindings.get(&(provider.clone(), alias.cloned()));
        let source = binding.map(|binding| &binding.config.source);
        let Some((schemas, host)) = source.and_then(|it| prepared.schemas.get(it).zip(prepared.function_hosts.get(it)))
        else {
            return Err(unknown(format!(
                "The configuration calls no functions of a provider named {provider:?} in this module."
            )));
        };
        let Some(signature) = schemas.functions().get(name).cloned() else {
            let near = did_you_mean(name, schemas.functions().keys());
            return Err(unknown(format!("The provider {provider:?} has no function {name:?}.{near}")));
        };
        let (host, name) = (host.clone(), name.to_owned());
        let call = move |arguments: &[Value]| {
            host.call_function(&name, arguments).map_err(|error| (error.message, error.argument))
        };
        Ok(ProviderFunction { signature, call: Box::new(call) })
    }
}
