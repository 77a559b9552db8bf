//! Says how an apply went: its retries, its errors, its totals and the outputs.

use std::path::Path;

use crate::cli::session::Session;
use crate::cli::view::Format;
use crate::cli::{Exit, files};
use crate::diagnostic::Result;
use crate::engine::Applied;
use crate::render::report::Operation;
use crate::render::text::{BAD, CAUTION, GOOD, counted};
use crate::render::{html, outputs, report, stream};
use crate::scheduler::Ending;
use crate::state::State;

/// Applies and, however that ends, writes the page that `-html` asks for.
pub async fn with_page(session: &Session<'_>, page: Option<&Path>, apply: impl Future<Output = Applied>) -> Applied {
    let Some(path) = page else { return apply.await };
    session.monitor.begin_timeline();
    let mut applied = apply.await;
    let timeline = session.monitor.take_timeline(&applied.diagnostics);
    applied.diagnostics.keep(files::write(path, &html::apply_page(&timeline)));
    applied
}

/// `deferred` counts what a saved plan has left for another round.
pub fn conclude(session: &Session<'_>, applied: Applied, operation: Operation, deferred: usize) -> Result<Exit> {
    let Applied { state, report, diagnostics, declined } = applied;
    let view = &session.workdir.view;
    let streaming = view.format == Format::Stream;
    session.monitor.clear();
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
        view.terminal.print(&stream::complete(&report, operation));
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
        show_outputs(session, &state)?;
    }
    // The process ends with the command, which frees a large state faster.
    std::mem::forget(state);
    Ok(Exit::Success)
}

pub fn show_outputs(session: &Session<'_>, state: &State) -> Result<()> {
    let view = &session.workdir.view;
    if view.format == Format::Stream {
        view.terminal.print(&stream::outputs(&state.outputs, session.show_sensitive)?);
    } else if !state.outputs.is_empty() {
        let outputs = outputs::text(&state.outputs, session.show_sensitive);
        view.terminal.print(&format!("\n{GOOD}Outputs:{GOOD:#}\n\n{outputs}"));
    }
    Ok(())
}
