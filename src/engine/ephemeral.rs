//! Opens ephemeral resources, renews them while a walk runs, and closes them at its end. They are never stored.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;

use super::conditions::Stage;
use super::connections::Timing;
use super::drive::Setback;
use super::event::{Event, Task, Verb};
use super::visit::{describe, message_of};
use super::world::{Site, World};
use crate::address::InstanceAddr;
use crate::config::Resource;
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::provider::{Lease, Provider};
use crate::rules::Activity;
use crate::scheduler::Outcome;

/// A provider that keeps asking for renewal at once is not asked more often than this.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Leases {
    held: RefCell<Vec<Held>>,
    added: Notify,
}

#[derive(Clone)]
struct Held {
    address: InstanceAddr,
    provider: Arc<dyn Provider>,
    lease: Lease,
}

impl<'e> World<'e> {
    /// Leaves the instance unknown if its configuration is.
    pub async fn open(
        &self,
        site: Site<'_, 'e>,
        resource: &Resource,
        address: &InstanceAddr,
        timing: Timing,
    ) -> Result<(), Setback> {
        if self.leases.held.borrow().iter().any(|held| held.address == *address) {
            return Ok(());
        }
        site.require(Stage::Precondition, &resource.preconditions, address, Severity::Error)?;
        let config = site.fill(&self.engine.prepared.resources[&address.resource.block()].form)?;
        let Some(provider) = site.provider(&resource.provider)?.filter(|_| config.is_wholly_known()) else {
            return Ok(());
        };
        let visit = self.visit(address, &provider, timing).await?;
        let (task, began) = (Task::new(address, Verb::Open), tokio::time::Instant::now());
        self.engine.emit(Event::Started { task: task.clone(), attempt: 1, label: None });
        let opened = async {
            visit.validate_once(&config).await?;
            visit.open(&config).await
        };
        let (value, lease) = opened.await.map_err(|trouble| {
            let judged = visit.judge(Activity::Read, trouble);
            let outcome = judged.refusal().map_or(Outcome::Failed, |mut refusal| {
                refusal.outside_suspect = self.engine.recent.has_written();
                Outcome::NotReadyYet(refusal)
            });
            judged.setback(outcome)
        })?;
        self.leases.held.borrow_mut().push(Held { address: address.clone(), provider: visit.provider.clone(), lease });
        self.leases.added.notify_one();
        self.set_instance(address, value.clone());
        self.engine.emit(Event::Done { task, label: None, took: began.elapsed() });
        Ok(site.with_self(value).require(Stage::Postcondition, &resource.postconditions, address, Severity::Error)?)
    }

    /// Runs `walk`, keeping what it opens alive until it ends.
    pub async fn leasing<T>(&self, walk: impl Future<Output = T>) -> T {
        let result = tokio::select! {
            biased;
            result = walk => result,
            never = self.renew() => match never {},
        };
        for Held { address, provider, lease } in self.leases.held.take().into_iter().rev() {
            let task = Task::new(&address, Verb::Close);
            self.engine.emit(Event::Started { task: task.clone(), attempt: 1, label: None });
            let began = tokio::time::Instant::now();
            let reply = provider.release(address.type_name(), &lease).await;
            self.report(reply.problems.iter().map(|it| describe(it, None).about(&address)).collect::<Diagnostics>());
            self.engine.emit(Event::Done { task, label: None, took: began.elapsed() });
        }
        result
    }

    async fn renew(&self) -> std::convert::Infallible {
        loop {
            let due = |(index, held): (usize, &Held)| Some((held.lease.renew_at?, index));
            let next = self.leases.held.borrow().iter().enumerate().filter_map(due).min();
            let Some((at, index)) = next else {
                self.leases.added.notified().await;
                continue;
            };
            let wait = at.duration_since(SystemTime::now()).unwrap_or_default();
            if tokio::time::timeout(wait, self.leases.added.notified()).await.is_ok() {
                continue;
            }
            let Held { address, provider, lease } = self.leases.held.borrow()[index].clone();
            let reply = provider.renew(address.type_name(), &lease).await;
            if reply.has_errors() {
                self.report(
                    Diagnostic::warning("Could not renew an ephemeral resource", message_of(&reply.problems))
                        .about(address),
                );
            }
            let mut lease = reply.value.unwrap_or(Lease { renew_at: None, ..lease });
            lease.renew_at = lease.renew_at.map(|at| at.max(SystemTime::now() + SHORTEST_LEASE));
            self.leases.held.borrow_mut()[index].lease = lease;
        }
    }
}
