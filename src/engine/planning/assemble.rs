//! Puts the results of a walk together as a plan, and adds what can be said only of the whole.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;

use super::Planner;
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModulePath, ResourceAddr};
use crate::diagnostic::Diagnostic;
use crate::engine::world::World;
use crate::engine::{applying, moves};
use crate::lifecycle::same;
use crate::order::{Node, NodeId};
use crate::plan::{Action, OutputChange, Plan, PlanMode};
use crate::value::{Marks, Path, Type, Value};

impl Planner<'_, '_> {
    pub(super) fn assemble(self, planned_at: jiff::Timestamp) -> Plan {
        let world = self.world;
        if self.mode() == PlanMode::Normal && self.selection.is_everything() && !world.has_errors() {
            world.report(moves::check_vacated(world));
        }
        self.check_request();
        self.defer_deletes_in_use();
        let outputs = self.outputs();
        let earlier_checks = self.brief.earlier.last.as_ref().map(|_| world.state.borrow().checks.clone());
        Plan {
            request: self.brief.request.clone(),
            round: self.brief.earlier.last.as_ref().map_or(1, |last| last.round + 1),
            planned_at: planned_at.as_second(),
            variables: self.variables(),
            relevant: self.relevant(&outputs),
            outputs,
            deferred: self.deferrals(),
            checks: world.ledger.results(&earlier_checks.unwrap_or_default()),
            changes: self.changes.take().into_values().collect(),
            drift: self.drift.take().into_values().collect(),
            ..Plan::default()
        }
    }

    fn check_request(&self) {
        let (world, request) = (self.world, self.brief.request);
        if self.brief.earlier.last.is_some() {
            return;
        }
        if !self.selection.is_everything() {
            let detail = "With -target or -exclude, the plan may leave out changes that the configuration asks for.";
            world.report(Diagnostic::warning("Resource targeting is in effect", detail));
            let is_left_out = |address: &InstanceAddr| {
                let block = world.references.block_id(address.resource.block());
                block.is_some_and(|id| !self.selection.includes(id, address))
            };
            for (to, from) in self.moves.origins.iter().filter(|(to, _)| is_left_out(to)) {
                let detail = format!(
                    "{from} has moved to {to}, which this run leaves out. Include it, or first apply without targeting."
                );
                world.report(Diagnostic::error("Moved resource instances excluded by targeting", detail));
            }
        }
        for address in request.replace.iter().filter(|address| address.key == InstanceKey::None) {
            let changes = self.changes.borrow();
            let first = changes.range((address.clone(), None)..).next().map(|((first, _), _)| first);
            if let Some(first) = first.filter(|first| first.resource == address.resource && *first != address) {
                let detail =
                    format!("-replace={address} names no instance, so it replaces nothing. Name one, such as {first}.");
                world.report(Diagnostic::warning("Incompletely-matched force-replace resource instance", detail));
            }
        }
    }

    fn variables(&self) -> BTreeMap<Str, Value> {
        let kept = self.world.config.root().variables.values().filter(|variable| !variable.ephemeral);
        let value = |variable: &crate::config::Variable| match self.world.engine.setup.inputs.get(&variable.name) {
            Some((given, _)) => Some(given.unmarked_deep()),
            None => crate::eval::variable(variable, None, None).ok().map(|default| default.unmarked_deep()),
        };
        kept.filter_map(|variable| Some((variable.name.clone(), value(variable)?))).collect()
    }

    fn output_node(&self, name: &Str) -> Option<NodeId> {
        self.world.references.id(&Node::Output(ModulePath::default(), name.clone()))
    }

    fn outputs(&self) -> BTreeMap<Str, OutputChange> {
        let stored = self.world.state.borrow().outputs.clone();
        let names: BTreeSet<&Str> = stored.keys().chain(self.world.config.root().outputs.keys()).collect();
        let null = || Value::null(Type::Dynamic);
        let change = |name: &Str| {
            let before = stored.get(name);
            let (action, after) = match (before, self.planned_output(name)?) {
                (None, None) => return None,
                (Some(_), None) => (Action::Delete, null()),
                (None, Some(after)) => (if after.is_null() { Action::NoOp } else { Action::Create }, after),
                (Some(before), Some(after)) if same(before, &after) && before.marks() == after.marks() => {
                    (Action::NoOp, after)
                }
                (Some(_), Some(after)) => (Action::Update, after),
            };
            Some((name.clone(), OutputChange { action, before: before.cloned().unwrap_or_else(null), after }))
        };
        names.into_iter().filter_map(change).collect()
    }

    /// `None` leaves the output alone, and `Some(None)` removes it.
    fn planned_output(&self, name: &Str) -> Option<Option<Value>> {
        let world = self.world;
        let Some(id) = self.output_node(name) else { return self.selection.is_everything().then_some(None) };
        if self.mode() == PlanMode::Destroy {
            let pending = self.pending.borrow();
            return (self.selection.is_everything()
                || world.references.reached(id).any(|block| pending.contains_key(&block)))
            .then_some(None);
        }
        let value = self.selection.evaluates(id).then(|| world.output(&world.root(), name).ok()).flatten()?;
        let can_settle = self.mode() == PlanMode::Normal || value.is_wholly_known();
        (can_settle && !value.marks().contains(Marks::EPHEMERAL)).then_some(Some(value))
    }

    /// The parts of resources that changing blocks and outputs read, directly or through named values.
    fn relevant(&self, outputs: &BTreeMap<Str, OutputChange>) -> Vec<(ResourceAddr, Path)> {
        let references = &self.world.references;
        let changed_outputs = outputs
            .iter()
            .filter(|(_, change)| change.action != Action::NoOp)
            .filter_map(|(name, _)| self.output_node(name));
        let mut queue: Vec<NodeId> = self.pending.borrow().keys().copied().chain(changed_outputs).collect();
        let (mut seen, mut reads) = (FixedBitSet::with_capacity(references.all().len()), BTreeSet::new());
        while let Some(id) = queue.pop() {
            if seen.put(id) {
                continue;
            }
            let passed_on = |&&input: &&NodeId| {
                matches!(references.node(input), Node::Argument(..))
                    || matches!((references.node(id), references.node(input)), (Node::Module(_), Node::Output(..)))
            };
            queue.extend(references.inputs(id).iter().filter(passed_on));
            for (input, path) in references.reads(id) {
                match references.node(*input) {
                    Node::Resource(_) => drop(reads.insert((*input, path))),
                    _ => queue.push(*input),
                }
            }
        }
        let mut relevant = Vec::new();
        for (id, path) in reads.into_iter().filter(|_| self.mode() != PlanMode::RefreshOnly && !self.world.has_errors())
        {
            let block = self.block(id);
            let instances = self.world.instances_of(&block.module).ok();
            relevant.extend(
                instances
                    .iter()
                    .flat_map(|it| &it.frames)
                    .map(|frame| (frame.address.resource(&block.name), path.clone())),
            );
        }
        relevant.sort();
        relevant
    }
}

/// Completes a plan that will not be walked again.
pub fn finish(world: &World, plan: &mut Plan) {
    plan.prior_state = world.state.take();
    plan.errored = world.has_errors();
    if !plan.errored {
        world.report(applying::foresee(world, plan));
    }
}
