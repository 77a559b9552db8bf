//! What a run may cost, in virtual time, attempts and calls in flight.

use std::time::Duration;

use super::driver::{History, play};
use super::shapes::Shape;
use super::workloads::{Throttle, Times, Workload, lone_retry_delay, seeded, tenth_refused};
use super::*;

fn flat(count: usize, lane: impl Fn(usize) -> u32) -> (Graph, Vec<OpId>) {
    let mut graph = Graph::new();
    let ops = (0..count).map(|n| graph.add(Lane(lane(n)))).collect();
    (graph, ops)
}

/// Every shape under a few seeds, each with a name for a failure to give.
fn workloads(times: Times) -> impl Iterator<Item = (String, Workload)> {
    let cases = Shape::ALL.into_iter().flat_map(|shape| (0..3).map(move |seed| (shape, seed)));
    cases.map(move |(shape, seed)| (format!("{shape:?}, {times:?}, seed {seed}"), Workload::new(shape, times, seed)))
}

fn most_delay_after(lag: Duration) -> Duration {
    (lag / 4).max(Duration::from_secs(1))
}

#[test]
fn a_slow_throttling_cloud_is_used_close_to_its_limit() {
    for (name, workload) in workloads(Times::SLOW) {
        for throttle in Throttle::ALL {
            let ratio = workload.throttled_over_bound(throttle);
            assert!((1.0..=1.2).contains(&ratio), "{name}, {throttle:?}: {ratio}");
        }
    }
}

#[test]
fn quicker_calls_keep_a_throttling_cloud_busy_too() {
    for (times, seed) in
        [Times::MostlyShort(1.0, 60.0), Times::Even(1.0, 10.0), Times::Even(1.0, 2.0)].into_iter().zip(2..)
    {
        let ratio = Workload::new(Shape::Mesh, times, seed).throttled_over_bound(Throttle::Bucket);
        assert!(ratio <= 1.2, "{times:?}: {ratio}");
    }
}

#[test]
fn with_no_faults_a_large_hybrid_run_is_no_slower_than_strict() {
    for (name, workload) in [Times::QUICK, Times::SLOW].into_iter().flat_map(workloads) {
        let ratio = workload.hybrid_over_strict();
        assert!(ratio <= 1.0, "{name}: {ratio}");
    }
}

#[test]
fn retries_follow_the_end_of_lag_closely_in_a_large_run() {
    let lags = [2, 4, 20].map(Duration::from_secs).into_iter().cycle();
    for ((name, workload), lag) in workloads(Times::SLOW).zip(lags) {
        let delay = workload.median_retry_delay(lag);
        assert!(delay <= most_delay_after(lag), "{name}: {delay:?} after a lag of {lag:?}");
    }
}

#[test]
fn a_retry_follows_the_end_of_lag_closely_without_hammering() {
    for lag in (1..40).map(|n| n * 250).chain([15_000, 30_000, 60_000, 110_000]).map(Duration::from_millis) {
        let (delay, attempts) = lone_retry_delay(lag);
        assert!(delay <= most_delay_after(lag), "{delay:?} after a lag of {lag:?}");
        assert!(attempts <= 12 || lag > Duration::from_secs(8), "{attempts} attempts in a lag of {lag:?}");
    }
}

#[test]
fn the_pool_grows_only_where_that_helps() {
    type Takes = fn(&History) -> u64;
    let cases: [(&str, Strategy, Takes, _); 6] = [
        ("calls to a nearby cloud", Strategy::Hybrid, |_| 30, 256..=256),
        ("1 ms of work each", Strategy::Hybrid, |history| history.in_flight as u64, 40..=40),
        ("300 ms of work each on two cores", Strategy::Hybrid, |history| 150 * history.in_flight as u64, 10..=20),
        ("calls of a second", Strategy::Hybrid, |_| 1000, 100..=1024),
        ("calls that hang", Strategy::Hybrid, |_| 900_000, 1024..=1024),
        ("strict", Strategy::Strict, |_| 900_000, 10..=10),
    ];
    for (name, strategy, takes, expect) in cases {
        let policy = Policy { strategy, ..Policy::default() };
        let (_, history) =
            play(flat(3000, |_| 0).0, policy, |_, history| (Duration::from_millis(takes(history)), Outcome::Done));
        assert!(expect.contains(&history.most_in_flight), "{name}: {}", history.most_in_flight);
    }
}

#[test]
fn work_that_shares_a_processor_does_not_run_away_with_the_pool() {
    let most = |each: u64| {
        let takes = |history: &History| Duration::from_millis(each * history.in_flight as u64);
        play(flat(1000, |_| 0).0, Policy::default(), |_, history| (takes(history), Outcome::Done)).1.most_in_flight
    };
    let pools: Vec<_> = (1..=15).map(|tens| most(tens * 10)).collect();
    assert!(pools.iter().all(|&most| most <= 40), "{pools:?}");
}

#[test]
fn a_throttled_lane_slows_alone_and_recovers() {
    let outage = Duration::from_secs(10);
    let (graph, ops) = flat(2000, |n| u32::from(n % 2 == 1));
    let (report, history) = play(graph, Policy::default(), |op, history| {
        let throttled = op.index() % 2 == 1 && history.now < outage;
        let outcome = if throttled { Outcome::NotReadyYet(Refusal::new(Reason::Throttled)) } else { Outcome::Done };
        (Duration::from_millis(10), outcome)
    });
    assert!(report.converged());
    assert!(ops.iter().step_by(2).all(|op| history.done[op] < Duration::from_secs(2)));
    assert!(history.starts.len() < 2100, "{} attempts", history.starts.len());
    assert!(history.now < outage * 3, "{:?}", history.now);
}

#[test]
fn a_cloud_that_throttles_everything_is_given_up_on_with_the_patience() {
    let (mut graph, ops) = flat(1000, |_| 0);
    let spared = ops[999];
    graph.set_family(spared, Family(1));
    let throttled = || Outcome::NotReadyYet(Refusal::new(Reason::Throttled));
    let (report, history) = play(graph.clone(), Policy::default(), |_, _| (Duration::from_millis(50), throttled()));
    assert_eq!(report.ending(), Ending::NoProgress);
    assert!(history.now < Duration::from_secs(130), "{:?}", history.now);
    assert!(report.attempts(spared) > 0, "another family may meet another limit");

    // Progress brings back all that was set aside.
    let (report, _) = play(graph, Policy::default(), |op, history| match op == spared {
        true => (Duration::from_secs(200), Outcome::Done),
        false if history.done.contains_key(&spared) => (Duration::from_millis(50), Outcome::Done),
        false => (Duration::from_millis(50), throttled()),
    });
    assert!(report.converged());
}

#[test]
fn n_parked_and_n_completions_do_not_make_n_by_n_attempts() {
    const N: usize = 200;
    type Refuse = fn(&[OpId]) -> Outcome;
    let cases: [Refuse; 3] = [
        |_| Outcome::NotReadyYet(Refusal::new(Reason::Blocked)),
        |chain| Outcome::NotReadyYet(Refusal { suspects: chain.to_vec(), ..Refusal::new(Reason::Blocked) }),
        |chain| Outcome::Unexplained(chain.to_vec()),
    ];
    for (case, refuse) in cases.into_iter().enumerate() {
        let (mut graph, ops) = flat(2 * N, |_| 0);
        let chain = &ops[..N];
        chain.windows(2).for_each(|pair| graph.order(pair[0], pair[1]));
        let (report, history) = play(graph, seeded(1), |op, history| {
            if op.index() < N || history.done.contains_key(&chain[N - 1]) {
                (Duration::from_millis(100), Outcome::Done)
            } else {
                (Duration::ZERO, refuse(chain))
            }
        });
        assert!(report.converged(), "case {case}");
        assert!(history.starts.len() < 30 * N, "case {case}: {} attempts", history.starts.len());
    }
}

#[test]
fn a_large_run_makes_only_the_attempts_it_needs() {
    let (report, history) = tenth_refused(20_000);
    assert!(report.converged());
    assert_eq!(history.starts.len(), 22_000);
}

#[test]
fn a_deep_chain_overflows_no_stack_and_its_far_end_is_no_suspect() {
    let (mut graph, ops) = flat(50_000, |_| 0);
    ops.windows(2).for_each(|pair| graph.order(pair[0], pair[1]));
    let (first, last) = (ops[0], ops[ops.len() - 1]);
    graph.hint(last, first);
    let mut scheduler = Scheduler::new(graph, Policy::default());
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == first));
    assert_eq!(scheduler.handle(Time::ZERO, first, Outcome::Unexplained(vec![last])), Verdict::Failed);
    let Step::Stop(report) = scheduler.poll(Time::ZERO) else { panic!("all is behind the failure") };
    assert!(report.fates().skip(1).all(|(_, fate)| fate == Fate::Skipped { behind: first }));
}
