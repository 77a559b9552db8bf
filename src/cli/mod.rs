//! Arguments, files, signals and wiring.

/// Runs the command line, whose first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    todo!()
}
