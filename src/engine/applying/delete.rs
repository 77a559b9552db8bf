//! Deletes an object. After any error it stays in the state as it was.

use super::{Applier, Attempt};
use crate::config::Provisioner;
use crate::engine::connections::Timing;
use crate::engine::drive::Setback;
use crate::engine::planning::removals;
use crate::plan::Change;
use crate::rules::Activity;
use crate::state::Record;

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn delete(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let change = attempt.change;
        let deposed = change.deposed.clone().or_else(|| self.deposed.borrow().get(&attempt.index).cloned());
        let luck = self.remember(attempt.op, |memory| memory.luck);
        let visit = self.world.visit(&change.address, &change.provider, Timing::AsPlanned).await?;
        self.started(attempt, &change.before);
        let provisioners = if deposed.is_none() { self.destroy_provisioners(change) } else { Vec::new() };
        if !provisioners.is_empty() {
            let site = self.world.site_after_removal(&change.address).with_self(change.before.clone()).with_luck(luck);
            self.provision(attempt, &visit, &site, &provisioners).await?;
        }
        self.announce_mutation(change, Record::Begin { address: change.address.clone() }).await?;
        if let Err(trouble) = visit.delete(&self.prior(attempt, &visit)).await {
            return Err(self.setback(attempt, visit.judge(Activity::Delete, trouble)));
        }
        self.record(Record::Remove { address: change.address.clone(), deposed });
        self.done(attempt, &change.before);
        Ok(())
    }

    /// A tainted object has none: what they would undo may never have been done.
    fn destroy_provisioners(&self, change: &Change) -> Vec<&'e Provisioner> {
        let config = self.world.config;
        let own = config.resource(&change.address.resource.block()).map(|resource| &resource.provisioners);
        let all = own.or_else(|| {
            removals(config, &change.address).into_iter().map(|it| &it.provisioners).find(|all| !all.is_empty())
        });
        let is_tainted = || {
            self.plan
                .prior_state
                .instance(&change.address)
                .and_then(|it| it.current.as_ref())
                .is_some_and(|it| it.tainted)
        };
        all.into_iter().flatten().filter(|provisioner| provisioner.on_destroy && !is_tainted()).collect()
    }
}
