//! Encrypts the journal: line by line in the file, and whole segments in the backend.
//!
//! A run draws a key of its own, and stores it encrypted as the state would be. So recording a change never waits for a
//! key service or a program, and cannot fail because of one.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::aes_gcm::{AesGcm, random_bytes};
use super::codec::Codec;
use super::envelope::{Base64, Envelope};
use super::journal::{Entry, Writer};
use super::slot::{BackendResult, Failure, Segments};

const KEY_BYTES: usize = 32;

/// What one run needs to read any journal, and to write its own.
pub struct JournalKeys {
    codec: Codec,
    /// `None` if the run writes plain text, or nothing.
    own: Option<(Envelope, Arc<AesGcm>)>,
    known: Mutex<BTreeMap<Envelope, Arc<AesGcm>>>,
}

#[derive(Serialize, Deserialize)]
struct SealedSegment {
    key: Envelope,
    sealed: Base64,
}

fn damaged() -> Failure {
    Failure::Backend("its encrypted content is damaged".into())
}

impl JournalKeys {
    pub fn to_read(codec: &Codec) -> Arc<Self> {
        Arc::new(Self { codec: codec.clone(), own: None, known: Mutex::default() })
    }

    /// Once this has succeeded, `codec` has its key for writing too.
    pub async fn to_write(codec: &Codec) -> BackendResult<Arc<Self>> {
        let key = random_bytes(KEY_BYTES);
        let Some(envelope) = codec.encrypt(&key).await? else { return Ok(Self::to_read(codec)) };
        let own = (envelope, Arc::new(AesGcm::new(&key).expect("it has the length of a key")));
        Ok(Arc::new(Self { codec: codec.clone(), known: Mutex::new([own.clone()].into()), own: Some(own) }))
    }

    pub fn encrypts(&self) -> bool {
        self.own.is_some()
    }

    async fn key(&self, envelope: Envelope) -> BackendResult<Arc<AesGcm>> {
        let mut known = self.known.lock().await;
        if let Some(key) = known.get(&envelope) {
            return Ok(key.clone());
        }
        let (key, _) = self.codec.decrypt(&envelope).await?;
        let key = Arc::new(AesGcm::new(&key).ok_or_else(damaged)?);
        known.insert(envelope, key.clone());
        Ok(key)
    }

    /// Has `writer` encrypt all that follows. Each entry is bound to its position, so none can be moved or cut out.
    pub fn seal_file(&self, writer: &mut Writer) {
        let Some((envelope, key)) = self.own.clone() else { return };
        let mut position = 0_u64;
        writer.encode_with(&Entry::Key(Box::new(envelope)), move |entry| {
            position += 1;
            let json = serde_json::to_vec(&entry).expect("an entry has only string keys");
            Entry::Sealed(Base64(key.seal(&json, &position.to_be_bytes())))
        });
    }

    /// The entries that those of a file stand for.
    pub async fn open_file(&self, entries: Vec<Entry>) -> BackendResult<Vec<Entry>> {
        let mut opened = Vec::new();
        let mut key = None;
        let mut position = 0_u64;
        for entry in entries {
            match entry {
                Entry::Key(envelope) => {
                    key = Some(self.key(*envelope).await?);
                    position = 0;
                }
                Entry::Sealed(Base64(sealed)) => {
                    position += 1;
                    let json = key.as_ref().and_then(|key| key.open(&sealed, &position.to_be_bytes()));
                    opened.push(json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(damaged)?);
                }
                plain => {
                    self.codec.admit_plain()?;
                    opened.push(plain);
                }
            }
        }
        Ok(opened)
    }

    pub fn over(self: &Arc<Self>, segments: Arc<dyn Segments>) -> Arc<dyn Segments> {
        Arc::new(SealedSegments { keys: self.clone(), segments })
    }
}

/// Each segment is bound to its name.
struct SealedSegments {
    keys: Arc<JournalKeys>,
    segments: Arc<dyn Segments>,
}

#[async_trait]
impl Segments for SealedSegments {
    fn place(&self) -> String {
        self.segments.place()
    }

    async fn put(&self, name: &str, mut content: Bytes) -> BackendResult<()> {
        if let Some((envelope, key)) = &self.keys.own {
            let segment = SealedSegment { key: envelope.clone(), sealed: Base64(key.seal(&content, name.as_bytes())) };
            content = serde_json::to_vec(&segment).expect("a segment has only string keys").into();
        }
        self.segments.put(name, content).await
    }

    async fn list(&self) -> BackendResult<Vec<String>> {
        self.segments.list().await
    }

    async fn get(&self, name: &str) -> BackendResult<Option<Bytes>> {
        let Some(content) = self.segments.get(name).await? else { return Ok(None) };
        if !content.starts_with(b"{") {
            self.keys.codec.admit_plain()?;
            return Ok(Some(content));
        }
        let unusable = || Failure::Backend(format!("the segment {name:?} cannot be used: {}", damaged()));
        let SealedSegment { key, sealed } = serde_json::from_slice(&content).map_err(|_| unusable())?;
        let plain = self.keys.key(key).await?.open(&sealed.0, name.as_bytes()).ok_or_else(unusable)?;
        Ok(Some(plain.into()))
    }

    async fn remove(&self, names: &[String]) -> BackendResult<()> {
        self.segments.remove(names).await
    }
}
