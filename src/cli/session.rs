//! An engine at work for a command, with its progress and plans shown.

use std::rc::Rc;
use std::sync::Arc;

use super::args::RunFlags;
use super::interrupt::Interrupt;
use super::monitor::Monitor;
use super::providers::ProviderSet;
use super::view::Format;
use super::workdir::{Project, Workdir};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::Engine;
use crate::plan::{Plan, Request};
use crate::render::text::FAINT;
use crate::render::{plan_text, stream};
use crate::scheduler::Policy;
use crate::state::State;

pub struct Session<'a> {
    pub workdir: &'a Workdir,
    pub engine: Engine,
    pub providers: Arc<ProviderSet>,
    pub monitor: Rc<Monitor>,
    pub show_sensitive: bool,
}

impl<'a> Session<'a> {
    /// Without `flags`, the default policy holds and only refusals are shown.
    pub async fn start(
        workdir: &'a Workdir,
        project: &Project,
        providers: ProviderSet,
        state: &State,
        flags: Option<&RunFlags>,
    ) -> Result<Self> {
        let policy = flags.map_or_else(Policy::default, |flags| flags.policy.policy());
        if flags.is_some() {
            let strategy = format!("{:?}", policy.strategy).to_lowercase();
            workdir.view.say(&format!("{FAINT}Running with -strategy={strategy} -seed={}{FAINT:#}", policy.seed));
        }
        let providers = providers.and_those_of(workdir, state)?;
        let monitor = Monitor::start(&workdir.view, flags.is_none_or(|flags| flags.concise));
        let engine = Engine::new(workdir.setup(project, providers.clone(), policy, monitor.observer()), state).await?;
        Ok(Self {
            workdir,
            engine,
            providers,
            monitor,
            show_sensitive: flags.is_some_and(|flags| flags.show_sensitive),
        })
    }

    /// Runs `work`, and shuts the providers down however that ends.
    pub async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let outcome = work(&self).await;
        self.monitor.clear();
        self.engine.close().await;
        outcome
    }

    /// A plan that can be applied, with its warnings. Of one that failed, the part that was made is shown.
    pub async fn plan(&self, state: State, request: &Request) -> Result<(Arc<Plan>, Diagnostics)> {
        let (plan, mut diagnostics) = self.engine.plan(state, request).await;
        self.monitor.clear();
        if plan.errored && !self.workdir.interrupt.is_requested() {
            self.show(&plan, &Diagnostics::default());
        }
        if self.workdir.interrupt.is_requested() && !diagnostics.has_errors() {
            diagnostics.extend(Interrupt::error());
        }
        if plan.errored || diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let plan = Arc::new(plan);
        // The process ends with the command, and freeing a large plan piece by piece would only delay that.
        std::mem::forget(plan.clone());
        Ok((plan, diagnostics))
    }

    pub fn show(&self, plan: &Plan, warnings: &Diagnostics) {
        let view = &self.workdir.view;
        self.monitor.clear();
        view.terminal.print(&match view.format {
            Format::Stream => stream::plan(plan),
            _ => plan_text(plan, self.engine.schemas(), self.show_sensitive),
        });
        view.report(warnings);
    }
}
