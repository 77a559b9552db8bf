//! Works out where a provider would send its calls, and points it at the proxy instead.
//!
//! Invariant: without leave to use remote APIs, whatever is not shown to stay on loopback is refused.

mod aws;
mod helm;
mod kubernetes;
mod postgresql;
mod settings;
#[cfg(test)]
mod tests;
mod vault;

use std::sync::atomic::{AtomicBool, Ordering};

pub use self::aws::general_endpoint as aws_endpoint;
use self::settings::{Changes, Settings, text_of};
pub use self::settings::{Surroundings, forbidden};
use super::loopback::{http_url, is_loopback};
use super::proxy::{Dialect, Fronts};
use crate::address::{Mode, ProviderSource, ResourceName};
use crate::diagnostic::Diagnostic;
use crate::schema::Block;
use crate::value::{Type, Value};

/// HashiCorp's providers that have no API.
const WITHOUT_API: [&str; 7] = ["archive", "cloudinit", "local", "null", "random", "time", "tls"];
/// The data sources of such providers, and of the built-in one, that use the network all the same.
const REACHING_OUT: [&str; 2] = ["tls_certificate", "terraform_remote_state"];
/// The last words of the settings by which providers are told where their API is.
const ENDPOINT_WORDS: [&str; 7] = ["endpoint", "url", "uri", "host", "hostname", "address", "server"];

/// The guard and the routes of one run.
pub struct Endpoints {
    surroundings: Surroundings,
    has_an_api: AtomicBool,
}

pub fn reaches_out(resource: &ResourceName) -> bool {
    resource.mode == Mode::Data && REACHING_OUT.contains(&&*resource.type_name)
}

/// The name of a provider that is known to be the one that we have read.
fn stock_name(source: &ProviderSource) -> Option<&str> {
    let is_public = [ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST].contains(&&*source.host);
    let is_stock = matches!((&*source.namespace, &*source.name), ("hashicorp", _) | ("cyrilgdn", "postgresql"));
    (is_public && is_stock).then_some(&source.name)
}

pub fn has_api(source: &ProviderSource) -> bool {
    !source.is_built_in() && !stock_name(source).is_some_and(|name| WITHOUT_API.contains(&name))
}

fn holds_remote_url(value: &Value) -> bool {
    text_of(value).is_some_and(|text| http_url(text).is_some() && !is_loopback(text))
        || value.children().any(holds_remote_url)
}

impl Endpoints {
    pub fn new(surroundings: Surroundings) -> Self {
        Self { surroundings, has_an_api: AtomicBool::new(false) }
    }

    /// Whether a provider with an API has been let through, be that API behind the proxy or not.
    pub fn are_in_use(&self) -> bool {
        self.has_an_api.load(Ordering::Relaxed)
    }

    /// The configuration to give the provider in place of `config`.
    pub fn reroute(
        &self,
        source: &ProviderSource,
        schema: &Block,
        config: &Value,
        fronts: &dyn Fronts,
    ) -> Result<Value, Diagnostic> {
        Ok(settings::with(config, self.changes(source, schema, config, fronts)?))
    }

    /// The settings that must change for the provider's calls to go through the proxy.
    pub fn changes<'a>(
        &self,
        source: &ProviderSource,
        schema: &'a Block,
        config: &Value,
        fronts: &dyn Fronts,
    ) -> Result<Changes<'a>, Diagnostic> {
        if !has_api(source) {
            return Ok(Changes::new());
        }
        let settings = Settings { provider: &source.name, config, surroundings: &self.surroundings };
        settings.refuse_if(!config.is_wholly_known(), "its configuration is not known yet")?;
        let mut changes = match (stock_name(source), schema.blocks.get("endpoints")) {
            (Some("kubernetes"), _) => kubernetes::route(&settings, &kubernetes::paths(&settings), fronts)?,
            (Some("helm"), _) => helm::route(&settings, schema, fronts)?,
            (Some("vault"), _) => vault::route(&settings, fronts)?,
            (Some("postgresql"), _) => postgresql::check(&settings).map(|()| Changes::new())?,
            (_, Some(services)) if &*source.name == "aws" => aws::route(&settings, &services.block, fronts)?,
            _ => route_by_convention(&settings, schema, fronts)?,
        };
        self.has_an_api.store(true, Ordering::Relaxed);
        // Another version of the provider may lack a setting.
        changes.retain(|(name, _)| config.get(name).is_some());
        Ok(changes)
    }

    /// Refuses a resource or a data source that names a place of its own, before the provider plans or reads it.
    pub fn check_block(&self, source: &ProviderSource, config: &Value) -> Result<(), Diagnostic> {
        match stock_name(source) {
            Some("helm") => helm::check_chart(&Settings { provider: "helm", config, surroundings: &self.surroundings }),
            _ => Ok(()),
        }
    }
}

/// For a provider of which only the names of its settings are known.
fn route_by_convention<'a>(
    settings: &Settings<'_>,
    schema: &'a Block,
    fronts: &dyn Fronts,
) -> Result<Changes<'a>, Diagnostic> {
    let is_endpoint = |name: &str| name.rsplit('_').next().is_some_and(|word| ENDPOINT_WORDS.contains(&word));
    let endpoints = schema.attributes.iter().filter(|(name, it)| it.ty == Type::String && is_endpoint(name));
    let names: Vec<&str> = endpoints.map(|(name, _)| &**name).collect();
    settings.refuse_if(names.is_empty(), "it has no setting for an endpoint")?;
    let mut changes = Changes::new();
    for name in names {
        let place = settings.text(name).unwrap_or_default();
        settings.refuse_if(place.is_empty(), &format!("its {name} is not set in the configuration"))?;
        settings.require_loopback(name, place)?;
        if let Some(url) = http_url(place) {
            changes.push((name, fronts.front(&settings.api(url, Dialect::ByConvention))?.into()));
        }
    }
    settings.refuse_if(holds_remote_url(settings.config), "a URL in its settings is not on loopback")?;
    Ok(changes)
}
