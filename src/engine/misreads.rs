//! Holds the literal steps of a reference against a schema, also where nothing would ever evaluate them.

use crate::Str;
use crate::diagnostic::{Diagnostic, Span, did_you_mean};
use crate::schema::{Block, Nesting};
use crate::value::{Step, Type};

/// The error, if no object of this schema could have anything at `steps`.
pub fn misread(block: &Block, steps: &[Step], span: &Span) -> Option<Diagnostic> {
    in_block(block, steps).err().map(|error| error.at(span))
}

fn in_block(mut block: &Block, mut steps: &[Step]) -> Result<(), Diagnostic> {
    while let Some((step, rest)) = steps.split_first() {
        let Step::Attribute(name) = step else {
            return Err(invalid_index("This is an object with fixed attributes. Name one after a dot."));
        };
        if let Some(attribute) = block.attributes.get(name) {
            return in_type(&attribute.ty, rest);
        }
        let nested =
            block.blocks.get(name).ok_or_else(|| lacks(name, block.attributes.keys().chain(block.blocks.keys())))?;
        steps = match (nested.nesting, rest) {
            (Nesting::Single | Nesting::Group, _) | (_, []) => rest,
            (Nesting::Set, _) => {
                return Err(invalid_index(format!(
                    "The {name} blocks are a set, whose elements have no index or key. Use a for expression."
                )));
            }
            (Nesting::List, [Step::Attribute(inner), ..]) => {
                let detail = format!("The {name} blocks are a list, so choose one first: {name}[0].{inner}.");
                return Err(Diagnostic::error("Unsupported attribute", detail));
            }
            (Nesting::List | Nesting::Map, [_, within @ ..]) => within,
        };
        block = &nested.block;
    }
    Ok(())
}

fn in_type(mut ty: &Type, steps: &[Step]) -> Result<(), Diagnostic> {
    for step in steps {
        ty = match (ty, step) {
            (Type::Dynamic | Type::Tuple(_), _) => break,
            (Type::Map(element), _) | (Type::List(element), Step::Index(_)) => element,
            (Type::List(element), Step::Key(key)) if key.parse::<u64>().is_ok() => element,
            (Type::Object(object), Step::Attribute(name) | Step::Key(name)) => {
                object.attributes.get(name).ok_or_else(|| lacks(name, object.attributes.keys()))?
            }
            (_, Step::Attribute(name)) => {
                let detail = format!("This value has no attribute {name:?}: its type is {ty}.");
                return Err(Diagnostic::error("Unsupported attribute", detail));
            }
            _ => return Err(invalid_index(format!("This value has no such element: its type is {ty}."))),
        };
    }
    Ok(())
}

fn lacks<'a>(name: &str, known: impl Iterator<Item = &'a Str>) -> Diagnostic {
    let detail =
        format!("This object has no argument, block or attribute named {name:?}.{}", did_you_mean(name, known));
    Diagnostic::error("Unsupported attribute", detail)
}

fn invalid_index(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid index", detail)
}
