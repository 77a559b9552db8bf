//! `state` and its subcommands, and `force-unlock`.

mod edit;
mod inspect;
mod relocate;

use std::io::Read;
use std::path::Path;

use clap::{Args, Subcommand};

use crate::address::{InstanceAddr, InstanceKey, Target};
use crate::cli::args::VariableFlags;
use crate::cli::files;
use crate::cli::workdir::Workdir;
use crate::diagnostic::{Diagnostic, Result};
use crate::state::State;

#[derive(Subcommand)]
pub enum Command {
    /// List the instances in the state
    #[command(alias = "ls")]
    List(inspect::ListFlags),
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

pub async fn run(command: Command, workdir: Workdir) -> Result<()> {
    match command {
        Command::List(flags) => inspect::list(flags, workdir).await,
        Command::Show(flags) => inspect::show(flags, workdir).await,
        Command::Pull(variables) => inspect::pull(&workdir.with_variables(&variables)).await,
        Command::Mv(flags) => edit::rename(flags, workdir).await,
        Command::Rm(flags) => edit::remove(flags, workdir).await,
        Command::Push(flags) => edit::push(flags, workdir).await,
        Command::ReplaceProvider(flags) => edit::replace_provider(flags, workdir).await,
    }
}

pub async fn force_unlock(flags: UnlockFlags, workdir: Workdir) -> Result<()> {
    let workdir = &workdir.with_variables(&flags.variables);
    let home = workdir.find_state(None).await?;
    let details = "If the run that holds the lock is still going, two runs can then overwrite each other's state.";
    if !flags.force && !workdir.confirm("Do you really want to force-unlock?", details, "-force").await? {
        return Err(Diagnostic::error("Cancelled", "The lock was left as it is.").into());
    }
    home.backend.force_unlock(&home.workspace, &flags.lock_id).await?;
    workdir.view.say("The state has been successfully unlocked!");
    Ok(())
}

/// The path `-` is standard input.
pub fn read_state_file(path: &Path) -> Result<State> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes).map_err(|error| files::failure("read", path, error))?;
    } else {
        bytes = files::read(path)?;
    }
    State::decode(&bytes).map_err(|error| files::failure("read the state in", path, error))
}

/// The stored instances that `target` covers. Only a module takes a search, so a script may name every instance.
fn covered(target: &Target, state: &State) -> Vec<InstanceAddr> {
    match target {
        Target::Module(_) => {
            state.instances().map(|(address, _)| address).filter(|each| target.contains(each)).collect()
        }
        Target::Resource(InstanceAddr { resource, key: InstanceKey::None }) => {
            let keys = state.resources.get(resource).into_iter().flat_map(|stored| stored.instances.keys());
            keys.map(|key| resource.instance(key.clone())).collect()
        }
        Target::Resource(address) => state.instance(address).map(|_| address.clone()).into_iter().collect(),
    }
}

/// The creates in doubt that `target` covers.
fn in_doubt<'a>(target: &'a Target, state: &'a State) -> impl Iterator<Item = &'a InstanceAddr> {
    state.doubts.keys().filter(|address| target.contains(address))
}

fn no_match(target: &Target) -> Diagnostic {
    Diagnostic::error(format!("The state has nothing at {target}"), "\"settle state list\" shows what it has.")
}
