//! settle is a Terraform-compatible engine that converges on eventually consistent clouds.
//!
//! A [`Directory`] plans and applies a configuration. The [`scheduler`] knows nothing of Terraform, and takes operations
//! of your own. [`run`] is the whole command line.

mod address;
mod chaos;
mod cli;
mod compare;
mod config;
mod diagnostic;
mod encryption;
mod engine;
mod eval;
mod fix;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod generate;
mod install;
mod kubeconfig;
mod library;
mod lifecycle;
mod order;
mod os;
mod plan;
mod plugin;
mod provider;
mod render;
mod rules;
pub mod scheduler;
mod schema;
mod sim;
mod ssh;
mod state;
mod store;
mod testing;
mod tls;
mod value;
mod workdir;

pub use cli::run;
pub use library::{Action, Applied, Change, Diagnostic, Directory, Error, Event, EventKind, Plan, Value};

/// The OpenTofu release whose language and state this engine follows.
const COMPATIBLE_VERSION: &str = "1.11.5";

/// Immutable text that is cheap to copy.
type Str = std::sync::Arc<str>;

/// Values and syntax are walked by recursion, up to their limits on nesting. Only the pages that are used cost memory.
const STACK_BYTES: usize = 256 << 20;

const DEFAULT_WORKSPACE: &str = "default";
