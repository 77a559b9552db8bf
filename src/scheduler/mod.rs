//! Decides which operation runs next, and when the run stops.
//!
//! Describe operations and their order in a [`Graph`], then alternate between [`Scheduler::poll`], which says what to
//! start, and [`Scheduler::handle`], which takes each attempt's [`Outcome`]. What the world refuses is parked and tried
//! again, until all is done or a full pass makes no progress.
//!
//! ```
//! use settle::scheduler::{Graph, Lane, Outcome, Policy, Reason, Refusal, Scheduler, Step, Time};
//!
//! let mut graph = Graph::new();
//! let network = graph.add(Lane::default());
//! let subnet = graph.add(Lane::default());
//! graph.order(network, subnet);
//!
//! let mut scheduler = Scheduler::new(graph, Policy::default());
//! let mut now = Time::ZERO;
//! let report = loop {
//!     match scheduler.poll(now) {
//!         Step::Start(op) => {
//!             let lagging = op == subnet && now < Time::from_secs(3);
//!             let refusal = Outcome::NotReadyYet(Refusal::new(Reason::Propagating));
//!             scheduler.handle(now, op, if lagging { refusal } else { Outcome::Done });
//!         }
//!         Step::Wait { until } => now = until.expect("nothing is in flight, so only time can help"),
//!         Step::Stop(report) => break report,
//!     }
//! };
//! assert!(report.converged());
//! ```
//!
//! Invariant: an operation has at most one attempt in flight.
//! Time is an argument, so the same seed and calls give the same steps.

mod backoff;
mod graph;
mod limit;
mod links;
mod machine;
mod outage;
mod outcome;
mod pace;
mod patience;
mod places;
mod policy;
mod pool;
mod queue;
mod reach;
mod report;
mod round;
#[cfg(test)]
pub(crate) mod tests;
mod timings;
mod tuner;
mod wary;
mod watch;

pub use graph::{Family, Graph, Lane, OpId};
pub use machine::{Scheduler, Step};
pub use outcome::{Outcome, Pacing, Reason, Refusal, Verdict};
pub(crate) use places::Claim;
pub use policy::{Policy, Strategy};
pub use report::{Ending, Fate, Report};

/// Time since the run began. It must never go back.
pub type Time = std::time::Duration;
