//! Says how an apply went: its retries, its errors, its totals and the outputs.

use std::path::Path;

use super::flags::Flags;
use crate::cli::exit::Exit;
use crate::cli::presenter::Presenter;
use crate::cli::view::Format;
use crate::diagnostic::Result;
use crate::engine::Applied;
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
    view.report(&diagnostics);

    if diagnostics.has_errors() || declined || report.ending != Ending::Finished {
        if !streaming {
            view.terminal.print(&report::remains(&report));
        }
        if declined {
            view.say("\nThis round was not approved. What earlier rounds did is in the state.");
        }
        view.say(&format!("\n{BAD}{}{BAD:#}", report::incomplete(&report, operation)));
        return Ok(Exit::Failure);
    }
    if streaming {
        view.terminal.print(&stream::applied(&report, operation, deferred));
    } else if deferred > 0 {
        view.say(&format!("\n{CAUTION}{}{CAUTION:#}", report::partial(&report, operation, deferred)));
    } else {
        view.say(&format!("\n{GOOD}{}{GOOD:#}", report::complete(&report, operation)));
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

pub fn show_outputs(presenter: &Presenter<'_>, state: &State) -> Result<()> {
    let view = &presenter.context.view;
    if view.format == Format::Stream {
        view.terminal.print(&stream::outputs(&state.outputs, presenter.flags.show_sensitive)?);
    } else if !state.outputs.is_empty() {
        let outputs = outputs::text(&state.outputs, presenter.flags.show_sensitive);
        view.terminal.print(&format!("\n{GOOD}Outputs:{GOOD:#}\n\n{outputs}"));
    }
    Ok(())
}
