//! `.terraform.lock.hcl`: the version that was chosen for each provider, and the checksums of its packages.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use semver::Version;

use super::package::Build;
use crate::Str;
use crate::address::{ProviderSource, quote};
use crate::config::syntax::{Block, Expr, ExprKind};
use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::install::files;

pub const NAME: &str = ".terraform.lock.hcl";

/// The same as OpenTofu's, so that the file does not change when the engine does.
const HEADER: &str =
    "# This file is maintained automatically by \"tofu init\".\n# Manual edits may be lost in future updates.\n";

#[derive(Clone, Debug)]
pub struct LockFile {
    /// The comment at the top, as it was found.
    header: String,
    /// By address as it is written, so that a provider may be here under both public registries.
    entries: BTreeMap<(Str, ProviderSource), Locked>,
}

#[derive(Clone, Debug)]
pub struct Locked {
    pub source: ProviderSource,
    pub version: Version,
    /// Only a note for the reader.
    pub constraints: String,
    /// Empty if any package will do.
    pub hashes: BTreeSet<String>,
}

impl Locked {
    pub fn build(&self, platform: &str) -> Build {
        Build { source: self.source.clone(), version: self.version.clone(), platform: platform.into() }
    }

    pub fn accepts(&self, hashes: &[&String]) -> bool {
        self.hashes.is_empty() || hashes.iter().any(|hash| self.hashes.contains(*hash))
    }
}

impl LockFile {
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(NAME);
        if path.exists() {
            return Self::parse(&crate::config::read_source(&path, NAME)?);
        }
        Ok(Self { header: HEADER.into(), entries: BTreeMap::new() })
    }

    fn parse(source: &Arc<Source>) -> Result<Self> {
        let body = crate::config::parse_body(source)?;
        if let Some(attribute) = body.attributes.first() {
            return Err(invalid("Only provider blocks belong here.", &attribute.name_span).into());
        }
        let comment = source.text.trim_start_matches('\u{feff}').lines().take_while(|line| line.starts_with('#'));
        let mut file = Self { header: comment.flat_map(|line| [line, "\n"]).collect(), entries: BTreeMap::new() };
        // `module` blocks are reserved for later use, and every engine passes over them.
        for block in body.blocks.iter().filter(|block| &*block.kind != "module") {
            if let Some(earlier) = file.insert(read_entry(block)?) {
                return Err(invalid(&format!("{} is locked twice.", earlier.source), &block.body.span).into());
            }
        }
        Ok(file)
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        files::write(&dir.join(NAME), &self.to_string())
            .map_err(|error| error.report("Could not write the lock file").into())
    }

    /// The entry under this very host, or else under the other public registry.
    pub fn get(&self, source: &ProviderSource) -> Option<&Locked> {
        let hosts = [&*source.host, ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST];
        hosts.into_iter().find_map(|host| self.entries.get(&(host.into(), source.clone())))
    }

    pub fn exactly(&self, source: &ProviderSource) -> Option<&Locked> {
        self.entries.get(&(source.host.clone(), source.clone()))
    }

    /// The entry for the same version under the other public registry.
    pub fn twin_of(&self, locked: &Locked) -> Option<&Locked> {
        self.entries().find(|it| {
            it.source == locked.source && it.source.host != locked.source.host && it.version == locked.version
        })
    }

    /// `chosen` under the host of `source`, with the checksums that this file has there for that version.
    pub fn entry_like(&self, chosen: &Locked, source: &ProviderSource) -> Locked {
        let known = self.exactly(source).filter(|known| known.version == chosen.version);
        Locked {
            source: source.clone(),
            hashes: known.map(|known| known.hashes.clone()).unwrap_or_default(),
            ..chosen.clone()
        }
    }

    /// Whether Terraform was the last to write the whole file.
    pub fn is_terraforms(&self) -> bool {
        self.header.contains("\"terraform init\"")
    }

    pub fn entries(&self) -> impl Iterator<Item = &Locked> {
        self.entries.values()
    }

    pub fn insert(&mut self, locked: Locked) -> Option<Locked> {
        self.entries.insert((locked.source.host.clone(), locked.source.clone()), locked)
    }

    pub fn retain(&mut self, keep: impl Fn(&Locked) -> bool) {
        self.entries.retain(|_, locked| keep(locked));
    }

    /// Whether the two allow the same packages.
    pub fn same_as(&self, other: &Self) -> bool {
        let same = |(ours, theirs): (&Locked, &Locked)| ours.version == theirs.version && ours.hashes == theirs.hashes;
        self.entries.keys().eq(other.entries.keys()) && self.entries().zip(other.entries()).all(same)
    }
}

fn invalid(detail: &str, span: &Span) -> Diagnostic {
    Diagnostic::error("Invalid lock file", detail).at(span)
}

fn read_entry(block: &Block) -> Result<Locked, Diagnostic> {
    let span = &block.body.span;
    let ("provider", [address], []) = (&*block.kind, &*block.labels, &*block.body.blocks) else {
        return Err(invalid("Expected a block of the form provider \"ADDRESS\" { ... }.", span));
    };
    let source = address.parse().map_err(|error| invalid(&format!("{error}."), span))?;
    let (mut version, mut constraints, mut hashes) = (None, String::new(), BTreeSet::new());
    for attribute in &block.body.attributes {
        let value = &*attribute.value;
        match (&*attribute.name, &value.kind) {
            ("version", _) => {
                let parsed = Version::parse(&text(value)?);
                version = Some(parsed.map_err(|_| invalid("A version has the form 1.2.3.", &value.span))?);
            }
            ("constraints", _) => constraints = text(value)?,
            ("hashes", ExprKind::Tuple(items)) => hashes = items.iter().map(text).collect::<Result<_, _>>()?,
            _ => return Err(invalid("Expected version, constraints or a list of hashes.", &attribute.name_span)),
        }
    }
    Ok(Locked {
        source,
        version: version.ok_or_else(|| invalid("The version is missing.", span))?,
        constraints,
        hashes,
    })
}

fn text(expr: &Expr) -> Result<String, Diagnostic> {
    let literal = if let ExprKind::Literal(value) = &expr.kind { value.as_str() } else { None };
    literal.map(ToString::to_string).ok_or_else(|| invalid("Expected a plain string.", &expr.span))
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.header)?;
        for Locked { source, version, constraints, hashes } in self.entries() {
            writeln!(f, "\nprovider \"{source}\" {{")?;
            if constraints.is_empty() {
                writeln!(f, "  version = \"{version}\"")?;
            } else {
                writeln!(f, "  version     = \"{version}\"\n  constraints = {}", quote(constraints))?;
            }
            if !hashes.is_empty() {
                f.write_str("  hashes = [\n")?;
                hashes.iter().try_for_each(|hash| writeln!(f, "    {},", quote(hash)))?;
                f.write_str("  ]\n")?;
            }
            f.write_str("}\n")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH_HOSTS: &str = r#"# Kept as it is.

provider "registry.opentofu.org/acme/a" {
  version     = "1.0.0"
  constraints = "~> 1.0"
  hashes = [
    "h1:x",
    "zh:y",
  ]
}

provider "registry.terraform.io/acme/a" {
  version = "2.0.0"
}

provider "registry.terraform.io/acme/b" {
  version = "3.0.0-rc1"
}
"#;

    #[test]
    fn a_file_is_written_as_it_was_read() {
        for text in [BOTH_HOSTS.to_owned(), format!("\u{feff}{}", BOTH_HOSTS.replace('\n', "\r\n").trim_end())] {
            assert_eq!(LockFile::parse(&Source::new(NAME, text)).unwrap().to_string(), BOTH_HOSTS);
        }
    }

    #[test]
    fn one_public_registry_stands_in_for_the_other() {
        let file = LockFile::parse(&Source::new(NAME, BOTH_HOSTS)).unwrap();
        for (address, major) in [
            ("acme/a", Some(1)),
            ("registry.terraform.io/acme/a", Some(2)),
            ("acme/b", Some(3)),
            ("a.com/acme/a", None),
        ] {
            assert_eq!(file.get(&address.parse().unwrap()).map(|locked| locked.version.major), major, "{address}");
        }
    }

    #[test]
    fn mistakes_are_refused_at_their_line() {
        for (from, to, line) in
            [("\"1.0.0\"", "\"../..\"", 4), ("\"h1:x\"", "1", 7), ("acme/b", "acme/a", 16), ("hashes", "sums", 6)]
        {
            let errors = LockFile::parse(&Source::new(NAME, BOTH_HOSTS.replace(from, to))).unwrap_err();
            assert_eq!(errors[0].span.as_ref().unwrap().line(), line, "{errors:?}");
        }
    }
}
