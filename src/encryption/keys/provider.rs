//! What each type of key provider does.

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::store::settings::Settings;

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
