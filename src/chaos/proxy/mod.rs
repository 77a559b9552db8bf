//! An HTTP proxy between a provider and its API, which injects faults and keeps count of what exists.
//!
//! Invariant: the API gets each write exactly as it was sent, once or not at all. Only reads are ever altered.

mod errors;
mod fields;
mod lag;
mod request;
#[cfg(test)]
mod tests;
mod traffic;

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::header::{self, HeaderName};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use self::request::{Protocol, Request};
use self::traffic::Traffic;
use super::faults::{DELAY, Fault, Layer};
use super::footprint::Footprint;
use super::oracles::Thing;
use super::schedule::FaultSchedule;
use crate::diagnostic::Diagnostic;
use crate::value::Value;

/// Requests are held in memory. This is above the largest archive that a cloud takes in one request.
const MAX_REQUEST_BYTES: usize = 256 << 20;
/// These concern one connection, or would keep us from reading the reply.
const NOT_FORWARDED: [HeaderName; 4] =
    [header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT, header::ACCEPT_ENCODING];

type Sent = http::Request<Bytes>;
type Answer = http::Response<Bytes>;

/// Serves for as long as the runtime lives.
pub struct Proxy {
    schedule: Arc<FaultSchedule>,
    /// Where we listen for each API, by its origin.
    fronts: Mutex<BTreeMap<String, SocketAddr>>,
    traffic: Mutex<Traffic>,
}

/// While this lives, requests may be put down to an instance.
pub struct AtWork<'a>(&'a Proxy, u64);

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        locked(&self.0.traffic).leave(self.1);
    }
}

struct Upstream {
    origin: String,
    client: reqwest::Client,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A client that goes straight to the host that it is given, and to no other.
pub fn direct_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()
}

impl Proxy {
    pub fn new(schedule: Arc<FaultSchedule>) -> Arc<Self> {
        Arc::new(Self { schedule, fronts: Mutex::default(), traffic: Mutex::default() })
    }

    /// The URL under which `api` is reached through this proxy.
    pub fn front(self: &Arc<Self>, api: &Url) -> Result<String, Diagnostic> {
        let (origin, mut fronts) = (api.origin().ascii_serialization(), locked(&self.fronts));
        let address = match fronts.get(&origin) {
            Some(&address) => address,
            None => (self.listen(origin.clone()))
                .map_err(|error| Diagnostic::error("Cannot start the fault proxy", format!("{error}.")))?,
        };
        fronts.insert(origin, address);
        let rest = &api[Position::BeforePath..];
        let login = &api[Position::BeforeUsername..Position::BeforeHost];
        Ok(format!("http://{login}{address}{}", if rest == "/" { "" } else { rest }))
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

    fn listen(self: &Arc<Self>, origin: String) -> io::Result<SocketAddr> {
        let upstream = Arc::new(Upstream { origin, client: direct_client().map_err(io::Error::other)? });
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, listener) = (listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?);
        let proxy = self.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (proxy, upstream) = (proxy.clone(), upstream.clone());
                // A task of its own, so that a write is accounted for even if the provider hangs up meanwhile.
                let service = hyper::service::service_fn(move |request| {
                    let served = tokio::spawn(proxy.clone().serve(upstream.clone(), request));
                    async { served.await.map_err(io::Error::other)? }
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        Ok(address)
    }

    /// An error closes the connection without a reply.
    async fn serve(
        self: Arc<Self>,
        upstream: Arc<Upstream>,
        request: http::Request<Incoming>,
    ) -> io::Result<http::Response<Full<Bytes>>> {
        let (parts, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(io::Error::other)?;
        Ok(self.answer(&upstream, Sent::from_parts(parts, body.to_bytes())).await?.map(Full::new))
    }

    async fn answer(&self, upstream: &Upstream, sent: Sent) -> io::Result<Answer> {
        let (request, step) = (Request::read(&sent), self.schedule.step());
        let sight = locked(&self.traffic).look(&request, step);
        let mut possible: Vec<Fault> = sight.earlier.iter().map(|(fault, _)| *fault).collect();
        possible.extend(sight.fresh_name.as_ref().map(|_| Fault::NotFound));
        if request.protocol != Protocol::Cbor {
            possible.extend([Fault::Throttle, Fault::ServerError]);
        }
        possible.extend([Fault::Delay, Fault::Reset, Fault::LostReply]);
        if sight.is_building && request.protocol != Protocol::Cbor {
            possible.push(Fault::LagError);
        }

        let fault = self.schedule.deal(Layer::Api, &request.action, &sight.subject, sight.resource.clone(), &possible);
        match (fault, &sight.earlier, &sight.fresh_name) {
            (Some(Fault::Stale | Fault::StillListed), Some((_, earlier)), _) => return Ok(earlier.clone()),
            (Some(Fault::NotFound), _, Some(name)) => {
                let absent = errors::absent_twin(name);
                let answer = upstream.send(&errors::renamed_request(&sent, name, &absent), request.protocol).await?;
                return Ok(errors::renamed_answer(answer, &absent, name));
            }
            (Some(Fault::Throttle), ..) => return Ok(errors::throttled(request.protocol)),
            (Some(Fault::ServerError), ..) => return Ok(errors::unavailable(request.protocol)),
            (Some(Fault::LagError), ..) => return Ok(errors::not_heard_of(&request, sight.newest_name.as_ref())),
            (Some(Fault::Reset), ..) => return Err(io::ErrorKind::ConnectionReset.into()),
            (Some(Fault::Delay), ..) => tokio::time::sleep(DELAY).await,
            _ => {}
        }
        let answer = upstream.send(&sent, request.protocol).await?;
        locked(&self.traffic).note(&request, sight, step, &answer);
        if fault == Some(Fault::LostReply) { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(answer) }
    }
}

impl Upstream {
    async fn send(&self, sent: &Sent, protocol: Protocol) -> io::Result<Answer> {
        let mut headers = sent.headers().clone();
        NOT_FORWARDED.iter().for_each(|name| drop(headers.remove(name)));
        // AWS requests are signed with their host.
        if protocol == Protocol::Plain {
            headers.remove(header::HOST);
        }
        let path = sent.uri().path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        let request = self.client.request(sent.method().clone(), format!("{}{path}", self.origin));
        let reply = request.headers(headers).body(sent.body().clone()).send().await.map_err(io::Error::other)?;
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        NOT_FORWARDED.iter().for_each(|name| drop(headers.remove(name)));
        let mut answer = Answer::new(reply.bytes().await.map_err(io::Error::other)?);
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer)
    }
}
