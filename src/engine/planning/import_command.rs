//! Takes existing objects into the state, as `settle import` does, and changes nothing else.

use super::refresher::Refresher;
use super::single_instances;
use crate::address::{InstanceAddr, ProviderInstanceAddr};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::destroy::stores_skip_destroy;
use crate::engine::drive::Work;
use crate::engine::error::{ClassifiedError, Result};
use crate::engine::event::Task;
use crate::engine::providers::Timing;
use crate::engine::run::Run;
use crate::engine::scope::Phase;
use crate::engine::walk::Walk;
use crate::lifecycle::Placement;
use crate::plan::PlanMode;
use crate::provider::ImportKey;
use crate::rules::Activity;
use crate::scheduler::{OpId, Outcome};
use crate::state::State;

/// `state` with each object that could be imported, and the errors of the others.
pub async fn import(run: &Run, mut state: State, imports: &[(InstanceAddr, ImportKey)]) -> (State, Diagnostics) {
    let addresses: Vec<_> = imports.iter().map(|(address, _)| address.clone()).collect();
    if let Some(address) = addresses.iter().find(|it| state.instance(it).is_some_and(|it| it.current.is_some())) {
        let detail = format!("The state has an object at {address}. To import another, first run `settle state rm`.");
        return (state, Diagnostic::error("Resource already managed", detail).into());
    }
    // Expressions see the configured instances, as in a normal plan, although nothing is planned for them.
    let walk = match Walk::new(run, Phase::Plan(PlanMode::Normal), state.clone(), jiff::Timestamp::now()) {
        Ok(walk) => walk,
        Err(errors) => return (state, errors),
    };
    single_instances::after_planning(&walk, &addresses, async |refresher| {
        single_instances::drive(&walk, imports.len(), &Importer { walk: &walk, refresher, imports }).await;
    })
    .await;

    let mut found = walk.state.take();
    for address in &addresses {
        if let Some(instance) = found.take(address).filter(|instance| instance.current.is_some()) {
            state.put(address, instance);
            state.doubts.remove(address);
        }
    }
    (state, walk.take_diagnostics())
}

struct Importer<'i, 'e> {
    walk: &'i Walk<'e>,
    refresher: &'i Refresher<'i>,
    imports: &'i [(InstanceAddr, ImportKey)],
}

impl Importer<'_, '_> {
    fn provider(&self, address: &InstanceAddr) -> Result<ProviderInstanceAddr> {
        if let Some(configured) = single_instances::locate(self.walk, address)? {
            return Ok(configured.provider);
        }
        // The block of a doubtful create may have gone. Its object is then imported for the next apply to delete.
        if let Some(doubt) = self.walk.state.borrow().doubts.get(address) {
            return Ok(doubt.provider.clone());
        }
        let detail = format!("The configuration has no managed instance {address}. Add it first.");
        Err(Diagnostic::error("Import target does not exist", detail).into())
    }
}

impl Work for Importer<'_, '_> {
    async fn attempt(&self, op: OpId, number: u32) -> Result<()> {
        let (address, key) = &self.imports[op.index()];
        let provider = self.provider(address)?;
        let client = self.walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;
        let found = self.refresher.import(&client, key, number).await?;
        let skip_destroy = stores_skip_destroy(self.walk.run.config(), &address.resource.block());
        self.refresher.keep(&client, &found, Placement { skip_destroy, ..Placement::default() }, None)
    }

    fn outcome(&self, _: OpId, _: &ClassifiedError) -> Outcome {
        Outcome::Failed
    }

    fn task(&self, _: OpId) -> Option<Task> {
        None
    }
}
