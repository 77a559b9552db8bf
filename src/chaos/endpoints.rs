//! Works out where a provider would send its calls, and points it at the proxy instead.
//!
//! Invariant: without leave to use remote APIs, whatever is not shown to stay on loopback is refused.

use std::collections::BTreeMap;
use std::net::IpAddr;

use url::Url;

use super::Subject;
use crate::address::{Mode, ProviderSource, ResourceName};
use crate::diagnostic::{Diagnostic, Result};
use crate::schema::Block;
use crate::value::{Type, Value};

/// HashiCorp's providers that have no API.
const WITHOUT_API: [&str; 7] = ["archive", "cloudinit", "local", "null", "random", "time", "tls"];
/// The data sources of such providers, and of the built-in one, that use the network all the same.
const REACHING_OUT: [&str; 2] = ["tls_certificate", "terraform_remote_state"];
/// The last words of the settings by which providers are told where their API is.
const ENDPOINT_WORDS: [&str; 7] = ["endpoint", "url", "uri", "host", "hostname", "address", "server"];
const AWS_ENDPOINT: &str = "AWS_ENDPOINT_URL";

/// Gives the proxy's URL for an API's.
type Front<'a> = &'a dyn Fn(&Url) -> Result<String, Diagnostic>;

pub struct Endpoints {
    pub allow_remote: bool,
    pub variables: BTreeMap<String, String>,
}

pub fn reaches_out(resource: &ResourceName) -> bool {
    resource.mode == Mode::Data && REACHING_OUT.contains(&&*resource.type_name)
}

fn forbidden(cause: String) -> Diagnostic {
    let detail = format!("{cause}\n\nThis command makes and destroys objects. To let it go on, add -allow-remote.");
    Diagnostic::error("Only APIs on loopback may be used", detail)
}

fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether a URL, a host, or a host and port is on loopback.
fn is_loopback(place: &str) -> bool {
    let is_own = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    let url = if place.contains("://") { Url::parse(place) } else { Url::parse(&format!("http://{place}")) };
    is_own(place) || url.is_ok_and(|url| url.host_str().is_some_and(is_own))
}

fn text_of(value: &Value) -> Option<&str> {
    value.as_str().map(|text| &**text).filter(|text| !text.is_empty())
}

fn holds_remote_url(value: &Value) -> bool {
    text_of(value).is_some_and(|text| http_url(text).is_some() && !is_loopback(text))
        || value.children().any(holds_remote_url)
}

fn with(config: &Value, changes: Vec<(&str, Value)>) -> Value {
    let mut fields: BTreeMap<&str, Value> =
        config.fields().into_iter().flat_map(|it| it.iter()).map(|(name, value)| (&**name, value.clone())).collect();
    for (name, value) in changes {
        fields.entry(name).and_modify(|old| *old = value);
    }
    Value::object(fields)
}

impl Subject {
    /// The API that another engine's AWS provider is to reach. Only the environment can redirect all of its services.
    pub fn aws_for_peer(&self) -> Result<Option<Url>> {
        let api = self.endpoint_variables.get(AWS_ENDPOINT).filter(|it| is_loopback(it)).and_then(|it| http_url(it));
        let uses_aws = self.config.provider_requirements().keys().any(|source| &*source.name == "aws");
        if uses_aws && api.is_none() && !self.allow_remote {
            return Err(forbidden(format!("For another engine, {AWS_ENDPOINT} must be set to loopback.")).into());
        }
        Ok(api)
    }

    /// Refuses what can be seen to leave loopback before any provider is configured.
    pub fn check_reach(&self) -> Result<()> {
        if self.allow_remote {
            return Ok(());
        }
        if self.reset.as_ref().is_some_and(|url| !is_loopback(url.as_str())) {
            return Err(forbidden("The URL of -reset is not on loopback.".into()).into());
        }
        let mut resources = self.config.modules.values().flat_map(|module| module.resources.values());
        match resources.find(|it| !it.provisioners.is_empty() || reaches_out(&it.name)) {
            Some(resource) => {
                let what = if resource.provisioners.is_empty() { "" } else { "the provisioners of " };
                let cause = format!("settle cannot tell where {what}{} would connect.", resource.name);
                Err(forbidden(cause).at(&resource.span).into())
            }
            None => Ok(()),
        }
    }
}

impl Endpoints {
    /// The configuration to give the provider in place of `config`.
    pub fn reroute(
        &self,
        source: &ProviderSource,
        schema: &Block,
        config: &Value,
        front: Front<'_>,
    ) -> Result<Value, Diagnostic> {
        let is_stock = &*source.namespace == "hashicorp"
            && [ProviderSource::DEFAULT_HOST, ProviderSource::TERRAFORM_HOST].contains(&&*source.host);
        if source.is_built_in() || (is_stock && WITHOUT_API.contains(&&*source.name)) {
            return Ok(config.clone());
        }
        let unknown = format!("settle cannot tell where provider {} would send its calls", source.name);
        self.require(config.is_wholly_known(), || format!("{unknown}: its configuration is not known yet."))?;
        if let Some(endpoints) = schema.blocks.get("endpoints").filter(|_| &*source.name == "aws") {
            return self.reroute_aws(&endpoints.block, config, front);
        }

        let is_endpoint = |name: &str| name.rsplit('_').next().is_some_and(|word| ENDPOINT_WORDS.contains(&word));
        let settings = schema.attributes.iter().filter(|(name, it)| it.ty == Type::String && is_endpoint(name));
        let names: Vec<&str> = settings.map(|(name, _)| &**name).collect();
        self.require(!names.is_empty(), || format!("{unknown}: it has no setting for an endpoint."))?;
        let mut changes = Vec::new();
        for name in names {
            let place = config.get(name).and_then(text_of);
            self.require(place.is_some(), || format!("{unknown}: its {name} is not set in the configuration."))?;
            let is_local = place.is_some_and(is_loopback);
            self.require(is_local, || format!("The {name} of provider {} is not on loopback.", source.name))?;
            if let Some(api) = place.and_then(http_url) {
                changes.push((name, front(&api)?.into()));
            }
        }
        self.require(!holds_remote_url(config), || format!("{unknown}: a URL in its settings is not on loopback."))?;
        Ok(with(config, changes))
    }

    /// Every service gets an endpoint, so that none falls back on the real one or on a shared configuration file.
    fn reroute_aws(&self, services: &Block, config: &Value, front: Front<'_>) -> Result<Value, Diagnostic> {
        if let Some(name) = self.variables.keys().find(|name| *name != AWS_ENDPOINT) {
            let detail =
                format!("{name} cannot be routed through the proxy. Set it in the provider's endpoints block.");
            return Err(Diagnostic::error("Unsupported endpoint setting", detail));
        }
        let blocks = config.get("endpoints").and_then(Value::items).unwrap_or_default();
        let fields = blocks.iter().filter_map(Value::fields).flat_map(|fields| fields.iter());
        let given: BTreeMap<&str, &str> = fields.filter_map(|(name, it)| Some((&**name, text_of(it)?))).collect();
        let general = self.variables.get(AWS_ENDPOINT).map(String::as_str).or(given.values().next().copied());
        let is_local = |place: &str| http_url(place).is_some() && is_loopback(place);
        let Some(general) = general.filter(|general| is_local(general) && given.values().all(|it| is_local(it))) else {
            let cause = "Provider aws is not pointed at loopback, by its endpoints block or by AWS_ENDPOINT_URL.";
            // Requests are signed with their host, so AWS itself would refuse any that came through the proxy.
            return self.require(false, || cause.into()).map(|()| config.clone());
        };
        let mut routed = Vec::new();
        for name in services.attributes.keys() {
            let api = http_url(given.get(&**name).unwrap_or(&general)).expect("every endpoint was found to be a URL");
            routed.push((&**name, Value::from(front(&api)?)));
        }
        let routed = with(&services.empty(), routed);
        let endpoints = Value::set(routed.ty(), [routed]);
        Ok(with(config, vec![("endpoints", endpoints), ("skip_metadata_api_check", "true".into())]))
    }

    fn require(&self, holds: bool, cause: impl FnOnce() -> String) -> Result<(), Diagnostic> {
        if holds || self.allow_remote { Ok(()) } else { Err(forbidden(cause())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Attribute, NestedBlock, Nesting};

    fn strings(names: &[&'static str]) -> Block {
        Block::of(names.iter().map(|&name| (name, Attribute::optional(Type::String))))
    }

    fn reroute(provider: &str, schema: &Block, config: &Value, variable: Option<&str>) -> Result<String, String> {
        let variables = variable.map(|url| (AWS_ENDPOINT.to_owned(), url.to_owned())).into_iter().collect();
        let front = |api: &Url| Ok(format!("proxy:{}", api.port().unwrap()));
        Endpoints { allow_remote: false, variables }
            .reroute(&ProviderSource::implied(provider), schema, config, &front)
            .map(|config| config.to_plain_json().unwrap())
            .map_err(|refusal| refusal.detail)
    }

    #[test]
    fn only_loopback_is_loopback() {
        for place in ["http://127.0.0.1:5000/v1", "https://localhost", "http://[::1]:80", "::1", "127.0.0.9:5432"] {
            assert!(is_loopback(place), "{place}");
        }
        for place in ["http://localhost.example", "http://127.0.0.1@api.example", "0.0.0.0", "192.0.2.1", "/socket", ""]
        {
            assert!(!is_loopback(place), "{place}");
        }
    }

    #[test]
    fn a_provider_runs_only_if_all_its_endpoints_are_on_loopback() {
        let (local, remote) = ("http://127.0.0.1:9", "https://api.example");
        for (settings, given, expected) in [
            (&["base_url"][..], &[("base_url", local)][..], Ok("proxy:9")),
            (&["host"], &[("host", "localhost")], Ok("localhost")),
            (&["base_url"], &[("base_url", remote)], Err("base_url of provider shop is not on loopback")),
            (&["a_endpoint", "b_endpoint"], &[("a_endpoint", local)], Err("b_endpoint is not set")),
            (&["token"], &[], Err("no setting for an endpoint")),
            (&["url", "mirror"], &[("url", local), ("mirror", remote)], Err("a URL in its settings")),
        ] {
            let schema = strings(settings);
            let config = with(&schema.empty(), given.iter().map(|&(name, text)| (name, text.into())).collect());
            match (reroute("shop", &schema, &config, None), expected) {
                (Ok(text), Ok(part)) | (Err(text), Err(part)) => assert!(text.contains(part), "{text}"),
                (actual, _) => panic!("{given:?}: {actual:?}"),
            }
        }
    }

    #[test]
    fn every_aws_service_goes_through_the_proxy_or_none_runs() {
        let services = strings(&["ec2", "iam"]);
        let mut schema = strings(&["skip_metadata_api_check"]);
        let nested = NestedBlock { nesting: Nesting::Set, block: services.clone(), min_items: 0, max_items: 0 };
        schema.blocks.insert("endpoints".into(), nested);
        let with_iam = |url: &str| {
            let block = with(&services.empty(), vec![("iam", url.into())]);
            with(&schema.empty(), vec![("endpoints", Value::set(block.ty(), [block]))])
        };
        let routed = reroute("aws", &schema, &with_iam("http://localhost:2"), Some("http://127.0.0.1:1")).unwrap();
        assert_eq!(routed, r#"{"endpoints":[{"ec2":"proxy:1","iam":"proxy:2"}],"skip_metadata_api_check":"true"}"#);
        assert!(reroute("aws", &schema, &schema.empty(), None).is_err());
        assert!(reroute("aws", &schema, &with_iam("https://iam.example"), Some("http://127.0.0.1:1")).is_err());
    }
}
