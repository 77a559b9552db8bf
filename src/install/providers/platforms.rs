//! `providers lock` and `providers mirror`, which fetch packages for other platforms and install none.

use std::path::Path;

use super::hosts::Hosts;
use super::lock_file::LockFile;
use super::search::Search;
use super::{Requirements, external, for_each, mirror};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::cache::Cache;
use crate::install::error::{AtPath, Error};
use crate::install::files::Stage;
use crate::install::settings::Origin;
use crate::install::{Installation, Progress};

impl Installation {
    /// Adds checksums for `platforms` to the lock file. Gives warnings.
    pub async fn lock_providers(
        &self,
        required: &Requirements,
        hosts: &Hosts,
        platforms: &[String],
        origin: Origin,
        progress: Progress<'_>,
    ) -> Result<Diagnostics> {
        check_platforms(platforms)?;
        let (settings, before, cache) = (self.settings()?, LockFile::read(&self.dir)?, Cache::of_user());
        let mut search = Search::only([origin], settings);
        search.from_terraform = hosts.for_terraforms_registry(required, &before, settings);
        let add_checksums = async |source: &ProviderSource, constraints: &Constraints| {
            let mut locked = search.choose(source, constraints, &before, false).await?;
            for platform in platforms {
                let build = locked.build(platform);
                progress(&format!("- Fetching {build} for {platform}..."));
                let (package, build) = search.package(&build).await?;
                if build.source.host != locked.source.host {
                    locked = before.entry_like(&locked, &build.source);
                }
                let stage = Stage::beside(&std::env::temp_dir().join("package"))?;
                let checksums = package.stage(&build, &stage, &search.network, &cache, progress).await?;
                progress(&format!("- Retrieved {build} for {platform} ({})", package.assurance()));
                locked.hashes.extend(package.vouched.into_iter().chain([checksums.contents]));
            }
            Ok(locked)
        };
        let mut lock = before.clone();
        let entries = for_each(&search, external(required), "lock", add_checksums).await?;
        let mut warnings = search.warnings();
        for locked in entries {
            warnings.extend(hosts.record(locked, &before, &mut lock));
        }
        if !lock.same_as(&before) {
            lock.write(&self.dir)?;
        }
        Ok(warnings)
    }

    /// Copies archives from their registries into `target`, which then works as a mirror of either kind. Gives warnings.
    pub async fn mirror_providers(
        &self,
        required: &Requirements,
        hosts: &Hosts,
        platforms: &[String],
        target: &Path,
        progress: Progress<'_>,
    ) -> Result<Diagnostics> {
        check_platforms(platforms)?;
        let target = self.dir.join(target);
        let (settings, lock) = (self.settings()?, LockFile::read(&self.dir)?);
        let mut search = Search::only([Origin::Direct], settings);
        search.from_terraform = hosts.for_terraforms_registry(required, &lock, settings);
        let copy = async |source: &ProviderSource, constraints: &Constraints| {
            let locked = search.choose(source, constraints, &lock, false).await?;
            for platform in platforms {
                let build = locked.build(platform);
                progress(&format!("- Mirroring {build} for {platform}..."));
                let (package, build) = search.package(&build).await?;
                let archive = build.packed_in(&target);
                let stage = Stage::beside(&archive)?;
                let checksums = package.stage(&build, &stage, &search.network, &Cache::default(), progress).await?;
                std::fs::rename(stage.download(), &archive).at(&archive)?;
                mirror::add_to_index(&target, &build, checksums.contents)?;
                progress(&format!("- Mirrored {build} for {platform} ({})", package.assurance()));
            }
            Ok::<_, Error>(())
        };
        for_each(&search, external(required), "mirror", copy).await.map(|_| search.warnings())
    }
}

/// A platform becomes part of paths and URLs.
fn check_platforms(platforms: &[String]) -> Result<(), Diagnostic> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_platform = |text: &str| text.split_once('_').is_some_and(|(os, arch)| is_word(os) && is_word(arch));
    match platforms.iter().find(|each| !is_platform(each)) {
        Some(wrong) => {
            Err(Diagnostic::error("Invalid platform", format!("{wrong:?} is not OS_ARCH, such as linux_amd64.")))
        }
        None => Ok(()),
    }
}
