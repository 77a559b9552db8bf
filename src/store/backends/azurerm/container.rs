//! Blobs in one container of an Azure storage account, written with the encryption that the settings ask for.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use md5::{Digest, Md5};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::Deserialize;

use super::access::{self, Access};
use crate::diagnostic::Result;
use crate::store::backends::login;
use crate::store::backends::objects::Objects;
use crate::store::backends::settings::{CustomerKey, Settings, invalid};
use crate::store::backends::web::{self, Reply, Retries};
use crate::store::slot::{BackendResult, Failure};

const API_VERSION: &str = "2023-11-03";

pub struct Container {
    pub url: String,
    client: Client,
    access: Access,
    timeout: Option<Duration>,
    customer_key: Option<CustomerKey>,
    encryption_scope: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Page {
    blobs: Blobs,
    next_marker: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Blobs {
    blob: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    name: String,
}

/// Empty for a success. A reply to HEAD has it only in a header.
pub fn error_code(reply: &Reply) -> String {
    match reply.header("x-ms-error-code") {
        _ if reply.status.is_success() => String::new(),
        Some(code) => code.into(),
        None => reply.xml_error().code,
    }
}

pub fn is_missing(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND && error_code(reply) != "ContainerNotFound"
}

fn name_setting(settings: &Settings, name: &str, lengths: (usize, usize), others: &str) -> Result<String> {
    let text = settings.required(name)?;
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || others.contains(c);
    if text.chars().all(is_allowed) && (lengths.0..=lengths.1).contains(&text.len()) {
        return Ok(text);
    }
    let or_others = if others.is_empty() { String::new() } else { format!(" or {others:?}") };
    Err(invalid(name, format!("must be {} to {} small letters, digits{or_others}", lengths.0, lengths.1)))
}

impl Container {
    pub async fn new(settings: &Settings) -> Result<Self> {
        let account = name_setting(settings, "storage_account_name", (3, 24), "")?;
        let name = name_setting(settings, "container_name", (3, 63), "-")?;
        let seconds = settings.count("timeout_seconds", Some("ARM_TIMEOUT_SECONDS"))?.filter(|seconds| *seconds > 0);
        let customer_key = settings.text_or_env("customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY");
        let customer_key =
            customer_key.map(|key| CustomerKey::new("customer_provided_key", key.as_bytes())).transpose()?;
        // OpenTofu reads the second spelling.
        let encryption_scope =
            settings.text_or_envs("encryption_scope", &["ARM_ENCRYPTION_SCOPE", "ARM_ENCYRPTION_SCOPE"]);
        if customer_key.is_some() && encryption_scope.is_some() {
            return Err(invalid("customer_provided_key", "cannot be used together with \"encryption_scope\""));
        }
        let (url, access) = access::to_account(settings, &account).await?;
        Ok(Self {
            client: login::client(url.as_str())
                .map_err(|failure| failure.report("configure the backend", "azurerm"))?,
            url: format!("{}/{name}", url.as_str().trim_end_matches('/')),
            access,
            timeout: seconds.map(|seconds| Duration::from_secs(seconds.into())),
            customer_key,
            encryption_scope,
        })
    }

    /// For what touches neither a blob's content nor its metadata. `query` is empty, or starts with `?`.
    pub fn request(&self, method: Method, key: &str, query: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/{}{query}", self.url, web::escape(key)))
    }

    pub fn request_with_key(&self, method: Method, key: &str, query: &str) -> RequestBuilder {
        let writes = method == Method::PUT;
        let request = self.request(method, key, query);
        match (&self.customer_key, &self.encryption_scope) {
            (Some(key), _) => request
                .header("x-ms-encryption-algorithm", "AES256")
                .header("x-ms-encryption-key", BASE64_STANDARD.encode(key.bytes()))
                .header("x-ms-encryption-key-sha256", key.sha256()),
            (_, Some(scope)) if writes => request.header("x-ms-encryption-scope", scope),
            _ => request,
        }
    }

    pub fn upload(&self, key: &str, content: Bytes) -> RequestBuilder {
        self.request_with_key(Method::PUT, key, "")
            .header("x-ms-blob-type", "BlockBlob")
            .header(CONTENT_TYPE, "application/json")
            .header("content-md5", BASE64_STANDARD.encode(Md5::digest(&content)))
            .body(content)
    }

    pub async fn send(&self, request: RequestBuilder) -> BackendResult<Reply> {
        let now = Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let mut request = request.header("x-ms-version", API_VERSION).header("x-ms-date", now).build()?;
        if request.method() == Method::PUT {
            let length = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
            request.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        *request.timeout_mut() = self.timeout;
        self.access.authorize(&mut request).await?;
        Retries::USUAL.send(RequestBuilder::from_parts(self.client.clone(), request)).await
    }

    pub fn expect_success(&self, reply: Reply) -> BackendResult<Reply> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        let code = error_code(&reply);
        let text = web::service_error(&code, &reply.xml_error().message);
        // To a SAS for one blob, a request for another looks like a wrong signature.
        let lacks_rights = code != "AuthenticationFailed" || matches!(self.access, Access::Sas(_));
        Err(if reply.status == StatusCode::FORBIDDEN && lacks_rights {
            Failure::NotAllowed(text)
        } else {
            Failure::Backend(text)
        })
    }

    /// `None` if there is no such blob.
    pub async fn ask(&self, request: RequestBuilder) -> BackendResult<Option<Reply>> {
        let reply = self.send(request).await?;
        if is_missing(&reply) { Ok(None) } else { self.expect_success(reply).map(Some) }
    }
}

#[async_trait]
impl Objects for Container {
    async fn put(&self, key: &str, content: Bytes) -> BackendResult<()> {
        self.expect_success(self.send(self.upload(key, content)).await?).map(drop)
    }

    async fn get(&self, key: &str) -> BackendResult<Option<Bytes>> {
        Ok(self.ask(self.request_with_key(Method::GET, key, "")).await?.map(|reply| reply.body))
    }

    async fn keys_under(&self, prefix: &str) -> BackendResult<Vec<String>> {
        let (mut keys, mut marker) = (Vec::new(), None);
        loop {
            let from = marker.as_deref().map(|marker| ("marker", marker));
            let query =
                web::form([("restype", "container"), ("comp", "list"), ("prefix", prefix)].into_iter().chain(from));
            let page: Page =
                self.expect_success(self.send(self.client.get(format!("{}?{query}", self.url))).await?)?.xml()?;
            keys.extend(page.blobs.blob.into_iter().map(|listed| listed.name));
            if page.next_marker.is_empty() {
                return Ok(keys);
            }
            marker = Some(page.next_marker);
        }
    }

    async fn delete(&self, key: &str) -> BackendResult<()> {
        self.ask(self.request(Method::DELETE, key, "")).await.map(drop)
    }
}
