//! The environment variables that steer the command line.

use std::path::PathBuf;

use crate::os::variable;
use crate::workdir::DEFAULT_DATA_DIR;

pub fn data_dir() -> PathBuf {
    std::env::var_os("TF_DATA_DIR").filter(|dir| !dir.is_empty()).map_or_else(|| DEFAULT_DATA_DIR.into(), PathBuf::from)
}

/// Whether a program reads our output, so that hints on what to type next are of no use.
pub fn in_automation() -> bool {
    variable("TF_IN_AUTOMATION").is_some()
}

pub fn allows_input() -> bool {
    variable("TF_INPUT").is_none_or(|value| super::args::boolean(&value) != Ok(false))
}
