//! The scheduler proper: the states of an operation, and the loop that moves operations through them.
//!
//! Invariant: only `transition` changes a state, and it keeps the queues, timers and sets in step.

mod limited;
mod prerequisite;
mod refusal;
mod release;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::graph::Hold;
use super::links::Links;
use super::outage::Outage;
use super::patience::Retry;
use super::places::Places;
use super::pool::{InFlight, Pool};
use super::queue::{Priority, Queues};
use super::reach::Reach;
use super::timings::{Kind, Timings};
use super::watch::Watches;
use super::{Ending, Fate, Graph, Lane, OpId, Outcome, Policy, Report, Strategy, Time, Verdict};

/// A call that runs this long may be waiting, inside a provider, for the very operation that its hint holds back.
const HINT_PATIENCE: Duration = Duration::from_secs(30);

/// What the caller should do next.
#[derive(Debug)]
pub enum Step {
    /// Begin an attempt at this operation, and poll again.
    Start(OpId),
    /// Poll again after the next outcome, or at `until` if that is sooner.
    Wait {
        /// `None` if only an outcome can change anything.
        until: Option<Time>,
    },
    /// Nothing is running and nothing more will start.
    Stop(Report),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Some edge into it still holds.
    Waiting,
    Ready,
    /// Its hints give way at `timer`.
    Running {
        timer: Option<Time>,
    },
    Parked {
        timer: Time,
    },
    /// It has no timer: only progress brings another attempt.
    Spent,
    /// `progress` counts the operations done so far, this one included.
    Done {
        progress: u32,
    },
    Failed,
    Stuck,
    Skipped {
        behind: OpId,
    },
}

impl State {
    fn timer(self) -> Option<Time> {
        match self {
            Self::Running { timer } => timer,
            Self::Parked { timer } => Some(timer),
            _ => None,
        }
    }
}

#[derive(Debug)]
struct Node {
    state: State,
    attempts: u32,
    /// Edges into it that still hold.
    held_by: usize,
    /// Edges out of it that are this firm, or less, no longer hold.
    released: Option<Hold>,
    /// The same has been passed on to all that wait for it.
    passed_on: Option<Hold>,
}

impl Node {
    fn new(held_by: usize) -> Self {
        Self { state: State::Waiting, attempts: 0, held_by, released: None, passed_on: None }
    }
}

/// One run over a [`Graph`]. It does no IO and reads no clock: the caller makes the attempts and tells it the time.
#[derive(Debug)]
pub struct Scheduler {
    policy: Policy,
    links: Links,
    nodes: Vec<Node>,
    rng: ChaCha8Rng,
    now: Time,
    /// How many operations are done, and when the last of them finished.
    progress: u32,
    last_progress: Time,
    /// Set once nothing more may start.
    ending: Option<Ending>,

    queues: Queues,
    pool: Pool,
    outage: Outage,
    timings: Timings,
    timers: BTreeSet<(Time, OpId)>,
    spent: BTreeSet<OpId>,
    /// Nodes that are over, whose followers and watchers have not been told yet.
    over: Vec<OpId>,

    /// For each prerequisite that was added during the run, the operations that were put behind it.
    behind: BTreeMap<OpId, Vec<OpId>>,

    retries: BTreeMap<OpId, Retry>,
    watches: Watches,
    reach: Reach,

    places: Places,
    held_back: usize,
}

impl Scheduler {
    /// Operations on a cycle never start, so check [`Graph::cycle`] first if there may be one.
    pub fn new(mut graph: Graph, policy: Policy) -> Self {
        let places = std::mem::take(&mut graph.places);
        let links = Links::new(graph, policy.strategy);
        let mut scheduler = Self {
            nodes: links.nodes().map(|op| Node::new(links.before.of(op).len())).collect(),
            rng: ChaCha8Rng::seed_from_u64(policy.seed),
            now: Time::ZERO,
            progress: 0,
            last_progress: Time::ZERO,
            ending: None,
            queues: Queues::default(),
            pool: Pool::new(&policy),
            outage: Outage::default(),
            timings: Timings::default(),
            timers: BTreeSet::new(),
            spent: BTreeSet::new(),
            over: Vec::new(),
            behind: BTreeMap::new(),
            retries: BTreeMap::new(),
            watches: Watches::default(),
            reach: Reach::new(&links),
            places,
            held_back: 0,
            links,
            policy,
        };
        for op in scheduler.links.nodes() {
            scheduler.admit_if_free(op);
        }
        scheduler.spread_endings();
        scheduler
    }

    /// Says what to do at `now`. Call it until it says to wait or to stop.
    pub fn poll(&mut self, now: Time) -> Step {
        self.now = self.now.max(now);
        if self.policy.deadline.is_some_and(|deadline| self.now >= deadline) {
            self.ending.get_or_insert(Ending::Deadline);
        }
        loop {
            if let Some(ending) = self.ending {
                return if self.pool.is_empty() { Step::Stop(self.stop(ending)) } else { Step::Wait { until: None } };
            }
            self.fire_timers();

            let mut next_start = self.queues.next_start();
            if next_start.is_some_and(|at| at <= self.now) {
                if self.pool.admits(self.now) {
                    return Step::Start(self.start_next());
                }
                next_start = self.pool.next_opening();
            }

            let until = next_start.into_iter().chain(self.timers.first().map(|&(at, _)| at)).min();
            let in_time = until.filter(|&until| self.policy.deadline.is_none_or(|deadline| until < deadline));
            if !self.pool.is_empty() || in_time.is_some() {
                return Step::Wait { until: in_time };
            } else if until.is_some() {
                self.ending = Some(Ending::Deadline);
            } else if !self.drop_hints_of_held_back() && !self.begin_last_pass() {
                self.ending = Some(Ending::NoProgress);
            }
        }
    }

    /// Takes the outcome of an attempt that ended at `now`.
    ///
    /// # Panics
    ///
    /// If `op` is not running: that is a bug in the caller.
    pub fn handle(&mut self, now: Time, op: OpId, outcome: Outcome) -> Verdict {
        self.now = self.now.max(now);
        let attempt = self.pool.end(self.now, op, self.kind(op), outcome == Outcome::Done);
        let attempt = attempt.expect("only a running operation ends");
        if matches!(&outcome, Outcome::NotReadyYet(refusal) if refusal.got_further) {
            self.places.keep(op);
        }
        let retries = self.policy.strategy != Strategy::Strict;
        let verdict = match outcome {
            Outcome::Done => {
                if let Some(family) = self.links.family(op) {
                    self.timings.record(family, self.now - attempt.began);
                }
                self.progress += 1;
                self.last_progress = self.now;
                self.transition(op, State::Done { progress: self.progress });
                self.outage.end().into_iter().for_each(|op| self.enqueue(op));
                Verdict::Done
            }
            Outcome::NotReadyYet(refusal) if retries => self.refused(op, &attempt, refusal),
            Outcome::Unexplained(suspects) if retries => self.unexplained(op, &attempt, suspects),
            Outcome::Failed | Outcome::NotReadyYet(_) | Outcome::Unexplained(_) => {
                self.transition(op, State::Failed);
                Verdict::Failed
            }
        };
        self.spread_endings();
        verdict
    }

    /// Adds work found on the way: it is ready at once, and `then`, which must still be waiting, waits for it too.
    ///
    /// # Panics
    ///
    /// If nothing holds `then` back any more. Add the work before handling the outcome that found it.
    pub fn add_before(&mut self, lane: Lane, then: OpId) -> OpId {
        self.add_in_family_before((lane, None), then)
    }

    pub(crate) fn add_in_family_before(&mut self, kind: Kind, then: OpId) -> OpId {
        let follower = &mut self.nodes[then.index()];
        assert!(matches!(follower.state, State::Waiting | State::Skipped { .. }), "{then:?} must still be waiting");
        follower.held_by += 1;
        let op = self.links.add_before(kind, then);
        self.nodes.push(Node::new(0));
        self.admit_if_free(op);
        op
    }

    /// Says that no attempt waits for the cloud to do something, so that slowness is a sign of throttling.
    pub(crate) fn expect_only_reads(&mut self) {
        self.pool.expect_only_reads();
    }

    /// Starts nothing more. The run stops when the attempts in flight have been handled.
    pub fn halt(&mut self) {
        self.ending.get_or_insert(Ending::Halted);
    }

    fn state(&self, op: OpId) -> State {
        self.nodes[op.index()].state
    }

    fn transition(&mut self, op: OpId, to: State) {
        use State::*;
        let from = std::mem::replace(&mut self.nodes[op.index()].state, to);
        debug_assert!(
            matches!(
                (from, to),
                (Waiting, Ready | Done { .. } | Skipped { .. } | Failed | Stuck)
                    | (Running { .. }, Waiting)
                    | (Ready, Running { .. } | Skipped { .. } | Failed | Stuck)
                    | (Running { .. }, Running { .. } | Parked { .. } | Spent | Done { .. } | Failed | Stuck)
                    | (Parked { .. }, Parked { .. } | Ready | Failed | Stuck)
                    | (Spent, Parked { .. } | Failed | Stuck)
            ),
            "{op:?} cannot go from {from:?} to {to:?}"
        );

        if let Some(at) = from.timer() {
            self.timers.remove(&(at, op));
        }
        self.timers.extend(to.timer().map(|at| (at, op)));
        if from == Spent {
            self.spent.remove(&op);
        }
        match to {
            Waiting | Running { .. } | Parked { .. } => {}
            Ready => self.enqueue_within_limits(op),
            Spent => {
                self.spent.insert(op);
            }
            Done { .. } | Failed | Stuck | Skipped { .. } => {
                self.retries.remove(&op);
                self.over.push(op);
            }
        }
        if !matches!(to, Waiting | Ready | Running { .. }) {
            self.leave_place(op, matches!(to, Done { .. }));
        }
    }

    fn lane(&self, op: OpId) -> Lane {
        self.links.lane(op).expect("a barrier is never ready or running")
    }

    fn kind(&self, op: OpId) -> Kind {
        (self.lane(op), self.links.family(op))
    }

    fn enqueue(&mut self, op: OpId) {
        let lane = self.lane(op);
        let has_patience_left = || self.retries.get(&op).is_some_and(|it| self.now < it.deadline(self.last_progress));
        if self.outage.covers(self.kind(op)) && !has_patience_left() {
            return self.outage.set_aside(op);
        }
        if self.nodes[op.index()].attempts > 0 {
            return self.queues.push_retry(op, lane, self.now);
        }
        // Drawing from all operations and setting aside each whose prerequisites are not done gives a random order of
        // those that are ready, so the random strategy draws from these alone.
        let random = Priority { tiebreak: self.rng.random(), ..Priority::default() };
        let priority = match self.policy.strategy {
            Strategy::Random => random,
            _ => Priority {
                height: self.links.height(op),
                expected_seconds: self.timings.expected_seconds(self.links.family(op)),
                batch: Reverse(op.batch()),
                ..random
            },
        };
        self.queues.push_fresh(op, lane, priority);
    }

    fn start_next(&mut self) -> OpId {
        let op = self.queues.pop(self.now).expect("the queues said that an operation could start");
        let node = &mut self.nodes[op.index()];
        node.attempts = node.attempts.saturating_add(1);
        let attempt = InFlight { number: node.attempts, began: self.now, progress: self.progress };
        self.pool.start(op, self.kind(op), attempt);
        self.watches.cancel(op);
        let timer = self.links.has_hints.then(|| self.now.saturating_add(HINT_PATIENCE));
        self.transition(op, State::Running { timer });
        op
    }

    fn fire_timers(&mut self) {
        while let Some(&(at, op)) = self.timers.first()
            && at <= self.now
        {
            if let State::Running { .. } = self.state(op) {
                self.transition(op, State::Running { timer: None });
                self.give_way(op, Hold::Hint);
                self.spread_endings();
            } else {
                // A timer set for the end of its patience is early if there has been progress since.
                let timer = self.retries[&op].due(self.last_progress);
                self.transition(op, if timer <= self.now { State::Ready } else { State::Parked { timer } });
            }
        }
    }

    /// Gives up on every operation that was between attempts, and reports.
    fn stop(&mut self, ending: Ending) -> Report {
        for (op, retry) in std::mem::take(&mut self.retries) {
            self.transition(op, if retry.unexplained { State::Failed } else { State::Stuck });
        }
        self.spread_endings();
        if ending == Ending::NoProgress {
            self.skip_held_back();
        }
        let fate = |op| match self.state(op) {
            State::Done { .. } => Fate::Done,
            State::Failed => Fate::Failed,
            State::Stuck | State::Parked { .. } | State::Spent => Fate::Stuck,
            State::Skipped { behind } => Fate::Skipped { behind },
            State::Waiting | State::Ready | State::Running { .. } => Fate::Unstarted,
        };
        let fates = self.links.nodes().map(|op| self.links.lane(op).map(|_| fate(op))).collect();
        Report::new(ending, fates, self.nodes.iter().map(|node| node.attempts).collect())
    }
}
