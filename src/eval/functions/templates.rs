//! `templatefile` and `templatestring`. A template sees its variables and the functions, and nothing else.

use std::cell::Cell;

use super::files::read_text;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::Str;
use crate::config::syntax::{Expr, is_name};
use crate::config::{Subject, parse_template};
use crate::diagnostic::{self, Diagnostics, Source, Span};
use crate::eval::evaluator::Evaluator;
use crate::eval::{Chance, Environment, ProviderFunction, Scope};
use crate::value::{Fields, Value};

/// OpenTofu's limit on templates that render templates.
const MAX_NESTING: usize = 1024;

/// How many templates one may render, at any depth. Otherwise one that calls itself twice could take for ever.
const MAX_RENDERED: usize = 100_000;

/// What has been used since the outermost template began.
#[derive(Clone, Copy, Default)]
struct Usage {
    nesting: usize,
    deepest: usize,
    rendered: usize,
}

thread_local! {
    static USAGE: Cell<Usage> = Cell::default();
}

impl Usage {
    fn entered(self) -> Self {
        let outer = if self.nesting == 0 { Self::default() } else { self };
        let nesting = outer.nesting + 1;
        Self { nesting, deepest: outer.deepest.max(nesting), rendered: outer.rendered + 1 }
    }

    fn left(self) -> Self {
        Self { nesting: self.nesting - 1, ..self }
    }

    fn check(self) -> Result<()> {
        if self.deepest > MAX_NESTING {
            Err(Failure::past_limit(format!("templates may nest at most {MAX_NESTING} deep")))
        } else if self.rendered > MAX_RENDERED {
            Err(Failure::past_limit(format!("a template may render at most {MAX_RENDERED} others")))
        } else {
            Ok(())
        }
    }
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
    let template = parse_template(&Source::new(name, text))
        .map_err(|errors| Failure::new("invalid template").detail(first(&errors)))?;
    if let Some((missing, span)) = template.free_names().into_iter().find(|(name, _)| variables.get(name).is_none()) {
        let place = format!("{missing:?}, on line {} of {name}", span.line());
        return Err(Failure::at(1, "the template uses a variable that is not given").detail(place));
    }
    USAGE.set(USAGE.get().entered());
    let result = USAGE.get().check().and_then(|()| evaluate(&template, variables, args.scope));
    USAGE.set(USAGE.get().left());
    // A limit is named alone, and not once for each template on the way to it.
    USAGE.get().check().and(result)
}

fn evaluate(template: &Expr, variables: &Fields, scope: &dyn Scope) -> Result<Value> {
    let functions = Functions(scope);
    let mut evaluator = Evaluator::new(&functions);
    evaluator.symbols.extend_from_slice(variables);
    let value = evaluator.value(template);
    let message = "the template failed";
    let failure = if evaluator.is_aborted() { Failure::past_limit(message) } else { Failure::new(message) };
    evaluator.finish(value).map_err(|errors| failure.detail(first(&errors)))
}

fn first(errors: &Diagnostics) -> String {
    let describe = |error: &diagnostic::Diagnostic| {
        let place = error.span.as_ref().map(|span| format!("on line {} of {}: ", span.line(), span.source.name));
        format!("{}{}: {}", place.unwrap_or_default(), error.summary, error.detail.trim_end_matches('.'))
    };
    errors.first().map(describe).unwrap_or_default()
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
