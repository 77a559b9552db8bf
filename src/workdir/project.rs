//! Loads the configuration, `settle.hcl` and the variables, from the directory or from a saved plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dialect;
use super::directory::Workdir;
use super::settings::{self, SettingsFiles};
use super::variables::Inputs;
use crate::Str;
use crate::address::ModulePath;
use crate::config::syntax::Expr;
use crate::config::{self, Config, Dialect, Files, Module, ModuleCall, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::encryption::{Encryption, Names};
use crate::eval;
use crate::install::Modules;
use crate::plan::PlanMode;
use crate::plan::saved::SavedPlan;
use crate::rules::Rules;
use crate::store::Envelope;
use crate::value::Value;

/// A configuration with all that was given for it.
#[derive(Clone)]
pub struct Project {
    pub config: Arc<Config>,
    pub inputs: Inputs,
    pub settings: SettingsFiles,
    pub rules: Arc<Rules>,
    pub workspace: Str,
}

impl Project {
    /// The variables that have neither a value nor a default.
    pub fn unset_variables(&self) -> impl Iterator<Item = &Variable> {
        let declared = self.config.root().variables.values();
        declared.filter(|variable| variable.default.is_none() && !self.inputs.contains_key(&variable.name))
    }

    /// A warning for each deprecated variable that has been given a value.
    fn deprecated_inputs(&self) -> Diagnostics {
        let mut warnings = Diagnostics::default();
        for Variable { name, deprecated, span, .. } in self.config.root().variables.values() {
            if let Some(advice) = deprecated
                && self.inputs.get(name).is_some_and(|(value, _)| !value.is_null())
            {
                warnings.push(Diagnostic::warning("Deprecated variable", format!("{name}: {advice}")).at(span));
            }
        }
        warnings
    }

    pub fn require_variables(&self) -> Result<()> {
        let unset = |Variable { name, span, .. }: &Variable| {
            let detail = format!("The variable {name:?} has no default. Set it with -var, -var-file or TF_VAR_{name}.");
            Diagnostic::error("No value for required variable", detail).at(span)
        };
        self.unset_variables().map(unset).collect::<Diagnostics>().or(())
    }
}

fn refuse_ephemeral_outputs(root: &Module) -> Result<()> {
    let mut errors = Diagnostics::default();
    for (name, output) in root.outputs.iter().filter(|(_, output)| output.ephemeral) {
        let detail = format!("The outputs of the root module are stored, so {name:?} cannot be ephemeral.");
        errors.push(Diagnostic::error("Ephemeral output not allowed", detail).at(&output.span));
    }
    errors.or(())
}

pub fn unchangeable(detail: String) -> Diagnostic {
    Diagnostic::error("A saved plan cannot be changed", detail)
}

/// Gives the directory of a module whose source is not a local path.
pub type Locate<'a> = &'a mut dyn FnMut(&ModulePath, &ModuleCall) -> Result<PathBuf>;

impl Workdir {
    /// The root module alone, which is enough to find the state.
    pub fn load_root(&self) -> Result<Module> {
        config::load_root(Files::Disk(&self.dir), self.dialect()?)
    }

    pub fn dialect(&self) -> Result<Dialect> {
        Ok(self.chosen_dialect()?.unwrap_or_default())
    }

    pub(super) fn chosen_dialect(&self) -> Result<Option<Dialect>> {
        // A file that cannot be read is reported by the commands that need the rules.
        let (files, _) = SettingsFiles::find(&self.dir, &self.cwd);
        dialect::chosen(self.fixed_dialect.as_deref(), files.all())
    }

    /// The configuration with the modules that `init` installed.
    pub fn load_config(&self) -> Result<Config> {
        let mut modules = None;
        self.load_config_with(&mut |path, call| match &modules {
            Some(modules) => Modules::find(modules, path, call),
            None => modules.insert(self.installation().modules()?).find(path, call),
        })
    }

    pub fn load_config_with(&self, locate: Locate<'_>) -> Result<Config> {
        self.load_config_in(Path::new("."), None, locate)
    }

    /// With the module in `dir` as the root, as a test asks for at `source`.
    pub fn load_config_in(&self, dir: &Path, source: Option<&Span>, locate: Locate<'_>) -> Result<Config> {
        let mut host =
            Host { workdir: self, locate, inputs: None, workspace: self.workspace()?, dialect: self.dialect()? };
        let (config, warnings) = config::load_in(Files::Disk(&self.dir), dir, source, &mut host)?;
        self.reporter.warnings(&warnings);
        eval::check_defaults(&config)?;
        Ok(config)
    }

    pub fn load_rules(&self) -> Result<(SettingsFiles, Rules)> {
        let (files, problems) = SettingsFiles::find(&self.dir, &self.cwd);
        problems.or(())?;
        let rules = Rules::new(files.all())?;
        Ok((files, rules))
    }

    /// The project, with the values that were given for its variables. Some may have none.
    pub fn load(&self) -> Result<Project> {
        let project = self.load_without_inputs()?;
        refuse_ephemeral_outputs(project.config.root())?;
        let (inputs, warnings) = self.variables.gather(project.config.root(), &*self.reporter)?;
        self.reporter.warnings(&warnings);
        Ok(Project { inputs, ..project })
    }

    pub fn load_without_inputs(&self) -> Result<Project> {
        let mut diagnostics = Diagnostics::default();
        let (config, rules) = (diagnostics.keep(self.load_config()), diagnostics.keep(self.load_rules()));
        // Both read `settle.hcl`.
        diagnostics.dedup();
        let (Some(config), Some((settings, rules))) = (config, rules) else { return Err(diagnostics) };
        self.reporter.warnings(&settings.passed_over(&self.dir, &config));
        self.reporter.warnings(&rules.idle_addresses(settings::FILE, &config));
        let inputs = Inputs::new();
        Ok(Project { config: config.into(), inputs, settings, rules: rules.into(), workspace: self.workspace()? })
    }

    /// Like [`Self::load`], for a command that configures providers.
    pub fn load_to_run(&self) -> Result<Project> {
        let project = self.load()?;
        project.config.unconfigured_aliases.clone().or(project)
    }

    /// Like [`Self::load_to_run`], but only a destroy may go without any configuration.
    pub fn load_to_plan(&self, mode: PlanMode) -> Result<Project> {
        let project = self.load_to_run()?;
        self.reporter.warnings(&project.deprecated_inputs());
        if project.config.files.is_empty() && mode != PlanMode::Destroy {
            let detail = format!(
                "There are no .tf files in {}, and a plan without any would delete everything. If that is what you \
                 want, use \"settle destroy\". For something to try, run \"settle example DIR\".",
                self.dir.display()
            );
            return Err(Diagnostic::error("No configuration files", detail).into());
        }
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
        let mut host = Host {
            workdir: self,
            locate,
            inputs: Some(values.clone()),
            workspace: workspace.clone(),
            dialect: saved.dialect,
        };
        // Its warnings were shown with the plan.
        let (config, _) = config::load(Files::Saved(&saved.files), &mut host)?;
        let settings = SettingsFiles::restore(saved.settle_hcl.as_ref(), &saved.shared_settings);
        let rules = Rules::new(settings.all())?.into();
        let inputs = values.iter().map(|(name, value)| (name.clone(), (value.clone(), None))).collect();
        Ok(Project { config: config.into(), inputs, settings, rules, workspace })
    }

    /// Like [`Self::restore`], with the ephemeral variables as they are given now. No other may be given a new value.
    pub fn restore_to_apply(&self, saved: &SavedPlan) -> Result<Project> {
        let mut project = self.restore(saved)?;
        let (root, sources) = (project.config.root(), &self.variables);
        for (name, (given, span)) in sources.gather_only(&sources.assignments, root, &*self.reporter)? {
            let declared = &root.variables[&name];
            let converted = |value| eval::variable(declared, Some(value), span.as_ref());
            if let Some(planned) = saved.plan.variables.get(&name)
                && converted(given)? != converted(planned.clone())?
            {
                let detail =
                    format!("The value given for the variable {name:?} is not the one that the plan was made with.");
                return Err(unchangeable(detail).into());
            }
        }
        if root.variables.values().any(|variable| variable.ephemeral) {
            let (inputs, _) = sources.gather(root, &*self.reporter)?;
            project.inputs.extend(inputs.into_iter().filter(|(name, _)| root.variables[name].ephemeral));
        }
        Ok(project)
    }

    /// `project` with other `texts` in its files. Its modules stay where they are.
    pub fn reload(&self, project: &Project, texts: &BTreeMap<PathBuf, String>) -> Result<Project> {
        let locate = &mut |path: &ModulePath, _: &ModuleCall| Ok(project.config.modules[path].dir.clone());
        let inputs = project.inputs.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect();
        let (workspace, dialect) = (project.workspace.clone(), self.dialect()?);
        let mut host = Host { workdir: self, locate, inputs: Some(inputs), workspace, dialect };
        let (config, _) = config::load(Files::Saved(texts), &mut host)?;
        Ok(Project { config: config.into(), ..project.clone() })
    }

    /// Evaluates what must be known before any provider runs, such as a backend's settings.
    pub fn evaluate_early(&self, root: &Module, expr: &Expr) -> Result<Value> {
        let inputs = if expr.references().is_empty() { BTreeMap::new() } else { self.early_inputs(root)? };
        eval::early(expr, &[root], &inputs, &self.workspace()?, &self.environment())
    }

    /// The encryption that `root` and `TF_ENCRYPTION` ask for. The first root with a block holds for the whole command.
    /// Without `inputs`, the variables are gathered here.
    pub fn use_encryption_of(&self, root: &Module, inputs: Option<&Inputs>) -> Result<Arc<Encryption>> {
        if let Some(known) = self.encryption.borrow().clone().filter(|it| it.has_block() || root.encryption.is_none()) {
            return Ok(known);
        }
        let mut encryption = Encryption::default();
        if let Some(block) = Encryption::configuration(root.encryption.as_ref())? {
            let inputs = match inputs {
                Some(inputs) => inputs.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect(),
                None => self.early_inputs(root)?,
            };
            let names = Names { root: root.clone(), inputs, environment: self.environment() };
            encryption = Encryption::new(block, names, self.workspace()?);
            self.reporter.warnings(&encryption.warnings());
        }
        Ok(self.encryption.borrow_mut().insert(encryption.into()).clone())
    }

    /// The one that is in use, or else that of the directory.
    pub fn encryption(&self) -> Result<Arc<Encryption>> {
        let known = self.encryption.borrow().clone();
        known.map_or_else(|| self.use_encryption_of(&self.load_root()?, None), Ok)
    }

    /// For a command that is given a file with this content. Unless that is encrypted, the configuration may be broken.
    pub fn encryption_for(&self, content: &[u8]) -> Result<Arc<Encryption>> {
        match self.load_root() {
            Ok(root) => self.use_encryption_of(&root, None),
            Err(errors) if Envelope::parse(content).is_some() => Err(errors),
            Err(_) => self.use_encryption_of(&Module::default(), None),
        }
    }

    fn early_inputs(&self, root: &Module) -> Result<BTreeMap<Str, Value>> {
        // The others may be for a test. A command that plans reports them when it loads the project.
        let sources = self.variables.without_pairs(|name| !root.variables.contains_key(name));
        let (inputs, _) = sources.gather(root, &*self.reporter)?;
        Ok(inputs.into_iter().map(|(name, (value, _))| (name, value)).collect())
    }

    fn environment(&self) -> eval::Environment {
        eval::Environment { dir: self.dir.clone(), ..Default::default() }
    }
}

struct Host<'a> {
    workdir: &'a Workdir,
    locate: Locate<'a>,
    /// Gathered when first needed, since that takes the root module.
    inputs: Option<BTreeMap<Str, Value>>,
    workspace: Str,
    dialect: Dialect,
}

impl config::Host for Host<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn locate(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf> {
        (self.locate)(path, call)
    }

    fn reads_queries(&self) -> bool {
        self.workdir.reads_queries
    }

    fn evaluate(&mut self, modules: &[&Module], expr: &Expr) -> Result<Value> {
        let inputs = match &mut self.inputs {
            Some(inputs) => inputs,
            empty => empty.insert(self.workdir.early_inputs(modules.first().expect("the root comes first"))?),
        };
        eval::early(expr, modules, inputs, &self.workspace, &self.workdir.environment())
    }
}
