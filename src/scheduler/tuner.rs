//! Measures, round by round, how much of the pool's time does useful work, and has the limit follow that.
//!
//! An attempt is useful for as long as its kind usually takes. The rest of its time it stands in some queue, or its
//! provider's SDK sleeps off a throttle that we never hear of. An attempt that has stalled stops counting, since the
//! one that would free it may be waiting for a slot.

use std::collections::BTreeMap;
use std::time::Duration;

use super::limit::{LONG, Limit};
use super::pace::SLACK;
use super::round::{INITIAL_LIMIT, LastSecond, Round};
use super::timings::{Kind, UsualTimes, straggles};
use super::{OpId, Time};

/// A call that has run this long is waiting for the cloud, not for a processor.
const STALL: Duration = Duration::from_secs(3);
/// A call that may be throttled keeps its slot for longer, which alone eases the load on the cloud.
const LATE_STALL: Duration = Duration::from_secs(10);
/// About this share of a throttled attempt's calls are still to be made.
const WORK_LEFT: f64 = 0.6;
/// How long a throttle keeps the limit from growing.
const CALM: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct Tuner {
    limit: Limit,
    /// The attempts that have not stalled, oldest first.
    counted: BTreeMap<(Time, OpId), Counted>,
    usual: UsualTimes,
    round: Round,
    last_second: LastSecond,
    last_success: Time,
    calm_from: Time,
    /// Under a rate limit, starts are spaced out.
    next_start: Time,
}

#[derive(Debug)]
struct Counted {
    kind: Kind,
    had_little_company: bool,
    /// How much of its useful time earlier rounds have had.
    credited: Duration,
}

impl Tuner {
    pub fn expect_only_reads(&mut self) {
        self.limit.only_reads = true;
    }

    pub fn admits(&mut self, now: Time) -> bool {
        let was_full = self.counted.len() >= self.limit.get();
        self.round.had_a_backlog |= was_full || now < self.next_start;
        while self.next_stall().is_some_and(|at| at <= now) {
            let ((began, _), mut attempt) = self.counted.pop_first().expect("one has stalled");
            // While others of a quick kind get through, this one is being throttled, and more would be too.
            let all_hang = now >= self.last_success.saturating_add(self.stall());
            let is_natural = self.if_quick(attempt.kind).is_none() || (all_hang && !self.limit.only_reads);
            let useful = self.usual.of(attempt.kind).filter(|_| !is_natural).unwrap_or(self.stall()).min(self.stall());
            self.account(&mut attempt, began, began + self.stall(), useful);
            self.round.saw_a_long_call |= is_natural;
            if is_natural && was_full && now >= self.calm_from && !self.limit.only_reads {
                self.limit.add_one();
            }
        }
        self.counted.len() < self.limit.get() && now >= self.next_start
    }

    /// When it may admit more although nothing has ended.
    pub fn next_opening(&self) -> Option<Time> {
        if self.counted.len() < self.limit.get() { Some(self.next_start) } else { self.next_stall() }
    }

    pub fn start(&mut self, now: Time, op: OpId, kind: Kind) {
        if let Some((wary, usual)) = self.limit.wary().zip(self.if_quick(kind)) {
            self.next_start = self.next_start.max(now.saturating_sub(SLACK)).saturating_add(wary.gap_after(usual));
        }
        let had_little_company = self.limit.get() <= INITIAL_LIMIT;
        self.counted.insert((now, op), Counted { kind, had_little_company, credited: Duration::ZERO });
    }

    pub fn end(&mut self, now: Time, (began, op): (Time, OpId), kind: Kind, succeeded: bool) {
        let (took, attempt) = (now.saturating_sub(began), self.counted.remove(&(began, op)));
        // Only a success says how long calls take: a refusal comes early.
        let mut useful = took.min(self.stall());
        if succeeded {
            useful = self
                .usual
                .record(kind, took, attempt.as_ref().is_some_and(|it| it.had_little_company))
                .min(self.stall());
            self.last_success = now;
            self.round.busiest_second = self.round.busiest_second.max(self.last_second.add(now, useful));
        }
        let Some(mut attempt) = attempt else { return };
        self.account(&mut attempt, began, now, useful);
        if !succeeded {
            return;
        }
        self.round.successes += 1;
        self.round.finished += useful;
        if let Some((&(began, _), oldest)) = self.counted.first_key_value() {
            self.round.saw_a_straggler |= self.if_quick(oldest.kind).is_some_and(|usual| straggles(now - began, usual));
        }
        if self.limit.has_seen_enough(&self.round, now) {
            self.close_round(now);
        }
    }

    pub fn throttled(&mut self, now: Time) {
        self.calm_from = now.saturating_add(CALM);
    }

    fn stall(&self) -> Duration {
        if self.limit.suspects_overload() { LATE_STALL } else { STALL }
    }

    fn next_stall(&self) -> Option<Time> {
        self.counted.first_key_value().map(|((began, _), _)| began.saturating_add(self.stall()))
    }

    /// The usual time of a kind that has no reason of its own to take much longer.
    fn if_quick(&self, kind: Kind) -> Option<Duration> {
        self.usual.of(kind).filter(|&usual| usual < LONG || self.limit.only_reads)
    }

    fn close_round(&mut self, now: Time) {
        let mut counted = std::mem::take(&mut self.counted);
        for (&(began, _), attempt) in &mut counted {
            self.account(attempt, began, now, self.usual.of(attempt.kind).unwrap_or(self.stall()).min(now - began));
        }
        self.counted = counted;
        let round = std::mem::replace(&mut self.round, Round::beginning(now));
        let was_wary = self.limit.wary().is_some();
        self.limit.follow(&round, now, now >= self.calm_from);
        if let Some(wary) = self.limit.wary().filter(|_| !was_wary) {
            // Those in flight are asleep, some for long. They give up their slots, and get time for the calls they have left.
            let asleep = std::mem::take(&mut self.counted).into_values().filter_map(|it| self.usual.of(it.kind));
            self.next_start = now + asleep.map(|usual| wary.gap_after(usual)).sum::<Duration>().mul_f64(WORK_LEFT);
        }
    }

    /// Gives the round its share of an attempt that has run from `began` to `until`, and was `useful` for so long in all.
    fn account(&mut self, attempt: &mut Counted, began: Time, until: Time, useful: Duration) {
        // What was throttled before the last cut says nothing of the present pace.
        if self.limit.wary().is_some_and(|wary| began < wary.cut_at) {
            return;
        }
        self.round.occupied += until.saturating_sub(began.max(self.round.began));
        self.round.useful += useful.saturating_sub(attempt.credited);
        self.round.saw_a_straggler |= self.if_quick(attempt.kind).is_some() && straggles(until - began, useful);
        attempt.credited = attempt.credited.max(useful);
    }
}
