//! Names of providers and of their configurations.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::{InstanceKey, ModulePath, dot};
use crate::Str;

/// `registry.opentofu.org/hashicorp/aws`.
///
/// The two public registries name the same providers, so they compare equal, while each prints as it was found.
#[derive(Clone, Debug)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

/// A provider block: `module.a.provider["registry.opentofu.org/hashicorp/aws"].west`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderConfigAddr {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
}

/// One instance of a provider block, which has a key if the block has `for_each`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderInstanceAddr {
    pub config: ProviderConfigAddr,
    pub key: InstanceKey,
}

impl ProviderSource {
    pub const DEFAULT_HOST: &str = "registry.opentofu.org";
    pub const TERRAFORM_HOST: &str = "registry.terraform.io";

    pub fn new(host: &str, namespace: &str, name: &str) -> Self {
        Self { host: host.into(), namespace: namespace.into(), name: name.into() }
    }

    /// The provider of `terraform_data` and `terraform_remote_state`.
    pub fn terraform() -> Self {
        Self::new("terraform.io", "builtin", "terraform")
    }

    /// The simulated cloud.
    pub fn sim() -> Self {
        Self::new(Self::DEFAULT_HOST, "settle", "sim")
    }

    /// What a local name stands for when no `required_providers` entry says.
    pub fn implied(local_name: &str) -> Self {
        match local_name {
            "terraform" => Self::terraform(),
            "sim" => Self::sim(),
            _ => Self::new(Self::DEFAULT_HOST, "hashicorp", local_name),
        }
    }

    /// Whether the engine has this provider without installing anything.
    pub fn is_built_in(&self) -> bool {
        *self == Self::terraform() || *self == Self::sim()
    }

    fn identity(&self) -> (&str, &str, &str) {
        let host = if &*self.host == Self::TERRAFORM_HOST { Self::DEFAULT_HOST } else { &self.host };
        (host, &self.namespace, &self.name)
    }
}

impl PartialEq for ProviderSource {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ProviderSource {}

impl PartialOrd for ProviderSource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ProviderSource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for ProviderSource {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl fmt::Display for ProviderConfigAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}provider[\"{}\"]", self.module, dot(!self.module.is_root()), self.source)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

impl fmt::Display for ProviderInstanceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.config, self.key)
    }
}
