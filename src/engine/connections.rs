//! Starts and configures providers when they are first needed, and again after a crash.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::visit::{describe, message_of};
use super::world::{Each, Phase, Site, World};
use crate::address::{InstanceKey, ProviderConfigAddr, ProviderInstanceAddr};
use crate::config::{ProviderBinding, ProviderBlock, ProviderKey, Repetition};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval::{Expansion, Form};
use crate::provider::{Problem, Provider};
use crate::rules::{Activity, Class, Failure};
use crate::scheduler::Strategy;
use crate::value::{Type, Value};

/// The pause before a provider whose configuration met a passing error is tried again.
const CONFIGURE_INTERVAL: Duration = Duration::from_secs(2);

/// Which configuration of a provider a call gets while applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    /// As the plan saw it. Deletes use this, since they may have to go before the writes that it refers to.
    AsPlanned,
    /// Made anew, once the writes that it refers to are done.
    AfterWrites,
}

/// One provider instance under one configuration.
pub struct Connection {
    address: ProviderInstanceAddr,
    config: Value,
    starting: tokio::sync::Mutex<()>,
    status: RefCell<Status>,
    /// What the data sources that tell where its objects are have said.
    pub facts: tokio::sync::OnceCell<Vec<Option<Value>>>,
    /// Hashes of the configurations that it has validated without a word.
    pub validated: RefCell<HashSet<u64>>,
}

#[derive(Clone)]
enum Status {
    Down,
    Up(Arc<dyn Provider>),
    Failed,
}

/// Connections outlast a plan, so that the apply after it need not start the same providers again.
#[derive(Default)]
pub struct Connections(RefCell<Vec<Rc<Connection>>>);

/// The connections of one walk.
#[derive(Default)]
pub struct Links(RefCell<HashMap<(ProviderInstanceAddr, Timing), Link>>);

/// `None` where the configuration could not be evaluated.
type Link = Option<Rc<Connection>>;

impl Links {
    /// The connection that planning has used, if it has needed one.
    pub fn as_planned(&self, address: &ProviderInstanceAddr) -> Option<Rc<Connection>> {
        self.0.borrow().get(&(address.clone(), Timing::AsPlanned))?.clone()
    }
}

impl Connection {
    pub fn config(&self) -> &Value {
        &self.config
    }

    pub fn running(&self) -> Option<Arc<dyn Provider>> {
        match &*self.status.borrow() {
            Status::Up(provider) => Some(provider.clone()),
            _ => None,
        }
    }

    /// Makes the next call start another process. True for the first caller to notice the crash of this one.
    pub fn lose(&self, crashed: &Arc<dyn Provider>) -> bool {
        let is_current = matches!(&*self.status.borrow(), Status::Up(provider) if Arc::ptr_eq(provider, crashed));
        if is_current {
            self.status.replace(Status::Down);
        }
        is_current
    }
}

impl Connections {
    fn running(&self) -> Vec<Arc<dyn Provider>> {
        self.0.borrow().iter().filter_map(|connection| connection.running()).collect()
    }

    pub async fn stop(&self) {
        join_all(self.running().iter().map(|provider| provider.stop())).await;
    }

    pub async fn close(&self) {
        let running = self.running();
        self.0.take();
        join_all(running.iter().map(|provider| provider.close())).await;
    }

    fn get(&self, address: &ProviderInstanceAddr, config: Value, timing: Timing) -> Rc<Connection> {
        let mut all = self.0.borrow_mut();
        let reusable = |it: &&Rc<Connection>| {
            timing == Timing::AsPlanned
                && it.address == *address
                && it.config == config
                && !matches!(*it.status.borrow(), Status::Failed)
        };
        all.iter().find(reusable).cloned().unwrap_or_else(|| {
            let status = RefCell::new(Status::Down);
            let connection = Rc::new(Connection {
                address: address.clone(),
                config,
                starting: Default::default(),
                facts: Default::default(),
                validated: Default::default(),
                status,
            });
            all.push(connection.clone());
            connection
        })
    }
}

impl Site<'_, '_> {
    /// The provider instance that a resource instance at this site uses.
    pub fn provider(&self, binding: &ProviderBinding) -> Result<Option<ProviderInstanceAddr>> {
        let address =
            |key| Some(self.world.engine.prepared.spelt(ProviderInstanceAddr { config: binding.config.clone(), key }));
        let (value, expr) = match &binding.key {
            None => return Ok(address(InstanceKey::None)),
            Some(ProviderKey::Resource(expr)) => (self.evaluate(expr)?, expr),
            Some(ProviderKey::Call(path, expr)) => {
                let mut frames = std::iter::successors(Some(&self.frame), |frame| frame.parent.as_ref());
                let called =
                    frames.find(|frame| frame.module.path == *path).expect("a binding comes from an enclosing call");
                let caller = called.parent.as_ref().expect("a called module has a caller");
                (self.world.site(caller).with_each(called.each.clone()).evaluate(expr)?, expr)
            }
        };
        let key = value.convert(&Type::String).ok().filter(|key| key.marks().is_empty() && !key.is_null()).ok_or_else(
            || {
                let detail =
                    "The key of a provider instance must be a string that is not null, sensitive or ephemeral.";
                Diagnostic::error("Invalid provider instance key", detail).at(&expr.span)
            },
        )?;
        Ok(key.as_str().and_then(|key| address(InstanceKey::Str(key.clone()))))
    }
}

impl<'e> World<'e> {
    pub fn provider_block(&self, address: &ProviderConfigAddr) -> Option<&'e ProviderBlock> {
        self.config.modules.get(&address.module)?.providers.get(address)
    }

    pub fn connection(&self, address: &ProviderInstanceAddr, timing: Timing) -> Result<Rc<Connection>> {
        let key = (address.clone(), timing);
        if let Some(found) = self.links.0.borrow().get(&key) {
            return found.clone().ok_or_else(Diagnostics::default);
        }
        let config = self.reported(self.provider_config(address));
        if self.phase == Phase::Apply {
            self.forget_unknowns();
        }
        let connection = config.map(|config| self.engine.connections.get(address, config.unmarked_deep(), timing));
        self.links.0.borrow_mut().insert(key, connection.as_ref().ok().cloned());
        connection
    }

    pub fn is_provider_known(&self, address: &ProviderInstanceAddr) -> Result<bool> {
        Ok(self.connection(address, Timing::AsPlanned)?.config.is_wholly_known())
    }

    fn provider_config(&self, address: &ProviderInstanceAddr) -> Result<Value> {
        let missing = || {
            let detail = format!(
                "{address} is needed, by the configuration or by objects in the state, but is not configured. \
                 Keep a provider's configuration until all of its objects have been destroyed."
            );
            Diagnostics::from(Diagnostic::error("Provider configuration not present", detail))
        };
        let schema = self.engine.prepared.schemas.get(&address.config.source).ok_or_else(missing)?.provider();
        let Some(block) = self.provider_block(&address.config) else {
            let is_default =
                address.config.module.is_root() && address.config.alias.is_none() && address.key == InstanceKey::None;
            return if is_default { Ok(schema.block.empty()) } else { Err(missing()) };
        };
        let Some(form) = self.engine.prepared.providers.get(&address.config) else {
            let detail = format!("{address} has required arguments. Add a provider block that sets them.");
            let lacking = Form::new(&block.body, &schema.block).err().unwrap_or_default();
            return Err(lacking
                .into_iter()
                .chain([Diagnostic::error("Invalid provider configuration", detail)])
                .collect());
        };
        let instances = self.instances_of(&address.config.module)?;
        let site = self.site(instances.frames.first().ok_or_else(missing)?);
        let repetition = block.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
        let expansion = site.guarded(Expansion::of(&repetition, &site))?;
        if !matches!(expansion, Expansion::Unknown) && !expansion.contains(&address.key) {
            return Err(missing());
        }
        let config = site.with_each(Each::of(&expansion, &address.key)).fill(form)?;
        self.engine.secrets.learn(&schema.block.mark_sensitive(&config));
        Ok(config)
    }

    /// The running provider. A failure to configure it is reported once.
    pub async fn connect(&self, connection: &Connection) -> Result<Arc<dyn Provider>> {
        if let Status::Up(provider) = &*connection.status.borrow() {
            return Ok(provider.clone());
        }
        let _only_starter = connection.starting.lock().await;
        let status = connection.status.borrow().clone();
        let started = match status {
            Status::Up(provider) => Ok(provider),
            Status::Failed => Err(Diagnostics::default()),
            Status::Down => self.reported(self.start(connection).await),
        };
        connection.status.replace(started.clone().map_or(Status::Failed, Status::Up));
        started
    }

    async fn start(&self, connection: &Connection) -> Result<Arc<dyn Provider>> {
        let (setup, address) = (&self.engine.setup, &connection.address);
        let source = &address.config.source;
        // What this run has just made, such as a database server, may take a while to answer.
        let patience = if self.engine.recent.has_written() {
            setup.policy.patience
        } else {
            setup.policy.grace.min(setup.policy.patience)
        };
        let began = Instant::now();
        loop {
            let provider = setup.providers.start(source).await?;
            let (problems, crashed) = configure(&*provider, &connection.config).await;
            let form = self.engine.prepared.providers.get(&address.config);
            let form = form.filter(|_| self.provider_block(&address.config).is_some_and(|block| !block.implied));
            let diagnostics: Diagnostics =
                problems.iter().map(|problem| describe(problem, form).about(address)).collect();
            if !diagnostics.has_errors() {
                self.report(diagnostics);
                return Ok(provider);
            }
            provider.close().await;
            let message = message_of(&problems);
            let failure = Failure {
                provider: source,
                arguments: None,
                type_name: "",
                address: None,
                activity: Activity::Read,
                message: &message,
            };
            let passing = crashed || matches!(setup.rules.classify(&failure).class, Class::Retry(_));
            if !passing
                || setup.policy.strategy == Strategy::Strict
                || began.elapsed() >= patience
                || self.engine.is_interrupted()
            {
                return Err(diagnostics);
            }
            tokio::time::sleep(CONFIGURE_INTERVAL).await;
        }
    }
}

/// The problems, and whether the provider crashed.
async fn configure(provider: &dyn Provider, config: &Value) -> (Vec<Problem>, bool) {
    let validated = provider.validate_config(config).await;
    if validated.has_errors() {
        return (validated.problems, validated.crashed);
    }
    let configured = provider.configure(config).await;
    (validated.problems.into_iter().chain(configured.problems).collect(), configured.crashed)
}
