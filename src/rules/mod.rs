//! What is known of each cloud, as data: errors, global IDs and relations.
//!
//! Invariant: the built-in packs and the user's `settle.hcl` have one format and one reader.
//! Where an expression in them cannot be worked out, nothing is claimed.

mod checks;
mod classify;
mod document;
mod entry;
mod error_rule;
mod formula;
mod marker;
mod packs;
mod reader;
mod selector;
mod site;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

pub use checks::{Check, Level};
use document::Document;
pub use entry::{Fact, Lookup, ProviderEntry, Tie, TypeEntry};
use packs::Topic;
pub use site::{GlobalId, Site};
pub use view::Link;

use crate::Str;
use crate::address::{InstanceAddr, ProviderSource};
use crate::diagnostic::{Result, Source};
use crate::scheduler::{Pacing, Reason};

/// The user's `settle.hcl` over the built-in packs. A pack is parsed, and a pattern compiled, only when first needed.
#[derive(Default)]
pub struct Rules {
    user: Document,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Create,
    /// A refresh, an import, a data source or a plan call.
    Read,
    Update,
    Delete,
    /// A provisioner. Only the user's rules that ask for it apply, and no marker.
    Provision,
}

/// The call that met an error.
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    /// The provider's type, such as `aws`.
    pub provider: &'a str,
    pub type_name: &'a str,
    pub address: Option<&'a InstanceAddr>,
    pub activity: Activity,
    pub message: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Retry(Reason),
    Permanent,
    Unrecognised,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub class: Class,
    /// Names the rule and where it is from.
    pub rule: Option<Str>,
    pub needs_suspect: bool,
    /// The request may have taken effect, so a create that returned no object is in doubt. Set for any class.
    pub leaves_doubt: bool,
    /// The error says that the name is taken.
    pub already_exists: bool,
    /// A half-made object may be deleted and made again.
    pub recreate: bool,
    pub pacing: Pacing,
}

/// What is known of a resource type besides its errors and relations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// Its objects exist only in the state, or making one again is harmless, so a create is never in doubt.
    pub repeatable: bool,
    /// A read may miss an object that was created moments ago.
    pub lagging: bool,
}

impl Rules {
    pub fn new(settle_hcl: Option<&Arc<Source>>) -> Result<Self> {
        let Some(source) = settle_hcl else { return Ok(Self::default()) };
        let mut user = Document::read(source, document::Origin::User)?;
        user.lay_over_packs()?;
        Ok(Self { user })
    }

    /// Cheap enough to ask for every instance.
    pub fn traits(&self, provider: &ProviderSource, type_name: &str) -> Traits {
        let entry = self.type_entry(provider, type_name);
        let repeatable = entry.and_then(|entry| entry.repeatable).or_else(|| self.provider_entry(provider)?.repeatable);
        Traits {
            repeatable: repeatable.unwrap_or(false),
            lagging: entry.and_then(|entry| entry.lagging).unwrap_or(false),
        }
    }

    pub fn type_entry(&self, provider: &ProviderSource, type_name: &str) -> Option<&TypeEntry> {
        let users = self.user.types.get(type_name);
        users.or_else(|| packs::of(&provider.name, Topic::Types).find_map(|pack| pack.types.get(type_name)))
    }

    pub fn provider_entry(&self, provider: &ProviderSource) -> Option<&ProviderEntry> {
        self.user.providers.get(&provider.name).or_else(|| packs::provider_entry(&provider.name))
    }
}
