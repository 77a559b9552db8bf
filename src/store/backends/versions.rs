//! Writes that replace only the snapshot which the slot last saw, on the services that give objects a version.

use async_trait::async_trait;
use bytes::Bytes;
use md5::{Digest, Md5};

use super::web::Reply;
use crate::store::slot::{BackendResult, Failure};

/// A try fails without another run's doing only if one of this slot's own earlier writes arrives in between.
const TRIES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Version {
    /// Not known, so a write has no condition.
    #[default]
    Any,
    Absent,
    Is(String),
}

impl Version {
    /// That of a stored object, if the service gave one.
    pub fn of(given: Option<&str>) -> Self {
        given.map_or(Self::Any, |version| Self::Is(version.into()))
    }
}

/// An object as it is stored.
pub struct Fetched {
    pub bytes: Bytes,
    pub version: Version,
    pub saved_at: Option<jiff::Timestamp>,
}

impl Fetched {
    pub const ABSENT: Self = Self { bytes: Bytes::new(), version: Version::Absent, saved_at: None };

    /// From a successful reply that has the version in this header.
    pub fn of(reply: Reply, version_header: &str) -> Self {
        Self { version: Version::of(reply.header(version_header)), saved_at: reply.last_modified(), bytes: reply.body }
    }
}

#[async_trait]
pub trait Versioned: Sync {
    /// Empty if there is no snapshot.
    async fn fetch(&self) -> BackendResult<Fetched>;
    /// Gives the new version, or `None` if the service refused the condition.
    async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>>;
}

/// What a slot knows of its stored snapshot.
#[derive(Default)]
pub struct Seen {
    version: Version,
    /// The digests of what was last read or written, and of each write since that may have arrived.
    digests: Vec<String>,
    /// When what was last read had been stored.
    pub saved_at: Option<jiff::Timestamp>,
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

impl Seen {
    pub async fn read(&mut self, object: &impl Versioned) -> BackendResult<Bytes> {
        let Fetched { bytes, version, saved_at } = object.fetch().await?;
        *self = Self { version, digests: vec![digest(&bytes)], saved_at };
        Ok(bytes)
    }

    /// Gives the stored version, unless another run has written it.
    pub async fn expect_unchanged(&self, object: &impl Versioned) -> BackendResult<Version> {
        let Fetched { bytes, version, .. } = object.fetch().await?;
        if self.digests.contains(&digest(&bytes)) {
            Ok(version)
        } else {
            Err(Failure::Overtaken("has changed the state since"))
        }
    }

    pub async fn write(&mut self, object: &impl Versioned, snapshot: Bytes) -> BackendResult<()> {
        let written = digest(&snapshot);
        self.digests.push(written.clone());
        let mut expected = self.version.clone();
        for _ in 0..TRIES {
            if let Some(version) = object.replace(snapshot.clone(), &expected).await? {
                *self = Self { version, digests: vec![written], saved_at: None };
                return Ok(());
            }
            let stored = self.expect_unchanged(object).await?;
            // Some stores that speak another's protocol refuse every condition.
            expected = if stored == expected { Version::Any } else { stored };
        }
        Err(Failure::Backend("the state's version changed again each time that it was to be written".into()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    /// Keeps every snapshot. A version is their number.
    #[derive(Default)]
    struct History {
        snapshots: Mutex<Vec<Bytes>>,
        refuses_conditions: bool,
    }

    #[async_trait]
    impl Versioned for History {
        async fn fetch(&self) -> BackendResult<Fetched> {
            let snapshots = self.snapshots.lock().unwrap();
            let (bytes, version) =
                (snapshots.last().cloned().unwrap_or_default(), Version::Is(snapshots.len().to_string()));
            Ok(Fetched { bytes, version, saved_at: None })
        }

        async fn replace(&self, snapshot: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
            if *expected != Version::Any && (self.refuses_conditions || *expected != self.fetch().await?.version) {
                return Ok(None);
            }
            self.snapshots.lock().unwrap().push(snapshot.clone());
            if snapshot == "reply lost" {
                Err(Failure::Backend("timed out".into()))
            } else {
                Ok(Some(self.fetch().await?.version))
            }
        }
    }

    #[tokio::test]
    async fn a_write_replaces_its_own_slots_work_and_no_others() {
        for refuses_conditions in [false, true] {
            let object = History { refuses_conditions, ..History::default() };
            let (mut ours, mut theirs) = (Seen::default(), Seen::default());
            ours.read(&object).await.unwrap();
            ours.write(&object, "reply lost".into()).await.unwrap_err();
            ours.write(&object, "ours".into()).await.unwrap();
            theirs.read(&object).await.unwrap();
            theirs.write(&object, "theirs".into()).await.unwrap();
            assert!(matches!(ours.write(&object, "late".into()).await, Err(Failure::Overtaken(_))));
            assert_eq!(*object.snapshots.lock().unwrap(), ["reply lost", "ours", "theirs"]);
        }
    }
}
