//! Everything that only works on Unix.
