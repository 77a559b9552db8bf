//! `show`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::VariableFlags;
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::saved::SavedPlan;
use crate::render::{AllSchemas, configuration_json, plan_json, plan_text, state_json, state_text};
use crate::state::State;
use crate::store::Failure;
use crate::workdir::providers::ProviderSet;
use crate::workdir::{files, plan_file};

#[derive(Args)]
#[command(after_help = "Examples:
  settle show
  settle show -json next.plan")]
pub struct Flags {
    /// A saved plan or a state file [default: the current state]
    file: Option<PathBuf>,
    /// Show this saved plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Show the current state
    #[arg(long)]
    state: bool,
    /// Show the configuration; needs -json
    #[arg(long)]
    config: bool,
    /// Print JSON, sensitive values included
    #[arg(long)]
    json: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    match (&flags.file, &flags.plan, flags.state, flags.config) {
        (None, None, false, true) => show_config(&flags, context).await,
        (None, None, _, false) => {
            show_state(context.find_state(None).await?.read(context).await?, &flags, context).await
        }
        (None, Some(path), false, false) => show_plan(plan_file::read(context, path).await?, &flags, context).await,
        (Some(path), None, false, false) => show_file(path, &flags, context).await,
        _ => Err(Diagnostic::error("Invalid flags", "Give only one of -state, -plan, -config and a file.").into()),
    }
}

async fn show_config(flags: &Flags, context: &Context) -> Result<()> {
    if !flags.json {
        return Err(Diagnostic::error("Invalid flags", "-config needs -json.").into());
    }
    let config = context.load_config()?;
    if config.files.is_empty() {
        let detail = format!("There are no .tf files in {}.", context.dir.display());
        return Err(Diagnostic::error("No configuration files", detail).into());
    }
    let mut providers = ProviderSet::new(context);
    providers.add(context, config.provider_requirements())?;
    let document = configuration_json(&config, &providers.all_schemas().await?)?;
    context.view.copy_document(|| Ok(document.clone()))?;
    context.view.data(&document);
    Ok(())
}

async fn show_file(path: &Path, flags: &Flags, context: &Context) -> Result<()> {
    let bytes = files::read(path)?;
    if let Some(saved) = plan_file::decode(context, path, &bytes).await? {
        return show_plan(saved, flags, context).await;
    }
    let snapshot = context.encryption()?.state()?.decode(&bytes).await.map_err(|failure| match failure {
        Failure::Unreadable(error) => {
            files::failure("show", path, format!("It is not a saved plan, and not a state: {error}"))
        }
        failure => failure.report("read the state", &path.display().to_string()),
    })?;
    show_state(Some(snapshot.state), flags, context).await
}

async fn show_plan(saved: SavedPlan, flags: &Flags, context: &Context) -> Result<()> {
    let config = context.restore(&saved)?.config;
    let mut providers = ProviderSet::new(context);
    providers.add(context, config.provider_requirements())?;
    let schemas = providers.and_those_of(context, &saved.plan.prior_state)?.all_schemas().await?;
    context.view.copy_document(|| Ok(plan_json(&saved.plan, &config, &schemas)?.to_text()))?;
    if flags.json {
        context.view.json_line(&plan_json(&saved.plan, &config, &schemas)?);
    } else {
        context.view.terminal.print(&plan_text(&saved.plan, &schemas, flags.show_sensitive));
    }
    // The process is about to end, which frees a large plan faster.
    std::mem::forget(saved);
    Ok(())
}

async fn show_state(state: Option<State>, flags: &Flags, context: &Context) -> Result<()> {
    let schemas = match &state {
        Some(state) => schemas_for(state, context).await?,
        None => AllSchemas::new(),
    };
    context.view.copy_document(|| Ok(state_json(state.as_ref(), &schemas)?.to_text()))?;
    match &state {
        _ if flags.json => context.view.json_line(&state_json(state.as_ref(), &schemas)?),
        Some(state) => context.view.terminal.print(&state_text(state, None, &schemas, flags.show_sensitive)?),
        None => context.view.say("No state."),
    }
    Ok(())
}

pub async fn schemas_for(state: &State, context: &Context) -> Result<AllSchemas> {
    ProviderSet::new(context).and_those_of(context, state)?.all_schemas().await
}
