//! A mirror of providers in an OCI registry: a tag for each version, which is an index with an image for each platform.

use std::collections::BTreeSet;

use super::package::{Build, Package, Place};
use crate::address::ProviderSource;
use crate::install::error::{Error, Result};
use crate::install::network::Network;
use crate::install::oci::{self, Descriptor, Repository};
use crate::install::settings::RepositoryTemplate;

const RELEASE: &str = "application/vnd.opentofu.provider";
const BUILD: &str = "application/vnd.opentofu.provider-target";

pub fn repository(template: &RepositoryTemplate, source: &ProviderSource) -> Result<Repository> {
    let address = template.address_of(source);
    Repository::at(&address.map_err(|cause| Error::Invalid(format!("for {source}, the repository_template {cause}")))?)
}

/// A tag cannot hold a `+`, and has `_` in its place.
pub async fn versions(network: &Network<'_>, repository: &Repository) -> Result<Vec<String>> {
    Ok(repository.tags(network).await?.into_iter().map(|tag| tag.replace('_', "+")).collect())
}

/// `None` if the mirror has no such build.
pub async fn package(network: &Network<'_>, repository: Repository, build: &Build) -> Result<Option<Package>> {
    let tag = build.version.to_string().replace('+', "_");
    let index = match repository.manifest(network, &tag, oci::INDEX, RELEASE).await {
        Err(error) if error.is_not_found() => return Ok(None),
        index => index?,
    };
    let fits = |image: &&Descriptor| {
        let platform = image.platform.as_ref().filter(|platform| platform.os_version.is_empty());
        image.artifact_type == BUILD
            && platform.is_some_and(|it| format!("{}_{}", it.os, it.architecture) == build.platform)
    };
    let image = match index.manifests.iter().filter(fits).collect::<Vec<_>>()[..] {
        [] => return Ok(None),
        [only] => only,
        _ => {
            return Err(Error::Invalid(format!("{repository} has several packages of {build} for {}", build.platform)));
        }
    };
    oci::sha256_in(&image.digest)?;
    let image = repository.manifest(network, &image.digest, oci::IMAGE, BUILD).await?;
    let digest = image.zip_layer()?;
    let promised = BTreeSet::from([format!("zh:{}", oci::sha256_in(digest)?)]);
    Ok(Some(Package {
        vouched: promised.clone(),
        promised,
        ..Package::at(Place::Blob(Box::new(repository), digest.into()))
    }))
}
