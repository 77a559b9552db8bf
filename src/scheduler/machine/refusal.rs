//! Sets refused operations aside, and brings them back: by a suspect's progress, or in the last pass.

use super::{Hold, InFlight, OpId, Scheduler, State, Verdict};
use crate::scheduler::patience::{Next, Suspects};
use crate::scheduler::watch::News;
use crate::scheduler::{Reason, Refusal, Time};

impl Scheduler {
    pub(super) fn refused(&mut self, op: OpId, attempt: &InFlight, mut refusal: Refusal) -> Verdict {
        if refusal.got_further {
            self.last_progress = self.now;
        }
        // Edges give way first, since a suspect behind one that does is no longer ordered after this operation.
        match refusal.reason {
            Reason::Blocked => self.give_way(op, Hold::Yielding),
            Reason::Propagating | Reason::Transient => self.release(op, Hold::Hint),
            Reason::Throttled => {
                self.queues.throttled(self.now, self.lane(op), attempt.began);
                self.pool.throttled(self.now);
            }
        }
        let mut suspects = self.weigh(op, attempt, std::mem::take(&mut refusal.suspects));
        suspects.wrote |= refusal.outside_suspect;

        let retry = self.retries.entry(op).or_default();
        (retry.unexplained, retry.tried_at_progress) = (false, attempt.progress);
        retry.back_off(self.now, &refusal, &suspects, &self.policy, &mut self.rng);
        let (state, until) = match retry.decide(attempt, &refusal.pacing, self.last_progress) {
            Next::Park { until } => (State::Parked { timer: retry.due(self.last_progress) }, Some(until)),
            Next::Spent => (State::Spent, None),
            Next::OutOfAttempts => {
                self.transition(op, State::Stuck);
                return Verdict::Spent;
            }
        };
        self.transition(op, state);
        if refusal.reason != Reason::Throttled {
            self.lend_place(op);
        }
        if refusal.reason == Reason::Throttled && self.outage.throttled(self.kind(op), state == State::Spent) {
            self.queues.drain(self.lane(op)).into_iter().for_each(|op| self.enqueue(op));
        }

        // Hints further down are worth keeping only while time alone looks likely to help.
        let time_will_help =
            refusal.reason != Reason::Propagating || (suspects.wrote && suspects.unfinished.is_empty());
        if state == State::Spent || !time_will_help {
            self.give_way(op, Hold::Hint);
        }

        if refusal.reason != Reason::Throttled && suspects.may_bring_news() {
            return self.watch(op, &suspects, until);
        }
        if refusal.reason == Reason::Blocked && !suspects.wrote && refusal.pacing.max_attempts.is_none() {
            self.watches.watch_progress(op, self.progress);
        }
        if until.is_some() { Verdict::Parked { until, on: None } } else { Verdict::Spent }
    }

    pub(super) fn unexplained(&mut self, op: OpId, attempt: &InFlight, suspects: Vec<OpId>) -> Verdict {
        let suspects = self.weigh(op, attempt, suspects);
        if !suspects.may_bring_news() {
            self.transition(op, State::Failed);
            return Verdict::Failed;
        }
        self.retries.entry(op).or_default().unexplained = true;
        self.transition(op, State::Spent);
        self.give_way(op, Hold::Hint);
        self.watch(op, &suspects, None)
    }

    /// Sorts out which of `named` can explain what happened to `op`.
    fn weigh(&mut self, op: OpId, attempt: &InFlight, mut named: Vec<OpId>) -> Suspects {
        named.sort_unstable();
        named.dedup();
        let nodes = &self.nodes;
        let holds = |source: OpId, hold| hold > Hold::Hint && Some(hold) > nodes[source.index()].released;
        let mut suspects = Suspects::default();
        for suspect in named {
            match nodes[suspect.index()].state {
                // It names itself when its object is half made.
                _ if suspect == op => suspects.wrote = true,
                State::Done { progress } => {
                    suspects.wrote = true;
                    suspects.finished_during_attempt += usize::from(progress > attempt.progress);
                }
                State::Ready | State::Running { .. } | State::Parked { .. } => {
                    suspects.under_way = true;
                    suspects.unfinished.push(suspect);
                }
                State::Waiting if self.reach.is_after(&self.links, op, suspect, holds) => {}
                State::Waiting | State::Spent => suspects.unfinished.push(suspect),
                State::Failed | State::Stuck | State::Skipped { .. } => {}
            }
        }
        suspects
    }

    /// Has `op` watch its suspects, beside any backoff that ends at `until`.
    fn watch(&mut self, op: OpId, suspects: &Suspects, until: Option<Time>) -> Verdict {
        match self.watches.watch_suspects(op, suspects.finished_during_attempt, &suspects.unfinished) {
            Some(news) => {
                self.wake(op, news);
                Verdict::Parked { until: self.state(op).timer(), on: None }
            }
            None => Verdict::Parked { until, on: suspects.unfinished.first().copied() },
        }
    }

    /// When a refused operation's patience ends if nothing else finishes, and how long that patience is.
    pub(crate) fn patience_of(&self, op: OpId) -> Option<(Time, Time)> {
        let ends = self.retries.get(&op).filter(|retry| !retry.unexplained)?.deadline(self.last_progress);
        (ends < Time::MAX).then(|| (ends, ends - self.last_progress))
    }

    /// Brings a refused operation back, because something that was not known to be a suspect has turned out to be one.
    pub(crate) fn wake_for_new_suspect(&mut self, op: OpId) {
        self.wake(op, News::SuspectFinished);
    }

    pub(super) fn wake(&mut self, op: OpId, news: News) {
        let state = self.state(op);
        let Some(retry) = self.retries.get_mut(&op) else { return };
        if news == News::SuspectFinished {
            retry.backoff.reset();
        }
        match (state, news) {
            (State::Spent, News::NoSuspectLeft) if retry.unexplained => self.transition(op, State::Failed),
            // With its suspects gone, a parked operation is tried again to learn how much patience it still deserves.
            (State::Parked { .. }, _) | (State::Spent, News::SuspectFinished) => self.hasten(op),
            _ => {}
        }
    }

    fn hasten(&mut self, op: OpId) {
        let timer = self.retries.get_mut(&op).expect("a refused operation has a record").hasten(self.now);
        self.transition(op, State::Parked { timer });
    }

    /// Revives each spent operation that has not been tried since the latest progress, and says if there was one.
    pub(super) fn begin_last_pass(&mut self) -> bool {
        let deserves_a_try = |op: &OpId| match &self.retries[op] {
            retry if retry.unexplained => self.watches.has_seen_a_suspect_finish(*op),
            retry => retry.tried_at_progress < self.progress,
        };
        let pass: Vec<OpId> = self.spent.iter().copied().filter(deserves_a_try).collect();
        for &op in &pass {
            self.hasten(op);
        }
        !pass.is_empty()
    }
}
