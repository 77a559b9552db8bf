//! Where the requests of the `s3` backend go, and the one HTTP client that S3, DynamoDB and the credential chain share,
//! so that the settings for proxies and certificates hold for all three.

use std::sync::Arc;

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::{self as sdk, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, NoProxy, Proxy, RequestBuilder, Url};

use super::verbatim::{self, Verbatim};
use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::{self, Settings, invalid, read_file, trusted};
use crate::store::backends::web::{self, Reply};
use crate::store::slot::{BackendResult, Failure};
use crate::tls::{Tls, Trust};

/// Every exchange with the instance metadata service starts with a request for this.
const METADATA_TOKEN_PATH: &str = "/latest/api/token";
/// Where a profile's single sign-on gets its keys.
const SSO_PATH: &str = "/federation/credentials";

#[derive(Clone)]
pub struct Transport {
    client: Client,
    verbatim: Arc<Verbatim>,
    skips_metadata: bool,
    sso_endpoint: Option<Url>,
    /// The SDK's own limit on a request, which is short for the metadata service.
    timeout: Option<std::time::Duration>,
}

impl std::fmt::Debug for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

impl Transport {
    pub fn new(settings: &Settings) -> Result<Self> {
        let trust = match settings.text_or_env("custom_ca_bundle", "AWS_CA_BUNDLE") {
            _ if settings.flag("insecure") => Trust::Anyone,
            Some(path) => trusted("custom_ca_bundle", &read_file("custom_ca_bundle", &path)?)?,
            None => Trust::System,
        };
        let tls = Tls { trust, ..Tls::default() };
        let mut client = web::client(tls.clone()).redirect(reqwest::redirect::Policy::none());
        let proxy = |name: &str| settings.text_or_env(name, &name.to_uppercase()).or_else(|| os::variable(name));
        let exempt = format!("localhost,127.0.0.0/8,::1,{}", proxy("no_proxy").unwrap_or_default());
        for (name, make) in [("http_proxy", Proxy::http as fn(String) -> _), ("https_proxy", Proxy::https)] {
            if let Some(url) = proxy(name) {
                let proxy = make(url).map_err(|_| invalid(name, "is not a URL"))?;
                client = client.proxy(proxy.no_proxy(NoProxy::from_string(&exempt)));
            }
        }
        let proxies = Matcher::builder()
            .http(proxy("http_proxy").unwrap_or_default())
            .https(proxy("https_proxy").unwrap_or_default())
            .no(exempt);
        Ok(Self {
            client: client.build().map_err(|error| Failure::from(error).report("configure the backend", "s3"))?,
            verbatim: Arc::new(Verbatim::new(tls, proxies.build())),
            skips_metadata: settings.flag("skip_metadata_api_check"),
            sso_endpoint: custom_endpoint(settings, "sso")?,
            timeout: None,
        })
    }

    /// Tries once.
    pub async fn send(&self, request: http::Request<Bytes>) -> BackendResult<Reply> {
        if verbatim::is_needed(request.uri().path()) {
            return self.verbatim.send(request).await;
        }
        Reply::to(RequestBuilder::from_parts(self.client.clone(), request.try_into()?)).await
    }

    pub fn for_sdk(&self) -> SharedHttpClient {
        let transport = self.clone();
        sdk::http_client_fn(move |limits, _| {
            SharedHttpConnector::new(Self { timeout: limits.read_timeout(), ..transport.clone() })
        })
    }

    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
        if self.skips_metadata && request.uri().path() == METADATA_TOKEN_PATH {
            return Err(ConnectorError::user("skip_metadata_api_check is set".into()));
        }
        let failed = |error: reqwest::Error| ConnectorError::io(error.without_url().into());
        let mut request = reqwest::Request::try_from(request.map(|body| body.bytes().unwrap_or_default().to_vec()))
            .map_err(failed)?;
        *request.timeout_mut() = self.timeout;
        // The SDK has no way to give a profile's provider an endpoint. This request has no signature to spoil.
        if let Some(mut url) = self.sso_endpoint.filter(|_| request.url().path() == SSO_PATH) {
            url.set_path(&format!("{}{SSO_PATH}", url.path().trim_end_matches('/')));
            url.set_query(request.url().query());
            *request.url_mut() = url;
        }
        let response = self.client.execute(request).await.map_err(failed)?;
        let (mut head, ()) = http::Response::new(()).into_parts();
        (head.status, head.headers) = (response.status(), response.headers().clone());
        let body = SdkBody::from(response.bytes().await.map_err(failed)?);
        http::Response::from_parts(head, body).try_into().map_err(|error| ConnectorError::other(Box::new(error), None))
    }
}

impl sdk::HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().exchange(request))
    }
}

/// The endpoint that the settings or the environment give for `s3`, `dynamodb`, `sts` or `sso`.
pub fn custom_endpoint(settings: &Settings, service: &str) -> Result<Option<Url>> {
    let (name, capitals) = (format!("endpoints.{service}"), service.to_uppercase());
    let old_name = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
    settings.exclusive(&name, &old_name)?;
    let given =
        settings.text(&name).or_else(|| settings.text_or_env(&old_name, &format!("AWS_ENDPOINT_URL_{capitals}")));
    given
        .or_else(|| os::variable(&format!("AWS_{capitals}_ENDPOINT")))
        .map(|text| settings::endpoint(&name, &text))
        .transpose()
}

/// The endpoint of `s3` or `dynamodb`: a custom one, that of the shared configuration, or else the region's.
pub fn endpoint(settings: &Settings, config: &SdkConfig, service: &str, region: &str) -> Result<Url> {
    if let Some(custom) = custom_endpoint(settings, service)? {
        return Ok(custom);
    }
    let key = aws_types::service_config::ServiceConfigKey::builder()
        .service_id(service)
        .env("AWS_ENDPOINT_URL")
        .profile("endpoint_url")
        .build();
    let for_service = config.service_config().zip(key.ok()).and_then(|(shared, key)| shared.load_config(key));
    let regional =
        || regional_host(service, region, config.use_fips() == Some(true), config.use_dual_stack() == Some(true));
    let text = for_service.or_else(|| config.endpoint_url().map(String::from)).unwrap_or_else(regional);
    settings::endpoint(&format!("endpoints.{service}"), &text)
}

fn regional_host(service: &str, region: &str, fips: bool, dual_stack: bool) -> String {
    let (domain, dual_stack_domain) = match region.split('-').next() {
        Some("cn") => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
        Some("eusc") => ("amazonaws.eu", "api.amazonwebservices.eu"),
        _ => ("amazonaws.com", "api.aws"),
    };
    let fips = if fips { "-fips" } else { "" };
    match (dual_stack, service) {
        (false, _) => format!("{service}{fips}.{region}.{domain}"),
        (true, "s3") => format!("s3{fips}.dualstack.{region}.{domain}"),
        (true, _) => format!("{service}{fips}.{region}.{dual_stack_domain}"),
    }
}
