//! How a walk talks to providers: which instance a resource uses, how it is configured, and what its errors mean.

mod client;
mod configs;
mod configure;
mod problems;

pub use client::{ResourceClient, Written};
pub use configs::{ProviderConfigs, Timing, provider_block};
pub use configure::configure;
pub use problems::{describe_all, message_of, misplaced_ephemeral};
