//! Steps through a value along its schema.
//!
//! Invariant: a value that does not fit the schema is passed over, never a cause of panic.

use super::{Attribute, Block, NestedBlock};
use crate::value::{Step, Value};

/// The direct parts of a collection, tuple or object. Those of a set go by position.
pub(super) fn children(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let items = (0..).map(Step::Index).zip(value.items().unwrap_or_default());
    let fields = value.fields().into_iter().flat_map(|fields| fields.iter());
    items.chain(fields.map(|(key, field)| (Step::Key(key.clone()), field)))
}

/// What a name in a block stands for.
pub(super) enum Member<'a> {
    Attribute(&'a Attribute),
    Blocks(&'a NestedBlock),
}

impl Block {
    pub(super) fn build(
        &self,
        attribute: impl Fn(&Attribute) -> Value,
        blocks: impl Fn(&NestedBlock) -> Value,
    ) -> Value {
        let attributes = self.attributes.iter().map(|(name, each)| (name.clone(), attribute(each)));
        Value::object(attributes.chain(self.blocks.iter().map(|(name, each)| (name.clone(), blocks(each)))))
    }

    pub(super) fn member(&self, name: &str) -> Option<Member<'_>> {
        self.attributes.get(name).map(Member::Attribute).or_else(|| self.blocks.get(name).map(Member::Blocks))
    }

    /// `object` with each of its members replaced.
    pub(super) fn map_members(&self, object: &Value, mut change: impl FnMut(&str, Member, &Value) -> Value) -> Value {
        object.map_children(|step, value| match &step {
            Step::Attribute(name) | Step::Key(name) => match self.member(name) {
                Some(member) => change(name, member, value),
                None => value.clone(),
            },
            Step::Index(_) => value.clone(),
        })
    }

    /// `object` with attributes replaced at any depth. Only blocks that `enter` picks are looked into.
    pub(super) fn rewrite(
        &self,
        object: &Value,
        enter: &impl Fn(&Block) -> bool,
        change: &impl Fn(&Attribute, Value) -> Value,
    ) -> Value {
        if !enter(self) {
            return object.clone();
        }
        let within = |nested: &NestedBlock, value: &Value| {
            if !enter(&nested.block) {
                return value.clone();
            }
            nested.map_objects(value, |each| nested.block.rewrite(each, enter, change))
        };
        self.map_members(object, |_, member, value| match member {
            Member::Blocks(nested) => within(nested, value),
            Member::Attribute(attribute) => {
                change(attribute, attribute.nested.as_ref().map_or_else(|| value.clone(), |each| within(each, value)))
            }
        })
    }
}

impl NestedBlock {
    /// `value` with each of its objects replaced.
    pub(super) fn map_objects(&self, value: &Value, mut change: impl FnMut(&Value) -> Value) -> Value {
        if self.nesting.is_single() { change(value) } else { value.map_children(|_, each| change(each)) }
    }
}
