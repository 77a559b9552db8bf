//! The `external` key provider, which asks a program of the user's.

use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::provider::{KeyProvider, parse};
use crate::encryption::program::Program;
use crate::store::Base64;
use crate::store::settings::{Settings, object};
use crate::value::Type;

const MAGIC: &str = "OpenTofu-External-Key-Provider";

pub fn arguments() -> Type {
    object([("command", Type::list(Type::String))])
}

pub struct External(Program);

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    external_data: Option<Map<String, Json>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    keys: Keys,
    meta: Option<Stored>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    encryption_key: Base64,
    decryption_key: Base64,
}

impl External {
    pub fn new(arguments: &Settings, dir: &Path) -> Result<Self, String> {
        Program::new(arguments, "command", dir, MAGIC).map(Self)
    }

    async fn ask(&self, stored: &Stored) -> Result<Answer, String> {
        let answer = self.0.ask(json!(stored).to_string().as_bytes()).await;
        if answer.is_ok() || stored.external_data.is_some() {
            return answer;
        }
        // For no data, OpenTofu 1.11 sends an object with a null and 1.12 a bare null. A program may know only one.
        self.0.ask(b"null").await.or(answer)
    }
}

fn required(key: Base64, name: &str) -> Result<Vec<u8>, String> {
    if key.0.is_empty() { Err(format!("its program gave no {name}")) } else { Ok(key.0) }
}

#[async_trait]
impl KeyProvider for External {
    async fn generate(&self, _chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let Answer { keys, meta } = self.ask(&Stored::default()).await?;
        Ok((required(keys.encryption_key, "encryption_key")?, json!(meta.unwrap_or_default())))
    }

    async fn recover(&self, metadata: Json, _chained: &[u8]) -> Result<Vec<u8>, String> {
        required(self.ask(&parse(metadata)?).await?.keys.decryption_key, "decryption_key")
    }

    fn default_metadata(&self) -> Option<Json> {
        Some(json!(Stored::default()))
    }
}
