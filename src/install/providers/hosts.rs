//! Which of the two public registries a provider comes from, and how the lock file stays usable for Terraform.
//!
//! Invariant: Terraform's registry is asked only for a provider whose source names it, or if the user opts in. An
//! entry under Terraform's host never gets the checksums of another build than the one that it locked.

use std::collections::{BTreeMap, BTreeSet};

use super::Requirements;
use super::lock_file::{self, LockFile, Locked};
use super::package::short_name;
use crate::Str;
use crate::address::ProviderSource;
use crate::config::{Config, Dialect};
use crate::diagnostic::Diagnostic;
use crate::install::network::is_public;
use crate::install::settings::{Settings, TERRAFORM_REGISTRY_VARIABLE};

/// What a configuration and its state say of the hosts of their providers.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    /// The host of each provider whose `source` spells one out.
    named: BTreeMap<ProviderSource, Str>,
    /// Whether the user or the state says that Terraform works here too.
    pub shared_with_terraform: bool,
}

pub fn is_terraforms(source: &ProviderSource) -> bool {
    &*source.host == ProviderSource::TERRAFORM_HOST
}

pub fn under(host: &str, source: &ProviderSource) -> ProviderSource {
    ProviderSource { host: host.into(), ..source.clone() }
}

impl Hosts {
    /// `stored` are the providers of the state.
    pub fn of(config: &Config, stored: &Requirements) -> Self {
        let mut hosts = Self::default();
        hosts.add_named_in(config);
        hosts.shared_with_terraform =
            config.dialect == Dialect::Terraform || stored.keys().any(|source| hosts.is_terraforms_default(source));
        hosts
    }

    pub fn add_named_in(&mut self, config: &Config) {
        let required = config.modules.values().flat_map(|module| module.required_providers.values());
        for source in required.filter(|required| required.names_host).map(|required| &required.source) {
            self.named.entry(source.clone()).or_insert_with(|| source.host.clone());
        }
    }

    /// Whether it has Terraform's host only because Terraform wrote it.
    fn is_terraforms_default(&self, source: &ProviderSource) -> bool {
        is_terraforms(source) && !self.named.contains_key(source)
    }

    /// Those of `required` that come from Terraform's registry.
    pub(super) fn for_terraforms_registry(
        &self,
        required: &Requirements,
        lock: &LockFile,
        settings: &Settings,
    ) -> BTreeSet<ProviderSource> {
        let is_allowed = |source: &ProviderSource| match self.named.get(source) {
            Some(host) => &**host == ProviderSource::TERRAFORM_HOST,
            // What is locked for OpenTofu alone has that registry's checksums.
            None => settings.terraform_registry && lock.get(source).is_none_or(|locked| is_terraforms(&locked.source)),
        };
        let public = required.keys().filter(|source| is_public(&source.host));
        public.map(|source| under(ProviderSource::TERRAFORM_HOST, source)).filter(is_allowed).collect()
    }

    /// Puts `locked` into `lock`, and sees to it that Terraform would choose the same version. Gives a warning.
    pub(super) fn record(&self, locked: Locked, before: &LockFile, lock: &mut LockFile) -> Option<Diagnostic> {
        let source = locked.source.clone();
        lock.insert(locked.clone());
        if is_terraforms(&source) {
            lock.retain(|other| other.source != source || other.version == locked.version);
            return None;
        }
        if &*source.host != ProviderSource::DEFAULT_HOST {
            return None;
        }

        // Terraform fills in the checksums of its own packages.
        let twin = under(ProviderSource::TERRAFORM_HOST, &source);
        let for_terraform = Locked { source: twin.clone(), hashes: BTreeSet::new(), ..locked.clone() };
        match (before.exactly(&source), before.exactly(&twin)) {
            (None, None) if !self.named.contains_key(&source) && self.is_shared(before) => {
                lock.insert(for_terraform);
                None
            }
            (_, None) => None,
            (None, Some(theirs)) if theirs.version == locked.version => {
                (!theirs.hashes.is_empty() && theirs.hashes.is_disjoint(&locked.hashes)).then(|| another_build(&locked))
            }
            (_, Some(theirs)) if theirs.version == locked.version => None,
            (Some(ours), Some(theirs)) if ours.version == locked.version => Some(disagreement(ours, theirs)),
            (_, Some(_)) => {
                lock.insert(for_terraform);
                None
            }
        }
    }

    fn is_shared(&self, lock: &LockFile) -> bool {
        let has_own_entry =
            lock.entries().any(|locked| self.is_terraforms_default(&locked.source) && !locked.hashes.is_empty());
        self.shared_with_terraform || lock.is_terraforms() || has_own_entry
    }
}

fn another_build(locked: &Locked) -> Diagnostic {
    let detail = format!(
        "{} locks {} v{} for Terraform, whose registry is for use with Terraform only. That version has been taken \
         from {} instead. Terraform's checksums do not cover this build, so it has an entry of its own, beside \
         Terraform's.\n\nIf you may use Terraform's registry, set {TERRAFORM_REGISTRY_VARIABLE}=1.",
        lock_file::NAME,
        short_name(&locked.source),
        locked.version,
        ProviderSource::DEFAULT_HOST
    );
    Diagnostic::warning(format!("Provider {} is OpenTofu's build", short_name(&locked.source)), detail)
}

fn disagreement(ours: &Locked, theirs: &Locked) -> Diagnostic {
    let detail = format!(
        "{} has {} at {}, which settle uses, and {} at {}, which Terraform uses. Delete the entry that is out of date, \
         and run `settle init` again.",
        lock_file::NAME,
        ours.source,
        ours.version,
        theirs.source,
        theirs.version
    );
    Diagnostic::warning(format!("Provider {} is locked at two versions", short_name(&ours.source)), detail)
}
