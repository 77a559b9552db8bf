//! One build of one version of a provider: its names, its checksums, and how it gets into a directory.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use base64::Engine;
use semver::Version;
use url::Url;

use crate::address::ProviderSource;
use crate::install::Progress;
use crate::install::archive::{self, Format};
use crate::install::cache::{Cache, sha256_of_file};
use crate::install::error::{AtPath, Error, Result};
use crate::install::files::{self, Stage};
use crate::install::network::{Network, Request, is_public};
use crate::install::oci::Repository;

/// This machine, as packages name it: `linux_amd64`.
pub fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

#[derive(Clone, Debug)]
pub struct Build {
    pub source: ProviderSource,
    pub version: Version,
    pub platform: String,
}

/// The directory that holds a provider's versions, in a mirror, a plugin cache or `.terraform/providers`.
pub fn versions_dir(base: &Path, source: &ProviderSource) -> PathBuf {
    base.join(&*source.host).join(&*source.namespace).join(&*source.name)
}

/// The address without a public registry's host.
pub fn short_name(source: &ProviderSource) -> String {
    if is_public(&source.host) { format!("{}/{}", source.namespace, source.name) } else { source.to_string() }
}

impl Build {
    pub fn unpacked_in(&self, base: &Path) -> PathBuf {
        versions_dir(base, &self.source).join(self.version.to_string()).join(&self.platform)
    }

    pub fn packed_in(&self, base: &Path) -> PathBuf {
        versions_dir(base, &self.source).join(self.archive_name())
    }

    pub fn archive_name(&self) -> String {
        format!("terraform-provider-{}_{}_{}.zip", self.source.name, self.version, self.platform)
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", short_name(&self.source), self.version)
    }
}

/// The provider's program in an unpacked package.
pub fn executable(dir: &Path, source: &ProviderSource) -> Result<PathBuf> {
    let stem = format!("terraform-provider-{}", source.name);
    let fits =
        |name: &String| name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']));
    let found = files::names(dir)?.into_iter().filter(fits).map(|name| dir.join(name)).find(|path| path.is_file());
    let found = found.ok_or_else(|| Error::Invalid(format!("{} has no file named {stem}", dir.display())))?;
    std::path::absolute(&found).at(&found)
}

/// The `h1:` checksum of an unpacked package: a digest of the digests and names of its files.
pub fn contents_hash(dir: &Path, cache: &Cache) -> Result<String> {
    let root = dir.canonicalize().at(dir)?;
    let mut names = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let entry = entry.map_err(std::io::Error::from).at(dir)?;
        if !entry.file_type().is_dir() {
            names.extend(entry.path().strip_prefix(&root).map(|name| name.to_string_lossy().into_owned()));
        }
    }
    names.sort();
    let lines = names.iter().map(|name| Ok(format!("{}  {name}\n", cache.sha256(&root.join(name))?)));
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, lines.collect::<Result<String>>()?.as_bytes());
    Ok(format!("h1:{}", base64::engine::general_purpose::STANDARD.encode(digest)))
}

/// A package, as its origin describes it.
pub struct Package {
    pub place: Place,
    /// The package must have one of these checksums, if there are any.
    pub promised: BTreeSet<String>,
    /// The checksums of this version for all platforms, which a registry stands behind.
    pub vouched: BTreeSet<String>,
    /// The id of the key that signed them.
    pub signer: Option<String>,
    /// How often to repeat a download that fails, if the user says.
    pub retries: Option<u32>,
}

pub enum Place {
    Unpacked(PathBuf),
    Packed(PathBuf),
    Remote(Url),
    /// With its digest.
    Blob(Box<Repository>, String),
}

/// The checksums that we worked out ourselves.
pub struct Checksums {
    /// `h1:`
    pub contents: String,
    /// `zh:`, if it came as an archive.
    pub archive: Option<String>,
}

impl Checksums {
    pub fn all(&self) -> Vec<&String> {
        [&self.contents].into_iter().chain(&self.archive).collect()
    }
}

impl Package {
    pub fn at(place: Place) -> Self {
        Self { place, promised: BTreeSet::new(), vouched: BTreeSet::new(), signer: None, retries: None }
    }

    /// Makes the stage's draft the unpacked package, and checks it against what its origin promised.
    pub async fn stage(
        &self,
        build: &Build,
        stage: &Stage,
        network: &Network<'_>,
        cache: &Cache,
        progress: Progress<'_>,
    ) -> Result<Checksums> {
        let archive = match &self.place {
            Place::Unpacked(dir) => {
                files::link(dir, &stage.draft())?;
                None
            }
            Place::Packed(file) => Some(file.clone()),
            Place::Remote(url) => {
                let request = Request { retries: self.retries, ..Request::to(url.clone()) };
                network.download(&request, &stage.download(), &build.to_string(), progress).await?;
                Some(stage.download())
            }
            Place::Blob(repository, digest) => {
                repository.download(network, digest, &stage.download(), self.retries, progress).await?;
                Some(stage.download())
            }
        };
        let (draft, cache, promised) = (stage.draft(), cache.clone(), self.promised.clone());
        let examine = tokio::task::spawn_blocking(move || examine(archive.as_deref(), &draft, &promised, &cache));
        examine.await.expect("unpacking does not panic")
    }

    /// How far it can be trusted, for the user to read.
    pub fn assurance(&self) -> String {
        match &self.signer {
            Some(key) => format!("signed, key ID {key}"),
            None if self.promised.is_empty() => "unauthenticated".into(),
            None => "verified checksum".into(),
        }
    }
}

fn examine(archive: Option<&Path>, draft: &Path, promised: &BTreeSet<String>, cache: &Cache) -> Result<Checksums> {
    let broken =
        || Error::Unverified("the package does not have the checksum that its registry or mirror gives".into());
    let mut archive_hash = None;
    if let Some(archive) = archive {
        let hash = format!("zh:{}", sha256_of_file(archive)?);
        // Where the archive's own checksum decides, a wrong one is not even opened.
        if !promised.is_empty() && promised.iter().all(|each| each.starts_with("zh:") && *each != hash) {
            return Err(broken());
        }
        archive::unpack(archive, Format::Zip, draft)?;
        archive_hash = Some(hash);
    }
    let checksums = Checksums { contents: contents_hash(draft, cache)?, archive: archive_hash };
    let kept = promised.is_empty() || checksums.all().into_iter().any(|hash| promised.contains(hash));
    if kept { Ok(checksums) } else { Err(broken()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_contents_hash_is_the_one_that_opentofu_records() {
        let dir = tempfile::tempdir().unwrap();
        for (name, contents) in [("terraform-provider-null", "x"), ("a/b", "y"), ("a.b", "z")] {
            files::write(&dir.path().join(name), contents).unwrap();
        }
        let hash = contents_hash(dir.path(), &Cache::default()).unwrap();
        assert_eq!(hash, "h1:/I+g/eBJHkK38R118aDuom4AlLXNOmoVKrrYV3RbRt4=");
    }
}
