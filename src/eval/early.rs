//! Evaluation before any provider runs, for module sources and backends.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Environment, Scope, evaluate, variable};
use crate::Str;
use crate::config::syntax::Expr;
use crate::config::{Module, Subject};
use crate::diagnostic::{Diagnostic, Result, Span, did_you_mean};
use crate::value::Value;

/// Evaluates from variables, locals, paths and the workspace alone.
/// `modules` runs from the root to the one that holds `expr`. `inputs` are the values given for root variables.
pub fn early(
    expr: &Expr,
    modules: &[&Module],
    inputs: &BTreeMap<Str, Value>,
    workspace: &str,
    environment: &Environment,
) -> Result<Value> {
    let Some((module, callers)) = modules.split_last() else { return evaluate(expr, environment) };
    let values = RefCell::default();
    evaluate(expr, &Early { module, callers, inputs, workspace, environment, values: &values })
}

/// Like [`early`] in the root module, where `others` can be referred to as well.
pub fn early_with(
    expr: &Expr,
    root: &Module,
    inputs: &BTreeMap<Str, Value>,
    workspace: &str,
    environment: &Environment,
    others: &BTreeMap<Subject, Value>,
) -> Result<Value> {
    let known = others.iter().map(|(subject, value)| ((0, subject.clone()), Some(Ok(value.clone()))));
    let values = RefCell::new(known.collect());
    evaluate(expr, &Early { module: root, callers: &[], inputs, workspace, environment, values: &values })
}

/// Locals and variables by the depth of their module. `None` while one is being evaluated.
type Values = BTreeMap<(usize, Subject), Option<Result<Value>>>;

#[derive(Clone, Copy)]
struct Early<'a> {
    module: &'a Module,
    callers: &'a [&'a Module],
    inputs: &'a BTreeMap<Str, Value>,
    workspace: &'a str,
    environment: &'a Environment,
    values: &'a RefCell<Values>,
}

impl Scope for Early<'_> {
    fn environment(&self) -> &Environment {
        self.environment
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        match subject {
            Subject::Local(name) => self.once(subject, span, || self.local(name, span)),
            Subject::Variable(name) => self.once(subject, span, || self.variable(name, span)),
            Subject::PathModule => Ok(Value::string(self.module.dir.to_string_lossy())),
            Subject::PathRoot => Ok(Value::string(self.callers.first().unwrap_or(&self.module).dir.to_string_lossy())),
            Subject::PathCwd => {
                let dir = &self.environment.dir;
                Ok(Value::string(std::path::absolute(dir).as_ref().unwrap_or(dir).to_string_lossy()))
            }
            Subject::Workspace => Ok(self.workspace.into()),
            _ => {
                if let Some(Some(given)) = self.values.borrow().get(&(self.callers.len(), subject.clone())) {
                    return given.clone();
                }
                let detail = format!(
                    "This value is needed before anything is planned, so it can use only variables, locals, paths and \
                     the workspace, and not {}.",
                    span.text()
                );
                Err(Diagnostic::error("Dynamic value in static context", detail).at(span).into())
            }
        }
    }
}

impl Early<'_> {
    fn once(&self, subject: &Subject, span: &Span, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let key = (self.callers.len(), subject.clone());
        if let Some(entry) = self.values.borrow().get(&key) {
            return entry.clone().unwrap_or_else(|| {
                let detail = format!("The value of {} depends on itself.", span.text());
                Err(Diagnostic::error("Circular reference", detail).at(span).into())
            });
        }
        self.values.borrow_mut().insert(key.clone(), None);
        let result = work();
        self.values.borrow_mut().insert(key, Some(result.clone()));
        result
    }

    fn local(&self, name: &Str, span: &Span) -> Result<Value> {
        let locals = &self.module.locals;
        let local = locals.get(name).ok_or_else(|| undeclared("local value", name, locals.keys(), span))?;
        evaluate(&local.value, self)
    }

    fn variable(&self, name: &Str, span: &Span) -> Result<Value> {
        let variables = &self.module.variables;
        let declared = variables.get(name).ok_or_else(|| undeclared("input variable", name, variables.keys(), span))?;
        if declared.constant == Some(false) {
            let detail = format!("This value is needed before anything is planned, but {name:?} has const = false.");
            return Err(Diagnostic::error("Dynamic value in static context", detail).at(span).into());
        }
        let Some((module, callers)) = self.callers.split_last() else {
            return variable(declared, self.inputs.get(name).cloned(), None);
        };
        let call = self.module.path.0.last().and_then(|call| module.calls.get(call));
        let argument = call.and_then(|call| call.arguments.get(name)).map(|argument| &argument.value);
        let given = argument.map(|expr| evaluate(expr, &Early { module, callers, ..*self })).transpose()?;
        variable(declared, given, argument.map(|expr| &expr.span))
    }
}

fn undeclared<'a>(kind: &str, name: &str, declared: impl Iterator<Item = &'a Str>, span: &Span) -> Diagnostic {
    let detail = format!("This module declares no {kind} named {name:?}.{}", did_you_mean(name, declared));
    Diagnostic::error(format!("Reference to undeclared {kind}"), detail).at(span)
}
