//! The order that must hold: among the parts of a configuration, and among the operations of a plan. Pure.

mod deletes;
mod groups;
mod inputs;
mod operations;
mod references;
mod revocations;
mod selection;
pub mod siblings;
mod soft_edges;
#[cfg(test)]
mod tests;

pub use inputs::{named_output, referent};
pub use operations::{ChangeKinds, Op, OpTable, Operations};
pub use references::{Node, NodeId, References, Standing};
pub use selection::Selection;
