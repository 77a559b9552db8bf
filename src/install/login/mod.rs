//! `login` and `logout`: getting a token from a host, and keeping it where `init` finds it.

mod browser;
mod keeper;

use url::Url;

pub use self::browser::BrowserGrant;
pub use self::keeper::Keeper;
use super::Installation;
use super::error::Error;
use super::network::{Network, Service, host_of, resolve, shown};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::store::web;

/// How a host gives out tokens.
pub enum Grant<'a> {
    /// The user agrees in a browser, which hands the token to us.
    Browser(BrowserGrant<'a>),
    /// The user makes one on a page, and pastes it.
    Pasted(PastedGrant<'a>),
}

pub struct PastedGrant<'a> {
    pub page: Url,
    api: Url,
    network: Network<'a>,
}

impl Installation {
    /// Where the token of `host` is kept, or would be.
    pub fn token_keeper(&self, host: &str) -> Result<Keeper<'_>> {
        let url = Url::parse(&format!("https://{host}")).ok().filter(|_| !host.contains(['/', '\\', '@', '?', '#']));
        let Some(url) = url.filter(|_| !host.starts_with('-')) else {
            let detail = "Give a host's name, with a port if it needs one, such as registry.example.com.";
            return Err(Diagnostic::error("Invalid host name", detail).into());
        };
        Keeper::of(host_of(&url), self.settings()?)
    }

    /// Asks the host how to log in.
    pub async fn grant(&self, host: &str) -> Result<Grant<'_>> {
        let network = Network::new(self.settings()?);
        // The token that there is may be the very one that has expired.
        let services = network.services(host, None).await.map_err(failed)?;
        if !services.offered["login.v1"].is_null() {
            return Ok(Grant::Browser(BrowserGrant::new(&services, network).map_err(failed)?));
        }
        let Some(api) = services.offered["tfe.v2"].as_str() else {
            let detail = format!(
                "{host} offers neither of the services login.v1 and tfe.v2. Put its token in a credentials block of the \
                 CLI configuration, or in a TF_TOKEN_ variable."
            );
            return Err(Diagnostic::error("The host does not support login", detail).into());
        };
        let api = protected(resolve(&services.base, api).map_err(failed)?).map_err(failed)?;
        let page = resolve(&api, "/app/settings/tokens?source=terraform-login").map_err(failed)?;
        Ok(Grant::Pasted(PastedGrant { page, api, network }))
    }
}

impl PastedGrant<'_> {
    /// The name of the account that the token belongs to.
    pub async fn account(&self, token: &str) -> Result<String> {
        let service = Service { url: self.api.clone(), token: Some(token.into()) };
        let details = match self.network.ask(&service, &["account", "details"]).await {
            Err(Error::Status { status: http::StatusCode::UNAUTHORIZED, .. }) => {
                return Err(failed(Error::Invalid("the host does not accept that token".into())));
            }
            details => details.and_then(|details| details.json::<serde_json::Value>()).map_err(failed)?,
        };
        Ok(details["data"]["attributes"]["username"].as_str().unwrap_or("an account without a name").into())
    }
}

/// Refuses an address to which a secret would travel in the clear.
fn protected(url: Url) -> Result<Url, Error> {
    if url.scheme() == "https" || web::is_on_this_machine(url.as_str()) {
        return Ok(url);
    }
    Err(Error::Invalid(format!("the host names {}, without TLS", shown(&url))))
}

fn failed(error: Error) -> Diagnostics {
    error.report("Could not log in").into()
}
