//! `apply`, `destroy` and `refresh`.

mod flags;
mod outcome;
mod saved;

use std::cell::Cell;
use std::sync::Arc;

pub use flags::{DestroyFlags, Flags, RefreshFlags};
use futures_util::FutureExt;

use crate::DEFAULT_WORKSPACE;
use crate::cli::args::{ModeFlags, StateFlags};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::Presenter;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::{Plan, PlanMode, Request};
use crate::render::text::CAUTION;
use crate::store::Store;
use crate::workdir::{Purpose, Run, Session};

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let context = &context.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&flags.mode)?;
    if let Some(path) = &flags.plan {
        return saved::apply(path, &request, &flags, context).await;
    }
    if flags.resume {
        let detail = "-resume goes on with a saved plan, so it needs that file: settle apply -resume FILE.";
        return Err(Diagnostic::error("Invalid flags", detail).into());
    }
    if flags.run.json && !flags.auto_approve {
        let detail = "With -json nothing can be asked, so give -auto-approve or a saved plan.";
        return Err(Diagnostic::error("Approval is needed", detail).into());
    }
    let presenter = &Presenter::new(context, &flags.run);
    with_plan(presenter, &request, &flags.state, async |session, store, plan, warnings| {
        let unanswered = Cell::new(Diagnostics::default());
        let review = async |plan: Arc<Plan>, warnings: Diagnostics| {
            if plan.round > 1 {
                context.view.say(&format!("\n{CAUTION}Round {}{CAUTION:#} plans what was deferred.", plan.round));
            }
            presenter.show(session, &plan, &warnings);
            if flags.auto_approve || !plan.has_changes() {
                return true;
            }
            ask(context, &plan.request).await.map_err(|why| unanswered.set(why)).unwrap_or(false)
        };
        if !review(plan.clone(), warnings).await {
            context.view.say(if request.mode == PlanMode::Destroy { "Destroy cancelled." } else { "Apply cancelled." });
            return Err(unanswered.take());
        }
        let left_behind = outcome::left_behind(&plan, session.project.config.dialect, &flags);
        // Even a plan without changes is applied: that records the refresh, and reports a create that is still in doubt.
        let approve = &mut |plan, warnings| review(plan, warnings).boxed_local();
        let apply = session.engine.apply(plan, store, flags.run.allow_deferral.then_some(approve));
        let mut applied = outcome::with_page(presenter, flags.html.as_deref(), apply).await;
        applied.diagnostics.extend(unanswered.take());
        let exit = outcome::conclude(presenter, applied, &flags, 0)?;
        if matches!(exit, Exit::Failure) { Ok(exit) } else { left_behind.or(exit) }
    })
    .await
}

pub async fn refresh(flags: RefreshFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.run.variables).with_input(&flags.run.input);
    let request = flags.run.request(&ModeFlags::only(PlanMode::RefreshOnly))?;
    let presenter = &Presenter::new(context, &flags.run);
    with_plan(presenter, &request, &flags.state, async |session, store, plan, warnings| {
        context.view.report(&warnings);
        let applied = session.engine.apply(plan, store, None).await;
        presenter.monitor.clear();
        if applied.diagnostics.has_errors() {
            return Err(applied.diagnostics);
        }
        context.view.report(&applied.diagnostics);
        outcome::show_outputs(presenter, &applied.state)
    })
    .await
}

/// Loads, locks and plans, and leaves the rest to `then`.
async fn with_plan<T>(
    presenter: &Presenter<'_>,
    request: &Request,
    state_flags: &StateFlags,
    then: impl AsyncFnOnce(&Session<'_>, &Store, Arc<Plan>, Diagnostics) -> Result<T>,
) -> Result<T> {
    let context = presenter.context;
    let project = context.complete_inputs(context.load_to_plan(request.mode)?).await?;
    let run = Run::new(context, project, state_flags.file.path.as_deref()).await?;
    run.locked(Purpose::Apply, state_flags, presenter.conduct(), async |session, store, state| {
        let (plan, warnings) = presenter.plan(session, state, request).await?;
        then(session, store, plan, warnings).await
    })
    .await
}

async fn ask(context: &Context, request: &Request) -> Result<bool> {
    let (question, details) = match request.mode {
        _ if request.invoke.is_some() => {
            ("Would you like to invoke the specified actions", "settle will run what is shown above.")
        }
        PlanMode::Normal => ("Do you want to perform these actions", "settle will do what is shown above."),
        PlanMode::Destroy => ("Do you really want to destroy all resources", "What is shown above cannot be undone."),
        PlanMode::RefreshOnly => ("Would you like to update the state", "No real object will be changed."),
    };
    let workspace = context.workspace()?;
    let place = if &*workspace == DEFAULT_WORKSPACE { String::new() } else { format!(" in workspace {workspace:?}") };
    context.confirm(&format!("{question}{place}?"), details, "-auto-approve").await
}
