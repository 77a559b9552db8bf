//! Reading a bucket that holds something other than states, with the clients and logins of the backends.

use async_trait::async_trait;
use bytes::Bytes;

use crate::store::slot::BackendResult;

#[async_trait]
pub trait BucketReader {
    /// `version` is S3's version id or Google's generation. `None` if there is no such object.
    async fn read(&self, key: &str, version: Option<&str>) -> BackendResult<Option<Bytes>>;
    /// The keys that start with `prefix`, at any depth.
    async fn list(&self, prefix: &str) -> BackendResult<Vec<String>>;
}
