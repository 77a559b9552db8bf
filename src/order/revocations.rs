//! Keeps a grant of access until what may have been made through it has been deleted.
//!
//! These are only hints: nothing says which objects need a grant, and one of them may itself need the grant to go first.

use crate::scheduler::{Graph, OpId};

/// The delete of an object that is not replaced.
pub struct PlainDelete {
    pub op: OpId,
    pub revokes_access: bool,
    /// Its provider configuration has an alias, as one with a login of its own usually does.
    pub through_alias: bool,
}

pub fn hold_back(graph: &mut Graph, deletes: &[PlainDelete]) {
    // An alias usually works through what the default configuration has granted, so all its deletes go first.
    let (aliased, default): (Vec<_>, Vec<_>) = deletes.iter().partition(|delete| delete.through_alias);
    hint_between(graph, &aliased, &revocations(&default));

    // Any grant also waits for the deletes of all other kinds of object.
    let all: Vec<&PlainDelete> = deletes.iter().collect();
    let others: Vec<&PlainDelete> = deletes.iter().filter(|delete| !delete.revokes_access).collect();
    hint_between(graph, &others, &revocations(&all));
}

fn revocations(deletes: &[&PlainDelete]) -> Vec<OpId> {
    deletes.iter().filter(|delete| delete.revokes_access).map(|delete| delete.op).collect()
}

/// Leaves out each of `first` that comes after one of `then` anyway: a cycle would cost every hint on it.
fn hint_between(graph: &mut Graph, first: &[&PlainDelete], then: &[OpId]) {
    if first.is_empty() || then.is_empty() {
        return;
    }
    let is_later = graph.after(then.iter().copied());
    let barrier = graph.barrier();
    for delete in first.iter().filter(|delete| !is_later[delete.op.index()]) {
        graph.hint(delete.op, barrier);
    }
    for &revocation in then {
        graph.hint(barrier, revocation);
    }
}
