//! From a directory on disk to an engine at work on its locked state. The command line and the library both go this way.
//!
//! Invariant: every path is resolved against the directory, never against the current one, and nothing here uses a
//! terminal or handles a signal. So any number of directories can be open in one process.

pub mod backend;
pub mod dialect;
mod directory;
pub mod files;
pub mod fixing;
mod generated;
mod interrupt;
pub mod plan_file;
mod project;
pub mod providers;
mod reporter;
mod run;
mod session;
mod settings;
pub mod suite;
mod test_session;
pub mod variables;

pub use directory::{DEFAULT_DATA_DIR, FixedWorkspace, Workdir};
pub use generated::GeneratedFile;
pub use interrupt::Interrupt;
pub use project::{Project, unchangeable};
pub use reporter::Reporter;
pub use run::{Purpose, Run};
pub use session::{Conduct, Session};
pub use test_session::{Leftover, TestSession};
