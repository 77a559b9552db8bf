//! One pass through a test file: its states, the runs that plan and apply on them, and their clean-up.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::Instant;

use super::assertions::AssertScope;
use super::clean_up;
use super::expected;
use super::journal::{Journal, Note};
use super::outcome::{Left, Outcome, Shown, Status};
use super::prepare::{Preparation, Prepared};
use super::scope::{Memory, TestScope};
use super::stand_ins::{Hosts, TestProviders, has_made_up_objects};
use super::suite::Case;
use crate::Str;
use crate::config::{Dialect, Module, TestCommand, TestRun};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, Secrets, Setup, is_about_a_check};
use crate::plan::{Plan, PlanMode, Request};
use crate::state::State;
use crate::store::{Recorder, Unrecorded};
use crate::value::{Marks, Value};

/// Where tests run: in a working directory, or under faults.
#[async_trait(?Send)]
pub trait Stage {
    /// For one engine. The test puts in its own configuration and inputs, and its mocks before the providers.
    fn setup(&self) -> Setup;
    /// A new, empty state on disk, unless nothing here needs to outlast the process.
    async fn journal(&self) -> Result<Option<Journal>>;
    fn is_interrupted(&self) -> bool;
    /// Whether outcomes are to have the plan or the state.
    fn is_verbose(&self) -> bool;
}

pub struct FileRun<'a> {
    pub stage: &'a dyn Stage,
    pub case: &'a Case,
    hosts: &'a Arc<Hosts>,
    seed: u64,
    memory: Memory,
    /// Those that have passed from one run to another, which no single engine knows.
    secrets: Secrets,
    /// By state key. A run takes its own out while it lasts.
    states: RefCell<BTreeMap<Str, Held>>,
    applies: Cell<usize>,
    /// Every run would repeat the module's warnings.
    warned: RefCell<HashSet<(String, String, Option<String>)>>,
}

#[derive(Default)]
struct Held {
    state: State,
    journal: Option<Journal>,
    last: Option<LastApply>,
}

/// What a state is destroyed with.
struct LastApply {
    /// Counts the applies of the file.
    number: usize,
    run: Str,
    prepared: Prepared,
}

/// A run that has come as far as its plan.
struct Planned {
    prepared: Prepared,
    engine: Engine,
    plan: Arc<Plan>,
    diagnostics: Diagnostics,
}

impl Held {
    fn recorder(&self) -> &dyn Recorder {
        match &self.journal {
            Some(journal) => &journal.store,
            None => &Unrecorded,
        }
    }
}

impl<'a> FileRun<'a> {
    pub fn new(stage: &'a dyn Stage, case: &'a Case, hosts: &'a Arc<Hosts>, seed: u64) -> Self {
        let (memory, secrets, states, applies, warned) = Default::default();
        Self { stage, case, hosts, seed, memory, secrets, states, applies, warned }
    }

    /// Takes over a state that an earlier test has left, so that it can be cleaned up. `at` is the run of its note.
    pub async fn resume(&self, at: usize, note: Note, journal: Journal, state: State) -> Result<()> {
        self.memory.variables.replace(note.variables);
        self.memory.outputs.replace(note.outputs);
        let held = Held { state, journal: Some(journal), last: None };
        let key = &self.case.file.runs[at].state_key;
        self.states.borrow_mut().insert(key.clone(), held);

        let setup = self.stage.setup();
        if setup.workspace != note.workspace {
            let detail = format!(
                "It ran in the workspace {:?}, which may decide where its objects are. Select that one.",
                note.workspace
            );
            return Err(Diagnostic::error("Cannot destroy what an earlier test left", detail).into());
        }
        let scope = TestScope::new(&self.case.file, &self.case.subjects[at], &self.memory, &setup.dir);
        let prepared = self.prepare(at, &scope, self.case.dialect()).await?;
        let last = LastApply { number: 0, run: note.run, prepared };
        self.states.borrow_mut().entry(key.clone()).or_default().last = Some(last);
        Ok(())
    }

    /// By their keys.
    pub fn states(&self) -> Vec<(Str, State)> {
        self.states.borrow().iter().map(|(key, held)| (key.clone(), held.state.clone())).collect()
    }

    /// No other run with its state key may be under way.
    pub async fn run(&self, at: usize) -> Outcome {
        let (began, clock) = (jiff::Timestamp::now(), Instant::now());
        let key = &self.case.file.runs[at].state_key;
        let mut held = self.states.borrow_mut().remove(key).unwrap_or_default();
        let ran = self.try_run(at, &mut held).await;
        let mut outcome =
            ran.unwrap_or_else(|diagnostics| Outcome { status: Status::Error, diagnostics, ..Outcome::default() });
        clean_up::redirect_doubts(&held.state, &mut outcome.diagnostics);
        self.states.borrow_mut().insert(key.clone(), held);
        Outcome { began: Some(began), took: clock.elapsed(), diagnostics: self.tidied(outcome.diagnostics), ..outcome }
    }

    async fn try_run(&self, at: usize, held: &mut Held) -> Result<Outcome> {
        let (run, dir) = (&self.case.file.runs[at], self.stage.setup().dir);
        let scope = TestScope::new(&self.case.file, &self.case.subjects[at], &self.memory, &dir);
        let mut planned = self.plan(at, &scope, self.case.dialect(), &held.state).await?;

        // OpenTofu makes up a mock's values while planning, which a module written for Terraform may not survive.
        let is_thwarted = |planned: &Planned| is_thwarted(run, scope.module, &planned.diagnostics);
        if self.case.is_dialect_open() && planned.prepared.has_stand_ins() && is_thwarted(&planned) {
            planned.engine.close().await;
            match self.plan(at, &scope, Dialect::Terraform, &held.state).await {
                Ok(mut second) if !is_thwarted(&second) => {
                    second.diagnostics.push(planned_as_terraform());
                    planned = second;
                }
                Ok(second) => second.engine.close().await,
                Err(_) => {}
            }
        }

        let judged = self.judge(run, &scope, &planned, held).await;
        planned.engine.close().await;
        let redacted = |mut diagnostics: Diagnostics| {
            diagnostics.iter_mut().for_each(|each| each.detail = planned.engine.redact(&each.detail));
            diagnostics
        };
        judged.map(|outcome| Outcome { diagnostics: redacted(outcome.diagnostics), ..outcome }).map_err(redacted)
    }

    async fn prepare(&self, at: usize, scope: &TestScope<'_>, dialect: Dialect) -> Result<Prepared> {
        let (file, config) = (&self.case.file, &self.case.subjects[at].config);
        let preparation = Preparation { file, run: &file.runs[at], config, scope, dialect };
        let prepared = preparation.prepare(&*self.stage.setup().providers).await;
        scope.used.borrow().values().for_each(|value| self.secrets.learn(value));
        prepared.inspect(|prepared| prepared.values.values().for_each(|value| self.secrets.learn(value)))
    }

    fn setup(&self, prepared: &Prepared, state: &State) -> Setup {
        let mut setup = self.stage.setup();
        if prepared.has_stand_ins() || has_made_up_objects(state) {
            let (hosts, stand_ins) = (self.hosts.clone(), prepared.stand_ins.clone());
            setup.providers = Arc::new(TestProviders { real: setup.providers, hosts, stand_ins });
        }
        (setup.config, setup.inputs) = (prepared.config.clone(), prepared.inputs.clone());
        setup.policy.seed = self.seed;
        if !prepared.may_make_real_objects() {
            setup.recent_file = None;
        }
        setup
    }

    async fn plan(&self, at: usize, scope: &TestScope<'_>, dialect: Dialect, state: &State) -> Result<Planned> {
        let run = &self.case.file.runs[at];
        let prepared = self.prepare(at, scope, dialect).await?;
        let mut state = state.clone();
        if run.command == TestCommand::Apply {
            self.note(run, scope).add_to(&mut state)?;
        }
        let request = Request {
            mode: if run.options.refresh_only { PlanMode::RefreshOnly } else { PlanMode::Normal },
            skip_refresh: run.options.skip_refresh,
            targets: run.options.targets.clone(),
            replace: run.options.replace.clone(),
            // What the rules know of a cloud does not hold for made-up objects.
            skip_relations: prepared.has_stand_ins(),
            ..Request::default()
        };
        let engine = Engine::new(self.setup(&prepared, &state), &state).await?;
        let (plan, mut diagnostics) = engine.plan(state, &request).await;
        if self.stage.is_interrupted() && !diagnostics.has_errors() {
            diagnostics.push(Diagnostic::error("Interrupted", "A signal stopped this run."));
        }
        Ok(Planned { prepared, engine, plan: plan.into(), diagnostics })
    }

    fn note(&self, run: &TestRun, scope: &TestScope<'_>) -> Note {
        let is_secret = |name: &Str| scope.module.variables.get(name).is_some_and(|it| it.sensitive || it.ephemeral);
        let mut variables = scope.used.borrow().clone();
        // What comes from outside for no variable of the module is often a provider's credential.
        let is_undeclared =
            |name: &Str| !scope.module.variables.contains_key(name) && !self.case.file.values.contains_key(name);
        variables.retain(|name, value| !is_secret(name) && !is_undeclared(name) && value.marks_deep().is_empty());
        Note::new(
            &self.case.file.name,
            &run.name,
            self.stage.setup().workspace,
            variables,
            self.memory.outputs.borrow().clone(),
        )
    }

    /// Applies the plan if the run asks for that, and checks its expectations.
    async fn judge(&self, run: &TestRun, scope: &TestScope<'_>, planned: &Planned, held: &mut Held) -> Result<Outcome> {
        let Planned { prepared, engine, plan, .. } = planned;
        let mut diagnostics = planned.diagnostics.clone();
        let applies = run.command == TestCommand::Apply;
        if applies {
            if diagnostics.has_errors() {
                expected::explain_failed_plan(run, scope.module, &mut diagnostics);
                return Err(diagnostics);
            }
            // The apply checks them again, with more known.
            diagnostics.retain(|each| !is_about_a_check(each) && !expected::is_expected(run, scope.module, each));
            diagnostics.extend(self.apply(run, planned, held).await?);
        }
        let mut diagnostics = expected::judge(run, scope.module, diagnostics);
        let state = applies.then_some(&held.state);
        let shown = self.stage.is_verbose().then(|| Shown {
            plan: plan.clone(),
            state: state.cloned(),
            config: prepared.config.clone(),
            schemas: engine.schemas().clone(),
        });
        if diagnostics.has_errors() {
            return Ok(Outcome { status: Status::Error, diagnostics, shown, ..Outcome::default() });
        }

        let module = engine.inspect(plan, state)?;
        let (status, failures) =
            AssertScope { test: scope, values: &prepared.values, module: &module }.check(&run.asserts);
        diagnostics.extend(failures);

        let outputs = scope.module.outputs.keys().filter_map(|name| Some((name.clone(), module.output(name).ok()?)));
        let outputs = Value::object(outputs.filter(|(_, value)| !value.marks_deep().contains(Marks::EPHEMERAL)));
        self.secrets.learn(&outputs);
        self.memory.outputs.borrow_mut().insert(run.name.clone(), outputs);
        Ok(Outcome { status, diagnostics, shown, ..Outcome::default() })
    }

    async fn apply(&self, run: &TestRun, planned: &Planned, held: &mut Held) -> Result<Diagnostics> {
        if held.journal.is_none() && planned.prepared.may_make_real_objects() {
            held.journal = self.stage.journal().await?;
        }
        let number = self.applies.replace(self.applies.get() + 1);
        held.last = Some(LastApply { number, run: run.name.clone(), prepared: planned.prepared.clone() });
        let applied = planned.engine.apply_all(planned.plan.clone(), held.recorder()).await;
        held.state = applied.state;
        Ok(applied.diagnostics)
    }

    /// Destroys each state, the one that was last applied to first. It can be asked again for what it has left.
    pub async fn clean_up(&self) -> Vec<Left> {
        self.destroy_all(false).await
    }

    /// Like [`Self::clean_up`], but takes the only object that matches a create in doubt for the test's own.
    pub async fn clean_up_with_matches(&self) -> Vec<Left> {
        self.destroy_all(true).await
    }

    async fn destroy_all(&self, takes_matches: bool) -> Vec<Left> {
        let mut all: Vec<_> = self.states.take().into_iter().collect();
        all.sort_by_key(|(_, held)| std::cmp::Reverse(held.last.as_ref().map(|last| last.number)));
        let mut left = Vec::new();
        for (key, mut held) in all {
            if let Some(last) = held.last.as_ref().filter(|_| clean_up::has_objects(&held.state)) {
                let path = held.journal.as_ref().map(|journal| journal.path.clone());
                let mut setup = self.setup(&last.prepared, &held.state);
                // The first signal asks for just this. The second ends the process, and leaves the journal.
                setup.interrupt = tokio::sync::watch::channel(false).1;
                setup.policy.deadline = None;
                let is_only_mocked = self.case.is_dialect_open() && !last.prepared.may_make_real_objects();
                let job = clean_up::Job {
                    recorder: held.recorder(),
                    path: path.as_deref(),
                    ignores_prevent_destroy: last.prepared.dialect == Dialect::Terraform || is_only_mocked,
                    skips_relations: last.prepared.has_stand_ins(),
                    takes_matches,
                };
                let (state, diagnostics) = job.destroy(setup, held.state.clone()).await;
                let (instances, diagnostics) = (Journal::remains(&state), self.tidied(diagnostics));
                if !instances.is_empty() || !diagnostics.is_empty() {
                    left.push(Left { run: last.run.clone(), instances, path, diagnostics });
                }
                held.state = state;
            }
            self.states.borrow_mut().insert(key, held);
        }
        left
    }

    /// Unlocks the states, and removes those that hold nothing.
    pub async fn close(&self) -> Vec<Left> {
        let mut left = Vec::new();
        for Held { state, journal, last } in self.states.take().into_values() {
            let Some(journal) = journal else { continue };
            let path = Some(journal.path.clone());
            if let Err(diagnostics) = journal.close(&state).await {
                let run = last.map(|last| last.run).unwrap_or_default();
                left.push(Left { run, instances: Vec::new(), path, diagnostics });
            }
        }
        left
    }

    /// Without secrets, and without the warnings that have been given before.
    fn tidied(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        let mut warned = self.warned.borrow_mut();
        diagnostics
            .retain(|it| it.is_error() || warned.insert((it.summary.clone(), it.detail.clone(), it.subject.clone())));
        for each in diagnostics.iter_mut() {
            (each.summary, each.detail) = (self.secrets.redact(&each.summary), self.secrets.redact(&each.detail));
        }
        diagnostics
    }
}

/// Whether these diagnostics of its plan keep the run from its assertions.
fn is_thwarted(run: &TestRun, module: &Module, diagnostics: &Diagnostics) -> bool {
    let is_tolerated = |each: &Diagnostic| run.command == TestCommand::Plan && expected::is_expected(run, module, each);
    diagnostics.iter().any(|each| each.is_error() && !is_tolerated(each))
}

fn planned_as_terraform() -> Diagnostic {
    let detail = "With the values that OpenTofu makes up for mocks, the plan fails. So it was made again as Terraform \
                  makes it, with those values unknown. To choose one way, put dialect = \"terraform\" or \"opentofu\" \
                  in settle.hcl.";
    Diagnostic::warning("Planned as Terraform does", detail)
}
