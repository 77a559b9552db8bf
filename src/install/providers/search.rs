//! Chooses a provider's version, and finds its package, among the places that the user allows.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use semver::Version;

use super::lock_file::{self, Locked};
use super::package::{Build, Package, versions_dir};
use super::{mirror, registry};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::install::error::{Error, Result};
use crate::install::network::{Network, shown};
use crate::install::settings::{Method, Origin, Settings};

/// How many of the versions on offer an error lists.
const VERSIONS_SHOWN: usize = 5;

pub struct Search<'a> {
    pub network: Network<'a>,
    methods: Vec<Method>,
    /// A provider that is in any of these is never asked of a registry.
    implied_mirrors: Vec<PathBuf>,
    require_signatures: bool,
}

impl<'a> Search<'a> {
    pub fn only(origins: impl IntoIterator<Item = Origin>, settings: &'a Settings) -> Self {
        Self {
            network: Network::new(settings),
            methods: origins.into_iter().map(Method::for_all).collect(),
            implied_mirrors: Vec::new(),
            require_signatures: settings.require_signatures,
        }
    }

    /// As the CLI configuration says, for the root directory `root`.
    pub fn configured(settings: &'a Settings, root: &Path) -> Self {
        if let Some(methods) = &settings.methods {
            return Self { methods: methods.clone(), ..Self::only([], settings) };
        }
        let implied_mirrors = settings.implied_mirrors(root);
        let origins = implied_mirrors.iter().cloned().map(Origin::Directory).chain([Origin::Direct]);
        let search = Self::only(origins, settings);
        Self { implied_mirrors, ..search }
    }

    /// The entry for the lock file: the one that is there, unless `upgrade` finds another version.
    pub async fn choose(
        &self,
        source: &ProviderSource,
        constraints: &Constraints,
        locked: Option<&Locked>,
        upgrade: bool,
    ) -> Result<Locked> {
        let (source, version) = match locked {
            Some(locked) if upgrade => (locked.source.clone(), self.newest(&locked.source, constraints).await?),
            Some(locked) if constraints.allows(&locked.version) => (locked.source.clone(), locked.version.clone()),
            Some(Locked { version, .. }) => {
                return Err(Error::Invalid(format!(
                    "{} holds it at {version}, which does not match \"{constraints}\". \
                     Run `settle init -upgrade` to choose another version",
                    lock_file::NAME
                )));
            }
            None => {
                let source = self.mirrored_twin(source, constraints).await.unwrap_or_else(|| source.clone());
                let version = self.newest(&source, constraints).await?;
                (source, version)
            }
        };
        let hashes = locked.filter(|locked| locked.version == version).map(|locked| locked.hashes.clone());
        Ok(Locked { source, version, constraints: constraints.to_string(), hashes: hashes.unwrap_or_default() })
    }

    /// The package from the first origin that has it.
    pub async fn package(&self, build: &Build) -> Result<Package> {
        for origin in self.origins(&build.source) {
            let found = match origin {
                Origin::Direct => registry::package(&self.network, build, self.require_signatures).await?,
                Origin::Directory(dir) => mirror::package_in_directory(dir, build),
                Origin::NetworkMirror(url) => mirror::package_on_network(&self.network, url, build).await?,
            };
            if let Some(package) = found {
                return Ok(package);
            }
        }
        Err(Error::Invalid(format!("{build} has no package for {}{}", build.platform, self.searched(&build.source))))
    }

    async fn newest(&self, source: &ProviderSource, constraints: &Constraints) -> Result<Version> {
        let offered = self.versions(source, self.origins(source)).await?;
        if let Some(version) = offered.iter().rfind(|version| constraints.allows(version)) {
            return Ok(version.clone());
        }
        let searched = self.searched(source);
        let newest = offered.iter().rev().take(VERSIONS_SHOWN).map(Version::to_string).collect::<Vec<_>>().join(", ");
        Err(Error::Invalid(if offered.is_empty() {
            format!("{source} was not found{searched}. Check its source in required_providers")
        } else {
            format!("no release matches \"{constraints}\"{searched}. The newest there: {newest}")
        }))
    }

    /// A mirror that was made for Terraform has its providers under Terraform's default host.
    async fn mirrored_twin(&self, source: &ProviderSource, constraints: &Constraints) -> Option<ProviderSource> {
        let is_mirrored = async |source: &ProviderSource| {
            let mirrors = self.origins(source).filter(|origin| **origin != Origin::Direct);
            self.versions(source, mirrors)
                .await
                .is_ok_and(|offered| offered.iter().any(|each| constraints.allows(each)))
        };
        let twin = ProviderSource { host: ProviderSource::TERRAFORM_HOST.into(), ..source.clone() };
        let applies = &*source.host == ProviderSource::DEFAULT_HOST && !is_mirrored(source).await;
        (applies && is_mirrored(&twin).await).then_some(twin)
    }

    async fn versions(
        &self,
        source: &ProviderSource,
        origins: impl Iterator<Item = &Origin>,
    ) -> Result<BTreeSet<Version>> {
        let mut versions = BTreeSet::new();
        for origin in origins {
            let listed = match origin {
                Origin::Direct => registry::versions(&self.network, source).await,
                Origin::Directory(dir) => mirror::versions_in_directory(dir, source),
                Origin::NetworkMirror(url) => mirror::versions_on_network(&self.network, url, source).await,
            };
            match listed {
                Err(error) if error.is_not_found() => {}
                listed => versions.extend(listed?.iter().filter_map(|version| Version::parse(version).ok())),
            }
        }
        Ok(versions)
    }

    fn origins(&self, source: &ProviderSource) -> impl Iterator<Item = &Origin> {
        let is_local = self.implied_mirrors.iter().any(|dir| versions_dir(dir, source).is_dir());
        let allowed = self.methods.iter().filter(move |method| method.covers(source)).map(|method| &method.origin);
        allowed.filter(move |origin| !(is_local && **origin == Origin::Direct))
    }

    /// The end of a sentence that says where we looked.
    fn searched(&self, source: &ProviderSource) -> String {
        let place = |origin: &Origin| match origin {
            Origin::Direct => format!("the registry {}", source.host),
            Origin::Directory(dir) => dir.display().to_string(),
            Origin::NetworkMirror(url) => shown(url),
        };
        match self.origins(source).map(place).collect::<Vec<_>>().join(" or ") {
            places if places.is_empty() => ", because no method in provider_installation covers it".into(),
            places => format!(" in {places}"),
        }
    }
}
