//! Reads the arguments that are never evaluated: constants, keywords, and addresses of things.
//!
//! In JSON an address or keyword is a string that holds native syntax.

use std::sync::Arc;

use super::content::Content;
use super::{Decoder, ProviderUse};
use crate::Str;
use crate::config::native::Text;
use crate::config::syntax::{Access, Expr, ExprKind, TemplatePart, with_stack};
use crate::config::{Reference, Subject};
use crate::diagnostic::Span;
use crate::value::{Step, Type, Value};

/// A root name and the steps after it.
pub struct Traversal {
    pub root: Str,
    pub steps: Vec<Access>,
    pub span: Span,
}

/// The value of literals, and of the templates, negations and conditionals made of them.
fn constant(expr: &Expr) -> Option<Value> {
    with_stack(|| match &expr.kind {
        ExprKind::Literal(value) => Some(value.clone()),
        ExprKind::Wrapped(inner) => constant(inner),
        ExprKind::Not(inner) => Some((!constant_bool(inner)?).into()),
        ExprKind::Conditional(parts) => constant(&parts[if constant_bool(&parts[0])? { 1 } else { 2 }]),
        ExprKind::Template(parts) => {
            let texts = parts.iter().map(|part| match part {
                TemplatePart::Text(text) => Some(text.clone()),
                TemplatePart::Interpolation(inner) => constant_text(inner),
                _ => None,
            });
            Some(Value::string(texts.collect::<Option<Vec<_>>>()?.concat()))
        }
        _ => None,
    })
}

fn constant_bool(expr: &Expr) -> Option<bool> {
    constant(expr)?.convert(&Type::Bool).ok()?.as_bool()
}

pub fn constant_text(expr: &Expr) -> Option<Str> {
    constant(expr)?.convert(&Type::String).ok()?.as_str().cloned()
}

impl Decoder<'_> {
    pub(super) fn flag(&mut self, content: &mut Content, name: &'static str) -> Option<bool> {
        let value = content.take(name, self.report)?.value;
        constant_bool(&value)
            .or_else(|| self.invalid(&value.span, name, "Write true or false, without references or functions."))
    }

    pub(super) fn text(&mut self, content: &mut Content, name: &'static str) -> Option<Str> {
        let value = content.take(name, self.report)?.value;
        self.text_of(&value, name)
    }

    pub(super) fn text_of(&mut self, value: &Expr, name: &str) -> Option<Str> {
        constant_text(value)
            .or_else(|| self.invalid(&value.span, name, "Write a string, without references or functions."))
    }

    pub(super) fn invalid<T>(&mut self, span: &Span, what: &str, detail: impl Into<String>) -> Option<T> {
        self.report.error(span, format!("Invalid {what}"), detail);
        None
    }

    /// The native syntax in a JSON string, or else the expression as it is.
    pub(super) fn native(&mut self, expr: &Expr) -> Option<Expr> {
        match expr.as_text() {
            Some(text) if expr.is_json() => self.report.found.keep(Text::in_string(text, &expr.span).expression()),
            _ => Some(expr.clone()),
        }
    }

    /// Like [`Self::native`], but also takes the quotes that Terraform 0.11 needed.
    pub(super) fn unquoted(&mut self, expr: &Expr) -> Option<Expr> {
        let Some(text) = expr.as_text() else { return Some(expr.clone()) };
        if !expr.is_json() {
            self.report.warn(&expr.span, "Quoted references are deprecated", format!("Write {text} without quotes."));
        }
        self.report.found.keep(Text::in_string(text, &expr.span).expression())
    }

    /// Whether the argument is the second keyword rather than the first, which is its default.
    pub(super) fn choice(&mut self, content: &mut Content, name: &'static str, keywords: [&str; 2]) -> bool {
        let Some(value) = content.take(name, self.report).and_then(|it| self.unquoted(&it.value)) else { return false };
        let keyword = value.as_keyword().unwrap_or_default();
        if !keywords.contains(&&*keyword) {
            let detail = format!("Write {} or {}.", keywords[0], keywords[1]);
            self.report.misspelt(&value.span, format!("Invalid {name}"), detail, &keyword, keywords);
        }
        *keyword == *keywords[1]
    }

    pub(super) fn list<'e>(&mut self, expr: &'e Expr, what: &str) -> &'e [Expr] {
        match &expr.kind {
            ExprKind::Tuple(items) => items,
            _ => self.invalid(&expr.span, what, "Write a list in [ ]. It cannot be computed.").unwrap_or_default(),
        }
    }

    /// A traversal whose keys may be any expressions.
    pub(super) fn traversal(&mut self, expr: Expr, what: &str) -> Option<Traversal> {
        let (base, steps) = match expr.kind {
            ExprKind::Traverse(base, steps) => (base.kind, steps),
            other => (other, Vec::new()),
        };
        let root = match base {
            ExprKind::Name(root) => Some(root),
            // Here `null` is a name like any other, as in `provider = null.west`.
            ExprKind::Literal(value) if value.is_null() => Some("null".into()),
            _ => None,
        };
        match root {
            Some(root) if !steps.iter().any(|step| matches!(step, Access::Splat(..))) => {
                Some(Traversal { root, steps, span: expr.span })
            }
            _ => self.invalid(
                &expr.span,
                what,
                "Write a plain reference, without quotes, functions, operators or splats.",
            ),
        }
    }

    /// A traversal whose keys are literal.
    pub(super) fn fixed_traversal(&mut self, expr: Expr, what: &str) -> Option<Traversal> {
        let traversal = self.traversal(expr, what)?;
        if traversal.steps.iter().all(|step| step.as_step().is_some()) {
            return Some(traversal);
        }
        self.invalid(&traversal.span, what, "A key here must be a literal string or whole number.")
    }

    pub(super) fn depends_on(&mut self, content: &mut Content) -> Vec<Reference> {
        let Some(attribute) = content.take("depends_on", self.report) else { return Vec::new() };
        self.list(&attribute.value, "depends_on").iter().filter_map(|item| self.dependency(item)).collect()
    }

    fn dependency(&mut self, item: &Expr) -> Option<Reference> {
        let item = self.unquoted(item)?;
        let Traversal { root, steps, span } = self.fixed_traversal(item, "depends_on")?;
        let reference = self.report.found.keep(Reference::parse(&root, &steps, &span))?;
        let after_key = match reference.rest.0.as_slice() {
            [Step::Key(_) | Step::Index(_), rest @ ..] | rest => rest.len(),
        };
        let is_whole = match reference.subject {
            Subject::Resource(_) => after_key == 0,
            Subject::Module { .. } => after_key <= 1,
            _ => reference.rest.0.is_empty(),
        };
        if is_whole {
            return Some(reference);
        }
        self.invalid(&span, "depends_on", "Name a whole resource or module, not one of its attributes.")
    }

    /// `NAME`, `NAME.ALIAS` or `NAME.ALIAS[KEY]`.
    pub(super) fn provider_use(&mut self, expr: &Expr) -> Option<ProviderUse> {
        let expr = self.unquoted(expr)?;
        let Traversal { root, steps, span } = self.traversal(expr, "provider reference")?;
        let (alias, key) = match steps.as_slice() {
            [] => (None, None),
            [Access::Attribute(alias, _)] => (Some(alias.clone()), None),
            [Access::Attribute(alias, _), Access::Index(key)] => (Some(alias.clone()), Some(Arc::new(key.clone()))),
            _ => return self.invalid(&span, "provider reference", "Write NAME, NAME.ALIAS or NAME.ALIAS[KEY]."),
        };
        self.check_provider_name(&root, &span);
        Some(ProviderUse { name: (root, alias), key, span })
    }

    /// A local name may become part of a registry address and of a directory's name.
    pub(super) fn check_provider_name(&mut self, name: &str, span: &Span) {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
        if !name.split('-').all(is_word) {
            let detail =
                format!("{name:?} may hold only lower-case letters and digits, with single dashes between them.");
            self.report.error(span, "Invalid provider local name", detail);
        }
    }
}
