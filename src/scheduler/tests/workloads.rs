//! Large made-up runs, shared by the tests and the benchmark.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::driver::{History, play};
use super::{Graph, Lane, OpId, Outcome, Policy, Reason, Refusal, Report};

const REFUSAL_TAKES: Duration = Duration::from_millis(50);

#[allow(clippy::field_reassign_with_default, reason = "the benchmark is another crate, and `Policy` is non-exhaustive")]
pub fn seeded(seed: u64) -> Policy {
    let mut policy = Policy::default();
    policy.seed = seed;
    policy
}

/// `depth` layers of `width` operations, each after two of the layer before. Also gives what each waits for.
pub fn layers(depth: usize, width: usize, rng: &mut ChaCha8Rng) -> (Graph, Vec<Vec<OpId>>) {
    let mut graph = Graph::new();
    let ops: Vec<OpId> = (0..depth * width).map(|_| graph.add(Lane(0))).collect();
    let mut before = vec![Vec::new(); ops.len()];
    for &op in &ops[width..] {
        for _ in 0..2 {
            let first = ops[(op.index() / width - 1) * width + rng.random_range(0..width)];
            graph.order(first, op);
            before[op.index()].push(first);
        }
    }
    (graph, before)
}

/// Runs `count` quick operations, ten deep, of which every tenth is refused once.
pub fn tenth_refused(count: usize) -> (Report, History) {
    let (graph, _) = layers(10, count / 10, &mut ChaCha8Rng::seed_from_u64(0));
    let mut tried = vec![false; count];
    play(graph, Policy::default(), |op, _| {
        let refused = op.index() % 10 == 0 && !std::mem::replace(&mut tried[op.index()], true);
        let outcome = if refused { Outcome::NotReadyYet(Refusal::new(Reason::Propagating)) } else { Outcome::Done };
        (Duration::from_millis(1), outcome)
    })
}

/// Runs 2,000 operations of 1 s to `longest_secs`, ten deep, on a cloud that throttles above 20 calls a second.
/// Gives the time taken over the lower bound that the critical path and the rate limit set.
pub fn slow_cloud_ratio(seed: u64, longest_secs: u64) -> f64 {
    const RATE: f64 = 20.0;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (graph, before) = layers(10, 200, &mut rng);
    let takes: Vec<_> =
        before.iter().map(|_| Duration::from_millis(rng.random_range(1000..=longest_secs * 1000))).collect();
    let mut paths: Vec<Duration> = Vec::new();
    for (before, &takes) in before.iter().zip(&takes) {
        paths.push(takes + before.iter().map(|first| paths[first.index()]).max().unwrap_or_default());
    }
    let critical_path = paths.into_iter().max().unwrap_or_default();

    let (mut tokens, mut refilled) = (RATE, Duration::ZERO);
    let (report, history) = play(graph, seeded(seed), |op, history| {
        tokens = RATE.min(tokens + (history.now - refilled).as_secs_f64() * RATE);
        refilled = history.now;
        if tokens < 1.0 {
            return (REFUSAL_TAKES, Outcome::NotReadyYet(Refusal::new(Reason::Throttled)));
        }
        tokens -= 1.0;
        (takes[op.index()], Outcome::Done)
    });
    assert!(report.converged(), "seed {seed}");
    history.now.as_secs_f64() / critical_path.as_secs_f64().max(takes.len() as f64 / RATE)
}

/// Over 101 seeds, the median time from an object showing after `lag` to the retry that uses it, and the most attempts.
pub fn retry_delay(lag: Duration) -> (Duration, u32) {
    let mut most_attempts = 0;
    let mut delays = Vec::new();
    for seed in 0..101 {
        let mut graph = Graph::new();
        let (object, user) = (graph.add(Lane(0)), graph.add(Lane(0)));
        graph.order(object, user);
        let (report, history) = play(graph, seeded(seed), |op, history| {
            if op == object || history.shows(object, lag) {
                return (Duration::ZERO, Outcome::Done);
            }
            let mut refusal = Refusal::new(Reason::Propagating);
            (refusal.needs_suspect, refusal.suspects) = (true, vec![object]);
            (REFUSAL_TAKES, Outcome::NotReadyYet(refusal))
        });
        delays.push(history.done[&user] - lag);
        most_attempts = most_attempts.max(report.attempts(user));
    }
    delays.sort();
    (delays[delays.len() / 2], most_attempts)
}
