//! Runs scripts on a host, and copies files to it, over SSH. The only user of `russh`.
//!
//! Invariant: [`SshError::NotUp`] is given only while no script has been sent to run, so it is safe to try again.

mod command;
mod connect;
mod host_key;
mod login;
mod route;
mod scp;
mod session;

pub use route::{Agent, Host, Platform, Proxy, Route, SshError};
pub use scp::Upload;
pub use session::Session;
