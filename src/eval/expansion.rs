//! `count`, `for_each` and `enabled`: which instances a block has.

use super::access::Shape;
use super::{Scope, evaluate};
use crate::address::InstanceKey;
use crate::config::Repetition;
use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Data, Fields, Marks, Number, Type, Value};

/// The instances that one block may have. More is surely a mistake, and would take all memory before it showed.
const MAX_INSTANCES: u32 = 250_000;

/// Fails with the reason why the value is unsuitable.
type Expand = fn(&Value) -> Result<Expansion, String>;

/// The instances of a block.
#[derive(Clone, Debug)]
pub enum Expansion {
    /// One without a key or, where `enabled` is false, none.
    Single(bool),
    Count(u64),
    /// `each.value` by `each.key`.
    Each(Fields),
    /// Not known until something has been applied.
    Unknown,
}

impl Expansion {
    /// Refuses sensitive and ephemeral values where OpenTofu does, and counts past the limit.
    pub fn of(repetition: &Repetition, scope: &dyn Scope) -> Result<Self> {
        let (argument, expr, expand): (_, _, Expand) = match repetition {
            Repetition::Single => return Ok(Self::Single(true)),
            Repetition::Count(expr) => ("count", expr, Self::count),
            Repetition::ForEach(expr) => ("for_each", expr, Self::for_each),
            Repetition::Enabled(expr) => ("enabled", expr, Self::enabled),
        };
        let value = evaluate(expr, scope)?;
        let may_be_sensitive = matches!(repetition, Repetition::Count(_));
        let expansion = if value.marks().contains(Marks::EPHEMERAL) {
            Err("it is ephemeral, but the instances that it decides are saved".into())
        } else if value.marks().contains(Marks::SENSITIVE) && !may_be_sensitive {
            Err("it is sensitive, and the addresses of the instances would reveal it".into())
        } else if value.is_null() {
            Err("it is null".into())
        } else {
            expand(&value)
        };
        expansion.map_err(|reason| {
            let detail = format!("The value of {argument:?} is unsuitable: {reason}.");
            Diagnostic::error(format!("Invalid {argument} argument"), detail).at(&expr.span).into()
        })
    }

    fn enabled(value: &Value) -> Result<Self, String> {
        Ok(value.convert(&Type::Bool).map_err(|error| error.cause)?.as_bool().map_or(Self::Unknown, Self::Single))
    }

    fn count(value: &Value) -> Result<Self, String> {
        let value = value.convert(&Type::Number).map_err(|error| error.cause)?;
        let Some(count) = value.as_number() else { return Ok(Self::Unknown) };
        if *count > Number::from(i64::from(MAX_INSTANCES)) {
            return Err(too_many());
        }
        let count = count.to_i64().and_then(|count| u64::try_from(count).ok());
        count.map(Self::Count).ok_or_else(|| "it must be a whole number, zero or more".into())
    }

    fn for_each(value: &Value) -> Result<Self, String> {
        let wrong_type = || {
            let hint = if matches!(Shape::of(value), Shape::List | Shape::Tuple) { "; toset() makes one" } else { "" };
            format!("it is {}, where a map or a set of strings is required{hint}", value.ty().describe())
        };
        let fields: Fields = match value.data() {
            Data::Map(_, fields) | Data::Object(fields) => fields.clone(),
            Data::Set(Type::String | Type::Dynamic, _) if !value.is_wholly_known() => return Ok(Self::Unknown),
            Data::Set(element, items) if items.is_empty() || matches!(element, Type::String | Type::Dynamic) => {
                let entries = items.iter().map(|item| Some((item.as_str()?.clone(), item.clone())));
                entries.collect::<Option<_>>().ok_or("the set has a null in it")?
            }
            Data::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_), _) => return Ok(Self::Unknown),
            Data::Unknown(Type::Set(element), _) if matches!(**element, Type::String | Type::Dynamic) => {
                return Ok(Self::Unknown);
            }
            _ => return Err(wrong_type()),
        };
        if fields.len() > MAX_INSTANCES as usize { Err(too_many()) } else { Ok(Self::Each(fields)) }
    }

    /// In order. There are none while the expansion is unknown.
    pub fn keys(&self) -> Vec<InstanceKey> {
        match self {
            Self::Single(true) => vec![InstanceKey::None],
            Self::Single(false) | Self::Unknown => Vec::new(),
            Self::Count(count) => (0..*count).map(InstanceKey::Int).collect(),
            Self::Each(fields) => fields.keys().cloned().map(InstanceKey::Str).collect(),
        }
    }

    pub fn contains(&self, key: &InstanceKey) -> bool {
        match (self, key) {
            (Self::Single(enabled), InstanceKey::None) => *enabled,
            (Self::Count(count), InstanceKey::Int(index)) => index < count,
            (Self::Each(fields), InstanceKey::Str(key)) => fields.get(key).is_some(),
            _ => false,
        }
    }
}

fn too_many() -> String {
    format!("it asks for more than {MAX_INSTANCES} instances, which is the limit for one block")
}
