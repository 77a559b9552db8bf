//! `apply`, `destroy` and `refresh`.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use futures_util::FutureExt;

use super::plan::{load_for, read_saved};
use crate::cli::args::{ModeFlags, RunFlags, StateFlags};
use crate::cli::session::Session;
use crate::cli::view::Format;
use crate::cli::workdir::{Project, Workdir};
use crate::cli::{Exit, files, variables};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::Applied;
use crate::eval;
use crate::plan::saved::{SavedPlan, Stale};
use crate::plan::{Plan, PlanMode, Request};
use crate::render::text::{BAD, CAUTION, GOOD, counted};
use crate::render::{html, report, stream};
use crate::scheduler::Ending;
use crate::state::State;
use crate::store::Store;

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
        }
    }
}

pub async fn run(flags: Flags, workdir: Workdir) -> Result<Exit> {
    let workdir = &workdir.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&flags.mode)?;
    if let Some(path) = &flags.plan {
        return apply_saved(path, &request, &flags, workdir).await;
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
        let mut applied = drawn(session, &flags, session.engine.apply(plan, store, Some(approve))).await;
        applied.diagnostics.extend(unanswered.take());
        conclude(session, applied, request.mode, 0)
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
        show_outputs(session, &applied.state)
    })
    .await
}

/// Applies and, however that ends, writes the page that `-html` asks for.
async fn drawn(session: &Session<'_>, flags: &Flags, apply: impl Future<Output = Applied>) -> Applied {
    let Some(path) = &flags.html else { return apply.await };
    session.monitor.begin_timeline();
    let mut applied = apply.await;
    let page = html::apply_page(&session.monitor.take_timeline(&applied.diagnostics));
    applied.diagnostics.keep(files::write(path, &page));
    applied
}

/// Loads, locks and plans, and leaves the rest to `then`.
async fn with_plan<T>(
    workdir: &Workdir,
    request: &Request,
    flags: &RunFlags,
    state_flags: &StateFlags,
    then: impl AsyncFnOnce(&Session<'_>, &Store, Arc<Plan>, Diagnostics) -> Result<T>,
) -> Result<T> {
    let project = load_for(request, workdir).await?;
    let home = workdir.state_home(project.config.root(), state_flags.file.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;
    home.changing(workdir, "OperationTypeApply", state_flags, async |store, state| {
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
    let place = if &*workspace == "default" { String::new() } else { format!(" in workspace {workspace:?}") };
    workdir.confirm(&format!("{question}{place}?"), details, "-auto-approve").await
}

async fn apply_saved(path: &Path, request: &Request, flags: &Flags, workdir: &Workdir) -> Result<Exit> {
    let stale = |why: Stale| Diagnostic::error("Saved plan is stale", format!("{why} Make a new plan."));
    let saved = read_saved(path)?;
    let plan = &saved.plan;
    saved.check_workspace(&workdir.workspace()?).map_err(stale)?;
    check_request(request, &plan.request)?;
    let project = restore_with_inputs(&saved, workdir).await?;
    let home = match &flags.state.file.path {
        Some(file) => workdir.state_home(project.config.root(), Some(file)).await?,
        None => workdir.connect(saved.backend.clone()).await?,
    };
    let providers = workdir.providers(&project.config)?;
    std::mem::forget(plan.clone());
    home.changing(workdir, "OperationTypeApply", &flags.state, async |store, state| {
        saved.check_state(&state).map_err(stale)?;
        let session = Session::start(workdir, &project, providers, &state, Some(&flags.run)).await?;
        let work = async |session: &Session<'_>| {
            saved.check_providers(&session.providers.versions()).map_err(stale)?;
            if workdir.view.format == Format::Stream {
                workdir.view.terminal.print(&stream::plan(plan));
            }
            let applied = drawn(session, flags, session.engine.apply(plan.clone(), store, None)).await;
            conclude(session, applied, plan.request.mode, plan.deferred.len())
        };
        session.run(work).await
    })
    .await
}

/// Flags that shape a plan may be repeated when it is applied, but they cannot change it.
fn check_request(given: &Request, planned: &Request) -> Result<()> {
    let differences = [
        ("-destroy or -refresh-only", given.mode != PlanMode::Normal && given.mode != planned.mode),
        ("-target", !given.targets.is_empty() && given.targets != planned.targets),
        ("-exclude", !given.excludes.is_empty() && given.excludes != planned.excludes),
        ("-replace", !given.replace.is_empty() && given.replace != planned.replace),
        ("-relations", given.skip_relations && !planned.skip_relations),
    ];
    let error = |flag| {
        let detail = format!("The plan was not made with this {flag}. Give the flag to \"settle plan\" instead.");
        Diagnostic::error("A saved plan cannot be changed", detail)
    };
    differences.into_iter().filter(|(_, differs)| *differs).map(|(flag, _)| error(flag)).collect::<Diagnostics>().or(())
}

/// A plan holds the values of all variables but the ephemeral ones, which are given again.
async fn restore_with_inputs(saved: &SavedPlan, workdir: &Workdir) -> Result<Project> {
    let mut project = workdir.restore(saved)?;
    let root = project.config.root();
    for (name, (given, span)) in variables::gather_flags(root, &workdir.variables, &workdir.view)? {
        let declared = &root.variables[&name];
        let converted = |value| eval::variable(declared, Some(value), span.as_ref());
        if let Some(planned) = saved.plan.variables.get(&name)
            && converted(given)? != converted(planned.clone())?
        {
            let detail =
                format!("The value given for the variable {name:?} is not the one that the plan was made with.");
            return Err(Diagnostic::error("A saved plan cannot be changed", detail).into());
        }
    }
    if root.variables.values().any(|variable| variable.ephemeral) {
        let (inputs, _) = variables::gather(root, &workdir.variables, &workdir.view)?;
        project.inputs.extend(inputs.into_iter().filter(|(name, _)| root.variables[name].ephemeral));
    }
    workdir.complete_inputs(&mut project).await?;
    Ok(project)
}

/// Says how the apply went. `deferred` counts what a saved plan has left for another round.
fn conclude(session: &Session<'_>, applied: Applied, mode: PlanMode, deferred: usize) -> Result<Exit> {
    let Applied { state, report, diagnostics, declined } = applied;
    let view = &session.workdir.view;
    let streaming = view.format == Format::Stream;
    session.monitor.clear();
    view.terminal.print(&if streaming {
        stream::retries(&report).unwrap_or_default()
    } else {
        report::retries(&report)
    });
    view.report(&diagnostics);

    if diagnostics.has_errors() || declined || report.ending != Ending::Finished {
        if !streaming {
            view.terminal.print(&report::remains(&report));
        }
        if declined {
            view.say("\nThis round was not approved. What earlier rounds did is in the state.");
        }
        view.say(&format!("\n{BAD}{}{BAD:#}", report::incomplete(&report, mode)));
        return Ok(Exit::Failure);
    }
    if streaming {
        view.terminal.print(&stream::complete(&report, mode));
    } else {
        view.say(&format!("\n{GOOD}{}{GOOD:#}", report::complete(&report, mode)));
    }
    if deferred > 0 {
        let parts = counted(deferred, "deferred part");
        view.say(&format!(
            "\n{CAUTION}More remains:{CAUTION:#} a saved plan is one round. Plan and apply again for the {parts}."
        ));
    }
    show_outputs(session, &state)?;
    std::mem::forget(state);
    Ok(Exit::Success)
}

fn show_outputs(session: &Session<'_>, state: &State) -> Result<()> {
    let view = &session.workdir.view;
    if state.outputs.is_empty() {
        return Ok(());
    }
    if view.format == Format::Stream {
        view.terminal.print(&stream::outputs(&state.outputs, session.show_sensitive)?);
    } else {
        let outputs = report::outputs(&state.outputs, session.show_sensitive);
        view.terminal.print(&format!("\n{GOOD}Outputs:{GOOD:#}\n\n{outputs}"));
    }
    Ok(())
}
