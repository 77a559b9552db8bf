//! The pool against a distant cloud whose throttling it never hears of, since the provider's SDK sleeps it off.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::driver::play;
use super::workloads::seeded;
use super::*;

#[derive(Clone, Copy, Debug)]
struct Cloud {
    operations: usize,
    calls_each: u32,
    latency: Duration,
    /// Calls a second.
    rate: u32,
    /// It counts the calls of the last second. Otherwise it has a bucket of a second's calls.
    has_window: bool,
    /// The share of calls that take two seconds more, whatever the load.
    slow_share: f64,
}

const FAR: Cloud = Cloud {
    operations: 300,
    calls_each: 2,
    latency: Duration::from_millis(150),
    rate: 20,
    has_window: false,
    slow_share: 0.0,
};

fn flat(count: usize) -> Graph {
    let mut graph = Graph::new();
    for _ in 0..count {
        graph.add(Lane(0));
    }
    graph
}

impl Cloud {
    /// Gives the run's time, and the share of calls that were throttled.
    fn run(self, seed: u64, strategy: Strategy, only_reads: bool) -> (Duration, f64) {
        let mut scheduler = Scheduler::new(flat(self.operations), Policy { strategy, ..seeded(seed) });
        if only_reads {
            scheduler.expect_only_reads();
        }
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        // For each operation in flight, when its next call is sent: the calls left, and the throttles of this one.
        let mut sends: BTreeMap<(Time, OpId), (u32, u32)> = BTreeMap::new();
        let mut returns: VecDeque<Time> = VecDeque::new();
        let (mut now, mut calls, mut throttled) = (Time::ZERO, 0_u32, 0_u32);
        loop {
            let until = match scheduler.poll(now) {
                Step::Start(op) => {
                    sends.insert((now, op), (self.calls_each, 0));
                    continue;
                }
                Step::Wait { until } => until,
                Step::Stop(_) => return (now, f64::from(throttled) / f64::from(calls)),
            };
            let Some(next) = sends.first_entry().filter(|next| until.is_none_or(|until| next.key().0 <= until)) else {
                now = until.expect("a wait has an end");
                continue;
            };
            let ((at, op), (left, throttles)) = next.remove_entry();
            now = at;
            if left == 0 {
                scheduler.handle(now, op, Outcome::Done);
                continue;
            }
            calls += 1;
            returns.retain(|&at| at > now);
            let pause = Duration::from_secs(if rng.random_bool(self.slow_share) { 2 } else { 0 });
            let reply = now + self.latency.mul_f64(rng.random_range(1.0..1.1)) + pause;
            if returns.len() < self.rate as usize {
                let second = Duration::from_secs(1);
                let refilled = *returns.back().unwrap_or(&now) + second / self.rate;
                returns.push_back(if self.has_window { now + second } else { refilled });
                sends.insert((reply, op), (left - 1, 0));
            } else {
                throttled += 1;
                let backoff = Duration::from_secs_f64(rng.random_range(1.0..2.0)) * (1 << throttles.min(8));
                sends.insert((reply + backoff, op), (left, throttles + 1));
            }
        }
    }

    fn bound(self) -> Duration {
        Duration::from_secs(self.operations as u64) * self.calls_each / self.rate
    }
}

#[test]
fn reads_find_a_rate_limit_that_only_slowness_shows() {
    let clouds = [
        FAR,
        Cloud { has_window: true, ..FAR },
        Cloud { calls_each: 1, operations: 600, ..FAR },
        Cloud { calls_each: 4, ..FAR },
        Cloud { latency: Duration::from_millis(40), ..FAR },
        Cloud { rate: 100, operations: 2000, ..FAR },
        Cloud { operations: 2000, has_window: true, ..FAR },
    ];
    for cloud in clouds {
        let mut runs: Vec<_> = (0..11).map(|seed| cloud.run(seed, Strategy::Hybrid, true)).collect();
        assert!(runs.iter().all(|&(_, throttled)| throttled < 0.1), "{cloud:?}: {runs:?}");
        runs.sort_by_key(|&(took, _)| took);
        assert!(runs[5].0 <= cloud.bound().mul_f64(1.25), "{cloud:?}: {runs:?}");
    }
}

#[test]
fn writes_are_throttled_little_more_than_with_a_pool_of_ten() {
    // With three calls or more, even the first ten writes are all throttled by a window.
    for (calls_each, has_window) in (1..=4).flat_map(|calls| [(calls, false), (calls, true)]) {
        let cloud = Cloud { calls_each, has_window, ..FAR };
        let mean = |strategy| (0..10).map(|seed| cloud.run(seed, strategy, false).1).sum::<f64>() / 10.0;
        let [hybrid, strict] = [Strategy::Hybrid, Strategy::Strict].map(mean);
        assert!(hybrid < strict + 0.08, "{cloud:?}: {hybrid} against {strict}");
    }
}

#[test]
fn without_a_rate_limit_the_pool_doubles_each_round() {
    let (took, throttled) = Cloud { rate: 100_000, ..FAR }.run(0, Strategy::Hybrid, true);
    assert!(took < Duration::from_secs(2) && throttled == 0.0, "{took:?}");
}

#[test]
fn calls_that_are_slow_by_nature_are_not_taken_for_throttled() {
    for (slow_share, seed) in [0.01, 0.03].into_iter().flat_map(|share| (0..5).map(move |seed| (share, seed))) {
        let cloud = Cloud { rate: 100_000, slow_share, ..FAR };
        let [(hybrid, _), (strict, _)] = [Strategy::Hybrid, Strategy::Strict].map(|it| cloud.run(seed, it, true));
        assert!(hybrid < strict / 2, "{cloud:?}, seed {seed}: {hybrid:?} against {strict:?}");
    }
    for (share, slow) in [(0.05, 2000), (0.2, 1000), (0.2, 2500), (0.4, 2500), (0.3, 8000), (0.1, 30_000)] {
        for (count, seed) in [300, 2000].into_iter().flat_map(|count| (0..5).map(move |seed| (count, seed))) {
            let [hybrid, strict] = [Strategy::Hybrid, Strategy::Strict].map(|strategy| {
                let rng = &mut ChaCha8Rng::seed_from_u64(seed);
                let millis: Vec<u64> = (0..count).map(|_| if rng.random_bool(share) { slow } else { 300 }).collect();
                let takes = |op: OpId| Duration::from_millis(millis[op.index()]);
                play(flat(count), Policy { strategy, ..seeded(seed) }, |op, _| (takes(op), Outcome::Done)).1.now
            });
            assert!(hybrid <= strict.mul_f64(1.02), "{share} take {slow} ms, seed {seed}: {hybrid:?}, {strict:?}");
        }
    }
}
