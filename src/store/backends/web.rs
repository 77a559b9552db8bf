//! What the backends that speak HTTP share: time limits, retries and whole replies.

use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{ClientBuilder, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::store::slot::{BackendResult, Failure};
use crate::store::waits;
use crate::tls::Tls;

/// Limits on connecting and on each wait for the server, so that a dead one does not hold a run for ever. The second
/// includes an upload, so it allows for a large state on a slow line.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
pub const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub const AGENT: &str = concat!("settle/", env!("CARGO_PKG_VERSION"));

/// All but the characters that a URL never reserves.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn client(tls: Tls) -> ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls.config())
        .user_agent(AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
}

/// As in OpenTofu, a proxy from the environment is not used for such a server.
pub fn is_on_this_machine(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

/// Text as one step of a URL's path, or as a value in its query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

/// A URL's query, or the body of a form.
pub fn form<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    pairs.into_iter().map(|(name, value)| format!("{}={}", escape(name), escape(value))).collect::<Vec<_>>().join("&")
}

/// Leaves out the URL, which may hold a password or a token.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::with_causes(&error.without_url())
    }
}

/// A service's error. Keeps the first line only: on a bad signature, some go on to quote the request with its secrets.
pub fn service_error(code: &str, message: &str) -> String {
    match message.lines().next().unwrap_or_default().trim().trim_end_matches('.') {
        "" => code.into(),
        line => format!("{code}: {}", line.replace(char::is_control, " ")),
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The body of an error from S3 or from Azure's storage.
#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct XmlError {
    pub code: String,
    pub message: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> BackendResult<Self> {
        let mut response = request.send().await?;
        let headers = std::mem::take(response.headers_mut());
        Ok(Self { status: response.status(), headers, body: response.bytes().await? })
    }

    pub fn last_modified(&self) -> Option<jiff::Timestamp> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.header("last-modified")?).ok()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// An error in the form of OAuth, of Google's services or of Azure's. Any other body may quote the request.
    pub fn json_error(&self) -> String {
        let json = self.json();
        let message = json["error_description"].as_str().or(json["error"]["message"].as_str());
        let code = json["error"].as_str().or(json["error"]["code"].as_str());
        service_error(code.unwrap_or(&self.status.to_string()), message.unwrap_or_default())
    }

    pub fn xml<T: DeserializeOwned>(&self) -> BackendResult<T> {
        quick_xml::de::from_str(String::from_utf8_lossy(&self.body).trim_start_matches('\u{feff}'))
            .map_err(|_| Failure::Backend("the server's answer is not the XML that was expected".into()))
    }

    /// The status stands in for the code where the body has none.
    pub fn xml_error(&self) -> XmlError {
        let error = self.xml::<XmlError>().ok().filter(|error| !error.code.is_empty());
        error.unwrap_or_else(|| XmlError { code: self.status.to_string(), message: String::new() })
    }

    fn is_passing(&self) -> bool {
        matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
            || (self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED)
    }
}

#[derive(Clone, Copy)]
pub struct Retries {
    pub count: u32,
    pub first_wait: Duration,
    pub longest_wait: Duration,
}

impl Retries {
    /// Five retries, as OpenTofu makes on S3. They span about three seconds.
    pub const USUAL: Self =
        Self { count: 5, first_wait: Duration::from_millis(100), longest_wait: Duration::from_secs(20) };

    /// The wait before each retry, which doubles.
    pub fn waits(self) -> impl Iterator<Item = Duration> {
        waits::doubling(self.first_wait, self.longest_wait).take(self.count as usize)
    }

    /// Tries again while the server is unreachable, failing or throttling.
    pub async fn repeat<F: Future<Output = BackendResult<Reply>>>(
        self,
        exchange: impl Fn() -> F,
    ) -> BackendResult<Reply> {
        for wait in self.waits() {
            let asked = match exchange().await {
                Ok(reply) if !reply.is_passing() => return Ok(reply),
                Ok(reply) => reply.header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok()),
                Err(_) => None,
            };
            tokio::time::sleep(asked.map_or(wait, Duration::from_secs).min(self.longest_wait)).await;
        }
        exchange().await
    }

    pub async fn send(self, request: RequestBuilder) -> BackendResult<Reply> {
        let (client, request) = request.build_split();
        let request = request?;
        let copy = || request.try_clone().expect("no request has a stream for its body");
        self.repeat(|| Reply::to(RequestBuilder::from_parts(client.clone(), copy()))).await
    }
}
