//! Allowances for providers built on the legacy SDK, which does not keep to the type system.

use super::walk::Member;
use super::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Type, Value};

impl Block {
    /// Mends the null and unknown blocks that the legacy SDK returns.
    pub fn normalise_legacy(&self, value: &Value) -> Value {
        if self.blocks.is_empty() {
            return value.clone();
        }
        self.map_members(value, |_, member, value| match member {
            Member::Blocks(nested) if nested.nesting != Nesting::Map && !nested.block.ty().has_dynamic() => {
                if value.is_null() {
                    nested.empty()
                } else if value.is_known() {
                    nested.map_objects(value, |each| nested.block.normalise_legacy(each))
                } else {
                    nested.stand_in()
                }
            }
            _ => value.clone(),
        })
    }

    /// Whether the legacy SDK could have made this schema. Only then may attributes be written as blocks.
    pub fn could_be_legacy(&self) -> bool {
        let is_legacy = |attribute: &Attribute| match &attribute.ty {
            _ if attribute.nested.is_some() => false,
            Type::Tuple(_) | Type::Object(_) => false,
            Type::Map(element) if matches!(**element, Type::Object(_)) => false,
            Type::List(element) | Type::Set(element) | Type::Map(element) => match &**element {
                Type::List(inner) | Type::Set(inner) | Type::Map(inner) => inner.is_primitive(),
                _ => true,
            },
            _ => true,
        };
        self.attributes.values().all(is_legacy) && self.blocks.values().all(|nested| nested.block.could_be_legacy())
    }
}

impl Attribute {
    /// The blocks that a list or set of objects may be written as.
    pub fn as_blocks(&self) -> Option<NestedBlock> {
        let (nesting, element) = match &self.ty {
            Type::List(element) => (Nesting::List, element),
            Type::Set(element) => (Nesting::Set, element),
            _ => return None,
        };
        let Type::Object(object) = &**element else { return None };
        let block = Block::of(object.attributes.iter().map(|(name, ty)| (name.clone(), Self::optional(ty.clone()))));
        Some(NestedBlock { nesting, block, min_items: 0, max_items: 0 })
    }
}

impl NestedBlock {
    /// One block whose attributes are all unknown, since blocks themselves may not be.
    fn stand_in(&self) -> Value {
        let object = self.block.build(|attribute| Value::unknown(attribute.ty.clone()), Self::stand_in);
        match self.nesting {
            Nesting::Single | Nesting::Group => object,
            Nesting::List => Value::list(self.block.ty().clone(), [object]),
            Nesting::Set => Value::set(self.block.ty().clone(), [object]),
            Nesting::Map => self.empty(),
        }
    }
}
