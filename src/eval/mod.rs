//! Evaluates expressions and bodies against a [`Scope`]. It never waits: the caller sees to it that inputs are final.

mod access;
mod body;
mod call;
mod conditional;
#[cfg(test)]
mod conformance;
mod early;
mod evaluator;
mod expansion;
pub mod functions;
mod iterate;
mod memo;
mod operator;
mod template;
#[cfg(test)]
mod tests;
mod variable;

use std::path::PathBuf;

pub use body::CheckedBody;
pub use call::check_functions;
pub use early::{early, early_with};
use evaluator::Evaluator;
pub use evaluator::deeper;
pub use expansion::Expansion;
pub use variable::{LastVariables, check_defaults, constrain, variable};

use crate::Str;
use crate::config::Subject;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::schema::Signature;
use crate::value::Value;

/// The text that one function, or all templates in one expression or block, may build: as much as a provider accepts.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// What functions may know of the run.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Relative paths start here.
    pub dir: PathBuf,
    /// What `plantimestamp()` gives. Unknown without it.
    pub planned_at: Option<jiff::Timestamp>,
    /// Allows `type()`.
    pub console: bool,
}

/// Fixes what `timestamp()`, `uuid()` and `bcrypt()` give, so that a retry sends the same values.
#[derive(Debug)]
pub struct Chance {
    pub now: jiff::Timestamp,
    pub rng: std::cell::RefCell<rand::rngs::ChaCha20Rng>,
}

/// What the names in an expression stand for.
pub trait Scope {
    fn environment(&self) -> &Environment;

    /// For a module this is the value of the whole call, in which at least the named output is present.
    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value>;

    /// Is told of each attribute that is taken from an object.
    fn note_read(&self, _object: &Value, _attribute: &Str, _span: &Span) {}

    /// Without it, the functions that differ from call to call give unknowns.
    fn chance(&self) -> Option<&Chance> {
        None
    }

    fn provider_function(
        &self,
        provider: &Str,
        _alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction> {
        let detail = format!("No provider is running at this point, so {provider:?} cannot be asked for {name:?}.");
        Err(Diagnostic::error("Provider functions not allowed", detail).at(span).into())
    }
}

/// The evaluator checks and converts the arguments, and handles marks and unknowns.
pub struct ProviderFunction {
    pub signature: Signature,
    /// Fails with a message and, if one is to blame, the position of an argument.
    pub call: Box<ProviderCall>,
}

pub type ProviderCall = dyn Fn(&[Value]) -> Result<Value, (String, Option<usize>)>;

/// A scope in which nothing is declared.
impl Scope for Environment {
    fn environment(&self) -> &Environment {
        self
    }

    fn resolve(&self, _: &Subject, span: &Span) -> Result<Value> {
        Err(Diagnostic::error("Variables not allowed", "Nothing can be referred to here.").at(span).into())
    }
}

pub fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Value> {
    evaluate_with(expr, scope, &[])
}

/// `symbols` are root names that come before the scope's, as in a template file.
pub fn evaluate_with(expr: &Expr, scope: &dyn Scope, symbols: &[(Str, Value)]) -> Result<Value> {
    let mut evaluator = Evaluator::new(scope);
    evaluator.symbols.extend_from_slice(symbols);
    let value = evaluator.value(expr);
    evaluator.finish(value)
}

/// Evaluates what needs no references and no functions, such as a default or a value in a `.tfvars` file.
pub fn constant(expr: &Expr) -> Result<Value> {
    let nothing = Environment::default();
    let mut evaluator = Evaluator::new(&nothing);
    evaluator.constants_only = true;
    let value = evaluator.value(expr);
    evaluator.finish(value)
}
