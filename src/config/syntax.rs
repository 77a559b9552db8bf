//! Our own syntax tree, the same for native and JSON files.

use std::sync::Arc;

use crate::Str;
use crate::diagnostic::{Result, Span};
use crate::value::Value;

/// How deep blocks and expressions may nest or chain. Far past what people write, yet safe to copy and drop.
pub const MAX_DEPTH: usize = 512;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// Also a string without interpolation, and a bare object key.
    Literal(Value),
    /// A root name, such as `var` or a `for` symbol.
    Name(Str),
    /// Always gives a string. Strip markers and heredoc indents have been applied.
    Template(Vec<TemplatePart>),
    /// `(x)`, and `"${x}"`, which gives `x` unconverted.
    Wrapped(Box<Expr>),
    Tuple(Vec<Expr>),
    /// Keys may repeat; the last wins.
    Object(Vec<(Expr, Expr)>),
    /// The steps are never empty. A splat holds the steps that it applies to each element.
    Traverse(Box<Expr>, Vec<Access>),
    /// `name` is `f`, `core::f` or `provider::p::f`. With `expand`, the last argument is followed by `...`.
    Call {
        name: Str,
        arguments: Vec<Expr>,
        expand: bool,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    /// The condition, then the result if it is true, then the result if it is false.
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub enum Access {
    Attribute(Str, Span),
    Index(Expr),
    Splat(Vec<Access>, Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

#[derive(Clone, Debug)]
pub enum TemplatePart {
    Text(Str),
    Interpolation(Expr),
    If { condition: Expr, then: Vec<TemplatePart>, otherwise: Vec<TemplatePart> },
    For { key_name: Option<Str>, value_name: Str, collection: Expr, body: Vec<TemplatePart> },
}

#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<Str>,
    pub value_name: Str,
    pub collection: Expr,
    /// Set when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub group: bool,
    pub condition: Option<Expr>,
}

/// In a JSON body every property is an attribute, until a schema says that it holds blocks.
#[derive(Clone, Debug)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// The header of the enclosing block: where to report what the body lacks.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Str,
    pub name_span: Span,
    pub value: Arc<Expr>,
    pub from_json: bool,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Str,
    pub labels: Vec<Str>,
    pub body: Body,
}

impl Attribute {
    /// Reads a JSON property as blocks of its name, each with so many labels.
    pub fn json_blocks(&self, labels: usize) -> Result<Vec<Block>> {
        Ok(super::json::blocks(&self.name, &self.value, &self.name_span, labels)?)
    }
}

impl Body {
    pub fn empty(span: Span) -> Self {
        Self { attributes: Vec::new(), blocks: Vec::new(), span }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|each| &*each.name == name)
    }

    /// Whether it has an argument, a block or a `dynamic` block of this name.
    pub fn sets(&self, name: &str) -> bool {
        let is_named = |block: &Block| match (&*block.kind, block.labels.first()) {
            ("dynamic", Some(made)) => **made == *name,
            (kind, _) => kind == name,
        };
        self.attribute(name).is_some() || self.blocks.iter().any(is_named)
    }
}

impl Expr {
    /// The single name that this is, bare or, in JSON, as a string.
    pub fn as_keyword(&self) -> Option<Str> {
        match &self.kind {
            ExprKind::Name(name) => Some(name.clone()),
            _ => self.as_text().filter(|text| self.is_json() && is_name(text)).cloned(),
        }
    }

    /// The text, if this is a string without interpolation or a bare object key.
    pub fn as_text(&self) -> Option<&Str> {
        match &self.kind {
            ExprKind::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(&self.kind, ExprKind::Literal(value) if value.is_null())
    }

    pub(super) fn is_json(&self) -> bool {
        self.span.source.name.ends_with(".json")
    }
}

/// The arguments of a call that are values. The second of `convert` is a type.
pub fn value_arguments<'e>(function: &str, arguments: &'e [Expr]) -> &'e [Expr] {
    if matches!(function, "convert" | "core::convert") { &arguments[..arguments.len().min(1)] } else { arguments }
}

/// Whether the text could be written as a bare name.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && super::native::lexer::name_length(text) == text.len()
}

/// Runs one level of a recursion over syntax, on a new stack if this one is nearly full.
pub(super) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    /// Enough for `hcl::edit` to reach its own depth limit in a debug build.
    const RESERVE_BYTES: usize = 1 << 20;
    stacker::maybe_grow(RESERVE_BYTES, 8 * RESERVE_BYTES, level)
}
