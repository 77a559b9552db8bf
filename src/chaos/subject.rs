//! The configuration under test, and the threads and clocks that its runs get.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use url::Url;

use super::endpoints::{self, Surroundings, forbidden};
use super::loopback::is_loopback;
use super::reset::Reset;
use crate::Str;
use crate::address::ProviderSource;
use crate::config::{Config, Resource};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::provider::Providers;
use crate::rules::Rules;
use crate::scheduler::Policy;
use crate::testing::Suite;
use crate::value::Value;

/// Runs for each thread between two reports of progress, on the virtual clock.
const RUNS_PER_BATCH: usize = 25;

pub type Inputs = BTreeMap<Str, (Value, Option<Span>)>;

pub type Configured = Mutex<BTreeMap<ProviderSource, Vec<Value>>>;

pub struct Subject {
    pub config: Arc<Config>,
    pub inputs: Inputs,
    /// The inputs of a second apply.
    pub changed: Option<Inputs>,
    /// If there are any, they are the life, and bring their own modules and inputs.
    pub tests: Option<Suite>,
    pub rules: Arc<Rules>,
    /// All but `sim`, of which each run gets its own.
    pub providers: Arc<dyn Providers>,
    /// Each run sets the seed.
    pub policy: Policy,
    /// Its directory is the root module's: a scratch copy, if anything could write to it.
    pub surroundings: Surroundings,
    pub workspace: Str,
    pub reset: Option<Reset>,
    /// The configurations that providers have had in our own runs. They show where another engine's would connect.
    pub configured: Arc<Configured>,
    /// The kinds of API object whose traffic a run without faults could not account for, such as those that go with
    /// their container. The oracles pass over them.
    pub untracked: Mutex<BTreeSet<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// Jumps to the next timer. Runs share nothing, so they go side by side.
    Virtual,
    /// Runs share an API and a directory, so they go one at a time.
    Wall,
}

impl Clock {
    /// Virtual if all that `configs` do happens in this process.
    pub fn of(configs: &[&Arc<Config>]) -> Self {
        let is_contained = |it: &Resource| it.provisioners.is_empty() && !endpoints::reaches_out(&it.name);
        let contained = configs.iter().all(|config| {
            config.provider_requirements().keys().all(ProviderSource::is_built_in)
                && config.modules.values().flat_map(|module| module.resources.values()).all(is_contained)
        });
        if contained { Self::Virtual } else { Self::Wall }
    }

    fn threads(self) -> usize {
        match self {
            Self::Virtual => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            Self::Wall => 1,
        }
    }

    /// The next few of `jobs`: enough to keep the threads busy, and few enough to show progress.
    pub fn batch<J>(self, jobs: &mut impl Iterator<Item = J>) -> Option<Vec<J>> {
        let size = if self == Self::Virtual { self.threads() * RUNS_PER_BATCH } else { 1 };
        Some(jobs.take(size).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    }

    /// Does each job on a runtime of its own, and gives the results in the jobs' order.
    pub fn run<J: Sync, T: Send>(self, jobs: &[J], work: impl AsyncFn(&J) -> Result<T> + Sync) -> Result<Vec<T>> {
        let no_resources = |error: std::io::Error| Diagnostic::error("Cannot start a run", format!("{error}."));
        let one = |job| {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            match self {
                Self::Virtual => builder.enable_time().start_paused(true),
                Self::Wall => builder.enable_all(),
            };
            tokio::task::LocalSet::new().block_on(&builder.build().map_err(no_resources)?, work(job))
        };
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for share in jobs.chunks(jobs.len().div_ceil(self.threads()).max(1)) {
                let thread = std::thread::Builder::new().stack_size(crate::STACK_BYTES);
                let results = || share.iter().map(&one).collect::<Result<Vec<T>>>();
                threads.push(thread.spawn_scoped(scope, results).map_err(no_resources)?);
            }
            let mut results = Vec::new();
            for thread in threads {
                results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(results)
        })
    }
}

impl Subject {
    pub fn clock(&self) -> Clock {
        Clock::of(&self.configs())
    }

    /// The modules that a life applies.
    pub fn configs(&self) -> Vec<&Arc<Config>> {
        self.tests.as_ref().map_or_else(|| vec![&self.config], Suite::configs)
    }

    /// The API that another engine's AWS provider is to reach. Only the environment can redirect all of its services.
    pub fn aws_for_peer(&self) -> Result<Option<Url>> {
        if !self.config.provider_requirements().keys().any(|source| &*source.name == "aws") {
            return Ok(None);
        }
        let api = endpoints::aws_endpoint(&self.surroundings);
        if api.is_none() && !self.surroundings.allow_remote {
            return Err(forbidden("For another engine, AWS_ENDPOINT_URL must be set to loopback.").into());
        }
        Ok(api)
    }

    /// Refuses what can be seen to leave loopback before any provider is configured.
    pub fn check_reach(&self) -> Result<()> {
        if self.surroundings.allow_remote {
            return Ok(());
        }
        if matches!(&self.reset, Some(Reset::Post(url)) if !is_loopback(url.as_str())) {
            return Err(forbidden("The URL of -reset is not on loopback.").into());
        }
        let modules = self.configs().into_iter().flat_map(|config| config.modules.values());
        let mut resources = modules.flat_map(|module| module.resources.values());
        let runs_commands = |it: &Resource| !it.provisioners.is_empty() || !it.action_triggers.is_empty();
        match resources.find(|it| runs_commands(it) || endpoints::reaches_out(&it.name)) {
            Some(resource) => {
                let what = match (resource.provisioners.is_empty(), resource.action_triggers.is_empty()) {
                    (false, _) => "the provisioners of ",
                    (_, false) => "the actions of ",
                    _ => "",
                };
                let cause = format!("settle cannot tell where {what}{} would connect.", resource.name);
                Err(forbidden(&cause).at(&resource.span).into())
            }
            None => Ok(()),
        }
    }

    pub(super) fn configurations(&self, source: &ProviderSource) -> Vec<Value> {
        self.configured.lock().unwrap_or_else(PoisonError::into_inner).get(source).cloned().unwrap_or_default()
    }

    pub(super) fn untracked(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.untracked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
