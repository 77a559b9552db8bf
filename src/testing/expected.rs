//! Sets the failures that a run expects apart from those that it does not.

use crate::config::{Checkable, Module, TestRun};
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::engine::{is_about_a_check, is_false_condition};

/// Whether the diagnostic is the failure of one of the object's conditions.
fn is_failure_of(object: &Checkable, diagnostic: &Diagnostic, module: &Module) -> bool {
    let subject = diagnostic.subject.as_deref().unwrap_or_default();
    let is_about =
        |name: String| subject.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
    if let Checkable::Check(name) = object {
        // Its data source may fail as well.
        let mut scoped = module.resources.values().filter(|resource| resource.check.as_ref() == Some(name));
        if scoped.any(|resource| is_about(resource.name.to_string())) {
            return true;
        }
    }
    (is_false_condition(diagnostic) || is_about_a_check(diagnostic)) && is_about(object.to_string())
}

pub fn is_expected(run: &TestRun, module: &Module, diagnostic: &Diagnostic) -> bool {
    run.expect_failures.iter().any(|(object, _)| is_failure_of(object, diagnostic, module))
}

/// The diagnostics without the expected failures, and with an error for each that is missing. In a test, a `check`
/// block that does not hold is an error too.
pub fn judge(run: &TestRun, module: &Module, diagnostics: Diagnostics) -> Diagnostics {
    let mut judged = Diagnostics::default();
    for diagnostic in diagnostics.iter().filter(|each| !is_expected(run, module, each)) {
        let severity = if is_about_a_check(diagnostic) { Severity::Error } else { diagnostic.severity };
        judged.push(Diagnostic { severity, ..diagnostic.clone() });
    }
    for (object, span) in &run.expect_failures {
        if !diagnostics.iter().any(|each| is_failure_of(object, each, module)) {
            let detail = format!("A condition of {object} was expected to fail, and none did.");
            judged.push(Diagnostic::error("Missing expected failure", detail).at(span));
        }
    }
    judged
}

/// For a run that was to apply, and whose plan has failed.
pub fn explain_failed_plan(run: &TestRun, module: &Module, diagnostics: &mut Diagnostics) {
    if diagnostics.iter().any(|each| each.is_error() && is_expected(run, module, each)) {
        let detail = "The run expects this failure, but it came while planning, so nothing could be applied. To test it, \
                      give the run command = plan.";
        diagnostics.push(Diagnostic::warning("Expected failure while planning", detail).at(&run.span));
    }
}
