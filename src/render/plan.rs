//! A plan and a state as text for people and as JSON for tools. Text has ANSI styles, which the output stream strips when asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::address::{InstanceAddr, ProviderSource};
use crate::config::Config;
use crate::diagnostic::Result;
use crate::plan::Plan;
use crate::schema::Schemas;
use crate::state::State;
use crate::value::Value;

pub type AllSchemas = BTreeMap<ProviderSource, Arc<dyn Schemas>>;

/// From drift to output changes and deferrals, or the "No changes." text.
pub fn plan_text(plan: &Plan, schemas: &AllSchemas, show_sensitive: bool) -> String {
    todo!()
}
pub fn plan_json(plan: &Plan, config: &Config, schemas: &AllSchemas) -> Result<String> {
    todo!()
}
/// The whole state with its outputs, or one instance of it.
pub fn state_text(
    state: &State,
    only: Option<&InstanceAddr>,
    schemas: &AllSchemas,
    show_sensitive: bool,
) -> Result<String> {
    todo!()
}
pub fn state_json(state: Option<&State>, schemas: &AllSchemas) -> Result<String> {
    todo!()
}
pub fn schemas_json(schemas: &AllSchemas) -> String {
    todo!()
}
/// As `output` and `console` print a value.
pub fn value_text(value: &Value) -> String {
    todo!()
}
