//! The file that a finding is saved as.
//!
//! Invariant: it holds no variable, no value and no provider's message, so it can be committed and shared.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::faults::Injection;
use super::oracles::Oracle;
use crate::diagnostic::{Diagnostic, Source};

const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// What was found. A replay reports whatever it meets.
    pub oracle: Oracle,
    pub resource: Option<String>,
    pub seed: u64,
    pub strategy: String,
    pub patience_seconds: u32,
    /// The var file of the second apply.
    pub change: Option<PathBuf>,
    pub faults: Vec<Injection>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    settle_replay: u32,
    finding: T,
}

impl Replay {
    pub fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(&Versioned { settle_replay: VERSION, finding: self }).map(|text| text + "\n")
    }

    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let refuse = |cause: String| Diagnostic::error(format!("Cannot replay {}", source.name), cause);
        let damaged = |error| refuse(format!("It is not a replay file, or is damaged: {error}."));
        match serde_json::from_str::<Versioned<serde::de::IgnoredAny>>(&source.text).map_err(damaged)?.settle_replay {
            VERSION => Ok(serde_json::from_str::<Versioned<Self>>(&source.text).map_err(damaged)?.finding),
            other => Err(refuse(format!("It has version {other}, and this release reads version {VERSION}."))),
        }
    }
}
