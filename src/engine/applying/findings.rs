//! Tells, for each operation that was retried, a missing dependency from plain lag.

use std::collections::{BTreeSet, HashMap};

use super::attempt::ApplyContext;
use super::culprits::{Culprit, Culprits};
use super::history::{Finished, Refused};
use crate::address::{BlockAddr, InstanceAddr};
use crate::engine::drive::in_one_line;
use crate::engine::event::Finding;
use crate::order::Standing;
use crate::plan::{Evidence, MissingDependency};
use crate::scheduler::OpId;

#[derive(Default)]
pub struct Findings {
    /// For each operation: the others that it was tried too early for or, if there are none, the one that lagged.
    pub by_op: HashMap<OpId, Vec<Finding>>,
    /// The strongest evidence comes first.
    pub missing: Vec<MissingDependency>,
}

pub fn find(context: &ApplyContext) -> Findings {
    let (finished, refusals) = (context.history.finished.borrow(), context.history.refusals.borrow());
    let mut findings = Findings::default();
    if refusals.is_empty() {
        return findings;
    }
    let culprits = Culprits::new(context.walk.run, &context.suspects, &finished);
    // Only a success shows what the cure was.
    for refused in finished.iter() {
        let mut blocks = BTreeSet::new();
        let mut all = Vec::new();
        for refusal in refusals.get(&refused.op).into_iter().flatten() {
            let mut of_refusal = culprits.of(refused, refusal);
            of_refusal.sort_by_key(|culprit| std::cmp::Reverse(culprit.other.ended));
            for culprit in of_refusal {
                if blocks.insert(context.suspects.change(culprit.other.op).address.resource.block()) {
                    let missing = missing_dependency(context, refused, refusal, &culprit);
                    all.extend(finding(context, refusal, &culprit, missing.as_ref()));
                    findings.missing.extend(missing);
                }
            }
        }
        let (early, late): (Vec<_>, Vec<_>) = all.into_iter().partition(|finding| finding.was_early);
        if !early.is_empty() {
            findings.by_op.insert(refused.op, early);
        } else if let Some(freshest) = late.into_iter().min_by_key(|finding| finding.gap) {
            findings.by_op.insert(refused.op, vec![freshest]);
        }
    }
    findings.missing.sort_by_key(|each| each.evidence == Evidence::Race);
    findings
}

fn was_early(refusal: &Refused, culprit: &Culprit) -> bool {
    refusal.tried < culprit.other.ended
}

/// The dependency between the two, if the configuration lacks it and could have it.
fn missing_dependency(
    context: &ApplyContext,
    refused: &Finished,
    refusal: &Refused,
    culprit: &Culprit,
) -> Option<MissingDependency> {
    let address = |finished: &Finished| -> &InstanceAddr { &context.suspects.change(finished.op).address };
    // Deletes go in the reverse order.
    let (dependent, dependency, evidence) = if context.suspects.is_delete(refused.op) {
        (address(culprit.other), address(refused), Evidence::RefusedDelete)
    } else {
        (address(refused), address(culprit.other), Evidence::RefusedWrite)
    };
    if context.walk.references.standing_of_instances(dependent, dependency) != Standing::Unordered {
        return None;
    }
    let (dependent, dependency) = (dependent.resource.block(), dependency.resource.block());
    let config = context.walk.run.config();
    config.resource(&dependent).and(config.resource(&dependency))?;
    let evidence = if was_early(refusal, culprit) { evidence } else { Evidence::Race };
    Some(MissingDependency { dependent, dependency, argument: culprit.argument.clone(), evidence })
}

fn finding(
    context: &ApplyContext,
    refusal: &Refused,
    culprit: &Culprit,
    missing: Option<&MissingDependency>,
) -> Option<Finding> {
    let (tried, ended) = (refusal.tried.at, culprit.other.ended.at);
    let was_early = was_early(refusal, culprit);
    Some(Finding {
        other: context.task(culprit.other.op)?,
        was_early,
        gap: tried.max(ended) - tried.min(ended),
        clue: culprit.clue,
        error: in_one_line(context.walk.run, &refusal.message),
        advice: missing.filter(|_| was_early).map(advice),
    })
}

fn advice(MissingDependency { dependent, dependency, .. }: &MissingDependency) -> String {
    let BlockAddr { module, name } = dependency;
    if dependent.module == *module {
        format!("Refer to {name} in {dependent}, or give it depends_on = [{name}].")
    } else {
        format!("Make {dependent} depend on {dependency}, through a module's inputs or its depends_on.")
    }
}
