//! Modules from outside the configuration, and `modules.json`, the manifest that says where each one is.
//!
//! Invariant: the manifest never names a source for a directory that holds another.

mod bucket;
mod fetch;
mod git;
mod root;
mod source;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::fetch::{Fetched, on_own_thread};
use self::source::{ModuleSource, Package};
use super::error::Error;
use super::files::{self, Stage};
use super::network::Network;
use super::settings::Settings;
use super::{Installation, Progress};
use crate::Str;
use crate::address::ModulePath;
use crate::config::{Config, ModuleCall, ModuleConstraints, ModuleVersion};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

const MANIFEST: &str = "modules.json";

/// The modules under the data directory. Directories are relative to the root directory.
pub struct Modules<'a> {
    installation: &'a Installation,
    records: BTreeMap<String, Record>,
    /// Where each package that this run has fetched is, by its address and constraints.
    fetched: BTreeMap<(String, String), (PathBuf, Fetched)>,
    /// From the fetches so far.
    pub warnings: Diagnostics,
}

/// The module that one run of a test has in place of the root.
#[derive(Clone)]
pub struct Helper {
    /// Its place in the manifest.
    pub path: ModulePath,
    /// That of the first run with this source, under which it was fetched.
    pub loaded_as: ModulePath,
    pub source: Str,
    pub config: Arc<Config>,
}

#[derive(Default, Deserialize, Serialize)]
struct Manifest {
    #[serde(rename = "Modules")]
    records: Option<Vec<Record>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    /// The names of the calls that lead to the module, with dots between them.
    key: String,
    source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    dir: PathBuf,
}

impl Installation {
    /// Reads the manifest of installed modules.
    pub fn modules(&self) -> Result<Modules<'_>> {
        let path = self.modules_dir().join(MANIFEST);
        let mut manifest = Manifest::default();
        if path.metadata().is_ok_and(|found| found.len() > 0) {
            let file = crate::config::read_source(&path, &path.display().to_string())?;
            manifest = serde_json::from_str(&file.text).map_err(|cause| {
                let detail = format!("{} cannot be read: {cause}. Delete it and run `settle init`.", file.name);
                Diagnostic::error("Invalid manifest of modules", detail)
            })?;
        }
        let records = manifest.records.into_iter().flatten().map(|record| (record.key.clone(), record)).collect();
        Ok(Modules { installation: self, records, fetched: BTreeMap::new(), warnings: Diagnostics::default() })
    }
}

impl Modules<'_> {
    /// Where `init` put a module whose source is not a local path.
    pub fn find(&self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf> {
        let source = parse_source(path, call)?;
        let stale = |summary, cause: &str| {
            Err(Diagnostic::error(summary, format!("{path} {cause}. Run `settle init`.")).at(&call.span).into())
        };
        let Some(record) =
            self.records.get(&key(path)).filter(|record| self.installation.dir.join(&record.dir).is_dir())
        else {
            return stale("Module not installed", "is not installed");
        };
        if !ModuleSource::parse(&record.source).is_ok_and(|installed| installed.same_as(&source)) {
            return stale("Module source has changed", "was installed from another source");
        }
        if let Some((constraints, version)) = call.version.as_ref().zip(record.version.as_ref())
            && !ModuleVersion::parse(version).is_some_and(|version| constraints.allows(&version))
        {
            let cause = format!("is installed at {version}, which does not match \"{constraints}\"");
            return stale("Module version requirements have changed", &cause);
        }
        Ok(record.dir.clone())
    }

    /// The source of a call in its normal form, and the version that is installed if it comes from a registry.
    pub fn describe(&self, path: &ModulePath, call: &ModuleCall) -> (String, Option<String>) {
        match (local_source(&call.source), self.records.get(&key(path))) {
            (None, Some(record)) => (without_credentials(&record.source), record.version.clone()),
            (local, _) => (local.unwrap_or_else(|| call.source.to_string()), None),
        }
    }

    /// Fetches the module unless it is there already. Blocks, also when called on a runtime's thread.
    pub fn fetch(
        &mut self,
        path: &ModulePath,
        call: &ModuleCall,
        upgrade: bool,
        progress: Progress<'_>,
    ) -> Result<PathBuf> {
        if !upgrade && let Ok(dir) = self.find(path, call) {
            return Ok(dir);
        }
        let (source, settings) = (parse_source(path, call)?, self.installation.settings()?);
        let constraints = call.version.clone().unwrap_or_default();
        progress(&format!("Downloading {} for {}...", source.package.shown(), key(path)));
        let record = self.install(key(path), &source, &constraints, settings, progress).map_err(|error| {
            // What is amiss in the CLI configuration may be why.
            let error = error.report(format!("Could not install {path}")).at(&call.span);
            settings.warnings.iter().cloned().chain([error]).collect::<Diagnostics>()
        })?;
        let version = record.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        progress(&format!("- {}{version} in {}", record.key, record.dir.display()));
        Ok(record.dir)
    }

    /// Writes the manifest for the loaded configuration and the modules of its tests, local ones included.
    pub fn save(mut self, config: &Config, helpers: &[Helper]) -> Result<()> {
        if config.modules.len() == 1 && helpers.is_empty() && self.records.is_empty() {
            return Ok(());
        }
        let earlier = std::mem::take(&mut self.records);
        let root = ModulePath::default();
        let of_tests = helpers.iter().map(|it| (&*it.config, &it.path, &it.loaded_as, Some(&it.source)));
        for (config, top, loaded_as, top_source) in [(config, &root, &root, None)].into_iter().chain(of_tests) {
            for (path, module) in &config.modules {
                let key_below = |top: &ModulePath| [&top.0[..], &path.0[..]].concat().join(".");
                let call = path.parent().and_then(|(parent, name)| config.modules.get(&parent)?.calls.get(name));
                let key = key_below(top);
                let local = |source| Some(Record { key: key.clone(), source, version: None, dir: module.dir.clone() });
                let record = match call.map(|call| &call.source).or(top_source).map(|source| local_source(source)) {
                    None => local(String::new()),
                    Some(Some(source)) => local(source),
                    Some(None) => {
                        earlier.get(&key_below(loaded_as)).map(|it| Record { key: key.clone(), ..it.clone() })
                    }
                };
                self.records.extend(record.map(|record| (key, record)));
            }
        }
        Ok(self.write().map_err(|error| error.report("Could not write the manifest of modules"))?)
    }

    fn install(
        &mut self,
        key: String,
        source: &ModuleSource,
        constraints: &ModuleConstraints,
        settings: &Settings,
        progress: Progress<'_>,
    ) -> Result<Record, Error> {
        let package_dir = self.installation.modules_dir().join(&key);
        let stage = Stage::beside(&package_dir)?;
        let package = ModuleSource { subdir: String::new(), ..source.clone() };
        let identity = (package.to_string(), constraints.to_string());
        let mut fetched = match self.fetched.get(&identity) {
            Some((earlier, fetched)) => fetch::copy(earlier, &stage.draft()).map(|()| fetched.clone())?,
            None => on_own_thread(async || {
                fetch::fetch(&source.package, constraints, &stage, &Network::new(settings), progress).await
            })?,
        };
        self.warnings.append(&mut fetched.warnings);
        let subdir = fetch::find_subdir(&stage.draft(), &fetched.subdir.join(&source.subdir))?;

        // What the old package called may differ from what the new one calls.
        let below = format!("{key}.");
        self.records.retain(|each, _| *each != key && !each.starts_with(&below));
        self.write()?;
        stage.commit()?;
        let from_root = package_dir.strip_prefix(&self.installation.dir).unwrap_or(&package_dir);
        // Rebuilt from its components, the path has no slash at its end even if `subdir` is empty.
        let dir = from_root.join(subdir).components().collect();
        let record = Record {
            key: key.clone(),
            source: source.to_string(),
            version: fetched.version.as_ref().map(ToString::to_string),
            dir,
        };
        self.records.insert(key, record.clone());
        self.fetched.insert(identity, (package_dir, fetched));
        self.write().map(|()| record)
    }

    fn write(&self) -> Result<(), Error> {
        let path = self.installation.modules_dir().join(MANIFEST);
        let json = serde_json::to_string(&Manifest { records: Some(self.records.values().cloned().collect()) });
        files::write(&path, &json.map_err(|cause| Error::File { path: path.clone(), cause: cause.into() })?)
    }
}

fn without_credentials(source: &str) -> String {
    let secret = regex::Regex::new(r"(://[^/:@]*:)[^/@]*(@)|([?&](?:sshkey|aws_access_(?:key_secret|token))=)[^&]*");
    secret.expect("the pattern is valid").replace_all(source, "${1}${3}REDACTED${2}").into_owned()
}

fn key(path: &ModulePath) -> String {
    path.0.join(".")
}

fn parse_source(path: &ModulePath, call: &ModuleCall) -> Result<ModuleSource, Diagnostic> {
    let source = ModuleSource::parse(&call.source)
        .map_err(|error| error.report(format!("Invalid source for {path}")).at(&call.span))?;
    if call.version.is_some() && !matches!(source.package, Package::Registry(_)) {
        let detail = "Only a module from a registry has a version. For git, add ?ref=TAG to the source.";
        return Err(Diagnostic::error("Invalid version constraint", detail).at(&call.span));
    }
    Ok(source)
}

/// A local path in the one spelling that OpenTofu accepts in the manifest. `None` for any other source.
fn local_source(source: &str) -> Option<String> {
    let source = source.replace('\\', "/");
    if !source.starts_with("./") && !source.starts_with("../") {
        return None;
    }
    let mut steps = Vec::new();
    for step in Path::new(&source).components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir if steps.last().is_some_and(|last| last != "..") => drop(steps.pop()),
            step => steps.push(step.as_os_str().to_string_lossy()),
        }
    }
    let clean = if steps.is_empty() { ".".into() } else { steps.join("/") };
    Some(if clean.starts_with("../") { clean } else { format!("./{clean}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_paths_are_recorded_in_one_spelling() {
        for (written, recorded) in [
            ("./a/", "./a"),
            ("./a/../b//c", "./b/c"),
            (".\\a\\b", "./a/b"),
            ("./../../a", "../../a"),
            ("../", "./.."),
            ("./", "./."),
        ] {
            assert_eq!(local_source(written).unwrap(), recorded);
        }
        assert_eq!(local_source("a/b/c"), None);
    }
}
