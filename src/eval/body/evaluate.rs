//! Evaluates a checked body for one instance.

use std::collections::BTreeSet;

use super::{Argument, Blocks, CheckedBody, Slot, Written};
use crate::Str;
use crate::diagnostic::Span;
use crate::eval::evaluator::{Evaluator, deeper, misfit};
use crate::eval::iterate::Binding;
use crate::schema::Nesting;
use crate::value::{Marks, Type, Value};

impl CheckedBody {
    /// `marks` are those of the collection that a dynamic block was made from. They go on it and on its arguments.
    pub(super) fn to_object(&self, evaluator: &mut Evaluator, marks: Marks) -> Value {
        let fields = self.slots.iter().map(|(name, slot)| {
            let value = match slot {
                Slot::Unset(value) => value.clone(),
                Slot::Argument(argument) => argument.evaluate(name, evaluator).marked(marks),
                Slot::Blocks(blocks) => deeper(|| blocks.evaluate(name, evaluator, &self.span)),
            };
            (name.clone(), value)
        });
        Value::object(fields).marked(marks)
    }

    /// The object with all that is written unknown.
    fn stand_in(&self) -> Value {
        Value::object(self.slots.iter().map(|(name, slot)| {
            let value = match slot {
                Slot::Unset(value) => value.clone(),
                Slot::Argument(argument) => argument.unknown(),
                Slot::Blocks(blocks) => deeper(|| blocks.stand_in()),
            };
            (name.clone(), value)
        }))
    }
}

impl Argument {
    fn unknown(&self) -> Value {
        Value::unknown(self.constraint.without_optional())
    }

    fn evaluate(&self, name: &str, evaluator: &mut Evaluator) -> Value {
        let (value, sound) = evaluator.watch(|evaluator| evaluator.value(&self.expr));
        if !sound {
            return self.unknown();
        }
        // An unknown may still turn out to be null, which is the same as not set.
        if self.read_only && value.is_known() && !value.is_null() {
            evaluator.fail(&self.expr.span, "Value for unconfigurable attribute", || {
                format!("The provider decides the value of {name:?}, so it cannot be set.")
            });
        }
        value.convert(&self.constraint).unwrap_or_else(|error| {
            let reason = if evaluator.confidential { error.cause.clone() } else { misfit(&error, &value) };
            evaluator.fail(&self.expr.span, "Incorrect attribute value type", || {
                format!("The value of {name:?} is unsuitable: {reason}.")
            });
            self.unknown()
        })
    }
}

impl Blocks {
    /// The value while it is not known how many blocks there are.
    fn stand_in(&self) -> Value {
        match self.written.first() {
            Some(written) if self.nesting.is_single() => written.checked.stand_in(),
            _ => Value::unknown(self.ty.clone()),
        }
    }

    fn evaluate(&self, name: &str, evaluator: &mut Evaluator, body: &Span) -> Value {
        let (mut labels, mut objects) = (Vec::new(), Vec::new());
        let mut known = true;
        for written in &self.written {
            let mut make = |evaluator: &mut Evaluator, marks: Marks| {
                labels.extend(written.label(evaluator));
                objects.push(written.checked.to_object(evaluator, marks));
            };
            let Some(dynamic) = &written.dynamic else {
                make(evaluator, Marks::NONE);
                continue;
            };
            let collection = evaluator.iterable(&dynamic.for_each, "Invalid dynamic for_each value");
            known &= collection.is_known();
            if collection.known_length() != Some(0) && !dynamic.latent_errors.is_empty() {
                evaluator.abort(dynamic.latent_errors.clone());
            }
            let binding = Binding::Iterator(&dynamic.iterator);
            evaluator
                .each(&collection, binding, &dynamic.for_each.span, |evaluator| make(evaluator, collection.marks()));
        }
        if !known || evaluator.is_aborted() {
            return self.stand_in();
        }
        evaluator.faults.extend(self.check_count(name, objects.len(), body));
        let mut seen = BTreeSet::new();
        if let Some(repeated) = labels.iter().find(|label| !seen.insert(*label)) {
            evaluator.fail(body, "Duplicate block", || format!("Two {name:?} blocks have the label {repeated:?}."));
        }
        self.collect(labels, objects).unwrap_or_else(|| {
            evaluator.fail(body, "Inconsistent blocks", || {
                format!("The arguments of all {name:?} blocks must convert to the same types.")
            })
        })
    }

    fn collect(&self, labels: Vec<Str>, objects: Vec<Value>) -> Option<Value> {
        let element = self.element.clone();
        Some(match self.nesting {
            _ if objects.is_empty() => self.empty.clone(),
            Nesting::Single | Nesting::Group => objects.into_iter().next()?,
            Nesting::List if self.ty == Type::Dynamic => Value::tuple(objects),
            Nesting::Map if self.ty == Type::Dynamic => Value::object(labels.into_iter().zip(objects)),
            Nesting::Set if element.has_dynamic() => Value::tuple(objects).convert(&self.ty).ok()?,
            Nesting::List => Value::list(element, objects),
            Nesting::Set => Value::set(element, objects),
            Nesting::Map => Value::map(element, labels.into_iter().zip(objects)),
        })
    }
}

impl Written {
    fn label(&self, evaluator: &mut Evaluator) -> Option<Str> {
        const SUMMARY: &str = "Invalid dynamic block label";
        let expr = self.label.as_ref()?;
        let (label, sound) = evaluator.watch(|evaluator| evaluator.require(expr, &Type::String, SUMMARY, "A label"));
        let label = label.as_str().filter(|_| label.marks().is_empty()).cloned();
        if sound && label.is_none() {
            evaluator.fail(
                &expr.span,
                SUMMARY,
                || "A label must be known when planning, and not sensitive or ephemeral.",
            );
        }
        label
    }
}
