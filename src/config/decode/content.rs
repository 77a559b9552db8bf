//! Takes the known arguments and blocks out of a body, and reports what is left.

use std::sync::Arc;

use super::Decoder;
use crate::Str;
use crate::config::json;
use crate::config::parse::with_templates;
use crate::config::report::Report;
use crate::config::syntax::{Attribute, Block, Body, Expr, is_name};
use crate::diagnostic::Span;

pub struct Content {
    kind: Str,
    body: Body,
    /// The names asked for so far, to suggest in place of a misspelt one.
    arguments: Vec<&'static str>,
    block_kinds: Vec<&'static str>,
}

impl Content {
    pub fn new(block: Block) -> Self {
        Self { kind: block.kind, body: block.body, arguments: Vec::new(), block_kinds: Vec::new() }
    }

    pub fn span(&self) -> Span {
        self.body.span.clone()
    }

    /// An argument as written: a JSON string is still plain text.
    pub fn take(&mut self, name: &'static str, report: &mut Report) -> Option<Attribute> {
        self.arguments.push(name);
        let mut found = self.body.attributes.extract_if(.., |attribute| &*attribute.name == name);
        let first = found.next()?;
        found.for_each(|again| report.duplicate(&again.name_span, "argument", name, &first.name_span));
        Some(first)
    }

    pub fn require(&mut self, name: &'static str, report: &mut Report) -> Option<Attribute> {
        let found = self.take(name, report);
        if found.is_none() {
            let detail = format!("This {} block needs the argument {name:?}.", self.kind);
            report.error(&self.body.span, "Missing required argument", detail);
        }
        found
    }

    pub fn blocks(&mut self, kind: &'static str) -> Vec<Block> {
        self.block_kinds.push(kind);
        self.body.blocks.extract_if(.., |block| &*block.kind == kind).collect()
    }

    /// For blocks that the shape of a module does not know, and so has not made from JSON.
    pub fn json_properties(&mut self, name: &str) -> Vec<Attribute> {
        self.body.attributes.extract_if(.., |attribute| attribute.from_json && &*attribute.name == name).collect()
    }

    /// A block that may be given once.
    pub fn block(&mut self, kind: &'static str, report: &mut Report) -> Option<Block> {
        let mut found = self.blocks(kind).into_iter();
        let first = found.next()?;
        found.for_each(|again| report.duplicate(&again.body.span, "block", kind, &first.body.span));
        Some(first)
    }

    /// Reports all that has not been taken.
    pub fn finish(self, report: &mut Report) {
        let place = if self.kind.is_empty() { "a file".into() } else { format!("this {} block", self.kind) };
        let known = || self.arguments.iter().chain(&self.block_kinds);
        for Attribute { name, name_span, .. } in &self.body.attributes {
            let detail = match self.block_kinds.contains(&&**name) {
                true => format!("{name} is a block, so write it without =."),
                false => format!("No argument named {name:?} belongs directly in {place}."),
            };
            report.misspelt(name_span, "Unsupported argument", detail, name, known());
        }
        for Block { kind, body, .. } in &self.body.blocks {
            let detail = match &**kind {
                _ if self.arguments.contains(&&**kind) => format!("{kind} is an argument, so write {kind} = VALUE."),
                "required_providers" | "backend" if self.kind.is_empty() => {
                    format!("Put {kind} inside a terraform block.")
                }
                _ => format!("No block of type {kind:?} belongs directly in {place}."),
            };
            report.misspelt(&body.span, "Unsupported block type", detail, kind, known());
        }
    }

    /// What has not been taken, joined by what a `_` block shields from being read as a meta-argument.
    pub fn rest(mut self, report: &mut Report) -> Body {
        for reserved in self.body.blocks.extract_if(.., |block| matches!(&*block.kind, "lifecycle" | "locals")) {
            let detail = format!(
                "The name {} is reserved here. If the provider has such a block, put it in _ {{ }}.",
                reserved.kind
            );
            report.error(&reserved.body.span, "Reserved block type", detail);
        }
        if let Some(Block { body: escaped, .. }) = self.block("_", report) {
            for attribute in escaped.attributes {
                match self.body.attribute(&attribute.name).filter(|_| !attribute.from_json) {
                    Some(first) => {
                        report.duplicate(&attribute.name_span, "argument", &attribute.name, &first.name_span)
                    }
                    None => self.body.attributes.push(attribute),
                }
            }
            self.body.blocks.extend(escaped.blocks);
        }
        with_templates(self.body, &mut report.found)
    }
}

impl Decoder<'_> {
    /// The value of an argument that will be evaluated.
    pub(super) fn expr(&mut self, attribute: Attribute) -> Arc<Expr> {
        match attribute.from_json {
            true => Arc::new(json::templates(&attribute.value, &mut self.report.found)),
            false => attribute.value,
        }
    }

    pub(super) fn optional_expr(&mut self, content: &mut Content, name: &'static str) -> Option<Arc<Expr>> {
        content.take(name, self.report).map(|attribute| self.expr(attribute))
    }

    pub(super) fn required_expr(&mut self, content: &mut Content, name: &'static str) -> Option<Arc<Expr>> {
        content.require(name, self.report).map(|attribute| self.expr(attribute))
    }

    pub(super) fn check_name(&mut self, name: &str, span: &Span) {
        if !is_name(name) {
            let detail = format!("{name:?} must start with a letter or _, and hold only letters, digits, _ and -.");
            self.report.error(span, "Invalid name", detail);
        }
    }

    /// The labels of a block, which must all be names.
    pub(super) fn names<const N: usize>(&mut self, block: &Block) -> [Str; N] {
        block.labels.iter().for_each(|label| self.check_name(label, &block.body.span));
        block.labels.clone().try_into().expect("the shape of a block fixes the number of its labels")
    }

    /// Reports the blocks in a body that holds only arguments.
    pub(super) fn only_attributes(report: &mut Report, body: Body) -> Vec<Attribute> {
        for Block { kind, body, .. } in &body.blocks {
            let detail = format!("Only arguments belong here. To set an object, write {kind} = {{ ... }}.");
            report.error(&body.span, "Unexpected block", detail);
        }
        body.attributes
    }
}
