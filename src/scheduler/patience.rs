//! Decides, for one refused operation, when to try again and when to give up.
//!
//! Invariant: without progress every operation is spent, or out of attempts, after finitely many refusals.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;

use super::backoff::{Backoff, Curve, shortest_wait};
use super::pool::InFlight;
use super::{OpId, Pacing, Policy, Reason, Refusal, Time};

/// What a refusal's suspects amount to, once those that cannot explain it are left out.
#[derive(Debug, Default)]
pub struct Suspects {
    /// One has written something, which may not be visible yet.
    pub wrote: bool,
    /// One is being tried. One that is not gives no reason to keep trying: if it ever finishes, it revives the operation.
    pub under_way: bool,
    pub finished_during_attempt: usize,
    pub unfinished: Vec<OpId>,
}

impl Suspects {
    /// Whether any had not finished when the attempt began.
    pub fn may_bring_news(&self) -> bool {
        self.finished_during_attempt > 0 || !self.unfinished.is_empty()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Park { until: Time },
    Spent,
    OutOfAttempts,
}

/// What is remembered of an operation between its attempts.
#[derive(Debug, Default)]
pub struct Retry {
    pub backoff: Backoff,
    /// Its last attempt ended as `Unexplained`.
    pub unexplained: bool,
    /// The run's progress when its last attempt began.
    pub tried_at_progress: u32,
    not_before: Time,
    backoff_ends: Time,
    /// `None` where a number of attempts takes its place.
    patience: Option<Duration>,
    obeyed_retry_after: bool,
}

impl Retry {
    /// Sets the wait and the patience that follow a refusal at `now`.
    pub fn back_off(
        &mut self,
        now: Time,
        refusal: &Refusal,
        suspects: &Suspects,
        policy: &Policy,
        rng: &mut ChaCha8Rng,
    ) {
        let pacing = &refusal.pacing;
        self.not_before = now.saturating_add(shortest_wait(pacing));
        self.backoff_ends = now.saturating_add(self.backoff.next_wait(curve(refusal.reason, suspects), pacing, rng));
        self.patience = pacing.max_attempts.is_none().then(|| patience(refusal, suspects, policy));
    }

    /// Says what follows the refused `attempt`. `last_progress` is when an operation last finished.
    pub fn decide(&mut self, attempt: &InFlight, pacing: &Pacing, last_progress: Time) -> Next {
        if pacing.max_attempts.is_some_and(|allowed| attempt.number >= allowed) {
            return Next::OutOfAttempts;
        }
        let owes_a_retry = pacing.retry_after.is_some() && !self.obeyed_retry_after;
        self.obeyed_retry_after |= owes_a_retry;
        if attempt.began >= self.deadline(last_progress) && !owes_a_retry {
            Next::Spent
        } else {
            Next::Park { until: self.backoff_ends }
        }
    }

    /// When its next attempt is due. That is early if its patience ends first, so that giving up is never late.
    pub fn due(&self, last_progress: Time) -> Time {
        self.backoff_ends.min(self.deadline(last_progress)).max(self.not_before)
    }

    /// Ends the current wait as soon as is allowed, and says when that is.
    pub fn hasten(&mut self, now: Time) -> Time {
        self.backoff_ends = now.max(self.not_before);
        self.backoff_ends
    }

    /// When its patience ends.
    pub fn deadline(&self, last_progress: Time) -> Time {
        self.patience.map_or(Time::MAX, |patience| last_progress.saturating_add(patience))
    }
}

fn patience(refusal: &Refusal, suspects: &Suspects, policy: &Policy) -> Duration {
    let patience = refusal.pacing.patience.unwrap_or(policy.patience);
    if refusal.needs_suspect && !suspects.wrote && !suspects.under_way {
        refusal.pacing.grace.unwrap_or(policy.grace.min(patience))
    } else {
        patience
    }
}

fn curve(reason: Reason, suspects: &Suspects) -> Curve {
    match reason {
        Reason::Throttled | Reason::Transient => Curve::Overload,
        Reason::Propagating if suspects.wrote => Curve::Lag,
        Reason::Propagating | Reason::Blocked if suspects.unfinished.is_empty() => Curve::Lag,
        Reason::Propagating | Reason::Blocked => Curve::Fallback,
    }
}
