//! The `pbkdf2` key provider, which derives a key from a passphrase and a new salt.

use std::num::NonZeroU32;

use async_trait::async_trait;
use aws_lc_rs::pbkdf2::{Algorithm, PBKDF2_HMAC_SHA256, PBKDF2_HMAC_SHA512, derive};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::provider::{DAMAGED, KeyProvider, MAX_KEY_BYTES, count, parse};
use crate::store::settings::{Settings, object};
use crate::store::{Base64, random_bytes};
use crate::value::Type;

/// These two are OpenTofu's.
const MIN_PASSPHRASE_BYTES: usize = 16;
const MIN_ITERATIONS: u32 = 200_000;
/// Far above any use, so that damaged metadata cannot take hours.
const MAX_ITERATIONS: u32 = 100_000_000;

pub fn arguments() -> Type {
    object([
        ("passphrase hash_function", Type::String),
        ("key_length iterations salt_length", Type::Number),
        ("chain", Type::Dynamic),
    ])
}

pub struct Pbkdf2 {
    /// `None` if it comes down the chain.
    passphrase: Option<String>,
    salt_length: u32,
    /// Without a salt.
    recipe: Recipe,
}

#[derive(Clone, Serialize, Deserialize)]
struct Recipe {
    salt: Base64,
    iterations: u32,
    hash_function: String,
    key_length: u32,
}

fn algorithm(hash_function: &str) -> Option<Algorithm> {
    match hash_function {
        "sha256" => Some(PBKDF2_HMAC_SHA256),
        "sha512" => Some(PBKDF2_HMAC_SHA512),
        _ => None,
    }
}

impl Pbkdf2 {
    pub fn new(arguments: &Settings) -> Result<Self, String> {
        let passphrase = arguments.text("passphrase");
        if passphrase.is_some() == arguments.get("chain").is_some() {
            return Err("it needs either a \"passphrase\" or a \"chain\"".into());
        }
        if passphrase.as_ref().is_some_and(|passphrase| passphrase.len() < MIN_PASSPHRASE_BYTES) {
            return Err(format!("the passphrase is too short: it needs {MIN_PASSPHRASE_BYTES} characters"));
        }
        let hash_function = arguments.text("hash_function").unwrap_or_else(|| "sha512".into());
        algorithm(&hash_function).ok_or("\"hash_function\" must be sha256 or sha512")?;
        let recipe = Recipe {
            salt: Base64::default(),
            iterations: count(arguments, "iterations", MIN_ITERATIONS..=MAX_ITERATIONS, Some(600_000))?,
            hash_function,
            key_length: count(arguments, "key_length", 1..=MAX_KEY_BYTES, Some(32))?,
        };
        Ok(Self { passphrase, salt_length: count(arguments, "salt_length", 1..=MAX_KEY_BYTES, Some(32))?, recipe })
    }

    async fn derive(&self, recipe: Recipe, chained: &[u8]) -> Result<Vec<u8>, String> {
        let passphrase = self.passphrase.as_ref().map_or(chained, String::as_bytes).to_vec();
        if passphrase.len() < MIN_PASSPHRASE_BYTES {
            return Err(format!("the key from its chain is too short: it needs {MIN_PASSPHRASE_BYTES} bytes"));
        }
        let algorithm = algorithm(&recipe.hash_function).ok_or(DAMAGED)?;
        let iterations = NonZeroU32::new(recipe.iterations).filter(|it| it.get() <= MAX_ITERATIONS).ok_or(DAMAGED)?;
        if !(1..=MAX_KEY_BYTES).contains(&recipe.key_length) {
            return Err(DAMAGED.into());
        }
        // It is slow by design, and signals must be heard meanwhile.
        let work = move || {
            let mut key = vec![0; recipe.key_length as usize];
            derive(algorithm, iterations, &recipe.salt.0, &passphrase, &mut key);
            key
        };
        tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())
    }
}

#[async_trait]
impl KeyProvider for Pbkdf2 {
    async fn generate(&self, chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let recipe = Recipe { salt: Base64(random_bytes(self.salt_length as usize)), ..self.recipe.clone() };
        let metadata = json!(recipe);
        Ok((self.derive(recipe, chained).await?, metadata))
    }

    async fn recover(&self, metadata: Json, chained: &[u8]) -> Result<Vec<u8>, String> {
        self.derive(parse(metadata)?, chained).await
    }
}
