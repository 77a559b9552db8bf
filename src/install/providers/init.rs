//! The providers' part of `init`.

use std::path::{Path, PathBuf};

use super::hosts::Hosts;
use super::installed::override_warning;
use super::lock_file::{self, LockFile, Locked};
use super::package::{Build, Place, contents_hash, executable, platform, short_name};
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
    pub hosts: Hosts,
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
        lock.retain(|locked| required.contains_key(&locked.source));
        let mut warnings = Diagnostics::default();

        if external(required).next().is_some() {
            let settings = self.settings()?;
            warnings.extend(settings.warnings.iter().cloned().chain(override_warning(settings, required)));
            let wanted = || external(required).filter(|(source, _)| !settings.supplies(source));
            if options.readonly_lock {
                check_readonly(wanted().map(|(source, _)| source), &before, options)?;
            }
            let mut search = match &*plugin_dirs {
                [] => Search::configured(settings, &self.dir),
                dirs => Search::only(dirs.iter().map(|dir| Origin::Directory(self.dir.join(dir))), settings),
            };
            search.from_terraform = options.hosts.for_terraforms_registry(required, &before, settings);
            let (target, cache) = (self.providers_dir(), Cache::of_user());
            let installer = Installer {
                target,
                settings,
                search,
                lock: &before,
                readonly_lock: options.readonly_lock,
                cache,
                progress,
            };
            let install = async |source: &ProviderSource, constraints: &Constraints| {
                let chosen = installer.search.choose(source, constraints, &before, options.upgrade).await?;
                installer.install(chosen).await
            };
            let installed = for_each(&installer.search, wanted(), "install", install).await?;
            warnings.extend(installer.search.warnings());
            warnings.extend(one_platform_warning(&installed, &before));
            for locked in installed {
                warnings.extend(options.hosts.record(locked, &before, &mut lock));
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
    let is_new = |locked: &&Locked| before.exactly(&locked.source).is_none_or(|old| old.version != locked.version);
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
    /// As it was before this run.
    lock: &'a LockFile,
    readonly_lock: bool,
    cache: Cache,
    progress: Progress<'a>,
}

impl Installer<'_> {
    /// Gives the entry that accepts what was installed, with any checksums that were learnt. Its host may be the other
    /// public registry.
    async fn install(&self, chosen: Locked) -> Result<Locked, Error> {
        let twin = self.lock.twin_of(&chosen).filter(|_| !self.search.from_terraform.contains(&chosen.source));
        for entry in [Some(&chosen), twin].into_iter().flatten() {
            if let Some(locked) = self.reuse(entry.clone())? {
                return Ok(locked);
            }
        }
        self.fetch(chosen).await
    }

    /// Takes a package that is installed already, or is in the plugin cache.
    fn reuse(&self, mut locked: Locked) -> Result<Option<Locked>, Error> {
        let build = locked.build(&platform());
        let target = build.unpacked_in(&self.target);
        if self.hash_at(&target).is_some_and(|hash| locked.hashes.contains(&hash)) {
            (self.progress)(&format!("- Using previously-installed {build}"));
            return Ok(Some(locked));
        }
        // An entry without checksums must not get round those of its twin.
        let is_unlocked = locked.hashes.is_empty() && self.lock.twin_of(&locked).is_none_or(|it| it.hashes.is_empty());
        if let Some(shared) = self.shared_dir(&build)
            && let Some(hash) = self.hash_at(&shared)
            && (locked.hashes.contains(&hash) || self.settings.trust_plugin_cache && is_unlocked)
        {
            files::link(&shared, &target)?;
            locked.hashes.insert(hash);
            (self.progress)(&format!("- Using {build} from the shared cache directory"));
            return Ok(Some(locked));
        }
        Ok(None)
    }

    async fn fetch(&self, chosen: Locked) -> Result<Locked, Error> {
        let wanted = chosen.build(&platform());
        (self.progress)(&format!("- Installing {wanted}..."));
        let (package, found) = self.search.package(&wanted).await?;
        let in_place = matches!(package.place, Place::Unpacked(_));
        let shared_dir = |build: &Build| self.shared_dir(build).filter(|_| !in_place);
        let destination = |build: &Build| shared_dir(build).unwrap_or_else(|| build.unpacked_in(&self.target));
        let mut stage = Stage::beside(&destination(&found))?;
        let checksums = package.stage(&found, &stage, &self.search.network, &self.cache, self.progress).await?;

        // Both registries have the same packages of most providers. One that differs needs an entry of its own.
        let is_the_locked_one = !chosen.hashes.is_empty() && chosen.accepts(&checksums.all());
        // A mirror that has one package for both hosts should have had the locked one.
        let is_for_both = matches!(package.place, Place::Blob(..))
            && self
                .settings
                .methods
                .iter()
                .flatten()
                .any(|method| !method.tells_hosts_apart() && method.covers(&chosen.source));
        let mut locked = if is_the_locked_one || (is_for_both && !chosen.hashes.is_empty()) {
            chosen
        } else {
            self.lock.entry_like(&chosen, &found.source)
        };
        if self.readonly_lock && self.lock.exactly(&locked.source).is_none() {
            return Err(Error::Unverified(format!(
                "{} has only Terraform's checksums for {found}, which do not cover the package from {}. Run `settle \
                 init` once without -lockfile=readonly",
                lock_file::NAME,
                found.source.host
            )));
        }
        let build = locked.build(&platform());
        let (target, shared) = (build.unpacked_in(&self.target), shared_dir(&build));
        if !locked.accepts(&checksums.all()) {
            return Err(Error::Unverified(format!(
                "the package of {build} matches no checksum in {}. Either it has been changed, or the checksums are \
                 for other platforms: if so, run `settle providers lock -platform={}`",
                lock_file::NAME,
                build.platform
            )));
        }
        stage.redirect(&destination(&build))?;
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
        locked.hashes.insert(checksums.contents);
        if build.source.host == found.source.host {
            locked.hashes.extend(package.vouched);
        }
        Ok(locked)
    }

    /// Where the plugin cache has it, if there is one.
    fn shared_dir(&self, build: &Build) -> Option<PathBuf> {
        self.settings.plugin_cache.as_ref().map(|dir| build.unpacked_in(dir))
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
