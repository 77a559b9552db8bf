//! Source text to a tree of modules in our own syntax. The only user of `hcl-rs`.

mod json;
mod model;
mod native;
mod parse;
mod reference;
pub mod syntax;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use model::*;
pub use parse::{parse_body, parse_expression, parse_template, parse_values, read_source};
pub use reference::{Reference, Subject};
use syntax::Expr;

use crate::address::ModulePath;
use crate::diagnostic::{Diagnostics, Result, Source};
use crate::value::Value;

/// The source in canonical layout. Fails on a syntax error.
pub fn format(source: &Arc<Source>) -> Result<String> {
    todo!()
}

/// Where the files of a configuration are.
#[derive(Clone, Copy, Debug)]
pub enum Files<'a> {
    /// Under this root directory.
    Disk(&'a Path),
    /// As [`Config::files`] kept them.
    Saved(&'a BTreeMap<PathBuf, String>),
}

/// What loading needs from the layers above it.
pub trait Host {
    /// The directory, from the root, of a module whose source is not a local path. `init` fetches it here.
    fn locate(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf>;
    /// Evaluates a `source` or `version` that is not a literal. `modules` runs from the root to the one that holds `expr`.
    fn evaluate(&mut self, modules: &[&Module], expr: &Expr) -> Result<Value>;
}

/// Loads the whole tree, with its warnings, or else gives every error that can be found.
pub fn load(files: Files<'_>, host: &mut dyn Host) -> Result<(Config, Diagnostics)> {
    todo!()
}
/// Loads the root module alone, for its variables and backend. Its calls and providers are not resolved.
pub fn load_root(files: Files<'_>) -> Result<Module> {
    todo!()
}

/// Version constraints, such as `>= 1.2, ~> 1.4`. Prints in the lock file's normal form; the default allows any release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints {}

impl Constraints {
    pub fn parse(text: &str) -> Result<Self, String> {
        todo!()
    }
    pub fn allows(&self, version: &semver::Version) -> bool {
        todo!()
    }
    pub fn is_empty(&self) -> bool {
        todo!()
    }
}
impl std::fmt::Display for Constraints {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
