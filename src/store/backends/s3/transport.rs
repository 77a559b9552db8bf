//! Where the requests of the `s3` backend go, and the one HTTP client that S3, DynamoDB and the credential chain share,
//! so that the settings for proxies and certificates hold for all three.

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::{self as sdk, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use reqwest::{Certificate, Client, NoProxy, Proxy, Url};

use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::{Settings, invalid};
use crate::store::backends::web;
use crate::store::slot::Failure;

/// Every exchange with the instance metadata service starts with a request for this.
const METADATA_TOKEN_PATH: &str = "/latest/api/token";

#[derive(Clone, Debug)]
pub struct Transport {
    pub client: Client,
    skips_metadata: bool,
    /// The SDK's own limit on a request, which is short for the metadata service.
    timeout: Option<std::time::Duration>,
}

impl Transport {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut client = web::client()
            .redirect(reqwest::redirect::Policy::none())
            .tls_danger_accept_invalid_certs(settings.flag("insecure"));
        if let Some(path) = settings.text_or_env("custom_ca_bundle", "AWS_CA_BUNDLE") {
            let refuse =
                |cause: String| invalid("custom_ca_bundle", format!("names {path}, which cannot be read: {cause}"));
            let pem = std::fs::read(super::expand_home(&path)).map_err(|error| refuse(error.to_string()))?;
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(|error| refuse(error.to_string()))?);
        }
        let proxy = |name: &str| settings.text_or_env(name, &name.to_uppercase()).or_else(|| os::variable(name));
        for (name, make) in [("http_proxy", Proxy::http as fn(String) -> _), ("https_proxy", Proxy::https)] {
            if let Some(url) = proxy(name) {
                let exempt = NoProxy::from_string(&format!(
                    "localhost,127.0.0.0/8,::1,{}",
                    proxy("no_proxy").unwrap_or_default()
                ));
                client = client.proxy(make(url).map_err(|_| invalid(name, "is not a URL"))?.no_proxy(exempt));
            }
        }
        let client = client.build().map_err(|error| Failure::from(error).report("configure the backend", "s3"))?;
        Ok(Self { client, skips_metadata: settings.flag("skip_metadata_api_check"), timeout: None })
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

impl object_store::client::HttpConnector for Transport {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<object_store::client::HttpClient> {
        Ok(object_store::client::HttpClient::new(self.client.clone()))
    }
}

/// The endpoint that the settings or the environment give for `s3`, `dynamodb` or `sts`.
pub fn custom_endpoint(settings: &Settings, service: &str) -> Result<Option<Url>> {
    let (name, capitals) = (format!("endpoints.{service}"), service.to_uppercase());
    let old_name = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
    settings.exclusive(&name, &old_name)?;
    let given =
        settings.text(&name).or_else(|| settings.text_or_env(&old_name, &format!("AWS_ENDPOINT_URL_{capitals}")));
    given
        .or_else(|| os::variable(&format!("AWS_{capitals}_ENDPOINT")))
        .map(|text| parse_endpoint(&name, &text))
        .transpose()
}

fn parse_endpoint(name: &str, text: &str) -> Result<Url> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none() && url.query().is_none())
        .ok_or_else(|| invalid(name, "must be an http or https URL without a password or a query"))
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
    parse_endpoint(&format!("endpoints.{service}"), &text)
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
