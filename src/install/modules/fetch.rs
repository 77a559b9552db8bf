//! Gets a module's package, from wherever its source leads.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Deserialize;
use url::Url;

use super::git;
use super::source::{ModuleSource, Package, RegistryModule, take_format, take_parameter};
use crate::config::Constraints;
use crate::install::Progress;
use crate::install::archive;
use crate::install::cache::sha256_of_file;
use crate::install::error::{AtPath, Error, Result};
use crate::install::files::{self, Stage};
use crate::install::network::{Document, Network, resolve, shown};

/// How often one address may name another, before we take it for a loop.
const MAX_INDIRECTIONS: usize = 5;

/// What a fetch found out.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// As the registry spells it.
    pub version: Option<String>,
    /// Where, in what was unpacked, the package starts.
    pub subdir: PathBuf,
}

/// A module's version may start with `v`, and may leave out its last numbers.
pub fn parse_version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    ["", ".0", ".0.0"].into_iter().find_map(|zeros| Version::parse(&format!("{text}{zeros}")).ok())
}

/// Makes the stage's draft a copy of the package.
pub async fn fetch(
    package: &Package,
    constraints: &Constraints,
    stage: &Stage,
    network: &Network<'_>,
    progress: Progress<'_>,
) -> Result<Fetched> {
    let mut fetched = Fetched::default();
    let mut next = match package {
        Package::Registry(module) => {
            let (version, location) = ask_registry(module, constraints, network).await?;
            fetched.version = Some(version);
            location
        }
        _ => ModuleSource { package: package.clone(), subdir: String::new() },
    };
    for _ in 0..MAX_INDIRECTIONS {
        fetched.subdir = Path::new(&next.subdir).join(fetched.subdir);
        let elsewhere = match next.package {
            Package::Registry(_) => {
                return Err(Error::Invalid("a server gave a registry address as a download".into()));
            }
            Package::Git(url) => git::clone(&url, &stage.draft()).map(|()| None),
            Package::Url(url) => fetch_url(url, stage, network, progress).await,
        };
        match elsewhere? {
            Some(elsewhere) => next = elsewhere,
            None => return Ok(fetched),
        }
    }
    Err(Error::Invalid(format!("its address leads to another more than {MAX_INDIRECTIONS} times")))
}

/// The newest version that is allowed, and where it is.
async fn ask_registry(
    module: &RegistryModule,
    constraints: &Constraints,
    network: &Network<'_>,
) -> Result<(String, ModuleSource)> {
    #[derive(Deserialize)]
    struct Listing {
        modules: Vec<Versions>,
    }
    #[derive(Deserialize)]
    struct Versions {
        versions: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        version: String,
    }

    let service = network.discover(&module.host, "modules.v1").await?;
    let [namespace, name, system] = &module.path;
    let listing: Listing = match network.ask(&service, &[namespace, name, system, "versions"]).await {
        Err(error) if error.is_not_found() => {
            return Err(Error::Invalid(format!("the registry has no module {module}")));
        }
        listing => listing?.json()?,
    };
    let listed = listing.modules.into_iter().take(1).flat_map(|module| module.versions);
    let mut offered: Vec<_> = listed.filter_map(|each| Some((parse_version(&each.version)?, each.version))).collect();
    offered.sort();
    let Some((_, version)) = offered.iter().rfind(|(version, _)| constraints.allows(version)) else {
        let newest = offered.last().map(|(version, _)| format!(". The newest is {version}")).unwrap_or_default();
        return Err(Error::Invalid(format!("no release of {module} matches \"{constraints}\"{newest}")));
    };
    let answer = network.ask(&service, &[namespace, name, system, version, "download"]).await?;
    Ok((version.clone(), location(&answer)?))
}

/// The source that a server names, in a header, in JSON or in a page's `meta` element.
fn location(answer: &Document) -> Result<ModuleSource> {
    let in_header = || Some(answer.headers.get("X-Terraform-Get")?.to_str().ok()?.to_owned());
    let in_json = || Some(answer.json::<serde_json::Value>().ok()?.get("location")?.as_str()?.to_owned());
    let in_page = || {
        let meta =
            regex::Regex::new(r#"<meta\s+name="terraform-get"\s+content="([^"]*)""#).expect("the pattern is valid");
        Some(meta.captures(&String::from_utf8_lossy(&answer.body))?[1].replace("&amp;", "&"))
    };
    let Some(location) = in_json().filter(|location| !location.is_empty()).or_else(in_header).or_else(in_page) else {
        return Err(Error::Invalid(format!("{} is not an archive, and names no other source", shown(&answer.url))));
    };
    let is_relative = ["/", "./", "../"].iter().any(|start| location.starts_with(start));
    let source = ModuleSource::parse(&if is_relative { resolve(&answer.url, &location)?.into() } else { location })?;
    match &source.package {
        Package::Url(url) if url.scheme() == "file" => {
            Err(Error::Invalid(format!("{} names a file on this machine", shown(&answer.url))))
        }
        _ => Ok(source),
    }
}

/// Gives another source if that is all that the address holds.
async fn fetch_url(
    mut url: Url,
    stage: &Stage,
    network: &Network<'_>,
    progress: Progress<'_>,
) -> Result<Option<ModuleSource>> {
    let (format, checksum) = (take_format(&mut url)?, take_parameter(&mut url, "checksum"));
    let local = (url.scheme() == "file").then(|| url.to_file_path()).transpose();
    let local = local.map_err(|()| Error::Invalid(format!("{} is not a path on this machine", shown(&url))))?;
    let Some(format) = format else {
        if checksum.is_some() {
            return Err(Error::Unsupported("a checksum for a source that is not an archive".into()));
        }
        if let Some(dir) = local {
            fs::read_dir(&dir).at(&dir)?;
            return files::link(&dir, &stage.draft()).map(|()| None);
        }
        url.query_pairs_mut().append_pair("terraform-get", "1");
        return location(&network.get(&url, None).await?).map(Some);
    };
    if local.is_none() {
        network.download(&url, &stage.download(), &shown(&url), progress).await?;
    }
    let file = local.unwrap_or_else(|| stage.download());
    file.metadata().at(&file)?;
    if let Some(checksum) = checksum {
        verify(&file, &checksum)?;
    }
    archive::unpack(&file, format, &stage.draft()).map(|()| None)
}

fn verify(file: &Path, checksum: &str) -> Result<()> {
    let expected = match checksum.split_once(':') {
        Some(("sha256", digest)) => digest,
        None if checksum.len() == 64 => checksum,
        _ => return Err(Error::Unsupported("checksums other than sha256".into())),
    };
    match sha256_of_file(file)? {
        found if found.eq_ignore_ascii_case(expected) => Ok(()),
        found => Err(Error::Unverified(format!("the archive's SHA-256 is {found}, not {expected}"))),
    }
}

/// Copies a package that this run has fetched already, without its history.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_symlink() {
        return files::link(&fs::read_link(from).at(from)?, to);
    }
    for entry in walkdir::WalkDir::new(from).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.map_err(std::io::Error::from).at(from)?;
        let target = to.join(entry.path().strip_prefix(from).expect("a walk stays under its root"));
        let copied = match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(&target),
            kind if kind.is_symlink() => {
                fs::read_link(entry.path()).and_then(|link| crate::os::packages::symlink(link, &target))
            }
            _ => fs::copy(entry.path(), &target).map(drop),
        };
        copied.at(&target)?;
    }
    Ok(())
}

/// `subdir` with each `*` replaced by the only directory that it can mean.
pub fn find_subdir(package: &Path, subdir: &Path) -> Result<PathBuf> {
    let mut found = PathBuf::new();
    for step in subdir {
        if step != "*" {
            found.push(step);
            continue;
        }
        let parent = package.join(&found);
        match &files::names(&parent)?.into_iter().filter(|name| parent.join(name).is_dir()).collect::<Vec<_>>()[..] {
            [only] => found.push(only),
            all => {
                return Err(Error::Invalid(format!("the * in {} matches {} directories", subdir.display(), all.len())));
            }
        }
    }
    let root = package.canonicalize().at(package)?;
    match package.join(&found).canonicalize() {
        Ok(dir) if dir.is_dir() && dir.starts_with(root) => Ok(found),
        _ => Err(Error::Invalid(format!("the package has no directory {}", found.display()))),
    }
}
