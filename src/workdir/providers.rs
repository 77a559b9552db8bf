//! The providers of a run: those that are built in, and the plugins that `init` installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};

use super::directory::{OWN_DIR, Workdir};
use crate::Str;
use crate::address::{InstanceAddr, ProviderSource};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::encryption::Encryption;
use crate::install::{InstalledProvider, Requirements};
use crate::provider::builtin::{self, RemoteStates};
use crate::provider::{Provider, Providers};
use crate::render::AllSchemas;
use crate::schema::Schemas;
use crate::sim;
use crate::state::State;
use crate::store::Backend;
use crate::value::Value;

/// Among our own files, the one that holds the simulated cloud.
const SIM_FILE: &str = "sim.json";

pub fn simulated_cloud(data_dir: &Path) -> sim::Cloud {
    sim::Cloud::on_disk(data_dir.join(OWN_DIR).join(SIM_FILE))
}

pub struct ProviderSet {
    required: Requirements,
    plugins: BTreeMap<ProviderSource, InstalledProvider>,
    remote_states: Arc<Backends>,
    cloud: sim::Cloud,
}

/// The providers that manage anything in `state`, at any version.
pub fn required_by(state: &State) -> Requirements {
    let instances = state.resources.values().flat_map(|resource| resource.instances.values());
    let users = instances.map(|each| &each.provider).chain(state.doubts.values().map(|doubt| &doubt.provider));
    let mut required = Requirements::new();
    for source in users.map(|provider| &provider.config.source) {
        if !required.contains_key(source) {
            required.insert(source.clone(), Default::default());
        }
    }
    required
}

impl ProviderSet {
    pub fn new(workdir: &Workdir) -> Self {
        let remote_states = Arc::new(Backends {
            dir: workdir.dir.clone(),
            data_dir: workdir.data_dir.clone(),
            encryption: workdir.encryption.borrow().clone().unwrap_or_default(),
            read: Mutex::default(),
        });
        let cloud = simulated_cloud(&workdir.data_dir);
        Self { required: Requirements::new(), plugins: BTreeMap::new(), remote_states, cloud }
    }

    /// The providers that `config` needs, already starting in the background.
    pub fn starting(workdir: &Workdir, config: &Config) -> Result<Self> {
        let mut providers = Self::new(workdir);
        providers.add(workdir, config.provider_requirements())?;
        providers.warm_up();
        Ok(providers)
    }

    pub fn warm_up(&self) {
        self.plugins.values().for_each(|each| each.plugin.warm_up());
    }

    /// Has the plugins that are here start in `dir`, which is where their relative paths begin.
    pub fn run_in(&mut self, dir: &Path) {
        self.plugins.values_mut().for_each(|each| each.plugin.dir = dir.into());
    }

    /// Finds those of `required` that are not here yet.
    pub fn add(&mut self, workdir: &Workdir, mut required: Requirements) -> Result<()> {
        required.retain(|source, _| !self.required.contains_key(source));
        if !required.keys().all(ProviderSource::is_built_in) {
            let (installed, warnings) = workdir.installation().providers(&required)?;
            workdir.reporter.warnings(&warnings);
            self.plugins.extend(installed.into_iter().map(|each| (each.source.clone(), each)));
        }
        self.required.extend(required);
        Ok(())
    }

    /// Adds those that only `state` still needs.
    pub fn and_those_of(mut self, workdir: &Workdir, state: &State) -> Result<Arc<Self>> {
        self.add(workdir, required_by(state))?;
        Ok(Arc::new(self))
    }

    pub fn versions(&self) -> BTreeMap<ProviderSource, String> {
        self.plugins.iter().filter_map(|(source, each)| Some((source.clone(), each.version.clone()?))).collect()
    }

    pub async fn all_schemas(&self) -> Result<AllSchemas> {
        let fetch = async |source| Ok::<_, Diagnostic>((self.installed(source).0, self.schemas(source).await?));
        Ok(try_join_all(self.required.keys().map(fetch)).await?.into_iter().collect())
    }

    fn plugin(&self, source: &ProviderSource) -> Result<&crate::plugin::Plugin, Diagnostic> {
        let missing = || Diagnostic::error(format!("Provider {source} is not installed"), "Run \"settle init\".");
        self.plugins.get(source).map(|each| &each.plugin).ok_or_else(missing)
    }
}

#[async_trait]
impl Providers for ProviderSet {
    async fn schemas(&self, source: &ProviderSource) -> Result<Arc<dyn Schemas>, Diagnostic> {
        if *source == ProviderSource::terraform() {
            Ok(builtin::schemas())
        } else if *source == ProviderSource::sim() {
            Ok(sim::schemas())
        } else {
            self.plugin(source)?.schemas().await
        }
    }

    async fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        if *source == ProviderSource::terraform() {
            Ok(builtin::provider(self.remote_states.clone()))
        } else if *source == ProviderSource::sim() {
            Ok(self.cloud.provider())
        } else {
            self.plugin(source)?.start().await
        }
    }

    fn installed(&self, source: &ProviderSource) -> (ProviderSource, Option<String>) {
        match self.plugins.get(source) {
            Some(installed) => (installed.source.clone(), installed.version.clone()),
            None => (source.clone(), None),
        }
    }

    async fn end_frozen(&self) {
        join_all(self.plugins.values().map(|each| each.plugin.end_frozen())).await;
    }

    fn remote_outputs_saved_within(&self, age: Duration) -> Vec<Value> {
        let (now, read) = (jiff::Timestamp::now(), self.remote_states.already_read());
        let fresh = read.iter().filter(|(saved_at, _)| now.duration_since(*saved_at).unsigned_abs() <= age);
        fresh.flat_map(|(_, outputs)| outputs.clone()).collect()
    }
}

/// Lets `terraform_remote_state` read from any backend.
struct Backends {
    dir: PathBuf,
    data_dir: PathBuf,
    encryption: Arc<Encryption>,
    /// When each state that has been read was saved, if its backend tells, and its outputs.
    read: Mutex<Vec<(jiff::Timestamp, Vec<Value>)>>,
}

impl Backends {
    fn already_read(&self) -> MutexGuard<'_, Vec<(jiff::Timestamp, Vec<Value>)>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl RemoteStates for Backends {
    async fn read(
        &self,
        reader: Option<&InstanceAddr>,
        backend: &str,
        settings: &BTreeMap<Str, Value>,
        workspace: &str,
    ) -> Result<Option<State>> {
        let codec = self.encryption.remote_state(reader)?;
        let backend = Backend::new(backend, settings, &self.dir, &self.data_dir).await?;
        let backend = backend.with_codecs(move |_| Ok(codec.clone()));
        let Some((state, saved_at)) = backend.read_saved(workspace).await? else { return Ok(None) };
        if let Some(saved_at) = saved_at {
            self.already_read().push((saved_at, state.outputs.values().cloned().collect()));
        }
        Ok(Some(state))
    }
}
