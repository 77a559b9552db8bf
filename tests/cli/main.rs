//! Black-box tests of the binary that need nothing installed.

mod architecture;
mod lifecycle;
mod reads;
mod relations;
mod retries;
mod strategies;
mod install_modules;
mod install_providers;
mod plugins;
mod server;
mod workspace;
