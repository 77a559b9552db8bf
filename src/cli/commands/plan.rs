//! `plan`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::{LockFlags, ModeFlags, RunFlags, StateFile};
use crate::cli::context::Context;
use crate::cli::environment;
use crate::cli::exit::Exit;
use crate::cli::presenter::{Presenter, quiet_conduct};
use crate::cli::view::{Format, View};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{PlanMode, Request, saved};
use crate::render::{dependencies, stream};
use crate::workdir::{Conduct, GeneratedFile, Project, Purpose, Run, plan_file};

#[derive(Args)]
#[command(after_help = "Examples:
  settle plan -var size=3 -out=next.plan
  settle plan -detailed-exitcode -target=module.network")]
pub struct Flags {
    /// Save the plan in this file, for apply and show
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    /// Write a resource block to this new file for each import block that has none
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub locking: LockFlags,
    #[command(flatten)]
    state: StateFile,
}

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let context = &context.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let mut request = flags.run.request(&flags.mode)?;
    let mut project = context.complete_inputs(context.load_to_plan(request.mode)?).await?;
    if let Some(path) = &flags.generate_config_out {
        project = generate(&flags, context, project, path, &mut request).await?;
    }
    let run = Run::new(context, project, flags.state.path.as_deref()).await?;
    let destination = match &flags.out {
        Some(path) => Some(plan_file::Destination::new(context, path).await?),
        None => None,
    };
    let presenter = Presenter::new(context, &flags.run);
    run.locked(Purpose::Plan, &flags.locking, presenter.conduct(), async |session, _, state| {
        let out = destination.as_ref().map(|file| (file, saved::checksum_of_objects(&state)));
        let planned = presenter.plan(session, state, &request).await;
        let (plan, warnings) =
            planned.inspect_err(|_| out.into_iter().for_each(|(file, _)| plan_file::discard(file.path)))?;
        presenter.show(session, &plan, &warnings);
        let missing = &plan.inferred.missing;
        context.view.terminal.print(&match context.view.format {
            Format::Stream => stream::missing_dependencies(missing),
            _ => dependencies::section(missing),
        });
        let has_changes = plan.has_changes();
        if let Some((file, objects)) = out {
            file.write(&session.saved(plan, run.backend(), objects)).await?;
            if has_changes {
                say_how_to_apply(file.path, &context.view);
            }
        }
        Ok(if has_changes && flags.detailed_exitcode { Exit::Changes } else { Exit::Success })
    })
    .await
}

/// Writes the missing blocks and gives the project with them, so that the plan is that of the very text in the file.
async fn generate(
    flags: &Flags,
    context: &Context,
    project: Project,
    path: &Path,
    request: &mut Request,
) -> Result<Project> {
    if request.mode != PlanMode::Normal || !request.excludes.is_empty() {
        let detail = "-generate-config-out cannot be used to destroy, only to refresh, or with -exclude.";
        return Err(Diagnostic::error("Invalid flags", detail).into());
    }
    let file = GeneratedFile::new(context, path)?;
    if project.config.root().unwritten.is_empty() {
        return Ok(project);
    }
    let run = Run::new(context, project.clone(), flags.state.path.as_deref()).await?;
    let conduct =
        Conduct { policy: flags.run.policy.policy(), patience: flags.run.policy.patience(), ..quiet_conduct(context) };
    let generating = run.locked(Purpose::Plan, &flags.locking, conduct, async |session, _, state| {
        session.engine.generate(state, &request.targets).await
    });
    let (blocks, warnings) = generating.await?;
    let text = file.write(blocks.values())?;
    context.view.report(&warnings);
    let name = file.module_file(context);
    let advice = if name.is_some() { "" } else { " Move them into a .tf file of this directory." };
    context.view.progress(&format!("Wrote the resource blocks that imports lacked to {}.{advice}", path.display()));
    request.generated = blocks;
    let mut texts = project.config.files.clone();
    texts.insert(name.unwrap_or_else(|| "(generated).tf".into()), text);
    context.reload(&project, &texts)
}

fn say_how_to_apply(path: &Path, view: &View) {
    if view.format == Format::Prose && !environment::in_automation() {
        let path = path.to_string_lossy();
        let command = format!("settle apply {}", shell_words::quote(&path));
        view.say(&format!("\nSaved the plan to: {path}\n\nTo apply exactly this plan, run:\n    {command}"));
    }
}
