//! The entries of a map or an object.
//!
//! Invariant: names are in NFC, sorted, and each occurs once.

use std::sync::Arc;

use super::{Value, normalised_shared};
use crate::Str;

/// Collect one from pairs; the last of a name wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields(Arc<[(Str, Value)]>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.binary_search_by(|(key, _)| (**key).cmp(name)).ok().map(|at| &self.0[at].1)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, value)| value)
    }

    pub(super) fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// The same names, with these values in their order.
    pub(super) fn with_values(&self, values: Vec<Value>) -> Self {
        Self(self.0.iter().map(|(key, _)| key.clone()).zip(values).collect())
    }
}

impl std::ops::Deref for Fields {
    type Target = [(Str, Value)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().map(|(key, value)| (normalised_shared(key.into()), value)).collect();
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            // The sort is stable and `dedup` keeps the first of a run.
            pairs.reverse();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            pairs.dedup_by(|a, b| a.0 == b.0);
        }
        Self(pairs.into())
    }
}
