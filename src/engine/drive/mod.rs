//! The loop that planning and applying share: ask the scheduler, make attempts, tell it how they ended.

mod driver;
mod explain;
mod work;

pub use driver::Driver;
pub use explain::{explain, in_one_line, reason_of};
pub use work::{Driven, LastFailure, Work, after_grants, refusal_outside_the_plan};
