//! Iteration, for `for` expressions, templates and `dynamic` blocks.

use std::collections::BTreeMap;

use super::access::Shape;
use super::evaluator::{Evaluator, anything};
use crate::Str;
use crate::config::syntax::{Expr, For};
use crate::diagnostic::{Diagnostic, Span};
use crate::value::{Excess, Marks, Type, Value};

/// The elements that all loops in one expression or block may visit: ten for each instance of the largest resource.
/// Nested loops multiply, so without a limit a short expression could take all memory.
const MAX_ITERATIONS: usize = 10_000_000;

/// A loop that has met this many faults stops. More elements would only repeat them.
const MAX_FAULTS: usize = 100;

/// The names that a loop binds to each element.
#[derive(Clone, Copy)]
pub(super) enum Binding<'a> {
    Pair {
        key: Option<&'a Str>,
        value: &'a Str,
    },
    /// One object, with the attributes `key` and `value`.
    Iterator(&'a Str),
}

impl Evaluator<'_> {
    /// Evaluates what a loop runs over. The result is unknown or has elements.
    pub(super) fn iterable(&mut self, expr: &Expr, summary: &str) -> Value {
        let value = self.value(expr);
        if value.is_null() || Shape::of(&value) == Shape::Primitive {
            return self.fail(&expr.span, summary, || {
                let found = if value.is_null() { "null".into() } else { format!("a {}", value.ty().describe()) };
                format!("A list, set, tuple, map or object is required, but this value is {found}.")
            });
        }
        value
    }

    /// Runs `work`, which handles parts of `whole` that lack its marks.
    pub(super) fn regarding<T>(&mut self, whole: &Value, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.confidential;
        self.confidential |= !whole.marks().is_empty();
        let result = work(self);
        self.confidential = outer;
        result
    }

    fn bind<T>(&mut self, binding: Binding, key: Value, value: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.symbols.len();
        match binding {
            Binding::Pair { key: key_name, value: value_name } => {
                self.symbols.extend(key_name.map(|name| (name.clone(), key)));
                self.symbols.push((value_name.clone(), value));
            }
            Binding::Iterator(name) => {
                self.symbols.push((name.clone(), Value::object([("key", key), ("value", value)])))
            }
        }
        let result = body(self);
        self.symbols.truncate(outer);
        result
    }

    /// Runs `body` for each element, until the evaluation is aborted or the body keeps failing.
    pub(super) fn each(&mut self, collection: &Value, binding: Binding, span: &Span, mut body: impl FnMut(&mut Self)) {
        let is_set = Shape::of(collection) == Shape::Set;
        let items = collection.items().unwrap_or_default().iter().enumerate();
        let items = items.map(|(at, item)| (if is_set { item.clone() } else { at.into() }, item));
        let fields = collection.fields().into_iter().flat_map(|fields| fields.iter());
        let earlier_faults = self.faults.len();
        self.regarding(collection, |this| {
            for (key, value) in items.chain(fields.map(|(key, value)| (key.clone().into(), value))) {
                this.iterations += 1;
                if this.iterations > MAX_ITERATIONS && !this.is_aborted() {
                    let detail =
                        format!("The loops here visit more than {MAX_ITERATIONS} elements, which is the limit.");
                    this.abort(Diagnostic::error("Too many iterations", detail).at(span));
                }
                if this.is_aborted() || this.faults.len() >= earlier_faults + MAX_FAULTS {
                    break;
                }
                this.bind(binding, key, value.clone(), &mut body);
            }
        });
    }

    fn filter(&mut self, condition: &Expr) -> Value {
        self.require(condition, &Type::Bool, "Invalid 'for' condition", "The condition")
    }

    pub(super) fn comprehend(&mut self, each: &For) -> Value {
        let collection = self.iterable(&each.collection, "Invalid 'for' collection");
        let binding = Binding::Pair { key: each.key_name.as_ref(), value: &each.value_name };
        let mut marks = collection.marks();
        if !collection.is_known() {
            return anything().marked(marks);
        }
        // A condition that no element could satisfy is an error even where there are none.
        if let Some(condition) = &each.condition
            && !self.watch(|this| this.bind(binding, anything(), anything(), |this| this.filter(condition))).1
        {
            return anything();
        }
        let (mut items, mut groups) = (Vec::new(), BTreeMap::new());
        let (mut known, mut size) = (true, 0);
        self.each(&collection, binding, &each.collection.span, |this| {
            if let Some(condition) = &each.condition {
                let keep = this.filter(condition);
                marks |= keep.marks();
                known &= keep.is_known();
                if keep.as_bool() != Some(true) {
                    return;
                }
            }
            match &each.key {
                Some(key) => known &= this.add_entry(each, key, &mut groups, &mut marks, &mut size),
                None => items.push(this.gather(&each.value, &mut size)),
            }
        });
        let groups = groups.into_iter();
        let result = match each.key {
            _ if !known || self.is_aborted() => anything(),
            None => Value::tuple(items),
            Some(_) if each.group => Value::object(groups.map(|(key, values)| (key, Value::tuple(values)))),
            Some(_) => Value::object(groups.filter_map(|(key, values)| Some((key, values.into_iter().next()?)))),
        };
        result.marked(marks)
    }

    /// Evaluates one element of a result, and adds to its `size`, so that memory does not fill before the result is refused.
    fn gather(&mut self, expr: &Expr, size: &mut usize) -> Value {
        let value = self.value(expr);
        *size += value.size();
        Excess::of_size(*size).map_or(value, |excess| self.refuse_excess(excess, &expr.span))
    }

    /// Tells whether the key is known.
    fn add_entry(
        &mut self,
        each: &For,
        key: &Expr,
        groups: &mut BTreeMap<Str, Vec<Value>>,
        marks: &mut Marks,
        size: &mut usize,
    ) -> bool {
        let name = self.require(key, &Type::String, "Invalid object key", "The key");
        *marks |= name.marks();
        let Some(name) = name.as_str() else { return false };
        *size += name.len();
        let group = groups.entry(name.clone()).or_insert_with(|| Vec::with_capacity(1));
        group.push(self.gather(&each.value, size));
        if group.len() > 1 && !each.group {
            let quote = self.may_quote(*marks);
            self.fail(&key.span, "Duplicate object key", || {
                let name = if quote { format!("key {name:?}") } else { "same key".into() };
                format!("Two elements give the {name}. To collect the values of equal keys, put ... after the value.")
            });
        }
        true
    }
}
