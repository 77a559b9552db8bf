//! The cloud as a whole: takes a call, deals it its weather, serves it, records it, and makes the caller wait.
//!
//! Invariant: a call takes effect on the primary when it arrives, and on no replica before it has ended.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::api::{ApiError, Effect, Request, Server};
use super::file::WorldFile;
use super::provider::SimProvider;
use super::world::{Entry, View, World};
use super::{Action, ApiCall, Fault, FileError, Ledger, Object, Weather};
use crate::provider::Provider;

/// A handle on a cloud. Its clones are the same cloud.
#[derive(Clone, Debug)]
pub struct Cloud(Arc<Mutex<Shared>>);

#[derive(Debug)]
struct Shared {
    world: World,
    home: Home,
    /// The owner's, which wins over any provider block.
    weather: Weather,
}

#[derive(Debug)]
enum Home {
    Memory { made: Instant },
    Disk(WorldFile),
}

impl Cloud {
    /// An empty cloud on tokio's clock, which may be paused.
    pub fn in_memory(weather: Weather) -> Self {
        Self::new(Home::Memory { made: Instant::now() }, weather)
    }

    /// The cloud in this file, on the wall clock. The file is made at the first call.
    pub fn on_disk(path: impl Into<PathBuf>) -> Self {
        Self::new(Home::Disk(WorldFile::new(path.into())), Weather::default())
    }

    fn new(home: Home, weather: Weather) -> Self {
        Self(Arc::new(Mutex::new(Shared { world: World::default(), home, weather })))
    }

    /// Gives each object the id that it would get if it had been made `count` times more.
    pub fn skip_ids(&self, count: u32) {
        self.lock().world.skipped_ids = count;
    }

    /// A new, unconfigured provider for this cloud.
    pub fn provider(&self) -> Arc<dyn Provider> {
        Arc::new(SimProvider::new(self.clone()))
    }

    /// Replaces the owner's weather, for all later calls.
    pub fn set_weather(&self, weather: Weather) {
        self.lock().weather = weather;
    }

    pub fn ledger(&self) -> Result<Ledger, FileError> {
        self.transact(|world, _| (None, world.ledger()))
    }

    /// How long until every replica shows every write so far.
    pub fn lag_left(&self) -> Result<Duration, FileError> {
        self.transact(|world, now| (None, world.settled_at.saturating_sub(now)))
    }

    /// The weather for a provider whose block says `configured`.
    pub(super) fn weather(&self, configured: &Weather) -> Weather {
        self.lock().weather.over(configured)
    }

    pub(super) async fn call(
        &self,
        weather: &Weather,
        address: Option<&str>,
        request: Request<'_>,
    ) -> Result<Vec<Object>, ApiError> {
        let (takes, reply) = self.transact(|world, now| {
            let (entry, reply) = receive(world, now, weather, address, &request);
            let takes = entry.call.takes;
            (Some(entry), (takes, reply))
        })?;
        if !takes.is_zero() {
            tokio::time::sleep(takes).await;
        }
        reply
    }

    fn transact<T>(&self, decide: impl FnOnce(&World, Duration) -> (Option<Entry>, T)) -> Result<T, FileError> {
        let Shared { world, home, .. } = &mut *self.lock();
        match home {
            Home::Memory { made } => {
                let (entry, result) = decide(world, made.elapsed());
                if let Some(entry) = entry {
                    world.apply(entry);
                }
                Ok(result)
            }
            Home::Disk(file) => {
                file.transact(world, |world| decide(world, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn receive(
    world: &World,
    now: Duration,
    weather: &Weather,
    address: Option<&str>,
    request: &Request<'_>,
) -> (Entry, Result<Vec<Object>, ApiError>) {
    let key = world.next_call(request.identity(world), request.action);
    let over_limit = weather.is_over_limit(world.recent_calls(now));
    let fault = weather.fault(request.kind.type_name, &key).filter(|_| !over_limit);
    let serve = |view| Server { world, view, call: &key, address }.serve(request);
    let served = match fault {
        _ if over_limit => Err(ApiError::Throttled),
        Some(Fault::Throttle) => Err(ApiError::Throttled),
        Some(Fault::Unavailable) => Err(ApiError::Unavailable),
        Some(Fault::LagError) => Err(ApiError::NotFound(request.first_needed())),
        Some(Fault::Stale) => serve(View::Stale),
        Some(Fault::LostReply) | None => serve(View::Replica { number: weather.replica(&key), now }),
    };
    let (reply, writes) = match served {
        Ok(Effect { reply, writes }) => (Ok(reply), writes),
        Err(error) => (Err(error), Vec::new()),
    };
    let reply = if fault == Some(Fault::LostReply) { Err(ApiError::NoReply) } else { reply };

    let took_effect = !writes.is_empty();
    let is_slow = took_effect && matches!(request.action, Action::Create | Action::Delete);
    let takes = weather.latency(&key) * if is_slow { request.kind.slowness } else { 1 };
    let shows_at = if took_effect { weather.lags(&key).map(|lag| now + takes + lag) } else { Default::default() };
    let error = reply.as_ref().err().map(|error| error.code().to_owned());
    let call = ApiCall { key, address: address.map(str::to_owned), at: now, takes, fault, error, took_effect };
    (Entry { call, writes, shows_at }, reply)
}
