//! A directory with a configuration, and the plans and applies that are run in it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use super::event::Event;
use super::plan::Plan;
use super::value::Value;
use super::worker::{self, Outbox};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::os::signals::Stop;
use crate::plan::{PlanMode, Request, saved};
use crate::render::report::{self, Operation};
use crate::rules::Patience;
use crate::scheduler::{Ending, Policy};
use crate::workdir::backend::Access;
use crate::workdir::variables::Assignment;
use crate::workdir::{Conduct, DEFAULT_DATA_DIR, FixedWorkspace, Interrupt, Purpose, Run, Workdir, files};

const LOCKED: Access = Access { lock: true, lock_timeout: Duration::ZERO, backup: None };

/// A directory that holds a root module, with the values for its variables.
///
/// Each call reads the files afresh, holds the state's lock while it runs, and blocks until it has ended. Its events come
/// on the calling thread. `TF_VAR_*`, `TF_WORKSPACE` and `TF_DATA_DIR` are not read, since they would hold for every
/// directory in the process.
///
/// ```no_run
/// let directory = settle::Directory::open("infra")?.var("size", "3");
/// let plan = directory.plan(|_| {})?;
/// if plan.changes().iter().all(|change| change.action == settle::Action::Create) {
///     directory.apply(&plan, |event| println!("{event}"))?;
/// }
/// # Ok::<(), settle::Error>(())
/// ```
pub struct Directory {
    path: PathBuf,
    assignments: Vec<Assignment>,
    workspace: Option<String>,
    policy: Option<Policy>,
    interrupt: Interrupt,
}

/// What an apply did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    /// How many objects were created. A replacement counts here and in `destroyed`.
    pub added: usize,
    /// How many were updated in place.
    pub changed: usize,
    /// How many were deleted.
    pub destroyed: usize,
    /// The root module's outputs, as the state now has them.
    pub outputs: BTreeMap<String, Value>,
}

impl Directory {
    /// Fails unless `path` is a directory. Plugins, remote modules and a `backend` block need `settle init` first.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let given = path.as_ref();
        let found = given.read_dir().and_then(|_| given.canonicalize());
        let path = found.map_err(|error| Error::new(files::failure("open", given, error)))?;
        Ok(Self { path, assignments: Vec::new(), workspace: None, policy: None, interrupt: Interrupt::default() })
    }

    /// Sets a variable as `-var` does: `value` is a string, or an expression if the variable's type is a collection.
    #[must_use]
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.assignments.push(Assignment::Named { name: name.into(), text: value.into() });
        self
    }

    /// Sets variables as `-var-file` does. A relative path starts in this directory.
    #[must_use]
    pub fn var_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.assignments.push(Assignment::File(path.into()));
        self
    }

    /// Uses this workspace, whichever is selected in the directory.
    #[must_use]
    pub fn workspace(self, name: impl Into<String>) -> Self {
        Self { workspace: Some(name.into()), ..self }
    }

    /// Sets the strategy, seed, patience, deadline and parallelism. Its patience and grace replace those of `settle.hcl`.
    #[must_use]
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// Plans what would bring the objects in line with the configuration.
    pub fn plan(&self, on_event: impl FnMut(&Event)) -> Result<Plan, Error> {
        worker::run(async |outbox| self.make_plan(PlanMode::Normal, outbox).await, on_event)
    }

    /// Plans to delete every object that the state holds.
    pub fn plan_destroy(&self, on_event: impl FnMut(&Event)) -> Result<Plan, Error> {
        worker::run(async |outbox| self.make_plan(PlanMode::Destroy, outbox).await, on_event)
    }

    /// Applies exactly this plan, or refuses it if the state has changed since. Unless the plan
    /// [is complete](Plan::is_complete), plan and apply again.
    ///
    /// After an error, what was done is in the state.
    pub fn apply(&self, plan: &Plan, on_event: impl FnMut(&Event)) -> Result<Applied, Error> {
        worker::run(async |outbox| self.apply_plan(plan, outbox).await, on_event)
    }

    /// Does what Ctrl-C does: the call that is running starts nothing new, saves and fails. So does every later one.
    ///
    /// Call it from another thread, or on an event.
    pub fn stop(&self) {
        self.interrupt.request(Stop::Asked);
    }

    async fn make_plan(&self, mode: PlanMode, outbox: Outbox) -> Result<Plan> {
        let workdir = self.workdir(&outbox);
        let run = Run::new(&workdir, workdir.load_to_plan(mode)?, None).await?;
        run.locked(Purpose::Plan, LOCKED, self.conduct(outbox), async |session, _, state| {
            let objects = saved::checksum_of_objects(&state);
            let (plan, diagnostics) = session.plan(state, &Request { mode, ..Request::default() }).await;
            workdir.reporter.warnings(&diagnostics);
            if plan.errored {
                return Err(diagnostics);
            }
            Ok(Plan::new(self.path.clone(), session.saved(Arc::new(plan), run.backend(), objects)))
        })
        .await
    }

    async fn apply_plan(&self, plan: &Plan, outbox: Outbox) -> Result<Applied> {
        // Two directories without a state look alike to the checks on a saved plan.
        if plan.dir != self.path {
            let detail = format!("It was made in {}, not in {}.", plan.dir.display(), self.path.display());
            return Err(Diagnostic::error("The plan is for another directory", detail).into());
        }
        let (workdir, saved) = (self.workdir(&outbox), &plan.saved);
        let run = Run::of_saved(&workdir, workdir.restore_to_apply(saved)?, saved, None).await?;
        run.locked(Purpose::Apply, LOCKED, self.conduct(outbox), async |session, store, _| {
            let applied = session.engine.apply(saved.plan.clone(), store, None).await;
            workdir.reporter.warnings(&applied.diagnostics);
            applied.diagnostics.or(())?;
            let report = &applied.report;
            if report.ending != Ending::Finished {
                let detail = report::incomplete(report, Operation::Apply);
                return Err(Diagnostics::from(Diagnostic::error("The apply did not finish", detail)));
            }
            let outputs = applied.state.outputs.iter().map(|(name, value)| (name.to_string(), Value::masked(value)));
            Ok(Applied {
                added: report.added,
                changed: report.changed,
                destroyed: report.destroyed,
                outputs: outputs.collect(),
            })
        })
        .await
    }

    fn workdir(&self, outbox: &Outbox) -> Workdir {
        let reporter = Arc::new(outbox.clone());
        let mut workdir = Workdir::new(self.path.clone(), DEFAULT_DATA_DIR.as_ref(), reporter, self.interrupt.clone());
        workdir.variables.assignments = self.assignments.clone();
        workdir.fixed_workspace =
            self.workspace.clone().map(|name| FixedWorkspace { name, origin: "Directory::workspace" });
        workdir
    }

    fn conduct(&self, outbox: Outbox) -> Conduct {
        let given = self.policy.as_ref();
        let patience = Patience { patience: given.map(|it| it.patience), grace: given.map(|it| it.grace) };
        Conduct {
            policy: given.cloned().unwrap_or_default(),
            patience,
            observer: Box::new(move |now, event| outbox.progress(now, &event)),
        }
    }
}

/// Leaves out the variables, which may be secrets.
impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").field("path", &self.path).finish_non_exhaustive()
    }
}
