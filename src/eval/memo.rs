//! Remembers the last few results worked out from large collections.
//!
//! `element(a[*].id, count.index)` is evaluated once for each instance, and would otherwise cost the square of their
//! number.
//!
//! Invariant: only results that follow from their inputs alone are remembered, so what is
//! remembered never shows, except in speed.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::access::Shape;
use super::evaluator::Evaluator;
use crate::value::Value;

/// With fewer elements than this, working a result out again is as cheap as finding it.
const LARGE: usize = 32;
/// Enough for the blocks whose instances are being evaluated in turn; bounds the memory held.
const CAPACITY: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Splat,
    Conditional,
}

struct Entry {
    operation: Operation,
    /// Held so that their addresses cannot be reused.
    inputs: Vec<Value>,
    result: Value,
}

thread_local! {
    static RECENT: RefCell<VecDeque<Entry>> = const { RefCell::new(VecDeque::new()) };
}

/// The address of the elements of a large collection.
fn identity(value: &Value) -> Option<*const ()> {
    let items = value.items().map(|items| (items.as_ptr().cast(), items.len()));
    let fields = || value.fields().map(|fields| (fields.as_ptr().cast(), fields.len()));
    items.or_else(fields).filter(|(_, length)| *length >= LARGE).map(|(address, _)| address)
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (identity(a), identity(b)) {
        (None, None) => a == b,
        (left, right) => left == right && a.marks() == b.marks() && Shape::of(a) == Shape::of(b),
    }
}

/// The result of `work`, which must depend on nothing but `inputs`. One with faults is not remembered.
pub(super) fn remember<'a>(
    evaluator: &mut Evaluator<'a>,
    operation: Operation,
    inputs: &[&Value],
    work: impl FnOnce(&mut Evaluator<'a>) -> Value,
) -> Value {
    if inputs.iter().all(|input| identity(input).is_none()) {
        return work(evaluator);
    }
    let matches =
        |entry: &&Entry| entry.operation == operation && entry.inputs.iter().zip(inputs).all(|(a, b)| is_same(a, b));
    if let Some(result) = RECENT.with_borrow(|recent| Some(recent.iter().find(matches)?.result.clone())) {
        return result;
    }
    let (result, sound) = evaluator.watch(work);
    if sound {
        let inputs = inputs.iter().copied().cloned().collect();
        RECENT.with_borrow_mut(|recent| {
            recent.truncate(CAPACITY - 1);
            recent.push_front(Entry { operation, inputs, result: result.clone() });
        });
    }
    result
}
