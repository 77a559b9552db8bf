//! The providers' part of `init`.

use std::path::{Path, PathBuf};

use super::installed::override_warning;
use super::lock_file::{self, LockFile, Locked};
use super::package::{Place, contents_hash, executable, platform, short_name};
use super::search::Search;
use super::{Requirements, external, for_each};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::cache::Cache;
use crate::install::error::{AtPath, Error};
use crate::install::files::{self, Stage};
use crate::install::settings::{Origin, Settings};
use crate::install::{Installation, Progress};

#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    pub plugin_dirs: Vec<PathBuf>,
    pub upgrade: bool,
    pub readonly_lock: bool,
}

impl Installation {
    /// Installs providers and writes the lock file. Gives warnings.
    pub async fn install_providers(
        &self,
        required: &Requirements,
        options: &InitOptions,
        progress: Progress<'_>,
    ) -> Result<Diagnostics> {
        let plugin_dirs: Vec<_> = options.plugin_dirs.iter().filter(|dir| !dir.as_os_str().is_empty()).collect();
        self.record_plugin_dirs(&plugin_dirs).map_err(|error| error.report("Could not record -plugin-dir"))?;
        let before = LockFile::read(&self.dir)?;
        let mut lock = before.clone();
        lock.retain(|source| required.contains_key(source));
        let mut warnings = Diagnostics::default();

        if external(required).next().is_some() {
            let settings = self.settings()?;
            warnings.extend(settings.warnings.iter().cloned().chain(override_warning(settings, required)));
            let wanted = || external(required).filter(|(source, _)| !settings.supplies(source));
            if options.readonly_lock {
                check_readonly(wanted().map(|(source, _)| source), &before, options)?;
            }
            let search = match &*plugin_dirs {
                [] => Search::configured(settings, &self.dir),
                dirs => Search::only(dirs.iter().map(|dir| Origin::Directory(self.dir.join(dir))), settings),
            };
            let installer =
                Installer { target: self.providers_dir(), settings, search, cache: Cache::of_user(), progress };
            let install = async |source: &ProviderSource, constraints: &Constraints| {
                let chosen = installer.search.choose(source, constraints, before.get(source), options.upgrade).await?;
                installer.install(chosen).await
            };
            let installed = for_each(wanted(), "install", install).await?;
            warnings.extend(one_platform_warning(&installed, &before));
            for locked in installed {
                lock.insert(locked);
            }
        }

        if lock.same_as(&before) {
            return Ok(warnings);
        }
        if options.readonly_lock {
            let detail = format!("{} is out of date, and -lockfile=readonly keeps it so.", lock_file::NAME);
            warnings.push(Diagnostic::warning("Provider lock file not updated", detail));
        } else {
            lock.write(&self.dir)?;
            progress(&format!("\nRecorded these providers in {}. Keep that file in version control.", lock_file::NAME));
        }
        Ok(warnings)
    }

    /// Leaves the note that OpenTofu leaves. Neither engine lets it steer a later `init`.
    fn record_plugin_dirs(&self, dirs: &[&PathBuf]) -> Result<(), Error> {
        if dirs.is_empty() {
            return Ok(());
        }
        let path = self.data_dir.join("plugin_path");
        files::write(&path, &serde_json::to_string_pretty(dirs).map_err(Into::into).at(&path)?)
    }
}

fn check_readonly<'a>(
    wanted: impl Iterator<Item = &'a ProviderSource>,
    lock: &LockFile,
    options: &InitOptions,
) -> Result<(), Diagnostic> {
    if options.upgrade {
        return Err(Diagnostic::error(
            "Conflicting flags",
            "-upgrade changes the lock file, which -lockfile=readonly forbids.",
        ));
    }
    let missing: Vec<_> = wanted.filter(|source| lock.get(source).is_none()).map(short_name).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let detail = format!(
        "{} has no entry for {}. Run `settle init` without -lockfile=readonly.",
        lock_file::NAME,
        missing.join(", ")
    );
    Err(Diagnostic::error("Provider dependency changes detected", detail))
}

fn one_platform_warning(installed: &[Locked], before: &LockFile) -> Option<Diagnostic> {
    let is_new = |locked: &&Locked| before.get(&locked.source).is_none_or(|old| old.version != locked.version);
    let narrow = installed.iter().filter(is_new).filter(|locked| locked.hashes.len() == 1);
    let names: Vec<_> = narrow.map(|locked| short_name(&locked.source)).collect();
    let detail = format!(
        "The checksums of {} are for {} only. For other machines, run `settle providers lock -platform=OS_ARCH`.",
        names.join(", "),
        platform()
    );
    (!names.is_empty()).then(|| Diagnostic::warning("Incomplete lock file information for providers", detail))
}

struct Installer<'a> {
    target: PathBuf,
    settings: &'a Settings,
    search: Search<'a>,
    cache: Cache,
    progress: Progress<'a>,
}

impl Installer<'_> {
    /// Gives the entry back with any checksums that were learnt.
    async fn install(&self, mut locked: Locked) -> Result<Locked, Error> {
        let build = locked.build(&platform());
        let target = build.unpacked_in(&self.target);
        if self.hash_at(&target).is_some_and(|hash| locked.hashes.contains(&hash)) {
            (self.progress)(&format!("- Using previously-installed {build}"));
            return Ok(locked);
        }
        let shared = self.settings.plugin_cache.as_ref().map(|dir| build.unpacked_in(dir));
        let shared_hash = shared.as_ref().and_then(|shared| self.hash_at(shared));
        if let Some((shared, hash)) = shared.as_ref().zip(shared_hash.as_ref())
            && (locked.hashes.contains(hash) || self.settings.trust_plugin_cache && locked.hashes.is_empty())
        {
            files::link(shared, &target)?;
            locked.hashes.insert(hash.clone());
            (self.progress)(&format!("- Using {build} from the shared cache directory"));
            return Ok(locked);
        }

        (self.progress)(&format!("- Installing {build}..."));
        let package = self.search.package(&build).await?;
        let in_place = matches!(package.place, Place::Unpacked(_));
        let shared = shared.filter(|_| !in_place);
        let stage = Stage::beside(shared.as_ref().unwrap_or(&target))?;
        let checksums = package.stage(&build, &stage, &self.search.network, &self.cache, self.progress).await?;
        if !locked.accepts(&checksums.all()) {
            return Err(Error::Unverified(format!(
                "the package of {build} matches no checksum in {}. Either it has been changed, or the checksums are \
                 for other platforms: if so, run `settle providers lock -platform={}`",
                lock_file::NAME,
                build.platform
            )));
        }
        executable(&stage.draft(), &build.source).map_err(|_| {
            Error::Invalid(format!("the package has no file named terraform-provider-{}", build.source.name))
        })?;
        match (&shared, &package.place) {
            (_, Place::Unpacked(dir)) => files::link(dir, &target)?,
            (None, _) => stage.commit()?,
            (Some(shared), _) => {
                self.share(stage, shared, &checksums.contents)?;
                files::link(shared, &target)?;
            }
        }
        (self.progress)(&format!("- Installed {build} ({})", package.assurance()));
        locked.hashes.extend(package.vouched.into_iter().chain([checksums.contents]));
        Ok(locked)
    }

    /// Other runs use the plugin cache at the same time, so a package that is already right is left alone.
    fn share(&self, stage: Stage, shared: &Path, hash: &str) -> Result<(), Error> {
        let is_right = || self.hash_at(shared).is_some_and(|found| found == hash);
        if std::fs::rename(stage.draft(), shared).is_ok() || is_right() { Ok(()) } else { stage.commit() }
    }

    fn hash_at(&self, dir: &Path) -> Option<String> {
        contents_hash(dir, &self.cache).ok()
    }
}
