//! References, attributes, indexes and splats. Taking one element never copies its collection.

use super::evaluator::{Evaluator, anything, deeper};
use super::memo::Operation;
use crate::Str;
use crate::config::Subject;
use crate::config::syntax::{Access, Expr, ExprKind};
use crate::diagnostic::{Diagnostics, Span, did_you_mean};
use crate::value::{Data, Marks, Type, Value};

/// Among more keys than this, none is suggested: every instance of a block may make the same mistake.
const MAX_KEYS_TO_SUGGEST: usize = 200;

const UNSUPPORTED_ATTRIBUTE: &str = "Unsupported attribute";
const INVALID_INDEX: &str = "Invalid index";

/// How a value can be taken apart, whether or not it is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Dynamic,
    Primitive,
    List,
    Set,
    Map,
    Tuple,
    Object,
}

impl Shape {
    pub fn of(value: &Value) -> Self {
        match value.data() {
            Data::Null(ty) | Data::Unknown(ty, _) => match ty {
                Type::Dynamic => Self::Dynamic,
                Type::Bool | Type::Number | Type::String => Self::Primitive,
                Type::List(_) => Self::List,
                Type::Set(_) => Self::Set,
                Type::Map(_) => Self::Map,
                Type::Tuple(_) => Self::Tuple,
                Type::Object(_) => Self::Object,
            },
            Data::Bool(_) | Data::Number(_) | Data::String(_) => Self::Primitive,
            Data::List(..) => Self::List,
            Data::Set(..) => Self::Set,
            Data::Map(..) => Self::Map,
            Data::Tuple(_) => Self::Tuple,
            Data::Object(_) => Self::Object,
        }
    }

    pub fn is_sequence(self) -> bool {
        matches!(self, Self::List | Self::Set | Self::Tuple)
    }
}

/// An unknown element of a list, set or map.
fn any_element(collection: &Value) -> Value {
    match collection.data() {
        Data::List(element, _) | Data::Set(element, _) | Data::Map(element, _) => Value::unknown(element.clone()),
        Data::Unknown(Type::List(element) | Type::Set(element) | Type::Map(element), _) => {
            Value::unknown(Type::clone(element))
        }
        _ => anything(),
    }
}

/// The least and the most elements that a collection can turn out to have.
pub(super) fn length_bounds(collection: &Value) -> (usize, Option<usize>) {
    let known = collection.refinements();
    collection.length_bounds().map_or((known.min_length, known.max_length), |(least, most)| (least, Some(most)))
}

/// A value that stands for the steps, if they do the same whatever the scope holds.
fn as_literal(steps: &[Access]) -> Option<Value> {
    let literals = steps.iter().map(|step| match step {
        Access::Attribute(name, _) => Some(name.clone().into()),
        Access::Index(Expr { kind: ExprKind::Literal(key), .. }) => Some(Value::tuple([key.clone()])),
        Access::Index(_) | Access::Splat(..) => None,
    });
    literals.collect::<Option<Vec<_>>>().map(Value::tuple)
}

impl Evaluator<'_> {
    pub(super) fn traverse(&mut self, source: &Expr, steps: &[Access], span: &Span) -> Value {
        let ((value, steps), sound) = self.watch(|this| match &source.kind {
            ExprKind::Name(root) => this.root(root, steps, span),
            _ => (this.value(source), steps),
        });
        self.follow(if sound { value } else { anything() }, steps)
    }

    /// The value that a traversal starts from, and the steps that remain.
    fn root<'s>(&mut self, root: &Str, steps: &'s [Access], span: &Span) -> (Value, &'s [Access]) {
        if let Some((_, value)) = self.symbols.iter().rev().find(|(name, _)| name == root) {
            return (value.clone(), steps);
        }
        if self.constants_only {
            let detail = || format!("Only a literal value can be given here. If {root} is meant as text, quote it.");
            return (self.fail(span, "Variables not allowed", detail), &[]);
        }
        let resolved = Subject::parse(root, steps, span)
            .map_err(Diagnostics::from)
            .and_then(|(subject, used)| Ok((self.scope.resolve(&subject, span)?, &steps[used..])));
        resolved.unwrap_or_else(|errors| (self.abort(errors), &[]))
    }

    fn follow(&mut self, start: Value, steps: &[Access]) -> Value {
        steps.iter().fold(start, |value, step| match step {
            Access::Attribute(name, span) => self.attribute(&value, name, span).marked(value.marks()),
            Access::Index(key) => self.index(&value, key).marked(value.marks()),
            Access::Splat(steps, span) => deeper(|| self.splat(&value, steps, span)).marked(value.marks()),
        })
    }

    fn attribute(&mut self, value: &Value, name: &Str, span: &Span) -> Value {
        if value.is_null() {
            let detail = || format!("This value is null, so it has no attribute {name:?}.");
            return self.fail(span, "Attempt to get attribute from null value", detail);
        }
        match Shape::of(value) {
            Shape::Dynamic => anything(),
            Shape::Object => {
                self.scope.note_read(value, name, span);
                self.field(value, name, Marks::NONE, span, UNSUPPORTED_ATTRIBUTE)
            }
            Shape::Map => self.field(value, name, Marks::NONE, span, "Missing map element"),
            Shape::Primitive => self.fail(span, UNSUPPORTED_ATTRIBUTE, || {
                format!("A {} has no attributes, so it has no {name:?}.", value.ty().describe())
            }),
            Shape::List | Shape::Set | Shape::Tuple => self.fail(span, UNSUPPORTED_ATTRIBUTE, || {
                format!(
                    "This value is a sequence, and has no attributes. Pick one element first, or write [*].{name} to \
                     take that of every element."
                )
            }),
        }
    }

    /// An entry of a map or an object, known or not.
    fn field(&mut self, value: &Value, name: &Str, name_marks: Marks, span: &Span, summary: &str) -> Value {
        let (found, is_map) = match value.data() {
            Data::Unknown(Type::Object(object), _) => (object.attributes.get(name).cloned().map(Value::unknown), false),
            Data::Unknown(..) => return any_element(value),
            data => (value.get(name).cloned(), matches!(data, Data::Map(..))),
        };
        let (quote_name, quote_keys) = (self.may_quote(name_marks), self.may_quote(value.marks()));
        found.unwrap_or_else(|| {
            self.fail(span, summary, || {
                let lacks = if is_map { "This map has no key" } else { "This object has no attribute" };
                let hint = match value.data() {
                    _ if !quote_name => return format!("{lacks} of that name."),
                    Data::Unknown(Type::Object(object), _) => did_you_mean(name, object.attributes.keys()),
                    Data::Map(_, fields) | Data::Object(fields)
                        if quote_keys && fields.len() <= MAX_KEYS_TO_SUGGEST =>
                    {
                        did_you_mean(name, fields.keys())
                    }
                    _ => String::new(),
                };
                format!("{lacks} {name:?}.{hint}")
            })
        })
    }

    fn index(&mut self, value: &Value, key: &Expr) -> Value {
        let (span, shape) = (&key.span, Shape::of(value));
        let key_type = match shape {
            Shape::List | Shape::Tuple => Type::Number,
            Shape::Map | Shape::Object => Type::String,
            Shape::Dynamic | Shape::Primitive | Shape::Set => Type::Dynamic,
        };
        let given = self.value(key);
        let key = self.coerce(&given, span, &key_type, INVALID_INDEX, "The key");
        match (shape, key.data()) {
            _ if value.is_null() => {
                self.fail(span, "Attempt to index null value", || "This value is null, so it has no elements.")
            }
            (Shape::Dynamic, _) => anything(),
            _ if Shape::of(&given) == Shape::Dynamic => anything(),
            (Shape::Set, _) => self.fail(
                span,
                INVALID_INDEX,
                || "The elements of a set have no index or key. Use a for expression, or convert it with tolist().",
            ),
            (Shape::Primitive, _) => {
                self.fail(span, INVALID_INDEX, || format!("A {} has no elements.", value.ty().describe()))
            }
            // OpenTofu passes the marks of a key on, except to an attribute of an object.
            (Shape::Object, Data::String(name)) => self.field(value, name, key.marks(), span, INVALID_INDEX),
            (_, Data::String(name)) => self.field(value, name, key.marks(), span, INVALID_INDEX).marked(key.marks()),
            (_, Data::Number(_)) => self.element(value, &key, span).marked(key.marks()),
            _ => any_element(value),
        }
    }

    /// An element of a list or a tuple, known or not.
    fn element(&mut self, sequence: &Value, key: &Value, span: &Span) -> Value {
        let position = key.as_number().and_then(|number| usize::try_from(number.to_i64()?).ok());
        let (found, length) = match (sequence.data(), sequence.items()) {
            (Data::Unknown(Type::Tuple(types), _), _) => {
                (position.and_then(|at| types.get(at)).cloned().map(Value::unknown), types.len())
            }
            (_, Some(items)) => (position.and_then(|at| items.get(at)).cloned(), items.len()),
            _ => return any_element(sequence),
        };
        let quote = self.may_quote(sequence.marks() | key.marks());
        found.unwrap_or_else(|| {
            self.fail(span, INVALID_INDEX, || match position {
                None => "An index must be a whole number, from 0 to one less than the number of elements.".into(),
                Some(_) if !quote => "The collection has no element with this index.".into(),
                Some(at) if length == 0 => format!("The collection is empty, so it has no element {at}."),
                Some(at) => format!("The collection has no element {at}: its last is {}.", length - 1),
            })
        })
    }

    fn splat(&mut self, source: &Value, steps: &[Access], span: &Span) -> Value {
        let shape = Shape::of(source);
        match source.data() {
            Data::Null(_) if shape.is_sequence() => {
                self.fail(span, "Splat of null value", || "[*] cannot be applied to a null list, set or tuple.")
            }
            Data::Null(_) => Value::tuple([]),
            Data::Unknown(Type::Dynamic, _) => anything(),
            Data::Unknown(Type::Tuple(types), _) => {
                let results = types.iter().map(|ty| self.follow(Value::unknown(ty.clone()), steps).ty());
                Value::unknown(Type::Tuple(results.collect())).not_null()
            }
            Data::Unknown(Type::List(_) | Type::Set(_), _) => {
                let element = self.follow(any_element(source), steps).ty();
                Value::unknown(Type::list(element)).refine(|known| {
                    known.not_null = true;
                    (known.min_length, known.max_length) = length_bounds(source);
                })
            }
            _ if shape.is_sequence() => match as_literal(steps) {
                Some(literal) => {
                    self.remember(Operation::Splat, &[source, &literal], |this| this.splat_elements(source, steps))
                }
                None => self.splat_elements(source, steps),
            },
            _ => {
                let only = self.follow(source.clone().unmarked(), steps);
                if source.is_known() || source.refinements().not_null { Value::tuple([only]) } else { anything() }
            }
        }
    }

    fn splat_elements(&mut self, source: &Value, steps: &[Access]) -> Value {
        let items = source.items().unwrap_or_default();
        let (results, sound) = self.regarding(source, |this| {
            this.watch(|this| items.iter().map(|item| this.follow(item.clone(), steps)).collect::<Vec<_>>())
        });
        if !sound {
            return anything();
        }
        if Shape::of(source) == Shape::Tuple {
            return Value::tuple(results);
        }
        let element = results.first().map_or_else(|| self.follow(any_element(source), steps).ty(), Value::ty);
        // An unknown key can leave the types of some results open.
        if results.iter().all(|each| each.has_type(&element)) { Value::list(element, results) } else { anything() }
    }
}
