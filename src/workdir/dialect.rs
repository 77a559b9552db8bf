//! Which dialect a directory is read in.

use std::sync::Arc;

use crate::config::{self, Dialect};
use crate::diagnostic::{Diagnostic, Result, Source, did_you_mean};
use crate::eval;

pub const VARIABLE: &str = "SETTLE_DIALECT";
const ARGUMENT: &str = "dialect";

/// The dialect that the user chose, if any. The environment comes before `settle.hcl`.
pub fn chosen(from_environment: Option<&str>, settle_hcl: Option<&Arc<Source>>) -> Result<Option<Dialect>> {
    if let Some(name) = from_environment {
        return Ok(Some(named(name, VARIABLE)?));
    }
    // The commands that work on the state alone must not fail for a slip in a rule.
    let Some(source) = settle_hcl.filter(|source| source.text.contains(ARGUMENT)) else { return Ok(None) };
    let body = config::parse_body(source)?;
    let Some(written) = body.attribute(ARGUMENT) else { return Ok(None) };
    let value = eval::constant(&written.value)?;
    let name = value.as_str().map_or(written.value.span.text(), |name| name);
    Ok(Some(named(name, ARGUMENT).map_err(|error| error.at(&written.value.span))?))
}

fn named(name: &str, origin: &str) -> Result<Dialect, Diagnostic> {
    Dialect::named(name).ok_or_else(|| {
        let hint = did_you_mean(name, Dialect::NAMES.map(|(name, _)| name));
        let detail = format!("{origin} must be \"opentofu\" or \"terraform\", and is {name:?}.{hint}");
        Diagnostic::error("Unknown dialect", detail)
    })
}
