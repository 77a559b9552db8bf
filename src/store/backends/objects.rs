//! What the backends on object stores share: keys, and journal segments as objects under one prefix.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::try_join_all;

use crate::store::slot::{BackendResult, Segments};

/// Each takes a connection of its own.
pub const DELETES_AT_ONCE: usize = 32;

#[async_trait]
pub trait Objects: Send + Sync {
    /// Protects it as a state is protected.
    async fn put(&self, key: &str, content: Bytes) -> BackendResult<()>;
    async fn get(&self, key: &str) -> BackendResult<Option<Bytes>>;
    async fn keys_under(&self, prefix: &str) -> BackendResult<Vec<String>>;
    /// An absent object is no error.
    async fn delete(&self, key: &str) -> BackendResult<()>;

    async fn delete_all(&self, keys: &[String]) -> BackendResult<()> {
        delete_each(self, keys).await
    }
}

pub async fn delete_each(objects: &(impl Objects + ?Sized), keys: &[String]) -> BackendResult<()> {
    for some in keys.chunks(DELETES_AT_ONCE) {
        try_join_all(some.iter().map(|key| objects.delete(key))).await?;
    }
    Ok(())
}

/// Joins the parts of a key as OpenTofu does, which resolves `//`, `.` and `..` as in a path.
pub fn join(parts: &[&str]) -> String {
    let mut steps = Vec::new();
    for step in parts.iter().flat_map(|part| part.split('/')) {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|last| *last != "..") => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

/// What the keys in a folder start with. Empty for the bucket's top.
pub fn folder(path: &str) -> String {
    let mut prefix = join(&[path]);
    if !prefix.is_empty() {
        prefix.push('/');
    }
    prefix
}

pub struct Journal {
    pub objects: Arc<dyn Objects>,
    /// What goes before a key to make a URL.
    pub root: String,
    pub prefix: String,
}

#[async_trait]
impl Segments for Journal {
    fn place(&self) -> String {
        format!("{}/{}*", self.root, self.prefix)
    }

    async fn put(&self, name: &str, content: Bytes) -> BackendResult<()> {
        self.objects.put(&format!("{}{name}", self.prefix), content).await
    }

    async fn list(&self) -> BackendResult<Vec<String>> {
        let keys = self.objects.keys_under(&self.prefix).await?;
        let names = keys.iter().filter_map(|key| key.strip_prefix(&self.prefix));
        // Anything else under the prefix is another state's, or a person's.
        let is_segment =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        Ok(names.filter(is_segment).map(String::from).collect())
    }

    async fn get(&self, name: &str) -> BackendResult<Option<Bytes>> {
        self.objects.get(&format!("{}{name}", self.prefix)).await
    }

    async fn remove(&self, names: &[String]) -> BackendResult<()> {
        let keys: Vec<_> = names.iter().map(|name| format!("{}{name}", self.prefix)).collect();
        self.objects.delete_all(&keys).await
    }
}
