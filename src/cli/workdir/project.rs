//! Loads the configuration, `settle.hcl` and the variables, from the directory or from a saved plan.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Workdir;
use crate::Str;
use crate::address::ModulePath;
use crate::cli::variables::{self, Inputs};
use crate::config::syntax::Expr;
use crate::config::{self, Config, Files, Module, ModuleCall};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source};
use crate::eval;
use crate::install::Modules;
use crate::plan::PlanMode;
use crate::plan::saved::SavedPlan;
use crate::rules::Rules;
use crate::value::Value;

const SETTINGS_FILE: &str = "settle.hcl";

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
    /// The root module alone, which is enough to find the state.
    pub fn load_root(&self) -> Result<Module> {
        config::load_root(Files::Disk(&self.dir))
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

    /// Like [`Self::load_with_inputs`], but only a destroy may go without any configuration.
    pub async fn load_to_plan(&self, mode: PlanMode) -> Result<Project> {
        let project = self.load_with_inputs().await?;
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
        let mut host = Host { workdir: self, locate, inputs: Some(values.clone()), workspace: workspace.clone() };
        // Its warnings were shown with the plan.
        let (config, _) = config::load(Files::Saved(&saved.files), &mut host)?;
        let settle_hcl = saved.settle_hcl.as_ref().map(|text| Source::new(SETTINGS_FILE, text));
        let rules = Rules::new(settle_hcl.as_ref())?.into();
        let inputs = values.iter().map(|(name, value)| (name.clone(), (value.clone(), None))).collect();
        Ok(Project { config: config.into(), inputs, settle_hcl, rules, workspace })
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
