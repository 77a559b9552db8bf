//! Says how an apply went: its retries, its errors, its totals and the outputs.

use std::path::Path;

use super::flags::Flags;
use crate::cli::exit::Exit;
use crate::cli::job_summary;
use crate::cli::presenter::Presenter;
use crate::cli::view::Format;
use crate::config::Dialect;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::Applied;
use crate::plan::{Change, Plan, PlanMode, Why};
use crate::render::report::Operation;
use crate::render::text::{BAD, CAUTION, GOOD, counted};
use crate::render::{html, outputs, report, stream};
use crate::scheduler::Ending;
use crate::state::State;
use crate::workdir::files;

/// Applies and, however that ends, writes the page that `-html` asks for.
pub async fn with_page(
    presenter: &Presenter<'_>,
    page: Option<&Path>,
    apply: impl Future<Output = Applied>,
) -> Applied {
    let Some(path) = page else { return apply.await };
    presenter.monitor.begin_timeline();
    let mut applied = apply.await;
    let timeline = presenter.monitor.take_timeline(&applied.diagnostics);
    applied.diagnostics.keep(files::write(path, &html::apply_page(&timeline)));
    applied
}

/// `deferred` counts what a saved plan has left for another round.
pub fn conclude(presenter: &Presenter<'_>, applied: Applied, flags: &Flags, deferred: usize) -> Result<Exit> {
    let operation = flags.operation;
    let Applied { state, report, diagnostics, declined } = applied;
    let view = &presenter.context.view;
    let streaming = view.format == Format::Stream;
    presenter.monitor.clear();
    let retries = if streaming { stream::retries(&report) } else { report::retries(&report) };
    view.terminal.print(&retries);
    view.copy_stream(|| stream::retries(&report));
    view.report(&diagnostics);

    let has_failed = diagnostics.has_errors() || declined || report.ending != Ending::Finished;
    job_summary::add(view, &format!("settle: {}", operation.name().to_lowercase()), || {
        let last_line = match deferred {
            _ if has_failed => report::incomplete(&report, operation),
            0 => report::complete(&report, operation),
            _ => report::partial(&report, operation, deferred),
        };
        format!("{}{}\n{last_line}", report::retries(&report), report::remains(&report))
    });
    if has_failed {
        if !streaming {
            view.terminal.print(&report::remains(&report));
        }
        if declined {
            view.say("\nThis round was not approved. What earlier rounds did is in the state.");
        }
        view.say(&format!("\n{BAD}{}{BAD:#}", report::incomplete(&report, operation)));
        return Ok(Exit::Failure);
    }
    view.copy_stream(|| stream::applied(&report, operation, deferred));
    if streaming {
        view.terminal.print(&stream::applied(&report, operation, deferred));
    } else if deferred > 0 {
        view.terminal.print(&format!("\n{CAUTION}{}{CAUTION:#}\n", report::partial(&report, operation, deferred)));
    } else {
        view.terminal.print(&format!("\n{GOOD}{}{GOOD:#}\n", report::complete(&report, operation)));
    }
    if deferred > 0 {
        let parts = counted(deferred, "deferred part");
        view.say(&format!(
            "\n{CAUTION}More remains:{CAUTION:#} a saved plan is one round. Plan and apply again for the {parts}."
        ));
    }
    if operation == Operation::Apply {
        show_outputs(presenter, &state)?;
    }
    // The process ends with the command, which frees a large state faster.
    std::mem::forget(state);
    Ok(if deferred > 0 && flags.detailed_exitcode { Exit::Changes } else { Exit::Success })
}

/// The error with which a destroy ends in OpenTofu, though it went well, if `destroy = false` has kept objects from it.
pub fn left_behind(plan: &Plan, dialect: Dialect, flags: &Flags) -> Diagnostics {
    let is_kept = |change: &&Change| matches!(change.why, Some(Why::DestroyIsOff | Why::DestroyWasOff));
    let kept = plan.changes.iter().filter(is_kept).count();
    if kept == 0
        || plan.request.mode != PlanMode::Destroy
        || flags.suppress_forget_errors
        || dialect == Dialect::Terraform
    {
        return Diagnostics::default();
    }
    let detail = format!(
        "Because of destroy = false, the cloud still has {} that the state no longer holds. If that is expected, add \
         -suppress-forget-errors.",
        counted(kept, "object")
    );
    Diagnostic::error("The destroy has left objects behind", detail).into()
}

pub fn show_outputs(presenter: &Presenter<'_>, state: &State) -> Result<()> {
    let view = &presenter.context.view;
    if view.has_copy() {
        let messages = stream::outputs(state, presenter.flags.show_sensitive)?;
        view.copy_stream(|| messages);
    }
    if view.format == Format::Stream {
        view.terminal.print(&stream::outputs(state, presenter.flags.show_sensitive)?);
    } else if !state.outputs.is_empty() {
        let outputs = outputs::text(&state.outputs, presenter.flags.show_sensitive);
        view.terminal.print(&format!("\n{GOOD}Outputs:{GOOD:#}\n\n{outputs}"));
    }
    Ok(())
}
