//! Mirrors of providers: reading one from a directory or over the network, and adding to one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::package::{Build, Package, Place, versions_dir};
use crate::address::ProviderSource;
use crate::install::error::{AtPath, Result};
use crate::install::files;
use crate::install::network::{Document, Network, resolve};

const INDEX: &str = "index.json";

#[derive(Default, Deserialize, Serialize)]
struct Index {
    versions: BTreeMap<String, serde_json::Value>,
}

/// `VERSION.json`, with an archive for each platform.
#[derive(Default, Deserialize, Serialize)]
struct Release {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize, Serialize)]
struct Archive {
    hashes: Option<BTreeSet<String>>,
    url: String,
}

/// Names that may be versions, packed or unpacked, for any platform.
pub fn versions_in_directory(base: &Path, source: &ProviderSource) -> Result<Vec<String>> {
    let prefix = format!("terraform-provider-{}_", source.name);
    let version = |name: String| match name.strip_prefix(&prefix) {
        Some(rest) => Some(rest.strip_suffix(".zip")?.split_once('_')?.0.into()),
        None => Some(name),
    };
    Ok(files::names(&versions_dir(base, source))?.into_iter().filter_map(version).collect())
}

pub fn package_in_directory(base: &Path, build: &Build) -> Option<Package> {
    let unpacked = Some(build.unpacked_in(base)).filter(|dir| dir.is_dir()).map(Place::Unpacked);
    unpacked.or_else(|| Some(build.packed_in(base)).filter(|file| file.is_file()).map(Place::Packed)).map(Package::at)
}

async fn ask(network: &Network<'_>, mirror: &Url, source: &ProviderSource, file: &str) -> Result<Document> {
    network.ask(&network.service_at(mirror)?, &[&source.host, &source.namespace, &source.name, file]).await
}

pub async fn versions_on_network(network: &Network<'_>, mirror: &Url, source: &ProviderSource) -> Result<Vec<String>> {
    Ok(ask(network, mirror, source, INDEX).await?.json::<Index>()?.versions.into_keys().collect())
}

pub async fn package_on_network(
    network: &Network<'_>,
    mirror: &Url,
    build: &Build,
    trusts_all_hashes: bool,
) -> Result<Option<Package>> {
    let document = match ask(network, mirror, &build.source, &format!("{}.json", build.version)).await {
        Err(error) if error.is_not_found() => return Ok(None),
        document => document?,
    };
    let mut archives = document.json::<Release>()?.archives;
    let listed = archives.values().flat_map(|archive| archive.hashes.iter().flatten().cloned());
    let vouched = listed.filter(|_| trusts_all_hashes).collect();
    let Some(archive) = archives.remove(&build.platform) else { return Ok(None) };
    let place = Place::Remote(resolve(&document.url, &archive.url)?);
    Ok(Some(Package { promised: archive.hashes.unwrap_or_default(), vouched, ..Package::at(place) }))
}

/// Lists an archive in the files that let the directory be served as a network mirror.
pub fn add_to_index(base: &Path, build: &Build, contents_hash: String) -> Result<()> {
    let dir = versions_dir(base, &build.source);
    update(&dir.join(format!("{}.json", build.version)), |release: &mut Release| {
        let archive = Archive { hashes: Some(BTreeSet::from([contents_hash])), url: build.archive_name() };
        release.archives.insert(build.platform.clone(), archive);
    })?;
    update(&dir.join(INDEX), |index: &mut Index| {
        index.versions.insert(build.version.to_string(), serde_json::json!({}));
    })
}

fn update<T: Default + DeserializeOwned + Serialize>(path: &Path, change: impl FnOnce(&mut T)) -> Result<()> {
    let read = || Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    let mut document = if path.exists() { read().at(path)? } else { T::default() };
    change(&mut document);
    files::write(path, &serde_json::to_string_pretty(&document).expect("an index is plain data"))
}
