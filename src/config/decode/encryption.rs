//! Decodes an `encryption` block. The arguments of its key providers and methods are left for their types to judge.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::content::Content;
use super::{Declared, Decoder, shape};
use crate::Str;
use crate::config::encryption::{Component, EncryptionBlock, Protected, Target};
use crate::config::json;
use crate::config::parse::parse_plain;
use crate::config::report::Report;
use crate::config::syntax::{Access, Block, Expr, ExprKind};
use crate::diagnostic::{Result, Source};

/// Parses the inside of an `encryption` block, as `TF_ENCRYPTION` holds it.
pub fn parse_encryption(source: &Arc<Source>) -> Result<EncryptionBlock> {
    let mut block = Block { kind: "encryption".into(), labels: Vec::new(), body: parse_plain(source)? };
    let mut report = Report::default();
    shape::expand(&block.kind, &mut block.body, &mut report);
    let decoded =
        Decoder { declared: Declared::default(), is_root: true, dialect: Default::default(), report: &mut report }
            .encryption(block);
    report.finish().or(decoded)
}

impl Decoder<'_> {
    pub(super) fn encryption(&mut self, block: Block) -> EncryptionBlock {
        let mut content = Content::new(block);
        let key_providers = self.components(content.blocks("key_provider"));
        let methods = self.components(content.blocks("method"));
        let mut targets = BTreeMap::new();
        for (kind, protected) in [("state", Protected::State), ("plan", Protected::Plan)] {
            let Some(block) = content.block(kind, self.report) else { continue };
            let mut content = Content::new(block);
            let enforced = self.flag(&mut content, "enforced").unwrap_or(false);
            targets.insert(protected, Target { enforced, ..self.encryption_target(content) });
        }
        if let Some(block) = content.block("remote_state_data_sources", self.report) {
            self.remote_targets(Content::new(block), &mut targets);
        }
        content.finish(self.report);
        EncryptionBlock { key_providers, methods, targets }
    }

    fn components(&mut self, blocks: Vec<Block>) -> BTreeMap<Str, Component> {
        let mut components = BTreeMap::new();
        for block in blocks {
            let (what, [kind, name]) = (block.kind.clone(), self.names(&block));
            let address: Str = format!("{what}.{kind}.{name}").into();
            let mut content = Content::new(block);
            let span = content.span();
            let mut alias = None;
            if &*what == "key_provider" {
                alias = self.text(&mut content, "encrypted_metadata_alias").filter(|alias| !alias.is_empty());
            }
            let component = Component { kind, name, alias, body: content.rest(self.report) };
            if let Some(first) = components.insert(address.clone(), component) {
                self.report.duplicate(&span, &what, &address, &first.body.span);
            }
        }
        components
    }

    fn remote_targets(&mut self, mut content: Content, targets: &mut BTreeMap<Protected, Target>) {
        let default = content.block("default", self.report);
        for block in default.into_iter().chain(content.blocks("remote_state_data_source")) {
            let (name, span) = (block.labels.first().cloned(), block.body.span.clone());
            let target = self.encryption_target(Content::new(block));
            if let Some(first) = targets.insert(Protected::RemoteState(name.clone()), target) {
                self.report.duplicate(&span, "remote_state_data_source", &name.unwrap_or_default(), &first.span);
            }
        }
        content.finish(self.report);
    }

    fn encryption_target(&mut self, mut content: Content) -> Target {
        let span = content.span();
        let method = content.take("method", self.report).and_then(|method| self.method_address(&method.value));
        let mut fallbacks = Vec::new();
        while let Some(fallback) = content.block("fallback", self.report) {
            std::mem::replace(&mut content, Content::new(fallback)).finish(self.report);
            fallbacks.extend(content.require("method", self.report).and_then(|it| self.method_address(&it.value)));
        }
        content.finish(self.report);
        Target { method, fallbacks, enforced: false, span }
    }

    /// In JSON it may stand bare in its string, or in `${ }`.
    fn method_address(&mut self, written: &Expr) -> Option<Str> {
        let mut expr = match written.as_text() {
            Some(text) if written.is_json() && text.starts_with("${") => {
                json::templates(written, &mut self.report.found)
            }
            _ => self.native(written)?,
        };
        if let ExprKind::Wrapped(inner) = expr.kind {
            expr = *inner;
        }
        if let ExprKind::Traverse(root, steps) = &expr.kind
            && root.as_keyword().as_deref() == Some("method")
            && let [Access::Attribute(kind, _), Access::Attribute(name, _)] = &steps[..]
        {
            return Some(format!("method.{kind}.{name}").into());
        }
        self.invalid(&written.span, "encryption method", "Write method.TYPE.NAME.")
    }
}
