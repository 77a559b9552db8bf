//! What `settle fix` would write, and whether that changes a plan. Pure: `workdir` makes the plans and writes the files.
//!
//! Invariant: an edit that is offered here is only a proposal, until a plan with it has come out the same.

mod comparison;
mod proposals;
mod sleeps;

pub use comparison::Baseline;
pub use proposals::{Obstacle, Proposer};
pub use sleeps::{NeedlessSleep, needless_sleeps};
