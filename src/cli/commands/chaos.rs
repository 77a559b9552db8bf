//! `chaos`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::chaos::{Campaign, Fault, Finding, Layer, Oracle, Progress, Replay, ReplayedTests, Search};
use crate::cli::args::{self, TestFlags};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::experiment::{ExperimentFlags, Life, Ticker, rate};
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::render::chaos;
use crate::render::text::counted;
use crate::scheduler::{Policy, Strategy};
use crate::workdir::files;
use crate::workdir::suite::{DEFAULT_TEST_DIR, Selection};

const DEFAULT_CHANGE: &str = "change.tfvars";

#[derive(Args)]
#[command(after_help = "Examples:
  settle chaos -seeds=1000
  settle chaos -tests
  settle chaos -sweep -faults=lost-reply,crash
  settle chaos -replay=findings/no-leak-1f0c33a7.json")]
pub struct Flags {
    #[command(flatten)]
    shared: ExperimentFlags,
    /// A var file for a second apply [default: change.tfvars, if there is one]
    #[arg(long, value_name = "FILE")]
    change: Option<PathBuf>,
    /// Take the module's tests as the life, and their assertions as oracles
    #[arg(long, conflicts_with_all = ["change", "replay"])]
    tests: bool,
    #[command(flatten)]
    test_files: TestFlags,
    /// Try each fault once at each call of the first seed's run, and sample none
    #[arg(long, conflicts_with = "rate")]
    sweep: bool,
    /// Run a saved finding again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sweep", "seeds", "faults", "layers", "rate", "strategy"])]
    replay: Option<PathBuf>,
    /// The faults to inject [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = fault())]
    faults: Vec<Fault>,
    /// Where to inject them: between the engine and a provider, at an HTTP API, or in the simulated cloud [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = layer())]
    layers: Vec<Layer>,
    /// The chance that each fault strikes each call
    #[arg(long, value_name = "CHANCE", default_value = "0.01", value_parser = rate)]
    rate: f64,
    /// The strategy of the engine
    #[arg(long, default_value = "hybrid", value_parser = args::strategy())]
    strategy: Strategy,
    /// The most runs to spend on shrinking each finding
    #[arg(long, value_name = "N", default_value_t = 100)]
    shrink: usize,
    /// Save findings here [default: .terraform/settle/chaos]
    #[arg(long, value_name = "DIR", conflicts_with = "replay")]
    out: Option<PathBuf>,
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn fault() -> impl TypedValueParser<Value = Fault> {
    PossibleValuesParser::new(Fault::ALL.map(|it| it.to_string())).try_map(|name| serde_json::from_value(name.into()))
}

fn layer() -> impl TypedValueParser<Value = Layer> {
    PossibleValuesParser::new(["provider", "api", "sim"]).try_map(|name| serde_json::from_value(name.into()))
}

impl Flags {
    fn selection(&self) -> Result<Option<Selection>> {
        let selection = self.test_files.selection();
        if !self.tests && (!selection.files.is_empty() || selection.dir != Path::new(DEFAULT_TEST_DIR)) {
            return Err(Diagnostic::error("Invalid flags", "-filter and -test-directory need -tests.").into());
        }
        Ok(self.tests.then_some(selection))
    }

    fn kinds(&self) -> BTreeSet<(Layer, Fault)> {
        let faults = if self.faults.is_empty() { &Fault::ALL[..] } else { &self.faults };
        let layers = if self.layers.is_empty() { &Layer::ALL[..] } else { &self.layers };
        layers.iter().flat_map(|&layer| faults.iter().map(move |&fault| (layer, fault))).collect()
    }
}

fn name_of(strategy: Strategy) -> String {
    args::STRATEGIES.into_iter().find(|(_, it)| *it == strategy).expect("each strategy has a name").0.into()
}

fn policy_of(replay: &Replay) -> Result<Policy> {
    let strategy = args::strategy_named(&replay.strategy).map_err(|why| Diagnostic::error("Cannot replay", why))?;
    Ok(Policy { strategy, patience: Duration::from_secs(replay.patience_seconds.into()), ..Policy::default() })
}

pub async fn run(flags: Flags, workdir: Context) -> Result<Exit> {
    let workdir = &workdir.with_variables(&flags.shared.variables);
    let saved = flags.replay.as_ref().map(|path| config::read_source(path, &path.to_string_lossy())).transpose()?;
    let replay = saved.map(|source| Replay::read(&source)).transpose()?;
    let (policy, usual_change) = match &replay {
        Some(replay) => (policy_of(replay)?, replay.change.clone()),
        None => {
            let usual_change = Some(PathBuf::from(DEFAULT_CHANGE)).filter(|path| path.exists());
            (Policy { strategy: flags.strategy, ..Policy::default() }, usual_change)
        }
    };
    let tests = match replay.as_ref().and_then(|replay| replay.tests.clone()) {
        Some(ReplayedTests { directory, files }) => Some(Selection { dir: directory, files }),
        None => flags.selection()?,
    };
    let change = flags.change.clone().or(usual_change).filter(|_| tests.is_none());
    let life = tests.as_ref().map_or(Life::Configuration { change: change.as_deref() }, Life::Tests);
    let (subject, _scratch) = flags.shared.subject(workdir, life, policy).await?;
    let seeds = flags.shared.seeds(subject.clock());
    let search = match replay {
        Some(Replay { seed, faults, .. }) => Search::Replay { seed, faults },
        None if flags.sweep => Search::Sweep { seed: seeds.start },
        None => Search::Sample { seeds, rate: flags.rate },
    };

    let ticker = Ticker::new(workdir);
    let progress = &|Progress { done, total, findings, shrinking }| {
        let doing = if shrinking { ", shrinking another" } else { "" };
        ticker.show(format!("{done} of {total} runs, {}{doing}", counted(findings, "finding")))
    };
    let mut report =
        Campaign { subject: &subject, search, kinds: flags.kinds(), shrink_runs: flags.shrink, progress }.run()?;
    drop(ticker);

    // Whatever cannot be written, the findings are still shown.
    let mut troubles = Diagnostics::default();
    let out = flags.out.clone().unwrap_or_else(|| workdir.own_file("chaos"));
    for finding in report.findings.iter_mut().filter(|_| flags.replay.is_none()) {
        let saved = save(finding, &subject.policy, change.clone(), tests.as_ref(), &workdir.dir.join(&out));
        finding.replay = troubles.keep(saved).map(|path| path.strip_prefix(&workdir.dir).unwrap_or(&path).to_owned());
    }
    if let Some(path) = &flags.junit {
        let oracles = if tests.is_some() { &Oracle::OF_TESTS[..] } else { &Oracle::ALL };
        troubles.keep(files::write(&workdir.dir.join(path), &chaos::junit(&report, oracles)));
    }
    if flags.shared.json {
        workdir.view.json(&report)
    } else {
        workdir.view.say(&chaos::text(&report))
    }
    troubles.or(if report.findings.is_empty() && report.stopped.is_none() { Exit::Success } else { Exit::Failure })
}

fn save(
    finding: &Finding,
    policy: &Policy,
    change: Option<PathBuf>,
    tests: Option<&Selection>,
    dir: &Path,
) -> Result<PathBuf> {
    let replay = Replay {
        oracle: finding.oracle,
        resource: finding.resource.clone(),
        seed: finding.seed,
        strategy: name_of(policy.strategy),
        patience_seconds: policy.patience.as_secs().try_into().unwrap_or(u32::MAX),
        change,
        tests: tests.map(|tests| ReplayedTests { directory: tests.dir.clone(), files: tests.files.clone() }),
        faults: finding.faults.clone(),
    };
    let text = replay.to_json().map_err(|error| files::failure("write to", dir, error))?;
    let path = dir.join(format!("{}-{:08x}.json", finding.oracle, crc32fast::hash(text.as_bytes())));
    files::create_dir(dir)?;
    files::write(&path, &text).map(|()| path)
}
