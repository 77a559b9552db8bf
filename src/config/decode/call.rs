//! Decodes `module` blocks.

use std::collections::BTreeMap;

use super::content::Content;
use super::{Decoder, LocalProvider, ProviderUse, WrittenCall};
use crate::config::ModuleCall;
use crate::config::native::Text;
use crate::config::providers::display;
use crate::config::syntax::{Block, Expr, ExprKind};

impl Decoder<'_> {
    pub(super) fn call(&mut self, block: Block) {
        let [name] = self.names(&block);
        let mut content = Content::new(block);
        let source = self.required_expr(&mut content, "source");
        let version = self.optional_expr(&mut content, "version");
        let providers = content.take("providers", self.report).map(|map| self.passed_providers(&map.value));
        let mut lifecycle = self.lifecycle(&mut content);
        let mut call = ModuleCall {
            name: name.clone(),
            source: source.as_deref().and_then(Expr::as_text).cloned().unwrap_or_default(),
            version: None,
            arguments: BTreeMap::new(),
            ignore_nested_deprecations: self.flag(&mut content, "ignore_nested_deprecations").unwrap_or(false),
            repetition: self.repetition(&mut content, &mut lifecycle),
            depends_on: self.depends_on(&mut content),
            span: content.span(),
        };
        lifecycle.finish(self.report);
        let rest = content.rest(self.report);
        for argument in Self::only_attributes(self.report, rest) {
            let span = argument.name_span.clone();
            if let Some(first) = call.arguments.insert(argument.name.clone(), argument) {
                self.report.duplicate(&span, "argument", &first.name, &first.name_span);
            }
        }
        if let Some(source) = source {
            let providers = providers.unwrap_or_default();
            self.declared.calls.insert(name.clone(), WrittenCall { source, version, providers });
        }
        self.declared.module.calls.insert(name, call);
    }

    pub(super) fn passed_providers(&mut self, map: &Expr) -> BTreeMap<LocalProvider, ProviderUse> {
        let mut passed = BTreeMap::new();
        let ExprKind::Object(items) = &map.kind else {
            self.report.error(
                &map.span,
                "Invalid providers",
                "Write a map such as { aws = aws.west }. It cannot be computed.",
            );
            return passed;
        };
        for (key, value) in items {
            // A bare key has been read as a string, which would be taken for a quoted reference.
            let key = key.as_text().map_or(Ok(key.clone()), |text| Text::in_string(text, &key.span).expression());
            let inner = self.report.found.keep(key).and_then(|key| self.provider_use(&key));
            let (Some(inner), Some(outer)) = (inner, self.provider_use(value)) else { continue };
            if inner.key.is_some() {
                self.report.error(
                    &inner.span,
                    "Invalid providers",
                    "An instance key belongs only to the right of the =.",
                );
            }
            if let Some(first) = passed.insert(inner.name.clone(), outer) {
                self.report.duplicate(&inner.span, "provider", &display(&inner.name), &first.span);
            }
        }
        passed
    }
}
