//! The `s3` backend, with OpenTofu's keys, its lock file, and its lock and digest in DynamoDB.
//!
//! Invariant: the digest is absent while the state is being written, so a crash cannot leave the two at odds.

mod bucket;
mod credentials;
mod dynamo;
mod service;
mod transport;
mod verbatim;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bucket::Bucket;
use bytes::Bytes;
use credentials::Identity;
use dynamo::Table;
pub use service::AwsService;
use transport::Transport;

use super::holder;
use super::objects::{self, Journal, Objects};
use super::reader::BucketReader;
use super::settings::{Settings, invalid};
use super::versions::{Fetched, Seen, Version, Versioned, digest};
use super::web::Retries;
use crate::DEFAULT_WORKSPACE;
use crate::diagnostic::{Diagnostics, Result};
use crate::os;
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot, Storage};

/// A state that differs from its digest is read again, in case a write came between the two reads.
const REREADS: Retries = Retries { count: 4, first_wait: Duration::from_millis(250), ..Retries::USUAL };

#[derive(Clone)]
pub struct S3(Arc<Layout>);

struct Layout {
    bucket: Arc<Bucket>,
    table: Option<Table>,
    key: String,
    workspace_prefix: String,
    use_lockfile: bool,
}

impl S3 {
    pub async fn new(settings: &Settings) -> Result<Self> {
        refuse_unbuilt(settings)?;
        let key =
            key_setting(settings, "key")?.filter(|key| !key.is_empty()).ok_or_else(|| invalid("key", "is required"))?;
        let workspace_prefix = key_setting(settings, "workspace_key_prefix")?.unwrap_or_else(|| "env:".into());
        let (region, retries) = region_and_retries(settings)?;
        let transport = Transport::new(settings)?;
        let identity = Arc::new(Identity::new(settings, &region, &transport, retries.count).await?);
        let bucket = Arc::new(Bucket::new(settings, &region, &identity, &transport, retries)?);
        check_account(settings, &identity).await?;
        let mut table = None;
        if let Some(name) = settings.text("dynamodb_table") {
            let endpoint = transport::endpoint(settings, &identity.config, "dynamodb", &region)?;
            table = Some(Table { name, region, endpoint, transport, identity, retries });
        }
        let use_lockfile = settings.flag("use_lockfile");
        Ok(Self(Arc::new(Layout { bucket, table, key, workspace_prefix, use_lockfile })))
    }

    fn key_of(&self, workspace: &str) -> String {
        let Layout { key, workspace_prefix, .. } = &*self.0;
        if workspace == DEFAULT_WORKSPACE { key.clone() } else { objects::join(&[workspace_prefix, workspace, key]) }
    }

    fn object(&self, workspace: &str) -> BackendResult<Object> {
        if workspace != DEFAULT_WORKSPACE && objects::join(&[&self.0.key]).starts_with("../") {
            return Err(Failure::Backend(
                "a \"key\" that starts with \"..\" would give all workspaces one state".into(),
            ));
        }
        let key = self.key_of(workspace);
        let lock_id = format!("{}/{key}", self.0.bucket.name);
        Ok(Object {
            layout: self.0.clone(),
            digest_id: format!("{lock_id}-md5"),
            lock_id,
            lock_key: format!("{key}.tflock"),
            state: StateObject { bucket: self.0.bucket.clone(), key },
            own_lock: None,
            seen: Seen::default(),
        })
    }
}

/// The bucket in `settings`, which need not name a state.
pub async fn s3_reader(settings: &Settings) -> Result<Box<dyn BucketReader>> {
    let (region, retries) = region_and_retries(settings)?;
    let transport = Transport::new(settings)?;
    let identity = Arc::new(Identity::new(settings, &region, &transport, retries.count).await?);
    Ok(Box::new(Bucket::new(settings, &region, &identity, &transport, retries)?))
}

fn region_and_retries(settings: &Settings) -> Result<(String, Retries)> {
    let region = settings.text_or_env("region", "AWS_REGION").or_else(|| os::variable("AWS_DEFAULT_REGION"));
    let region =
        region.ok_or_else(|| invalid("region", "is required, unless AWS_REGION or AWS_DEFAULT_REGION is set"))?;
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(invalid("region", "is not the name of a region"));
    }
    let retries =
        Retries { count: settings.count("max_retries", None)?.unwrap_or(Retries::USUAL.count), ..Retries::USUAL };
    Ok((region, retries))
}

fn refuse_unbuilt(settings: &Settings) -> Result<()> {
    for name in ["ec2_metadata_service_endpoint", "ec2_metadata_service_endpoint_mode"] {
        if settings.text(name).is_some() {
            return Err(invalid(name, format!("is not supported. Set AWS_{} instead", name.to_uppercase())));
        }
    }
    match settings.text("retry_mode").as_deref() {
        None | Some("standard") => Ok(()),
        Some(mode) => Err(invalid("retry_mode", format!("is {mode:?}, and only \"standard\" is supported"))),
    }
}

fn key_setting(settings: &Settings, name: &str) -> Result<Option<String>> {
    match settings.get(name).and_then(|value| value.as_str()) {
        Some(key) if key.starts_with('/') || key.ends_with('/') => {
            Err(invalid(name, "must not start or end with \"/\""))
        }
        key => Ok(key.map(ToString::to_string)),
    }
}

async fn check_account(settings: &Settings, identity: &Identity) -> Result<()> {
    settings.exclusive("allowed_account_ids", "forbidden_account_ids")?;
    for (name, must_list) in [("allowed_account_ids", true), ("forbidden_account_ids", false)] {
        let accounts = settings.list(name);
        if !accounts.is_empty() {
            let account = identity.account().await.map_err(|failure| failure.report("configure the backend", "s3"))?;
            if accounts.contains(&account) != must_list {
                return Err(invalid(name, format!("rules out the account {account}, to which the credentials belong")));
            }
        }
    }
    Ok(())
}

#[async_trait]
impl Storage for S3 {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let prefix = objects::folder(&self.0.workspace_prefix);
        let keys = match self.0.bucket.keys_under(&prefix).await {
            // Like OpenTofu, find nothing where a policy allows the state but not listing.
            Err(Failure::NotAllowed(_)) => Vec::new(),
            keys => keys?,
        };
        let workspace = |found: &String| {
            let (name, _) = found.strip_prefix(&prefix)?.split_once('/')?;
            (self.key_of(name) == *found).then(|| name.to_owned())
        };
        Ok(keys.iter().filter_map(workspace).collect())
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        let object = self.object(name)?;
        if let Some(table) = &self.0.table {
            table.delete(&object.digest_id).await?;
        }
        self.0.bucket.delete(&object.state.key).await
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        Ok(Box::new(self.object(workspace)?))
    }
}

/// One workspace's state: its keys in the bucket and its items' ids in the table.
struct Object {
    layout: Arc<Layout>,
    state: StateObject,
    lock_key: String,
    lock_id: String,
    digest_id: String,
    /// The id of the lock that this run took.
    own_lock: Option<String>,
    seen: Seen,
}

struct StateObject {
    bucket: Arc<Bucket>,
    key: String,
}

#[async_trait]
impl Versioned for StateObject {
    async fn fetch(&self) -> BackendResult<Fetched> {
        Ok(self.bucket.fetch(&self.key).await?.unwrap_or(Fetched::ABSENT))
    }

    async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        self.bucket.replace(&self.key, snapshot, expected).await
    }
}

impl Object {
    async fn lock_table(&self, lock: &Lock) -> BackendResult<()> {
        match &self.layout.table {
            Some(table) if !table.create(&self.lock_id, "Info", &lock.to_json(&self.lock_id)).await? => {
                lock.unless_own(table.get(&self.lock_id, "Info").await?.and_then(|json| Lock::parse(json.as_bytes())))
            }
            _ => Ok(()),
        }
    }

    /// Each of the two says whether there was a lock to release.
    async fn unlock_file(&self, id: &str) -> BackendResult<bool> {
        if !self.layout.use_lockfile {
            return Ok(false);
        }
        let Some(json) = self.layout.bucket.get(&self.lock_key).await? else { return Ok(false) };
        expect_id(&json, id)?;
        self.layout.bucket.delete(&self.lock_key).await.map(|()| true)
    }

    async fn unlock_table(&self, id: &str) -> BackendResult<bool> {
        let Some(table) = &self.layout.table else { return Ok(false) };
        let Some(json) = table.get(&self.lock_id, "Info").await? else { return Ok(false) };
        expect_id(json.as_bytes(), id)?;
        table.delete_if(&self.lock_id, "Info", &json).await.map(|()| true)
    }

    async fn release(&self, id: &str) -> BackendResult<bool> {
        let (table, file) = (self.unlock_table(id).await, self.unlock_file(id).await);
        Ok(table? | file?)
    }

    /// The stored lock: the file, or else the table's item.
    async fn stored_lock(&self) -> BackendResult<Option<Bytes>> {
        match &self.layout.table {
            Some(table) if !self.layout.use_lockfile => Ok(table.get(&self.lock_id, "Info").await?.map(Bytes::from)),
            _ => self.layout.bucket.get(&self.lock_key).await,
        }
    }

    /// A lock that was forced open may have let another run in, whose work must not be overwritten. Not being able to
    /// read the lock is no reason to keep the state back.
    async fn expect_no_other_writer(&self) -> BackendResult<()> {
        let Some(own) = &self.own_lock else { return Ok(()) };
        match self.stored_lock().await {
            Ok(Some(json)) if expect_id(&json, own).is_err() => Err(holder::replaced()),
            // Not every store heeds the condition on the write.
            Ok(None) => self.seen.expect_unchanged(&self.state).await.map(drop),
            _ => Ok(()),
        }
    }
}

fn expect_id(json: &[u8], id: &str) -> BackendResult<()> {
    holder::expect_id(Lock::parse(json).as_deref(), id)
}

#[async_trait]
impl Slot for Object {
    fn name(&self) -> String {
        format!("s3://{}", self.lock_id)
    }

    fn lock_kind(&self) -> LockKind {
        if self.layout.use_lockfile || self.layout.table.is_some() {
            LockKind::OutlivesHolder
        } else {
            LockKind::Absent
        }
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        let Layout { bucket, table, use_lockfile, .. } = &*self.layout;
        if *use_lockfile && !bucket.create_lock(&self.lock_key, lock.to_json(&self.lock_id).into()).await? {
            lock.unless_own(bucket.get(&self.lock_key).await?.and_then(|json| Lock::parse(&json)))?;
        }
        let locked = self.lock_table(lock).await;
        if locked.is_err() {
            self.unlock_file(&lock.id).await?;
        }
        self.own_lock = (locked.is_ok() && (*use_lockfile || table.is_some())).then(|| lock.id.clone());
        locked
    }

    async fn unlock(&mut self, lock: &Lock) -> BackendResult<()> {
        self.release(&lock.id).await.map(drop)
    }

    async fn force_unlock(&mut self, id: &str) -> BackendResult<()> {
        self.release(id).await?.then_some(()).ok_or_else(holder::not_locked)
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        let mut waits = REREADS.waits();
        loop {
            let bytes = self.seen.read(&self.state).await?;
            let Some(table) = &self.layout.table else { return Ok(bytes) };
            // Those who only read a state often have no access to the table.
            let expected = table.get(&self.digest_id, "Digest").await.ok().flatten();
            if expected.is_none_or(|expected| expected.is_empty() || expected.eq_ignore_ascii_case(&digest(&bytes))) {
                return Ok(bytes);
            }
            let Some(wait) = waits.next() else {
                return Err(Failure::Backend(format!(
                    "the state does not match its digest in the DynamoDB table {}. If you have checked that the state \
                     is the right one, delete the item {:?}",
                    table.name, self.digest_id
                )));
            };
            tokio::time::sleep(wait).await;
        }
    }

    fn saved_at(&self) -> Option<jiff::Timestamp> {
        self.seen.saved_at
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        self.expect_no_other_writer().await?;
        let Some(table) = &self.layout.table else { return self.seen.write(&self.state, snapshot).await };
        // The state is written even if the table is down. It is sound with the new digest or with none.
        let cleared = table.delete(&self.digest_id).await;
        self.seen.write(&self.state, snapshot.clone()).await?;
        table.put(&self.digest_id, "Digest", &digest(&snapshot)).await.or(cleared)
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        let StateObject { bucket, key } = &self.state;
        let (root, prefix) = (format!("s3://{}", bucket.name), format!("{key}.settle-journal/"));
        Some(Arc::new(Journal { objects: bucket.clone(), root, prefix }))
    }
}
