//! `plan`, and the writing and reading of the file that it can save.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::{LockFlags, ModeFlags, RunFlags, StateFile};
use crate::cli::session::Session;
use crate::cli::view::Format;
use crate::cli::workdir::{Project, Workdir};
use crate::cli::{Exit, environment, files};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::saved::SavedPlan;
use crate::plan::{PlanMode, Request};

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
    let project = load_for(&request, workdir).await?;
    let home = workdir.state_home(project.config.root(), flags.state.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;

    let work = async |session: &Session<'_>, state| {
        let (plan, warnings) =
            session.plan(state, &request).await.inspect_err(|_| discard_older(flags.out.as_deref()))?;
        session.show(&plan, &warnings);
        let has_changes = plan.has_changes();
        if let Some(path) = &flags.out {
            let saved = SavedPlan {
                workspace: project.workspace.clone(),
                backend: home.choice.clone(),
                providers: session.providers.versions(),
                files: project.config.files.clone(),
                module_dirs: project
                    .config
                    .modules
                    .iter()
                    .map(|(path, module)| (path.to_string(), module.dir.clone()))
                    .collect(),
                settle_hcl: project.settle_hcl.as_ref().map(|source| source.text.clone()),
                plan,
            };
            files::write_private(path, &saved.encode().map_err(|error| files::failure("write", path, error))?)?;
            if has_changes && workdir.view.format == Format::Prose && !environment::in_automation() {
                let path = path.to_string_lossy();
                let command = format!("settle apply {}", shell_words::quote(&path));
                workdir
                    .view
                    .say(&format!("\nSaved the plan to: {path}\n\nTo apply exactly this plan, run:\n    {command}"));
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

/// After a failed plan, an older one at the same path must not be applied in its place.
fn discard_older(out: Option<&Path>) {
    if let Some(path) = out.filter(|path| path.is_file() && read_saved(path).is_ok()) {
        std::fs::remove_file(path).ok();
    }
}

/// The project, ready to plan.
pub async fn load_for(request: &Request, workdir: &Workdir) -> Result<Project> {
    let project = workdir.load_with_inputs().await?;
    if project.config.files.is_empty() && request.mode != PlanMode::Destroy {
        let detail = format!(
            "There are no .tf files in {}, and a plan without any would delete everything. If that is what you want, \
             use \"settle destroy\". For something to try, run \"settle example DIR\".",
            workdir.dir.display()
        );
        return Err(Diagnostic::error("No configuration files", detail).into());
    }
    Ok(project)
}

pub fn read_saved(path: &Path) -> Result<SavedPlan> {
    SavedPlan::decode(&files::read(path)?).map_err(|error| unreadable(path, &error).into())
}

pub fn unreadable(path: &Path, error: &crate::plan::saved::ReadError) -> Diagnostic {
    let detail = format!("{} cannot be used: {error}. Make a new one with \"settle plan -out=FILE\".", path.display());
    Diagnostic::error("Cannot read the saved plan", detail)
}
