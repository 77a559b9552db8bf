//! The `azure_vault` key provider, which draws a key and has Azure Key Vault encrypt it.

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{RequestBuilder, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;

use super::provider::{DAMAGED, KeyProvider, MAX_KEY_BYTES, count, parse, required};
use crate::encryption::arguments::unquoted;
use crate::store::login::{self, AzureCloud, AzureLogin};
use crate::store::settings::{self, Settings, object};
use crate::store::web::Retries;
use crate::store::{Base64, Failure, random_bytes};
use crate::value::Type;

const API_VERSION: &str = "7.4";

pub fn arguments() -> Type {
    object([
        ("vault_uri vault_key_name environment metadata_host subscription_id tenant_id", Type::String),
        ("key_length symmetric_key_size", Type::Number),
        ("client_id client_id_file_path client_secret client_secret_file_path msi_endpoint", Type::String),
        ("client_certificate client_certificate_password client_certificate_path", Type::String),
        ("oidc_token oidc_token_file_path oidc_request_url oidc_request_token", Type::String),
        ("symmetric use_cli use_oidc use_msi use_aks_workload_identity", Type::Bool),
    ])
}

pub struct AzureVault {
    vault: Url,
    key_name: String,
    key_length: u32,
    algorithm: &'static str,
    arguments: Settings,
    /// With the scope that the vault asks for.
    login: OnceCell<(AzureLogin, String)>,
}

/// The version and the algorithm are kept, so that the key in the vault may be rotated or change its type.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    ciphertext: Base64,
    iv: Option<Base64>,
    authentication_tag: Option<Base64>,
    additional_authenticated_data: Option<Base64>,
    key_version: String,
    algo: String,
}

/// Whether the text can be the name or the version of a key, and so a step of a URL.
fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn bytes_in(reply: &Json, name: &str) -> Option<Base64> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(reply[name].as_str()?.trim_end_matches('=')).ok()?;
    Some(Base64(bytes)).filter(|bytes| !bytes.0.is_empty())
}

/// The scope in a vault's challenge. It must be the vault's own domain, or a host could ask for any token.
fn scope_in(challenge: &str, vault: &Url) -> Option<String> {
    let parameter = |name: &str| {
        let value = challenge.split([' ', ',']).find_map(|part| part.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.trim_matches('"'))
    };
    let resource = parameter("scope").or_else(|| parameter("resource"))?.trim_end_matches("/.default");
    let domain = format!(".{}", Url::parse(resource).ok()?.host_str()?);
    vault.host_str()?.ends_with(&domain).then(|| format!("{resource}/.default"))
}

impl AzureVault {
    pub fn new(arguments: Settings) -> Result<Self, String> {
        let vault = settings::endpoint("vault_uri", &required(&arguments, "vault_uri")?).map_err(unquoted)?;
        if vault.scheme() != "https" {
            return Err("\"vault_uri\" must be an https URL".into());
        }
        let key_name = required(&arguments, "vault_key_name")?;
        if !is_name(&key_name) {
            return Err("\"vault_key_name\" may have only letters, digits and hyphens".into());
        }
        let algorithm = match (arguments.flag("symmetric"), arguments.count("symmetric_key_size", None)) {
            (false, _) => "RSA-OAEP-256",
            (true, Ok(Some(128))) => "A128GCM",
            (true, Ok(Some(192))) => "A192GCM",
            (true, Ok(Some(256))) => "A256GCM",
            (true, _) => return Err("a symmetric key needs a \"symmetric_key_size\" of 128, 192 or 256".into()),
        };
        let key_length = count(&arguments, "key_length", 1..=MAX_KEY_BYTES, None)?;
        Ok(Self { vault, key_name, key_length, algorithm, arguments, login: OnceCell::new() })
    }

    /// An empty version is the key's newest.
    fn request(&self, version: &str, action: &str) -> Result<RequestBuilder, Failure> {
        let steps = [self.vault.as_str().trim_end_matches('/'), "keys", &self.key_name, version, action];
        let url = steps.into_iter().filter(|step| !step.is_empty()).collect::<Vec<_>>().join("/");
        Ok(login::client(&url)?.post(format!("{url}?api-version={API_VERSION}")))
    }

    /// Sends a request without a token or a body, which the vault answers with the scope that it wants.
    async fn log_in(&self, version: &str, action: &str) -> Result<(AzureLogin, String), Failure> {
        let misconfigured = |errors| Failure::Backend(unquoted(errors));
        let cloud = AzureCloud::new(&self.arguments).await.map_err(misconfigured)?;
        let login = AzureLogin::new(&self.arguments, &cloud).map_err(misconfigured)?;
        let reply = Retries::USUAL.send(self.request(version, action)?.header(CONTENT_LENGTH, 0)).await?;
        let Some(challenge) = reply.header("www-authenticate") else {
            return Err(Failure::Backend(reply.json_error()));
        };
        let foreign = || Failure::Backend("it asks for a token for another domain than its own".into());
        Ok((login, scope_in(challenge, &self.vault).ok_or_else(foreign)?))
    }

    async fn call(&self, version: &str, action: &str, body: Json) -> Result<Json, String> {
        let exchange = async {
            let (login, scope) = self.login.get_or_try_init(|| Box::pin(self.log_in(version, action))).await?;
            let request = self.request(version, action)?.header(CONTENT_TYPE, "application/json");
            login::ask(request.bearer_auth(login.token(scope).await?).body(body.to_string())).await
        };
        let failed = |failure: Failure| format!("Key Vault could not {action} the key: {failure}");
        Ok(exchange.await.map_err(failed)?.json())
    }
}

#[async_trait]
impl KeyProvider for AzureVault {
    async fn generate(&self, _chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let key = random_bytes(self.key_length as usize);
        let body = json!({ "alg": self.algorithm, "value": BASE64_URL_SAFE_NO_PAD.encode(&key) });
        let reply = self.call("", "encrypt", body).await?;
        // The key's id ends in `/keys/NAME/VERSION`.
        let version = reply["kid"].as_str().and_then(|id| id.split_once("/keys/")?.1.split('/').nth(1));
        let stored = Stored {
            ciphertext: bytes_in(&reply, "value").ok_or("the vault's answer has no \"value\"")?,
            iv: bytes_in(&reply, "iv"),
            authentication_tag: bytes_in(&reply, "tag"),
            additional_authenticated_data: bytes_in(&reply, "aad"),
            key_version: version.ok_or("the vault's answer does not say which version of the key it used")?.into(),
            algo: self.algorithm.into(),
        };
        Ok((key, json!(stored)))
    }

    async fn recover(&self, metadata: Json, _chained: &[u8]) -> Result<Vec<u8>, String> {
        let stored: Stored = parse(metadata)?;
        if stored.ciphertext.0.is_empty() || !is_name(&stored.key_version) {
            return Err(DAMAGED.into());
        }
        let mut body = json!({ "alg": if stored.algo.is_empty() { self.algorithm } else { &stored.algo } });
        for (name, bytes) in [
            ("value", Some(stored.ciphertext)),
            ("iv", stored.iv),
            ("tag", stored.authentication_tag),
            ("aad", stored.additional_authenticated_data),
        ] {
            if let Some(Base64(bytes)) = bytes {
                body[name] = BASE64_URL_SAFE_NO_PAD.encode(bytes).into();
            }
        }
        let reply = self.call(&stored.key_version, "decrypt", body).await?;
        Ok(bytes_in(&reply, "value").ok_or("the vault's answer has no \"value\"")?.0)
    }
}
