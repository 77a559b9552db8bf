//! Deletes an object. It leaves the state only once the provider, or a read, says that it is gone.

use futures_util::{StreamExt, stream};

use super::{Applier, Attempt};
use crate::address::DeposedKey;
use crate::config::Provisioner;
use crate::engine::connections::Timing;
use crate::engine::drive::{Driven, Setback};
use crate::engine::planning::{LOOK_AGAIN, removals};
use crate::engine::visit::Visit;
use crate::lifecycle::Trouble;
use crate::order::Op;
use crate::plan::Change;
use crate::provider::Remote;
use crate::rules::{Activity, Class};
use crate::scheduler::{Fate, OpId, Reason};
use crate::state::Record;

impl<'a, 'e> Applier<'a, 'e> {
    pub(super) async fn delete(&self, attempt: Attempt<'a>) -> Result<(), Setback> {
        let change = attempt.change;
        let deposed = self.deposed_key(attempt);
        let luck = self.remember(attempt.op, |memory| memory.luck);
        let visit = self.world.visit(&change.address, &change.provider, Timing::AsPlanned).await?;
        visit.arguments.get_or_init(|| change.before.clone());
        self.started(attempt, &change.before);
        let provisioners = if deposed.is_none() { self.destroy_provisioners(change) } else { Vec::new() };
        if !provisioners.is_empty() {
            let site = self.world.site_after_removal(&change.address).with_self(change.before.clone()).with_luck(luck);
            self.provision(attempt, &visit, &site, &provisioners).await?;
        }
        self.announce_mutation(change, Record::Begin { address: change.address.clone() }).await?;
        let object = self.doomed(attempt, &visit);
        let Err(trouble) = visit.delete(&object).await else {
            // Told to stop while it is being refused, a provider may report success.
            let engine = self.world.engine;
            let is_suspect =
                engine.is_interrupted() && !engine.traits(&change.provider.config.source, &change.address).stateless;
            if is_suspect && !matches!(visit.refresh(&object).await, Ok(found) if found.value.is_null()) {
                let detail = "The provider was told to stop, and then reported success. A read does not confirm that, \
                              so the object stays in the state.";
                return Err(visit.error("The delete was cut short", detail).into());
            }
            self.note_deleted(attempt);
            return Ok(());
        };

        let provider_answers = matches!(trouble, Trouble::Refused(_));
        let judged = visit.judge(Activity::Delete, trouble);
        self.remember(attempt.op, |memory| memory.undeleted = Some(object.clone()));
        // A throttled cloud needs no more calls, and an object that is in use is there.
        let is_there = matches!(judged.ruling.class, Class::Retry(Reason::Throttled | Reason::Blocked));
        if provider_answers && !is_there && self.is_gone(attempt, &visit).await {
            self.note_deleted(attempt);
            return Ok(());
        }
        Err(self.setback(attempt, judged))
    }

    /// Reads once more each object whose delete failed, since something else may have taken it along.
    pub(super) async fn deletes_that_came_about(&self, driven: &Driven) -> Vec<OpId> {
        let failed = driven.report.fates().filter(|(_, fate)| matches!(fate, Fate::Failed | Fate::Stuck));
        let check = async |op: OpId| {
            let Some(Op::Delete(index)) = self.ops[op.index()] else { return None };
            let change = &self.plan.changes[index];
            let attempt = Attempt { op, index, change, number: driven.report.attempts(op) };
            self.remember(op, |memory| memory.undeleted.clone())?;
            let visit = self.world.visit(&change.address, &change.provider, Timing::AsPlanned).await.ok()?;
            if !self.is_gone(attempt, &visit).await {
                return None;
            }
            self.note_deleted(attempt);
            Some(op)
        };
        let checks = stream::iter(failed).map(|(op, _)| check(op)).buffered(self.world.engine.reads_at_once());
        checks.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    /// Reads the object after a failed delete. The next attempt starts from what is left of it.
    async fn is_gone(&self, attempt: Attempt<'a>, visit: &Visit<'a, 'e>) -> bool {
        let object = self.doomed(attempt, visit);
        let is_fresh = self.world.engine.is_recent(visit, &object.value);
        let Ok(found) = self.look_again(visit, &object, is_fresh).await else { return false };
        if found.value.is_null() {
            return true;
        }
        self.remember(attempt.op, |memory| memory.undeleted = Some(Remote { private: object.private, ..found }));
        false
    }

    /// Reads an object and, if it is fresh and seems to be gone, reads it again: a lagging replica would say the same.
    pub(super) async fn look_again(
        &self,
        visit: &Visit<'a, 'e>,
        object: &Remote,
        is_fresh: bool,
    ) -> Result<Remote, Trouble> {
        let mut found = visit.refresh(object).await?;
        for pause in LOOK_AGAIN {
            if found.value.is_null() && is_fresh {
                tokio::time::sleep(pause).await;
                found = visit.refresh(object).await?;
            }
        }
        Ok(found)
    }

    fn doomed(&self, attempt: Attempt, visit: &Visit) -> Remote {
        self.remember(attempt.op, |memory| memory.undeleted.clone()).unwrap_or_else(|| self.prior(attempt, visit))
    }

    fn deposed_key(&self, attempt: Attempt) -> Option<DeposedKey> {
        attempt.change.deposed.clone().or_else(|| self.deposed.borrow().get(&attempt.index).cloned())
    }

    fn note_deleted(&self, attempt: Attempt) {
        self.record(Record::Remove { address: attempt.change.address.clone(), deposed: self.deposed_key(attempt) });
        self.done(attempt, &attempt.change.before);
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
