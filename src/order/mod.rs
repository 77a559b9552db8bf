//! The order that must hold: among the parts of a configuration, and among the operations of a plan. Pure.

mod inputs;
mod operations;
mod parties;
mod references;
mod selection;

pub use inputs::named_output;
pub use operations::{Extra, Op, Operations};
pub use references::{Node, NodeId, References};
pub use selection::Selection;
