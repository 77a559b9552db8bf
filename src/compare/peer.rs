//! Runs a real `tofu` or `terraform` on a scratch copy, with this program as its `sim` plugin.
//!
//! Invariant: it is given a local backend and a data directory of its own, so it never sees the user's state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use serde_json::Value as Json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Ended;
use super::trial::Drawing;
use crate::address::ProviderSource;
use crate::chaos::{Conditions, Harness, Ran, Scratch, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::PlanMode;
use crate::sim::Cloud;
use crate::state::State;
use crate::store::Codec;
use crate::value::Value;
use crate::{install, os};

/// Tells the plugin where its cloud is and what weather it has.
const SIM_VARIABLE: &str = "SETTLE_COMPARE_SIM";
/// Override files are merged in the order of their names, and this one must win.
const OVERRIDE_FILE: &str = "~settle_override.tf";
/// It changes with each trial, since each has a proxy of its own.
const ROUTES_FILE: &str = "~settle_routes_override.tf.json";
const STATE_FILE: &str = "terraform.tfstate";
const VARIABLES_FILE: &str = "inputs.tfvars.json";

pub struct Peer {
    program: PathBuf,
    scratch: Scratch,
    /// Reads the state that it leaves.
    codec: Codec,
}

/// The cloud that a comparison wants its peer's plugin to serve, if this process is that plugin.
pub fn cloud_for_plugin() -> io::Result<Option<Cloud>> {
    let Ok(text) = env::var(SIM_VARIABLE) else { return Ok(None) };
    let (file, conditions): (PathBuf, Conditions) = serde_json::from_str(&text)?;
    let cloud = Cloud::on_disk(file);
    cloud.set_weather(conditions.weather());
    Ok(Some(cloud))
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Peer {
    /// Runs its `init`, with no providers but `sim` and those in the directory `installed`.
    pub fn prepare(
        program: PathBuf,
        scratch: Scratch,
        subject: &Subject,
        installed: &Path,
        codec: Codec,
    ) -> Result<Self> {
        subject.aws_for_peer()?;
        let peer = Self { program, scratch, codec };
        peer.init(subject, installed).map_err(|error| peer.failure(error))?;
        Ok(peer)
    }

    fn failure(&self, error: io::Error) -> Diagnostics {
        Diagnostic::error(format!("Cannot run {}", self.program.display()), error.to_string()).into()
    }

    fn init(&self, subject: &Subject, installed: &Path) -> io::Result<()> {
        fs::write(self.scratch.dir.join(OVERRIDE_FILE), "terraform {\n  backend \"local\" {}\n}\n")?;
        let inputs: BTreeMap<_, _> =
            subject.inputs.iter().map(|(name, it)| (name.clone(), it.0.unmarked_deep())).collect();
        let inputs = Value::object(inputs).to_plain_json().map_err(|error| io::Error::other(error.to_string()))?;
        os::private::write(&self.scratch.beside(VARIABLES_FILE), inputs.as_bytes())?;

        let plugins = self.scratch.beside("plugins");
        for host in [ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST] {
            let dir = plugins.join(host).join("settle/sim").join(env!("CARGO_PKG_VERSION")).join(install::platform());
            fs::create_dir_all(&dir)?;
            let (own, plugin) = (env::current_exe()?, dir.join("terraform-provider-sim"));
            fs::hard_link(&own, &plugin).or_else(|_| fs::copy(&own, &plugin).map(drop))?;
        }
        let mut init = self.process("init");
        for dir in [&plugins, installed].into_iter().filter(|dir| dir.exists()) {
            init.arg("-plugin-dir").arg(dir);
        }
        let output = init.output()?;
        let complaint = || io::Error::other(format!("Its init failed:\n{}", String::from_utf8_lossy(&output.stderr)));
        if output.status.success() { Ok(()) } else { Err(complaint()) }
    }

    fn process(&self, command: &str) -> std::process::Command {
        let mut process = std::process::Command::new(&self.program);
        process.args([command, "-input=false", "-no-color", "-var-file"]).arg(self.scratch.beside(VARIABLES_FILE));
        process.current_dir(&self.scratch.dir).stdin(Stdio::null());
        let redirects = |name: &str| name.starts_with("TF_CLI_ARGS") || name == "TF_DATA_DIR" || name == "TF_WORKSPACE";
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(redirects)) {
            process.env_remove(name);
        }
        process.env("CHECKPOINT_DISABLE", "1");
        os::child::tether(&mut process);
        process
    }

    /// Forgets the last trial, and gives the cloud of the next.
    pub(super) fn start_afresh(&self) -> Result<Cloud> {
        let files = [self.scratch.dir.join(STATE_FILE), self.world_file()];
        files.iter().try_for_each(|file| remove_if_present(file)).map_err(|error| self.failure(error))?;
        Ok(Cloud::on_disk(self.world_file()))
    }

    /// Overrides the provider blocks, so that their calls go through this trial's proxy.
    pub(super) async fn route_through(&self, harness: &Harness<'_>) -> Result<()> {
        let modules = || harness.subject.config.modules.values();
        let resources = modules().flat_map(|module| module.resources.values());
        let used: BTreeSet<&ProviderSource> = resources.map(|resource| &resource.provider.config.source).collect();
        let mut blocks = Vec::new();
        for (address, block) in modules().flat_map(|module| &module.providers) {
            if !used.contains(&address.source) {
                continue;
            }
            let mut settings = harness.settings_for_peer(&address.source).await?;
            if settings.is_empty() {
                continue;
            }
            if !address.module.is_root() {
                let detail = format!("{address} must be configured in the root module, to be sent through the proxy.");
                return Err(Diagnostic::error("Cannot compare with another engine", detail).into());
            }
            if let Some(alias) = &address.alias {
                settings.insert("alias".into(), Value::string(alias));
            }
            blocks.push(Value::object([(block.local_name.clone(), Value::object(settings))]));
        }
        if blocks.is_empty() {
            return Ok(());
        }
        let write = || {
            let file = Value::object([("provider", Value::tuple(blocks))]).unmarked_deep();
            let json = file.to_plain_json().map_err(|error| io::Error::other(error.to_string()))?;
            // Each string there is read as a template.
            let json = json.replace("${", "$${").replace("%{", "%%{");
            os::private::write(&self.scratch.dir.join(ROUTES_FILE), json.as_bytes()).map(drop)
        };
        write().map_err(|error| self.failure(error))
    }

    fn world_file(&self) -> PathBuf {
        self.scratch.beside("sim.json")
    }

    pub(super) async fn command(&self, harness: &Harness<'_>, mode: PlanMode, drawing: &Drawing) -> Result<Ran> {
        let mut process = self.process(if mode == PlanMode::Destroy { "destroy" } else { "apply" });
        process.args(["-auto-approve", "-json"]).stdout(Stdio::piped()).stderr(Stdio::null());
        if let Some(proxy) = harness.aws_endpoint()? {
            process.env("AWS_ENDPOINT_URL", proxy).env("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false");
            process.env("AWS_EC2_METADATA_DISABLED", "true");
        }
        let run = async {
            process.env(SIM_VARIABLE, serde_json::to_string(&(self.world_file(), harness.conditions()))?);
            let mut child = tokio::process::Command::from(process).kill_on_drop(true).spawn()?;
            let mut lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
            while let Some(line) = lines.next_line().await? {
                draw(drawing, &serde_json::from_str(&line).unwrap_or_default());
            }
            let converged = child.wait().await?.success();
            let stored = match fs::read(self.scratch.dir.join(STATE_FILE)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
                read => read?,
            };
            let state = if stored.is_empty() {
                State::default()
            } else {
                self.codec.decode(&stored).await.map_err(io::Error::other)?.state
            };
            Ok(Ran { state, diagnostics: Diagnostics::default(), planned: true, converged })
        };
        run.await.map_err(|error| self.failure(error))
    }
}

/// Its errors' words are left out, since it does not remove secrets from them.
fn draw(drawing: &Drawing, message: &Json) {
    let ended = match message["type"].as_str() {
        Some("apply_start") => None,
        Some("apply_complete") => Some(Ended::Done),
        Some("apply_errored") => Some(Ended::Failed),
        _ => return,
    };
    let hook = &message["hook"];
    if let Some((address, verb)) = hook["resource"]["addr"].as_str().zip(hook["action"].as_str()) {
        drawing.timeline.borrow_mut().mark(drawing.began.elapsed(), address.into(), verb.into(), ended, String::new());
    }
}
