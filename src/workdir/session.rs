//! An engine with its providers, from their start to their shutdown.

use std::sync::Arc;

use super::directory::Workdir;
use super::interrupt::Interrupt;
use super::project::Project;
use super::providers::ProviderSet;
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::{Engine, Observer, RecentFile, Setup};
use crate::install::Cache;
use crate::plan::saved::{BackendChoice, SavedPlan};
use crate::plan::{Plan, Request};
use crate::rules::Patience;
use crate::scheduler::Policy;
use crate::state::State;

/// How an engine schedules its work, and who watches it.
pub struct Conduct {
    pub policy: Policy,
    /// What was asked for on this occasion, which counts for more than `settle.hcl`. Both count for more than `policy`.
    pub patience: Patience,
    pub observer: Box<Observer>,
}

pub struct Session<'a> {
    pub engine: Engine,
    pub project: &'a Project,
    pub providers: Arc<ProviderSet>,
    interrupt: &'a Interrupt,
}

impl<'a> Session<'a> {
    pub async fn start(
        workdir: &'a Workdir,
        project: &'a Project,
        providers: ProviderSet,
        state: &State,
        conduct: Conduct,
    ) -> Result<Self> {
        let providers = providers.and_those_of(workdir, state)?;
        let setup = setup(workdir, project, providers.clone(), conduct);
        Ok(Self { engine: Engine::new(setup, state).await?, project, providers, interrupt: &workdir.interrupt })
    }

    /// Runs `work`, and shuts the providers down however that ends.
    pub async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let outcome = work(&self).await;
        self.engine.close().await;
        outcome
    }

    /// The plan is `errored` unless it can be applied, which one that was interrupted cannot.
    pub async fn plan(&self, state: State, request: &Request) -> (Plan, Diagnostics) {
        let (mut plan, mut diagnostics) = self.engine.plan(state, request).await;
        if self.interrupt.is_requested() && !diagnostics.has_errors() {
            diagnostics.extend(Interrupt::error());
        }
        plan.errored |= diagnostics.has_errors();
        (plan, diagnostics)
    }

    /// The plan with all that it takes to apply it later. `objects` is the checksum of the stored ones.
    pub fn saved(&self, plan: Arc<Plan>, backend: BackendChoice, objects: u32) -> SavedPlan {
        let Project { config, workspace, settings, .. } = self.project;
        SavedPlan {
            workspace: workspace.clone(),
            backend,
            providers: self.providers.versions(),
            files: config.files.clone(),
            module_dirs: config.modules.iter().map(|(path, module)| (path.to_string(), module.dir.clone())).collect(),
            settle_hcl: settings.own.as_ref().map(|source| source.text.clone()),
            shared_settings: settings.shared.iter().map(|source| (source.name.clone(), source.text.clone())).collect(),
            dialect: config.dialect,
            objects: Some(objects),
            plan,
            id: String::new(),
        }
    }
}

pub(super) fn setup(workdir: &Workdir, project: &Project, providers: Arc<ProviderSet>, mut conduct: Conduct) -> Setup {
    conduct.patience.or(project.rules.patience()).set_in(&mut conduct.policy);
    Setup {
        config: project.config.clone(),
        inputs: project.inputs.clone(),
        providers,
        rules: project.rules.clone(),
        policy: conduct.policy,
        dir: workdir.dir.clone(),
        cwd: workdir.cwd.clone(),
        workspace: project.workspace.clone(),
        recent_file: Some(RecentFile { path: workdir.own_file("recent.json"), shared_dir: Cache::recent_writes_dir }),
        observer: conduct.observer,
        interrupt: workdir.interrupt.subscribe(),
    }
}
