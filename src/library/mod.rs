//! The public face of the engine, for Rust programs.
//!
//! Invariant: no inner type shows through it, and nothing that it gives out holds a sensitive value.

mod directory;
mod error;
mod event;
mod plan;
mod value;
mod worker;

pub use directory::{Applied, Directory};
pub use error::{Diagnostic, Error};
pub use event::{Event, EventKind};
pub use plan::{Action, Change, Plan};
pub use value::Value;
