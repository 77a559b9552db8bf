//! Evaluates the whole configuration with nothing known, and lets unconfigured providers check it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use super::checks::Conditions;
use super::error::Result;
use super::lists;
use super::providers::{describe_all, misplaced_ephemeral, provider_block};
use super::run::Run;
use super::scope::{EvalScope, Hidden, Phase, RepetitionData};
use super::walk::Walk;
use crate::address::{BlockAddr, InstanceKey, ModulePath, ProviderConfigAddr, ProviderSource};
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::lifecycle::CheckedProvisioner;
use crate::order::Node;
use crate::provider::Provider;
use crate::state::State;
use crate::value::Value;

/// The errors that the schemas showed, and those that only evaluation and the providers can find in the other blocks.
pub async fn all_errors(run: &Run) -> Diagnostics {
    let mut errors = run.prepared.errors.clone();
    let is_new = |found: &Diagnostic| {
        let Some(found) = &found.span else { return true };
        let mut known = run.prepared.errors.iter().filter_map(|known| known.span.as_ref());
        !known.any(|it| it.contains(found))
    };
    errors.extend(validate(run).await.into_iter().filter(Diagnostic::is_error).filter(is_new));
    errors.sort_by_cached_key(|error| error.span.as_ref().map(|span| (span.source.name.clone(), span.start)));
    errors
}

pub async fn validate(run: &Run) -> Diagnostics {
    let walk = match Walk::new(run, Phase::Validate, State::default(), jiff::Timestamp::now()) {
        Ok(walk) => walk,
        Err(errors) => return errors,
    };
    walk.reporter.report(run.prepared.deprecations.warnings.clone());
    let mut validator = Validator { walk: &walk, providers: BTreeMap::new() };
    for id in walk.references.all() {
        let checked = match walk.references.node(id) {
            Node::Resource(block) if run.config().is_unwritten(block) => Ok(()),
            Node::Resource(block) => validator.resource(block).await,
            Node::Provider(address) => validator.provider_block(address).await,
            node => walk.checks.evaluate_node(&walk.names, run.config(), node, Severity::Error),
        };
        walk.reporter.keep(checked).ok();
    }
    lists::validate(&walk, async |source| validator.provider(source).await).await;
    for provider in validator.providers.values() {
        provider.close().await;
    }
    walk.take_diagnostics()
}

struct Validator<'w, 'e> {
    walk: &'w Walk<'e>,
    providers: BTreeMap<ProviderSource, Arc<dyn Provider>>,
}

impl<'w, 'e> Validator<'w, 'e> {
    async fn provider(&mut self, source: &ProviderSource) -> Result<Arc<dyn Provider>> {
        Ok(match self.providers.entry(source.clone()) {
            Entry::Occupied(running) => running.get().clone(),
            Entry::Vacant(absent) => absent.insert(self.walk.run.setup.providers.start(source).await?).clone(),
        })
    }

    fn scope(&self, module: &ModulePath) -> Result<EvalScope<'w, 'e>> {
        let instances = self.walk.names.instances_of(module)?;
        let only = instances.known.first().expect("each module has one instance");
        Ok(self.walk.names.scope(only).with_repetition(RepetitionData::unknown()))
    }

    async fn provider_block(&mut self, address: &ProviderConfigAddr) -> Result<()> {
        let run = self.walk.run;
        // An empty block may be completed from the environment when the provider is configured.
        let block = provider_block(run.config(), address);
        let is_empty = block.is_none_or(|it| it.body.attributes.is_empty() && it.body.blocks.is_empty());
        let Some(body) = run.prepared.providers.get(address).filter(|_| !is_empty) else { return Ok(()) };
        let config = self.scope(&address.module)?.evaluate_body(body)?.unmarked_deep();
        let reply = self.provider(&address.source).await?.validate_config(&config).await;
        self.walk.reporter.report(describe_all(&reply.problems, Some(body), address));
        Ok(())
    }

    async fn resource(&mut self, block: &BlockAddr) -> Result<()> {
        let walk = self.walk;
        let (Some(resource), Some(prepared)) =
            (walk.run.config().resource(block), walk.run.prepared.resources.get(block))
        else {
            walk.names.objects.hide(block.clone(), Hidden::Failed);
            return Ok(());
        };
        let scope = self.scope(&block.module)?.with_self(Value::unknown(prepared.schema.block.ty().clone()));
        let address = scope.module.address.resource(&block.name).instance(InstanceKey::None);

        // Each of these reports its own errors, and none of them keeps the body from being checked.
        walk.names.expansion(&scope.module, resource).ok();
        for conditions in [Conditions::before(resource), Conditions::after(resource)] {
            // A condition that is false already may belong to a block that gets no instances.
            walk.reporter.keep(walk.checks.require(&scope, conditions, &address, Severity::Warning)).ok();
        }
        for provisioner in &resource.provisioners {
            let Ok(checked) = walk.reporter.keep(CheckedProvisioner::new(provisioner)) else { continue };
            if let Ok(config) = walk.reporter.keep(scope.evaluate_body(&checked.body)) {
                walk.reporter.keep(checked.check(&config)).ok();
            }
            if let Some(connection) = &checked.connection {
                walk.reporter.keep(scope.evaluate_body(connection)).ok();
            }
        }

        let config = scope.evaluate_body(&prepared.body)?;
        misplaced_ephemeral(&prepared.schema.block, Some(&prepared.body), &config, &address)?;
        let provider = self.provider(&resource.provider.config.source).await?;
        let reply = provider.validate(block.name.mode, &block.name.type_name, &config.unmarked_deep()).await;
        walk.reporter.report(describe_all(&reply.problems, Some(&prepared.body), &address));
        Ok(())
    }
}
