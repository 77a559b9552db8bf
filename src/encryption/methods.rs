//! The methods `aes_gcm` and `external`, which encrypt with a key provider's keys.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::keys::KeySource;
use super::program::Program;
use crate::Str;
use crate::diagnostic::did_you_mean;
use crate::store::settings::{Settings, object};
use crate::store::{AesGcm, Base64, Cipher, Envelope, Metadata};
use crate::value::{Type, Value};

/// It has no cipher: a codec passes plain text by itself.
pub const UNENCRYPTED: &str = "unencrypted";
const MAGIC: &str = "OpenTofu-External-Encryption-Method";

/// The type of the arguments of a method of this kind.
pub fn arguments(kind: &str) -> Result<Type, String> {
    match kind {
        "aes_gcm" => Ok(object([("keys", Type::Dynamic), ("aad", Type::list(Type::Number))])),
        "external" => {
            Ok(object([("keys", Type::Dynamic), ("encrypt_command decrypt_command", Type::list(Type::String))]))
        }
        _ => {
            let kinds = ["aes_gcm", "external", UNENCRYPTED];
            Err(format!("there is no such type of method, only {}.{}", kinds.join(", "), did_you_mean(kind, kinds)))
        }
    }
}

pub fn new(
    address: &Str,
    kind: &str,
    arguments: &Settings,
    keys: Option<Arc<KeySource>>,
    dir: &Path,
) -> Result<Arc<dyn Cipher>, String> {
    let address = address.clone();
    if kind == "external" {
        let program = |setting| Program::new(arguments, setting, dir, MAGIC);
        let (encrypt, decrypt) = (program("encrypt_command")?, program("decrypt_command")?);
        return Ok(Arc::new(External { address, keys, encrypt, decrypt }));
    }
    let byte = |item: &Value| u8::try_from(item.as_number()?.to_i64()?).ok();
    let aad = arguments.get("aad").and_then(Value::items).unwrap_or_default().iter().map(byte).collect::<Option<_>>();
    let aad = aad.ok_or("\"aad\" must be a list of numbers from 0 to 255")?;
    Ok(Arc::new(Aes { address, keys: keys.ok_or("\"keys\" is required")?, aad }))
}

struct Aes {
    address: Str,
    keys: Arc<KeySource>,
    aad: Vec<u8>,
}

impl Aes {
    fn with(&self, key: &[u8]) -> Result<AesGcm, String> {
        let (source, length) = (&self.keys.address, key.len());
        AesGcm::new(key).ok_or_else(|| format!("{source} gives a key of {length} bytes, and AES needs 16, 24 or 32"))
    }
}

#[async_trait]
impl Cipher for Aes {
    fn name(&self) -> &str {
        &self.address
    }

    async fn encrypt(&self, plain: &[u8]) -> Result<Envelope, String> {
        let (key, metadata) = self.keys.to_encrypt().await?;
        Ok(Envelope::new(metadata, self.with(&key)?.seal(plain, &self.aad)))
    }

    async fn decrypt(&self, envelope: &Envelope) -> Result<Vec<u8>, String> {
        let key = self.keys.to_decrypt(&envelope.meta).await?;
        let plain = self.with(&key)?.open(&envelope.encrypted_data.0, &self.aad);
        plain.ok_or_else(|| format!("the key from {} is the wrong one, or the data is damaged", self.keys.address))
    }
}

struct External {
    address: Str,
    keys: Option<Arc<KeySource>>,
    encrypt: Program,
    decrypt: Program,
}

/// What goes to the program. It answers with the payload alone.
#[derive(Serialize, Deserialize)]
struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Base64>,
    payload: Base64,
}

async fn transform(program: &Program, key: Option<Vec<u8>>, payload: &[u8]) -> Result<Vec<u8>, String> {
    let message = Message { key: key.map(Base64), payload: Base64(payload.into()) };
    let answer: Message = program.ask(&serde_json::to_vec(&message).expect("a message is JSON")).await?;
    // Storing that would lose the state.
    if answer.payload.0.is_empty() { Err("its program answered with no payload".into()) } else { Ok(answer.payload.0) }
}

#[async_trait]
impl Cipher for External {
    fn name(&self) -> &str {
        &self.address
    }

    async fn encrypt(&self, plain: &[u8]) -> Result<Envelope, String> {
        let (key, metadata) = match &self.keys {
            Some(keys) => keys.to_encrypt().await.map(|(key, metadata)| (Some(key), metadata))?,
            None => (None, Metadata::new()),
        };
        Ok(Envelope::new(metadata, transform(&self.encrypt, key, plain).await?))
    }

    async fn decrypt(&self, envelope: &Envelope) -> Result<Vec<u8>, String> {
        let key = match &self.keys {
            Some(keys) => Some(keys.to_decrypt(&envelope.meta).await?),
            None => None,
        };
        transform(&self.decrypt, key, &envelope.encrypted_data.0).await
    }
}

/// A fallback with a mistake in its configuration, which matters only if it is needed.
pub struct Unusable {
    pub address: Str,
    pub cause: String,
}

#[async_trait]
impl Cipher for Unusable {
    fn name(&self) -> &str {
        &self.address
    }

    async fn encrypt(&self, _plain: &[u8]) -> Result<Envelope, String> {
        Err(self.cause.clone())
    }

    async fn decrypt(&self, _envelope: &Envelope) -> Result<Vec<u8>, String> {
        Err(self.cause.clone())
    }
}
