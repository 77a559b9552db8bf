//! Whether a plan with edits is the plan without them.

use std::collections::{BTreeMap, BTreeSet};

use super::proposals::Obstacle;
use crate::plan::{Action, Plan};
use crate::value::Value;

/// What a plan does to each object and output, by the name that users know it by.
type Outline<'p> = BTreeMap<String, (Action, &'p Value)>;

/// The plans of the configuration as it is.
pub struct Baseline<'p> {
    plan: &'p Plan,
    outline: Outline<'p>,
    /// What differs from one plan to the next with no edit at all, as a data source that gives the time does.
    unsteady: BTreeSet<String>,
    /// From an empty state, if that can be planned and the state is not empty anyway.
    first_apply: Option<&'p Plan>,
}

impl<'p> Baseline<'p> {
    /// `earlier` is another plan of the same configuration.
    pub fn new(plan: &'p Plan, earlier: &Plan, first_apply: Option<&'p Plan>) -> Self {
        let (now, earlier) = (outline(plan), outline(earlier));
        let differs =
            |(name, (_, after)): &(&String, &(Action, &Value))| earlier.get(*name).is_some_and(|it| it.1 != *after);
        let unsteady = now.iter().filter(differs).map(|(name, _)| name.clone()).collect();
        Self { plan, outline: now, unsteady, first_apply }
    }

    pub fn has_first_apply(&self) -> bool {
        self.first_apply.is_some()
    }

    pub fn check(&self, edited: &Plan) -> Result<(), Obstacle> {
        if let Some(target) = newly_deferred(self.plan, edited).or_else(|| newly_deferred(edited, self.plan)) {
            return Err(Obstacle::ChangesPlan(target));
        }
        let edited = outline(edited);
        for name in self.outline.keys().chain(edited.keys()) {
            let is_same = match (self.outline.get(name), edited.get(name)) {
                (Some(old), Some(new)) => old.0 == new.0 && (old.1 == new.1 || self.unsteady.contains(name)),
                _ => false,
            };
            if !is_same {
                return Err(Obstacle::ChangesPlan(name.clone()));
            }
        }
        Ok(())
    }

    /// A dependency on what is yet to be made postpones reads, and OpenTofu fails if a `count` needs one of those.
    pub fn check_first_apply(&self, edited: &Plan) -> Result<(), Obstacle> {
        let deferred = self.first_apply.and_then(|plan| newly_deferred(plan, edited));
        deferred.map_or(Ok(()), |target| Err(Obstacle::DefersFirstApply(target)))
    }
}

fn newly_deferred(old: &Plan, new: &Plan) -> Option<String> {
    let known: BTreeSet<_> = old.deferred.iter().map(|deferral| &deferral.target).collect();
    new.deferred.iter().find(|deferral| !known.contains(&deferral.target)).map(|deferral| deferral.target.to_string())
}

fn outline(plan: &Plan) -> Outline<'_> {
    let changes = plan.changes.iter().map(|change| {
        let deposed = change.deposed.as_ref().map(|key| format!(" (deposed object {key})")).unwrap_or_default();
        (format!("{}{deposed}", change.address), (change.action, &change.after))
    });
    let outputs = plan.outputs.iter().map(|(name, output)| (format!("output.{name}"), (output.action, &output.after)));
    changes.chain(outputs).collect()
}
