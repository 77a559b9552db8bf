//! The environment variables that steer the command line.

use std::path::PathBuf;

use crate::diagnostic::{Diagnostic, Result};
use crate::os::variable;

pub fn data_dir() -> PathBuf {
    std::env::var_os("TF_DATA_DIR").filter(|dir| !dir.is_empty()).map_or_else(|| ".terraform".into(), PathBuf::from)
}

/// Whether a program reads our output, so that hints on what to type next are of no use.
pub fn in_automation() -> bool {
    variable("TF_IN_AUTOMATION").is_some()
}

pub fn allows_input() -> bool {
    variable("TF_INPUT").is_none_or(|value| super::args::boolean(&value) != Ok(false))
}

/// To pass over the variable would write in the clear what was meant to be encrypted.
pub fn refuse_encryption() -> Result<()> {
    let detail = "TF_ENCRYPTION is set, but settle cannot encrypt states or plans. Unset it, or use OpenTofu.";
    variable("TF_ENCRYPTION")
        .map_or(Ok(()), |_| Err(Diagnostic::error("State encryption is not supported", detail).into()))
}
