//! All that a plan reads from the cloud: refreshes, imports and data sources. It keeps the prior state up to date.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::time::Instant;

use super::draft::{ObjectAddr, no_change};
use crate::address::{DeposedKey, InstanceAddr, ProviderInstanceAddr};
use crate::engine::error::Result;
use crate::engine::event::{Event, Task, Verb};
use crate::engine::moves::Moves;
use crate::engine::providers::ResourceClient;
use crate::engine::run::Run;
use crate::engine::walk::Walk;
use crate::lifecycle::{self, Placement};
use crate::plan::{Action, Change};
use crate::provider::{ImportKey, Remote};
use crate::rules::Activity;
use crate::state::{Instance, Object, State};
use crate::value::Value;

/// What has been read, so that a second pass of one plan reads nothing twice.
#[derive(Default)]
pub struct Observations {
    /// As stored, and as found.
    objects: RefCell<HashMap<ObjectAddr, (Value, Remote)>>,
    /// The configuration, and what it gave.
    data: RefCell<HashMap<InstanceAddr, (Value, Value)>>,
}

pub struct StoredObject {
    pub object: Arc<Object>,
    pub deposed: Option<DeposedKey>,
    /// The provider that made it.
    pub provider: ProviderInstanceAddr,
}

pub struct Refresher<'p> {
    run: &'p Run,
    state: &'p RefCell<State>,
    moves: &'p Moves,
    observations: &'p Observations,
    skip_refresh: bool,
    drift: RefCell<BTreeMap<ObjectAddr, Change>>,
    /// The ends of reads that a wait may repeat. Only the last is announced.
    unannounced: RefCell<HashMap<InstanceAddr, Event>>,
}

impl<'p> Refresher<'p> {
    pub fn new(walk: &'p Walk<'_>, moves: &'p Moves, observations: &'p Observations, skip_refresh: bool) -> Self {
        let (drift, unannounced) = Default::default();
        Self { run: walk.run, state: &walk.state, moves, observations, skip_refresh, drift, unannounced }
    }

    pub fn stored(&self, address: &InstanceAddr, deposed: Option<&DeposedKey>) -> Option<StoredObject> {
        let state = self.state.borrow();
        let instance = state.instance(address)?;
        let object = deposed.map_or(instance.current.as_ref(), |key| instance.deposed.get(key))?;
        Some(StoredObject { object: object.clone(), deposed: deposed.cloned(), provider: instance.provider.clone() })
    }

    /// The object as it is now. Its value is null if it is gone.
    pub async fn refresh(&self, client: &ResourceClient<'_>, stored: &StoredObject, attempt: u32) -> Result<Remote> {
        let key = (client.address().clone(), stored.deposed.clone());
        let known = self.observations.objects.borrow().get(&key).cloned();
        let (before, found) = match known {
            Some(known) => known,
            None => self.observe(client, stored, attempt).await?,
        };
        let action = if found.value.is_null() {
            Action::Delete
        } else if lifecycle::same(&before, &found.value) {
            Action::NoOp
        } else {
            Action::Update
        };
        let has_moved = self.moves.origins.contains_key(client.address());
        if stored.deposed.is_none() && (action != Action::NoOp || has_moved) {
            let drift = Change { action, after: found.value.clone(), ..no_change(client, self.moves, None, &before) };
            self.drift.borrow_mut().insert(key.clone(), drift);
        }
        self.observations.objects.borrow_mut().insert(key, (before, found.clone()));
        Ok(found)
    }

    /// Reads the object for a later `refresh` to find.
    pub async fn read_ahead(&self, client: &ResourceClient<'_>, stored: &StoredObject, attempt: u32) -> Result<()> {
        let key = (client.address().clone(), None);
        if !self.observations.objects.borrow().contains_key(&key) {
            let observed = self.observe(client, stored, attempt).await?;
            self.observations.objects.borrow_mut().insert(key, observed);
        }
        Ok(())
    }

    /// The object as it is stored, unless it has been read, or needs a read since its schema or its address is new.
    pub async fn unread(&self, client: &ResourceClient<'_>, stored: &StoredObject) -> Result<Option<Remote>> {
        let was_read = self.observations.objects.borrow().contains_key(&(client.address().clone(), None));
        let has_moved = self.moves.origins.contains_key(client.address());
        if was_read || has_moved || stored.object.schema_version != client.schema().version {
            return Ok(None);
        }
        self.decode(client, stored).await.map(Some)
    }

    pub async fn import(&self, client: &ResourceClient<'_>, by: &ImportKey, attempt: u32) -> Result<Remote> {
        let key = (client.address().clone(), None);
        if let Some((_, found)) = self.observations.objects.borrow().get(&key) {
            return Ok(found.clone());
        }
        let task = Task::new(client.address(), Verb::Import);
        let (kind, id) = by.label();
        let label = Some((kind, id.clone()));
        let began = Instant::now();
        self.run.emit(Event::Started { task: task.clone(), attempt, label: label.clone() });
        let found = client.import_by(by).await?;
        if found.value.is_null() {
            let detail = format!(
                "The provider found no object with the {kind} {id:?}. Check that, and the provider's region or endpoint."
            );
            return Err(client.error("Cannot import non-existent remote object", detail).into());
        }
        self.run.emit(Event::Done { task, label, took: began.elapsed() });
        self.observations.objects.borrow_mut().insert(key, (found.value.clone(), found.clone()));
        Ok(found)
    }

    pub async fn read_data(&self, client: &ResourceClient<'_>, config: &Value, attempt: u32) -> Result<Value> {
        let observed = &self.observations.data;
        if let Some((_, value)) = observed.borrow().get(client.address()).filter(|(asked, _)| asked == config) {
            return Ok(value.clone());
        }
        let task = Task::new(client.address(), Verb::Read);
        let began = Instant::now();
        self.run.emit(Event::Started { task: task.clone(), attempt, label: None });
        let value = client.read_data(config).await?;
        self.announce(client, Event::Done { task, label: self.run.label(&value), took: began.elapsed() });
        observed.borrow_mut().insert(client.address().clone(), (config.clone(), value.clone()));
        Ok(value)
    }

    /// Reads an object once more, for a postcondition that is waited for. One that does not show stays as it was.
    pub async fn refresh_again(&self, client: &ResourceClient<'_>, attempt: u32) -> Result<()> {
        let key = (client.address().clone(), None);
        let Some((before, known)) = self.observations.objects.borrow().get(&key).cloned() else { return Ok(()) };
        let task = Task::new(client.address(), Verb::Refresh);
        let began = Instant::now();
        self.run.emit(Event::Started { task: task.clone(), attempt, label: self.run.label(&known.value) });
        let found = client.refresh(&known).await?;
        self.announce(client, Event::Done { task, label: self.run.label(&found.value), took: began.elapsed() });
        if !found.value.is_null() {
            self.drift.borrow_mut().remove(&key);
            self.observations.objects.borrow_mut().insert(key, (before, found));
        }
        Ok(())
    }

    fn announce(&self, client: &ResourceClient<'_>, done: Event) {
        if self.run.rules().wait_for(client.source(), client.address()).is_some() {
            self.unannounced.borrow_mut().insert(client.address().clone(), done);
        } else {
            self.run.emit(done);
        }
    }

    pub fn announce_end_of_wait(&self, address: &InstanceAddr) {
        if let Some(done) = self.unannounced.borrow_mut().remove(address) {
            self.run.emit(done);
        }
    }

    /// Makes the next attempt read the data source again.
    pub fn forget_read(&self, address: &InstanceAddr) {
        self.observations.data.borrow_mut().remove(address);
    }

    /// Puts what was found into the plan's prior state. `old` gives what is not the provider's to say.
    pub fn keep(
        &self,
        client: &ResourceClient,
        found: &Remote,
        placement: Placement,
        old: Option<&StoredObject>,
    ) -> Result<()> {
        let mut object = None;
        if !found.value.is_null() {
            let mut encoded = client.encode(found, placement)?;
            if let Some(old) = old {
                encoded.tainted = old.object.tainted;
                encoded.extra = old.object.extra.clone();
            }
            object = Some(Arc::new(encoded));
        }
        let provider = client.provider.clone();
        let mut state = self.state.borrow_mut();
        let mut instance = match state.instance(client.address()) {
            Some(instance) => Instance { provider, ..instance.clone() },
            None => Instance { provider, current: None, deposed: BTreeMap::new() },
        };
        match (old.and_then(|old| old.deposed.as_ref()), object) {
            (None, object) => instance.current = object,
            (Some(key), Some(object)) => drop(instance.deposed.insert(key.clone(), object)),
            (Some(key), None) => drop(instance.deposed.remove(key)),
        }
        state.put(client.address(), instance);
        Ok(())
    }

    /// What refreshing found changed, by address.
    pub fn into_drift(self) -> Vec<Change> {
        self.drift.into_inner().into_values().collect()
    }

    async fn decode(&self, client: &ResourceClient<'_>, stored: &StoredObject) -> Result<Remote> {
        let address = client.address();
        let former_type = self.moves.origins.get(address).filter(|origin| origin.type_name() != address.type_name());
        let decoded = match former_type {
            Some(origin) => {
                client.calls.take_over(&stored.object, &stored.provider.config.source, origin.type_name()).await
            }
            None => client.calls.upgrade(&stored.object).await,
        };
        let before = client.classify(Activity::Read, decoded)?;
        self.run.secrets.learn(&before.value);
        client.is_about(&before.value);
        Ok(before)
    }

    /// The object as it was stored, under the present schema, and as it is found.
    async fn observe(
        &self,
        client: &ResourceClient<'_>,
        stored: &StoredObject,
        attempt: u32,
    ) -> Result<(Value, Remote)> {
        let (address, before) = (client.address(), self.decode(client, stored).await?);
        if self.skip_refresh {
            return Ok((before.value.clone(), before));
        }

        let task = Task { deposed: stored.deposed.clone(), ..Task::new(address, Verb::Refresh) };
        let began = Instant::now();
        self.run.emit(Event::Started { task: task.clone(), attempt, label: self.run.label(&before.value) });
        // Taking a fresh object for gone would drop it from the state, and make it a second time.
        let found = if client.traits().lagging && client.is_fresh(&before.value) {
            client.refresh_fresh(&before).await?
        } else {
            client.refresh(&before).await?
        };
        self.run.emit(Event::Done { task, label: self.run.label(&found.value), took: began.elapsed() });
        Ok((before.value, found))
    }
}
