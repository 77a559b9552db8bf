//! `state` and its subcommands, and `force-unlock`.

mod edit;
mod inspect;
mod relocate;
mod selection;

use clap::{Args, Subcommand};

use crate::cli::args::VariableFlags;
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Subcommand)]
pub enum Command {
    /// List the instances in the state
    #[command(
        alias = "ls",
        after_help = "Examples:
  settle state list module.network
  settle state list -id=vpc-0a17"
    )]
    List(inspect::ListFlags),
    /// Print the identities that providers have given to objects
    Identities(inspect::IdentityFlags),
    /// Show one instance
    Show(inspect::ShowFlags),
    /// Give objects another address, without touching them
    #[command(alias = "move")]
    Mv(edit::MoveFlags),
    /// Stop managing objects, without deleting them, or clear the doubt about a create
    #[command(alias = "remove")]
    Rm(edit::RemoveFlags),
    /// Print the state
    Pull(VariableFlags),
    /// Replace the state with a file
    Push(edit::PushFlags),
    /// Have another provider manage the objects of one
    ReplaceProvider(edit::ReplaceProviderFlags),
}

#[derive(Args)]
pub struct UnlockFlags {
    /// The ID that the error about the lock showed
    lock_id: String,
    /// Do not ask
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(command: Command, context: Context) -> Result<()> {
    match command {
        Command::List(flags) => inspect::list(flags, context).await,
        Command::Identities(flags) => inspect::identities(flags, context).await,
        Command::Show(flags) => inspect::show(flags, context).await,
        Command::Pull(variables) => inspect::pull(&context.with_variables(&variables)).await,
        Command::Mv(flags) => edit::rename(flags, context).await,
        Command::Rm(flags) => edit::remove(flags, context).await,
        Command::Push(flags) => edit::push(flags, context).await,
        Command::ReplaceProvider(flags) => edit::replace_provider(flags, context).await,
    }
}

pub async fn force_unlock(flags: UnlockFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let home = context.find_state(None).await?;
    let details = "If the run that holds the lock is still going, two runs can then overwrite each other's state.";
    if !flags.force && !context.confirm("Do you really want to force-unlock?", details, "-force").await? {
        return Err(Diagnostic::error("Cancelled", "The lock was left as it is.").into());
    }
    let remains = home.backend.force_unlock(&home.workspace, &flags.lock_id).await?;
    context.view.say("The state has been successfully unlocked!");
    context.view.report(&remains);
    Ok(())
}
