//! The operations that could start now, and which of them goes first.
//!
//! Fresh work goes before retries, but an overdue retry gets every second turn. A lane that has been throttled has a
//! queue of its own, so that waiting for its pace holds no other lane back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::Duration;

use super::pace::{Meter, Pace};
use super::{Lane, OpId, Time};

/// How long a retry gives way to fresh work. More would add to the delay that lag already causes.
const OVERDUE: Duration = Duration::from_millis(500);

/// The greatest goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority {
    pub height: u32,
    /// A slow operation that starts last would end its stage last.
    pub expected_seconds: u32,
    /// Operations that were added together start together, since their data lies together in the caller's memory.
    pub batch: Reverse<u32>,
    pub tiebreak: u32,
}

#[derive(Debug, Default)]
struct Queue {
    fresh: BinaryHeap<(Priority, OpId, Lane)>,
    /// Each with the time since which it has been ready.
    retries: VecDeque<(Time, OpId, Lane)>,
    retry_went_last: bool,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.retries.is_empty()
    }

    fn pop(&mut self, now: Time) -> Option<(OpId, Lane)> {
        let overdue = self.retries.front().is_some_and(|&(since, ..)| now.saturating_sub(since) >= OVERDUE);
        self.retry_went_last = self.fresh.is_empty() || (overdue && !self.retry_went_last);
        if self.retry_went_last {
            self.retries.pop_front().map(|(_, op, lane)| (op, lane))
        } else {
            self.fresh.pop().map(|(_, op, lane)| (op, lane))
        }
    }

    fn split_off(&mut self, lane: Lane) -> Self {
        let (fresh, retries);
        (fresh, self.fresh) = self.fresh.drain().partition(|entry| entry.2 == lane);
        (retries, self.retries) = self.retries.drain(..).partition(|entry| entry.2 == lane);
        Self { fresh, retries, retry_went_last: false }
    }
}

#[derive(Debug, Default)]
pub struct Queues {
    unpaced: Queue,
    paced: BTreeMap<Lane, (Pace, Queue)>,
    meters: BTreeMap<Lane, Meter>,
}

impl Queues {
    pub fn push_fresh(&mut self, op: OpId, lane: Lane, priority: Priority) {
        self.queue_of(lane).fresh.push((priority, op, lane));
    }

    pub fn push_retry(&mut self, op: OpId, lane: Lane, now: Time) {
        self.queue_of(lane).retries.push_back((now, op, lane));
    }

    /// Takes the operation to start now. Paced lanes go first, since a turn that they miss is lost.
    pub fn pop(&mut self, now: Time) -> Option<OpId> {
        let due = self.paced.values_mut().find(|(pace, queue)| !queue.is_empty() && pace.next_start() <= now);
        let (op, lane) = match due {
            Some((pace, queue)) => {
                pace.started(now);
                queue.pop(now)?
            }
            None => self.unpaced.pop(now)?,
        };
        self.meters.entry(lane).or_default().started(now);
        Some(op)
    }

    /// The earliest time at which `pop` gives something, if anything is queued.
    pub fn next_start(&self) -> Option<Time> {
        if !self.unpaced.is_empty() {
            return Some(Time::ZERO);
        }
        self.paced.values().filter(|(_, queue)| !queue.is_empty()).map(|(pace, _)| pace.next_start()).min()
    }

    /// An attempt in `lane` that started at `began` was throttled.
    pub fn throttled(&mut self, now: Time, lane: Lane, began: Time) {
        let accepted = self.meters.entry(lane).or_default().throttled(began);
        self.paced
            .entry(lane)
            .and_modify(|(pace, _)| pace.throttled(now, began, accepted))
            .or_insert_with(|| (Pace::new(now, began, accepted), self.unpaced.split_off(lane)));
    }

    /// Empties the queue of a lane that has been throttled.
    pub fn drain(&mut self, lane: Lane) -> Vec<OpId> {
        let Some((_, queue)) = self.paced.get_mut(&lane) else { return Vec::new() };
        let Queue { fresh, retries, .. } = std::mem::take(queue);
        retries.into_iter().map(|(_, op, _)| op).chain(fresh.into_iter().map(|(_, op, _)| op)).collect()
    }

    fn queue_of(&mut self, lane: Lane) -> &mut Queue {
        self.paced.get_mut(&lane).map_or(&mut self.unpaced, |(_, queue)| queue)
    }
}
