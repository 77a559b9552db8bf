//! The `azurerm` backend: a blob for each workspace, locked as in OpenTofu by a lease without end, with the holder in
//! the blob's metadata.
//!
//! Invariant: the holder is written before the lease is taken and cleared after it ends, so a run that dies at any
//! moment leaves no lease whose id cannot be found.

mod access;
mod container;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use container::{Container, error_code};
use reqwest::header::{HeaderValue, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder};

use super::holder;
use super::objects::{Journal, Objects};
use super::settings::{Settings, invalid};
use super::versions::{Fetched, Seen, Version, Versioned};
use super::web::Reply;
use crate::DEFAULT_WORKSPACE;
use crate::diagnostic::{Diagnostics, Result};
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot, Storage};

/// Comes between the key and a workspace's name.
const WORKSPACE_MARK: &str = "env:";
const METADATA: &str = "x-ms-meta-";
const HOLDER: &str = "x-ms-meta-terraformlockid";
const LEASE_ID: &str = "x-ms-lease-id";
const LEASE_ACTION: &str = "x-ms-lease-action";

pub struct AzureRm {
    container: Arc<Container>,
    key: String,
    /// Whether each write first takes a snapshot of the blob.
    snapshots: bool,
}

impl AzureRm {
    pub async fn new(settings: &Settings) -> Result<Self> {
        let key = settings.required("key")?;
        if matches!(&*key, "." | "..") {
            return Err(invalid("key", "cannot name a blob"));
        }
        let snapshots = settings.flag_or_env("snapshot", "ARM_SNAPSHOT")?;
        Ok(Self { container: Arc::new(Container::new(settings).await?), key, snapshots })
    }

    fn key_of(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            self.key.clone()
        } else {
            format!("{}{WORKSPACE_MARK}{workspace}", self.key)
        }
    }
}

#[async_trait]
impl Storage for AzureRm {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let prefix = format!("{}{WORKSPACE_MARK}", self.key);
        let keys = self.container.keys_under(&prefix).await?;
        let names = keys.iter().filter_map(|key| key.strip_prefix(&prefix));
        Ok(names.filter(|name| !name.contains('/')).map(String::from).collect())
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        self.container.delete(&self.key_of(name)).await
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        let blob = Blob {
            container: self.container.clone(),
            key: self.key_of(workspace),
            snapshots: self.snapshots,
            lease: None,
        };
        // Not in a folder, which an account with a hierarchical namespace would keep.
        let journal_prefix = format!("{}.settle-journal.{workspace}.", self.key);
        Ok(Box::new(Workspace { blob, journal_prefix, seen: Seen::default() }))
    }
}

struct Workspace {
    blob: Blob,
    journal_prefix: String,
    seen: Seen,
}

struct Blob {
    container: Arc<Container>,
    key: String,
    snapshots: bool,
    /// The id of the lease that this run took.
    lease: Option<String>,
}

struct Properties {
    etag: String,
    is_leased: bool,
    /// As headers. Every write replaces them all.
    metadata: BTreeMap<String, HeaderValue>,
}

impl Properties {
    fn holder(&self) -> Option<Box<Lock>> {
        let mut holder = Lock::parse(&BASE64_STANDARD.decode(self.metadata.get(HOLDER)?).ok()?)?;
        // OpenTofu records the blob's URL with the SAS.
        holder.path.truncate(holder.path.find('?').unwrap_or(holder.path.len()));
        Some(holder)
    }

    fn keep_metadata(&self, mut request: RequestBuilder) -> RequestBuilder {
        for (name, value) in &self.metadata {
            request = request.header(name, value);
        }
        request
    }
}

/// Whether the request lost a race: the blob has changed, has come to be, or has been leased.
fn is_outrun(reply: &Reply) -> bool {
    let code = error_code(reply);
    matches!(&*code, "ConditionNotMet" | "BlobAlreadyExists" | "BlobNotFound") || code.starts_with("Lease")
}

impl Blob {
    async fn properties(&self) -> BackendResult<Option<Properties>> {
        let Some(reply) = self.container.ask(self.container.request_with_key(Method::HEAD, &self.key, "")).await?
        else {
            return Ok(None);
        };
        let metadata = reply.headers.iter().filter(|(name, _)| name.as_str().starts_with(METADATA));
        Ok(Some(Properties {
            etag: reply.header("etag").unwrap_or("*").into(),
            is_leased: reply.header("x-ms-lease-status") == Some("locked"),
            metadata: metadata.map(|(name, value)| (name.to_string(), value.clone())).collect(),
        }))
    }

    /// `None` if it lost a race.
    async fn race(&self, request: RequestBuilder) -> BackendResult<Option<Reply>> {
        let reply = self.container.send(request).await?;
        if is_outrun(&reply) { Ok(None) } else { self.container.expect_success(reply).map(Some) }
    }

    /// Works only on a blob that has no lease, and is still as `properties` found it.
    async fn set_metadata(&self, properties: &Properties) -> BackendResult<Option<Reply>> {
        let request = self.container.request_with_key(Method::PUT, &self.key, "?comp=metadata");
        self.race(properties.keep_metadata(request).header(IF_MATCH, &properties.etag)).await
    }

    fn lease_request(&self, action: &str) -> RequestBuilder {
        self.container.request(Method::PUT, &self.key, "?comp=lease").header(LEASE_ACTION, action)
    }

    /// False if it is worth trying again.
    async fn try_to_lease(&self, lock: &Lock, path: &str) -> BackendResult<bool> {
        let Some(mut properties) = self.properties().await? else {
            // Only a blob that exists can be leased.
            self.race(self.container.upload(&self.key, Bytes::new()).header(IF_NONE_MATCH, "*")).await?;
            return Ok(false);
        };
        if properties.is_leased {
            return lock.unless_own(properties.holder()).map(|()| true);
        }
        let holder =
            HeaderValue::try_from(BASE64_STANDARD.encode(lock.to_json(path))).expect("base64 fits in a header");
        properties.metadata.insert(HOLDER.into(), holder);
        let Some(signed) = self.set_metadata(&properties).await? else { return Ok(false) };
        let request = self
            .lease_request("acquire")
            .header("x-ms-lease-duration", "-1")
            .header("x-ms-proposed-lease-id", &lock.id)
            .header(IF_MATCH, signed.header("etag").unwrap_or("*"));
        Ok(self.race(request).await?.is_some())
    }

    /// Says whether there was a lease.
    async fn release(&self, id: &str) -> BackendResult<bool> {
        let Some(mut properties) = self.properties().await?.filter(|found| found.is_leased) else { return Ok(false) };
        let Some(holder) = properties.holder() else {
            return Err(Failure::Backend(
                "its lease does not say who holds it: use \"az storage blob lease break\"".into(),
            ));
        };
        holder::expect_id(Some(&holder), id)?;
        if self.race(self.lease_request("release").header(LEASE_ID, id)).await?.is_some() {
            properties.metadata.remove(HOLDER);
            // Without a lease the name means nothing, so it may stay if this fails.
            let _ = self.set_metadata(&properties).await;
        }
        Ok(true)
    }
}

#[async_trait]
impl Versioned for Blob {
    async fn fetch(&self) -> BackendResult<Fetched> {
        let reply = self.container.ask(self.container.request_with_key(Method::GET, &self.key, "")).await?;
        Ok(reply.map_or(Fetched::ABSENT, |reply| Fetched::of(reply, "etag")))
    }

    async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        let mut request = self.container.upload(&self.key, snapshot);
        if let Some(properties) = self.properties().await? {
            request = properties.keep_metadata(request);
            if let Some(id) = self.lease.as_ref().filter(|_| properties.is_leased) {
                request = request.header(LEASE_ID, id);
            }
            if self.snapshots {
                self.container.ask(self.container.request_with_key(Method::PUT, &self.key, "?comp=snapshot")).await?;
            }
        }
        request = match expected {
            Version::Any => request,
            Version::Absent => request.header(IF_NONE_MATCH, "*"),
            Version::Is(etag) => request.header(IF_MATCH, etag),
        };
        let reply = self.container.send(request).await?;
        if error_code(&reply).starts_with("LeaseIdMis") {
            return Err(holder::replaced());
        }
        if is_outrun(&reply) {
            return Ok(None);
        }
        Ok(Some(Version::of(self.container.expect_success(reply)?.header("etag"))))
    }
}

#[async_trait]
impl Slot for Workspace {
    fn name(&self) -> String {
        format!("{}/{}", self.blob.container.url, self.blob.key)
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::OutlivesHolder
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        for _ in 0..holder::RACES {
            if self.blob.try_to_lease(lock, &self.name()).await? {
                self.blob.lease = Some(lock.id.clone());
                return Ok(());
            }
        }
        Err(Failure::Locked(None))
    }

    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()> {
        self.blob.release(&lock.id).await.map(drop)
    }

    async fn force_unlock(&mut self, id: &str) -> BackendResult<()> {
        self.blob.release(id).await?.then_some(()).ok_or_else(holder::not_locked)
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        self.seen.read(&self.blob).await
    }

    fn saved_at(&self) -> Option<jiff::Timestamp> {
        self.seen.saved_at
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        self.seen.write(&self.blob, snapshot).await
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        let container = self.blob.container.clone();
        Some(Arc::new(Journal { root: container.url.clone(), objects: container, prefix: self.journal_prefix.clone() }))
    }
}
