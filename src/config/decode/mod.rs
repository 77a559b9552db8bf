//! The parsed files of one directory to what they declare.
//!
//! Invariant: a block with errors is still declared wherever possible, so that references to it give no more errors.

mod action;
mod call;
mod content;
mod encryption;
mod language;
mod merge;
mod query;
mod refactor;
mod resource;
mod settings;
mod shape;
mod statics;
mod test_file;
mod types;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use encryption::parse_encryption;
pub use query::query_file;
pub use test_file::{mock_file, test_file};
pub use types::type_constraint;

use super::report::Report;
use super::syntax::{Body, Expr};
use super::{Dialect, Module, ProviderBlock};
use crate::Str;
use crate::address::{BlockAddr, Mode, ResourceName};
use crate::diagnostic::Span;

pub struct ParsedFile {
    /// With the strings of JSON still plain.
    pub body: Body,
    pub is_override: bool,
    /// The `list` blocks of a query file.
    pub lists: Vec<super::syntax::Block>,
}

/// A module before it has a place in the tree, with what is needed to give it one.
#[derive(Default)]
pub struct Declared {
    pub module: Module,
    pub providers: BTreeMap<LocalProvider, WrittenProvider>,
    pub requirement_spans: BTreeMap<Str, Span>,
    pub resource_providers: BTreeMap<ResourceName, ProviderUse>,
    /// The calls that have a source.
    pub calls: BTreeMap<Str, WrittenCall>,
    /// The `provider` arguments of import blocks, by target and position among its imports.
    pub import_providers: BTreeMap<(BlockAddr, usize), ProviderUse>,
    pub list_providers: Vec<ProviderUse>,
}

/// A provider's local name and alias.
pub type LocalProvider = (Str, Option<Str>);

pub struct WrittenProvider {
    pub block: ProviderBlock,
    /// False for an empty block, which in a child module may stand for a configuration that is passed in.
    pub is_configured: bool,
}

#[derive(Clone)]
pub struct ProviderUse {
    pub name: LocalProvider,
    pub key: Option<Arc<Expr>>,
    pub span: Span,
}

pub struct WrittenCall {
    pub source: Arc<Expr>,
    pub version: Option<Arc<Expr>>,
    /// By the name in the called module.
    pub providers: BTreeMap<LocalProvider, ProviderUse>,
}

struct Decoder<'a> {
    declared: Declared,
    is_root: bool,
    dialect: Dialect,
    report: &'a mut Report,
}

pub fn module(
    mut files: Vec<ParsedFile>,
    is_root: bool,
    dialect: Dialect,
    report: &mut Report,
    version_errors: &mut Report,
) -> Declared {
    let lists = files.iter_mut().flat_map(|file| std::mem::take(&mut file.lists)).collect();
    let merged = merge::merge(files, report);
    let mut decoder = Decoder { declared: Declared::default(), is_root, dialect, report };
    decoder.required_versions(&merged.settings.required_versions, version_errors);
    decoder.settings(merged.settings);
    for local in merged.locals.into_values() {
        decoder.local(local);
    }
    for block in merged.blocks {
        match &*block.kind {
            "language" => decoder.language(block, version_errors),
            "variable" => decoder.variable(block),
            "output" => decoder.output(block),
            "provider" => decoder.provider(block),
            "module" => decoder.call(block),
            "resource" => decoder.resource(block, Mode::Managed, None),
            "data" => decoder.resource(block, Mode::Data, None),
            "ephemeral" => decoder.resource(block, Mode::Ephemeral, None),
            "action" => decoder.resource(block, Mode::Action, None),
            "check" => decoder.check(block),
            "moved" => decoder.moved(block),
            "removed" => decoder.removed(block),
            "import" => decoder.import(block),
            other => unreachable!("{other} is not in the shape of a file"),
        }
    }
    decoder.unwritten_targets();
    decoder.query(lists);
    decoder.declared
}
