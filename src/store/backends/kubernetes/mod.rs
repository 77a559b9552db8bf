//! The `kubernetes` backend: a secret for each workspace and a lease for its lock, named and labelled as in OpenTofu.

mod api;
mod config;

use std::io::{Read, Write};
use std::sync::Arc;

use api::{Api, Kind, LEASES, SECRETS};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};

use super::holder;
use super::objects::{Journal, Objects};
use super::settings::{Settings, invalid};
use super::versions::{Fetched, Seen, Version, Versioned};
use crate::diagnostic::{Diagnostics, Result};
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot, Storage};

/// The label that marks states and their locks, and the key of a state in its secret.
const STATE: &str = "tfstate";
const SUFFIX_LABEL: &str = "tfstateSecretSuffix";
const WORKSPACE_LABEL: &str = "tfstateWorkspace";
const HOLDER: &str = "app.terraform.io/lock-info";
/// The label that ties journal segments to their state, and the key of a segment in its secret.
const JOURNAL: &str = "settleJournal";
/// The most that a secret holds.
const SECRET_BYTES: usize = 1 << 20;
const LONGEST_NAME: usize = 253;

pub struct Kubernetes {
    api: Arc<Api>,
    suffix: String,
    labels: Vec<(String, String)>,
}

/// By the rule for a subdomain in DNS.
fn is_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let plain = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= LONGEST_NAME && name.split('.').all(is_label)
}

fn pack(bytes: &[u8]) -> BackendResult<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    let packed = encoder.finish()?;
    if packed.len() > SECRET_BYTES {
        return Err(Failure::Backend(format!("it takes {} bytes compressed, and a secret holds 1 MiB", packed.len())));
    }
    Ok(BASE64_STANDARD.encode(packed))
}

/// Empty if the secret has no such key.
fn content(secret: &Json, key: &str) -> BackendResult<Vec<u8>> {
    BASE64_STANDARD
        .decode(secret["data"][key].as_str().unwrap_or_default())
        .map_err(|error| Failure::with_causes(&error))
}

fn unpack(packed: &[u8]) -> BackendResult<Bytes> {
    let mut bytes = Vec::new();
    if !packed.is_empty() {
        let outcome = GzDecoder::new(packed).read_to_end(&mut bytes);
        outcome.map_err(|error| Failure::Backend(format!("the secret's content is damaged: {error}")))?;
    }
    Ok(bytes.into())
}

fn version(object: Option<&Json>) -> Version {
    object.map_or(Version::Absent, |object| Version::of(object["metadata"]["resourceVersion"].as_str()))
}

impl Kubernetes {
    pub fn new(settings: &Settings) -> Result<Self> {
        let suffix = settings.required("secret_suffix")?;
        if !is_name(&format!("a{suffix}")) {
            return Err(invalid("secret_suffix", "may have only small letters, digits, \"-\" and \".\""));
        }
        Ok(Self { api: Arc::new(Api::new(settings)?), suffix, labels: settings.map("labels") })
    }

    fn secret(&self, workspace: &str) -> BackendResult<StateSecret> {
        let name = format!("{STATE}-{workspace}-{}", self.suffix);
        if !is_name(&name) {
            let rule = "which may have only small letters, digits, \"-\" and \".\"";
            return Err(Failure::Backend(format!("{name:?} cannot name a secret, {rule}")));
        }
        let labels = self.with_users_labels(json!({
            STATE: "true",
            SUFFIX_LABEL: self.suffix,
            WORKSPACE_LABEL: workspace,
            "app.kubernetes.io/managed-by": "terraform",
        }));
        Ok(StateSecret { api: self.api.clone(), name, labels })
    }

    fn with_users_labels(&self, mut labels: Json) -> Json {
        for (name, value) in &self.labels {
            labels[name] = value.as_str().into();
        }
        labels
    }

    /// Like OpenTofu, leaves alone what only has the name.
    async fn delete_own(&self, kind: Kind, name: &str) -> BackendResult<()> {
        match self.api.get(kind, name).await? {
            Some(object) if object["metadata"]["labels"][STATE] == "true" => self.api.delete(kind, name).await,
            Some(_) => Err(Failure::Backend(format!("{name} does not have the label {STATE}=true"))),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Storage for Kubernetes {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let mut names = Vec::new();
        for metadata in self.api.list(SECRETS, &format!("{STATE}=true")).await? {
            if let Some(name) = metadata["labels"][WORKSPACE_LABEL].as_str()
                && metadata["labels"][SUFFIX_LABEL] == self.suffix
            {
                names.push(name.to_owned());
            }
        }
        // Terraform may have split a state over several secrets.
        names.sort();
        names.dedup();
        Ok(names)
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        let secret = self.secret(name)?;
        secret.expect_whole(self.api.get(SECRETS, &secret.name).await?.as_ref()).await?;
        self.delete_own(SECRETS, &secret.name).await?;
        self.delete_own(LEASES, &secret.lease_name()).await
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        let secret = self.secret(workspace)?;
        // A label is too short for the name of the state's secret.
        let id = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_DNS, secret.name.as_bytes()).simple().to_string();
        let labels = self.with_users_labels(json!({ JOURNAL: id }));
        let journal = Arc::new(JournalSecrets { api: self.api.clone(), id, labels });
        Ok(Box::new(Workspace { secret, journal, own_lock: None, seen: Seen::default() }))
    }
}

struct StateSecret {
    api: Arc<Api>,
    name: String,
    /// For a new secret or lease.
    labels: Json,
}

impl StateSecret {
    fn lease_name(&self) -> String {
        format!("lock-{}", self.name)
    }

    /// Terraform continues a state that fills its secret in further ones.
    async fn later_parts(&self, first: Option<&Json>) -> BackendResult<Vec<u8>> {
        let mut parts = Vec::new();
        let mut last_length = first.map(|secret| content(secret, STATE)).transpose()?.unwrap_or_default().len();
        while last_length == SECRET_BYTES {
            let name = format!("{}-part-{}", self.name, parts.len() / SECRET_BYTES + 1);
            let part = content(&self.api.get(SECRETS, &name).await?.unwrap_or_default(), STATE)?;
            last_length = part.len();
            parts.extend(part);
        }
        Ok(parts)
    }

    /// Several secrets cannot be replaced at once, so a crash could destroy such a state.
    async fn expect_whole(&self, first: Option<&Json>) -> BackendResult<()> {
        if self.later_parts(first).await?.is_empty() {
            return Ok(());
        }
        Err(Failure::Backend(
            "Terraform has split the state over several secrets, which settle reads but cannot change".into(),
        ))
    }
}

#[async_trait]
impl Versioned for StateSecret {
    async fn fetch(&self) -> BackendResult<Fetched> {
        let Some(secret) = self.api.get(SECRETS, &self.name).await? else { return Ok(Fetched::ABSENT) };
        let packed = [content(&secret, STATE)?, self.later_parts(Some(&secret)).await?].concat();
        Ok(Fetched { bytes: unpack(&packed)?, version: version(Some(&secret)), saved_at: None })
    }

    async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        // The stored secret has labels and the like that must stay.
        let stored = self.api.get(SECRETS, &self.name).await?;
        self.expect_whole(stored.as_ref()).await?;
        if *expected != Version::Any && *expected != version(stored.as_ref()) {
            return Ok(None);
        }
        let new = || json!({ "metadata": { "name": self.name, "labels": self.labels, "annotations": { "encoding": "gzip" } } });
        let mut secret = stored.unwrap_or_else(new);
        secret["data"][STATE] = pack(&snapshot)?.into();
        Ok(self.api.store(SECRETS, &secret).await?.map(|secret| version(Some(&secret))))
    }
}

struct Workspace {
    secret: StateSecret,
    journal: Arc<JournalSecrets>,
    /// The id of the lock that this run took.
    own_lock: Option<String>,
    seen: Seen,
}

/// `None` if the lease is free.
fn holder_of(lease: &Json) -> Option<Box<Lock>> {
    let id = lease["spec"]["holderIdentity"].as_str()?.into();
    let described = lease["metadata"]["annotations"][HOLDER].as_str().and_then(|json| Lock::parse(json.as_bytes()));
    Some(Box::new(Lock { id, ..*described.unwrap_or_default() }))
}

impl Workspace {
    /// A free one that is yet to be created, if there is none.
    async fn lease(&self) -> BackendResult<Json> {
        let name = self.secret.lease_name();
        let stored = self.secret.api.get(LEASES, &name).await?;
        Ok(stored.unwrap_or_else(|| json!({ "metadata": { "name": name, "labels": self.secret.labels } })))
    }

    async fn take_lease(&self, lock: &Lock) -> BackendResult<()> {
        for _ in 0..holder::RACES {
            let mut lease = self.lease().await?;
            if let Some(holder) = holder_of(&lease) {
                return lock.unless_own(Some(holder));
            }
            lease["spec"]["holderIdentity"] = lock.id.as_str().into();
            lease["metadata"]["annotations"][HOLDER] = lock.to_json("").into();
            if self.secret.api.store(LEASES, &lease).await?.is_some() {
                return Ok(());
            }
        }
        Err(Failure::Locked(None))
    }

    /// Says whether there was a lock.
    async fn release(&self, id: &str) -> BackendResult<bool> {
        for race in 0..holder::RACES {
            let mut lease = self.lease().await?;
            match holder_of(&lease) {
                // The last try worked, and its reply was lost.
                holder if race > 0 && holder.as_ref().is_none_or(|holder| holder.id != id) => return Ok(true),
                None => return Ok(false),
                Some(holder) => holder::expect_id(Some(&holder), id)?,
            }
            lease["spec"]["holderIdentity"] = Json::Null;
            if let Some(annotations) = lease["metadata"]["annotations"].as_object_mut() {
                annotations.remove(HOLDER);
            }
            if self.secret.api.store(LEASES, &lease).await?.is_some() {
                return Ok(true);
            }
        }
        Err(Failure::Backend("something else keeps changing its lease".into()))
    }
}

#[async_trait]
impl Slot for Workspace {
    fn name(&self) -> String {
        format!("secret {}/{} at {}", self.secret.api.namespace, self.secret.name, self.secret.api.server)
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::OutlivesHolder
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        // Refused now, before an apply makes what could not be saved.
        self.secret.expect_whole(self.secret.api.get(SECRETS, &self.secret.name).await?.as_ref()).await?;
        self.take_lease(lock).await?;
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
        self.seen.read(&self.secret).await
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        // Not being able to read the lock is no reason to keep the state back.
        if let Some(own) = &self.own_lock
            && let Ok(lease) = self.lease().await
            && holder_of(&lease).is_some_and(|holder| holder.id != *own)
        {
            return Err(holder::replaced());
        }
        self.seen.write(&self.secret, snapshot).await
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        let root = format!("the secrets {}", self.secret.api.namespace);
        Some(Arc::new(Journal {
            objects: self.journal.clone(),
            root,
            prefix: format!("settle-journal-{}-", self.journal.id),
        }))
    }
}

/// One state's journal, a secret for each segment. They lack the label by which the other engines find states.
struct JournalSecrets {
    api: Arc<Api>,
    id: String,
    labels: Json,
}

#[async_trait]
impl Objects for JournalSecrets {
    async fn put(&self, key: &str, content: Bytes) -> BackendResult<()> {
        let secret =
            json!({ "metadata": { "name": key, "labels": self.labels }, "data": { JOURNAL: pack(&content)? } });
        self.api.store(SECRETS, &secret).await.map(drop)
    }

    async fn get(&self, key: &str) -> BackendResult<Option<Bytes>> {
        self.api.get(SECRETS, key).await?.map(|secret| unpack(&content(&secret, JOURNAL)?)).transpose()
    }

    async fn keys_under(&self, _: &str) -> BackendResult<Vec<String>> {
        let listed = self.api.list(SECRETS, &format!("{JOURNAL}={}", self.id)).await?;
        Ok(listed.iter().filter_map(|metadata| metadata["name"].as_str().map(String::from)).collect())
    }

    async fn delete(&self, key: &str) -> BackendResult<()> {
        self.api.delete(SECRETS, key).await
    }
}
