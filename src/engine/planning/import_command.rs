//! Takes one existing object into the state, as `settle import` does, and changes nothing else.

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

pub async fn import(
    run: &Run,
    mut state: State,
    address: &InstanceAddr,
    key: &ImportKey,
) -> Result<(State, Diagnostics), Diagnostics> {
    if state.instance(address).is_some_and(|instance| instance.current.is_some()) {
        let detail = format!("The state has an object at {address}. To import another, first run `settle state rm`.");
        return Err(Diagnostic::error("Resource already managed", detail).into());
    }
    // Expressions see the configured instances, as in a normal plan, although nothing is planned for them.
    let walk = Walk::new(run, Phase::Plan(PlanMode::Normal), state.clone(), jiff::Timestamp::now())?;
    single_instances::after_planning(&walk, std::slice::from_ref(address), async |refresher| {
        single_instances::drive(&walk, 1, &Importer { walk: &walk, refresher, address, key }).await;
    })
    .await;

    let diagnostics = walk.take_diagnostics();
    let Some(instance) = walk.state.take().take(address).filter(|_| !diagnostics.has_errors()) else {
        return Err(diagnostics);
    };
    state.put(address, instance);
    state.doubts.remove(address);
    Ok((state, diagnostics))
}

struct Importer<'i, 'e> {
    walk: &'i Walk<'e>,
    refresher: &'i Refresher<'i>,
    address: &'i InstanceAddr,
    key: &'i ImportKey,
}

impl Importer<'_, '_> {
    fn provider(&self) -> Result<ProviderInstanceAddr> {
        let address = self.address;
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
    async fn attempt(&self, _: OpId, number: u32) -> Result<()> {
        let provider = self.provider()?;
        let client = self.walk.providers.client(self.address, &provider, Timing::AsPlanned, Activity::Read)?;
        let found = self.refresher.import(&client, self.key, number).await?;
        let skip_destroy = stores_skip_destroy(self.walk.run.config(), &self.address.resource.block());
        self.refresher.keep(&client, &found, Placement { skip_destroy, ..Placement::default() }, None)
    }

    fn outcome(&self, _: OpId, _: &ClassifiedError) -> Outcome {
        Outcome::Failed
    }

    fn task(&self, _: OpId) -> Option<Task> {
        None
    }
}
