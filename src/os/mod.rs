//! The process's environment, and everything that only works on Unix.

pub mod browser;
pub mod child;
pub mod echo;
pub mod lock;
pub mod packages;
pub mod private;
pub mod signals;
pub mod socket;

/// A variable of the environment. One that is empty counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
