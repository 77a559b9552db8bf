//! Everything that only works on Unix.
pub mod child;
pub mod socket;
