//! What lasts for a whole command: what it was given, its providers, and what it has learnt.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::event::{Event, Label};
use super::learnt::{self, Learnt};
use super::pool::ProviderPool;
use super::prepare::Prepared;
use super::recent::{Recent, RecentFile};
use super::secrets::Secrets;
use super::watchdog::watching;
use crate::Str;
use crate::config::Config;
use crate::diagnostic::{Diagnostics, Result, Span};
use crate::order::References;
use crate::provider::Providers;
use crate::rules::Rules;
use crate::scheduler::Policy;
use crate::state::State;
use crate::value::Value;

/// How many reads are made at once outside the scheduler, unless `-parallelism` says.
const READS_AT_ONCE: usize = 20;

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
    /// Where to remember what recent runs wrote, which makes those objects suspects. The dependencies that runs find
    /// are kept beside it.
    pub recent_file: Option<RecentFile>,
    pub observer: Box<Observer>,
    /// Once true: start nothing new, ask providers to stop, wait for calls in flight, and save.
    pub interrupt: tokio::sync::watch::Receiver<bool>,
}

pub struct Run {
    pub setup: Setup,
    pub began: Instant,
    pub prepared: Prepared,
    pub pool: ProviderPool,
    pub secrets: Secrets,
    /// Those that the configuration itself marks, unlike a plain value in an argument that a schema calls sensitive.
    declared_secrets: Secrets,
    pub recent: Recent,
    pub learnt: Learnt,
    /// Has a permit for each read that the rules may make at once, outside the scheduler.
    pub side_reads: Semaphore,
    references: Rc<References>,
}

impl Run {
    pub async fn new(mut setup: Setup, state: &State) -> Result<Self> {
        let began = Instant::now();
        let mut diagnostics = Diagnostics::default();
        let preparing = Prepared::new(&setup.config, state, &*setup.providers);
        let deadline = deadline(&setup.policy, began);
        let prepared = diagnostics.keep(watching(&*setup.providers, &setup.interrupt, deadline, preparing).await);
        let references = diagnostics.keep(References::new(&setup.config, state.resources.keys().map(|it| it.block())));
        diagnostics.extend(prepared.iter().flat_map(|prepared| prepared.errors.iter().cloned()));
        let (Some(prepared), Some(references)) = (prepared, references) else { return Err(diagnostics) };
        let run = Self {
            began,
            prepared,
            pool: ProviderPool::default(),
            secrets: Secrets::default(),
            declared_secrets: Secrets::default(),
            learnt: Learnt::new(setup.recent_file.as_ref().map(|it| it.path.with_file_name(learnt::FILE_NAME))),
            recent: Recent::new(setup.recent_file.take()),
            side_reads: Semaphore::new(reads_at_once(&setup.policy).min(Semaphore::MAX_PERMITS)),
            references: Rc::new(references),
            setup,
        };
        run.learn_secret_variables(|name| run.setup.inputs.get(name).map(|(given, _)| given));
        for id in state.doubts.values().filter_map(|doubt| doubt.shown_id()) {
            run.secrets.learn_plain(Value::string(id));
        }
        Ok(run)
    }

    pub fn config(&self) -> &Config {
        &self.setup.config
    }

    pub fn rules(&self) -> &Rules {
        &self.setup.rules
    }

    /// The graph of references, with every block that `state` has objects of. Moves may have added some.
    pub fn references_for(&self, state: &State) -> Result<Rc<References>> {
        let stored = || state.resources.keys().map(|resource| resource.block());
        if stored().all(|block| self.references.block_id(block).is_some()) {
            return Ok(self.references.clone());
        }
        References::new(self.config(), stored()).map(Rc::new)
    }

    /// Learns the secret root variables even if nothing evaluates them, since a provisioner may print its environment.
    pub fn learn_secret_variables<'v>(&self, given: impl Fn(&Str) -> Option<&'v Value>) {
        for variable in self.config().root().variables.values().filter(|it| it.sensitive || it.ephemeral) {
            if let Ok(value) = crate::eval::variable(variable, given(&variable.name).cloned(), None) {
                self.learn_declared_secret(&value);
            }
        }
    }

    pub fn learn_declared_secret(&self, value: &Value) {
        self.secrets.learn(value);
        self.declared_secrets.learn(value);
    }

    pub fn emit(&self, event: Event) {
        (self.setup.observer)(self.began.elapsed(), event);
    }

    /// The attribute that best names an object, unless it is secret.
    pub fn label(&self, object: &Value) -> Option<Label> {
        ["id", "name"].into_iter().find_map(|name| {
            let text = object.get(name).filter(|it| (it.marks() | object.marks()).is_empty())?.as_str()?;
            // A refresh comes before the plan has shown anything. Its id may be made from a secret of the object's own,
            // or from a declared one by way of another id. Any other likeness is chance.
            let is_plain_name = object.get("name").is_some_and(|it| it.marks().is_empty() && it.as_str() == Some(text));
            let is_plain =
                (is_plain_name || object.marks_deep().is_empty()) && self.declared_secrets.redact(text) == **text;
            Some((name, if is_plain { text.clone() } else { self.secrets.redact(text).into() }))
        })
    }

    pub fn is_interrupted(&self) -> bool {
        *self.setup.interrupt.borrow()
    }

    pub fn deadline(&self) -> Option<Instant> {
        deadline(&self.setup.policy, self.began)
    }

    /// Runs `work`, and sees to it that no frozen provider keeps it from ending at a signal or the deadline.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> T {
        watching(&*self.setup.providers, &self.setup.interrupt, self.deadline(), Box::pin(work)).await
    }

    pub fn reads_at_once(&self) -> usize {
        reads_at_once(&self.setup.policy)
    }
}

fn reads_at_once(policy: &Policy) -> usize {
    policy.parallelism.map_or(READS_AT_ONCE, NonZeroUsize::get)
}

fn deadline(policy: &Policy, began: Instant) -> Option<Instant> {
    began.checked_add(policy.deadline?)
}
