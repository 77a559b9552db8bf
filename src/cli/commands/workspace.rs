//! `workspace` and its subcommands.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;

use crate::DEFAULT_WORKSPACE;
use crate::cli::args::{LockFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::state_file;
use crate::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::render::text::counted;
use crate::store::Backend;
use crate::workdir::backend::StateHome;

#[derive(Subcommand)]
pub enum Command {
    /// List the workspaces
    List(VariableFlags),
    /// Print the name of the selected workspace
    Show(VariableFlags),
    /// Create a workspace and select it
    New {
        name: String,
        /// Start from a copy of this state file
        #[arg(long, value_name = "FILE")]
        state: Option<PathBuf>,
        #[command(flatten)]
        locking: LockFlags,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Select a workspace
    Select {
        name: String,
        /// Create it if it does not exist
        #[arg(long)]
        or_create: bool,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Delete a workspace
    Delete {
        name: String,
        /// Delete it even if its state holds objects, which are then no longer managed
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        locking: LockFlags,
        #[command(flatten)]
        variables: VariableFlags,
    },
}

pub async fn run(command: Command, context: Context) -> Result<()> {
    use Command::*;
    let (List(variables)
    | Show(variables)
    | New { variables, .. }
    | Select { variables, .. }
    | Delete { variables, .. }) = &command;
    let context = &context.with_variables(variables);
    match &command {
        Show(_) => context.view.say(&context.workspace()?),
        List(_) => {
            let home = context.find_state(None).await?;
            for name in home.backend.workspaces().await? {
                context.view.say(&format!("{} {name}", if *name == *home.workspace { '*' } else { ' ' }));
            }
            context.view.say("");
        }
        New { name, state, locking, .. } => {
            check_selectable(name)?;
            let (home, existing) = find(name, context).await?;
            if existing.contains(name) {
                return Err(Diagnostic::error(format!("Workspace {name:?} already exists"), "").into());
            }
            create(&home, state.as_deref(), locking, context).await?;
        }
        Select { name, or_create, .. } => {
            check_selectable(name)?;
            match find(name, context).await? {
                (_, existing) if existing.contains(name) => {
                    context.select_workspace(name)?;
                    context.view.say(&format!("Switched to workspace {name:?}."));
                }
                (home, _) if *or_create => {
                    create(&home, None, &LockFlags { lock: true, lock_timeout: Duration::ZERO }, context).await?
                }
                (_, existing) => return Err(missing(name, &existing).into()),
            }
        }
        Delete { name, force, locking, .. } => delete(name, *force, locking, context).await?,
    }
    Ok(())
}

/// Where the state of that workspace is or would be, and the workspaces that exist.
async fn find(name: &str, context: &Context) -> Result<(StateHome, Vec<String>)> {
    Backend::check_workspace_name(name)?;
    let home = StateHome { workspace: name.into(), ..context.find_state(None).await? };
    let existing = home.backend.workspaces().await?;
    Ok((home, existing))
}

fn check_selectable(name: &str) -> Result<(), Diagnostic> {
    match crate::os::variable("TF_WORKSPACE") {
        Some(fixed) if fixed != name => Err(Diagnostic::error(
            format!("Cannot select workspace {name:?}"),
            format!("TF_WORKSPACE selects {fixed:?}. Unset it first."),
        )),
        _ => Ok(()),
    }
}

fn missing(name: &str, existing: &[String]) -> Diagnostic {
    let detail = format!("\"settle workspace list\" shows those that do.{}", did_you_mean(name, existing));
    Diagnostic::error(format!("Workspace {name:?} doesn't exist"), detail)
}

async fn create(home: &StateHome, copy_of: Option<&Path>, locking: &LockFlags, context: &Context) -> Result<()> {
    const OPERATION: &str = "workspace-new";
    let first = match copy_of {
        Some(path) => Some(state_file::read(context, path).await?),
        None => None,
    };
    home.backend.create_workspace(&home.workspace, &context.locking(OPERATION, locking)).await?;
    if let Some(state) = first {
        home.locked(context, OPERATION, locking, async |store, _| store.overwrite(&state).await).await?;
    }
    context.select_workspace(&home.workspace)?;
    context.view.say(&format!("Created and switched to workspace {:?}!", home.workspace));
    Ok(())
}

async fn delete(name: &str, force: bool, locking: &LockFlags, context: &Context) -> Result<()> {
    let refusal = |detail: &str| Err(Diagnostic::error(format!("Cannot delete workspace {name:?}"), detail).into());
    let (home, existing) = find(name, context).await?;
    if !existing.iter().any(|each| each == name) {
        return Err(missing(name, &existing).into());
    } else if name == DEFAULT_WORKSPACE {
        return refusal("The default workspace always exists.");
    } else if *context.workspace()? == *name {
        return refusal("It is the selected one. Select another first.");
    }
    let held = home
        .locked(context, "workspace-delete", locking, async |_, state| {
            Ok(state.instances().filter(|(address, _)| address.mode() == crate::address::Mode::Managed).count()
                + state.doubts.len())
        })
        .await?;
    if held > 0 && !force {
        let objects = counted(held, "object");
        return refusal(&format!(
            "Its state holds {objects}. Destroy them first, or add -force to stop managing them."
        ));
    }
    home.backend.delete_workspace(name).await?;
    context.view.say(&format!("Deleted workspace {name:?}!"));
    Ok(())
}
