//! The file that a finding is saved as.
//!
//! Invariant: it holds no variable, no value and no provider's message, so it can be committed and shared.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::faults::{Fault, Injection};
use super::oracles::Oracle;
use crate::diagnostic::{Diagnostic, Source};

const FIRST_VERSION: u32 = 1;
/// It added the fault `lag-error` and the oracle `same-as-clean`, and lives made of tests.
const LATEST_VERSION: u32 = 2;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<ReplayedTests>,
    pub faults: Vec<Injection>,
}

/// What `-test-directory` and `-filter` said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplayedTests {
    pub directory: PathBuf,
    pub files: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    settle_replay: u32,
    finding: T,
}

impl Replay {
    /// In the first version that can say it, so that older releases open what they can.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let is_new = self.tests.is_some()
            || self.oracle == Oracle::SameAsClean
            || self.faults.iter().any(|it| it.fault == Fault::LagError);
        let settle_replay = if is_new { LATEST_VERSION } else { FIRST_VERSION };
        serde_json::to_string_pretty(&Versioned { settle_replay, finding: self }).map(|text| text + "\n")
    }

    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let refuse = |cause: String| Diagnostic::error(format!("Cannot replay {}", source.name), cause);
        let damaged = |error| refuse(format!("It is not a replay file, or is damaged: {error}."));
        match serde_json::from_str::<Versioned<serde::de::IgnoredAny>>(&source.text).map_err(damaged)?.settle_replay {
            FIRST_VERSION..=LATEST_VERSION => {
                Ok(serde_json::from_str::<Versioned<Self>>(&source.text).map_err(damaged)?.finding)
            }
            other => Err(refuse(format!("It has version {other}, and this release reads up to {LATEST_VERSION}."))),
        }
    }
}
