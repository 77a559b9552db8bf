//! AWS credentials: keys from the settings, a named profile or the standard chain, then any roles to assume.
//!
//! Invariant: they are fetched again before they expire, so an apply may outlast a session.

use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use aws_types::os_shim_internal::{Env, Fs};
use bytes::Bytes;
use tokio::sync::Mutex;

use super::transport::{Transport, custom_endpoint};
use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::{Settings, expand_home, invalid};
use crate::store::backends::web;
use crate::store::slot::{BackendResult, Failure};

/// Credentials with less than this left are renewed, which covers a slow request and a clock that is a little off.
const MARGIN: Duration = Duration::from_secs(300);
const WEB: &str = "assume_role_with_web_identity";
/// The parts of `assume_role`, and the settings that older configurations use in their place.
const OLD_NAMES: [(&str, &str); 8] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("duration", "assume_role_duration_seconds"),
    ("policy", "assume_role_policy"),
    ("policy_arns", "assume_role_policy_arns"),
    ("tags", "assume_role_tags"),
    ("transitive_tag_keys", "assume_role_transitive_tag_keys"),
];

pub struct Identity {
    pub config: SdkConfig,
    sts: aws_sdk_sts::Config,
    source: Source,
    role: Option<Role>,
    cached: Mutex<Option<Credentials>>,
}

enum Source {
    Provider(SharedCredentialsProvider),
    WebToken(Role, String),
    WebTokenFile(Role, std::path::PathBuf),
}

struct Role {
    arn: String,
    session_name: String,
    external_id: Option<String>,
    source_identity: Option<String>,
    seconds: Option<i32>,
    policy: Option<String>,
    policy_arns: Vec<String>,
    tags: Vec<(String, String)>,
    transitive_tag_keys: Vec<String>,
}

impl Role {
    /// `name` gives the setting for each part. `variable` gives the environment's value for it.
    fn new(
        settings: &Settings,
        name: impl Fn(&str) -> String,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let text = |part| settings.text(&name(part));
        let duration = name("duration");
        let seconds = match text("duration") {
            Some(text) => Some(text.parse().map_or(-1, |duration: jiff::SignedDuration| duration.as_secs())),
            None => settings.count(&duration, None)?.map(i64::from),
        };
        let within_limits = |seconds| i32::try_from(seconds).ok().filter(|seconds| (900..=43_200).contains(seconds));
        Ok(Self {
            arn: text("role_arn")
                .or_else(|| variable("AWS_ROLE_ARN"))
                .ok_or_else(|| invalid(&name("role_arn"), "is required"))?,
            session_name: text("session_name")
                .or_else(|| variable("AWS_ROLE_SESSION_NAME"))
                .unwrap_or_else(|| "settle".into()),
            external_id: text("external_id"),
            source_identity: text("source_identity"),
            seconds: seconds
                .map(|seconds| within_limits(seconds).ok_or_else(|| invalid(&duration, "must be from 15m to 12h")))
                .transpose()?,
            policy: text("policy").map(|policy| policy.trim().into()),
            policy_arns: settings.list(&name("policy_arns")),
            tags: settings.map(&name("tags")),
            transitive_tag_keys: settings.list(&name("transitive_tag_keys")),
        })
    }

    fn to_assume(settings: &Settings) -> Result<Option<Self>> {
        OLD_NAMES.iter().try_for_each(|(_, old)| settings.exclusive(old, "assume_role"))?;
        let old_name = |part: &str| OLD_NAMES.iter().filter(|(new, _)| *new == part).map(|(_, old)| *old).collect();
        match settings.get("assume_role") {
            Some(_) => Self::new(settings, |part| format!("assume_role.{part}"), |_| None).map(Some),
            None => settings.text("role_arn").map(|_| Self::new(settings, old_name, |_| None)).transpose(),
        }
    }

    fn policies(&self) -> Option<Vec<PolicyDescriptorType>> {
        unless_empty(self.policy_arns.iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build()).collect())
    }
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

fn profile_files(settings: &Settings) -> Result<EnvConfigFiles> {
    settings.exclusive("shared_credentials_file", "shared_credentials_files")?;
    let mut configs = settings.list("shared_config_files");
    configs.extend(os::variable("AWS_SHARED_CONFIG_FILE").filter(|_| configs.is_empty()));
    let mut credentials = settings.list("shared_credentials_files");
    credentials.extend(settings.text("shared_credentials_file"));
    let mut files = EnvConfigFiles::builder()
        .include_default_config_file(configs.is_empty())
        .include_default_credentials_file(credentials.is_empty());
    for (kind, paths) in [(EnvConfigFileKind::Config, configs), (EnvConfigFileKind::Credentials, credentials)] {
        // Teams list a file that only some machines have; like OpenTofu, take a missing one for an empty one.
        for path in paths.iter().map(|path| expand_home(path)) {
            files = if path.exists() { files.with_file(kind, path) } else { files.with_contents(kind, "") };
        }
    }
    Ok(files.build())
}

/// Files that cannot be parsed are left for the provider to report.
async fn is_undefined(profile: &str, settings: &Settings) -> Result<bool> {
    let profiles = aws_config::profile::load(&Fs::real(), &Env::real(), &profile_files(settings)?, None).await;
    Ok(profiles.is_ok_and(|profiles| profiles.get_profile(profile).is_none()))
}

impl Source {
    async fn new(settings: &Settings, config: &SdkConfig, transport: &Transport) -> Result<Self> {
        if settings.get(WEB).is_some() {
            let role = Role::new(settings, |part| format!("{WEB}.{part}"), os::variable)?;
            let (token, file) = (format!("{WEB}.web_identity_token"), format!("{WEB}.web_identity_token_file"));
            settings.exclusive(&token, &file)?;
            return match (
                settings.text_or_env(&token, "AWS_WEB_IDENTITY_TOKEN"),
                settings.text_or_env(&file, "AWS_WEB_IDENTITY_TOKEN_FILE"),
            ) {
                (Some(token), _) => Ok(Self::WebToken(role, token)),
                (_, Some(path)) => Ok(Self::WebTokenFile(role, expand_home(&path))),
                _ => Err(invalid(&token, format!("or {file:?} is required"))),
            };
        }
        Ok(Self::Provider(match (settings.text("access_key"), settings.text("secret_key"), settings.text("profile")) {
            (Some(id), Some(secret), _) => {
                SharedCredentialsProvider::new(Credentials::new(id, secret, settings.text("token"), None, "backend"))
            }
            // A profile that is named in the settings wins over keys in the environment.
            (None, None, Some(profile)) => {
                let context = ProviderConfig::without_region()
                    .with_region(config.region().cloned())
                    .with_http_client(transport.for_sdk());
                let provider = ProfileFileCredentialsProvider::builder()
                    .configure(&context)
                    .profile_files(profile_files(settings)?);
                if is_undefined(&profile, settings).await? {
                    return Err(invalid("profile", format!("is {profile:?}, which no AWS configuration file defines")));
                }
                // A profile that has only settings leaves the keys to the machine.
                let chain = CredentialsProviderChain::first_try("Profile", provider.profile_name(profile).build())
                    .or_else(
                        "WebIdentityToken",
                        WebIdentityTokenCredentialsProvider::builder().configure(&context).build(),
                    )
                    .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(&context).build())
                    .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(&context).build());
                SharedCredentialsProvider::new(chain)
            }
            (None, None, None) => config.credentials_provider().expect("the loader always has the default chain"),
            _ => return Err(invalid("access_key", "and \"secret_key\" must be given together")),
        }))
    }
}

impl Identity {
    /// Asks nothing of the network.
    pub async fn new(settings: &Settings, region: &str, transport: &Transport, retries: u32) -> Result<Self> {
        let mut loader = aws_config::from_env()
            .region(Region::new(region.to_owned()))
            .http_client(transport.for_sdk())
            .retry_config(RetryConfig::standard().with_max_attempts(retries.saturating_add(1)))
            .profile_files(profile_files(settings)?);
        if let Some(profile) = settings.text("profile") {
            loader = loader.profile_name(profile);
        }
        if settings.flag("use_fips_endpoint") {
            loader = loader.use_fips(true);
        }
        if settings.flag("use_dualstack_endpoint") {
            loader = loader.use_dual_stack(true);
        }
        let config = loader.load().await;
        let sts_region = Region::new(settings.text("sts_region").unwrap_or_else(|| region.into()));
        let mut sts = aws_sdk_sts::config::Builder::from(&config).region(sts_region);
        if let Some(url) = custom_endpoint(settings, "sts")? {
            sts = sts.endpoint_url(url);
        }
        let (source, role) = (Source::new(settings, &config, transport).await?, Role::to_assume(settings)?);
        Ok(Self { config, sts: sts.build(), source, role, cached: Mutex::default() })
    }

    pub async fn credentials(&self) -> BackendResult<Credentials> {
        let mut cached = self.cached.lock().await;
        match &*cached {
            Some(fresh) if fresh.expiry().is_none_or(|expiry| expiry > SystemTime::now() + MARGIN) => Ok(fresh.clone()),
            _ => Ok(cached.insert(self.fetch().await?).clone()),
        }
    }

    /// Adds the headers of Signature Version 4.
    pub async fn sign(&self, request: &mut http::Request<Bytes>, service: &str, region: &str) -> BackendResult<()> {
        let identity = self.credentials().await?.into();
        let mut settings = SigningSettings::default();
        if service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service)
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .expect("every signing parameter is given");
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let (url, body) = (request.uri().to_string(), SignableBody::Bytes(request.body()));
        let signature = SignableRequest::new(request.method().as_str(), url, headers, body)
            .and_then(|signable| sign(signable, &parameters.into()))
            .map_err(|error| Failure::with_causes(&error))?;
        signature.into_parts().0.apply_to_request_http1x(request);
        Ok(())
    }

    pub async fn account(&self) -> BackendResult<String> {
        let reply = self.sts_as(self.credentials().await?).get_caller_identity().send().await;
        Ok(reply.map_err(|error| sts_failure("find the AWS account", &error))?.account.unwrap_or_default())
    }

    fn sts_as(&self, credentials: Credentials) -> aws_sdk_sts::Client {
        let config = self.sts.to_builder().identity_cache(aws_config::identity::IdentityCache::no_cache());
        aws_sdk_sts::Client::from_conf(config.credentials_provider(credentials).build())
    }

    async fn fetch(&self) -> BackendResult<Credentials> {
        let source = match &self.source {
            Source::Provider(provider) => provider.provide_credentials().await.map_err(|error| {
                Failure::Backend(format!("found no AWS credentials: {}", Failure::with_causes(&error)))
            })?,
            Source::WebToken(role, token) => self.assume_with_token(role, token).await?,
            Source::WebTokenFile(role, path) => {
                let token = std::fs::read_to_string(path)
                    .map_err(|error| Failure::Backend(format!("{}: {error}", path.display())))?;
                self.assume_with_token(role, token.trim()).await?
            }
        };
        let Some(role) = &self.role else { return Ok(source) };
        let tags = role.tags.iter().filter_map(|(key, value)| Tag::builder().key(key).value(value).build().ok());
        let request = self
            .sts_as(source)
            .assume_role()
            .role_arn(&role.arn)
            .role_session_name(&role.session_name)
            .set_external_id(role.external_id.clone())
            .set_source_identity(role.source_identity.clone())
            .set_duration_seconds(role.seconds)
            .set_policy(role.policy.clone())
            .set_policy_arns(role.policies())
            .set_tags(unless_empty(tags.collect()))
            .set_transitive_tag_keys(unless_empty(role.transitive_tag_keys.clone()));
        session(request.send().await.map_err(|error| sts_failure(&format!("assume {}", role.arn), &error))?.credentials)
    }

    async fn assume_with_token(&self, role: &Role, token: &str) -> BackendResult<Credentials> {
        let request = aws_sdk_sts::Client::from_conf(self.sts.clone())
            .assume_role_with_web_identity()
            .web_identity_token(token)
            .role_arn(&role.arn)
            .role_session_name(&role.session_name)
            .set_duration_seconds(role.seconds)
            .set_policy(role.policy.clone())
            .set_policy_arns(role.policies());
        session(request.send().await.map_err(|error| sts_failure(&format!("assume {}", role.arn), &error))?.credentials)
    }
}

fn session(granted: Option<aws_sdk_sts::types::Credentials>) -> BackendResult<Credentials> {
    let granted = granted.ok_or_else(|| Failure::Backend("STS granted no credentials".into()))?;
    let expiry = granted.expiration.try_into().ok();
    Ok(Credentials::new(granted.access_key_id, granted.secret_access_key, Some(granted.session_token), expiry, "sts"))
}

fn sts_failure<E: ProvideErrorMetadata + std::error::Error + 'static>(action: &str, error: &SdkError<E>) -> Failure {
    let cause = match error.code() {
        Some(code) => web::service_error(code, error.message().unwrap_or_default()),
        None => Failure::with_causes(error).to_string(),
    };
    Failure::Backend(format!("could not {action}: {cause}"))
}
