//! The part of `init` that records the backend, and moves the state when that has changed.
//!
//! Invariant: the record and the old states change only after every state has been copied, so a failed migration can
//! be run again or given up.

use std::path::Path;

use clap::Args;

use crate::DEFAULT_WORKSPACE;
use crate::Str;
use crate::cli::args::LockFlags;
use crate::cli::context::Context;
use crate::config::{self, Module};
use crate::diagnostic::{Diagnostic, Result, Source, did_you_mean};
use crate::eval;
use crate::plan::saved::BackendChoice;
use crate::state::State;
use crate::store::{Recorder, Store};
use crate::workdir::backend::{Recorded, Settings, StateHome, without_nulls};

const OPERATION: &str = "migration";

#[derive(Args)]
pub struct BackendFlags {
    /// With =false, leave the backend alone
    #[arg(long = "backend", id = "backend", default_value_t = true)]
    pub enabled: bool,
    /// More settings for the backend, as KEY=VALUE or in a file; may be repeated
    #[arg(long, value_name = "SETTING")]
    backend_config: Vec<String>,
    /// If the backend has changed, offer to copy the state over
    #[arg(long)]
    migrate_state: bool,
    /// Like -migrate-state, without asking
    #[arg(long)]
    force_copy: bool,
    /// If the backend has changed, leave the state where it is
    #[arg(long)]
    reconfigure: bool,
    #[command(flatten)]
    locking: LockFlags,
}

/// Gives the home of the state, unless the backend was to be left alone.
pub async fn set_up(flags: &BackendFlags, root: &Module, context: &Context) -> Result<Option<StateHome>> {
    if flags.migrate_state && flags.reconfigure {
        return Err(
            Diagnostic::error("Invalid flags", "-migrate-state and -reconfigure cannot be used together.").into()
        );
    }
    if !flags.enabled {
        return Ok(None);
    }
    let codec = context.use_encryption_of(root, None)?.state()?;
    codec.prepare().await.map_err(|failure| failure.report("set up encryption", "The state"))?;
    let overrides = overrides(&flags.backend_config, root, context)?;
    let old = if flags.reconfigure { None } else { Recorded::read(context)? };
    let (choice, entry) = match &root.backend {
        Some(block) => {
            let in_block = context.backend_settings(root, &block.body)?;
            if let Some(old) = &old
                && flags.backend_config.is_empty()
                && old.follows(&block.kind, &in_block)?
            {
                return context.connect(old.choice.clone()).await.map(Some);
            }
            let all = in_block.clone().into_iter().chain(overrides).collect::<Settings>();
            let all = without_nulls(all);
            let (new, entry) = Recorded::of(&block.kind, &in_block, &all)?;
            (new.choice, Some(entry))
        }
        None => {
            if !overrides.is_empty() {
                let detail = "-backend-config has no effect without a backend block, so the state stays local.";
                context.view.report(&Diagnostic::warning("Missing backend configuration", detail).into());
            }
            (BackendChoice::implied(), None)
        }
    };

    let before = old.as_ref().map_or_else(BackendChoice::implied, |old| old.choice.clone());
    let changed = before != choice;
    if changed && old.is_some() && !flags.migrate_state && !flags.force_copy {
        let detail = "Run \"settle init -migrate-state\" to copy the state to the new backend, or \
                      \"settle init -reconfigure\" to use what is there and copy nothing.";
        return Err(Diagnostic::error("Backend configuration changed", detail).into());
    }
    let home = context.connect(choice.clone()).await?;
    if !changed {
        return Recorded::write(context, entry).map(|()| Some(home));
    }
    let mut from = context.connect(before).await?;
    let copied = copy(&mut from, context.connect(choice).await?, flags, context).await?;
    Recorded::write(context, entry)?;
    context.view.say(&format!("The state is now kept in the {:?} backend.", home.choice.kind));
    if old.is_none() {
        empty(from, copied, flags, context).await?;
    }
    Ok(Some(home))
}

/// An apply in a workspace that is misspelt, or was left in another backend, would create everything again. As in
/// OpenTofu, a backend that has only the default workspace leaves no doubt.
pub async fn check_workspace(home: &mut StateHome, context: &Context) -> Result<()> {
    if &*home.workspace == DEFAULT_WORKSPACE {
        return Ok(());
    }
    let (name, existing) = (&home.workspace, home.backend.workspaces().await?);
    if existing.iter().any(|it| **it == **name) {
        return Ok(());
    } else if existing.len() > 1 {
        let detail = format!(
            "Choose one that does with \"settle workspace select\" or TF_WORKSPACE, or make it with \"settle workspace new\".{}",
            did_you_mean(name, &existing)
        );
        return Err(Diagnostic::error(format!("Currently selected workspace {name:?} does not exist"), detail).into());
    }
    context.select_workspace(DEFAULT_WORKSPACE)?;
    home.workspace = context.workspace()?;
    Ok(())
}

fn overrides(given: &[String], root: &Module, context: &Context) -> Result<Settings> {
    let mut settings = Settings::new();
    for item in given.iter().filter(|item| !item.is_empty()) {
        if item.split('=').next().is_some_and(|start| start.contains("://")) {
            let detail = "It is a URL, which is not shown, as it may hold a password. Give it as KEY=VALUE.";
            return Err(Diagnostic::error("Invalid -backend-config value", detail).into());
        }
        let Some((name, text)) = item.split_once('=') else {
            context.reporter.conceal(item);
            let body = config::parse_body(&config::read_source(Path::new(item), item)?)?;
            settings.extend(context.settings_with_nulls(root, &body)?);
            continue;
        };
        let source = Source::new(format!("-backend-config={name}"), text);
        // Text that only looks like a list or an object, as a password may, stays text.
        let structured = text.starts_with(['[', '{']).then(|| eval::constant(&config::parse_expression(&source)?));
        settings.insert(name.into(), structured.and_then(Result::ok).unwrap_or_else(|| text.into()));
    }
    Ok(settings)
}

fn holds_anything(state: &State) -> bool {
    !(state.resources.is_empty() && state.outputs.is_empty() && state.doubts.is_empty())
}

/// Copies the state of every workspace that has one, and gives those that it copied. As in OpenTofu, a backend without
/// workspaces gets the selected one's.
async fn copy(
    from: &mut StateHome,
    mut to: StateHome,
    flags: &BackendFlags,
    context: &Context,
) -> Result<Vec<(Str, State)>> {
    let (selected, mut copied) = (from.workspace.clone(), Vec::new());
    for workspace in from.backend.workspaces().await? {
        from.workspace = workspace.as_str().into();
        to.workspace = if to.backend.has_workspaces() { from.workspace.clone() } else { DEFAULT_WORKSPACE.into() };
        let Some(source) = from.read(context).await?.filter(holds_anything) else { continue };
        if !to.backend.has_workspaces() && from.workspace != selected {
            let detail = format!("The {:?} backend holds one state, so this one stays where it is.", to.choice.kind);
            context.view.report(&Diagnostic::warning(format!("Workspace {workspace:?} is not copied"), detail).into());
            continue;
        }
        let existing = to.read(context).await?.unwrap_or_default();
        // Also the case when the two sets of settings lead to one place.
        if existing == source {
            continue;
        }
        let question = format!("Copy the state of workspace {workspace:?} to the new {:?} backend?", to.choice.kind);
        let details = if holds_anything(&existing) {
            "The new backend already has a different state for it, which would be overwritten."
        } else {
            "The new backend has no state for it yet."
        };
        if !flags.force_copy && !context.confirm(&question, details, "-force-copy").await? {
            continue;
        }
        let transfer = async |_: &Store, state: State| {
            to.locked(context, OPERATION, &flags.locking, async |store, _| store.overwrite(&state).await).await?;
            Ok(state)
        };
        let state = from.locked(context, OPERATION, &flags.locking, transfer).await?;
        copied.push((from.workspace.clone(), state));
        context.view.say(&format!("Copied the state of workspace {workspace:?}."));
    }
    Ok(copied)
}

/// Empties the states of the implied backend that are still as they were copied, leaving their backups. An init
/// without the record would otherwise offer them again, over newer ones.
async fn empty(mut home: StateHome, copied: Vec<(Str, State)>, flags: &BackendFlags, context: &Context) -> Result<()> {
    for (workspace, copy) in copied {
        home.workspace = workspace;
        let clear =
            async |store: &Store, state| if state == copy { store.save(&State::default()).await } else { Ok(()) };
        home.locked_despite_signal(context, OPERATION, &flags.locking, clear).await?;
    }
    Ok(())
}
