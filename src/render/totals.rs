//! How many objects a plan or an apply touches, in the words that tools look for.

use crate::engine::Report;
use crate::plan::{Action, Change, Plan};

#[derive(serde::Serialize)]
pub(super) struct Totals {
    add: usize,
    change: usize,
    import: usize,
    remove: usize,
    forget: usize,
    #[serde(skip_serializing_if = "is_zero")]
    action_invocation: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Totals {
    pub fn planned(plan: &Plan) -> Self {
        let shown = || plan.changes.iter().filter(|change| super::objects::is_shown(change));
        let count = |counts: fn(&Change) -> bool| shown().filter(|change| counts(change)).count();
        Self {
            add: count(|change| change.action.creates()),
            change: count(|change| change.action == Action::Update),
            import: count(|change| change.importing.is_some()),
            remove: count(|change| change.action.deletes()),
            forget: count(|change| change.action.forgets()),
            action_invocation: plan.invocations.len(),
        }
    }

    pub fn applied(report: &Report) -> Self {
        let &Report { added, changed, imported, destroyed, forgotten, invoked, .. } = report;
        Self {
            add: added,
            change: changed,
            import: imported,
            remove: destroyed,
            forget: forgotten,
            action_invocation: invoked,
        }
    }

    /// `1 to add, 0 to change, 0 to destroy`.
    pub fn to_do(&self) -> String {
        self.worded(["to import", "to add", "to change", "to destroy", "to forget"]) + &self.actions("to invoke")
    }

    /// `1 added, 0 changed, 0 destroyed`.
    pub fn done(&self) -> String {
        self.worded(["imported", "added", "changed", "destroyed", "forgotten"]) + &self.actions("invoked")
    }

    fn actions(&self, words: &str) -> String {
        if self.action_invocation > 0 {
            format!(". Actions: {} {words}", self.action_invocation)
        } else {
            String::new()
        }
    }

    fn worded(&self, [import, add, change, remove, forget]: [&str; 5]) -> String {
        let imports = if self.import > 0 { format!("{} {import}, ", self.import) } else { String::new() };
        let forgets = if self.forget > 0 { format!(", {} {forget}", self.forget) } else { String::new() };
        format!("{imports}{} {add}, {} {change}, {} {remove}{forgets}", self.add, self.change, self.remove)
    }
}
