//! Calls of functions: built-in ones, those of providers, and `try`, `can` and `convert`.

use super::access::Shape;
use super::evaluator::{Evaluator, anything, misfit};
use super::functions::{CallError, Function};
use super::{ProviderFunction, constrain};
use crate::Str;
use crate::config::syntax::{Access, Expr, ExprKind, Operator, TemplatePart, value_arguments};
use crate::config::type_constraint;
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::value::{Data, Marks, Type, Value};

const UNKNOWN_FUNCTION: &str = "Call to unknown function";
const CALL_FAILED: &str = "Error in function call";
const WITHHELD: &str = "the reason is not shown, since it could reveal a sensitive or ephemeral value";

/// What the name in a call stands for.
enum Callee<'a> {
    Try,
    Can,
    Convert,
    Builtin(&'static Function),
    Provider { provider: &'a str, alias: Option<&'a str>, name: &'a str },
}

impl<'a> Callee<'a> {
    fn find(name: &'a str) -> Option<Self> {
        if let Some(rest) = name.strip_prefix("provider::") {
            let (provider, rest) = rest.split_once("::")?;
            let (alias, name) = rest.split_once("::").map_or((None, rest), |(alias, name)| (Some(alias), name));
            return Some(Self::Provider { provider, alias, name });
        }
        match name.strip_prefix("core::").unwrap_or(name) {
            "try" => Some(Self::Try),
            "can" => Some(Self::Can),
            "convert" => Some(Self::Convert),
            name => Function::find(name).map(Self::Builtin),
        }
    }
}

fn no_such_function(name: &str) -> String {
    let short = name.strip_prefix("core::").unwrap_or(name);
    if short.starts_with("assume") {
        return format!("{name:?} is not supported: the assume functions came with OpenTofu 1.13.");
    }
    let hint = did_you_mean(short, Function::names().chain(["try", "can", "convert"]));
    format!("There is no function named {name:?}.{hint}")
}

/// Finds, without evaluating, the calls of functions that do not exist. It passes over the places where evaluation may
/// forgive one: the arms of conditionals, `&&` and `||`, the bodies of loops, and the arguments of `try` and `can`.
pub fn check_functions(expr: &Expr) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        let first = pending.len();
        match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Name(_) | ExprKind::Binary(_, Operator::And | Operator::Or, _) => {}
            ExprKind::Wrapped(inner) | ExprKind::Not(inner) | ExprKind::Negate(inner) => pending.push(inner),
            ExprKind::Binary(left, _, right) => pending.extend([&**left, &**right]),
            ExprKind::Conditional(parts) => pending.push(&parts[0]),
            ExprKind::For(each) => pending.push(&each.collection),
            ExprKind::Tuple(items) => pending.extend(items),
            ExprKind::Object(entries) => pending.extend(entries.iter().flat_map(|(key, value)| [key, value])),
            ExprKind::Traverse(source, steps) => {
                pending.push(source);
                pending.extend(steps.iter().filter_map(|step| match step {
                    Access::Index(key) => Some(key),
                    _ => None,
                }));
            }
            ExprKind::Template(parts) => pending.extend(parts.iter().filter_map(|part| match part {
                TemplatePart::Text(_) => None,
                TemplatePart::Interpolation(expr)
                | TemplatePart::If { condition: expr, .. }
                | TemplatePart::For { collection: expr, .. } => Some(expr),
            })),
            ExprKind::Call { name, arguments, .. } => match Callee::find(name) {
                None => errors.push(Diagnostic::error(UNKNOWN_FUNCTION, no_such_function(name)).at(&expr.span)),
                Some(Callee::Try | Callee::Can) => {}
                Some(_) => pending.extend(value_arguments(name, arguments)),
            },
        }
        pending[first..].reverse();
    }
    errors
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Expr], expand: bool, span: &Span) -> Value {
        if self.constants_only {
            return self.fail(span, "Function calls not allowed", || "Only a literal value can be given here.");
        }
        let scope = self.scope;
        match (Callee::find(name), arguments) {
            (None, _) => self.fail(span, UNKNOWN_FUNCTION, || no_such_function(name)),
            (Some(Callee::Try), [_, ..]) if !expand => self.first_success(arguments, span),
            (Some(Callee::Can), [argument]) if !expand => match self.tentatively(|this| this.value(argument)) {
                (value, true) if !value.is_wholly_known() => Value::unknown(Type::Bool),
                (_, sound) => sound.into(),
            },
            // Expanded arguments are evaluated before the call, so only their number is left to go wrong.
            (Some(Callee::Try), _) => self.invoke(name, arguments, expand, span, |values| match values.first() {
                Some(first) => Ok(if first.is_wholly_known() { first.clone() } else { anything() }),
                None => Err(CallError::new("at least one argument is required", None)),
            }),
            (Some(Callee::Can), _) => self.invoke(name, arguments, expand, span, |values| match values.as_slice() {
                [only] => Ok(if only.is_wholly_known() { true.into() } else { Value::unknown(Type::Bool) }),
                _ => Err(CallError::new("exactly one argument is required", None)),
            }),
            (Some(Callee::Convert), [value, ty]) if !expand => self.convert(value, ty),
            (Some(Callee::Convert), _) => {
                self.fail(span, CALL_FAILED, || "convert takes a value and a type, as in convert(x, list(string)).")
            }
            (Some(Callee::Builtin(function)), _) => {
                self.invoke(name, arguments, expand, span, |values| function.call(values, scope))
            }
            (Some(Callee::Provider { provider, alias, name: short }), _) => {
                match scope.provider_function(&provider.into(), alias.map(Str::from).as_ref(), short, span) {
                    Ok(function) => self.invoke(name, arguments, expand, span, |values| function.invoke(&values)),
                    Err(errors) => self.abort(errors),
                }
            }
        }
    }

    fn convert(&mut self, argument: &Expr, ty: &Expr) -> Value {
        let (value, confidential) = (self.value(argument), self.confidential);
        let refuse = |reason: String| {
            let reason = if confidential { WITHHELD } else { &reason };
            let detail = format!("Argument 1 of convert is unsuitable: {reason}.");
            Diagnostic::error("Invalid function argument", detail).at(&argument.span)
        };
        match type_constraint(ty).and_then(|constraint| constrain(&value, &constraint, refuse)) {
            // As from any function, the result is secret as a whole if a part of the argument is.
            Ok(converted) => converted.marked(value.marks_deep()),
            Err(errors) => {
                self.faults.extend(errors);
                anything()
            }
        }
    }

    fn first_success(&mut self, arguments: &[Expr], span: &Span) -> Value {
        for argument in arguments {
            if let (value, true) = self.tentatively(|this| this.value(argument)) {
                // What is unknown may still fail, and then a later argument would be the result.
                return if value.is_wholly_known() { value } else { anything() };
            }
        }
        let start = self.faults.len();
        if !self.quiet {
            for argument in arguments {
                self.value(argument);
            }
        }
        let faults = self.faults.split_off(start);
        self.fail(span, CALL_FAILED, || {
            let mut reasons: Vec<_> =
                faults.iter().map(|each| format!("\n- {}: {}", each.summary, each.detail)).collect();
            reasons.dedup();
            format!("Every argument of try failed:{}", reasons.concat())
        })
    }

    fn invoke(
        &mut self,
        name: &str,
        arguments: &[Expr],
        expand: bool,
        span: &Span,
        function: impl FnOnce(Vec<Value>) -> Result<Value, CallError>,
    ) -> Value {
        let (Some(values), true) = self.watch(|this| this.arguments(arguments, expand)) else { return anything() };
        if self.is_aborted() {
            return anything();
        }
        function(values).unwrap_or_else(|error| {
            let reason = if self.confidential { WITHHELD } else { error.message.trim_end_matches('.') };
            if error.past_limit {
                let detail = format!("The call of {name} was stopped: {reason}.");
                return self.abort(Diagnostic::error(CALL_FAILED, detail).at(span));
            }
            match error.argument.and_then(|at| Some((at, arguments.get(at).or(arguments.last())?))) {
                Some((at, argument)) => self.fail(&argument.span, "Invalid function argument", || {
                    format!("Argument {} of {name} is unsuitable: {reason}.", at + 1)
                }),
                None => self.fail(span, CALL_FAILED, || format!("The call of {name} failed: {reason}.")),
            }
        })
    }

    /// `None` if it is not known how many there are.
    fn arguments(&mut self, arguments: &[Expr], expand: bool) -> Option<Vec<Value>> {
        let mut values: Vec<_> = arguments.iter().map(|argument| self.value(argument)).collect();
        if expand && let (Some(last), Some(expr)) = (values.pop(), arguments.last()) {
            let may_be_sequence =
                Shape::of(&last).is_sequence() || matches!(last.data(), Data::Unknown(Type::Dynamic, _));
            if last.is_null() || !may_be_sequence {
                self.fail(
                    &expr.span,
                    "Invalid expanding argument value",
                    || "The argument before ... must be a list, set or tuple, and not null.",
                );
            }
            values.extend(last.items()?.iter().map(|item| item.clone().marked(last.marks())));
        }
        Some(values)
    }
}

impl ProviderFunction {
    fn invoke(&self, arguments: &[Value]) -> Result<Value, CallError> {
        let (fixed, variadic) = (&self.signature.parameters, &self.signature.variadic);
        if arguments.len() < fixed.len() || arguments.len() > fixed.len() && variadic.is_none() {
            let least = if variadic.is_some() { "at least " } else { "" };
            let message = format!("it takes {least}{} argument(s), but was given {}", fixed.len(), arguments.len());
            return Err(CallError::new(message, None));
        }
        let marks = arguments.iter().fold(Marks::NONE, |marks, argument| marks | argument.marks_deep());
        let mut values = Vec::with_capacity(arguments.len());
        let mut ready = true;
        for (at, (argument, parameter)) in arguments.iter().zip(fixed.iter().chain(variadic.iter().cycle())).enumerate()
        {
            let refuse = |message: String| CallError::new(message, Some(at));
            if argument.is_null() && !parameter.allow_null {
                return Err(refuse("it must not be null".into()));
            }
            ready &= parameter.allow_unknown || argument.is_wholly_known();
            let converted = argument.unmarked_deep().convert(&parameter.ty);
            values.push(converted.map_err(|error| refuse(misfit(&error, argument)))?);
        }
        let result = if ready { (self.call)(&values) } else { Ok(Value::unknown(self.signature.returns.clone())) };
        result
            .map(|value| value.marked(marks))
            .map_err(|(message, argument)| CallError::new(if marks.is_empty() { &message } else { WITHHELD }, argument))
    }
}
