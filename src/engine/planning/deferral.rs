//! Sets aside what cannot be planned until something has been applied, and all that depends on it.

use std::collections::BTreeSet;

use super::Planner;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, ModulePath, ProviderInstanceAddr, Target};
use crate::config::{Repetition, Resource};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::world::Hidden;
use crate::order::{Node, NodeId};
use crate::plan::{Action, Deferral, PlanMode, Postponed};
use crate::provider::DeferReason;

fn keyless(path: &ModulePath) -> ModuleAddr {
    ModuleAddr(path.0.iter().map(|call| (call.clone(), InstanceKey::None)).collect())
}

fn keyword(repetition: &Repetition) -> &'static str {
    match repetition {
        Repetition::ForEach(_) => "for_each",
        Repetition::Enabled(_) => "enabled",
        Repetition::Count(_) | Repetition::Single => "count",
    }
}

impl From<DeferReason> for Postponed {
    fn from(reason: DeferReason) -> Self {
        match reason {
            DeferReason::ResourceConfigUnknown => Self::ResourceConfigUnknown,
            DeferReason::ProviderConfigUnknown => Self::ProviderConfigUnknown,
            DeferReason::AbsentPrerequisite => Self::AbsentPrerequisite,
        }
    }
}

impl Planner<'_, '_> {
    /// Whether applying this plan could make known what is unknown at this node.
    fn may_resolve(&self, id: NodeId) -> bool {
        let (pending, deferred) = (self.pending.borrow(), self.deferred.borrow());
        self.world.references.reached(id).any(|block| pending.contains_key(&block) || deferred.contains_key(&block))
    }

    fn defer(&self, id: NodeId, target: Target, why: Postponed) {
        // Only a normal plan has later rounds. The others leave what they cannot know as it is stored.
        if self.mode() == PlanMode::Normal {
            self.world.hide(self.block(id).clone(), Hidden::Deferred);
            self.deferred.borrow_mut().entry(id).or_default().push(Deferral { target, why });
        }
    }

    fn defer_block(&self, id: NodeId, why: Postponed) {
        let block = self.block(id);
        self.defer(id, Target::Resource(keyless(&block.module).resource(&block.name).instance(InstanceKey::None)), why);
    }

    pub(super) fn defer_instance(&self, id: NodeId, address: &InstanceAddr, why: Postponed) {
        self.defer(id, Target::Resource(address.clone()), why);
    }

    fn repetition_of(&self, path: &ModulePath) -> &Repetition {
        let (parent, call) = path.parent().expect("the root module is always known");
        &self.world.config.modules[&parent].calls[call].repetition
    }

    /// Defers a block whose module instances are unknown, or that depends on something deferred.
    pub(super) fn defer_before_expanding(&self, id: NodeId) -> Result<bool> {
        if let Some(path) = &self.world.instances_of(&self.block(id).module)?.unknown {
            self.defer(
                id,
                Target::Module(keyless(path)),
                Postponed::InstancesUnknown(keyword(self.repetition_of(path)).into()),
            );
            return Ok(true);
        }
        let deferred = self.deferred.borrow();
        let first_target = |block| deferred.get(&block)?.iter().map(|deferral| deferral.target.clone()).min();
        let behind = (!deferred.is_empty()).then(|| self.world.references.reached(id).find_map(first_target)).flatten();
        drop(deferred);
        Ok(behind.map(|target| self.defer_block(id, Postponed::Behind(target))).is_some())
    }

    pub(super) fn defer_unknown_instances(&self, id: NodeId, resource: &Resource) -> Result<()> {
        self.require_resolvable(id, &resource.repetition)?;
        self.defer_block(id, Postponed::InstancesUnknown(keyword(&resource.repetition).into()));
        Ok(())
    }

    pub(super) fn check_module_instances(&self, id: NodeId, path: &ModulePath) -> Result<()> {
        match &self.world.instances_of(path)?.unknown {
            Some(unknown) if unknown == path => self.require_resolvable(id, self.repetition_of(path)),
            _ => Ok(()),
        }
    }

    fn require_resolvable(&self, id: NodeId, repetition: &Repetition) -> Result<()> {
        if self.mode() != PlanMode::Normal || self.may_resolve(id) {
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

    /// Defers an instance if its provider's configuration will be known only after this plan has been applied.
    pub(super) fn defer_for_provider(
        &self,
        id: NodeId,
        address: &InstanceAddr,
        provider: &ProviderInstanceAddr,
    ) -> Result<bool> {
        let node = self.world.references.id(&Node::Provider(provider.config.clone()));
        let waits = self.mode() == PlanMode::Normal
            && node.is_some_and(|node| self.may_resolve(node))
            && !self.world.is_provider_known(provider)?;
        if waits && provider.key != InstanceKey::None {
            // Its siblings may have other instances of the provider, which are known.
            self.defer_instance(id, address, Postponed::ProviderConfigUnknown);
        } else if waits {
            self.defer_block(id, Postponed::ProviderConfigUnknown);
        }
        Ok(waits)
    }

    /// A deferred object may still be using something that the configuration has dropped, so that delete waits too.
    pub(super) fn defer_deletes_in_use(&self) {
        let references = &self.world.references;
        let deferred: Vec<NodeId> = self.deferred.borrow().keys().copied().collect();
        let state = self.world.state.borrow();
        let resources =
            deferred.iter().filter_map(|id| self.stored.get(id)).flatten().filter_map(|it| state.resources.get(it));
        let objects =
            resources.flat_map(|resource| resource.instances.values()).filter_map(|instance| instance.current.as_ref());
        let mut in_use: BTreeSet<NodeId> =
            objects.flat_map(|it| it.dependencies.iter().filter_map(|name| references.named(name))).collect();
        for id in deferred.iter().flat_map(|&id| references.reached(id)) {
            in_use.remove(&id);
        }
        let Some(behind) = self.deferrals().first().map(|first| first.target.clone()).filter(|_| !in_use.is_empty())
        else {
            return;
        };
        self.changes.borrow_mut().retain(|(address, _), change| {
            let block = references
                .block_id(address.resource.block())
                .filter(|id| change.action == Action::Delete && in_use.contains(id));
            let deferral =
                Deferral { target: Target::Resource(address.clone()), why: Postponed::InUseBy(behind.clone()) };
            block.map(|id| self.deferred.borrow_mut().entry(id).or_default().push(deferral)).is_none()
        });
    }

    /// Sorted, each once.
    pub(super) fn deferrals(&self) -> Vec<Deferral> {
        let mut all: Vec<Deferral> = self.deferred.borrow().values().flatten().cloned().collect();
        all.sort_by(|a, b| a.target.cmp(&b.target));
        all.dedup_by(|a, b| a.target == b.target);
        all
    }
}
