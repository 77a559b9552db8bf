//! `validate`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::args::{TestDirectory, VariableFlags};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::quiet_conduct;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::render::text::GOOD;
use crate::state::State;
use crate::workdir::providers::ProviderSet;
use crate::workdir::suite::{self, Helpers};
use crate::workdir::{Project, Session};

#[derive(Args)]
#[command(after_help = "Example:\n  settle init -backend=false && settle validate")]
pub struct Flags {
    /// Check the configuration there, with the providers that are installed here [default: .]
    dir: Option<PathBuf>,
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
    /// Do not check test files and their modules
    #[arg(long)]
    no_tests: bool,
    /// Also check the .tfquery.hcl files
    #[arg(long)]
    query: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let view = context.view.clone();
    let checked = check(&flags, context.with_variables(&flags.variables).with_queries(flags.query)).await;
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

async fn check(flags: &Flags, context: Context) -> Result<Diagnostics> {
    let context = &match &flags.dir {
        Some(dir) => context.with_configuration_in(dir)?,
        None => context,
    };
    let mut project = context.load()?;
    let mut found = validate(context, &project).await.unwrap_or_else(|errors| errors);
    if flags.no_tests {
        return Ok(found);
    }
    let Some(files) = found.keep(suite::load_files(context, &flags.tests.test_directory)) else { return Ok(found) };
    let Some(helpers) = found.keep(Helpers::installed(context, &files)) else { return Ok(found) };
    // The peers find these only when the test runs.
    found.extend(helpers.check(&files, &project.config).into_iter().map(Diagnostic::into_warning));
    for config in helpers.configs() {
        project = Project { config, inputs: Default::default(), ..project };
        // A helper may call the root module.
        let mut more = validate(context, &project).await.unwrap_or_else(|errors| errors);
        more.retain(|new| found.iter().all(|old| (&old.summary, &old.span) != (&new.summary, &new.span)));
        found.extend(more);
    }
    Ok(found)
}

async fn validate(context: &Context, project: &Project) -> Result<Diagnostics> {
    let providers = ProviderSet::starting(context, &project.config)?;
    let session = Session::start(context, project, providers, &State::default(), quiet_conduct(context)).await?;
    session.run(async |session| Ok(session.engine.validate().await)).await
}
