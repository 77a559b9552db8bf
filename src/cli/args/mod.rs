//! The commands and their flags.

mod flags;
mod planning;
mod refusals;
mod spelling;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
pub use flags::*;
pub use planning::*;
pub use spelling::{Parsed, completions, parse};

use super::commands::{
    apply, chaos, compare, console, example, fmt, graph, import, init, output, plan, providers, rules, show, state,
    taint, validate, version, workspace,
};

/// A Terraform-compatible engine that converges on eventually consistent clouds.
#[derive(Parser)]
#[command(
    name = "settle",
    after_help = "Examples:
  settle example demo             Write a small stack for the simulated cloud
  settle -chdir=demo apply        Bring it up
  settle plan -help               List a command's flags"
)]
pub struct Cli {
    /// Change into this directory first
    #[arg(long, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    /// The same as the version command
    #[arg(long)]
    version: bool,
    #[command(flatten)]
    pub display: Display,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Set up the backend, and install modules and providers
    Init(init::Flags),
    /// Check the configuration, without touching any cloud or state
    Validate(validate::Flags),
    /// Show what an apply would change
    Plan(plan::Flags),
    /// Create, change and delete objects until they match the configuration
    Apply(apply::Flags),
    /// Delete every object that the state holds
    Destroy(apply::DestroyFlags),
    /// Update the state to match the real objects
    Refresh(apply::RefreshFlags),
    /// Show the root module's outputs
    Output(output::Flags),
    /// Show the state or a saved plan
    Show(show::Flags),
    /// Draw the order and the relations among resources, as DOT or Mermaid
    Graph(graph::Flags),
    /// Bring an existing object into the state
    Import(import::Flags),
    /// Have the next apply replace an instance
    Taint(taint::Flags),
    /// Undo a taint
    Untaint(taint::Flags),
    /// Inspect and edit the state
    #[command(subcommand)]
    State(state::Command),
    /// Keep several states for one configuration
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Release a lock that a dead run left behind
    ForceUnlock(state::UnlockFlags),
    /// Evaluate expressions against the state
    Console(console::Flags),
    /// Rewrite files in the canonical layout
    Fmt(fmt::Flags),
    /// Install modules
    Get(init::GetFlags),
    /// List the required providers, or show, lock or mirror them
    Providers(providers::Flags),
    /// Try out the rules that decide which errors are retried
    #[command(subcommand)]
    Rules(rules::Command),
    /// Apply, change and destroy many times under faults, and report what breaks
    Chaos(chaos::Flags),
    /// Measure how each strategy converges on this configuration
    Compare(compare::Flags),
    /// Write the quickstart, a small stack for the simulated cloud
    Example(example::Flags),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(settle completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Show the versions of settle and of the locked providers
    Version(version::Flags),
}
