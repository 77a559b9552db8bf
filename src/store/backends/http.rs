//! The `http` backend: one state behind a URL, with optional URLs that lock and unlock it.
//!
//! Invariant: no message has a URL's password or query, a header's value, or the body of a reply.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, StatusCode, Url, redirect};

use super::settings::{Settings, identity, invalid, trusted};
use super::web::{self, Reply, Retries};
use crate::DEFAULT_WORKSPACE;
use crate::diagnostic::{Diagnostics, Result};
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Slot, Storage};
use crate::tls::{Tls, Trust};

const CONTENT_MD5: &str = "content-md5";

#[derive(Clone)]
pub struct Http {
    reader: Client,
    /// Follows only the redirects that keep the method. After any other, a GET would pass for a successful write.
    writer: Client,
    retries: Retries,
    update: (Method, Url),
    lock: Option<(Method, Url)>,
    unlock: Option<(Method, Url)>,
    /// The id of the lock that we hold, which the server wants with each write.
    lock_id: Option<String>,
    saved_at: Option<jiff::Timestamp>,
}

/// Most settings may come from the environment: `address` from `TF_HTTP_ADDRESS`, and so on.
fn variable(name: &str) -> String {
    format!("TF_HTTP_{}", name.to_uppercase())
}

fn text(settings: &Settings, name: &str) -> Option<String> {
    settings.text_or_env(name, &variable(name))
}

impl Http {
    pub fn new(settings: &Settings) -> Result<Self> {
        let count =
            |name, default| Ok::<_, Diagnostics>(settings.count(name, Some(&variable(name)))?.unwrap_or(default));
        let keep_method = redirect::Policy::custom(|attempt| match attempt.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
                redirect::Policy::default().redirect(attempt)
            }
            _ => attempt.stop(),
        });
        Ok(Self {
            update: endpoint(settings, "address", "update_method", "POST")?
                .ok_or_else(|| invalid("address", "is required"))?,
            lock: endpoint(settings, "lock_address", "lock_method", "LOCK")?,
            unlock: endpoint(settings, "unlock_address", "unlock_method", "UNLOCK")?,
            retries: Retries {
                count: count("retry_max", 2)?,
                first_wait: Duration::from_secs(count("retry_wait_min", 1)?.into()),
                longest_wait: Duration::from_secs(count("retry_wait_max", 30)?.into()),
            },
            reader: client(settings, redirect::Policy::default())?,
            writer: client(settings, keep_method)?,
            lock_id: None,
            saved_at: None,
        })
    }

    async fn send(&self, (method, url): &(Method, Url), json: Bytes) -> BackendResult<Reply> {
        let request = self.writer.request(method.clone(), url.clone()).header(CONTENT_TYPE, "application/json");
        self.retries.send(request.header(CONTENT_MD5, BASE64_STANDARD.encode(Md5::digest(&json))).body(json)).await
    }
}

fn endpoint(settings: &Settings, address: &str, method: &str, default_method: &str) -> Result<Option<(Method, Url)>> {
    let Some(url) = text(settings, address) else { return Ok(None) };
    let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let verb = text(settings, method).as_deref().unwrap_or(default_method).parse();
    Ok(Some((
        verb.map_err(|_| invalid(method, "is not an HTTP method"))?,
        url.ok_or_else(|| invalid(address, "must be an http or https URL"))?,
    )))
}

fn tls(settings: &Settings) -> Result<Tls> {
    const AUTHORITY: &str = "client_ca_certificate_pem";
    const CERTIFICATE: &str = "client_certificate_pem";
    const KEY: &str = "client_private_key_pem";
    let trust = match text(settings, AUTHORITY) {
        _ if settings.flag("skip_cert_verification") => Trust::Anyone,
        Some(pem) => trusted(AUTHORITY, pem.as_bytes())?,
        None => Trust::System,
    };
    let (certificate, key) = (text(settings, CERTIFICATE), text(settings, KEY));
    let identity = identity((CERTIFICATE, certificate.as_deref()), (KEY, key.as_deref()))?;
    Ok(Tls { trust, identity, ..Tls::default() })
}

fn client(settings: &Settings, redirects: redirect::Policy) -> Result<Client> {
    let mut client = web::client(tls(settings)?).redirect(redirects).default_headers(headers(settings)?);
    if text(settings, "address").is_some_and(|address| web::is_on_this_machine(&address)) {
        client = client.no_proxy();
    }
    client.build().map_err(|error| Failure::from(error).report("configure the backend", "http"))
}

fn headers(settings: &Settings) -> Result<HeaderMap> {
    let mut given = settings.map("headers");
    if let Some(username) = text(settings, "username") {
        let pair = format!("{username}:{}", text(settings, "password").unwrap_or_default());
        given.push((AUTHORIZATION.to_string(), format!("Basic {}", BASE64_STANDARD.encode(pair))));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let refuse = |problem| invalid("headers", format!("has {name:?}, {problem}"));
        let name = HeaderName::try_from(&name).map_err(|_| refuse("which cannot name a header"))?;
        let mut value = HeaderValue::try_from(value).map_err(|_| refuse("whose value a header cannot hold"))?;
        value.set_sensitive(true);
        if name == CONTENT_TYPE || name == CONTENT_MD5 {
            return Err(refuse("which the backend sets itself"));
        }
        if headers.insert(name, value).is_some() {
            return Err(refuse("which another header or \"username\" also sets"));
        }
    }
    Ok(headers)
}

fn unexpected(status: StatusCode) -> Failure {
    let hint = if matches!(status.as_u16(), 401 | 403) { "; check the username, password and headers" } else { "" };
    Failure::Backend(format!("the server answered {status}{hint}"))
}

fn no_workspaces() -> Failure {
    Failure::Backend("the http backend has only the default workspace".into())
}

#[async_trait]
impl Storage for Http {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        Ok(Vec::new())
    }

    async fn delete_workspace(&self, _: &str) -> BackendResult<()> {
        Err(no_workspaces())
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        if workspace == DEFAULT_WORKSPACE { Ok(Box::new(self.clone())) } else { Err(no_workspaces()) }
    }
}

#[async_trait]
impl Slot for Http {
    fn name(&self) -> String {
        let url = &self.update.1;
        let query = url.query().map(|query| format!(" (query {:08x})", crc32fast::hash(query.as_bytes())));
        format!("{}{}{}", url.origin().ascii_serialization(), url.path(), query.unwrap_or_default())
    }

    fn lock_kind(&self) -> LockKind {
        if self.lock.is_some() { LockKind::OutlivesHolder } else { LockKind::Absent }
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        let Some(endpoint) = &self.lock else { return Ok(()) };
        let response = self.send(endpoint, lock.to_json("").into()).await?;
        match response.status {
            StatusCode::OK => {}
            StatusCode::CONFLICT | StatusCode::LOCKED => lock.unless_own(Lock::parse(&response.body))?,
            status => return Err(unexpected(status)),
        }
        self.lock_id = Some(lock.id.clone());
        Ok(())
    }

    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()> {
        let Some(endpoint) = &self.unlock else { return Ok(()) };
        match self.send(endpoint, lock.to_json("").into()).await?.status {
            status if status.is_success() => Ok(()),
            status => Err(unexpected(status)),
        }
    }

    async fn force_unlock(&mut self, id: &str) -> BackendResult<()> {
        if self.unlock.is_none() {
            return Err(Failure::Backend("the backend has no \"unlock_address\"".into()));
        }
        self.unlock(&Lock { id: id.into(), ..Lock::new("") }).await
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        let response = self.retries.send(self.reader.get(self.update.1.clone())).await?;
        self.saved_at = response.last_modified();
        match response.status {
            StatusCode::OK => Ok(response.body),
            StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(Bytes::new()),
            status => Err(unexpected(status)),
        }
    }

    fn saved_at(&self) -> Option<jiff::Timestamp> {
        self.saved_at
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        let mut endpoint = self.update.clone();
        if let Some(id) = &self.lock_id {
            endpoint.1.query_pairs_mut().append_pair("ID", id);
        }
        match self.send(&endpoint, snapshot).await?.status {
            StatusCode::OK | StatusCode::CREATED | StatusCode::NO_CONTENT => Ok(()),
            status => Err(unexpected(status)),
        }
    }
}
