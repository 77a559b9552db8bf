//! The `s3` backend, with OpenTofu's keys, its lock file, and its lock and digest in DynamoDB.
//!
//! Invariant: the digest is absent while the state is being written, so a crash cannot leave the two at odds.

mod bucket;
mod credentials;
mod dynamo;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bucket::Bucket;
use bytes::Bytes;
use credentials::Identity;
use dynamo::Table;
use md5::{Digest, Md5};
use object_store::path::Path;
use object_store::{PutMode, TagSet};
use transport::Transport;

use super::settings::{Settings, invalid};
use super::web::Retries;
use crate::DEFAULT_WORKSPACE;
use crate::diagnostic::{Diagnostics, Result};
use crate::os;
use crate::store::lock::Lock;
use crate::store::slot::{Attempt, Failure, LockKind, Slot, Storage};

/// The default `max_retries` is OpenTofu's. Five retries span about three seconds.
const RETRIES: Retries =
    Retries { count: 5, first_wait: Duration::from_millis(100), longest_wait: Duration::from_secs(20) };
/// A state that differs from its digest is read again, in case a write came between the two reads.
const REREADS: Retries = Retries { count: 4, first_wait: Duration::from_millis(250), ..RETRIES };

#[derive(Clone)]
pub struct S3(Arc<Layout>);

struct Layout {
    bucket: Bucket,
    table: Option<Table>,
    key: Path,
    workspace_prefix: Path,
    use_lockfile: bool,
    state_tags: TagSet,
    lock_tags: TagSet,
}

/// Keeps the first line only: on a bad signature AWS goes on to quote the request, with its token.
fn service_error(code: &str, message: &str) -> Failure {
    Failure::Backend(format!("{code}: {}", message.lines().next().unwrap_or_default().trim_end_matches('.')))
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

impl S3 {
    pub async fn new(settings: &Settings) -> Result<Self> {
        refuse_unbuilt(settings)?;
        let key = key_setting(settings, "key")?
            .filter(|key| !key.as_ref().is_empty())
            .ok_or_else(|| invalid("key", "is required"))?;
        let workspace_prefix = key_setting(settings, "workspace_key_prefix")?.unwrap_or_else(|| "env:".into());
        let region = settings.text_or_env("region", "AWS_REGION").or_else(|| os::variable("AWS_DEFAULT_REGION"));
        let region =
            region.ok_or_else(|| invalid("region", "is required, unless AWS_REGION or AWS_DEFAULT_REGION is set"))?;
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(invalid("region", "is not the name of a region"));
        }
        let retries = Retries { count: settings.count("max_retries", None)?.unwrap_or(RETRIES.count), ..RETRIES };
        let transport = Transport::new(settings)?;
        let identity = Arc::new(Identity::new(settings, &region, &transport, retries.count).await?);
        let bucket = Bucket::new(settings, &region, &identity, &transport, retries)?;
        check_account(settings, &identity).await?;
        let mut table = None;
        if let Some(name) = settings.text("dynamodb_table") {
            let endpoint = transport::endpoint(settings, &identity.config, "dynamodb", &region)?;
            table = Some(Table { name, region, endpoint, client: transport.client, identity, retries });
        }
        let tags = |name| {
            let mut tags = TagSet::default();
            settings.map(name).iter().for_each(|(key, value)| tags.push(key, value));
            tags
        };
        let (use_lockfile, state_tags, lock_tags) =
            (settings.flag("use_lockfile"), tags("state_tags"), tags("lock_tags"));
        Ok(Self(Arc::new(Layout { bucket, table, key, workspace_prefix, use_lockfile, state_tags, lock_tags })))
    }

    fn object(&self, workspace: &str) -> Attempt<Object> {
        let Layout { bucket, key, workspace_prefix, .. } = &*self.0;
        let key = if workspace == DEFAULT_WORKSPACE {
            key.to_string()
        } else {
            format!("{workspace_prefix}/{workspace}/{key}")
        };
        let parse = |key: &str| Path::parse(key).map_err(|error| Failure::with_causes(&error));
        let (lock_key, key) = (parse(&format!("{key}.tflock"))?, parse(&key)?);
        let lock_id = format!("{}/{key}", bucket.name);
        Ok(Object {
            layout: self.0.clone(),
            digest_id: format!("{lock_id}-md5"),
            lock_id,
            key,
            lock_key,
            own_lock: None,
            last_digest: String::new(),
        })
    }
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

fn key_setting(settings: &Settings, name: &str) -> Result<Option<Path>> {
    let Some(text) = settings.get(name).and_then(|value| value.as_str()) else { return Ok(None) };
    let key = Path::parse(&**text).ok().filter(|key| key.as_ref() == &**text);
    key.map(Some)
        .ok_or_else(|| invalid(name, "must not start or end with \"/\", or have an empty, \".\" or \"..\" part"))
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
    async fn workspaces(&self) -> Attempt<Vec<String>> {
        let Layout { bucket, key, workspace_prefix, .. } = &*self.0;
        let workspace = |found: &String| {
            let (name, rest) =
                found.strip_prefix(workspace_prefix.as_ref())?.trim_start_matches('/').split_once('/')?;
            (rest == key.as_ref()).then(|| name.to_owned())
        };
        Ok(bucket.keys_under(workspace_prefix).await?.iter().filter_map(workspace).collect())
    }

    async fn delete_workspace(&self, name: &str) -> Attempt<()> {
        let object = self.object(name)?;
        if let Some(table) = &self.0.table {
            table.delete(&object.digest_id).await?;
        }
        self.0.bucket.delete(&object.key).await
    }

    async fn slot(&self, workspace: &str) -> Attempt<Box<dyn Slot>> {
        Ok(Box::new(self.object(workspace)?))
    }
}

/// One workspace's state: its keys in the bucket and its items' ids in the table.
struct Object {
    layout: Arc<Layout>,
    key: Path,
    lock_key: Path,
    lock_id: String,
    digest_id: String,
    /// The id of the lock that this run took.
    own_lock: Option<String>,
    /// Of the state as this run last read or wrote it.
    last_digest: String,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

impl Object {
    async fn lock_table(&self, lock: &Lock) -> Attempt<()> {
        match &self.layout.table {
            Some(table) if !table.create(&self.lock_id, "Info", &lock.to_json(&self.lock_id)).await? => {
                lock.unless_own(table.get(&self.lock_id, "Info").await?.and_then(|json| Lock::parse(json.as_bytes())))
            }
            _ => Ok(()),
        }
    }

    /// Each of the two says whether there was a lock to release.
    async fn unlock_file(&self, id: &str) -> Attempt<bool> {
        if !self.layout.use_lockfile {
            return Ok(false);
        }
        let Some(json) = self.layout.bucket.get(&self.lock_key).await? else { return Ok(false) };
        expect_id(&json, id)?;
        self.layout.bucket.delete(&self.lock_key).await.map(|()| true)
    }

    async fn unlock_table(&self, id: &str) -> Attempt<bool> {
        let Some(table) = &self.layout.table else { return Ok(false) };
        let Some(json) = table.get(&self.lock_id, "Info").await? else { return Ok(false) };
        expect_id(json.as_bytes(), id)?;
        table.delete_if(&self.lock_id, "Info", &json).await.map(|()| true)
    }

    async fn release(&self, id: &str) -> Attempt<bool> {
        let (table, file) = (self.unlock_table(id).await, self.unlock_file(id).await);
        Ok(table? | file?)
    }

    /// The stored lock: the file, or else the table's item.
    async fn stored_lock(&self) -> Attempt<Option<Bytes>> {
        match &self.layout.table {
            Some(table) if !self.layout.use_lockfile => Ok(table.get(&self.lock_id, "Info").await?.map(Bytes::from)),
            _ => self.layout.bucket.get(&self.lock_key).await,
        }
    }

    /// A lock that was forced open may have let another run in, whose work must not be overwritten. Not being able to
    /// read the lock is no reason to keep the state back.
    async fn expect_no_other_writer(&self) -> Attempt<()> {
        let Some(own) = &self.own_lock else { return Ok(()) };
        let cause = match self.stored_lock().await {
            Ok(Some(json)) if expect_id(&json, own).is_err() => "holds the lock now",
            Ok(None) if digest(&self.layout.bucket.get(&self.key).await?.unwrap_or_default()) != self.last_digest => {
                "has changed the state since"
            }
            _ => return Ok(()),
        };
        Err(Failure::Overtaken(cause))
    }
}

fn expect_id(json: &[u8], id: &str) -> Attempt<()> {
    match Lock::parse(json) {
        Some(holder) if holder.id == id => Ok(()),
        Some(holder) => Err(Failure::Backend(format!(
            "its lock has the id {:?}, not {id:?}, and is held by {:?}",
            holder.id, holder.who
        ))),
        None => Err(Failure::Backend("its lock does not say who holds it, and must be deleted by hand".into())),
    }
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

    async fn lock(&mut self, lock: &Lock) -> Attempt<()> {
        let Layout { bucket, table, lock_tags, use_lockfile, .. } = &*self.layout;
        if *use_lockfile
            && !bucket.put(&self.lock_key, lock.to_json(&self.lock_id).into(), lock_tags, PutMode::Create).await?
        {
            lock.unless_own(bucket.get(&self.lock_key).await?.and_then(|json| Lock::parse(&json)))?;
        }
        let locked = self.lock_table(lock).await;
        if locked.is_err() {
            self.unlock_file(&lock.id).await?;
        }
        self.own_lock = (locked.is_ok() && (*use_lockfile || table.is_some())).then(|| lock.id.clone());
        locked
    }

    async fn unlock(&mut self, lock: &Lock) -> Attempt<()> {
        self.release(&lock.id).await.map(drop)
    }

    async fn force_unlock(&mut self, id: &str) -> Attempt<()> {
        self.release(id).await?.then_some(()).ok_or_else(|| Failure::Backend("it is not locked".into()))
    }

    async fn read(&mut self, _: &mut Diagnostics) -> Attempt<Bytes> {
        let mut waits = REREADS.waits();
        loop {
            let bytes = self.layout.bucket.get(&self.key).await?.unwrap_or_default();
            self.last_digest = digest(&bytes);
            let Some(table) = &self.layout.table else { return Ok(bytes) };
            // Those who only read a state often have no access to the table.
            let expected = table.get(&self.digest_id, "Digest").await.ok().flatten();
            if expected.is_none_or(|expected| expected.is_empty() || expected.eq_ignore_ascii_case(&self.last_digest)) {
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

    async fn write(&mut self, snapshot: Bytes) -> Attempt<()> {
        self.expect_no_other_writer().await?;
        self.last_digest = digest(&snapshot);
        let Layout { bucket, table, state_tags, .. } = &*self.layout;
        let put = bucket.put(&self.key, snapshot.clone(), state_tags, PutMode::Overwrite);
        let Some(table) = table else { return put.await.map(drop) };
        // The state is written even if the table is down. It is sound with the new digest or with none.
        let cleared = table.delete(&self.digest_id).await;
        put.await?;
        table.put(&self.digest_id, "Digest", &self.last_digest).await.or(cleared)
    }
}
