//! Places within a value, and errors that name one.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Str;

/// The way from a value to a part of it. Prints as `.name[0]["key"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    Attribute(Str),
    Key(Str),
    Index(u64),
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Attribute(name) => write!(f, ".{name}"),
            Step::Key(key) => write!(f, "[{key:?}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Why a value does not fit a type. Prints with the place: `attribute "a": element 0: a number is required`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ValueError {
    pub path: Path,
    pub cause: String,
}

impl ValueError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { path: Path::default(), cause: cause.into() }
    }

    /// The same error, seen from one step further out.
    pub(super) fn within(mut self, step: Step) -> Self {
        self.path.0.insert(0, step);
        self
    }

    pub fn is_too_deep(&self) -> bool {
        self.path.0.len() > super::MAX_DEPTH
    }

    pub(super) fn too_deep() -> Self {
        Self::new(format!("a value may nest at most {} levels deep", super::MAX_DEPTH))
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Steps past this many would bury the cause.
        const SHOWN_STEPS: usize = 32;
        for step in self.path.0.iter().take(SHOWN_STEPS) {
            match step {
                Step::Attribute(name) => write!(f, "attribute {name:?}: ")?,
                Step::Key(key) => write!(f, "element {key:?}: ")?,
                Step::Index(index) => write!(f, "element {index}: ")?,
            }
        }
        f.write_str(&self.cause)
    }
}
