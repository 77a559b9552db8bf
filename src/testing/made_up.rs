//! Fills in what a provider would have computed: with the values that a test gives, and otherwise with made-up ones.
//!
//! Invariant: a made-up value depends only on the salt and on its place, so a plan and its apply agree.

use crate::schema::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Step, Type, Value};

/// As long as those of the peers, so that a name which is built from one fits the same limits.
const STRING_LENGTH: usize = 8;

/// Which computed attributes are filled, and with what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    NullsWithUnknowns,
    Nulls,
    Unknowns,
}

/// Fails with the reason why each unsuitable part of `given` is so.
pub fn fill(block: &Block, object: &Value, given: &Value, salt: &str, fill: Fill) -> Result<Value, Vec<String>> {
    let mut filler = Filler { salt, fill, misfits: Vec::new() };
    let filled = filler.object(block, object, Some(given), "");
    if filler.misfits.is_empty() { Ok(filled) } else { Err(filler.misfits) }
}

struct Filler<'a> {
    salt: &'a str,
    fill: Fill,
    misfits: Vec<String>,
}

impl Filler<'_> {
    fn object(&mut self, block: &Block, object: &Value, given: Option<&Value>, path: &str) -> Value {
        object.map_children(|step, value| {
            let (Step::Attribute(name) | Step::Key(name)) = &step else { return value.clone() };
            let given = given.and_then(|given| given.get(name));
            let is_open = if self.fill == Fill::Unknowns { !value.is_known() } else { value.is_null() };
            match (block.attributes.get(name), block.nested(name)) {
                (Some(attribute), _) if attribute.computed && is_open => {
                    self.attribute(attribute, given, &format!("{path}.{name}"))
                }
                (_, Some(nested)) => self.nested(nested, value, given, &format!("{path}.{name}")),
                _ => value.clone(),
            }
        })
    }

    /// One object that is given serves every element. A list gives each its own.
    fn nested(&mut self, nested: &NestedBlock, value: &Value, given: Option<&Value>, path: &str) -> Value {
        if nested.nesting.is_single() {
            return self.object(&nested.block, value, given, path);
        }
        value.map_children(|step, element| {
            let own = given.and_then(|given| given.child(&step));
            let given = own.or(given.filter(|given| given.fields().is_some()));
            // An element of a set changes its position as its values become known.
            let path = if nested.nesting == Nesting::Set { path.to_owned() } else { format!("{path}{}", key(&step)) };
            self.object(&nested.block, element, given, &path)
        })
    }

    fn attribute(&mut self, attribute: &Attribute, given: Option<&Value>, path: &str) -> Value {
        if self.fill == Fill::NullsWithUnknowns {
            return Value::unknown(attribute.ty.clone());
        }
        // An object for a list of nested attributes is meant for each element, and there is none.
        let is_sequence =
            attribute.nested.as_ref().is_some_and(|it| matches!(it.nesting, Nesting::List | Nesting::Set));
        self.value(&attribute.ty, given.filter(|given| !(is_sequence && given.fields().is_some())), path)
    }

    /// An object in `given` need not have all of its attributes.
    fn value(&mut self, ty: &Type, given: Option<&Value>, path: &str) -> Value {
        let completed = match (ty, given) {
            (Type::Object(object), _) if given.is_none_or(|given| given.fields().is_some()) => {
                Value::object(object.attributes.iter().map(|(name, ty)| {
                    (name.clone(), self.value(ty, given.and_then(|given| given.get(name)), &format!("{path}.{name}")))
                }))
            }
            (Type::List(element) | Type::Set(element), Some(given)) if given.items().is_some() => {
                let items = given.children().enumerate();
                Value::tuple(items.map(|(at, item)| self.value(element, Some(item), &format!("{path}[{at}]"))))
            }
            (Type::Map(element), Some(given)) if given.fields().is_some() => {
                let entries = given.fields().into_iter().flat_map(|fields| fields.iter());
                Value::object(
                    entries.map(|(key, item)| (key.clone(), self.value(element, Some(item), &format!("{path}.{key}")))),
                )
            }
            (_, Some(given)) => given.clone(),
            (Type::String, None) => self.string(path),
            (Type::Number, None) => 0_i64.into(),
            (Type::Bool, None) => false.into(),
            (Type::List(_) | Type::Set(_), None) => Value::tuple([]),
            (Type::Map(_), None) => Value::object::<&str>([]),
            (_, None) => Value::null(ty.clone()),
        };
        completed.convert(ty).unwrap_or_else(|error| {
            self.misfits.push(format!("{} must be of the type {ty}: {}", path.trim_start_matches('.'), error.cause));
            Value::null(ty.clone())
        })
    }

    fn string(&self, path: &str) -> Value {
        let digest = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, format!("{}{path}", self.salt).as_bytes());
        digest.as_bytes().iter().take(STRING_LENGTH).map(|byte| char::from(b'a' + byte % 26)).collect::<String>().into()
    }
}

fn key(step: &Step) -> String {
    match step {
        Step::Index(index) => format!("[{index}]"),
        Step::Attribute(name) | Step::Key(name) => format!(".{name}"),
    }
}
