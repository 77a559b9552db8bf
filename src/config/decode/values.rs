//! Decodes variables, locals, outputs, checks, and the conditions in them.

use std::sync::Arc;

use super::Decoder;
use super::content::Content;
use crate::Str;
use crate::address::Mode;
use crate::config::syntax::{Attribute, Block, Expr, ExprKind};
use crate::config::walk::Walk;
use crate::config::{Check, Condition, Output, Subject, Variable};
use crate::value::{Type, Value};

/// These mean something else in the module block that would set the variable.
const RESERVED_VARIABLES: [&str; 11] = [
    "ignore_nested_deprecations",
    "source",
    "version",
    "providers",
    "count",
    "for_each",
    "depends_on",
    "lifecycle",
    "locals",
    "provider",
    "_",
];

impl Decoder<'_> {
    pub(super) fn variable(&mut self, block: Block) {
        let [name] = self.names(&block);
        let mut content = Content::new(block);
        let span = content.span();
        if RESERVED_VARIABLES.contains(&&*name) {
            self.report.error(&span, "Invalid variable name", format!("{name} has its own meaning in module blocks."));
        }
        let (ty, defaults) = content.take("type", self.report).map(|ty| self.variable_type(&ty.value)).unzip();
        let variable = Variable {
            name: name.clone(),
            ty,
            defaults: defaults.unwrap_or_default(),
            default: content.take("default", self.report).map(|default| default.value),
            description: self.text(&mut content, "description"),
            nullable: self.flag(&mut content, "nullable").unwrap_or(true),
            constant: self.flag(&mut content, "const"),
            sensitive: self.flag(&mut content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&mut content, "ephemeral").unwrap_or(false),
            deprecated: self.deprecation(&mut content),
            validations: self.conditions(&mut content, "validation", Some(&name)),
            span,
        };
        content.finish(self.report);
        if variable.constant == Some(true) && (variable.sensitive || variable.ephemeral) {
            let detail = "A const variable may be shown and stored, as in a module's source, so it cannot be \
                          sensitive or ephemeral.";
            self.report.error(&variable.span, "Invalid const variable", detail);
        }
        if let Some(default) = &variable.default {
            self.check_no_references(default);
            if !variable.nullable && default.is_null() {
                self.report.error(
                    &default.span,
                    "Invalid default",
                    "The default cannot be null while nullable is false.",
                );
            }
        }
        self.declared.module.variables.insert(name, variable);
    }

    pub(super) fn check_no_references(&mut self, default: &Expr) {
        let mut walk = Walk::default();
        walk.expr(default);
        self.report.found.extend(walk.malformed);
        for reference in walk.references {
            self.report.error(
                &reference.span,
                "Invalid default",
                "A default cannot refer to anything. Use a local value.",
            );
        }
    }

    fn deprecation(&mut self, content: &mut Content) -> Option<Str> {
        let advice = self.text(content, "deprecated")?;
        if advice.trim().is_empty() {
            return self.invalid(&content.span(), "deprecated", "The text must say what to use instead.");
        }
        Some(advice)
    }

    pub(super) fn local(&mut self, local: Attribute) {
        self.check_name(&local.name, &local.name_span);
        let local = Attribute { value: self.expr(local.clone()), ..local };
        self.declared.module.locals.insert(local.name.clone(), local);
    }

    pub(super) fn output(&mut self, block: Block) {
        let [name] = self.names(&block);
        let mut content = Content::new(block);
        let null = Expr { kind: ExprKind::Literal(Value::null(Type::Dynamic)), span: content.span() };
        let output = Output {
            value: self.required_expr(&mut content, "value").unwrap_or_else(|| Arc::new(null)),
            constraint: content.take("type", self.report).and_then(|ty| self.output_type(&ty.value)),
            description: self.text(&mut content, "description"),
            sensitive: self.flag(&mut content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&mut content, "ephemeral").unwrap_or(false),
            deprecated: self.deprecation(&mut content),
            depends_on: self.depends_on(&mut content),
            preconditions: self.conditions(&mut content, "precondition", None),
            span: content.span(),
        };
        content.finish(self.report);
        self.declared.module.outputs.insert(name, output);
    }

    pub(super) fn check(&mut self, block: Block) {
        let [name] = self.names(&block);
        if !block.body.blocks.iter().any(|inner| &*inner.kind == "assert") {
            self.report.error(&block.body.span, "Missing assert block", "A check needs at least one assert block.");
        }
        let mut content = Content::new(block);
        if let Some(data) = content.block("data", self.report) {
            self.resource(data, Mode::Data, Some(name.clone()));
        }
        let asserts = self.conditions(&mut content, "assert", None);
        self.declared.module.checks.insert(name.clone(), Check { name, asserts });
        content.finish(self.report);
    }

    /// Each must test something, and the validations of a `variable` must test that.
    pub(super) fn conditions(
        &mut self,
        outer: &mut Content,
        kind: &'static str,
        variable: Option<&Str>,
    ) -> Vec<Condition> {
        let decode = |block| {
            let mut content = Content::new(block);
            let condition = self.required_expr(&mut content, "condition");
            let error_message = self.required_expr(&mut content, "error_message");
            content.finish(self.report);
            let condition = condition?;
            let mut walk = Walk::default();
            walk.expr(&condition);
            let is_tested = |subject: &Subject| variable.is_none_or(|name| *subject == Subject::Variable(name.clone()));
            if walk.malformed.is_empty() && !walk.references.iter().any(|reference| is_tested(&reference.subject)) {
                let wanted = variable.map_or("something in the configuration".into(), |name| format!("var.{name}"));
                let detail = format!("The condition must refer to {wanted}, or else it tests nothing.");
                self.report.error(&condition.span, format!("Invalid {kind} condition"), detail);
            }
            Some(Condition { condition, error_message: error_message? })
        };
        outer.blocks(kind).into_iter().filter_map(decode).collect()
    }
}
