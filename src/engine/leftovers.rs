//! What an apply leaves to the next round because the world turned out other than its plan said.

use std::collections::HashSet;

use crate::address::{BlockAddr, InstanceAddr, InvocationAddr};

#[derive(Default)]
pub struct Leftovers {
    /// Their inputs were not as planned, so nothing was sent for them.
    pub outdated: HashSet<InstanceAddr>,
    /// To be planned again: those, what waited for them, and what was planned to stay as it is on outdated inputs.
    pub instances: HashSet<InstanceAddr>,
    /// Those of them whose replacement has got as far as its delete.
    pub half_replaced: HashSet<InstanceAddr>,
    /// The blocks of those, of the deletes that waited for them, and of all that depends on any of these.
    pub blocks: HashSet<BlockAddr>,
    /// The actions that have run, and that planning those instances or the same `-invoke` again would trigger again.
    pub invoked: HashSet<InvocationAddr>,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}
