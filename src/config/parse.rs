//! Files to text, and text to syntax trees.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::json;
use super::native::Text;
use super::syntax::{Attribute, Body, Expr};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span};

/// Far above any generated configuration, and small enough that its tree fits in memory.
const MAX_FILE_BYTES: usize = 64 << 20;

/// Reads a file as UTF-8 text within the size limit. Messages call it `name`.
pub fn read_source(path: &Path, name: &str) -> Result<Arc<Source>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error("Cannot read file", format!("{name}: {error}.")))?;
    if bytes.len() > MAX_FILE_BYTES {
        let detail = format!("{name} is larger than the limit of {} MiB.", MAX_FILE_BYTES >> 20);
        return Err(Diagnostic::error("File too large", detail).into());
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = valid.filter(|&&byte| byte == b'\n').count() + 1;
        let detail = format!(
            "{name} is not UTF-8 text (line {line}). It may have been saved as UTF-16 or Latin-1: save it as UTF-8."
        );
        Diagnostic::error("Invalid file encoding", detail)
    })?;
    Ok(Source::new(name, text))
}

/// Parses a whole file: as JSON if its name ends in `.json`, whose strings are then templates.
pub fn parse_body(source: &Arc<Source>) -> Result<Body> {
    let mut errors = Diagnostics::default();
    let body = with_templates(parse_plain(source)?, &mut errors);
    errors.or(body)
}

/// Parses a file of variable values. In JSON its strings are plain text.
pub fn parse_values(source: &Arc<Source>) -> Result<Vec<Attribute>> {
    let body = parse_plain(source)?;
    let mut errors = Diagnostics::default();
    for block in &body.blocks {
        let detail = match (&*block.kind, block.labels.first()) {
            ("variable", Some(name)) => format!("Variables are declared in .tf files. Here, write {name} = VALUE."),
            (kind, _) => format!("This file holds only values. To set an object, write {kind} = {{ ... }}."),
        };
        errors.push(Diagnostic::error("Unexpected block", detail).at(&block.body.span));
    }
    let mut seen = HashMap::new();
    for attribute in &body.attributes {
        if let Some(earlier) = seen.insert(&attribute.name, &attribute.name_span) {
            errors.push(repeated_argument(attribute, earlier));
        }
    }
    errors.or(body.attributes)
}

pub fn parse_expression(source: &Arc<Source>) -> Result<Expr> {
    Ok(Text::whole(source).expression()?)
}

pub fn parse_template(source: &Arc<Source>) -> Result<Expr> {
    Ok(Text::whole(source).template()?)
}

/// Parses a whole file, leaving the strings of JSON as plain text.
pub(super) fn parse_plain(source: &Arc<Source>) -> Result<Body> {
    if source.name.ends_with(".json") { Ok(json::read(source)?) } else { Text::whole(source).body() }
}

/// Reads the strings in a plain body's JSON attributes as templates.
pub(super) fn with_templates(mut body: Body, errors: &mut Diagnostics) -> Body {
    for attribute in body.attributes.iter_mut().filter(|attribute| attribute.from_json) {
        attribute.value = Arc::new(json::templates(&attribute.value, errors));
    }
    // Only the blocks that an override made from a `dynamic` property can hold more JSON.
    for block in body.blocks.iter_mut().filter(|block| block.body.attributes.iter().any(|inner| inner.from_json)) {
        block.body = with_templates(block.body.clone(), errors);
    }
    body
}

fn repeated_argument(attribute: &Attribute, earlier: &Span) -> Diagnostic {
    let detail = format!("{:?} is already set at {earlier}.", attribute.name);
    Diagnostic::error("Repeated argument", detail).at(&attribute.name_span)
}
