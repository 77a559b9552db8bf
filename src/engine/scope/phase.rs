//! What a walk is for, which decides what its expressions see.

use std::collections::BTreeMap;

use crate::Str;
use crate::plan::PlanMode;
use crate::value::Value;

pub enum Phase {
    /// Each module has one instance, and root variables and all objects are unknown.
    Validate,
    Plan(PlanMode),
    Apply {
        mode: PlanMode,
        /// The root variables that the plan has fixed. They come before those that the engine was given.
        variables: BTreeMap<Str, Value>,
    },
    Console,
}

impl Phase {
    pub fn is_validating(&self) -> bool {
        matches!(self, Self::Validate)
    }

    pub fn is_applying(&self) -> bool {
        matches!(self, Self::Apply { .. })
    }

    /// The walk makes no instances, so a managed resource has those that are stored, whatever its repetition says.
    pub fn sees_only_stored(&self) -> bool {
        match self {
            Self::Validate => false,
            Self::Plan(mode) | Self::Apply { mode, .. } => *mode != PlanMode::Normal,
            Self::Console => true,
        }
    }
}
