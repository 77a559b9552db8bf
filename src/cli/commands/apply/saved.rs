//! `apply FILE`.
//!
//! Invariant: the plan is applied as it was saved, from where its own last apply stopped, or refused before anything changes.

use std::path::Path;

use super::flags::Flags;
use super::outcome;
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::Presenter;
use crate::cli::view::Format;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::{Action, PlanMode, Request};
use crate::render::stream;
use crate::render::text::counted;
use crate::workdir::{Purpose, Run, plan_file, unchangeable};

pub async fn apply(path: &Path, request: &Request, flags: &Flags, context: &Context) -> Result<Exit> {
    let saved = plan_file::read(context, path).await?;
    let plan = &saved.plan;
    check_request(request, &plan.request)?;
    if flags.resume && plan.has_actions() {
        let detail = "That could run one twice. Make a new plan, which shows the actions that did not finish.";
        return Err(Diagnostic::error("A plan with actions cannot be resumed", detail).into());
    }
    let project = context.complete_inputs(context.restore_to_apply(&saved)?).await?;
    let presenter = &Presenter::new(context, &flags.run);
    presenter.check_deferrals(plan, &project.config)?;
    let run = Run::of_saved(context, project, &saved, flags.state.file.path.as_deref()).await?.resuming(flags.resume);
    // The process ends with the command, which frees a large plan faster.
    std::mem::forget(plan.clone());
    run.locked(Purpose::Apply, &flags.state, presenter.conduct(), async |session, store, stored| {
        presenter.announce();
        let plan = saved.to_apply(stored);
        std::mem::forget(plan.clone());
        let remainder = plan.resumed.is_some().then(|| plan.remainder());
        if let Some(remainder) = &remainder {
            let left = remainder.changes.iter().filter(|change| change.action != Action::NoOp).count();
            context.view.say(&format!("Resuming the plan, with {} left.", counted(left, "change")));
        }
        let shown = remainder.as_ref().unwrap_or(&plan);
        context.view.copy_stream(|| stream::plan(shown));
        if context.view.format == Format::Stream {
            context.view.terminal.print(&stream::plan(shown));
        }
        presenter.summarise(session, shown);
        let apply = session.engine.apply(plan.clone(), store, None);
        let applied = outcome::with_page(presenter, flags.html.as_deref(), apply).await;
        let left_behind = outcome::left_behind(&plan, saved.dialect, flags);
        let can_resume = applied.state.unfinished.is_some() && context.view.format == Format::Prose;
        let exit = outcome::conclude(presenter, applied, flags, plan.deferred.len())?;
        if can_resume {
            let file = path.to_string_lossy();
            let command = format!("settle apply -resume {}", shell_words::quote(&file));
            context.view.say(&format!(
                "\nTo do what remains of this plan, mend the cause and run:\n    {command}\n\
                 An edit to the configuration or to settle.hcl takes a new plan."
            ));
        }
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
        ("-invoke", given.invoke.is_some() && given.invoke != planned.invoke),
        ("-relations", given.skip_relations && !planned.skip_relations),
    ];
    let error = |flag| {
        unchangeable(format!("The plan was not made with this {flag}. Give the flag to \"settle plan\" instead."))
    };
    differences.into_iter().filter(|(_, differs)| *differs).map(|(flag, _)| error(flag)).collect::<Diagnostics>().or(())
}
