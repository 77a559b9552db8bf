//! Carries out one plan.
//!
//! Invariant: everything that was recorded before a mutation is synced before it is sent, so a crash at any moment
//! leaves each object in the state or in doubt by name.

mod applier;
mod attempt;
mod create;
mod delete;
mod evaluate;
mod journal;
mod outcome;
mod provision;
mod read;
mod summary;
mod suspects;
mod update;
mod write;

pub use applier::{Applied, apply};
