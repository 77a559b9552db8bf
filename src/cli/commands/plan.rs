//! `plan`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::{LockFlags, ModeFlags, RunFlags, StateFile};
use crate::cli::session::Session;
use crate::cli::view::{Format, View};
use crate::cli::workdir::Workdir;
use crate::cli::{Exit, environment, plan_file};
use crate::diagnostic::Result;
use crate::plan::saved;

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
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub locking: LockFlags,
    #[command(flatten)]
    state: StateFile,
}

pub async fn run(flags: Flags, workdir: Workdir) -> Result<Exit> {
    let workdir = &workdir.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&flags.mode)?;
    let project = workdir.load_to_plan(request.mode).await?;
    let home = workdir.state_home(project.config.root(), flags.state.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;
    let out = flags.out.as_deref();

    let work = async |session: &Session<'_>, state| {
        let out = out.map(|path| (path, saved::checksum_of_objects(&state)));
        let planned = session.plan(state, &request).await;
        let (plan, warnings) =
            planned.inspect_err(|_| out.into_iter().for_each(|(path, _)| plan_file::discard(path)))?;
        session.show(&plan, &warnings);
        let has_changes = plan.has_changes();
        if let Some((path, objects)) = out {
            plan_file::write(path, plan, &project, &home.choice, session.providers.versions(), objects)?;
            if has_changes {
                say_how_to_apply(path, &workdir.view);
            }
        }
        Ok(if has_changes && flags.detailed_exitcode { Exit::Changes } else { Exit::Success })
    };
    home.locked(workdir, "OperationTypePlan", &flags.locking, async |_, state| {
        let session = Session::start(workdir, &project, providers, &state, Some(&flags.run)).await?;
        session.run(async |session| work(session, state).await).await
    })
    .await
}

fn say_how_to_apply(path: &Path, view: &View) {
    if view.format == Format::Prose && !environment::in_automation() {
        let path = path.to_string_lossy();
        let command = format!("settle apply {}", shell_words::quote(&path));
        view.say(&format!("\nSaved the plan to: {path}\n\nTo apply exactly this plan, run:\n    {command}"));
    }
}
