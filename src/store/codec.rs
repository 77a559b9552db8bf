//! Turns the bytes that a backend carries into a state.

use serde::Deserialize;

use super::slot::BackendResult;
use crate::state::State;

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
    /// The CRC-32 of the bytes that it was read from.
    pub checksum: u32,
}

impl Snapshot {
    /// Like OpenTofu, takes an empty file for no state.
    pub fn decode(bytes: &[u8]) -> BackendResult<Option<Self>> {
        if bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { state: State::decode(bytes)?, checksum: crc32fast::hash(bytes) }))
    }
}
