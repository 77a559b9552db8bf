//! A plan, an apply or an import, from a loaded project to the release of the lock.
//!
//! Invariant: a saved plan gets its session only if nothing that it was made from has changed.

use std::path::Path;

use super::backend::{Access, Recorded, StateHome};
use super::dialect;
use super::directory::Workdir;
use super::plan_file::stale;
use super::project::Project;
use super::providers::ProviderSet;
use super::session::{Conduct, Session};
use crate::diagnostic::Result;
use crate::plan::saved::{BackendChoice, SavedPlan, Stale};
use crate::state::State;
use crate::store::Store;

/// What the lock is taken for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Plan,
    /// Also a destroy or a refresh.
    Apply,
    Import,
}

impl Purpose {
    /// What OpenTofu writes in the lock.
    fn in_lock(self) -> &'static str {
        match self {
            Self::Plan => "OperationTypePlan",
            Self::Apply => "OperationTypeApply",
            Self::Import => "import",
        }
    }
}

/// A project whose state has been found, but not locked yet.
pub struct Run<'a> {
    workdir: &'a Workdir,
    project: Project,
    home: StateHome,
    saved: Option<&'a SavedPlan>,
    may_resume: bool,
}

impl<'a> Run<'a> {
    /// `state_file` is what `-state` names.
    pub async fn new(workdir: &'a Workdir, project: Project, state_file: Option<&Path>) -> Result<Self> {
        project.require_variables()?;
        workdir.use_encryption_of(project.config.root(), Some(&project.inputs))?;
        let home = workdir.state_home(project.config.root(), state_file).await?;
        Ok(Self { workdir, project, home, saved: None, may_resume: false })
    }

    /// `project` is the one that was restored from `saved`.
    pub async fn of_saved(
        workdir: &'a Workdir,
        project: Project,
        saved: &'a SavedPlan,
        state_file: Option<&Path>,
    ) -> Result<Self> {
        saved.check_workspace(&workdir.workspace()?).map_err(stale)?;
        project.require_variables()?;
        workdir.use_encryption_of(project.config.root(), Some(&project.inputs))?;
        let home = match state_file {
            Some(_) => workdir.state_home(project.config.root(), state_file).await?,
            None => planned_home(saved, workdir).await?,
        };
        Ok(Self { workdir, project, home, saved: Some(saved), may_resume: false })
    }

    /// With `true`, also accepts the state that an unfinished apply of the saved plan has left.
    pub fn resuming(self, may_resume: bool) -> Self {
        Self { may_resume, ..self }
    }

    pub fn backend(&self) -> BackendChoice {
        self.home.choice.clone()
    }

    /// Locks the state and starts an engine for `work`. However that ends, the providers stop and the lock is released.
    pub async fn locked<T>(
        &self,
        purpose: Purpose,
        access: impl Into<Access>,
        conduct: Conduct,
        work: impl AsyncFnOnce(&Session<'_>, &Store, State) -> Result<T>,
    ) -> Result<T> {
        // They come up while the lock is taken and the state is read.
        let providers = ProviderSet::starting(self.workdir, &self.project.config)?;
        let under_lock = async |store: &Store, state: State| {
            if let Some(saved) = self.saved {
                saved.check_state(&state, self.may_resume).map_err(stale)?;
            } else if self.workdir.chosen_dialect()?.is_none() {
                let warning = dialect::unread_by_terraform(&self.workdir.dir, &self.project.config, &state);
                self.workdir.reporter.warnings(&warning.into_iter().collect());
            }
            let session = Session::start(self.workdir, &self.project, providers, &state, conduct).await?;
            let checked = async |session: &Session<'_>| {
                if let Some(saved) = self.saved {
                    saved.check_providers(&session.providers.versions()).map_err(stale)?;
                }
                work(session, store, state).await
            };
            session.run(checked).await
        };
        self.home.locked(self.workdir, purpose.in_lock(), access, under_lock).await
    }
}

/// The backend that the plan was made for, unless `init` has moved on to another. New credentials are no move.
async fn planned_home(saved: &SavedPlan, workdir: &Workdir) -> Result<StateHome> {
    let home = workdir.connect(saved.backend.clone()).await?;
    let recorded = Recorded::choice(workdir)?.filter(|it| !saved.backend.single_file && *it != saved.backend);
    if let Some(recorded) = recorded {
        let planned = home.backend.place(&home.workspace).await?;
        let current = workdir.connect(recorded).await?.backend.place(&home.workspace).await?;
        if planned != current {
            return Err(stale(Stale::Backend { planned, current }).into());
        }
    }
    Ok(home)
}
