//! Limits on how many changes of some kind are in flight. A change is one operation, or two that count as one.
//!
//! Invariant: a change takes its place in all its limits at once, and a pair keeps it between its operations only if
//! the second can never be waiting for that very place.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::graph::{Graph, Hold, OpId};
use super::links::Edges;

/// One change's need of a place.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Positions among the limits.
    pub limits: Vec<usize>,
    pub first: OpId,
    /// Is ordered after `first`, or is `first`.
    pub last: OpId,
    /// It may use the place of a pair that is parked between its operations.
    pub may_borrow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Without,
    /// For one attempt at this operation.
    Held(OpId),
    /// The same, in a place that is lent. It never keeps that, or the lender could not finish.
    Borrowed,
    /// A part of the change has been made, so it keeps its place until all of it has.
    Kept,
    /// Its present operation has written, and still has to provision or to wait.
    Finishing,
    /// Its last operation is parked, perhaps for lack of another change under the same limit.
    Lent,
    Over,
}

#[derive(Clone, Debug, Default)]
struct Limit {
    free: usize,
    /// How many places are only for borrowers, and for the pairs that have lent them.
    lent: usize,
    /// Operations that are ready, and found this limit full: those that may use a lent place, and the others.
    borrowers: VecDeque<OpId>,
    others: VecDeque<OpId>,
}

impl Limit {
    fn has_room(&self, may_borrow: bool) -> bool {
        self.free > if may_borrow { 0 } else { self.lent }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Places {
    limits: Vec<Limit>,
    claims: Vec<(Claim, Standing)>,
    by_op: HashMap<OpId, usize>,
}

impl Places {
    /// Whether `op` has a place, or needs none. If not, it is queued.
    pub(super) fn take(&mut self, op: OpId) -> bool {
        let Some(&index) = self.by_op.get(&op) else { return true };
        let (claim, standing) = &mut self.claims[index];
        let has_lent = *standing == Standing::Lent;
        if *standing != Standing::Without && !has_lent {
            return true;
        }
        if let Some(&full) = claim.limits.iter().find(|&&it| !self.limits[it].has_room(claim.may_borrow || has_lent)) {
            let full = &mut self.limits[full];
            match (has_lent, claim.may_borrow) {
                (true, _) => full.borrowers.push_front(op),
                (false, true) => full.borrowers.push_back(op),
                (false, false) => full.others.push_back(op),
            }
            return false;
        }
        *standing = match claim.limits.iter().all(|&limit| self.limits[limit].has_room(false)) {
            _ if has_lent => Standing::Kept,
            true => Standing::Held(op),
            false => Standing::Borrowed,
        };
        for &limit in &claim.limits {
            self.limits[limit].free -= 1;
            self.limits[limit].lent -= usize::from(has_lent);
        }
        true
    }

    /// `op`, which is running, has written something.
    pub(super) fn keep(&mut self, op: OpId) {
        if let Some(&index) = self.by_op.get(&op)
            && (self.claims[index].1 == Standing::Held(op) || self.claims[index].1 == Standing::Kept)
        {
            self.claims[index].1 = Standing::Finishing;
        }
    }

    /// `op` has been refused. Gives the limits in which borrowers may use its place meanwhile.
    pub(super) fn lend(&mut self, op: OpId) -> Vec<usize> {
        let Some((claim, standing @ Standing::Kept)) = self.by_op.get(&op).map(|&index| &mut self.claims[index]) else {
            return Vec::new();
        };
        *standing = Standing::Lent;
        for &limit in &claim.limits {
            self.limits[limit].free += 1;
            self.limits[limit].lent += 1;
        }
        claim.limits.clone()
    }

    /// `op` is not running, and not about to. Gives the limits in which that frees a place.
    pub(super) fn leave(&mut self, op: OpId, is_done: bool) -> Vec<usize> {
        let Some(&index) = self.by_op.get(&op) else { return Vec::new() };
        let (claim, standing) = &mut self.claims[index];
        *standing = match *standing {
            Standing::Held(_) | Standing::Kept | Standing::Finishing if is_done && op == claim.last => Standing::Over,
            Standing::Held(_) | Standing::Finishing if is_done => {
                *standing = Standing::Kept;
                return Vec::new();
            }
            Standing::Borrowed if is_done => Standing::Over,
            Standing::Borrowed => Standing::Without,
            // What it waits for may be another change under the same limit.
            Standing::Held(holder) if holder == op => Standing::Without,
            _ => return Vec::new(),
        };
        for &limit in &claim.limits {
            self.limits[limit].free += 1;
        }
        claim.limits.clone()
    }

    /// The next operation that `limit` has room for: lenders come first, then borrowers, then the others.
    pub(super) fn next_for(&mut self, limit: usize) -> Option<OpId> {
        let limit = &mut self.limits[limit];
        if limit.has_room(true) && !limit.borrowers.is_empty() {
            return limit.borrowers.pop_front();
        }
        if limit.has_room(false) { limit.others.pop_front() } else { None }
    }

    pub(super) fn queued(&self) -> Vec<OpId> {
        self.limits.iter().flat_map(|limit| limit.borrowers.iter().chain(&limit.others)).copied().collect()
    }

    /// Empties the queues. Gives each operation with the last one of a change that has kept its place.
    pub(super) fn take_queued(&mut self) -> Vec<(OpId, OpId)> {
        let mut queued = Vec::new();
        for (index, limit) in self.limits.iter_mut().enumerate() {
            let keeps = |standing| matches!(standing, Standing::Kept | Standing::Finishing | Standing::Lent);
            let keeper = self.claims.iter().find(|(it, standing)| keeps(*standing) && it.limits.contains(&index));
            for op in limit.borrowers.drain(..).chain(limit.others.drain(..)) {
                queued.extend(keeper.map(|(claim, _)| (op, claim.last)));
            }
        }
        queued
    }
}

impl Graph {
    /// Allows `at_once[n]` of the claims on limit `n` at a time. Call it once, when all other edges are there.
    ///
    /// Gives the pairs that have to count as two, because the order puts another limited change between their operations.
    pub(crate) fn limit(&mut self, at_once: &[usize], claims: Vec<Claim>) -> Vec<Claim> {
        let needs = self.needs_of_pairs(&claims);
        // Which limits a change may wait for while it has a place in another.
        let mut leads_to = vec![BTreeSet::new(); at_once.len()];
        for (claim, needed) in claims.iter().zip(&needs) {
            for &limit in &claim.limits {
                leads_to[limit].extend(needed.iter().copied());
            }
        }

        let limits = at_once.iter().map(|&free| Limit { free, ..Limit::default() }).collect();
        let mut places = Places { limits, ..Places::default() };
        let mut add = |claim: Claim| {
            places.by_op.extend([(claim.first, places.claims.len()), (claim.last, places.claims.len())]);
            places.claims.push((claim, Standing::Without));
        };
        let mut split = Vec::new();
        for (claim, needed) in claims.into_iter().zip(needs) {
            if reaches(&leads_to, needed, &claim.limits) {
                add(Claim { last: claim.first, ..claim.clone() });
                add(Claim { first: claim.last, ..claim.clone() });
                split.push(claim);
            } else {
                add(claim);
            }
        }
        self.places = places;
        split
    }

    /// For each claim, the limits of the operations that must come between its two. Those that can go before both are
    /// ordered so.
    fn needs_of_pairs(&mut self, claims: &[Claim]) -> Vec<BTreeSet<usize>> {
        let mut needs = vec![BTreeSet::new(); claims.len()];
        let is_pair = |claim: &&Claim| claim.first != claim.last;
        let owners: HashMap<OpId, &Claim> = claims.iter().flat_map(|it| [(it.first, it), (it.last, it)]).collect();
        let may_wait = self.at_or_after(owners.keys().copied().collect());
        let follows_a_pair = self.at_or_after(claims.iter().filter(is_pair).map(|claim| claim.first).collect());
        let before = Edges::backward(self.lanes.len(), self.edges.iter().filter(|edge| edge.hold > Hold::Hint));

        // By node, the last claim whose walks have met it.
        let mut met = vec![usize::MAX; self.lanes.len()];
        for (index, claim) in claims.iter().enumerate().filter(|(_, claim)| is_pair(claim)) {
            // What is sure to be done when the pair begins cannot hold it up.
            met[claim.first.index()] = index;
            let mut pending = vec![claim.first];
            while let Some(op) = pending.pop() {
                for link in before.of(op).iter().filter(|it| it.hold == Hold::Hard && follows_a_pair[it.to.index()]) {
                    if std::mem::replace(&mut met[link.to.index()], index) != index {
                        pending.push(link.to);
                    }
                }
            }
            pending.push(claim.last);
            while let Some(op) = pending.pop() {
                for earlier in before.of(op).iter().map(|link| link.to).filter(|it| may_wait[it.index()]) {
                    if std::mem::replace(&mut met[earlier.index()], index) == index {
                        continue;
                    }
                    if follows_a_pair[earlier.index()] {
                        needs[index].extend(owners.get(&earlier).into_iter().flat_map(|it| &it.limits));
                        pending.push(earlier);
                    } else {
                        // No pair leads to it, so this makes no cycle.
                        self.order(earlier, claim.first);
                    }
                }
            }
        }
        needs
    }

    pub(crate) fn at_or_after(&self, starts: Vec<OpId>) -> Vec<bool> {
        let mut is_after = self.after(starts.iter().copied());
        for op in starts {
            is_after[op.index()] = true;
        }
        is_after
    }
}

/// Whether waiting for any of `starts` may come down to waiting for one of `own`.
fn reaches(leads_to: &[BTreeSet<usize>], starts: BTreeSet<usize>, own: &[usize]) -> bool {
    let mut pending: Vec<usize> = starts.iter().copied().collect();
    let mut reached = starts;
    while let Some(limit) = pending.pop() {
        for &next in &leads_to[limit] {
            if reached.insert(next) {
                pending.push(next);
            }
        }
    }
    own.iter().any(|limit| reached.contains(limit))
}
