//! Shows an engine at work: its progress and its plans.

use std::rc::Rc;
use std::sync::Arc;

use super::args::RunFlags;
use super::context::Context;
use super::job_summary;
use super::monitor::Monitor;
use super::view::Format;
use crate::address::{InstanceAddr, Target};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::plan::{Deferral, Plan, Request};
use crate::render::text::FAINT;
use crate::render::{plan_text, postponed, stream};
use crate::rules::Patience;
use crate::scheduler::Policy;
use crate::state::State;
use crate::workdir::{Conduct, Session};

/// For a command that makes no plan: the default policy holds, and only refusals are shown.
pub fn quiet_conduct(context: &Context) -> Conduct {
    let observer = Monitor::start(&context.view, true).observer();
    Conduct { policy: Policy::default(), patience: Patience::default(), observer }
}

pub struct Presenter<'a> {
    pub context: &'a Context,
    pub flags: &'a RunFlags,
    pub monitor: Rc<Monitor>,
    policy: Policy,
}

impl<'a> Presenter<'a> {
    pub fn new(context: &'a Context, flags: &'a RunFlags) -> Self {
        Self { context, flags, monitor: Monitor::start(&context.view, flags.concise), policy: flags.policy.policy() }
    }

    pub fn conduct(&self) -> Conduct {
        let patience = self.flags.policy.patience();
        Conduct { policy: self.policy.clone(), patience, observer: self.monitor.observer() }
    }

    /// Says what it takes to repeat this run.
    pub fn announce(&self) {
        let (strategy, seed) = (format!("{:?}", self.policy.strategy).to_lowercase(), self.policy.seed);
        self.context.view.say(&format!("{FAINT}Running with -strategy={strategy} -seed={seed}{FAINT:#}"));
    }

    /// A plan that can be applied, with its warnings. Of one that failed, the part that was made is shown.
    pub async fn plan(
        &self,
        session: &Session<'_>,
        state: State,
        request: &Request,
    ) -> Result<(Arc<Plan>, Diagnostics)> {
        self.announce();
        let (mut plan, mut diagnostics) = session.plan(state, request).await;
        self.monitor.clear();
        if let Err(refusals) = self.check_deferrals(&plan, &session.project.config) {
            diagnostics.extend(refusals);
            plan.errored = true;
        }
        if plan.errored {
            if !self.context.interrupt.is_requested() {
                self.show(session, &plan, &Diagnostics::default());
            }
            return Err(diagnostics);
        }
        let plan = Arc::new(plan);
        // The process ends with the command, and freeing a large plan piece by piece would only delay that.
        std::mem::forget(plan.clone());
        Ok((plan, diagnostics))
    }

    /// Under `-allow-deferral=false`, fails with an error for each deferral.
    pub fn check_deferrals(&self, plan: &Plan, config: &Config) -> Result<()> {
        if self.flags.allow_deferral {
            return Ok(());
        }
        plan.deferred.iter().map(|deferral| refusal(deferral, config)).collect::<Diagnostics>().or(())
    }

    pub fn show(&self, session: &Session<'_>, plan: &Plan, warnings: &Diagnostics) {
        let view = &self.context.view;
        self.monitor.clear();
        view.copy_stream(|| stream::plan(plan));
        view.terminal.print(&match view.format {
            Format::Stream => stream::plan(plan),
            _ => plan_text(plan, session.engine.schemas(), self.flags.show_sensitive),
        });
        view.report(warnings);
        self.summarise(session, plan);
    }

    /// Others read a job's summary, so `-show-sensitive` does not hold for it.
    pub fn summarise(&self, session: &Session<'_>, plan: &Plan) {
        let heading = if plan.errored { "settle: plan (failed, and only a part)" } else { "settle: plan" };
        job_summary::add(&self.context.view, heading, || plan_text(plan, session.engine.schemas(), false));
    }
}

fn refusal(Deferral { target, why }: &Deferral, config: &Config) -> Diagnostic {
    let detail = format!(
        "It is deferred because {}, and -allow-deferral=false forbids that. First apply what it needs, with -target.",
        postponed(why),
    );
    let error = Diagnostic::error(format!("Cannot plan {target} yet"), detail);
    match declaration(target, config) {
        Some(span) => error.at(span),
        None => error,
    }
}

fn declaration<'a>(target: &Target, config: &'a Config) -> Option<&'a Span> {
    match target {
        Target::Resource(InstanceAddr { resource, .. }) => {
            Some(&config.modules.get(&resource.module.path())?.resources.get(&resource.name)?.span)
        }
        Target::Module(module) => {
            let path = module.path();
            let (parent, call) = path.parent()?;
            Some(&config.modules.get(&parent)?.calls.get(call)?.span)
        }
    }
}
