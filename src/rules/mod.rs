//! What is known of each cloud, as data: errors, global IDs and relations.
//!
//! Invariant: the built-in packs and the user's `settle.hcl` have one format and one reader.
//! Where an expression in them cannot be worked out, nothing is claimed.

mod checks;
mod classify;
mod document;
mod entry;
mod error_rule;
mod evidence;
mod file_id;
mod files;
mod formula;
mod gist;
mod limits;
mod location;
mod marker;
mod mentions;
mod missing;
mod nouns;
mod packs;
mod patience;
mod reader;
mod retry_marks;
mod search;
mod selector;
#[cfg(test)]
mod tests;
mod user_names;
mod view;
mod waits;

use std::sync::Arc;

pub use checks::{Check, Level};
use document::{Document, Entries};
pub use entry::{Fact, Lookup, ProviderEntry, RelationKind, TypeEntry};
pub use files::includes;
pub use gist::error_code;
pub use location::{GlobalId, ProviderLocation};
pub use mentions::{Token, mentioned_in_value, token};
pub use missing::has_argument;
pub use nouns::{Words, is_unique_name};
use packs::Topic;
pub use patience::Patience;
pub use retry_marks::RetryMarks;
pub use search::Search;
pub use view::Link;

use crate::Str;
use crate::address::{InstanceAddr, ProviderSource};
use crate::diagnostic::{Diagnostics, Result, Source};
use crate::scheduler::{Pacing, Reason};
use crate::value::Value;

/// The user's `settle.hcl` over the built-in packs. A pack is parsed, and a pattern compiled, only when first needed.
#[derive(Default)]
pub struct Rules {
    user: Document,
    /// The user's entries, with what they leave unsaid taken from the packs.
    over_packs: Entries,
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
    /// An action that is invoked. The same holds.
    Invoke,
}

impl Activity {
    /// Whether doing it again may repeat what it did, so that only the user can allow that.
    fn runs_once(self) -> bool {
        matches!(self, Self::Provision | Self::Invoke)
    }
}

/// The call that met an error.
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    pub provider: &'a ProviderSource,
    pub type_name: &'a str,
    pub address: Option<&'a InstanceAddr>,
    pub activity: Activity,
    pub message: &'a str,
    /// The object's configuration or its stored value: the user's names, which say nothing of the error.
    pub arguments: Option<&'a Value>,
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
    /// An earlier call of this very create made the object, so one with that name is ours. Implies `leaves_doubt`.
    pub made_object: bool,
    /// The API call that failed was a read or a wait, not a write.
    pub in_read: bool,
    /// The caller was denied access, which is lag if that has just been granted. Set for any class.
    pub is_denial: bool,
    /// The error says that the name is taken.
    pub already_exists: bool,
    /// A half-made object may be deleted and made again.
    pub recreate: bool,
    pub pacing: Pacing,
}

impl Ruling {
    /// For an error on which no rule has a say.
    pub fn of_class(class: Class) -> Self {
        Self {
            class,
            rule: None,
            needs_suspect: false,
            leaves_doubt: false,
            made_object: false,
            in_read: false,
            is_denial: false,
            already_exists: false,
            recreate: false,
            pacing: Pacing::default(),
        }
    }
}

/// What is known of a resource type besides its errors and relations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// Its objects exist only in the state, or making one again is harmless, so a create is never in doubt.
    pub repeatable: bool,
    /// A read may miss an object that was created moments ago.
    pub lagging: bool,
    /// The provider as a whole reaches no cloud.
    pub stateless: bool,
}

impl Rules {
    /// Of the user's files, each counts for more than those after it.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a Arc<Source>>) -> Result<Self> {
        let mut user = Document::default();
        let mut problems = Diagnostics::default();
        for source in files {
            if let Some(document) = problems.keep(Document::read(source, document::Origin::User)) {
                user.add_weaker(document);
            }
        }
        problems.or(())?;
        Ok(Self { over_packs: user.over_packs()?, user })
    }

    pub fn patience(&self) -> Patience {
        self.user.patience
    }

    /// Cheap enough to ask for every instance.
    pub fn traits(&self, provider: &ProviderSource, type_name: &str) -> Traits {
        let entry = self.type_entry(provider, type_name);
        let stateless = self.provider_entry(provider).and_then(|entry| entry.repeatable).unwrap_or(false);
        Traits {
            repeatable: entry.and_then(|entry| entry.repeatable).unwrap_or(stateless),
            lagging: entry.and_then(|entry| entry.lagging).unwrap_or(false),
            stateless,
        }
    }

    pub fn type_entry(&self, provider: &ProviderSource, type_name: &str) -> Option<&TypeEntry> {
        let Some(name) = self.pack_name(provider) else { return self.user.types.get(type_name) };
        let users = self.over_packs.types.get(type_name);
        users.or_else(|| packs::of(name, Topic::Types).find_map(|pack| pack.types.get(type_name)))
    }

    /// Where to look for an object of the type after a doubtful create.
    pub fn search(&self, provider: &ProviderSource, type_name: &str) -> Option<&Search> {
        let built_in =
            || packs::of(self.pack_name(provider)?, Topic::Searches).find_map(|it| it.searches.get(type_name));
        self.user.searches.get(type_name).or_else(built_in)
    }

    pub fn provider_entry(&self, provider: &ProviderSource) -> Option<&ProviderEntry> {
        let Some(name) = self.pack_name(provider) else { return self.user.providers.get(&provider.name) };
        self.over_packs.providers.get(name).or_else(|| packs::provider_entry(name))
    }

    /// Whether the provider reaches a cloud, and a pack can tell that cloud's lag from its other errors.
    pub fn knows_lag_of(&self, provider: &ProviderSource) -> bool {
        let has_rules = |name| packs::of(name, Topic::Errors).next().is_some();
        self.pack_name(provider).is_some_and(has_rules) && !self.traits(provider, "").stateless
    }

    /// The name under which the packs know this provider, if its publisher is known or the user vouches for it.
    fn pack_name<'a>(&'a self, provider: &'a ProviderSource) -> Option<&'a str> {
        let vouched = self.user.providers.iter().find(|(_, entry)| entry.sources.contains(provider));
        match vouched {
            Some((name, _)) => Some(name),
            None => packs::is_well_known(provider).then_some(&*provider.name),
        }
    }

    /// The pack that the provider is likely to be a copy of. That is enough for what only makes settle more careful.
    fn family<'a>(&'a self, provider: &'a ProviderSource) -> &'a str {
        self.pack_name(provider).unwrap_or(&provider.name)
    }
}
