//! Tells refused operations of the progress that they wait for.
//!
//! Invariant: N completions wake one operation O(log N) times. Its first few wakes take one completion each, and each
//! later one takes twice as many as the one before. The end of its last suspect always wakes it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::OpId;

/// Most refusals have no more suspects than this, so each of them wakes the operation at once.
const EAGER_WAKES: u32 = 3;

/// Why a watcher is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    SuspectFinished,
    /// Its suspects all failed or were skipped.
    NoSuspectLeft,
    /// It has no suspects, and something finished.
    Progress,
}

#[derive(Debug, Default)]
struct Watch {
    /// Changes whenever the watch ends, so that its old subscriptions need not be found and removed.
    epoch: u32,
    wakes: u32,
    finished: usize,
    unfinished: usize,
}

impl Watch {
    fn completions_per_wake(&self) -> u32 {
        2_u32.saturating_pow((self.wakes + 1).saturating_sub(EAGER_WAKES))
    }

    fn news(&mut self) -> Option<News> {
        if self.unfinished > 0 && self.finished < self.completions_per_wake() as usize {
            return None;
        }
        Some(self.wake(if self.finished > 0 { News::SuspectFinished } else { News::NoSuspectLeft }))
    }

    fn wake(&mut self, news: News) -> News {
        self.wakes += 1;
        self.end();
        news
    }

    fn end(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Subscription {
    op: OpId,
    epoch: u32,
}

#[derive(Debug, Default)]
pub struct Watches {
    watches: BTreeMap<OpId, Watch>,
    by_suspect: BTreeMap<OpId, Vec<Subscription>>,
    by_progress: BinaryHeap<Reverse<(u32, Subscription)>>,
}

impl Watches {
    /// `op` waits for `unfinished`, and `finished` others ended during its attempt. Those may be news enough already.
    pub fn watch_suspects(&mut self, op: OpId, finished: usize, unfinished: &[OpId]) -> Option<News> {
        let watch = self.watches.entry(op).or_default();
        (watch.finished, watch.unfinished) = (finished, unfinished.len());
        let news = watch.news();
        if news.is_none() {
            for &suspect in unfinished {
                self.by_suspect.entry(suspect).or_default().push(Subscription { op, epoch: watch.epoch });
            }
        }
        news
    }

    /// `op` waits for anything to finish, beyond the `progress` made so far.
    pub fn watch_progress(&mut self, op: OpId, progress: u32) {
        let watch = self.watches.entry(op).or_default();
        let enough = progress.saturating_add(watch.completions_per_wake());
        self.by_progress.push(Reverse((enough, Subscription { op, epoch: watch.epoch })));
    }

    /// `op` is being tried again, so it waits for nothing.
    pub fn cancel(&mut self, op: OpId) {
        if let Some(watch) = self.watches.get_mut(&op) {
            watch.end();
        }
    }

    /// Whether a suspect of `op` has finished since its last attempt began.
    pub fn has_seen_a_suspect_finish(&self, op: OpId) -> bool {
        self.watches.get(&op).is_some_and(|watch| watch.finished > 0)
    }

    /// Takes note that `op` is over, and says whom that wakes. `progress` counts the operations done so far.
    pub fn ended(&mut self, op: OpId, succeeded: bool, progress: u32) -> Vec<(OpId, News)> {
        self.watches.remove(&op);
        let mut woken = Vec::new();
        for subscription in self.by_suspect.remove(&op).unwrap_or_default() {
            if let Some(watch) = self.live(subscription) {
                watch.unfinished -= 1;
                watch.finished += usize::from(succeeded);
                woken.extend(watch.news().map(|news| (subscription.op, news)));
            }
        }
        while let Some(&Reverse((enough, subscription))) = self.by_progress.peek()
            && enough <= progress
        {
            self.by_progress.pop();
            woken.extend(self.live(subscription).map(|watch| (subscription.op, watch.wake(News::Progress))));
        }
        woken
    }

    fn live(&mut self, subscription: Subscription) -> Option<&mut Watch> {
        self.watches.get_mut(&subscription.op).filter(|watch| watch.epoch == subscription.epoch)
    }
}
