//! Tests against OpenTofu, stock providers, moto and PostgreSQL. Run them with `scripts/interop`.

mod command_line;
#[path = "../cli/workspace.rs"]
mod workspace;

mod backend_settings;
mod backends;
mod chaos;
mod differential;
mod examples;
mod install;
mod language;
mod moto;
mod plan_output;
mod plugins;
mod postgres;
mod relations;
#[path = "../cli/server.rs"]
mod server;
mod state_server;
mod web_server;
