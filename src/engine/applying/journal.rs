//! The only way in which a running apply changes the state: each step is a record that the store's journal gets too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::address::{DeposedKey, InstanceAddr, InvocationAddr, Mode};
use crate::engine::destroy::stores_skip_destroy;
use crate::engine::drive::Driver;
use crate::engine::error::{Error, Result};
use crate::engine::holders::Holders;
use crate::engine::providers::ResourceClient;
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::engine::walk::Walk;
use crate::engine::watchdog::{signalled, sleep_until};
use crate::lifecycle::Placement;
use crate::order::References;
use crate::plan::{Action, Change, Plan};
use crate::provider::Remote;
use crate::state::{Doubt, Object, Record, State, Unfinished};
use crate::store::Recorder;

pub struct Journal<'a> {
    run: &'a Run,
    references: &'a References,
    reporter: &'a Reporter,
    state: &'a RefCell<State>,
    recorder: &'a dyn Recorder,
    /// Is halted when the journal cannot be written.
    driver: &'a Driver<'a>,
    recorded: Notify,
    /// For each replacement that has made its new object first, the key of the old one.
    deposed: RefCell<HashMap<InstanceAddr, DeposedKey>>,
    holders: &'a Holders,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ready,
    /// The next plan replaces it.
    Tainted,
}

impl<'a> Journal<'a> {
    pub fn new(walk: &'a Walk<'_>, plan: &Plan, recorder: &'a dyn Recorder, driver: &'a Driver<'a>) -> Self {
        let deposed_earlier = |change: &Change| Some((change.address.clone(), plan.has_deposed(change)?.clone()));
        Self {
            run: walk.run,
            references: &walk.references,
            reporter: &walk.reporter,
            state: &walk.state,
            recorder,
            driver,
            recorded: Notify::new(),
            deposed: RefCell::new(plan.changes.iter().filter_map(deposed_earlier).collect()),
            holders: &walk.holders,
        }
    }

    /// Runs `work`, saving the state now and then if the store wants that. A signal may be followed by a kill, so from
    /// then on the state is saved at once, and again after each record.
    pub async fn saving_during<T>(&self, work: impl Future<Output = T>) -> T {
        let ended = Notify::new();
        let saver = async {
            let mut has_seen_signal = false;
            loop {
                let next_save = self.recorder.save_interval().and_then(|interval| Instant::now().checked_add(interval));
                tokio::select! {
                    biased;
                    () = ended.notified() => return,
                    () = signalled(&self.run.setup.interrupt), if !has_seen_signal => has_seen_signal = true,
                    () = self.recorded.notified(), if has_seen_signal => {}
                    () = sleep_until(next_save) => {}
                }
                let saved = self.recorder.save(&self.state.borrow());
                if self.reporter.keep(saved.await).is_err() {
                    return self.driver.halt();
                }
            }
        };
        let work = async {
            let result = work.await;
            ended.notify_one();
            result
        };
        // Both run to their end, since a save that is dropped halfway may still land later.
        tokio::join!(work, saver).0
    }

    /// Makes all that has been recorded durable, ahead of a step that reaches outside. After a signal it allows none.
    pub async fn before_side_effect(&self) -> Result<()> {
        self.sync().await?;
        self.unless_interrupted()
    }

    /// To be awaited before a create is sent. It is in doubt from now until `put` or `create_had_no_effect`.
    pub async fn begin_create(&self, change: &Change, doubt: &Doubt) -> Result<()> {
        let was_in_doubt = self.doubt(&change.address).is_some();
        let begun = self.begin(change, Record::BeginCreate { address: change.address.clone(), doubt: doubt.clone() });
        let result = begun.await;
        if result.is_err() && !was_in_doubt && self.doubt(&change.address).is_some() {
            self.create_had_no_effect(change);
        }
        result
    }

    /// To be awaited before an update or a delete is sent.
    pub async fn begin_mutation(&self, change: &Change) -> Result<()> {
        self.begin(change, Record::Begin { address: change.address.clone() }).await
    }

    /// To be awaited before an action is sent. It counts as cut short from now until its end is noted.
    pub async fn begin_invocation(&self, address: &InvocationAddr) -> Result<()> {
        let before = self.state.borrow().invocations.get(address).copied();
        self.note_invocation(address, Some(Unfinished::Sent));
        self.before_side_effect().await.inspect_err(|_| self.note_invocation(address, before))
    }

    pub fn note_invocation(&self, address: &InvocationAddr, status: Option<Unfinished>) {
        if self.state.borrow().invocations.get(address).copied() != status {
            self.record(Record::Invocation { address: address.clone(), status });
        }
    }

    pub fn create_had_no_effect(&self, change: &Change) {
        self.record(Record::CreateHadNoEffect { address: change.address.clone() });
    }

    /// Records a new object as the instance's current one. Under `create_before_destroy` the first deposes the old.
    pub fn put(&self, change: &Change, client: &ResourceClient, object: &Remote, status: Status) -> Result<()> {
        let object = Object { tainted: status == Status::Tainted, ..self.encode(change, client, object)? };
        let mut depose = None;
        if change.action == Action::CreateThenDelete && !self.deposed.borrow().contains_key(&change.address) {
            let key = DeposedKey::from(format!("{:08x}", rand::random::<u32>()));
            self.deposed.borrow_mut().insert(change.address.clone(), key.clone());
            depose = Some(key);
        }
        self.holders.note(&change.address, &object);
        let (address, provider) = (change.address.clone(), change.provider.clone());
        self.record(Record::Put { address, provider, object: Arc::new(object), depose });
        Ok(())
    }

    /// Records the end of an attempt at an update, with the object if there is one.
    pub fn updated(&self, change: &Change, client: &ResourceClient, object: Option<&Remote>) -> Result<()> {
        let object = object.map(|object| self.encode(change, client, object)).transpose()?.map(Arc::new);
        object.iter().for_each(|object| self.holders.note(&change.address, object));
        self.record(Record::Updated { address: change.address.clone(), provider: change.provider.clone(), object });
        Ok(())
    }

    /// Keeps an apply that resumes the plan from sending the update again.
    pub fn finish_update(&self, change: &Change) {
        if self.can_be_resumed() {
            self.record(Record::UpdateFinished { address: change.address.clone() });
        }
    }

    /// Keeps an apply that resumes the plan from taking the update for done because its arguments look right.
    pub fn update_fell_short(&self, change: &Change) {
        if self.can_be_resumed() {
            self.record(Record::UpdateFellShort { address: change.address.clone() });
        }
    }

    /// Keeps an apply that resumes the plan from deleting the object, should it be left tainted.
    pub fn protect(&self, change: &Change) {
        if self.can_be_resumed() {
            self.record(Record::NameTaken { address: change.address.clone() });
        }
    }

    fn can_be_resumed(&self) -> bool {
        self.state.borrow().unfinished.is_some()
    }

    pub fn remove(&self, address: &InstanceAddr, deposed: Option<DeposedKey>) {
        self.record(Record::Remove { address: address.clone(), deposed });
    }

    /// The key of the object that `change` deletes, if it is deposed by now.
    pub fn key_of_doomed(&self, change: &Change) -> Option<DeposedKey> {
        change.deposed.clone().or_else(|| self.deposed.borrow().get(&change.address).cloned())
    }

    pub fn doubt(&self, address: &InstanceAddr) -> Option<Doubt> {
        self.state.borrow().doubts.get(address).cloned()
    }

    /// The instance that has an object with the same id as `found`. What this very create left tainted does not count.
    pub fn holder_of(&self, change: &Change, found: &Remote) -> Option<InstanceAddr> {
        self.holders.find(found.value.get("id")?.as_str()?, |address, held| {
            let is_own_remains = held.is_tainted_current && *address == change.address;
            address.type_name() == change.address.type_name() && *held.provider == change.provider && !is_own_remains
        })
    }

    async fn begin(&self, change: &Change, record: Record) -> Result<()> {
        self.unless_interrupted()?;
        // After a crash, a change that is harmless to repeat is simply made again.
        if self.run.rules().traits(&change.provider.config.source, change.address.type_name()).repeatable {
            return Ok(());
        }
        self.record(record);
        self.sync().await
    }

    fn record(&self, record: Record) {
        self.state.borrow_mut().apply(&record);
        self.recorder.append(&record);
        self.recorded.notify_one();
    }

    async fn sync(&self) -> Result<()> {
        let synced = self.reporter.keep(self.recorder.sync().await);
        if synced.is_err() {
            self.driver.halt();
        }
        synced
    }

    fn unless_interrupted(&self) -> Result<()> {
        if self.run.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn encode(&self, change: &Change, client: &ResourceClient, object: &Remote) -> Result<Object> {
        let mut placement = Placement::default();
        if change.address.mode() == Mode::Managed {
            let block = self.references.block_id(change.address.resource.block());
            let block = block.expect("the graph has every block of the plan");
            placement.dependencies = self.references.dependencies(block).clone();
            placement.create_before_destroy = change.create_before_destroy;
            placement.skip_destroy = stores_skip_destroy(self.run.config(), &change.address.resource.block());
        }
        client.encode(object, placement)
    }
}
