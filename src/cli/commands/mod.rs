//! The commands. Each has a file with its flags and what it does.

pub mod apply;
pub mod chaos;
pub mod compare;
mod completions;
pub mod console;
pub mod doubts;
pub mod example;
pub mod fix;
pub mod fmt;
pub mod graph;
pub mod import;
pub mod init;
mod init_backend;
pub mod login;
pub mod metadata;
pub mod modules;
pub mod output;
pub mod plan;
pub mod providers;
pub mod query;
pub mod rules;
pub mod show;
pub mod state;
pub mod taint;
pub mod test;
pub mod validate;
pub mod version;
pub mod workspace;

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};

use super::args::Display;
use super::context::Context;
use super::exit::Exit;
use super::view::Format;
use crate::diagnostic::{Diagnostic, Result};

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
    /// Run the module's tests, and destroy what they make
    Test(test::Flags),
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
    /// List the objects that exist, and write the configuration that imports them
    Query(query::Flags),
    /// List the creates that are in doubt, and import or clear them
    Doubts(doubts::Flags),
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
    /// Write the dependencies that the configuration lacks into its files
    Fix(fix::Flags),
    /// Install modules
    Get(init::GetFlags),
    /// List the required providers, or show, lock or mirror them
    Providers(providers::Flags),
    /// List the module calls, with the versions that are installed
    Modules(modules::Flags),
    /// Describe the language, for editors and linters
    #[command(subcommand)]
    Metadata(metadata::Command),
    /// Get a token from a registry, and save it
    Login(login::Flags),
    /// Remove a registry's saved token
    Logout(login::LogoutFlags),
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

pub fn format(command: &Command) -> Format {
    let prose_or = |json: bool, format| if json { format } else { Format::Prose };
    match command {
        Command::Init(flags) => prose_or(flags.json, Format::Stream),
        Command::Get(flags) => prose_or(flags.json, Format::Stream),
        Command::Plan(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Apply(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Destroy(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Refresh(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Test(flags) => prose_or(flags.json, Format::Stream),
        Command::Query(flags) => prose_or(flags.json, Format::Stream),
        Command::Validate(flags) => prose_or(flags.json, Format::Document),
        _ => Format::Data,
    }
}

/// The format of the file that `-json-into` names.
pub fn format_of_copy(command: &Command) -> Result<Format> {
    use Command::*;
    let detail = match command {
        _ if matches!(format(command), Format::Stream | Format::Document) => "Give either -json or -json-into.",
        Init(_) | Get(_) | Plan(_) | Apply(_) | Destroy(_) | Refresh(_) => return Ok(Format::Stream),
        Validate(_) => return Ok(Format::Document),
        Output(_) | Show(_) => return Ok(Format::Data),
        _ => "Only init, get, validate, plan, apply, destroy, refresh, output and show take it.",
    };
    Err(Diagnostic::error("The flag -json-into is not supported here", detail).into())
}

pub async fn run(command: Command, context: Context) -> Result<Exit> {
    let done = match command {
        Command::Validate(flags) => return validate::run(flags, context).await,
        Command::Plan(flags) => return plan::run(flags, context).await,
        Command::Apply(flags) => return apply::run(flags, context).await,
        Command::Destroy(flags) => return apply::run(flags.into(), context).await,
        Command::Test(flags) => return test::run(flags, context).await,
        Command::Chaos(flags) => return chaos::run(flags, context).await,
        Command::Fix(flags) => return fix::run(flags, context).await,
        Command::Fmt(flags) => return Ok(fmt::run(&flags, &context.view)),
        Command::Init(flags) => init::run(flags, context).await,
        Command::Refresh(flags) => apply::refresh(flags, context).await,
        Command::Output(flags) => output::run(flags, context).await,
        Command::Show(flags) => show::run(flags, context).await,
        Command::Graph(flags) => graph::run(flags, context).await,
        Command::Import(flags) => import::run(flags, context).await,
        Command::Query(flags) => query::run(flags, context).await,
        Command::Doubts(flags) => doubts::run(flags, context).await,
        Command::Taint(flags) => taint::run(flags, true, context).await,
        Command::Untaint(flags) => taint::run(flags, false, context).await,
        Command::State(command) => state::run(command, context).await,
        Command::Workspace(command) => workspace::run(command, context).await,
        Command::ForceUnlock(flags) => state::force_unlock(flags, context).await,
        Command::Console(flags) => console::run(flags, context).await,
        Command::Get(flags) => init::get(&flags, context),
        Command::Providers(flags) => providers::run(flags, context).await,
        Command::Modules(flags) => modules::run(&flags, context),
        Command::Metadata(command) => metadata::run(command, &context.view),
        Command::Login(flags) => login::run(flags, context).await,
        Command::Logout(flags) => login::logout(&flags, &context),
        Command::Rules(command) => rules::run(command, &context),
        Command::Compare(flags) => compare::run(flags, context).await,
        Command::Example(flags) => example::run(&flags, &context.view),
        Command::Version(flags) => version::run(&flags, &context),
        Command::Completions { shell } => {
            context.view.data(&completions::script(shell, Cli::command()));
            Ok(())
        }
    };
    done.map(|()| Exit::Success)
}
