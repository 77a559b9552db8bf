//! The groups of flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, value_parser};

use crate::value::go;
use crate::workdir::backend::Access;
use crate::workdir::suite::{DEFAULT_TEST_DIR, Selection};
use crate::workdir::variables::Assignment;

/// Go's spellings of a flag's value.
pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = go::duration(text).and_then(|signed| signed.try_into().ok());
    parsed.ok_or("expected a duration with its unit, such as 90s or 1m30s")
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Display")]
pub struct Display {
    /// Use no colours or other styles
    #[arg(long, global = true)]
    pub no_color: bool,
    /// Show only the summary of each warning, unless there are errors
    #[arg(long, global = true)]
    pub compact_warnings: bool,
    /// With =false, show every repeat of a warning
    #[arg(long, global = true, default_value_t = true)]
    pub consolidate_warnings: bool,
    /// Show a repeated error once
    #[arg(long, global = true)]
    pub consolidate_errors: bool,
    /// Also write what -json would print to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub json_into: Option<PathBuf>,
}

/// `-var` and `-var-file`, in the order in which they were given.
#[derive(Clone, Debug, Default)]
pub struct VariableFlags(pub Vec<Assignment>);

impl Args for VariableFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated = |name, value| Arg::new(name).long(name).value_name(value).action(ArgAction::Append);
        command
            .arg(repeated("var", "NAME=VALUE").help("Set a variable; may be repeated"))
            .arg(repeated("var-file", "FILE").value_parser(value_parser!(PathBuf)).help("Set variables from a file"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for VariableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = |name| matches.indices_of(name).into_iter().flatten();
        let pairs = matches.get_many("var").into_iter().flatten().cloned().map(Assignment::Pair);
        let files = matches.get_many("var-file").into_iter().flatten().cloned().map(Assignment::File);
        let mut all: Vec<_> = positions("var").zip(pairs).chain(positions("var-file").zip(files)).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, assignment)| assignment).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[derive(Args, Clone, Debug)]
pub struct InputFlag {
    /// With =false, never ask a question
    #[arg(long, default_value_t = true)]
    pub input: bool,
}

#[derive(Args, Clone, Debug)]
pub struct TestDirectory {
    /// Where the test files are, besides those next to the configuration
    #[arg(long, value_name = "DIR", default_value = DEFAULT_TEST_DIR)]
    pub test_directory: PathBuf,
}

/// Which tests to run.
#[derive(Args, Clone, Debug)]
pub struct TestFlags {
    /// Run only this test file; may be repeated
    #[arg(long, value_name = "FILE")]
    filter: Vec<PathBuf>,
    #[command(flatten)]
    directory: TestDirectory,
}

impl TestFlags {
    pub fn selection(&self) -> Selection {
        Selection { dir: self.directory.test_directory.clone(), files: self.filter.clone() }
    }
}

#[derive(Args, Clone, Debug)]
pub struct LockFlags {
    /// With =false, do not lock the state
    #[arg(long, default_value_t = true)]
    pub lock: bool,
    /// How long to wait for a lock that is held
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    pub lock_timeout: Duration,
}

#[derive(Args, Clone, Debug)]
pub struct StateFile {
    /// Use this local state file
    #[arg(long = "state", id = "state", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

/// For commands that change the state.
#[derive(Args, Clone, Debug)]
pub struct StateFlags {
    #[command(flatten)]
    pub locking: LockFlags,
    #[command(flatten)]
    pub file: StateFile,
    /// Also keep a copy of the state as it was in this file
    #[arg(long, value_name = "FILE", value_parser = backup_path)]
    pub backup: Option<PathBuf>,
}

impl From<&LockFlags> for Access {
    fn from(flags: &LockFlags) -> Self {
        Self { lock: flags.lock, lock_timeout: flags.lock_timeout, backup: None }
    }
}

impl From<&StateFlags> for Access {
    fn from(flags: &StateFlags) -> Self {
        Self { backup: flags.backup.clone(), ..Self::from(&flags.locking) }
    }
}

fn backup_path(text: &str) -> Result<PathBuf, &'static str> {
    if text == "-" { Err("turning the backup off is not supported") } else { Ok(text.into()) }
}
