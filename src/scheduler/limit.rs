//! Decides, from what a round of attempts showed, how many may be in flight in the next.
//!
//! The limit is twice the number of slots that did useful work, so it doubles for as long as more calls at once are
//! no slower. Once reads straggle as throttled ones do, [`Wary`] takes over. Writes also straggle while they wait for
//! the cloud, so for them that only narrows the headroom.

use std::time::Duration;

use super::Time;
use super::round::{INITIAL_LIMIT, Round};
use super::wary::Wary;

/// Rounds raise the limit no further. Only stalls do.
const HIGHEST_LIMIT: usize = 256;
/// Calls that end less than this far apart are not waiting for a cloud. More at once then share each system call and
/// each switch between processes, which saves about a sixth of the time.
const BRISK: Duration = Duration::from_micros(2500);
const BRISK_LIMIT: usize = 40;

/// It is no surprise if an attempt stalls whose kind usually takes this long.
pub const LONG: Duration = Duration::from_secs(1);
const HEADROOM: f64 = 2.0;
/// Twice as many long calls could stall just by sharing a processor, which would read as a call for still more.
const LONG_HEADROOM: f64 = 1.25;
/// A write is several calls in a row, so doubling from ten would take much of a short apply. Its first round counts as
/// one doubling for each of these that an attempt took, since a longer round is less likely to have been a mere burst.
const FIRST_DOUBLING: Duration = Duration::from_millis(220);
const MOST_FIRST_HEADROOM: f64 = 6.0;

/// A round with stragglers, in which less than this share of the time was useful, has met a rate limit.
const WASTEFUL: f64 = 0.6;
/// Stragglers cut a round short, but not to less than this.
const SHORTEST_CUT_ROUND: Duration = Duration::from_millis(500);
/// The first reads use up what a rate limit allows in a burst. Only those after them show whether there is room to grow.
const FIRST_READ_ROUND: Duration = Duration::from_millis(600);
/// Clouds allow bursts, so a shorter round would mistake one for their rate.
const WARY_ROUND: Duration = Duration::from_secs(2);
/// For this long after such a round of writes, the headroom is narrow.
const UNEASY_FOR: Duration = Duration::from_secs(10);
const UNEASY_HEADROOM: f64 = 1.3;

#[derive(Debug)]
pub struct Limit {
    /// A read waits for nothing that the cloud does, so one that takes long is more likely being throttled.
    pub only_reads: bool,
    /// When a round last met a rate limit, if that was lately.
    uneasy_since: Option<Time>,
    /// When the limit was more than doubled, if that was lately.
    leapt_at: Option<Time>,
    slots: usize,
    wary: Option<Wary>,
    busiest_second: Duration,
}

impl Default for Limit {
    fn default() -> Self {
        Self {
            only_reads: false,
            uneasy_since: None,
            leapt_at: None,
            slots: INITIAL_LIMIT,
            wary: None,
            busiest_second: Duration::ZERO,
        }
    }
}

impl Limit {
    pub fn get(&self) -> usize {
        self.slots
    }

    pub fn wary(&self) -> Option<&Wary> {
        self.wary.as_ref()
    }

    /// Whether an attempt that takes long is likelier to be throttled, or crowded, than to be waiting for the cloud.
    pub fn suspects_overload(&self) -> bool {
        self.only_reads || self.uneasy_since.is_some() || self.leapt_at.is_some()
    }

    pub fn add_one(&mut self) {
        self.slots += 1;
    }

    pub fn has_seen_enough(&self, round: &Round, now: Time) -> bool {
        let (length, is_full) = (now - round.began, round.successes >= self.slots);
        let may_be_a_burst = self.only_reads && round.began.is_zero() && !is_brisk(round, length);
        match self.wary {
            // Not the round's length, which includes starting the provider.
            None if may_be_a_burst && round.occupied < FIRST_READ_ROUND * INITIAL_LIMIT as u32 => false,
            Some(_) => is_full && length >= WARY_ROUND,
            None => is_full || (round.saw_a_straggler && length >= SHORTEST_CUT_ROUND),
        }
    }

    pub fn follow(&mut self, round: &Round, now: Time, may_grow: bool) {
        let length = now - round.began;
        self.busiest_second = self.busiest_second.max(round.busiest_second);
        // A pool that was never full says nothing of its limit.
        if !round.had_a_backlog || length.is_zero() || round.occupied.is_zero() {
            return;
        }
        let has_met_a_rate_limit = round.saw_a_straggler && round.useful_share() < WASTEFUL && !round.saw_a_long_call;
        let lately = self.uneasy_since.filter(|&since| now - since < UNEASY_FOR);
        self.uneasy_since = if has_met_a_rate_limit { Some(now) } else { lately };
        let wanted = match &mut self.wary {
            Some(wary) => wary.follow(round, now).slots(),
            None if has_met_a_rate_limit && self.only_reads => {
                self.wary.insert(Wary::new(now, self.busiest_second)).slots().min(self.slots)
            }
            None => self.with_headroom(round, now),
        };
        let most = match may_grow {
            true if self.is_first_of_writes(round) => HIGHEST_LIMIT,
            true => HIGHEST_LIMIT.min(BRISK_LIMIT.max(self.slots * 2)),
            false => self.slots,
        };
        // Among calls that take long by nature, the share of useful time says little.
        let least = match (round.saw_a_long_call, may_grow) {
            (true, true) => self.slots + self.slots / 4,
            (true, false) => self.slots,
            (false, _) => 0,
        };
        let slots = wanted.min(most).max(least);
        let has_leapt = slots > self.slots * 2 && !is_brisk(round, length);
        self.leapt_at = if has_leapt { Some(now) } else { self.leapt_at.filter(|&at| now - at < UNEASY_FOR) };
        self.slots = slots;
    }

    fn is_first_of_writes(&self, round: &Round) -> bool {
        !self.only_reads && round.began.is_zero()
    }

    fn with_headroom(&self, round: &Round, now: Time) -> usize {
        let length = now - round.began;
        let in_flight = round.occupied.div_duration_f64(length).max(self.slots as f64);
        // Attempts that began together were useful in the round before, and only end in this one.
        let useful_slots =
            (in_flight * round.useful_share()).max(round.finished.div_duration_f64(length).min(in_flight / 2.0));
        let mean = round.occupied / round.successes.max(1) as u32;
        let headroom = if self.uneasy_since.is_some() {
            UNEASY_HEADROOM
        } else if round.finished >= LONG.mul_f64(round.successes as f64) {
            LONG_HEADROOM
        } else if self.is_first_of_writes(round) && mean < LONG {
            mean.div_duration_f64(FIRST_DOUBLING).exp2().clamp(HEADROOM, MOST_FIRST_HEADROOM)
        } else {
            HEADROOM
        };
        let is_brisk = round.successes >= self.slots && is_brisk(round, length);
        ((useful_slots * headroom).round() as usize).max(if is_brisk { BRISK_LIMIT } else { INITIAL_LIMIT })
    }
}

fn is_brisk(round: &Round, length: Duration) -> bool {
    length < BRISK.mul_f64(round.successes as f64)
}
