//! Types, and the two ways they are written: as a constraint and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::MAX_DEPTH;
use crate::Str;

/// Serialised in the JSON form that the state and the plugin protocol use: `["list","string"]`.
/// Prints as a type constraint is written: `list(string)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Not known yet, or `any` in a constraint.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<ObjectType>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectType {
    pub attributes: BTreeMap<Str, Type>,
    /// Attributes that a conversion to this type may fill with null. Empty in the type of any value.
    pub optional: BTreeSet<Str>,
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        let attributes = attributes.into_iter().map(|(name, ty)| (name.into(), ty)).collect();
        Self::Object(Arc::new(ObjectType { attributes, optional: BTreeSet::new() }))
    }

    /// The type of the elements of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let items = if let Self::Tuple(items) = self { &items[..] } else { &[] };
        let object = if let Self::Object(object) = self { Some(object) } else { None };
        self.element().into_iter().chain(items).chain(object.into_iter().flat_map(|object| object.attributes.values()))
    }

    /// Whether `Dynamic` occurs anywhere in this type.
    pub fn has_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic) || self.parts().any(Self::has_dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    fn has_optional(&self) -> bool {
        matches!(self, Self::Object(object) if !object.optional.is_empty()) || self.parts().any(Self::has_optional)
    }

    /// This type with no attribute optional, at any depth.
    pub fn without_optional(&self) -> Self {
        if self.has_optional() { self.map_parts(Self::without_optional) } else { self.clone() }
    }

    /// The same kind of type with each part replaced, in the order of [`Type::parts`], and nothing optional.
    pub(super) fn map_parts(&self, mut change: impl FnMut(&Type) -> Type) -> Self {
        match self {
            Self::List(element) => Self::list(change(element)),
            Self::Set(element) => Self::set(change(element)),
            Self::Map(element) => Self::map(change(element)),
            Self::Tuple(items) => Self::Tuple(items.iter().map(change).collect()),
            Self::Object(object) => Self::object(object.attributes.iter().map(|(name, ty)| (name.clone(), change(ty)))),
            _ => self.clone(),
        }
    }

    /// Whether both are the same kind of type with the same attribute names or tuple length.
    pub(super) fn same_shape(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len(),
            (Self::Object(a), Self::Object(b)) => a.attributes.keys().eq(b.attributes.keys()),
            _ => self.kind() == other.kind(),
        }
    }

    /// Whether this is `pattern`, with any type wherever that has `Dynamic`.
    pub fn conforms_to(&self, pattern: &Self) -> bool {
        *pattern == Self::Dynamic
            || self.same_shape(pattern) && self.parts().zip(pattern.parts()).all(|(a, b)| a.conforms_to(b))
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Dynamic => "dynamic",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
        }
    }

    /// Words for a message, such as "list of string".
    pub fn describe(&self) -> String {
        match self.element() {
            Some(Self::Dynamic) => format!("{} of any single type", self.kind()),
            Some(element) => format!("{} of {}", self.kind(), element.describe()),
            None => self.kind().to_owned(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("any"),
            Self::Bool | Self::Number | Self::String => f.write_str(self.kind()),
            Self::List(element) | Self::Set(element) | Self::Map(element) => write!(f, "{}({element})", self.kind()),
            Self::Tuple(items) => {
                write!(f, "tuple([{}])", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Object(object) => {
                let attributes = object.attributes.iter().map(|(name, ty)| match object.optional.contains(name) {
                    true => format!("{name} = optional({ty})"),
                    false => format!("{name} = {ty}"),
                });
                write!(f, "object({{{}}})", attributes.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        let kind = self.kind();
        match self {
            Self::Dynamic | Self::Bool | Self::Number | Self::String => kind.serialize(s),
            Self::List(element) | Self::Set(element) | Self::Map(element) => (kind, element).serialize(s),
            Self::Tuple(items) => (kind, items).serialize(s),
            Self::Object(object) if object.optional.is_empty() => (kind, &object.attributes).serialize(s),
            Self::Object(object) => (kind, &object.attributes, &object.optional).serialize(s),
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        read(&Box::<RawValue>::deserialize(d)?, 0).map_err(de::Error::custom)
    }
}

/// Reads one level at a time: an object takes two levels of JSON, so `serde_json` would stop at half of [`MAX_DEPTH`].
fn read(json: &RawValue, depth: usize) -> Result<Type, String> {
    fn invalid() -> String {
        r#"expected a type, such as "string" or ["list","string"]"#.into()
    }
    fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, String> {
        serde_json::from_str(json.get()).map_err(|_| invalid())
    }
    if depth > MAX_DEPTH {
        return Err(format!("a type may nest at most {MAX_DEPTH} levels deep"));
    }
    let words: Vec<&RawValue> = if json.get().starts_with('[') { parse(json)? } else { vec![json] };
    let (kind, rest) = words.split_first().ok_or_else(invalid)?;
    let part = |json: &RawValue| read(json, depth + 1);
    Ok(match (parse(kind)?, rest) {
        ("dynamic", []) => Type::Dynamic,
        ("bool", []) => Type::Bool,
        ("number", []) => Type::Number,
        ("string", []) => Type::String,
        ("list", [element]) => Type::list(part(element)?),
        ("set", [element]) => Type::set(part(element)?),
        ("map", [element]) => Type::map(part(element)?),
        ("tuple", [items]) => Type::Tuple(parse::<Vec<_>>(items)?.into_iter().map(part).collect::<Result<_, _>>()?),
        ("object", [attributes] | [attributes, _]) => {
            let attributes = parse::<BTreeMap<Str, &RawValue>>(attributes)?.into_iter();
            Type::Object(Arc::new(ObjectType {
                attributes: attributes.map(|(name, ty)| part(ty).map(|ty| (name, ty))).collect::<Result<_, _>>()?,
                optional: rest.get(1).map(|names| parse(names)).transpose()?.unwrap_or_default(),
            }))
        }
        _ => return Err(invalid()),
    })
}
