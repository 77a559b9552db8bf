//! A state as JSON, and the tree of values that a plan shares with it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::checks::checks;
use super::document::{Document, Json, View};
use crate::address::{InstanceAddr, ProviderSource};
use crate::diagnostic::Result;
use crate::render::objects::{AllSchemas, ModuleTree, Stored, stored};
use crate::render::outputs::is_sensitive;
use crate::state::State;
use crate::value::{Type, Value};
use crate::{COMPATIBLE_VERSION, Str};

const FORMAT_VERSION: &str = "1.0";

pub fn state_json(state: Option<&State>, schemas: &AllSchemas) -> Result<Document> {
    let document = match state {
        Some(state) => document(state, &state.outputs, schemas)?.map(|it| it.with_any("checks", checks(&state.checks))),
        None => None,
    };
    Ok(Document(document.unwrap_or_else(|| Json::object().with("format_version", FORMAT_VERSION))))
}

/// `None` for an empty state.
pub(super) fn document(state: &State, outputs: &BTreeMap<Str, Value>, schemas: &AllSchemas) -> Result<Option<Json>> {
    if state.resources.is_empty() && outputs.is_empty() {
        return Ok(None);
    }
    let outputs =
        outputs.iter().map(|(name, value)| (name, output(value, is_sensitive(value), state.deprecations.get(name))));
    let values = Json::object()
        .with_any("outputs", Json::map(outputs))
        .with("root_module", module(None, stored(state, None, schemas)?, &|each| Json::later(move || resource(&each))));
    let document = Json::object()
        .with("format_version", FORMAT_VERSION)
        .with("terraform_version", COMPATIBLE_VERSION)
        .with("values", values);
    Ok(Some(document))
}

pub(super) fn output(value: &Value, sensitive: bool, deprecation: Option<&Str>) -> Json {
    let known = Some(value).filter(|value| value.is_wholly_known());
    Json::object()
        .with("sensitive", sensitive)
        .with("deprecated", deprecation)
        .with("value", known.map(Json::known))
        // The peers keep no type for a null output.
        .with("type", known.map(|value| Json::Type(if value.is_null() { Type::Dynamic } else { value.ty() })))
}

pub(super) fn module<T>(address: Option<String>, tree: ModuleTree<T>, resource: &impl Fn(T) -> Json) -> Json {
    let children = tree.children.into_iter().map(|(address, child)| module(Some(address), child, resource));
    Json::object()
        .with_any("resources", Json::list(tree.items.into_iter().map(resource)))
        .with("address", address)
        .with_any("child_modules", Json::list(children))
}

/// The properties that say which instance is meant.
pub(super) fn instance(address: &InstanceAddr, provider: &ProviderSource) -> Json {
    Json::object()
        .with("address", Json::text(address))
        .with("mode", address.mode())
        .with("type", address.type_name())
        .with("name", &address.resource.name.name)
        .with("index", &address.key)
        .with("provider_name", Json::text(provider))
}

pub(super) fn with_values(instance: Json, schema_version: u64, value: &Value) -> Json {
    instance
        .with("schema_version", schema_version)
        .with("values", value.children().any(Value::is_known).then(|| Json::known(value)))
        .with("sensitive_values", Json::Value(View::Sensitive, value.clone()))
}

pub(super) fn identity((_, stored): &(u64, String)) -> Option<Json> {
    RawValue::from_string(stored.clone()).ok().map(Json::Raw)
}

pub(super) fn with_identity(instance: Json, stored: Option<&(u64, String)>) -> Json {
    instance
        .with("identity_schema_version", stored.map(|(version, _)| *version))
        .with("identity", stored.and_then(identity))
}

fn resource(stored: &Stored) -> Json {
    let values =
        with_values(instance(&stored.address, &stored.provider), stored.object.schema_version, &stored.value());
    with_identity(values, stored.object.identity.as_ref())
        .with_any("depends_on", Json::list(stored.object.dependencies.iter()))
        .with_any("tainted", stored.object.tainted)
        .with("deposed_key", stored.deposed.as_ref())
}
