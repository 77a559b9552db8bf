//! A configured backend: its workspaces, and the way to each one's state.

mod azurerm;
mod gcs;
mod holder;
mod http;
mod kubernetes;
pub(super) mod local;
pub mod login;
pub(super) mod objects;
mod pg;
mod reader;
mod s3;
pub mod settings;
#[cfg(test)]
mod tests;
mod versions;
pub mod web;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use gcs::gcs_reader;
use local::Local;
pub use reader::BucketReader;
pub use s3::{AwsService, s3_reader};
use settings::{Kind, Settings};

use super::codec::Codec;
use super::disk::{Disk, RealDisk};
use super::held::Store;
use super::journal::{self, Entry, Pace};
use super::opening::{self, Surroundings};
use super::slot::{Failure, Slot, Storage};
use super::{Locking, Recorder};
use crate::DEFAULT_WORKSPACE;
use crate::Str;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::os;
use crate::state::State;
use crate::value::Value;

/// Where in the data directory the journals of remote states are.
const JOURNALS: &str = "settle";
/// How often a remote backend gets a snapshot during an apply, as in OpenTofu.
const SAVE_INTERVAL: Duration = Duration::from_secs(20);

/// A configured backend.
pub struct Backend {
    kind: Kind,
    storage: Place,
    dir: PathBuf,
    data_dir: PathBuf,
    codecs: Box<Codecs>,
}

/// Gives the codec for the state of a workspace.
type Codecs = dyn Fn(&str) -> Result<Codec> + Send + Sync;

enum Place {
    Local(Local),
    Remote(Box<dyn Storage>),
}

impl Backend {
    /// Refuses unknown and unbuilt settings by name. Values may be strings, as `-backend-config` gives them, and
    /// nested blocks are objects. Relative paths start at `dir`; our own files go under `data_dir`.
    pub async fn new(kind: &str, settings: &BTreeMap<Str, Value>, dir: &Path, data_dir: &Path) -> Result<Self> {
        let kind = Kind::named(kind)?;
        let settings = Settings::new(kind, settings)?;
        let storage = match kind {
            Kind::Local => Place::Local(Local::new(&settings, dir)),
            Kind::S3 => Place::Remote(Box::new(Box::pin(s3::S3::new(&settings)).await?)),
            Kind::Gcs => Place::Remote(Box::new(gcs::Gcs::new(&settings)?)),
            Kind::AzureRm => Place::Remote(Box::new(Box::pin(azurerm::AzureRm::new(&settings)).await?)),
            Kind::Kubernetes => Place::Remote(Box::new(kubernetes::Kubernetes::new(&settings)?)),
            Kind::Pg => Place::Remote(Box::new(pg::Pg::new(&settings).await?)),
            Kind::Http => Place::Remote(Box::new(http::Http::new(&settings)?)),
        };
        Ok(Self {
            kind,
            storage,
            dir: dir.into(),
            data_dir: data_dir.into(),
            codecs: Box::new(|_| Ok(Codec::default())),
        })
    }

    /// Has the state and the journal of each workspace pass through the codec for its name.
    pub fn with_codecs(self, codecs: impl Fn(&str) -> Result<Codec> + Send + Sync + 'static) -> Self {
        Self { codecs: Box::new(codecs), ..self }
    }

    /// The settings as OpenTofu records them in `.terraform/terraform.tfstate`, and the hash that it keeps beside them.
    /// `in_block` are those written in the configuration; `all` has `-backend-config` merged in.
    pub fn recorded(kind: &str, in_block: &BTreeMap<Str, Value>, all: &BTreeMap<Str, Value>) -> Result<(String, u64)> {
        let known = Kind::named(kind)?;
        Ok((Settings::new(known, all)?.to_json(), Settings::new(known, in_block)?.hash(kind)))
    }

    /// A workspace's name becomes part of a path or a key.
    pub fn check_workspace_name(name: &str) -> Result<(), Diagnostic> {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c));
        if plain && !matches!(name, "" | "." | "..") {
            return Ok(());
        }
        let detail = format!("{name:?} cannot name a workspace. Use letters, digits and any of - _ . ~ $ & + = : @");
        Err(Diagnostic::error("Invalid workspace name", detail))
    }

    /// Whether it can hold more than the default workspace.
    pub fn has_workspaces(&self) -> bool {
        !matches!(self.kind, Kind::Http)
    }

    /// The default workspace, then the others in order.
    pub async fn workspaces(&self) -> Result<Vec<String>> {
        let mut names = self
            .storage()
            .workspaces()
            .await
            .map_err(|failure| failure.report("list the workspaces", "The backend"))?;
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    /// Leaves an existing workspace as it is.
    pub async fn create_workspace(&self, name: &str, locking: &Locking) -> Result<()> {
        Self::check_workspace_name(name)?;
        if let Place::Local(local) = &self.storage {
            return local
                .create_workspace(name)
                .map_err(|error| Failure::from(error).report("create the workspace", name));
        }
        let (store, state, _) = self.open(name, locking).await?;
        let saved = store.save(&state).await;
        saved.and(store.close().await)
    }

    /// Deletes the workspace's state and journal, whatever they hold. It takes no lock.
    pub async fn delete_workspace(&self, name: &str) -> Result<()> {
        if name == DEFAULT_WORKSPACE {
            return Err(
                Diagnostic::error("Could not delete the workspace", "The default workspace always exists.").into()
            );
        }
        let (slot, around) = self.locate(name).await?;
        let deleted = async {
            if let Some(segments) = slot.segments() {
                match segments.list().await {
                    Ok(names) if !names.is_empty() => segments.remove(&names).await?,
                    Ok(_) | Err(Failure::NotAllowed(_)) => {}
                    Err(failure) => return Err(failure),
                }
            }
            self.storage().delete_workspace(name).await?;
            Ok(RealDisk.remove(&around.journal)?)
        };
        deleted.await.map_err(|failure| failure.report("delete the workspace", &slot.name()))
    }

    /// Says where the workspace's state is, and tells it from every other. Holds no secret.
    pub async fn place(&self, workspace: &str) -> Result<String> {
        Ok(self.locate(workspace).await?.0.name())
    }

    /// The recovered view, without a lock and without writing. `None` if nothing is stored. Warnings say what was recovered.
    pub async fn read(&self, workspace: &str) -> Result<(Option<State>, Diagnostics)> {
        let (mut slot, around) = self.locate(workspace).await?;
        opening::view(&mut *slot, &around).await
    }

    /// The state as it was last saved, which is enough for its outputs: no journal changes those.
    /// With it comes the time of that save, where the backend tells.
    pub async fn read_saved(&self, workspace: &str) -> Result<Option<(State, Option<jiff::Timestamp>)>> {
        let (mut slot, around) = self.locate(workspace).await?;
        let snapshot = opening::load(&mut *slot, &around.codec, &mut Diagnostics::default()).await?;
        Ok(snapshot.map(|snapshot| (snapshot.state, slot.saved_at())))
    }

    /// Locks, reads and recovers. Warnings say what was recovered.
    pub async fn open(&self, workspace: &str, locking: &Locking) -> Result<(Store, State, Diagnostics)> {
        let (slot, around) = self.locate(workspace).await?;
        let others = self.other_journals(&around.journal);
        let (store, state, mut warnings) = Store::open(slot, around, locking).await?;
        warnings.extend(others);
        Ok((store, state, warnings))
    }

    /// A journal is found by its state's address, so one would go unseen after the backend's settings have changed.
    fn other_journals(&self, own: &Path) -> Diagnostics {
        let has_records = |path: &Path| {
            let contents = std::fs::read(path).ok().and_then(|bytes| journal::parse(&bytes).ok());
            contents
                .is_some_and(|it| it.entries.iter().any(|entry| matches!(entry, Entry::Record(_) | Entry::Sealed(_))))
        };
        let warn = |path: PathBuf| {
            let detail = format!(
                "{} holds changes that were made to another workspace, or under other backend settings. To recover \
                 them, go back to those and run \"settle plan\". If that state is gone for good, delete the file.",
                path.display()
            );
            Diagnostic::warning("An interrupted run left the journal of another state", detail)
        };
        let files = self.data_dir.join(JOURNALS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let journals = files.filter(|path| path != own && path.extension().is_some_and(|it| it == "journal"));
        journals.filter(|path| !RealDisk.is_locked(path) && has_records(path)).map(warn).collect()
    }

    /// Warnings say what the lock's holder has left.
    pub async fn force_unlock(&self, workspace: &str, lock_id: &str) -> Result<Diagnostics> {
        let (mut slot, around) = self.locate(workspace).await?;
        slot.force_unlock(lock_id).await.map_err(|failure| failure.report("unlock the state", &slot.name()))?;
        Ok(opening::describe_remains(&mut *slot, &around).await)
    }

    fn storage(&self) -> &dyn Storage {
        match &self.storage {
            Place::Local(local) => local,
            Place::Remote(remote) => &**remote,
        }
    }

    async fn locate(&self, workspace: &str) -> Result<(Box<dyn Slot>, Surroundings)> {
        Self::check_workspace_name(workspace)?;
        let codec = (self.codecs)(workspace)?;
        let slot = self.storage().slot(workspace).await;
        let slot = slot.map_err(|failure| failure.report("reach the state", &format!("Workspace {workspace:?}")))?;
        let (journal, save_interval) = match &self.storage {
            Place::Local(local) => (local::journal_path(&local.state_path(workspace)), None),
            Place::Remote(_) => {
                let key = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, slot.name().as_bytes());
                (self.data_dir.join(JOURNALS).join(format!("{key}.journal")), Some(save_interval()?))
            }
        };
        let around = Surroundings {
            disk: Arc::new(RealDisk),
            pace: Pace::Thread,
            journal,
            errored: self.dir.join("errored.tfstate"),
            save_interval,
            codec,
        };
        Ok((slot, around))
    }
}

fn save_interval() -> Result<Duration> {
    const VARIABLE: &str = "TF_STATE_PERSIST_INTERVAL";
    match os::variable(VARIABLE).map(|seconds| seconds.parse::<u32>()) {
        None => Ok(SAVE_INTERVAL),
        Some(Ok(seconds @ 1..)) => Ok(Duration::from_secs(seconds.into())),
        Some(_) => Err(settings::invalid(VARIABLE, "must be a whole number of seconds from 1")),
    }
}
