//! The built-in `terraform` provider: `terraform_data`, `terraform_remote_state` and its functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::Provider;
use crate::Str;
use crate::diagnostic::Result;
use crate::schema::Schemas;
use crate::state::State;
use crate::value::Value;

/// Reads another configuration's state. The backends live in a layer above this one.
#[async_trait]
pub trait RemoteStates: Send + Sync {
    async fn read(&self, backend: &str, settings: &BTreeMap<Str, Value>, workspace: &str) -> Result<Option<State>>;
}

pub fn schemas() -> Arc<dyn Schemas> {
    todo!()
}
pub fn provider(remote_states: Arc<dyn RemoteStates>) -> Arc<dyn Provider> {
    todo!()
}
