//! The provider registry protocol.
//!
//! Invariant: a package from here promises a checksum that is in the registry's list, and that list is signed by one
//! of the registry's keys. The one exception is OpenTofu's own registry, for a provider of which it has no key.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::package::{Build, Package, Place};
use crate::address::ProviderSource;
use crate::install::error::{Error, Result};
use crate::install::network::{Network, Request, resolve};
use crate::install::openpgp;

const SERVICE: &str = "providers.v1";

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    protocols: Option<Vec<String>>,
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    #[serde(default)]
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

pub struct Listing {
    pub versions: Vec<String>,
    /// For the user, such as that the provider has moved.
    pub warnings: Vec<String>,
}

pub async fn versions(network: &Network<'_>, source: &ProviderSource) -> Result<Listing> {
    let service = network.discover(&source.host, SERVICE).await?;
    let listed: Versions = network.ask(&service, &[&source.namespace, &source.name, "versions"]).await?.json()?;
    let versions = listed.versions.into_iter().flatten().map(|each| each.version).collect();
    Ok(Listing { versions, warnings: listed.warnings.unwrap_or_default() })
}

/// `None` if the registry has no such build.
pub async fn package(network: &Network<'_>, build: &Build, require_signature: bool) -> Result<Option<Package>> {
    let Build { source, version, platform } = build;
    let (os, arch) = platform.split_once('_').unwrap_or((platform, ""));
    let service = network.discover(&source.host, SERVICE).await?;
    let path = [&*source.namespace, &source.name, &version.to_string(), "download", os, arch];
    let document = match network.ask(&service, &path).await {
        Err(error) if error.is_not_found() => return Ok(None),
        document => document?,
    };
    let download: Download = document.json()?;
    if (&*download.os, &*download.arch) != (os, arch) {
        return Err(Error::Invalid(format!("the registry offered {}_{} for {platform}", download.os, download.arch)));
    }
    let protocols = download.protocols.unwrap_or_default();
    if !protocols.is_empty() && !protocols.iter().any(|protocol| matches!(protocol.split('.').next(), Some("5" | "6")))
    {
        return Err(Error::Unsupported(format!("plugin protocol {}, which {build} speaks", protocols.join(" or "))));
    }

    let sums = network.get(&Request::to(resolve(&document.url, &download.shasums_url)?)).await?.body;
    let keys = download.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
    let signer = if !keys.is_empty() {
        let signature = network.get(&Request::to(resolve(&document.url, &download.shasums_signature_url)?)).await?.body;
        let armored: Vec<&str> = keys.iter().map(|key| &*key.ascii_armor).collect();
        Some(openpgp::signer(&armored, &sums, &signature)?)
    } else if require_signature || &*source.host != ProviderSource::DEFAULT_HOST {
        return Err(Error::Unverified("the registry gives no key to check the package's signature with".into()));
    } else {
        None
    };

    let sums = String::from_utf8_lossy(&sums);
    let listed = || sums.lines().filter_map(listed_file);
    let promised = format!("zh:{}", download.shasum.to_lowercase());
    if !listed().any(|(hash, name)| hash == promised && name == download.filename) {
        return Err(Error::Unverified(format!(
            "the registry's list of checksums does not vouch for {}",
            download.filename
        )));
    }
    Ok(Some(Package {
        promised: BTreeSet::from([promised]),
        vouched: listed().map(|(hash, _)| hash).collect(),
        signer,
        ..Package::at(Place::Remote(resolve(&document.url, &download.download_url)?))
    }))
}

/// The `zh:` checksum and the name in a line that `sha256sum` wrote.
fn listed_file(line: &str) -> Option<(String, &str)> {
    let (digest, name) = line.split_once(' ')?;
    let digest = hex::decode(digest).ok().filter(|digest| digest.len() == 32)?;
    Some((format!("zh:{}", hex::encode(digest)), name.trim().trim_start_matches('*')))
}
