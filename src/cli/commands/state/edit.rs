//! The `state` commands that write. Each changes the state whole or not at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;

use super::relocate::Relocation;
use super::selection::{covered, in_doubt, no_match};
use crate::address::{ProviderSource, ResourceAddr, Target};
use crate::cli::args::{LockFlags, StateFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::state_file;
use crate::diagnostic::{Diagnostic, Result};
use crate::state::State;
use crate::store::{Recorder, Store};
use crate::workdir::backend::StateHome;

#[derive(Args)]
#[command(after_help = "Examples:
  settle state mv aws_instance.web 'aws_instance.web[0]'
  settle state mv module.app module.shop.module.app")]
pub struct MoveFlags {
    /// A module, a resource or an instance
    source: Target,
    /// Its new address
    destination: Target,
    /// Only say what would move
    #[arg(long)]
    dry_run: bool,
    /// Move into this other local state file
    #[arg(long, value_name = "FILE")]
    state_out: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Args)]
pub struct RemoveFlags {
    /// Modules, resources or instances
    #[arg(required = true)]
    addresses: Vec<Target>,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Args)]
pub struct PushFlags {
    /// A state file, or - for standard input
    file: PathBuf,
    /// Push even if the file is older or of another lineage
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    locking: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Args)]
#[command(after_help = "Example:\n  settle state replace-provider hashicorp/aws example.com/acme/aws")]
pub struct ReplaceProviderFlags {
    /// The provider that the state names now
    from: ProviderSource,
    /// The one to name instead
    to: ProviderSource,
    /// Do not ask
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn rename(flags: MoveFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let home = context.find_state(flags.state.file.path.as_deref()).await?;
    let other_file = flags.state_out.as_deref().filter(|out| flags.state.file.path.as_deref() != Some(out));
    let other_home = match other_file {
        Some(path) => Some(other_home(path, &home, context).await?),
        None => None,
    };
    home.locked(context, "state-mv", &flags.state, async |store, mut state| {
        let relocation = Relocation::take(&mut state, &flags.source, &flags.destination)?;
        if let Some(other_home) = other_home {
            // The other state is saved first: a failure in between leaves the objects in both, never in neither.
            let receive = async |other_store: &Store, mut other: State| {
                relocation.put_into(&mut other)?;
                if flags.dry_run { Ok(()) } else { other_store.save(&other).await }
            };
            other_home.locked(context, "state-mv", &flags.state.locking, receive).await?;
        } else {
            relocation.put_into(&mut state)?;
        }
        if flags.dry_run { Ok(()) } else { store.save(&state).await }
    })
    .await?;
    let (source, destination) = (flags.source.to_string(), flags.destination.to_string());
    context.view.say(&match flags.dry_run {
        true => format!("Would move {source:?} to {destination:?}"),
        false => format!("Move {source:?} to {destination:?}\nSuccessfully moved 1 object(s)."),
    });
    Ok(())
}

/// What `-state-out` names. Were that the source by another name, its second save would undo the first.
async fn other_home(path: &Path, source: &StateHome, context: &Context) -> Result<StateHome> {
    let other = context.find_state(Some(path)).await?;
    let there = other.read(context).await?;
    if there.is_some() && there == source.read(context).await? {
        let detail =
            format!("{} holds the very state to move from. To move within it, drop -state-out.", path.display());
        return Err(Diagnostic::error("Cannot move into this file", detail).into());
    }
    Ok(other)
}

pub async fn remove(flags: RemoveFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let home = context.find_state(flags.state.file.path.as_deref()).await?;
    let (cleared, removed) = home
        .locked(context, "state-rm", &flags.state, async |store, mut state| {
            let (mut cleared, mut removed) = (BTreeSet::new(), BTreeSet::new());
            for target in &flags.addresses {
                // Beside a doubt there may be the object that the create was to replace, which must not be lost.
                if let Target::Resource(address) = target
                    && state.doubts.contains_key(address)
                {
                    cleared.insert(address);
                    continue;
                }
                if let Target::Resource(action) = target
                    && state.invocations.keys().any(|remembered| target.contains(&remembered.action))
                {
                    state.invocations.retain(|remembered, _| !target.contains(&remembered.action));
                    removed.insert(action.clone());
                    continue;
                }
                let mut found = covered(target, &state);
                found.extend(in_doubt(target, &state).cloned());
                if found.is_empty() {
                    return Err(no_match(target).into());
                }
                removed.extend(found);
            }
            if !flags.dry_run {
                removed.iter().for_each(|address| drop(state.take(address)));
                state.doubts.retain(|address, _| !cleared.contains(address) && !removed.contains(address));
                store.save(&state).await?;
            }
            Ok((cleared, removed))
        })
        .await?;
    let (clear, remove) = if flags.dry_run { ("Would clear", "Would remove") } else { ("Cleared", "Removed") };
    cleared
        .iter()
        .for_each(|address| context.view.say(&format!("{clear} the doubt about {address}, and nothing else")));
    removed.iter().for_each(|address| context.view.say(&format!("{remove} {address}")));
    if !flags.dry_run && !removed.is_empty() {
        context.view.say(&format!("Successfully removed {} resource instance(s).", removed.len()));
    }
    Ok(())
}

pub async fn push(flags: PushFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let mut pushed = state_file::read(context, &flags.file).await?;
    let home = context.find_state(None).await?;
    home.locked(context, "state-push", &flags.locking, async |store, stored| {
        if pushed == stored {
            return Ok(());
        }
        if let Some(objection) = objection(&pushed, &stored, store.serial_to_exceed(&pushed)).filter(|_| !flags.force) {
            let detail = format!("{objection} Add -force to overwrite it.");
            return Err(Diagnostic::error("Cannot push this state", detail).into());
        }
        if pushed.lineage == stored.lineage {
            // A serial that went back or stood still would let a stale plan pass for a fresh one.
            pushed.serial = pushed.serial.max(stored.serial.saturating_add(1));
        }
        store.overwrite(&pushed).await
    })
    .await
}

/// Why `pushed` may not be the successor of `stored`.
fn objection(pushed: &State, stored: &State, serial_to_exceed: u64) -> Option<String> {
    let is_empty = stored.resources.is_empty() && stored.outputs.is_empty() && stored.doubts.is_empty();
    if stored.lineage.is_empty() || is_empty {
        None
    } else if pushed.lineage != stored.lineage {
        Some(format!("Its lineage is {:?}, but that of the stored state is {:?}.", pushed.lineage, stored.lineage))
    } else if pushed.serial <= serial_to_exceed {
        Some(format!("Its serial is {}, but the stored state differs and has {}.", pushed.serial, stored.serial))
    } else {
        None
    }
}

pub async fn replace_provider(flags: ReplaceProviderFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let (view, from, to) = (&context.view, &flags.from, &flags.to);
    let home = context.find_state(flags.state.file.path.as_deref()).await?;
    home.locked(context, "state-replace-provider", &flags.state, async |store, mut state| {
        let mut changed = BTreeSet::new();
        let mut replace = |address: &ResourceAddr, source: &mut ProviderSource| {
            if source == from {
                *source = to.clone();
                changed.insert(address.clone());
            }
        };
        state.instances_mut().for_each(|(address, instance)| replace(address, &mut instance.provider.config.source));
        for (address, doubt) in &mut state.doubts {
            replace(&address.resource, &mut doubt.provider.config.source);
        }
        if changed.is_empty() {
            view.say("No matching resources found.");
            return Ok(());
        }
        view.say(&format!("The provider of these resources changes from {from} to {to}:"));
        changed.iter().for_each(|address| view.say(&format!("  {address}")));
        let question = "Do you want to make these changes?";
        if !flags.auto_approve && !context.confirm(question, "Only the state is changed.", "-auto-approve").await? {
            view.say("Cancelled replacing providers.");
            return Ok(());
        }
        store.save(&state).await?;
        view.say(&format!("Successfully replaced provider for {} resources.", changed.len()));
        Ok(())
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Doubt;

    #[test]
    fn a_state_that_holds_only_a_doubt_is_not_overwritten() {
        let of_lineage = |lineage: &str| State { lineage: lineage.into(), ..State::default() };
        let (pushed, mut stored) = (of_lineage("theirs"), of_lineage("ours"));
        assert_eq!(objection(&pushed, &stored, stored.serial), None);
        let provider = "provider[\"terraform.io/builtin/terraform\"]".parse().unwrap();
        stored.doubts.insert(
            "t.a".parse().unwrap(),
            Doubt { provider, sent_at: 0, import_id: None, sensitive: Default::default() },
        );
        assert!(objection(&pushed, &stored, stored.serial).unwrap().contains("lineage"));
    }
}
