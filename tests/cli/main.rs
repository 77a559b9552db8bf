//! Black-box tests of the binary that need nothing installed.

mod architecture;
mod chaos;
mod commands;
mod convergence;
mod dependencies;
mod dialects;
mod doubts;
mod encryption;
mod fix;
mod fix_seeded;
mod forgetting;
mod generate;
mod imports;
mod install_hosts;
mod install_modules;
mod install_oci;
mod install_providers;
mod kills;
mod language;
mod library;
mod lifecycle;
mod login;
mod login_server;
mod oci_server;
mod partial_plans;
mod plugins;
mod readme;
mod reads;
mod relations;
mod retries;
mod safety;
mod saved_plans;
mod server;
mod state_commands;
mod strategies;
mod streams;
mod test_command;
mod test_faults;
mod tool_commands;
mod variables;
#[path = "../interop/web_server.rs"]
#[allow(dead_code, reason = "each test crate uses a part")]
mod web_server;
mod workspace;
mod world;
