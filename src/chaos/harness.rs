//! The surroundings of one run: its own simulated cloud and proxy, and engines whose providers go through them.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::endpoints::{self, Endpoints};
use super::faults::{Conditions, Faults, LifeStep};
use super::footprint::{Footprint, Trace};
use super::oracles::Audit;
use super::proxy::{Access, Api, Dialect, Fronts, Proxy};
use super::schedule::{FaultSchedule, Seen};
use super::subject::{Inputs, Subject};
use super::wrapper::{FaultyProviders, Junction};
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, Observer, Setup};
use crate::plan::{PlanMode, Request};
use crate::scheduler::{Ending, Strategy};
use crate::sim::{Cloud, FileError, Weather};
use crate::state::State;
use crate::store::{Recorder, Unrecorded};
use crate::value::Value;

pub struct Harness<'a> {
    pub subject: &'a Subject,
    junction: Arc<Junction>,
    /// How many of the simulated cloud's calls the schedule knows of.
    noted: Cell<usize>,
}

/// The end of one command.
pub struct Ran {
    pub state: State,
    pub diagnostics: Diagnostics,
    /// The plan had no errors.
    pub planned: bool,
    pub converged: bool,
}

fn unreadable(error: FileError) -> Diagnostic {
    Diagnostic::error("Cannot read the simulated cloud", format!("{error}."))
}

impl Ran {
    /// Plans and applies every round without asking.
    pub(super) async fn by(engine: &Engine, state: State, mode: PlanMode, recorder: &dyn Recorder) -> Self {
        let (plan, mut diagnostics) = engine.plan(state.clone(), &Request { mode, ..Request::default() }).await;
        if plan.errored || diagnostics.has_errors() {
            return Self { state, diagnostics, planned: false, converged: false };
        }
        let applied = engine.apply_all(Arc::new(plan), recorder).await;
        diagnostics.extend(applied.diagnostics);
        let converged = !diagnostics.has_errors() && applied.report.ending == Ending::Finished;
        Self { state: applied.state, diagnostics, planned: true, converged }
    }

    /// The creates that are in doubt, and that this command reported by name.
    pub fn named_doubts(&self) -> BTreeSet<String> {
        let named: BTreeSet<&String> = self.diagnostics.iter().filter_map(|it| it.subject.as_ref()).collect();
        self.state.doubts.keys().map(ToString::to_string).filter(|address| named.contains(address)).collect()
    }
}

impl<'a> Harness<'a> {
    pub async fn new(subject: &'a Subject, conditions: &Conditions) -> Result<Self> {
        Self::around(subject, conditions, Cloud::in_memory(Weather::default())).await
    }

    /// With this as the simulated cloud. An API is emptied first, if the subject says how.
    pub async fn around(subject: &'a Subject, conditions: &Conditions, cloud: Cloud) -> Result<Self> {
        subject.check_reach()?;
        if let Some(reset) = &subject.reset {
            reset.run().await?;
        }
        let schedule = Arc::new(FaultSchedule::new(conditions.clone()));
        let junction = Junction {
            providers: subject.providers.clone(),
            cloud,
            proxy: Proxy::new(schedule.clone()),
            schedule,
            endpoints: Endpoints::new(subject.surroundings.clone()),
            configured: subject.configured.clone(),
            forbidden: OnceLock::new(),
            crash: OnceLock::new(),
        };
        Ok(Self { subject, junction: Arc::new(junction), noted: Cell::new(0) })
    }

    pub fn conditions(&self) -> &Conditions {
        self.junction.schedule.conditions()
    }

    pub async fn engine(
        &self,
        inputs: &Inputs,
        strategy: Strategy,
        state: &State,
        observer: Box<Observer>,
    ) -> Result<Engine> {
        Engine::new(self.setup_for(inputs, strategy, observer), state).await
    }

    pub(super) fn setup_for(&self, inputs: &Inputs, strategy: Strategy, observer: Box<Observer>) -> Setup {
        let subject = self.subject;
        let mut policy = subject.policy.clone();
        (policy.strategy, policy.seed) = (strategy, self.conditions().seed);
        Setup {
            config: subject.config.clone(),
            inputs: inputs.clone(),
            providers: Arc::new(FaultyProviders(self.junction.clone())),
            rules: subject.rules.clone(),
            policy,
            dir: subject.surroundings.dir.clone(),
            cwd: subject.surroundings.dir.clone(),
            workspace: subject.workspace.clone(),
            recent_file: None,
            observer,
            // A run that has begun goes on to its destroy.
            interrupt: tokio::sync::watch::channel(false).1,
        }
    }

    pub async fn run(&self, engine: &Engine, state: State, mode: PlanMode) -> Ran {
        Ran::by(engine, state, mode, &Unrecorded).await
    }

    /// Fails if a provider has been kept from an API that it may not use.
    pub fn check_permitted(&self) -> Result<()> {
        self.junction.forbidden.get().map_or(Ok(()), |refusal| Err(refusal.clone().into()))
    }

    /// Lets the faults of this step loose.
    pub fn begin(&self, step: LifeStep) -> Result<()> {
        self.note_calls()?;
        self.junction.schedule.begin(step);
        self.junction.cloud.set_weather(self.conditions().weather());
        Ok(())
    }

    /// Ends the faults, and waits until every replica of the simulated cloud has caught up.
    pub async fn calm(&self) -> Result<()> {
        self.note_calls()?;
        self.junction.schedule.calm();
        self.junction.cloud.set_weather(Conditions { faults: Faults::NONE, ..self.conditions().clone() }.weather());
        tokio::time::sleep(self.junction.cloud.lag_left().map_err(unreadable)?).await;
        Ok(())
    }

    fn note_calls(&self) -> Result<()> {
        let calls = self.junction.cloud.ledger().map_err(unreadable)?.calls;
        calls.iter().skip(self.noted.replace(calls.len())).for_each(|call| self.junction.schedule.note(call));
        Ok(())
    }

    /// How many calls the APIs have had, simulated or not.
    pub fn api_calls(&self) -> Result<usize> {
        self.note_calls().map(|()| self.junction.schedule.api_calls())
    }

    pub(super) fn take_seen(&self) -> Result<Vec<Seen>> {
        self.note_calls().map(|()| self.junction.schedule.take_seen())
    }

    /// The instance and the last words of the first provider that crashed by itself.
    pub(super) fn crash(&self) -> Option<&(Option<String>, String)> {
        self.junction.crash.get()
    }

    /// The proxy's URL for the API that `AWS_ENDPOINT_URL` names, for an engine that is not ours.
    pub fn aws_endpoint(&self) -> Result<Option<String>> {
        let Some(url) = self.subject.aws_for_peer()? else { return Ok(None) };
        let may_leave_loopback = self.subject.surroundings.allow_remote;
        let api = Api { url, dialect: Dialect::ByConvention, access: Access::default(), may_leave_loopback };
        Ok(Some(self.junction.proxy.front(&api)?))
    }

    /// For an engine that is not ours: the settings that send every configuration of a provider through the proxy.
    /// Our own runs must have come first.
    pub async fn settings_for_peer(&self, source: &ProviderSource) -> Result<BTreeMap<String, Value>> {
        if !endpoints::has_api(source) || &*source.name == "aws" {
            return Ok(BTreeMap::new());
        }
        let Junction { providers, endpoints, proxy, .. } = &*self.junction;
        let schema = providers.schemas(source).await?.provider();
        let mut routes = Vec::new();
        for config in self.subject.configurations(source) {
            routes.push(endpoints.changes(source, &schema.block, &config, proxy)?);
        }
        routes.dedup();
        let name = &source.name;
        if routes.len() > 1 {
            let detail = format!(
                "Provider {name} has configurations that need different ways through the proxy. For another engine, \
                 they must all name one server and one client certificate."
            );
            return Err(Diagnostic::error("Cannot compare with another engine", detail).into());
        }
        if routes.is_empty() && !self.subject.surroundings.allow_remote {
            let cause =
                format!("settle's own runs never started provider {name}, so it cannot tell where that connects.");
            return Err(endpoints::forbidden(&cause).into());
        }
        Ok(routes.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Whether any call could be counted or struck at an API.
    pub fn has_proxy(&self) -> bool {
        self.junction.proxy.is_in_use()
    }

    /// Why calls do not get through to an API, if they do not.
    pub fn trouble(&self) -> Option<Diagnostic> {
        self.junction.proxy.trouble()
    }

    /// Whether what this run leaves behind would be in the way of the next.
    pub fn shares_an_api(&self) -> bool {
        let has_api = self.has_proxy() || self.junction.endpoints.are_in_use();
        self.subject.reset.is_none() && (has_api || self.subject.surroundings.allow_remote)
    }

    pub(super) fn audit_ledger(&self, state: &State) -> Result<Audit> {
        Ok(Audit::of_ledger(state, &self.junction.cloud.ledger().map_err(unreadable)?.live))
    }

    /// Keeps the API's answers from now on, for the footprint.
    pub(super) fn watch_reads(&self) {
        self.junction.proxy.watch_reads();
    }

    /// What the step has left so far.
    pub(super) fn take_footprint(&self) -> Result<Footprint> {
        let mut footprint = self.junction.proxy.take_footprint();
        let live = self.junction.cloud.ledger().map_err(unreadable)?.live;
        footprint.held.extend(live.iter().map(Trace::of_object));
        Ok(footprint)
    }

    /// Compares the state with the truth. Creates that were reported as in doubt are excused.
    pub fn audit(&self, ran: &Ran) -> Result<Audit> {
        let mut audit = self.audit_ledger(&ran.state)?;
        if self.junction.proxy.is_in_use() {
            let mut untracked = self.subject.untracked();
            let mut things = self.junction.proxy.things();
            things.retain(|thing| !untracked.contains(&thing.kind));
            let of_api = Audit::of_traffic(&ran.state, things);
            if !self.conditions().faults.is_none() {
                audit.add(of_api);
            } else if ran.converged {
                untracked.extend(of_api.things().map(|thing| thing.kind.clone()));
            }
        }
        audit.excuse(&ran.named_doubts());
        Ok(audit)
    }
}
