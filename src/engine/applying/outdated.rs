//! Notes where an apply departs from its plan, and works out what the next round has to plan again.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use crate::Str;
use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostic;
use crate::engine::error::Error;
use crate::engine::leftovers::Leftovers;
use crate::engine::walk::Walk;
use crate::lifecycle::same;
use crate::order::{NodeId, Op, OpTable, References};
use crate::plan::{Action, Change, Plan};
use crate::scheduler::{Fate, Report};
use crate::value::{Path, Step, Value};

/// Whether an instance can be left to another round.
#[derive(Clone, Copy)]
pub enum NextRound<'r> {
    /// Nobody is there to approve one.
    Never,
    /// Unless it is one of these, which have been planned again once already.
    UnlessAmong(&'r HashSet<InstanceAddr>),
}

pub struct Departures<'a> {
    next_round: NextRound<'a>,
    outdated: RefCell<HashSet<InstanceAddr>>,
    /// For each block, the attributes that came out of a write other than they were planned.
    stale: RefCell<HashMap<NodeId, HashSet<Str>>>,
}

impl<'a> Departures<'a> {
    pub fn new(next_round: NextRound<'a>) -> Self {
        Self { next_round, outdated: RefCell::default(), stale: RefCell::default() }
    }

    /// Leaves an instance whose plan no longer holds to the next round, or fails it.
    pub fn defer(&self, walk: &Walk, change: &Change, departure: Diagnostic) -> Error {
        let done_so_far = match change.action {
            Action::DeleteThenCreate => "Its old object has been deleted, and no new one has been made.",
            _ => "It has been left as it is.",
        };
        self.defer_address(walk, &change.address, done_so_far, departure)
    }

    /// The same for a resource or an action.
    pub fn defer_address(
        &self,
        walk: &Walk,
        address: &InstanceAddr,
        done_so_far: &str,
        mut departure: Diagnostic,
    ) -> Error {
        let (next, is_deferred) = match self.next_round {
            NextRound::Never => ("Plan and apply again.", false),
            NextRound::UnlessAmong(before) if before.contains(address) => (
                "This was its second plan. If no file keeps changing, the provider plans differently each time.",
                false,
            ),
            NextRound::UnlessAmong(_) => ("The next round plans it again.", true),
        };
        departure.detail += &format!("\n\n{done_so_far} {next}");
        if !is_deferred {
            return departure.into();
        }
        walk.reporter.report(departure.into_warning());
        self.outdated.borrow_mut().insert(address.clone());
        Error::Deferred
    }

    pub fn is_deferred(&self, address: &InstanceAddr) -> bool {
        self.outdated.borrow().contains(address)
    }

    /// The legacy SDK may plan that a value stays, and then change it.
    pub fn note_written(&self, references: &References, change: &Change, object: &Value) {
        // What reads a new object has a change of its own, which is checked when its turn comes.
        if change.action != Action::Update && !change.action.is_replace() {
            return;
        }
        let Some(block) = references.block_id(change.address.resource.block()) else { return };
        for (name, planned) in change.after.fields().into_iter().flat_map(|fields| fields.iter()) {
            if planned.is_wholly_known() && object.get(name).is_some_and(|actual| !same(planned, actual)) {
                self.stale.borrow_mut().entry(block).or_default().insert(name.clone());
            }
        }
    }

    pub fn leftovers(&self, references: &References, plan: &Plan, ops: &OpTable, report: &Report) -> Leftovers {
        let mut leftovers = Leftovers { outdated: self.outdated.take(), ..Leftovers::default() };
        let stale = self.stale.take();
        if leftovers.outdated.is_empty() && stale.is_empty() {
            return leftovers;
        }

        // What was not done, because it was outdated or waited for something that was.
        for (op, _) in report.fates().filter(|(_, fate)| *fate != Fate::Done) {
            let Some(kind @ (Op::Write(index) | Op::Verify(index) | Op::Delete(index))) = ops.get(op) else { continue };
            let address = &plan.changes[index].address;
            leftovers.blocks.insert(address.resource.block());
            if !matches!(kind, Op::Delete(_)) {
                leftovers.instances.insert(address.clone());
            }
        }

        for (op, _) in report.fates().filter(|(_, fate)| *fate == Fate::Done) {
            let Some(Op::Delete(index)) = ops.get(op) else { continue };
            let change = &plan.changes[index];
            if change.action.is_replace() && leftovers.instances.contains(&change.address) {
                leftovers.half_replaced.insert(change.address.clone());
            }
        }

        for (op, fate) in report.fates() {
            let Some(Op::Invoke(index)) = ops.get(op) else { continue };
            let address = &plan.invocations[index].address;
            if fate != Fate::Done {
                leftovers.blocks.insert(address.action.resource.block());
            } else if address.resource().is_none_or(|resource| leftovers.instances.contains(resource)) {
                leftovers.invoked.insert(address.clone());
            }
        }

        // What reads those, or a stale value, at any distance. Inputs come first, so one pass finds all.
        let mut is_affected = Vec::new();
        for id in references.all() {
            let is_undone = references.node(id).block().is_some_and(|block| leftovers.blocks.contains(block));
            let reads_stale =
                |(input, path): &(NodeId, Path)| stale.get(input).is_some_and(|attributes| may_read(path, attributes));
            let follows = references.inputs(id).iter().any(|&input| is_affected[input]);
            is_affected.push(is_undone || follows || references.reads(id).iter().any(reads_stale));
        }
        for change in plan.changes.iter().filter(|change| change.action == Action::NoOp) {
            if references.block_id(change.address.resource.block()).is_some_and(|id| is_affected[id]) {
                leftovers.instances.insert(change.address.clone());
            }
        }
        if !leftovers.instances.is_empty() {
            let affected = references.all().filter(|&id| is_affected[id]);
            leftovers.blocks.extend(affected.filter_map(|id| references.node(id).block().cloned()));
        }
        leftovers
    }
}

/// A path without an attribute reads whole objects.
fn may_read(path: &Path, attributes: &HashSet<Str>) -> bool {
    let names_one = |step: &Step| matches!(step, Step::Attribute(name) | Step::Key(name) if attributes.contains(name));
    path.0.iter().any(names_one) || !path.0.iter().any(|step| matches!(step, Step::Attribute(_)))
}
