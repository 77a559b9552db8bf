//! Reads type constraints, with the defaults of their optional attributes.

use std::sync::Arc;

use super::{Declared, Decoder};
use crate::Str;
use crate::config::report::Report;
use crate::config::syntax::{Expr, ExprKind, is_name, with_stack};
use crate::config::{Dialect, TypeConstraint, TypeDefaults};
use crate::diagnostic::Result;
use crate::value::{ObjectType, Type};

const WHAT: &str = "type constraint";

/// Reads a type that stands inside an expression.
pub fn type_constraint(expr: &Expr) -> Result<TypeConstraint> {
    let mut report = Report::default();
    let mut decoder =
        Decoder { declared: Declared::default(), is_root: true, dialect: Dialect::default(), report: &mut report };
    let constraint = decoder.whole_constraint(expr);
    report.finish().or(constraint)
}

impl Decoder<'_> {
    pub(super) fn output_type(&mut self, written: &Expr) -> Option<TypeConstraint> {
        let expr = self.native(written)?;
        Some(self.whole_constraint(&expr))
    }

    fn whole_constraint(&mut self, expr: &Expr) -> TypeConstraint {
        let mut defaults = TypeDefaults::default();
        let ty = self.constraint(expr, &mut defaults);
        TypeConstraint { ty, defaults }
    }

    /// A part with errors is taken as `any`.
    pub(super) fn variable_type(&mut self, written: &Expr) -> (Type, TypeDefaults) {
        let mut defaults = TypeDefaults::default();
        let ty = self.native(written).map_or(Type::Dynamic, |expr| match expr.as_keyword().as_deref() {
            Some("list") => Type::list(Type::Dynamic),
            Some("map") => Type::map(Type::Dynamic),
            _ => self.constraint(&expr, &mut defaults),
        });
        (ty, defaults)
    }

    fn constraint(&mut self, expr: &Expr, defaults: &mut TypeDefaults) -> Type {
        let ty = with_stack(|| match &expr.kind {
            ExprKind::Name(name) => self.named_type(name, None, expr, defaults),
            ExprKind::Call { name, arguments, .. } => self.named_type(name, Some(arguments), expr, defaults),
            _ => self.invalid(&expr.span, WHAT, "Write a type without quotes, such as string or list(number)."),
        });
        ty.unwrap_or(Type::Dynamic)
    }

    fn named_type(
        &mut self,
        name: &str,
        arguments: Option<&[Expr]>,
        expr: &Expr,
        defaults: &mut TypeDefaults,
    ) -> Option<Type> {
        let detail = match (name, arguments) {
            ("string", None) => return Some(Type::String),
            ("number", None) => return Some(Type::Number),
            ("bool", None) => return Some(Type::Bool),
            ("any", None) => return Some(Type::Dynamic),
            ("list", Some([element])) => return Some(Type::list(self.child_type("".into(), element, defaults))),
            ("set", Some([element])) => return Some(Type::set(self.child_type("".into(), element, defaults))),
            ("map", Some([element])) => return Some(Type::map(self.child_type("".into(), element, defaults))),
            ("tuple", Some([Expr { kind: ExprKind::Tuple(items), .. }])) => {
                let items = items.iter().enumerate();
                let items = items.map(|(position, item)| self.child_type(position.to_string().into(), item, defaults));
                return Some(Type::Tuple(items.collect()));
            }
            ("object", Some([Expr { kind: ExprKind::Object(items), .. }])) => {
                return Some(self.object_type(items, defaults));
            }
            ("string" | "number" | "bool" | "any", _) => format!("Write {name} without parentheses."),
            ("list" | "set" | "map", _) => format!("Give the type of the elements, as in {name}(string)."),
            ("tuple", _) => "Give the type of each element, as in tuple([string, number]).".into(),
            ("object", _) => "Give the type of each attribute, as in object({ name = string }).".into(),
            ("optional", _) => {
                "Only an attribute of an object can be optional(TYPE) or optional(TYPE, DEFAULT).".into()
            }
            _ => {
                let known = ["string", "number", "bool", "any", "list", "set", "map", "tuple", "object", "optional"];
                let detail = format!("There is no type named {name:?}.");
                self.report.misspelt(&expr.span, format!("Invalid {WHAT}"), detail, name, known);
                return None;
            }
        };
        self.invalid(&expr.span, WHAT, detail)
    }

    fn child_type(&mut self, key: Str, expr: &Expr, parent: &mut TypeDefaults) -> Type {
        let mut defaults = TypeDefaults::default();
        let ty = self.constraint(expr, &mut defaults);
        if !defaults.values.is_empty() || !defaults.children.is_empty() {
            parent.children.insert(key, defaults);
        }
        ty
    }

    fn object_type(&mut self, items: &[(Expr, Expr)], defaults: &mut TypeDefaults) -> Type {
        let mut object = ObjectType::default();
        for (key, value) in items {
            let Some(name) = key.as_text().filter(|_| key.is_json() || is_name(key.span.text())) else {
                self.report.error(&key.span, format!("Invalid {WHAT}"), "Write the attribute's name without quotes.");
                continue;
            };
            let (written, default) = match &value.kind {
                ExprKind::Call { name: call, arguments, .. }
                    if &**call == "optional" && matches!(arguments.len(), 1 | 2) =>
                {
                    object.optional.insert(name.clone());
                    (&arguments[0], arguments.get(1))
                }
                _ => (value, None),
            };
            let ty = self.child_type(name.clone(), written, defaults);
            if let Some(default) = default {
                self.check_no_references(default);
                defaults.values.insert(name.clone(), (ty.clone(), default.clone()));
            }
            if object.attributes.insert(name.clone(), ty).is_some() {
                self.report.error(
                    &key.span,
                    format!("Invalid {WHAT}"),
                    format!("The attribute {name} is given twice."),
                );
            }
        }
        Type::Object(Arc::new(object))
    }
}
