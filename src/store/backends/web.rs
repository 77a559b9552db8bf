//! What the backends that speak HTTP share: time limits and retries.

use std::time::Duration;

use reqwest::{ClientBuilder, RequestBuilder, Response, StatusCode};

use crate::store::slot::{Attempt, Failure};
use crate::store::waits;

/// Limits on connecting and on each wait for the server, so that a dead one does not hold a run for ever. The second
/// includes an upload, so it allows for a large state on a slow line.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub fn client() -> ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("settle/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
}

/// Leaves out the URL, which may hold a password or a token.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::with_causes(&error.without_url())
    }
}

#[derive(Clone, Copy)]
pub struct Retries {
    pub count: u32,
    pub first_wait: Duration,
    pub longest_wait: Duration,
}

impl Retries {
    /// The wait before each retry, which doubles.
    pub fn waits(self) -> impl Iterator<Item = Duration> {
        waits::doubling(self.first_wait, self.longest_wait).take(self.count as usize)
    }

    /// Sends again while the server is unreachable, failing or throttling.
    pub async fn send(&self, request: RequestBuilder) -> Attempt<Response> {
        for wait in self.waits() {
            let Some(copy) = request.try_clone() else { break };
            let asked = match copy.send().await {
                Ok(response) if !is_passing(response.status()) => return Ok(response),
                Ok(response) => retry_after(&response),
                Err(_) => None,
            };
            tokio::time::sleep(asked.unwrap_or(wait).min(self.longest_wait)).await;
        }
        Ok(request.send().await?)
    }
}

fn is_passing(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(reqwest::header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}
