//! An API behind the proxy, and the way to it.
//!
//! Invariant: requests go to the API's own origin, through no other proxy and after no redirect.

use std::io;

use http::header::{self, HeaderName, HeaderValue};
use http_body_util::BodyExt;
use reqwest::Body;
use url::Url;

use super::request::Protocol;
use super::{Answer, Sent};
use crate::chaos::loopback::is_loopback;
use crate::tls::{Identity, Name, Tls, Trust};

/// These concern one connection, or would keep us from reading the reply.
const NOT_FORWARDED: [HeaderName; 4] =
    [header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT, header::ACCEPT_ENCODING];

#[derive(Clone)]
pub struct Api {
    pub url: Url,
    pub dialect: Dialect,
    pub access: Access,
    /// Whether it may redirect a provider to another machine.
    pub may_leave_loopback: bool,
}

/// How an API's requests are to be read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// AWS's protocols, and plain REST.
    ByConvention,
    Kubernetes,
    Vault,
}

/// The TLS settings that the provider was given. Certificates and keys are in PEM form.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    /// `None` for the system's.
    pub roots: Option<String>,
    pub insecure: bool,
    pub server_name: Option<String>,
    /// A client's certificate and its key.
    pub identity: Option<(String, String)>,
}

pub struct Upstream {
    pub origin: String,
    pub dialect: Dialect,
    may_leave_loopback: bool,
    client: reqwest::Client,
}

/// A client that goes straight to the host that it is given, and to no other.
pub fn direct_client(tls: Tls) -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().tls_backend_preconfigured(tls.config());
    builder.no_proxy().redirect(reqwest::redirect::Policy::none()).build()
}

impl Access {
    fn tls(&self) -> Result<Tls, &'static str> {
        let trust = match &self.roots {
            _ if self.insecure => Trust::Anyone,
            Some(pem) => Trust::from_pem(pem.as_bytes()).ok_or("the provider's CA certificate is not in PEM form")?,
            None => Trust::System,
        };
        let name = match self.server_name.clone() {
            Some(name) => Name::Other(name.try_into().map_err(|_| "the provider's TLS server name is not a host's")?),
            None => Name::Host,
        };
        let identity = self.identity.as_ref().map(|(certificate, key)| {
            Identity::from_pem(certificate.as_bytes(), key.as_bytes())
                .ok_or("the provider's client certificate or its key is not in PEM form")
        });
        Ok(Tls { trust, name, identity: identity.transpose()? })
    }
}

impl Upstream {
    pub fn new(api: &Api) -> io::Result<Self> {
        let client = direct_client(api.access.tls().map_err(io::Error::other)?).map_err(io::Error::other)?;
        let origin = api.url.origin().ascii_serialization();
        Ok(Self { origin, dialect: api.dialect, may_leave_loopback: api.may_leave_loopback, client })
    }

    /// Returns once the reply has begun.
    pub async fn open(&self, sent: &Sent, protocol: Protocol) -> io::Result<http::Response<Body>> {
        let mut headers = sent.headers().clone();
        NOT_FORWARDED.iter().for_each(|name| drop(headers.remove(name)));
        // AWS requests are signed with their host.
        if !protocol.is_aws() {
            headers.remove(header::HOST);
        }
        // Typed clients prefer protobuf, which only the API's model could read, but they take JSON too.
        let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        if accepted.replace(' ', "") == "application/vnd.kubernetes.protobuf,application/json" {
            headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        }
        let path = sent.uri().path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        let request = self.client.request(sent.method().clone(), format!("{}{path}", self.origin));
        let reply = request.headers(headers).body(sent.body().clone()).send().await;
        let reply = reply.map_err(|error| io::Error::other(error.without_url()))?;
        if self.leads_away(&reply) {
            return Err(io::Error::other("it redirects to a place that is not on loopback"));
        }
        let mut reply = http::Response::from(reply);
        NOT_FORWARDED.iter().for_each(|name| drop(reply.headers_mut().remove(name)));
        Ok(reply)
    }

    /// A provider would follow the redirect by itself, past the guard.
    fn leads_away(&self, reply: &reqwest::Response) -> bool {
        let location = reply.headers().get(header::LOCATION).filter(|_| reply.status().is_redirection());
        let Some(location) = location.filter(|_| !self.may_leave_loopback) else { return false };
        let target = location.to_str().ok().and_then(|location| reply.url().join(location).ok());
        !target.is_some_and(|url| is_loopback(url.as_str()))
    }
}

/// Waits for all of a reply.
pub async fn whole(reply: http::Response<Body>) -> io::Result<Answer> {
    let (parts, body) = reply.into_parts();
    let body = body.collect().await.map_err(|error| io::Error::other(error.without_url()))?;
    Ok(Answer::from_parts(parts, body.to_bytes()))
}
