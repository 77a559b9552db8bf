//! What `chaos` and `compare` share: their flags, the way from a directory to a subject, and a line of progress.

use std::cell::Cell;
use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use url::Url;

use super::args::{VariableFlags, duration};
use super::context::Context;
use crate::chaos::{Clock, Reset, Scratch, Subject, Surroundings};
use crate::diagnostic::{Diagnostic, Result};
use crate::scheduler::Policy;
use crate::testing::Suite;
use crate::workdir::providers::ProviderSet;
use crate::workdir::suite::{self, Selection};
use crate::workdir::variables::Assignment;

/// Seconds of work on the virtual clock.
const DEFAULT_SEEDS: u64 = 200;
/// Minutes of work with real providers.
const DEFAULT_WALL_CLOCK_SEEDS: u64 = 5;
/// Often enough that CI does not take the job for dead.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct ExperimentFlags {
    #[command(flatten)]
    pub variables: VariableFlags,
    /// N seeds from 0, or those from A up to but not including B [default: 200, or 5 with real providers]
    #[arg(long, value_name = "N|A..B", value_parser = seeds)]
    seeds: Option<Range<u64>>,
    /// How long to keep retrying after the last progress [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub patience: Option<Duration>,
    /// Make and destroy objects in APIs that are not known to be on loopback
    #[arg(long)]
    allow_remote: bool,
    /// POST to this before each run, to empty the API
    #[arg(long, value_name = "URL")]
    reset: Option<Url>,
    /// Run this in a shell before each run, to empty the API
    #[arg(long, value_name = "COMMAND", conflicts_with = "reset")]
    reset_command: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// What each run goes through.
pub enum Life<'a> {
    /// An apply, one more with the var file `change` if there is one, and a destroy.
    Configuration {
        change: Option<&'a Path>,
    },
    Tests(&'a Selection),
}

pub fn seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let (start, end) = text.split_once("..").unwrap_or(("0", text));
    let range = start.parse().ok().zip(end.parse().ok()).map(|(start, end)| start..end);
    range.filter(|range| !range.is_empty()).ok_or("expected a count above 0, or a range such as 100..200")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.0..=1.0).contains(rate)).ok_or("expected a number from 0 to 1")
}

impl ExperimentFlags {
    pub fn seeds(&self, clock: Clock) -> Range<u64> {
        self.seeds.clone().unwrap_or(0..if clock == Clock::Virtual { DEFAULT_SEEDS } else { DEFAULT_WALL_CLOCK_SEEDS })
    }

    /// If anything could write files, the subject is a scratch copy of the directory, and its providers start there.
    pub async fn subject(
        &self,
        context: &Context,
        life: Life<'_>,
        mut policy: Policy,
    ) -> Result<(Subject, Option<Scratch>)> {
        let (project, tests) = match life {
            Life::Configuration { .. } => (context.complete_inputs(context.load_to_run()?).await?, None),
            Life::Tests(selection) => suite::load(context, selection).map(|(project, tests)| (project, Some(tests)))?,
        };
        let configs = tests.as_ref().map_or_else(|| vec![&project.config], Suite::configs);
        if configs.is_empty() {
            return Err(Diagnostic::error("No tests", "No test file here has a run block.").into());
        }
        let mut changed = None;
        if let Life::Configuration { change: Some(file) } = life {
            let assignments = [Assignment::File(file.into())];
            let changes = context.variables.gather_only(&assignments, project.config.root(), &*context.view)?;
            changed = Some(project.inputs.clone().into_iter().chain(changes).collect());
        }
        // `terraform_remote_state` may need its keys.
        context.use_encryption_of(project.config.root(), tests.is_none().then_some(&project.inputs))?;
        let mut providers = ProviderSet::new(context);
        for config in &configs {
            providers.add(context, config.provider_requirements())?;
        }
        let writes = Clock::of(&configs) == Clock::Wall;
        if !writes && (self.reset.is_some() || self.reset_command.is_some()) {
            let detail = "This configuration has only built-in providers, so each run starts with an empty cloud.";
            return Err(Diagnostic::error("There is no API to reset", detail).into());
        }
        let scratch = writes.then(|| Scratch::of(&context.dir, &configs)).transpose()?;
        let dir = scratch.as_ref().map_or(&context.dir, |scratch| &scratch.dir).clone();
        providers.run_in(&dir);

        policy.patience = self.patience.unwrap_or(policy.patience);
        let environment =
            std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        let command = self.reset_command.clone().map(|line| Reset::Command(line, context.dir.clone()));
        let subject = Subject {
            config: project.config,
            inputs: project.inputs,
            changed,
            tests,
            rules: project.rules,
            providers: Arc::new(providers),
            policy,
            surroundings: Surroundings { allow_remote: self.allow_remote, environment: environment.collect(), dir },
            workspace: project.workspace,
            reset: self.reset.clone().map(Reset::Post).or(command),
            configured: Default::default(),
            untracked: Default::default(),
        };
        subject.check_reach()?;
        context.interrupt.stop_in_order();
        Ok((subject, scratch))
    }
}

/// Progress on standard error: one line that is redrawn on a terminal, and a line now and then elsewhere.
pub struct Ticker<'a> {
    context: &'a Context,
    live: Option<ProgressBar>,
    logged: Cell<Instant>,
}

impl<'a> Ticker<'a> {
    pub fn new(context: &'a Context) -> Self {
        let style = ProgressStyle::with_template("{elapsed} {wide_msg}").expect("the template is valid");
        let live = std::io::stderr().is_terminal().then(|| ProgressBar::no_length().with_style(style));
        live.iter().for_each(|live| live.enable_steady_tick(Duration::from_millis(200)));
        Self { context, live, logged: Instant::now().into() }
    }

    /// Returns whether to go on.
    pub fn show(&self, text: String) -> bool {
        if let Some(live) = &self.live {
            live.set_message(text);
        } else if self.logged.get().elapsed() >= LOG_INTERVAL {
            self.logged.set(Instant::now());
            self.context.view.terminal.complain(&(text + "\n"));
        }
        !self.context.interrupt.is_requested()
    }
}

impl Drop for Ticker<'_> {
    fn drop(&mut self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }
}
