//! `apply`, `destroy` and `refresh`.

mod outcome;
mod saved;

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use futures_util::FutureExt;

use crate::DEFAULT_WORKSPACE;
use crate::cli::Exit;
use crate::cli::args::{ModeFlags, RunFlags, StateFlags};
use crate::cli::session::Session;
use crate::cli::workdir::Workdir;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::{Plan, PlanMode, Request};
use crate::render::report::Operation;
use crate::render::text::CAUTION;
use crate::store::Store;

/// What OpenTofu writes in the lock for all three commands.
const LOCK_OPERATION: &str = "OperationTypeApply";

#[derive(Args)]
#[command(after_help = "Examples:
  settle apply
  settle apply next.plan
  settle apply -auto-approve -patience=5m -deadline=30m")]
pub struct Flags {
    /// A file from "plan -out", which is applied without asking
    plan: Option<PathBuf>,
    /// Do not ask before changing anything
    #[arg(long)]
    auto_approve: bool,
    /// Write a page with the timeline of every attempt, refusal and wait
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    state: StateFlags,
    #[arg(skip = Operation::Apply)]
    operation: Operation,
}

#[derive(Args)]
#[command(after_help = "Example:\n  settle destroy -target=module.staging")]
pub struct DestroyFlags {
    /// Do not ask before deleting anything
    #[arg(long)]
    auto_approve: bool,
    /// Write a page with the timeline of every attempt, refusal and wait
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// With =false, trust the state and read no existing object
    #[arg(long, default_value_t = true)]
    refresh: bool,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Args)]
#[command(after_help = "To see the changes before they are recorded, use \"settle apply -refresh-only\".")]
pub struct RefreshFlags {
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    state: StateFlags,
}

impl From<DestroyFlags> for Flags {
    fn from(DestroyFlags { auto_approve, html, refresh, run, state }: DestroyFlags) -> Self {
        Self {
            plan: None,
            auto_approve,
            html,
            mode: ModeFlags { refresh, ..ModeFlags::only(PlanMode::Destroy) },
            run,
            state,
            operation: Operation::Destroy,
        }
    }
}

pub async fn run(flags: Flags, workdir: Workdir) -> Result<Exit> {
    let workdir = &workdir.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&flags.mode)?;
    if let Some(path) = &flags.plan {
        return saved::apply(path, &request, &flags, workdir).await;
    }
    if flags.run.json && !flags.auto_approve {
        let detail = "With -json nothing can be asked, so give -auto-approve or a saved plan.";
        return Err(Diagnostic::error("Approval is needed", detail).into());
    }
    with_plan(workdir, &request, &flags.run, &flags.state, async |session, store, plan, warnings| {
        let unanswered = Cell::new(Diagnostics::default());
        let review = async |plan: Arc<Plan>, warnings: Diagnostics| {
            if plan.round > 1 {
                workdir.view.say(&format!("\n{CAUTION}Round {}{CAUTION:#} plans what was deferred.", plan.round));
            }
            session.show(&plan, &warnings);
            if flags.auto_approve || !plan.has_changes() {
                return true;
            }
            ask(workdir, plan.request.mode).await.map_err(|why| unanswered.set(why)).unwrap_or(false)
        };
        if !review(plan.clone(), warnings).await {
            workdir.view.say(if request.mode == PlanMode::Destroy { "Destroy cancelled." } else { "Apply cancelled." });
            return Err(unanswered.take());
        }
        let approve = &mut |plan, warnings| review(plan, warnings).boxed_local();
        let apply = session.engine.apply(plan, store, Some(approve));
        let mut applied = outcome::with_page(session, flags.html.as_deref(), apply).await;
        applied.diagnostics.extend(unanswered.take());
        outcome::conclude(session, applied, flags.operation, 0)
    })
    .await
}

pub async fn refresh(flags: RefreshFlags, workdir: Workdir) -> Result<()> {
    let workdir = &workdir.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&ModeFlags::only(PlanMode::RefreshOnly))?;
    with_plan(workdir, &request, &flags.run, &flags.state, async |session, store, plan, warnings| {
        workdir.view.report(&warnings);
        let applied = session.engine.apply(plan, store, None).await;
        if applied.diagnostics.has_errors() {
            return Err(applied.diagnostics);
        }
        workdir.view.report(&applied.diagnostics);
        outcome::show_outputs(session, &applied.state)
    })
    .await
}

/// Loads, locks and plans, and leaves the rest to `then`.
async fn with_plan<T>(
    workdir: &Workdir,
    request: &Request,
    flags: &RunFlags,
    state_flags: &StateFlags,
    then: impl AsyncFnOnce(&Session<'_>, &Store, Arc<Plan>, Diagnostics) -> Result<T>,
) -> Result<T> {
    let project = workdir.load_to_plan(request.mode).await?;
    let home = workdir.state_home(project.config.root(), state_flags.file.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;
    home.changing(workdir, LOCK_OPERATION, state_flags, async |store, state| {
        let session = Session::start(workdir, &project, providers, &state, Some(flags)).await?;
        let work = async |session: &Session<'_>| {
            let (plan, warnings) = session.plan(state, request).await?;
            then(session, store, plan, warnings).await
        };
        session.run(work).await
    })
    .await
}

async fn ask(workdir: &Workdir, mode: PlanMode) -> Result<bool> {
    let (question, details) = match mode {
        PlanMode::Normal => ("Do you want to perform these actions", "settle will do what is shown above."),
        PlanMode::Destroy => ("Do you really want to destroy all resources", "What is shown above cannot be undone."),
        PlanMode::RefreshOnly => ("Would you like to update the state", "No real object will be changed."),
    };
    let workspace = workdir.workspace()?;
    let place = if &*workspace == DEFAULT_WORKSPACE { String::new() } else { format!(" in workspace {workspace:?}") };
    workdir.confirm(&format!("{question}{place}?"), details, "-auto-approve").await
}
