//! Large made-up runs, shared by the tests and the benchmark.

use std::collections::VecDeque;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::driver::{History, play};
use super::shapes::{Group, Shape, lower_bound, mesh};
use super::{Graph, Lane, OpId, Outcome, Policy, Reason, Refusal, Report, Strategy, Time};

const REFUSAL_TAKES: Duration = Duration::from_millis(50);
/// Calls a second, on the slow cloud.
const RATE: u32 = 20;

#[allow(clippy::field_reassign_with_default, reason = "the benchmark is another crate, and `Policy` is non-exhaustive")]
pub fn seeded(seed: u64) -> Policy {
    let mut policy = Policy::default();
    policy.seed = seed;
    policy
}

/// Also gives the operations of each group. Those come first, so their indices have no gaps.
fn graph_of(groups: &[Group]) -> (Graph, Vec<Vec<OpId>>) {
    let mut graph = Graph::new();
    let members: Vec<Vec<OpId>> =
        groups.iter().map(|group| (0..group.size).map(|_| graph.add(Lane(0))).collect()).collect();
    let mut ends = Vec::new();
    for (group, ops) in groups.iter().zip(&members) {
        for &earlier in &group.after {
            ops.iter().for_each(|&op| graph.order(ends[earlier], op));
        }
        ends.push(if let [only] = ops[..] {
            only
        } else {
            let barrier = graph.barrier();
            ops.iter().for_each(|&op| graph.order(op, barrier));
            barrier
        });
    }
    (graph, members)
}

/// Runs `count` quick operations, ten deep, of which every tenth is refused once.
pub fn tenth_refused(count: usize) -> (Report, History) {
    let (graph, _) = graph_of(&mesh(count / 10, &mut ChaCha8Rng::seed_from_u64(0)));
    let mut tried = vec![false; count];
    play(graph, Policy::default(), |op, _| {
        let refused = op.index() % 10 == 0 && !std::mem::replace(&mut tried[op.index()], true);
        let outcome = if refused { Outcome::NotReadyYet(Refusal::new(Reason::Propagating)) } else { Outcome::Done };
        (Duration::from_millis(1), outcome)
    })
}

/// How the times of operations are spread between two bounds, in seconds.
#[derive(Clone, Copy, Debug)]
pub enum Times {
    Even(f64, f64),
    /// Even in their logarithms.
    MostlyShort(f64, f64),
}

impl Times {
    pub const SLOW: Self = Self::Even(1.0, 60.0);
    pub const QUICK: Self = Self::Even(0.1, 1.0);

    fn draw(self, rng: &mut ChaCha8Rng) -> Duration {
        Duration::from_secs_f64(match self {
            Self::Even(least, most) => rng.random_range(least..=most),
            Self::MostlyShort(least, most) => rng.random_range(least.ln()..=most.ln()).exp(),
        })
    }
}

/// How a cloud counts calls against its rate limit.
#[derive(Clone, Copy, Debug)]
pub enum Throttle {
    /// A bucket that holds a second's calls, and fills at the rate.
    Bucket,
    /// The calls of the last second.
    Window,
    /// The same, but a throttled call takes 4 to 12 s, as when a provider first retries by itself.
    SlowWindow,
}

impl Throttle {
    pub const ALL: [Self; 3] = [Self::Bucket, Self::Window, Self::SlowWindow];

    fn refusal_takes(self, rng: &mut ChaCha8Rng) -> Duration {
        match self {
            Self::Bucket | Self::Window => REFUSAL_TAKES,
            Self::SlowWindow => Times::Even(4.0, 12.0).draw(rng),
        }
    }

    /// Says of each call, given its time, whether it is let in.
    fn gate(self) -> impl FnMut(Time) -> bool {
        const SECOND: Duration = Duration::from_secs(1);
        let mut returns: VecDeque<Time> = VecDeque::new();
        move |now| {
            returns.retain(|&at| at > now);
            let has_room = returns.len() < RATE as usize;
            if has_room {
                returns.push_back(match self {
                    Self::Bucket => returns.back().unwrap_or(&now).saturating_add(SECOND / RATE),
                    Self::Window | Self::SlowWindow => now + SECOND,
                });
            }
            has_room
        }
    }
}

/// One graph, and the time that each of its operations takes.
pub struct Workload {
    seed: u64,
    groups: Vec<Group>,
    graph: Graph,
    members: Vec<Vec<OpId>>,
    takes: Vec<Duration>,
}

impl Workload {
    pub fn new(shape: Shape, times: Times, seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let groups = shape.groups(rng);
        let (graph, members) = graph_of(&groups);
        let takes = members.iter().flatten().map(|_| times.draw(rng)).collect();
        Self { seed, groups, graph, members, takes }
    }

    /// `refuse` may turn an attempt away, and says how long that takes.
    fn run(
        &self,
        strategy: Strategy,
        mut refuse: impl FnMut(OpId, &History) -> Option<(Duration, Refusal)>,
    ) -> History {
        let mut policy = seeded(self.seed);
        policy.strategy = strategy;
        let (report, history) = play(self.graph.clone(), policy, |op, history| match refuse(op, history) {
            Some((takes, refusal)) => (takes, Outcome::NotReadyYet(refusal)),
            None => (self.takes[op.index()], Outcome::Done),
        });
        assert!(report.converged(), "seed {}", self.seed);
        history
    }

    /// The time taken on a cloud that throttles above 20 calls a second, over the lower bound.
    pub fn throttled_over_bound(&self, throttle: Throttle) -> f64 {
        let (mut lets_in, rng) = (throttle.gate(), &mut ChaCha8Rng::seed_from_u64(self.seed));
        let history = self.run(Strategy::Hybrid, |_, history| {
            (!lets_in(history.now)).then(|| (throttle.refusal_takes(rng), Refusal::new(Reason::Throttled)))
        });
        let slowest = |ops: &Vec<OpId>| ops.iter().map(|op| self.takes[op.index()]).max().unwrap_or_default();
        let slowest: Vec<Duration> = self.members.iter().map(slowest).collect();
        history.now.div_duration_f64(lower_bound(&self.groups, &slowest, RATE))
    }

    /// The hybrid's time over strict's, with no faults. Neither makes a second attempt at anything.
    pub fn hybrid_over_strict(&self) -> f64 {
        let [hybrid, strict] = [Strategy::Hybrid, Strategy::Strict].map(|strategy| self.run(strategy, |_, _| None));
        assert_eq!([hybrid.starts.len(), strict.starts.len()], [self.takes.len(); 2], "seed {}", self.seed);
        hybrid.now.div_duration_f64(strict.now)
    }

    /// Each operation uses those that it waits for, which show `lag` after they are done. Over the operations that are
    /// refused, gives the median time from the last of those showing to the retry that uses it.
    pub fn median_retry_delay(&self, lag: Duration) -> Duration {
        let group_of: Vec<&Group> = self.groups.iter().flat_map(|it| std::iter::repeat_n(it, it.size)).collect();
        let mut refused_until = vec![None; self.takes.len()];
        let mut delays = Vec::new();
        self.run(Strategy::Hybrid, |op, history| {
            let used = group_of[op.index()].after.iter().flat_map(|&group| &self.members[group]);
            let unseen = &mut refused_until[op.index()];
            let (shows_at, newest) = unseen.or_else(|| used.map(|&it| (history.done[&it] + lag, it)).max())?;
            if history.now >= shows_at {
                delays.extend(unseen.map(|_| history.now - shows_at));
                return None;
            }
            *unseen = Some((shows_at, newest));
            Some((REFUSAL_TAKES, lag_of(newest)))
        });
        median(delays)
    }
}

fn lag_of(object: OpId) -> Refusal {
    let mut refusal = Refusal::new(Reason::Propagating);
    (refusal.needs_suspect, refusal.suspects) = (true, vec![object]);
    refusal
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// For one operation that uses one object, over 101 seeds: the median time from the object showing after `lag` to the
/// retry that uses it, and the most attempts.
pub fn lone_retry_delay(lag: Duration) -> (Duration, u32) {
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
            (REFUSAL_TAKES, Outcome::NotReadyYet(lag_of(object)))
        });
        delays.push(history.done[&user] - lag);
        most_attempts = most_attempts.max(report.attempts(user));
    }
    (median(delays), most_attempts)
}
