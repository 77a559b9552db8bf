//! HTTP for registries, mirrors and downloads: retries, redirects, tokens and service discovery.
//!
//! Invariant: a host's token goes only to the address that the host names for a service, never along a redirect
//! to another, and never with a download.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::sync::Mutex;
use url::Url;

use super::Progress;
use super::error::{AtPath, Error, Result};
use super::settings::Settings;
use crate::address::ProviderSource;
use crate::store::web::{self, Retries};
use crate::tls::Tls;

/// For a request that failed in a way that may pass, unless the user gives another count.
const RETRIES: Retries =
    Retries { count: 3, first_wait: Duration::from_millis(250), longest_wait: Duration::from_secs(10) };
const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// How long a registry may send nothing, unless the user gives another limit.
const REGISTRY_SILENCE: Duration = Duration::from_secs(30);
/// The same for a download. A caching proxy fetches a whole package before it sends the first byte.
const DOWNLOAD_SILENCE: Duration = Duration::from_secs(600);
const MAX_REDIRECTS: usize = 10;
/// Ten times the longest list of versions and the largest package.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;
const MAX_DOWNLOAD_BYTES: usize = 2 << 30;
/// How often a long download says how far it is.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

pub struct Network<'a> {
    pub settings: &'a Settings,
    client: OnceLock<reqwest::Result<Client>>,
    discovered: Mutex<BTreeMap<String, Services>>,
}

/// What to ask for, and how patiently. Has no `Debug`, because it holds a token.
#[derive(Clone)]
pub struct Request {
    pub url: Url,
    /// The whole value of the header.
    pub authorization: Option<String>,
    pub accept: Option<&'static str>,
    /// With this it is a POST, which follows no redirect.
    pub form: Option<String>,
    pub retries: Option<u32>,
    pub silence: Duration,
}

/// A small answer, read whole.
pub struct Document {
    /// Where it came from after any redirects, which is what links in it are relative to.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// What a host offers, by names such as `providers.v1`.
#[derive(Clone)]
pub struct Services {
    /// What the links are relative to.
    pub base: Url,
    pub offered: Json,
}

/// A base address, and the token to show there.
pub struct Service {
    pub url: Url,
    pub token: Option<String>,
}

impl Request {
    /// Without a token, and with the patience that a download needs.
    pub fn to(url: Url) -> Self {
        Self { url, authorization: None, accept: None, form: None, retries: None, silence: DOWNLOAD_SILENCE }
    }

    pub fn posting(url: Url, fields: &[(&str, &str)]) -> Self {
        Self { form: Some(web::form(fields.iter().copied())), ..Self::to(url) }
    }
}

impl Document {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|cause| Error::Invalid(format!("{} gave an unexpected answer: {cause}", shown(&self.url))))
    }

    /// The first of these properties that is text. No error quotes the answer.
    pub fn secret(&self, names: &[&str]) -> Result<String> {
        let json: Json = serde_json::from_slice(&self.body).unwrap_or_default();
        let found = names.iter().find_map(|name| json[name].as_str().filter(|text| !text.is_empty()));
        found.map(String::from).ok_or_else(|| Error::Invalid(format!("{} gave no token", shown(&self.url))))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// `link` as seen from `base`.
pub fn resolve(base: &Url, link: &str) -> Result<Url> {
    match base.join(link) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::Invalid(format!("{} leads to an address that is not http or https", shown(base)))),
    }
}

/// The URL without the parts that may be secret.
pub fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

/// Whether this is one of the two public registries, which stand in for each other.
pub fn is_public(host: &str) -> bool {
    [ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST].contains(&host)
}

/// The host and any unusual port, as `credentials` blocks name them.
pub fn host_of(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

impl<'a> Network<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, client: OnceLock::new(), discovered: Mutex::default() }
    }

    /// Finds a service such as `providers.v1`.
    pub async fn discover(&self, host: &str, service: &str) -> Result<Service> {
        let token = self.settings.tokens.get(host)?;
        let Services { base, offered } = self.services(host, token.as_deref()).await?;
        let link = offered[service].as_str();
        let link = link.ok_or_else(|| Error::Invalid(format!("{host} does not offer the service {service}")))?;
        Ok(Service { url: resolve(&base, link)?, token })
    }

    /// From the host's `host` block, or else by asking it.
    pub async fn services(&self, host: &str, token: Option<&str>) -> Result<Services> {
        let root = Url::parse(&format!("https://{host}/.well-known/terraform.json"))
            .map_err(|cause| Error::Invalid(format!("{host:?} is not a host name: {cause}")))?;
        if let Some(offered) = self.settings.hosts.get(host) {
            return Ok(Services { base: root, offered: offered.clone() });
        }
        let mut discovered = self.discovered.lock().await;
        if !discovered.contains_key(host) {
            let document = self.get(&self.to_registry(root, token)).await?;
            discovered.insert(host.into(), Services { offered: document.json()?, base: document.url });
        }
        Ok(discovered[host].clone())
    }

    pub fn service_at(&self, url: &Url) -> Result<Service> {
        Ok(Service { url: url.clone(), token: self.settings.tokens.get(host_of(url))? })
    }

    /// Gets the document at `path` under a service.
    pub async fn ask(&self, service: &Service, path: &[&str]) -> Result<Document> {
        let mut url = service.url.clone();
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(path);
        self.get(&self.to_registry(url, service.token.as_deref())).await
    }

    fn to_registry(&self, url: Url, token: Option<&str>) -> Request {
        Request {
            authorization: token.map(|token| format!("Bearer {token}")),
            retries: self.settings.registry_retries,
            silence: self.settings.registry_timeout.unwrap_or(REGISTRY_SILENCE),
            ..Request::to(url)
        }
    }

    pub async fn get(&self, request: &Request) -> Result<Document> {
        with_retries(request, || async {
            let mut response = self.open(request).await?;
            let mut body = Vec::new();
            while let Some(chunk) = next_chunk(request, &mut response, body.len(), MAX_DOCUMENT_BYTES).await? {
                body.extend(chunk);
            }
            Ok(Document { url: response.url().clone(), headers: response.headers().clone(), body })
        })
        .await
    }

    /// Progress calls the download `name`.
    pub async fn download(&self, request: &Request, to: &Path, name: &str, progress: Progress<'_>) -> Result<()> {
        with_retries(request, || async {
            let mut response = self.open(request).await?;
            let total = response.content_length().map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            let mut file = std::fs::File::create(to).at(to)?;
            let (mut received, mut reported) = (0, Instant::now());
            while let Some(chunk) = next_chunk(request, &mut response, received, MAX_DOWNLOAD_BYTES).await? {
                file.write_all(&chunk).at(to)?;
                received += chunk.len();
                if reported.elapsed() >= PROGRESS_INTERVAL {
                    progress(&format!("- Downloading {name}: {}{total} MiB", received >> 20));
                    reported = Instant::now();
                }
            }
            Ok(())
        })
        .await
    }

    /// Follows redirects to a successful answer.
    async fn open(&self, request: &Request) -> Result<Response> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request, &url).await?;
            let status = response.status();
            let header = |name| response.headers().get_all(name).iter().filter_map(|value| value.to_str().ok());
            let next = match header(LOCATION).next() {
                Some(location) if status.is_redirection() && request.form.is_none() => resolve(&url, location)?,
                _ if status.is_success() => return Ok(response),
                _ => {
                    // A server that we were only sent on to has no say in where credentials go.
                    let challenge = header(WWW_AUTHENTICATE).next().filter(|_| url.origin() == request.url.origin());
                    return Err(Error::Status { url: shown(&url), status, challenge: challenge.map(String::from) });
                }
            };
            if (url.scheme(), next.scheme()) == ("https", "http") {
                return Err(Error::Invalid(format!("{} redirects to {}, without TLS", shown(&url), shown(&next))));
            }
            url = next;
        }
        Err(Error::Invalid(format!("{} redirects more than {MAX_REDIRECTS} times", shown(&request.url))))
    }

    /// `url` is where redirects have led the request so far.
    async fn send(&self, request: &Request, url: &Url) -> Result<Response> {
        let client = self.client.get_or_init(new_client).as_ref().map_err(|error| failed(url, error))?;
        tracing::debug!("asking {}", shown(url));
        let mut sent = match &request.form {
            Some(form) => {
                client.post(url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.clone())
            }
            None => client.get(url.clone()).header("X-Terraform-Version", crate::COMPATIBLE_VERSION),
        };
        if let Some(accept) = request.accept {
            sent = sent.header(ACCEPT, accept);
        }
        if let Some(authorization) = request.authorization.as_ref().filter(|_| url.origin() == request.url.origin()) {
            sent = sent.header(AUTHORIZATION, authorization);
        }
        within(request.silence, url, sent.send()).await
    }
}

fn new_client() -> reqwest::Result<Client> {
    Client::builder()
        .tls_backend_preconfigured(Tls::default().config())
        .user_agent(web::AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_LIMIT)
        .build()
}

async fn within<T>(silence: Duration, url: &Url, step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    match tokio::time::timeout(silence, step).await {
        Ok(outcome) => outcome.map_err(|error| failed(url, &error.without_url())),
        Err(_) => {
            Err(Error::Network { url: shown(url), cause: format!("it sent nothing for {} s", silence.as_secs()) })
        }
    }
}

async fn next_chunk(
    request: &Request,
    response: &mut Response,
    received: usize,
    limit: usize,
) -> Result<Option<bytes::Bytes>> {
    let url = response.url().clone();
    if received > limit {
        return Err(Error::Invalid(format!("{} is larger than the limit of {} MiB", shown(&url), limit >> 20)));
    }
    within(request.silence, &url, response.chunk()).await
}

/// The innermost cause is the one that tells the user something.
fn failed(url: &Url, error: &reqwest::Error) -> Error {
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    Error::Network { url: shown(url), cause: innermost.map_or_else(|| error.to_string(), ToString::to_string) }
}

async fn with_retries<T, F: Future<Output = Result<T>>>(request: &Request, attempt: impl Fn() -> F) -> Result<T> {
    let may_pass = |error: &Error| match error {
        Error::Status { status, .. } => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
        other => matches!(other, Error::Network { .. }),
    };
    for pause in (Retries { count: request.retries.unwrap_or(RETRIES.count), ..RETRIES }).waits() {
        match attempt().await {
            Err(error) if may_pass(&error) => tracing::info!("{error}; trying again"),
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
    }
    attempt().await
}
