//! Sets aside what cannot be planned until something has been applied, and all that depends on it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::draft::Draft;
use super::jobs::Desired;
use crate::address::{BlockAddr, InstanceAddr, InstanceKey, ModulePath, ProviderInstanceAddr, ResourceAddr, Target};
use crate::config::{Repetition, Resource};
use crate::diagnostic::Diagnostic;
use crate::engine::destroy::without_keys;
use crate::engine::error::Result;
use crate::engine::scope::{EvalScope, Hidden};
use crate::engine::walk::Walk;
use crate::order::{Node, NodeId};
use crate::plan::{Deferral, PlanMode, Postponed};
use crate::provider::DeferReason;

pub struct Deferrals<'p, 'e> {
    walk: &'p Walk<'e>,
    mode: PlanMode,
    /// For each block, the first reason that each target was given.
    by_block: RefCell<BTreeMap<NodeId, BTreeMap<Target, Postponed>>>,
}

impl<'p, 'e> Deferrals<'p, 'e> {
    pub fn new(walk: &'p Walk<'e>, mode: PlanMode) -> Self {
        Self { walk, mode, by_block: RefCell::default() }
    }

    /// Defers a block whose module instances are unknown, or that depends on something deferred. True if it did.
    pub fn defer_before_expanding(&self, id: NodeId) -> Result<bool> {
        if let Some(path) = &self.walk.names.instances_of(&self.block(id).module)?.unknown {
            let why = Postponed::InstancesUnknown(keyword(self.repetition_of(path)).into());
            self.defer(id, Target::Module(without_keys(&path.0)), why);
            return Ok(true);
        }
        let Some(ahead) = self.first_reached_from(id) else { return Ok(false) };
        self.defer_block(id, Postponed::Behind(ahead));
        Ok(true)
    }

    pub fn defer_unknown_instances(&self, draft: &Draft, id: NodeId, resource: &Resource) -> Result<()> {
        self.require_resolvable(draft, id, &resource.repetition)?;
        self.defer_block(id, Postponed::InstancesUnknown(keyword(&resource.repetition).into()));
        Ok(())
    }

    /// Fails if the instances of a module are unknown, and no later round would know them either.
    pub fn check_module_instances(&self, draft: &Draft, id: NodeId, path: &ModulePath) -> Result<()> {
        match &self.walk.names.instances_of(path)?.unknown {
            Some(unknown) if unknown == path => self.require_resolvable(draft, id, self.repetition_of(path)),
            _ => Ok(()),
        }
    }

    /// The provider of an instance, unless the instance has had to be deferred for it.
    pub fn provider_of(
        &self,
        draft: &Draft,
        desired: &Desired<'e>,
        scope: &EvalScope<'_, 'e>,
    ) -> Result<Option<ProviderInstanceAddr>> {
        let Some(provider) = self.walk.providers.instance_for(scope, &desired.resource.provider)? else {
            self.defer_instance(desired.block, &desired.address, Postponed::ProviderConfigUnknown);
            return Ok(None);
        };
        let is_deferred = self.defer_for_provider(draft, desired.block, &desired.address, &provider)?;
        Ok((!is_deferred).then_some(provider))
    }

    /// Defers an instance whose provider's configuration will be known only after this plan. True if it did.
    pub fn defer_for_provider(
        &self,
        draft: &Draft,
        id: NodeId,
        address: &InstanceAddr,
        provider: &ProviderInstanceAddr,
    ) -> Result<bool> {
        // What no round can resolve, such as `timestamp()`, is passed to the provider as unknown.
        let node = self.walk.references.id(&Node::Provider(provider.config.clone()));
        let may_resolve = self.mode == PlanMode::Normal && node.is_some_and(|node| self.may_resolve(draft, node));
        if !may_resolve || self.walk.providers.is_known(provider)? {
            return Ok(false);
        }
        if provider.key == InstanceKey::None {
            self.defer_block(id, Postponed::ProviderConfigUnknown);
        } else {
            // Its siblings may have other instances of the provider, which are known.
            self.defer_instance(id, address, Postponed::ProviderConfigUnknown);
        }
        Ok(true)
    }

    pub fn defer_as_provider_asks(&self, id: NodeId, address: &InstanceAddr, reason: DeferReason) {
        let why = match reason {
            DeferReason::ResourceConfigUnknown => Postponed::ResourceConfigUnknown,
            DeferReason::ProviderConfigUnknown => Postponed::ProviderConfigUnknown,
            DeferReason::AbsentPrerequisite => Postponed::AbsentPrerequisite,
        };
        self.defer_instance(id, address, why);
    }

    /// A deferred object may still be using something that the configuration has dropped, so that delete waits too.
    pub fn defer_deletes_in_use(&self, draft: &Draft, stored: &HashMap<NodeId, Vec<ResourceAddr>>) {
        let Some(first) = self.all().into_iter().next() else { return };
        let references = &self.walk.references;
        let in_use = self.dropped_dependencies(stored);
        let block_in_use =
            |it: &InstanceAddr| references.block_id(it.resource.block()).filter(|id| in_use.contains(id));
        if in_use.is_empty() {
            return;
        }
        for address in draft.withdraw_deletes(|address| block_in_use(address).is_some()) {
            let block = block_in_use(&address).expect("only those were withdrawn");
            self.note(block, Target::Resource(address), Postponed::InUseBy(first.target.clone()));
        }
    }

    /// Sorted, each once.
    pub fn all(&self) -> Vec<Deferral> {
        let mut all = BTreeMap::new();
        for (target, why) in self.by_block.borrow().values().flatten() {
            all.entry(target.clone()).or_insert_with(|| why.clone());
        }
        all.into_iter().map(|(target, why)| Deferral { target, why }).collect()
    }

    /// The blocks that deferred objects depend on as they are stored, but not as they are configured.
    fn dropped_dependencies(&self, stored: &HashMap<NodeId, Vec<ResourceAddr>>) -> BTreeSet<NodeId> {
        let (references, state, deferred) = (&self.walk.references, self.walk.state.borrow(), self.by_block.borrow());
        let mut dropped = BTreeSet::new();
        for address in deferred.keys().filter_map(|id| stored.get(id)).flatten() {
            let Some(resource) = state.resources.get(address) else { continue };
            for object in resource.instances.values().filter_map(|instance| instance.current.as_ref()) {
                dropped.extend(object.dependencies.iter().filter_map(|name| references.named(name)));
            }
        }
        for configured in deferred.keys().flat_map(|&id| references.reached(id)) {
            dropped.remove(&configured);
        }
        dropped
    }

    pub fn first_reached_from(&self, id: NodeId) -> Option<Target> {
        let deferred = self.by_block.borrow();
        if deferred.is_empty() {
            return None;
        }
        self.walk.references.reached(id).find_map(|block| deferred.get(&block)?.keys().next().cloned())
    }

    /// Whether applying this plan could make known what is unknown at this node.
    fn may_resolve(&self, draft: &Draft, id: NodeId) -> bool {
        let deferred = self.by_block.borrow();
        self.walk.references.reached(id).any(|block| draft.is_pending(block) || deferred.contains_key(&block))
    }

    fn require_resolvable(&self, draft: &Draft, id: NodeId, repetition: &Repetition) -> Result<()> {
        if self.mode != PlanMode::Normal || self.may_resolve(draft, id) {
            return Ok(());
        }
        let keyword = keyword(repetition);
        let detail = format!(
            "The {keyword:?} value is unknown, and nothing that this plan changes will make it known. It may depend on \
             timestamp(), uuid() or bcrypt(), which are unknown in every plan, or on an instance that -target leaves out."
        );
        let span = repetition.expr().map(|expr| expr.span.clone());
        Err(Diagnostic { span, ..Diagnostic::error(format!("Invalid {keyword} argument"), detail) }.into())
    }

    fn defer_block(&self, id: NodeId, why: Postponed) {
        self.defer(id, Target::Resource(self.block(id).without_keys()), why);
    }

    fn defer_instance(&self, id: NodeId, address: &InstanceAddr, why: Postponed) {
        self.defer(id, Target::Resource(address.clone()), why);
    }

    fn defer(&self, id: NodeId, target: Target, why: Postponed) {
        // Only a normal plan has later rounds. The others leave what they cannot know as it is stored.
        if self.mode == PlanMode::Normal {
            self.walk.names.objects.hide(self.block(id).clone(), Hidden::Deferred);
            self.note(id, target, why);
        }
    }

    fn note(&self, id: NodeId, target: Target, why: Postponed) {
        self.by_block.borrow_mut().entry(id).or_default().entry(target).or_insert(why);
    }

    fn block(&self, id: NodeId) -> &'p BlockAddr {
        self.walk.references.node(id).block().expect("only resources are deferred")
    }

    fn repetition_of(&self, path: &ModulePath) -> &Repetition {
        let (parent, call) = path.parent().expect("the root module is always known");
        &self.walk.run.config().modules[&parent].calls[call].repetition
    }
}

fn keyword(repetition: &Repetition) -> &'static str {
    match repetition {
        Repetition::ForEach(_) => "for_each",
        Repetition::Enabled(_) => "enabled",
        Repetition::Count(_) | Repetition::Single => "count",
    }
}
