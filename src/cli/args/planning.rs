//! The flags of the commands that make a plan, and the request and the policy that they stand for.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::flags::{InputFlag, VariableFlags, duration};
use crate::address::{InstanceAddr, Mode, Target};
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::plan::{PlanMode, Request};
use crate::rules::Patience;
use crate::scheduler::{Policy, Strategy};

/// By their names in flags and replay files.
pub const STRATEGIES: [(&str, Strategy); 3] =
    [("hybrid", Strategy::Hybrid), ("strict", Strategy::Strict), ("random", Strategy::Random)];

pub fn strategy_named(name: &str) -> Result<Strategy, String> {
    let found = STRATEGIES.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, strategy)| strategy).ok_or_else(|| format!("There is no strategy {name:?}."))
}

pub fn strategy() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(STRATEGIES.map(|(name, _)| name)).try_map(|name| strategy_named(&name))
}

/// How operations are scheduled.
#[derive(Args, Clone, Debug)]
pub struct PolicyFlags {
    /// hybrid retries what the cloud refuses; strict fails at once, as OpenTofu does; random draws from all that is ready
    #[arg(long, default_value = "hybrid", value_parser = strategy(), hide_possible_values = true)]
    pub strategy: Strategy,
    /// Decides every random choice [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How long to keep retrying after the last progress [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub patience: Option<Duration>,
    /// The same for a refusal that nothing in the run explains, which is what a typo gets [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub grace: Option<Duration>,
    /// Start nothing new after this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub deadline: Option<Duration>,
    /// Never have more calls in flight than this [default: as many as the cloud takes]
    #[arg(long, value_name = "N")]
    pub parallelism: Option<NonZeroUsize>,
}

impl PolicyFlags {
    pub fn patience(&self) -> Patience {
        Patience { patience: self.patience, grace: self.grace }
    }

    /// Draws a seed if none was given.
    pub fn policy(&self) -> Policy {
        let default = Policy::default();
        let grace = self.grace.unwrap_or(default.grace);
        Policy {
            strategy: self.strategy,
            // Short enough to type, and exact in any JSON reader.
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            patience: self.patience.unwrap_or(default.patience.max(grace)),
            grace,
            deadline: self.deadline,
            parallelism: self.parallelism,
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
    /// With =false, fail if anything can only be planned in a later round, as OpenTofu does
    #[arg(long, default_value_t = true)]
    pub allow_deferral: bool,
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
    /// Read only the objects that would change, and look for no other drift
    #[arg(long)]
    pub minimal_refresh: bool,
    /// Replace this instance even if nothing asks for that; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<InstanceAddr>,
    /// Run this action, or all instances of it, and change nothing else
    #[arg(long, value_name = "ADDRESS")]
    pub invoke: Vec<InstanceAddr>,
}

impl ModeFlags {
    pub fn only(mode: PlanMode) -> Self {
        Self {
            destroy: mode == PlanMode::Destroy,
            refresh_only: mode == PlanMode::RefreshOnly,
            refresh: true,
            minimal_refresh: false,
            replace: Vec::new(),
            invoke: Vec::new(),
        }
    }
}

impl RunFlags {
    pub fn request(&self, flags: &ModeFlags) -> Result<Request> {
        let excludes = targets(&self.exclude, &self.exclude_file)?;
        let targets = targets(&self.target, &self.target_file)?;
        let replaces = !flags.replace.is_empty();
        let (invokes, is_narrowed) = (!flags.invoke.is_empty(), !targets.is_empty() || !excludes.is_empty());
        let is_action = |target: &Target| matches!(target, Target::Resource(it) if it.mode() == Mode::Action);
        let clashes = [
            (flags.destroy && flags.refresh_only, "-destroy and -refresh-only cannot be used together."),
            (flags.refresh_only && !flags.refresh, "-refresh-only and -refresh=false cannot be used together."),
            (
                flags.minimal_refresh && flags.refresh_only,
                "-minimal-refresh and -refresh-only cannot be used together.",
            ),
            (flags.minimal_refresh && !flags.refresh, "-minimal-refresh and -refresh=false cannot be used together."),
            (
                replaces && (flags.destroy || flags.refresh_only),
                "-replace cannot be used to destroy or only to refresh.",
            ),
            (!targets.is_empty() && !excludes.is_empty(), "-target and -exclude cannot be used together."),
            (
                flags.replace.iter().any(|each| each.mode() != Mode::Managed),
                "-replace can only name a managed resource.",
            ),
            (flags.invoke.len() > 1, "Only one action can be invoked at a time."),
            (
                flags.invoke.iter().any(|each| each.mode() != Mode::Action),
                "-invoke can only name an action: action.TYPE.NAME.",
            ),
            (
                invokes && (flags.destroy || replaces || is_narrowed),
                "-invoke cannot be used with -destroy, -replace, -target or -exclude.",
            ),
            (
                targets.iter().chain(&excludes).any(is_action),
                "-target and -exclude cannot name an action. Use -invoke.",
            ),
        ];
        let mode = match flags {
            ModeFlags { destroy: true, .. } => PlanMode::Destroy,
            ModeFlags { refresh_only: true, .. } => PlanMode::RefreshOnly,
            _ if invokes => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        };
        let errors =
            clashes.into_iter().filter(|(clash, _)| *clash).map(|(_, why)| Diagnostic::error("Invalid flags", why));
        errors.collect::<Diagnostics>().or(Request {
            mode,
            skip_refresh: !flags.refresh,
            // A destroy changes every object, so it reads them all.
            minimal_refresh: flags.minimal_refresh && mode == PlanMode::Normal,
            targets,
            excludes,
            replace: flags.replace.clone(),
            invoke: flags.invoke.first().cloned(),
            skip_relations: self.relations == "off",
            survey: None,
            generated: Default::default(),
        })
    }
}

fn targets(named: &[Target], files: &[PathBuf]) -> Result<Vec<Target>> {
    let mut all = named.to_vec();
    for path in files {
        all.extend(targets_in(path)?);
    }
    Ok(all)
}

/// The file has one address a line, with blank lines and `#` comments between.
fn targets_in(path: &Path) -> Result<Vec<Target>> {
    let source = config::read_source(path, &path.to_string_lossy())?;
    let (mut targets, mut start) = (Vec::new(), 0);
    for line in source.text.split_inclusive('\n') {
        let address = line.trim_start_matches('\u{feff}').trim();
        if !address.is_empty() && !address.starts_with('#') {
            let span = Span::new(&source, start..start + line.len());
            let invalid = |error| Diagnostic::error("Invalid address", format!("{error}.")).at(&span);
            targets.push(address.parse().map_err(invalid)?);
        }
        start += line.len();
    }
    if targets.is_empty() {
        // An empty list of targets would mean everything, which is the opposite of what it says.
        return Err(Diagnostic::error("No addresses", format!("{} names nothing.", path.display())).into());
    }
    Ok(targets)
}
