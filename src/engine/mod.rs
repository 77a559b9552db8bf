//! The one loop that owns the state: it validates, plans and applies, round by round, and emits events.

mod applying;
mod conditions;
mod connections;
mod drive;
mod ephemeral;
mod event;
mod moves;
mod planning;
mod prepare;
mod recent;
mod relations;
mod rounds;
mod secrets;
mod validate;
mod visit;
mod world;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub use event::*;
use futures_util::future::LocalBoxFuture;
pub use relations::{stored_ids, stored_relations};
use tokio::time::Instant;

use self::connections::Connections;
use self::prepare::Prepared;
use self::recent::Recent;
use self::rounds::Earlier;
pub use self::secrets::Secrets;
use self::world::{Phase, World};
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr, ProviderSource};
use crate::config::Config;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostics, Result, Span};
use crate::order::References;
use crate::plan::{Plan, Request};
use crate::provider::Providers;
use crate::rules::{Rules, Traits};
use crate::scheduler::Policy;
use crate::schema::Schemas;
use crate::state::State;
use crate::store::Recorder;
use crate::value::Value;

/// Is told each event, with the time since the engine was made.
pub type Observer = dyn Fn(Duration, Event);

/// All that a run is given.
pub struct Setup {
    pub config: Arc<Config>,
    /// The values given for root variables, unconverted, each with the place in a file that gave it.
    pub inputs: BTreeMap<Str, (Value, Option<Span>)>,
    pub providers: Arc<dyn Providers>,
    pub rules: Arc<Rules>,
    pub policy: Policy,
    /// The root module's directory. Provisioners run here, and functions read files from here.
    pub dir: PathBuf,
    /// What `path.cwd` gives.
    pub cwd: PathBuf,
    pub workspace: Str,
    /// Where to remember what recent runs wrote, which makes those objects suspects.
    pub recent_file: Option<PathBuf>,
    pub observer: Box<Observer>,
    /// Once true: start nothing new, ask providers to stop, wait for calls in flight, and save.
    pub interrupt: tokio::sync::watch::Receiver<bool>,
}

/// Runs on one thread, on a current-thread tokio runtime whose clock may be paused.
pub struct Engine {
    setup: Setup,
    began: Instant,
    references: Rc<References>,
    prepared: Prepared,
    connections: Connections,
    secrets: Secrets,
    recent: Recent,
}

/// The end of an apply, good or bad. The state has been saved unless the diagnostics say otherwise.
pub struct Applied {
    pub state: State,
    /// Summed over the rounds.
    pub report: Report,
    pub diagnostics: Diagnostics,
    /// A later round was not approved.
    pub declined: bool,
}

/// Shows the plan of a later round, with its diagnostics, and says whether to apply it.
pub type Approve<'a> = dyn FnMut(Arc<Plan>, Diagnostics) -> LocalBoxFuture<'a, bool> + 'a;

impl Engine {
    /// Fetches the schemas of the providers that the configuration and `state` use, and checks the configuration against them.
    pub async fn new(setup: Setup, state: &State) -> Result<Self> {
        let began = Instant::now();
        let mut diagnostics = Diagnostics::default();
        let prepared = diagnostics.keep(Prepared::new(&setup.config, state, &*setup.providers).await);
        let references = diagnostics.keep(References::new(&setup.config, state.resources.keys().map(|it| it.block())));
        let Some((prepared, references)) = prepared.zip(references) else { return Err(diagnostics) };
        let recent = Recent::new(setup.recent_file.clone());
        let (connections, secrets) = Default::default();
        let engine = Self { setup, began, references: Rc::new(references), prepared, connections, secrets, recent };
        engine.learn_variables(|name| engine.setup.inputs.get(name).map(|(given, _)| given));
        Ok(engine)
    }

    /// Learns the secret root variables even if nothing evaluates them, since a provisioner may print its environment.
    fn learn_variables<'v>(&self, given: impl Fn(&Str) -> Option<&'v Value>) {
        for variable in self.setup.config.root().variables.values().filter(|it| it.sensitive || it.ephemeral) {
            if let Ok(value) = crate::eval::variable(variable, given(&variable.name).cloned(), None) {
                self.secrets.learn(&value);
            }
        }
    }

    pub fn schemas(&self) -> &BTreeMap<ProviderSource, Arc<dyn Schemas>> {
        &self.prepared.schemas
    }

    /// Checks all that can be checked without variables, state or a configured provider.
    pub async fn validate(&self) -> Diagnostics {
        validate::run(self).await
    }

    /// If the diagnostics have errors, the plan is `errored`.
    pub async fn plan(&self, state: State, request: &Request) -> (Plan, Diagnostics) {
        planning::plan(self, state, request, &Earlier::default()).await
    }

    /// Applies one round and, given `approve`, plans and applies the rounds after it.
    pub async fn apply(&self, plan: Arc<Plan>, recorder: &dyn Recorder, approve: Option<&mut Approve<'_>>) -> Applied {
        rounds::apply(self, plan, recorder, approve).await
    }

    /// `state` with the object of that id at `address`, and any warnings.
    pub async fn import(&self, state: State, address: &InstanceAddr, id: &str) -> Result<(State, Diagnostics)> {
        planning::import(self, state, address, id).await
    }

    /// Evaluates in the root module against `state`, as `console` does.
    pub async fn evaluate(&self, state: &State, expr: &Expr) -> Result<Value> {
        let world = World::new(self, Phase::Console, state.clone(), jiff::Timestamp::now())?;
        let value = world.site(&world.root()).evaluate(expr);
        value.map_err(|own| world.take_diagnostics().into_iter().chain(own).collect())
    }

    /// `text` without any of the secrets that this engine has met.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    /// Shuts the providers down in order.
    pub async fn close(&self) {
        self.connections.close().await;
    }

    /// The graph, with any of these blocks added that it lacks.
    fn references_with(&self, blocks: std::collections::BTreeSet<BlockAddr>) -> Result<Rc<References>> {
        if blocks.iter().all(|block| self.references.block_id(block.clone()).is_some()) {
            return Ok(self.references.clone());
        }
        References::new(&self.setup.config, blocks).map(Rc::new)
    }

    fn traits(&self, provider: &ProviderSource, address: &InstanceAddr) -> Traits {
        self.setup.rules.traits(provider, address.type_name())
    }

    /// Whether this run, or one just before it, wrote or deleted the object.
    fn is_recent(&self, visit: &visit::Visit, object: &Value) -> bool {
        let names = self.setup.rules.names_of(&visit.provider_address.config.source, visit.address.type_name(), object);
        names.into_iter().any(|name| self.recent.contains(name))
    }

    /// How many reads to make at once where the scheduler does not make them.
    fn reads_at_once(&self) -> usize {
        const UNLESS_CAPPED: usize = 10;
        self.setup.policy.parallelism.map_or(UNLESS_CAPPED, std::num::NonZeroUsize::get)
    }

    fn emit(&self, event: Event) {
        (self.setup.observer)(self.began.elapsed(), event);
    }

    fn is_interrupted(&self) -> bool {
        *self.setup.interrupt.borrow()
    }
}
