//! The dependencies that refusals have shown, in this run and in earlier ones.
//!
//! Invariant: they are only hints. They reach neither a plan nor the state, so a file that is lost or cannot be read
//! costs only retries.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::address::BlockAddr;
use crate::order::{Op, Operations, References, Standing};
use crate::plan::{Action, MissingDependency, Plan, keep_each_pair_once};
use crate::scheduler::OpId;

/// Among our own files.
pub const FILE_NAME: &str = "dependencies.json";
const VERSION: u32 = 1;

/// Holds the addresses of blocks and the names of arguments, and no value.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    dependencies: Vec<MissingDependency>,
}

pub struct Learnt {
    file: Option<PathBuf>,
    known: OnceCell<RefCell<Vec<MissingDependency>>>,
}

/// The writes and the deletes of one block.
#[derive(Default)]
struct BlockOps {
    writes: Vec<OpId>,
    deletes: Vec<OpId>,
}

impl Learnt {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, known: OnceCell::new() }
    }

    /// Those that the configuration still lacks.
    pub fn missing(&self, references: &References) -> Vec<MissingDependency> {
        let is_missing = |each: &&MissingDependency| {
            matches!(references.standing(&each.dependent, &each.dependency), Standing::Unordered | Standing::Reversed)
        };
        self.known().borrow().iter().filter(is_missing).cloned().collect()
    }

    /// Has each dependency written before its dependent and deleted after it. Gives those that order anything.
    pub fn add_hints(&self, references: &References, plan: &Plan, ops: &mut Operations) -> Vec<MissingDependency> {
        let mut missing = self.missing(references);
        missing.retain(|each| references.standing(&each.dependent, &each.dependency) == Standing::Unordered);
        if missing.is_empty() {
            return missing;
        }
        let mut by_block: HashMap<BlockAddr, BlockOps> = HashMap::new();
        for (index, change) in plan.changes.iter().enumerate().filter(|(_, change)| change.action != Action::NoOp) {
            let block = by_block.entry(change.address.resource.block()).or_default();
            block.writes.extend(ops.table.id(Op::Write(index)));
            block.deletes.extend(ops.table.id(Op::Delete(index)));
        }
        let mut hint = |first: &[OpId], then: &[OpId]| {
            if first.is_empty() || then.is_empty() {
                return false;
            }
            let barrier = ops.graph.barrier();
            first.iter().for_each(|&op| ops.graph.hint(op, barrier));
            then.iter().for_each(|&op| ops.graph.hint(barrier, op));
            true
        };
        missing.retain(|each| {
            let (Some(dependent), Some(dependency)) = (by_block.get(&each.dependent), by_block.get(&each.dependency))
            else {
                return false;
            };
            let orders_writes = hint(&dependency.writes, &dependent.writes);
            hint(&dependent.deletes, &dependency.deletes) || orders_writes
        });
        missing
    }

    /// Adds what an apply has found, and forgets what the configuration has come to state or has lost a block of.
    pub fn remember(&self, references: &References, mut found: Vec<MissingDependency>) {
        if found.is_empty() {
            return;
        }
        found.extend(self.missing(references));
        keep_each_pair_once(&mut found);
        let stored = Stored { version: VERSION, dependencies: found };
        if let Some(path) = &self.file
            && let Err(error) = write(path, &stored)
        {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
        self.known().replace(stored.dependencies);
    }

    fn known(&self) -> &RefCell<Vec<MissingDependency>> {
        self.known.get_or_init(|| self.file.as_deref().and_then(read).unwrap_or_default().into())
    }
}

fn read(path: &Path) -> Option<Vec<MissingDependency>> {
    let stored: Stored = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    (stored.version == VERSION).then_some(stored.dependencies)
}

/// Whole or not at all, since the runs of several workspaces share the file.
fn write(path: &Path, stored: &Stored) -> std::io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(&serde_json::to_vec_pretty(stored)?)?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
