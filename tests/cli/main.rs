//! Black-box tests of the binary that need nothing installed.

mod architecture;
mod install_modules;
mod install_providers;
mod lifecycle;
mod plugins;
mod reads;
mod relations;
mod retries;
mod server;
mod strategies;
mod workspace;
