//! `query`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::args::{InputFlag, LockFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::presenter::quiet_conduct;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Listing;
use crate::render::query;
use crate::workdir::{GeneratedFile, Interrupt, Purpose, Run};

#[derive(Args)]
#[command(after_help = "Examples:
  settle query -var region=eu-west-1
  settle query -generate-config-out=found.tf && settle plan")]
pub struct Flags {
    /// Write a resource block and an import block to this new file for each object that the state lacks
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    locking: LockFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables).with_input(&flags.input).with_queries(true);
    let file = flags.generate_config_out.as_ref().map(|path| GeneratedFile::new(context, path)).transpose()?;
    let project = context.load_to_run()?;
    if project.config.root().query.is_empty() {
        let detail = "No .tfquery.hcl file in this directory has a list block.";
        return Err(Diagnostic::error("No resources to query", detail).into());
    }
    let run = Run::new(context, context.complete_inputs(project).await?, None).await?;
    let querying = run.locked(Purpose::Plan, &flags.locking, quiet_conduct(context), async |session, _, state| {
        Ok(session.engine.query(state, file.is_some()).await)
    });
    let (listings, diagnostics) = querying.await?;

    let view = &context.view;
    view.terminal.print(&if flags.json { query::stream(&listings) } else { query::text(&listings) });
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    if context.interrupt.is_requested() {
        return Err(Interrupt::error());
    }
    view.report(&diagnostics);
    match file {
        Some(file) => write(&file, &listings, context),
        None => Ok(()),
    }
}

fn write(file: &GeneratedFile, listings: &[Listing], context: &Context) -> Result<()> {
    let pairs: Vec<_> = listings.iter().flat_map(|it| &it.found).filter_map(|found| found.blocks.as_ref()).collect();
    if pairs.is_empty() {
        context.view.say("There is nothing to import, so no file was written.");
        return Ok(());
    }
    file.write(pairs.iter().flat_map(|(resource, import)| [resource, import]))?;
    context
        .view
        .say(&format!("Wrote the blocks for {} of the results. \"settle plan\" shows their import.", pairs.len()));
    Ok(())
}
