//! The flags that several commands share.

mod flags;
mod planning;

pub use flags::*;
pub use planning::*;
