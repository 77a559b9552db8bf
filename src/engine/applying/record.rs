//! Changes the state, always through a record that the journal gets too.

use std::sync::Arc;
use std::time::Duration;

use super::{Applier, Attempt};
use crate::address::{DeposedKey, Mode};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::event::{Event, Task, Verb};
use crate::lifecycle::{self, Placement, Trouble};
use crate::plan::{Action, Change};
use crate::provider::Remote;
use crate::schema::Schema;
use crate::state::{Object, Record};

impl Applier<'_, '_> {
    /// Runs `walk`, saving the state now and then if the recorder wants that.
    pub(super) async fn saving<T>(&self, walk: impl Future<Output = T>) -> T {
        let Some(interval) = self.recorder.save_interval() else { return walk.await };
        let ended = tokio::sync::Notify::new();
        let saver = async {
            while tokio::time::timeout(interval, ended.notified()).await.is_err() {
                let saved = self.recorder.save(&self.world.state.borrow());
                if self.world.reported(saved.await).is_err() {
                    return self.scheduler.borrow_mut().halt();
                }
            }
        };
        let walk = async {
            let result = walk.await;
            ended.notify_one();
            result
        };
        tokio::join!(walk, saver).0
    }

    pub(super) fn record(&self, record: Record) {
        self.world.state.borrow_mut().apply(&record);
        self.recorder.append(&record);
    }

    /// If the journal cannot be written, nothing more is started.
    pub(super) async fn sync(&self) -> Result<()> {
        self.world.reported(self.recorder.sync().await).inspect_err(|_| self.scheduler.borrow_mut().halt())
    }

    /// After a signal, an attempt that is under way takes no further step. The run reports the signal once.
    pub(super) fn unless_interrupted(&self) -> Result<()> {
        if self.world.engine.is_interrupted() { Err(Diagnostics::default()) } else { Ok(()) }
    }

    /// Says in the journal that a mutation is coming, unless it touches nothing outside the state.
    pub(super) async fn announce_mutation(&self, change: &Change, begin: Record) -> Result<()> {
        self.unless_interrupted()?;
        if self.is_repeatable(change) {
            return Ok(());
        }
        let unsent = matches!(begin, Record::BeginCreate { .. })
            && !self.world.state.borrow().doubts.contains_key(&change.address);
        self.record(begin);
        self.sync().await.inspect_err(|_| {
            if unsent {
                self.record(Record::Refused { address: change.address.clone() });
            }
        })
    }

    pub(super) fn forget(&self) {
        for change in self.plan.changes.iter().filter(|change| change.action == Action::Forget) {
            self.record(Record::Remove { address: change.address.clone(), deposed: change.deposed.clone() });
            let task = Task { deposed: change.deposed.clone(), ..Task::new(&change.address, Verb::Forget) };
            self.world.engine.emit(Event::Done { task, label: None, took: Duration::ZERO });
        }
    }

    /// Records `object` as the instance's current one. The first record of a new object deposes the old.
    pub(super) fn put(&self, attempt: Attempt, schema: &Schema, object: &Remote, tainted: bool) -> Result<(), Trouble> {
        let Attempt { change, index, .. } = attempt;
        let stored = Arc::new(Object { tainted, ..self.encode(change, schema, object)? });
        let deposes = change.action == Action::CreateThenDelete && !self.deposed.borrow().contains_key(&index);
        let depose = deposes.then(|| DeposedKey::from(format!("{:08x}", rand::random::<u32>())));
        self.deposed.borrow_mut().extend(depose.clone().map(|key| (index, key)));
        self.record(Record::Put {
            address: change.address.clone(),
            provider: change.provider.clone(),
            object: stored,
            depose,
        });
        self.world.set_instance(&change.address, object.value.clone());
        Ok(())
    }

    /// Records the end of an update, with the object if the update changed it.
    pub(super) fn updated(&self, change: &Change, schema: &Schema, object: Option<&Remote>) -> Result<(), Trouble> {
        let stored = object.map(|object| self.encode(change, schema, object)).transpose()?;
        self.record(Record::Updated {
            address: change.address.clone(),
            provider: change.provider.clone(),
            object: stored.map(Arc::new),
        });
        if let Some(object) = object {
            self.world.set_instance(&change.address, object.value.clone());
        }
        Ok(())
    }

    fn encode(&self, change: &Change, schema: &Schema, object: &Remote) -> Result<Object, Trouble> {
        let placement = match change.address.mode() {
            Mode::Managed => Placement {
                dependencies: self.world.references.dependencies(self.block_of(change)).clone(),
                create_before_destroy: change.create_before_destroy,
            },
            _ => Placement::default(),
        };
        lifecycle::encode(schema, object, placement)
    }
}
