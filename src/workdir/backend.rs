//! Which backend holds the state, as `init` recorded it, and the reading and locking of that state.
//!
//! The record is `terraform.tfstate` in the data directory, in OpenTofu's format, so either engine can follow the
//! other's `init`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::directory::Workdir;
use super::files;
use super::interrupt::Interrupt;
use crate::DEFAULT_WORKSPACE;
use crate::Str;
use crate::config::Module;
use crate::config::syntax::Body;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::saved::BackendChoice;
use crate::state::State;
use crate::store::{Backend, Codec, Locking, Store, Wait};
use crate::value::{Marks, Value};

pub type Settings = BTreeMap<Str, Value>;

impl BackendChoice {
    pub fn new(kind: &str, settings: Settings) -> Self {
        Self { kind: kind.into(), settings, single_file: false }
    }

    /// What a configuration without a `backend` block gets.
    pub fn implied() -> Self {
        Self::new("local", Settings::new())
    }

    pub fn file(path: &Path) -> Self {
        let settings = [("path".into(), Value::string(path.to_string_lossy()))].into();
        Self { kind: "local".into(), settings, single_file: true }
    }
}

/// The backend that `init` last set up.
pub struct Recorded {
    pub choice: BackendChoice,
    /// Of the settings that were written in the block.
    hash: u64,
}

impl Recorded {
    fn path(workdir: &Workdir) -> PathBuf {
        workdir.data_dir.join("terraform.tfstate")
    }

    pub fn read(workdir: &Workdir) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct File {
            backend: Option<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            #[serde(rename = "type")]
            kind: String,
            config: Box<RawValue>,
            hash: u64,
        }
        let path = Self::path(workdir);
        let Some(bytes) = files::read_if_present(&path)?.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        let damaged =
            || files::failure("read", &path, "It is damaged. Run \"settle init -reconfigure\" to write it again");
        let file: File = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        let Some(entry) = file.backend.filter(|entry| !entry.kind.is_empty()) else { return Ok(None) };
        let settings = settings_of(entry.config.get()).ok_or_else(damaged)?;
        Ok(Some(Self { choice: BackendChoice::new(&entry.kind, settings), hash: entry.hash }))
    }

    /// The backend that `init` last chose, the implied one included.
    pub fn choice(workdir: &Workdir) -> Result<Option<BackendChoice>> {
        let recorded = Self::read(workdir)?.map(|recorded| recorded.choice);
        Ok(recorded.or_else(|| Self::path(workdir).exists().then(BackendChoice::implied)))
    }

    /// The record of a backend whose block says `in_block`, and for which `all` is given.
    pub fn of(kind: &str, in_block: &Settings, all: &Settings) -> Result<(Self, Json)> {
        let (config, hash) = Backend::recorded(kind, in_block, all)?;
        let settings = settings_of(&config).expect("a backend's settings are a JSON object");
        let config: Json = serde_json::from_str(&config).expect("a backend's settings are JSON");
        Ok((
            Self { choice: BackendChoice::new(kind, settings), hash },
            json!({"type": kind, "config": config, "hash": hash}),
        ))
    }

    /// Whether this was made from a block that says the same as the given one.
    pub fn follows(&self, kind: &str, in_block: &Settings) -> Result<bool> {
        let (current, _) = Self::of(kind, in_block, in_block)?;
        // Terraform has its own hash, and its own way to record a block that is absent.
        let recorded = &self.choice.settings;
        let says_the_same = || Self::of(kind, recorded, recorded).is_ok_and(|(ours, _)| ours.choice == current.choice);
        Ok(*self.choice.kind == *kind && (self.hash == current.hash || says_the_same()))
    }

    /// With no entry, records that the backend is the implied one.
    pub fn write(workdir: &Workdir, entry: Option<Json>) -> Result<()> {
        let mut file = json!({"version": 3, "serial": 1, "lineage": uuid::Uuid::new_v4().to_string()});
        if let Some(entry) = entry {
            file["backend"] = entry;
        }
        file["modules"] = json!([{"path": ["root"], "outputs": {}, "resources": {}, "depends_on": []}]);
        files::create_dir(&workdir.data_dir)?;
        files::write_private(&Self::path(workdir), format!("{file:#}\n").as_bytes())
    }
}

fn settings_of(json: &str) -> Option<Settings> {
    let object = Value::from_plain_json(json).ok()?;
    Some(without_nulls(object.fields()?.iter().cloned().collect()))
}

pub fn without_nulls(mut settings: Settings) -> Settings {
    settings.retain(|_, value| !value.is_null());
    settings
}

/// How to take hold of a state.
pub struct Access {
    pub lock: bool,
    pub lock_timeout: Duration,
    /// Where to keep a copy of the state as it was found.
    pub backup: Option<PathBuf>,
}

/// The state of one workspace in one backend.
pub struct StateHome {
    pub choice: BackendChoice,
    pub backend: Backend,
    pub workspace: Str,
}

impl Workdir {
    /// The settings in a `backend` block. Nested blocks become objects.
    pub fn backend_settings(&self, root: &Module, body: &Body) -> Result<Settings> {
        self.settings_with_nulls(root, body).map(without_nulls)
    }

    /// In a `-backend-config` file, a null unsets what the block says.
    pub fn settings_with_nulls(&self, root: &Module, body: &Body) -> Result<Settings> {
        let mut diagnostics = Diagnostics::default();
        let mut settings = Settings::new();
        for attribute in &body.attributes {
            let Some(value) = diagnostics.keep(self.evaluate_early(root, &attribute.value)) else { continue };
            if value.marks_deep() != Marks::NONE {
                let detail = "A backend's settings are stored in the data directory and in saved plans, so they cannot \
                              be sensitive or ephemeral. Use the backend's environment variables for secrets.";
                diagnostics.push(Diagnostic::error("Sensitive backend setting", detail).at(&attribute.value.span));
            } else {
                settings.insert(attribute.name.clone(), value);
            }
        }
        for block in &body.blocks {
            let nested = diagnostics.keep(self.backend_settings(root, &block.body));
            settings.extend(nested.map(|nested| (block.kind.clone(), Value::object(nested))));
        }
        diagnostics.or(settings)
    }

    /// The backend that `root` asks for, which `init` must have set up.
    pub fn backend_choice(&self, root: &Module) -> Result<BackendChoice> {
        let needs_init =
            |reason: String| Diagnostic::error("Backend initialization required: run \"settle init\"", reason);
        let advice = "Add -migrate-state to copy the state over, or -reconfigure to leave it where it is.";
        match (&root.backend, Recorded::read(self)?) {
            (None, None) => Ok(BackendChoice::implied()),
            (None, Some(old)) => {
                Err(needs_init(format!("The {:?} backend is no longer configured. {advice}", old.choice.kind)).into())
            }
            (Some(block), None) => Err(needs_init(format!("The {:?} backend has not been set up here.", block.kind))
                .at(&block.body.span)
                .into()),
            (Some(block), Some(old)) if old.follows(&block.kind, &self.backend_settings(root, &block.body)?)? => {
                Ok(old.choice)
            }
            (Some(block), Some(_)) => Err(needs_init(format!("The backend's configuration has changed. {advice}"))
                .at(&block.body.span)
                .into()),
        }
    }

    /// How to take a lock. From here on a signal does not end the process, which would leave the lock behind.
    pub fn locking(&self, operation: &'static str, access: impl Into<Access>) -> Locking {
        let access = access.into();
        self.interrupt.stop_in_order();
        let reporter = self.reporter.clone();
        let announce = Box::new(move |line: &str| reporter.notice(line));
        let wait = Wait { timeout: access.lock_timeout, announce, interrupt: self.interrupt.subscribe() };
        Locking { operation, enabled: access.lock, wait: Some(wait) }
    }

    pub async fn connect(&self, choice: BackendChoice) -> Result<StateHome> {
        let (encryption, is_named) = (self.encryption()?, choice.single_file);
        let backend = Backend::new(&choice.kind, &choice.settings, &self.dir, &self.data_dir).await?;
        let backend = backend
            .with_codecs(move |workspace| if is_named { encryption.state() } else { encryption.state_of(workspace) });
        let workspace = if choice.single_file { DEFAULT_WORKSPACE.into() } else { self.workspace()? };
        Ok(StateHome { choice, backend, workspace })
    }

    /// Where a command that runs the configuration keeps the state. `file` is what `-state` names.
    pub async fn state_home(&self, root: &Module, file: Option<&Path>) -> Result<StateHome> {
        self.use_encryption_of(root, None)?;
        match (self.backend_choice(root)?, file) {
            (choice, None) => self.connect(choice).await,
            (choice, Some(path)) if &*choice.kind == "local" => self.connect(BackendChoice::file(path)).await,
            (choice, Some(_)) => {
                let detail = format!("It names a local file, but the state is in the {:?} backend.", choice.kind);
                Err(Diagnostic::error("Cannot use -state here", detail).into())
            }
        }
    }

    /// Where a command that only handles the state finds it. With `file`, the configuration gives only the keys.
    pub async fn find_state(&self, file: Option<&Path>) -> Result<StateHome> {
        let Some(path) = file else { return self.state_home(&self.load_root()?, None).await };
        let content = std::fs::read(self.dir.join(path)).unwrap_or_default();
        // Such a file often comes from `state pull`, which decrypts.
        let codec = Codec { plain_fallback: true, ..self.encryption_for(&content)?.state()? };
        let home = self.connect(BackendChoice::file(path)).await?;
        Ok(StateHome { backend: home.backend.with_codecs(move |_| Ok(codec.clone())), ..home })
    }
}

impl StateHome {
    /// The state as it is now, without a lock.
    pub async fn read(&self, workdir: &Workdir) -> Result<Option<State>> {
        let (state, warnings) = self.backend.read(&self.workspace).await?;
        workdir.reporter.warnings(&warnings);
        Ok(state)
    }

    /// Runs `work` under the lock, unless a signal has come by then. First it makes the backup that `access` asks for.
    pub async fn locked<T>(
        &self,
        workdir: &Workdir,
        operation: &'static str,
        access: impl Into<Access>,
        work: impl AsyncFnOnce(&Store, State) -> Result<T>,
    ) -> Result<T> {
        let access: Access = access.into();
        let backup = access.backup.as_ref().map(|path| workdir.dir.join(path));
        let unless_interrupted = async |store: &Store, state: State| {
            if workdir.interrupt.is_requested() {
                return Err(Interrupt::error());
            }
            if let Some(path) = &backup {
                files::write_private(path, &store.encode(&state).await?)?;
            }
            work(store, state).await
        };
        self.locked_despite_signal(workdir, operation, access, unless_interrupted).await
    }

    /// Runs `work` under the lock, which is released however that ends.
    pub async fn locked_despite_signal<T>(
        &self,
        workdir: &Workdir,
        operation: &'static str,
        access: impl Into<Access>,
        work: impl AsyncFnOnce(&Store, State) -> Result<T>,
    ) -> Result<T> {
        let (store, state, warnings) = self.backend.open(&self.workspace, &workdir.locking(operation, access)).await?;
        workdir.reporter.warnings(&warnings);
        let outcome = work(&store, state).await;
        match (outcome, store.close().await) {
            (Err(first), Err(second)) => Err(first.into_iter().chain(second).collect()),
            (outcome, closed) => closed.and(outcome),
        }
    }
}
