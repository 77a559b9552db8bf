//! A remote backend in memory, whose requests take time, fail, lose their replies and arrive late.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use crate::diagnostic::{Diagnostics, Result};
use crate::state::State;
use crate::store::backends::objects::DELETES_AT_ONCE;
use crate::store::journal::Pace;
use crate::store::lock::Lock;
use crate::store::opening::Surroundings;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot};
use crate::store::{Locking, Simulated, Store};

#[derive(Clone)]
pub struct Server(Arc<Mutex<Contents>>);

pub struct Contents {
    pub state: Bytes,
    /// Counts the writes of the state, each of which is conditional on it.
    pub version: u64,
    pub segments: BTreeMap<String, Bytes>,
    pub lock: Option<String>,
    pub has_segments: bool,
    /// The calls that the credentials do not allow: `write`, `put`, `list`, `get` and `remove`.
    pub denied: &'static [&'static str],
    /// Of each hundred writes, so many fail, and so many are held up.
    pub trouble: u32,
    /// The time of each request, as on an object store. Without it, they take up to 40 ms.
    pub round_trip: Option<Duration>,
    pub puts: usize,
    random: ChaCha8Rng,
    /// Counts slots, and names the one that last wrote the state.
    slots: u64,
    writer: u64,
}

impl Server {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Contents {
            state: Bytes::new(),
            version: 0,
            segments: BTreeMap::new(),
            lock: None,
            has_segments: true,
            denied: &[],
            trouble: 0,
            round_trip: None,
            puts: 0,
            random: ChaCha8Rng::seed_from_u64(seed),
            slots: 0,
            writer: 0,
        })))
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub(super) fn connect(&self, disk: &Simulated) -> (Box<dyn Slot>, Surroundings) {
        let around = Surroundings {
            disk: Arc::new(disk.mount()),
            pace: Pace::Inline,
            journal: "remote.journal".into(),
            errored: "errored.tfstate".into(),
            save_interval: Some(Duration::from_secs(20)),
            codec: Default::default(),
        };
        self.contents().slots += 1;
        (Box::new(Client { server: self.clone(), id: self.contents().slots, seen: 0, writes: 0 }), around)
    }

    pub async fn open(&self, disk: &Simulated, locking: &Locking) -> Result<(Store, State, Diagnostics)> {
        let (slot, around) = self.connect(disk);
        Store::open(slot, around, locking).await
    }

    /// Rewrites the state as OpenTofu would: under the next serial, and without its doubts.
    pub fn write_as_another_engine(&self, change: impl FnOnce(&mut State)) {
        let contents = &mut *self.contents();
        let mut state = State::decode(&contents.state).unwrap_or(State { lineage: "other".into(), ..State::default() });
        change(&mut state);
        state.serial += 1;
        state.doubts.clear();
        contents.state = state.encode().into();
        contents.version += 1;
        contents.writer = 0;
    }

    async fn reach(&self, call: &str) -> BackendResult<()> {
        let delay = self.contents().random.random_range(1..40);
        let delay = self.contents().round_trip.unwrap_or(Duration::from_millis(delay));
        sleep(delay).await;
        if self.contents().denied.contains(&call) { Err(Failure::NotAllowed("access denied".into())) } else { Ok(()) }
    }

    /// The request goes on if its sender dies or gives up.
    async fn change(
        &self,
        call: &'static str,
        change: impl FnOnce(&mut Contents) -> BackendResult<()> + Send + 'static,
    ) -> BackendResult<()> {
        let (is_lost, fails, delay) = {
            let Contents { random, trouble, .. } = &mut *self.contents();
            let fails = random.random_ratio(*trouble, 100);
            let is_held_up = random.random_ratio(*trouble, 100) || (fails && random.random());
            (fails && random.random_ratio(1, 3), fails, if is_held_up { random.random_range(0..1500) } else { 0 })
        };
        let server = self.clone();
        let request = tokio::spawn(async move {
            sleep(Duration::from_millis(delay)).await;
            server.reach(call).await?;
            if is_lost { Ok(()) } else { change(&mut server.contents()) }
        });
        if fails {
            return Err(Failure::Backend("the simulated backend has failed".into()));
        }
        request.await.unwrap()
    }
}

struct Client {
    server: Server,
    id: u64,
    seen: u64,
    writes: u64,
}

#[async_trait]
impl Slot for Client {
    fn name(&self) -> String {
        "the server".into()
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::OutlivesHolder
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        let is_ours = *self.server.contents().lock.get_or_insert(lock.id.clone()) == lock.id;
        if is_ours { Ok(()) } else { Err(Failure::Locked(None)) }
    }

    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()> {
        self.force_unlock(&lock.id).await
    }

    async fn force_unlock(&mut self, id: &str) -> BackendResult<()> {
        self.server.contents().lock.take_if(|holder| holder == id);
        Ok(())
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        self.server.reach("read").await?;
        let contents = self.server.contents();
        self.seen = contents.version;
        Ok(contents.state.clone())
    }

    /// Lands on the version that was read, or on an earlier write of this slot's own.
    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        self.writes += 1;
        let (id, version) = (self.id, self.seen + self.writes);
        let seen = self.seen;
        let write = move |contents: &mut Contents| {
            if contents.version != seen && (contents.writer != id || contents.version > version) {
                return Err(Failure::Overtaken("has changed the state since"));
            }
            (contents.state, contents.version, contents.writer) = (snapshot, version, id);
            Ok(())
        };
        self.server.change("write", write).await
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        let has_segments = self.server.contents().has_segments;
        has_segments.then(|| Arc::new(self.server.clone()) as _)
    }
}

#[async_trait]
impl Segments for Server {
    fn place(&self) -> String {
        "the server's journal".into()
    }

    async fn put(&self, name: &str, content: Bytes) -> BackendResult<()> {
        assert!(name.len() <= 48 && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
        let name = name.to_owned();
        let put = move |contents: &mut Contents| {
            contents.puts += 1;
            assert!(contents.segments.insert(name, content).is_none(), "a name was used twice");
            Ok(())
        };
        self.change("put", put).await
    }

    async fn list(&self) -> BackendResult<Vec<String>> {
        self.reach("list").await?;
        Ok(self.contents().segments.keys().cloned().collect())
    }

    async fn get(&self, name: &str) -> BackendResult<Option<Bytes>> {
        self.reach("get").await?;
        Ok(self.contents().segments.get(name).cloned())
    }

    /// Unless it is being timed, one at a time, so that it can be cut short anywhere.
    async fn remove(&self, names: &[String]) -> BackendResult<()> {
        let at_once = if self.contents().round_trip.is_some() { DELETES_AT_ONCE } else { 1 };
        for some in names.rchunks(at_once).map(<[_]>::to_vec) {
            let remove = move |contents: &mut Contents| {
                contents.segments.retain(|name, _| !some.contains(name));
                Ok(())
            };
            self.change("remove", remove).await?;
        }
        Ok(())
    }
}
