//! Finds the operations that may explain a refusal, and with them decides what becomes of the attempt.
//!
//! The indexes are built at the first refusal, so a run that meets none pays nothing for them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::{Applier, Attempt};
use crate::engine::drive::Setback;
use crate::engine::visit::Judged;
use crate::order::{NodeId, Op};
use crate::plan::{Action, Change};
use crate::rules::{Class, Token, mentioned_in_value};
use crate::scheduler::{OpId, Outcome, Reason, Refusal};
use crate::value::Value;

/// A name that more objects than this share, such as "default", points at none of them.
const MOST_NAMESAKES: usize = 32;

/// Enough to wait for, without making each refusal cost as much as the whole plan.
const MOST_SUSPECTS: usize = 256;

#[derive(Default)]
pub struct Suspects {
    /// The operations that write or delete an object of each name.
    named: OnceCell<RefCell<HashMap<Token, Vec<OpId>>>>,
    /// Objects that were written since `named` was brought up to date, and so have names that the plan did not know.
    written: RefCell<Vec<(OpId, usize, Value)>>,
    /// For each delete, the deletes and updates of objects whose stored values mention its object.
    holders: OnceCell<HashMap<OpId, Vec<OpId>>>,
    /// The blocks that deleted or updated objects depended on.
    released: OnceCell<BTreeSet<NodeId>>,
}

impl Applier<'_, '_> {
    pub(super) fn note_change(&self, attempt: Attempt, object: &Value) {
        let change = attempt.change;
        if change.action == Action::Read {
            return;
        }
        let names = if self.is_repeatable(change) { Vec::new() } else { self.names_of(change, object) };
        self.world.engine.recent.add(names, self.ops[attempt.op.index()] == Some(Op::Delete(attempt.index)));
        if self.ops[attempt.op.index()] == Some(Op::Write(attempt.index)) {
            self.suspects.written.borrow_mut().push((attempt.op, attempt.index, object.clone()));
        }
    }

    fn names_of(&self, change: &Change, object: &Value) -> Vec<Token> {
        self.world.engine.setup.rules.names_of(&change.provider.config.source, change.address.type_name(), object)
    }

    /// Each write and delete, with its change.
    fn mutations(&self) -> impl Iterator<Item = (OpId, Op, &Change)> {
        let changes = self.plan.changes.iter().enumerate().filter(|(_, change)| change.action != Action::Read);
        changes.flat_map(move |(index, change)| {
            [Op::Write(index), Op::Delete(index)]
                .into_iter()
                .filter_map(move |op| Some((*self.ids.get(&op)?, op, change)))
        })
    }

    fn named(&self) -> std::cell::Ref<'_, HashMap<Token, Vec<OpId>>> {
        let add = |named: &mut HashMap<Token, Vec<OpId>>, op: OpId, change: &Change, object: &Value| {
            for name in self.names_of(change, object) {
                let ops = named.entry(name).or_default();
                if ops.len() <= MOST_NAMESAKES && !ops.contains(&op) {
                    ops.push(op);
                }
            }
        };
        let named = self.suspects.named.get_or_init(|| {
            let mut named = HashMap::new();
            for (id, op, change) in self.mutations() {
                add(&mut named, id, change, if matches!(op, Op::Delete(_)) { &change.before } else { &change.after });
            }
            RefCell::new(named)
        });
        for (op, index, object) in self.suspects.written.take() {
            add(&mut named.borrow_mut(), op, &self.plan.changes[index], &object);
        }
        named.borrow()
    }

    /// Adds the operations whose objects have this name.
    fn gather(&self, name: Token, found: &mut BTreeSet<OpId>) {
        found.extend(self.named().get(&name).filter(|ops| ops.len() <= MOST_NAMESAKES).into_iter().flatten());
    }

    fn is_delete(&self, op: OpId) -> bool {
        matches!(self.ops[op.index()], Some(Op::Delete(_)))
    }

    /// The deletes, and the updates in place, which are what can let go of an object.
    fn letting_go(&self) -> impl Iterator<Item = (OpId, &Change)> {
        self.mutations()
            .filter(|(id, _, change)| self.is_delete(*id) || change.action == Action::Update)
            .map(|(id, _, change)| (id, change))
    }

    fn holders(&self, delete: OpId) -> &[OpId] {
        let holders = self.suspects.holders.get_or_init(|| {
            let mut holders: HashMap<OpId, Vec<OpId>> = HashMap::new();
            for (holder, change) in self.letting_go() {
                let own = self.names_of(change, &change.before);
                let mut mentioned = BTreeSet::new();
                mentioned_in_value(&change.before, &mut |name| {
                    if !own.contains(&name) {
                        self.gather(name, &mut mentioned);
                    }
                });
                mentioned
                    .into_iter()
                    .filter(|&op| self.is_delete(op))
                    .for_each(|held| holders.entry(held).or_default().push(holder));
            }
            holders
        });
        holders.get(&delete).map_or(&[], Vec::as_slice)
    }

    /// Whether the order has put a related change before this operation, so that its effect may still be spreading.
    fn follows_a_change(&self, attempt: Attempt) -> bool {
        let (references, change) = (&self.world.references, attempt.change);
        let block = self.block_of(change);
        if !self.is_delete(attempt.op) {
            return change.action == Action::DeleteThenCreate
                || references.reached(block).any(|id| self.changing.contains(&id));
        }
        let released = self.suspects.released.get_or_init(|| {
            self.letting_go()
                .flat_map(|(_, change)| change.dependencies.iter().filter_map(|name| references.named(name)))
                .collect()
        });
        released.contains(&block)
    }

    pub(super) fn setback(&self, attempt: Attempt, judged: Judged) -> Setback {
        let outcome = self.outcome(attempt, &judged);
        judged.setback(outcome)
    }

    fn outcome(&self, attempt: Attempt, judged: &Judged) -> Outcome {
        let (sent, progress) = self.remember(attempt.op, |memory| (memory.sent.clone(), memory.progress.is_some()));
        let inputs = sent.unwrap_or_else(|| attempt.change.before.clone());
        let own = self.names_of(attempt.change, &inputs);
        let (mut found, mut is_recent) = (BTreeSet::new(), false);
        let listed = |found: BTreeSet<OpId>| {
            found.into_iter().filter(|&op| op != attempt.op).take(MOST_SUSPECTS).collect::<Vec<_>>()
        };

        if judged.ruling.already_exists && !progress && !self.is_delete(attempt.op) {
            own.iter().for_each(|&name| self.gather(name, &mut found));
            found.extend(
                self.ids.get(&Op::Delete(attempt.index)).filter(|_| attempt.change.action == Action::DeleteThenCreate),
            );
            found.retain(|&op| self.is_delete(op));
            if !found.is_empty() && self.may_retry(judged) {
                let mut refusal = judged.refusal().unwrap_or_else(|| Refusal::new(Reason::Blocked));
                (refusal.needs_suspect, refusal.suspects) = (true, listed(found));
                return Outcome::NotReadyYet(refusal);
            }
            // Only a rule that needs no suspect, such as for a name that is still being freed, says to wait anyway.
            return judged
                .refusal()
                .filter(|refusal| !refusal.needs_suspect)
                .map_or(Outcome::Failed, Outcome::NotReadyYet);
        }
        if judged.ruling.class == Class::Permanent {
            return Outcome::Failed;
        }
        let mut look_up = |name: Token| {
            // An error names its own object, which explains nothing.
            if !own.contains(&name) {
                self.gather(name, &mut found);
                is_recent |= self.world.engine.recent.contains(name);
            }
        };
        self.world.engine.setup.rules.mentioned_in_error(
            &attempt.change.provider.config.source,
            &judged.message,
            &mut look_up,
        );
        let Some(mut refusal) = judged.refusal() else { return Outcome::Unexplained(listed(found)) };
        mentioned_in_value(&inputs, &mut look_up);
        if self.is_delete(attempt.op) {
            found.extend(self.holders(attempt.op).iter().take(MOST_SUSPECTS));
        }
        refusal.suspects = listed(found);
        refusal.outside_suspect = progress || is_recent || self.follows_a_change(attempt);
        Outcome::NotReadyYet(refusal)
    }

    fn may_retry(&self, judged: &Judged) -> bool {
        judged.ruling.pacing.max_attempts != Some(1)
    }
}
