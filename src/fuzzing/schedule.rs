//! Drives the scheduler with a graph and outcomes that are read from bytes.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::scheduler::{Graph, Lane, OpId, Outcome, Policy, Reason, Refusal, Scheduler, Step, Strategy};

/// Far more polls than 16 operations need to run out of patience.
const MOST_POLLS: usize = 1_000_000;

/// Hard order holds, nothing runs twice at once, and the run ends. When the bytes run out, every attempt is refused.
pub fn scheduler(bytes: &[u8]) {
    let mut bytes = bytes.iter().map(|&byte| usize::from(byte));
    let mut pick = |among: usize| bytes.next().unwrap_or(0) % among;
    let mut graph = Graph::new();
    let ops: Vec<OpId> = (0..=pick(16)).map(|_| graph.add(Lane(u32::from(pick(2) == 0)))).collect();
    let mut hard = Vec::new();
    for _ in 0..pick(32) {
        let (first, then) = (ops[pick(ops.len())], ops[pick(ops.len())]);
        match pick(3) {
            0 if first < then => hard.push((first, then)),
            1 if first < then => graph.order_unless_blocked(first, then),
            _ => graph.hint(first, then),
        }
    }
    hard.iter().for_each(|&(first, then)| graph.order(first, then));
    let strategy = [Strategy::Hybrid, Strategy::Strict, Strategy::Random][pick(3)];
    let (parallelism, patience) = (NonZeroUsize::new(pick(4)), Duration::from_secs(pick(30) as u64));
    let mut scheduler = Scheduler::new(graph, Policy { strategy, parallelism, patience, ..Policy::default() });

    let (mut now, mut running, mut done) = (Duration::ZERO, Vec::new(), Vec::new());
    for _ in 0..MOST_POLLS {
        match scheduler.poll(now) {
            Step::Start(op) => {
                assert!(!running.contains(&op) && !done.contains(&op), "{op:?} runs again");
                assert!(hard.iter().all(|(first, then)| *then != op || done.contains(first)), "{op:?} starts early");
                running.push(op);
            }
            Step::Wait { until } if running.is_empty() => now = now.max(until.expect("an idle wait has an end")),
            Step::Wait { .. } => {
                now += Duration::from_millis(20 * pick(256) as u64);
                let op = running.swap_remove(pick(running.len()));
                let suspects = (0..pick(3)).map(|_| ops[pick(ops.len())]).collect();
                let outcome = match pick(8) {
                    4 => Outcome::Failed,
                    5 => Outcome::Unexplained(suspects),
                    6 | 7 => Outcome::Done,
                    reason => {
                        let reason =
                            [Reason::Propagating, Reason::Blocked, Reason::Throttled, Reason::Transient][reason];
                        Outcome::NotReadyYet(Refusal { suspects, needs_suspect: pick(2) == 0, ..Refusal::new(reason) })
                    }
                };
                done.extend((outcome == Outcome::Done).then_some(op));
                scheduler.handle(now, op, outcome);
            }
            Step::Stop(report) => {
                return assert!(running.is_empty() && report.converged() == (done.len() == ops.len()));
            }
        }
    }
    panic!("the run does not end");
}
