//! A life made of a module's own tests: each file's runs under faults, and then its clean-up under faults.
//!
//! Invariant: however it ends, what the tests' states hold is destroyed.

use std::sync::Arc;

use async_trait::async_trait;

use super::faults::LifeStep;
use super::harness::{Harness, Ran};
use super::oracles::{Oracle, Violation};
use crate::diagnostic::{Blame, Diagnostic, Diagnostics, Result};
use crate::engine::Setup;
use crate::state::{Doubt, State};
use crate::testing::{self, FileRun, Hosts, Journal, Left, Stage, Status, Suite};

#[derive(Default)]
pub struct Ending {
    /// Only a provider's last words may still hold a secret.
    pub violation: Option<(LifeStep, Violation)>,
    /// The errors, if it ended at a create in doubt.
    pub doubt: Option<Diagnostics>,
    pub has_left_objects: bool,
}

#[async_trait(?Send)]
impl Stage for Harness<'_> {
    fn setup(&self) -> Setup {
        self.setup_for(&self.subject.inputs, self.subject.policy.strategy, Box::new(|_, _| {}))
    }

    async fn journal(&self) -> Result<Option<Journal>> {
        Ok(None)
    }

    fn is_interrupted(&self) -> bool {
        false
    }

    fn is_verbose(&self) -> bool {
        false
    }
}

pub async fn live(harness: &Harness<'_>, suite: &Suite) -> Result<Ending> {
    let (hosts, mut ending) = (Arc::new(Hosts::default()), Ending::default());
    for case in &suite.cases {
        let file = FileLife { harness, file_run: FileRun::new(harness, case, &hosts, harness.conditions().seed) };
        let lived = file.live().await;
        if file.has_objects() {
            harness.calm().await?;
            file.file_run.clean_up().await;
        }
        ending = Ending { has_left_objects: file.has_objects(), ..lived? };
        if ending.violation.is_some() || ending.doubt.is_some() {
            break;
        }
    }
    hosts.close().await;
    Ok(ending)
}

struct FileLife<'a> {
    harness: &'a Harness<'a>,
    file_run: FileRun<'a>,
}

fn violated(step: LifeStep, violation: Violation) -> Ending {
    Ending { violation: Some((step, violation)), ..Ending::default() }
}

fn words(error: &Diagnostic) -> String {
    let place = error.span.as_ref().map(|span| format!(" ({span})")).unwrap_or_default();
    format!("{}{place}\n{}", error.summary, error.detail).trim().to_owned()
}

impl FileLife<'_> {
    async fn live(&self) -> Result<Ending> {
        let (harness, file) = (self.harness, &self.file_run.case.file);
        for (at, run) in file.runs.iter().enumerate() {
            harness.begin(LifeStep::Apply)?;
            let mut outcome = self.file_run.run(at).await;
            // As in any life, a command that a fault has stopped gets a second go in the calm.
            if outcome.status == Status::Error && self.provider_fault(&outcome.diagnostics).is_none() {
                harness.calm().await?;
                outcome = self.file_run.run(at).await;
            }
            let oracle = if outcome.status == Status::Fail { Oracle::Assertion } else { Oracle::Converges };
            let name = format!("{}, run {:?}", file.name, run.name);
            if let Some(ending) = self.judge(LifeStep::Apply, oracle, name, outcome.diagnostics)? {
                return Ok(ending);
            }
        }
        harness.calm().await?;
        if let Some(violation) = self.audit(false)? {
            return Ok(violated(LifeStep::Apply, violation));
        }

        harness.begin(LifeStep::Destroy)?;
        let errors = |left: Vec<Left>| left.into_iter().flat_map(|left| left.diagnostics).collect::<Diagnostics>();
        let mut diagnostics = errors(self.file_run.clean_up().await);
        harness.calm().await?;
        if diagnostics.has_errors() && self.provider_fault(&diagnostics).is_none() {
            diagnostics = errors(self.file_run.clean_up().await);
            harness.calm().await?;
        }
        if let Some(ending) = self.judge(LifeStep::Destroy, Oracle::Converges, file.name.clone(), diagnostics)? {
            return Ok(ending);
        }
        Ok(self.audit(true)?.map(|violation| violated(LifeStep::Destroy, violation)).unwrap_or_default())
    }

    /// How the life ends, if a run or a clean-up with these diagnostics ends it. An error violates `oracle`.
    fn judge(&self, step: LifeStep, oracle: Oracle, name: String, diagnostics: Diagnostics) -> Result<Option<Ending>> {
        self.harness.check_permitted()?;
        if let Some(violation) = self.provider_fault(&diagnostics) {
            return Ok(Some(violated(step, violation)));
        }
        if self.file_run.states().iter().any(|(_, state)| !state.doubts.is_empty()) {
            return Ok(Some(Ending { doubt: Some(diagnostics), ..Ending::default() }));
        }
        let Some(error) = diagnostics.iter().find(|each| each.is_error()) else { return Ok(None) };
        let violation = match &error.subject {
            Some(resource) => {
                Violation { oracle, resource: Some(resource.clone()), message: format!("In {name}:\n{}", words(error)) }
            }
            None => Violation { oracle, resource: Some(name), message: words(error) },
        };
        Ok(Some(violated(step, violation)))
    }

    fn provider_fault(&self, diagnostics: &Diagnostics) -> Option<Violation> {
        if let Some((resource, last_words)) = self.harness.crash().cloned() {
            return Some(Violation { oracle: Oracle::NoCrash, resource, message: last_words.trim().into() });
        }
        let breach = diagnostics.iter().find(|each| each.blame == Blame::Provider)?;
        Some(Violation { oracle: Oracle::PlanContract, resource: breach.subject.clone(), message: words(breach) })
    }

    fn has_objects(&self) -> bool {
        self.file_run.states().iter().any(|(_, state)| !Journal::remains(state).is_empty())
    }

    /// Compares the cloud with the real objects of all states together.
    fn audit(&self, is_destroyed: bool) -> Result<Option<Violation>> {
        let mut all = State::default();
        for (_, state) in self.file_run.states() {
            for (mut address, instance) in state.instances() {
                if instance.current.as_ref().is_some_and(|object| !testing::is_real(object)) {
                    continue;
                }
                // Two states may use the same address.
                while all.instance(&address).is_some() {
                    address = Doubt::aside(&address);
                }
                all.put(&address, instance.clone());
            }
        }
        let ran = Ran { state: all, diagnostics: Diagnostics::default(), planned: true, converged: true };
        Ok(self.harness.audit(&ran)?.violation(true, is_destroyed))
    }
}
