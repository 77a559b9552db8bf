//! Runs tests in a working directory, with their states under its data directory, and finds what earlier ones left.
//!
//! Invariant: a state that a running test holds is never taken for a leftover.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::backend::Access;
use super::directory::Workdir;
use super::files;
use super::project::Project;
use super::providers::ProviderSet;
use super::session::{self, Conduct};
use crate::config::TestRun;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::Setup;
use crate::os::lock;
use crate::plan::saved::BackendChoice;
use crate::state::State;
use crate::testing::{self, Case, FileOutcome, FileRun, Hosts, Journal, Left, Note, Outcome, Stage, Suite};

/// Among our own files. It has a directory for each state.
const STATES_DIR: &str = "tests";
/// What tests learn of their own objects and modules is kept apart from what the real stack learns.
const RECENT_FILE: &str = "test-hints/recent.json";
const STATE_FILE: &str = "terraform.tfstate";

pub struct TestSession<'a> {
    workdir: &'a Workdir,
    project: &'a Project,
    providers: Arc<ProviderSet>,
    hosts: Arc<Hosts>,
    conduct: &'a dyn Fn() -> Conduct,
    pub verbose: bool,
}

/// A state that an earlier test has not emptied. It is locked while this lasts.
pub struct Leftover {
    pub note: Option<Note>,
    journal: Journal,
    state: State,
}

impl<'a> TestSession<'a> {
    /// Starts the providers of `suite` in the background. `conduct` is asked for each engine.
    pub fn new(
        workdir: &'a Workdir,
        project: &'a Project,
        suite: &Suite,
        conduct: &'a dyn Fn() -> Conduct,
    ) -> Result<Self> {
        let mut providers = ProviderSet::new(workdir);
        for config in suite.configs() {
            providers.add(workdir, config.provider_requirements())?;
        }
        providers.warm_up();
        Ok(Self { workdir, project, providers: providers.into(), hosts: Arc::default(), conduct, verbose: false })
    }

    pub async fn run(&self, case: &Case, seeds: Range<u64>, ended: &dyn Fn(&TestRun, &Outcome)) -> FileOutcome {
        self.workdir.interrupt.stop_in_order();
        testing::run_file(self, case, &self.hosts, seeds, ended).await
    }

    /// Destroys it with the module, the variables and the providers of the run that last applied to it.
    pub async fn destroy(&self, suite: &Suite, leftover: Leftover, takes_matches: bool) -> Result<Vec<Left>> {
        let Leftover { note, journal, state } = leftover;
        let found = note.and_then(|note| {
            let case = suite.cases.iter().find(|case| case.file.name == note.file)?;
            Some((case, case.file.runs.iter().position(|run| run.name == note.run)?, note))
        });
        let Some((case, at, note)) = found else {
            let destroy = shell_words::join(["settle", "destroy", &format!("-state={}", journal.path.display())]);
            journal.close(&state).await?;
            let detail = format!(
                "The run that made them is not among these tests. Give its -test-directory, or bring it back. If it \
                 used only the root module's own providers, this works too:\n  {destroy}"
            );
            return Err(Diagnostic::error("Cannot destroy what an earlier test left", detail).into());
        };
        let file_run = FileRun::new(self, case, &self.hosts, (self.conduct)().policy.seed);
        let resumed = file_run.resume(at, note, journal, state).await;
        let mut left = if takes_matches { file_run.clean_up_with_matches().await } else { file_run.clean_up().await };
        left.extend(file_run.close().await);
        resumed.map(|()| left)
    }

    pub async fn close(self) {
        self.hosts.close().await;
    }
}

#[async_trait(?Send)]
impl Stage for TestSession<'_> {
    fn setup(&self) -> Setup {
        let mut setup = session::setup(self.workdir, self.project, self.providers.clone(), (self.conduct)());
        if let Some(file) = &mut setup.recent_file {
            file.path = self.workdir.own_file(RECENT_FILE);
        }
        setup
    }

    async fn journal(&self) -> Result<Option<Journal>> {
        let dir = self.workdir.own_file(STATES_DIR).join(format!("{:016x}", rand::random::<u64>()));
        files::create_dir(&dir)?;
        Ok(Some(open(self.workdir, &dir.join(STATE_FILE)).await?.0))
    }

    fn is_interrupted(&self) -> bool {
        self.workdir.interrupt.is_requested()
    }

    fn is_verbose(&self) -> bool {
        self.verbose
    }
}

async fn open(workdir: &Workdir, path: &Path) -> Result<(Journal, State)> {
    let home = workdir.connect(BackendChoice::file(path)).await?;
    let access = Access { lock: true, lock_timeout: Duration::ZERO, backup: None };
    // What was recovered from its journal is listed as left over, so the warnings would only repeat that.
    let (store, state, _) = home.backend.open(&home.workspace, &workdir.locking("test", access)).await?;
    Ok((Journal { store, path: path.to_owned() }, state))
}

impl Leftover {
    /// The latest first, which is the order to destroy them in. With them come errors for those that cannot be read.
    pub async fn all(workdir: &Workdir) -> (Vec<Self>, Diagnostics) {
        let (mut all, mut errors) = (Vec::new(), Diagnostics::default());
        let dirs = workdir.own_file(STATES_DIR).read_dir().into_iter().flatten().flatten();
        let paths: Vec<PathBuf> = dirs.map(|dir| dir.path().join(STATE_FILE)).collect();
        // An empty file belongs to a test that is just taking its lock, or was killed before it made anything.
        let is_abandoned = |path: &&PathBuf| {
            let is_written = path.metadata().is_ok_and(|it| it.len() > 0) || path.with_added_extension("new").exists();
            is_written && !File::open(path).and_then(|file| lock::is_locked(&file)).unwrap_or(false)
        };
        for path in paths.iter().filter(is_abandoned) {
            let Some((journal, state)) = errors.keep(open(workdir, path).await) else { continue };
            if Journal::remains(&state).is_empty() {
                errors.keep(journal.close(&state).await);
            } else {
                all.push(Self { note: Note::of(&state), journal, state });
            }
        }
        all.sort_by_key(|each| std::cmp::Reverse(each.note.as_ref().map(|note| note.applied_at)));
        (all, errors)
    }

    pub fn instances(&self) -> Vec<String> {
        Journal::remains(&self.state)
    }

    pub fn path(&self) -> &Path {
        &self.journal.path
    }

    /// Unlocks it, and leaves it for another day.
    pub async fn keep(self) -> Result<()> {
        self.journal.close(&self.state).await
    }
}
