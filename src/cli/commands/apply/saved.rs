//! `apply FILE`.
//!
//! Invariant: the plan is applied as it was saved, or refused before anything changes.

use std::path::Path;

use super::flags::Flags;
use super::outcome;
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::Presenter;
use crate::cli::view::Format;
use crate::diagnostic::{Diagnostics, Result};
use crate::plan::{PlanMode, Request};
use crate::render::stream;
use crate::workdir::{Purpose, Run, plan_file, unchangeable};

pub async fn apply(path: &Path, request: &Request, flags: &Flags, context: &Context) -> Result<Exit> {
    let saved = plan_file::read(context, path).await?;
    let plan = &saved.plan;
    check_request(request, &plan.request)?;
    let project = context.complete_inputs(context.restore_to_apply(&saved)?).await?;
    let presenter = &Presenter::new(context, &flags.run);
    presenter.check_deferrals(plan, &project.config)?;
    let run = Run::of_saved(context, project, &saved, flags.state.file.path.as_deref()).await?;
    // The process ends with the command, which frees a large plan faster.
    std::mem::forget(plan.clone());
    run.locked(Purpose::Apply, &flags.state, presenter.conduct(), async |session, store, _stored| {
        presenter.announce();
        context.view.copy_stream(|| stream::plan(plan));
        if context.view.format == Format::Stream {
            context.view.terminal.print(&stream::plan(plan));
        }
        let apply = session.engine.apply(plan.clone(), store, None);
        let applied = outcome::with_page(presenter, flags.html.as_deref(), apply).await;
        let left_behind = outcome::left_behind(plan, saved.dialect, flags);
        let exit = outcome::conclude(presenter, applied, flags, plan.deferred.len())?;
        if matches!(exit, Exit::Failure) { Ok(exit) } else { left_behind.or(exit) }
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
        unchangeable(format!("The plan was not made with this {flag}. Give the flag to \"settle plan\" instead."))
    };
    differences.into_iter().filter(|(_, differs)| *differs).map(|(flag, _)| error(flag)).collect::<Diagnostics>().or(())
}
