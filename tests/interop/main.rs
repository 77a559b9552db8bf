//! Tests against OpenTofu, stock providers, and the servers of the backends. Run them with `scripts/interop`.

mod command_line;
#[path = "../cli/workspace.rs"]
mod workspace;
#[path = "../cli/world.rs"]
mod world;

mod azure_server;
mod backend_kills;
mod backend_logins;
mod backend_settings;
mod backends;
mod chaos;
mod differential;
mod doubts;
mod encryption;
mod examples;
mod google_server;
mod install;
mod key_services;
mod kubernetes;
mod kubernetes_server;
mod language;
mod moto;
mod plan_output;
mod plugins;
mod postgres;
mod relations;
#[path = "../cli/server.rs"]
mod server;
mod shared_process;
mod state_server;
mod validation;
mod vault;
mod vault_server;
mod web_server;
