//! A simulated cloud with lag, hidden dependencies and a ledger, and the provider `sim` that manages it.
//!
//! Invariant: every latency, lag and fault is a hash of the seed and the call's [`CallKey`], so runs that make the same
//! calls in another order meet the same weather. Only the rate limit depends on when calls arrive.

mod api;
mod client;
mod cloud;
mod file;
mod kinds;
mod ledger;
mod provider;
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod weather;
mod world;

pub use cloud::Cloud;
pub use file::FileError;
pub use ledger::{Action, ApiCall, CallKey, Ledger, Object};
pub use schema::schemas;
pub use weather::{Bug, Fault, Weather, chance, hash};
