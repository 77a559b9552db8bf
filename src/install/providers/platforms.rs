//! `providers lock` and `providers mirror`, which fetch packages for other platforms and install none.

use std::path::Path;

use super::lock_file::LockFile;
use super::search::Search;
use super::{Requirements, external, for_each, mirror};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Result};
use crate::install::cache::Cache;
use crate::install::error::{AtPath, Error};
use crate::install::files::Stage;
use crate::install::settings::Origin;
use crate::install::{Installation, Progress};

impl Installation {
    /// Adds checksums for `platforms` to the lock file.
    pub async fn lock_providers(
        &self,
        required: &Requirements,
        platforms: &[String],
        origin: Origin,
        progress: Progress<'_>,
    ) -> Result<()> {
        check_platforms(platforms)?;
        let search = Search::only([origin], self.settings()?);
        let (before, cache) = (LockFile::read(&self.dir)?, Cache::of_user());
        let add_checksums = async |source: &ProviderSource, constraints: &Constraints| {
            let mut locked = search.choose(source, constraints, before.get(source), false).await?;
            for platform in platforms {
                let build = locked.build(platform);
                progress(&format!("- Fetching {build} for {platform}..."));
                let package = search.package(&build).await?;
                let stage = Stage::beside(&std::env::temp_dir().join("package"))?;
                let checksums = package.stage(&build, &stage, &search.network, &cache, progress).await?;
                progress(&format!("- Retrieved {build} for {platform} ({})", package.assurance()));
                locked.hashes.extend(package.vouched.into_iter().chain([checksums.contents]));
            }
            Ok(locked)
        };
        let mut lock = before.clone();
        for locked in for_each(external(required), "lock", add_checksums).await? {
            lock.insert(locked);
        }
        if lock.same_as(&before) { Ok(()) } else { lock.write(&self.dir) }
    }

    /// Copies archives from their registries into `target`, which then works as a mirror of either kind.
    pub async fn mirror_providers(
        &self,
        required: &Requirements,
        platforms: &[String],
        target: &Path,
        progress: Progress<'_>,
    ) -> Result<()> {
        check_platforms(platforms)?;
        let target = self.dir.join(target);
        let (search, lock) = (Search::only([Origin::Direct], self.settings()?), LockFile::read(&self.dir)?);
        let copy = async |source: &ProviderSource, constraints: &Constraints| {
            let locked = search.choose(source, constraints, lock.get(source), false).await?;
            for platform in platforms {
                let build = locked.build(platform);
                progress(&format!("- Mirroring {build} for {platform}..."));
                let package = search.package(&build).await?;
                let archive = build.packed_in(&target);
                let stage = Stage::beside(&archive)?;
                let checksums = package.stage(&build, &stage, &search.network, &Cache::default(), progress).await?;
                std::fs::rename(stage.download(), &archive).at(&archive)?;
                mirror::add_to_index(&target, &build, checksums.contents)?;
                progress(&format!("- Mirrored {build} for {platform} ({})", package.assurance()));
            }
            Ok::<_, Error>(())
        };
        for_each(external(required), "mirror", copy).await.map(drop)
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
