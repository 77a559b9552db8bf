//! What the expressions of a test file see outside its assertions: variables, and the outputs of earlier runs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rand::SeedableRng;

use super::suite::{Inputs, Subject as Tested};
use crate::Str;
use crate::config::{Module, Subject, TestFile};
use crate::diagnostic::{Diagnostic, Result, Span, did_you_mean};
use crate::eval::{self, Chance, Environment, Scope};
use crate::value::Value;

/// What the runs of one file share.
#[derive(Default)]
pub struct Memory {
    /// Each is evaluated once, so that all runs get the same `uuid()`.
    pub variables: RefCell<BTreeMap<Str, Value>>,
    /// An object for each run that has ended.
    pub outputs: RefCell<BTreeMap<Str, Value>>,
}

pub struct TestScope<'a> {
    file: &'a TestFile,
    pub module: &'a Module,
    given: &'a Inputs,
    memory: &'a Memory,
    environment: Environment,
    chance: Chance,
    evaluating: RefCell<Vec<Str>>,
    /// The variables that have been asked for.
    pub used: RefCell<BTreeMap<Str, Value>>,
}

impl<'a> TestScope<'a> {
    pub fn new(file: &'a TestFile, tested: &'a Tested, memory: &'a Memory, dir: &std::path::Path) -> Self {
        let now = jiff::Timestamp::now();
        Self {
            file,
            module: tested.config.root(),
            given: &tested.given,
            memory,
            environment: Environment { dir: dir.to_owned(), planned_at: Some(now), ..Environment::default() },
            chance: Chance { now, rng: RefCell::new(SeedableRng::from_seed(rand::random())) },
            evaluating: RefCell::default(),
            used: RefCell::default(),
        }
    }

    /// The value that the file or the command gives a variable, if any, and where.
    pub fn variable(&self, name: &Str) -> Result<Option<(Value, Option<Span>)>> {
        // In its own expression, a variable means the value that was given from outside.
        let is_own = self.evaluating.borrow().last() == Some(name);
        let expr = self.file.values.get(name).filter(|_| !is_own);
        let remembered = self.memory.variables.borrow().get(name).cloned();
        let span = expr.map(|expr| expr.span.clone());
        let found = match (remembered, expr) {
            (Some(value), _) => Some((value, span)),
            (None, Some(expr)) => {
                if self.evaluating.borrow().contains(name) {
                    let detail = format!("The value of var.{name} depends on itself.");
                    return Err(Diagnostic::error("Circular reference", detail).at(&expr.span).into());
                }
                self.evaluating.borrow_mut().push(name.clone());
                let value = eval::deeper(|| eval::evaluate(expr, self));
                self.evaluating.borrow_mut().pop();
                let value = value?;
                self.memory.variables.borrow_mut().insert(name.clone(), value.clone());
                Some((value, span))
            }
            (None, None) => self.given_from_outside(name)?,
        };
        if let Some((value, _)) = &found {
            self.used.borrow_mut().insert(name.clone(), value.clone());
        }
        Ok(found)
    }

    fn given_from_outside(&self, name: &Str) -> Result<Option<(Value, Option<Span>)>> {
        let given = self.given.get(name).cloned();
        let Some(declared) = self.file.variables.get(name) else { return Ok(given) };
        let (value, span) = given.unzip();
        let span = span.flatten();
        Ok(Some((eval::variable(declared, value, span.as_ref())?, span)))
    }

    fn resolve_variable(&self, name: &Str, span: &Span) -> Result<Value> {
        if let Some((value, _)) = self.variable(name)? {
            return Ok(value);
        }
        if let Some(declared) = self.module.variables.get(name).filter(|declared| declared.default.is_some()) {
            return eval::variable(declared, None, None);
        }
        let known = self.file.values.keys().chain(self.file.variables.keys()).chain(self.module.variables.keys());
        let detail = format!(
            "The variable {name:?} has no value here. Set it in the file's variables block, or with -var.{}",
            did_you_mean(name, known)
        );
        Err(Diagnostic::error("Reference to unavailable variable", detail).at(span).into())
    }
}

impl Scope for TestScope<'_> {
    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn chance(&self) -> Option<&Chance> {
        Some(&self.chance)
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        if let Subject::Variable(name) = subject {
            return self.resolve_variable(name, span);
        }
        let outputs = subject.named_under("run").and_then(|run| self.memory.outputs.borrow().get(run).cloned());
        outputs.ok_or_else(|| {
            let detail = format!("{} is needed before the run that gives it has ended.", span.text());
            Diagnostic::error("Reference to unavailable run", detail).at(span).into()
        })
    }
}
