//! An expression in a rule, with the names that it uses.
//!
//! Invariant: a formula that fails gives nothing, so an object that lacks an attribute has no ID made from it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::config::syntax::{Access, Expr, ExprKind, TemplatePart};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span, did_you_mean};
use crate::eval::functions::Function;
use crate::eval::{self, Environment};
use crate::value::{Data, Marks, Type, Value};
use crate::{Str, os};

pub type Symbols = [(Str, Value)];

#[derive(Clone)]
pub struct Formula {
    expr: Arc<Expr>,
    uses: Arc<Uses>,
    /// The locals that it needs, directly or through others, in the order of the file.
    locals: Vec<(Str, Arc<Expr>)>,
}

/// The `locals` of one file, in its order. Each is worked out over the symbols of the formula that uses it.
pub type Locals = [(Str, Formula)];

#[derive(Default)]
struct Uses {
    roots: BTreeMap<Str, Span>,
    /// The attributes of `self`.
    attributes: BTreeMap<Str, Span>,
    functions: BTreeMap<Str, Span>,
    /// The attributes of `local`.
    locals: BTreeMap<Str, Span>,
    /// The attributes of `env`, the environment.
    variables: BTreeSet<Str>,
}

/// The strings that a formula gave.
#[derive(Default)]
pub struct Texts {
    pub known: Vec<(Str, Marks)>,
    /// There may be more, once unknown values are known.
    pub partial: bool,
}

impl Formula {
    pub fn new(expr: &Arc<Expr>, defined: &Locals) -> Result<Self> {
        let mut uses = Uses::default();
        uses.visit(expr, &BTreeSet::new());
        let missing = |name: &Str| !["try", "can"].contains(&&**name) && Function::find(name).is_none();
        let problems = uses.functions.iter().filter(|(name, _)| missing(name)).map(|(name, span)| {
            let detail = format!("There is no function named {name:?}.{}", did_you_mean(name, Function::names()));
            Diagnostic::error("Call to unknown function", detail).at(span)
        });
        let mut problems: Diagnostics = problems.collect();

        for (name, span) in uses.locals.clone() {
            if let Some((_, local)) = defined.iter().find(|(each, _)| *each == name) {
                uses.include(&local.uses);
            } else {
                let hint = did_you_mean(&name, defined.iter().map(|(each, _)| each));
                let detail = format!("This file has no local named {name:?}, or has it only after this one.{hint}");
                problems.push(Diagnostic::error("Unknown local", detail).at(&span));
            }
        }
        let needed = defined.iter().filter(|(name, _)| uses.locals.contains_key(name));
        let locals = needed.map(|(name, local)| (name.clone(), local.expr.clone())).collect();
        problems.or(Self { expr: expr.clone(), uses: Arc::new(uses), locals })
    }

    pub fn uses(&self, name: &str) -> bool {
        self.uses.roots.contains_key(name)
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&Str, &Span)> {
        self.uses.attributes.iter()
    }

    pub fn unknown_names(&self, known: &[&str]) -> Vec<Diagnostic> {
        let unknown = self.uses.roots.iter().filter(|(name, _)| !known.contains(&&***name));
        let explain = |(name, span): (&Str, &Span)| {
            let detail = format!("This expression can use: {}.{}", known.join(", "), did_you_mean(name, known));
            Diagnostic::error(format!("Unknown name {name:?}"), detail).at(span)
        };
        unknown.map(explain).collect()
    }

    /// The formula itself or, if it is written as a list, each element, so that one may fail without the others.
    pub fn alternatives(&self) -> &[Expr] {
        match &self.expr.kind {
            ExprKind::Tuple(items) => items,
            _ => std::slice::from_ref(&self.expr),
        }
    }

    pub fn value(&self, symbols: &Symbols) -> Option<Value> {
        evaluate(&self.expr, &self.scope(symbols))
    }

    pub fn holds(&self, symbols: &Symbols) -> bool {
        self.value(symbols).and_then(|value| value.as_bool()).unwrap_or(false)
    }

    /// Every string in the result, at any depth, but for empty and unprintable ones.
    pub fn texts(&self, symbols: &Symbols) -> Texts {
        let mut texts = Texts::default();
        let scope = self.scope(symbols);
        for value in self.alternatives().iter().filter_map(|expr| evaluate(expr, &scope)) {
            texts.gather(&value, Marks::NONE);
        }
        texts
    }

    pub fn text(&self, symbols: &Symbols) -> Option<(Str, Marks)> {
        self.texts(symbols).known.into_iter().next()
    }

    /// The symbols, with `env` and `local` if the formula uses them.
    fn scope<'s>(&self, symbols: &'s Symbols) -> Cow<'s, Symbols> {
        let mut scope = Cow::Borrowed(symbols);
        if !self.uses.variables.is_empty() {
            let value = |name: &str| os::variable(name).map_or_else(|| Value::null(Type::String), Value::string);
            let variables = self.uses.variables.iter().map(|name| (name.clone(), value(name)));
            scope.to_mut().push(("env".into(), Value::object(variables)));
        }
        if self.locals.is_empty() {
            return scope;
        }
        let (mut scope, mut locals) = (scope.into_owned(), Vec::new());
        for (name, expr) in &self.locals {
            scope.push(("local".into(), Value::object(locals.clone())));
            // One that fails is left out, so that whatever uses it fails too.
            if let Some(value) = evaluate(expr, &scope) {
                locals.push((name.clone(), value));
            }
            scope.pop();
        }
        scope.push(("local".into(), Value::object(locals)));
        Cow::Owned(scope)
    }
}

fn evaluate(expr: &Expr, symbols: &Symbols) -> Option<Value> {
    eval::evaluate_with(expr, &Environment::default(), symbols).ok()
}

impl Texts {
    fn gather(&mut self, value: &Value, outer: Marks) {
        let marks = outer | value.marks();
        match value.data() {
            Data::Unknown(..) => self.partial = true,
            Data::String(text) if !text.is_empty() && !text.contains(char::is_control) => {
                self.known.push((text.clone(), marks));
            }
            _ => value.items().into_iter().flatten().for_each(|item| self.gather(item, marks)),
        }
    }
}

/// The names that enclosing `for` expressions bind.
type Bound<'a> = BTreeSet<&'a Str>;

fn binding<'a>(outer: &Bound<'a>, key: Option<&'a Str>, value: &'a Str) -> Bound<'a> {
    outer.iter().copied().chain(key).chain([value]).collect()
}

impl Uses {
    fn include(&mut self, other: &Self) {
        self.roots.extend(other.roots.clone());
        self.attributes.extend(other.attributes.clone());
        self.locals.extend(other.locals.clone());
        self.variables.extend(other.variables.clone());
    }

    fn visit<'a>(&mut self, expr: &'a Expr, bound: &Bound<'a>) {
        match &expr.kind {
            ExprKind::Literal(_) => {}
            ExprKind::Name(name) if bound.contains(name) => {}
            ExprKind::Name(name) => drop(self.roots.insert(name.clone(), expr.span.clone())),
            ExprKind::Template(parts) => self.visit_template(parts, bound),
            ExprKind::Wrapped(inner) | ExprKind::Not(inner) | ExprKind::Negate(inner) => self.visit(inner, bound),
            ExprKind::Tuple(items) => self.visit_all(items, bound),
            ExprKind::Object(pairs) => self.visit_all(pairs.iter().flat_map(|(key, value)| [key, value]), bound),
            ExprKind::Traverse(base, steps) => {
                let first = match (&base.kind, steps.first()) {
                    (ExprKind::Name(root), Some(Access::Attribute(name, span))) if !bound.contains(root) => {
                        Some((&**root, name.clone(), span.clone()))
                    }
                    _ => None,
                };
                match first {
                    Some(("local", name, span)) => drop(self.locals.insert(name, span)),
                    Some(("env", name, _)) => _ = self.variables.insert(name),
                    Some(("self", name, span)) => {
                        self.attributes.insert(name, span);
                        self.visit(base, bound);
                    }
                    _ => self.visit(base, bound),
                }
                self.visit_steps(steps, bound);
            }
            ExprKind::Call { name, arguments, .. } => {
                self.functions.insert(name.clone(), expr.span.clone());
                self.visit_all(arguments, bound);
            }
            ExprKind::Binary(left, _, right) => self.visit_all([&**left, &**right], bound),
            ExprKind::Conditional(parts) => self.visit_all(parts.iter(), bound),
            ExprKind::For(each) => {
                self.visit(&each.collection, bound);
                let inner = binding(bound, each.key_name.as_ref(), &each.value_name);
                self.visit_all(each.key.iter().chain([&each.value]).chain(&each.condition), &inner);
            }
        }
    }

    fn visit_all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, bound: &Bound<'a>) {
        exprs.into_iter().for_each(|expr| self.visit(expr, bound));
    }

    fn visit_steps<'a>(&mut self, steps: &'a [Access], bound: &Bound<'a>) {
        for step in steps {
            match step {
                Access::Attribute(..) => {}
                Access::Index(key) => self.visit(key, bound),
                Access::Splat(inner, _) => self.visit_steps(inner, bound),
            }
        }
    }

    fn visit_template<'a>(&mut self, parts: &'a [TemplatePart], bound: &Bound<'a>) {
        for part in parts {
            match part {
                TemplatePart::Text(_) => {}
                TemplatePart::Interpolation(inner) => self.visit(inner, bound),
                TemplatePart::If { condition, then, otherwise } => {
                    self.visit(condition, bound);
                    self.visit_template(then, bound);
                    self.visit_template(otherwise, bound);
                }
                TemplatePart::For { key_name, value_name, collection, body } => {
                    self.visit(collection, bound);
                    self.visit_template(body, &binding(bound, key_name.as_ref(), value_name));
                }
            }
        }
    }
}
