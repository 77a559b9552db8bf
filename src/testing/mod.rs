//! Runs test files: each run plans or applies a module on a state of the test's own, and is judged by its assertions.
//!
//! Invariants: no state but a test's own is read or written. A state that may hold a real object is journalled from
//! before the first create until nothing is left in it.

mod assertions;
mod check;
mod clean_up;
mod expected;
mod file_run;
mod journal;
mod made_up;
mod outcome;
mod prepare;
mod schedule;
mod scope;
mod stand_ins;
mod suite;

pub use check::check_names;
pub use file_run::{FileRun, Stage};
pub use journal::{Journal, Note};
pub use outcome::{FileOutcome, Left, Outcome, Shown, Status};
pub use schedule::run_file;
pub use stand_ins::{Hosts, is_real};
pub use suite::{Case, Inputs, Subject, Suite};
