//! What must hold for any graph: random ones, with hidden edges, lag, wrong hints and wrong suspects.

use std::num::NonZeroUsize;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::driver::{History, play};
use super::*;

const SEEDS: u64 = 150;

#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Faultless,
    /// Every operation can succeed in some order.
    Lagging,
    /// Some operations fail, or are refused for ever.
    Hostile,
}

/// Plays one random case, checking the hard order and the cap at each start.
fn run(seed: u64, strategy: Strategy, cloud: Cloud) -> (Report, History) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut graph = Graph::new();
    let mut ops: Vec<OpId> = (0..rng.random_range(1..50)).map(|n| graph.add(Lane(n % 3))).collect();
    ops.shuffle(rng);
    let mut before = vec![Vec::new(); ops.len()];
    let mut hidden = vec![None; ops.len()];
    for (position, &op) in ops.iter().enumerate() {
        let count = rng.random_range(0..3);
        for &first in ops[..position].sample(rng, count) {
            let via = if rng.random_bool(0.3) { graph.barrier() } else { op };
            graph.order(first, via);
            if via != op {
                graph.order(via, op);
            }
            before[op.index()].push(first);
        }
        if cloud != Cloud::Faultless {
            let lag = Duration::from_millis(rng.random_range(0..20_000));
            hidden[op.index()] = ops[..position].choose(rng).filter(|_| rng.random_bool(0.5)).map(|&on| (on, lag));
            let other = *ops.choose(rng).unwrap();
            match rng.random_range(0..6) {
                0 => graph.hint(other, op),
                1 if ops[..position].contains(&other) => graph.order_unless_blocked(other, op),
                _ => {}
            }
        }
    }
    assert_eq!(graph.cycle(), None);
    let takes: Vec<_> = ops.iter().map(|_| Duration::from_millis(rng.random_range(0..8000))).collect();
    let parallelism = NonZeroUsize::new(rng.random_range(0..4));

    play(graph, Policy { strategy, seed, parallelism, ..Policy::default() }, |op, history| {
        assert!(before[op.index()].iter().all(|first| history.done.contains_key(first)), "seed {seed}: out of order");
        assert!(!history.done.contains_key(&op), "seed {seed}: done twice");
        assert!(parallelism.is_none_or(|cap| history.in_flight <= cap.get()), "seed {seed}: over the cap");
        assert!(history.starts.len() < 200 * ops.len(), "seed {seed}: the run does not end");

        let mut refusal = Refusal::new(*[Reason::Propagating, Reason::Blocked].choose(rng).unwrap());
        refusal.suspects.extend(ops.choose(rng));
        let outcome = match (hidden[op.index()], cloud, op.index() % 13) {
            (_, Cloud::Hostile, 0) => Outcome::Failed,
            (_, Cloud::Hostile, 1) => Outcome::NotReadyYet(refusal),
            (_, Cloud::Hostile, 2) => Outcome::Unexplained(refusal.suspects),
            (Some((on, lag)), ..) if !history.shows(on, lag) => {
                refusal.needs_suspect = op.index() % 2 == 0;
                refusal.suspects.extend(refusal.needs_suspect.then_some(on));
                Outcome::NotReadyYet(refusal)
            }
            _ if cloud != Cloud::Faultless && rng.random_bool(0.05) => {
                Outcome::NotReadyYet(Refusal::new(Reason::Throttled))
            }
            _ => return (takes[op.index()], Outcome::Done),
        };
        (Duration::from_millis(50), outcome)
    })
}

#[test]
fn every_satisfiable_case_converges() {
    for (seed, strategy) in (0..SEEDS).flat_map(|seed| [(seed, Strategy::Hybrid), (seed, Strategy::Random)]) {
        let (report, _) = run(seed, strategy, Cloud::Lagging);
        assert!(report.converged(), "seed {seed}, {strategy:?}: {report:?}");
    }
}

#[test]
fn every_run_ends_and_accounts_for_each_operation() {
    for seed in 0..SEEDS {
        for strategy in [Strategy::Hybrid, Strategy::Strict, Strategy::Random] {
            let (report, history) = run(seed, strategy, Cloud::Hostile);
            let fates: Vec<_> = report.fates().collect();
            for &(op, fate) in &fates {
                let sound = match fate {
                    Fate::Done => history.done.contains_key(&op),
                    Fate::Failed | Fate::Stuck => report.attempts(op) > 0 && !history.done.contains_key(&op),
                    Fate::Skipped { behind } => {
                        report.attempts(op) == 0 && matches!(fates[behind.index()].1, Fate::Failed | Fate::Stuck)
                    }
                    Fate::Unstarted => false,
                };
                assert!(sound, "seed {seed}, {strategy:?}: {op:?} is {fate:?}");
            }
        }
    }
}

#[test]
fn one_seed_gives_one_trace() {
    for (seed, strategy) in (0..20).flat_map(|seed| [(seed, Strategy::Hybrid), (seed, Strategy::Random)]) {
        assert_eq!(run(seed, strategy, Cloud::Hostile), run(seed, strategy, Cloud::Hostile), "seed {seed}");
    }
}

#[test]
fn with_no_faults_the_hybrid_is_no_slower_than_strict() {
    for seed in 0..SEEDS {
        let [(_, hybrid), (_, strict)] = [Strategy::Hybrid, Strategy::Strict].map(|s| run(seed, s, Cloud::Faultless));
        assert!(hybrid.now <= strict.now, "seed {seed}: {:?} against {:?}", hybrid.now, strict.now);
        assert_eq!(hybrid.starts.len(), strict.starts.len(), "seed {seed}");
    }
}
