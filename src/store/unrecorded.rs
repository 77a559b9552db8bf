//! The recorder of a state that lives only in memory.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::Recorder;
use crate::diagnostic::Result;
use crate::state::{Record, State};

pub struct Unrecorded;

impl Recorder for Unrecorded {
    fn save(&self, _: &State) -> LocalBoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed_local()
    }

    fn append(&self, _: &Record) {}

    fn sync(&self) -> LocalBoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed_local()
    }

    fn save_interval(&self) -> Option<Duration> {
        None
    }
}
