//! `validate`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::cli::args::VariableFlags;
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::quiet_conduct;
use crate::diagnostic::{Diagnostics, Result};
use crate::render::text::GOOD;
use crate::state::State;
use crate::workdir::Session;
use crate::workdir::providers::ProviderSet;

#[derive(Args)]
#[command(after_help = "Example:\n  settle init -backend=false && settle validate")]
pub struct Flags {
    /// Check the configuration there, with the providers that are installed here [default: .]
    dir: Option<PathBuf>,
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
    /// Do not check test files, which settle never does
    #[arg(long)]
    no_tests: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let view = context.view.clone();
    let checked = check(flags.dir.as_deref(), context.with_variables(&flags.variables)).await;
    let diagnostics = checked.unwrap_or_else(|errors| errors);
    let valid = !diagnostics.has_errors();
    view.report(&diagnostics);
    if flags.json || view.has_copy() {
        let all = view.take_diagnostics();
        let errors = all.iter().filter(|each| each["severity"] == "error").count();
        let document = json!({
            "format_version": "1.0",
            "valid": valid,
            "error_count": errors,
            "warning_count": all.len() - errors,
            "diagnostics": all,
        });
        view.copy_document(|| Ok(format!("{document:#}")))?;
        if flags.json {
            view.json(&document);
        }
    }
    if valid && !flags.json {
        let gap = if diagnostics.is_empty() { "" } else { "\n" };
        view.say(&format!("{gap}{GOOD}Success!{GOOD:#} The configuration is valid."));
    }
    Ok(if valid { Exit::Success } else { Exit::Failure })
}

async fn check(dir: Option<&Path>, context: Context) -> Result<Diagnostics> {
    let context = &match dir {
        Some(dir) => context.with_configuration_in(dir)?,
        None => context,
    };
    let project = context.load()?;
    let providers = ProviderSet::starting(context, &project.config)?;
    let session = Session::start(context, &project, providers, &State::default(), quiet_conduct(context)).await?;
    session.run(async |session| Ok(session.engine.validate().await)).await
}
