//! `apply FILE`.
//!
//! Invariant: the plan is applied as it was saved, or refused before anything changes.

use std::path::Path;

use super::{Flags, LOCK_OPERATION, outcome};
use crate::cli::backend::{Recorded, StateHome};
use crate::cli::session::Session;
use crate::cli::view::Format;
use crate::cli::workdir::{Project, Workdir};
use crate::cli::{Exit, plan_file, variables};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval;
use crate::plan::saved::{SavedPlan, Stale};
use crate::plan::{PlanMode, Request};
use crate::render::stream;

pub async fn apply(path: &Path, request: &Request, flags: &Flags, workdir: &Workdir) -> Result<Exit> {
    let saved = plan_file::read(path)?;
    let plan = &saved.plan;
    saved.check_workspace(&workdir.workspace()?).map_err(stale)?;
    check_request(request, &plan.request)?;
    let project = restore_with_inputs(&saved, workdir).await?;
    let home = match &flags.state.file.path {
        Some(file) => workdir.state_home(project.config.root(), Some(file)).await?,
        None => planned_home(&saved, workdir).await?,
    };
    let providers = workdir.providers(&project.config)?;
    // The process ends with the command, which frees a large plan faster.
    std::mem::forget(plan.clone());
    home.changing(workdir, LOCK_OPERATION, &flags.state, async |store, state| {
        saved.check_state(&state).map_err(stale)?;
        let session = Session::start(workdir, &project, providers, &state, Some(&flags.run)).await?;
        let work = async |session: &Session<'_>| {
            saved.check_providers(&session.providers.versions()).map_err(stale)?;
            if workdir.view.format == Format::Stream {
                workdir.view.terminal.print(&stream::plan(plan));
            }
            let apply = session.engine.apply(plan.clone(), store, None);
            let applied = outcome::with_page(session, flags.html.as_deref(), apply).await;
            outcome::conclude(session, applied, flags.operation, plan.deferred.len())
        };
        session.run(work).await
    })
    .await
}

fn stale(why: Stale) -> Diagnostic {
    Diagnostic::error("Saved plan is stale", format!("{why} Make a new plan."))
}

/// The backend that the plan was made for, unless `init` has moved on to another. New credentials are no move.
async fn planned_home(saved: &SavedPlan, workdir: &Workdir) -> Result<StateHome> {
    let home = workdir.connect(saved.backend.clone()).await?;
    let recorded = Recorded::choice(workdir)?.filter(|it| !saved.backend.single_file && *it != saved.backend);
    if let Some(recorded) = recorded {
        let planned = home.backend.place(&home.workspace).await?;
        let current = workdir.connect(recorded).await?.backend.place(&home.workspace).await?;
        if planned != current {
            return Err(stale(Stale::Backend { planned, current }).into());
        }
    }
    Ok(home)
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
        unchangeable(format!("The plan was not made with this {flag}. Give the flag to \"settle plan\" instead."))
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
            return Err(unchangeable(detail).into());
        }
    }
    if root.variables.values().any(|variable| variable.ephemeral) {
        let (inputs, _) = variables::gather(root, &workdir.variables, &workdir.view)?;
        project.inputs.extend(inputs.into_iter().filter(|(name, _)| root.variables[name].ephemeral));
    }
    workdir.complete_inputs(&mut project).await?;
    Ok(project)
}

fn unchangeable(detail: String) -> Diagnostic {
    Diagnostic::error("A saved plan cannot be changed", detail)
}
