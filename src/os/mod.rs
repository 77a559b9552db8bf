//! Everything that only works on Unix.
pub mod child;
pub mod echo;
pub mod signals;
pub mod socket;

pub mod lock;
pub mod private;
