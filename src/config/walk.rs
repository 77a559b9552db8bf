//! Finds the traversals and provider functions in expressions and bodies, leaving out the names that they bind.

use std::collections::BTreeSet;

use super::json;
use super::reference::{Reference, Subject};
use super::syntax::{Access, Attribute, Block, Body, Expr, ExprKind, TemplatePart, value_arguments, with_stack};
use crate::Str;
use crate::diagnostic::{Diagnostic, Span};
use crate::value::Path;

/// Gathers references, and errors for those that are malformed, in source order.
#[derive(Default)]
pub struct Walk {
    pub references: Vec<Reference>,
    pub malformed: Vec<Diagnostic>,
    /// The first name of each traversal, be it a reference or not.
    pub roots: Vec<(Str, Span)>,
    /// The positions of the references inside `try`, `can` or the result of a conditional.
    pub guarded: BTreeSet<usize>,
    is_guarded: bool,
    is_in_content: bool,
    /// The symbols of the enclosing `for` expressions and `dynamic` blocks.
    bound: Vec<Str>,
    /// Whether an object may stand for nested blocks.
    in_json_body: bool,
}

impl Walk {
    pub fn body(&mut self, body: &Body) {
        body.attributes.iter().for_each(|attribute| self.attribute(attribute));
        for block in &body.blocks {
            with_stack(|| if &*block.kind == "dynamic" { self.dynamic(block) } else { self.body(&block.body) });
        }
    }

    fn attribute(&mut self, attribute: &Attribute) {
        let outer = std::mem::replace(&mut self.in_json_body, attribute.from_json);
        self.property(Some(&attribute.name), &attribute.value);
        self.in_json_body = outer;
    }

    /// In JSON a property is taken for `dynamic` blocks if it has their name and shape.
    fn property(&mut self, name: Option<&Str>, value: &Expr) {
        let blocks = name
            .filter(|name| self.in_json_body && &***name == "dynamic")
            .and_then(|name| json::blocks(name, value, &value.span, 1).ok())
            .filter(|blocks| blocks.iter().all(|block| block.body.attribute("for_each").is_some()));
        match blocks {
            Some(blocks) => blocks.iter().for_each(|block| self.dynamic(block)),
            None => self.expr(value),
        }
    }

    fn dynamic(&mut self, block: &Block) {
        let body = &block.body;
        body.attribute("for_each").into_iter().for_each(|collection| self.expr(&collection.value));
        let iterator = body.attribute("iterator").and_then(|iterator| iterator.value.as_keyword());
        let outer = std::mem::replace(&mut self.is_in_content, true);
        self.binding(iterator.as_ref().or(block.labels.first()), |walk| {
            let inner = body.attributes.iter().filter(|each| !matches!(&*each.name, "for_each" | "iterator"));
            inner.for_each(|attribute| walk.attribute(attribute));
            body.blocks.iter().for_each(|content| walk.body(&content.body));
        });
        self.is_in_content = outer;
    }

    fn binding<'a>(&mut self, names: impl IntoIterator<Item = &'a Str>, inside: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        self.bound.extend(names.into_iter().cloned());
        inside(self);
        self.bound.truncate(outer);
    }

    fn guarding(&mut self, guards: bool, exprs: &[Expr]) {
        let outer = self.is_guarded;
        self.is_guarded |= guards;
        exprs.iter().for_each(|expr| self.expr(expr));
        self.is_guarded = outer;
    }

    pub fn expr(&mut self, expr: &Expr) {
        with_stack(|| match &expr.kind {
            ExprKind::Literal(_) => {}
            ExprKind::Name(root) => self.traversal(root, &[], &expr.span),
            ExprKind::Traverse(base, steps) => {
                match &base.kind {
                    ExprKind::Name(root) => self.traversal(root, steps, &expr.span),
                    _ => self.expr(base),
                }
                self.steps(steps);
            }
            ExprKind::Template(parts) => self.parts(parts),
            ExprKind::Wrapped(inner) | ExprKind::Not(inner) | ExprKind::Negate(inner) => self.expr(inner),
            ExprKind::Tuple(items) => items.iter().for_each(|item| self.expr(item)),
            ExprKind::Object(items) => items.iter().for_each(|(key, value)| {
                self.expr(key);
                self.property(key.as_text(), value);
            }),
            ExprKind::Call { name, arguments, .. } => {
                if let Some(subject) = Subject::of_function(name) {
                    self.references.push(Reference {
                        subject,
                        rest: Path::default(),
                        later_attributes: Vec::new(),
                        is_in_content: self.is_in_content,
                        span: expr.span.clone(),
                    });
                }
                self.guarding(
                    matches!(name.trim_start_matches("core::"), "try" | "can"),
                    value_arguments(name, arguments),
                );
            }
            ExprKind::Binary(left, _, right) => [left, right].into_iter().for_each(|operand| self.expr(operand)),
            ExprKind::Conditional(parts) => {
                self.expr(&parts[0]);
                self.guarding(true, &parts[1..]);
            }
            ExprKind::For(each) => {
                self.expr(&each.collection);
                self.binding(each.key_name.iter().chain([&each.value_name]), |walk| {
                    each.key.iter().chain([&each.value]).chain(&each.condition).for_each(|part| walk.expr(part));
                });
            }
        });
    }

    fn traversal(&mut self, root: &Str, steps: &[Access], span: &Span) {
        if !self.bound.contains(root) {
            self.roots.push((root.clone(), span.clone()));
            match Reference::parse(root, steps, span) {
                Ok(reference) => {
                    self.guarded.extend(self.is_guarded.then_some(self.references.len()));
                    self.references.push(Reference { is_in_content: self.is_in_content, ..reference });
                }
                // Evaluation finds it, if it gets here.
                Err(_) if self.is_in_content => {}
                Err(error) => self.malformed.push(error),
            }
        }
    }

    fn steps(&mut self, steps: &[Access]) {
        for step in steps {
            match step {
                Access::Attribute(..) => {}
                Access::Index(key) => self.expr(key),
                Access::Splat(inner, _) => with_stack(|| self.steps(inner)),
            }
        }
    }

    fn parts(&mut self, parts: &[TemplatePart]) {
        for part in parts {
            with_stack(|| match part {
                TemplatePart::Text(_) => {}
                TemplatePart::Interpolation(inner) => self.expr(inner),
                TemplatePart::If { condition, then, otherwise } => {
                    self.expr(condition);
                    self.parts(then);
                    self.parts(otherwise);
                }
                TemplatePart::For { key_name, value_name, collection, body } => {
                    self.expr(collection);
                    self.binding(key_name.iter().chain([value_name]), |walk| walk.parts(body));
                }
            });
        }
    }
}
