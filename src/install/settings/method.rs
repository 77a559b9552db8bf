//! One method in `provider_installation`: a place that providers come from, and which providers it is for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use url::Url;

use super::syntax::{Entry, Mistake};
use super::template::{RepositoryTemplate, SYMBOLS};
use crate::address::ProviderSource;
use crate::install::network::is_public;

/// Where providers come from.
#[derive(Clone, Debug)]
pub enum Origin {
    /// The registry that the provider's address names.
    Direct,
    Directory(PathBuf),
    NetworkMirror(Url),
    OciMirror(RepositoryTemplate),
}

#[derive(Clone, Debug)]
pub struct Method {
    pub origin: Origin,
    pub download_retries: Option<u32>,
    /// Whether a network mirror's checksums for other platforms go into the lock file.
    pub trusts_all_hashes: bool,
    /// Empty for all providers.
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

/// `[HOST/]NAMESPACE/NAME`, in which any part may be `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern(Vec<String>);

impl Pattern {
    fn part(&self, at: usize) -> &str {
        (at + self.0.len()).checked_sub(3).map_or(ProviderSource::DEFAULT_HOST, |at| &self.0[at])
    }

    fn matches(&self, source: &ProviderSource) -> bool {
        let public = is_public(&source.host);
        let mut parts = self.0.iter().rev().zip([&source.name, &source.namespace, &source.host]);
        (public || self.0.len() == 3) && parts.all(|(pattern, part)| pattern == "*" || **pattern == **part)
    }
}

impl Method {
    pub fn for_all(origin: Origin) -> Self {
        Self { origin, download_retries: None, trusts_all_hashes: false, include: Vec::new(), exclude: Vec::new() }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.origin, Origin::Direct)
    }

    /// Whether it can have different packages for addresses that differ only in their host.
    pub fn tells_hosts_apart(&self) -> bool {
        !matches!(&self.origin, Origin::OciMirror(template) if !template.uses("hostname"))
    }

    /// Whether `include` allows only one value for this part of an address: 0 for the host, up to 2 for the name.
    fn fixes(&self, part: usize) -> bool {
        let values: BTreeSet<_> = self.include.iter().map(|pattern| pattern.part(part)).collect();
        values.len() == 1 && !values.contains("*")
    }

    pub fn covers(&self, source: &ProviderSource) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(source));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

impl Origin {
    pub fn network_mirror(url: &str) -> Option<Self> {
        Url::parse(url).ok().filter(|url| url.scheme() == "https").map(Self::NetworkMirror)
    }
}

pub fn read(block: &Entry) -> Result<Method, Mistake> {
    let argument = |name| block.get(name)?.ok_or_else(|| block.mistake(&format!("needs a {name}")))?.text();
    let (origin, own_argument) = match &*block.key {
        "direct" => (Origin::Direct, None),
        "filesystem_mirror" => (Origin::Directory(argument("path")?.into()), Some("path")),
        "network_mirror" => {
            let origin = Origin::network_mirror(argument("url")?);
            (origin.ok_or_else(|| block.mistake("needs an https url"))?, Some("url"))
        }
        "oci_mirror" => {
            let template = RepositoryTemplate::parse(argument("repository_template")?);
            let template =
                template.map_err(|cause| block.mistake(&format!("has a repository_template that {cause}")))?;
            (Origin::OciMirror(template), Some("repository_template"))
        }
        _ => {
            let supported = "direct, filesystem_mirror, network_mirror, oci_mirror or dev_overrides";
            return Err(block.mistake(&format!("is not supported; use {supported}")));
        }
    };
    let mut method = Method::for_all(origin);
    for entry in block.entries()? {
        match &*entry.key {
            "include" => method.include = read_patterns(entry)?,
            "exclude" => method.exclude = read_patterns(entry)?,
            "download_retry_count" => method.download_retries = Some(entry.count()?),
            "trust_all_hashes" if block.key == "network_mirror" => method.trusts_all_hashes = entry.flag()?,
            name if Some(name) == own_argument => {}
            _ => return Err(entry.mistake(&format!("is not supported in {}", block.key))),
        }
    }
    // Otherwise two providers would share a repository, and one would be installed as the other.
    if let Origin::OciMirror(template) = &method.origin
        && let Some((_, symbol)) = SYMBOLS.iter().enumerate().find(|(at, it)| !template.uses(it) && !method.fixes(*at))
    {
        return Err(
            block.mistake(&format!("must have ${{{symbol}}} in its repository_template, or include only one {symbol}"))
        );
    }
    Ok(method)
}

fn read_patterns(entry: &Entry) -> Result<Vec<Pattern>, Mistake> {
    let pattern = |text: &str| {
        let parts: Vec<_> = text.split('/').map(str::to_lowercase).collect();
        if (2..=3).contains(&parts.len()) && parts.iter().all(|part| part == "*" || !part.contains('*')) {
            return Ok(Pattern(parts));
        }
        Err(entry.mistake(&format!("has {text:?}, which is not [HOST/]NAMESPACE/NAME with * for whole parts")))
    };
    entry.texts()?.into_iter().map(pattern).collect()
}
