//! What a finished plan should say of its own apply.

use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::doubts::DoubtNotice;
use crate::engine::operations::{limit_warnings, operations};
use crate::engine::walk::Walk;
use crate::engine::{relations, unfinished_actions};
use crate::plan::{Action, Change, Plan};
use crate::state::Doubt;

pub fn foresee(walk: &Walk, plan: &Plan) -> Diagnostics {
    let doubts = plan.prior_state.doubts.iter().map(|(address, doubt)| standing_doubt(walk, plan, address, doubt));
    doubts
        .chain(unfinished_actions::warnings(plan))
        .chain(early_reads(walk, plan))
        .chain(limit_warnings(walk.run, &walk.references, plan))
        .collect()
}

fn standing_doubt(walk: &Walk, plan: &Plan, address: &InstanceAddr, doubt: &Doubt) -> Diagnostic {
    // Changes are sorted by address, and the current object's comes first.
    let first = plan.changes.get(plan.changes.partition_point(|change| change.address < *address));
    let create = first.filter(|change| change.address == *address && change.action.creates());
    let import_suffix = create.and_then(|change| relations::import_suffix(walk, change));
    let notice = DoubtNotice { state: &plan.prior_state, address, doubt, import_suffix: import_suffix.as_deref() };
    let mut warning = notice.warning();
    warning.detail += match (create, &doubt.import_id) {
        (Some(_), Some(_)) => "\n\nThe apply will look for the object, and then adopt it or create it.",
        (Some(_), None) => "\n\nUntil then, no apply will send it again.",
        (None, _) => "",
    };
    warning
}

fn early_reads(walk: &Walk, plan: &Plan) -> Vec<Diagnostic> {
    // Working out the order is dear, and only a plan with both of these can have the problem.
    let is_late_delete = |it: &Change| it.action.deletes() && (it.create_before_destroy || it.deposed.is_some());
    if !plan.changes.iter().any(|it| it.action == Action::Read) || !plan.changes.iter().any(is_late_delete) {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for (read, block) in operations(walk.run, &walk.references, plan).early_reads {
        let (read, block) = (&plan.changes[read].address, walk.references.node(block));
        let detail = format!(
            "{block} is deleted only after the writes that depend on it (create_before_destroy), and some of those need \
             {read}. So the read comes first and may still see what is deleted. Plan again after this apply."
        );
        warnings.push(Diagnostic::warning("A read cannot wait for a delete", detail).about(read));
    }
    warnings
}
