//! Carries out one plan.
//!
//! Invariant: everything that was recorded before a mutation is synced before it is sent, so a crash at any moment
//! leaves each object in the state or in doubt by name.

mod applier;
mod attempt;
mod awaited;
mod create;
mod culprits;
mod delete;
mod evaluate;
mod findings;
mod history;
mod invoke;
mod journal;
mod outcome;
mod outdated;
mod provision;
mod read;
mod resuming;
mod summary;
mod suspects;
mod twins;
mod typo;
mod update;
mod waiting;
mod write;

pub use applier::{Applied, apply};
pub use outdated::NextRound;
