//! Validates, plans and applies, round by round, and emits events. `docs/architecture.md` has a map.
//!
//! Invariant: imports go one way, from the face in this file down to the parts that own their data.

mod action;
mod applying;
mod candidates;
mod checks;
mod deprecations;
mod destroy;
mod doubts;
mod drive;
mod ephemeral;
mod error;
mod event;
mod holders;
mod inspection;
mod learnt;
mod leases;
mod leftovers;
mod limits;
mod lists;
mod misreads;
mod moves;
mod operations;
mod other_stacks;
mod planning;
mod pool;
mod prepare;
mod providers;
mod recent;
mod relations;
mod reporter;
mod rounds;
mod run;
mod scope;
mod secrets;
mod unfinished_actions;
mod validate;
mod waits;
mod walk;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::applying::Applied;
pub use self::candidates::Sighting;
pub use self::checks::{is_about_a_check, is_false_condition};
pub use self::event::*;
pub use self::inspection::Inspection;
use self::planning::EarlierRounds;
pub use self::planning::{Found, Listing};
pub use self::recent::RecentFile;
pub use self::relations::{stored_ids, stored_relations};
pub use self::rounds::Approve;
use self::run::Run;
pub use self::run::{Observer, Setup};
use self::scope::Phase;
pub use self::secrets::Secrets;
use self::walk::Walk;
use crate::address::{InstanceAddr, ProviderSource, Target};
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostics, Result};
use crate::plan::{MissingDependency, Plan, Request};
use crate::provider::ImportKey;
use crate::schema::Schemas;
use crate::state::State;
use crate::store::Recorder;
use crate::value::Value;

/// Runs on one thread, on a current-thread tokio runtime whose clock may be paused.
pub struct Engine {
    run: Run,
}

impl Engine {
    /// Fetches the schemas of the providers that the configuration and `state` use, and checks the configuration against them.
    pub async fn new(setup: Setup, state: &State) -> Result<Self> {
        let run = Run::new(setup, state).await?;
        if !run.prepared.errors.is_empty() {
            return Err(run.watching(validate::all_errors(&run)).await);
        }
        Ok(Self { run })
    }

    pub fn schemas(&self) -> &BTreeMap<ProviderSource, Arc<dyn Schemas>> {
        &self.run.prepared.schemas
    }

    /// Checks all that can be checked without variables, state or a configured provider.
    pub async fn validate(&self) -> Diagnostics {
        self.run.watching(validate::validate(&self.run)).await
    }

    /// If the diagnostics have errors, the plan is `errored`.
    pub async fn plan(&self, state: State, request: &Request) -> (Plan, Diagnostics) {
        self.run.watching(planning::plan(&self.run, state, request, &EarlierRounds::default())).await
    }

    /// Applies one round and, given `approve`, plans and applies the rounds after it.
    pub async fn apply(&self, plan: Arc<Plan>, recorder: &dyn Recorder, approve: Option<&mut Approve<'_>>) -> Applied {
        self.run.watching(rounds::apply(&self.run, plan, recorder, approve)).await
    }

    /// The dependencies that earlier runs have found, and that the configuration still lacks.
    pub fn learnt_dependencies(&self) -> Result<Vec<MissingDependency>> {
        Ok(self.run.learnt.missing(&*self.run.references_for(&State::default())?))
    }

    /// Applies every round without asking.
    pub async fn apply_all(&self, plan: Arc<Plan>, recorder: &dyn Recorder) -> Applied {
        self.apply(plan, recorder, Some(&mut |_, _| Box::pin(async { true }))).await
    }

    /// The root module as `plan` foresees it or, given the state that its apply has left, as it is.
    pub fn inspect(&self, plan: &Plan, applied: Option<&State>) -> Result<Inspection<'_>> {
        Inspection::new(&self.run, plan, applied)
    }

    /// `state` with the object of that id at `address`, and any warnings.
    pub async fn import(&self, state: State, address: &InstanceAddr, id: &str) -> Result<(State, Diagnostics)> {
        let (state, diagnostics) = self.import_all(state, &[(address.clone(), ImportKey::Id(id.into()))]).await;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((state, diagnostics)) }
    }

    /// One that fails does not hold the others back.
    pub async fn import_all(&self, state: State, imports: &[(InstanceAddr, ImportKey)]) -> (State, Diagnostics) {
        self.run.watching(planning::import(&self.run, state, imports)).await
    }

    /// A `resource` block for each import that lacks one, and any warnings. With `targets`, only those are referred to.
    pub async fn generate(
        &self,
        state: State,
        targets: &[Target],
    ) -> Result<(BTreeMap<InstanceAddr, String>, Diagnostics)> {
        self.run.watching(planning::generate(&self.run, state, targets)).await
    }

    /// Runs the `list` blocks. If the diagnostics have errors, some are missing.
    pub async fn query(&self, state: State, generates: bool) -> (Vec<Listing>, Diagnostics) {
        self.run.watching(planning::query(&self.run, state, generates)).await
    }

    /// Looks for the objects of these creates in doubt, and changes nothing. Also gives any warnings.
    pub async fn look_for_doubted(
        &self,
        state: &State,
        addresses: &[InstanceAddr],
    ) -> Result<(BTreeMap<InstanceAddr, Sighting>, Diagnostics)> {
        planning::look_for_doubted(&self.run, state, addresses).await
    }

    /// Evaluates in the root module against `state`, as `console` does.
    pub async fn evaluate(&self, state: &State, expr: &Expr) -> Result<Value> {
        let walk = Walk::new(&self.run, Phase::Console, state.clone(), jiff::Timestamp::now())?;
        let value = walk.names.root_scope().evaluate(expr);
        value.map_err(|own| walk.take_diagnostics().into_iter().chain(own.into_diagnostics()).collect())
    }

    /// `text` without any of the secrets that this engine has met.
    pub fn redact(&self, text: &str) -> String {
        self.run.secrets.redact_all(text)
    }

    /// Shuts the providers down in order.
    pub async fn close(&self) {
        self.run.pool.close().await;
    }
}
