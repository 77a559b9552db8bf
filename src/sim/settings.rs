//! An object's settings as the cloud stores them, and their translation to and from the language's values.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::kinds::{Field, Kind, Shape, Usage};
use crate::value::{Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Setting {
    Flag(bool),
    Number(u16),
    Text(String),
    Texts(BTreeSet<String>),
    Tags(BTreeMap<String, String>),
}

/// By field. One that is not set is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(pub BTreeMap<String, Setting>);

/// Why a value cannot be a setting.
#[derive(Debug, thiserror::Error)]
#[error("{field} must be {wanted}")]
pub struct BadSetting {
    pub field: &'static str,
    wanted: &'static str,
}

impl Settings {
    /// Takes what is known in `value` and can be configured.
    pub fn from_value(kind: &Kind, value: &Value) -> Result<Self, BadSetting> {
        let mut settings = Self::default();
        for field in kind.fields().filter(|field| field.usage != Usage::Assigned) {
            if let Some(given) = value.get(field.name).filter(|given| given.is_wholly_known() && !given.is_null()) {
                let bad = BadSetting { field: field.name, wanted: field.shape.wanted() };
                settings.set(field.name, Some(field.shape.read(given).ok_or(bad)?));
            }
        }
        Ok(settings)
    }

    pub fn to_value(&self, kind: &Kind, id: &str) -> Value {
        let fields = kind.fields().map(|field| (field.name, field.value_of(self.get(field.name))));
        Value::object(fields.chain([("id", Value::from(id))]))
    }

    pub fn get(&self, field: &str) -> Option<&Setting> {
        self.0.get(field)
    }

    pub fn set(&mut self, field: &str, setting: Option<Setting>) {
        match setting {
            Some(setting) => self.0.insert(field.to_owned(), setting),
            None => self.0.remove(field),
        };
    }

    pub fn is_on(&self, field: &str) -> bool {
        self.get(field) == Some(&Setting::Flag(true))
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.texts(field).next()
    }

    /// The one text, or the several, that `field` holds.
    pub fn texts(&self, field: &str) -> impl Iterator<Item = &str> + use<'_> {
        let (one, several) = match self.get(field) {
            Some(Setting::Text(text)) => (Some(text), None),
            Some(Setting::Texts(texts)) => (None, Some(texts)),
            _ => (None, None),
        };
        one.into_iter().chain(several.into_iter().flatten()).map(String::as_str)
    }

    pub fn tags(&self) -> impl Iterator<Item = (&String, &String)> {
        let tags = if let Some(Setting::Tags(tags)) = self.get("tags") { Some(tags) } else { None };
        tags.into_iter().flatten()
    }

    /// The name that no two live objects of this kind may share, if it has one.
    pub fn unique_name(&self, kind: &Kind) -> Option<String> {
        let part = |field: &&str| match self.get(field) {
            Some(Setting::Number(number)) => number.to_string(),
            _ => self.text(field).unwrap_or_default().to_owned(),
        };
        (!kind.unique.is_empty()).then(|| kind.unique.iter().map(part).collect::<Vec<_>>().join("/"))
    }
}

impl Field {
    pub fn default(&self) -> Option<Setting> {
        match (self.usage, self.shape) {
            (Usage::Default(text), _) => Some(Setting::Text(text.to_owned())),
            (_, Shape::Flag) => Some(Setting::Flag(false)),
            _ => None,
        }
    }

    pub fn value_of(&self, setting: Option<&Setting>) -> Value {
        let text = |text: &String| Value::from(text.as_str());
        match setting {
            None => Value::null(self.shape.ty()),
            Some(&Setting::Flag(flag)) => flag.into(),
            Some(&Setting::Number(number)) => i64::from(number).into(),
            Some(Setting::Text(one)) => text(one),
            Some(Setting::Texts(several)) => Value::set(Type::String, several.iter().map(text)),
            Some(Setting::Tags(tags)) => Value::map(Type::String, tags.iter().map(|(key, tag)| (&**key, text(tag)))),
        }
    }
}

impl Shape {
    pub fn ty(self) -> Type {
        match self {
            Self::Text | Self::Secret | Self::Cidr => Type::String,
            Self::Flag => Type::Bool,
            Self::Number => Type::Number,
            Self::Texts => Type::set(Type::String),
            Self::Tags => Type::map(Type::String),
        }
    }

    fn wanted(self) -> &'static str {
        match self {
            Self::Text | Self::Secret => "a string",
            Self::Cidr => "an IPv4 range such as 10.0.0.0/16",
            Self::Flag => "true or false",
            Self::Number => "a whole number from 1 to 65535",
            Self::Texts => "a set of strings, none of them null",
            Self::Tags => "a map of strings, none of them null",
        }
    }

    fn read(self, value: &Value) -> Option<Setting> {
        let text = |value: &Value| value.as_str().map(ToString::to_string);
        Some(match self {
            Self::Text | Self::Secret => Setting::Text(text(value)?),
            Self::Cidr => Setting::Text(text(value).filter(|text| text.parse::<ipnet::Ipv4Net>().is_ok())?),
            Self::Flag => Setting::Flag(value.as_bool()?),
            Self::Number => Setting::Number(u16::try_from(value.as_number()?.to_i64()?).ok().filter(|&n| n > 0)?),
            Self::Texts => Setting::Texts(value.items()?.iter().map(text).collect::<Option<_>>()?),
            Self::Tags => Setting::Tags(
                value.fields()?.iter().map(|(key, tag)| Some((key.to_string(), text(tag)?))).collect::<Option<_>>()?,
            ),
        })
    }
}
