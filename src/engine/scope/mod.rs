//! Everything that expressions can see during one walk: module instances, named values and objects.
//!
//! Named values are computed when first asked for, and remembered. The order of the walk guarantees that their inputs
//! are final by then. An error in one is reported once, and whatever reads it fails with `Error::Reported`.

mod budget;
mod eval_scope;
mod expansions;
mod module_instance;
mod namespace;
mod objects;
mod phase;

pub use eval_scope::{EvalScope, ImpureInputs, Names};
pub use module_instance::{ModuleInstance, RepetitionData};
pub use namespace::Namespace;
pub use objects::{Hidden, in_shape_of};
pub use phase::Phase;
