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

use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Client, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

use super::Progress;
use super::error::{AtPath, Error, Result};
use super::settings::Settings;
use crate::address::ProviderSource;
use crate::tls::Tls;

/// The pause before each repeat of a request that failed in a way that may pass.
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// How long a server may send nothing. A slow download may take as long as it needs.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
/// Ten times the longest list of versions and the largest package.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;
const MAX_DOWNLOAD_BYTES: usize = 2 << 30;
/// How often a long download says how far it is.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

pub struct Network<'a> {
    settings: &'a Settings,
    client: OnceLock<reqwest::Result<Client>>,
    discovered: Mutex<BTreeMap<String, Document>>,
}

/// A small answer, read whole.
pub struct Document {
    /// Where it came from after any redirects, which is what links in it are relative to.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// A base address, and the token to show there.
pub struct Service {
    pub url: Url,
    pub token: Option<String>,
}

impl Document {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|cause| Error::Invalid(format!("{} gave an unexpected answer: {cause}", shown(&self.url))))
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

    /// Finds a service such as `providers.v1`, in a `host` block or else by asking the host.
    pub async fn discover(&self, host: &str, service: &str) -> Result<Service> {
        let token = self.settings.token(host);
        let root = Url::parse(&format!("https://{host}/.well-known/terraform.json"))
            .map_err(|cause| Error::Invalid(format!("{host:?} is not a host name: {cause}")))?;
        let (base, link) = match self.settings.hosts.get(host) {
            Some(services) => (root, services.get(service).cloned()),
            None => {
                let mut discovered = self.discovered.lock().await;
                if !discovered.contains_key(host) {
                    discovered.insert(host.into(), self.get(&root, token.as_deref()).await?);
                }
                let document = &discovered[host];
                let services: serde_json::Value = document.json()?;
                (document.url.clone(), services.get(service).and_then(|link| link.as_str()).map(String::from))
            }
        };
        let link = link.ok_or_else(|| Error::Invalid(format!("{host} does not offer the service {service}")))?;
        Ok(Service { url: resolve(&base, &link)?, token })
    }

    pub fn service_at(&self, url: &Url) -> Service {
        Service { url: url.clone(), token: self.settings.token(host_of(url)) }
    }

    /// Gets the document at `path` under a service.
    pub async fn ask(&self, service: &Service, path: &[&str]) -> Result<Document> {
        let mut url = service.url.clone();
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(path);
        self.get(&url, service.token.as_deref()).await
    }

    pub async fn get(&self, url: &Url, token: Option<&str>) -> Result<Document> {
        with_retries(|| async {
            let mut response = self.open(url, token).await?;
            let mut body = Vec::new();
            while let Some(chunk) = next_chunk(&mut response, body.len(), MAX_DOCUMENT_BYTES).await? {
                body.extend(chunk);
            }
            Ok(Document { url: response.url().clone(), headers: response.headers().clone(), body })
        })
        .await
    }

    /// Progress calls the download `name`.
    pub async fn download(&self, url: &Url, to: &Path, name: &str, progress: Progress<'_>) -> Result<()> {
        with_retries(|| async {
            let mut response = self.open(url, None).await?;
            let total = response.content_length().map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            let mut file = std::fs::File::create(to).at(to)?;
            let (mut received, mut reported) = (0, Instant::now());
            while let Some(chunk) = next_chunk(&mut response, received, MAX_DOWNLOAD_BYTES).await? {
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
    async fn open(&self, first: &Url, token: Option<&str>) -> Result<Response> {
        let client = self.client.get_or_init(new_client).as_ref().map_err(|error| failed(first, error))?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            tracing::debug!("getting {}", shown(&url));
            let mut request = client.get(url.clone()).header("X-Terraform-Version", crate::COMPATIBLE_VERSION);
            if let Some(token) = token.filter(|_| url.origin() == first.origin()) {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| failed(&url, &error.without_url()))?;
            let status = response.status();
            let next = match response.headers().get(LOCATION).and_then(|location| location.to_str().ok()) {
                Some(location) if status.is_redirection() => resolve(&url, location)?,
                _ if status.is_success() => return Ok(response),
                _ => return Err(Error::Status { url: shown(&url), status }),
            };
            if (url.scheme(), next.scheme()) == ("https", "http") {
                return Err(Error::Invalid(format!("{} redirects to {}, without TLS", shown(&url), shown(&next))));
            }
            url = next;
        }
        Err(Error::Invalid(format!("{} redirects more than {MAX_REDIRECTS} times", shown(first))))
    }
}

fn new_client() -> reqwest::Result<Client> {
    Client::builder()
        .tls_backend_preconfigured(Tls::default().config())
        .user_agent(concat!("settle/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_LIMIT)
        .read_timeout(SILENCE_LIMIT)
        .build()
}

async fn next_chunk(response: &mut Response, received: usize, limit: usize) -> Result<Option<bytes::Bytes>> {
    if received > limit {
        return Err(Error::Invalid(format!(
            "{} is larger than the limit of {} MiB",
            shown(response.url()),
            limit >> 20
        )));
    }
    response.chunk().await.map_err(|error| failed(response.url(), &error.without_url()))
}

/// The innermost cause is the one that tells the user something.
fn failed(url: &Url, error: &reqwest::Error) -> Error {
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    Error::Network { url: shown(url), cause: innermost.map_or_else(|| error.to_string(), ToString::to_string) }
}

async fn with_retries<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let may_pass = |error: &Error| match error {
        Error::Status { status, .. } => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
        other => matches!(other, Error::Network { .. }),
    };
    for pause in RETRY_PAUSES {
        match attempt().await {
            Err(error) if may_pass(&error) => tracing::info!("{error}; trying again"),
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
    }
    attempt().await
}
