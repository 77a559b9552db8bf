//! The order that must hold: among the parts of a configuration, and among the operations of a plan. Pure.

mod groups;
mod inputs;
mod operations;
mod references;
mod selection;

pub use inputs::named_output;
pub use operations::{Op, OpTable, Operations, UpdateKinds};
pub use references::{Node, NodeId, References};
pub use selection::Selection;
