//! Tests against OpenTofu, stock providers, moto and PostgreSQL. Run them with `scripts/interop`.

#[path = "../cli/workspace.rs"]
mod workspace;

mod backend_settings;
mod backends;
mod differential;
mod examples;
mod moto;
mod postgres;
mod relations;
mod state_server;
