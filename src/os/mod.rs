//! Everything that only works on Unix.

pub mod child;
pub mod echo;
pub mod lock;
pub mod packages;
pub mod private;
pub mod signals;
pub mod socket;
