//! Finds the files of settle's own settings: `settle.hcl`, what it includes, and the organisation's file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{self, Config};
use crate::diagnostic::{Diagnostic, Diagnostics, Source, Span};
use crate::rules;

pub const FILE: &str = "settle.hcl";
/// Names a file that holds for every directory.
pub const VARIABLE: &str = "SETTLE_CONFIG_FILE";

#[derive(Clone, Default)]
pub struct SettingsFiles {
    pub own: Option<Arc<Source>>,
    /// Each counts for more than those after it.
    pub shared: Vec<Arc<Source>>,
    /// Where they all really are.
    paths: BTreeSet<PathBuf>,
}

impl SettingsFiles {
    /// Those that can be read, and errors for the others. A relative path in the environment starts in `cwd`.
    pub fn find(dir: &Path, cwd: &Path) -> (Self, Diagnostics) {
        let mut finder = Finder::default();
        if dir.join(FILE).exists() {
            finder.read(&dir.join(FILE), Path::new(FILE), Wanted::Plainly);
        }
        let has_own = !finder.sources.is_empty();
        if let Some(path) = crate::os::variable(VARIABLE) {
            finder.read(&cwd.join(&path), Path::new(&path), Wanted::ByEnvironment);
        }
        let Finder { mut sources, paths, problems, .. } = finder;
        (Self { own: has_own.then(|| sources.remove(0)), shared: sources, paths }, problems)
    }

    /// From what a saved plan holds.
    pub fn restore(own: Option<&String>, shared: &[(String, String)]) -> Self {
        let shared = shared.iter().map(|(name, text)| Source::new(name, text)).collect();
        Self { own: own.map(|text| Source::new(FILE, text)), shared, paths: BTreeSet::new() }
    }

    /// The strongest first.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.own.iter().chain(&self.shared)
    }

    /// A warning for each child module with a `settle.hcl` that is not among these.
    pub fn passed_over(&self, dir: &Path, config: &Config) -> Diagnostics {
        let modules: BTreeSet<&PathBuf> = config.modules.values().map(|module| &module.dir).collect();
        let mut warnings = Diagnostics::default();
        for file in modules.into_iter().map(|module| module.join(FILE)) {
            if dir.join(&file).canonicalize().is_ok_and(|path| !self.paths.contains(&path)) {
                let detail = format!(
                    "Only the root module's {FILE} is read. To use this one too, add to that:\n  include = [{}]\n\
                     The addresses in it then start at the root module.",
                    crate::address::quote(&file.to_string_lossy())
                );
                warnings.push(Diagnostic::warning(format!("{} is ignored", file.display()), detail));
            }
        }
        warnings
    }
}

#[derive(Clone, Copy)]
enum Wanted<'a> {
    Plainly,
    ByEnvironment,
    IncludedAt(&'a Span),
}

#[derive(Default)]
struct Finder {
    sources: Vec<Arc<Source>>,
    paths: BTreeSet<PathBuf>,
    /// The files whose includes are being read.
    open: Vec<PathBuf>,
    problems: Diagnostics,
}

impl Finder {
    /// `name` is the path as the user would write it.
    fn read(&mut self, path: &Path, name: &Path, wanted: Wanted<'_>) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&real) {
            let detail = format!("{} includes itself, directly or through other files.", name.display());
            return self.refuse(Diagnostic::error("Cycle of includes", detail), wanted);
        }
        // A file that is reached in two ways counts where it is first met.
        if !self.paths.insert(real.clone()) {
            return;
        }
        let source = match config::read_source(path, &name.to_string_lossy()) {
            Ok(source) => source,
            Err(errors) => return errors.into_iter().for_each(|error| self.refuse(error, wanted)),
        };
        self.sources.push(source.clone());
        self.open.push(real);
        for (included, span) in rules::includes(&source) {
            let beside = |file: &Path| file.parent().unwrap_or(file).join(&*included);
            self.read(&beside(path), &beside(name), Wanted::IncludedAt(&span));
        }
        self.open.pop();
    }

    fn refuse(&mut self, mut error: Diagnostic, wanted: Wanted<'_>) {
        match wanted {
            Wanted::Plainly => {}
            Wanted::ByEnvironment => error.detail += &format!("\nThe name comes from {VARIABLE}."),
            Wanted::IncludedAt(span) => error = error.at(span),
        }
        self.problems.push(error);
    }
}
