//! Source text to a tree of modules in our own syntax. The only user of `hcl-rs`.
//!
//! `native` and `json` parse a file, `decode` merges and decodes a directory, `load` follows the module calls,
//! `providers` binds provider names, and `check` verifies every reference.

mod check;
mod constants;
mod decode;
mod dialect;
mod edit;
pub mod encryption;
mod files;
mod format;
mod json;
mod load;
mod load_tests;
mod model;
mod module_version;
mod native;
mod parse;
mod providers;
mod query;
mod reference;
mod report;
pub mod syntax;
mod test_file;
#[cfg(test)]
mod tests;
mod version;
mod walk;

pub use decode::{parse_encryption, type_constraint};
pub use dialect::Dialect;
pub use edit::{Edit, edited};
pub use files::{Files, cleaned, is_opentofus, is_override};
pub use format::format;
pub use load::{Host, load, load_in, load_root};
pub use load_tests::load_tests;
pub use model::*;
pub use module_version::{ModuleConstraints, ModuleVersion};
pub use parse::{parse_body, parse_expression, parse_template, parse_values, read_source};
pub use query::{List, QueryStep};
pub use reference::{Reference, Subject};
pub use test_file::*;
pub use version::Constraints;
