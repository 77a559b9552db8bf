//! State and plan encryption, as in OpenTofu: from the `encryption` block and `TF_ENCRYPTION` to codecs with keys.
//!
//! Invariants: a key is derived or fetched when it is first needed, and then kept for the command; no message holds a
//! passphrase or a key, so none quotes the source.

mod arguments;
mod assembly;
mod keys;
mod methods;
mod program;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use arguments::Names;
use assembly::Assembly;

use crate::Str;
use crate::address::InstanceAddr;
use crate::config::encryption::{EncryptionBlock, Protected};
use crate::config::parse_encryption;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source};
use crate::os;
use crate::store::Codec;

const VARIABLE: &str = "TF_ENCRYPTION";

/// The default one encrypts nothing.
#[derive(Default)]
pub struct Encryption {
    block: Arc<EncryptionBlock>,
    names: Arc<Names>,
    /// The selected one.
    workspace: Str,
    /// By workspace, since the block may choose a key by `terraform.workspace`.
    assemblies: Mutex<BTreeMap<Str, Assembly>>,
}

impl Encryption {
    /// `block` with `TF_ENCRYPTION` merged in. `None` if there is neither.
    pub fn configuration(block: Option<&EncryptionBlock>) -> Result<Option<EncryptionBlock>> {
        let Some(text) = os::variable(VARIABLE).filter(|text| !text.trim().is_empty()) else {
            return Ok(block.cloned());
        };
        let name = if text.trim_start().starts_with('{') { format!("{VARIABLE}.json") } else { VARIABLE.into() };
        let over = parse_encryption(&Source::new(name, text)).map_err(in_variable)?;
        let mut merged = block.cloned().unwrap_or_default();
        merged.merge(over);
        Ok(Some(merged))
    }

    /// Evaluates nothing yet.
    pub fn new(block: EncryptionBlock, names: Names, workspace: Str) -> Self {
        Self { block: block.into(), names: names.into(), workspace, assemblies: Mutex::default() }
    }

    /// Whether the root module has a block, apart from what `TF_ENCRYPTION` says.
    pub fn has_block(&self) -> bool {
        self.names.root.encryption.is_some()
    }

    pub fn warnings(&self) -> Diagnostics {
        let plain = self.block.methods.iter().filter(|(_, method)| &*method.kind == methods::UNENCRYPTED);
        let warn = |(address, _)| {
            let detail = format!("{address} lets plain text pass for a state or a plan. Remove it after a migration.");
            Diagnostic::warning("Unencrypted method configured", detail)
        };
        plain.map(warn).collect()
    }

    pub fn state(&self) -> Result<Codec> {
        self.state_of(&self.workspace)
    }

    pub fn state_of(&self, workspace: &str) -> Result<Codec> {
        // A mistake in any of them shows at once, not only when a plan is saved or a remote state is read.
        for protected in self.block.targets.keys() {
            self.codec(workspace, protected)?;
        }
        Ok(self.codec(workspace, &Protected::State)?.unwrap_or_default())
    }

    /// A saved plan holds the state. So without a `plan` block it is written as the state is, and read in any form.
    pub fn plan(&self) -> Result<Codec> {
        match self.codec(&self.workspace, &Protected::Plan)? {
            Some(codec) => Ok(codec),
            None => Ok(Codec { plain_fallback: true, ..self.state()? }),
        }
    }

    /// For the `terraform_remote_state` at `reader`.
    pub fn remote_state(&self, reader: Option<&InstanceAddr>) -> Result<Codec> {
        let name = reader.map(|address| {
            let short = address.to_string().replacen("data.terraform_remote_state.", "", 1);
            short.strip_prefix("module.").unwrap_or(&short).into()
        });
        match self.codec(&self.workspace, &Protected::RemoteState(name))? {
            Some(codec) => Ok(codec),
            None => Ok(self.codec(&self.workspace, &Protected::RemoteState(None))?.unwrap_or_default()),
        }
    }

    fn codec(&self, workspace: &str, protected: &Protected) -> Result<Option<Codec>> {
        let Some(target) = self.block.targets.get(protected) else { return Ok(None) };
        let mut assemblies = self.assemblies.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Assembly::new(self.block.clone(), self.names.clone(), workspace.into());
        let codec = assemblies.entry(workspace.into()).or_insert_with(new).codec(target);
        codec.map(Some).map_err(|cause| Diagnostic::error("Invalid encryption configuration", cause + ".").into())
    }
}

/// The parser's details can quote the text that it rejects.
fn in_variable(errors: Diagnostics) -> Diagnostics {
    let describe = |error: Diagnostic| {
        let line = error.span.map_or(1, |span| span.line());
        let detail = format!(
            "Line {line}: {}. The text is not shown, as it may hold a secret. It must be the inside of an encryption \
             block, in HCL or JSON.",
            error.summary
        );
        Diagnostic::error(format!("Invalid {VARIABLE}"), detail)
    };
    errors.into_iter().filter(Diagnostic::is_error).map(describe).collect()
}
