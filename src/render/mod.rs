//! Plans, events and reports as text, JSON and HTML.

pub mod diagnostics;
mod plan;
pub mod progress;
pub mod report;
pub mod stream;
pub mod text;

pub use plan::{AllSchemas, plan_json, plan_text, schemas_json, state_json, state_text, value_text};
