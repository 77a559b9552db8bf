//! Chooses a provider's version, and finds its package, among the places that the user allows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use semver::Version;

use super::hosts::{is_terraforms, under};
use super::lock_file::{self, LockFile, Locked};
use super::package::{Build, Package, short_name, versions_dir};
use super::{mirror, oci_mirror, registry};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::install::error::{Error, Result};
use crate::install::network::{Network, shown};
use crate::install::settings::{Method, Origin, Settings};

/// How many of the versions on offer an error lists.
const VERSIONS_SHOWN: usize = 5;

pub struct Search<'a> {
    pub network: Network<'a>,
    /// The only providers for which Terraform's registry may be asked.
    pub from_terraform: BTreeSet<ProviderSource>,
    methods: Vec<Method>,
    /// A provider that is in any of these is never asked of a registry.
    implied_mirrors: Vec<PathBuf>,
    /// What its registry warns of, for each provider whose versions it has listed.
    notices: Mutex<BTreeMap<ProviderSource, Vec<String>>>,
}

/// A method, and the address under which to ask it for a provider.
type Place<'a> = (&'a Method, ProviderSource);

impl<'a> Search<'a> {
    pub fn only(origins: impl IntoIterator<Item = Origin>, settings: &'a Settings) -> Self {
        Self {
            network: Network::new(settings),
            from_terraform: BTreeSet::new(),
            methods: origins.into_iter().map(Method::for_all).collect(),
            implied_mirrors: Vec::new(),
            notices: Mutex::default(),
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
        lock: &LockFile,
        upgrade: bool,
    ) -> Result<Locked> {
        let of_terraform = self.from_terraform.get(source);
        let locked = lock.get(of_terraform.unwrap_or(source));
        let source = of_terraform.or(locked.map(|locked| &locked.source)).unwrap_or(source);
        let (source, version) = match locked {
            Some(_) if upgrade => (source.clone(), self.newest(source, constraints).await?),
            Some(locked) if constraints.allows(&locked.version) => (source.clone(), locked.version.clone()),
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
        let unlocked = Locked { source, version, constraints: constraints.to_string(), hashes: BTreeSet::new() };
        Ok(lock.entry_like(&unlocked, &unlocked.source))
    }

    /// The package from the first place that has it, and the build as it is called there.
    pub async fn package(&self, wanted: &Build) -> Result<(Package, Build)> {
        let (network, settings) = (&self.network, self.network.settings);
        for (method, source) in self.places(&wanted.source) {
            let build = Build { source, ..wanted.clone() };
            let found = match &method.origin {
                Origin::Direct => {
                    // Only the list of versions has the registry's warnings, and a locked version does not need it.
                    if !self.notices().contains_key(&build.source) {
                        let _ = self.registry_versions(&build.source).await;
                    }
                    registry::package(network, &build, settings.require_signatures).await?
                }
                Origin::Directory(dir) => mirror::package_in_directory(dir, &build),
                Origin::NetworkMirror(url) => {
                    mirror::package_on_network(network, url, &build, method.trusts_all_hashes).await?
                }
                Origin::OciMirror(template) => {
                    oci_mirror::package(network, oci_mirror::repository(template, &build.source)?, &build).await?
                }
            };
            if let Some(package) = found {
                return Ok((
                    Package { retries: method.download_retries.or(settings.download_retries), ..package },
                    build,
                ));
            }
        }
        let searched = self.searched(&wanted.source);
        Err(Error::Invalid(format!("{wanted} has no package for {}{searched}", wanted.platform)))
    }

    /// What the registries have said so far.
    pub fn warnings(&self) -> Diagnostics {
        let warn = |(source, notices): (&ProviderSource, &Vec<String>)| {
            let lines: String = notices.iter().map(|notice| format!("\n- {notice}")).collect();
            let summary = format!("Additional provider information from registry for {}", short_name(source));
            Diagnostic::warning(summary, format!("{} says:{lines}", source.host))
        };
        self.notices().iter().filter(|(_, notices)| !notices.is_empty()).map(warn).collect()
    }

    fn notices(&self) -> MutexGuard<'_, BTreeMap<ProviderSource, Vec<String>>> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn newest(&self, source: &ProviderSource, constraints: &Constraints) -> Result<Version> {
        let offered = self.versions(self.places(source)).await?;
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
            let mut mirrors = self.places(source);
            mirrors.retain(|(method, there)| !method.is_direct() && there.host == source.host);
            self.versions(mirrors).await.is_ok_and(|offered| offered.iter().any(|each| constraints.allows(each)))
        };
        let twin = under(ProviderSource::TERRAFORM_HOST, source);
        let applies = &*source.host == ProviderSource::DEFAULT_HOST && !is_mirrored(source).await;
        (applies && is_mirrored(&twin).await).then_some(twin)
    }

    async fn versions(&self, places: Vec<Place<'_>>) -> Result<BTreeSet<Version>> {
        let mut versions = BTreeSet::new();
        for (method, source) in &places {
            let listed = match &method.origin {
                Origin::Direct => self.registry_versions(source).await,
                Origin::Directory(dir) => mirror::versions_in_directory(dir, source),
                Origin::NetworkMirror(url) => mirror::versions_on_network(&self.network, url, source).await,
                Origin::OciMirror(template) => {
                    oci_mirror::versions(&self.network, &oci_mirror::repository(template, source)?).await
                }
            };
            match listed {
                Err(error) if error.is_not_found() => {}
                listed => versions.extend(listed?.iter().filter_map(|version| Version::parse(version).ok())),
            }
        }
        Ok(versions)
    }

    async fn registry_versions(&self, source: &ProviderSource) -> Result<Vec<String>> {
        let listing = registry::versions(&self.network, source).await?;
        self.notices().insert(source.clone(), listing.warnings);
        Ok(listing.versions)
    }

    /// Where to look, in order.
    fn places(&self, source: &ProviderSource) -> Vec<Place<'_>> {
        let covering = |source: &ProviderSource| -> Vec<Place<'_>> {
            self.methods.iter().filter(|method| method.covers(source)).map(|method| (method, source.clone())).collect()
        };
        let mut places = covering(source);
        if is_terraforms(source) && !self.from_terraform.contains(source) {
            // The user's own mirrors may have Terraform's packages. After them comes all that OpenTofu would ask, and
            // what serves Terraform's host directly serves OpenTofu's in its place.
            let twin = under(ProviderSource::DEFAULT_HOST, source);
            let direct: Vec<_> = places.extract_if(.., |(method, _)| method.is_direct()).collect();
            places.retain(|(method, _)| method.tells_hosts_apart() || !method.covers(&twin));
            places.extend(covering(&twin));
            places.extend(
                direct.into_iter().filter(|(method, _)| !method.covers(&twin)).map(|(it, _)| (it, twin.clone())),
            );
        }
        let is_local = |(_, source): &Place| self.implied_mirrors.iter().any(|dir| versions_dir(dir, source).is_dir());
        if places.iter().any(is_local) {
            places.retain(|(method, _)| !method.is_direct());
        }
        places
    }

    /// The end of a sentence that says where we looked.
    fn searched(&self, source: &ProviderSource) -> String {
        let mut names = Vec::new();
        for (method, source) in self.places(source) {
            let name = match &method.origin {
                Origin::Direct => format!("the registry {}", source.host),
                Origin::Directory(dir) => dir.display().to_string(),
                Origin::NetworkMirror(url) => shown(url),
                Origin::OciMirror(template) => template.address_of(&source).unwrap_or_else(|_| "an oci_mirror".into()),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() {
            return ", because no method in provider_installation covers it".into();
        }
        let mut searched = format!(" in {}", names.join(" or "));
        let is_direct = self.places(source).iter().any(|(method, _)| method.is_direct());
        if is_direct && is_terraforms(source) && !self.from_terraform.contains(source) {
            searched += &format!(". Terraform's registry is asked only if the source names it, as in \"{source}\"");
        }
        searched
    }
}
