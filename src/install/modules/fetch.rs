//! Gets a module's package, from wherever its source leads.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use url::Url;

use super::bucket::Location;
use super::git;
use super::source::{ModuleSource, Package, RegistryModule, take_format, take_parameter};
use crate::config::{ModuleConstraints, ModuleVersion};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::install::Progress;
use crate::install::archive::{self, Format};
use crate::install::cache::sha256_of_file;
use crate::install::error::{AtPath, Error, Result};
use crate::install::files::{self, Stage};
use crate::install::network::{Document, Network, Request, host_of, resolve, shown};
use crate::install::oci::{self, Repository};

/// How often one address may name another, before we take it for a loop.
const MAX_INDIRECTIONS: usize = 5;
const OCI_MODULE: &str = "application/vnd.opentofu.modulepkg";

/// What a fetch found out.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub version: Option<ModuleVersion>,
    /// Where, in what was unpacked, the package starts.
    pub subdir: PathBuf,
    pub warnings: Diagnostics,
}

/// Loading a configuration never waits, and may itself run on a runtime's thread, which must not be blocked on another.
pub fn on_own_thread<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("the system allows another event queue").block_on(work())
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, run);
        thread.expect("the system allows another thread").join().expect("fetching does not panic")
    })
}

/// Makes the stage's draft a copy of the package.
pub async fn fetch(
    package: &Package,
    constraints: &ModuleConstraints,
    stage: &Stage,
    network: &Network<'_>,
    progress: Progress<'_>,
) -> Result<Fetched> {
    let mut fetched = Fetched::default();
    let mut next = match package {
        Package::Registry(module) => {
            let (version, location) = ask_registry(module, constraints, network, &mut fetched.warnings).await?;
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
            Package::S3(url) => fetch_from_bucket(url, Location::in_s3, stage).await.map(|()| None),
            Package::Gcs(url) => fetch_from_bucket(url, async |url| Location::in_gcs(&url), stage).await.map(|()| None),
            Package::Oci(url) => fetch_artifact(url, stage, network, progress).await.map(|()| None),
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
    constraints: &ModuleConstraints,
    network: &Network<'_>,
    warnings: &mut Diagnostics,
) -> Result<(ModuleVersion, ModuleSource)> {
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
    let (mut offered, mut unreadable) = (Vec::new(), Vec::new());
    for Listed { version: spelling } in listing.modules.into_iter().take(1).flat_map(|module| module.versions) {
        match ModuleVersion::parse(&spelling) {
            Some(version) => offered.push((version, spelling)),
            None => unreadable.push(format!("{spelling:?}")),
        }
    }
    let passed_over = (!unreadable.is_empty())
        .then(|| format!("The registry also lists what is not a version: {}", unreadable.join(", ")));
    // Of versions that differ only in their build, the peers take the first.
    offered.reverse();
    offered.sort_by(|(one, _), (other, _)| one.compare(other));
    let Some((version, spelling)) = offered.iter().rfind(|(version, _)| constraints.allows(version)) else {
        let mut sentences = vec![format!("no release of {module} matches \"{constraints}\"")];
        sentences.extend(offered.last().map(|(_, newest)| format!("The newest is {newest}")));
        sentences.extend(passed_over);
        return Err(Error::Invalid(sentences.join(". ")));
    };
    if let Some(detail) = passed_over {
        warnings.push(Diagnostic::warning(format!("Some versions of {module} were passed over"), detail + "."));
    }

    let download = async |version: &str| network.ask(&service, &[namespace, name, system, version, "download"]).await;
    let answer = match download(spelling).await {
        // The peers ask by the normal form, so a registry may know no other.
        Err(error) if error.is_not_found() && *spelling != version.to_string() => {
            download(&version.to_string()).await?
        }
        answer => answer?,
    };
    Ok((version.clone(), location(&answer)?))
}

/// The source that a server names, in a header, in JSON or in a page's `meta` element.
fn location(answer: &Document) -> Result<ModuleSource> {
    let in_header = || Some(answer.headers.get("X-Terraform-Get")?.to_str().ok()?.to_owned());
    let in_json = || Some(answer.json::<serde_json::Value>().ok()?.get("location")?.as_str()?.to_owned());
    let in_page = || {
        let meta = regex::Regex::new(r#"<meta\s+name="(?:terraform|tofu)-get"\s+content="([^"]*)""#)
            .expect("the pattern is valid");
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
        refuse_checksum(checksum)?;
        if let Some(dir) = local {
            fs::read_dir(&dir).at(&dir)?;
            return files::link(&dir, &stage.draft()).map(|()| None);
        }
        url.query_pairs_mut().append_pair("terraform-get", "1");
        return location(&network.get(&Request::to(url)).await?).map(Some);
    };
    if local.is_none() {
        network.download(&Request::to(url.clone()), &stage.download(), &shown(&url), progress).await?;
    }
    let file = local.unwrap_or_else(|| stage.download());
    file.metadata().at(&file)?;
    unpack(&file, format, checksum, stage).map(|()| None)
}

async fn fetch_from_bucket(
    mut url: Url,
    locate: impl AsyncFnOnce(Url) -> Result<Location>,
    stage: &Stage,
) -> Result<()> {
    let (format, checksum) = (take_format(&mut url)?, take_parameter(&mut url, "checksum"));
    let location = locate(url).await?;
    let Some(format) = format else {
        refuse_checksum(checksum)?;
        return location.download_folder(&stage.draft()).await;
    };
    location.download(&stage.download()).await?;
    unpack(&stage.download(), format, checksum, stage)
}

async fn fetch_artifact(mut url: Url, stage: &Stage, network: &Network<'_>, progress: Progress<'_>) -> Result<()> {
    if url.query_pairs().count() > 1 || url.query_pairs().any(|(name, _)| name != "tag" && name != "digest") {
        return Err(Error::Invalid("an oci:// source takes one parameter, which is tag or digest".into()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::Invalid(
            "an oci:// source holds no credentials. Put them in an oci_credentials block".into(),
        ));
    }
    let reference = match (take_parameter(&mut url, "tag"), take_parameter(&mut url, "digest")) {
        (Some(tag), _) => oci::check_tag(&tag).map(|()| tag)?,
        (_, Some(digest)) => format!("sha256:{}", oci::sha256_in(&digest)?),
        (None, None) => "latest".into(),
    };
    let repository = Repository::at(&format!("{}{}", host_of(&url), url.path()))?;
    let manifest = repository.manifest(network, &reference, oci::IMAGE, OCI_MODULE).await?;
    repository.download(network, manifest.zip_layer()?, &stage.download(), None, progress).await?;
    unpack(&stage.download(), Format::Zip, None, stage)
}

fn unpack(file: &Path, format: Format, checksum: Option<String>, stage: &Stage) -> Result<()> {
    if let Some(checksum) = checksum {
        verify(file, &checksum)?;
    }
    archive::unpack(file, format, &stage.draft())
}

fn refuse_checksum(checksum: Option<String>) -> Result<()> {
    checksum.map_or(Ok(()), |_| Err(Error::Unsupported("a checksum for a source that is not an archive".into())))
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
    copy_tree(from, to, |path| !path.ends_with(".git"))
}

/// Copies what `keep` accepts under `from`. Links are not followed.
pub fn copy_tree(from: &Path, to: &Path, keep: impl Fn(&Path) -> bool) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).into_iter().filter_entry(|entry| entry.depth() == 0 || keep(entry.path()))
    {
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
