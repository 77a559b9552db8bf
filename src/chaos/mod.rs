//! Runs a configuration's life under seeded faults, judges it by oracles, and shrinks what they find.
//!
//! Invariants: no stored state is read or written, and nothing reaches an API that is not known to be on loopback unless
//! the [`Subject`] allows it.

mod campaign;
mod endpoints;
mod faults;
mod footprint;
mod harness;
mod life;
mod loopback;
mod oracles;
mod proxy;
mod replay;
mod reset;
mod schedule;
mod scratch;
mod shrink;
mod subject;
mod test_life;
#[cfg(test)]
mod tests;
mod twins;
mod wrapper;

pub use campaign::{Campaign, Finding, Progress, Report, Search, Stopped};
pub use endpoints::Surroundings;
pub use faults::{Conditions, Fault, Faults, Injection, Layer, LifeStep};
pub use harness::{Harness, Ran};
pub use oracles::Oracle;
pub use replay::{Replay, ReplayedTests};
pub use reset::Reset;
pub use scratch::Scratch;
pub use subject::{Clock, Subject};
