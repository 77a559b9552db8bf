//! Checks a module's `const` variables while it is loaded, before any of them chooses what is fetched.

use super::load::Host;
use super::syntax::{Access, Expr, ExprKind};
use super::{Condition, Module, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::value::Type;

/// `modules` runs from the root to the one whose variables these are.
pub fn check(host: &mut dyn Host, modules: &[&Module]) -> Result<()> {
    let mut errors = Diagnostics::default();
    let variables = modules.last().into_iter().flat_map(|module| module.variables.values());
    for variable in variables.filter(|variable| variable.constant == Some(true)) {
        let Some(value) = errors.keep(host.evaluate(modules, &reference_to(variable))) else { continue };
        if !value.is_wholly_known() {
            let detail =
                format!("{:?} is const, so its value must be known before anything is planned.", variable.name);
            errors.push(Diagnostic::error("Invalid value for const variable", detail).at(&variable.span));
        }
        errors.extend(variable.validations.iter().filter_map(|validation| failure(host, modules, validation)));
    }
    errors.or(())
}

fn reference_to(Variable { name, span, .. }: &Variable) -> Expr {
    let root = Expr { kind: ExprKind::Name("var".into()), span: span.clone() };
    let steps = vec![Access::Attribute(name.clone(), span.clone())];
    Expr { kind: ExprKind::Traverse(root.into(), steps), span: span.clone() }
}

/// A validation that cannot be worked out yet is left to the plan, which checks all of them again.
fn failure(host: &mut dyn Host, modules: &[&Module], validation: &Condition) -> Option<Diagnostic> {
    if host.evaluate(modules, &validation.condition).ok()?.convert(&Type::Bool).ok()?.as_bool()? {
        return None;
    }
    let message = host.evaluate(modules, &validation.error_message).ok()?;
    let text = message.as_str().filter(|_| message.marks().is_empty())?;
    Some(Diagnostic::error("Invalid value for variable", text.trim()).at(&validation.condition.span))
}
