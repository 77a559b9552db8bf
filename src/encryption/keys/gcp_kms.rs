//! The `gcp_kms` key provider, which draws a key and has Google's Cloud KMS encrypt it.

use async_trait::async_trait;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;

use super::provider::{KeyProvider, MAX_KEY_BYTES, base64_text, bytes_in, count, parse, required};
use crate::encryption::arguments::unquoted;
use crate::store::login::{self, GoogleLogin};
use crate::store::settings::{Settings, object};
use crate::store::{Base64, Failure, random_bytes, web};
use crate::value::Type;

const SCOPE: &str = "https://www.googleapis.com/auth/cloudkms";

pub fn arguments() -> Type {
    object([
        ("kms_encryption_key additional_authenticated_data", Type::String),
        ("key_length", Type::Number),
        ("credentials access_token impersonate_service_account", Type::String),
        ("impersonate_service_account_delegates", Type::list(Type::String)),
    ])
}

pub struct GcpKms {
    key_name: String,
    key_length: u32,
    /// In base64.
    authenticated_data: Option<String>,
    arguments: Settings,
    login: OnceCell<GoogleLogin>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    ciphertext: Base64,
}

impl GcpKms {
    pub fn new(arguments: Settings) -> Result<Self, String> {
        let key_name = required(&arguments, "kms_encryption_key")?;
        // A version could encrypt, but the service decrypts only under the name of the key.
        let steps: Vec<_> = key_name.split('/').collect();
        if !matches!(steps[..], ["projects", _, "locations", _, "keyRings", _, "cryptoKeys", _]) {
            return Err("\"kms_encryption_key\" must be projects/P/locations/L/keyRings/R/cryptoKeys/K".into());
        }
        Ok(Self {
            key_name,
            key_length: count(&arguments, "key_length", 1..=MAX_KEY_BYTES, None)?,
            authenticated_data: base64_text(&arguments, "additional_authenticated_data")?,
            arguments,
            login: OnceCell::new(),
        })
    }

    async fn call(&self, action: &str, mut body: Json) -> Result<Json, String> {
        if let Some(data) = &self.authenticated_data {
            body["additionalAuthenticatedData"] = json!(data);
        }
        let login = self.login.get_or_try_init(|| async { GoogleLogin::for_keys(&self.arguments) }).await;
        let login = login.map_err(unquoted)?;
        let url = format!("https://cloudkms.{}/v1/{}:{action}", login.universe, web::escape_path(&self.key_name));
        let exchange = async {
            let request = login::client(&url)?.post(&url).header(CONTENT_TYPE, "application/json");
            login::ask(login.authorize(request.body(body.to_string()), SCOPE).await?).await
        };
        let failed = |failure: Failure| format!("Cloud KMS could not {action} the key: {failure}");
        Ok(exchange.await.map_err(failed)?.json())
    }
}

#[async_trait]
impl KeyProvider for GcpKms {
    async fn generate(&self, _chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let key = Base64(random_bytes(self.key_length as usize));
        let reply = self.call("encrypt", json!({ "plaintext": key })).await?;
        Ok((key.0, json!(Stored { ciphertext: Base64(bytes_in(&reply, "ciphertext")?) })))
    }

    async fn recover(&self, metadata: Json, _chained: &[u8]) -> Result<Vec<u8>, String> {
        let Stored { ciphertext } = parse(metadata)?;
        bytes_in(&self.call("decrypt", json!({ "ciphertext": ciphertext })).await?, "plaintext")
    }
}
