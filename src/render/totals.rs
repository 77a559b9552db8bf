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
        }
    }

    pub fn applied(report: &Report) -> Self {
        let &Report { added, changed, imported, destroyed, forgotten, .. } = report;
        Self { add: added, change: changed, import: imported, remove: destroyed, forget: forgotten }
    }

    /// `1 to add, 0 to change, 0 to destroy`.
    pub fn to_do(&self) -> String {
        self.worded(["to import", "to add", "to change", "to destroy", "to forget"])
    }

    /// `1 added, 0 changed, 0 destroyed`.
    pub fn done(&self) -> String {
        self.worded(["imported", "added", "changed", "destroyed", "forgotten"])
    }

    fn worded(&self, [import, add, change, remove, forget]: [&str; 5]) -> String {
        let imports = if self.import > 0 { format!("{} {import}, ", self.import) } else { String::new() };
        let forgets = if self.forget > 0 { format!(", {} {forget}", self.forget) } else { String::new() };
        format!("{imports}{} {add}, {} {change}, {} {remove}{forgets}", self.add, self.change, self.remove)
    }
}
