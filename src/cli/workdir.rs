//! The working directory of a command, and the way from it to a running engine.
//!
//! ```text
//! let project = workdir.load_with_inputs().await?;
//! let providers = workdir.providers(&project.config)?;
//! let setup = workdir.setup(&project, Arc::new(providers), policy, observer);
//! ```
//!
//! The process has changed into this directory, so relative paths in flags start here too.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::{InputFlag, VariableFlags};
use super::interrupt::Interrupt;
use super::providers::ProviderSet;
use super::variables::{self, Inputs};
use super::view::{Format, View};
use super::{environment, files};
use crate::Str;
use crate::address::ModulePath;
use crate::config::syntax::Expr;
use crate::config::{self, Config, Files, Module, ModuleCall, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source};
use crate::engine::{Observer, Setup};
use crate::eval;
use crate::install::Installation;
use crate::plan::saved::SavedPlan;
use crate::provider::Providers;
use crate::render::text::{STRONG, inert};
use crate::rules::Rules;
use crate::scheduler::Policy;
use crate::value::Value;

pub const DEFAULT_WORKSPACE: &str = "default";
/// Under the data directory.
pub const OWN_DIR: &str = "settle";
const SETTINGS_FILE: &str = "settle.hcl";

pub struct Workdir {
    /// Absolute, as are the next two.
    pub dir: PathBuf,
    /// Where the command was started, before `-chdir`.
    pub cwd: PathBuf,
    pub data_dir: PathBuf,
    installation: OnceCell<Installation>,
    pub view: Arc<View>,
    pub interrupt: Interrupt,
    pub variables: VariableFlags,
    /// Whether questions may be asked.
    pub input: bool,
}

/// A configuration with all that was given for it.
pub struct Project {
    pub config: Arc<Config>,
    pub inputs: Inputs,
    pub settle_hcl: Option<Arc<Source>>,
    pub rules: Arc<Rules>,
    pub workspace: Str,
}

/// Gives the directory of a module whose source is not a local path.
pub type Locate<'a> = &'a mut dyn FnMut(&ModulePath, &ModuleCall) -> Result<PathBuf>;

impl Workdir {
    pub fn enter(chdir: Option<&Path>, view: Arc<View>, interrupt: Interrupt) -> Result<Self> {
        let current = || std::env::current_dir().map_err(|error| files::failure("find", Path::new("."), error));
        let cwd = current()?;
        if let Some(dir) = chdir {
            std::env::set_current_dir(dir).map_err(|error| files::failure("change into", dir, error))?;
        }
        let dir = current()?;
        let data_dir = dir.join(environment::data_dir());
        let input = environment::allows_input() && view.format != Format::Stream;
        let installation = OnceCell::new();
        Ok(Self { dir, cwd, data_dir, installation, view, interrupt, variables: VariableFlags::default(), input })
    }

    pub fn with_variables(self, flags: &VariableFlags) -> Self {
        Self { variables: flags.clone(), ..self }
    }

    pub fn with_input(self, flag: &InputFlag) -> Self {
        Self { input: self.input && flag.input, ..self }
    }

    /// Made on first use, so that a run with only built-in providers and local modules reads none of its files.
    pub fn installation(&self) -> &Installation {
        self.installation.get_or_init(|| Installation::new(self.dir.clone(), self.data_dir.clone()))
    }

    /// Where a file of our own goes.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.data_dir.join(OWN_DIR).join(name)
    }

    pub fn workspace(&self) -> Result<Str> {
        let name = match environment::variable("TF_WORKSPACE") {
            Some(name) => name,
            None => {
                let selected = files::read_if_present(&self.data_dir.join("environment"))?.unwrap_or_default();
                String::from_utf8_lossy(&selected).trim().to_owned()
            }
        };
        if name.is_empty() { Ok(DEFAULT_WORKSPACE.into()) } else { Ok(workspace_name(&name)?.into()) }
    }

    pub fn select_workspace(&self, name: &str) -> Result<()> {
        files::create_dir(&self.data_dir)?;
        let path = self.data_dir.join("environment");
        std::fs::write(&path, name).map_err(|error| files::failure("write", &path, error))
    }

    /// The root module alone, which is enough to find the state.
    pub fn load_root(&self) -> Result<Module> {
        config::load_root(Files::Disk(&self.dir))
    }

    /// The configuration with the modules that `init` installed.
    pub fn load_config(&self) -> Result<Config> {
        let mut modules = None;
        self.load_config_with(&mut |path, call| match &modules {
            Some(modules) => crate::install::Modules::find(modules, path, call),
            None => modules.insert(self.installation().modules()?).find(path, call),
        })
    }

    pub fn load_config_with(&self, locate: Locate<'_>) -> Result<Config> {
        let mut host = Host { workdir: self, locate, inputs: None, workspace: self.workspace()? };
        let (config, warnings) = config::load(Files::Disk(&self.dir), &mut host)?;
        self.view.report(&warnings);
        Ok(config)
    }

    pub fn load_rules(&self) -> Result<(Option<Arc<Source>>, Rules)> {
        let path = self.dir.join(SETTINGS_FILE);
        let source = path.exists().then(|| config::read_source(&path, SETTINGS_FILE)).transpose()?;
        let rules = Rules::new(source.as_ref())?;
        Ok((source, rules))
    }

    /// The project, with the values that were given for its variables. Some may have none.
    pub fn load(&self) -> Result<Project> {
        let mut diagnostics = Diagnostics::default();
        let (config, rules) = (diagnostics.keep(self.load_config()), diagnostics.keep(self.load_rules()));
        let (Some(config), Some((settle_hcl, rules))) = (config, rules) else { return Err(diagnostics) };
        let (inputs, warnings) = variables::gather(config.root(), &self.variables, &self.view)?;
        self.view.report(&warnings);
        Ok(Project { config: config.into(), inputs, settle_hcl, rules: rules.into(), workspace: self.workspace()? })
    }

    /// The project, with a value for every variable that needs one.
    pub async fn load_with_inputs(&self) -> Result<Project> {
        let mut project = self.load()?;
        project.config.unconfigured_aliases.clone().or(())?;
        self.complete_inputs(&mut project).await?;
        Ok(project)
    }

    /// The project as it was when a plan was saved, but for its ephemeral variables.
    pub fn restore(&self, saved: &SavedPlan) -> Result<Project> {
        let locate = &mut |path: &ModulePath, call: &ModuleCall| {
            let missing =
                || Diagnostic::error("Incomplete saved plan", format!("It does not hold {path}.")).at(&call.span);
            Ok(saved.module_dirs.get(&path.to_string()).cloned().ok_or_else(missing)?)
        };
        let (values, workspace) = (&saved.plan.variables, saved.workspace.clone());
        let mut host = Host { workdir: self, locate, inputs: Some(values.clone()), workspace: workspace.clone() };
        // Its warnings were shown with the plan.
        let (config, _) = config::load(Files::Saved(&saved.files), &mut host)?;
        let settle_hcl = saved.settle_hcl.as_ref().map(|text| Source::new(SETTINGS_FILE, text));
        let rules = Rules::new(settle_hcl.as_ref())?.into();
        let inputs = values.iter().map(|(name, value)| (name.clone(), (value.clone(), None))).collect();
        Ok(Project { config: config.into(), inputs, settle_hcl, rules, workspace })
    }

    /// Asks for each variable that has neither a value nor a default.
    pub async fn complete_inputs(&self, project: &mut Project) -> Result<()> {
        let mut missing = Diagnostics::default();
        for variable in project.config.root().variables.values() {
            if variable.default.is_some() || project.inputs.contains_key(&variable.name) {
                continue;
            }
            match self.ask_for(variable).await {
                Some(text) => {
                    let value = variables::from_text(variable, text)?;
                    project.inputs.insert(variable.name.clone(), (value, None));
                }
                None if self.interrupt.is_requested() => return Err(Interrupt::error()),
                None => {
                    let name = &variable.name;
                    let detail =
                        format!("The variable {name:?} has no default. Set it with -var, -var-file or TF_VAR_{name}.");
                    missing.push(Diagnostic::error("No value for required variable", detail).at(&variable.span));
                }
            }
        }
        missing.or(())
    }

    async fn ask_for(&self, variable: &Variable) -> Option<String> {
        let description = variable.description.as_ref().map(|text| format!("\n  {}", inert(text))).unwrap_or_default();
        let question = format!("{STRONG}var.{}{STRONG:#}{description}", variable.name);
        if !self.input {
            return None;
        }
        self.view.terminal.ask(&question, variables::is_secret(variable), &self.interrupt).await.ok()
    }

    /// Whether the user answers `question` with "yes". `flag` is what answers it in advance.
    pub async fn confirm(&self, question: &str, details: &str, flag: &str) -> Result<bool> {
        let unanswered =
            |why: &str| Diagnostic::error("Approval is needed", format!("{why} To go on without asking, add {flag}."));
        if !self.input {
            return Err(unanswered(&format!("\"{question}\" cannot be asked, because input is turned off.")).into());
        }
        let question =
            format!("\n{STRONG}{question}{STRONG:#}\n  {details}\n  Only 'yes' will be accepted to approve.");
        match self.view.terminal.ask(&question, false, &self.interrupt).await {
            Ok(answer) => Ok(answer.trim() == "yes"),
            Err(interrupted) if self.interrupt.is_requested() => Err(interrupted),
            Err(_) => Err(unanswered("No answer could be read from standard input.").into()),
        }
    }

    /// Evaluates what must be known before any provider runs, such as a backend's settings.
    pub fn evaluate_early(&self, root: &Module, expr: &Expr) -> Result<Value> {
        let inputs = if expr.references().is_empty() { BTreeMap::new() } else { self.early_inputs(root)? };
        eval::early(expr, &[root], &inputs, &self.workspace()?, &self.environment())
    }

    fn early_inputs(&self, root: &Module) -> Result<BTreeMap<Str, Value>> {
        let (inputs, _) = variables::gather(root, &self.variables, &self.view)?;
        Ok(inputs.into_iter().map(|(name, (value, _))| (name, value)).collect())
    }

    fn environment(&self) -> eval::Environment {
        eval::Environment { dir: self.dir.clone(), ..Default::default() }
    }

    /// The providers that `config` needs, already starting in the background.
    pub fn providers(&self, config: &Config) -> Result<ProviderSet> {
        let mut providers = ProviderSet::new(self);
        providers.add(self, config.provider_requirements())?;
        providers.warm_up();
        Ok(providers)
    }

    pub fn setup(
        &self,
        project: &Project,
        providers: Arc<dyn Providers>,
        policy: Policy,
        observer: Box<Observer>,
    ) -> Setup {
        Setup {
            config: project.config.clone(),
            inputs: project.inputs.clone(),
            providers,
            rules: project.rules.clone(),
            policy,
            dir: self.dir.clone(),
            cwd: self.cwd.clone(),
            workspace: project.workspace.clone(),
            recent_file: Some(self.own_file("recent.json")),
            observer,
            interrupt: self.interrupt.subscribe(),
        }
    }
}

/// `name`, if it is safe as one segment of a path or a URL.
pub fn workspace_name(name: &str) -> Result<&str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if name.chars().all(allowed) && !matches!(name, "" | "." | "..") {
        return Ok(name);
    }
    let detail = format!("{name:?} cannot be part of a path. Use letters, digits, dashes and underscores.");
    Err(Diagnostic::error("Invalid workspace name", detail).into())
}

struct Host<'a> {
    workdir: &'a Workdir,
    locate: Locate<'a>,
    /// Gathered when first needed, since that takes the root module.
    inputs: Option<BTreeMap<Str, Value>>,
    workspace: Str,
}

impl config::Host for Host<'_> {
    fn locate(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf> {
        (self.locate)(path, call)
    }

    fn evaluate(&mut self, modules: &[&Module], expr: &Expr) -> Result<Value> {
        let inputs = match &mut self.inputs {
            Some(inputs) => inputs,
            empty => empty.insert(self.workdir.early_inputs(modules.first().expect("the root comes first"))?),
        };
        eval::early(expr, modules, inputs, &self.workspace, &self.workdir.environment())
    }
}
