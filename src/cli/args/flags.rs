//! The groups of flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, value_parser};

use crate::address::{InstanceAddr, Mode, Target};
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::plan::{PlanMode, Request};
use crate::scheduler::{Policy, Strategy};

/// Go's spellings of a flag's value.
pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed = jiff::fmt::friendly::SpanParser::new().parse_duration(text).ok();
    // Go's limit, which also keeps sums of durations from overflowing.
    let nanoseconds = parsed.and_then(|signed| i64::try_from(signed.as_nanos()).ok()?.try_into().ok());
    nanoseconds.map(Duration::from_nanos).ok_or("expected a duration with its unit, such as 90s or 1m30s")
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    Pair(String),
    File(PathBuf),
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

fn backup_path(text: &str) -> Result<PathBuf, &'static str> {
    if text == "-" { Err("turning the backup off is not supported") } else { Ok(text.into()) }
}

pub fn strategy() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(["hybrid", "strict", "random"]).map(|name| match name.as_str() {
        "strict" => Strategy::Strict,
        "random" => Strategy::Random,
        _ => Strategy::Hybrid,
    })
}

/// How operations are scheduled.
#[derive(Args, Clone, Debug)]
pub struct PolicyFlags {
    /// hybrid retries what the cloud refuses; strict fails at once, as OpenTofu does; random has no graph
    #[arg(long, default_value = "hybrid", value_parser = strategy(), hide_possible_values = true)]
    pub strategy: Strategy,
    /// Decides every random choice [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How long to keep retrying after the last progress [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub patience: Option<Duration>,
    /// Start nothing new after this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub deadline: Option<Duration>,
    /// Never have more calls in flight than this [default: 10, adapting to the cloud]
    #[arg(long, value_name = "N")]
    pub parallelism: Option<NonZeroUsize>,
}

impl PolicyFlags {
    /// Draws a seed if none was given.
    pub fn policy(&self) -> Policy {
        let default = Policy::default();
        Policy {
            strategy: self.strategy,
            // Short enough to type, and exact in any JSON reader.
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            patience: self.patience.unwrap_or(default.patience),
            deadline: self.deadline,
            parallelism: self.parallelism,
            ..default
        }
    }
}

/// What all commands that make a plan take.
#[derive(Args, Clone, Debug)]
pub struct RunFlags {
    #[command(flatten)]
    pub variables: VariableFlags,
    /// Plan only this and what it depends on; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<Target>,
    /// Like -target, for each line of a file
    #[arg(long, value_name = "FILE")]
    target_file: Vec<PathBuf>,
    /// Leave out this and what depends on it; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<Target>,
    /// Like -exclude, for each line of a file
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// With off, plan without what the rules know of how objects hold and use each other
    #[arg(long, value_name = "on|off", default_value = "on", value_parser = ["on", "off"], hide_possible_values = true)]
    relations: String,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub input: InputFlag,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
    /// Show no progress but refusals
    #[arg(long)]
    pub concise: bool,
    /// Show sensitive values
    #[arg(long)]
    pub show_sensitive: bool,
}

#[derive(Args, Clone, Debug)]
pub struct ModeFlags {
    /// Plan to delete every object
    #[arg(long)]
    pub destroy: bool,
    /// Plan only to record what has changed outside settle
    #[arg(long)]
    pub refresh_only: bool,
    /// With =false, trust the state and read no existing object
    #[arg(long, default_value_t = true)]
    pub refresh: bool,
    /// Replace this instance even if nothing asks for that; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<InstanceAddr>,
}

impl ModeFlags {
    pub fn only(mode: PlanMode) -> Self {
        Self {
            destroy: mode == PlanMode::Destroy,
            refresh_only: mode == PlanMode::RefreshOnly,
            refresh: true,
            replace: Vec::new(),
        }
    }
}

impl RunFlags {
    pub fn request(&self, flags: &ModeFlags) -> Result<Request> {
        let (targets, excludes) =
            (targets(&self.target, &self.target_file)?, targets(&self.exclude, &self.exclude_file)?);
        let replaces = !flags.replace.is_empty();
        let clashes = [
            (flags.destroy && flags.refresh_only, "-destroy and -refresh-only cannot be used together."),
            (flags.refresh_only && !flags.refresh, "-refresh-only has nothing to do with -refresh=false."),
            (
                replaces && (flags.destroy || flags.refresh_only),
                "-replace cannot be used to destroy or only to refresh.",
            ),
            (!targets.is_empty() && !excludes.is_empty(), "-target and -exclude cannot be used together."),
            (
                flags.replace.iter().any(|each| each.mode() != Mode::Managed),
                "-replace can only name a managed resource.",
            ),
        ];
        let mode = match flags {
            ModeFlags { destroy: true, .. } => PlanMode::Destroy,
            ModeFlags { refresh_only: true, .. } => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        };
        let errors =
            clashes.into_iter().filter(|(clash, _)| *clash).map(|(_, why)| Diagnostic::error("Invalid flags", why));
        errors.collect::<Diagnostics>().or(Request {
            mode,
            skip_refresh: !flags.refresh,
            targets,
            excludes,
            replace: flags.replace.clone(),
            skip_relations: self.relations == "off",
        })
    }
}

/// A file has one address a line, with blank lines and `#` comments between.
fn targets(named: &[Target], files: &[PathBuf]) -> Result<Vec<Target>> {
    let mut all = named.to_vec();
    for path in files {
        let source = config::read_source(path, &path.to_string_lossy())?;
        let (before, mut start) = (all.len(), 0);
        for line in source.text.split_inclusive('\n') {
            let (span, address) =
                (Span::new(&source, start..start + line.len()), line.trim_start_matches('\u{feff}').trim());
            start += line.len();
            if !address.is_empty() && !address.starts_with('#') {
                all.push(
                    address
                        .parse()
                        .map_err(|error| Diagnostic::error("Invalid address", format!("{error}.")).at(&span))?,
                );
            }
        }
        if all.len() == before {
            // An empty list of targets would mean everything, which is the opposite of what it says.
            return Err(Diagnostic::error("No addresses", format!("{} names nothing.", path.display())).into());
        }
    }
    Ok(all)
}
