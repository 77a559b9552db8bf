//! One life of a configuration: apply, change and destroy, each under faults and then judged in the calm.
//!
//! Invariant: however a life on real processes ends, what its state holds is destroyed.

use std::collections::{BTreeMap, BTreeSet};

use super::faults::{Conditions, Faults, Injection, LifeStep};
use super::footprint::Footprint;
use super::harness::{Harness, Ran};
use super::oracles::{Oracle, Violation};
use super::schedule::Seen;
use super::subject::{Clock, Inputs, Subject};
use super::test_life;
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, Secrets};
use crate::plan::{Action, Change, Plan, PlanMode, Request};
use crate::sim::{Cloud, Weather};
use crate::state::State;
use crate::testing::Suite;

pub struct Life {
    /// Its message holds no secret.
    pub violation: Option<(LifeStep, Violation)>,
    /// It ended early, at a create in doubt that was reported by name and that only a person could resolve.
    pub doubtful: bool,
    pub seen: Vec<Seen>,
    /// What each apply left, if it came to its end or had a command without faults in which to get there.
    pub footprints: BTreeMap<LifeStep, Footprint>,
    /// It may have left objects in an API that the next life will use.
    pub littered: bool,
    /// The kinds of API object that the oracles pass over, without secrets.
    pub untracked: BTreeSet<String>,
}

/// Why a life ends before its time.
enum End {
    Violated(Violation),
    /// With the errors of the last command.
    Doubtful(Diagnostics),
    Error(Diagnostics),
}

impl<D: Into<Diagnostics>> From<D> for End {
    fn from(diagnostics: D) -> Self {
        Self::Error(diagnostics.into())
    }
}

fn blamed(oracle: Oracle, error: &Diagnostic) -> End {
    let message = format!("{}\n{}", error.summary, error.detail).trim().to_owned();
    End::Violated(Violation { oracle, resource: error.subject.clone(), message })
}

fn first_error(oracle: Oracle, diagnostics: &Diagnostics) -> End {
    let silent = Diagnostic::error("The run stopped before its end.", "");
    blamed(oracle, diagnostics.iter().find(|it| it.is_error()).unwrap_or(&silent))
}

impl Life {
    pub async fn live(subject: &Subject, conditions: &Conditions) -> Result<Self> {
        Self::within(Harness::new(subject, conditions).await?).await
    }

    /// Without faults or lag. Each `number` gets other simulated ids, so that twins differ in all that follows from one.
    pub async fn live_as_twin(subject: &Subject, seed: u64, number: u32) -> Result<Self> {
        let cloud = Cloud::in_memory(Weather::default());
        cloud.skip_ids(number);
        let conditions = Conditions { seed, faults: Faults::NONE, lag: false };
        Self::within(Harness::around(subject, &conditions, cloud).await?).await
    }

    async fn within(harness: Harness<'_>) -> Result<Self> {
        let subject = harness.subject;
        if let Some(suite) = &subject.tests {
            return Self::of_tests(&harness, suite).await;
        }
        let state = State::default();
        let engine = engine_for(&harness, &subject.inputs, &state).await?;
        let mut course =
            Course { harness: &harness, engine, state, step: LifeStep::Apply, footprints: BTreeMap::new() };
        let end = course.all_steps().await.err();
        let trouble = harness.trouble();

        let Course { engine, mut state, step, footprints, .. } = course;
        if end.is_some() && subject.clock() == Clock::Wall && !state.resources.is_empty() {
            harness.calm().await?;
            state = harness.run(&engine, state, PlanMode::Destroy).await.state;
        }
        engine.close().await;
        harness.check_permitted()?;
        let doubtful = matches!(end, Some(End::Doubtful(_)));
        let is_calm = harness.conditions().faults.is_none();
        if let Some(trouble) = trouble.filter(|_| is_calm && end.is_some()) {
            return Err(trouble.into());
        }
        let violation = match end {
            // It would be no finding, and every life after it would end there too, having tested nothing.
            Some(End::Doubtful(errors)) if is_calm && subject.clock() == Clock::Wall => {
                return Err(doubtful_without_faults(errors));
            }
            Some(End::Error(diagnostics)) => return Err(diagnostics),
            Some(End::Violated(it)) => Some((step, Violation { message: engine.redact(&it.message), ..it })),
            Some(End::Doubtful(_)) | None => None,
        };
        let left = doubtful || !state.resources.is_empty() || violation.as_ref().is_some_and(|it| is_loss(it.1.oracle));
        let untracked = subject.untracked().iter().map(|kind| engine.redact(kind)).collect();
        Ok(Self {
            violation,
            doubtful,
            footprints,
            seen: harness.take_seen()?,
            littered: left && harness.shares_an_api(),
            untracked,
        })
    }

    async fn of_tests(harness: &Harness<'_>, suite: &Suite) -> Result<Self> {
        // Each run has its own engine, and this learns the secrets of them all.
        let secrets = Secrets::of_process();
        let ending = test_life::live(harness, suite).await?;
        harness.check_permitted()?;
        let (doubtful, is_calm) = (ending.doubt.is_some(), harness.conditions().faults.is_none());
        if let Some(trouble) = harness.trouble().filter(|_| is_calm && (doubtful || ending.violation.is_some())) {
            return Err(trouble.into());
        }
        if let Some(errors) = ending.doubt.filter(|_| is_calm && harness.subject.clock() == Clock::Wall) {
            return Err(doubtful_without_faults(errors));
        }
        let left = ending.has_left_objects || ending.violation.as_ref().is_some_and(|it| is_loss(it.1.oracle));
        Ok(Self {
            violation: ending
                .violation
                .map(|(step, it)| (step, Violation { message: secrets.redact(&it.message), ..it })),
            doubtful,
            footprints: BTreeMap::new(),
            seen: harness.take_seen()?,
            littered: left && harness.shares_an_api(),
            untracked: harness.subject.untracked().iter().map(|kind| secrets.redact(kind)).collect(),
        })
    }

    /// The faults that struck.
    pub fn faults(&self) -> Vec<Injection> {
        self.seen.iter().filter_map(|seen| Some(seen.injection(seen.fault?))).collect()
    }
}

fn is_loss(oracle: Oracle) -> bool {
    matches!(oracle, Oracle::NoDuplicate | Oracle::NoLeak | Oracle::NoLostObject)
}

fn doubtful_without_faults(mut errors: Diagnostics) -> Diagnostics {
    let detail = "It ended at a create in doubt, so no fault was tried. The object may exist.";
    errors.push(Diagnostic::error("The configuration fails without faults", detail));
    errors
}

async fn engine_for(harness: &Harness<'_>, inputs: &Inputs, state: &State) -> Result<Engine> {
    harness.engine(inputs, harness.subject.policy.strategy, state, Box::new(|_, _| {})).await
}

/// A life under way.
struct Course<'a> {
    harness: &'a Harness<'a>,
    engine: Engine,
    state: State,
    step: LifeStep,
    footprints: BTreeMap<LifeStep, Footprint>,
}

impl Course<'_> {
    async fn all_steps(&mut self) -> Result<(), End> {
        self.take(LifeStep::Apply).await?;
        if let Some(inputs) = &self.harness.subject.changed {
            self.engine.close().await;
            self.engine = engine_for(self.harness, inputs, &self.state).await?;
            self.take(LifeStep::Change).await?;
        }
        self.take(LifeStep::Destroy).await
    }

    async fn take(&mut self, step: LifeStep) -> Result<(), End> {
        self.step = step;
        self.harness.begin(step)?;
        let ran = self.run().await?;
        let end = self.finish(ran).await;
        // A step that fails even without faults is compared too, since what it lacks often says why.
        let is_comparable = matches!(end, Ok(()) | Err(End::Violated(_))) && self.state.doubts.is_empty();
        if is_comparable && step != LifeStep::Destroy {
            let mut footprint = self.harness.take_footprint()?;
            for field in footprint.fields_mut() {
                field.path = self.engine.redact(&field.path);
            }
            self.footprints.insert(step, footprint);
        }
        end
    }

    /// Brings the step to its end without faults, after the command that met them.
    async fn finish(&mut self, mut ran: Ran) -> Result<(), End> {
        if !ran.converged {
            // A second command has new processes. Some providers remember a failure for as long as they live.
            if self.harness.subject.clock() == Clock::Wall {
                self.engine.close().await;
            }
            ran = self.run().await?;
        }
        if !ran.named_doubts().is_empty() {
            self.resolve_doubts(&ran.diagnostics).await?;
            ran = self.run().await?;
        }
        if !ran.planned && self.state.resources.is_empty() {
            // Nothing exists and no fault strikes, so the configuration itself is wrong.
            return Err(End::Error(ran.diagnostics));
        }
        if !ran.converged {
            return Err(first_error(Oracle::Converges, &ran.diagnostics));
        }
        if self.step == LifeStep::Destroy { Ok(()) } else { self.plan_again().await }
    }

    /// Does what the reports ask of a user: looks in the cloud, and imports the object or clears the doubt.
    async fn resolve_doubts(&mut self, errors: &Diagnostics) -> Result<(), End> {
        let unheld = self.harness.audit_ledger(&self.state)?;
        let made: BTreeMap<_, _> =
            unheld.lost.iter().filter_map(|thing| thing.resource.as_ref().zip(thing.ids.first())).collect();
        for (address, doubt) in std::mem::take(&mut self.state.doubts) {
            let (id, is_taken) = (made.get(&address.to_string()), self.state.instance(&address).is_some());
            // Traffic does not say by which id a provider imports, and an import cannot depose an object.
            if doubt.provider.config.source != ProviderSource::sim() || is_taken {
                return Err(End::Doubtful(errors.clone()));
            }
            if let Some(id) = id {
                let imported = self.engine.import(self.state.clone(), &address, id).await;
                self.state = imported.map_err(|errors| first_error(Oracle::Converges, &errors))?.0;
            }
        }
        Ok(())
    }

    /// One command, after which the faults have ended.
    async fn run(&mut self) -> Result<Ran, End> {
        let destroys = self.step == LifeStep::Destroy;
        let mode = if destroys { PlanMode::Destroy } else { PlanMode::Normal };
        let ran = self.harness.run(&self.engine, std::mem::take(&mut self.state), mode).await;
        self.state = ran.state.clone();
        self.harness.calm().await?;
        self.check_provider(&ran.diagnostics)?;
        self.harness.audit(&ran)?.violation(ran.converged, destroys).map_or(Ok(ran), |it| Err(End::Violated(it)))
    }

    fn check_provider(&self, diagnostics: &Diagnostics) -> Result<(), End> {
        self.harness.check_permitted()?;
        if let Some((resource, words)) = self.harness.crash().cloned() {
            return Err(End::Violated(Violation { oracle: Oracle::NoCrash, resource, message: words.trim().into() }));
        }
        let breach = diagnostics.iter().find(|it| it.blame == crate::diagnostic::Blame::Provider);
        breach.map_or(Ok(()), |breach| Err(blamed(Oracle::PlanContract, breach)))
    }

    async fn plan_again(&self) -> Result<(), End> {
        self.harness.watch_reads();
        let (plan, diagnostics) = self.engine.plan(self.state.clone(), &Request::default()).await;
        self.check_provider(&diagnostics)?;
        if plan.errored {
            return Err(first_error(Oracle::EmptyPlan, &diagnostics));
        }
        unwanted_change(&plan).map_or(Ok(()), |violation| Err(End::Violated(violation)))
    }
}

fn unwanted_change(plan: &Plan) -> Option<Violation> {
    let acts = |change: &&Change| !matches!(change.action, Action::NoOp | Action::Read);
    let (resource, message) = if let Some(change) = plan.changes.iter().find(acts) {
        let verb = match change.action {
            Action::Create => "create",
            Action::Update => "update",
            Action::Delete => "delete",
            Action::Forget => "forget",
            _ => "replace",
        };
        let fields = change.after.fields().into_iter().flat_map(|fields| fields.iter());
        let differing = fields.filter(|(name, after)| {
            after.is_wholly_known() && change.before.get(name).is_some_and(|before| before != after)
        });
        let names: Vec<&str> = differing.map(|(name, _)| &**name).collect();
        let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
        (Some(change.address.to_string()), format!("The next plan would {verb} {}{names}.", change.address))
    } else if let Some((name, _)) = plan.outputs.iter().find(|(_, output)| output.action != Action::NoOp) {
        (None, format!("The next plan would change the output {name:?}."))
    } else {
        (None, format!("The next plan still defers {}.", plan.deferred.first()?.target))
    };
    Some(Violation { oracle: Oracle::EmptyPlan, resource, message })
}
