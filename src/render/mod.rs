//! Plans, events and reports as text, JSON and HTML.

pub mod board;
pub mod chaos;
pub mod comparison;
pub mod dependencies;
pub mod diagnostics;
mod diff;
pub mod html;
mod json;
pub mod markdown;
mod objects;
pub mod outputs;
mod plan;
pub mod progress;
pub mod query;
pub mod refusals;
pub mod report;
mod state;
pub mod stream;
mod stream_actions;
mod stream_address;
pub mod testing;
pub mod text;
mod totals;

pub use json::{configuration_json, functions_json, plan_json, schemas_json, state_json};
pub use objects::AllSchemas;
pub use plan::{plan_text, postponed};
pub use state::state_text;

pub use crate::value::text::value_text;
