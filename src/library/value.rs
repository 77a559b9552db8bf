//! A value without its secrets.

use std::collections::BTreeMap;

use crate::value::{self as inner, Data};

/// A value of the configuration language.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Null,
    /// Known only after the apply.
    Unknown,
    /// Sensitive or ephemeral, and so withheld.
    Sensitive,
    /// `true` or `false`.
    Bool(bool),
    /// In decimal, since a number may not fit a float.
    Number(String),
    /// Text.
    String(String),
    /// A list, a set or a tuple.
    List(Vec<Value>),
    /// A map or an object.
    Map(BTreeMap<String, Value>),
}

impl Value {
    pub(super) fn masked(value: &inner::Value) -> Self {
        match value.data() {
            _ if !value.marks().is_empty() => Self::Sensitive,
            Data::Null(_) => Self::Null,
            Data::Unknown(..) => Self::Unknown,
            Data::Bool(flag) => Self::Bool(*flag),
            Data::Number(number) => Self::Number(number.to_string()),
            Data::String(text) => Self::String(text.to_string()),
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
                Self::List(items.iter().map(Self::masked).collect())
            }
            Data::Map(_, fields) | Data::Object(fields) => {
                Self::Map(fields.iter().map(|(key, field)| (key.to_string(), Self::masked(field))).collect())
            }
        }
    }

    /// The attribute of an object, or the element of a map.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(fields) => fields.get(key),
            _ => None,
        }
    }
}
