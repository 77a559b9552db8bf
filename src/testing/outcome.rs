//! How a run and a file have ended.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::Str;
use crate::address::ProviderSource;
use crate::config::Config;
use crate::diagnostic::Diagnostics;
use crate::plan::Plan;
use crate::schema::Schemas;
use crate::state::State;

/// Ordered so that the greatest of several is their joint status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Skip,
    Pass,
    /// An assertion was false. The next run goes ahead.
    Fail,
    /// The rest of the file is skipped.
    Error,
}

#[derive(Default)]
pub struct Outcome {
    pub status: Status,
    /// Without secrets.
    pub diagnostics: Diagnostics,
    pub began: Option<jiff::Timestamp>,
    pub took: Duration,
    pub shown: Option<Shown>,
}

/// What `-verbose` prints: the state after an apply, or else the plan.
pub struct Shown {
    pub plan: Arc<Plan>,
    pub state: Option<State>,
    pub config: Arc<Config>,
    pub schemas: BTreeMap<ProviderSource, Arc<dyn Schemas>>,
}

/// What a clean-up had to say of one state.
pub struct Left {
    /// The last run that applied to it.
    pub run: Str,
    /// The instances that may still exist. None, if there are only warnings.
    pub instances: Vec<String>,
    /// Where the state is kept.
    pub path: Option<PathBuf>,
    pub diagnostics: Diagnostics,
}

pub struct FileOutcome {
    /// One for each run.
    pub runs: Vec<Outcome>,
    pub left: Vec<Left>,
}

impl Left {
    pub fn is_failure(&self) -> bool {
        !self.instances.is_empty() || self.diagnostics.has_errors()
    }
}

impl FileOutcome {
    pub fn status(&self) -> Status {
        if self.left.iter().any(Left::is_failure) {
            return Status::Error;
        }
        self.runs.iter().map(|run| run.status).max().unwrap_or(Status::Pass)
    }
}
