//! Evaluates provider blocks, once in each walk, and hands out clients for the providers so configured.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::client::ResourceClient;
use crate::address::{InstanceAddr, InstanceKey, ProviderConfigAddr, ProviderInstanceAddr};
use crate::config::{Config, ProviderBinding, ProviderBlock, ProviderKey, Repetition};
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Error, Result};
use crate::engine::pool::Connection;
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::engine::scope::{EvalScope, Namespace, RepetitionData};
use crate::eval::{CheckedBody, Expansion};
use crate::lifecycle::Client;
use crate::rules::Activity;
use crate::value::{Type, Value};

/// Which configuration of a provider a call gets while applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    /// As the plan saw it. Deletes use this, since they may have to go before the writes that it refers to.
    AsPlanned,
    /// Made anew, once the writes that it refers to are done.
    AfterWrites,
}

/// `None` where the configuration could not be evaluated, which has been reported.
type Evaluated = Option<Rc<Connection>>;

pub struct ProviderConfigs<'e> {
    run: &'e Run,
    names: Rc<Namespace<'e>>,
    reporter: Rc<Reporter>,
    evaluated: RefCell<HashMap<(ProviderInstanceAddr, Timing), Evaluated>>,
}

pub fn provider_block<'c>(config: &'c Config, address: &ProviderConfigAddr) -> Option<&'c ProviderBlock> {
    config.modules.get(&address.module)?.providers.get(address)
}

impl<'e> ProviderConfigs<'e> {
    pub fn new(run: &'e Run, names: Rc<Namespace<'e>>, reporter: Rc<Reporter>) -> Self {
        Self { run, names, reporter, evaluated: RefCell::default() }
    }

    /// The provider instance that a resource instance in `scope` uses, or `None` if its key is not known yet.
    pub fn instance_for(
        &self,
        scope: &EvalScope<'_, 'e>,
        binding: &ProviderBinding,
    ) -> Result<Option<ProviderInstanceAddr>> {
        let address = |key| self.run.prepared.spelt(ProviderInstanceAddr { config: binding.config.clone(), key });
        let (value, expr) = match &binding.key {
            None => return Ok(Some(address(InstanceKey::None))),
            Some(ProviderKey::Resource(expr)) => (scope.evaluate(expr)?, expr),
            Some(ProviderKey::Call(path, expr)) => {
                let called = scope.module.ancestry().find(|instance| instance.module.path == *path);
                let call_scope = called.and_then(|called| self.names.call_scope(called));
                (call_scope.expect("a binding comes from an enclosing call").evaluate(expr)?, expr)
            }
        };
        let Some(key) = value.convert(&Type::String).ok().filter(|key| key.marks().is_empty() && !key.is_null()) else {
            let detail = "The key of a provider instance must be a string that is not null, sensitive or ephemeral.";
            return Err(Diagnostic::error("Invalid provider instance key", detail).at(&expr.span).into());
        };
        Ok(key.as_str().map(|key| address(InstanceKey::Str(key.clone()))))
    }

    pub fn is_known(&self, address: &ProviderInstanceAddr) -> Result<bool> {
        Ok(self.connection(address, Timing::AsPlanned)?.config.is_wholly_known())
    }

    /// The connection that planning has used, if it has needed one.
    pub fn as_planned(&self, address: &ProviderInstanceAddr) -> Option<Rc<Connection>> {
        self.evaluated.borrow().get(&(address.clone(), Timing::AsPlanned))?.clone()
    }

    /// A client for one attempt at `activity`. Fails with `Error::ProviderDown` until the provider is configured.
    pub fn client<'c>(
        &'c self,
        address: &'c InstanceAddr,
        provider: &'c ProviderInstanceAddr,
        timing: Timing,
        activity: Activity,
    ) -> Result<ResourceClient<'c>> {
        let prepared = &self.run.prepared;
        let (block, source) = (address.resource.block(), &provider.config.source);
        let schema =
            prepared.schema(source, &block.name, &*self.run.setup.providers).map_err(|it| it.about(address))?;
        let meta = match prepared.provider_meta.get(&(block.module.clone(), source.clone())) {
            Some(body) => Some(self.names.root_scope().evaluate_body(body)?),
            None => None,
        };
        let connection = self.connection(provider, timing)?;
        let (may_defer, warnings) = (true.into(), RefCell::default());
        let calls = Client { provider: connection.provider()?, schema, address, meta, may_defer, warnings };
        Ok(ResourceClient::new(self.run, &self.reporter, calls, connection, provider, activity))
    }

    fn connection(&self, address: &ProviderInstanceAddr, timing: Timing) -> Result<Rc<Connection>> {
        let key = (address.clone(), timing);
        if let Some(found) = self.evaluated.borrow().get(&key) {
            return found.clone().ok_or(Error::Reported);
        }
        let config = self.reporter.keep(self.evaluate(address));
        // A delete does not wait for what its provider refers to, so later readers must not get what it saw.
        self.names.forget_early_results();
        let connection = config.map(|config| match timing {
            Timing::AsPlanned => self.run.pool.shared(address, config.unmarked_deep()),
            Timing::AfterWrites => self.run.pool.add(address, config.unmarked_deep()),
        });
        self.evaluated.borrow_mut().insert(key, connection.as_ref().ok().cloned());
        connection
    }

    fn evaluate(&self, address: &ProviderInstanceAddr) -> Result<Value> {
        let missing = || {
            let detail = format!(
                "{address} is needed, by the configuration or by objects in the state, but is not configured. \
                 Keep a provider's configuration until all of its objects have been destroyed."
            );
            Error::from(Diagnostic::error("Provider configuration not present", detail))
        };
        let schema = self.run.prepared.schemas.get(&address.config.source).ok_or_else(missing)?.provider();
        let Some(block) = provider_block(self.run.config(), &address.config) else {
            let is_default =
                address.config.module.is_root() && address.config.alias.is_none() && address.key == InstanceKey::None;
            return if is_default { Ok(schema.block.empty()) } else { Err(missing()) };
        };
        if let Some(instances) = &block.evaluated {
            let config = instances.get(&address.key).ok_or_else(missing)?;
            self.run.secrets.learn(&schema.block.mark_sensitive(config));
            return Ok(config.clone());
        }
        // An empty block that lacks required arguments was let through, in case nothing would use it.
        let Some(body) = self.run.prepared.providers.get(&address.config) else {
            let detail = format!("{address} has required arguments. Add a provider block that sets them.");
            let mut errors = CheckedBody::new(&block.body, &schema.block).err().unwrap_or_default();
            errors.push(Diagnostic::error("Invalid provider configuration", detail));
            return Err(errors.into());
        };

        let modules = self.names.instances_of(&address.config.module)?;
        let scope = self.names.scope(modules.known.first().ok_or_else(missing)?);
        let expansion = scope.expand(&block.for_each.clone().map_or(Repetition::Single, Repetition::ForEach))?;
        if !matches!(expansion, Expansion::Unknown) && !expansion.contains(&address.key) {
            return Err(missing());
        }
        let config = scope.with_repetition(RepetitionData::of(&expansion, &address.key)).evaluate_body(body)?;
        self.run.secrets.learn(&schema.block.mark_sensitive(&config));
        Ok(config)
    }
}
