//! The `gcs` backend: `NAME.tfstate` for each workspace, and `NAME.tflock` while it is locked, as in OpenTofu.
//!
//! To OpenTofu a lock's id is the generation of its object. That is the id shown, and the one in the object works too.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, StatusCode, Url};

use super::holder;
use super::login::{self, GoogleLogin};
use super::objects::{self, Journal, Objects};
use super::reader::BucketReader;
use super::settings::{CustomerKey, Settings, invalid, path_or_contents};
use super::versions::{Fetched, Seen, Version, Versioned};
use super::web::{self, Reply, Retries};
use crate::diagnostic::{Diagnostics, Result};
use crate::os;
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot, Storage};

const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
const STATE: &str = ".tfstate";
const LOCK: &str = ".tflock";

pub struct Gcs {
    bucket: Arc<Bucket>,
    /// The same bucket without the keys for encryption, which OpenTofu does not use for locks.
    locks: Arc<Bucket>,
    /// Empty, or ends with a slash.
    prefix: String,
}

#[derive(Clone)]
struct Bucket {
    name: String,
    /// The URLs of the bucket's objects, to read and to write.
    objects_url: String,
    upload_url: String,
    client: Client,
    /// An emulator needs none.
    login: Option<Arc<GoogleLogin>>,
    customer_key: Option<CustomerKey>,
    kms_key: Option<String>,
}

impl Gcs {
    pub fn new(settings: &Settings) -> Result<Self> {
        let name = bucket_name(settings)?;
        let customer_key = match settings.text_or_env("encryption_key", "GOOGLE_ENCRYPTION_KEY") {
            Some(given) => Some(CustomerKey::new("encryption_key", &path_or_contents("encryption_key", &given)?)?),
            None => None,
        };
        let kms_key = settings.text_or_env("kms_encryption_key", "GOOGLE_KMS_ENCRYPTION_KEY");
        if customer_key.is_some() && kms_key.is_some() {
            return Err(invalid("encryption_key", "cannot be used together with \"kms_encryption_key\""));
        }

        let locks = Bucket::new(name, settings, GoogleLogin::new)?;
        let bucket = Arc::new(Bucket { customer_key, kms_key, ..locks.clone() });
        Ok(Self {
            bucket,
            locks: Arc::new(locks),
            prefix: objects::folder(&settings.text("prefix").unwrap_or_default()),
        })
    }
}

/// The bucket in `settings`, which need not hold states.
pub fn gcs_reader(settings: &Settings) -> Result<Box<dyn BucketReader>> {
    Ok(Box::new(Bucket::new(bucket_name(settings)?, settings, GoogleLogin::for_modules)?))
}

fn bucket_name(settings: &Settings) -> Result<String> {
    let name = settings.required("bucket")?;
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) || name.starts_with('.') {
        return Err(invalid("bucket", "must be the name of a bucket"));
    }
    Ok(name)
}

type LogIn = fn(&Settings) -> Result<GoogleLogin>;

fn endpoint_and_login(settings: &Settings, log_in: LogIn) -> Result<(Url, Option<GoogleLogin>)> {
    const NAME: &str = "storage_custom_endpoint";
    let custom =
        settings.text_or_envs(NAME, &["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"]);
    let (usual, login) = match os::variable("STORAGE_EMULATOR_HOST") {
        Some(url) if url.contains("://") => (url, None),
        Some(host) => (format!("http://{host}"), None),
        None => {
            let login = log_in(settings)?;
            (format!("storage.{}", login.universe), Some(login))
        }
    };
    let mut url = super::settings::endpoint(NAME, &custom.unwrap_or(usual))?;
    if url.path() == "/" {
        url.set_path("/storage/v1/");
    }
    Ok((url, login))
}

fn expect_success(reply: Reply) -> BackendResult<Reply> {
    match reply.status {
        status if status.is_success() => Ok(reply),
        StatusCode::FORBIDDEN => Err(Failure::NotAllowed(reply.json_error())),
        _ => Err(Failure::Backend(reply.json_error())),
    }
}

/// Only the words tell a missing object from a missing bucket.
fn is_missing(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND && !String::from_utf8_lossy(&reply.body).contains("bucket does not exist")
}

fn condition(expected: &Version) -> Option<(&str, &str)> {
    match expected {
        Version::Any => None,
        Version::Absent => Some(("ifGenerationMatch", "0")),
        Version::Is(generation) => Some(("ifGenerationMatch", generation)),
    }
}

impl Bucket {
    /// Without keys for encryption.
    fn new(name: String, settings: &Settings, log_in: LogIn) -> Result<Self> {
        let (endpoint, login) = endpoint_and_login(settings, log_in)?;
        Ok(Self {
            objects_url: format!("{}/b/{name}/o", endpoint.as_str().trim_end_matches('/')),
            upload_url: format!("{}/upload/storage/v1/b/{name}/o", endpoint.origin().ascii_serialization()),
            name,
            client: login::client(endpoint.as_str())
                .map_err(|failure| failure.report("configure the backend", "gcs"))?,
            login: login.map(Arc::new),
            customer_key: None,
            kms_key: None,
        })
    }

    async fn send(&self, mut request: RequestBuilder) -> BackendResult<Reply> {
        if let Some(login) = &self.login {
            request = login.authorize(request, SCOPE).await?;
        }
        Retries::USUAL.send(request).await
    }

    fn with_key(&self, request: RequestBuilder) -> RequestBuilder {
        let Some(key) = &self.customer_key else { return request };
        request
            .header("x-goog-encryption-algorithm", "AES256")
            .header("x-goog-encryption-key", BASE64_STANDARD.encode(key.bytes()))
            .header("x-goog-encryption-key-sha256", key.sha256())
    }

    async fn fetch(&self, key: &str) -> BackendResult<Option<Fetched>> {
        self.fetch_at(key, None).await
    }

    async fn fetch_at(&self, key: &str, generation: Option<&str>) -> BackendResult<Option<Fetched>> {
        let query = web::form([("alt", "media")].into_iter().chain(generation.map(|it| ("generation", it))));
        let url = format!("{}/{}?{query}", self.objects_url, web::escape(key));
        let reply = self.send(self.with_key(self.client.get(url))).await?;
        if is_missing(&reply) {
            return Ok(None);
        }
        Ok(Some(Fetched::of(expect_success(reply)?, "x-goog-generation")))
    }

    async fn keys(&self, filter: &[(&str, &str)]) -> BackendResult<Vec<String>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let from = token.as_deref().map(|token| ("pageToken", token));
            let query = web::form(filter.iter().copied().chain(from));
            let page =
                expect_success(self.send(self.client.get(format!("{}?{query}", self.objects_url))).await?)?.json();
            let items = page["items"].as_array().into_iter().flatten();
            keys.extend(items.filter_map(|item| item["name"].as_str().map(String::from)));
            token = login::field(&page, "nextPageToken").ok().map(String::from);
            if token.is_none() {
                return Ok(keys);
            }
        }
    }

    /// Gives the new generation, or `None` if the object is not as expected.
    async fn replace(&self, key: &str, content: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        let kms_key = self.kms_key.as_deref().map(|name| ("kmsKeyName", name));
        let query = [("uploadType", "media"), ("name", key)].into_iter().chain(condition(expected)).chain(kms_key);
        let request = self.client.post(format!("{}?{}", self.upload_url, web::form(query)));
        let reply = self.send(self.with_key(request).header(CONTENT_TYPE, "application/json").body(content)).await?;
        if reply.status == StatusCode::PRECONDITION_FAILED && *expected != Version::Any {
            return Ok(None);
        }
        Ok(Some(Version::of(expect_success(reply)?.json()["generation"].as_str())))
    }

    /// Leaves an object that has been replaced since.
    async fn delete_if(&self, key: &str, expected: &Version) -> BackendResult<()> {
        let url = format!("{}/{}?{}", self.objects_url, web::escape(key), web::form(condition(expected)));
        let reply = self.send(self.client.delete(url)).await?;
        let is_replaced = reply.status == StatusCode::PRECONDITION_FAILED && *expected != Version::Any;
        if is_missing(&reply) || is_replaced { Ok(()) } else { expect_success(reply).map(drop) }
    }
}

#[async_trait]
impl Objects for Bucket {
    async fn put(&self, key: &str, content: Bytes) -> BackendResult<()> {
        // Replacing an object takes the right to delete it, and a second copy would be the same.
        self.replace(key, content, &Version::Absent).await.map(drop)
    }

    async fn get(&self, key: &str) -> BackendResult<Option<Bytes>> {
        Ok(self.fetch(key).await?.map(|fetched| fetched.bytes))
    }

    /// Leaves out what is in a folder further down.
    async fn keys_under(&self, prefix: &str) -> BackendResult<Vec<String>> {
        self.keys(&[("prefix", prefix), ("delimiter", "/")]).await
    }

    async fn delete(&self, key: &str) -> BackendResult<()> {
        self.delete_if(key, &Version::Any).await
    }
}

#[async_trait]
impl BucketReader for Bucket {
    async fn read(&self, key: &str, version: Option<&str>) -> BackendResult<Option<Bytes>> {
        Ok(self.fetch_at(key, version).await?.map(|fetched| fetched.bytes))
    }

    async fn list(&self, prefix: &str) -> BackendResult<Vec<String>> {
        self.keys(&[("prefix", prefix)]).await
    }
}

#[async_trait]
impl Storage for Gcs {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let keys = self.bucket.keys_under(&self.prefix).await?;
        Ok(keys.iter().filter_map(|key| Some(key.strip_prefix(&self.prefix)?.strip_suffix(STATE)?.into())).collect())
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        self.bucket.delete(&format!("{}{name}{STATE}", self.prefix)).await
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        let stem = format!("{}{workspace}", self.prefix);
        Ok(Box::new(Workspace {
            state: Object { bucket: self.bucket.clone(), key: format!("{stem}{STATE}") },
            lock: Object { bucket: self.locks.clone(), key: format!("{stem}{LOCK}") },
            journal_prefix: format!("{stem}.settle-journal."),
            own_lock: None,
            seen: Seen::default(),
        }))
    }
}

struct Object {
    bucket: Arc<Bucket>,
    key: String,
}

impl Object {
    fn url(&self) -> String {
        format!("gs://{}/{}", self.bucket.name, self.key)
    }
}

#[async_trait]
impl Versioned for Object {
    async fn fetch(&self) -> BackendResult<Fetched> {
        Ok(self.bucket.fetch(&self.key).await?.unwrap_or(Fetched::ABSENT))
    }

    async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        self.bucket.replace(&self.key, snapshot, expected).await
    }
}

struct Workspace {
    state: Object,
    lock: Object,
    journal_prefix: String,
    /// The id in the lock that this run took.
    own_lock: Option<String>,
    seen: Seen,
}

struct StoredLock {
    /// As OpenTofu shows it, with the generation for its id.
    holder: Box<Lock>,
    id_inside: String,
    generation: Version,
}

impl Workspace {
    async fn stored_lock(&self) -> BackendResult<Option<StoredLock>> {
        let Some(Fetched { bytes: json, version: generation, .. }) = self.lock.bucket.fetch(&self.lock.key).await?
        else {
            return Ok(None);
        };
        let mut holder = Lock::parse(&json).unwrap_or_default();
        let id_inside = holder.id.clone();
        if let Version::Is(number) = &generation {
            holder.id.clone_from(number);
        }
        Ok(Some(StoredLock { holder, id_inside, generation }))
    }

    /// Says whether there was a lock.
    async fn release(&self, id: &str) -> BackendResult<bool> {
        let Some(stored) = self.stored_lock().await? else { return Ok(false) };
        if stored.id_inside != id {
            holder::expect_id(Some(&stored.holder), id)?;
        }
        self.lock.bucket.delete_if(&self.lock.key, &stored.generation).await.map(|()| true)
    }
}

#[async_trait]
impl Slot for Workspace {
    fn name(&self) -> String {
        self.state.url()
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::OutlivesHolder
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        if self.lock.replace(lock.to_json(&self.lock.url()).into(), &Version::Absent).await?.is_none() {
            match self.stored_lock().await? {
                // The request was sent again after a lost reply.
                Some(stored) if stored.id_inside == lock.id => {}
                stored => return Err(Failure::Locked(stored.map(|stored| stored.holder))),
            }
        }
        self.own_lock = Some(lock.id.clone());
        Ok(())
    }

    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()> {
        self.release(&lock.id).await.map(drop)
    }

    async fn force_unlock(&mut self, id: &str) -> BackendResult<()> {
        self.release(id).await?.then_some(()).ok_or_else(holder::not_locked)
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        self.seen.read(&self.state).await
    }

    fn saved_at(&self) -> Option<jiff::Timestamp> {
        self.seen.saved_at
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        // Not being able to read the lock is no reason to keep the state back.
        if let Some(own) = &self.own_lock
            && let Ok(Some(stored)) = self.stored_lock().await
            && stored.id_inside != *own
        {
            return Err(holder::replaced());
        }
        self.seen.write(&self.state, snapshot).await
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        let bucket = self.state.bucket.clone();
        Some(Arc::new(Journal {
            root: format!("gs://{}", bucket.name),
            objects: bucket,
            prefix: self.journal_prefix.clone(),
        }))
    }
}
