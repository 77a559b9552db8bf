//! The file that `plan -out` writes: a plan with all that is needed to apply exactly that plan later.
//!
//! Its first line is `settle-plan VERSION CHECKSUM`, and the rest is JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Action, Plan};
use crate::Str;
use crate::address::ProviderSource;
use crate::config::Dialect;
use crate::state::State;
use crate::value::Value;

const MAGIC: &str = "settle-plan ";
const VERSION: u32 = 2;
/// OpenTofu and Terraform save a plan as a zip archive.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    pub workspace: Str,
    pub backend: BackendChoice,
    /// The version of each provider that has one.
    pub providers: BTreeMap<ProviderSource, String>,
    /// The text of the configuration, by path from the root directory.
    pub files: BTreeMap<PathBuf, String>,
    /// The directory of each module, by its address.
    pub module_dirs: BTreeMap<String, PathBuf>,
    pub settle_hcl: Option<String>,
    /// The name and the text of each file that it includes, and of the organisation's, the strongest first.
    #[serde(default)]
    pub shared_settings: Vec<(String, String)>,
    #[serde(default)]
    pub dialect: Dialect,
    /// What [`checksum_of_objects`] gave for the stored state.
    #[serde(default)]
    pub objects: Option<u32>,
    pub plan: Arc<Plan>,
    /// The SHA-256 of the file's contents. Empty for a plan that was not read from one.
    #[serde(skip)]
    pub id: String,
}

/// Tells apart two states with one serial, as a merge or a restored backup leaves them, whatever their layout.
pub fn checksum_of_objects(state: &State) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    for (address, instance) in state.instances() {
        for object in instance.current.iter().chain(instance.deposed.values()) {
            sum.update(format!("{address} {}\n", object.id().unwrap_or_default()).as_bytes());
        }
    }
    state.doubts.keys().for_each(|address| sum.update(format!("{address}\n").as_bytes()));
    sum.finalize()
}

/// A kind of backend with all its settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackendChoice {
    pub kind: Str,
    pub settings: BTreeMap<Str, Value>,
    /// The settings name one local file, whatever the workspace, as `-state` does.
    pub single_file: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("it is not a saved plan")]
    NotAPlan,
    #[error("it was saved by OpenTofu or Terraform, whose plan files only they can read")]
    Foreign,
    #[error("it has format {0}, from a newer settle; this one reads format {VERSION}")]
    Newer(u32),
    #[error("it is cut short or was changed after it was saved")]
    Damaged,
    #[error("its contents are not valid at byte {0}")]
    Malformed(usize),
}

/// Why a plan no longer describes what applying it would do.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stale {
    #[error("It was made for workspace {planned:?}, but {current:?} is selected.")]
    Workspace { planned: Str, current: Str },
    #[error("It was made with {source_address} {planned}, but {} is installed.", current.as_deref().unwrap_or("no release"))]
    Provider { source_address: ProviderSource, planned: String, current: Option<String> },
    #[error("It was made from a state of another lineage.")]
    Lineage,
    #[error("The state has changed since it was made, from serial {planned} to {current}.")]
    Serial { planned: u64, current: u64 },
    #[error("The state has the same serial as when it was made, but other objects.")]
    Objects,
    #[error("It was made for {planned}, but the state is now kept in {current}.")]
    Backend { planned: String, current: String },
    #[error("An earlier apply of it has changed the state, and stopped partway.")]
    Begun,
    #[error("An earlier apply of it stopped partway, but something else has changed the state since.")]
    ChangedSince,
}

impl SavedPlan {
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let body = serde_json::to_vec(self)?;
        let header = format!("{MAGIC}{VERSION} {:08x}\n", crc32fast::hash(&body));
        Ok([header.as_bytes(), &body].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(ReadError::Foreign);
        }
        let mut parts =
            bytes.strip_prefix(MAGIC.as_bytes()).ok_or(ReadError::NotAPlan)?.splitn(2, |&byte| byte == b'\n');
        let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let mut words = header.split(' ');
        match words.next().and_then(|version| version.parse().ok()) {
            Some(1..=VERSION) => {}
            Some(version) if version > VERSION => return Err(ReadError::Newer(version)),
            _ => return Err(ReadError::Damaged),
        }
        let body = parts.next().ok_or(ReadError::Damaged)?;
        if words.next() != Some(&format!("{:08x}", crc32fast::hash(body))) {
            return Err(ReadError::Damaged);
        }
        // serde's message can quote a value, which may be a secret.
        let saved = serde_json::from_slice(body).map_err(|error| ReadError::Malformed(error.column()))?;
        Ok(Self { id: hex::encode(digest(&SHA256, body)), ..saved })
    }

    pub fn check_workspace(&self, current: &Str) -> Result<(), Stale> {
        if self.workspace == *current {
            return Ok(());
        }
        Err(Stale::Workspace { planned: self.workspace.clone(), current: current.clone() })
    }

    pub fn check_providers(&self, installed: &BTreeMap<ProviderSource, String>) -> Result<(), Stale> {
        match self.providers.iter().find(|(source, version)| installed.get(source) != Some(version)) {
            None => Ok(()),
            Some((source, planned)) => Err(Stale::Provider {
                source_address: source.clone(),
                planned: planned.clone(),
                current: installed.get(source).cloned(),
            }),
        }
    }

    /// The plan as it is to be applied to `stored`, which [`Self::check_state`] has accepted.
    pub fn to_apply(&self, stored: State) -> Arc<Plan> {
        if self.plan.has_actions() || self.plan.changes.iter().all(|change| change.action == Action::NoOp) {
            return self.plan.clone();
        }
        let mut plan = Plan::clone(&self.plan);
        if self.has_begun_in(&stored) {
            plan.resume(stored);
        } else {
            plan.prior_state.begin_plan(self.id.clone());
        }
        Arc::new(plan)
    }

    fn has_begun_in(&self, state: &State) -> bool {
        state.unfinished.as_ref().is_some_and(|unfinished| unfinished.plan == self.id)
    }

    pub fn check_state(&self, current: &State, may_resume: bool) -> Result<(), Stale> {
        let planned = &self.plan.prior_state;
        if !planned.lineage.is_empty() && planned.lineage != current.lineage {
            Err(Stale::Lineage)
        } else if self.has_begun_in(current) {
            if !current.is_as_left() {
                Err(Stale::ChangedSince)
            } else if may_resume || current.is_still_at(planned) {
                Ok(())
            } else {
                Err(Stale::Begun)
            }
        } else if (&planned.lineage, planned.serial) != (&current.lineage, current.serial) {
            Err(Stale::Serial { planned: planned.serial, current: current.serial })
        } else if self.objects.is_some_and(|planned| planned != checksum_of_objects(current)) {
            Err(Stale::Objects)
        } else {
            Ok(())
        }
    }
}
