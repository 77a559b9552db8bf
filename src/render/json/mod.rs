//! Plans, states and schemas in the JSON formats that OpenTofu documents, with exact numbers.
//!
//! Unlike the text, these hold sensitive values, and say where they are.

mod checks;
mod configuration;
mod document;
mod expressions;
mod functions;
mod plan;
mod providers;
mod schemas;
mod state;

pub use configuration::configuration_json;
pub use document::known_json;
pub use functions::functions_json;
pub use plan::{action_reason, deferral_reason, plan_json};
pub use schemas::schemas_json;
pub use state::state_json;
