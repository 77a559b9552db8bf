//! Plays a run against a made-up world in virtual time. The benchmark uses it too.
//!
//! It checks on every run that no operation is in flight twice, and that the scheduler never waits for nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Graph, OpId, Outcome, Policy, Report, Scheduler, Step, Time};

/// What has happened so far.
#[derive(Debug, Default, PartialEq)]
pub struct History {
    pub now: Time,
    pub starts: Vec<(Time, OpId)>,
    pub done: BTreeMap<OpId, Time>,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

impl History {
    /// Whether `op` finished at least `lag` ago.
    pub fn shows(&self, op: OpId, lag: Duration) -> bool {
        self.done.get(&op).is_some_and(|&at| at + lag <= self.now)
    }
}

/// `world` says, as an attempt starts, how long it will take and how it will end.
pub fn play(
    graph: Graph,
    policy: Policy,
    mut world: impl FnMut(OpId, &History) -> (Duration, Outcome),
) -> (Report, History) {
    let mut scheduler = Scheduler::new(graph, policy);
    let mut history = History::default();
    let mut endings = BTreeMap::new();
    let mut running = std::collections::BTreeSet::new();
    loop {
        match scheduler.poll(history.now) {
            Step::Start(op) => {
                assert!(running.insert(op), "{op:?} is in flight twice");
                history.starts.push((history.now, op));
                history.in_flight = running.len();
                history.most_in_flight = history.most_in_flight.max(running.len());
                let (takes, outcome) = world(op, &history);
                endings.insert((history.now + takes, history.starts.len()), (op, outcome));
            }
            Step::Wait { until } => {
                assert!(until.is_none_or(|until| until > history.now), "a wait must end in the future");
                match endings.first_entry().filter(|ending| until.is_none_or(|until| ending.key().0 <= until)) {
                    Some(ending) => {
                        let ((at, _), (op, outcome)) = ending.remove_entry();
                        history.now = at;
                        running.remove(&op);
                        if outcome == Outcome::Done {
                            history.done.insert(op, at);
                        }
                        scheduler.handle(at, op, outcome);
                    }
                    None => history.now = until.expect("with nothing in flight, a wait must have an end"),
                }
            }
            Step::Stop(report) => {
                assert!(running.is_empty(), "the run stopped with attempts in flight");
                return (report, history);
            }
        }
    }
}
