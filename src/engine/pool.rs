//! The provider processes of a run, one for each provider instance and configuration.
//!
//! They outlast a plan, so that the apply after it need not start the same providers again, unless it comes late.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::error::{ConnectionId, Error, Result};
use crate::address::ProviderInstanceAddr;
use crate::provider::Provider;
use crate::value::Value;

/// A provider may get credentials that expire when it is configured, as Vault's does. So an apply does not take over
/// processes that have waited longer than this for approval: beside a person's answer, a new start costs little.
const LONGEST_IDLE: Duration = Duration::from_secs(2);
/// Nor those of a plan that took longer than this.
const LONGEST_PLAN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct ProviderPool {
    /// Until when an apply may take over the processes of the last plan.
    fresh_until: Cell<Option<Instant>>,
    connections: RefCell<Vec<Rc<Connection>>>,
}

/// One provider instance under one configuration. Its process is started when an operation first needs it.
pub struct Connection {
    id: ConnectionId,
    pub address: ProviderInstanceAddr,
    pub config: Value,
    status: RefCell<Status>,
    /// What the data sources that tell where its objects are have said.
    pub facts: tokio::sync::OnceCell<Vec<Option<Value>>>,
    /// Hashes of the configurations that it has validated without a word.
    pub validated: RefCell<HashSet<u64>>,
}

enum Status {
    Down,
    Up(Arc<dyn Provider>),
    /// It could not be configured, and that has been reported.
    Failed,
}

impl ProviderPool {
    pub fn get(&self, id: ConnectionId) -> Rc<Connection> {
        self.connections.borrow()[id.0].clone()
    }

    /// A connection with this very configuration, which is added if there is none that works.
    pub fn shared(&self, address: &ProviderInstanceAddr, config: Value) -> Rc<Connection> {
        let fits = |it: &&Rc<Connection>| {
            it.address == *address && it.config == config && !matches!(*it.status.borrow(), Status::Failed)
        };
        let found = self.connections.borrow().iter().find(fits).cloned();
        found.unwrap_or_else(|| self.add(address, config))
    }

    pub fn add(&self, address: &ProviderInstanceAddr, config: Value) -> Rc<Connection> {
        let mut all = self.connections.borrow_mut();
        let connection = Rc::new(Connection {
            id: ConnectionId(all.len()),
            address: address.clone(),
            config,
            status: RefCell::new(Status::Down),
            facts: Default::default(),
            validated: Default::default(),
        });
        all.push(connection.clone());
        connection
    }

    /// Asks the calls in flight to end soon.
    pub async fn stop(&self) {
        join_all(self.running().iter().map(|provider| provider.stop())).await;
    }

    /// Notes that a plan which began then has ended.
    pub fn plan_ended(&self, began: Instant) {
        self.fresh_until.set(Some((Instant::now() + LONGEST_IDLE).min(began + LONGEST_PLAN)));
    }

    /// Ends the plan's processes if it is too late to apply with them. No walk may be under way.
    pub async fn close_if_stale(&self) {
        if self.fresh_until.take().is_some_and(|limit| Instant::now() > limit) {
            self.close().await;
        }
    }

    /// Ends every process. No walk may be under way.
    pub async fn close(&self) {
        let running = self.running();
        self.connections.take();
        join_all(running.iter().map(|provider| provider.close())).await;
    }

    fn running(&self) -> Vec<Arc<dyn Provider>> {
        self.connections.borrow().iter().filter_map(|connection| connection.provider().ok()).collect()
    }
}

impl Connection {
    pub fn provider(&self) -> Result<Arc<dyn Provider>> {
        match &*self.status.borrow() {
            Status::Up(provider) => Ok(provider.clone()),
            Status::Down => Err(Error::ProviderDown(self.id)),
            Status::Failed => Err(Error::Reported),
        }
    }

    pub fn set_up(&self, provider: Arc<dyn Provider>) {
        self.status.replace(Status::Up(provider));
    }

    pub fn give_up(&self) {
        self.status.replace(Status::Failed);
    }

    /// Makes the next call start another process. True for the first caller to give up this one.
    pub fn lose(&self, old: &Arc<dyn Provider>) -> bool {
        let is_current = self.provider().is_ok_and(|provider| Arc::ptr_eq(&provider, old));
        if is_current {
            self.status.replace(Status::Down);
        }
        is_current
    }
}
