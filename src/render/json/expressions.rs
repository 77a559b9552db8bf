//! Expressions as JSON: the value, if it is constant, and what it refers to.

use std::borrow::Cow;

use super::document::Json;
use crate::config::syntax::{self, Body, Expr};
use crate::config::{Reference, Subject};
use crate::eval::constant;
use crate::schema::{Block, NestedBlock, Nesting};
use crate::value::{Path, Step, Value};

pub(super) fn expression(expr: &Expr) -> Json {
    // In a JSON file, OpenTofu gives the text as it stands, templates and all.
    let as_written = expr.span.source.name.ends_with(".json").then(|| Value::from_plain_json(expr.span.text()).ok());
    summary(as_written.flatten().or_else(|| constant(expr).ok()), expr.references())
}

fn summary(constant: Option<Value>, mut references: Vec<Reference>) -> Json {
    references.sort_by_key(|reference| matches!(reference.subject, Subject::ProviderFunction { .. }));
    Json::object()
        .with("constant_value", constant.filter(Value::is_wholly_known).as_ref().map(Json::known))
        .with_any("references", Json::list(references.iter().flat_map(spellings)))
}

fn spelt(reference: &Reference, steps: usize) -> String {
    let subject = match &reference.subject {
        Subject::Variable(name) => format!("var.{name}"),
        Subject::Local(name) => format!("local.{name}"),
        Subject::Resource(name) => name.to_string(),
        Subject::Module { call, .. } => format!("module.{call}"),
        Subject::CountIndex => "count.index".into(),
        Subject::EachKey => "each.key".into(),
        Subject::EachValue => "each.value".into(),
        Subject::SelfObject => "self".into(),
        Subject::PathModule => "path.module".into(),
        Subject::PathRoot => "path.root".into(),
        Subject::PathCwd => "path.cwd".into(),
        Subject::Workspace | Subject::Applying => {
            let root = if reference.span.text().starts_with("tofu") { "tofu" } else { "terraform" };
            format!("{root}.{}", if reference.subject == Subject::Workspace { "workspace" } else { "applying" })
        }
        Subject::ProviderFunction { .. } => reference.span.text().split('(').next().unwrap_or_default().trim().into(),
    };
    format!("{subject}{}", Path(reference.rest.0.iter().take(steps).cloned().collect()))
}

/// The reference, and each shorter one that it starts with.
fn spellings(reference: &Reference) -> impl Iterator<Item = String> {
    let steps = &reference.rest.0;
    let is_output_of_instance = matches!(reference.subject, Subject::Module { .. })
        && matches!(steps.as_slice(), [Step::Index(_) | Step::Key(_), Step::Attribute(_), ..]);
    (usize::from(is_output_of_instance)..=steps.len()).rev().map(|length| spelt(reference, length))
}

pub(super) fn depends_on(references: &[Reference]) -> Json {
    Json::list(references.iter().map(|reference| spelt(reference, reference.rest.0.len())))
}

pub(super) fn arguments<'a>(attributes: impl IntoIterator<Item = &'a syntax::Attribute>) -> Json {
    Json::map(attributes.into_iter().map(|attribute| (&attribute.name, expression(&attribute.value))))
}

/// The format has no place for `dynamic` blocks.
pub(super) fn body(body: &Body, schema: &Block) -> Json {
    let attributes = schema.attributes.iter().filter_map(|(name, attribute)| {
        let json = match body.attribute(name) {
            Some(written) => expression(&written.value),
            None if body.blocks.iter().any(|block| block.kind == *name) => {
                let references = blocks_named(body, name).flat_map(Body::references);
                summary(constant_blocks(body, name, &attribute.as_blocks()?), references.collect())
            }
            None => return None,
        };
        Some((name, json))
    });
    let blocks = schema.blocks.iter().filter_map(|(name, nested)| Some((name, blocks(body, name, nested)?)));
    Json::map(attributes.chain(blocks))
}

fn blocks_named<'a>(body: &'a Body, name: &'a str) -> impl Iterator<Item = &'a Body> {
    body.blocks.iter().filter(move |block| &*block.kind == name).map(|block| &block.body)
}

fn blocks(parent: &Body, name: &str, nested: &NestedBlock) -> Option<Json> {
    let candidates = match parent.attribute(name) {
        Some(property) => Cow::Owned(property.json_blocks(usize::from(nested.nesting == Nesting::Map)).ok()?),
        None => Cow::Borrowed(&parent.blocks),
    };
    let mut written = candidates.iter().filter(|block| &*block.kind == name).peekable();
    let first = *written.peek()?;
    let content = |block: &syntax::Block| body(&block.body, &nested.block);
    Some(match nested.nesting {
        Nesting::Single | Nesting::Group => content(first),
        Nesting::List | Nesting::Set => Json::list(written.map(content)),
        Nesting::Map => Json::map(written.map(|block| (block.labels.concat(), content(block)))),
    })
}

/// The value of an attribute that is written as blocks.
fn constant_blocks(parent: &Body, name: &str, nested: &NestedBlock) -> Option<Value> {
    let object = |body: &Body| {
        let fields = nested.block.attributes.iter().map(|(name, attribute)| {
            let value = match body.attribute(name) {
                Some(written) => constant(&written.value).ok()?,
                None if blocks_named(body, name).next().is_none() => Value::null(attribute.ty.clone()),
                None => constant_blocks(body, name, &attribute.as_blocks()?)?,
            };
            Some((name.clone(), value.convert(&attribute.ty).ok()?))
        });
        let is_static = blocks_named(body, "dynamic").next().is_none();
        fields.collect::<Option<Vec<_>>>().filter(|_| is_static).map(Value::object)
    };
    blocks_named(parent, name).map(object).collect::<Option<Vec<_>>>().map(Value::tuple)
}
