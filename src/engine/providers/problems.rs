//! Turns what a provider complains of into diagnostics, and into one text for the rules to read.

use std::fmt::Display;

use crate::address::{InstanceAddr, Mode};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Severity};
use crate::eval::CheckedBody;
use crate::provider::Problem;
use crate::schema::Block;
use crate::value::{Marks, Path, Value};

/// `body` gives it a place in the source. A block that has left the configuration has none.
pub fn describe(problem: &Problem, body: Option<&CheckedBody>) -> Diagnostic {
    let span = body.map(|body| body.span_of(problem.path.as_ref().unwrap_or(&Path::default())).clone());
    let error = Diagnostic::error(&problem.summary, &problem.detail);
    Diagnostic { severity: problem.severity, span, ..error }
}

pub fn describe_all(problems: &[Problem], body: Option<&CheckedBody>, subject: &dyn Display) -> Diagnostics {
    problems.iter().map(|problem| describe(problem, body).about(subject)).collect()
}

/// The errors as one text.
pub fn message_of(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
    let parts = errors.flat_map(|problem| [&problem.summary, &problem.detail]).map(|part| part.trim());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// Ephemeral values may go only where the provider promises not to store them.
pub fn misplaced_ephemeral(
    schema: &Block,
    body: Option<&CheckedBody>,
    config: &Value,
    address: &InstanceAddr,
) -> Result<()> {
    if !config.marks_deep().contains(Marks::EPHEMERAL) || address.mode() == Mode::Ephemeral {
        return Ok(());
    }
    let mut errors = Diagnostics::default();
    for path in schema.misplaced_ephemeral(config) {
        let detail = format!(
            "{address}{path} would be stored in the plan and the state. Only write-only arguments take ephemeral values."
        );
        let problem = Problem::error("Ephemeral value used in non-ephemeral context", detail);
        errors.push(describe(&Problem { path: Some(path), ..problem }, body));
    }
    errors.or(())
}
