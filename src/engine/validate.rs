//! Evaluates the whole configuration with nothing known, and lets unconfigured providers check it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use super::Engine;
use super::conditions::Stage;
use super::visit::{describe, misplaced_ephemeral};
use super::world::{Each, Phase, Site, World};
use crate::address::{BlockAddr, InstanceKey, ProviderConfigAddr, ProviderSource};
use crate::diagnostic::{Diagnostics, Result, Severity};
use crate::eval::Form;
use crate::lifecycle::LocalExec;
use crate::order::Node;
use crate::provider::{Problem, Provider};
use crate::state::State;
use crate::value::Value;

pub async fn run(engine: &Engine) -> Diagnostics {
    let world = match World::new(engine, Phase::Validate, State::default(), jiff::Timestamp::now()) {
        Ok(world) => world,
        Err(errors) => return errors,
    };
    let mut validator = Validator { world: &world, providers: BTreeMap::new() };
    for id in world.references.all() {
        let checked = match world.references.node(id) {
            Node::Resource(block) => validator.resource(block).await,
            Node::Provider(address) => validator.provider_block(address).await,
            _ => world.evaluate_node(id, Severity::Error),
        };
        world.reported(checked).ok();
    }
    for provider in validator.providers.values() {
        provider.close().await;
    }
    world.take_diagnostics()
}

struct Validator<'w, 'e> {
    world: &'w World<'e>,
    providers: BTreeMap<ProviderSource, Arc<dyn Provider>>,
}

impl<'w, 'e> Validator<'w, 'e> {
    async fn provider(&mut self, source: &ProviderSource) -> Result<Arc<dyn Provider>> {
        Ok(match self.providers.entry(source.clone()) {
            Entry::Occupied(running) => running.get().clone(),
            Entry::Vacant(absent) => absent.insert(self.world.engine.setup.providers.start(source).await?).clone(),
        })
    }

    fn site(&self, module: &crate::address::ModulePath) -> Result<Site<'w, 'e>> {
        let instances = self.world.instances_of(module)?;
        Ok(self.world.site(instances.frames.first().expect("each module has one instance")).with_each(Each::unknown()))
    }

    fn report(&self, problems: &[Problem], form: &Form, subject: &dyn std::fmt::Display) {
        self.world.report(problems.iter().map(|it| describe(it, Some(form)).about(subject)).collect::<Diagnostics>());
    }

    async fn provider_block(&mut self, address: &ProviderConfigAddr) -> Result<()> {
        // An empty block may be completed from the environment when the provider is configured.
        let is_empty = self
            .world
            .provider_block(address)
            .is_none_or(|it| it.body.attributes.is_empty() && it.body.blocks.is_empty());
        let Some(form) = self.world.engine.prepared.providers.get(address).filter(|_| !is_empty) else { return Ok(()) };
        let config = self.site(&address.module)?.fill(form)?.unmarked_deep();
        let reply = self.provider(&address.source).await?.validate_config(&config).await;
        self.report(&reply.problems, form, address);
        Ok(())
    }

    async fn resource(&mut self, block: &BlockAddr) -> Result<()> {
        let world = self.world;
        let Some((resource, prepared)) = world.config.resource(block).zip(world.engine.prepared.resources.get(block))
        else {
            return Ok(());
        };
        let site = self.site(&block.module)?.with_self(Value::unknown(prepared.schema.block.ty().clone()));
        let address = site.frame.address.resource(&block.name).instance(InstanceKey::None);
        world.expansion(&site.frame, resource).ok();
        for (stage, conditions) in
            [(Stage::Precondition, &resource.preconditions), (Stage::Postcondition, &resource.postconditions)]
        {
            // A condition that is false already may belong to a block that gets no instances.
            world.reported(site.require(stage, conditions, &address, Severity::Warning)).ok();
        }
        for provisioner in &resource.provisioners {
            world.reported(LocalExec::form(provisioner).and_then(|form| site.fill(&form))).ok();
        }
        let config = site.fill(&prepared.form)?;
        misplaced_ephemeral(&prepared.schema.block, Some(&prepared.form), &config, &address)?;
        let provider = self.provider(&resource.provider.config.source).await?;
        let reply = provider.validate(block.name.mode, &block.name.type_name, &config.unmarked_deep()).await;
        self.report(&reply.problems, &prepared.form, &address);
        Ok(())
    }
}
