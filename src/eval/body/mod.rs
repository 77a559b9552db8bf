//! A body matched against its schema once, to be evaluated for any number of instances.

mod check;
mod evaluate;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Scope;
use super::evaluator::Evaluator;
use crate::Str;
use crate::config::syntax::{Body, Expr};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::schema::{Block, Nesting};
use crate::value::{Marks, Path, Step, Type, Value};

/// Invariant: there is one slot for each attribute and each type of block in the schema.
#[derive(Debug)]
pub struct CheckedBody {
    slots: BTreeMap<Str, Slot>,
    span: Span,
}

#[derive(Debug)]
enum Slot {
    /// Not written, so the same for every instance.
    Unset(Value),
    Argument(Argument),
    Blocks(Blocks),
}

#[derive(Debug)]
struct Argument {
    expr: Arc<Expr>,
    constraint: Type,
    read_only: bool,
}

/// All the blocks of one type in a body.
#[derive(Debug)]
struct Blocks {
    nesting: Nesting,
    element: Type,
    /// The type of the whole.
    ty: Type,
    /// The value when `dynamic` blocks give none.
    empty: Value,
    min: u64,
    /// Zero for no limit.
    max: u64,
    written: Vec<Written>,
}

#[derive(Debug)]
struct Written {
    checked: CheckedBody,
    /// The key, where the blocks make a map.
    label: Option<Expr>,
    dynamic: Option<Dynamic>,
}

#[derive(Debug)]
struct Dynamic {
    for_each: Arc<Expr>,
    iterator: Str,
    /// What is wrong with content that is held to its schema only if it may be produced.
    latent_errors: Diagnostics,
}

impl CheckedBody {
    /// Reports unsupported, missing, repeated and misspelt arguments and blocks, those in `dynamic` content too, unless
    /// the module alone decides whether that is produced.
    pub fn new(body: &Body, schema: &Block) -> Result<Self> {
        let mut errors = Diagnostics::default();
        let checked = check::body(body, schema, schema.could_be_legacy(), false, &mut errors);
        errors.sort_by_key(|error| error.span.as_ref().map(|span| span.start));
        errors.or(checked)
    }

    /// An object of the schema's type, with the marks of what went into it.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value> {
        let mut evaluator = Evaluator::new(scope);
        let value = self.to_object(&mut evaluator, Marks::NONE);
        evaluator.finish(value)
    }

    /// The nearest place in the source to the part of the value at `path`.
    pub fn span_of(&self, path: &Path) -> &Span {
        let (mut checked, mut steps) = (self, path.0.iter());
        while let Some(Step::Attribute(name) | Step::Key(name)) = steps.next() {
            let blocks = match checked.slots.get(name) {
                Some(Slot::Argument(argument)) => return &argument.expr.span,
                Some(Slot::Blocks(blocks)) => blocks,
                _ => break,
            };
            let step = if blocks.nesting.is_single() { None } else { steps.next() };
            match (blocks.source_of(step), blocks.written.first()) {
                (Some(written), _) => checked = &written.checked,
                (None, Some(first)) => return &first.checked.span,
                (None, None) => break,
            }
        }
        &checked.span
    }
}

impl Blocks {
    fn is_static(&self) -> bool {
        self.written.iter().all(|written| written.dynamic.is_none())
    }

    /// The block that an element comes from, if that can be told without evaluating.
    fn source_of(&self, step: Option<&Step>) -> Option<&Written> {
        match (self.written.as_slice(), step) {
            ([only], _) => Some(only),
            (all, Some(Step::Index(at))) if self.nesting == Nesting::List && self.is_static() => {
                all.get(usize::try_from(*at).ok()?)
            }
            _ => None,
        }
    }

    /// The error, if there may not be `count` of these blocks in the body at `body`.
    fn check_count(&self, name: &str, count: usize, body: &Span) -> Option<Diagnostic> {
        let count = count as u64;
        let max = if self.nesting.is_single() { 1 } else { self.max };
        if count < self.min {
            let detail = format!("There must be at least {} {name:?} block(s), but there are {count}.", self.min);
            Some(Diagnostic::error(format!("Insufficient {name} blocks"), detail).at(body))
        } else if max != 0 && count > max {
            let detail = format!("There may be at most {max} {name:?} block(s), but there are {count}.");
            let place = self.written.last().map_or(body, |last| &last.checked.span);
            Some(Diagnostic::error(format!("Too many {name} blocks"), detail).at(place))
        } else {
            None
        }
    }
}
