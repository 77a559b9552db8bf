//! The AWS provider, which has an endpoint for each service.

use std::collections::BTreeMap;

use url::Url;

use super::settings::{Changes, Settings, Surroundings, text_of, with};
use crate::chaos::loopback::{http_url, is_loopback};
use crate::chaos::proxy::{Dialect, Fronts};
use crate::diagnostic::Diagnostic;
use crate::schema::Block;
use crate::value::Value;

const VARIABLE: &str = "AWS_ENDPOINT_URL";

/// The API that the environment names for all services, if it is on loopback.
pub fn general_endpoint(surroundings: &Surroundings) -> Option<Url> {
    surroundings.environment.get(VARIABLE).filter(|it| is_loopback(it)).and_then(|it| http_url(it))
}

/// Every service gets an endpoint, so that none falls back on the real one or on a shared configuration file.
pub fn route(settings: &Settings<'_>, services: &Block, fronts: &dyn Fronts) -> Result<Changes<'static>, Diagnostic> {
    let mut variables = settings.surroundings.environment.keys();
    if let Some(name) = variables.find(|name| name.starts_with(VARIABLE) && *name != VARIABLE) {
        let detail = format!("{name} cannot be routed through the proxy. Set it in the provider's endpoints block.");
        return Err(Diagnostic::error("Unsupported endpoint setting", detail));
    }
    let fields = settings.each("endpoints").iter().filter_map(Value::fields).flat_map(|fields| fields.iter());
    let given: BTreeMap<&str, &str> = fields.filter_map(|(name, it)| Some((&**name, text_of(it)?))).collect();
    let general = settings.variable(VARIABLE).or(given.values().next().copied());
    let is_local = |place: &str| http_url(place).is_some() && is_loopback(place);
    let Some(general) = general.filter(|general| is_local(general) && given.values().all(|it| is_local(it))) else {
        let cause = "Provider aws is not pointed at loopback, by its endpoints block or by AWS_ENDPOINT_URL.";
        // Requests are signed with their host, so AWS itself would refuse any that came through the proxy.
        return settings.require(false, cause).map(|()| Changes::new());
    };
    let mut routed = Changes::new();
    for name in services.attributes.keys() {
        let url = http_url(given.get(&**name).unwrap_or(&general)).expect("every endpoint was found to be a URL");
        routed.push((&**name, fronts.front(&settings.api(url, Dialect::ByConvention))?.into()));
    }
    let routed = with(&services.empty(), routed);
    Ok(vec![("endpoints", Value::set(routed.ty(), [routed])), ("skip_metadata_api_check", "true".into())])
}
