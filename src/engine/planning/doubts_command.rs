//! Looks for the objects of creates in doubt, as `settle doubts` does, and changes nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::single_instances::{self, Configured};
use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostics;
use crate::engine::candidates::{self, Sighting};
use crate::engine::drive::Work;
use crate::engine::error::{ClassifiedError, Result};
use crate::engine::event::Task;
use crate::engine::providers::Timing;
use crate::engine::run::Run;
use crate::engine::scope::Phase;
use crate::engine::walk::Walk;
use crate::plan::PlanMode;
use crate::rules::Activity;
use crate::scheduler::{OpId, Outcome};
use crate::state::State;

/// Each of `addresses` must have a doubt.
pub async fn look_for_doubted(
    run: &Run,
    state: &State,
    addresses: &[InstanceAddr],
) -> Result<(BTreeMap<InstanceAddr, Sighting>, Diagnostics), Diagnostics> {
    // Without targets, the whole configuration would be planned.
    if addresses.is_empty() {
        return Ok(Default::default());
    }
    let walk = Walk::new(run, Phase::Plan(PlanMode::Normal), state.clone(), jiff::Timestamp::now())?;
    let seeker = Seeker { walk: &walk, state, addresses, sightings: RefCell::default() };
    single_instances::after_planning(&walk, addresses, async |_| {
        single_instances::drive(&walk, addresses.len(), &seeker).await;
    })
    .await;
    let diagnostics = walk.take_diagnostics();
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok((seeker.sightings.take(), diagnostics)) }
}

struct Seeker<'s, 'e> {
    walk: &'s Walk<'e>,
    state: &'s State,
    addresses: &'s [InstanceAddr],
    sightings: RefCell<BTreeMap<InstanceAddr, Sighting>>,
}

impl Seeker<'_, '_> {
    async fn look_for(&self, address: &InstanceAddr) -> Result<Sighting> {
        let (walk, doubt) = (self.walk, &self.state.doubts[address]);
        let Some(Configured { scope, provider }) = single_instances::locate(walk, address)? else {
            return Ok(Sighting::NotSought("the configuration has no such instance to compare with".into()));
        };
        if provider != doubt.provider {
            return Ok(Sighting::NotSought(format!("the create was sent through {}", doubt.provider)));
        }
        let config = scope.evaluate_body(&walk.run.prepared.resources[&address.resource.block()].body)?;
        if !config.is_wholly_known() {
            return Ok(Sighting::NotSought("some of its arguments are not known until the apply".into()));
        }
        let client = walk.providers.client(address, &provider, Timing::AsPlanned, Activity::Read)?;
        client.validate(&config).await?;
        candidates::look_for(walk, &client, &config, doubt).await
    }
}

impl Work for Seeker<'_, '_> {
    async fn attempt(&self, op: OpId, _: u32) -> Result<()> {
        let address = &self.addresses[op.index()];
        let sighting = self.look_for(address).await?;
        self.sightings.borrow_mut().insert(address.clone(), sighting);
        Ok(())
    }

    fn outcome(&self, _: OpId, _: &ClassifiedError) -> Outcome {
        Outcome::Failed
    }

    fn task(&self, _: OpId) -> Option<Task> {
        None
    }
}
