//! What differs between two values, as a tree, and that tree in the layout that readers of plans know.
//!
//! Invariant: nothing under a sensitive mark is printed, unless the user asked for it.

mod align;
mod compare;
mod pair;
mod print;
mod scalar;
mod subsequence;

pub use pair::Pair;
pub use print::{Printer, attribute_name, symbol, widest};

use crate::Str;
use crate::plan::Action;
use crate::value::Value;

/// Invariant: `action` is `NoOp`, `Create`, `Update` or `Delete`.
#[derive(Debug)]
pub struct Diff {
    pub action: Action,
    forces_replacement: bool,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// A primitive or a null, before and after.
    Scalar(Option<Value>, Option<Value>),
    /// With what was there before.
    Unknown(Option<Box<Diff>>),
    /// The removal of one kind of value, and the addition of another.
    Retyped(Box<[Diff; 2]>),
    Sensitive(Box<Diff>, Sensitivity),
    WriteOnly,
    /// The keys of a sequence are empty.
    Group(Layout, Vec<(Str, Diff)>),
    Block(Vec<(Str, Diff)>, Vec<Blocks>),
}

#[derive(Clone, Copy, Debug)]
struct Sensitivity {
    before: bool,
    after: bool,
    of_block: bool,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    shape: Shape,
    /// Whether it is made of a schema's nested attributes.
    nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    List,
    Set,
    Map,
    Object,
}

/// The nested blocks of one type.
#[derive(Debug)]
struct Blocks {
    name: Str,
    labelled: bool,
    entries: Vec<(Str, Diff)>,
}

/// The action of a whole, given that of one more of its parts.
fn joined(whole: Action, part: Action) -> Action {
    if part == Action::NoOp || part == whole { whole } else { Action::Update }
}
