//! Warns of what is valid, but unlikely to be what its author meant.

use crate::config::decode::{Declared, ProviderUse};
use crate::config::report::Report;
use crate::config::syntax::{Expr, ExprKind, with_stack};
use crate::config::{Config, Module, Repetition};
use crate::diagnostic::did_you_mean;
use crate::value::Type;

pub fn check(config: &Config, module: &Module, declared: &Declared, report: &mut Report) {
    for variable in module.variables.values() {
        if let (Some(default), Some(ty)) = (&variable.default, &variable.ty) {
            dropped_attributes(default, ty, report);
        }
    }
    for (name, call) in &module.calls {
        let Some(child) = config.modules.get(&module.path.child(name)) else { continue };
        for (name, argument) in &call.arguments {
            if let Some(ty) = child.variables.get(name).and_then(|variable| variable.ty.as_ref()) {
                dropped_attributes(&argument.value, ty, report);
            }
        }
        for passed in declared.calls.get(name).into_iter().flat_map(|written| written.providers.values()) {
            shared_for_each(&call.repetition, passed, declared, report);
        }
    }
    for (name, provider) in &declared.resource_providers {
        shared_for_each(&module.resources[name].repetition, provider, declared, report);
    }
}

/// An attribute that is written out where the type has no such one is dropped by the conversion.
fn dropped_attributes(expr: &Expr, ty: &Type, report: &mut Report) {
    with_stack(|| match (&expr.kind, ty) {
        (ExprKind::Object(items), Type::Object(object)) => {
            for (key, value) in items {
                let Some(name) = key.as_text() else { continue };
                if let Some(ty) = object.attributes.get(name) {
                    dropped_attributes(value, ty, report);
                } else {
                    let hint = did_you_mean(name, object.attributes.keys());
                    let detail =
                        format!("The variable's type has no attribute {name:?} here, so this is dropped.{hint}");
                    report.warn(&key.span, "Object attribute is ignored", detail);
                }
            }
        }
        (ExprKind::Object(items), Type::Map(element)) => {
            items.iter().for_each(|(_, value)| dropped_attributes(value, element, report));
        }
        (ExprKind::Tuple(items), Type::List(element) | Type::Set(element)) => {
            items.iter().for_each(|item| dropped_attributes(item, element, report));
        }
        (ExprKind::Tuple(items), Type::Tuple(types)) => {
            items.iter().zip(types.iter()).for_each(|(item, ty)| dropped_attributes(item, ty, report));
        }
        _ => {}
    });
}

/// A key that leaves both at once takes away the provider instance that has to delete its objects.
fn shared_for_each(repetition: &Repetition, provider: &ProviderUse, declared: &Declared, report: &mut Report) {
    let theirs = declared.providers.get(&provider.name).and_then(|written| written.block.for_each.as_ref());
    let (Repetition::ForEach(ours), Some(theirs)) = (repetition, theirs) else { return };
    if spelling(ours) == spelling(theirs) && !ours.references().is_empty() {
        let detail = "This block and its provider have the same for_each, so a key that is removed takes away the \
                      provider instance that would have to destroy its objects. Give the provider a collection in \
                      which a key can stay for one more apply.";
        report.warn(&ours.span, "Provider configuration has the same for_each", detail);
    }
}

/// Without white space and outer parentheses.
fn spelling(mut expr: &Expr) -> String {
    while let ExprKind::Wrapped(inner) = &expr.kind {
        expr = inner;
    }
    expr.span.text().split_whitespace().collect()
}
