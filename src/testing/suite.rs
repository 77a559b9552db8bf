//! Test files with all that it takes to run them, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Str;
use crate::config::{Config, Dialect, TestFile};
use crate::diagnostic::Span;
use crate::value::Value;

pub type Inputs = BTreeMap<Str, (Value, Option<Span>)>;

#[derive(Clone)]
pub struct Suite {
    pub cases: Vec<Arc<Case>>,
}

pub struct Case {
    pub file: TestFile,
    /// One for each run.
    pub subjects: Vec<Subject>,
    /// The dialect that the user chose, if any.
    pub chosen_dialect: Option<Dialect>,
}

/// What a run tests.
#[derive(Clone)]
pub struct Subject {
    pub config: Arc<Config>,
    /// The values from flags, var files and the environment, read by the types that this module declares.
    pub given: Arc<Inputs>,
}

impl Case {
    pub fn dialect(&self) -> Dialect {
        let implied = if self.file.needs_terraform { Dialect::Terraform } else { Dialect::default() };
        self.chosen_dialect.unwrap_or(implied)
    }

    /// Whether nothing says which peer the file was written for.
    pub fn is_dialect_open(&self) -> bool {
        self.chosen_dialect.is_none() && !self.file.needs_terraform
    }
}

impl Suite {
    /// The modules that the runs test, each once.
    pub fn configs(&self) -> Vec<&Arc<Config>> {
        let mut all: Vec<&Arc<Config>> = Vec::new();
        for subject in self.cases.iter().flat_map(|case| &case.subjects) {
            if !all.iter().any(|known| Arc::ptr_eq(known, &subject.config)) {
                all.push(&subject.config);
            }
        }
        all
    }
}
