//! One method in `provider_installation`: a place that providers come from, and which providers it is for.

use std::path::PathBuf;

use url::Url;

use super::syntax::{Entry, Mistake};
use crate::address::ProviderSource;
use crate::install::network::is_public;

/// Where providers come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The registry that the provider's address names.
    Direct,
    Directory(PathBuf),
    NetworkMirror(Url),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    pub origin: Origin,
    /// Empty for all providers.
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

/// `[HOST/]NAMESPACE/NAME`, in which any part may be `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern(Vec<String>);

impl Pattern {
    fn matches(&self, source: &ProviderSource) -> bool {
        let public = is_public(&source.host);
        let mut parts = self.0.iter().rev().zip([&source.name, &source.namespace, &source.host]);
        (public || self.0.len() == 3) && parts.all(|(pattern, part)| pattern == "*" || **pattern == **part)
    }
}

impl Method {
    pub fn for_all(origin: Origin) -> Self {
        Self { origin, include: Vec::new(), exclude: Vec::new() }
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
        _ => {
            let supported = "direct, filesystem_mirror, network_mirror or dev_overrides";
            return Err(block.mistake(&format!("is not supported; use {supported}")));
        }
    };
    let mut method = Method::for_all(origin);
    for entry in block.entries()? {
        match &*entry.key {
            "include" => method.include = read_patterns(entry)?,
            "exclude" => method.exclude = read_patterns(entry)?,
            name if Some(name) == own_argument => {}
            _ => return Err(entry.mistake(&format!("is not supported in {}", block.key))),
        }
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
