//! What the steps of one pass of planning share.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::deferrals::Deferrals;
use super::draft::Draft;
use super::earlier::EarlierRounds;
use super::refresher::{Observations, Refresher};
use crate::address::{BlockAddr, InstanceAddr, ModuleAddr, ResourceAddr};
use crate::diagnostic::Severity;
use crate::engine::moves::Moves;
use crate::engine::walk::Walk;
use crate::order::{NodeId, Selection};
use crate::plan::{PlanMode, Request, Why};

/// What one pass is given.
#[derive(Clone, Copy)]
pub struct PlanInputs<'p> {
    pub request: &'p Request,
    pub earlier: &'p EarlierRounds,
    pub moves: &'p Moves,
    pub observations: &'p Observations,
    /// Replacements that relations call for.
    pub forced: &'p BTreeMap<InstanceAddr, Why>,
}

pub struct PlanContext<'p, 'e> {
    pub walk: &'p Walk<'e>,
    pub inputs: PlanInputs<'p>,
    pub selection: Selection,
    /// The resources that the state had, after moves, by block.
    pub stored: HashMap<NodeId, Vec<ResourceAddr>>,
    /// What `-replace` names.
    pub replaced: HashSet<&'p InstanceAddr>,
    pub draft: Draft,
    pub deferrals: Deferrals<'p, 'e>,
    pub refresher: Refresher<'p>,
}

impl<'p, 'e> PlanContext<'p, 'e> {
    pub fn new(walk: &'p Walk<'e>, inputs: PlanInputs<'p>) -> Self {
        let state = walk.state.borrow();
        let mut stored: HashMap<NodeId, Vec<ResourceAddr>> = HashMap::new();
        for address in state.resources.keys() {
            let block = walk.references.block_id(address.block()).expect("the graph has every stored block");
            stored.entry(block).or_default().push(address.clone());
        }
        Self {
            walk,
            inputs,
            selection: Selection::new(&walk.references, &state, inputs.request),
            stored,
            replaced: inputs.request.replace.iter().collect(),
            draft: Draft::default(),
            deferrals: Deferrals::new(walk, inputs.request.mode),
            refresher: Refresher::new(walk, inputs.moves, inputs.observations, inputs.request.skip_refresh),
        }
    }

    pub fn mode(&self) -> PlanMode {
        self.inputs.request.mode
    }

    /// A run that changes nothing in the cloud, or only deletes, has no reason to stop for a false condition.
    pub fn severity(&self) -> Severity {
        if self.mode() == PlanMode::Normal { Severity::Error } else { Severity::Warning }
    }

    /// Whether a block will change, for a reader in `module`. Other instances of the reader's own module do not count.
    pub fn is_pending_for(&self, id: NodeId, module: &ModuleAddr) -> bool {
        if self.block(id).module.0.iter().eq(module.0.iter().map(|(call, _)| call)) {
            self.draft.is_pending_in(id, module)
        } else {
            self.draft.is_pending(id)
        }
    }

    pub fn block(&self, id: NodeId) -> &'p BlockAddr {
        self.walk.references.node(id).block().expect("only resources have instances")
    }
}
