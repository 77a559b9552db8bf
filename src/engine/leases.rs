//! Holds the ephemeral resources that a walk has opened: renews them while it runs, and closes them at its end.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::event::{Event, Task, Verb};
use super::providers::{describe_all, message_of};
use super::reporter::Reporter;
use super::run::Run;
use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostic;
use crate::provider::{Lease, Provider};

/// A provider that keeps asking for renewal at once is not asked more often than this.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

pub struct Leases<'e> {
    run: &'e Run,
    reporter: Rc<Reporter>,
    /// In the order of opening.
    held: RefCell<Vec<Held>>,
    addresses: RefCell<HashSet<InstanceAddr>>,
    /// When each is to be renewed, with its place in `held`.
    renewals: RefCell<BTreeSet<(SystemTime, usize)>>,
    renewal_added: Notify,
}

#[derive(Clone)]
struct Held {
    address: InstanceAddr,
    provider: Arc<dyn Provider>,
    lease: Lease,
}

impl<'e> Leases<'e> {
    pub fn new(run: &'e Run, reporter: Rc<Reporter>) -> Self {
        Self {
            run,
            reporter,
            held: RefCell::default(),
            addresses: RefCell::default(),
            renewals: RefCell::default(),
            renewal_added: Notify::new(),
        }
    }

    pub fn holds(&self, address: &InstanceAddr) -> bool {
        self.addresses.borrow().contains(address)
    }

    pub fn hold(&self, address: &InstanceAddr, provider: Arc<dyn Provider>, lease: Lease) {
        if let Some(at) = lease.renew_at {
            self.renewals.borrow_mut().insert((at, self.held.borrow().len()));
            self.renewal_added.notify_one();
        }
        self.addresses.borrow_mut().insert(address.clone());
        self.held.borrow_mut().push(Held { address: address.clone(), provider, lease });
    }

    /// Runs `work`, keeping what it opens alive until it ends.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let result = tokio::select! {
            biased;
            result = work => result,
            never = self.keep_renewing() => match never {},
        };
        self.renewals.take();
        // One may have been opened with what an earlier one gave, so the last goes first.
        for Held { address, provider, lease } in self.held.take().into_iter().rev() {
            let task = Task::new(&address, Verb::Close);
            let began = Instant::now();
            self.run.emit(Event::Started { task: task.clone(), attempt: 1, label: None });
            let reply = provider.release(address.type_name(), &lease).await;
            self.reporter.report(describe_all(&reply.problems, None, &address));
            self.run.emit(Event::Done { task, label: None, took: began.elapsed() });
        }
        result
    }

    async fn keep_renewing(&self) -> Infallible {
        loop {
            let Some((at, index)) = self.next_due() else {
                self.renewal_added.notified().await;
                continue;
            };
            // One that is opened meanwhile may be due sooner.
            let wait = at.duration_since(SystemTime::now()).unwrap_or_default();
            if tokio::time::timeout(wait, self.renewal_added.notified()).await.is_err() {
                self.renewals.borrow_mut().remove(&(at, index));
                self.renew(index).await;
            }
        }
    }

    fn next_due(&self) -> Option<(SystemTime, usize)> {
        self.renewals.borrow().first().copied()
    }

    async fn renew(&self, index: usize) {
        let Held { address, provider, lease } = self.held.borrow()[index].clone();
        let reply = provider.renew(address.type_name(), &lease).await;
        if reply.has_errors() {
            let warning = Diagnostic::warning("Could not renew an ephemeral resource", message_of(&reply.problems));
            self.reporter.report(warning.about(address));
        }
        let mut lease = reply.value.unwrap_or(Lease { renew_at: None, ..lease });
        lease.renew_at = lease.renew_at.map(|at| at.max(SystemTime::now() + SHORTEST_LEASE));
        self.renewals.borrow_mut().extend(lease.renew_at.map(|at| (at, index)));
        self.held.borrow_mut()[index].lease = lease;
    }
}
