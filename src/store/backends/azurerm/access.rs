//! Where a storage account's blobs are, and how a request to them is authorised: by a key, a SAS or a login.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, HeaderValue};
use reqwest::{Method, Request, Url};

use crate::diagnostic::Result;
use crate::store::backends::login::{self, AzureCloud, AzureLogin};
use crate::store::backends::settings::{self, Settings, invalid};
use crate::store::backends::web;
use crate::store::slot::{BackendResult, Failure};

const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";
const RESOURCE_MANAGER_VERSION: &str = "2023-05-01";

pub enum Access {
    Key {
        account: String,
        key: Box<hmac::Key>,
    },
    /// A query that is signed already.
    Sas(String),
    Login(Box<AzureLogin>),
}

/// Gives the account's URL for blobs as well.
pub async fn to_account(settings: &Settings, account: &str) -> Result<(Url, Access)> {
    let cloud = AzureCloud::new(settings).await?;
    let mut url = format!("https://{account}.blob.{}", cloud.storage_suffix);
    let access = if let Some(key) = settings.text_or_env("access_key", "ARM_ACCESS_KEY") {
        Access::by_key(account, &key).ok_or_else(|| invalid("access_key", "is not in base64"))?
    } else if let Some(token) = settings.text_or_env("sas_token", "ARM_SAS_TOKEN") {
        Access::Sas(token.trim().trim_start_matches('?').into())
    } else {
        let manager = Manager { login: AzureLogin::new(settings, &cloud)?, cloud, settings, account };
        if settings.flag_or_env("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT")? {
            url = manager.look_up(Method::GET, "", "/properties/primaryEndpoints/blob", "the blob endpoint").await?;
        }
        if settings.flag_or_env("use_azuread_auth", "ARM_USE_AZUREAD")? {
            Access::Login(Box::new(manager.login))
        } else {
            let key = manager.look_up(Method::POST, "/listKeys", "/keys/0/value", "the access key").await?;
            Access::by_key(account, &key)
                .ok_or_else(|| invalid("storage_account_name", "has a key that is not in base64"))?
        }
    };
    Ok((settings::endpoint("metadata_host", &url)?, access))
}

/// Azure's Resource Manager, which knows an account's keys and addresses.
struct Manager<'a> {
    cloud: AzureCloud,
    login: AzureLogin,
    settings: &'a Settings,
    account: &'a str,
}

impl Manager<'_> {
    /// `pointer` finds the text in the reply to `action` on the account.
    async fn look_up(&self, method: Method, action: &str, pointer: &str, what: &str) -> Result<String> {
        let missing = |name| invalid(name, format!("is required to look up {what} of the storage account"));
        let report =
            |failure: Failure| failure.report(&format!("look up {what}"), &format!("Storage account {}", self.account));
        let group = self.settings.text("resource_group_name").ok_or_else(|| missing("resource_group_name"))?;
        let subscription = match self.settings.text_or_env("subscription_id", "ARM_SUBSCRIPTION_ID") {
            Some(id) => id,
            None => self.login.subscription().await.map_err(report)?.ok_or_else(|| missing("subscription_id"))?,
        };
        let url = format!(
            "{}/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}{action}\
             ?api-version={RESOURCE_MANAGER_VERSION}",
            self.cloud.resource_manager,
            web::escape(&subscription),
            web::escape(&group),
            self.account,
        );
        let found = async {
            let token = self.login.token(&self.cloud.resource_manager_scope).await?;
            let request = login::client(&url)?.request(method, &url).bearer_auth(token).header(CONTENT_LENGTH, 0);
            let reply = login::ask(request).await?.json();
            let text = reply.pointer(pointer).and_then(|text| text.as_str());
            text.map(String::from).ok_or_else(|| Failure::Backend("the answer does not have it".into()))
        };
        found.await.map_err(report)
    }
}

impl Access {
    fn by_key(account: &str, base64: &str) -> Option<Self> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(base64.trim()).ok()?);
        Some(Self::Key { account: account.into(), key: Box::new(key) })
    }

    /// The request must not change afterwards.
    pub async fn authorize(&self, request: &mut Request) -> BackendResult<()> {
        let authorization = match self {
            Self::Sas(token) => {
                let query = request.url().query().map_or_else(|| token.clone(), |query| format!("{query}&{token}"));
                request.url_mut().set_query(Some(&query));
                return Ok(());
            }
            Self::Login(login) => format!("Bearer {}", login.token(STORAGE_SCOPE).await?),
            Self::Key { account, key } => {
                let signature = hmac::sign(key, text_to_sign(request, account).as_bytes());
                format!("SharedKey {account}:{}", BASE64_STANDARD.encode(signature))
            }
        };
        let value = HeaderValue::try_from(authorization).map_err(|error| Failure::with_causes(&error))?;
        request.headers_mut().insert(AUTHORIZATION, value);
        Ok(())
    }
}

/// By the rules of Azure's Shared Key.
fn text_to_sign(request: &Request, account: &str) -> String {
    const STANDARD: &str = "content-encoding content-language content-length content-md5 content-type date \
        if-modified-since if-match if-none-match if-unmodified-since range";
    let value = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut lines = vec![request.method().to_string()];
    for name in STANDARD.split(' ') {
        lines.push(if (name, value(name)) == ("content-length", "0") { "" } else { value(name) }.into());
    }
    let mut own: Vec<_> = request.headers().keys().map(|name| name.as_str()).collect();
    own.retain(|name| name.starts_with("x-ms-"));
    // Azure sorts an underscore before the digits.
    own.sort_by_key(|name| name.replace('_', "."));
    lines.extend(own.into_iter().map(|name| format!("{name}:{}", value(name))));
    lines.push(format!("/{account}{}", request.url().path()));
    let query: BTreeMap<_, _> = request.url().query_pairs().collect();
    lines.extend(query.iter().map(|(name, value)| format!("{name}:{value}")));
    lines.join("\n")
}
