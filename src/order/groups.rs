//! Groups of operations that are ordered as wholes, through barriers, so that N before M costs N + M edges.

use crate::scheduler::{Graph, OpId};

/// What an operation does, as far as its order cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    /// A delete that goes before related writes.
    EarlyDelete,
    /// A delete that goes after them: `create_before_destroy`, or a deposed object.
    LateDelete,
    /// A create, or an update that has no business going before a delete.
    Write,
    /// An update in place, which may be what a blocked delete is waiting for.
    Update,
    /// An update that is known to let go of something that the plan deletes.
    Release,
    Read,
}

impl OpKind {
    pub const DELETES: [Self; 2] = [Self::EarlyDelete, Self::LateDelete];
    pub const CHANGES: [Self; 3] = [Self::Write, Self::Update, Self::Release];
    const COUNT: usize = 6;
}

#[derive(Default)]
pub struct OpGroup([Members; OpKind::COUNT]);

#[derive(Default)]
struct Members {
    ops: Vec<OpId>,
    gate: Option<OpId>,
    done: Option<OpId>,
}

impl OpGroup {
    pub fn add(&mut self, kind: OpKind, op: OpId) {
        self.0[kind as usize].ops.push(op);
    }

    pub fn has(&self, kind: OpKind) -> bool {
        !self.0[kind as usize].ops.is_empty()
    }

    /// A barrier that all operations of this kind wait for.
    pub fn gate(&mut self, kind: OpKind, graph: &mut Graph) -> OpId {
        let Members { ops, gate, .. } = &mut self.0[kind as usize];
        *gate.get_or_insert_with(|| {
            let gate = graph.barrier();
            ops.iter().for_each(|&op| graph.order(gate, op));
            gate
        })
    }

    /// A barrier that waits for all operations of this kind.
    pub fn done(&mut self, kind: OpKind, graph: &mut Graph) -> OpId {
        let Members { ops, done, .. } = &mut self.0[kind as usize];
        *done.get_or_insert_with(|| {
            let done = graph.barrier();
            ops.iter().for_each(|&op| graph.order(op, done));
            done
        })
    }
}
