//! What each type of key provider does.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::store::settings::Settings;

/// The most that OpenTofu lets Cloud KMS encrypt, and far above any use.
pub const MAX_KEY_BYTES: u32 = 1024;
pub const DAMAGED: &str = "what is stored for it is damaged, or is from another type of key provider";

/// `chained` is the key of the provider in its `chain`, and empty without one. No error holds a secret.
#[async_trait]
pub trait KeyProvider: Send + Sync {
    /// A new key, and the metadata from which [`Self::recover`] gets it back. That is stored in the clear.
    async fn generate(&self, chained: &[u8]) -> Result<(Vec<u8>, Json), String>;
    async fn recover(&self, metadata: Json, chained: &[u8]) -> Result<Vec<u8>, String>;
    /// What to try for data that has no metadata of this provider.
    fn default_metadata(&self) -> Option<Json> {
        None
    }
}

pub fn parse<T: DeserializeOwned>(metadata: Json) -> Result<T, String> {
    serde_json::from_value(metadata).map_err(|_| DAMAGED.into())
}

/// A whole number within `range`, which is required unless it has a default.
pub fn count(
    arguments: &Settings,
    name: &str,
    range: std::ops::RangeInclusive<u32>,
    default: Option<u32>,
) -> Result<u32, String> {
    let given = arguments.count(name, None).map(|count| count.or(default));
    match given {
        Ok(Some(count)) if range.contains(&count) => Ok(count),
        Ok(None) => Err(format!("{name:?} is required")),
        _ => Err(format!("{name:?} must be a whole number from {} to {}", range.start(), range.end())),
    }
}

pub fn required(arguments: &Settings, name: &str) -> Result<String, String> {
    arguments.text(name).ok_or_else(|| format!("{name:?} is required"))
}

/// An argument that is passed on in base64, as it was given.
pub fn base64_text(arguments: &Settings, name: &str) -> Result<Option<String>, String> {
    match arguments.text(name) {
        Some(text) if BASE64_STANDARD.decode(&text).is_err() => Err(format!("{name:?} must be in base64")),
        given => Ok(given),
    }
}

/// A field in base64 of a service's answer.
pub fn bytes_in(answer: &Json, name: &str) -> Result<Vec<u8>, String> {
    let bytes = answer[name].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    bytes.filter(|bytes| !bytes.is_empty()).ok_or_else(|| format!("the service's answer has no {name:?}"))
}
