//! Launches, speaks to and serves provider plugins, over protocols 5 and 6.

use std::path::PathBuf;
use std::sync::Arc;

use crate::address::ProviderSource;
use crate::diagnostic::Diagnostic;
use crate::provider::Provider;
use crate::schema::Schemas;

/// Where a plugin is.
#[derive(Clone, Debug)]
pub enum Location {
    Executable(PathBuf),
    /// Already running, as `TF_REATTACH_PROVIDERS` describes it. `network` is `unix` or `tcp`.
    Running {
        protocol: u32,
        network: String,
        address: String,
    },
}

/// One provider plugin, of which any number of processes can be started.
pub struct Plugin {}

impl Plugin {
    /// Schemas are kept under `schema_cache`, if that is given, for as long as the executable stays the same.
    pub fn new(source: ProviderSource, location: Location, schema_cache: Option<PathBuf>) -> Self {
        todo!()
    }
    /// Starts a process in the background for the next `start` to take, so that it comes up beside other work.
    pub fn warm_up(&self) {
        todo!()
    }
    pub async fn schemas(&self) -> Result<Arc<dyn Schemas>, Diagnostic> {
        todo!()
    }
    pub async fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        todo!()
    }
}
