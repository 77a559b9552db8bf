//! Evaluates expressions and bodies against a [`Scope`]. It never waits: the caller sees to it that inputs are final.

pub mod functions;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Str;
use crate::address::InstanceKey;
use crate::config::syntax::{Body, Expr};
use crate::config::{Module, Repetition, Subject, Variable};
use crate::diagnostic::{Result, Span};
use crate::schema::{Block, Signature};
use crate::value::{Path, Value};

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

    /// Without it, the functions that differ from call to call give unknowns.
    fn chance(&self) -> Option<&Chance> {
        None
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction> {
        todo!()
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
    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        todo!()
    }
}

pub fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Value> {
    todo!()
}
/// `symbols` are root names that come before the scope's, as in a template file.
pub fn evaluate_with(expr: &Expr, scope: &dyn Scope, symbols: &[(Str, Value)]) -> Result<Value> {
    todo!()
}
/// Evaluates what needs no references and no functions, such as a default or a value in a `.tfvars` file.
pub fn constant(expr: &Expr) -> Result<Value> {
    todo!()
}

/// Evaluates before any provider runs, from variables, locals, paths and the workspace: for module sources and backends.
/// `modules` runs from the root to the one that holds `expr`. `inputs` are the values given for root variables.
pub fn early(
    expr: &Expr,
    modules: &[&Module],
    inputs: &BTreeMap<Str, Value>,
    workspace: &str,
    environment: &Environment,
) -> Result<Value> {
    todo!()
}

/// A variable's value from what was given: default, `nullable`, optional attributes, conversion and marks. No validation.
/// `span` is where the value was given.
pub fn variable(declared: &Variable, given: Option<Value>, span: Option<&Span>) -> Result<Value> {
    todo!()
}

/// The instances of a block.
#[derive(Clone, Debug)]
pub enum Expansion {
    /// One without a key or, where `enabled` is false, none.
    Single(bool),
    Count(u64),
    /// `each.value` by `each.key`.
    Each(crate::value::Fields),
    /// Not known until something has been applied.
    Unknown,
}

impl Expansion {
    /// Refuses sensitive and ephemeral values where OpenTofu does, and counts past the limit.
    pub fn of(repetition: &Repetition, scope: &dyn Scope) -> Result<Self> {
        todo!()
    }
    pub fn keys(&self) -> Vec<InstanceKey> {
        todo!()
    }
    pub fn contains(&self, key: &InstanceKey) -> bool {
        todo!()
    }
}

/// A body that has been checked against its schema once, to be evaluated for any number of instances.
#[derive(Debug)]
pub struct Form {}

impl Form {
    /// Reports unsupported, missing, repeated and misspelt arguments and blocks, those in `dynamic` content too.
    pub fn new(body: &Body, schema: &Block) -> Result<Self> {
        todo!()
    }
    /// An object of the schema's type, with the marks of what went into it.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value> {
        todo!()
    }
    /// The nearest place in the source to the part of the value at `path`.
    pub fn span_of(&self, path: &Path) -> &Span {
        todo!()
    }
}
