//! Black-box tests of the binary that need nothing installed.

mod architecture;
mod chaos;
mod commands;
mod convergence;
mod doubts;
mod encryption;
mod imports;
mod install_modules;
mod install_providers;
mod kills;
mod library;
mod lifecycle;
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
mod variables;
mod workspace;
