//! The built-in packs, and which providers each speaks for. Each file is parsed at most once, when first asked for.

use std::sync::OnceLock;

use super::document::{Document, Origin};
use super::entry::ProviderEntry;
use crate::address::ProviderSource;
use crate::diagnostic::Source;

/// What a caller wants of a pack, so that asking about a type never parses a long list of errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Errors,
    Types,
    Marks,
    Searches,
}

struct Pack {
    providers: &'static [&'static str],
    topics: &'static [Topic],
    name: &'static str,
    text: &'static str,
    parsed: OnceLock<Document>,
}

macro_rules! pack {
    ($file:literal, $providers:expr, [$($topic:ident),*]) => {
        Pack {
            providers: &$providers,
            topics: &[$(Topic::$topic),*],
            name: $file,
            text: include_str!(concat!("packs/", $file, ".hcl")),
            parsed: OnceLock::new(),
        }
    };
}

const LOCAL_PROVIDERS: [&str; 11] =
    ["terraform", "null", "random", "tls", "time", "local", "archive", "external", "http", "cloudinit", "template"];

static GENERAL: Pack = pack!("general", [], [Errors]);

static ANY_PROVIDER: Pack = pack!("any", [], [Types, Marks]);

static ACCESS: Pack = pack!("access", [], [Errors, Marks]);

static ABSENCE: Pack = pack!("absence", [], [Errors]);

/// Namespaces on the public registries, all of whose providers are what their names say.
const PUBLISHERS: [&str; 2] = ["hashicorp", "opentofu"];

/// Where the other providers that have a pack are published.
const COMMUNITY_PROVIDERS: &[(&str, &str)] = &[
    ("alekc", "kubectl"),
    ("azure", "azapi"),
    ("cloudflare", "cloudflare"),
    ("cyrilgdn", "postgresql"),
    ("databricks", "databricks"),
    ("gavinbunney", "kubectl"),
    ("integrations", "github"),
    ("snowflake-labs", "snowflake"),
    ("snowflakedb", "snowflake"),
];

static PACKS: [Pack; 33] = [
    pack!("aws/errors", ["aws", "awscc"], [Errors]),
    pack!("aws/calls", ["aws"], [Errors]),
    pack!("aws/provider", ["aws", "awscc"], [Types]),
    pack!("aws/network", ["aws"], [Types]),
    pack!("aws/access", ["aws"], [Types]),
    pack!("aws/storage", ["aws"], [Types]),
    pack!("aws/services", ["aws"], [Types]),
    pack!("aws/retrying", ["aws"], [Marks]),
    pack!("aws/searches", ["aws"], [Searches]),
    pack!("aws/takeover", ["aws"], [Marks]),
    pack!("azuread", ["azuread"], [Errors, Marks]),
    pack!("azure", ["azurerm", "azuread", "azapi"], [Errors]),
    pack!("azure/types", ["azurerm", "azuread", "azapi"], [Types, Marks]),
    pack!("azure/resources", ["azurerm"], [Types]),
    pack!("cloudflare", ["cloudflare"], [Errors, Types, Marks]),
    pack!("databricks", ["databricks"], [Errors, Types, Marks]),
    pack!("github", ["github"], [Errors, Types, Marks]),
    pack!("google", ["google", "google-beta"], [Errors]),
    pack!("google/types", ["google", "google-beta"], [Types, Marks]),
    pack!("google/resources", ["google", "google-beta"], [Types]),
    pack!("helm", ["helm"], [Errors]),
    pack!("kubernetes", ["kubernetes", "helm", "kubectl"], [Errors]),
    pack!("kubernetes/types", ["kubernetes", "helm", "kubectl"], [Types, Marks]),
    pack!("kubernetes/objects", ["kubernetes", "helm"], [Types]),
    pack!("kubernetes/kubectl", ["kubectl"], [Types]),
    pack!("local", LOCAL_PROVIDERS, [Types]),
    pack!("postgresql", ["postgresql"], [Errors, Types, Marks]),
    pack!("sim_searches", ["sim"], [Searches]),
    pack!("sim", ["sim"], [Errors, Types, Marks]),
    pack!("snowflake", ["snowflake"], [Errors, Marks]),
    pack!("vault", ["vault"], [Errors]),
    pack!("vault/types", ["vault"], [Types, Marks]),
    pack!("vault/paths", ["vault"], [Types]),
];

impl Pack {
    fn document(&self) -> &Document {
        self.parsed.get_or_init(|| {
            Document::read(&Source::new(self.name, self.text), Origin::Pack).expect("a test reads every built-in pack")
        })
    }
}

pub fn of(provider: &str, topic: Topic) -> impl Iterator<Item = &'static Document> {
    let speaks = move |pack: &&Pack| pack.providers.contains(&provider) && pack.topics.contains(&topic);
    PACKS.iter().filter(speaks).map(Pack::document)
}

/// Anybody can publish a provider called `http`, so the name alone says nothing.
pub fn is_well_known(source: &ProviderSource) -> bool {
    let is_public = [ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST].contains(&&*source.host);
    let (namespace, name) = (&*source.namespace, &*source.name);
    let is_known = PUBLISHERS.contains(&namespace) || COMMUNITY_PROVIDERS.contains(&(namespace, name));
    (is_public && is_known) || source.is_built_in()
}

pub fn any_provider() -> &'static Document {
    ANY_PROVIDER.document()
}

pub fn access() -> &'static Document {
    ACCESS.document()
}

pub fn absence() -> &'static Document {
    ABSENCE.document()
}

pub fn general() -> &'static Document {
    GENERAL.document()
}

pub fn provider_entry(provider: &str) -> Option<&'static ProviderEntry> {
    of(provider, Topic::Types).find_map(|pack| pack.providers.get(provider))
}

/// The providers that some pack speaks for.
pub fn providers() -> impl Iterator<Item = &'static str> {
    PACKS.iter().flat_map(|pack| pack.providers.iter().copied())
}

#[cfg(test)]
pub fn all() -> impl Iterator<Item = &'static Document> {
    PACKS.iter().chain([&GENERAL, &ANY_PROVIDER, &ACCESS, &ABSENCE]).map(Pack::document)
}
