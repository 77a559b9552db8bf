//! Sensitive and write-only attributes.
//!
//! Invariant: for a block that has none, every call here costs O(1).

use super::Block;
use crate::value::{Marks, Path, Value};

/// Which kinds of attribute occur in a block, at any depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Secrets {
    sensitive: bool,
    write_only: bool,
}

impl Block {
    fn secrets(&self) -> Secrets {
        *self.secrets.get_or_init(|| {
            let attributes = self.attributes.values();
            let nested = attributes.clone().filter_map(|each| each.nested.as_deref()).chain(self.blocks.values());
            attributes
                .map(|each| Secrets { sensitive: each.sensitive, write_only: each.write_only })
                .chain(nested.map(|each| each.block.secrets()))
                .fold(Secrets::default(), |a, b| Secrets {
                    sensitive: a.sensitive || b.sensitive,
                    write_only: a.write_only || b.write_only,
                })
        })
    }

    /// Adds the sensitive mark wherever the schema asks for it.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        self.rewrite(value, &|block| block.secrets().sensitive, &|attribute, value| {
            if attribute.sensitive { value.marked(Marks::SENSITIVE) } else { value }
        })
    }

    /// Takes the marks off the sensitive attributes that are null or unknown.
    pub fn unmark_vacant(&self, value: &Value) -> Value {
        self.rewrite(value, &|block| block.secrets().sensitive, &|attribute, value| {
            if attribute.sensitive && (value.is_null() || !value.is_known()) { value.unmarked() } else { value }
        })
    }

    /// Makes every write-only attribute an unmarked null.
    pub fn without_write_only(&self, value: &Value) -> Value {
        self.rewrite(value, &|block| block.secrets().write_only, &|attribute, value| {
            if attribute.write_only { Value::null(attribute.ty.clone()) } else { value }
        })
    }

    /// Where `value` has an ephemeral mark outside any write-only attribute.
    pub fn misplaced_ephemeral(&self, value: &Value) -> Vec<Path> {
        if !value.marks_deep().contains(Marks::EPHEMERAL) {
            return Vec::new();
        }
        self.without_write_only(value).paths_marked(Marks::EPHEMERAL)
    }
}
