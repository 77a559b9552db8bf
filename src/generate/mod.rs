//! From an object that exists to a `resource` block that plans no change for it.
//!
//! It knows no type of any cloud. A schema says what could be written, and the provider judges each draft.

mod draft;
mod referents;
mod search;
mod text;

pub use draft::Draft;
pub use referents::{Known, Referents};
pub use search::fit;
pub use text::{import_block, resource_block};
