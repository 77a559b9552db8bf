//! Which dialect a directory is read in, and what to say where the default may be the wrong one.

use std::path::Path;
use std::sync::Arc;

use crate::address::ProviderSource;
use crate::config::{self, Config, Dialect};
use crate::diagnostic::{Diagnostic, Result, Source, did_you_mean};
use crate::eval;
use crate::state::State;

pub const VARIABLE: &str = "SETTLE_DIALECT";
const ARGUMENT: &str = "dialect";

/// The dialect that the user chose, if any. The environment comes before `files`, which start with `settle.hcl`.
pub fn chosen<'a>(
    from_environment: Option<&str>,
    files: impl Iterator<Item = &'a Arc<Source>>,
) -> Result<Option<Dialect>> {
    if let Some(name) = from_environment {
        return Ok(Some(named(name, VARIABLE)?));
    }
    // The commands that work on the state alone must not fail for a slip in a rule.
    for source in files.filter(|source| source.text.contains(ARGUMENT)) {
        let body = config::parse_body(source)?;
        let Some(written) = body.attribute(ARGUMENT) else { continue };
        let value = eval::constant(&written.value)?;
        let name = value.as_str().map_or(written.value.span.text(), |name| name);
        return Ok(Some(named(name, ARGUMENT).map_err(|error| error.at(&written.value.span))?));
    }
    Ok(None)
}

fn named(name: &str, origin: &str) -> Result<Dialect, Diagnostic> {
    Dialect::named(name).ok_or_else(|| {
        let hint = did_you_mean(name, Dialect::NAMES.map(|(name, _)| name));
        let detail = format!("{origin} must be \"opentofu\" or \"terraform\", and is {name:?}.{hint}");
        Diagnostic::error("Unknown dialect", detail)
    })
}

/// For a user who has chosen no dialect: the warning, if the directory was Terraform's and files are read that it ignores.
pub fn unread_by_terraform(dir: &Path, config: &Config, state: &State) -> Option<Diagnostic> {
    let paths = config.files.keys().map(|path| path.to_string_lossy());
    let names: Vec<_> = paths.filter(|name| config::is_opentofus(name)).collect();
    if names.is_empty() || !was_terraforms(dir, state) {
        return None;
    }
    let detail = format!(
        "This directory has been used with Terraform, which ignores {}. settle reads such a file as OpenTofu does, in \
         place of a .tf file of the same name. Say which you mean with dialect = \"terraform\" or \"opentofu\" in \
         settle.hcl.",
        names.join(", ")
    );
    Some(Diagnostic::warning("Terraform would read other files", detail))
}

fn was_terraforms(dir: &Path, state: &State) -> bool {
    let host = ProviderSource::TERRAFORM_HOST;
    let lock = std::fs::read_to_string(dir.join(".terraform.lock.hcl")).unwrap_or_default();
    state.is_from_terraform
        || lock.contains(host)
        || state.instances().any(|(_, instance)| &*instance.provider.config.source.host == host)
}
