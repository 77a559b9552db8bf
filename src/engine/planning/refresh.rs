//! Brings a stored object up to date, and notes how it has drifted.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{ObjectAddr, Planner};
use crate::address::{DeposedKey, InstanceAddr, ProviderInstanceAddr};
use crate::engine::event::{Event, Task, Verb};
use crate::engine::visit::Visit;
use crate::lifecycle::{self, Placement, Trouble};
use crate::plan::{Action, Change};
use crate::provider::Remote;
use crate::state::{Instance, Object};
use crate::value::Value;

/// The pauses after which a fresh object that seems to be gone is read again.
pub const LOOK_AGAIN: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(2)];

/// What has been read, so that a second walk of one plan reads nothing twice.
#[derive(Default)]
pub struct Observed {
    /// As stored, and as found.
    pub objects: RefCell<HashMap<ObjectAddr, (Value, Remote)>>,
    /// The configuration, and what it gave.
    pub data: RefCell<HashMap<InstanceAddr, (Value, Value)>>,
}

impl Planner<'_, '_> {
    pub(super) fn stored_object(
        &self,
        address: &InstanceAddr,
        deposed: Option<&DeposedKey>,
    ) -> Option<(Arc<Object>, ProviderInstanceAddr)> {
        let state = self.world.state.borrow();
        let instance = state.instance(address)?;
        let object = deposed.map_or(instance.current.as_ref(), |key| instance.deposed.get(key))?;
        Some((object.clone(), instance.provider.clone()))
    }

    /// A change that does nothing, to build others from.
    pub(super) fn no_change(&self, visit: &Visit, deposed: Option<&DeposedKey>, value: &Value) -> Change {
        Change {
            address: visit.address.clone(),
            moved_from: self.moves.origins.get(visit.address).cloned(),
            deposed: deposed.cloned(),
            provider: visit.provider_address.clone(),
            action: Action::NoOp,
            why: None,
            before: value.clone(),
            after: value.clone(),
            replace_paths: Vec::new(),
            private: Vec::new(),
            importing: None,
            dependencies: Arc::default(),
            create_before_destroy: false,
            global_ids: Vec::new(),
        }
    }

    /// The object as it is now. Its value is null if it is gone.
    pub(super) async fn refresh(
        &self,
        visit: &Visit<'_, '_>,
        deposed: Option<&DeposedKey>,
        stored: &(Arc<Object>, ProviderInstanceAddr),
        attempt: u32,
    ) -> Result<Remote, Trouble> {
        let key = (visit.address.clone(), deposed.cloned());
        let known = self.brief.observed.objects.borrow().get(&key).cloned();
        let (before, found) = match known {
            Some(known) => known,
            None => self.observe(visit, deposed, stored, attempt).await?,
        };
        let action = match () {
            () if found.value.is_null() => Action::Delete,
            () if lifecycle::same(&before, &found.value) => Action::NoOp,
            () => Action::Update,
        };
        if deposed.is_none() && (action != Action::NoOp || self.moves.origins.contains_key(visit.address)) {
            let drift = Change { action, after: found.value.clone(), ..self.no_change(visit, None, &before) };
            self.drift.borrow_mut().insert(key.clone(), drift);
        }
        self.brief.observed.objects.borrow_mut().insert(key, (before, found.clone()));
        Ok(found)
    }

    async fn observe(
        &self,
        visit: &Visit<'_, '_>,
        deposed: Option<&DeposedKey>,
        (object, provider): &(Arc<Object>, ProviderInstanceAddr),
        attempt: u32,
    ) -> Result<(Value, Remote), Trouble> {
        let (engine, address) = (self.world.engine, visit.address);
        let stored = match self.moves.origins.get(address).filter(|origin| origin.type_name() != address.type_name()) {
            Some(origin) => visit.take_over(object, &provider.config.source, origin.type_name()).await?,
            None => visit.upgrade(object).await?,
        };
        engine.secrets.learn(&stored.value);
        visit.arguments.get_or_init(|| stored.value.clone());
        if self.brief.request.skip_refresh {
            return Ok((stored.value.clone(), stored));
        }
        let (task, began) =
            (Task { deposed: deposed.cloned(), ..Task::new(address, Verb::Refresh) }, tokio::time::Instant::now());
        engine.emit(Event::Started { task: task.clone(), attempt, label: self.world.label(&stored.value) });
        let mut found = visit.refresh(&stored).await?;
        let is_fresh = || {
            engine
                .setup
                .rules
                .names_of(&provider.config.source, address.type_name(), &stored.value)
                .into_iter()
                .any(|name| engine.recent.contains(name))
        };
        for pause in LOOK_AGAIN {
            if found.value.is_null() && engine.traits(&provider.config.source, address).lagging && is_fresh() {
                tokio::time::sleep(pause).await;
                found = visit.refresh(&stored).await?;
            }
        }
        engine.emit(Event::Done { task, label: self.world.label(&found.value), took: began.elapsed() });
        Ok((stored.value, found))
    }

    /// Puts what was found into the plan's prior state. `old` gives what is not the provider's to say.
    pub(super) fn keep(
        &self,
        visit: &Visit,
        deposed: Option<&DeposedKey>,
        found: &Remote,
        placement: Placement,
        old: Option<&Object>,
    ) -> Result<(), Trouble> {
        let object =
            (!found.value.is_null()).then(|| lifecycle::encode(&visit.schema, found, placement)).transpose()?;
        let object = object.map(|object| match old {
            Some(old) => Arc::new(Object { tainted: old.tainted, extra: old.extra.clone(), ..object }),
            None => Arc::new(object),
        });
        let provider = visit.provider_address.clone();
        let mut state = self.world.state.borrow_mut();
        let mut instance = match state.instance(visit.address) {
            Some(instance) => Instance { provider, ..instance.clone() },
            None => Instance { provider, current: None, deposed: Default::default() },
        };
        match (deposed, object) {
            (None, object) => instance.current = object,
            (Some(key), Some(object)) => drop(instance.deposed.insert(key.clone(), object)),
            (Some(key), None) => drop(instance.deposed.remove(key)),
        }
        state.put(visit.address, instance);
        Ok(())
    }
}
