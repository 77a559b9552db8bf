//! What the locks that outlive their holder share.

use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure};

/// How often to start again when another run changes the lock between a look and a write.
pub const RACES: usize = 5;

/// For a write by a run whose lock another has now.
pub fn replaced() -> Failure {
    Failure::Overtaken("holds the lock now")
}

pub fn not_locked() -> Failure {
    Failure::Backend("it is not locked".into())
}

/// `holder` is what the stored lock says of itself.
pub fn expect_id(holder: Option<&Lock>, id: &str) -> BackendResult<()> {
    match holder {
        Some(holder) if holder.id == id => Ok(()),
        Some(holder) => Err(Failure::Backend(format!(
            "its lock has the id {:?}, not {id:?}, and is held by {:?}",
            holder.id, holder.who
        ))),
        None => Err(Failure::Backend("its lock does not say who holds it, and must be deleted by hand".into())),
    }
}
