//! How deep and how large a value may be.
//!
//! Parts of values are shared, so a few lines that each use the one before twice can make a value that no later step
//! could walk or write. Invariant: a known value is measured in O(1).

use std::sync::Arc;

use super::{Data, Type, Value};

/// How deep a value that is read may nest. Walks over values recurse, and the deepest provider schemas need about 30
/// levels.
pub const MAX_DEPTH: usize = 128;

/// How deep the result of an expression may nest. It leaves room for the blocks around it, to be read back from the state.
const MAX_RESULT_DEPTH: usize = 100;

/// What each value counts for, besides its text: about the bytes that it takes in memory or in a plan.
const BYTES_PER_VALUE: usize = 32;

/// Room for all attributes of 100,000 instances of a large resource.
const MAX_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("a value may nest at most {MAX_RESULT_DEPTH} levels deep")]
    Depth,
    #[error("a value may take at most {} GiB, counting its text and {BYTES_PER_VALUE} bytes an element", MAX_BYTES >> 30)]
    Size,
}

impl Excess {
    /// For a value that is still being built, of parts whose sizes come to `bytes`.
    pub fn of_size(bytes: usize) -> Option<Self> {
        (bytes > MAX_BYTES).then_some(Self::Size)
    }
}

impl Data {
    /// Its size without that of its children.
    pub(super) fn own_size(&self) -> u32 {
        let text = match self {
            Self::String(text) => text.len(),
            Self::Map(_, fields) | Self::Object(fields) => fields.keys().map(|key| key.len()).sum(),
            _ => 0,
        };
        u32::try_from(BYTES_PER_VALUE + text).unwrap_or(u32::MAX)
    }
}

impl Value {
    /// About the bytes that it would take if none of its parts were shared.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The part of that which it does not share with other values. One other holder may be a cache, so does not count.
    pub fn unshared_size(&self) -> usize {
        let holders = match &self.data {
            Data::String(text) => Arc::strong_count(text),
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => Arc::strong_count(items),
            Data::Map(_, fields) | Data::Object(fields) => fields.holders(),
            _ => 0,
        };
        if holders > 2 {
            return BYTES_PER_VALUE;
        }
        self.data.own_size() as usize + self.children().map(Self::unshared_size).sum::<usize>()
    }

    /// The limit on the results of expressions that this is past, if any.
    pub fn excess(&self) -> Option<Excess> {
        if usize::from(self.depth) > MAX_RESULT_DEPTH { Some(Excess::Depth) } else { Excess::of_size(self.size()) }
    }
}

impl Type {
    /// The limit that a value of this type is past, if none of its collections is empty.
    pub fn excess(&self) -> Option<Excess> {
        self.measure(0, &mut 0)
    }

    fn measure(&self, depth: usize, bytes: &mut usize) -> Option<Excess> {
        if depth > MAX_RESULT_DEPTH {
            return Some(Excess::Depth);
        }
        *bytes += BYTES_PER_VALUE;
        Excess::of_size(*bytes).or_else(|| self.parts().find_map(|part| part.measure(depth + 1, bytes)))
    }
}
