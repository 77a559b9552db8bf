//! Tests against OpenTofu, stock providers, and the servers of the backends. Run them with `scripts/interop`.

mod command_line;
#[path = "../cli/workspace.rs"]
mod workspace;
#[path = "../cli/world.rs"]
mod world;

mod actions;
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
mod fix;
mod google_server;
mod importing;
mod install;
mod install_sources;
mod key_services;
mod kubernetes;
mod kubernetes_server;
mod language;
#[path = "../cli/login_server.rs"]
mod login_server;
mod migrating;
mod moto;
#[path = "../cli/oci_server.rs"]
mod oci_server;
mod plan_output;
mod plugins;
mod postgres;
mod relations;
#[path = "../cli/server.rs"]
mod server;
mod shared_process;
mod ssh;
mod ssh_server;
mod state_server;
mod tool_commands;
mod validation;
mod vault;
mod vault_server;
mod web_server;
