//! The exit codes.

use std::process::ExitCode;

/// How a command ended, with OpenTofu's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Failure,
    /// From `-detailed-exitcode`: there is something left to apply.
    Changes,
    /// From `fmt -check` and `fix -check`.
    WouldRewrite,
    /// From `fmt`, for a file that it cannot read or parse.
    Unformattable,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::Changes | Exit::Unformattable => 2,
            Exit::WouldRewrite => 3,
        })
    }
}
