//! Evaluates a run's assertions against what it has planned or applied, and says what a false one compared.

use std::collections::BTreeMap;

use super::outcome::Status;
use super::scope::TestScope;
use crate::Str;
use crate::config::syntax::{Expr, ExprKind, Operator};
use crate::config::{Condition, Reference, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::engine::Inspection;
use crate::eval::{self, Chance, Environment, ProviderFunction, Scope};
use crate::value::text::value_text;
use crate::value::{Data, Path, Type, Value};

/// A whole resource has hundreds of attributes. `-verbose` shows them all.
const MOST_LINES_OF_A_VALUE: usize = 40;

pub struct AssertScope<'a> {
    pub test: &'a TestScope<'a>,
    /// From the run's `variables` block.
    pub values: &'a BTreeMap<Str, Value>,
    pub module: &'a Inspection<'a>,
}

impl Scope for AssertScope<'_> {
    fn environment(&self) -> &Environment {
        self.module.environment()
    }

    fn chance(&self) -> Option<&Chance> {
        self.test.chance()
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        if let Some(name) = subject.named_under("output") {
            return self.module.output(name);
        }
        match subject {
            Subject::Variable(name) if !self.test.module.variables.contains_key(name) => {
                self.values.get(name).cloned().map_or_else(|| self.test.resolve(subject, span), Ok)
            }
            _ if subject.named_under("run").is_some() => self.test.resolve(subject, span),
            _ => self.module.resolve(subject, span),
        }
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction> {
        self.module.provider_function(provider, alias, name, span)
    }
}

impl AssertScope<'_> {
    pub fn check(&self, asserts: &[Condition]) -> (Status, Diagnostics) {
        let (mut status, mut diagnostics) = (Status::Pass, Diagnostics::default());
        for assert in asserts {
            match self.failure(assert) {
                Ok(None) => {}
                Ok(Some(failure)) => {
                    status = status.max(Status::Fail);
                    diagnostics.push(failure);
                }
                Err(errors) => {
                    status = Status::Error;
                    diagnostics.extend(errors);
                }
            }
        }
        (status, diagnostics)
    }

    fn failure(&self, Condition { condition, error_message }: &Condition) -> Result<Option<Diagnostic>> {
        let error = |summary: &str, detail: &str| {
            let mut lines = Vec::new();
            self.explain(condition, &mut lines);
            Diagnostic::error(summary, format!("{detail}\n\n{}", lines.join("\n")).trim_end()).at(&condition.span)
        };
        let result = eval::evaluate(condition, self)?.convert(&Type::Bool);
        match result.as_ref().map(Value::data) {
            Ok(Data::Bool(true)) => Ok(None),
            Ok(Data::Bool(false)) => Ok(Some(error("Test assertion failed", &self.message(error_message)))),
            Ok(Data::Unknown(..)) => {
                let detail = "The condition depends on a value that is not known. If that takes an apply, give the run \
                              command = apply or, for a mock, override_during = plan.";
                Err(error("Unknown condition value", detail).into())
            }
            _ => Err(error("Invalid condition result", "A condition must be true or false.").into()),
        }
    }

    fn message(&self, expr: &Expr) -> String {
        let message = match eval::evaluate(expr, self) {
            Ok(message) if !message.marks_deep().is_empty() => {
                return "The error message is not shown, because it holds a sensitive or ephemeral value.".into();
            }
            Ok(message) => message.convert(&Type::String).ok().and_then(|text| text.as_str().cloned()),
            Err(errors) => {
                let cause = errors.first().map(|error| error.detail.as_str()).unwrap_or_default();
                return format!("The error message could not be evaluated. {cause}");
            }
        };
        message.map_or("The error message is null, not known yet, or no string.".into(), |text| text.trim().into())
    }

    /// Adds a line for each side of a comparison that did not hold, or else for each reference.
    fn explain(&self, expr: &Expr, lines: &mut Vec<String>) {
        match &expr.kind {
            ExprKind::Wrapped(inner) => self.explain(inner, lines),
            ExprKind::Binary(left, Operator::And | Operator::Or, right) => {
                for side in [left, right] {
                    if !eval::evaluate(side, self).is_ok_and(|value| value.as_bool() == Some(true)) {
                        eval::deeper(|| self.explain(side, lines));
                    }
                }
            }
            ExprKind::Binary(left, _, right) => {
                for side in [left, right].into_iter().filter(|side| !matches!(side.kind, ExprKind::Literal(_))) {
                    if let Ok(value) = eval::evaluate(side, self) {
                        add_line(&side.span.text().split_whitespace().collect::<Vec<_>>().join(" "), &value, lines);
                    }
                }
            }
            _ => {
                for (name, value) in expr.references().iter().filter_map(|reference| self.referent(reference)) {
                    add_line(&name, &value, lines);
                }
            }
        }
    }

    /// The name and the value of as much of the reference as there is.
    fn referent(&self, Reference { subject, rest, span, .. }: &Reference) -> Option<(String, Value)> {
        let name = match subject {
            Subject::Variable(name) => format!("var.{name}"),
            Subject::Local(name) => format!("local.{name}"),
            Subject::Resource(name) => name.to_string(),
            Subject::Module { call, .. } => format!("module.{call}"),
            _ => return None,
        };
        let (mut value, mut path) = (self.resolve(subject, span).ok()?, Path::default());
        for step in &rest.0 {
            let Some(child) = value.child(step) else { break };
            value = child.clone().marked(value.marks());
            path.0.push(step.clone());
        }
        let path = path.to_string();
        let dot = if path.is_empty() || path.starts_with(['[', '.']) { "" } else { "." };
        Some((format!("{name}{dot}{path}"), value))
    }
}

fn add_line(name: &str, value: &Value, lines: &mut Vec<String>) {
    let text = value_text(value);
    let mut shown: Vec<&str> = text.lines().take(MOST_LINES_OF_A_VALUE).collect();
    if text.lines().count() > shown.len() {
        shown.push("...");
    }
    let line = format!("  {name} is {}", shown.join("\n  "));
    if !lines.contains(&line) {
        lines.push(line);
    }
}
