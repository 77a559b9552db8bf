//! Plans, events and reports as text, JSON and HTML.

mod plan;

pub use plan::{AllSchemas, plan_json, plan_text, schemas_json, state_json, state_text, value_text};
