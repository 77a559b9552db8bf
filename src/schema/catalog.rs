//! Schemas held whole in memory, for providers that are built in.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Schema, Schemas, Signature};
use crate::Str;
use crate::address::Mode;

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub provider: Arc<Schema>,
    pub resources: BTreeMap<(Mode, Str), Arc<Schema>>,
    pub functions: BTreeMap<Str, Signature>,
}

impl Schemas for Catalog {
    fn provider(&self) -> Arc<Schema> {
        self.provider.clone()
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        None
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>> {
        self.resources.get(&(mode, type_name.into())).cloned()
    }

    fn type_names(&self, mode: Mode) -> Vec<Str> {
        self.resources.keys().filter(|(each, _)| *each == mode).map(|(_, name)| name.clone()).collect()
    }

    fn functions(&self) -> &BTreeMap<Str, Signature> {
        &self.functions
    }

    fn plans_destroy(&self) -> bool {
        false
    }
}
