//! Logging in to Google's and Microsoft's clouds, for a bearer token, and what every login that expires shares.
//!
//! Invariant: a token is fetched again before it expires, so an apply may outlast it. No message holds a secret.

mod azure;
mod google;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

pub use azure::{AzureCloud, AzureLogin};
pub use google::GoogleLogin;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::Value as Json;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::web::{self, Reply, Retries};
use crate::store::slot::{BackendResult, Failure};
use crate::tls::Tls;

/// What has less than this left is renewed, which covers a slow request and a clock that is a little off.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// A program may wait for a person to log in with a browser.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(300);
/// A metadata server is on the machine's own link, so it answers at once or is not there.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Where both clouds have theirs.
const METADATA_HOST: &str = "169.254.169.254";

pub struct Expiring<T> {
    pub value: T,
    /// `None` for never.
    pub expiry: Option<Timestamp>,
}

type Token = Expiring<String>;

impl<T> Expiring<T> {
    pub fn after(seconds: i64, value: T) -> Self {
        Self { value, expiry: Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok() }
    }
}

/// One value for each scope, with the time at which to renew it.
pub struct Cache<T>(Mutex<BTreeMap<String, (Expiring<T>, Timestamp)>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Cache<T> {
    /// `fetch` runs only if it is needed.
    pub async fn get(&self, scope: &str, fetch: impl Future<Output = BackendResult<Expiring<T>>>) -> BackendResult<T> {
        let mut cached = self.0.lock().await;
        let old = cached.get(scope);
        if let Some((fresh, _)) = old.filter(|(_, renewal)| Timestamp::now() < *renewal) {
            return Ok(fresh.value.clone());
        }
        let new = match (fetch.await, old) {
            (Ok(new), _) => new,
            // The proof that a CI job was given may have expired before the token that it bought.
            (Err(_), Some((old, _))) if old.expiry > Some(Timestamp::now()) => return Ok(old.value.clone()),
            (Err(failure), _) => return Err(failure),
        };
        let renewal = match new.expiry {
            Some(expiry) => expiry - MARGIN.min(expiry.duration_since(Timestamp::now()) / 2),
            None => Timestamp::MAX,
        };
        let value = new.value.clone();
        cached.insert(scope.into(), (new, renewal));
        Ok(value)
    }

    pub async fn clear(&self) {
        self.0.lock().await.clear();
    }
}

/// Follows no redirect, since requests hold secrets.
pub fn client(for_url: &str) -> BackendResult<Client> {
    let mut client = web::client(Tls::default()).redirect(reqwest::redirect::Policy::none());
    if web::is_on_this_machine(for_url) {
        client = client.no_proxy();
    }
    Ok(client.build()?)
}

fn metadata_client() -> BackendResult<Client> {
    Ok(web::client(Tls::default()).no_proxy().connect_timeout(METADATA_CONNECT_TIMEOUT).build()?)
}

fn post_form(url: &str, fields: &[(&str, &str)]) -> BackendResult<RequestBuilder> {
    let request = client(url)?.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    Ok(request.body(web::form(fields.iter().copied())))
}

/// A reply that is no success is an error, which names the host.
pub async fn ask(request: RequestBuilder) -> BackendResult<Reply> {
    let (client, request) = request.build_split();
    let request = request?;
    let host = request.url().host_str().unwrap_or_default().to_owned();
    let cause = match Retries::USUAL.send(RequestBuilder::from_parts(client, request)).await {
        Ok(reply) if reply.status.is_success() => return Ok(reply),
        Ok(reply) => reply.json_error(),
        Err(failure) => failure.to_string(),
    };
    Err(Failure::Backend(format!("{host}: {cause}")))
}

pub fn field<'a>(json: &'a Json, name: &str) -> BackendResult<&'a str> {
    let text = json[name].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| Failure::Backend(format!("{name:?} is missing")))
}

/// Some servers give a number as text.
fn number(json: &Json) -> Option<i64> {
    json.as_i64().or_else(|| json.as_str()?.parse().ok())
}

/// Asks for a token that comes in OAuth's form.
async fn ask_for_token(request: RequestBuilder) -> BackendResult<Token> {
    let reply = ask(request).await?.json();
    Ok(token(field(&reply, "access_token")?, &reply))
}

/// One that does not say how long it lasts is taken to last only as long as the margin.
fn token(value: &str, reply: &Json) -> Token {
    let until = number(&reply["expires_on"]).map(|second| second.saturating_sub(Timestamp::now().as_second()));
    Expiring::after(number(&reply["expires_in"]).or(until).unwrap_or(MARGIN.as_secs()), value.into())
}

/// Reads a secret that something else renews.
pub fn read_secret(path: impl AsRef<std::path::Path>) -> BackendResult<String> {
    match std::fs::read_to_string(&path) {
        Ok(text) => Ok(text.trim().into()),
        Err(error) => Err(Failure::Backend(format!("{}: {error}", path.as_ref().display()))),
    }
}

/// Runs a program that prints credentials as JSON.
pub async fn run(command: &mut Command) -> BackendResult<Json> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let failed = |cause: &dyn std::fmt::Display| Failure::Backend(format!("the program {program} failed: {cause}"));
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(PROGRAM_TIMEOUT, running).await.map_err(|error| failed(&error))?;
    let output = ended.map_err(|error| failed(&error))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        return Err(failed(&web::service_error(&output.status.to_string(), &said)));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| failed(&"it printed something other than JSON"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_kept_for_its_scope_until_it_is_due_and_used_until_it_expires() {
        let cache = Cache::default();
        let lasting = |seconds, value| async move { Ok(Expiring::after(seconds, value)) };
        let refused = || async { Err(Failure::Backend("refused".into())) };
        assert_eq!(cache.get("a", lasting(-1, "expired")).await.unwrap(), "expired");
        cache.get("a", refused()).await.unwrap_err();
        assert_eq!(cache.get("a", lasting(3600, "first")).await.unwrap(), "first");
        assert_eq!(cache.get("a", lasting(3600, "needless")).await.unwrap(), "first");
        assert_eq!(cache.get("b", lasting(3600, "other")).await.unwrap(), "other");

        cache.0.lock().await.get_mut("a").unwrap().1 = Timestamp::MIN;
        assert_eq!(cache.get("a", refused()).await.unwrap(), "first");
        assert_eq!(cache.get("a", lasting(3600, "second")).await.unwrap(), "second");
    }
}
