//! What the body of a function is given, and how it fails.
//!
//! Invariant: whatever may quote an argument goes in a failure's detail, which is dropped if any argument is marked.

use std::fmt::Display;

use dashu_int::IBig;

use super::CallError;
use crate::eval::{MAX_TEXT_BYTES, Scope};
use crate::value::{Data, Excess, Fields, Number, Type, Value};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    message: String,
    detail: Option<String>,
    argument: Option<usize>,
    past_limit: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), detail: None, argument: None, past_limit: false }
    }

    pub fn at(argument: usize, message: impl Into<String>) -> Self {
        Self { argument: Some(argument), ..Self::new(message) }
    }

    /// See [`CallError::past_limit`].
    pub fn past_limit(message: impl Into<String>) -> Self {
        Self { past_limit: true, ..Self::new(message) }
    }

    pub fn detail(self, detail: impl Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    pub fn quoting(self, text: &str) -> Self {
        self.detail(format_args!("{text:?}"))
    }

    pub fn into_error(self, secret: bool) -> CallError {
        let message = match self.detail {
            Some(_) if secret => format!("{} (no details, since an argument is sensitive or ephemeral)", self.message),
            Some(detail) => format!("{}: {detail}", self.message),
            None => self.message,
        };
        CallError { message, argument: self.argument, past_limit: self.past_limit }
    }
}

impl From<Excess> for Failure {
    fn from(excess: Excess) -> Self {
        Self::past_limit(excess.to_string())
    }
}

/// Refuses to build a sequence of this many elements if that is past the limit.
pub fn check_length(elements: usize) -> Result<()> {
    const MAX_ELEMENTS: usize = 10_000_000;
    if elements > MAX_ELEMENTS {
        return Err(Failure::past_limit(format!("the result would have more than {MAX_ELEMENTS} elements")));
    }
    Ok(())
}

/// Refuses to build a string of this many bytes if that is past the limit.
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES {
        return Err(Failure::past_limit(format!("the result would be longer than {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    Ok(())
}

pub struct Arguments<'a> {
    pub values: Vec<Value>,
    pub scope: &'a dyn Scope,
}

impl std::ops::Deref for Arguments<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.values
    }
}

impl Arguments<'_> {
    pub fn text(&self, at: usize) -> &str {
        self[at].as_str().expect("the parameter is a string, known and not null")
    }

    pub fn number(&self, at: usize) -> &Number {
        self[at].as_number().expect("the parameter is a number, known and not null")
    }

    pub fn integer(&self, at: usize) -> Result<i64> {
        self.number(at).to_i64().ok_or_else(|| Failure::at(at, "a whole number of at most 64 bits is required"))
    }

    pub fn big_integer(&self, at: usize) -> Result<IBig> {
        self.number(at).to_integer().ok_or_else(|| Failure::at(at, "a whole number is required"))
    }

    pub fn size(&self, at: usize) -> Result<usize> {
        usize::try_from(self.integer(at)?).map_err(|_| Failure::at(at, "the number must not be negative"))
    }

    /// The elements of a list, set or tuple.
    pub fn items(&self, at: usize) -> Result<&[Value]> {
        self[at].items().ok_or_else(|| self.wrong_type(at, "a list, set or tuple"))
    }

    /// The elements of a list or tuple.
    pub fn ordered(&self, at: usize) -> Result<&[Value]> {
        let is_set = matches!(self[at].data(), Data::Set(..));
        self[at].items().filter(|_| !is_set).ok_or_else(|| self.wrong_type(at, "a list or tuple"))
    }

    /// The elements of a wholly known list of strings.
    pub fn texts(&self, at: usize) -> Result<Vec<&str>> {
        let text = |(position, item)| match Value::as_str(item) {
            Some(text) => Ok(&**text),
            None => Err(Failure::at(at, format!("element {position} is null"))),
        };
        self.items(at)?.iter().enumerate().map(text).collect()
    }

    pub fn fields(&self, at: usize) -> Result<&Fields> {
        self[at].fields().ok_or_else(|| self.wrong_type(at, "a map or object"))
    }

    /// The type of the elements of a list, set or map.
    pub fn element_type(&self, at: usize) -> Type {
        self[at].ty().element().cloned().unwrap_or(Type::Dynamic)
    }

    pub fn converted(&self, at: usize, ty: &Type) -> Result<Value> {
        self[at].convert(ty).map_err(|error| match error.path.0.is_empty() {
            true => Failure::at(at, error.cause),
            // The marks are off by now, so the path may run through the keys of a secret.
            false => Failure::at(at, error.cause).detail(format_args!("at {}", error.path)),
        })
    }

    pub fn wholly_known(&self) -> bool {
        self.iter().all(Value::is_wholly_known)
    }

    pub fn wrong_type(&self, at: usize, wanted: &str) -> Failure {
        Failure::at(at, format!("{wanted} is required, not {}", self[at].ty().describe()))
    }
}

pub fn text_list<T: Into<Value>>(texts: impl IntoIterator<Item = T>) -> Value {
    Value::list(Type::String, texts.into_iter().map(Into::into))
}
