//! `terraform_data`, which keeps a value in the state and has no remote object.

use std::sync::{Arc, LazyLock};

use super::{attribute, invalid, with};
use crate::Str;
use crate::provider::{Moved, Planned, Problem, Remote};
use crate::schema::{Attribute, Block, Schema};
use crate::value::{Path, Step, Type, Value, ValueError};

pub static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let block = Block::of([
        ("id", Attribute::computed(Type::String)),
        ("input", Attribute::optional(Type::Dynamic)),
        ("output", Attribute::computed(Type::Dynamic)),
        ("triggers_replace", Attribute::optional(Type::Dynamic)),
    ]);
    Arc::new(Schema { block, ..Schema::default() })
});

pub fn validate(config: &Value) -> Result<(), Problem> {
    match ["id", "output"].into_iter().find(|name| !attribute(config, name).is_null()) {
        Some(name) => Err(invalid(name, "Read-only attribute", format!("{name:?} is computed, and cannot be set."))),
        None => Ok(()),
    }
}

pub fn from_json(json: &str) -> Result<Value, Problem> {
    Value::from_json(json, SCHEMA.block.ty()).map_err(unreadable)
}

fn unreadable(error: ValueError) -> Problem {
    Problem::error("Invalid object in the state", format!("Its attributes cannot be read: {error}."))
}

pub fn plan(prior: &Value, proposed: &Value) -> Planned {
    let changes = |name| prior.get(name) != proposed.get(name);
    let mut requires_replace = Vec::new();
    let planned = if proposed.is_null() {
        proposed.clone()
    } else if prior.is_null() || changes("triggers_replace") {
        if !prior.is_null() {
            requires_replace.push(Path(vec![Step::Attribute("triggers_replace".into())]));
        }
        let input = attribute(proposed, "input");
        let output = if input.is_null() { input } else { Value::unknown(input.ty()) };
        with(proposed, [("id", Value::unknown(Type::String).not_null()), ("output", output)])
    } else if changes("input") {
        with(proposed, [("output", Value::unknown(attribute(proposed, "input").ty()))])
    } else {
        proposed.clone()
    };
    Planned { object: planned.into(), requires_replace, legacy: false }
}

pub fn apply(planned: &Value) -> Value {
    if planned.is_null() {
        return planned.clone();
    }
    let known = |name| planned.get(name).filter(|value| value.is_known()).cloned();
    let id = known("id").unwrap_or_else(|| uuid::Uuid::from_bytes(rand::random()).to_string().into());
    with(planned, [("id", id), ("output", known("output").unwrap_or_else(|| attribute(planned, "input")))])
}

pub fn import(id: &Str) -> Value {
    with(&SCHEMA.block.empty(), [("id", id.clone().into())])
}

pub fn move_from(source: Moved<'_>) -> Result<Remote, Problem> {
    if source.type_name != "null_resource" {
        let detail = format!("Only a null_resource can become a terraform_data, and this is a {}.", source.type_name);
        return Err(Problem::error("Unsupported move", detail));
    }
    let ty = Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]);
    let old = Value::from_json(source.json, &ty).map_err(unreadable)?;
    // An object, since that is the type of the `{ ... }` that the new block will have.
    let triggers = match old.get("triggers").and_then(Value::fields) {
        Some(triggers) => Value::object(triggers.iter().cloned()),
        None => Value::null(Type::Dynamic),
    };
    let value = with(&SCHEMA.block.empty(), [("id", attribute(&old, "id")), ("triggers_replace", triggers)]);
    Ok(Remote { value, private: source.private.into(), identity: None })
}
