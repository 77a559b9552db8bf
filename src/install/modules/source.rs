//! The `source` of a module that is not a local path. Prints in the normal form that OpenTofu records.

use std::fmt;
use std::path::{Component, Path};

use url::Url;

use crate::address::ProviderSource;
use crate::install::archive::Format;
use crate::install::error::{Error, Result};
use crate::install::network::{is_public, shown};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleSource {
    pub package: Package,
    /// The module's directory within the package. It never leads outside. A step may be `*`.
    pub subdir: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Package {
    Registry(RegistryModule),
    Git(Url),
    /// Over HTTP, or on this machine.
    Url(Url),
    S3(Url),
    Gcs(Url),
    Oci(Url),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegistryModule {
    pub host: String,
    /// The namespace, the name and the system that the module is for.
    pub path: [String; 3],
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(cause.into()))
}

impl ModuleSource {
    pub fn parse(text: &str) -> Result<Self> {
        let (forced, text) = match text.split_once("::") {
            Some((kind, rest)) if kind.bytes().all(|byte| byte.is_ascii_alphanumeric()) => (Some(kind), rest),
            _ => (None, text),
        };
        let (address, query) = split_query(text);
        let (address, subdir) = split_subdir(address);

        let (package, inner) = match (forced, registry_module(address), short_form(address)) {
            (None | Some("git"), _, Some((url, inner))) => (Package::Git(git_url(&format!("{url}{query}"))?), inner),
            (None | Some("s3" | "gcs"), ..) if let Some(package) = bucket_short_form(address, query)? => (package, ""),
            (Some("s3"), ..) => (Package::S3(web_url(&format!("{address}{query}"))?), ""),
            (Some("gcs"), ..) => (Package::Gcs(web_url(&format!("{address}{query}"))?), ""),
            (None, Some(module), _) if query.is_empty() => (Package::Registry(module), ""),
            (Some("git"), ..) => (Package::Git(git_url(&format!("{address}{query}"))?), ""),
            (None | Some("http" | "https" | "file" | "oci"), ..) => (plain_package(&format!("{address}{query}"))?, ""),
            (Some(kind), ..) => return Err(Error::Unsupported(format!("modules from {kind}:: sources"))),
        };
        Ok(Self { package, subdir: clean_subdir(&format!("{inner}/{subdir}"))? })
    }

    /// Whether the two name the same module. Each engine has its own default registry, and both have the same modules.
    pub fn same_as(&self, other: &Self) -> bool {
        let same_package = match (&self.package, &other.package) {
            (Package::Registry(ours), Package::Registry(theirs)) => {
                ours.path == theirs.path
                    && (ours.host == theirs.host || is_public(&ours.host) && is_public(&theirs.host))
            }
            (ours, theirs) => ours == theirs,
        };
        same_package && self.subdir == other.subdir
    }
}

impl Package {
    /// Without the parts that may be secret.
    pub fn shown(&self) -> String {
        match self {
            Self::Registry(module) => module.to_string(),
            Self::Git(url) => format!("git::{}", shown(url)),
            Self::Url(url) | Self::Oci(url) => shown(url),
            Self::S3(url) => format!("s3::{}", shown(url)),
            Self::Gcs(url) => format!("gcs::{}", shown(url)),
        }
    }
}

impl fmt::Display for RegistryModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path.join("/"))
    }
}

impl fmt::Display for ModuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let package = match &self.package {
            Package::Registry(module) => module.to_string(),
            Package::Git(url) => format!("git::{url}"),
            Package::Url(url) | Package::Oci(url) => url.to_string(),
            Package::S3(url) => format!("s3::{url}"),
            Package::Gcs(url) => format!("gcs::{url}"),
        };
        let (address, query) = split_query(&package);
        write!(f, "{address}{}{}{query}", if self.subdir.is_empty() { "" } else { "//" }, self.subdir)
    }
}

/// The query keeps its `?`.
fn split_query(text: &str) -> (&str, &str) {
    text.split_at(text.find('?').unwrap_or(text.len()))
}

/// Splits before the first `//` that is not the scheme's.
fn split_subdir(address: &str) -> (&str, &str) {
    let after_scheme = address.find("://").map_or(0, |at| at + "://".len());
    address.split_at(address[after_scheme..].find("//").map_or(address.len(), |at| after_scheme + at))
}

fn registry_module(address: &str) -> Option<RegistryModule> {
    let (host, path) = match address.split('/').collect::<Vec<_>>()[..] {
        [namespace, name, system] => (ProviderSource::DEFAULT_HOST, [namespace, name, system]),
        [host, namespace, name, system] if host.contains('.') && !host.contains('@') => {
            (host.strip_suffix(":443").unwrap_or(host), [namespace, name, system])
        }
        _ => return None,
    };
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    path.iter().all(is_name).then(|| RegistryModule { host: host.to_lowercase(), path: path.map(String::from) })
}

/// The repository that `github.com/owner/name/dir` or `git@host:path` stands for, and the directory within it.
fn short_form(address: &str) -> Option<(String, &str)> {
    if let [host @ ("github.com" | "bitbucket.org"), owner, name, ref inner @ ..] =
        address.splitn(4, '/').collect::<Vec<_>>()[..]
    {
        let name = name.strip_suffix(".git").unwrap_or(name);
        return Some((format!("https://{host}/{owner}/{name}.git"), inner.first().copied().unwrap_or_default()));
    }
    let (login, path) =
        address.split_once(':').filter(|(login, path)| login.contains('@') && !path.starts_with("//"))?;
    (!login.contains('/')).then(|| (format!("ssh://{login}/{}", path.trim_start_matches('/')), ""))
}

fn url(text: &str) -> Result<Url> {
    let parsed = if text.starts_with('/') { Url::parse(&format!("file://{text}")) } else { Url::parse(text) };
    parsed.or_else(|_| {
        invalid(
            "the source is not a registry address, a URL or a git repository. A local path must start with ./ or ../",
        )
    })
}

fn git_url(text: &str) -> Result<Url> {
    let url = url(text)?;
    if !["https", "http", "ssh", "git", "file"].contains(&url.scheme()) {
        return Err(Error::Unsupported(format!("git over {}", url.scheme())));
    }
    // git hands these on to ssh, which would take a leading dash for an option.
    if [url.username(), url.host_str().unwrap_or_default()].iter().any(|part| part.starts_with('-')) {
        return invalid("a repository's user and host must not start with a dash");
    }
    Ok(url)
}

/// An address in S3 or Cloud Storage that starts with its host. OpenTofu records it with the bucket in the path.
fn bucket_short_form(address: &str, query: &str) -> Result<Option<Package>> {
    let Some((host, path)) = address.split_once('/') else { return Ok(None) };
    if host.ends_with(".googleapis.com") {
        return Ok(Some(Package::Gcs(web_url(&format!("https://www.googleapis.com/{path}{query}"))?)));
    }
    // Other hosts of AWS, such as an API gateway's, may serve a registry.
    if !host.ends_with(".amazonaws.com") || !host.split('.').any(|label| label == "s3" || label.starts_with("s3-")) {
        return Ok(None);
    }
    let service = ["s3.", "s3-"].iter().filter_map(|label| host.rfind(&format!(".{label}"))).max();
    let address = service.map_or_else(|| address.into(), |at| format!("{}/{}/{path}", &host[at + 1..], &host[..at]));
    Ok(Some(Package::S3(web_url(&format!("https://{address}{query}"))?)))
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map_or_else(|| invalid("the address of a bucket must be an http or https URL"), Ok)
}

fn plain_package(text: &str) -> Result<Package> {
    let url = url(text)?;
    match url.scheme() {
        "http" | "https" | "file" => Ok(Package::Url(url)),
        "oci" => Ok(Package::Oci(url)),
        "s3" => invalid("write an address in S3 as s3::https://BUCKET.s3.REGION.amazonaws.com/KEY"),
        "gs" | "gcs" => {
            invalid("write an address in Cloud Storage as gcs::https://www.googleapis.com/storage/v1/BUCKET/PATH")
        }
        "git" => git_url(text).map(Package::Git),
        other => Err(Error::Unsupported(format!("modules from {other}:// sources"))),
    }
}

fn clean_subdir(subdir: &str) -> Result<String> {
    let mut steps = Vec::new();
    for step in Path::new(subdir).components() {
        match step {
            Component::Normal(name) => steps.push(name.to_string_lossy()),
            Component::ParentDir if steps.pop().is_none() => {
                return invalid("the directory after // lies outside the package");
            }
            _ => {}
        }
    }
    Ok(steps.join("/"))
}

/// Takes a parameter that is meant for us out of the URL. The rest stay byte for byte, since they may be signed.
pub fn take_parameter(url: &mut Url, name: &str) -> Option<String> {
    let value = url.query_pairs().find(|(key, _)| key == name)?.1.into_owned();
    let rest: Vec<_> = url.query()?.split('&').filter(|pair| pair.split('=').next() != Some(name)).collect();
    let rest = rest.join("&");
    url.set_query(Some(&*rest).filter(|rest| !rest.is_empty()));
    Some(value)
}

/// The kind of archive that `?archive=` or the file's name says this is, if it is one.
pub fn take_format(url: &mut Url) -> Result<Option<Format>> {
    let asked = take_parameter(url, "archive");
    let name = asked.as_ref().map_or_else(|| url.path().to_owned(), |kind| format!(".{kind}"));
    let has = |endings: &[&'static str]| endings.iter().copied().find(|ending| name.ends_with(&format!(".{ending}")));
    let formats = [(&["zip"][..], Format::Zip), (&["tar.gz", "tgz"], Format::TarGz), (&["tar"], Format::Tar)];
    if let Some((_, format)) = formats.into_iter().find(|(endings, _)| has(endings).is_some()) {
        return Ok(Some(format));
    }
    match asked.as_deref().or(has(&["tar.bz2", "tbz2", "tar.xz", "txz", "tar.zst", "tzst"])) {
        Some(kind) => Err(Error::Unsupported(format!("{kind} archives; use zip or tar.gz"))),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_have_one_normal_form() {
        for (written, normal) in [
            ("acme/net/aws", "registry.opentofu.org/acme/net/aws"),
            ("Example.com:8443/acme/net/aws//a/./b/", "example.com:8443/acme/net/aws//a/b"),
            ("github.com/acme/net", "git::https://github.com/acme/net.git"),
            ("github.com/acme/net/aws", "git::https://github.com/acme/net.git//aws"),
            ("github.com/acme/net.git//a?ref=v1", "git::https://github.com/acme/net.git//a?ref=v1"),
            ("git@example.com:acme/net.git//a?ref=x/y", "git::ssh://git@example.com/acme/net.git//a?ref=x/y"),
            ("git::me@example.com:net.git", "git::ssh://me@example.com/net.git"),
            ("git::https://me:pw@example.com/net.git", "git::https://me:pw@example.com/net.git"),
            ("git::/srv/net//a", "git::file:///srv/net//a"),
            ("https://example.com/net//*?archive=tgz", "https://example.com/net//*?archive=tgz"),
            ("b.s3-eu-west-1.amazonaws.com/a/b/c", "s3::https://s3-eu-west-1.amazonaws.com/b/a/b/c"),
            ("b.s3.eu-west-1.amazonaws.com/n.zip//a", "s3::https://s3.eu-west-1.amazonaws.com/b/n.zip//a"),
            ("a.execute-api.us-east-1.amazonaws.com/b/c/aws", "a.execute-api.us-east-1.amazonaws.com/b/c/aws"),
            ("s3::s3.amazonaws.com/b/n.zip?version=1", "s3::https://s3.amazonaws.com/b/n.zip?version=1"),
            ("www.googleapis.com/storage/v1/b/n.zip", "gcs::https://www.googleapis.com/storage/v1/b/n.zip"),
            ("oci://example.com/net//a?tag=v1", "oci://example.com/net//a?tag=v1"),
            ("/srv/net.zip", "file:///srv/net.zip"),
        ] {
            let source = ModuleSource::parse(written).unwrap();
            assert_eq!(source.to_string(), normal);
            assert_eq!(ModuleSource::parse(normal).unwrap(), source);
        }
    }

    #[test]
    fn other_sources_are_refused_by_name() {
        for (written, cause) in [
            ("modules/net", "must start with ./"),
            ("hg::https://example.com/net", "hg::"),
            ("s3://bucket/net.zip", "s3::https://"),
            ("gcs::file:///net.zip", "http or https"),
            ("ftp://example.com/net", "ftp://"),
            ("git::ext::sh -c true", "git over ext"),
            ("git::--upload-pack=true", "not a registry address"),
            ("git::ssh://-oProxyCommand=true/net", "dash"),
            ("git::-oProxyCommand=true@example.com:net", "dash"),
            ("acme/net/aws//a/../..", "outside the package"),
        ] {
            let error = ModuleSource::parse(written).unwrap_err().to_string();
            assert!(error.contains(cause), "{written}: {error}");
        }
    }
}
