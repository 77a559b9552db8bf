//! Google's logins: an access token, a file of credentials, that of `gcloud`, or the machine's own account. Any of
//! them may then impersonate a service account.

use std::collections::BTreeMap;
use std::path::PathBuf;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value as Json, json};
use tokio::process::Command;

use super::{Cache, Expiring, METADATA_HOST, Token, ask, ask_for_token, client, field, metadata_client, post_form};
use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::{Settings, invalid, path_or_contents, read_file};
use crate::store::backends::web;
use crate::store::slot::{BackendResult, Failure};

const PUBLIC_UNIVERSE: &str = "googleapis.com";
/// What a login needs in order to impersonate.
const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
/// The longest that Google allows by default.
const TOKEN_SECONDS: i64 = 3600;
/// The variables that name an account to impersonate.
const IMPERSONATED: [&str; 2] = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];

pub struct GoogleLogin {
    /// The domain under which the services are, such as `googleapis.com`.
    pub universe: String,
    source: Source,
    /// The project that pays for a person's requests.
    quota_project: Option<String>,
    tokens: Cache<String>,
}

enum Source {
    Token(String),
    ServiceAccount(ServiceAccount),
    /// A person who has logged in with `gcloud`.
    Person {
        url: String,
        client_id: String,
        client_secret: String,
        refresh_token: String,
        is_external: bool,
    },
    Federated(Federation),
    Impersonation {
        by: Box<Source>,
        url: String,
        delegates: Vec<String>,
        seconds: i64,
    },
    Machine,
}

struct ServiceAccount {
    email: String,
    key_id: Json,
    key: RsaKeyPair,
    /// Outside the public universe there is none, and the signed claim is itself the token.
    token_url: Option<String>,
}

/// Workload identity federation: another issuer's proof of identity, exchanged for Google's token.
struct Federation {
    url: String,
    audience: String,
    proof_type: String,
    proof: Proof,
    /// Where the proof is in a JSON document. Without this it is the whole text.
    proof_field: Option<String>,
    client: Option<(String, String)>,
    workforce_project: Option<String>,
}

enum Proof {
    File(String),
    Url(String, BTreeMap<String, String>),
    Program(Vec<String>),
}

impl GoogleLogin {
    /// Reads `access_token`, `credentials`, `impersonate_service_account`, its `_delegates` and `universe_domain`, or
    /// their variables. Asks nothing of the network.
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::with_credentials_in(settings, &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"], &IMPERSONATED)
    }

    /// As in OpenTofu, a key provider does not take the credentials that are meant for the backend alone.
    pub fn for_keys(settings: &Settings) -> Result<Self> {
        Self::with_credentials_in(settings, &["GOOGLE_CREDENTIALS"], &IMPERSONATED)
    }

    /// As in OpenTofu, modules are fetched as whoever runs `init`, and not as the account that manages the cloud.
    pub fn for_modules(settings: &Settings) -> Result<Self> {
        Self::with_credentials_in(settings, &[], &[])
    }

    fn with_credentials_in(settings: &Settings, variables: &[&str], impersonated: &[&str]) -> Result<Self> {
        let universe = settings.text_or_env("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN");
        let universe = universe.or_else(|| os::variable("GOOGLE_CLOUD_UNIVERSE_DOMAIN"));
        let universe = universe.unwrap_or_else(|| PUBLIC_UNIVERSE.into());
        if !universe.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte)) {
            return Err(invalid("universe_domain", "is not the name of a domain"));
        }

        let mut quota_project = os::variable("GOOGLE_CLOUD_QUOTA_PROJECT");
        let mut source = if let Some(token) = settings.text_or_env("access_token", "GOOGLE_OAUTH_ACCESS_TOKEN") {
            Source::Token(token.trim().into())
        } else if let Some((name, json)) = credentials(settings, variables)? {
            let json: Json =
                serde_json::from_slice(&json).map_err(|_| invalid(name, "is neither JSON nor a file of JSON"))?;
            quota_project = quota_project.or_else(|| text(&json, "quota_project_id"));
            Source::parse(&json, &universe).map_err(|cause| invalid(name, format!("cannot be used: {cause}")))?
        } else {
            Source::Machine
        };

        if let Some(account) = settings.text_or_envs("impersonate_service_account", impersonated) {
            let path = |account: &String| format!("projects/-/serviceAccounts/{account}");
            let target = path(&web::escape(&account).replace("%40", "@"));
            source = Source::Impersonation {
                by: Box::new(source),
                url: format!("https://iamcredentials.{universe}/v1/{target}:generateAccessToken"),
                delegates: settings.list("impersonate_service_account_delegates").iter().map(path).collect(),
                seconds: TOKEN_SECONDS,
            };
            // The caller's project is not the impersonated account's to use.
            quota_project = None;
        }
        Ok(Self { universe, source, quota_project, tokens: Cache::default() })
    }

    /// `scope` is such as `https://www.googleapis.com/auth/cloudkms`.
    pub async fn token(&self, scope: &str) -> BackendResult<String> {
        let token = self.tokens.get(scope, self.source.fetch(scope)).await;
        token.map_err(|cause| Failure::Backend(format!("could not log in to Google: {cause}")))
    }

    /// Adds the token, and the project that pays if there is one.
    pub async fn authorize(&self, mut request: RequestBuilder, scope: &str) -> BackendResult<RequestBuilder> {
        if let Some(project) = &self.quota_project {
            request = request.header("x-goog-user-project", project);
        }
        Ok(request.bearer_auth(self.token(scope).await?))
    }
}

fn text(json: &Json, name: &str) -> Option<String> {
    field(json, name).ok().map(String::from)
}

/// The first file of credentials that there is, and what named it.
fn credentials(settings: &Settings, variables: &[&str]) -> Result<Option<(&'static str, Vec<u8>)>> {
    const APPLICATION: &str = "GOOGLE_APPLICATION_CREDENTIALS";
    const OF_GCLOUD: &str = "application_default_credentials.json";
    if let Some(given) = settings.text_or_envs("credentials", variables) {
        return Ok(Some(("credentials", path_or_contents("credentials", &given)?)));
    }
    if let Some(path) = os::variable(APPLICATION) {
        return Ok(Some((APPLICATION, read_file(APPLICATION, &path)?)));
    }
    let gcloud = os::variable("CLOUDSDK_CONFIG").map(PathBuf::from);
    let gcloud = gcloud.or_else(|| Some(std::env::home_dir()?.join(".config/gcloud")));
    Ok(gcloud.and_then(|dir| std::fs::read(dir.join(OF_GCLOUD)).ok()).map(|json| (OF_GCLOUD, json)))
}

impl Source {
    fn parse(json: &Json, universe: &str) -> BackendResult<Self> {
        let required = |name| field(json, name).map(String::from);
        let or_at = |name, service| text(json, name).unwrap_or_else(|| format!("https://{service}"));
        let impersonating = |by, url| Self::Impersonation {
            by: Box::new(by),
            url,
            delegates: serde_json::from_value(json["delegates"].clone()).unwrap_or_default(),
            seconds: json["service_account_impersonation"]["token_lifetime_seconds"].as_i64().unwrap_or(TOKEN_SECONDS),
        };
        Ok(match field(json, "type")? {
            "service_account" => {
                let is_public = field(json, "universe_domain").unwrap_or(PUBLIC_UNIVERSE) == PUBLIC_UNIVERSE;
                Self::ServiceAccount(ServiceAccount {
                    email: required("client_email")?,
                    key_id: json["private_key_id"].clone(),
                    key: rsa_key(field(json, "private_key")?)
                        .ok_or_else(|| Failure::Backend("\"private_key\" is not an RSA key in PEM form".into()))?,
                    token_url: is_public.then(|| or_at("token_uri", "oauth2.googleapis.com/token")),
                })
            }
            kind @ ("authorized_user" | "external_account_authorized_user") => {
                let is_external = kind != "authorized_user";
                Self::Person {
                    url: if is_external {
                        required("token_url")?
                    } else {
                        or_at("token_uri", "oauth2.googleapis.com/token")
                    },
                    client_id: required("client_id")?,
                    client_secret: required("client_secret")?,
                    refresh_token: required("refresh_token")?,
                    is_external,
                }
            }
            "external_account" => {
                let federated = Self::Federated(Federation::parse(json, universe)?);
                match text(json, "service_account_impersonation_url") {
                    Some(url) => impersonating(federated, url),
                    None => federated,
                }
            }
            "impersonated_service_account" => impersonating(
                Self::parse(&json["source_credentials"], universe)?,
                required("service_account_impersonation_url")?,
            ),
            other => return Err(Failure::Backend(format!("the type {other:?} is not supported"))),
        })
    }

    async fn fetch(&self, scope: &str) -> BackendResult<Token> {
        match self {
            Self::Token(token) => Ok(Expiring { value: token.clone(), expiry: None }),
            Self::ServiceAccount(account) => account.fetch(scope).await,
            Self::Federated(federation) => federation.fetch(scope).await,
            Self::Person { url, client_id, client_secret, refresh_token, is_external } => {
                let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
                if *is_external {
                    return ask_for_token(post_form(url, &fields)?.basic_auth(client_id, Some(client_secret))).await;
                }
                fields.extend([("client_id", &**client_id), ("client_secret", client_secret)]);
                ask_for_token(post_form(url, &fields)?).await
            }
            Self::Impersonation { by, url, delegates, seconds } => {
                let caller = Box::pin(by.fetch(CLOUD_PLATFORM)).await?;
                let body = json!({ "scope": [scope], "delegates": delegates, "lifetime": format!("{seconds}s") });
                let request = client(url)?.post(url).bearer_auth(caller.value).header(CONTENT_TYPE, "application/json");
                let reply = ask(request.body(body.to_string())).await?.json();
                Ok(Expiring::after(*seconds, field(&reply, "accessToken")?.into()))
            }
            Self::Machine => {
                let host = os::variable("GCE_METADATA_HOST").unwrap_or_else(|| METADATA_HOST.into());
                let query = web::form([("scopes", scope)]);
                let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token?{query}");
                ask_for_token(metadata_client()?.get(url).header("metadata-flavor", "Google")).await.map_err(|cause| {
                    Failure::Backend(format!(
                        "found no credentials, and the machine has no account ({cause}). Set GOOGLE_CREDENTIALS, or \
                         run \"gcloud auth application-default login\""
                    ))
                })
            }
        }
    }
}

fn rsa_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        other => RsaKeyPair::from_pkcs8(other.secret_der()).ok(),
    }
}

impl ServiceAccount {
    async fn fetch(&self, scope: &str) -> BackendResult<Token> {
        // Google refuses a claim that was made in its future.
        const CLOCK_SKEW_SECONDS: i64 = 10;
        let made = Timestamp::now().as_second() - CLOCK_SKEW_SECONDS;
        let mut claims = json!({ "iss": self.email, "scope": scope, "iat": made, "exp": made + TOKEN_SECONDS });
        let Some(url) = &self.token_url else {
            claims["sub"] = self.email.as_str().into();
            return Ok(Expiring::after(TOKEN_SECONDS - CLOCK_SKEW_SECONDS, self.sign(&claims)?));
        };
        claims["aud"] = url.as_str().into();
        let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
        ask_for_token(post_form(url, &[grant, ("assertion", &self.sign(&claims)?)])?).await
    }

    /// Makes a JSON Web Token.
    fn sign(&self, claims: &Json) -> BackendResult<String> {
        let mut header = json!({ "alg": "RS256", "typ": "JWT" });
        if self.key_id.is_string() {
            header["kid"] = self.key_id.clone();
        }
        let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        let outcome = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        outcome.map_err(|_| Failure::Backend("the service account's key cannot sign".into()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

impl Federation {
    fn parse(json: &Json, universe: &str) -> BackendResult<Self> {
        let source = &json["credential_source"];
        let in_json = source["format"]["type"] == "json";
        Ok(Self {
            url: text(json, "token_url").unwrap_or_else(|| format!("https://sts.{universe}/v1/token")),
            audience: field(json, "audience")?.into(),
            proof_type: field(json, "subject_token_type")?.into(),
            proof: Proof::parse(source)?,
            proof_field: in_json
                .then(|| field(&source["format"], "subject_token_field_name"))
                .transpose()?
                .map(String::from),
            client: text(json, "client_id").zip(text(json, "client_secret")),
            workforce_project: text(json, "workforce_pool_user_project"),
        })
    }

    async fn fetch(&self, scope: &str) -> BackendResult<Token> {
        let proof = self.proof().await?;
        let options = self.workforce_project.as_ref().map(|project| json!({ "userProject": project }).to_string());
        let mut fields = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", scope),
            ("subject_token_type", &self.proof_type),
            ("subject_token", &proof),
        ];
        if let (Some(options), None) = (&options, &self.client) {
            fields.push(("options", options));
        }
        let mut request = post_form(&self.url, &fields)?;
        if let Some((id, secret)) = &self.client {
            request = request.basic_auth(id, Some(secret));
        }
        ask_for_token(request).await
    }

    async fn proof(&self) -> BackendResult<String> {
        let document = match &self.proof {
            Proof::File(path) => super::read_secret(path)?,
            Proof::Url(url, headers) => {
                // Another cloud's metadata server may be the issuer.
                let client = if url.contains(METADATA_HOST) { metadata_client()? } else { client(url)? };
                let mut request = client.get(url);
                for (name, value) in headers {
                    request = request.header(name, value);
                }
                String::from_utf8_lossy(&ask(request).await?.body).trim().into()
            }
            Proof::Program(words) => return self.proof_from_program(words).await,
        };
        let Some(name) = &self.proof_field else { return Ok(document) };
        Ok(field(&serde_json::from_str(&document).unwrap_or_default(), name)?.into())
    }

    async fn proof_from_program(&self, words: &[String]) -> BackendResult<String> {
        let (program, arguments) = words.split_first().expect("the command was checked to have a word");
        let mut command = Command::new(program);
        command.args(arguments).envs([
            ("GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE", &*self.audience),
            ("GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE", &self.proof_type),
            ("GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE", "0"),
        ]);
        let reply = super::run(&mut command).await?;
        if reply["success"] != true {
            let cause = web::service_error(program, reply["message"].as_str().unwrap_or("it gave no token"));
            return Err(Failure::Backend(cause));
        }
        Ok(field(&reply, "saml_response").or_else(|_| field(&reply, "id_token"))?.into())
    }
}

impl Proof {
    fn parse(source: &Json) -> BackendResult<Self> {
        const CONSENT: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";
        let refuse = |cause: String| Err(Failure::Backend(cause));
        for (object, name) in
            [(source, "environment_id"), (source, "certificate"), (&source["executable"], "output_file")]
        {
            if !object[name].is_null() {
                return refuse(format!("{name:?} in \"credential_source\" is not supported"));
            }
        }
        if let Some(path) = text(source, "file") {
            return Ok(Self::File(path));
        }
        if let Some(url) = text(source, "url") {
            return Ok(Self::Url(url, serde_json::from_value(source["headers"].clone()).unwrap_or_default()));
        }
        let words = shell_words::split(field(&source["executable"], "command").unwrap_or_default()).unwrap_or_default();
        if words.is_empty() {
            return refuse("\"credential_source\" needs a \"file\", a \"url\" or an \"executable\"".into());
        }
        if os::variable(CONSENT).as_deref() != Some("1") {
            return refuse(format!("it runs a program, which needs {CONSENT}=1"));
        }
        Ok(Self::Program(words))
    }
}
