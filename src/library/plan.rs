//! A plan, and what can be seen of it.

use std::fmt;
use std::path::PathBuf;

use super::value::Value;
use crate::plan as inner;
use crate::plan::saved::SavedPlan;

/// One round of changes, with the configuration and the variables that it was made from.
pub struct Plan {
    pub(super) dir: PathBuf,
    pub(super) saved: SavedPlan,
    changes: Vec<Change>,
    deferred: Vec<String>,
}

/// What a plan does to one instance of a resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// Such as `module.app.aws_instance.web[0]`.
    pub address: String,
    /// Such as `aws_instance`.
    pub resource_type: String,
    /// What is done.
    pub action: Action,
    /// The object as it is, or null if there is none.
    pub before: Value,
    /// The object as it will be, or null if there will be none.
    pub after: Value,
}

/// What a [`Change`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Makes a new object.
    Create,
    /// Reads a data source that could not be read while planning.
    Read,
    /// Changes the object in place.
    Update,
    /// Deletes the object and makes another, in either order.
    Replace,
    /// Deletes the object.
    Delete,
    /// Stops managing the object, and leaves it there.
    Forget,
    /// Starts managing an object that needs no change.
    Import,
    /// Gives the object this address, and changes nothing else.
    Move,
}

impl Plan {
    pub(super) fn new(dir: PathBuf, saved: SavedPlan) -> Self {
        let changes = saved.plan.changes.iter().filter_map(Change::new).collect();
        let deferred = saved.plan.deferred.iter().map(|deferral| deferral.target.to_string()).collect();
        Self { dir, saved, changes, deferred }
    }

    /// By address. Instances that stay as they are have none.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The addresses that can only be planned once this plan has been applied.
    pub fn deferred(&self) -> &[String] {
        &self.deferred
    }

    /// Whether nothing is deferred, so that no plan need follow this one.
    pub fn is_complete(&self) -> bool {
        self.saved.plan.is_complete()
    }

    /// Whether applying this would do anything, to objects or to outputs.
    pub fn is_applyable(&self) -> bool {
        self.saved.plan.is_applyable()
    }
}

/// Leaves out the saved plan, which holds secrets.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("changes", &self.changes).field("deferred", &self.deferred).finish_non_exhaustive()
    }
}

impl Change {
    fn new(change: &inner::Change) -> Option<Self> {
        let action = match change.action {
            inner::Action::NoOp if change.importing.is_some() => Action::Import,
            inner::Action::NoOp if change.moved_from.is_some() => Action::Move,
            inner::Action::NoOp => return None,
            inner::Action::Create => Action::Create,
            inner::Action::Read => Action::Read,
            inner::Action::Update => Action::Update,
            inner::Action::DeleteThenCreate | inner::Action::CreateThenDelete | inner::Action::ForgetThenCreate => {
                Action::Replace
            }
            inner::Action::Delete => Action::Delete,
            inner::Action::Forget => Action::Forget,
        };
        Some(Self {
            address: change.address.to_string(),
            resource_type: change.address.type_name().to_string(),
            action,
            before: Value::masked(&change.before),
            after: Value::masked(&change.after),
        })
    }
}
