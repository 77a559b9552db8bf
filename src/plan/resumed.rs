//! How far the earlier applies of a saved plan have got, as the state tells it.

use super::{Action, Change, Plan};
use crate::address::DeposedKey;
use crate::state::{Instance, State, UnfinishedPlan};
use crate::value::Value;

impl Plan {
    /// The plan, to be applied to the state that its own unfinished apply has left.
    pub(super) fn resume(&mut self, stored: State) {
        for change in &mut self.changes {
            // The first apply began by storing what was imported and moved.
            change.importing = None;
            change.moved_from = None;
            if change.action == Action::Forget && is_gone(change, stored.instance(&change.address)) {
                change.action = Action::NoOp;
            }
        }
        self.resumed = Some(stored);
    }

    pub fn starting_state(&self) -> &State {
        self.resumed.as_ref().unwrap_or(&self.prior_state)
    }

    /// Whether an earlier apply has finished the create, the update or the read of this change.
    pub fn has_written(&self, change: &Change) -> bool {
        self.own_object_is_tainted(change) == Some(false)
    }

    /// Whether it has made the object, and did not get to the end of that.
    pub fn has_left_tainted(&self, change: &Change) -> bool {
        self.own_object_is_tainted(change) == Some(true)
    }

    pub fn must_not_remake(&self, change: &Change) -> bool {
        self.unfinished().is_some_and(|unfinished| unfinished.names_taken.contains(&change.address))
    }

    pub fn has_fallen_short(&self, change: &Change) -> bool {
        self.unfinished().is_some_and(|unfinished| unfinished.fell_short.contains(&change.address))
    }

    pub fn has_deleted(&self, change: &Change) -> bool {
        match change.action {
            _ if self.resumed.is_none() => false,
            Action::CreateThenDelete => self.has_begun_writing(change) && self.has_deposed(change).is_none(),
            // The old object and the new one may be alike in every attribute.
            Action::DeleteThenCreate if self.has_begun_writing(change) => true,
            _ => is_gone(change, self.stored(change)),
        }
    }

    /// The key that an earlier apply has put the old object under, if this change creates before it destroys.
    pub fn has_deposed(&self, change: &Change) -> Option<&DeposedKey> {
        let stored = self.stored(change).filter(|_| change.action == Action::CreateThenDelete)?;
        let planned = self.prior_state.instance(&change.address)?;
        stored.deposed.keys().find(|key| !planned.deposed.contains_key(*key))
    }

    /// For showing: the plan without what is finished. Of a replacement that is half done, the other half is left.
    pub fn remainder(&self) -> Self {
        let mut rest = self.clone();
        rest.drift.clear();
        rest.changes.clear();
        for change in &self.changes {
            let must_write = !matches!(change.action, Action::Delete) && !self.has_written(change);
            let must_delete = change.action.deletes() && !self.has_deleted(change);
            let nothing = || Value::null(change.before.ty());
            rest.changes.push(match (must_write, must_delete) {
                (false, false) => continue,
                (true, false) if change.action.deletes() => Change {
                    action: Action::Create,
                    before: nothing(),
                    why: None,
                    replace_paths: Vec::new(),
                    ..change.clone()
                },
                (false, true) if change.action.is_replace() => {
                    let deposed = self.has_deposed(change).cloned();
                    Change {
                        action: Action::Delete,
                        after: nothing(),
                        why: None,
                        replace_paths: Vec::new(),
                        deposed,
                        ..change.clone()
                    }
                }
                _ => change.clone(),
            });
        }
        rest
    }

    fn own_object_is_tainted(&self, change: &Change) -> Option<bool> {
        let current = self.stored(change)?.current.as_ref()?;
        self.has_begun_writing(change).then_some(current.tainted)
    }

    fn has_begun_writing(&self, change: &Change) -> bool {
        change.deposed.is_none() && self.unfinished().is_some_and(|it| it.written.contains(&change.address))
    }

    fn unfinished(&self) -> Option<&UnfinishedPlan> {
        self.resumed.as_ref()?.unfinished.as_ref()
    }

    fn stored(&self, change: &Change) -> Option<&Instance> {
        self.resumed.as_ref()?.instance(&change.address)
    }
}

fn is_gone(change: &Change, stored: Option<&Instance>) -> bool {
    stored.is_none_or(|it| change.deposed.as_ref().map_or(it.current.is_none(), |key| !it.deposed.contains_key(key)))
}
