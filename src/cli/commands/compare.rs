//! `compare`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use crate::chaos::{Clock, Fault, Scratch};
use crate::cli::args::duration;
use crate::cli::context::Context;
use crate::cli::experiment::{ExperimentFlags, Life, Ticker, rate};
use crate::compare::{Contender, Contest, Peer, Reruns, Runner};
use crate::diagnostic::{Diagnostic, Result};
use crate::render::{comparison, html};
use crate::scheduler::{Policy, Strategy};
use crate::workdir::files;

#[derive(Args)]
#[command(after_help = "Examples:
  settle compare -seeds=200 -html=report.html
  settle compare -faults=lag,throttle,lost-reply
  settle compare -seeds=5 -with=tofu")]
pub struct Flags {
    #[command(flatten)]
    shared: ExperimentFlags,
    /// What the cloud does, besides keeping its hidden dependencies
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "lag,throttle")]
    faults: Vec<CloudFault>,
    /// The chance that each fault strikes each call
    #[arg(long, value_name = "CHANCE", default_value = "0.02", value_parser = rate)]
    rate: f64,
    /// Which of our own to run
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "strict,strict-rerun,hybrid,random")]
    strategies: Vec<OwnStrategy>,
    /// Also run this tofu or terraform, once and rerun
    #[arg(long, value_name = "PROGRAM")]
    with: Option<PathBuf>,
    /// The time between a failed command and its rerun
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = duration)]
    rerun_pause: Duration,
    /// The most commands that a rerun makes before it gives up
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    rerun_limit: u16,
    /// Also write a page with convergence curves and timelines
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum CloudFault {
    None,
    Lag,
    Throttle,
    ServerError,
    LostReply,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum OwnStrategy {
    Strict,
    StrictRerun,
    Hybrid,
    Random,
}

impl Flags {
    fn contenders<'a>(&self, peer: Option<&'a Peer>) -> Vec<Contender<'a>> {
        let reruns = Some(Reruns { pause: self.rerun_pause, most_commands: self.rerun_limit.into() });
        let own = |own: &OwnStrategy| {
            let (name, strategy, reruns) = match own {
                OwnStrategy::Strict => ("strict", Strategy::Strict, None),
                OwnStrategy::StrictRerun => ("strict-rerun", Strategy::Strict, reruns),
                OwnStrategy::Hybrid => ("hybrid", Strategy::Hybrid, None),
                OwnStrategy::Random => ("random", Strategy::Random, None),
            };
            Contender { name: name.into(), runner: Runner::Own(strategy), reruns }
        };
        let mut all: Vec<_> = self.strategies.iter().collect::<BTreeSet<_>>().into_iter().map(own).collect();
        if let Some((peer, program)) = peer.zip(self.with.as_ref()) {
            let (name, runner) = (program.file_name().unwrap_or_default().display(), Runner::Peer(peer));
            all.push(Contender { name: name.to_string(), runner, reruns: None });
            all.push(Contender { name: format!("{name}-rerun"), runner, reruns });
        }
        all
    }
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    if flags.faults.contains(&CloudFault::None) && flags.faults.len() > 1 {
        return Err(Diagnostic::error("Invalid -faults", "\"none\" cannot be listed with other faults.").into());
    }
    let context = &context.with_variables(&flags.shared.variables);
    let (subject, _scratch) =
        flags.shared.subject(context, Life::Configuration { change: None }, Policy::default()).await?;
    let prepare = |program: &PathBuf| {
        // A bare name is looked for on the PATH.
        let program = if program.components().count() > 1 { context.dir.join(program) } else { program.clone() };
        let scratch = Scratch::of(&context.dir, &subject.configs())?;
        let codec = context.encryption()?.state_of(crate::DEFAULT_WORKSPACE)?;
        Peer::prepare(program, scratch, &subject, &context.data_dir.join("providers"), codec)
    };
    let peer = flags.with.as_ref().map(prepare).transpose()?;
    let seeds = flags.shared.seeds(if peer.is_some() { Clock::Wall } else { subject.clock() });
    let fault = |fault: &CloudFault| match fault {
        CloudFault::Throttle => Some(Fault::Throttle),
        CloudFault::ServerError => Some(Fault::ServerError),
        CloudFault::LostReply => Some(Fault::LostReply),
        CloudFault::None | CloudFault::Lag => None,
    };

    let ticker = Ticker::new(context);
    let contest = Contest {
        subject: &subject,
        contenders: flags.contenders(peer.as_ref()),
        seeds,
        lag: flags.faults.contains(&CloudFault::Lag),
        faults: flags.faults.iter().filter_map(fault).collect(),
        rate: flags.rate,
        progress: &|name, done| ticker.show(format!("{name}: run {}", done + 1)),
    };
    let compared = contest.run()?;
    drop(ticker);
    if flags.shared.json {
        context.view.json(&compared)
    } else {
        context.view.say(&comparison::text(&compared))
    }
    flags.html.map_or(Ok(()), |path| files::write(&context.dir.join(path), &html::comparison_page(&compared)))
}
