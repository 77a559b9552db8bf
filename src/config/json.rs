//! Reads JSON into our tree, keeping spans, the order of properties and their repeats.
//!
//! JSON does not say which properties are blocks, or which strings are templates. So it is first read as plain data,
//! and whoever knows the meaning of a property asks for [`Attribute::json_blocks`] or [`templates`].

use std::sync::Arc;

use super::native::Text;
use super::native::lexer::explain_stray;
use super::syntax::{Attribute, Block, Body, Expr, ExprKind, MAX_DEPTH, with_stack};
use crate::Str;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span};
use crate::value::{Number, Type, Value};

/// The property that holds a comment in any body.
const COMMENT: &str = "//";

/// The whole file as a body of plain data.
pub fn read(source: &Arc<Source>) -> Result<Body, Diagnostic> {
    let mut reader = Reader { source, rest: source.text.strip_prefix('\u{feff}').unwrap_or(&source.text) };
    let root = reader.value(0)?;
    if reader.peek().is_some() {
        return Err(reader.unexpected("the end of the file"));
    }
    body(&root, Span::new(source, 0..0))
}

/// Plain data with each string read as a template.
pub fn templates(data: &Expr, errors: &mut Diagnostics) -> Expr {
    let kind = with_stack(|| match (&data.kind, data.as_text()) {
        (_, Some(text)) if text.contains("${") || text.contains("%{") => {
            errors.keep(Text::in_string(text, &data.span).template()).map_or_else(|| data.kind.clone(), |it| it.kind)
        }
        (ExprKind::Tuple(items), _) => ExprKind::Tuple(items.iter().map(|item| templates(item, errors)).collect()),
        (ExprKind::Object(items), _) => {
            let item = |(key, value): &(Expr, Expr)| match key.as_text() {
                Some(name) if &**name == COMMENT => (key.clone(), value.clone()),
                _ => (templates(key, errors), templates(value, errors)),
            };
            ExprKind::Object(items.iter().map(item).collect())
        }
        (other, _) => other.clone(),
    });
    Expr { kind, span: data.span.clone() }
}

/// The blocks of one kind that a property's value holds.
pub fn blocks(kind: &Str, value: &Expr, header: &Span, labels: usize) -> Result<Vec<Block>, Diagnostic> {
    if labels > 0 {
        let mut found = Vec::new();
        for (label, key, inner) in properties(value)? {
            let mut inner = blocks(kind, inner, &key.span, labels - 1)?;
            inner.iter_mut().for_each(|block| block.labels.insert(0, label.clone()));
            found.append(&mut inner);
        }
        return Ok(found);
    }
    let block = |value| Ok(Block { kind: kind.clone(), labels: Vec::new(), body: body(value, header.clone())? });
    match &value.kind {
        ExprKind::Literal(literal) if literal.is_null() => Ok(Vec::new()),
        ExprKind::Tuple(items) => items.iter().map(block).collect(),
        _ => Ok(vec![block(value)?]),
    }
}

fn body(value: &Expr, span: Span) -> Result<Body, Diagnostic> {
    let attributes =
        properties(value)?.into_iter().filter(|(name, ..)| &***name != COMMENT).map(|(name, key, value)| Attribute {
            name: name.clone(),
            name_span: key.span.clone(),
            value: Arc::new(value.clone()),
            from_json: true,
        });
    Ok(Body { attributes: attributes.collect(), blocks: Vec::new(), span })
}

/// The name, key and value of each property of an object, or of an array of objects.
fn properties(value: &Expr) -> Result<Vec<(&Str, &Expr, &Expr)>, Diagnostic> {
    let invalid = |detail: &str, at: &Expr| Diagnostic::error("Incorrect JSON value", detail).at(&at.span);
    let objects = match &value.kind {
        ExprKind::Tuple(items) => items.as_slice(),
        ExprKind::Literal(literal) if literal.is_null() => &[],
        _ => std::slice::from_ref(value),
    };
    let mut properties = Vec::new();
    for object in objects {
        let ExprKind::Object(items) = &object.kind else {
            return Err(invalid("An object is needed here, with the labels or the arguments of a block.", object));
        };
        for (key, value) in items {
            let name = key.as_text().ok_or_else(|| invalid("This name must be plain text, not a template.", key))?;
            properties.push((name, key, value));
        }
    }
    Ok(properties)
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    rest: &'a str,
}

impl Reader<'_> {
    fn offset(&self) -> usize {
        self.source.text.len() - self.rest.len()
    }

    /// The next character after any white space.
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
        self.rest.chars().next()
    }

    fn take(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.rest = &self.rest[wanted.len_utf8()..];
        }
        found
    }

    fn error(&self, length: usize, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error("Invalid JSON", detail).at(&Span::new(self.source, self.offset()..self.offset() + length))
    }

    fn unexpected(&mut self, wanted: &str) -> Diagnostic {
        let Some(found) = self.peek() else { return self.error(0, format!("The file ends where {wanted} should be.")) };
        let detail = match found {
            '/' | '#' => format!("JSON has no comments. In a block, a property named {COMMENT:?} is ignored."),
            _ if found == '\'' || found == '\0' || !found.is_ascii() => explain_stray(found),
            _ => format!("Expected {wanted}, but found {found:?}."),
        };
        self.error(found.len_utf8(), detail)
    }

    fn value(&mut self, depth: usize) -> Result<Expr, Diagnostic> {
        let first = self.peek();
        let start = self.offset();
        if depth >= MAX_DEPTH {
            return Err(self.error(0, format!("At most {MAX_DEPTH} levels of nesting are supported.")));
        }
        let kind = match first {
            Some('{') => ExprKind::Object(self.items('{', '}', |reader| reader.property(depth + 1))?),
            Some('[') => ExprKind::Tuple(self.items('[', ']', |reader| reader.value(depth + 1))?),
            Some('"') => ExprKind::Literal(self.string()?),
            _ => ExprKind::Literal(self.word()?),
        };
        Ok(Expr { kind, span: Span::new(self.source, start..self.offset()) })
    }

    fn items<T>(
        &mut self,
        open: char,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        self.take(open);
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(',') {
                return Err(self.unexpected(&format!("a comma or {close}")));
            }
            if self.peek() == Some(close) {
                return Err(self.error(1, format!("JSON allows no comma before a closing {close}.")));
            }
            items.push(with_stack(|| item(self))?);
        }
        Ok(items)
    }

    fn property(&mut self, depth: usize) -> Result<(Expr, Expr), Diagnostic> {
        if self.peek() != Some('"') {
            return Err(self.unexpected("a property name in double quotes"));
        }
        let key = self.value(depth)?;
        if !self.take(':') {
            return Err(self.unexpected("a colon"));
        }
        Ok((key, self.value(depth)?))
    }

    fn string(&mut self) -> Result<Value, Diagnostic> {
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let Some(Ok(text)) = stream.next() else {
            return Err(self
                .error(1, r"This string is not closed on its line, or has a bad escape. For a backslash, write \\."));
        };
        self.rest = &self.rest[stream.byte_offset()..];
        Ok(Value::string(text))
    }

    fn word(&mut self) -> Result<Value, Diagnostic> {
        let length = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
        let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(word).is_ok();
        let value = match word {
            "" => return Err(self.unexpected("a value")),
            "null" => Value::null(Type::Dynamic),
            "true" => true.into(),
            "false" => false.into(),
            _ => match Number::parse(word).filter(|_| is_json()) {
                Some(number) => number.into(),
                None => return Err(self.error(word.len(), "This is not a number, true, false, null or quoted text.")),
            },
        };
        self.rest = rest;
        Ok(value)
    }
}
