//! `templatefile` and `templatestring`. A template sees its variables and the functions, and nothing else.

use std::cell::Cell;

use super::files::read_text;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::Str;
use crate::config::syntax::is_name;
use crate::config::{Subject, parse_template};
use crate::diagnostic::{self, Diagnostics, Source, Span};
use crate::eval::{Chance, Environment, ProviderFunction, Scope, evaluate_with};
use crate::value::Value;

/// OpenTofu's limit on templates that render templates.
const MAX_NESTING: usize = 1024;

thread_local! {
    static NESTING: Cell<usize> = const { Cell::new(0) };
    /// Set from reaching the limit until the outermost template ends, so that one which calls itself twice fails at once.
    static TOO_DEEP: Cell<bool> = const { Cell::new(false) };
}

pub static FUNCTIONS: &[Function] = &[
    function("templatefile", &[TEXT, ANY], TO_ANY, |args| render(args, args.text(0), &read_text(args)?)).nullable(),
    function("templatestring", &[TEXT, CONTAINER], TO_ANY, |args| render(args, "the template", args.text(0)))
        .nullable(),
];

fn render(args: &Arguments, name: &str, text: &str) -> Result<Value> {
    let variables = args.fields(1)?;
    if let Some(name) = variables.keys().find(|name| !is_name(name)) {
        return Err(Failure::at(1, "a key is not a valid name for a variable").quoting(name));
    }
    let template = parse_template(&Source::new(name, text)).map_err(|errors| failure("invalid template", &errors))?;
    if let Some((missing, span)) = template.free_names().into_iter().find(|(name, _)| variables.get(name).is_none()) {
        let place = format!("{missing:?}, on line {} of {name}", span.line());
        return Err(Failure::at(1, "the template uses a variable that is not given").detail(place));
    }
    let outer = NESTING.get();
    TOO_DEEP.set(outer >= MAX_NESTING || outer > 0 && TOO_DEEP.get());
    NESTING.set(outer + 1);
    let result = (!TOO_DEEP.get()).then(|| evaluate_with(&template, &Functions(args.scope), variables));
    NESTING.set(outer);
    match result.filter(|_| !TOO_DEEP.get()) {
        Some(result) => result.map_err(|errors| failure("the template failed", &errors)),
        None => Err(Failure::new(format!("templates may nest at most {MAX_NESTING} deep"))),
    }
}

fn failure(message: &str, errors: &Diagnostics) -> Failure {
    let describe = |error: &diagnostic::Diagnostic| {
        let place = error.span.as_ref().map(|span| format!("on line {} of {}: ", span.line(), span.source.name));
        format!("{}{}: {}", place.unwrap_or_default(), error.summary, error.detail.trim_end_matches('.'))
    };
    Failure::new(message).detail(errors.first().map(describe).unwrap_or_default())
}

/// The functions of a scope, without its references.
struct Functions<'a>(&'a dyn Scope);

impl Scope for Functions<'_> {
    fn environment(&self) -> &Environment {
        self.0.environment()
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> diagnostic::Result<Value> {
        self.environment().resolve(subject, span)
    }

    fn chance(&self) -> Option<&Chance> {
        self.0.chance()
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> diagnostic::Result<ProviderFunction> {
        self.0.provider_function(provider, alias, name, span)
    }
}
