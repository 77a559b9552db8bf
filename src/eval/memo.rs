//! Remembers the last few results worked out from large values.
//!
//! `element(a[*].id, count.index)` and `contains(keys(m), each.key)` are evaluated once for each instance, and would
//! otherwise cost the square of their number.
//!
//! Invariant: only results that follow from their inputs alone are remembered, so what is remembered never shows,
//! except in speed.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::evaluator::Evaluator;
use crate::Str;
use crate::value::{Data, Value};

/// From inputs of fewer bytes than this, working a result out again is as cheap as finding it.
pub(super) const LARGE: usize = 2048;
/// Collections with this many elements are compared by their address alone.
const WIDE: usize = 32;
/// A sequence with fewer elements than this is searched faster than it is indexed.
const WORTH_INDEXING: usize = 128;
/// Enough for the blocks whose instances are being evaluated in turn; bounds the memory held.
const CAPACITY: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Splat,
    Conditional,
    Call(&'static str),
    Index,
}

/// Where each element of a sequence first occurs.
type Positions = Rc<HashMap<Value, usize>>;

thread_local! {
    static RESULTS: Recent<Value> = const { Recent(RefCell::new(VecDeque::new())) };
    static POSITIONS: Recent<Positions> = const { Recent(RefCell::new(VecDeque::new())) };
}

/// The result of `work`, which must depend on nothing but `inputs`. A failure is not remembered.
pub(super) fn remember<E>(
    operation: Operation,
    inputs: &[&Value],
    work: impl FnOnce() -> Result<Value, E>,
) -> Result<Value, E> {
    if inputs.iter().all(|input| input.size() < LARGE) {
        return work();
    }
    RESULTS.with(|recent| match recent.find(operation, inputs) {
        Some(result) => Ok(result),
        None => work().map(|result| recent.keep(operation, inputs, result)),
    })
}

/// `None` for a sequence that is short or not wholly known.
pub(super) fn positions(sequence: &Value) -> Option<Positions> {
    let items = sequence.items().filter(|items| items.len() >= WORTH_INDEXING && sequence.is_wholly_known())?;
    let index = || Rc::new(items.iter().cloned().enumerate().rev().map(|(at, item)| (item, at)).collect());
    Some(POSITIONS.with(|recent| {
        let found = recent.find(Operation::Index, &[sequence]);
        found.unwrap_or_else(|| recent.keep(Operation::Index, &[sequence], index()))
    }))
}

impl Evaluator<'_> {
    /// Like [`remember`], for work that fails by recording faults.
    pub(super) fn remember(
        &mut self,
        operation: Operation,
        inputs: &[&Value],
        work: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let outcome = remember(operation, inputs, || match self.watch(work) {
            (result, true) if !self.is_aborted() => Ok(result),
            (stand_in, _) => Err(stand_in),
        });
        outcome.unwrap_or_else(|stand_in| stand_in)
    }
}

/// The last used comes first.
struct Recent<T>(RefCell<VecDeque<Entry<T>>>);

struct Entry<T> {
    operation: Operation,
    /// Held so that their addresses cannot be reused.
    inputs: Vec<Value>,
    result: T,
}

impl<T: Clone> Recent<T> {
    fn find(&self, operation: Operation, inputs: &[&Value]) -> Option<T> {
        let mut entries = self.0.borrow_mut();
        let at = entries.iter().position(|entry| {
            entry.operation == operation
                && entry.inputs.len() == inputs.len()
                && entry.inputs.iter().zip(inputs).all(|(a, b)| is_same(a, b))
        })?;
        let entry = entries.remove(at)?;
        let result = entry.result.clone();
        entries.push_front(entry);
        Some(result)
    }

    fn keep(&self, operation: Operation, inputs: &[&Value], result: T) -> T {
        let mut entries = self.0.borrow_mut();
        entries.truncate(CAPACITY - 1);
        entries.push_front(Entry {
            operation,
            inputs: inputs.iter().copied().cloned().collect(),
            result: result.clone(),
        });
        result
    }
}

/// True only if nothing can tell the two apart. To stay quick, it may be false even then.
pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    if a.size() != b.size() || a.marks() != b.marks() {
        return false;
    }
    let same_entry = |a: &(Str, Value), b: &(Str, Value)| a.0 == b.0 && is_same(&a.1, &b.1);
    match (a.data(), b.data()) {
        (Data::Number(a), Data::Number(b)) => a.is_identical(b),
        (Data::String(a), Data::String(b)) => Str::ptr_eq(a, b) || a == b,
        (Data::List(s, a), Data::List(t, b)) | (Data::Set(s, a), Data::Set(t, b)) => all_same(a, b, is_same) && s == t,
        (Data::Tuple(a), Data::Tuple(b)) => all_same(a, b, is_same),
        (Data::Map(s, a), Data::Map(t, b)) => all_same(a, b, same_entry) && s == t,
        (Data::Object(a), Data::Object(b)) => all_same(a, b, same_entry),
        (a, b) => a == b,
    }
}

fn all_same<T>(a: &[T], b: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    std::ptr::eq(a, b) || a.len() == b.len() && a.len() < WIDE && a.iter().zip(b).all(|(a, b)| is_same(a, b))
}
