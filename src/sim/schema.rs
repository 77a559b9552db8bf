//! The provider's schemas, and the reading of its configuration block.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::de::value::Error as NameError;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::kinds::{Field, KINDS, Kind, Shape, Usage};
use super::{Action, Bug, Fault, Weather};
use crate::address::Mode;
use crate::provider::Problem;
use crate::schema::{Attribute, Block, Catalog, Schema, Schemas};
use crate::value::{Path, Step, Type, Value};

/// The most lag or latency, in seconds. No run would wait out more.
const LONGEST_SECONDS: f64 = 3600.0;
const FAULT_RATES: [(&str, Fault); 5] = [
    ("throttle_rate", Fault::Throttle),
    ("unavailable_rate", Fault::Unavailable),
    ("stale_rate", Fault::Stale),
    ("lost_reply_rate", Fault::LostReply),
    ("lag_error_rate", Fault::LagError),
];

pub fn schemas() -> Arc<dyn Schemas> {
    static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
        let mut catalog = Catalog { provider: schema(provider_block()), ..Catalog::default() };
        for kind in &KINDS {
            catalog.resources.extend([
                ((Mode::Managed, kind.type_name.into()), schema(resource_block(kind))),
                ((Mode::Data, kind.type_name.into()), schema(lookup_block(kind))),
                ((Mode::Data, format!("{}s", kind.type_name).into()), schema(list_block())),
            ]);
        }
        Arc::new(catalog)
    });
    CATALOG.clone()
}

fn schema(block: Block) -> Arc<Schema> {
    Arc::new(Schema { block, ..Schema::default() })
}

fn optional_and_computed(ty: Type) -> Attribute {
    Attribute { computed: true, ..Attribute::optional(ty) }
}

fn block_of(
    fields: impl Iterator<Item = &'static Field>,
    id: Attribute,
    attribute: impl Fn(&Field, Type) -> Attribute,
) -> Block {
    let fields = fields.map(|field| {
        (field.name, Attribute { sensitive: field.shape == Shape::Secret, ..attribute(field, field.shape.ty()) })
    });
    Block::of(fields.chain([("id", id)]))
}

fn resource_block(kind: &Kind) -> Block {
    block_of(kind.fields(), Attribute::computed(Type::String), |field, ty| match field.usage {
        Usage::Required => Attribute::required(ty),
        Usage::Assigned | Usage::Preset => Attribute::computed(ty),
        Usage::Optional | Usage::Default(_) => {
            Attribute { computed: field.default().is_some(), ..Attribute::optional(ty) }
        }
    })
}

fn lookup_block(kind: &Kind) -> Block {
    let id = if kind.has_name() { optional_and_computed(Type::String) } else { Attribute::required(Type::String) };
    block_of(kind.fields().chain(kind.presets()), id, |field, ty| {
        if field.name == "name" { optional_and_computed(ty) } else { Attribute::computed(ty) }
    })
}

fn list_block() -> Block {
    Block::of([
        ("tags", Attribute::optional(Shape::Tags.ty())),
        ("refers_to", Attribute::optional(Type::String)),
        ("ids", Attribute::computed(Type::list(Type::String))),
    ])
}

fn provider_block() -> Block {
    let numbers =
        ["seed", "lag_seconds", "latency_seconds", "rate_limit"].into_iter().chain(FAULT_RATES.map(|it| it.0));
    let numbers = numbers.map(|name| (name, Attribute::optional(Type::Number)));
    let others = [("faults", Type::map(Type::String)), ("bugs", Type::set(Type::String))];
    Block::of(numbers.chain(others.map(|(name, ty)| (name, Attribute::optional(ty)))))
}

/// The weather that a provider block asks for. What is not known yet is left open.
pub fn configured_weather(config: &Value) -> Result<Weather, Problem> {
    let seconds = |name| -> Result<_, Problem> {
        let seconds = argument(config, name, "from 0 to 3600", |value| within(value, LONGEST_SECONDS))?;
        Ok(seconds.map(Duration::from_secs_f64))
    };
    let whole = |value: &Value| value.as_number()?.to_i64();
    let mut weather = Weather {
        seed: argument(config, "seed", "a whole number, 0 or more", |value| whole(value)?.try_into().ok())?,
        lag: seconds("lag_seconds")?,
        latency: seconds("latency_seconds")?,
        rate_limit: argument(config, "rate_limit", "a whole number, 0 or more", |value| whole(value)?.try_into().ok())?,
        ..Weather::default()
    };
    for (name, fault) in FAULT_RATES {
        let rate = argument(config, name, "from 0 to 1", |value| within(value, 1.0))?;
        weather.fault_rates.extend(rate.map(|rate| (fault, rate)));
    }
    for name in config.get("bugs").and_then(Value::items).unwrap_or_default().iter().filter(|name| name.is_known()) {
        weather.bugs.insert(named::<Bug>("bugs", name.as_str().map_or("null", |name| name))?);
    }
    let faults = config.get("faults").and_then(Value::fields).into_iter().flat_map(|fields| fields.iter());
    for (key, name) in faults.filter(|(_, name)| name.is_known()) {
        let (type_name, action, attempt) = chosen_call(key)?;
        let name = name.as_str().map_or("null", |name| name);
        let fault: Fault = named("faults", name)?;
        if !fault.can_strike(action) {
            return Err(invalid("faults", format_args!("{name} cannot strike {key}")));
        }
        weather.chosen.insert((type_name, action, attempt), fault);
    }
    Ok(weather)
}

/// Reads `TYPE.CALL` or `TYPE.CALL#ATTEMPT`.
fn chosen_call(key: &str) -> Result<(&'static str, Action, u32), Problem> {
    let refuse = |cause: &str| invalid("faults", format_args!("{key:?} {cause}"));
    let (call, attempt) = key.split_once('#').unwrap_or((key, "1"));
    let attempt = attempt.parse().ok().filter(|&it| it > 0).ok_or_else(|| refuse("needs a number from 1 after #"))?;
    let (type_name, action) = call.split_once('.').ok_or_else(|| refuse("is not TYPE.CALL, as in sim_user.update"))?;
    let kind = Kind::named(type_name).ok_or_else(|| refuse("names no type of the simulated cloud"))?;
    let action = named("faults", action)?;
    if !kind.takes(action) {
        return Err(refuse("names a call that this type does not have"));
    }
    Ok((kind.type_name, action, attempt))
}

/// The variant that has this name in `argument`.
fn named<T: DeserializeOwned>(argument: &str, name: &str) -> Result<T, Problem> {
    T::deserialize(name.into_deserializer()).map_err(|error: NameError| invalid(argument, error))
}

fn argument<T>(
    config: &Value,
    name: &str,
    wanted: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, Problem> {
    let given = config.get(name).filter(|value| value.is_known() && !value.is_null());
    given.map(|value| read(value).ok_or_else(|| invalid(name, format_args!("{name} must be {wanted}")))).transpose()
}

fn within(value: &Value, most: f64) -> Option<f64> {
    Some(value.as_number()?.to_f64()).filter(|number| (0.0..=most).contains(number))
}

pub fn invalid(argument: &str, cause: impl std::fmt::Display) -> Problem {
    Problem { path: Some(path_to(argument)), ..Problem::error(format!("Invalid {argument}"), format!("{cause}.")) }
}

pub fn path_to(argument: &str) -> Path {
    Path(vec![Step::Attribute(argument.into())])
}
