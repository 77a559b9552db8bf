//! A JSON document that holds values as they are, to be spelt out only when it is written.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Str;
use crate::address::{InstanceKey, Mode};
use crate::value::{Data, Marks, Step, Type, Value};

pub(super) enum Json {
    /// Left out of any object.
    Absent,
    Bool(bool),
    Number(u64),
    Text(Cow<'static, str>),
    Type(Type),
    Raw(Box<RawValue>),
    Value(View, Value),
    List(Vec<Json>),
    Object(Vec<(Cow<'static, str>, Json)>),
    /// Built as it is written, so that of a long list only one item is in memory at a time.
    Later(Box<dyn Fn() -> Json>),
}

/// Serde writes it piece by piece.
#[derive(Serialize)]
pub struct Document(pub(super) Json);

impl Document {
    pub fn to_text(&self) -> String {
        self.0.to_text()
    }
}

/// Which side of a value is written.
#[derive(Clone, Copy)]
pub(super) enum View {
    /// What is known: an unknown is left out of an object, and null elsewhere.
    Known,
    /// The same shape, with true where it is unknown. Objects leave out what is false.
    Unknown,
    /// Likewise, with true where it is sensitive.
    Sensitive,
}

/// What is known of `value`, without its types and marks.
pub fn known_json(value: &Value) -> String {
    Json::known(value).to_text()
}

impl Json {
    pub fn object() -> Self {
        Self::Object(Vec::new())
    }

    pub fn known(value: &Value) -> Self {
        Self::Value(View::Known, value.clone())
    }

    pub fn later(build: impl Fn() -> Self + 'static) -> Self {
        Self::Later(Box::new(build))
    }

    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string().into())
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn map<K: ToString>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.to_string().into(), value)).collect())
    }

    /// Adds a property to an object.
    pub fn with(mut self, name: &'static str, value: impl Into<Self>) -> Self {
        match (&mut self, value.into()) {
            (_, Self::Absent) => {}
            (Self::Object(properties), value) => properties.push((name.into(), value)),
            _ => unreachable!("only objects are given properties"),
        }
        self
    }

    /// Adds a property, unless it is false or empty.
    pub fn with_any(self, name: &'static str, value: impl Into<Self>) -> Self {
        let value = value.into();
        let is_empty = match &value {
            Self::Bool(flag) => !flag,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Object(properties) => properties.is_empty(),
            _ => false,
        };
        if is_empty { self } else { self.with(name, value) }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("all keys are strings, and all numbers are well formed")
    }
}

impl From<bool> for Json {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&'static str> for Json {
    fn from(text: &'static str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Str> for Json {
    fn from(text: &Str) -> Self {
        Self::text(text)
    }
}

impl From<&InstanceKey> for Json {
    fn from(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::Absent,
            InstanceKey::Int(index) => Self::Number(*index),
            InstanceKey::Str(key) => key.into(),
        }
    }
}

impl From<&Step> for Json {
    fn from(step: &Step) -> Self {
        match step {
            Step::Attribute(name) | Step::Key(name) => name.into(),
            Step::Index(index) => Self::Number(*index),
        }
    }
}

impl From<Mode> for Json {
    fn from(mode: Mode) -> Self {
        Self::from(match mode {
            Mode::Data => "data",
            Mode::Ephemeral => "ephemeral",
            Mode::Managed => "managed",
            Mode::Action => "action",
        })
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_unit(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Type(ty) => ty.serialize(serializer),
            Self::Raw(json) => json.serialize(serializer),
            Self::Value(view, value) => Viewed(*view, value).serialize(serializer),
            Self::Later(build) => build().serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(properties) => serializer.collect_map(properties.iter().map(|(name, value)| (name, value))),
        }
    }
}

struct Viewed<'a>(View, &'a Value);

impl Viewed<'_> {
    /// What a mask says of the value as a whole. `None` if it has to say it of each part.
    fn flag(&self) -> Option<bool> {
        match (self.0, self.1.data()) {
            (View::Known, _) => None,
            (View::Unknown, Data::Unknown(..)) => Some(true),
            (View::Sensitive, _) if self.1.marks().contains(Marks::SENSITIVE) => Some(true),
            (_, Data::Unknown(ty, _)) if *ty == Type::Dynamic || ty.is_primitive() => Some(false),
            (_, Data::Null(_) | Data::Bool(_) | Data::Number(_) | Data::String(_)) => Some(false),
            _ => None,
        }
    }

    fn is_left_out(&self) -> bool {
        if matches!(self.0, View::Known) { !self.1.is_known() } else { self.flag() == Some(false) }
    }
}

impl Serialize for Viewed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(flag) = self.flag() {
            return flag.serialize(serializer);
        }
        let Self(view, value) = *self;
        match (view, value.data()) {
            (View::Known, Data::Unknown(..)) | (_, Data::Null(_)) => serializer.serialize_unit(),
            (_, Data::Unknown(Type::Map(_) | Type::Object(_), _)) => Json::object().serialize(serializer),
            (_, Data::Unknown(..)) => Json::List(Vec::new()).serialize(serializer),
            (_, Data::Bool(flag)) => flag.serialize(serializer),
            (_, Data::String(text)) => text.serialize(serializer),
            // JSON has no infinity, so that alone is written as text.
            (_, Data::Number(number)) => match RawValue::from_string(number.to_string()) {
                Ok(exact) => exact.serialize(serializer),
                Err(_) => serializer.collect_str(number),
            },
            (_, Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items)) => {
                serializer.collect_seq(items.iter().map(|item| Viewed(view, item)))
            }
            (_, Data::Map(_, fields) | Data::Object(fields)) => {
                let fields = fields.iter().map(|(name, field)| (name, Viewed(view, field)));
                serializer.collect_map(fields.filter(|(_, field)| !field.is_left_out()))
            }
        }
    }
}
