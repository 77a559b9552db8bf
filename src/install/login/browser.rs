//! OAuth's authorization code grant with PKCE, as a host's `login.v1` describes it.
//!
//! Invariant: only an answer that carries this run's own `state` counts. The code is of no use without the verifier,
//! which goes to the token endpoint alone.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::Value as Json;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::{failed, protected};
use crate::diagnostic;
use crate::install::error::{Error, Result};
use crate::install::network::{Network, Request, Services, resolve};
use crate::store::{random_bytes, web};

const CALLBACK_PATH: &str = "/login";
/// The size that RFC 7636 recommends for a verifier.
const SECRET_BYTES: usize = 32;

pub struct BrowserGrant<'a> {
    client: String,
    scopes: Vec<String>,
    authorization: Url,
    token: Url,
    /// Those at which the host lets us listen. Port 0 leaves the choice to the system.
    ports: RangeInclusive<u16>,
    network: Network<'a>,
}

fn secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random_bytes(SECRET_BYTES))
}

impl<'a> BrowserGrant<'a> {
    pub(super) fn new(services: &Services, network: Network<'a>) -> Result<Self> {
        let offer = &services.offered["login.v1"];
        let text =
            |name| offer[name].as_str().ok_or_else(|| Error::Invalid(format!("the host's login.v1 has no {name}")));
        if offer["grant_types"].as_array().is_some_and(|types| !types.iter().any(|each| each == "authz_code")) {
            return Err(Error::Unsupported("any of this host's grant types, only authz_code".into()));
        }
        let scopes = offer["scopes"].as_array().into_iter().flatten();
        Ok(Self {
            client: text("client")?.into(),
            scopes: scopes.filter_map(Json::as_str).map(String::from).collect(),
            authorization: protected(resolve(&services.base, text("authz")?)?)?,
            token: protected(resolve(&services.base, text("token")?)?)?,
            ports: ports(&offer["ports"])?,
            network,
        })
    }

    /// Has `show` send the user to a page, and waits for as long as they take there.
    pub async fn token(&self, show: impl FnOnce(&Url)) -> diagnostic::Result<String> {
        self.exchange(show).await.map_err(failed)
    }

    async fn exchange(&self, show: impl FnOnce(&Url)) -> Result<String> {
        let (listener, port) = self.listen().await?;
        let (state, verifier, callback) = (secret(), secret(), format!("http://localhost:{port}{CALLBACK_PATH}"));
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        let mut page = self.authorization.clone();
        page.query_pairs_mut().extend_pairs([
            ("client_id", self.client.as_str()),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("redirect_uri", &callback),
            ("response_type", "code"),
            ("state", &state),
        ]);
        if !self.scopes.is_empty() {
            page.query_pairs_mut().append_pair("scope", &self.scopes.join(" "));
        }
        show(&page);

        let code = wait_for_code(&listener, &state).await?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.client),
            ("code", &code),
            ("code_verifier", &verifier),
            ("redirect_uri", &callback),
        ];
        let request = Request { accept: Some("application/json"), ..Request::posting(self.token.clone(), &fields) };
        match self.network.get(&request).await {
            Err(Error::Status { url, status, .. }) => Err(Error::Invalid(format!("{url} gave no token: {status}"))),
            answer => answer?.secret(&["access_token"]),
        }
    }

    async fn listen(&self) -> Result<(TcpListener, u16)> {
        for port in self.ports.clone() {
            if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
                && let Ok(address) = listener.local_addr()
            {
                return Ok((listener, address.port()));
            }
        }
        let (first, last) = (self.ports.start(), self.ports.end());
        Err(Error::Invalid(format!("no port from {first} to {last} is free for the browser to answer at")))
    }
}

/// A `host` block gives its numbers as text.
fn ports(offered: &Json) -> Result<RangeInclusive<u16>> {
    let port = |at: usize| offered[at].to_string().trim_matches('"').parse::<u16>().ok();
    match (port(0), port(1)) {
        _ if offered.is_null() => Ok(0..=0),
        (Some(first @ 1024..), Some(last)) if first <= last => Ok(first..=last),
        _ => Err(Error::Invalid("the ports in the host's login.v1 are not a range within 1024 to 65535".into())),
    }
}

/// A browser opens connections that it never uses, so all are served at once.
async fn wait_for_code(listener: &TcpListener, state: &str) -> Result<String> {
    let mut visits = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => visits.push(serve(stream, state)),
                Err(cause) => return Err(Error::Invalid(format!("the browser's answer could not be received: {cause}"))),
            },
            Some(outcome) = visits.next() => if let Some(outcome) = outcome {
                return outcome;
            },
        }
    }
}

/// Answers one request. `None` if it was not the host's answer.
async fn serve(stream: TcpStream, state: &str) -> Option<Result<String>> {
    let outcome = std::sync::OnceLock::new();
    let answer = |request: http::Request<Incoming>| {
        let (status, text) = match read_answer(request.uri(), state) {
            Some(answer) => {
                let _ = outcome.set(answer);
                (200, "settle has the host's answer. You can close this page and go back to the terminal.\n")
            }
            None => (400, "This is not the answer that settle is waiting for.\n"),
        };
        let response = http::Response::builder().status(status).header("content-type", "text/plain; charset=utf-8");
        std::future::ready(Ok::<_, Infallible>(response.body(text.to_owned()).expect("the head is valid")))
    };
    // The answer counts even if the browser hangs up before it has our page.
    let _ = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), hyper::service::service_fn(answer))
        .await;
    outcome.into_inner()
}

fn read_answer(uri: &http::Uri, state: &str) -> Option<Result<String>> {
    let fields: BTreeMap<_, _> = url::form_urlencoded::parse(uri.query()?.as_bytes()).collect();
    if uri.path() != CALLBACK_PATH || fields.get("state")? != state {
        return None;
    }
    if let Some(error) = fields.get("error") {
        let description = fields.get("error_description").map_or("", |text| text);
        return Some(Err(Error::Invalid(format!("the host refused: {}", web::service_error(error, description)))));
    }
    fields.get("code").filter(|code| !code.is_empty()).map(|code| Ok(code.to_string()))
}
