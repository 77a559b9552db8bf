//! The JSON document in which OpenTofu keeps an encrypted state or plan.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes that are base64 in JSON. As in Go, a null is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        // The `base64` program breaks its lines.
        if text.contains('\n') {
            text.retain(|c| !matches!(c, '\r' | '\n'));
        }
        BASE64_STANDARD.decode(text).map(Self).map_err(|_| serde::de::Error::custom("invalid base64"))
    }
}

/// What each key provider needs to find its key again, such as a salt, by the provider's address or alias.
pub type Metadata = BTreeMap<String, Base64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Envelope {
    /// Only a state has these two. They repeat what is inside, for backends that look at them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    #[serde(default)]
    pub meta: Metadata,
    pub encrypted_data: Base64,
    pub encryption_version: String,
}

impl Envelope {
    pub const VERSION: &str = "v0";

    pub fn new(meta: Metadata, data: Vec<u8>) -> Self {
        let encryption_version = Self::VERSION.into();
        Self { serial: None, lineage: None, meta, encrypted_data: Base64(data), encryption_version }
    }

    /// `None` for anything else, and for one that is damaged.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()
    }

    pub fn holds_state(&self) -> bool {
        self.lineage.is_some()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("an envelope has only string keys")
    }
}
