//! The types of key provider, and the keys that one of them has given to this command.

mod aws_kms;
mod azure_vault;
mod external;
mod gcp_kms;
mod openbao;
mod pbkdf2;
mod provider;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use provider::KeyProvider;
use tokio::sync::{Mutex, OnceCell};

use crate::Str;
use crate::diagnostic::did_you_mean;
use crate::store::settings::Settings;
use crate::store::{Base64, Metadata};
use crate::value::Type;

const KINDS: [&str; 6] = ["pbkdf2", "aws_kms", "gcp_kms", "azure_vault", "openbao", "external"];

/// The type of the arguments of a key provider of this kind.
pub fn arguments(kind: &str) -> Result<Type, String> {
    match kind {
        "pbkdf2" => Ok(pbkdf2::arguments()),
        "aws_kms" => Ok(aws_kms::arguments()),
        "gcp_kms" => Ok(gcp_kms::arguments()),
        "azure_vault" => Ok(azure_vault::arguments()),
        "openbao" => Ok(openbao::arguments()),
        "external" => Ok(external::arguments()),
        _ => Err(format!(
            "there is no such type of key provider, only {}.{}",
            KINDS.join(", "),
            did_you_mean(kind, KINDS)
        )),
    }
}

/// `kind` is one that [`arguments`] knows.
pub fn new(kind: &str, arguments: Settings, dir: &Path) -> Result<Box<dyn KeyProvider>, String> {
    Ok(match kind {
        "pbkdf2" => Box::new(pbkdf2::Pbkdf2::new(&arguments)?),
        "aws_kms" => Box::new(aws_kms::AwsKms::new(arguments)?),
        "gcp_kms" => Box::new(gcp_kms::GcpKms::new(arguments)?),
        "azure_vault" => Box::new(azure_vault::AzureVault::new(arguments)?),
        "openbao" => Box::new(openbao::OpenBao::new(&arguments)?),
        "external" => Box::new(external::External::new(&arguments, dir)?),
        other => unreachable!("{other} has no arguments"),
    })
}

/// A key provider with its memory.
pub struct KeySource {
    pub address: Str,
    /// The name of its entry in an envelope's metadata.
    stored_as: Str,
    provider: Box<dyn KeyProvider>,
    /// The provider whose key is this one's passphrase.
    chain: Option<Arc<KeySource>>,
    fresh: OnceCell<(Vec<u8>, Metadata)>,
    recovered: Mutex<BTreeMap<Metadata, Vec<u8>>>,
}

impl KeySource {
    pub fn new(
        address: &Str,
        stored_as: &Str,
        provider: Box<dyn KeyProvider>,
        chain: Option<Arc<Self>>,
    ) -> Result<Self, String> {
        let mut earlier = std::iter::successors(chain.as_deref(), |source| source.chain.as_deref());
        if let Some(twin) = earlier.find(|source| source.stored_as == *stored_as) {
            return Err(format!("it stores its metadata as {stored_as:?}, and so does {}", twin.address));
        }
        let (address, stored_as) = (address.clone(), stored_as.clone());
        Ok(Self { address, stored_as, provider, chain, fresh: OnceCell::new(), recovered: Mutex::default() })
    }

    /// The one key with which this command writes, and what to store with the data.
    pub async fn to_encrypt(&self) -> Result<(Vec<u8>, Metadata), String> {
        let generate = async || {
            let (passphrase, mut metadata) = match &self.chain {
                Some(chain) => Box::pin(chain.to_encrypt()).await?,
                None => Default::default(),
            };
            let (key, stored) = self.provider.generate(&passphrase).await.map_err(|cause| self.blame(&cause))?;
            metadata.insert(self.stored_as.to_string(), Base64(stored.to_string().into()));
            Ok((key, metadata))
        };
        self.fresh.get_or_try_init(generate).await.cloned()
    }

    /// The key of the data that was stored with `metadata`.
    pub async fn to_decrypt(&self, metadata: &Metadata) -> Result<Vec<u8>, String> {
        let mut recovered = self.recovered.lock().await;
        if let Some(key) = recovered.get(metadata) {
            return Ok(key.clone());
        }
        let stored = match metadata.get(&*self.stored_as) {
            Some(Base64(json)) => serde_json::from_slice(json).map_err(|_| self.blame(provider::DAMAGED))?,
            None => self.provider.default_metadata().ok_or_else(|| self.stranger(metadata))?,
        };
        let passphrase = match &self.chain {
            Some(chain) => Box::pin(chain.to_decrypt(metadata)).await?,
            None => Vec::new(),
        };
        let key = self.provider.recover(stored, &passphrase).await.map_err(|cause| self.blame(&cause))?;
        recovered.insert(metadata.clone(), key.clone());
        Ok(key)
    }

    fn blame(&self, cause: &str) -> String {
        format!("{}: {cause}", self.address)
    }

    fn stranger(&self, metadata: &Metadata) -> String {
        format!(
            "the data has keys from {:?}, and none from {:?}. After a rename, give the old name as the \
             encrypted_metadata_alias",
            metadata.keys().collect::<Vec<_>>(),
            self.stored_as
        )
    }
}
