//! Where deletes go, between the objects of one block and those of a block that they depend on.

use super::groups::{OpGroup, OpKind};
use super::soft_edges::{EarlyRead, Edge, SoftEdges, Strength};
use crate::scheduler::Graph;

/// Orders the operations of a `user` and of what it has `used`. `strength` says how sure that dependency is.
/// With `is_rolling`, the user's deletes need not go before the writes of what it has used.
pub fn order_pair(
    graph: &mut Graph,
    edges: &mut SoftEdges,
    (user, used): (&mut OpGroup, &mut OpGroup),
    strength: Strength,
    read: EarlyRead,
    is_rolling: bool,
) {
    use OpKind::{EarlyDelete, LateDelete, Read, Update, Write};
    const CROSSING: Strength = Strength::BetweenDeleteAndWrite;

    // What uses an object is deleted before it.
    for first in OpKind::DELETES {
        for then in OpKind::DELETES {
            edges.add(edge(graph, (user, first), (used, then), strength));
        }
    }

    // A user is written, or read, only once the old object has gone. But an update may be what lets go of that object,
    // so it goes ahead if the delete is refused as blocked, and one that is known to let go does not wait at all.
    for write in [Write, Update, Read] {
        let after_delete = edge(graph, (used, EarlyDelete), (user, write), CROSSING);
        edges.add(after_delete.map(|edge| Edge { yields: write == Update, ..edge }));
    }

    for write in OpKind::CHANGES {
        // Under `create_before_destroy` the old object stays until its users have moved to the new one.
        edges.add(edge(graph, (user, write), (used, LateDelete), CROSSING));
        // An object is changed after the users that go early, and before those that go late. This never yields: once
        // the object has been renamed, a user's delete would miss it and report success.
        if !is_rolling {
            edges.add(edge(graph, (user, EarlyDelete), (used, write), CROSSING));
        }
        edges.add(edge(graph, (used, write), (user, LateDelete), CROSSING));
    }

    // A read must not see what is about to be deleted. But if that delete waits for a write which needs the read, the
    // read has to go first.
    let read_last = edge(graph, (used, LateDelete), (user, Read), Strength::ReadAfterLateDelete);
    let read_first = edge(graph, (user, Read), (used, LateDelete), CROSSING);
    if let Some((read_last, read_first)) = read_last.zip(read_first) {
        edges.add_reversible(read_last, read_first, read);
    }
}

/// From all operations of one kind to all of another, if there are any of both.
fn edge(
    graph: &mut Graph,
    (before, first): (&mut OpGroup, OpKind),
    (after, then): (&mut OpGroup, OpKind),
    strength: Strength,
) -> Option<Edge> {
    if !before.has(first) || !after.has(then) {
        return None;
    }
    Some(Edge { first: before.done(first, graph), then: after.gate(then, graph), strength, yields: false })
}
