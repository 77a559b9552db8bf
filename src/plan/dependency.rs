//! A dependency that the cloud has and the configuration lacks, with what shows it.

use serde::{Deserialize, Serialize};

use crate::Str;
use crate::address::BlockAddr;

/// `dependent` needs `dependency`, but no reference and no `depends_on` says so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingDependency {
    pub dependent: BlockAddr,
    pub dependency: BlockAddr,
    /// The argument of `dependent` that names the other, if one does.
    pub argument: Option<Str>,
    pub evidence: Evidence,
}

/// These names are stored and printed as JSON, so they must not change between releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// By the rules' relations, the one object is in the other, uses it, or needs it.
    IsIn,
    Uses,
    Needs,
    /// By the rules, it needs an object of the other's type in its container, and the other is there.
    NeedsBeside,
    /// An argument that is called after the other's type holds the other's name.
    Name,
    /// The dependent was refused while the other had not finished.
    RefusedWrite,
    /// The other's delete was refused while the dependent was still there.
    RefusedDelete,
    /// A refusal pointed at the other, which had finished first only by luck.
    Race,
}

impl MissingDependency {
    pub fn pair(&self) -> (BlockAddr, BlockAddr) {
        (self.dependent.clone(), self.dependency.clone())
    }
}

/// Keeps the first of each pair of blocks, and sorts them.
pub fn keep_each_pair_once(missing: &mut Vec<MissingDependency>) {
    missing.sort_by_cached_key(MissingDependency::pair);
    missing.dedup_by_key(|each| each.pair());
}
