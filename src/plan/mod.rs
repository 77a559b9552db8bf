//! A plan as plain data: what will change, what has drifted, and what must wait for a later round.

mod dependency;
mod resumed;
pub mod saved;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::dependency::{Evidence, MissingDependency, keep_each_pair_once};
use crate::Str;
use crate::address::{DeposedKey, InstanceAddr, InvocationAddr, ProviderInstanceAddr, ResourceAddr, Target, Targets};
use crate::provider::ImportKey;
use crate::state::{CheckResult, State};
use crate::value::{Path, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// What the user asked to have planned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    /// Only the instances that would change, going by the state, are refreshed.
    #[serde(default)]
    pub minimal_refresh: bool,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    pub replace: Vec<InstanceAddr>,
    /// `-relations=off`.
    pub skip_relations: bool,
    /// For `settle fix`, which finds what is missing among unchanged objects too. Its plans are compared, so all are
    /// made as at this time, in seconds since the Unix epoch.
    #[serde(skip)]
    pub survey: Option<i64>,
    /// The blocks that `-generate-config-out` has just written. They are part of the configuration, and here to be shown.
    #[serde(default)]
    pub generated: BTreeMap<InstanceAddr, String>,
    /// `-invoke`: the action to run, or all instances of it. The mode is then `RefreshOnly`.
    #[serde(default)]
    pub invoke: Option<InstanceAddr>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub request: Request,
    /// From 1.
    pub round: u32,
    /// Seconds since the Unix epoch.
    pub planned_at: i64,
    /// Root variables as given, or else their defaults, without marks. Ephemeral ones are left out.
    pub variables: BTreeMap<Str, Value>,
    /// By address, then deposed key. No-ops are here; reads that the plan has done are not.
    #[serde(deserialize_with = "sharing_values")]
    pub changes: Vec<Change>,
    /// What refreshing found changed, as updates and deletes. An object that only moved is a no-op.
    pub drift: Vec<Change>,
    /// The parts of resources that changing things refer to. Drift elsewhere is not shown in a normal plan.
    pub relevant: Vec<(ResourceAddr, Path)>,
    pub outputs: BTreeMap<Str, OutputChange>,
    pub deferred: Vec<Deferral>,
    /// By triggering resource, and for each in the order of running.
    #[serde(default)]
    pub invocations: Vec<Invocation>,
    /// Actions that follow a change of this plan, but that only a later round can plan.
    #[serde(default)]
    pub deferred_invocations: Vec<InvocationAddr>,
    pub checks: Vec<CheckResult>,
    /// The state after moves, upgrades, refresh, imports and reads, with the lineage and serial of the stored one.
    pub prior_state: State,
    #[serde(default)]
    pub inferred: Inferred,
    /// Planning failed, so this is only a part and cannot be applied.
    pub errored: bool,
    /// The state that earlier applies of this very plan have left, if this one is to go on from there.
    #[serde(skip)]
    pub resumed: Option<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    NoOp,
    Create,
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    /// The old object leaves the state, but not the cloud, when the new one takes its place.
    ForgetThenCreate,
    Delete,
    Forget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete | Self::ForgetThenCreate)
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn forgets(self) -> bool {
        matches!(self, Self::Forget | Self::ForgetThenCreate)
    }
}

/// Why an action was chosen, where the diff does not show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    Tainted,
    Requested,
    Triggered,
    CannotUpdate,
    /// The object that holds this one is replaced, and takes it along or cannot go while it is there.
    ContainerReplaced(InstanceAddr),
    /// An object that this one uses is replaced, and cannot go while it is in use.
    AttachmentReplaced(InstanceAddr),
    NoResourceConfig,
    NoModule,
    WrongRepetition,
    CountIndex,
    EachKey,
    Disabled,
    NoMoveTarget,
    /// Forgotten and not deleted, because this other instance holds the same object.
    SharedWith(InstanceAddr),
    /// Forgotten and not deleted, because its block has `destroy = false`.
    DestroyIsOff,
    /// The same, because its block had that when it was last applied.
    DestroyWasOff,
    ConfigUnknown,
    DependencyPending,
    InCheckBlock,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: InstanceAddr,
    pub moved_from: Option<InstanceAddr>,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderInstanceAddr,
    pub action: Action,
    pub why: Option<Why>,
    /// Both are marked wherever the configuration or the schema makes them sensitive. Null where there is no object.
    pub before: Value,
    pub after: Value,
    pub replace_paths: Vec<Path>,
    /// What the provider asked to be given back with a delete.
    pub private: Vec<u8>,
    /// What the object is imported by.
    pub importing: Option<ImportKey>,
    /// The blocks that the old object depends on or, for a read, the changing blocks that it waits for.
    pub dependencies: Arc<[Str]>,
    /// Whether the old object goes only after the writes that are related to it.
    pub create_before_destroy: bool,
    /// The object's global IDs, as far as they are known.
    pub global_ids: Vec<Str>,
}

/// One run of an action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub address: InvocationAddr,
    pub provider: ProviderInstanceAddr,
    /// Marked where it is sensitive, and without its write-only arguments.
    pub config: Value,
}

/// Most changes in a large plan are no-ops, whose two values were one when it was made.
fn sharing_values<'d, D: serde::Deserializer<'d>>(deserializer: D) -> Result<Vec<Change>, D::Error> {
    #[derive(Deserialize)]
    #[serde(from = "Change")]
    struct Sharing(Change);

    impl From<Change> for Sharing {
        fn from(change: Change) -> Self {
            Self(if change.after == change.before { Change { after: change.before.clone(), ..change } } else { change })
        }
    }
    Ok(Vec::<Sharing>::deserialize(deserializer)?.into_iter().map(|Sharing(change)| change).collect())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// A sensitive output has the mark on its value as a whole.
    pub before: Value,
    pub after: Value,
}

/// Order that relations give and references do not. The numbers are positions in the plan's changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inferred {
    /// The first of each pair must go first.
    pub order: Vec<(ChangeHalf, ChangeHalf)>,
    /// The first of each pair had better go first.
    pub hints: Vec<(ChangeHalf, ChangeHalf)>,
    /// An update, and the delete of an object that it lets go of.
    pub releases: Vec<(usize, usize)>,
    /// What the configuration would have to state for another engine to keep this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<MissingDependency>,
}

/// One half of a change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeHalf {
    Write(usize),
    Delete(usize),
}

/// A part of the configuration that a later round will plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deferral {
    pub target: Target,
    pub why: Postponed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Postponed {
    /// `count`, `for_each` or `enabled`, as named, is unknown.
    InstancesUnknown(Str),
    ProviderConfigUnknown,
    ResourceConfigUnknown,
    AbsentPrerequisite,
    /// It depends on this, which is deferred.
    Behind(Target),
    /// It is to be deleted, but this, which is deferred, may still be using it.
    InUseBy(Target),
}

impl Deferral {
    /// Whether its target's values are unknown in this round.
    pub fn hides_values(&self) -> bool {
        !matches!(self.why, Postponed::InUseBy(_))
    }
}

impl Plan {
    /// The position of the change to an instance's current object.
    pub fn position_of(&self, address: &InstanceAddr) -> Option<usize> {
        let first = self.changes.partition_point(|change| change.address < *address);
        self.changes.get(first).filter(|change| change.address == *address && change.deposed.is_none()).map(|_| first)
    }

    /// Such a plan cannot be resumed, since the state does not keep which of its actions have succeeded.
    pub fn has_actions(&self) -> bool {
        !self.invocations.is_empty() || !self.deferred_invocations.is_empty()
    }

    /// The invocations that an instance triggers.
    pub fn invocations_of(&self, resource: &InstanceAddr) -> &[Invocation] {
        let first = self.invocations.partition_point(|it| it.address.resource() < Some(resource));
        let end = self.invocations.partition_point(|it| it.address.resource() <= Some(resource));
        &self.invocations[first..end]
    }

    /// The blocks whose values are unknown in this round.
    pub fn hidden(&self) -> Targets {
        let hiding = self.deferred.iter().filter(|deferral| deferral.hides_values());
        hiding.map(|deferral| &deferral.target).collect()
    }

    /// Whether there is anything to approve: what `-detailed-exitcode` reports as 2.
    pub fn has_changes(&self) -> bool {
        self.acts_now()
            || !self.deferred.is_empty()
            || (self.request.mode == PlanMode::RefreshOnly && !self.drift.is_empty())
    }

    /// Terraform's `applyable`: applying this would do something. To defer is not to do.
    pub fn is_applyable(&self) -> bool {
        let records_drift =
            self.request.mode == PlanMode::RefreshOnly && self.drift.iter().any(|change| change.action != Action::NoOp);
        !self.errored && (self.acts_now() || records_drift)
    }

    /// Terraform's `complete`: nothing is left out of this plan, so none need follow it.
    pub fn is_complete(&self) -> bool {
        !self.errored && self.deferred.is_empty() && self.request.targets.is_empty() && self.request.excludes.is_empty()
    }

    fn acts_now(&self) -> bool {
        let acts = |change: &Change| {
            change.action != Action::NoOp || change.moved_from.is_some() || change.importing.is_some()
        };
        self.changes.iter().any(acts)
            || !self.invocations.is_empty()
            || self.outputs.values().any(|output| output.action != Action::NoOp)
    }
}
