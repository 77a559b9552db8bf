//! The words in which the tables say what a function takes and gives.

use super::{Arguments, Function, Result};
use crate::value::{Type, Value};

/// A type that can be written in a constant.
#[derive(Clone, Copy)]
pub enum Kind {
    Any,
    Bool,
    Number,
    Text,
    List(&'static Kind),
    Set(&'static Kind),
    Map(&'static Kind),
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Self::Any => Type::Dynamic,
            Self::Bool => Type::Bool,
            Self::Number => Type::Number,
            Self::Text => Type::String,
            Self::List(element) => Type::list(element.ty()),
            Self::Set(element) => Type::set(element.ty()),
            Self::Map(element) => Type::map(element.ty()),
        }
    }
}

/// Which marks are taken off an argument and put on the result.
#[derive(Clone, Copy)]
pub enum Marking {
    Deep,
    /// Those on its elements stay where they are.
    Outer,
    Untouched,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub kind: Kind,
    pub nullable: bool,
    /// Whether the body runs for an unknown argument. Otherwise the result is unknown.
    pub unknown: bool,
    /// Whether the result can have a type when even the type of the argument is unknown.
    pub untyped: bool,
    pub marking: Marking,
}

pub const ANY: Parameter = Parameter::of(Kind::Any);
pub const NUMBER: Parameter = Parameter::of(Kind::Number);
pub const TEXT: Parameter = Parameter::of(Kind::Text);
pub const LIST: Parameter = Parameter::of(Kind::List(&Kind::Any));
pub const TEXTS: Parameter = Parameter::of(Kind::List(&Kind::Text));
/// A value whose elements are moved into the result with their own marks.
pub const CONTAINER: Parameter = ANY.marking(Marking::Outer);
/// Any value at all, be it null or unknown.
pub const ANYTHING: Parameter = ANY.or_null().or_unknown().or_untyped();

impl Parameter {
    pub const fn of(kind: Kind) -> Self {
        Self { kind, nullable: false, unknown: false, untyped: false, marking: Marking::Deep }
    }

    pub const fn or_null(self) -> Self {
        Self { nullable: true, ..self }
    }

    pub const fn or_unknown(self) -> Self {
        Self { unknown: true, ..self }
    }

    pub const fn or_untyped(self) -> Self {
        Self { untyped: true, ..self }
    }

    pub const fn marking(self, marking: Marking) -> Self {
        Self { marking, ..self }
    }
}

/// The type of the result when an unknown argument keeps the body from running.
#[derive(Clone, Copy)]
pub enum Returns {
    Always(Kind),
    Depending(fn(&Arguments) -> Result<Type>),
}

pub const TO_ANY: Returns = Returns::Always(Kind::Any);
pub const TO_BOOL: Returns = Returns::Always(Kind::Bool);
pub const TO_NUMBER: Returns = Returns::Always(Kind::Number);
pub const TO_TEXT: Returns = Returns::Always(Kind::Text);
pub const TO_TEXTS: Returns = Returns::Always(Kind::List(&Kind::Text));
pub const LIKE_FIRST: Returns = Returns::Depending(|args| Ok(args[0].ty()));

pub const fn function(
    name: &'static str,
    parameters: &'static [Parameter],
    returns: Returns,
    body: fn(&Arguments) -> Result<Value>,
) -> Function {
    Function { name, parameters, rest: None, returns, nullable: false, body }
}

impl Function {
    pub(super) const fn variadic(self, rest: Parameter) -> Self {
        self.optional(rest, usize::MAX)
    }

    pub(super) const fn optional(self, rest: Parameter, count: usize) -> Self {
        Self { rest: Some((rest, count)), ..self }
    }

    pub(super) const fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}
