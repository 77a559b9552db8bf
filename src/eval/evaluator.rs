//! The state of one evaluation, and the walk over an expression.
//!
//! A part that fails records a fault and stands in as an unknown, so that the walk goes on: one run finds every error,
//! and the arm of a conditional that is not taken still has a type.
//!
//! Invariant: no message quotes a marked value, or anything evaluated while iterating over one.

use super::Scope;
use crate::Str;
use crate::config::syntax::{Expr, ExprKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::value::{Excess, Marks, Type, Value, ValueError};

/// With less stack left than this, evaluation moves to a new segment. It covers one level, and any function's own needs.
const STACK_RESERVE: usize = 256 << 10;
const STACK_SEGMENT: usize = 4 << 20;

/// Runs one level of a recursion whose depth the input decides.
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, level)
}

/// What stands in for a value of which nothing is known.
pub(super) fn anything() -> Value {
    Value::unknown(Type::Dynamic)
}

/// Why `value` does not convert. The place is left out where it could show the keys of a marked map.
pub(super) fn misfit(error: &ValueError, value: &Value) -> String {
    if value.marks_deep().is_empty() { error.to_string() } else { error.cause.clone() }
}

pub(super) struct Evaluator<'a> {
    pub scope: &'a dyn Scope,
    /// The names bound by `for` and `dynamic`, innermost last.
    pub symbols: Vec<(Str, Value)>,
    pub constants_only: bool,
    /// The errors that `try` can catch.
    pub faults: Vec<Diagnostic>,
    /// Set while faults are going to be dropped, so that their messages need not be worked out.
    pub quiet: bool,
    /// Set while symbols hold parts of a marked collection, which carry no marks of their own.
    pub confidential: bool,
    pub iterations: usize,
    pub text_built: usize,
    /// The errors that nothing catches: a reference that failed, or a limit.
    fatal: Option<Diagnostics>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: &'a dyn Scope) -> Self {
        Self {
            scope,
            symbols: Vec::new(),
            constants_only: false,
            faults: Vec::new(),
            quiet: false,
            confidential: false,
            iterations: 0,
            text_built: 0,
            fatal: None,
        }
    }

    pub fn finish(self, value: Value) -> Result<Value> {
        match self.fatal {
            None if self.faults.is_empty() => Ok(value),
            fatal => {
                // A fault in a loop's body is met once for each element.
                let mut places = std::collections::HashSet::new();
                let place = |each: &Diagnostic| each.span.as_ref().map(|span| (span.start, span.end));
                let all = fatal.into_iter().flatten().chain(self.faults);
                Err(all.filter(|each| places.insert((each.summary.clone(), place(each)))).collect())
            }
        }
    }

    /// Records a fault, and gives what stands in for the value.
    pub fn fail<D: Into<String>>(&mut self, span: &Span, summary: &str, detail: impl FnOnce() -> D) -> Value {
        let fault = if self.quiet { Diagnostic::error("", "") } else { Diagnostic::error(summary, detail()).at(span) };
        self.faults.push(fault);
        anything()
    }

    pub fn abort(&mut self, errors: impl Into<Diagnostics>) -> Value {
        self.fatal.get_or_insert_default().extend(errors.into());
        anything()
    }

    pub fn is_aborted(&self) -> bool {
        self.fatal.is_some()
    }

    /// Runs `work`, and also tells whether it was free of faults.
    pub fn watch<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = self.faults.len();
        let result = work(self);
        (result, self.faults.len() == before)
    }

    /// Like [`Self::watch`], but drops the faults.
    pub fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let (before, quiet) = (self.faults.len(), std::mem::replace(&mut self.quiet, true));
        let outcome = self.watch(work);
        self.faults.truncate(before);
        self.quiet = quiet;
        outcome
    }

    pub fn may_quote(&self, marks: Marks) -> bool {
        marks.is_empty() && !self.confidential
    }

    pub fn value(&mut self, expr: &Expr) -> Value {
        let value = deeper(|| match &expr.kind {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Name(_) => self.traverse(expr, &[], &expr.span),
            ExprKind::Traverse(source, steps) => self.traverse(source, steps, &expr.span),
            ExprKind::Template(parts) => self.template(parts, &expr.span),
            ExprKind::Wrapped(inner) => self.value(inner),
            ExprKind::Tuple(items) => Value::tuple(items.iter().map(|item| self.value(item))),
            ExprKind::Object(entries) => self.object(entries),
            ExprKind::Call { name, arguments, expand } => self.call(name, arguments, *expand, &expr.span),
            ExprKind::Not(operand) => self.not(operand),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Binary(left, operator, right) => self.binary(left, *operator, right, &expr.span),
            ExprKind::Conditional(parts) => self.conditional(parts, &expr.span),
            ExprKind::For(each) => self.comprehend(each),
        });
        // A null, an unknown or an empty collection is small, but a function can give it the type of what is not.
        let excess = match expr.kind {
            ExprKind::Call { .. } if value.children().next().is_none() => {
                value.excess().or_else(|| value.ty().excess())
            }
            _ => value.excess(),
        };
        excess.map_or(value, |excess| self.refuse_excess(excess, &expr.span))
    }

    pub fn refuse_excess(&mut self, excess: Excess, span: &Span) -> Value {
        self.abort(Diagnostic::error("Value too large", format!("This is past a limit: {excess}.")).at(span))
    }

    /// Evaluates to a value of the type `ty` that is not null. `what` names its role, to start a sentence.
    pub fn require(&mut self, expr: &Expr, ty: &Type, summary: &str, what: &str) -> Value {
        let value = self.value(expr);
        self.coerce(&value, &expr.span, ty, summary, what)
    }

    /// Like [`Self::require`], for a value at hand.
    pub fn coerce(&mut self, value: &Value, span: &Span, ty: &Type, summary: &str, what: &str) -> Value {
        if value.is_null() {
            self.fail(span, summary, || format!("{what} must not be null."));
            return Value::unknown(ty.clone());
        }
        value.convert(ty).unwrap_or_else(|error| {
            self.fail(span, summary, || format!("{what} is unsuitable: {}.", misfit(&error, value)));
            Value::unknown(ty.clone())
        })
    }

    fn object(&mut self, entries: &[(Expr, Expr)]) -> Value {
        let mut marks = Marks::NONE;
        let mut fields = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            if key.is_bare_reference() {
                let advice = "Put it in parentheses if it is a reference, or in quotes if it is a name with dots.";
                self.fail(&key.span, "Ambiguous object key", || advice);
            }
            let key = self.require(key, &Type::String, "Invalid object key", "The key");
            let value = self.value(value);
            marks |= key.marks();
            fields.extend(key.as_str().map(|key| (key.clone(), value)));
        }
        if fields.len() == entries.len() { Value::object(fields).marked(marks) } else { anything() }
    }
}
