//! Turns the bytes that a backend carries into a state and back, through encryption where that is configured.
//!
//! Invariant: where a codec encrypts, it gives out no plain bytes to store, whatever fails.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;

use super::envelope::Envelope;
use super::slot::{BackendResult, Failure};
use crate::state::{DecodeError, State};

/// What can be seen of a snapshot without a key.
#[derive(Deserialize)]
pub struct Outline {
    pub lineage: Option<String>,
}

impl Outline {
    /// `None` unless all of the snapshot is there.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()
    }
}

pub struct Snapshot {
    pub state: State,
    /// The CRC-32 of the bytes that it was read from, once they were decrypted.
    pub checksum: u32,
    /// Only a fallback could read it, so it is to be written again even if nothing changes.
    pub needs_rewrite: bool,
}

/// One method of encryption with its keys. No error holds a secret.
#[async_trait]
pub trait Cipher: Send + Sync {
    /// Says which it is, in the configuration's words.
    fn name(&self) -> &str;
    /// Only the first call that succeeds needs a key service.
    async fn encrypt(&self, plain: &[u8]) -> Result<Envelope, String>;
    async fn decrypt(&self, envelope: &Envelope) -> Result<Vec<u8>, String>;
}

/// The default one reads and writes plain text only.
#[derive(Clone, Default)]
pub struct Codec {
    /// `None` writes plain text.
    pub writer: Option<Arc<dyn Cipher>>,
    /// Tried in order, where the writer cannot read.
    pub fallbacks: Vec<Arc<dyn Cipher>>,
    /// Whether it reads plain text although it does not write it.
    pub plain_fallback: bool,
}

impl Codec {
    /// `None` if it writes plain text.
    pub async fn encrypt(&self, plain: &[u8]) -> BackendResult<Option<Envelope>> {
        let Some(cipher) = &self.writer else { return Ok(None) };
        let failed = |cause| Failure::Encryption(format!("{} cannot encrypt: {cause}", cipher.name()));
        cipher.encrypt(plain).await.map(Some).map_err(failed)
    }

    /// Gets the key for writing and tries it, so that what is wrong shows before any work is done.
    pub async fn prepare(&self) -> BackendResult<()> {
        self.encrypt(b"settle").await.map(drop)
    }

    /// Also says whether that took a fallback.
    pub async fn decrypt(&self, envelope: &Envelope) -> BackendResult<(Vec<u8>, bool)> {
        if envelope.encryption_version != Envelope::VERSION {
            return Err(Failure::Encryption(format!(
                "it has the encryption version {:?}, and this version of settle reads only {:?}",
                envelope.encryption_version,
                Envelope::VERSION
            )));
        }
        let mut causes = String::new();
        let ciphers = self.writer.iter().map(|it| (it, false)).chain(self.fallbacks.iter().map(|it| (it, true)));
        for (cipher, is_fallback) in ciphers {
            match cipher.decrypt(envelope).await {
                Ok(plain) => return Ok((plain, is_fallback)),
                Err(cause) => causes += &format!("\n  {}: {cause}", cipher.name()),
            }
        }
        if !causes.is_empty() {
            return Err(Failure::Encryption(format!(
                "decryption failed with every method that is configured:{causes}"
            )));
        }
        let keys: String = envelope.meta.keys().map(|name| format!(" under {name:?}")).take(1).collect();
        Err(Failure::Encryption(format!(
            "it is encrypted{keys}, but neither an encryption block nor TF_ENCRYPTION gives a method for it"
        )))
    }

    /// Whoever can write to a backend could otherwise slip in content of their own.
    pub fn admit_plain(&self) -> BackendResult<()> {
        if self.writer.is_none() || self.plain_fallback {
            return Ok(());
        }
        let cause = "it is unencrypted, and only encrypted data is accepted. To read it, give a method of the type \
                     \"unencrypted\" as a fallback";
        Err(Failure::Encryption(cause.into()))
    }

    /// `plain` is the encoding of `state`.
    pub(super) async fn wrap(&self, state: &State, plain: Vec<u8>) -> BackendResult<Vec<u8>> {
        let Some(envelope) = self.encrypt(&plain).await? else { return Ok(plain) };
        Ok(Envelope { serial: Some(state.serial), lineage: Some(state.lineage.clone()), ..envelope }.to_bytes())
    }

    pub async fn encode(&self, state: &State) -> BackendResult<Vec<u8>> {
        self.wrap(state, state.encode()).await
    }

    pub async fn decode(&self, bytes: &[u8]) -> BackendResult<Snapshot> {
        match State::decode(bytes) {
            Ok(state) => {
                self.admit_plain()?;
                Ok(Snapshot { state, checksum: crc32fast::hash(bytes), needs_rewrite: self.writer.is_some() })
            }
            Err(DecodeError::Encrypted) => self.decode_encrypted(bytes).await,
            Err(error) => Err(error.into()),
        }
    }

    async fn decode_encrypted(&self, bytes: &[u8]) -> BackendResult<Snapshot> {
        let damaged = |how: &str| Failure::Encryption(format!("it is encrypted, and damaged: {how}"));
        let envelope = Envelope::parse(bytes).ok_or_else(|| damaged("a field is missing or not well formed"))?;
        let (plain, needs_rewrite) = self.decrypt(&envelope).await?;
        let state = State::decode(&plain)?;
        let same_lineage = envelope.lineage.is_none_or(|lineage| lineage.is_empty() || lineage == state.lineage);
        if !same_lineage || envelope.serial.is_some_and(|serial| serial != state.serial) {
            return Err(damaged("the serial or the lineage differs from the one inside"));
        }
        Ok(Snapshot { state, checksum: crc32fast::hash(&plain), needs_rewrite })
    }
}
