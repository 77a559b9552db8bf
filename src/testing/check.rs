//! Compares the names in a test file with what its runs and their modules declare, before anything is created.

use crate::Str;
use crate::config::{Checkable, Config, Module, Override, Reference, Subject, TestFile, TestRun};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::eval;

/// `configs` has the module of each run.
pub fn check_names(file: &TestFile, configs: &[&Config]) -> Diagnostics {
    let mut found = Diagnostics::default();
    found.extend(file.shared_references().iter().filter_map(|reference| in_input(reference, &file.runs, "run")));
    let mocks = file.providers.values().filter_map(|provider| provider.mock.as_ref());
    for each in file.overrides.iter().chain(mocks.flat_map(|mock| &mock.overrides)) {
        // A file of mocks serves many tests, so not all of it need apply to this one.
        if each.stand_in.span.source.name == file.name && !configs.is_empty() {
            found.extend(unused(each, configs));
        }
    }

    for (at, (run, config)) in file.runs.iter().zip(configs).enumerate() {
        let (earlier, module) = (&file.runs[..at], config.root());
        found.extend(run.input_references().iter().filter_map(|reference| in_input(reference, earlier, "earlier run")));
        let is_set = |name: &Str| {
            run.values.contains_key(name) || file.values.contains_key(name) || file.variables.contains_key(name)
        };
        for reference in run.assert_references() {
            if !matches!(&reference.subject, Subject::Variable(name) if is_set(name)) {
                found.extend(in_assertion(&reference, earlier, module));
            }
        }
        let asserts = run.asserts.iter().flat_map(|each| [&each.condition, &each.error_message]);
        found.extend(asserts.chain(run.values.values()).flat_map(|expr| eval::check_functions(expr)));
        found.extend(run.expect_failures.iter().filter_map(|(object, span)| missing(object, module, span)));
        found.extend(run.overrides.iter().filter_map(|each| unused(each, &[config])));
    }
    found.extend(file.values.values().flat_map(|expr| eval::check_functions(expr)));
    found.sort_by_key(|each| each.span.as_ref().map(|span| span.start));
    found
}

fn undeclared<N: ToString>(kind: &str, name: &N, known: impl Iterator<Item = N>, span: &Span) -> Option<Diagnostic> {
    let (name, known) = (name.to_string(), known.map(|each| each.to_string()).collect::<Vec<_>>());
    (!known.contains(&name)).then(|| {
        let detail = format!("There is no {kind} named {name:?}.{}", did_you_mean(&name, &known));
        Diagnostic::error(format!("Reference to undeclared {}", kind.trim_start_matches("earlier ")), detail).at(span)
    })
}

/// A variable may come from outside the file, so only running can tell that it is missing.
fn in_input(Reference { subject, span, .. }: &Reference, runs: &[TestRun], kind: &str) -> Option<Diagnostic> {
    if let Some(name) = subject.named_under("run") {
        return undeclared(kind, &name, runs.iter().map(|run| &run.name), span);
    }
    let detail = "Outside an assert block, a test file can refer only to variables and to the outputs of runs.";
    let is_allowed = matches!(subject, Subject::Variable(_) | Subject::EachKey | Subject::EachValue);
    (!is_allowed).then(|| Diagnostic::error("Invalid reference", detail).at(span))
}

fn in_assertion(reference: &Reference, earlier: &[TestRun], module: &Module) -> Option<Diagnostic> {
    let Reference { subject, span, .. } = reference;
    if subject.named_under("run").is_some() {
        return in_input(reference, earlier, "earlier run");
    }
    if let Some(name) = subject.named_under("output") {
        return undeclared("output", &name, module.outputs.keys(), span);
    }
    match subject {
        Subject::Local(name) => undeclared("local value", &name, module.locals.keys(), span),
        Subject::Resource(name) => undeclared("resource", &name, module.resources.keys(), span),
        Subject::Module { call, .. } => undeclared("module", &call, module.calls.keys(), span),
        _ => None,
    }
}

fn missing(object: &Checkable, module: &Module, span: &Span) -> Option<Diagnostic> {
    match object {
        Checkable::Variable(name) => undeclared("input variable", &name, module.variables.keys(), span),
        Checkable::Output(name) => undeclared("output", &name, module.outputs.keys(), span),
        Checkable::Check(name) => undeclared("check", &name, module.checks.keys(), span),
        Checkable::Resource(address) => undeclared("resource", &&address.resource.name, module.resources.keys(), span),
    }
}

fn unused(Override { target, stand_in }: &Override, configs: &[&Config]) -> Option<Diagnostic> {
    (!configs.iter().any(|config| config.declares(target))).then(|| {
        let detail = format!("The module under test has no {target}, so this block overrides nothing.");
        Diagnostic::warning("Invalid override target", detail).at(&stand_in.span)
    })
}
