//! An HTTP proxy between a provider and its API, which injects faults and keeps count of what exists.
//!
//! Invariant: the API gets each write exactly as it was sent, once or not at all. Only reads are ever altered.

mod errors;
mod fields;
mod kubernetes;
mod lag;
mod listener;
mod request;
#[cfg(test)]
mod tests;
mod traffic;
mod upstream;
mod vault;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use reqwest::Body;
use tempfile::NamedTempFile;
use url::Position;

use self::listener::Door;
pub use self::listener::{FRONT_HOST, front_certificate};
use self::request::{Protocol, Request};
use self::traffic::{Sight, Traffic};
pub use self::upstream::{Access, Api, Dialect, direct_client};
use self::upstream::{Upstream, whole};
use super::faults::{DELAY, Fault, Layer};
use super::footprint::Footprint;
use super::oracles::Thing;
use super::schedule::FaultSchedule;
use crate::diagnostic::Diagnostic;
use crate::value::Value;

type Sent = http::Request<Bytes>;
type Answer = http::Response<Bytes>;

/// What a provider must be told to reach an API through the proxy.
pub trait Fronts {
    /// The URL to use in place of the API's.
    fn front(&self, api: &Api) -> Result<String, Diagnostic>;

    /// The path of a file that holds [`front_certificate`].
    fn certificate_file(&self) -> Result<String, Diagnostic>;
}

/// Serves for as long as the runtime lives.
pub struct Proxy {
    schedule: Arc<FaultSchedule>,
    /// Our URL for each API, by its origin and the way to it.
    fronts: Mutex<BTreeMap<(String, Dialect, Access), String>>,
    certificate_file: Mutex<Option<NamedTempFile>>,
    traffic: Mutex<Traffic>,
    /// Why each API could not be reached, unless it has been since.
    troubles: Mutex<BTreeMap<String, String>>,
}

/// While this lives, requests may be put down to an instance.
pub struct AtWork<'a>(&'a Proxy, u64);

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        locked(&self.0.traffic).leave(self.1);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cannot_start(error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot start the fault proxy", format!("{error}."))
}

impl Fronts for Arc<Proxy> {
    fn front(&self, api: &Api) -> Result<String, Diagnostic> {
        let key = (api.url.origin().ascii_serialization(), api.dialect, api.access.clone());
        let mut fronts = locked(&self.fronts);
        let front = match fronts.get(&key) {
            Some(front) => front.clone(),
            None => self.listen(api).map_err(cannot_start)?,
        };
        fronts.insert(key, front.clone());
        let rest = &api.url[Position::BeforePath..];
        let login = &api.url[Position::BeforeUsername..Position::BeforeHost];
        Ok(front.replacen("://", &format!("://{login}"), 1) + if rest == "/" { "" } else { rest })
    }

    fn certificate_file(&self) -> Result<String, Diagnostic> {
        let mut kept = locked(&self.certificate_file);
        let file = match kept.take() {
            Some(file) => file,
            None => {
                let mut file = NamedTempFile::new().map_err(cannot_start)?;
                file.write_all(front_certificate().as_bytes()).map_err(cannot_start)?;
                file
            }
        };
        Ok(kept.insert(file).path().display().to_string())
    }
}

impl Proxy {
    pub fn new(schedule: Arc<FaultSchedule>) -> Arc<Self> {
        Arc::new(Self {
            schedule,
            fronts: Mutex::default(),
            certificate_file: Mutex::default(),
            traffic: Mutex::default(),
            troubles: Mutex::default(),
        })
    }

    /// Why calls do not get through to an API. A provider sees only that its connection was closed.
    pub fn trouble(&self) -> Option<Diagnostic> {
        let troubles = locked(&self.troubles);
        let (origin, cause) = troubles.first_key_value()?;
        Some(Diagnostic::error(format!("Cannot reach {origin}"), format!("The fault proxy's call failed: {cause}.")))
    }

    pub fn is_in_use(&self) -> bool {
        !locked(&self.fronts).is_empty()
    }

    pub fn at_work(&self, action: &str, address: &str, type_name: &str, about: &[&Value]) -> Option<AtWork<'_>> {
        self.is_in_use().then(|| AtWork(self, locked(&self.traffic).enter(action, address, type_name, about)))
    }

    /// Every object that the traffic shows to have been made.
    pub fn things(&self) -> Vec<Thing> {
        locked(&self.traffic).things()
    }

    pub fn watch_reads(&self) {
        locked(&self.traffic).watch_reads();
    }

    pub fn take_footprint(&self) -> Footprint {
        locked(&self.traffic).take_footprint()
    }

    fn listen(self: &Arc<Self>, api: &Api) -> io::Result<String> {
        let door = Door {
            // Other providers cannot be told to trust our certificate.
            uses_tls: api.url.scheme() == "https" && api.dialect != Dialect::ByConvention,
            is_locked: api.access.identity.is_some(),
        };
        let (proxy, upstream) = (self.clone(), Arc::new(Upstream::new(api)?));
        listener::listen(&door, move |sent| proxy.clone().answer(upstream.clone(), sent))
    }

    /// An error closes the connection without a reply.
    async fn answer(self: Arc<Self>, upstream: Arc<Upstream>, sent: Sent) -> io::Result<http::Response<Body>> {
        let request = match upstream.dialect {
            Dialect::ByConvention => Request::read(&sent),
            Dialect::Kubernetes => kubernetes::read(&sent),
            Dialect::Vault => vault::read(&sent),
        };
        let step = self.schedule.step();
        let sight = locked(&self.traffic).look(&request, step);
        let possible = possible_faults(&request, &sight);
        let fault = self.schedule.deal(Layer::Api, &request.action, &sight.subject, sight.resource.clone(), &possible);
        let made_up = match (fault, &sight.earlier, &sight.fresh_name) {
            (Some(Fault::Stale | Fault::StillListed), Some((_, earlier)), _) => Some(earlier.clone()),
            (Some(Fault::NotFound), ..) if request.protocol.is_modelled() => Some(errors::missing(&request)),
            (Some(Fault::NotFound), _, Some(name)) => {
                let absent = errors::absent_twin(name);
                let reply = upstream.open(&errors::renamed_request(&sent, name, &absent), request.protocol).await?;
                Some(errors::renamed_answer(whole(reply).await?, &absent, name))
            }
            (Some(Fault::Throttle), ..) => Some(errors::throttled(request.protocol)),
            (Some(Fault::ServerError), ..) => Some(errors::unavailable(request.protocol)),
            (Some(Fault::LagError), ..) => Some(errors::not_heard_of(&request, sight.newest_name.as_ref())),
            (Some(Fault::Reset), ..) => return Err(io::ErrorKind::ConnectionReset.into()),
            _ => None,
        };
        if let Some(answer) = made_up {
            return Ok(answer.map(Body::from));
        }
        if fault == Some(Fault::Delay) {
            tokio::time::sleep(DELAY).await;
        }

        let opened = upstream.open(&sent, request.protocol).await;
        self.note_reach(&upstream.origin, opened.as_ref().err());
        let mut reply = opened?;
        // A stream is passed on as it comes, since the provider acts on each event.
        let is_events = reply.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-"));
        if !request.is_endless && !is_events {
            let answer = whole(reply).await?;
            locked(&self.traffic).note(&request, sight, step, &answer);
            reply = answer.map(Body::from);
        }
        if fault == Some(Fault::LostReply) { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(reply) }
    }

    fn note_reach(&self, origin: &str, failure: Option<&io::Error>) {
        let mut troubles = locked(&self.troubles);
        match std::iter::successors(failure.map(|it| it as &dyn Error), |it| (*it).source()).last() {
            Some(root_cause) => troubles.insert(origin.into(), root_cause.to_string()),
            None => troubles.remove(origin),
        };
    }
}

/// In the order in which they are rolled for.
fn possible_faults(request: &Request, sight: &Sight) -> Vec<Fault> {
    let mut possible: Vec<Fault> = sight.earlier.iter().map(|(fault, _)| *fault).collect();
    if sight.fresh_name.is_some() {
        possible.push(Fault::NotFound);
    }
    if request.protocol != Protocol::Cbor {
        possible.extend([Fault::Throttle, Fault::ServerError]);
    }
    possible.extend([Fault::Delay, Fault::Reset, Fault::LostReply]);
    // In Kubernetes and Vault, what a write can miss is its namespace or its mount.
    let can_miss = !request.protocol.is_modelled() || request.container.is_some();
    if sight.is_building && can_miss && request.protocol != Protocol::Cbor {
        possible.push(Fault::LagError);
    }
    possible
}
