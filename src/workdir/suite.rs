//! Loads the test files of a directory with their helper modules and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::Workdir;
use super::project::{Locate, Project};
use super::variables::Sources;
use crate::Str;
use crate::address::ModulePath;
use crate::config::{self, Config, Dialect, Module, ModuleCall, Subject, TestFile, TestRun, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, did_you_mean};
use crate::install::{Helper, Hosts, Modules, Requirements};
use crate::testing::{self, Case, Inputs, Suite};

pub const DEFAULT_TEST_DIR: &str = "tests";

/// Which test files to take.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Those beside the configuration are taken too.
    pub dir: PathBuf,
    /// If there are any, only these.
    pub files: Vec<PathBuf>,
}

/// The helper modules of some test files.
#[derive(Default)]
pub struct Helpers {
    /// One for each run that has a `module` block, by its file and name. Runs with the same source share a configuration.
    by_run: BTreeMap<(String, Str), Helper>,
}

pub fn load_files(workdir: &Workdir, dir: &Path) -> Result<Vec<TestFile>> {
    if dir.is_absolute() || config::cleaned(dir).starts_with("..") {
        let detail =
            format!("It must be a relative path within the configuration's directory, and is {}.", dir.display());
        return Err(Diagnostic::error("Invalid test directory", detail).into());
    }
    let (files, warnings) = config::load_tests(&workdir.dir, dir, workdir.dialect()?)?;
    workdir.reporter.warnings(&warnings);
    Ok(files)
}

/// A broken test must not keep anybody from a plan, so here its errors are warnings.
pub fn files_to_install(workdir: &Workdir, dir: &Path) -> Vec<TestFile> {
    load_files(workdir, dir).unwrap_or_else(|errors| {
        let skipped = Diagnostic::warning("The tests were left out", "Mend their files, and run this again.");
        workdir.reporter.warnings(&errors.into_iter().map(Diagnostic::into_warning).chain([skipped]).collect());
        Vec::new()
    })
}

/// Where the peers list a run's module in the manifest.
fn manifest_path(file: &TestFile, run: &TestRun) -> ModulePath {
    let stem = file.name.rsplitn(3, '.').last().unwrap_or_default();
    ModulePath(["test"].into_iter().chain(stem.split('/')).chain([&*run.name]).map(Str::from).collect())
}

impl Helpers {
    /// With the modules that `init` installed.
    pub fn installed(workdir: &Workdir, files: &[TestFile]) -> Result<Self> {
        let mut modules = None;
        Self::load(workdir, files, &mut |path, call| match &modules {
            Some(modules) => Modules::find(modules, path, call),
            None => modules.insert(workdir.installation().modules()?).find(path, call),
        })
    }

    pub fn load(workdir: &Workdir, files: &[TestFile], locate: Locate<'_>) -> Result<Self> {
        let (mut helpers, mut errors) = (Self::default(), Diagnostics::default());
        let mut by_source: BTreeMap<_, Option<Helper>> = BTreeMap::new();
        for (file, run) in files.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run))) {
            let Some(call) = &run.module else { continue };
            let path = manifest_path(file, run);
            let source = (call.source.clone(), call.version.as_ref().map(ToString::to_string));
            let first =
                by_source.entry(source).or_insert_with(|| errors.keep(load_helper(workdir, &path, call, locate)));
            if let Some(first) = first {
                helpers.by_run.insert((file.name.clone(), run.name.clone()), Helper { path, ..first.clone() });
            }
        }
        errors.or(helpers)
    }

    pub fn all(&self) -> Vec<Helper> {
        self.by_run.values().cloned().collect()
    }

    /// Each once.
    pub fn configs(&self) -> Vec<Arc<Config>> {
        self.by_run.values().filter(|it| it.path == it.loaded_as).map(|it| it.config.clone()).collect()
    }

    /// Adds the providers that they need.
    pub fn add_needs_to(&self, required: &mut Requirements, hosts: &mut Hosts) {
        for config in self.configs() {
            hosts.add_named_in(&config);
            for (source, constraints) in config.provider_requirements() {
                required.entry(source).or_default().add(&constraints);
            }
        }
    }

    fn of(&self, file: &TestFile, run: &TestRun) -> Option<&Arc<Config>> {
        self.by_run.get(&(file.name.clone(), run.name.clone())).map(|helper| &helper.config)
    }

    /// What is wrong with the names in `files`, whose other runs test `main`.
    pub fn check(&self, files: &[TestFile], main: &Config) -> Diagnostics {
        let check = |file: &TestFile| {
            let configs: Vec<&Config> = file.runs.iter().map(|run| self.of(file, run).map_or(main, |it| it)).collect();
            testing::check_names(file, &configs)
        };
        files.iter().flat_map(check).collect()
    }
}

fn load_helper(workdir: &Workdir, path: &ModulePath, call: &ModuleCall, locate: Locate<'_>) -> Result<Helper> {
    let dir = if call.is_local() { call.source.replace('\\', "/").into() } else { locate(path, call)? };
    let below = |inner: &ModulePath| ModulePath(path.0.iter().chain(inner.0.iter()).cloned().collect());
    let locate = &mut |inner: &ModulePath, call: &ModuleCall| locate(&below(inner), call);
    let config = workdir.load_config_in(&config::cleaned(&dir), Some(&call.span), locate)?;
    Ok(Helper { path: path.clone(), loaded_as: path.clone(), source: call.source.clone(), config: config.into() })
}

/// The selected tests, and the project that they belong to, without inputs. Every file must be free of syntax errors.
pub fn load(workdir: &Workdir, selection: &Selection) -> Result<(Project, Suite)> {
    let mut errors = Diagnostics::default();
    let project = errors.keep(workdir.load_without_inputs());
    let files = errors.keep(load_files(workdir, &selection.dir));
    let helpers = files.as_ref().and_then(|files| errors.keep(Helpers::installed(workdir, files)));
    errors.dedup();
    let (Some(project), Some(mut files), Some(helpers)) = (project, files, helpers) else { return Err(errors) };

    let wanted: Vec<_> = selection.files.iter().map(|path| config::cleaned(path).display().to_string()).collect();
    for name in wanted.iter().filter(|name| files.iter().all(|file| file.name != **name)) {
        let near = did_you_mean(name, files.iter().map(|file| &file.name));
        let detail = format!("No test file is named {name:?}. Give its path from the configuration's directory.{near}");
        errors.push(Diagnostic::warning("Unknown test file", detail));
    }
    files.retain(|file| wanted.is_empty() || wanted.contains(&file.name));
    errors.extend(helpers.check(&files, &project.config));
    if errors.has_errors() {
        return Err(errors);
    }
    workdir.reporter.warnings(&errors);

    let chosen_dialect = workdir.chosen_dialect()?;
    let mut cases = Vec::new();
    for file in files {
        // In Terraform, the test directory's var files are only for the tests in it.
        let is_in_test_dir = Path::new(&file.name).parent() == Some(&config::cleaned(&selection.dir));
        let is_terraform = chosen_dialect.map_or(file.needs_terraform, |it| it == Dialect::Terraform);
        let sources = workdir.variables.with_files_in((is_in_test_dir || !is_terraform).then_some(&selection.dir))?;
        let mut subjects: Vec<testing::Subject> = Vec::new();
        for run in &file.runs {
            let config = helpers.of(&file, run).unwrap_or(&project.config).clone();
            let subject = match subjects.iter().find(|earlier| Arc::ptr_eq(&earlier.config, &config)) {
                Some(earlier) => earlier.clone(),
                None => testing::Subject { given: given(workdir, &sources, &file, config.root())?.into(), config },
            };
            subjects.push(subject);
        }
        cases.push(Arc::new(Case { file, subjects, chosen_dialect }));
    }
    Ok((project, Suite { cases }))
}

/// A test can use a value that is given from outside, even if nothing declares it.
fn given(workdir: &Workdir, sources: &Sources, file: &TestFile, module: &Module) -> Result<Inputs> {
    let mut variables = module.variables.clone();
    variables.extend(file.variables.clone());
    let of_runs = file.runs.iter().flat_map(|run| [run.input_references(), run.assert_references()].concat());
    for reference in of_runs.chain(file.shared_references()) {
        if let Subject::Variable(name) = reference.subject {
            variables.entry(name.clone()).or_insert_with(|| Variable::untyped(name, reference.span));
        }
    }
    // The others may be meant for another file or module.
    let sources = sources.without_pairs(|name| !variables.contains_key(name));
    Ok(sources.gather(&Module { variables, ..Module::default() }, &*workdir.reporter)?.0)
}
